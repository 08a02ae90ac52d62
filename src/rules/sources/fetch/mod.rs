//! Reads the rule files of a source into memory. Nothing from the source is run.

mod directory;
mod git;
mod git_process;

use std::path::Path;
use std::sync::Arc;

use super::location::{Location, SourceRequest};
use super::originals::FileContents;
use super::pack_lock::{self, LockedSource, PackLock, hash_content};
use crate::diagnostic::{Error, Finding, Result, code};
use crate::rules::{DIRECTORY, Pack, RuleDirectory, config};
use crate::vfs::{Overlay, find_lfs_object_id, find_portability_problem, join, parent, to_nfc};

const MAX_FILE_COUNT: usize = 5000;
const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_TOTAL_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub(crate) struct FetchedSource {
    pub files: FileContents,
    pub commit: Option<String>,
    /// The commit of the default branch, if the revision is a tag or a commit.
    pub default_branch_commit: Option<String>,
    pub warnings: Vec<Finding>,
    /// The source's own `pack.lock`, if it is a project that has sources.
    nested_lock: PackLock,
}

/// `root` is the project's directory.
pub(crate) fn fetch_source(request: &SourceRequest, root: &Path) -> Result<FetchedSource> {
    let location = &request.location;
    let mut fetched = match location {
        Location::Pack(name) => {
            let files = Pack::find(name)?.collect_files();
            let files = files.changes().iter();
            let files = files.filter_map(|(path, bytes)| Some((path.to_string(), bytes.clone()?)));
            return Ok(FetchedSource { files: files.collect(), ..FetchedSource::default() });
        }
        Location::Directory(path) => FetchedSource {
            files: directory::read_directory(&root.join(path), location)?,
            ..FetchedSource::default()
        },
        Location::Git(_) => git::fetch_repository(request, root)?,
    };
    fetched.warnings.extend(warn_of_uncommitted_files(request, root, &fetched.files));
    if let Some(bytes) = fetched.files.remove(pack_lock::FILE) {
        let empty = RuleDirectory::from_project(Arc::new(Overlay::empty()));
        let directory = empty.with_changes([(pack_lock::FILE.into(), Some(bytes))]);
        // Without it, a file that the project already has is reported as a collision.
        fetched.nested_lock = PackLock::read(&directory).unwrap_or_default();
        fetched.omit_nested_scenarios();
    }
    if let Some((path, _)) =
        fetched.files.iter().find(|(_, bytes)| find_lfs_object_id(bytes).is_some())
    {
        let cause = format!("`{path}` is a Git LFS pointer");
        return Err(report_invalid_source(location, &cause, "commit the file itself"));
    }
    let is_rule_file = |path: &String| !path.starts_with("tests/") || is_scenario_file(path);
    if !fetched.files.keys().any(is_rule_file) {
        let fix = "put its files in `routes/`, `overlays/`, `rules/`, `schemas/` or `tests/`, at its \
                   top or in `gatefold/`; in a repository, commit them";
        return Err(Error::usage(format!("`{location}` is not a rule set"), fix));
    }
    Ok(fetched)
}

impl FetchedSource {
    /// Omits the unedited files that the source took from a source which the project has too.
    pub(crate) fn omit_shared_sources(&mut self, project_has: impl Fn(&LockedSource) -> bool) {
        for nested in self.nested_lock.sources.iter().filter(|nested| project_has(nested)) {
            self.files
                .retain(|path, bytes| nested.files.get(path) != Some(&hash_content(path, bytes)));
        }
    }

    /// The scenarios of the source's own sources do not hold under its overlays, and in one source
    /// they would run under them.
    fn omit_nested_scenarios(&mut self) {
        let is_nested = |path: &str| self.nested_lock.find_owner(path).is_some();
        if self.files.keys().any(|path| path.starts_with("overlays/") && !is_nested(path)) {
            self.files.retain(|path, _| !(is_nested(path) && is_scenario_file(path)));
        }
    }

    /// Moves the files to their paths in the project, and returns the entry for `pack.lock`.
    pub(crate) fn create_lock_entry(
        &mut self,
        name: &str,
        request: &SourceRequest,
        nested_tests: bool,
    ) -> LockedSource {
        let mut entry = LockedSource::new(name, &request.location);
        (entry.revision, entry.commit) =
            (request.get_revision().map(String::from), self.commit.clone());
        entry.nested_tests = nested_tests;
        let test_directory = entry.get_test_directory();
        let relocate = |(path, bytes): (String, _)| match path.strip_prefix("tests/") {
            Some(rest) => (join(&test_directory, rest), bytes),
            None => (path, bytes),
        };
        self.files = std::mem::take(&mut self.files).into_iter().map(relocate).collect();
        entry.files = self
            .files
            .iter()
            .map(|(path, bytes)| (path.clone(), hash_content(path, bytes)))
            .collect();
        entry
    }
}

