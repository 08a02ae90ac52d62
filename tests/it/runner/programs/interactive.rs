//! What `gatefold setup` installs, under the real programs: the instructions, the hooks and the MCP server.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Program, ProgramHarness};
use crate::runner::server::ModelReply;
use crate::runner::{NOTE, RunHarness};

fn call_server(program: Program, tool: &str, arguments: Value) -> ModelReply {
    let prefix = match program {
        Program::Claude => "mcp__gatefold__",
        Program::Codex => "mcp__gatefold.",
        _ => "mcp_gatefold_",
    };
    ModelReply::Call(String::new(), format!("{prefix}{tool}").leak(), arguments)
}

fn work_through_hooks_and_server(program: Program, arguments: &[&str]) {
    let (template, step) = (RunHarness::with_route(NOTE, &["a"]).project, AtomicUsize::new(0));
    let harness = ProgramHarness::new(program, &template, move |_| {
        match step.fetch_add(1, Ordering::Relaxed) {
            0 => program.call_shell("gatefold adopt --all"),
            1 => call_server(program, "open", json!({})),
            2 => ModelReply::Say("I am done.".into()),
            3 => call_server(
                program,
                "write",
                json!({ "task": "note/a/write", "path": "out/a.md", "text": "one two three" }),
            ),
            4 => call_server(program, "complete", json!({ "task": "note/a/write", "next": true })),
            _ => ModelReply::Say("Now I am done.".into()),
        }
    });
    harness.project.run_ok(&format!("setup {}", program.get_name()));
    harness.project.run_git("init");
    let mut command = Command::new(program.get_name());
    harness.isolate(&mut command);
    command
        .args(arguments)
        .envs(harness.variables.clone())
        .env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let output = command.stdin(Stdio::null()).output().unwrap();
    let requests = harness.server.list_requests("");
    assert!(
        output.status.success() && requests.len() == 6,
        "{} requests: {output:?}",
        requests.len()
    );
    assert!(
        requests[0].contains_text("gatefold next") && requests[0].contains_text("note/a/write"),
        "the instructions and the start hook"
    );
    assert!(requests[1].contains_text("only a person may run"), "the hook before a tool");
    assert_eq!(harness.project.get_next(), "done", "the stop hook and the server");
}

#[test]
#[ignore = "needs the agent programs"]
fn claude_code_follows_the_setup() {
    work_through_hooks_and_server(
        Program::Claude,
        &["-p", "Continue.", "--allowedTools", "Bash,mcp__gatefold"],
    );
}

#[test]
#[ignore = "needs the agent programs"]
fn codex_follows_the_setup() {
    let arguments = [
        "exec",
        "--trust",
        "--dangerously-bypass-hook-trust",
        "--dangerously-bypass-approvals-and-sandbox",
        "Continue.",
    ];
    work_through_hooks_and_server(Program::Codex, &arguments);
}

#[test]
#[ignore = "needs the agent programs"]
fn gemini_follows_the_setup() {
    work_through_hooks_and_server(Program::Gemini, &["--yolo", "--prompt", "Continue."]);
}
