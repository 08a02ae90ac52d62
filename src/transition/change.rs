//! Everything that one transition changes, and the builder that collects it.

use std::marker::PhantomData;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Authorized;
use crate::derive::{CommandSource, Proposal};
use crate::derive::{Deriver, State, SubjectContext, report_damage};
use crate::ledger::{self, Attribution, EventBody, FileWrite};
use crate::rules::{PhaseId, Subject};
use crate::store::WriteBatch;
use crate::vfs::{Bytes, Overlay, ProjectPath, View, join, parent};
use crate::{Error, Result};

/// A file's new content. `None` removes the file.
pub type FileChange = (ProjectPath, Option<Bytes>);

/// Committed atomically. It can be built only from an [`Authorized`] request.
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct Change<'t> {
    files: IndexMap<ProjectPath, Option<Bytes>>,
    /// The engine's own files in full: manifests and versions, then ledgers. Replacing the last
    /// ledger is the commit point.
    ledgers: IndexMap<ProjectPath, Bytes>,
    /// Files to snapshot unchanged, because a verdict now depends on them.
    snapshots: Vec<ProjectPath>,
    /// The tasks that it sends back.
    sent_back: Vec<String>,
    lock: PhantomData<&'t ()>,
}

impl<'t> Change<'t> {
    /// Returns a change that writes `files` and records no event.
    pub(crate) fn from_files<Grant>(
        _: &Authorized<'t, Grant>,
        files: impl IntoIterator<Item = FileChange>,
    ) -> Self {
        Self {
            files: files.into_iter().collect(),
            ledgers: IndexMap::new(),
            snapshots: Vec::new(),
            sent_back: Vec::new(),
            lock: PhantomData,
        }
    }

    /// Appends `later`, whose writes replace earlier ones to the same path.
    pub(crate) fn merge(&mut self, later: Change<'_>) {
        self.files.extend(later.files);
        self.ledgers.extend(later.ledgers);
        self.snapshots.extend(later.snapshots);
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (&ProjectPath, Option<&Bytes>)> {
        self.files.iter().map(|(path, bytes)| (path, bytes.as_ref()))
    }

    /// Returns every write, to files and to ledgers.
    pub(crate) fn writes(&self) -> impl Iterator<Item = (&ProjectPath, Option<&Bytes>)> {
        self.files().chain(self.ledgers.iter().map(|(path, bytes)| (path, Some(bytes))))
    }

    pub(crate) fn sent_back(&self) -> &[String] {
        &self.sent_back
    }

    pub(crate) fn apply(&self, overlay: &mut Overlay) {
        self.writes().for_each(|(path, bytes)| overlay.set(path.clone(), bytes.cloned()));
    }

    /// Returns `base` as it would be after this change.
    pub(crate) fn preview<'r>(&self, base: &Deriver<'r>) -> Deriver<'r> {
        let mut overlay = Overlay::new(base.view.clone());
        self.apply(&mut overlay);
        base.with_view(Arc::new(overlay))
    }

    /// `label` names the task in the snapshot index.
    pub(crate) fn to_batch(&self, label: &str) -> WriteBatch {
        WriteBatch {
            files: Vec::from_iter(self.files.clone()),
            ledgers: Vec::from_iter(
                self.ledgers.clone().sorted_by(|a, _, b, _| is_ledger(a).cmp(&is_ledger(b))),
            ),
            snapshot_paths: self.snapshots.clone(),
            task: label.into(),
        }
    }
}

fn is_ledger(path: &str) -> bool {
    path.starts_with(ledger::DIRECTORY)
}

/// Returns `view` with `files` applied.
pub(crate) fn overlay_files(
    view: &Arc<dyn View>,
    files: impl IntoIterator<Item = FileChange>,
) -> Arc<dyn View> {
    let mut overlay = Overlay::new(view.clone());
    files.into_iter().for_each(|(path, bytes)| overlay.set(path, bytes));
    Arc::new(overlay)
}

#[derive(Clone)]
pub(super) struct ChangeBuilder<'a, 't> {
    pub base: &'a Deriver<'a>,
    pub attribution: Attribution,
    commands: Option<Arc<dyn CommandSource>>,
    change: Change<'t>,
    /// The subjects that got events, the latest last.
    subjects: Vec<Subject>,
}

impl<'a, 't> ChangeBuilder<'a, 't> {
    pub(crate) fn new<Grant>(base: &'a Deriver<'a>, authorized: &Authorized<'t, Grant>) -> Self {
        Self {
            base,
            attribution: authorized.attribution.clone(),
            commands: authorized.commands.clone(),
            change: Change::from_files(authorized, []),
            subjects: Vec::new(),
        }
    }

