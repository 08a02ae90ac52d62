//! `gatefold hook`: one event in, one answer out.
//!
//! To an agent program, exit status 2 means "block". So no failure here may use it.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, CommandFactory, Subcommand};

use crate::cli::Reply;
use crate::cli::args::{Cli, GlobalOptions, PrivilegedCommand};
use crate::cli::render::hook;
use crate::diagnostic::{Error, IoContext, Result};
use crate::hooks::AgentProgram;
use crate::hooks::protocol::{HookEvent, HookRequest, HookResponse};
use crate::hooks::shell::{Invocation, ShellEffect};
use crate::hooks::stop_policy::AgentSession;
use crate::hooks::tool_policy::{PolicyDecision, Supervision, ToolPolicy, list_enclosing_projects};
use crate::rules::DIRECTORY;

#[derive(Debug, Args)]
pub(crate) struct HookArguments {
    agent: AgentProgram,
    /// Let the agent edit the rules and gatefold.toml without asking
    #[arg(long)]
    allow_rule_edits: bool,
}

/// Parses as much of a command line as possible. Returns `None` if it only asks for help.
fn parse_leniently(
    arguments: impl IntoIterator<Item = impl Into<std::ffi::OsString> + Clone>,
) -> Option<ArgMatches> {
    Cli::command().no_binary_name(true).ignore_errors(true).try_get_matches_from(arguments).ok()
}

/// Reports an error in this process's own arguments, if they were meant for a hook.
pub(crate) fn report_usage_error(error: &clap::Error) -> Option<ExitCode> {
    let command = parse_leniently(std::env::args_os().skip(1))?;
    let is_hook = command.subcommand_name().map_or_else(
        || std::env::args_os().any(|argument| argument == "hook"),
        |name| name == "hook",
    );
    (is_hook && error.use_stderr()).then(|| {
        error.print().ok();
        ExitCode::FAILURE
    })
}

pub(crate) fn run(hook: &HookArguments, global: &GlobalOptions) -> Reply {
    match handle_event(hook, global) {
        Ok(response) => Reply::from_text(response.render(hook.agent)),
        Err(error) => {
            anstream::eprint!("{}", crate::cli::render_error(error, false).output);
            Reply { output: String::new(), status: 1, ..Reply::default() }
        }
    }
}

fn handle_event(hook: &HookArguments, global: &GlobalOptions) -> Result<HookResponse> {
    if global.to_options().is_dry_run() {
        return Err(Error::dry_run());
    }
    let (mut input, mut stdin) = (Vec::new(), std::io::stdin());
    if !stdin.is_terminal() {
        stdin.read_to_end(&mut input).with_io_context("read", "standard input")?;
    }
    let (request, actor) = (HookRequest::parse(&input)?, global.to_actor());
    let cwd = request.cwd.as_deref().filter(|cwd| *cwd != Path::new("")).unwrap_or(".".as_ref());
    let cwd = std::path::absolute(cwd).with_io_context("find", cwd.display())?;
    let root = match global.project {
        Some(_) => Some(global.to_options().root()?),
        None => find_nearest_project(&cwd),
    };
    let supervision = match (actor.is_agent, request.can_ask(hook.agent)) {
        (true, _) => Supervision::Unattended,
        (false, true) => Supervision::CanAsk,
        (false, false) => Supervision::CannotAsk,
    };
    let policy = ToolPolicy { supervision, may_edit_rules: hook.allow_rule_edits };
    let session = request.session_id.as_deref().unwrap_or_default();
    let name = global.worker.as_deref().unwrap_or(hook.agent.name());
    Ok(match (request.to_event(hook.agent, &cwd), root) {
        (HookEvent::Tool(effects), _) => {
            let decisions = effects.iter().filter_map(|effect| match effect {
                ShellEffect::Edit(path) => policy.check_edit(path),
                ShellEffect::Call(call) => check_invocation(call, policy, session, &actor.name),
            });
            PolicyDecision::choose_strictest(decisions)
                .map_or(HookResponse::Pass, hook::format_decision)
        }
        // Whoever started the agent for one task gives it the task, and completes it.
        _ if actor.is_agent => HookResponse::Pass,
        (HookEvent::Start, Some(root)) => HookResponse::Context(hook::format_briefing(&root, name)),
        (HookEvent::Claim(task), Some(root)) => {
            AgentSession::new(&root, session)?.record_claim(hook.agent.name(), task.as_deref())?;
            HookResponse::Pass
        }
        (HookEvent::Stop { is_repeat: false }, Some(root)) => AgentSession::new(&root, session)?
            .find_unfinished_task(&[hook.agent.name(), &actor.name])?
            .map_or(HookResponse::Pass, |task| {
                HookResponse::BlockStop(hook::format_unfinished_task(&task))
            }),
        _ => HookResponse::Pass,
    })
}

/// Returns the root in the form that a command run in `directory` uses, because that is the cache
/// key.
fn find_nearest_project(directory: &Path) -> Option<PathBuf> {
    let directory =
        if cfg!(windows) { std::path::absolute(directory) } else { directory.canonicalize() };
    list_enclosing_projects(&directory.ok()?).next().map(PathBuf::from)
}

/// The call is read by the command line's own grammar, so the two cannot disagree.
fn check_invocation(
    call: &Invocation,
    policy: ToolPolicy,
    session: &str,
    default_worker: &str,
) -> Option<PolicyDecision> {
    let matches = parse_leniently(&call.arguments)?;
    let (command, arguments) = matches.subcommand()?;
    let text = |id: &str| arguments.try_get_one::<String>(id).ok().flatten().map(String::as_str);
    let flag = |id: &str| matches!(arguments.try_get_one(id), Ok(Some(true)));
    let named = arguments.get_one::<PathBuf>("project").map(|directory| call.cwd.join(directory));
    let root = || find_nearest_project(named.as_ref().unwrap_or(&call.cwd));
    let manual_fix = "give the person the command for their own terminal";
    match command {
        "restore" if text("path").is_none() || flag("list") => None,
        _ if PrivilegedCommand::has_subcommand(command) => policy.check_privileged_command(command),
        "board" => policy.require_consent(
            "whoever starts the board can answer decisions on it".into(),
            manual_fix,
        ),
        "setup" if flag("undo") && !flag("preview") => {
            policy.require_consent("this takes the agent's hooks away".into(), manual_fix)
        }
        "upgrade" if flag("apply") => policy.check_edit(&root()?.join(DIRECTORY)),
        "add" | "remove" if !flag("preview") => policy.check_edit(&root()?.join(DIRECTORY)),
        "new" => match arguments.try_get_one::<PathBuf>("into") {
            Ok(Some(directory)) => policy.check_edit(&call.cwd.join(directory)),
            _ => policy.check_edit(&root()?.join(DIRECTORY)),
        },
        "skip" => policy.check_skip(&root()?, text("task")?),

        "advance" => policy.check_advance(&root()?, text("task")),
        "issue" | "open" | "submit" | "complete" => {
            let (root, task) = (root()?, text("task"));
            task.and_then(|task| policy.check_work(&root, task)).or_else(|| {
                let is_explicit =
                    arguments.value_source("worker") == Some(ValueSource::CommandLine);
                let worker = text("worker").filter(|_| is_explicit).or(call.worker.as_deref());
                // A failure to record the claim must not drop the decisions for the rest of the
                // line.
                let session = AgentSession::new(&root, session).ok()?;
                session.record_claim(worker.unwrap_or(default_worker), task).ok();
                None
            })
        }
        _ => None,
    }
}
