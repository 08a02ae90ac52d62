//! Decides how a command phase that may run an agent's code is confined.

use std::time::SystemTime;

use crate::Result;
use crate::derive::{SubjectContext, list_expected_outputs};
use crate::diagnostic::IoContext;
use crate::process::Sandbox;
use crate::rules::{ArtifactId, PhaseId, Subject};
use crate::store::Store;
use crate::vfs::ProjectPath;
use crate::workspace::{Confinement, list_hidden_paths};

pub(super) enum CommandIsolation {
    /// The agent could write the whole project, so its code can too.
    Elsewhere,
    /// The agent was kept from the project, so its code is kept from the records.
    Project {
        /// What the agent could not read, and the command does not declare.
        hidden_paths: Vec<ProjectPath>,
        /// The top-level entries of the command's outputs. A directory ends in `/`.
        output_entries: Vec<String>,
    },
}

/// Returns whether an agent of a run worked on the subject, or on one above or below it.
pub(crate) fn has_run_work(context: &SubjectContext) -> bool {
    let has_receipt = |context: &SubjectContext| {
        let mut phases = context.route.phases.indices();
        phases.any(|phase| context.history().find_run_receipt(phase).is_some())
    };
    let is_run = |subject: &Subject| has_receipt(&context.deriver.create_context(subject));
    has_receipt(context)
        || context.list_relatives().map_or(true, |relatives| relatives.iter().any(is_run))
}

/// Returns `None` for a command that runs no code from a run.
pub(super) fn find_isolation(
    context: &SubjectContext,
    phase: PhaseId,
    argv: &[String],
) -> Result<Option<CommandIsolation>> {
    let route = context.route;
    // A program, or an interpreter's script. A shell line has them as its own first words.
    let lines = argv.iter().filter(|word| word.contains(' ')).filter_map(|line| shlex::split(line));
    let starts =
        Vec::from_iter(lines.chain([argv.to_vec()]).flat_map(|words| words.into_iter().take(2)));
    let relatives = context.list_relatives()?;
    let relatives =
        Vec::from_iter(relatives.iter().map(|subject| context.deriver.create_context(subject)));
    let own_phases = route.phases[phase].ancestors.iter().map(|&ancestor| (context, ancestor));
    let other_phases = relatives
        .iter()
        .flat_map(|relative| relative.route.phases.indices().map(move |phase| (relative, phase)));
    let (mut hidden_paths, mut runs_agent_code) = (Vec::new(), false);
    for (owner, author) in own_phases.chain(other_phases) {
        let rules = &owner.route.phases[author];
        let Some(receipt) = owner.history().find_run_receipt(author) else { continue };
        if rules.in_place && !receipt.worktree {
            return Ok(Some(CommandIsolation::Elsewhere));
        }
        let is_started = |output: &_| {
            owner.bind_globs(*output).is_some_and(|globs| {
                starts.iter().any(|word| globs.is_match(word.trim_start_matches("./")))
            })
        };
        let is_read_source = |output: &ArtifactId| {
            route.artifacts[*output].globs.respects_gitignore
                && route.phases[phase].reads.contains(output)
        };
        let is_checked = owner.subject == context.subject
            && (route.find_checked_phase(phase) == Some(author)
                || rules.writes.iter().any(is_read_source));
        if rules.in_place || is_checked || rules.writes.iter().any(is_started) {
            runs_agent_code = true;
            hidden_paths.extend(list_hidden_paths(owner, author)?);
        }
    }
    if !runs_agent_code {
        return Ok(None);
    }
    let own_hidden = list_hidden_paths(context, phase)?;
    // Other subjects' hidden tests lie beside the ones that the command declares.
    let declares_hidden = hidden_paths.iter().any(|path| own_hidden.contains(path));
    hidden_paths.retain(|path| {
        !context.is_declared(phase, path)
            && !(declares_hidden
                && route.phases[phase]
                    .hidden
                    .iter()
                    .any(|&input| route.artifacts[input].globs.is_match(path)))
    });
    let outputs = list_expected_outputs(context, phase).into_iter();
    let to_top_entry = |(_, path): (_, String)| path.split_inclusive('/').next().map(String::from);
    let output_entries =
        outputs.filter_map(to_top_entry).filter(|entry| !entry.contains(['*', '?', '{', '[']));
    Ok(Some(CommandIsolation::Project { hidden_paths, output_entries: output_entries.collect() }))
}

impl CommandIsolation {
    /// Calls `run` with the sandbox for `argv`, if it needs one.
    pub(super) fn run_confined<T>(
        &self,
        confinement: &Confinement,
        store: &Store,
        argv: &[String],
        run: impl FnOnce(Option<Sandbox>) -> Result<T>,
    ) -> Result<T> {
        let mut sandbox = confinement.create_command_sandbox(store.get_root(), argv)?;
        match self {
            Self::Project { hidden_paths, output_entries } if confinement.protects_project() => {
                let placeholders = create_placeholders(store, output_entries)?;
                confinement.protect_project(&mut sandbox, hidden_paths);
                let result = run(Some(sandbox));
                for entry in placeholders {
                    let modified =
                        store.get_root().join(entry).metadata().and_then(|file| file.modified());
                    if modified.is_ok_and(|time| time == SystemTime::UNIX_EPOCH) {
                        store.as_workspace().remove(entry)?;
                    }
                }
                result
            }
            _ => run(sandbox.into_effective()),
        }
    }
}

/// Creates those of `entries` that are missing, because the command could not. Returns the files.
fn create_placeholders<'a>(store: &Store, entries: &'a [String]) -> Result<Vec<&'a String>> {
    let (project, view) = (store.as_workspace(), store.view());
    let missing =
        entries.iter().filter(|entry| view.probe(entry.trim_end_matches('/')).0.is_none());
    let (directories, files): (Vec<_>, Vec<_>) = missing.partition(|entry| entry.ends_with('/'));
    directories.into_iter().try_for_each(|entry| project.create_directory(entry))?;
    for &entry in &files {
        project.put(entry, &[])?;
        // So that a build tool takes it for outdated.
        let file = std::fs::File::open(store.get_root().join(entry));
        file.and_then(|file| file.set_modified(SystemTime::UNIX_EPOCH))
            .with_io_context("create", entry)?;
    }
    Ok(files)
}
