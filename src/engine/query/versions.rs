//! The versions of files that `restore` can bring back.

use std::path::Path;

use indexmap::IndexSet;

use crate::derive::{SubjectContext, find_binding, find_sealed_binding};
use crate::engine::ReadTransaction;
use crate::ledger::{Binding, Event, EventBody};
use crate::rules::{Artifact, ArtifactId, Subject};
use crate::store::{SnapshotReason, Version};
use crate::vfs::{Bytes, Content, Digest, Git, ObjectStore, ProjectPath};
use crate::workspace::list_displaced_originals;
use crate::{Error, Result};

pub(crate) fn parse_project_path(path: &str) -> Result<ProjectPath> {
    ProjectPath::new(path)
        .map_err(|error| Error::usage(error, "give the path relative to the project directory"))
}

pub(crate) fn list_versions(
    transaction: &ReadTransaction,
    path: Option<&str>,
) -> Result<Vec<Version>> {
    let only = path.map(parse_project_path).transpose()?;
    let is_selected = |path: &ProjectPath| only.as_ref().is_none_or(|only| only == path);
    let Some(store) = &transaction.store else { return Ok(Vec::new()) };
    let mut versions = store.snapshots().list_versions(0)?;
    versions.retain(|version| is_selected(&version.path));
    for lease in transaction.list_leases()? {
        for (path, bytes) in list_displaced_originals(store, &lease, is_selected)? {
            versions.push(Version::new(
                &path,
                &bytes,
                Digest::of(&*bytes),
                SnapshotReason::Evaluated,
                &lease.task,
            ));
        }
    }
    Ok(versions)
}

/// Returns the latest version of `path` whose hash `is_match` accepts: from the snapshots, or else
/// from the git history in `root`, because a clone has the ledger but no snapshots.
pub(crate) fn find_version(
    transaction: &ReadTransaction,
    root: Option<&Path>,
    path: &str,
    is_match: &dyn Fn(Digest) -> bool,
) -> Result<Option<Bytes>> {
    let snapshots = transaction.require_store()?.snapshots();
    let versions = snapshots.list_versions(0)?;
    let mut matches =
        versions.iter().rev().filter(|version| *version.path == *path && is_match(version.sha256));
    let bytes =
        matches.find_map(|version| snapshots.read_blob(version.blob).transpose()).transpose()?;
    // There is no history outside a repository, or before its first commit. A rebase
    // leaves its old commits in the reflog.
    let search_history = || {
        let objects = ObjectStore::open(Git::discover(root?)?).ok()?;
        let mut versions = objects
            .list_versions(&["HEAD", "--reflog"], path, path)
            .ok()?
            .filter_map(|version| version.bytes.ok());
        versions.find(|bytes| is_match(Content::new(path, bytes).digest)).map(Bytes::new)
    };
    Ok(bytes.or_else(search_history))
}

/// Returns the subjects that may read or write `path`, in the order of work.
pub(crate) fn list_subjects_using(transaction: &ReadTransaction, path: &str) -> Vec<Subject> {
    let mut subjects = IndexSet::new();
    for (route, rules) in transaction.rules().routes.iter_enumerated() {
        for artifact in rules.artifacts.iter().filter(|artifact| artifact.globs.is_match(path)) {
            let variables = artifact.pattern().capture(path, artifact.globs.respects_gitignore);
            let names = match variables.and_then(|variables| rules.format_subject_name(&variables))
            {
                Some(name) => vec![name],
                None => transaction.deriver.list_subjects(route).names.clone(),
            };
            subjects.extend(names.into_iter().map(|name| Subject { route, name }));
        }
    }
    Vec::from_iter(subjects)
}

/// Returns the hash that the ledgers record for `path`, which is `None` for an absent file. The outer
/// `None` means that they record nothing.
pub(crate) fn find_recorded_hash(
    transaction: &ReadTransaction,
    path: &ProjectPath,
) -> Option<Option<Digest>> {
    if let Some(last_write) =
        transaction.get_state().last_writes.get(path).and_then(|tips| tips.last())
    {
        return Some(last_write.after);
    }
    let find_latest = |subject: Subject| {
        let context = transaction.deriver.create_context(&subject);
        let is_output =
            |artifact: &Artifact| !artifact.writers.is_empty() && artifact.globs.is_match(path);
        let mut events = context.ledger().get_owned_events().iter().rev();
        events.find_map(|event| {
            let hash = get_recorded_hash(&context, event, path)?;
            // After a merge, the latest event need not be the one that the seal holds.
            let hash = find_sealed_hash(&context, path).unwrap_or(hash);
            Some(((context.route.artifacts.iter().any(is_output), event.at.clone()), hash))
        })
    };
    // The subject that writes a file knows it better than those that read it.
    let recorded = list_subjects_using(transaction, path).into_iter().filter_map(find_latest);
    recorded.max_by(|a, b| a.0.cmp(&b.0)).map(|(_, hash)| hash)
}

/// The outer `None` means that `event` does not bind `path`, and the inner that the file is absent.
fn get_recorded_hash(
    context: &SubjectContext,
    event: &Event,
    path: &ProjectPath,
) -> Option<Option<Digest>> {
    let edits = match &event.body {
        EventBody::Amend(amendment) => amendment.edits.as_slice(),
        _ => &[],
    };
    if let Some(write) = event.writes().iter().chain(edits).find(|write| write.path == *path) {
        return Some(write.after);
    }
    let receipt = event.receipt().filter(|_| !context.deriver.rules.is_formal(path))?;
    context.route.artifacts.indices().find_map(|id| {
        get_bound_hash(context, id, &receipt.outputs, path)
            .or_else(|| get_bound_hash(context, id, &receipt.reads, path))
    })
}

/// Returns the hash that a seal holds for `path`, if the last phase that wrote it is sealed.
fn find_sealed_hash(context: &SubjectContext, path: &ProjectPath) -> Option<Option<Digest>> {
    let history = context.history();
    let mut outputs = context
        .route
        .artifacts
        .iter_enumerated()
        .filter(|(_, artifact)| !artifact.formal && artifact.is_per_subject);
    outputs.find_map(|(id, artifact)| {
        let writer =
            *artifact.writers.iter().rfind(|&&writer| history.get_receipt(writer).is_some())?;
        history.find_active_seal(writer)?;
        get_bound_hash(context, id, find_sealed_binding(context, writer, id)?.2, path)
    })
}

fn get_bound_hash(
    context: &SubjectContext,
    id: ArtifactId,
    bindings: &[Binding],
    path: &ProjectPath,
) -> Option<Option<Digest>> {
    context.bind_globs(id).filter(|globs| globs.is_match(path))?;
    let (artifact, binding) = (&context.route.artifacts[id], find_binding(context, bindings, id)?);
    match (artifact.is_collection, artifact.list.is_some()) {
        (false, _) => Some(binding.sha256),
        (true, false) => Some(binding.read_members(&context.view)?.get(path).copied()),
        (true, true) => binding.files.get(path).copied().map(Some),
    }
}
