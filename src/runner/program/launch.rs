//! Builds the argv and the environment that restrict a program to a phase's tools and session.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use indexmap::IndexSet;

use super::own_sandbox::{format_path_access, quote_path};
use crate::diagnostic::{Error, Result, code};
use crate::process::{self, Sandbox};
use crate::rules::agents::Agent;
use crate::rules::program::LaunchOptions;
use crate::runner::agents::NamedAgent;

/// What a process needs to start, and to read and write text.
const BASE_VARIABLES: &[&str] =
    &["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ"];
const WINDOWS_BASE_VARIABLES: &[&str] =
    &["SYSTEMROOT", "WINDIR", "COMSPEC", "PATHEXT", "USERPROFILE", "APPDATA", "LOCALAPPDATA"];
/// The name by which a phase's `tools` ask for commands.
const SHELL_TOOL: &str = "bash";

/// An agent program that supports one phase's `tools` and `session`.
pub(crate) struct Program<'a> {
    agent: &'a Agent,
    /// The agent's `command`, less the arguments that the preset places itself.
    command: Vec<String>,
    tool_options: Option<&'a LaunchOptions>,
    tool_names: String,
    /// `None` if the phase allows any tool.
    lists_shell: Option<bool>,
}

pub(super) enum SessionState<'a> {
    None,
    New(&'a Path),
    /// With its id.
    Resumed(&'a Path, &'a str),
}

pub(super) struct LaunchContext<'a> {
    pub project: &'a Path,
    pub directory: &'a Path,
    pub temp_directory: &'a Path,
    pub session: SessionState<'a>,
    pub has_reply: bool,
}

#[derive(Default)]
pub(super) struct Launch {
    pub argv: Vec<String>,
    pub environment: BTreeMap<String, OsString>,
    /// The text of each file for the temporary directory, by name.
    pub files: BTreeMap<String, String>,
}

/// Returns the canonical name of the flag in `word`.
fn normalize_flag<'a>(agent: &'a Agent, word: &'a str) -> &'a str {
    let flag = word.split('=').next().unwrap_or_default();
    agent.aliases.as_ref().and_then(|aliases| aliases.get(flag)).map_or(flag, String::as_str)
}

fn has_flag(agent: &Agent, argv: &[String], flag: &str) -> bool {
    argv.iter().skip(1).any(|word| normalize_flag(agent, word) == flag)
}

/// A single pass, so that a value which looks like a placeholder stays as it is.
fn fill_placeholders(text: &str, values: &[(&str, String)]) -> String {
    let finder = aho_corasick::AhoCorasick::new(values.iter().map(|(placeholder, _)| placeholder));
    let replacements = Vec::from_iter(values.iter().map(|(_, value)| value));
    finder.map_or(text.into(), |finder| finder.replace_all(text, &replacements))
}

/// Removes what the preset's `last`, `output_flags` or `own_sandbox` replace.
fn strip_preset_arguments(agent: &Agent) -> Vec<String> {
    let mut command = agent
        .command
        .strip_suffix(agent.last.as_deref().unwrap_or_default())
        .unwrap_or(&agent.command)
        .to_vec();
    for flag in agent.output_flags.iter().flatten() {
        if let Some(index) = command.iter().position(|word| normalize_flag(agent, word) == flag) {
            let word_count = if command[index].contains('=') { 1 } else { 2 };
            command.drain(index..command.len().min(index + word_count));
        }
    }
    if let Some([flag, value]) = agent.own_sandbox.as_ref().map(|sandbox| &sandbox.unconfined[..])
        && let Some(index) = command.iter().position(|word| normalize_flag(agent, word) == flag)
    {
        match command[index].split_once('=') {
            Some((_, given)) if given == value => _ = command.remove(index),
            None if command.get(index + 1) == Some(value) => _ = command.drain(index..index + 2),
            _ => {}
        }
    }
    command
}

