//! Decides what an agent or a command that works apart from the project may still reach.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::tool_configuration::list_configuration_paths;
use crate::diagnostic::{IoContext, Result};
use crate::process::Sandbox;
use crate::rules::config::{self, Config, SandboxConfig};
use crate::rules::{RuleSet, sources};
use crate::store::{LOCAL_DIRECTORY, PACKAGE_DIRECTORY};
use crate::vfs::{Disk, Git, ProjectPath};

/// Most programs write here.
pub(crate) const CACHE_DIRECTORY: &str = "~/.cache/";
const KEY_DIRECTORIES: [&str; 2] = ["~/.ssh", "~/.gnupg"];
/// The top-level entries that decide what is done.
const PROTECTED_ENTRIES: [&str; 4] = [PACKAGE_DIRECTORY, ".git", sources::DIRECTORY, config::FILE];

pub(crate) struct Confinement {
    root: PathBuf,
    /// The repository's history has every file that was ever committed.
    git_directory: Option<PathBuf>,
    config: SandboxConfig,
    rules: Arc<RuleSet>,
    /// An agent of the project may not write outside it, so neither may its code.
    has_guarded_agent: bool,
}

/// Resolves `~/` and paths relative to `root`.
fn expand_path(root: &Path, path: &str) -> Option<PathBuf> {
    path.strip_prefix("~/")
        .map_or(Some(root.join(path)), |rest| Some(std::env::home_dir()?.join(rest)))
}

/// Returns the top of the workspace, worktree or scratch directory that contains `directory`.
pub(crate) fn find_local_top<'a>(root: &Path, directory: &'a Path) -> Option<&'a Path> {
    let local = root.join(LOCAL_DIRECTORY);
    directory.ancestors().find(|above| above.parent().and_then(Path::parent) == Some(&local))
}

impl Confinement {
    /// Returns `None` where Landlock is unavailable.
    pub(crate) fn new(root: &Path, rules: &Arc<RuleSet>, config: &Config) -> Result<Option<Self>> {
        if Sandbox::get_unavailable_reason().is_some() {
            return Ok(None);
        }
        let objects = Git::discover(root).and_then(|git| git.get_internal_path("objects").ok());
        Ok(Some(Self {
            root: root.canonicalize().with_io_context("find", root.display())?,
            git_directory: objects.and_then(|objects| objects.parent()?.canonicalize().ok()),
            config: config.sandbox.clone(),
            has_guarded_agent: config
                .agents
                .values()
                .any(|agent| agent.wants_confinement() && agent.with_preset().has_own_guards()),
            rules: rules.clone(),
        }))
    }

