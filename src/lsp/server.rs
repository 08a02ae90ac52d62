//! The message loop. It handles every waiting message before it checks the rules, so a burst of
//! keystrokes costs one check.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::Duration;

use gen_lsp_types::{
    CodeActionParams, DidChangeTextDocumentParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, InlayHintParams, TextDocumentContentChangeEvent,
    TextDocumentPositionParams,
};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, RequestId, Response};
use serde::Serialize;
use serde_json::{Value, from_value};

use super::gate_hints::{self, HintRequest};
use super::queries::Query;
use super::workspace::Workspace;
use super::{join_thread, spawn_thread};

/// The server polls, because not every editor watches files.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

struct Server {
    connection: Connection,
    workspace: Workspace,
    hint_requests: mpsc::Sender<HintRequest>,
    can_refresh_hints: bool,
    /// An edit of one file may change the results of the gates in another.
    has_stale_hints: bool,
    last_request_id: i32,
    is_shut_down: bool,
}

/// Returns whether the client asked for a shutdown.
pub(super) fn run(connection: Connection, can_refresh_hints: bool) -> io::Result<bool> {
    let ((hint_requests, receiver), sender) =
        (mpsc::channel::<HintRequest>(), connection.sender.clone());
    let hint_thread = spawn_thread(move || {
        for request in receiver {
            let id = request.id.clone();
            if let Some(response) = catch_panic(&id, || Some(gate_hints::answer_request(request))) {
                sender.send(response.into()).ok();
            }
        }
    })?;
    let server = Server {
        connection,
        workspace: Workspace::default(),
        hint_requests,
        can_refresh_hints,
        has_stale_hints: false,
        last_request_id: 0,
        is_shut_down: false,
    };
    let is_shut_down = server.handle_messages();
    join_thread(hint_thread).map(|()| is_shut_down)
}

/// Answers with an error if `answer` panics, so that the session goes on.
fn catch_panic(id: &RequestId, answer: impl FnOnce() -> Option<Response>) -> Option<Response> {
    catch_unwind(AssertUnwindSafe(answer)).unwrap_or_else(|_| {
        Some(Response::new_err(
            id.clone(),
            ErrorCode::InternalError as i32,
            "the request caused a panic".into(),
        ))
    })
}

impl Server {
    fn handle_messages(mut self) -> bool {
        while let Some(message) = self.receive_message() {
            match message {
                Message::Request(request) => self.handle_request(request),
                Message::Notification(notification) if notification.method == "exit" => break,
                // A malformed notification cannot be answered.
                Message::Notification(notification) => drop(self.handle_notification(notification)),
                Message::Response(_) => {}
            }
        }
        self.is_shut_down
    }

    /// Does the background work while no message waits. Returns `None` at the end of the input.
    fn receive_message(&mut self) -> Option<Message> {
        loop {
            if let Ok(message) = self.connection.receiver.try_recv() {
                return Some(message);
            }
            self.publish_diagnostics();
            match self.connection.receiver.recv_timeout(POLL_INTERVAL) {
                Ok(message) => return Some(message),
                Err(error) if error.is_disconnected() => return None,
                Err(_) if self.is_shut_down => {}
                Err(_) => {
                    self.refresh_hints();
                    self.workspace.poll_disk();
                }
            }
        }
    }

    fn send_message(&self, message: impl Into<Message>) {
        // If the client is gone, the input ends too.
        self.connection.sender.send(message.into()).ok();
    }

    fn publish_diagnostics(&mut self) {
        let publish = |parameters| {
            let notification =
                Notification::new("textDocument/publishDiagnostics".into(), parameters);
            self.connection.sender.send(notification.into()).ok();
        };
        // A panic on half-typed text is logged to stderr, and the next keystroke is checked again.
        let has_changes = catch_unwind(AssertUnwindSafe(|| self.workspace.check_changes(publish)));
        self.has_stale_hints |= has_changes.unwrap_or(true);
    }

