//! Finds the locked rules of a source that were edited or removed in the project's copy.
//!
//! It compares rules and not text, so a file may be edited outside its locked rules. Only `check`,
//! `verify` and `upgrade` call it.

use super::lock_diff::{LockChange, compare_locks};
use crate::diagnostic::code::{SOURCE_EDITED, SOURCE_LOCK_CHANGED};
use crate::diagnostic::{Finding, Result, format_command};
use crate::rules::sources::originals::{self, FileContents};
use crate::rules::sources::pack_lock::PackLock;
use crate::rules::sources::subset::Subset;
use crate::rules::{Config, RuleDirectory, RuleSet};
use crate::text;
use crate::vfs::join;

pub(crate) fn find_changed_locks(directory: &RuleDirectory) -> Result<Vec<Finding>> {
    let lock = PackLock::read(directory)?;
    let edited_paths =
        Vec::from_iter(lock.sources.iter().flat_map(|source| source.list_edited_paths(directory)));
    if edited_paths.is_empty() {
        return Ok(Vec::new());
    }
    let mut findings = Vec::from_iter(
        edited_paths.iter().filter_map(|path| find_conflict_markers(directory, path)),
    );
    let mut reverted = originals::read_originals(directory, &lock);
    let rule_paths =
        Vec::from_iter(edited_paths.into_iter().filter(|path| !path.starts_with("tests/")));
    reverted.retain(|path, _| rule_paths.contains(&path.as_str()));
    let unchecked_paths = rule_paths.iter().filter(|path| !reverted.contains_key(**path));
    findings.extend(unchecked_paths.map(|path| report_unchecked_file(directory, &lock, path)));
    if reverted.is_empty() {
        return Ok(findings);
    }
    // The project's own overlays and routes may depend on an edit, and then do not load without it.
    let all_sources = 0..lock.sources.len();
    let subsets =
        [true, false].map(|has_own_routes| Subset { sources: all_sources.clone(), has_own_routes });
    let candidates = subsets.iter().map(|subset| subset.apply_to(directory, &lock));
    let mut candidates = [directory.clone()].into_iter().chain(candidates);
    match candidates.find_map(|candidate| compare_with_originals(&candidate, &lock, &reverted)) {
        Some(errors) => findings.extend(errors),
        // Rules that do not load are reported by their own errors.
        None if RuleSet::load(directory.clone(), &Config::default(), &[]).is_err() => {}
        None => {
            let paths = Vec::from_iter(reverted.keys().map(|path| join(&directory.label, path)));
            let message = "the project's own routes load only with its edits of a source's files, so the source's locks cannot be checked";
            let fix = format!(
                "move the edits to files of your own, then run `{}`",
                format_reset_command(&paths)
            );
            findings.push(Finding::new(SOURCE_LOCK_CHANGED, message, fix));
        }
    }
    Ok(findings)
}

/// Returns `None` if the rules do not load with or without the edits. `originals` are those of the edited files.
fn compare_with_originals(
    directory: &RuleDirectory,
    lock: &PackLock,
    originals: &FileContents,
) -> Option<Vec<Finding>> {
    let load = |reverted: &FileContents| {
        let changes = reverted.iter().map(|(path, bytes)| (path.clone(), Some(bytes.clone())));
        RuleSet::load(directory.with_changes(changes), &Config::default(), &[]).ok()
    };
    let original = load(originals)?;
    let list_changes = |reverted: &FileContents| {
        let changes = compare_locks(&original, &load(reverted)?).into_iter();
        Some(Vec::from_iter(changes.filter_map(|change| {
            Some((lock.find_owner_by_label(directory, &change.span.source.path)?, change))
        })))
    };
    let changes = list_changes(&FileContents::new())?;
    // The fix names only the files that must be reverted, so other edits survive it.
    let mut required = originals.clone();
    for (path, bytes) in originals.iter().filter(|_| !changes.is_empty()) {
        required.remove(path);
        if list_changes(&required).is_none_or(|changes| !changes.is_empty()) {
            required.insert(path.clone(), bytes.clone());
        }
    }
    let paths = Vec::from_iter(required.keys().map(|path| join(&directory.label, path)));
    let report = |(owner, change): (usize, LockChange)| {
        let name = &lock.sources[owner].name;
        let message =
            format!("{}, which the source `{name}` locks, {}", change.subject, change.description);
        let fix = format!(
            "revert the edit with `{}`; or stop following the source with `{}`",
            format_reset_command(&paths),
            format_command(&["remove", name, "--keep-files"])
        );
        Finding::new(SOURCE_LOCK_CHANGED, message, fix).with_path(&change.span.source.path)
    };
    Some(changes.into_iter().map(report).collect())
}

/// `paths` start from the project's directory.
pub(crate) fn format_reset_command(paths: &[String]) -> String {
    let options = paths.iter().flat_map(|path| ["--reset", path]);
    format_command(&Vec::from_iter(["upgrade", "--apply"].into_iter().chain(options)))
}

/// Loading finds the markers in most rule files, but not in tests and samples.
fn find_conflict_markers(directory: &RuleDirectory, path: &str) -> Option<Finding> {
    let line = text::find_conflict_marker(&text::decode(&directory.read_bytes(path)?)?)?;
    let path = join(&directory.label, path);
    let message = format!("`{path}` has the markers of a merge conflict");
    Some(
        Finding::new(SOURCE_EDITED, message, "resolve the conflict")
            .with_path(path)
            .with_line(Some(line)),
    )
}

fn report_unchecked_file(directory: &RuleDirectory, lock: &PackLock, path: &str) -> Finding {
    let path = join(&directory.label, path);
    let message = format!(
        "`{path}` was edited or removed, and its locks cannot be compared with the source's"
    );
    let fix = "run `gatefold upgrade --apply`, which stores the source's files for the comparison";
    // Format 1 stored no originals. In a later format, a missing one could hide a changed lock.
    if lock.is_format_1 {
        Finding::new(SOURCE_EDITED, message, fix).with_path(path).into_warning()
    } else {
        Finding::new(SOURCE_LOCK_CHANGED, message, fix).with_path(path)
    }
}