    fn resolve_paths<'a>(
        &'a self,
        paths: &'a [impl std::ops::Deref<Target = str>],
    ) -> impl Iterator<Item = PathBuf> {
        paths.iter().filter_map(|path| expand_path(&self.root, path)?.canonicalize().ok())
    }

    /// For a process that runs `argv` in `directory`, and must not read `hidden_paths`.
    pub(crate) fn create_sandbox(
        &self,
        directory: &Path,
        argv: &[String],
        hidden_paths: &[ProjectPath],
    ) -> Result<Sandbox> {
        let directory = directory.canonicalize().with_io_context("find", directory.display())?;
        for path in self.config.writable.iter().filter(|path| path.ends_with('/')) {
            let created = expand_path(&self.root, path).map_or(Ok(()), std::fs::create_dir_all);
            created.with_io_context("create", path)?;
        }
        let mut sandbox = Sandbox {
            writable_paths: self.resolve_paths(&self.config.writable).collect(),
            ..Sandbox::default()
        };
        let Some(top) = find_local_top(&self.root, &directory) else {
            sandbox
                .writable_paths
                .extend([self.root.clone()].into_iter().chain(self.git_directory.clone()));
            return Ok(sandbox);
        };
        sandbox.closed_root = Some(self.root.clone());
        sandbox.writable_paths.push(top.into());
        sandbox
            .readable_paths
            .extend(self.resolve_paths(&self.config.readable).chain(self.list_program_paths(argv)));
        let git_entry = top.join(".git");
        if git_entry.exists() {
            let view = Disk::open(&self.root).with_io_context("open", self.root.display())?;
            let paths = list_configuration_paths(&self.rules, &view).into_iter();
            sandbox
                .readable_paths
                .extend(paths.map(|path| self.root.join(&*path)).filter(|path| !path.is_symlink()));
        }
        // A file there links the worktree to the project's repository.
        if git_entry.is_file() && hidden_paths.is_empty() {
            sandbox.readable_paths.extend(self.git_directory.clone());
        } else {
            sandbox.denied_paths.extend(self.git_directory.clone());
        }
        sandbox
            .denied_paths
            .extend(self.resolve_paths(hidden_paths).chain([self.root.join(PACKAGE_DIRECTORY)]));
        Ok(sandbox)
    }

    /// Makes everything that `sandbox` does not grant read-only, and the user's keys unreadable.
    pub(crate) fn restrict_elsewhere(&self, sandbox: &mut Sandbox) {
        sandbox.is_read_only_elsewhere = true;
        sandbox.denied_paths.extend(self.resolve_paths(&KEY_DIRECTORIES));
    }

    /// For a command that runs an agent's code in `directory`.
    pub(crate) fn create_command_sandbox(
        &self,
        directory: &Path,
        argv: &[String],
    ) -> Result<Sandbox> {
        let mut sandbox = self.create_sandbox(directory, argv, &[])?;
        if self.has_guarded_agent {
            self.restrict_elsewhere(&mut sandbox);
            sandbox.writable_paths.extend(self.resolve_paths(&[CACHE_DIRECTORY, "/dev"]));
        }
        Ok(sandbox)
    }

    pub(crate) fn protects_project(&self) -> bool {
        self.config.protect_project
    }

    /// Keeps a command that runs in the project from writing its records and rules, and from reading
    /// `hidden_paths`. Landlock then lets it add no top-level entry.
    pub(crate) fn protect_project(&self, sandbox: &mut Sandbox, hidden_paths: &[ProjectPath]) {
        sandbox
            .writable_paths
            .retain(|path| *path != self.root && Some(path) != self.git_directory.as_ref());
        let entries = self.root.read_dir().into_iter().flatten().flatten();
        let writable = entries.filter(|entry| {
            !PROTECTED_ENTRIES.iter().any(|name| entry.file_name() == *name)
                && !entry.path().is_symlink()
        });
        sandbox.writable_paths.extend(writable.map(|entry| entry.path()));
        sandbox.closed_root = Some(self.root.clone());
        sandbox.readable_paths.push(self.root.clone());
        sandbox.listable_paths.push(self.root.clone());
        if !hidden_paths.is_empty() {
            // The history and the snapshots have them too.
            sandbox.denied_paths.extend(self.git_directory.clone());
            sandbox.denied_paths.extend(
                self.resolve_paths(hidden_paths).chain([self.root.join(PACKAGE_DIRECTORY)]),
            );
        }
    }

    /// Returns the top-level entries of the project that hold a file in `argv` or a directory in
    /// `PATH`. A script needs the modules beside it, and a program its installation.
    fn list_program_paths(&self, argv: &[String]) -> Vec<PathBuf> {
        let words = argv.iter().flat_map(|word| {
            // A shell line names its script as one of its own words.
            shlex::split(word).unwrap_or_default().into_iter().take(2).chain([word.clone()])
        });
        let named = words.map(|word| PathBuf::from(word.rsplit('=').next().unwrap_or_default()));
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let paths = named.filter(|path| path.is_file()).chain(std::env::split_paths(&search_path));
        let find_top_entry = |path: PathBuf| {
            // The file itself may be a link that leaves the project, as in a virtual environment.
            let path = path
                .parent()
                .filter(|_| path.is_absolute())?
                .canonicalize()
                .ok()?
                .join(path.file_name()?);
            self.root.join(path.strip_prefix(&self.root).ok()?.iter().next()?).canonicalize().ok()
        };
        paths.filter_map(find_top_entry).collect()
    }
}
