//! Stores, beside the ledgers, what `verify --base` would otherwise not find when it replays a receipt.

use super::change::ChangeBuilder;
use crate::Result;
use crate::derive::{SubjectContext, list_members};
use crate::ledger::{self, Binding};
use crate::rules::{ArtifactId, PhaseId, TaskKind};
use crate::vfs::{Digest, GlobSet, ProjectPath, View};

impl ChangeBuilder<'_, '_> {
    /// Gives a manifest to each of `bindings` that is too large to name its members.
    pub(super) fn add_manifests(
        &mut self,
        context: &SubjectContext,
        bindings: &mut [Binding],
    ) -> Result<()> {
        for binding in bindings.iter_mut().filter(|binding| binding.files.is_empty()) {
            let Some(artifact) = context.route.find_artifact(&binding.artifact) else { continue };
            binding.files = list_members(context.get_files(artifact)?);
            binding
                .extract_manifest()
                .into_iter()
                .for_each(|(path, bytes)| self.write_object(path, bytes));
        }
        Ok(())
    }

    /// Keeps the change sets that a seal is about, because they may hold manual edits.
    pub(super) fn retain_sealed_changes(
        &mut self,
        context: &SubjectContext,
        phase: PhaseId,
    ) -> Result<()> {
        let rules = &context.route.phases[phase];
        for &input in rules
            .reads
            .iter()
            .filter(|&&input| rules.seal && context.route.artifacts[input].changes.is_some())
        {
            for member in context.get_files(input)?.list_existing() {
                member
                    .hash
                    .map(|hash| self.retain_version(&context.view, &member.path, hash))
                    .transpose()?;
            }
        }
        Ok(())
    }

    /// Keeps the content that `path` has in `view`, whose hash is `hash`. An ignored file must not reach git this way.
    pub(super) fn retain_version(
        &mut self,
        view: &dyn View,
        path: &ProjectPath,
        hash: Digest,
    ) -> Result<()> {
        if let Some(bytes) = view.read_bytes(path)
            && !self.base.is_replay
            && GlobSet::is_visible_to_git(view, path)?
        {
            self.write_object(ledger::get_version_path(hash), bytes);
        }
        Ok(())
    }
}

/// Returns whether a receipt that still counts may be bound to what `phase` replaces in `output`.
pub(super) fn is_replaced_content_bound(
    context: &SubjectContext,
    phase: PhaseId,
    output: ArtifactId,
) -> bool {
    let (route, history) = (context.route, context.history());
    let artifact = &route.artifacts[output];
    if route.has_change_set(phase) {
        return true;
    }
    // A replay recomputes formal files, and git is the record of a source tree.
    if artifact.formal || artifact.globs.respects_gitignore {
        return false;
    }
    let last_index = history.get_receipt(phase).map(|entry| entry.index);
    let still_counts = |other: PhaseId| {
        let (rules, Some(entry)) = (&route.phases[other], history.get_receipt(other)) else {
            return false;
        };
        if !route.is_at_or_after(other, phase) {
            return rules.artifacts().any(|used| route.may_share_files(used, output));
        }
        // Later work is done again, but what it made formal or sealed stays until then.
        let is_lasting = rules.seal
            || (rules.kind() == TaskKind::Action
                && rules.writes.iter().any(|&written| route.artifacts[written].formal));
        is_lasting && Some(entry.index) >= last_index
    };
    artifact.is_shared || context.has_before_gate(phase) || route.phases.indices().any(still_counts)
}
