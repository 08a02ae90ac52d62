//! Finds the rule set that a file belongs to, and the file's role in it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::rules::syntax::toml_file::strip_toml_extension;
use crate::rules::{DIRECTORY, RuleDirectory, TEMPLATE_EXTENSIONS, config};
use crate::vfs::{Disk, ProjectPath, Tree, View, join};

/// A project, or a rule set that is a directory of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RuleRoot {
    pub directory: PathBuf,
    pub is_project: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FileRole {
    /// TOML, with the name of its JSON Schema.
    Toml(&'static str),
    Script,
    Template,
    UnitTests,
    Other,
}

impl RuleRoot {
    /// Also returns the path of `file` within the root.
    pub(super) fn find(file: &Path) -> Option<(Self, ProjectPath)> {
        let is_rule_file = |root: &Self| {
            let relative = file.strip_prefix(&root.directory).ok()?;
            let first = relative.iter().next()?.to_str()?;
            Some(if root.is_project {
                first == DIRECTORY && root.directory.join(config::FILE).is_file()
            } else {
                RuleDirectory::SUBDIRECTORIES.contains(&first) && has_route(&root.directory)
            })
        };
        let list_roots = |is_project| {
            file.ancestors().map(move |directory| Self { directory: directory.into(), is_project })
        };
        // A sample's `gatefold.toml` belongs to the rule set that it tests.
        let root = list_roots(true)
            .chain(list_roots(false))
            .find(|root| is_rule_file(root) == Some(true))
            .or_else(|| list_roots(true).nth(1).filter(|_| file.ends_with(config::FILE)))?;
        let names: Option<Vec<_>> =
            file.strip_prefix(&root.directory).ok()?.iter().map(OsStr::to_str).collect();
        Some((root, ProjectPath::new(&names?.join("/")).ok()?))
    }

    /// Returns the path of the rule set within `directory`.
    pub(super) fn get_prefix(&self) -> &'static str {
        if self.is_project { DIRECTORY } else { "" }
    }

    pub(super) fn classify_file(&self, path: &str) -> FileRole {
        let relative = path.strip_prefix(self.get_prefix()).unwrap_or(path).trim_start_matches('/');
        let is_toml = strip_toml_extension(path).is_some();
        match Vec::from_iter(relative.split('/'))[..] {
            _ if path == config::FILE => FileRole::Toml("config"),
            ["tests", _, config::FILE] => FileRole::Toml("config"),
            ["tests", _, "simulation", "play.toml"] => FileRole::Toml("play"),
            ["tests", _] if is_toml => FileRole::Toml("scenario"),
            ["tests", name] if name.ends_with(".rhai") => FileRole::UnitTests,
            ["routes", ..] if is_toml => FileRole::Toml("route"),
            ["overlays", ..] if is_toml => FileRole::Toml("overlay"),
            ["rules", "settings.toml"] => FileRole::Other,
            ["rules", ..] if is_toml => FileRole::Toml("group"),
            ["rules", .., name] if name.ends_with(".rhai") => FileRole::Script,
            ["rules", .., name] if TEMPLATE_EXTENSIONS.iter().any(|end| name.ends_with(end)) => {
                FileRole::Template
            }
            _ => FileRole::Other,
        }
    }

    /// Returns a number that changes when a file of the rule set changes on disk.
    pub(super) fn compute_disk_stamp(&self) -> u64 {
        let Ok(disk) = Disk::open(&self.directory) else { return 0 };
        // A rule set of its own may share its directory with a large repository.
        let is_excluded = |path: &str, name: &str| {
            name.starts_with('.')
                || (!self.is_project
                    && path == name
                    && !RuleDirectory::SUBDIRECTORIES.contains(&name))
        };
        let entries = Tree::list(&disk, self.get_prefix(), is_excluded).entries.into_iter();
        let paths =
            entries.map(|(path, _)| join(self.get_prefix(), &path)).chain([config::FILE.into()]);
        paths.map(|path| disk.probe(&path).1.hash_with_path(&path)).fold(0, u64::wrapping_add)
    }
}

fn has_route(directory: &Path) -> bool {
    let mut entries = std::fs::read_dir(directory.join("routes")).into_iter().flatten().flatten();
    entries.any(|entry| strip_toml_extension(&entry.file_name().to_string_lossy()).is_some())
}
