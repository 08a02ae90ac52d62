//! The one check that every write passes.
//!
//! Only [`authorize`] creates an [`Authorized`], only an `Authorized` builds a [`super::Change`], and
//! only a `Change` can be committed. Both borrow the locked state, so neither outlives the lock.

use std::marker::PhantomData;
use std::ops::Deref;

use super::baseline::check_baseline;
use super::contract::check_approver;
use super::intent::{ActorRule, LeaseRule, LegalityRule, TaskPolicy};
use super::legality::check_legality;
use super::{Actor, ProjectIntent, TaskIntent, check_worker_eligible};
use crate::derive::CommandSource;
use crate::derive::{SubjectContext, SubjectState, compute_card_id, requires_person};
use crate::diagnostic::{NextAction, code};
use crate::ledger::{Attribution, Signer, format_current_time};
use crate::rules::PhaseId;
use crate::store::{Lease, LeaseStage};
use crate::{Error, Result};
use std::sync::Arc;

/// The project as a writer sees it while it holds the project lock.
pub(crate) trait LockedState {
    fn get_actor(&self) -> &Actor;
    /// Returns whether this process was started by `run`, as an agent or by one.
    fn is_unattended(&self) -> bool;
    /// Returns whether the rule files differ from the rules that this state was derived with.
    fn have_rules_changed(&self) -> bool;
    /// Returns `None` if the project has no signers.
    fn get_signer(&self) -> Result<Option<Signer>>;
    /// Returns `None` if this write can run no gate's command.
    fn get_command_source(&self) -> Option<Arc<dyn CommandSource>>;
    fn get_lease(&self, task: &str) -> Result<Option<Lease>>;
    /// Applies the order among subjects to `context`.
    fn get_subject_state(&self, context: &SubjectContext) -> SubjectState;
}

/// Proof that a request passed [`authorize`]. It dereferences to what the check established.
pub(crate) struct Authorized<'t, Grant> {
    grant: Grant,
    pub(super) attribution: Attribution,
    pub(super) commands: Option<Arc<dyn CommandSource>>,
    lock: PhantomData<&'t ()>,
}

pub(crate) type AuthorizedTask<'t> = Authorized<'t, TaskGrant<'t>>;

impl<Grant> Deref for Authorized<'_, Grant> {
    type Target = Grant;

    fn deref(&self) -> &Grant {
        &self.grant
    }
}

pub(crate) trait Request {
    type Grant;
    fn check(self, state: &dyn LockedState) -> Result<Self::Grant>;
}

pub(crate) fn authorize<R: Request>(
    state: &dyn LockedState,
    request: R,
) -> Result<Authorized<'_, R::Grant>> {
    let attribution = Attribution {
        by: state.get_actor().name.clone(),
        at: format_current_time(),
        signer: state.get_signer()?,
    };
    Ok(Authorized {
        grant: request.check(state)?,
        attribution,
        commands: state.get_command_source(),
        lock: PhantomData,
    })
}

pub(crate) struct TaskRequest<'t> {
    /// The subject as it was before the task changed anything.
    pub context: &'t SubjectContext<'t>,
    pub phase: PhaseId,
    pub intent: TaskIntent<'t>,
}

pub(crate) struct TaskGrant<'t> {
    pub context: &'t SubjectContext<'t>,
    pub phase: PhaseId,
    pub intent: TaskIntent<'t>,
    pub state: SubjectState,
    /// The task's lease, which may have expired, unless the intent ignores leases.
    pub lease: Option<Lease>,
}

impl<'t> Request for TaskRequest<'t> {
    type Grant = TaskGrant<'t>;

    fn check(self, locked: &dyn LockedState) -> Result<TaskGrant<'t>> {
        let Self { context, phase, intent } = self;
        let (policy, actor, task): (TaskPolicy, _, _) =
            (intent.get_policy(), locked.get_actor(), context.task_id(phase));
        check_actor(locked, policy.actor)?;
        // A claim records nothing, and lets an agent in place undo its own change to the rules.
        if intent != TaskIntent::ClaimWork {
            check_rules(locked)?;
        }

        let lease = match policy.lease {
            LeaseRule::Ignored => None,
            LeaseRule::Free => locked.get_lease(&task)?,
            LeaseRule::Held => {
                let lease = require_own_lease(locked, &task)?;
                check_baseline(context, phase, &lease)?;
                Some(lease)
            }
        };

        let state = match policy.legality {
            LegalityRule::AnyState if intent != TaskIntent::AcceptFormalFiles => {
                context.derived().into()
            }
            _ => locked.get_subject_state(context),
        };
        let is_open_by_actor =
            lease.as_ref().is_some_and(|lease| lease.worker == actor.name && lease.is_open());
        check_legality(context, phase, &state, policy.legality, is_open_by_actor)?;
        let (rules, phase_state) = (&context.route.phases[phase], state.phases[phase]);

