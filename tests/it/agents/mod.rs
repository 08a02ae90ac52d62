//! Set-up, hooks and MCP. No agent program runs: the tests send what those programs document.

pub mod client;
mod front_ends;
mod long_calls;
mod mcp;
mod setup;
mod stop;
mod tool_policy;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{CommandOutput, TestProject};

/// One phase that only a person may do, and one decision that may be skipped.
const PERSON_ROUTE: &str = r#"
    [artifacts]
    note = { path = "note.md" }
    [[phase]]
    id = "sign"
    who = "person"
    writes = ["note"]
    [[phase]]
    id = "pick"
    after = []
    ask = "Go?"
    options = [{ id = "yes" }]
    skip = "true"
"#;

fn run_with_stdin(mut command: Command, input: &str) -> CommandOutput {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    // A usage error ends the process before it reads.
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    CommandOutput {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

impl TestProject {
    /// The answer to one event, or null for silence. The process starts outside the project.
    #[track_caller]
    fn send_hook_event_with(&self, mut command: Command, mut event: Value) -> Value {
        let fields = event.as_object_mut().unwrap();
        fields.entry("cwd").or_insert(json!(self.root()));
        fields.entry("session_id").or_insert(json!("one"));
        command.current_dir(self.root().parent().unwrap());
        let run = run_with_stdin(command, &event.to_string());
        assert_eq!((run.status, run.stderr.as_str()), (0, ""));
        if run.stdout.is_empty() { Value::Null } else { serde_json::from_str(&run.stdout).unwrap() }
    }

    #[track_caller]
    fn send_hook_event(&self, agent: &str, event: Value) -> Value {
        self.send_hook_event_with(self.create_command(&format!("hook {agent}")), event)
    }
}

fn create_tool_event(name: &str, input: Value) -> Value {
    json!({ "hook_event_name": "PreToolUse", "tool_name": name, "tool_input": input })
}

fn create_bash_event(line: &str) -> Value {
    create_tool_event("Bash", json!({ "command": line }))
}

fn with_field(mut event: Value, key: &str, value: impl Into<Value>) -> Value {
    event[key] = value.into();
    event
}
