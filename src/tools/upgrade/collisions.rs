//! Finds the files of sources that cannot exist side by side.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnostic::code::SOURCE_COLLISION;
use crate::diagnostic::{Finding, format_command};
use crate::rules::sources::pack_lock::PackLock;
use crate::rules::{DIRECTORY, RuleDirectory};
use crate::vfs::{Digest, join};

struct OwnedFile<'a> {
    path: &'a str,
    /// The source's name and the file's hash. `None` for the project's own file.
    source: Option<(&'a str, Digest)>,
}

/// Two sources may share a file that is identical. A source's file at the exact path of the
/// project's own is left to the merge, where `--force` applies.
pub(super) fn find_collisions(
    directory: &RuleDirectory,
    recorded: &PackLock,
    target: &PackLock,
) -> Vec<Finding> {
    let known_paths = BTreeSet::from_iter(
        [recorded, target].into_iter().flat_map(|lock| lock.collect_hashes().into_keys()),
    );
    let mut own_paths =
        RuleDirectory::SUBDIRECTORIES.map(|name| directory.list_files(name)).concat();
    own_paths.retain(|path| !known_paths.contains(path.as_str()));
    let own_files = own_paths.iter().map(|path| OwnedFile { path, source: None });
    let source_files = target.sources.iter().flat_map(|source| {
        source
            .files
            .iter()
            .map(|(path, hash)| OwnedFile { path, source: Some((&source.name, *hash)) })
    });
    // Some file systems ignore letter case.
    let mut files = BTreeMap::<String, Vec<OwnedFile>>::new();
    for file in own_files.chain(source_files) {
        files.entry(file.path.to_lowercase()).or_default().push(file);
    }
    let mut findings = Vec::new();
    for (key, group) in &files {
        let get_identity =
            |file: &OwnedFile| (file.path.to_owned(), file.source.map(|(_, hash)| hash));
        let first = &group[0];
        let different = group.iter().find(|file| get_identity(file) != get_identity(first));
        // A file may also be where another needs a directory.
        let mut ancestors =
            key.match_indices('/').filter_map(|(end, _)| files.get(&key[..end])?.first());
        if let Some(other) = different.or_else(|| ancestors.next()) {
            findings.extend(report_collision(first, other, recorded));
        }
    }
    findings
}

/// Returns `None` if both files are the project's own.
fn report_collision(first: &OwnedFile, second: &OwnedFile, recorded: &PackLock) -> Option<Finding> {
    let describe = |file: &OwnedFile| match file.source {
        Some((name, _)) => format!("`{}` from the source `{name}`", file.path),
        None => format!("the project's own `{}`", file.path),
    };
    let is_shared = |name: &str| {
        recorded
            .find_source(name)
            .is_some_and(|index| recorded.sources[index].files.contains_key(first.path))
    };
    let fix = match (first.source, second.source) {
        (None, None) => return None,
        (Some((left, _)), Some((right, _))) if left == right => {
            "rename one of them in the source".into()
        }
        (Some((left, _)), Some((right, _))) if is_shared(left) && is_shared(right) => {
            format!(
                "upgrade both with `{}`, or rename the file in one of them",
                format_command(&["upgrade", left, right])
            )
        }
        (Some((left, _)), Some(_)) => {
            format!(
                "rename the file in one of the sources, or run `{}` first",
                format_command(&["remove", left])
            )
        }
        _ => "rename your file".into(),
    };
    let message = format!("{} collides with {}", describe(second), describe(first));
    Some(Finding::new(SOURCE_COLLISION, message, fix).with_path(join(DIRECTORY, first.path)))
}