        if let TaskIntent::Decide { card: Some(card) } = intent
            && card != compute_card_id(context, phase)?
        {
            let fix = format!(
                "read the new one with `{}`",
                context.format_task_command("explain", phase)
            );
            return Err(Error::refused(
                code::CARD_VOID,
                "that card was answered, or its content has changed",
                fix,
            ));
        }
        if intent == TaskIntent::Skip && requires_person(rules, phase_state) {
            actor.require_person(&format!("skip `{task}`"))?;
            check_approver(context, phase, &actor.name)?;
        }
        if intent == TaskIntent::DecideByProxy && rules.get_quorum().is_some() {
            check_approver(context, phase, "the proxy policy")?;
        }
        // Deciding after the last round is not doing the phase's work.
        if policy.checks_eligibility && !phase_state.is_exhausted {
            let mut result = check_worker_eligible(context, phase, &actor.name, actor.is_agent);
            if let (Err(Error::Refused(findings)), true) = (&mut result, is_open_by_actor) {
                let cancel = NextAction::Cancel { task: &task, worker: &actor.name };
                findings[0].fix = format!("run `{cancel}`; then {}", findings[0].fix);
            }
            result?;
        }
        if let (LeaseRule::Free, Some(lease)) = (policy.lease, &lease)
            && lease.is_live()
            && (lease.is_command
                || (lease.worker != actor.name && !is_lease_spent(context, phase, lease)))
        {
            return Err(report_holder(lease));
        }
        Ok(TaskGrant { context, phase, intent, state, lease })
    }
}

impl Request for ProjectIntent {
    type Grant = Self;

    fn check(self, locked: &dyn LockedState) -> Result<Self> {
        check_actor(locked, self.get_actor_rule())?;
        check_rules(locked).map(|()| self)
    }
}

/// A request to change or give up the actor's own open work. It records nothing as done, so the
/// task need not be legal, or even exist in the rules.
pub(crate) struct LeaseRequest<'a> {
    pub task: &'a str,
}

impl Request for LeaseRequest<'_> {
    type Grant = Lease;

    fn check(self, locked: &dyn LockedState) -> Result<Lease> {
        check_actor(locked, ActorRule::NotUnattended)?;
        match require_own_lease(locked, self.task)? {
            lease if lease.is_command && lease.is_live() => Err(report_holder(&lease)),
            lease => Ok(lease),
        }
    }
}

fn check_actor(locked: &dyn LockedState, rule: ActorRule) -> Result<()> {
    match rule {
        ActorRule::Person(action) => locked.get_actor().require_person(action),
        ActorRule::NotUnattended if locked.is_unattended() => Err(Error::refused(
            code::NOT_ALLOWED,
            "the run that started you claims the tasks, and submits your work",
            "write your outputs and stop; any findings come back to you",
        )),
        ActorRule::NotUnattended | ActorRule::Anyone => Ok(()),
    }
}

fn check_rules(locked: &dyn LockedState) -> Result<()> {
    if !locked.have_rules_changed() {
        return Ok(());
    }
    let message = "the rules or `gatefold.toml` changed after this command loaded them";
    Err(Error::refused(
        code::RULES_CHANGED,
        message,
        "check that the change is intended, then run the command again",
    ))
}

/// An expired holder keeps the task until another worker takes it over.
fn require_own_lease(locked: &dyn LockedState, task: &str) -> Result<Lease> {
    let worker = &locked.get_actor().name;
    match locked.get_lease(task)? {
        Some(lease) if lease.worker == *worker => Ok(lease),
        Some(lease) => Err(report_holder(&lease)),
        None => Err(report_not_open(task, worker)),
    }
}

/// Returns whether the lease's work is already committed, which a crash after the commit causes.
pub(crate) fn is_lease_spent(context: &SubjectContext, phase: PhaseId, lease: &Lease) -> bool {
    lease.stage == LeaseStage::Validated
        && context.history().get_receipt(phase).is_some_and(|entry| {
            Some(entry.event.hash) != lease.baseline.latest_event && entry.event.by == lease.worker
        })
}

fn report_holder(Lease { task, worker, is_command, .. }: &Lease) -> Error {
    let (message, fix) = if *is_command {
        (format!("{worker} is running the command of `{task}`"), "wait until it finishes".into())
    } else {
        let cancel = NextAction::Cancel { task, worker };
        (
            format!("{worker} holds `{task}`"),
            format!("take another task; or, if {worker} has stopped, run `{cancel}`"),
        )
    };
    Error::refused(code::TASK_HELD, message, fix)
}

pub(crate) fn report_not_open(task: &str, worker: &str) -> Error {
    let fix = format!(
        "run `{}`, and work in its workspace",
        NextAction::Open { task, worker: Some(worker) }
    );
    Error::refused(code::TASK_NOT_OPEN, format!("`{task}` is not open"), fix)
}
