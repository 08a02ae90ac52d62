//! Invariants of what agent programs send: hook events, shell lines and event streams.

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::split_fields;
use crate::hooks::AgentProgram;
use crate::hooks::protocol::HookRequest;
use crate::hooks::shell::{Dialect, Invocation, ShellEffect, list_effects};
use crate::rules::agents::Agent;
use crate::runner::program::capture::OutputCapture;
use crate::runner::program::output::AgentOutput;
use crate::runner::reply::to_file_content;
use crate::workspace::Secrets;

/// The input is read as a hook event, as a shell line, and as arguments. No command is run.
pub fn check_hook(input: &[u8]) {
    let ([line], cwd) = (split_fields(input), Path::new("project"));
    if let Ok(request) = HookRequest::parse(input) {
        for program in AgentProgram::ALL {
            request.to_event(program, cwd);
        }
    }
    // Nothing that follows a call can hide it.
    let create_call =
        |arguments| ShellEffect::Call(Invocation { cwd: cwd.into(), arguments, worker: None });
    for dialect in [Dialect::Posix, Dialect::PowerShell] {
        let effects = list_effects(&format!("gatefold\n{line}"), cwd, dialect);
        assert_eq!(effects.first(), Some(&create_call(Vec::new())));
    }

    let Ok(quoted) = shlex::try_join(line.split(',')) else { return };
    assert_eq!(list_effects(&format!("echo {quoted}"), cwd, Dialect::Posix), []);
    let effects = list_effects(&format!("gatefold {quoted}"), cwd, Dialect::Posix);
    assert!(
        matches!(&effects[..], [ShellEffect::Call(call)] if call.arguments.iter().eq(line.split(','))),
        "{effects:?}"
    );
}

/// The input is an agent's stdout.
pub fn check_agent_output(input: &[u8]) {
    const SECRET: &str = "sk-0123456789";
    static SECRETS: LazyLock<Option<Arc<Secrets>>> =
        LazyLock::new(|| Secrets::new([("TOKEN", SECRET.into())]).ok().map(Arc::new));
    static AGENTS: LazyLock<[Agent; 6]> = LazyLock::new(|| {
        ["claude", "codex", "gemini", "opencode", "pi", "other"].map(|program| {
            let mut agent = Agent::default();
            agent.command.push(program.into());
            agent.with_preset()
        })
    });
    let capture_output = |read_size: usize| {
        let mut file = Vec::new();
        let mut capture = OutputCapture::new(&mut file, SECRETS.clone()?, vec!["tick".into()]);
        input.chunks(read_size).try_for_each(|piece| capture.write_all(piece)).ok()?;
        Some((capture.finish().ok()?, file))
    };
    let captures = [usize::MAX, input.len() % 7 + 1].map(capture_output);
    assert!(captures.iter().all(Option::is_some));
    let [Some((stdout, file)), Some((split_stdout, split_file))] = captures else { return };
    assert_eq!((&stdout.text, &file), (&split_stdout.text, &split_file));
    assert!(!stdout.text.contains(SECRET) && !String::from_utf8_lossy(&file).contains(SECRET));

    for reply in AGENTS
        .iter()
        .filter_map(|agent| AgentOutput::parse(agent, &stdout, &stdout, Some(input)).reply)
    {
        assert!(!reply.trim().is_empty());
        assert!(
            ["a.md", "a.json"].iter().all(|path| to_file_content(path, &reply).ends_with('\n'))
        );
    }
}
