//! What a merge or a pull brought into the project while a task was open in place.

use std::collections::HashSet;

use crate::store::{GitPosition, Store};
use crate::vfs::{Bytes, Digest, Git, ObjectStore, ProjectPath, View};

pub(super) struct MergedFile {
    pub path: ProjectPath,
    /// Its hash in the commit that the task began on.
    pub old_hash: Option<Digest>,
    pub bytes: Option<Bytes>,
}

/// Returns each entry's commit and subject, latest first. A repository with no commit has none.
fn read_reflog(git: &Git) -> Vec<(String, String)> {
    let listing =
        git.run(&["log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--"]).unwrap_or_default();
    listing
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(commit, subject)| (commit.into(), subject.into()))
        .collect()
}

pub(super) fn find_git_position(store: &Store) -> Option<GitPosition> {
    let reflog = read_reflog(&Git::discover(store.get_root())?);
    Some(GitPosition { commit: reflog.first()?.0.clone(), reflog_length: reflog.len() })
}

/// Whether a reflog entry moved `HEAD` to a commit that existed already.
fn is_move(subject: &str) -> bool {
    let (action, detail) = subject.split_once(": ").unwrap_or((subject, ""));
    ["checkout", "reset"].contains(&action)
        || ["(start)", "(finish)", "(abort)"].iter().any(|step| action.ends_with(step))
        || ((action.starts_with("merge") || action.starts_with("pull")) && detail == "Fast-forward")
}

/// Returns the latest commits that arrived since `since`, without those that build on one made here.
fn list_foreign_tips(git: &Git, since: &GitPosition) -> Option<Vec<String>> {
    let (reflog, merge_head) = (read_reflog(git), git.resolve_commit("MERGE_HEAD"));
    let entries = &reflog[..reflog.len().checked_sub(since.reflog_length)?];
    (!entries.is_empty() || merge_head.is_some()).then_some(())?;
    let mut own: HashSet<&str> = entries
        .iter()
        .filter(|(_, subject)| !is_move(subject))
        .map(|(commit, _)| commit.as_str())
        .collect();
    let (exclusion, mut tips) = (format!("^{}", since.commit), Vec::<&str>::new());
    let revisions = Vec::from_iter(["HEAD", &exclusion].into_iter().chain(merge_head.as_deref()));
    let listing = git
        .run(
            &[&["rev-list", "--parents", "--topo-order", "--reverse"], &revisions[..], &["--"]]
                .concat(),
        )
        .ok()?;
    for line in listing.lines() {
        let commits = Vec::from_iter(line.split(' '));
        if commits.iter().any(|commit| own.contains(commit)) {
            own.insert(commits[0]);
        } else {
            tips.retain(|tip| !commits.contains(tip));
            tips.push(commits[0]);
        }
    }
    Some(tips.into_iter().map(String::from).collect())
}

/// What git cannot account for stays the worker's change, so every failure gives no files.
pub(super) fn list_merged_files(store: &Store, since: &GitPosition) -> Option<Vec<MergedFile>> {
    let git = Git::discover(store.get_root())?;
    let (mut commit, tips) = (since.commit.clone(), list_foreign_tips(&git, since)?);
    for tip in &tips {
        let tree = git.merge_commits(&commit, tip).ok()?;
        commit = git
            .run(
                &[
                    &super::worktree::IDENTITY[..],
                    &[
                        "commit-tree",
                        "--no-gpg-sign",
                        "-m",
                        "merge",
                        "-p",
                        &commit,
                        "-p",
                        tip,
                        &tree,
                    ],
                ]
                .concat(),
            )
            .ok()?;
    }
    tips.first()?;
    let paths = git
        .run(&["diff-tree", "-r", "-z", "--name-only", "--relative", &since.commit, &commit])
        .ok()?;
    let objects = ObjectStore::open(git).ok()?;
    let (old, new) = (objects.open_tree(&since.commit).ok()?, objects.open_tree(&commit).ok()?);
    let to_file = |path: &str| {
        let path = ProjectPath::new(path).ok().filter(|path| !path.starts_with(".gatefold/"))?;
        let bytes = new.try_read(&path).ok()?;
        let has_conflict = bytes
            .as_ref()
            .and_then(|bytes| crate::text::decode(bytes))
            .is_some_and(|text| crate::text::find_conflict_marker(&text).is_some());
        (!has_conflict).then(|| MergedFile { old_hash: old.hash_entry(&path), path, bytes })
    };
    Some(paths.split_terminator('\0').filter_map(to_file).collect())
}
