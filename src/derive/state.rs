//! The result of deriving a subject.

use std::collections::HashMap;
use std::sync::Arc;

use oxc_index::{IndexSlice, IndexVec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FormalTarget, FormalWrite};
use crate::diagnostic::Finding;
use crate::rules::{ArtifactId, PhaseId};
use crate::vfs::ProjectPath;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Waiting,
    Skipped,
    Ready,
    Stale,
    Blocked,
    Done,
}

impl State {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Skipped)
    }

    pub fn is_legal(self) -> bool {
        matches!(self, Self::Ready | Self::Stale)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Skipped => "skipped",
            Self::Ready => "ready",
            Self::Stale => "stale",
            Self::Blocked => "blocked",
            Self::Done => "done",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PhaseState {
    pub state: State,
    /// Sealed or damaged, so that nothing it waits for can change its state.
    pub is_final: bool,
    /// Out of rounds: a person must decide.
    pub is_exhausted: bool,
    /// Stale because work was sent back or reopened, and not because a file changed outside the
    /// engine.
    pub is_rework: bool,
    /// Blocked by a gate's error, which other output might avoid.
    pub is_openable: bool,
    /// It would be done if the commands of its gates had passed on this content.
    pub awaits_command: bool,
    pub has_receipt: bool,
    pub has_findings: bool,
    /// Finished, with a finding that `next` and `verify` show all the same.
    pub has_notice: bool,
}

pub(crate) type PhaseStates = IndexSlice<PhaseId, [PhaseState]>;

impl PhaseState {
    /// The state of every phase of a retired subject.
    pub(crate) const RETIRED: Self = Self { is_final: true, ..Self::new(State::Skipped) };

    /// Returns the state of this phase once it waits for another subject.
    pub(crate) fn into_waiting(self) -> Self {
        Self { has_receipt: self.has_receipt, ..Self::new(State::Waiting) }
    }

    /// Returns the state of this phase once something outside its subject blocks it.
    pub(crate) fn into_blocked(self) -> Self {
        Self { is_final: true, has_receipt: self.has_receipt, ..Self::new(State::Blocked) }
    }

    /// Returns whether the order among subjects can still change this state.
    pub(crate) fn is_provisional(self) -> bool {
        !self.is_final && self.state != State::Waiting
    }

    pub(crate) const fn new(state: State) -> Self {
        Self {
            state,
            is_final: false,
            is_exhausted: false,
            is_rework: false,
            is_openable: false,
            awaits_command: false,
            has_receipt: false,
            has_findings: false,
            has_notice: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wait {
    pub phase: PhaseId,
    pub target: WaitTarget,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum WaitTarget {
    /// A task of another subject that this phase sent back.
    Task(String),
    /// A subject of the same route, which every phase waits for.
    Sibling(String),
    /// The task that writes this file or, with no path, this glob.
    File {
        artifact: ArtifactId,
        path: Option<String>,
        /// It is required and absent.
        is_missing: bool,
        /// The phase is bound to it. Otherwise the phase waits only if it is missing or damaged.
        is_bound: bool,
    },
}

/// The part of a subject's state that ordering needs. It is small, and cached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SubjectSummary {
    pub phases: IndexVec<PhaseId, PhaseState>,
    pub waits: Vec<Wait>,
    pub formal_targets: Vec<FormalTarget>,
    pub formal_writes: Vec<FormalWrite>,
    /// For a ledger that is a sync tool's conflict copy: the subject whose history it holds.
    pub copy_of: Option<String>,
}

impl SubjectSummary {
    /// Returns whether other subjects matter to this one beyond `needs` and `serial`.
    pub(crate) fn depends_on_others(&self) -> bool {
        !(self.waits.is_empty() && self.formal_targets.is_empty() && self.formal_writes.is_empty())
    }
}

/// One subject's phases with the order among subjects applied.
#[derive(Clone, Debug)]
pub(crate) struct SubjectState {
    pub phases: IndexVec<PhaseId, PhaseState>,
    pub findings: IndexVec<PhaseId, Vec<Finding>>,
    /// The last writes of the formal files that subjects share.
    pub last_writes: Arc<HashMap<ProjectPath, Vec<FormalWrite>>>,
    /// The phases that must wait for another subject, whatever their own state is.
    pub ordered_after_others: Vec<PhaseId>,
}

impl SubjectState {
    /// Returns the writes to a formal file that no other write follows. More than one is a fork.
    /// `own_writes` are the subject's writes to files that it does not share.
    pub(crate) fn list_last_writes<'a>(
        &'a self,
        path: &ProjectPath,
        own_writes: &'a [FormalWrite],
    ) -> Vec<&'a FormalWrite> {
        match self.last_writes.get(path) {
            Some(last_writes) => last_writes.iter().collect(),
            None => super::formal::find_last_writes(
                own_writes.iter().filter(|write| write.path == *path),
            ),
        }
    }
}

impl From<&DerivedSubject> for SubjectState {
    fn from(derived: &DerivedSubject) -> Self {
        Self {
            phases: derived.summary.phases.clone(),
            findings: derived.findings.clone(),
            last_writes: Arc::default(),
            ordered_after_others: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct DerivedSubject {
    pub summary: SubjectSummary,
    pub findings: IndexVec<PhaseId, Vec<Finding>>,
}

impl From<SubjectSummary> for DerivedSubject {
    fn from(summary: SubjectSummary) -> Self {
        Self { summary, findings: IndexVec::new() }
    }
}
