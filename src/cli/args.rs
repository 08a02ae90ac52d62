//! The command line's grammar.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

/// What is the next legal task, and why?
#[derive(Debug, Parser)]
#[command(
    name = "gatefold",
    version,
    disable_help_subcommand = true,
    after_help = "Start with `gatefold init`, then do what `gatefold next` says.\n`gatefold help CODE` explains a finding."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: GlobalOptions,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct GlobalOptions {
    /// The project's directory [default: the nearest one upwards with a gatefold.toml]
    #[arg(long, global = true, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// Dry run under the rule set in this directory
    #[arg(long, global = true, value_name = "DIR", conflicts_with = "pack")]
    pub rules: Option<PathBuf>,
    /// Dry run under a built-in pack; with `init`, the rule source to copy, as for `add`
    #[arg(long, global = true, value_name = "NAME")]
    pub pack: Option<String>,
    /// Dry run with a setting changed
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// The worker's name [default: the system's user]
    #[arg(long = "as", global = true, value_name = "NAME", env = "GATEFOLD_AS")]
    pub worker: Option<String>,
    /// The SSH key that signs a person's commands [default: git's user.signingkey]
    #[arg(long, global = true, value_name = "PATH")]
    pub key: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Read(ReadCommand),
    /// Fail if anything is blocked or was changed outside the engine
    Verify(super::commands::verify::VerifyArguments),
    /// Show every violation of a schema or a gate, whatever the order of the tasks
    Lint(super::commands::verify::LintArguments),
    #[command(flatten)]
    Work(WorkCommand),
    /// Hand the legal tasks to agents, until only a person can continue
    Run(super::commands::run::Arguments),
    #[command(flatten)]
    Power(PrivilegedCommand),
    /// Simulate the project in memory, with its simulation/ directory instead of workers
    Simulate(super::commands::simulate::Arguments),
    /// Run the rule set's scenarios, and report which gates they cover
    Test(super::commands::test::Arguments),
    /// Show what the rules of --rules, --pack or --set would do to this project
    Diff,
    /// Check, compile and record an execution plan for a subject; or show what one may contain
    Plan(super::commands::plan::Arguments),
    /// Serve a local page that shows every state, live, and takes decisions
    Board(super::commands::board::BoardArguments),
    /// Make this directory a project, with a pack or a starter route
    Init,
    /// Install the skill, instructions, MCP server and hooks for a coding agent
    Setup(super::commands::setup::SetupArguments),
    /// Answer one hook event from a coding agent, on standard input
    Hook(super::commands::hook::HookArguments),
    /// Serve the project to an agent over MCP, on standard input and output
    Mcp,
    /// Serve the rule files to an editor over LSP, on standard input and output
    Lsp,
    #[command(flatten)]
    Source(super::commands::upgrade::SourceCommand),
    #[command(flatten)]
    Author(super::commands::authoring::AuthoringCommand),
    /// List the built-in packs
    Packs,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Explain a command or a finding code
    Help {
        #[arg(value_name = "COMMAND|CODE")]
        topic: Vec<String>,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum ReadCommand {
    /// Show the next legal task, and the command to type
    Next {
        /// Only these tasks: ROUTE[/SUBJECT[/PHASE]], where `*` matches within a segment
        #[arg(value_name = "SELECTOR")]
        only: Option<String>,
        /// List every legal task
        #[arg(long)]
        all: bool,
        /// Only tasks for this role
        #[arg(long)]
        role: Option<String>,
        /// With --all, list at most this many [default: 50; all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// With --all, skip this many
        #[arg(long, value_name = "N", default_value_t = 0)]
        offset: usize,
    },
    /// Show the state of every subject
    Status {
        /// Only these tasks: ROUTE[/SUBJECT[/PHASE]], where `*` matches within a segment
        #[arg(value_name = "SELECTOR")]
        only: Option<String>,
        /// Show every row and finding, however many
        #[arg(long)]
        all: bool,
    },
    /// Show a task's gates with the values they saw, and the way forward
    Explain { task: String },
    /// Show each setting, the layer that won, and what it overrode
    Settings {
        #[arg(value_name = "ROUTE[/SUBJECT]")]
        of: Option<String>,
    },
    /// Show the decisions that await a person
    Cards {
        #[arg(long, value_name = "N", default_value_t = 10)]
        limit: usize,
        #[arg(long, value_name = "N", default_value_t = 0)]
        offset: usize,
    },
    /// Show what was done, by whom, and why
    Log {
        /// Only these tasks: ROUTE[/SUBJECT[/PHASE]], where `*` matches within a segment
        #[arg(value_name = "SELECTOR")]
        only: Option<String>,
        /// Show the last N events [default: 50; all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Show the tokens and cost of agents, by phase and subject, and estimate the rest
    Usage {
        /// Only these tasks: ROUTE[/SUBJECT[/PHASE]], where `*` matches within a segment
        #[arg(value_name = "SELECTOR")]
        only: Option<String>,
    },
    /// Render a report that the rules define, as Markdown; or list them
    Report {
        name: Option<String>,
        /// Only these subjects: ROUTE[/SUBJECT], where `*` matches within a segment
        #[arg(value_name = "SELECTOR")]
        only: Option<String>,
    },
    /// Report every error in the rules
    Check,
}

#[derive(Debug, Subcommand)]
pub(crate) enum WorkCommand {
    /// Begin a new subject
    Start { route: String, name: String },
    /// Claim a task under a lease
    #[command(alias = "task-next")]
    Issue {
        /// [default: the first free work that you may do]
        task: Option<String>,
        #[arg(long, conflicts_with = "task")]
        role: Option<String>,
    },
    /// Claim a task and make its workspace
    #[command(alias = "task-open")]
    Open {
        /// [default: the first free work that you may do]
        task: Option<String>,
        #[arg(long, conflicts_with = "task")]
        role: Option<String>,
        /// Renew the inputs and the baseline, and keep the outputs
        #[arg(long)]
        refresh: bool,
    },
    /// Check the work in a task's workspace
    #[command(alias = "task-submit")]
    Submit { task: String },
    /// Check the work, write it back, and record the receipt
    #[command(alias = "task-complete")]
    Complete {
        task: String,
        /// Then run the actions that follow, and open your next task
        #[arg(long)]
        next: bool,
        /// With --next: only a task for this role [default: your name, if it is a role]
        #[arg(long, requires = "next")]
        role: Option<String>,
    },
    /// Give a task up; its work is kept for `restore`
    Cancel { task: String },
    /// Skip a phase, where the rules allow it
    Skip {
        task: String,
        #[arg(long)]
        reason: String,
    },
    /// Run the legal actions and commands
    Advance {
        /// Only these tasks: ROUTE[/SUBJECT[/PHASE]], where `*` matches within a segment
        #[arg(value_name = "SELECTOR")]
        task: Option<String>,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum PrivilegedCommand {
    /// Answer a decision
    Decide {
        task: String,
        option: String,
        #[arg(long, alias = "reason")]
        note: Option<String>,
        /// Refuse if this card is no longer valid. With several, TASK is a selector
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        card: Vec<String>,
    },
    /// Accept the current files, if they pass the plain gates
    Adopt {
        #[arg(required_unless_present = "all")]
        task: Option<String>,
        /// Take, in order, all work that never had a receipt
        #[arg(long, conflicts_with = "task")]
        all: bool,
    },
    /// Accept a manual edit of a finished output, or of the formal file that was made from it
    Amend {
        /// From the project's directory
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<String>,
        /// The meaning is unchanged: reopen only the work that now fails a gate
        #[arg(long)]
        minor: bool,
    },
    /// List where a word occurs in the work; confirmed, replace it as a minor amendment
    Replace {
        old: String,
        new: String,
        /// Replace the occurrences that the list with this id showed
        #[arg(long, value_name = "ID")]
        confirm: Option<String>,
    },
    /// Make a finished task legal again
    Reopen {
        task: String,
        #[arg(long, default_value = "", hide_default_value = true)]
        reason: String,
    },
    /// Let the present content pass a gate
    Waive {
        task: String,
        /// [default: the one gate that fails]
        #[arg(value_name = "CODE")]
        codes: Vec<String>,
        #[arg(long)]
        reason: String,
    },
    /// Restore a version of a file, or list the versions
    Restore {
        /// From the project's directory
        path: Option<String>,
        /// The start of the version's hash [default: what the ledger records, else the version before]
        #[arg(value_name = "HASH")]
        hash: Option<String>,
        /// Write it to this path instead
        #[arg(long, value_name = "PATH")]
        to: Option<String>,
        #[arg(long)]
        list: bool,
    },
    /// Fix damaged or merged ledgers, and regenerate a named subject's projections
    Repair {
        #[arg(value_name = "ROUTE[/SUBJECT]")]
        only: Option<String>,
    },
    /// Move a missing subject's history to its new name
    Rename {
        #[arg(value_name = "ROUTE/SUBJECT")]
        subject: String,
        new_name: String,
    },
    /// Retire a missing subject, or the history of a removed route or phase
    Retire {
        #[arg(value_name = "ROUTE[/SUBJECT[/PHASE]]")]
        subject: String,
        #[arg(long, default_value = "", hide_default_value = true)]
        reason: String,
    },
}
