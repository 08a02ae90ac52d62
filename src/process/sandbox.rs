//! Limits the files that a child can read and write, with Landlock.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Every path is absolute and has no symlink.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sandbox {
    /// Can be neither read nor written, except for the grants at or below it.
    pub closed_root: Option<PathBuf>,
    /// Excluded from any grant above them.
    pub denied_paths: Vec<PathBuf>,
    pub readable_paths: Vec<PathBuf>,
    pub writable_paths: Vec<PathBuf>,
    /// The names in and below these can be listed, also those of denied paths.
    pub listable_paths: Vec<PathBuf>,
    /// Nothing but `writable_paths` can be written.
    pub is_read_only_elsewhere: bool,
}

impl Sandbox {
    /// Returns why Landlock is unavailable, or `None` if it is available.
    pub(crate) fn get_unavailable_reason() -> Option<&'static str> {
        platform::get_unavailable_reason()
    }

    /// Returns `None` if it forbids nothing, because Landlock also stops `sudo` and containers.
    pub(crate) fn into_effective(self) -> Option<Self> {
        (self.closed_root.is_some() || self.is_read_only_elsewhere).then_some(self)
    }

    /// The system's own may be above the closed root, where no entry can be added.
    pub(crate) fn grant_temporary_directory(&mut self, command: &mut Command, directory: &Path) {
        command.env("TMPDIR", directory);
        self.writable_paths.extend(directory.canonicalize());
    }

    /// Runs `spawn` on a new thread, because Landlock permanently restricts a thread and its
    /// children.
    pub(super) fn run_confined<T: Send>(
        &self,
        spawn: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        let confine_and_spawn = || platform::restrict_thread(self).and_then(|()| spawn());
        std::thread::scope(|scope| scope.spawn(confine_and_spawn).join())
            .unwrap_or_else(|_| Err(io::Error::other("the Landlock sandbox could not be applied")))
    }
}

#[cfg(target_os = "linux")]
mod platform {
    use landlock::{
        ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
        RulesetCreatedAttr, RulesetError, path_beneath_rules,
    };

    use super::{Path, PathBuf, Sandbox, io};

    /// The first version that also guards against truncation.
    const VERSION: ABI = ABI::V3;

    fn create_ruleset() -> Result<RulesetCreated, RulesetError> {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict.handle_access(AccessFs::from_all(VERSION))?.create()
    }

    pub(crate) fn get_unavailable_reason() -> Option<&'static str> {
        create_ruleset().err().map(|_| "this kernel does not offer Landlock as of Linux 6.2")
    }

    /// Landlock has only allow rules, so a directory that contains a denied path is replaced by its
    /// other entries. Symlinks are omitted, because one might point to a denied path.
    fn list_allowed_paths(path: &Path, denied: &[&Path]) -> Vec<PathBuf> {
        let denied =
            Vec::from_iter(denied.iter().copied().filter(|denied| denied.starts_with(path)));
        if denied.is_empty() {
            return vec![path.into()];
        }
        let entries =
            path.read_dir().into_iter().flatten().flatten().filter(|_| !denied.contains(&path));
        let real = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
        real.flat_map(|entry| list_allowed_paths(&entry.path(), &denied)).collect()
    }

    pub(crate) fn restrict_thread(sandbox: &Sandbox) -> io::Result<()> {
        let list_rules = |paths: &[PathBuf], access| {
            let allowed = paths.iter().flat_map(|path| {
                let root = sandbox.closed_root.iter().filter(|root| *root != path);
                let denied = sandbox.denied_paths.iter().chain(root).map(PathBuf::as_path);
                list_allowed_paths(path, &Vec::from_iter(denied))
            });
            path_beneath_rules(Vec::from_iter(allowed), access)
        };
        let (read, all) = (AccessFs::from_read(VERSION), AccessFs::from_all(VERSION));
        // The rule for `/` grants the others already.
        let is_needed = |path: &&PathBuf| {
            sandbox.is_read_only_elsewhere
                || sandbox
                    .closed_root
                    .iter()
                    .chain(&sandbox.denied_paths)
                    .any(|closed| path.starts_with(closed))
        };
        let writable_paths =
            Vec::from_iter(sandbox.writable_paths.iter().filter(is_needed).cloned());
        let rules =
            list_rules(&["/".into()], if sandbox.is_read_only_elsewhere { read } else { all })
                .chain(list_rules(&sandbox.readable_paths, read))
                .chain(list_rules(&writable_paths, all))
                .chain(path_beneath_rules(&sandbox.listable_paths, AccessFs::ReadDir));
        let result = create_ruleset().and_then(|ruleset| ruleset.add_rules(rules)?.restrict_self());
        result.map(drop).map_err(io::Error::other)
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use super::{Sandbox, io};

    pub fn get_unavailable_reason() -> Option<&'static str> {
        Some("only Linux has Landlock")
    }

    pub fn restrict_thread(_sandbox: &Sandbox) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
