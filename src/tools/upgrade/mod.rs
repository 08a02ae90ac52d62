//! `add`, `upgrade` and `remove`: each moves the project from one list of rule sources to another.
//!
//! `target` fetches the new list, `merge` decides what becomes of each file, `preview` checks
//! the resulting rules, and this module writes them in one journal entry.

mod collisions;
mod merge;
mod preview;
mod recipes;
mod report;
mod stored;
mod target;

use merge::Merger;
use preview::preview_changes;
pub(crate) use report::{FileAction, FileUpgrade, SourceChange, SourceState, UpgradeReport};
use target::{Target, TargetBuilder};

use crate::diagnostic::code::{SOURCE_BEHIND, SOURCE_EDITED};
use crate::diagnostic::{Error, Finding, Result, code, format_command};
use crate::engine::{Actor, Options};
use crate::rules::sources::pack_lock::PackLock;
use crate::rules::validate::source_locks::{find_changed_locks, format_reset_command};
use crate::rules::{DIRECTORY, RuleDirectory};
use crate::store::{ProjectLock, Store};
use crate::vfs::{ProjectPath, join};

#[derive(Clone, Copy)]
pub(crate) enum Operation<'a> {
    /// `source` is `SOURCE[@REV]`.
    Add {
        source: &'a str,
        name: Option<&'a str>,
    },
    /// Each of `sources` is `SOURCE[@REV]`, and none means all. `from` is a new location.
    Upgrade {
        sources: &'a [String],
        from: Option<&'a str>,
    },
    Remove {
        source: &'a str,
        keeps_files: bool,
    },
    /// Reverts these files to the recorded version, with no fetch.
    Reset {
        paths: &'a [String],
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Preview,
    /// Reports an error for each source that is behind or edited.
    Check,
    Apply,
}

/// What becomes of a file that cannot be merged.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ConflictPolicy {
    Refuse,
    TakeSource,
    WriteMarkers,
}

#[derive(Clone, Copy)]
pub(crate) struct UpgradeQuery<'a> {
    pub operation: Operation<'a>,
    pub mode: Mode,
    pub conflict_policy: ConflictPolicy,
}

pub(crate) fn change_sources(
    options: &Options,
    query: UpgradeQuery,
    actor: &Actor,
) -> Result<UpgradeReport> {
    if options.is_dry_run() {
        let message = "`add`, `upgrade` and `remove` work on the project's own rules";
        return Err(Error::usage(message, "omit `--rules`, `--pack` and `--set`"));
    }
    let (root, is_write) = (options.root()?, query.mode == Mode::Apply);
    if is_write {
        actor.require_person("change the rules")?;
    }
    // A fetch can be slow, so it does not hold the project lock.
    let directory = RuleDirectory::from_project(options.create_memoized_view()?);
    let recorded = PackLock::read(&directory)?;
    let target = TargetBuilder::new(&root, &directory, &recorded).build(query.operation)?;
    if query.mode == Mode::Check {
        return check_sources(&directory, &recorded, target);
    }
    let store = Store::open(&root)?;
    let project_lock = is_write.then(|| ProjectLock::acquire(&store, &actor.name)).transpose()?;
    let directory = RuleDirectory::from_project(options.create_memoized_view()?);
    if PackLock::read(&directory)? != recorded {
        let message = "`pack.lock` changed while the sources were fetched";
        return Err(Error::refused(code::RULES_CHANGED, message, "run the command again"));
    }

    let originals = stored::collect_originals(&root, &store, &directory, &recorded)?;
    let merger = Merger {
        directory: &directory,
        recorded: &recorded,
        target: &target,
        originals: &originals,
        query,
    };
    let mut merged = merger.merge_files()?;
    let (mut findings, mut effect) = (target.findings.clone(), None);
    findings.append(&mut merged.findings);
    // With two versions of a file, there is no one rule set to check.
    if !merged.has_collision {
        merged.changes.extend(stored::list_changes(&directory, &recorded, &target, &originals)?);
        effect =
            preview_changes(&directory, &recorded, &target, &mut merged.changes, &mut findings)?;
    }
    let applied = is_write && !findings.iter().any(Finding::is_error);
    if let Some(project_lock) = project_lock.filter(|_| applied) {
        merged.changes.extend(merged.marked_files);
        let files = merged.changes.into_iter();
        let files =
            files.map(|(path, bytes)| (ProjectPath::new_unchecked(join(DIRECTORY, &path)), bytes));
        let files = Vec::from_iter(files);
        project_lock.write_scaffolding("upgrade", &files)?;
        // An empty directory could still be a sample, or a subject in one.
        let removed = files.iter().filter(|(_, bytes)| bytes.is_none());
        removed.for_each(|(path, _)| project_lock.remove_empty_ancestors(path));
    }
    // These fail the command, but do not keep it from writing.
    findings.extend(merged.marker_findings);
    Ok(UpgradeReport { applied, sources: target.sources, files: merged.files, effect, findings })
}

fn check_sources(
    directory: &RuleDirectory,
    recorded: &PackLock,
    target: Target,
) -> Result<UpgradeReport> {
    let mut findings = target.findings;
    for SourceChange { name, state, .. } in &target.sources {
        if *state == SourceState::Behind {
            let message = format!("the source `{name}` has changes that the project lacks");
            let fix = format!("preview them with `{}`", format_command(&["upgrade", name]));
            findings.push(Finding::new(SOURCE_BEHIND, message, fix));
        }
        let source = recorded.find_source(name).map(|index| &recorded.sources[index]);
        for path in source.iter().flat_map(|source| source.list_edited_paths(directory)) {
            let change = if directory.read_bytes(path).is_some() { "edited" } else { "removed" };
            let path = join(DIRECTORY, path);
            let message = format!("`{path}`, from the source `{name}`, was {change}");
            let command = format_reset_command(std::slice::from_ref(&path));
            let fix =
                format!("move the change to an overlay or to the source, then run `{command}`");
            findings.push(Finding::new(SOURCE_EDITED, message, fix).with_path(path));
        }
    }
    let is_selected = |finding: &Finding| {
        let owner =
            finding.path.as_ref().and_then(|path| recorded.find_owner_by_label(directory, path));
        owner.is_some_and(|index| {
            target.sources.iter().any(|source| source.name == recorded.sources[index].name)
        })
    };
    findings.extend(find_changed_locks(directory)?.into_iter().filter(is_selected));
    Ok(UpgradeReport {
        applied: false,
        sources: target.sources,
        files: Vec::new(),
        effect: None,
        findings,
    })
}
