//! Traces an edit of a formal file back to the file that an action made it from.

use super::hash_as_bound;
use crate::derive::list_output_members;
use crate::diagnostic::{Finding, code, format_command};
use crate::engine::Transaction;
use crate::engine::query::versions::{find_recorded_hash, list_subjects_using};
use crate::rules::{ArtifactId, Phase, TaskKind};
use crate::transition::{apply_edit_to_part, encode_like};
use crate::vfs::{Bytes, ProjectPath, View};
use crate::{Error, Result, text};

/// For each action with a receipt that has `path` among `get_matched`, returns its files of `get_listed`.
fn list_across_actions(
    transaction: &Transaction,
    path: &str,
    get_matched: fn(&Phase) -> &[ArtifactId],
    get_listed: fn(&Phase) -> &[ArtifactId],
) -> Vec<ProjectPath> {
    let mut paths = Vec::new();
    for subject in list_subjects_using(transaction, path) {
        let context = transaction.deriver.create_context(&subject);
        for (phase, rules) in context
            .route
            .phases
            .iter_enumerated()
            .filter(|(_, rules)| rules.kind() == TaskKind::Action)
        {
            let has_path = |&artifact: &ArtifactId| {
                context.bind_globs(artifact).is_some_and(|globs| globs.is_match(path))
            };
            if get_matched(rules).iter().any(has_path)
                && context.history().get_receipt(phase).is_some()
            {
                let members = get_listed(rules)
                    .iter()
                    .flat_map(|&artifact| list_output_members(&context, artifact));
                paths.extend(members.map(|member| member.path.clone()));
            }
        }
    }
    paths
}

fn list_sources(transaction: &Transaction, path: &str) -> Vec<ProjectPath> {
    list_across_actions(transaction, path, |phase| &phase.writes, |phase| &phase.reads)
}

/// Returns the files on the other side of an action that were edited too: the sources of a formal
/// file, or the formal files made from a source.
pub(super) fn list_related_edits(
    transaction: &Transaction,
    path: &ProjectPath,
) -> Vec<ProjectPath> {
    let is_formal = |path: &str| transaction.rules().is_formal(path);
    let mut related = match is_formal(path) {
        true => list_sources(transaction, path),
        false => {
            list_across_actions(transaction, path, |phase| &phase.reads, |phase| &phase.writes)
        }
    };
    let current_text = |path: &str| text::decode(&transaction.deriver.view.read_bytes(path)?);
    related.retain(|other| {
        let (source, formal) = if is_formal(path) { (other, path) } else { (path, other) };
        // An unrelated edit of another input must be named by the person.
        let is_same_edit = current_text(source)
            .zip(current_text(formal))
            .is_some_and(|(source, formal)| formal.contains(source.trim()));
        is_formal(formal)
            && is_same_edit
            && find_recorded_hash(transaction, other)
                .is_some_and(|hash| hash != hash_as_bound(transaction, other))
    });
    related
}

/// Returns the first file, up the chain of actions, that holds the passage which was edited in
/// `path`, with the same edit applied. `original` has the formal file as it was.
pub(super) fn trace_edit(
    transaction: &Transaction,
    original: &dyn View,
    path: &ProjectPath,
) -> Result<(ProjectPath, Bytes)> {
    let view = &*transaction.deriver.view;
    let read_text = |view: &dyn View, path: &str| text::decode(&view.read_bytes(path)?);
    let trace = || {
        let (mut path, mut old, mut new) =
            (path.clone(), read_text(original, path)?, read_text(view, path)?);
        // The rules allow no cycle of actions within a subject, but subjects may form one.
        for _ in 0..MAX_ACTION_DEPTH {
            let find_passage = |source: ProjectPath| {
                let text = read_text(view, &source)?;
                Some((apply_edit_to_part(&old, &new, &text)?, text, source))
            };
            let Some(found) = list_sources(transaction, &path).into_iter().find_map(find_passage)
            else {
                break;
            };
            (new, old, path) = found;
            let mut artifacts =
                transaction.rules().routes.iter().flat_map(|route| &route.artifacts);
            if artifacts.any(|artifact| artifact.editable && artifact.globs.is_match(&path)) {
                break;
            }
        }
        (!transaction.rules().is_formal(&path))
            .then(|| (path.clone(), encode_like(view, &path, &new)))
    };
    trace().ok_or_else(|| {
        let message = format!("the edit of `{path}` does not lie within the text of one file that it was made from");
        let fix = format!("edit that file instead, after `{}`, which keeps a copy; or keep the formal file alone with the `adopt` that `gatefold next` prints", format_command(&["restore", path]));
        Error::Refused(vec![Finding::new(code::NOT_ALLOWED, message, fix).with_path(&**path)])
    })
}

const MAX_ACTION_DEPTH: usize = 16;
