//! Formal files: each write names the one before, and only the last is valid.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::ReceiptEntry;
use super::SubjectContext;
use crate::diagnostic::{Finding, code, format_command};
use crate::ledger::FileWrite;
use crate::ledger::are_concurrent;
use crate::rules::{ArtifactId, PhaseId};
use crate::vfs::{Digest, GlobSet, ProjectPath, View};

/// One recorded write of a formal file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FormalWrite {
    pub path: ProjectPath,
    pub phase: PhaseId,
    /// More than one if several branches made the same write.
    pub events: Vec<Digest>,
    pub follows: Vec<Digest>,
    pub after: Option<Digest>,
    /// A person accepted the file as it was, and no action ran.
    pub is_adoption: bool,
}

/// A formal file that a phase would write. With no path, the artifact is a glob.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FormalTarget {
    pub phase: PhaseId,
    pub artifact: ArtifactId,
    pub path: Option<ProjectPath>,
}

/// Returns the writes that no other write follows. More than one is a fork.
pub(crate) fn find_last_writes<'a>(
    links: impl Iterator<Item = &'a FormalWrite> + Clone,
) -> Vec<&'a FormalWrite> {
    let mut superseded: HashSet<Digest> =
        links.clone().flat_map(|link| link.follows.iter().copied()).collect();
    links.filter(|link| link.events.iter().all(|event| superseded.insert(*event))).collect()
}

/// Returns a finding if `current` is not the last write to `path`. `task` returns the responsible
/// task's id.
pub(crate) fn check_formal_file(
    path: &str,
    last_writes: &[&FormalWrite],
    current: Option<Digest>,
    task: &dyn Fn() -> String,
) -> Option<Finding> {
    let adopt = || format!("keep it as it is with `{}`", format_command(&["adopt", &task()]));
    let restore =
        || format!("restore it with `{}`, or {}", format_command(&["restore", path]), adopt());
    let (predicate, fix) = match (last_writes, current) {
        ([], None) => return None,
        ([last], current) if last.after == current => return None,
        ([], Some(_)) => {
            ("existed before any action wrote it", format!("move it away, or {}", adopt()))
        }
        ([_], None) => ("was removed outside the engine", restore()),
        ([_], Some(_)) => {
            let amend = format_command(&["amend", path]);
            (
                "was changed outside the engine",
                format!("{}; `{amend}` also applies the edit to its source", restore()),
            )
        }
        _ => ("was written on two branches", format!("check the merged file, then {}", adopt())),
    };
    Some(
        Finding::new(
            code::FORMAL_FILE_CHANGED,
            format!("the formal file `{path}` {predicate}"),
            fix,
        )
        .with_path(path),
    )
}

fn list_formal_outputs(context: &SubjectContext) -> impl Iterator<Item = (PhaseId, ArtifactId)> {
    let outputs = context
        .route
        .phases
        .iter_enumerated()
        .flat_map(|(phase, rules)| rules.writes.iter().map(move |&index| (phase, index)));
    outputs.filter(|&(_, index)| context.route.artifacts[index].formal)
}

/// Returns the subject's formal writes: to shared files if `is_shared`, or else to its own
/// files.
pub(crate) fn list_formal_writes(context: &SubjectContext, is_shared: bool) -> Vec<FormalWrite> {
    let outputs = list_formal_outputs(context)
        .filter(|&(_, index)| context.route.artifacts[index].is_shared_formal() == is_shared);
    let output_globs: Vec<(PhaseId, GlobSet)> =
        outputs.filter_map(|(phase, index)| Some((phase, context.bind_globs(index)?))).collect();
    let events = context.ledger().get_owned_events();
    let (mut links, mut earlier) = (Vec::<FormalWrite>::new(), HashMap::new());
    for (index, event) in events.iter().enumerate() {
        for write in event.writes() {
            let declaring = output_globs.iter().find(|(_, globs)| globs.is_match(&write.path));
            let (Some(follows), Some((declaring, _))) = (&write.follows, declaring) else {
                continue;
            };
            let phase = context
                .route
                .find_phase(write.phase.as_ref().unwrap_or(&event.phase))
                .unwrap_or(*declaring);
            let key = (&write.path, phase, write.before, write.after);
            match earlier.get(&key) {
                // Two branches that made the same write for one task did not fork the file.
                Some(&(twin, link)) if are_concurrent(events, twin, index) => {
                    let link: &mut FormalWrite = &mut links[link];
                    link.events.push(event.hash);
                    link.follows.extend(follows);
                }
                _ => {
                    earlier.insert(key, (index, links.len()));
                    links.push(FormalWrite {
                        path: write.path.clone(),
                        phase,
                        events: vec![event.hash],
                        follows: follows.clone(),
                        after: write.after,
                        is_adoption: event.is_adoption(),
                    });
                }
            }
        }
    }
    links
}

