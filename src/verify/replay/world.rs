//! Reconstructs a subject's files as they were at an event.
//!
//! Each file that a receipt bound is pinned to that hash. The others come from a backdrop: the
//! working tree, or a commit. A worker could have given them any content, so any backdrop is a
//! possible past.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::content::ContentFinder;
use crate::derive::{SubjectContext, find_binding, hash_bytes, list_output_members};
use crate::ledger::{Binding, FileWrite, Receipt};
use crate::rules::{ArtifactId, PhaseId};
use crate::text::markdown::clear_boxes;
use crate::transition::map_path;
use crate::vfs::{Bytes, Digest, Glob, GlobSet, Overlay, ProjectPath, View};

#[derive(Clone)]
pub(super) struct Pin {
    /// `None`: the file was absent.
    pub hash: Option<Digest>,
    artifact: Option<ArtifactId>,
    /// The path at that time, before any rename.
    recorded_path: ProjectPath,
    pub fallback: Fallback,
}

/// What stands in for content that is not found.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fallback {
    /// A file of which only the hash is known. A script that reads it fails.
    Hash,
    /// The backdrop's file, because the receipt was not bound to the whole content.
    Backdrop,
    /// Like `Hash`, without looking for the content.
    HashOnly,
}

#[derive(Clone)]
pub(super) struct Pins<'a> {
    /// The subject on the backdrop.
    context: &'a SubjectContext<'a>,
    /// Holds the manifests.
    working_tree: &'a dyn View,
    pub files: BTreeMap<ProjectPath, Pin>,
    /// For each list, the members that existed. Which others it named is known only from the pinned files.
    lists: BTreeMap<ArtifactId, Vec<ProjectPath>>,
}

/// A view of pinned files, and the pins whose content was not found.
pub(super) struct World {
    pub view: Overlay,
    pub missing: Vec<(ProjectPath, Digest)>,
}

impl World {
    /// Opens the boxes of every artifact with `ignore_checkboxes`.
    pub(super) fn clear_checkboxes(&mut self, context: &SubjectContext) {
        let deriver = context.deriver.with_view(Arc::new(self.view.clone()));
        let (pinned, artifacts) =
            (deriver.create_context(&context.subject), &context.route.artifacts);
        let selected =
            artifacts.indices().filter(|&artifact| artifacts[artifact].ignores_checkboxes);
        for member in selected.flat_map(|artifact| list_output_members(&pinned, artifact)) {
            if let Some(text) = member.content().and_then(|content| content.text()) {
                self.view.set(member.path.clone(), Some(clear_boxes(text).into_bytes().into()));
            }
        }
    }
}

impl<'a> Pins<'a> {
    pub(super) fn new(context: &'a SubjectContext<'a>, working_tree: &'a dyn View) -> Self {
        Self { context, working_tree, files: BTreeMap::new(), lists: BTreeMap::new() }
    }

    pub(super) fn find_artifact(&self, path: &str) -> Option<ArtifactId> {
        let context = self.context;
        context.route.artifacts.indices().find(|&artifact| {
            context.bind_globs(artifact).is_some_and(|globs| globs.is_match(path))
        })
    }

    pub(super) fn pin_file(
        &mut self,
        path: &ProjectPath,
        hash: Option<Digest>,
        fallback: Fallback,
    ) {
        let recorded_path = self.files.get(path).map_or(path, |pin| &pin.recorded_path).clone();
        self.files.insert(
            path.clone(),
            Pin { hash, artifact: self.find_artifact(path), recorded_path, fallback },
        );
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(&ProjectPath) -> bool) {
        self.files.retain(|path, _| is_kept(path));
        self.lists.clear();
    }

    pub(super) fn unpin_artifact(&mut self, artifact: ArtifactId) {
        self.context
            .bind_globs(artifact)
            .inspect(|globs| self.files.retain(|path, _| !globs.is_match(path)));
    }

    pub(super) fn undo_writes(&mut self, writes: &[FileWrite], fallback: Fallback) {
        writes.iter().for_each(|write| self.pin_file(&write.path, write.before, fallback));
    }

    /// Pins those of `artifacts` that `bindings` has.
    pub(super) fn pin_artifacts(
        &mut self,
        artifacts: impl IntoIterator<Item = ArtifactId>,
        bindings: &[Binding],
        fallback: Fallback,
    ) {
        for artifact in artifacts {
            if let Some((binding, globs)) = find_binding(self.context, bindings, artifact)
                .zip(self.context.bind_globs(artifact))
            {
                self.pin_binding(
                    artifact,
                    &globs,
                    binding,
                    if binding.part.is_some() { Fallback::Backdrop } else { fallback },
                );
            }
        }
    }

