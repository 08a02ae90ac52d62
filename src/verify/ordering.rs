//! Whether a seal or a formal write came before the work that it had to wait for.

use super::Audit;

use crate::derive::{State, Wait};
use crate::diagnostic::{Finding, code, format_command};

use crate::rules::TaskId;
use crate::state::Cell;

/// The ledgers do not order one subject's events against another's. So this finds only a task that
/// was never finished. `waits` are those of `task` at the time of the event.
pub(super) fn check_prerequisites(audit: &Audit, task: &TaskId, waits: &[Wait]) -> Option<Finding> {
    let state = audit.state;
    let was_never_finished = |&cell: &Cell| {
        let (other, rules) = (state.get_task(cell), state.get_phase(cell));
        let context = audit.deriver.create_context(&other.subject);
        let has_passed = context
            .history()
            .list_receipts(other.phase)
            .any(|entry| entry.receipt.failed.is_empty());
        let was_finished_at_base = || {
            let base = &audit.base_deriver;
            base.has_subject(&other.subject)
                && base.create_context(&other.subject).state(other.phase).state.is_finished()
        };
        let may_be_skipped = !rules.when.is_empty() || rules.skip.is_some();
        !has_passed
            && !(may_be_skipped && state.get_state(cell).state == State::Waiting)
            && !was_finished_at_base()
    };
    let unfinished = state
        .list_unfinished_prerequisites(state.find_cell(task)?, waits)
        .into_iter()
        .filter(was_never_finished);
    // A subject that the branch added may have come after the event.
    let is_new = |cell: &Cell| !audit.base_deriver.has_subject(&state.get_task(*cell).subject);
    let cell = unfinished.min_by_key(is_new)?;
    let (name, other) = (task.format(&state.rules), state.format_task(cell));
    let message = format!("`{name}` must wait for `{other}`, which was never finished");
    let fix = format!("finish that task: `{}` shows how", format_command(&["explain", &other]));
    let finding = Finding::new(code::TASK_NOT_LEGAL, message, fix).with_task(name);
    Some(if is_new(&cell) { finding.into_warning() } else { finding })
}
