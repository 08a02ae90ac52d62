//! What a write is for, and the preconditions that this implies. [`super::authorize`] checks them.

use crate::ledger::Via;
use crate::rules::TaskKind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TaskIntent<'a> {
    /// Take or renew the lease on a work task.
    ClaimWork,
    CompleteWork,
    /// Complete a task of this kind from given files, with no lease.
    SubmitFiles(TaskKind),
    RunAction,
    ClaimCommand,
    CompleteCommand,
    /// `card` is the id of the card that the person read.
    Decide {
        card: Option<&'a str>,
    },
    DecideByProxy,
    Adopt,
    /// Take changed formal files as they are.
    AcceptFormalFiles,
    Skip,
    Reopen,
    Waive,
    /// Record that the worker's `complete` was refused.
    RecordRefusal,
    /// Run the commands of the gates on the files as they are.
    RunChecks,
}

/// A write that is not about one task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ProjectIntent {
    Advance,
    AdoptAll,
    Amend,
    AnswerBatch,
    Start,
    RecordPlan,
    Rename,
    Retire,
    Repair,
    Restore,
}

pub(super) enum ActorRule {
    Anyone,
    /// Not an agent that `run` started. The run claims and completes its tasks for it.
    NotUnattended,
    /// Completes the message "only a person may …".
    Person(&'static str),
}

pub(super) enum LegalityRule {
    /// The transition checks the state that it needs.
    AnyState,
    /// Legal across subjects, and of this kind.
    Legal(TaskKind),
    /// Legal work, or work in place that the worker has already opened.
    Claimable,
    /// Legal work, or work that is done by its files alone.
    Adoptable,
    /// Legal, or blocked by an input that skipping makes unnecessary.
    Skippable,
    /// Legal, whatever its kind.
    Checkable,
}

pub(super) enum LeaseRule {
    Ignored,
    /// No other worker holds the task, and its command is not running.
    Free,
    /// The worker holds the task, and its baseline still matches the project.
    Held,
}

pub(super) struct TaskPolicy {
    pub actor: ActorRule,
    pub legality: LegalityRule,
    pub lease: LeaseRule,
    /// Whether `who`, `approvers` and `independent_of` apply.
    pub checks_eligibility: bool,
}

impl TaskIntent<'_> {
    pub(super) fn get_policy(self) -> TaskPolicy {
        use ActorRule::{NotUnattended, Person};
        use LeaseRule::{Free, Held, Ignored};
        use LegalityRule::{Adoptable, AnyState, Checkable, Claimable, Legal, Skippable};
        use TaskKind::{Action, Command, Decision, Work};

        let (actor, legality, lease, checks_eligibility) = match self {
            Self::ClaimWork => (NotUnattended, Claimable, Free, true),
            Self::CompleteWork => (NotUnattended, Legal(Work), Held, true),
            Self::SubmitFiles(kind) => (NotUnattended, Legal(kind), Free, true),
            Self::RunAction => (NotUnattended, Legal(Action), Free, true),
            Self::ClaimCommand => (NotUnattended, Legal(Command), Free, true),
            Self::CompleteCommand => (NotUnattended, Legal(Command), Held, true),
            Self::Decide { .. } => (Person("decide"), Legal(Decision), Ignored, true),
            Self::DecideByProxy => (NotUnattended, Legal(Decision), Ignored, false),
            Self::Adopt => (Person("adopt files"), Adoptable, Free, true),
            Self::AcceptFormalFiles => (Person("adopt files"), AnyState, Free, false),
            Self::Skip => (NotUnattended, Skippable, Free, false),
            Self::Reopen => (Person("reopen a task"), AnyState, Ignored, false),
            Self::Waive => (Person("waive a gate"), AnyState, Ignored, false),
            Self::RecordRefusal => (NotUnattended, AnyState, Free, false),
            Self::RunChecks => (NotUnattended, Checkable, Free, false),
        };
        TaskPolicy { actor, legality, lease, checks_eligibility }
    }

    /// Returns how a receipt records this intent, or `None` if it gives no receipt.
    pub(super) fn get_via(self) -> Option<Via> {
        match self {
            Self::CompleteWork | Self::SubmitFiles(_) | Self::Decide { .. } => Some(Via::Worker),
            Self::RunAction | Self::CompleteCommand => Some(Via::Engine),
            Self::DecideByProxy => Some(Via::Proxy),
            Self::Adopt | Self::AcceptFormalFiles => Some(Via::Adoption),
            Self::ClaimWork
            | Self::ClaimCommand
            | Self::Skip
            | Self::Reopen
            | Self::Waive
            | Self::RunChecks
            | Self::RecordRefusal => None,
        }
    }
}

impl ProjectIntent {
    pub(super) fn get_actor_rule(self) -> ActorRule {
        match self {
            Self::RecordPlan => ActorRule::Anyone,
            Self::Advance | Self::Start => ActorRule::NotUnattended,
            Self::AdoptAll => ActorRule::Person("adopt files"),
            Self::Amend => ActorRule::Person("amend finished work"),
            Self::AnswerBatch => ActorRule::Person("decide"),
            Self::Rename => ActorRule::Person("rename a subject"),
            Self::Retire => ActorRule::Person("retire a subject"),
            Self::Repair => ActorRule::Person("repair a ledger"),
            Self::Restore => ActorRule::Person("restore a file"),
        }
    }
}
