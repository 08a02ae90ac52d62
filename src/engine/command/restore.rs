//! Bringing back a version of a file.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::derive::{State, formal, list_formal_writes};
use crate::diagnostic::{Finding, code, format_command};
use crate::engine::Transaction;
use crate::engine::query::versions::{find_recorded_hash, find_version, parse_project_path};
use crate::store::{FileMode, Lease};
use crate::transition::{Change, ProjectIntent, authorize};
use crate::vfs::{Content, Digest, ProjectPath, parent};
use crate::workspace::{find_original_hash, snapshot_displaced_originals};
use crate::{Error, Result, ledger};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Restored {
    pub path: String,
    pub sha256: String,
}

pub(crate) fn restore_file(
    transaction: &Transaction,
    root: Option<&Path>,
    path: &str,
    hash_prefix: Option<&str>,
    to: Option<&str>,
) -> Result<Restored> {
    let authorized = authorize(transaction, ProjectIntent::Restore)?;
    let (store, path) = (transaction.require_store()?, parse_project_path(path)?);
    let target = to.map_or(Ok(path.clone()), parse_project_path)?;
    let current = transaction.deriver.view.hash_entry(&path);
    let displaced = find_displaced_hash(transaction, &path)?;
    // Work in place can also overwrite a rule file.
    if target.is_reserved()
        && (target != path || displaced.is_none())
        && parent(&target) != ledger::VERSIONS_DIRECTORY
    {
        return Err(Error::usage(
            format!("`{target}` is not a file that tasks write"),
            "name another path with `--to`",
        ));
    }
    if hash_prefix.is_none() && to.is_none() {
        require_single_last_write(transaction, &path)?;
    }
    let default = displaced
        .or_else(|| find_recorded_hash(transaction, &path).flatten())
        .filter(|hash| Some(*hash) != current);
    let is_match = |hash: Digest| match (hash_prefix, default) {
        (Some(prefix), _) => hash.to_string().starts_with(&prefix.to_lowercase()),
        (None, Some(default)) => hash == default,
        (None, None) => Some(hash) != current,
    };
    let git_root = root.filter(|_| hash_prefix.is_some() || default.is_some());
    let bytes = find_version(transaction, git_root, &path, &is_match)?;
    let Some(bytes) = bytes else {
        let fix =
            format!("list the versions with `{}`", format_command(&["restore", &path, "--list"]));
        return Err(Error::refused(
            code::NOT_ALLOWED,
            format!("neither the snapshots nor git have that version of `{path}`"),
            fix,
        ));
    };
    let restored = Restored {
        path: target.to_string(),
        sha256: Content::new(&path, &bytes).digest.to_string(),
    };
    transaction.commit("restore", &Change::from_files(&authorized, [(target, Some(bytes))]))?;
    let was_executable = |lease: &Lease| lease.modes.get(&path) == Some(&FileMode::Executable);
    if transaction.list_leases()?.iter().any(was_executable) {
        store.set_executable(&restored.path)?;
    }
    Ok(restored)
}

/// Returns the hash that `path` had before open work in place changed it, and snapshots that version.
fn find_displaced_hash(transaction: &Transaction, path: &ProjectPath) -> Result<Option<Digest>> {
    let (store, mut displaced) = (transaction.require_store()?, None);
    for lease in
        transaction.list_leases()?.iter().filter(|lease| lease.originals.contains_key(path))
    {
        snapshot_displaced_originals(store, lease, |original| original == path)?;
        if let Ok((context, phase)) = transaction.load_task(&lease.task) {
            displaced = displaced.or(find_original_hash(store, &context, phase, lease, path)?);
        }
    }
    Ok(displaced)
}

/// After a merge of two writes, no version of a formal file is the recorded one.
fn require_single_last_write(transaction: &Transaction, path: &ProjectPath) -> Result<()> {
    let state = transaction.get_state();
    let is_fork = |finding: &Finding| {
        let task = finding.task.as_deref().and_then(|task| state.rules.parse_task(task).ok());
        let own_links = task.map_or(Vec::new(), |task| {
            list_formal_writes(&transaction.deriver.create_context(&task.subject), false)
        });
        let shared_count = state.last_writes.get(path).map_or(0, Vec::len);
        shared_count
            + formal::find_last_writes(own_links.iter().filter(|link| link.path == *path)).len()
            > 1
    };
    let mut problems = state.list_problems(|phase| phase.state == State::Blocked, None);
    problems.retain(|finding| {
        finding.code == code::FORMAL_FILE_CHANGED && finding.path.as_deref() == Some(&**path)
    });
    problems.into_iter().find(is_fork).map_or(Ok(()), |fork| Err(Error::Refused(vec![fork])))
}