    fn refresh_hints(&mut self) {
        if std::mem::take(&mut self.has_stale_hints) && self.can_refresh_hints {
            self.last_request_id = self.last_request_id.wrapping_add(1);
            let method = "workspace/inlayHint/refresh".into();
            self.send_message(Request::new(self.last_request_id.into(), method, ()));
        }
    }

    fn handle_notification(&mut self, notification: Notification) -> serde_json::Result<()> {
        match notification.method.as_str() {
            "textDocument/didOpen" => {
                let document =
                    from_value::<DidOpenTextDocumentParams>(notification.params)?.text_document;
                self.workspace.set_document(document.uri, document.version, &document.text);
            }
            "textDocument/didChange" => {
                let DidChangeTextDocumentParams { text_document: document, content_changes } =
                    from_value(notification.params)?;
                if let Some(
                    TextDocumentContentChangeEvent::TextDocumentContentChangeWholeDocument(change),
                ) = content_changes.last()
                {
                    let uri = document.text_document_identifier.uri;
                    self.workspace.set_document(uri, document.version, &change.text);
                }
            }
            "textDocument/didClose" => {
                let parameters: DidCloseTextDocumentParams = from_value(notification.params)?;
                self.workspace.close_document(&parameters.text_document.uri);
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => {
                self.workspace.poll_disk()
            }
            _ => {}
        }
        Ok(())
    }

    fn handle_request(&mut self, request: Request) {
        let id = request.id.clone();
        let answer = || match self.answer_request(request) {
            Ok(response) => response,
            Err(error) => Some(Response::new_err(
                id.clone(),
                ErrorCode::InvalidParams as i32,
                error.to_string(),
            )),
        };
        if let Some(response) = catch_panic(&id, answer) {
            self.send_message(response);
        }
    }

    /// Returns `None` if another thread answers.
    fn answer_request(&mut self, request: Request) -> serde_json::Result<Option<Response>> {
        let Request { id, method, params } = request;
        let refuse = |code: ErrorCode, message| {
            Ok(Some(Response::new_err(id.clone(), code as i32, message)))
        };
        let result = match method.as_str() {
            _ if self.is_shut_down => {
                return refuse(ErrorCode::InvalidRequest, "the server is shut down".into());
            }
            "shutdown" => {
                self.publish_diagnostics();
                self.is_shut_down = true;
                Value::Null
            }
            "textDocument/completion" => self.run_query(params, Query::list_completions)?,
            "textDocument/hover" => self.run_query(params, Query::create_hover)?,
            "textDocument/definition" => self.run_query(params, Query::find_definitions)?,
            "textDocument/codeAction" => {
                let CodeActionParams { text_document, range, .. } = from_value(params)?;
                self.publish_diagnostics();
                let document = self.workspace.find_document(&text_document.uri);
                let report = document.and_then(|(rule_set, path)| rule_set.reports.get(&**path));
                serde_json::to_value(report.map(|report| report.list_quick_fixes(range)))?
            }
            "textDocument/inlayHint" => {
                let InlayHintParams { text_document, range, .. } = from_value(params)?;
                if let Some((rule_set, path)) = self.workspace.find_document(&text_document.uri) {
                    let (id, snapshot, path) =
                        (id.clone(), rule_set.snapshot.clone(), path.clone());
                    if self.hint_requests.send(HintRequest { id, snapshot, path, range }).is_ok() {
                        return Ok(None);
                    }
                }
                Value::Null
            }
            _ => {
                return refuse(ErrorCode::MethodNotFound, format!("there is no method `{method}`"));
            }
        };
        Ok(Some(Response::new_ok(id, result)))
    }

    fn run_query<T: Serialize>(
        &self,
        parameters: Value,
        answer: fn(&Query) -> T,
    ) -> serde_json::Result<Value> {
        let TextDocumentPositionParams { text_document, position } = from_value(parameters)?;
        let document = self.workspace.find_document(&text_document.uri);
        let query = document.and_then(|(rule_set, path)| Query::new(rule_set, path, position));
        serde_json::to_value(query.as_ref().map(answer))
    }
}