impl<'a> Program<'a> {
    pub(crate) fn new(
        NamedAgent { name, agent }: NamedAgent<'a>,
        tools: Option<&[String]>,
        has_session: bool,
    ) -> Result<Self> {
        let refuse = |feature: String, fix: String| {
            Error::refused(code::AGENT_UNFIT, format!("the agent `{name}` {feature}"), fix)
        };
        let overriding = [
            ("tools", tools.is_some(), &agent.tool_flags),
            ("session", has_session, &agent.session_flags),
        ];
        for (feature, needed, flags) in overriding {
            if let Some(flag) =
                flags.iter().flatten().find(|flag| needed && has_flag(agent, &agent.command, flag))
            {
                return Err(refuse(
                    format!(
                        "has `{flag}` in its command, which would override the phase's {feature}"
                    ),
                    format!("remove it from `command` in `[agents.{name}]`"),
                ));
            }
        }
        let report_unsupported = |feature: &str, key: &str| {
            refuse(
                format!("has no `{key}` arguments to {feature}, which this phase requires"),
                format!(
                    "give this role an agent that supports it, such as pi or Claude Code; or set `{key}` in `[agents.{name}]`"
                ),
            )
        };
        let tool_options = match tools {
            None => None,
            Some([]) => Some(
                agent
                    .no_tools
                    .as_ref()
                    .ok_or_else(|| report_unsupported("disable all tools", "no_tools"))?,
            ),
            Some(tools) => Some(agent.tools.as_ref().ok_or_else(|| {
                report_unsupported(&format!("allow only the tools {}", tools.join(", ")), "tools")
            })?),
        };
        let rename = |tool: &String| match &agent.tool_names {
            Some(names) => names.get(tool).cloned().ok_or_else(|| {
                report_unsupported(&format!("enable the tool `{tool}`"), "tool_names")
            }),
            None => Ok(tool.clone()),
        };
        let names: IndexSet<String> =
            tools.into_iter().flatten().map(rename).collect::<Result<_>>()?;
        Ok(Self {
            agent,
            command: strip_preset_arguments(agent),
            tool_options,
            tool_names: Vec::from_iter(names).join(","),
            lists_shell: tools.map(|tools| tools.iter().any(|tool| tool == SHELL_TOOL)),
        })
    }

    pub(super) fn uses_own_sandbox(&self) -> bool {
        self.agent.own_sandbox.as_ref().is_some_and(|sandbox| {
            !sandbox.flags.iter().any(|flag| has_flag(self.agent, &self.command, flag))
        })
    }

    /// The program starts in its workspace, but the paths in its command are the project's.
    pub(super) fn resolve_command(&self, project: &Path) -> Vec<String> {
        let mut argv = Vec::from_iter(
            self.command.iter().map(|word| word.replace("{project}", &project.to_string_lossy())),
        );
        process::resolve_program(&mut argv, project);
        argv
    }

