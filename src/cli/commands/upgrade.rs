//! `add`, `upgrade` and `remove`.

use crate::cli::Reply;
use crate::cli::args::GlobalOptions;
use crate::cli::render::sources::render_source_report;
use crate::diagnostic::{Finding, Result};
use crate::tools::upgrade::{ConflictPolicy, Mode, Operation, UpgradeQuery, change_sources};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum SourceCommand {
    /// Copy a rule source into the project: a built-in pack, a directory or a git repository
    Add {
        /// REV is a branch, a tag or a commit [default: the default branch]
        #[arg(value_name = "SOURCE[@REV]")]
        source: String,
        /// The name for `upgrade` and `remove` [default: the last segment of SOURCE]
        #[arg(long)]
        name: Option<String>,
        /// Show what would change, and write nothing
        #[arg(long)]
        preview: bool,
        /// Replace your own files at the source's paths; they are kept for `restore`
        #[arg(long)]
        force: bool,
    },
    /// Preview, or apply, newer versions of the project's rule sources
    Upgrade(UpgradeArguments),
    /// Remove a rule source and its files
    Remove {
        /// The source's name or location
        source: String,
        /// Keep its files as the project's own
        #[arg(long)]
        keep_files: bool,
        /// Show what would change, and write nothing
        #[arg(long)]
        preview: bool,
        /// Also remove the files that you edited; they are kept for `restore`
        #[arg(long, conflicts_with = "keep_files")]
        force: bool,
    },
}

#[derive(Debug, clap::Args)]
pub(crate) struct UpgradeArguments {
    /// A source's name or location; with REV, it follows that branch, tag or commit from now on [default: all]
    #[arg(value_name = "SOURCE[@REV]")]
    sources: Vec<String>,
    /// Take the source from this directory or git URL from now on
    #[arg(long, value_name = "LOCATION")]
    from: Option<String>,
    /// Write the files; without it, only preview
    #[arg(long)]
    apply: bool,
    /// List the sources, and exit 1 if one is behind or its files were changed
    #[arg(long, conflicts_with_all = ["apply", "force", "markers", "reset"])]
    check: bool,
    /// Take the source's version of a file in conflict; yours is kept for `restore`
    #[arg(long)]
    force: bool,
    /// Write conflict markers into a file in conflict, for you to resolve
    #[arg(long, conflicts_with = "force")]
    markers: bool,
    /// Only revert this file of a source, with no fetch; your version is kept for `restore`
    #[arg(long, value_name = "PATH", conflicts_with_all = ["sources", "from", "force", "markers"])]
    reset: Vec<String>,
}

impl SourceCommand {
    fn to_query(&self) -> UpgradeQuery<'_> {
        let (operation, is_preview, force) = match self {
            Self::Add { source, name, preview, force } => {
                (Operation::Add { source, name: name.as_deref() }, *preview, force)
            }
            Self::Remove { source, keep_files, preview, force } => {
                (Operation::Remove { source, keeps_files: *keep_files }, *preview, force)
            }
            Self::Upgrade(UpgradeArguments { sources, from, reset, apply, force, .. })
                if reset.is_empty() =>
            {
                (Operation::Upgrade { sources, from: from.as_deref() }, !apply, force)
            }
            Self::Upgrade(UpgradeArguments { reset, apply, force, .. }) => {
                (Operation::Reset { paths: reset }, !apply, force)
            }
        };
        let mode = match self {
            Self::Upgrade(arguments) if arguments.check => Mode::Check,
            _ if is_preview => Mode::Preview,
            _ => Mode::Apply,
        };
        let conflict_policy = match self {
            Self::Upgrade(arguments) if arguments.markers => ConflictPolicy::WriteMarkers,
            _ if *force => ConflictPolicy::TakeSource,
            _ => ConflictPolicy::Refuse,
        };
        UpgradeQuery { operation, mode, conflict_policy }
    }
}

pub(crate) fn run_source_command(command: &SourceCommand, global: &GlobalOptions) -> Result<Reply> {
    let query = command.to_query();
    let report = change_sources(&global.to_options(), query, &global.to_actor())?;
    let reply =
        global.create_reply(&report, |writer, report| render_source_report(writer, report, query));
    Ok(reply.fail_if(report.findings.iter().any(Finding::is_error)))
}