/// Returns what the next write to a file must name as its predecessors.
pub(crate) fn list_followed_events(last_writes: &[&FormalWrite]) -> Vec<Digest> {
    last_writes.iter().flat_map(|write| &write.events).copied().collect()
}

/// Returns the formal files that the subject's phases would write, as far as their paths are
/// known.
pub(super) fn list_formal_targets(context: &SubjectContext, is_shared: bool) -> Vec<FormalTarget> {
    let mut claims = Vec::new();
    for (phase, artifact) in list_formal_outputs(context) {
        let rules = &context.route.artifacts[artifact];
        if rules.is_shared_formal() != is_shared {
            continue;
        }
        let path = context.bind_globs(artifact).and_then(|globs| globs.pattern.as_path()?.ok());
        claims.push(FormalTarget { phase, artifact, path });
        // A file that the list names belongs to this task before any other.
        if rules.list.is_some()
            && is_shared
            && context.history().find_active_seal(phase).is_none()
            && let Ok(files) = context.get_files(artifact)
        {
            claims.extend(files.members.iter().map(|member| FormalTarget {
                phase,
                artifact,
                path: Some(member.path.clone()),
            }));
        }
    }
    claims
}

/// Returns a finding, with the responsible phase, for each changed formal file that only this
/// subject writes.
pub(crate) fn check_formal_files(context: &SubjectContext) -> Vec<(PhaseId, Finding)> {
    let mut paths: BTreeMap<ProjectPath, (PhaseId, Vec<FormalWrite>)> = BTreeMap::new();
    for FormalTarget { phase, artifact, path } in list_formal_targets(context, false) {
        let matching = || {
            context
                .bind_globs(artifact)
                .and_then(|globs| globs.list_paths(&context.view).ok())
                .unwrap_or_default()
        };
        for path in path.map_or_else(matching, |path| vec![path]) {
            paths.entry(path).or_insert((phase, Vec::new()));
        }
    }
    for link in list_formal_writes(context, false) {
        let (phase, links) = paths.entry(link.path.clone()).or_insert((link.phase, Vec::new()));
        *phase = link.phase;
        links.push(link);
    }
    let damage = |(path, (phase, links)): (&ProjectPath, &(PhaseId, Vec<FormalWrite>))| {
        Some((
            *phase,
            check_formal_file(
                path,
                &find_last_writes(links.iter()),
                context.view.hash_entry(path),
                &|| context.task_id(*phase),
            )?,
        ))
    };
    paths.iter().filter_map(damage).collect()
}

/// Returns the formal file in which a person chose another branch's write over that of `entry`.
pub(super) fn find_discarded_write<'c>(
    context: &'c SubjectContext,
    entry: ReceiptEntry<'c>,
) -> Option<&'c ProjectPath> {
    let history = context.history();
    let was_discarded = |own: &&FileWrite| {
        let mut later = history.list_writes_since(entry.index).filter(|(_, event, write)| {
            event.is_adoption() && write.path == own.path && write.after != own.after
        });
        later.any(|(.., adopted)| {
            let follows = adopted.follows.as_deref().unwrap_or_default();
            let mut joined = history
                .events
                .iter()
                .filter(|event| follows.contains(&event.hash))
                .flat_map(|event| event.writes());
            follows.contains(&entry.event.hash)
                && joined.any(|other| other.path == own.path && other.after == adopted.after)
        })
    };
    entry
        .event
        .writes()
        .iter()
        .filter(|write| write.follows.is_some())
        .find(was_discarded)
        .map(|write| &write.path)
}
