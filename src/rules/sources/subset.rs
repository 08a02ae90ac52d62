//! A rule set without the files of some of its sources, and without the project's own overlays.

use super::pack_lock::PackLock;
use crate::rules::RuleDirectory;

#[derive(Clone, PartialEq)]
pub(crate) struct Subset {
    /// The indexes of the sources to keep.
    pub sources: std::ops::Range<usize>,
    pub has_own_routes: bool,
}

impl Subset {
    /// Returns the paths in `directory` that are not in the subset.
    pub(crate) fn list_excluded_paths(
        &self,
        directory: &RuleDirectory,
        lock: &PackLock,
    ) -> Vec<String> {
        let list_own_files = |subdirectory: &str| {
            directory
                .list_files(subdirectory)
                .into_iter()
                .filter(|path| lock.find_owner(path).is_none())
        };
        let is_kept = |path: &str| {
            lock.sources[self.sources.clone()].iter().any(|source| source.files.contains_key(path))
        };
        let mut paths = Vec::from_iter(list_own_files("overlays"));
        if !self.has_own_routes {
            paths.extend(list_own_files("routes"));
        }
        // A script that only these files run would otherwise be taken for a module.
        let texts = String::from_iter(
            paths.iter().filter_map(|path| crate::text::decode(&directory.read_bytes(path)?)),
        );
        let is_run = |path: &String| {
            let names = [path.as_str(), path.trim_start_matches("rules/")];
            path.ends_with(".rhai") && texts.split(['"', '\'']).any(|word| names.contains(&word))
        };
        paths.extend(list_own_files("rules").filter(is_run));
        paths.extend(
            lock.collect_hashes().into_keys().filter(|path| !is_kept(path)).map(String::from),
        );
        paths
    }

    pub(crate) fn apply_to(&self, directory: &RuleDirectory, lock: &PackLock) -> RuleDirectory {
        directory.with_changes(
            self.list_excluded_paths(directory, lock).into_iter().map(|path| (path, None)),
        )
    }
}
