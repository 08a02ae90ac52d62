//! Who may talk to the board: its own page, and whoever has the address that it printed.

use std::io;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};

use crate::vfs::Digest;

/// Trusted types make the browser itself refuse to turn a string into markup.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
    (header::CACHE_CONTROL, "no-store"),
    // With `no-referrer`, some browsers would send `Origin: null` to the board itself.
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

/// The token is the first part of every path. A cookie would go to every other port of this machine.
pub(crate) struct Authenticator {
    token: String,
    port: u16,
}

impl Authenticator {
    pub(crate) fn new(port: u16) -> io::Result<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self { token: hex::encode(random), port })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    fn find_rejection(&self, request: &Request) -> Option<&'static str> {
        let field =
            |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        // Any other name may be a stranger's, made to resolve to this machine. The port may be a tunnel's.
        let host = field(header::HOST).unwrap_or_default();
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        if !matches!(name, "127.0.0.1" | "localhost") || port.parse::<u16>().is_err() {
            return Some("The board answers only to 127.0.0.1 and localhost.");
        }
        let is_own = match field(header::ORIGIN) {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            None => request.method() == Method::GET,
        };
        if !is_own {
            return Some("The board answers only its own page.");
        }
        // Compare hashes, so that the time taken does not reveal a correct prefix.
        let token = request.uri().path().split('/').nth(1).unwrap_or_default();
        (Digest::of(token) != Digest::of(&self.token)).then_some(
            "Open the whole address that `gatefold board` printed. It is new at each start.",
        )
    }
}

pub(crate) async fn check_request(
    State(authenticator): State<Arc<Authenticator>>,
    request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    let mut response = match authenticator.find_rejection(&request) {
        Some(rejection) => (StatusCode::FORBIDDEN, rejection).into_response(),
        None if path.matches('/').count() == 1 => {
            Redirect::temporary(&format!("{path}/")).into_response()
        }
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
