//! Change sets: the files that one phase of a subject changed, over all its rounds.

use std::collections::BTreeMap;

use super::{FileSet, FileState, Member, SubjectContext};
use crate::ledger::{self, FileWrite};
use crate::rules::{Artifact, PhaseId};
use crate::text::attribution::{Revision, apply_foreign_revisions};
use crate::vfs::{Content, Digest, GlobSet, ProjectPath, ReadError, View};

/// Returns each path that `phase` wrote, with its writes in order.
fn list_writes<'c>(
    context: &'c SubjectContext,
    phase: PhaseId,
) -> BTreeMap<&'c ProjectPath, Vec<&'c FileWrite>> {
    let id = &context.route.phases[phase].id;
    let recorded = context.history().events.iter().flat_map(|event| {
        event.writes().iter().filter(|write| write.phase.as_ref().unwrap_or(&event.phase) == id)
    });
    let mut writes = BTreeMap::<_, Vec<_>>::new();
    for write in recorded
        .chain(context.get_proposal(phase).into_iter().flat_map(|proposal| &proposal.writes))
    {
        writes.entry(&write.path).or_default().push(write);
    }
    writes
}

/// A file that is back at its first content is not a member.
pub(super) fn load_changes(
    context: &SubjectContext,
    artifact: &Artifact,
    phase: PhaseId,
    globs: GlobSet,
) -> FileSet {
    let load_member = |(path, writes): (&ProjectPath, Vec<&FileWrite>)| {
        let first = writes.first()?;
        let mut member = Member::read(&context.view, artifact, path.clone(), Vec::new());
        (context.hash_file(path) != first.before && !globs.is_excluded(path)).then_some(())?;
        let mut before = load_version(context, phase, path, first.before);
        if let Some(text) = add_foreign_changes(context, phase, &before, &writes, &member)
            .filter(|text| before.exists() || !text.is_empty())
        {
            before.state = FileState::File(Content::new(path, text.as_bytes()));
        }
        member.before = Some(Box::new(before));
        Some(member)
    };
    let members = list_writes(context, phase).into_iter().filter_map(load_member).collect();
    FileSet::new(globs, true, members)
}

/// Returns `original` with what other tasks changed between and after `writes`, if they changed anything.
///
/// A task keeps the version that it writes, and an editor does not. So a last, manual edit stays in the diff.
fn add_foreign_changes(
    context: &SubjectContext,
    phase: PhaseId,
    original: &Member,
    writes: &[&FileWrite],
    current: &Member,
) -> Option<String> {
    fn get_text(member: &Member) -> Option<&str> {
        match &member.state {
            FileState::Missing => Some(""),
            _ => member.content()?.text(),
        }
    }
    let next_hashes =
        writes[1..].iter().map(|next| next.before).chain([context.hash_file(&current.path)]);
    let gaps =
        writes.iter().map(|write| write.after).zip(next_hashes).filter(|(own, next)| own != next);
    let pairs = gaps.map(|(own, next)| {
        [own, next].map(|hash| load_version(context, phase, &current.path, hash))
    });
    let is_text =
        |version: &Member| version.content().is_some_and(|content| content.text().is_some());
    let mut versions = Vec::from_iter(
        pairs
            .filter(|pair| pair.iter().all(is_text))
            .flat_map(|pair| pair.into_iter().zip([true, false])),
    );
    versions.first()?;
    versions.push((current.clone(), true));
    let revisions = versions
        .iter()
        .map(|(version, is_own)| Some(Revision { text: get_text(version)?, is_own: *is_own }));
    Some(apply_foreign_revisions(get_text(original)?, &revisions.collect::<Option<Vec<_>>>()?))
}

fn load_version(
    context: &SubjectContext,
    phase: PhaseId,
    path: &ProjectPath,
    hash: Option<Digest>,
) -> Member {
    let state = hash.map_or(FileState::Missing, |hash| {
        let replaced = || {
            let proposal = context.get_proposal(phase)?;
            proposal
                .writes
                .iter()
                .find(|write| write.path == *path && write.before == Some(hash))?;
            proposal.before.read_bytes(path)
        };
        let bytes = replaced().or_else(|| context.view.read_bytes(&ledger::get_version_path(hash)));
        // An edited version could hide a change from the reviewer.
        let content = bytes
            .filter(|bytes| context.hash_bytes(path, bytes) == hash)
            .map(|bytes| Content::new(path, &bytes));
        content.map_or(FileState::Unreadable(ReadError::Unavailable(hash)), FileState::File)
    });
    Member::new(path.clone(), state, hash)
}

/// Hashes the files of a source tree that `phase` changed. Later phases of the subject may rewrite them.
pub(super) fn hash_own_changes(context: &SubjectContext, phase: PhaseId) -> Digest {
    let is_in_source_tree = |path: &str| {
        let mut outputs = context.route.phases[phase]
            .writes
            .iter()
            .filter(|&&output| context.route.artifacts[output].is_untracked());
        outputs.any(|&output| context.bind_globs(output).is_some_and(|globs| globs.is_match(path)))
    };
    let since = context
        .history()
        .get_receipt(phase)
        .filter(|_| context.get_proposal(phase).is_none())
        .map(|entry| entry.index);
    let mut parts = Vec::new();
    for (path, writes) in
        list_writes(context, phase).into_iter().filter(|(path, _)| is_in_source_tree(path))
    {
        let (current, mut later) = (
            context.hash_file(path),
            since.into_iter().flat_map(|index| context.history().list_writes_since(index)),
        );
        let is_rewritten = later.any(|(writer, _, write)| {
            writer > phase && write.path == *path && write.after == current
        });
        parts.push(format!(
            "{path} {:?}",
            if is_rewritten { writes.last().and_then(|last| last.after) } else { current }
                .map(|hash| hash.to_string())
        ));
    }
    Digest::of_parts(parts)
}
