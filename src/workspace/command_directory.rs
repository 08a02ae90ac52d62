//! Where a gate's command finds the proposed result, with the hidden inputs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::dependencies::link_dependencies;
use super::in_place::list_changed_paths;
use super::manifest::list_tracked_paths;
use super::tool_configuration::list_configuration_paths;
use super::worktree::{copy_file, open_worktree, replace_content};
use crate::Result;
use crate::derive::SubjectContext;
use crate::rules::{PhaseId, config};
use crate::store::{FileMode, Store};
use crate::vfs::{Bytes, Kind, ProjectPath, Tree, View};

pub(crate) enum CommandDirectory {
    /// The project holds the result already. For open work in it: the files that the worker changed.
    Project(Option<HashSet<ProjectPath>>),
    /// With the hidden inputs, which it has only while the command runs.
    Worktree(Store, Vec<ProjectPath>),
    /// A temporary directory with the phase's files, those that the argv names, and the project's
    /// configuration.
    Scratch { declared: BTreeMap<ProjectPath, Bytes>, named: BTreeMap<ProjectPath, Bytes> },
}

impl CommandDirectory {
    /// `context` shows the proposed result.
    pub(crate) fn select(
        store: &Store,
        context: &SubjectContext,
        phase: PhaseId,
        argv: &[String],
    ) -> Result<Self> {
        let (rules, view) = (&context.route.phases[phase], &*context.deriver.view);
        let list_paths = |artifacts: &mut dyn Iterator<Item = _>| -> Result<Vec<ProjectPath>> {
            let files = artifacts
                .map(|artifact| context.get_files(artifact))
                .collect::<Result<Vec<_>, _>>()?;
            Ok(files
                .iter()
                .flat_map(|files| files.list_existing())
                .map(|member| member.path.clone())
                .collect())
        };
        let lease = store.leases().get(&context.task_id(phase))?;
        let writes = context.deriver.proposal.iter().flat_map(|proposal| &proposal.writes);
        let is_applied = writes
            .into_iter()
            .all(|write| view.hash_entry(&write.path) == store.view().hash_entry(&write.path));
        if let Some(worktree) = lease
            .as_ref()
            .filter(|_| !is_applied)
            .map_or(Ok(None), |lease| open_worktree(store, lease))?
        {
            return Ok(Self::Worktree(worktree, list_paths(&mut rules.hidden.iter().copied())?));
        }
        if is_applied {
            let lease = lease.filter(|lease| {
                lease.is_open() && !lease.is_command && lease.is_in_project(rules.in_place)
            });
            return Ok(Self::Project(
                lease.map(|lease| list_changed_paths(store, context, phase, &lease)).transpose()?,
            ));
        }
        // A script or a configuration file that the argv names is needed too.
        let named = argv
            .iter()
            .flat_map(|word| [word.as_str(), word.split_once('=').unwrap_or_default().1])
            .filter_map(|word| ProjectPath::new(word).ok());
        // Without its own, a tool would find the project's configuration, and check the old files.
        let is_subject_file = |path: &ProjectPath| {
            let mut artifacts =
                context.deriver.rules.routes.iter().flat_map(|route| &route.artifacts);
            artifacts.any(|artifact| artifact.is_per_subject && artifact.globs.is_match(path))
        };
        let configuration = list_configuration_paths(context.deriver.rules, view)
            .into_iter()
            .filter(|path| **path != *config::FILE && !is_subject_file(path));
        let read_file = |path: ProjectPath| Some((path.clone(), view.read_bytes(&path)?));
        Ok(Self::Scratch {
            declared: list_paths(&mut rules.artifacts())?
                .into_iter()
                .filter_map(read_file)
                .collect(),
            named: named.chain(configuration).filter_map(read_file).collect(),
        })
    }

    pub(crate) fn take_worker_paths(&mut self) -> Option<HashSet<ProjectPath>> {
        if let Self::Project(paths) = self { paths.take() } else { None }
    }

    /// Calls `run` with the directory, and then removes what was put there for it. A temporary
    /// directory gets links to the project's `dependencies`.
    pub(crate) fn enter<T>(
        self,
        store: &Store,
        dependencies: &[String],
        run: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let root = store.get_root();
        match self {
            Self::Project(_) => run(root),
            Self::Scratch { declared, named } => {
                let scratch = store.create_scratch()?;
                let directory = root.join(&scratch.path);
                let put_file = |(path, bytes): (&ProjectPath, &Bytes)| -> Result<()> {
                    scratch.put(path, bytes)?;
                    if store.get_file_mode(path) == Some(FileMode::Executable) {
                        store.set_executable(&crate::vfs::join(&scratch.path, path))?;
                    }
                    Ok(())
                };
                declared.iter().try_for_each(put_file)?;
                link_dependencies(root, &directory, dependencies)?;
                named
                    .iter()
                    .filter(|(path, _)| !directory.join(&***path).exists())
                    .try_for_each(put_file)?;
                let result = run(&directory);
                scratch.discard().and(result)
            }
            Self::Worktree(worktree, hidden) => run_in_worktree(store, &worktree, &hidden, run),
        }
    }
}

/// Afterwards the worktree has no file that `run` created. With `hidden` inputs it has nothing that
/// `run` wrote, since bytecode or a build product can give one away.
fn run_in_worktree<T>(
    store: &Store,
    worktree: &Store,
    hidden: &[ProjectPath],
    run: impl FnOnce(&Path) -> Result<T>,
) -> Result<T> {
    let (view, directory) = (worktree.view(), worktree.as_workspace());
    let list_files = |view: &dyn View| -> Result<Vec<String>> {
        if hidden.is_empty() {
            return Ok(list_tracked_paths(view)?.iter().map(ProjectPath::to_string).collect());
        }
        let entries = Tree::list(view, "", |path, _| path == ".git").entries.into_iter();
        Ok(entries.filter(|(_, kind)| *kind != Kind::Directory).map(|(path, _)| path).collect())
    };
    let get_version = |path: &str| {
        let metadata = worktree
            .get_root()
            .join(path)
            .symlink_metadata()
            .ok()
            .filter(|_| !hidden.is_empty())?;
        Some((metadata.len(), metadata.modified().ok()?))
    };
    let versions: HashMap<_, _> =
        list_files(&*view)?.into_iter().map(|path| (path.clone(), get_version(&path))).collect();
    let sources: HashMap<_, _> = if hidden.is_empty() {
        HashMap::new()
    } else {
        list_tracked_paths(&*view)?
            .iter()
            .filter_map(|path| Some((path.to_string(), view.read_bytes(path)?)))
            .collect()
    };
    // A cache beside a hidden file would give it away, so a new directory goes whole.
    let find_new_directory = |path: &ProjectPath| {
        let mut above = path.match_indices('/').map(|(end, _)| &path[..end]);
        above.find(|above| view.probe(above).0.is_none()).map(String::from)
    };
    let new_directories: HashSet<_> = hidden.iter().filter_map(find_new_directory).collect();
    hidden.iter().try_for_each(|path| copy_file(store, worktree, path))?;
    let result = run(worktree.get_root());
    new_directories.iter().try_for_each(|path| directory.remove_directory(path))?;
    hidden.iter().try_for_each(|path| directory.remove(path))?;
    for path in list_files(&*Store::open(worktree.get_root())?.view())? {
        if versions.get(&path) != Some(&get_version(&path)) {
            sources.get(&path).map_or_else(
                || directory.remove(&path),
                |bytes| replace_content(worktree, &path, bytes),
            )?;
        }
    }
    result
}
