//! Runs the user's git in a project's directory.

mod objects;
mod tree;

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

pub(crate) use objects::ObjectStore;
#[cfg(any(test, fuzzing))]
pub(crate) use objects::parse_tree;
pub(crate) use tree::GitTree;

#[derive(Debug, thiserror::Error)]
pub(crate) enum GitError {
    #[error("git cannot be started: {0}")]
    Spawn(#[from] std::io::Error),
    /// With the first line of its stderr, which may be empty.
    #[error("{0}")]
    Failed(String),
}

#[derive(Clone)]
pub(crate) struct Git {
    directory: PathBuf,
}

impl Git {
    pub(crate) fn new(directory: &Path) -> Self {
        Self { directory: directory.into() }
    }

    /// Returns `None`, and starts no process, if no directory from `directory` upwards has a `.git`.
    pub(crate) fn discover(directory: &Path) -> Option<Self> {
        let resolved = directory.canonicalize().ok()?;
        resolved.ancestors().any(|above| above.join(".git").exists()).then(|| Self::new(directory))
    }

    fn create_command(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        // A repository's configuration can name any program as its file system monitor.
        git.args(["--no-replace-objects", "--literal-pathspecs", "-c", "core.fsmonitor=false"]);
        // Hooks get `GIT_DIR` alone, which would make git take this directory for the repository's top.
        if std::env::var_os("GIT_WORK_TREE").is_none() {
            git.env_remove("GIT_DIR");
        }
        git.args(arguments).current_dir(&self.directory);
        git
    }

    /// Returns git's stdout, without its last line end.
    pub(crate) fn run(&self, arguments: &[&str]) -> Result<String, GitError> {
        let [result] = self.run_concurrently([arguments]);
        result
    }

    /// Like [`Self::run`], for several commands at once.
    pub(crate) fn run_concurrently<const N: usize>(
        &self,
        commands: [&[&str]; N],
    ) -> [Result<String, GitError>; N] {
        let children = commands.map(|arguments| {
            self.create_command(arguments)
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
        });
        children.map(|child| parse_output(&child?.wait_with_output()?))
    }

    /// Returns the tree that merging the commits gives. A file in conflict has markers there.
    pub(crate) fn merge_commits(&self, ours: &str, theirs: &str) -> Result<String, GitError> {
        let output = self
            .create_command(&[
                "merge-tree",
                "--write-tree",
                "--allow-unrelated-histories",
                ours,
                theirs,
            ])
            .stdin(Stdio::null())
            .output()?;
        match String::from_utf8_lossy(&output.stdout).lines().next() {
            Some(tree) if matches!(output.status.code(), Some(0 | 1)) => Ok(tree.into()),
            _ => parse_output(&output),
        }
    }

    /// Merges `ours` and `theirs`, which both come from `base`. Also returns whether that was clean;
    /// `None` if they are not text.
    pub(crate) fn merge_texts(
        &self,
        texts: [&[u8]; 3],
    ) -> Result<Option<(Vec<u8>, bool)>, GitError> {
        Self::merge_named_texts(["yours", "base", "project"], texts, &[])
    }

    /// Like [`Self::merge_texts`]. The conflict markers show `names`. `options` go to `git merge-file`.
    pub(crate) fn merge_named_texts(
        names: [&str; 3],
        [ours, base, theirs]: [&[u8]; 3],
        options: &[&str],
    ) -> Result<Option<(Vec<u8>, bool)>, GitError> {
        let directory = tempfile::tempdir()?;
        names
            .iter()
            .zip([ours, base, theirs])
            .try_for_each(|(name, bytes)| std::fs::write(directory.path().join(name), bytes))?;
        let output = Self::new(directory.path())
            .create_command(&[&["merge-file", "--stdout"], options, &names[..]].concat())
            .output()?;
        Ok(output
            .status
            .code()
            .filter(|count| (0..128).contains(count))
            .map(|count| (output.stdout, count == 0)))
    }

    /// The directory's path from the top of its repository: empty, or ending in `/`.
    pub(crate) fn get_prefix(&self) -> Result<String, GitError> {
        self.run(&["rev-parse", "--show-prefix"])
    }

    /// Returns the location of `name` in the repository's own directory, such as `info/exclude`.
    pub(crate) fn get_internal_path(&self, name: &str) -> Result<PathBuf, GitError> {
        Ok(self.directory.join(self.run(&["rev-parse", "--git-path", name])?))
    }

    /// Returns `None` if `key` is not set.
    pub(crate) fn get_configured_path(&self, key: &str) -> Result<Option<String>, GitError> {
        allow_no_match(self.run(&["config", "--type", "path", "--get", key]))
    }

    pub(crate) fn resolve_commit(&self, name: &str) -> Option<String> {
        let name = format!("{name}^{{commit}}");
        self.run(&["rev-parse", "--verify", "--quiet", "--end-of-options", &name]).ok()
    }

    /// Returns the merge base of `commit` and `HEAD`. A shallow clone may have none.
    pub(crate) fn find_merge_base(&self, commit: &str) -> Option<String> {
        self.run(&["merge-base", commit, "HEAD"]).ok()
    }

    pub(crate) fn is_shallow(&self) -> Result<bool, GitError> {
        Ok(self.run(&["rev-parse", "--is-shallow-repository"])? == "true")
    }

    /// Returns the commits of `revisions` that changed anything at or below `path`, latest first.
    pub(crate) fn list_commits(
        &self,
        revisions: &[&str],
        path: &str,
    ) -> Result<Vec<String>, GitError> {
        let listing =
            self.run(&[&["rev-list", "--full-history"], revisions, &["--", path]].concat())?;
        Ok(listing.lines().map(String::from).collect())
    }
}

fn parse_output(output: &Output) -> Result<String, GitError> {
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches(['\r', '\n']).into());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(GitError::Failed(
        stderr.lines().next().unwrap_or_default().trim_start_matches("fatal: ").into(),
    ))
}

/// `git config` fails with no message if it finds no key.
pub(super) fn allow_no_match(result: Result<String, GitError>) -> Result<Option<String>, GitError> {
    match result {
        Err(GitError::Failed(message)) if message.is_empty() => Ok(None),
        result => result.map(Some),
    }
}