    pub(super) fn build_launch(
        &self,
        context: &LaunchContext,
        sandbox: Option<&Sandbox>,
    ) -> Launch {
        let agent = self.agent;
        let (session_directory, session_id, session_words) = match context.session {
            SessionState::None
                if agent
                    .session_flags
                    .iter()
                    .flatten()
                    .any(|flag| has_flag(agent, &self.command, flag)) =>
            {
                (None, "", None)
            }
            SessionState::None => (None, "", agent.no_session.as_ref()),
            SessionState::New(directory) => (Some(directory), "", agent.session.as_ref()),
            SessionState::Resumed(directory, id) => {
                (Some(directory), id, agent.resume.as_ref().or(agent.session.as_ref()))
            }
        };
        let values = [
            ("{tools}", self.tool_names.clone()),
            ("{session}", session_directory.unwrap_or(Path::new("")).to_string_lossy().into()),
            ("{id}", session_id.into()),
            ("{temp}", context.temp_directory.to_string_lossy().into()),
            ("{quoted_directory}", quote_path(context.directory)),
            ("{paths}", sandbox.map(format_path_access).unwrap_or_default()),
        ];
        let fill = |text: &String| fill_placeholders(text, &values);
        let mut launch =
            Launch { argv: self.resolve_command(context.project), ..Launch::default() };

        // Commands run unasked only inside a sandbox, or where the phase lists them.
        let shell_groups = agent
            .shell
            .as_deref()
            .filter(|_| self.lists_shell.unwrap_or(sandbox.is_some()))
            .unwrap_or_default();
        let is_kept = |group: &&Vec<String>| {
            shell_groups.iter().all(|shell_group| shell_group.first() != group.first())
        };
        for group in agent.args.iter().flatten().filter(is_kept).chain(shell_groups) {
            if group.first().is_some_and(|flag| !has_flag(agent, &launch.argv, flag)) {
                launch.argv.extend(group.iter().map(fill));
            }
        }
        if let Some(own) = agent.own_sandbox.as_ref().filter(|_| self.uses_own_sandbox()) {
            launch.argv.extend(
                if sandbox.is_some() { &own.confined } else { &own.unconfined }.iter().map(fill),
            );
        }
        let reply_log = agent.reply_log.iter().filter(|_| context.has_reply);
        for options in agent.always.iter().chain(self.tool_options).chain(reply_log) {
            let (LaunchOptions::Arguments(args) | LaunchOptions::Table { args, .. }) = options;
            launch.argv.extend(args.iter().map(fill));
            if let LaunchOptions::Table { set, files, .. } = options {
                launch
                    .environment
                    .extend(set.iter().map(|(name, value)| (name.clone(), fill(value).into())));
                launch.files.extend(files.iter().map(|(name, text)| (name.clone(), fill(text))));
            }
        }
        launch.argv.extend(session_words.into_iter().chain(&agent.last).flatten().map(fill));

        let basics = BASE_VARIABLES
            .iter()
            .chain(WINDOWS_BASE_VARIABLES.iter().filter(|_| cfg!(windows)))
            .copied();
        let passed = basics.chain(agent.env.iter().map(|name| name.as_str()));
        let passed = passed.filter_map(|name| Some((name.to_owned(), std::env::var_os(name)?)));
        let own = passed.chain(agent.set.iter().map(|(name, value)| (name.clone(), value.into())));
        // The user's variables override the preset's, except for those that restrict the tools.
        let restricts_tools = |name: &String| matches!(self.tool_options, Some(LaunchOptions::Table { set, .. }) if set.contains_key(name));
        launch.environment.extend(own.filter(|(name, _)| !restricts_tools(name)));
        launch
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn format_argv(
        command: &str,
        tools: Option<&[&str]>,
        session: SessionState,
        is_confined: bool,
    ) -> String {
        let mut agent = Agent::default();
        agent.command = command.split(' ').map(String::from).collect();
        let tools = tools.map(|tools| Vec::from_iter(tools.iter().map(ToString::to_string)));
        let has_session = !matches!(session, SessionState::None);
        let (project, directory) = (Path::new("/p"), Path::new("/p/{id}"));
        let context = LaunchContext {
            project,
            directory,
            temp_directory: "/t".as_ref(),
            session,
            has_reply: false,
        };
        let sandbox = Sandbox {
            closed_root: Some(project.into()),
            denied_paths: vec!["/p/key".into(), "/keys[1]".into()],
            writable_paths: vec![directory.into()],
            ..Sandbox::default()
        };
        match Program::new(
            NamedAgent { name: "a", agent: &agent.with_preset() },
            tools.as_deref(),
            has_session,
        ) {
            Ok(program) => {
                program.build_launch(&context, is_confined.then_some(&sandbox)).argv.join(" ")
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn presets_make_these_command_lines() {
        let (directory, reading) = (Path::new("/s"), Some(&["read", "find", "ls"][..]));
        let lines = [
            format_argv("bin/pi -p", reading, SessionState::New(directory), true),
            format_argv("pi", Some(&[]), SessionState::Resumed(directory, "7"), true),
            format_argv("claude --permission-mode=plan", reading, SessionState::None, true),
            format_argv("claude", None, SessionState::Resumed(directory, "7"), true),
            format_argv("claude --print --output-format text", None, SessionState::None, false),
            format_argv("claude", Some(&["bash"]), SessionState::None, false),
            format_argv(
                "codex exec -s workspace-write --json -",
                None,
                SessionState::Resumed(directory, "7"),
                true,
            ),
            format_argv("codex", None, SessionState::None, false),
            format_argv("codex e --sandbox=danger-full-access", None, SessionState::None, true),
            format_argv("gemini -y -o json", reading, SessionState::Resumed(directory, "7"), true),
            format_argv("opencode", None, SessionState::Resumed(directory, "7"), true),
            format_argv("python3 {project}/agent.py", None, SessionState::None, true),
            format_argv("codex", Some(&[]), SessionState::None, true),
            format_argv("claude", Some(&["browse"]), SessionState::None, true),
            format_argv("pi --tools bash", Some(&[]), SessionState::None, true),
            format_argv("pi --continue", None, SessionState::New(directory), true),
        ];
        insta::assert_snapshot!(lines.join("\n"), @r#"
        /p/bin/pi -p --mode json --no-context-files --no-skills --no-mcp --no-approve --tools read,find,ls --session-dir /s
        pi -p --mode json --no-context-files --no-skills --no-mcp --no-approve --no-tools --session-dir /s --fork 7
        claude --permission-mode=plan -p --output-format stream-json --verbose --safe-mode --strict-mcp-config --tools Read,Glob --no-session-persistence
        claude -p --output-format stream-json --verbose --permission-mode acceptEdits --safe-mode --strict-mcp-config --allowedTools Bash --resume 7 --fork-session
        claude --print --output-format stream-json --verbose --permission-mode acceptEdits --safe-mode --strict-mcp-config --no-session-persistence
        claude -p --output-format stream-json --verbose --permission-mode acceptEdits --safe-mode --strict-mcp-config --allowedTools Bash --tools Bash --no-session-persistence
        codex exec --json --skip-git-repo-check --cd . -c default_permissions="gatefold" -c permissions.gatefold.filesystem={":root"="read","/keys?1?"="deny","/p"="deny","/p/{id}"="write"} --disable memories -c approval_policy="never" -c project_doc_max_bytes=0 -c skills.include_instructions=false -c projects={"/p/{id}"={trust_level="untrusted"}} fork 7 -
        codex exec --skip-git-repo-check --json --cd . --sandbox workspace-write --disable memories -c approval_policy="never" -c project_doc_max_bytes=0 -c skills.include_instructions=false -c projects={"/p/{id}"={trust_level="untrusted"}} -
        codex e --sandbox=danger-full-access --skip-git-repo-check --json --cd . --disable memories -c approval_policy="never" -c project_doc_max_bytes=0 -c skills.include_instructions=false -c projects={"/p/{id}"={trust_level="untrusted"}} -
        gemini -y --output-format json --skip-trust --allowed-mcp-server-names none --policy /t/memory.toml --policy /t/tools.toml --resume 7
        opencode run --format json --title gatefold --print-logs --log-level ERROR --auto --session 7 --fork
        python3 /p/agent.py
        AGENT_UNFIT: the agent `a` has no `no_tools` arguments to disable all tools, which this phase requires
        AGENT_UNFIT: the agent `a` has no `tool_names` arguments to enable the tool `browse`, which this phase requires
        AGENT_UNFIT: the agent `a` has `--tools` in its command, which would override the phase's tools
        AGENT_UNFIT: the agent `a` has `--continue` in its command, which would override the phase's session
        "#);
    }
}
