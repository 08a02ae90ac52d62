//! Moving a task without doing its work: `skip`, `reopen` and `waive`.

use super::require_reason;
use crate::engine::{Done, Transaction};
use crate::rules::Job;
use crate::store::Lease;
use crate::transition::{TaskIntent, run_action};
use crate::workspace::collect_work;
use crate::{Result, transition};

pub(crate) fn skip_task(transaction: &Transaction, name: &str, reason: &str) -> Result<Done> {
    require_reason(reason, "--reason")?;
    let (context, phase) = transaction.load_task(name)?;
    let task = transaction.authorize_task(&context, phase, TaskIntent::Skip)?;
    transaction.commit_and_release(&task, &transition::skip_phase(&task, reason)?)
}

pub(crate) fn reopen_task(transaction: &Transaction, name: &str, reason: &str) -> Result<Done> {
    let (context, phase) = transaction.load_task(name)?;
    let task = transaction.authorize_task(&context, phase, TaskIntent::Reopen)?;
    transaction.commit_task(&task, &transition::reopen_phase(&task, reason)?)
}

pub(crate) fn waive_gates(
    transaction: &Transaction,
    name: &str,
    codes: &[String],
    reason: &str,
) -> Result<Done> {
    require_reason(reason, "--reason")?;
    let (context, phase) = transaction.load_task(name)?;
    let open_lease = transaction.get_lease(&context.task_id(phase))?.filter(Lease::is_open);
    let (files, view_before) = match (&context.route.phases[phase].job, open_lease) {
        (Job::Action(script), _) if context.state(phase).state.is_legal() => {
            (run_action(&context, script).0?, None)
        }
        (_, Some(lease)) => {
            let work = collect_work(transaction.require_store()?, &context, phase, &lease)?;
            (work.submission.files, work.view_before)
        }
        _ => (Vec::new(), None),
    };
    let deriver = transaction
        .deriver
        .with_view(view_before.unwrap_or_else(|| transaction.deriver.view.clone()));
    let before = deriver.create_context(&context.subject);
    let task = transaction.authorize_task(&before, phase, TaskIntent::Waive)?;
    transaction.commit_task(&task, &transition::waive_phase_gates(&task, codes, reason, files)?)
}
