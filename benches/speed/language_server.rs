//! The time from a keystroke to its diagnostics, on the `novel` pack.

use std::io::BufReader;
use std::process::{Child, ChildStdout, Stdio};
use std::time::Instant;

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::scratch_project::{GATEFOLD, ScratchProject};
use crate::timing::{
    Measurement, TimedCommand, compute_median, measure_interleaved, print_comparison,
};

const KEYSTROKE_COUNT: i32 = 61;

/// The kind of file, its path, valid text to append, and that text with a typing error.
const EDITS: [(&str, &str, &str, &str); 3] = [
    (
        "a route",
        "routes/scene-development.toml",
        "[[report]]\nid = 'bench'\nrun = 'subject'",
        "[[report]]\nid = 'bench'\nrun = 'subjec'",
    ),
    ("a module", "rules/audit.rhai", "fn bench(s) { fold(s) }", "fn bench(s) { fol(s) }"),
    ("a prompt", "rules/prompts/review-scene.md", "{{ subject }}", "{{ subjec }}"),
];

struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Server {
    fn start(project: &ScratchProject) -> Self {
        let mut command = project.create_command(&[GATEFOLD.as_str(), "lsp"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { output: BufReader::new(process.stdout.take().unwrap()), process };
        server.send_message(Request::new(
            0.into(),
            "initialize".into(),
            json!({ "capabilities": {} }),
        ));
        server.send_notification("initialized", json!({}));
        server
    }

    fn send_message(&mut self, message: impl Into<Message>) {
        message.into().write(self.process.stdin.as_mut().unwrap()).unwrap();
    }

    fn send_notification(&mut self, method: &str, parameters: Value) {
        self.send_message(Notification::new(method.into(), parameters));
    }

    fn count_diagnostics(&mut self, version: i32) -> usize {
        loop {
            if let Message::Notification(notification) =
                Message::read(&mut self.output).unwrap().unwrap()
                && notification.params["version"] == version
            {
                return notification.params["diagnostics"].as_array().unwrap().len();
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

pub fn measure_keystrokes() {
    let project = ScratchProject::new();
    project.run_gatefold("init --pack novel");
    let check = TimedCommand::gatefold(&project, "check").with_name("`gatefold check`");
    let check = measure_interleaved(vec![check]).remove(0);
    for (kind, path, valid_text, invalid_text) in EDITS {
        let path = project.path("gatefold").join(path);
        let (uri, text) =
            (format!("file://{}", path.display()), std::fs::read_to_string(&path).unwrap());
        let mut server = Server::start(&project);
        let document = json!({ "uri": uri, "languageId": "plaintext", "version": 0, "text": text });
        server.send_notification("textDocument/didOpen", json!({ "textDocument": document }));
        assert_eq!(server.count_diagnostics(0), 0);
        let time_keystroke = |version: i32| {
            let has_error = version % 2 == 1;
            let text = format!("{text}\n{}\n", if has_error { invalid_text } else { valid_text });
            let document = json!({ "uri": uri, "version": version });
            let started = Instant::now();
            let change = json!({ "textDocument": document, "contentChanges": [{ "text": text }] });
            server.send_notification("textDocument/didChange", change);
            let diagnostic_count = server.count_diagnostics(version);
            let time = started.elapsed();
            assert_eq!(diagnostic_count, usize::from(has_error));
            // An editor asks for the hints after each keystroke.
            let range = json!({ "start": { "line": 0, "character": 0 }, "end": { "line": 999, "character": 0 } });
            let parameters = json!({ "textDocument": document, "range": range });
            server.send_message(Request::new(
                version.into(),
                "textDocument/inlayHint".into(),
                parameters,
            ));
            time
        };
        let median = compute_median((1..=KEYSTROKE_COUNT).map(time_keystroke).collect());
        let keystroke = Measurement { name: String::new(), median, peak_bytes: None };
        print_comparison(
            &format!("A keystroke in {kind} of `novel`, to diagnostics"),
            &keystroke,
            &check,
        );
    }
}
