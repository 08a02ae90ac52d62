//! The files by which a tool finds the project that it works on.

use crate::rules::RuleSet;
use crate::vfs::{Glob, GlobSet, ProjectPath, View};

/// Tools look for files with these endings, and for dotfiles, in every directory above their own.
const EXTENSIONS: [&str; 14] = [
    "toml", "json", "jsonc", "yaml", "yml", "ini", "cfg", "work", "mod", "sum", "lock", "Makefile",
    "makefile", "justfile",
];

/// Returns the project's top-level configuration, less what git ignores and any phase hides.
pub(super) fn list_configuration_paths(rules: &RuleSet, view: &dyn View) -> Vec<ProjectPath> {
    let is_configuration = |path: &ProjectPath| {
        let extension = path.rsplit('.').next().unwrap_or_default();
        (path.starts_with('.') || EXTENSIONS.contains(&extension) || path.contains(".config."))
            && !rules.is_hidden(path)
    };
    let list_paths = |pattern: &str| {
        let globs =
            GlobSet { respects_gitignore: true, ..GlobSet::new(Glob::parse(pattern).ok()?) };
        globs.list_paths(view).ok()
    };
    ["*", ".*/*"].into_iter().filter_map(list_paths).flatten().filter(is_configuration).collect()
}
