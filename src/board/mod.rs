//! `gatefold board`: one local page over the library's answers. It keeps no state of its own.

mod api;
mod auth;
mod diff;
mod document_tree;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use auth::Authenticator;
use axum::Router;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use include_dir::{Dir, include_dir};

use crate::diagnostic::{Error, IoContext, Result};
use crate::engine::{Actor, Options};
use crate::parallel::STACK_BYTES;

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/board/page");

const MAX_BLOCKING_THREADS: usize = 4;

pub(crate) struct Board {
    listener: TcpListener,
    authenticator: Arc<Authenticator>,
    api: Arc<api::Api>,
}

impl Board {
    /// Listens on loopback; port 0 takes any that is free. Decisions are recorded as `actor`'s.
    pub(crate) fn bind(options: Options, actor: Actor, port: u16) -> Result<Self> {
        let api = api::Api::new(options, actor)?.into();
        let address = format!("127.0.0.1:{port}");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            Error::usage(
                format!("cannot listen on `{address}`: {error}"),
                "choose another `--port`, or omit it",
            )
        })?;
        let authenticator =
            listener.local_addr().and_then(|bound| Authenticator::new(bound.port()));
        Ok(Self {
            authenticator: authenticator.with_io_context("listen on", address)?.into(),
            listener,
            api,
        })
    }

    /// The URL contains the token, so whoever has it can answer decisions.
    pub(crate) fn url(&self) -> String {
        self.authenticator.url()
    }

    /// Runs until the process is ended. A write-back that this cuts short is undone like any other.
    pub(crate) fn serve(self) -> Result<()> {
        let Self { listener, authenticator, api } = self;
        let app = Router::new()
            .route("/{token}/", get(|| async { serve_asset("index.html") }))
            .route(
                "/{token}/{name}",
                get(async |Path((_, name)): Path<(String, String)>| serve_asset(&name)),
            )
            .nest("/{token}/api", api::create_router(api))
            .layer(axum::middleware::from_fn_with_state(authenticator, auth::check_request));
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime
            .enable_all()
            .thread_stack_size(STACK_BYTES)
            .max_blocking_threads(MAX_BLOCKING_THREADS);
        let serve = async {
            listener.set_nonblocking(true)?;
            axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await
        };
        runtime
            .build()
            .and_then(|runtime| runtime.block_on(serve))
            .with_io_context("serve", "the board")
    }
}

fn serve_asset(name: &str) -> Response {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    match PAGE.get_file(name) {
        Some(file) => ([(header::CONTENT_TYPE, kind)], file.contents()).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
