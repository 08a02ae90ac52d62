//! Decides which files git ignores, in any view.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use serde::{Deserialize, Serialize};

use super::git::allow_no_match;
use super::{Child, Entry, Git, GitError, Kind, ReadError, View, join, to_nfc};

/// A virtual file that holds a view's [`IgnoreSources`]. It is recorded, stamped and overlaid like
/// any other, so a cached result follows changes to git's configuration and index.
pub(super) const SOURCES_PATH: &str = ".git/<ignore sources>";
const FILE_NAME: &str = ".gitignore";

/// What decides, besides the `.gitignore` files in the view itself.
#[derive(Serialize, Deserialize)]
pub(super) enum IgnoreSources {
    /// Every file of a commit is tracked.
    Commit,
    Checkout(Checkout),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Checkout {
    /// The project's path from the top of the repository: empty, or ending in `/`.
    prefix: String,
    ignores_case: bool,
    /// Each pattern file outside the project, with the directory that it applies to. Later ones win.
    outer_files: Vec<(String, Vec<u8>)>,
    /// The tracked files that match a pattern.
    tracked: BTreeSet<String>,
}

impl IgnoreSources {
    pub(super) fn to_entry(&self) -> Entry {
        let mut bytes = Vec::new();
        match postcard::to_extend(self, &mut bytes) {
            Ok(()) => Entry::File(bytes.into()),
            Err(error) => Entry::Unreadable(ReadError::Io(error.to_string())),
        }
    }
}

/// Returns the content of [`SOURCES_PATH`] for the directory `root` on disk.
pub(super) fn load_sources(root: &Path) -> Entry {
    match Git::discover(root).map(|git| Checkout::load(&git, root)) {
        Some(Ok(checkout)) if checkout.contains_project() => {
            IgnoreSources::Checkout(checkout).to_entry()
        }
        Some(Err(error)) => {
            Entry::Unreadable(ReadError::Io(format!("git cannot say what it ignores: {error}")))
        }
        _ => Entry::Missing,
    }
}

impl Checkout {
    fn load(git: &Git, root: &Path) -> Result<Self, GitError> {
        // Each takes a process, and together they would cost more than the rest of a small answer.
        let [locations, config, tracked] = git.run_concurrently([
            &["rev-parse", "--git-path", "info/exclude", "--show-prefix"],
            &[
                "config",
                "-z",
                "--type",
                "path",
                "--get-regexp",
                r"^core\.(excludesfile|ignorecase)$",
            ],
            &["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"],
        ]);
        let (locations, config, tracked) =
            (locations?, allow_no_match(config)?.unwrap_or_default(), tracked?);
        let (exclude_file, prefix) = locations.split_once('\n').unwrap_or((&locations, ""));
        let get_value = |key: &str| {
            config.rsplit('\0').find_map(|entry| entry.strip_prefix(key)?.strip_prefix('\n'))
        };
        let global_file = get_value("core.excludesfile").map(|path| root.join(path));
        let files = [global_file.or_else(get_default_global_file), Some(root.join(exclude_file))];
        let mut files: Vec<_> =
            files.into_iter().flatten().map(|file| (String::new(), file)).collect();
        let names: Vec<&str> = prefix.split_terminator('/').collect();
        for depth in 0..names.len() {
            let above = root.join("../".repeat(names.len() - depth));
            files.push((to_nfc(&names[..depth].join("/")).into(), above.join(FILE_NAME)));
        }

        Ok(Self {
            prefix: to_nfc(prefix).into(),
            ignores_case: get_value("core.ignorecase")
                .is_some_and(|value| ["true", "yes", "on", "1"].contains(&&*value.to_lowercase())),
            // Git also skips a pattern file that it cannot read.
            outer_files: files
                .into_iter()
                .filter_map(|(base, file)| Some((base, std::fs::read(file).ok()?)))
                .collect(),
            tracked: tracked.split_terminator('\0').map(|path| to_nfc(path).into()).collect(),
        })
    }

    /// A repository that ignores the project's whole directory has no say in it.
    fn contains_project(&self) -> bool {
        let search = self.create_search();
        let mut directories = self.prefix.match_indices('/').map(|(end, _)| &self.prefix[..end]);
        !self.tracked.is_empty() || !directories.any(|path| self.is_match(&search, path, true))
    }

