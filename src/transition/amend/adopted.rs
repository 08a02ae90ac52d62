//! Carries an edit of a formal file back to the text that it was made from.

use crate::derive::SubjectContext;

use crate::rules::{Job, PhaseId};
use crate::text;
use crate::transition::{encode_like, run_action};
use crate::vfs::{Bytes, ProjectPath, View};

/// If `part` occurs in `old`, and `new` differs from `old` only there, returns what `part` became.
pub(crate) fn apply_edit_to_part(old: &str, new: &str, part: &str) -> Option<String> {
    [part, part.trim()]
        .into_iter()
        .filter(|passage| !passage.is_empty())
        .find_map(|passage| {
            let mut starts = old.match_indices(passage).map(|(start, _)| start);
            let edited = starts.find_map(|start| {
                new.strip_prefix(&old[..start])?.strip_suffix(&old[start + passage.len()..])
            })?;
            Some(part.replacen(passage, edited, 1))
        })
        // An action may have changed only the white space.
        .or_else(|| old.split_whitespace().eq(part.split_whitespace()).then(|| new.into()))
}

/// Returns the output `path` of `phase` with the edit that a person adopted in a formal copy of it.
/// A revision that started without that edit would undo it.
pub(crate) fn read_with_adopted_edit(
    context: &SubjectContext,
    phase: PhaseId,
    path: &ProjectPath,
) -> Option<Bytes> {
    let (history, read_text) =
        (context.history(), |path: &str| text::decode(&context.view.read_bytes(path)?));
    let mut writes = history
        .list_writes_since(history.get_receipt(phase)?.index)
        .filter(|(action, event, _)| *action > phase && event.is_adoption());
    writes.find_map(|(action, _, write)| {
        let Job::Action(script) = &context.route.phases.get(action)?.job else { return None };
        let (_, original) = run_action(context, script)
            .0
            .ok()?
            .into_iter()
            .find(|(written, _)| *written == write.path)?;
        let edited = apply_edit_to_part(
            &text::decode(&original?)?,
            &read_text(&write.path)?,
            &read_text(path)?,
        )?;
        Some(encode_like(&context.view, path, &edited))
    })
}
