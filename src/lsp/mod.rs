//! A language server for rule files. Its diagnostics are those of `gatefold check`, on a view in
//! which the editor's buffers replace the files.

mod analysis;
mod cursor;
mod diagnostics;
mod gate_hints;
mod positions;
mod queries;
mod rule_root;
mod server;
mod snapshot;
mod symbols;
mod uri;
mod workspace;

use std::io;
use std::thread::{self, JoinHandle};

use lsp_server::Connection;
use serde_json::json;

use crate::diagnostic::{Error, Result};
use crate::parallel::STACK_BYTES;

/// Returns whether the client asked for a shutdown before it ended the session.
pub(crate) fn serve_stdio() -> Result<bool> {
    let serve = || -> io::Result<bool> {
        let (connection, io_threads) = Connection::stdio();
        let (id, parameters) = connection.initialize_start().map_err(io::Error::other)?;
        connection.initialize_finish(id, describe_server()).map_err(io::Error::other)?;
        let refresh_support =
            parameters.pointer("/capabilities/workspace/inlayHint/refreshSupport");
        let is_shut_down = server::run(connection, refresh_support == Some(&true.into()))?;
        io_threads.join().map(|()| is_shut_down)
    };
    spawn_thread(serve)
        .and_then(join_thread)
        .flatten()
        .map_err(|source| Error::Io { action: "serve the editor".into(), source })
}

fn describe_server() -> serde_json::Value {
    json!({
        "serverInfo": { "name": "gatefold", "version": env!("CARGO_PKG_VERSION") },
        "capabilities": {
            "positionEncoding": "utf-16",
            "textDocumentSync": {
                "openClose": true,
                "change": gen_lsp_types::TextDocumentSyncKind::Full,
                "save": true,
            },
            "completionProvider": { "triggerCharacters": [".", ":", "\"", "'", "["] },
            "hoverProvider": true,
            "definitionProvider": true,
            "codeActionProvider": { "codeActionKinds": ["quickfix"] },
            "inlayHintProvider": true,
        },
    })
}

/// Starts a thread whose stack is large enough for scripts.
fn spawn_thread<T: Send + 'static>(
    run: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    thread::Builder::new().stack_size(STACK_BYTES).spawn(run)
}

fn join_thread<T>(thread: JoinHandle<T>) -> io::Result<T> {
    thread.join().map_err(|_| io::Error::other("a thread panicked"))
}
