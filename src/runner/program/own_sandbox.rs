//! Describes a sandbox to a program that enforces it itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::process::Sandbox;

/// More would not fit in one argument, so the whole project is denied instead.
const MAX_DENIED_PATHS: usize = 400;

pub(super) fn quote_path(path: &Path) -> String {
    Value::from(path.to_string_lossy()).to_string()
}

/// Returns the fewest paths that cover everything below `path` but the sandbox's readable paths.
fn list_unreadable_paths(sandbox: &Sandbox, path: &Path) -> Vec<PathBuf> {
    let is_at_or_below = |other: &PathBuf| other.starts_with(path);
    let is_granted = sandbox.readable_paths.iter().any(|grant| {
        path.starts_with(grant)
            && !sandbox
                .denied_paths
                .iter()
                .any(|denied| path.starts_with(denied) && denied.starts_with(grant))
    });
    if is_granted && !sandbox.denied_paths.iter().any(is_at_or_below) {
        return Vec::new();
    }
    if !is_granted
        && !sandbox.readable_paths.iter().any(|grant| is_at_or_below(grant) && grant != path)
    {
        return vec![path.into()];
    }
    let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    entries
        .filter(|entry| !entry.is_symlink())
        .flat_map(|entry| list_unreadable_paths(sandbox, &entry))
        .collect()
}

/// Formats the sandbox as the entries of a TOML inline table. A program may ignore `read` below
/// `deny`, so only `write` is nested.
pub(super) fn format_path_access(sandbox: &Sandbox) -> String {
    let root = || sandbox.closed_root.iter();
    let unreadable = Vec::from_iter(root().flat_map(|root| list_unreadable_paths(sandbox, root)));
    let unreadable =
        if unreadable.len() > MAX_DENIED_PATHS { root().cloned().collect() } else { unreadable };
    let outside =
        sandbox.denied_paths.iter().filter(|path| !root().any(|root| path.starts_with(root)));
    // A denied path is read as a pattern, in which `?` matches any character.
    let escape = |path: &PathBuf| {
        PathBuf::from(path.to_string_lossy().replace(['*', '[', ']', '{', '}'], "?"))
    };
    let denied = unreadable.iter().chain(outside).map(|path| (escape(path), "deny"));
    let entries = BTreeMap::from_iter(
        denied.chain(sandbox.writable_paths.iter().map(|path| (path.clone(), "write"))),
    )
    .into_iter();
    Vec::from_iter(entries.map(|(path, access)| format!("{}=\"{access}\"", quote_path(&path))))
        .join(",")
}
