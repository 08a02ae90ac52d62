//! Reads a source that is a directory.

use std::path::Path;

use super::{
    FileContents, FileEntry, Location, find_rule_root, pack_lock, report_unavailable_source,
    to_rule_path, validate_entries,
};
use crate::diagnostic::Result;
use crate::rules::RuleDirectory;
use crate::vfs::{Disk, GlobSet, Kind, Tree, View, join};

/// Omits the files that git ignores.
pub(super) fn read_directory(path: &Path, location: &Location) -> Result<FileContents> {
    let report_error = |cause: String| {
        let fix = "make it a readable directory, or give its new path with `gatefold upgrade NAME --from DIR`";
        report_unavailable_source(location, &cause, fix)
    };
    let disk = Disk::open(path).map_err(|error| report_error(error.to_string()))?;
    let rule_root = find_rule_root(|path| disk.exists(path));
    let is_excluded = |path: &str, name: &str| {
        name == ".git" || (path != rule_root && to_rule_path(rule_root, path).is_none())
    };
    // The glob below would follow or skip a symbolic link.
    let mut links = Tree::list(&disk, "", is_excluded).entries;
    links.retain(|(_, kind)| *kind == Kind::Other);
    links.sort_by(|left, right| left.0.cmp(&right.0));
    let links = Vec::from_iter(links.into_iter().map(|(path, _)| FileEntry { path, size: None }));
    validate_entries(location, &links)?;

    let mut paths =
        Vec::from_iter(Some(join(rule_root, pack_lock::FILE)).filter(|path| disk.exists(path)));
    for subdirectory in RuleDirectory::SUBDIRECTORIES {
        // A sample may contain dot files.
        let globs = GlobSet::from_directory(&join(rule_root, subdirectory));
        let found = GlobSet { respects_gitignore: true, ..globs }.list_paths(&disk);
        paths.extend(
            found.map_err(|error| report_error(error.to_string()))?.iter().map(ToString::to_string),
        );
    }
    let entries = Vec::from_iter(paths.iter().filter_map(|path| {
        let metadata = disk.dir().symlink_metadata(&*disk.resolve_stored_path(path)).ok();
        let size = metadata.filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        Some(FileEntry { path: to_rule_path(rule_root, path)?, size })
    }));
    validate_entries(location, &entries)?;
    let read_file = |FileEntry { path, .. }| match disk.read_bytes(&join(rule_root, &path)) {
        Some(bytes) => Ok((path, bytes)),
        None => Err(report_error(format!("`{path}` cannot be read"))),
    };
    entries.into_iter().map(read_file).collect()
}