fn is_scenario_file(path: &str) -> bool {
    parent(path) == "tests" && path.ends_with(".toml")
}

/// Compares the files directly, because `git status` would run the repository's filters.
fn warn_of_uncommitted_files(
    request: &SourceRequest,
    root: &Path,
    committed: &FileContents,
) -> Option<Finding> {
    let location = &request.location;
    let follows_head = matches!(location, Location::Git(_)) && request.get_revision().is_none();
    let path = location.to_local_path(root).filter(|_| follows_head)?;
    let working_files = directory::read_directory(&path, location).ok()?;
    let (path, _) = working_files.iter().find(|(path, bytes)| {
        committed.get(*path).is_none_or(|old| hash_content(path, old) != hash_content(path, bytes))
    })?;
    let message =
        format!("`{location}` has uncommitted changes, as in `{path}`, which are not copied");
    let fix = "commit them there, then run `gatefold upgrade`";
    Some(Finding::new(code::SOURCE_EDITED, message, fix).into_warning())
}

/// Returns the source's directory that holds its rules. `exists` tests a path in the source.
fn find_rule_root(exists: impl Fn(&str) -> bool) -> &'static str {
    // A project's own `tests/` or `schemas/` is not part of its rules.
    let has_rules_at_top = !exists(config::FILE) && (exists("routes") || exists("overlays"));
    if exists(DIRECTORY) && !has_rules_at_top { DIRECTORY } else { "" }
}

/// What is known of a file before it is read.
struct FileEntry {
    /// In the rule set.
    path: String,
    /// `None` if it is not a regular file.
    size: Option<u64>,
}

fn validate_entries(location: &Location, entries: &[FileEntry]) -> Result<()> {
    let refuse = |cause: String, fix: &str| Err(report_invalid_source(location, &cause, fix));
    let size_fix = "move large files and samples out of the rule set";
    if entries.len() > MAX_FILE_COUNT {
        return refuse(format!("it has more than {MAX_FILE_COUNT} rule files"), size_fix);
    }
    for FileEntry { path, size } in entries {
        match size {
            None => {
                let cause = format!("`{path}` is a symbolic link, a submodule or a special file");
                return refuse(cause, "replace it with regular files");
            }
            Some(size) if *size > MAX_FILE_BYTES => {
                return refuse(
                    format!("`{path}` is larger than {} MiB", MAX_FILE_BYTES >> 20),
                    size_fix,
                );
            }
            Some(_) if path == pack_lock::FILE => {}
            Some(_) => {
                validate_path(path).or_else(|cause| refuse(cause, "rename it in the source"))?
            }
        }
    }
    if entries.iter().filter_map(|entry| entry.size).sum::<u64>() > MAX_TOTAL_BYTES {
        return refuse(format!("its rule files exceed {} MiB", MAX_TOTAL_BYTES >> 20), size_fix);
    }
    Ok(())
}

/// Fails unless `path` is below a subdirectory of the rule set, on every platform.
pub(super) fn validate_path(path: &str) -> Result<(), String> {
    let is_inside = path.split_once('/').is_some_and(|(subdirectory, rest)| {
        RuleDirectory::SUBDIRECTORIES.contains(&subdirectory)
            && rest.split('/').all(|name| !["", ".", ".."].contains(&name))
    });
    if !is_inside {
        return Err(format!("`{path}` is outside the directories of a rule set"));
    }
    // Windows has a short name for `.git`, and macOS ignores zero-width characters.
    let is_git_directory = |name: &str| {
        let name = name.replace(|c| matches!(c, '\u{200c}'..='\u{206f}' | '\u{feff}'), "");
        name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case("git~1")
    };
    path.split('/').try_for_each(|name| match find_portability_problem(name, "") {
        Some(cause) => Err(format!("a name in `{path}` {cause}")),
        None if is_git_directory(name) => Err(format!("`{path}` has a name that git reserves")),
        None => Ok(()),
    })
}

/// Returns `path` relative to `rule_root`, if the file is one to fetch.
fn to_rule_path(rule_root: &str, path: &str) -> Option<String> {
    let path = if rule_root.is_empty() {
        path
    } else {
        path.strip_prefix(rule_root)?.strip_prefix('/')?
    };
    let first_name = path.split('/').next()?;
    (path == pack_lock::FILE || RuleDirectory::SUBDIRECTORIES.contains(&first_name))
        .then(|| to_nfc(path).into_owned())
}

fn report_invalid_source(location: &Location, cause: &str, fix: &str) -> Error {
    Error::refused(code::SOURCE_INVALID, format!("`{location}` is refused: {cause}"), fix)
}

fn report_unavailable_source(location: &Location, cause: &str, fix: &str) -> Error {
    Error::refused(code::SOURCE_UNAVAILABLE, format!("cannot fetch `{location}`: {cause}"), fix)
}
