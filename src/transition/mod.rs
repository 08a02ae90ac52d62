//! Turns an authorized request into the files to write and the events to append. It writes nothing.
//!
//! Every change is first applied to an overlay, so the derivation that answers `next` also decides
//! whether the change makes progress.

mod accept;
mod action;
mod actor;
mod amend;
mod authorize;
mod baseline;
mod change;
mod check;
mod complete;
mod contract;
mod evidence;
mod intent;
mod legality;
mod manual;
mod preflight;
mod projection;
mod repair;
mod send_back;
mod subject;

pub(crate) use accept::{accept_formal_files, find_approval};
pub(crate) use action::run_action;
pub use actor::Actor;
pub(crate) use amend::{
    AmendRequest, amend_subject, apply_edit_to_part, list_open_inputs, read_with_adopted_edit,
};
pub(crate) use authorize::{
    Authorized, AuthorizedTask, LeaseRequest, LockedState, TaskRequest, authorize, is_lease_spent,
    report_not_open,
};
pub(crate) use baseline::{have_inputs_changed, record_baseline};
pub use change::FileChange;
pub(crate) use change::{Change, encode_like, list_skipped_ancestors, overlay_files};
pub(crate) use check::{record_checks, record_command_failure};
pub(crate) use complete::{Submission, complete};
pub(crate) use contract::{
    check_approver, check_worker_eligible, find_output, has_other_session, report_outside_contract,
};
pub(crate) use intent::{ProjectIntent, TaskIntent};
pub(crate) use legality::lacks_receipt;
pub(crate) use manual::{record_refusal, reopen_phase, retry_phase, skip_phase, waive_phase_gates};
pub(crate) use repair::{list_reopened_phases, repair_ledger};
pub(crate) use send_back::withdraw_lapsed_send_backs;
pub(crate) use subject::{
    create_subject, list_moved_paths, map_path, record_plan, record_rename, record_retirement,
    refresh_projections, retire_orphaned,
};