    fn create_search(&self) -> Search {
        let mut search = Search::default();
        self.outer_files.iter().for_each(|(base, bytes)| add_patterns(&mut search, base, bytes));
        search
    }

    /// `path` is relative to the top of the repository.
    fn is_match(&self, search: &Search, path: &str, is_directory: bool) -> bool {
        let case = if self.ignores_case { Case::Fold } else { Case::Sensitive };
        let found = search.pattern_matching_relative_path(path.into(), Some(is_directory), case);
        found.is_some_and(|found| !found.pattern.is_negative())
    }
}

fn get_default_global_file() -> Option<PathBuf> {
    let configured =
        std::env::var_os("XDG_CONFIG_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    Some(
        configured
            .or_else(|| Some(Path::new(&std::env::var_os("HOME")?).join(".config")))?
            .join("git/ignore"),
    )
}

fn add_patterns(search: &mut Search, directory: &str, bytes: &[u8]) {
    // This fails only for a path that is not Unicode.
    search
        .add_patterns_buffer(
            bytes,
            join(directory, FILE_NAME),
            Some(Path::new("")),
            Default::default(),
        )
        .ok();
}

/// The patterns that apply at the current directory of a walk.
pub(super) struct IgnoreStack {
    checkout: Checkout,
    is_in_repository: bool,
    is_commit: bool,
    search: Search,
    /// For each entered directory: the pattern file count before it, and whether it is ignored.
    entered: Vec<(usize, bool)>,
}

impl IgnoreStack {
    pub(super) fn new(view: &dyn View) -> Result<Self, ReadError> {
        let sources = view.try_read(SOURCES_PATH)?.map(|bytes| postcard::from_bytes(&bytes));
        let sources = sources.transpose().map_err(|error| ReadError::Io(error.to_string()))?;
        let (is_in_repository, is_commit) =
            (sources.is_some(), matches!(sources, Some(IgnoreSources::Commit)));
        let checkout = match sources {
            Some(IgnoreSources::Checkout(checkout)) => checkout,
            _ => Checkout::default(),
        };
        Ok(Self {
            search: checkout.create_search(),
            checkout,
            is_in_repository,
            is_commit,
            entered: Vec::new(),
        })
    }

    pub(super) fn push_directory(&mut self, view: &dyn View, directory: &str) {
        let is_ignored = !directory.is_empty() && self.matches_pattern(directory, true);
        self.entered.push((self.search.patterns.len(), is_ignored));
        if let Some(bytes) =
            view.read_bytes(&join(directory, FILE_NAME)).filter(|_| !self.is_commit)
        {
            let base = [&self.checkout.prefix, directory].concat();
            add_patterns(&mut self.search, base.trim_end_matches('/'), &bytes);
        }
    }

    pub(super) fn pop_directory(&mut self) {
        self.entered.pop().inspect(|(count, _)| self.search.patterns.truncate(*count));
    }

    fn matches_pattern(&self, path: &str, is_directory: bool) -> bool {
        matches!(self.entered.last(), Some((_, true)))
            || self.checkout.is_match(
                &self.search,
                &[&self.checkout.prefix, path].concat(),
                is_directory,
            )
    }

    /// `path` is a child of the current directory. A directory that holds a tracked file is not ignored.
    pub(super) fn is_ignored(&self, path: &str, kind: Kind) -> bool {
        let is_tracked = || {
            let (tracked, below) = (&self.checkout.tracked, format!("{path}/"));
            tracked.contains(path)
                || tracked
                    .range(below.clone()..)
                    .next()
                    .is_some_and(|file| file.starts_with(&below))
        };
        matches!(path.rsplit('/').next(), Some(".git" | ".gatefold"))
            || (self.matches_pattern(path, kind == Kind::Directory) && !is_tracked())
    }

    /// Git adds no file of a submodule, or of another repository within its own.
    pub(super) fn is_nested_repository(
        &self,
        directory: &str,
        children: &Result<Vec<Child>, ReadError>,
    ) -> bool {
        let has_repository =
            |children: &Vec<Child>| children.iter().any(|child| child.name == ".git");
        self.is_in_repository
            && !directory.is_empty()
            && children.as_ref().map_or_else(|error| *error == ReadError::Submodule, has_repository)
    }
}
