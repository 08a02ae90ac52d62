//! Whether an agent that is about to stop has open work that it can finish by itself.

use std::path::Path;

use crate::diagnostic::{Error, Finding, Result, code};
use crate::engine::command::complete::check_task;
use crate::engine::{Options, Project};
use crate::store::{Lease, Store};
use crate::transition::Actor;
use crate::vfs::{Digest, to_nfc};

/// No change to the outputs clears these.
const UNFIXABLE_CODES: &[&str] = &[
    code::TASK_NOT_LEGAL,
    code::PERSON_REQUIRED,
    code::NOT_INDEPENDENT,
    code::WRITER_SESSION_MISSING,
    code::ROUNDS_EXHAUSTED,
    code::FORMAL_FILE_CHANGED,
    code::LEDGER_DAMAGED,
    code::SUBJECT_MISSING,
];

/// One conversation with an agent, in one project.
pub(crate) struct AgentSession<'a> {
    root: &'a Path,
    id: &'a str,
    store: Store,
}

#[derive(Clone, Debug)]
pub(crate) struct UnfinishedTask {
    pub task: String,
    pub worker: String,
    /// Why it would be refused. Empty: it only needs completing.
    pub findings: Vec<Finding>,
}

impl<'a> AgentSession<'a> {
    pub(crate) fn new(root: &'a Path, id: &'a str) -> Result<Self> {
        Ok(Self { root, id, store: Store::open(root)? })
    }

    /// Records that this session is about to work on `task`, or on whichever the engine chooses.
    pub(crate) fn record_claim(&self, worker: &str, task: Option<&str>) -> Result<()> {
        if task.is_none() {
            self.store.claimants().remove_released()?;
        }
        let mut claimant =
            self.store.claimants().get(worker.trim(), task.map(to_nfc).as_deref())?;
        if claimant.session.replace(self.id.into()).as_deref() == Some(self.id) {
            return Ok(());
        }
        self.store.claimants().put(&claimant)
    }

    /// Returns an open task that the agent can repair, and whose failure has not blocked a stop
    /// yet. A task with no recorded session belongs to it if the worker is one of `names`.
    pub(crate) fn find_unfinished_task(&self, names: &[&str]) -> Result<Option<UnfinishedTask>> {
        let mut leases = Vec::new();
        for lease in self.store.leases().list()? {
            if lease.is_live() && lease.is_open() && self.owns_lease(&lease, names)? {
                leases.push(lease);
            }
        }
        if leases.is_empty() {
            return Ok(None);
        }
        leases.sort_by(|a, b| crate::vfs::compare_naturally(&a.task, &b.task));
        let project = match Project::open(&Options::at(self.root)) {
            Err(Error::Invalid(_)) => return Ok(None),
            other => other?,
        };
        for lease in leases {
            let Some(findings) = list_repairs(&project, &lease)? else { continue };
            let failure = self.hash_failure(&lease, &findings);
            let mut claimant = self.store.claimants().get(&lease.worker, Some(&lease.task))?;
            if !claimant.held_for.contains(&failure) {
                claimant.held_for.push(failure);
                self.store.claimants().put(&claimant)?;
                return Ok(Some(UnfinishedTask {
                    task: lease.task,
                    worker: lease.worker,
                    findings,
                }));
            }
        }
        Ok(None)
    }

    fn owns_lease(&self, lease: &Lease, names: &[&str]) -> Result<bool> {
        let get_session =
            |task| self.store.claimants().get(&lease.worker, task).map(|claimant| claimant.session);
        Ok(match get_session(Some(&lease.task))?.or(get_session(None)?) {
            Some(session) => session == self.id,
            None => names.contains(&lease.worker.as_str()),
        })
    }

    /// Ignores messages: "3 words are too few" and "4 words are too few" are one failure.
    fn hash_failure(&self, lease: &Lease, findings: &[Finding]) -> Digest {
        let causes: std::collections::BTreeSet<_> =
            findings.iter().map(|finding| (&finding.code, &finding.path)).collect();
        Digest::of(format!("{:?}", (self.id, lease.baseline.latest_event, causes)))
    }
}

/// Returns what the worker must fix before the task completes, or `None` if the worker cannot.
fn list_repairs(project: &Project, lease: &Lease) -> Result<Option<Vec<Finding>>> {
    let mut findings = match project
        .write(&Actor::agent(&lease.worker), |transaction| check_task(transaction, &lease.task))
    {
        Ok(()) => return Ok(Some(Vec::new())),
        Err(Error::Refused(findings)) => findings,
        // The rules no longer know the task.
        Err(Error::Invalid(_)) => return Ok(None),
        Err(error) => return Err(error),
    };
    findings.retain(|finding| finding.is_error() && finding.code != code::PREFLIGHT_FAILED);
    let codes = || findings.iter().map(|finding| finding.code.as_str());
    let is_unfixable = codes().any(|found| UNFIXABLE_CODES.contains(&found))
        || codes().all(|found| [code::GATE_ERROR, code::PROJECT_LOCKED].contains(&found));
    Ok((!is_unfixable).then_some(findings))
}
