//! Leases: which worker holds a task on this machine. A lease never changes a phase's state.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FileMode, Store, get_local_path, ignore_not_found};
use crate::diagnostic::{Finding, IoContext, Result};
use crate::ledger::Binding;
use crate::vfs::{Digest, ProjectPath};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LeaseStage {
    Issued,
    Opened,
    Running,
    Submitted,
    Validated,
    /// Refused, with the work kept.
    Repairable,
    /// Refused, because the task is no longer legal.
    Blocked,
    Completed,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub task: String,
    pub worker: String,
    /// Seconds since 1970.
    pub expires: i64,
    pub stage: LeaseStage,
    pub baseline: Baseline,
    /// The hashes of the files put in the workspace or, for a task in place, of the project's
    /// files. `None` until it is opened.
    #[serde(rename = "given")]
    pub initial_hashes: Option<BTreeMap<ProjectPath, Digest>>,
    /// For a task in place: the blob that holds each file as it was when the task was opened.
    pub originals: BTreeMap<ProjectPath, Digest>,
    pub attempts: Vec<Attempt>,
    /// The length of the snapshot index when `initial_hashes` was recorded. Later entries are the
    /// engine's writes.
    #[serde(default)]
    pub index_offset: Option<u64>,
    /// `run` started the worker.
    #[serde(default)]
    pub is_unattended: bool,
    /// The engine runs a command under this lease, which expires when that process exits.
    #[serde(default)]
    pub is_command: bool,
    /// False in a lease of release 0.1.0, whose workspace path does not name the worker.
    #[serde(default)]
    pub has_own_workspace: bool,
    /// For a task in place: the files that were not plain regular files when it was opened.
    #[serde(default)]
    pub modes: BTreeMap<ProjectPath, FileMode>,
    /// For a phase with a `before` gate and a workspace: its outputs when it was first opened.
    #[serde(default)]
    pub output_copies: Option<OutputCopies>,
    /// The id that the task had when its workspace was made, if its route or phase was renamed since.
    #[serde(default)]
    pub original_task: Option<String>,
    /// For a task in place: where git's `HEAD` was when `initial_hashes` was recorded.
    #[serde(default)]
    pub git_position: Option<GitPosition>,
    /// For a task in place that has a git worktree instead of the project.
    #[serde(default)]
    pub worktree: Option<WorktreeState>,
    /// The phase's `in_place` when the task was opened. Release 0.1.0 wrote none.
    #[serde(default)]
    pub was_in_place: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GitPosition {
    pub commit: String,
    pub reflog_length: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct WorktreeState {
    /// The project's path from the top of the worktree: empty, or ending in `/`.
    pub prefix: String,
    /// The hash of each file that the set-up command changed. `None` until it has run.
    pub setup_files: Option<BTreeMap<ProjectPath, Option<Digest>>>,
    /// Files and directories that it lacks, besides the phase's hidden inputs.
    #[serde(default)]
    pub withheld_paths: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OutputCopies {
    pub blobs: BTreeMap<ProjectPath, Digest>,
    /// The length of the snapshot index at that time.
    pub index_offset: u64,
}

/// The project as it was when the task was issued.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Baseline {
    pub reads: Vec<Binding>,
    /// The hash of every output file that existed.
    pub targets: BTreeMap<ProjectPath, Digest>,
    pub recipe: Option<Digest>,
    /// The phase's latest receipt, skip or reopening.
    #[serde(rename = "standing")]
    pub latest_event: Option<Digest>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub at: String,
    pub by: String,
    pub findings: Vec<Finding>,
}

impl Lease {
    /// Value of `expires` that marks a suspended lease: anyone may take the task over.
    pub(crate) const SUSPENDED: i64 = 0;

    pub(crate) fn new(task: String, worker: String, expires: i64, baseline: Baseline) -> Self {
        Self {
            task,
            worker,
            expires,
            baseline,
            stage: LeaseStage::Issued,
            initial_hashes: None,
            originals: BTreeMap::new(),
            attempts: Vec::new(),
            index_offset: None,
            is_unattended: false,
            is_command: false,
            has_own_workspace: true,
            modes: BTreeMap::new(),
            output_copies: None,
            original_task: None,
            git_position: None,
            worktree: None,
            was_in_place: None,
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.initial_hashes.is_some()
    }

    /// Whether its worker edits the project itself. `is_in_place` is from the task's phase.
    pub(crate) fn is_in_project(&self, is_in_place: bool) -> bool {
        self.was_in_place.unwrap_or(is_in_place) && self.worktree.is_none()
    }

    /// Whether the phase's `in_place` was changed to `is_in_place` after the task was opened.
    pub(crate) fn has_other_mode(&self, is_in_place: bool) -> bool {
        self.was_in_place == Some(!is_in_place)
    }

    /// Returns the paths that its refusals named.
    pub(crate) fn list_reported_paths(&self) -> BTreeSet<&str> {
        let findings = self.attempts.iter().flat_map(|attempt| &attempt.findings);
        findings.filter_map(|finding| finding.path.as_deref()).collect()
    }

    pub(crate) fn is_live(&self) -> bool {
        jiff::Timestamp::now().as_second() < self.expires
    }
}

/// Returns a readable file name that is unique to `task`.
pub(super) fn to_file_name(task: &str) -> String {
    let plain =
        task.chars().take(48).map(|c| if c.is_alphanumeric() || c == '_' { c } else { '-' });
    format!("{}-{}", plain.collect::<String>(), Digest::of(task).to_short_hex())
}

fn get_lease_path(task: &str) -> String {
    get_local_path(&format!("leases/{}.json", to_file_name(task)))
}

pub(crate) struct LeaseStore<'a> {
    pub(super) store: &'a Store,
}

impl LeaseStore<'_> {
    pub(crate) fn get(&self, task: &str) -> Result<Option<Lease>> {
        self.read_lease(&get_lease_path(task))
    }

    /// Includes expired leases.
    pub(crate) fn list(&self) -> Result<Vec<Lease>> {
        let paths = self.store.list_json_files(&get_local_path("leases"))?;
        paths.iter().filter_map(|path| self.read_lease(path).transpose()).collect()
    }

    fn read_lease(&self, path: &str) -> Result<Option<Lease>> {
        let fix = "delete the file and open the task again; the work in its workspace is kept";
        let mut lease: Option<Lease> = self.store.read_json(path, fix)?;
        if let Some(lease) = lease.as_mut().filter(|lease| lease.is_command)
            && !self.store.run_log().is_command_running(&lease.task)?
        {
            lease.expires = Lease::SUSPENDED;
        }
        Ok(lease)
    }

    pub(crate) fn put(&self, lease: &Lease) -> Result<()> {
        self.store.write_json(&get_lease_path(&lease.task), lease)
    }

    pub(crate) fn remove(&self, task: &str) -> Result<()> {
        ignore_not_found(self.store.dir().remove_file(get_lease_path(task)))
            .map(drop)
            .with_io_context("remove", get_lease_path(task))
    }
}