    pub(crate) fn preview(&self) -> Deriver<'a> {
        self.change.preview(self.base)
    }

    /// Like [`Self::preview`], for the gates of `phase`, whose result is `writes`.
    pub(super) fn propose(
        &self,
        subject: &Subject,
        phase: PhaseId,
        writes: Vec<FileWrite>,
    ) -> Deriver<'a> {
        let (before, commands, mut deriver) =
            (self.base.view.clone(), self.commands.clone(), self.preview());
        deriver.proposal =
            Some(Proposal { subject: subject.clone(), phase, writes, before, commands }.into());
        deriver
    }

    pub(crate) fn write_file(&mut self, path: ProjectPath, bytes: Option<Bytes>) {
        self.change.files.shift_remove(&path);
        self.change.files.insert(path, bytes);
    }

    pub(crate) fn write_ledger(&mut self, path: ProjectPath, bytes: Vec<u8>) {
        self.change.ledgers.shift_remove(&path);
        self.change.ledgers.insert(path, bytes.into());
    }

    /// Adds a file of the engine whose path contains the hash of its content.
    pub(crate) fn write_object(&mut self, path: ProjectPath, bytes: Bytes) {
        let attributes = ProjectPath::new_unchecked(join(parent(&path), ".gitattributes"));
        // Keeps these files out of diffs and reviews.
        for (path, bytes) in
            [(attributes, Bytes::new(b"* -diff linguist-generated\n".into())), (path, bytes)]
        {
            if !self.base.view.exists(&path) {
                self.change.ledgers.insert(path, bytes);
            }
        }
    }

    pub(crate) fn snapshot_files(&mut self, paths: impl IntoIterator<Item = ProjectPath>) {
        self.change.snapshots.extend(paths);
    }

    pub(crate) fn record_sent_back(&mut self, task: &str) {
        if !self.change.sent_back.iter().any(|known| known == task) {
            self.change.sent_back.push(task.into());
        }
    }

    /// `phase` is `None` for an event about the whole subject.
    pub(crate) fn append_event(
        &mut self,
        subject: &Subject,
        phase: Option<PhaseId>,
        body: EventBody,
    ) -> Result<()> {
        let preview = self.preview();
        let context = preview.create_context(subject);
        require_valid_ledger(&context)?;
        let (id, is_personal) = phase
            .map(|phase| &context.route.phases[phase])
            .map_or(("", false), |rules| (&rules.id, rules.is_personal()));
        let ledger = context.ledger().clone().append(
            &context.id(),
            id,
            &self.attribution,
            body,
            is_personal,
        )?;
        self.write_ledger(context.ledger_path(), ledger);
        self.subjects.retain(|earlier| earlier != subject);
        self.subjects.push(subject.clone());
        Ok(())
    }

    /// Adds what follows from any event: lifted seals that hold again, and projections.
    pub(crate) fn finish(mut self) -> Result<Change<'t>> {
        for subject in self.subjects.clone() {
            let preview = self.preview();
            let context = preview.create_context(&subject);
            for (phase, rules) in context.route.phases.iter_enumerated() {
                let is_lifted = rules.seal
                    && context.history().get_receipt(phase).is_some()
                    && (context.history().find_active_seal(phase).is_none()
                        || (!rules.seal_except.is_empty() && !context.state(phase).is_final));
                if is_lifted && context.state(phase).state == State::Done {
                    self.append_event(
                        &subject,
                        Some(phase),
                        EventBody::Seal { skipped: list_skipped_ancestors(&context, phase) },
                    )?;
                }
            }
            self.regenerate_projections(&subject)?;
        }
        Ok(self.change)
    }

    /// Returns the change without the additions of [`Self::finish`].
    pub(crate) fn into_change(self) -> Change<'t> {
        self.change
    }
}

/// Nothing is appended to a damaged ledger.
pub(super) fn require_valid_ledger(context: &SubjectContext) -> Result<()> {
    context
        .ledger()
        .damage
        .as_ref()
        .map_or(Ok(()), |damage| Err(Error::Refused(vec![report_damage(context, damage)])))
}

pub(crate) fn list_skipped_ancestors(context: &SubjectContext, phase: PhaseId) -> Vec<String> {
    let ancestors = context.route.phases[phase].ancestors.iter();
    let skipped = ancestors.filter(|&&ancestor| context.state(ancestor).state == State::Skipped);
    skipped.map(|&ancestor| context.route.phases[ancestor].id.clone()).collect()
}

/// Text that replaces a file keeps that file's line ends and mark, so the diff shows only what changed.
pub(crate) fn encode_like(view: &dyn View, path: &str, text: &str) -> Bytes {
    const BYTE_ORDER_MARK: &str = "\u{feff}";
    let old = view.read_bytes(path).unwrap_or_default();
    let mark = if old.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK } else { "" };
    let crlf = memchr::memchr(b'\n', &old).is_some_and(|end| old[..end].ends_with(b"\r"));
    let text = if crlf {
        [mark, &text.replace("\r\n", "\n").replace('\n', "\r\n")].concat()
    } else {
        [mark, text].concat()
    };
    text.into_bytes().into()
}