    /// If `is_lenient`, leaves out what may have been edited by hand since.
    pub(super) fn pin_receipt(&mut self, phase: PhaseId, receipt: &Receipt, is_lenient: bool) {
        let route = self.context.route;
        let outputs = route.phases[phase]
            .writes
            .iter()
            .copied()
            .filter(|&output| !(is_lenient && route.artifacts[output].editable));
        self.pin_artifacts(
            route.phases[phase].reads.iter().copied(),
            &receipt.reads,
            Fallback::Hash,
        );
        self.pin_artifacts(outputs, &receipt.outputs, Fallback::Hash);
    }

    fn pin_binding(
        &mut self,
        artifact: ArtifactId,
        globs: &GlobSet,
        binding: &Binding,
        fallback: Fallback,
    ) {
        let create_pin =
            |hash, recorded_path| Pin { hash, artifact: Some(artifact), recorded_path, fallback };
        if let Some(Ok(path)) = globs
            .pattern
            .as_path()
            .filter(|_| !self.context.route.artifacts[artifact].is_collection)
        {
            let recorded_path = ProjectPath::new(&binding.path).unwrap_or_else(|_| path.clone());
            self.files.insert(path, create_pin(binding.sha256, recorded_path));
            return;
        }
        // A receipt of release 0.1.0 does not list a large glob. The backdrop may have it as it was.
        let Some(members) = binding.read_members(self.working_tree) else { return };
        let recorded_globs =
            Glob::parse(&binding.path).map(|pattern| GlobSet { pattern, ..globs.clone() });
        let move_path = |path: &ProjectPath| {
            if globs.is_match(path) {
                Some(path.clone())
            } else {
                map_path(recorded_globs.as_ref().ok()?, globs, path)
            }
        };
        let pins: BTreeMap<_, _> = members
            .iter()
            .filter_map(|(path, hash)| {
                Some((move_path(path)?, create_pin(Some(*hash), path.clone())))
            })
            .collect();
        if self.context.route.artifacts[artifact].changes.is_some() {
            self.files.extend(members.into_iter().map(|(path, hash)| {
                (path.clone(), Pin { artifact: None, ..create_pin(Some(hash), path) })
            }));
            return;
        }
        if self.context.route.artifacts[artifact].list.is_some() {
            self.lists.insert(artifact, pins.keys().cloned().collect());
        } else {
            let pinned = self.files.keys().filter(|path| globs.is_match(path)).cloned();
            let others: Vec<_> =
                globs.list_paths(&self.context.view).into_iter().flatten().chain(pinned).collect();
            self.files
                .extend(others.into_iter().map(|path| (path.clone(), create_pin(None, path))));
        }
        self.files.extend(pins);
    }

    /// `base` is the backdrop with the ledger of that time. Unless `may_search`, content that is not
    /// close at hand counts as missing.
    pub(super) fn build_world(
        &self,
        base: &Arc<dyn View>,
        finder: &ContentFinder,
        may_search: &dyn Fn(Digest) -> bool,
    ) -> World {
        let mut world = World { view: Overlay::new(base.clone()), missing: Vec::new() };
        for (path, pin) in &self.files {
            let Some(hash) = pin.hash else {
                base.exists(path).then(|| world.view.set(path.clone(), None));
                continue;
            };
            let artifact = pin.artifact.map(|artifact| &self.context.route.artifacts[artifact]);
            let is_match = |bytes: &Bytes| hash_bytes(artifact, path, bytes) == hash;
            if pin.fallback == Fallback::HashOnly {
                world.view.set_unavailable(path, hash);
            } else if !base.read_bytes(path).is_some_and(|bytes| is_match(&bytes)) {
                let search = || {
                    may_search(hash)
                        .then(|| finder.search(&[path, &pin.recorded_path], hash, &is_match))?
                };
                match finder.find_nearby(path, hash, &is_match).or_else(search) {
                    Some(bytes) => world.view.set(path.clone(), Some(bytes)),
                    None if pin.fallback == Fallback::Backdrop && base.exists(path) => {
                        world.missing.push((pin.recorded_path.clone(), hash))
                    }
                    None => {
                        world.view.set_unavailable(path, hash);
                        world.missing.push((pin.recorded_path.clone(), hash));
                    }
                }
            }
        }
        let deriver = self.context.deriver.with_view(Arc::new(world.view.clone()));
        let context = deriver.create_context(&self.context.subject);
        for (&list, existing) in &self.lists {
            let members =
                list_output_members(&context, list).iter().filter(|member| member.exists());
            for member in members.filter(|member| {
                !self.files.contains_key(&member.path) && !existing.contains(&member.path)
            }) {
                world.view.set(member.path.clone(), None);
            }
        }
        world
    }
}
