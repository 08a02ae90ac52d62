//! Keeps a task's outputs as they were when it was opened, so that a refresh cannot reset a `before` gate.

use std::sync::Arc;

use super::manifest::list_engine_writes;
use crate::Result;
use crate::derive::{SubjectContext, is_untracked, list_output_members};
use crate::rules::PhaseId;
use crate::store::{Lease, OutputCopies, Store};
use crate::transition::overlay_files;
use crate::vfs::View;

pub(super) fn copy_outputs(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<Option<OutputCopies>> {
    if !context.has_before_gate(phase) {
        return Ok(None);
    }
    let outputs =
        context.route.phases[phase].writes.iter().filter(|&&output| !is_untracked(context, output));
    let mut copies = OutputCopies {
        blobs: Default::default(),
        index_offset: store.snapshots().get_index_length()?,
    };
    for member in outputs.flat_map(|&output| list_output_members(context, output)) {
        if let Some(bytes) = context.view.read_bytes(&member.path) {
            copies.blobs.insert(member.path.clone(), store.snapshots().put_blob(&bytes)?);
        }
    }
    Ok(Some(copies))
}

/// If an output changed outside the engine since the task was opened, `before` gates must pass
/// both with and without that change.
pub(super) fn list_before_views(
    store: &Store,
    context: &SubjectContext,
    lease: &Lease,
) -> Result<Vec<Arc<dyn View>>> {
    let Some(copies) = &lease.output_copies else { return Ok(Vec::new()) };
    let (engine_writes, mut originals) =
        (list_engine_writes(store, copies.index_offset)?, Vec::new());
    for (path, &blob) in &copies.blobs {
        let blob = engine_writes.get(path).map_or(Some(blob), |write| Some(write.as_ref()?.blob));
        let original = blob.map_or(Ok(None), |blob| store.snapshots().read_blob(blob))?;
        if original.is_some() && original != context.view.read_bytes(path) {
            originals.push((path.clone(), original));
        }
    }
    let view = &context.deriver.view;
    Ok(if originals.is_empty() {
        Vec::new()
    } else {
        vec![view.clone(), overlay_files(view, originals)]
    })
}
