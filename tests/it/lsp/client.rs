//! An editor's side of the protocol, connected to the real binary.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use lsp_server::{Message, Notification, Request, ResponseError};
use percent_encoding::{CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::TestProject;

/// Marks the cursor in a test's text.
pub const CURSOR: char = '‸';
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Client {
    pub project: TestProject,
    pub process: Child,
    messages: mpsc::Receiver<Message>,
    /// The latest that were published, by path.
    pub diagnostics: BTreeMap<String, Vec<Value>>,
    pub refresh_count: usize,
    buffers: BTreeMap<String, String>,
    last_id: i32,
}

/// Returns the byte offset of a protocol position in `text`.
pub fn to_offset(text: &str, position: &Value) -> usize {
    let get_number = |key: &str| usize::try_from(position[key].as_u64().unwrap()).unwrap();
    let start: usize = text.split_inclusive('\n').take(get_number("line")).map(str::len).sum();
    let units = Vec::from_iter(text[start..].encode_utf16().take(get_number("character")));
    start + String::from_utf16(&units).unwrap().len()
}

pub fn apply_edit(text: &str, edit: &Value) -> String {
    let [start, end] = ["start", "end"].map(|key| to_offset(text, &edit["range"][key]));
    [&text[..start], edit["newText"].as_str().unwrap(), &text[end..]].concat()
}

impl Client {
    pub fn start(project: TestProject) -> Self {
        let mut command = project.create_command("lsp");
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, (sender, messages)) =
            (BufReader::new(process.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            while let Ok(Some(message)) = Message::read(&mut output) {
                sender.send(message).ok();
            }
        });
        let (diagnostics, refresh_count, buffers, last_id) = Default::default();
        let mut client =
            Self { project, process, messages, diagnostics, refresh_count, buffers, last_id };
        let capabilities = json!({ "workspace": { "inlayHint": { "refreshSupport": true } } });
        client.call("initialize", json!({ "capabilities": capabilities })).unwrap();
        client.notify("initialized", json!({}));
        client
    }

    pub fn to_uri(&self, path: &str) -> String {
        const ESCAPED_BYTES: &percent_encoding::AsciiSet = &CONTROLS.add(b' ');
        let path = self.project.path(path).to_str().unwrap().replace('\\', "/");
        format!("file:///{}", utf8_percent_encode(path.trim_start_matches('/'), ESCAPED_BYTES))
    }

    fn to_path(&self, uri: &Value) -> String {
        let decode = |uri| percent_decode_str(uri).decode_utf8().unwrap().into_owned();
        decode(uri.as_str().unwrap()).strip_prefix(&decode(&self.to_uri(""))).unwrap().into()
    }

    pub fn notify(&mut self, method: &str, parameters: Value) {
        let message = Message::from(Notification::new(method.into(), parameters));
        message.write(self.process.stdin.as_mut().unwrap()).unwrap();
    }

    pub fn send_request(&mut self, method: &str, parameters: Value) -> i32 {
        self.last_id += 1;
        let message = Message::from(Request::new(self.last_id.into(), method.into(), parameters));
        message.write(self.process.stdin.as_mut().unwrap()).unwrap();
        self.last_id
    }

    /// Records a notification or a request, or returns a response.
    pub fn receive_message(&mut self) -> Option<lsp_server::Response> {
        match self.messages.recv_timeout(TIMEOUT).unwrap() {
            Message::Response(response) => return Some(response),
            Message::Request(_) => self.refresh_count += 1,
            Message::Notification(Notification { params, .. }) => {
                let diagnostics = params["diagnostics"].as_array().unwrap().clone();
                self.diagnostics.insert(self.to_path(&params["uri"]), diagnostics);
            }
        }
        None
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Result<Value, ResponseError> {
        let id = self.send_request(method, parameters);
        loop {
            if let Some(response) =
                self.receive_message().filter(|response| response.id == id.into())
            {
                return response.response_result;
            }
        }
    }

    /// Opens the file with `text`, or changes its buffer. The file on disk stays as it is.
    pub fn set_text(&mut self, path: &str, text: &str) {
        self.last_id += 1;
        let (uri, version) = (self.to_uri(path), self.last_id);
        if self.buffers.insert(path.into(), text.into()).is_none() {
            let document =
                json!({ "uri": uri, "languageId": "plaintext", "version": version, "text": text });
            self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        } else {
            let document = json!({ "uri": uri, "version": version });
            let change = json!({ "textDocument": document, "contentChanges": [{ "text": text }] });
            self.notify("textDocument/didChange", change);
        }
    }

    /// Sets the buffer to the file on disk, with the first `old` replaced.
    pub fn edit_file(&mut self, path: &str, old: &str, new: &str) {
        let text = self.project.read(path);
        assert!(text.contains(old), "{path} lacks {old:?}");
        self.set_text(path, &text.replacen(old, new, 1));
    }

    pub fn close_file(&mut self, path: &str) {
        self.buffers.remove(path);
        self.notify(
            "textDocument/didClose",
            json!({ "textDocument": { "uri": self.to_uri(path) } }),
        );
    }

    pub fn get_text(&self, path: &str) -> String {
        self.buffers.get(path).cloned().unwrap_or_else(|| self.project.read(path))
    }

    pub fn create_file_parameters(&self, path: &str) -> Value {
        let range = json!({ "start": { "line": 0, "character": 0 }, "end": { "line": 9999, "character": 0 } });
        json!({ "textDocument": { "uri": self.to_uri(path) }, "range": range, "context": { "diagnostics": [] } })
    }

    /// The server publishes any pending diagnostics before it answers this.
    pub fn list_quick_fixes(&mut self, path: &str) -> Value {
        self.call("textDocument/codeAction", self.create_file_parameters(path)).unwrap()
    }

    /// Replaces the first `old` of the file with `new`, and sends a request at the cursor in `new`.
    pub fn call_at_cursor(&mut self, method: &str, path: &str, old: &str, new: &str) -> Value {
        let text = self.project.read(path);
        assert!(text.contains(old), "{path} lacks {old:?}");
        let text = text.replacen(old, new, 1);
        let (before, after) = text.split_once(CURSOR).unwrap();
        self.set_text(path, &[before, after].concat());
        let character = before.rsplit('\n').next().unwrap().encode_utf16().count();
        let position = json!({ "line": before.matches('\n').count(), "character": character });
        let parameters =
            json!({ "textDocument": { "uri": self.to_uri(path) }, "position": position });
        self.call(&format!("textDocument/{method}"), parameters).unwrap()
    }

    /// Returns the path and the first line of the range, with the range in `«…»`.
    pub fn format_range(&self, path: &str, range: &Value) -> String {
        let text = self.get_text(path);
        let [start, end] = ["start", "end"].map(|key| to_offset(&text, &range[key]));
        let (before, after) =
            (text[..start].rsplit('\n').next().unwrap(), text[end..].lines().next());
        let line = format!("{before}«{}»{}", &text[start..end], after.unwrap_or_default());
        format!("{}: {}", path.trim_start_matches("gatefold/"), line.trim())
    }

    pub fn format_location(&self, location: &Value) -> String {
        self.format_range(&self.to_path(&location["uri"]), &location["range"])
    }

    pub fn format_diagnostics(&mut self) -> String {
        self.list_quick_fixes("gatefold.toml");
        let mut output = String::new();
        for (path, diagnostics) in &self.diagnostics {
            for diagnostic in diagnostics {
                let severity = if diagnostic["severity"] == 1 { "error" } else { "warning" };
                let message = diagnostic["message"].as_str().unwrap().replace('\n', "; ");
                output += &format!(
                    "{}\n  {severity}: {message}\n",
                    self.format_range(path, &diagnostic["range"])
                );
            }
        }
        output
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}
