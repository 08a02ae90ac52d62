//! Derives a subject's state from the rules and a view. Pure: nothing here writes or reads the
//! clock.
//!
//! Each subject is derived alone. Its dependencies on other subjects are returned as [`Wait`]s and
//! [`FormalWrite`]s, which the `state` module resolves, so one edit costs one derivation.

mod answers;
mod artifact_validation;
mod binding;
mod changes;
mod command;
mod context;
mod decision;
mod files;
pub(crate) mod formal;
mod gates;
mod hidden_output;
mod history;
mod inclusion;
mod job;
mod layers;
mod ledger_file;
mod lint;
mod orphans;
mod outputs;
mod phase;
mod plan;
mod quorum;
mod relatives;
mod script_inputs;
mod seal;
mod shared_files;
mod skip;
mod state;
mod subject_list;
mod summary;

use std::sync::{Arc, OnceLock};

pub(crate) use artifact_validation::{
    check_merge_leftovers, find_schema_violations, is_required, is_untracked, render_template,
};
pub(crate) use binding::{
    bind_artifact, bind_outputs, bind_reads, describe_difference, diff_receipt, find_binding,
    format_start_command, hash_phase_content, list_members, list_open_send_backs,
};
pub(crate) use command::{
    Abort, CommandResult, CommandSource, Invocation, Proposal, REPORT_PLACEHOLDER,
    find_own_failure, hash_own_run, report_pending_command,
};
pub(crate) use context::SubjectContext;
pub(crate) use decision::{
    RETRY, compute_card_id, format_decide_command, get_question, get_task_kind,
    list_exhausted_gates, requires_person,
};
pub(crate) use files::{FileSet, FileState, Member, hash_bytes};
pub(crate) use formal::{FormalTarget, FormalWrite, list_formal_writes};
pub use gates::GateOutcome;
pub(crate) use gates::{
    GateObservation, GateResult, evaluate_gates, format_target_id, load_outputs,
};
pub(crate) use history::{History, ReceiptEntry, is_reopening};
pub use job::Risk;
pub(crate) use job::{Question, compute_recipe, render_argv};
pub(crate) use layers::PLAN_LAYER;
pub(crate) use ledger_file::{find_missing_part, find_owner, has_ledger_copy};
pub(crate) use lint::lint_phase;
pub(crate) use orphans::{
    list_orphaned_phases, list_orphaned_routes, list_unretired_ledgers, report_orphaned_route,
};
pub(crate) use outputs::{OutputCheck, check_outputs, list_expected_outputs, list_output_members};
use oxc_index::IndexVec;
pub(crate) use phase::{check_worker_known, derive_orphaned, report_damage, select_receipt};
pub(crate) use plan::{
    check_plan_lapsed, eval_when, get_action_settings, get_max_rounds, is_phase_applicable,
};
pub(crate) use quorum::report_pending_votes;
pub(crate) use script_inputs::{bind_action, hash_gate_inputs, hash_recipes, is_recipe_unchanged};
pub(crate) use seal::{find_broken_seals, find_sealed_binding};
pub(crate) use shared_files::SharedFileSet;
pub(crate) use skip::may_skip;
pub use state::State;
pub(crate) use state::{
    DerivedSubject, PhaseState, PhaseStates, SubjectState, SubjectSummary, Wait, WaitTarget,
};
pub(crate) use subject_list::{SubjectList, check_subject_name, get_subject_name};
pub(crate) use summary::resolve_summary_name;

use crate::rules::{Gate, PhaseId, RouteId, RuleSet};
pub(crate) use crate::rules::{Subject, TaskId};
use crate::vfs::View;

/// Called for each gate that runs, with whether it passed.
pub(crate) type GateObserver =
    Arc<dyn Fn(&SubjectContext, PhaseId, &Gate, GateObservation) + Send + Sync>;

/// Derives subjects over one unchanging view, reading what they share only once.
pub(crate) struct Deriver<'r> {
    pub rules: &'r RuleSet,
    pub view: Arc<dyn View>,
    observer: Option<GateObserver>,
    subject_lists: Arc<IndexVec<RouteId, OnceLock<SubjectList>>>,
    base_settings: Arc<IndexVec<RouteId, OnceLock<Arc<layers::ResolvedSettings>>>>,
    shared: shared_files::SharedFiles,
    pub proposal: Option<Arc<Proposal>>,
    orphaned_routes: OnceLock<(Vec<String>, Arc<SharedFileSet>)>,
    /// The view is a reconstruction of one subject's past, so its formal files prove nothing.
    pub is_replay: bool,
    /// Also watches the files that sealed actions generated, which are a large share of a project,
    /// and keeps every finding of a gate.
    is_audit: bool,
}

impl<'r> Deriver<'r> {
    pub(crate) fn new(
        rules: &'r RuleSet,
        view: Arc<dyn View>,
        observer: Option<GateObserver>,
    ) -> Self {
        let subject_lists = create_subject_lists(rules);
        let base_settings = Arc::new(rules.routes.iter().map(|_| OnceLock::new()).collect());
        Self {
            rules,
            view,
            observer,
            subject_lists,
            base_settings,
            shared: Default::default(),
            orphaned_routes: OnceLock::new(),
            is_replay: false,
            is_audit: false,
            proposal: None,
        }
    }

    pub(crate) fn for_audit(&self) -> Self {
        Self { is_audit: true, ..self.with_view(self.view.clone()) }
    }

    /// Returns a deriver for the same subjects over `view`, the project after a write.
    pub(crate) fn with_view(&self, view: Arc<dyn View>) -> Self {
        Self {
            rules: self.rules,
            view,
            observer: self.observer.clone(),
            subject_lists: self.subject_lists.clone(),
            base_settings: self.base_settings.clone(),
            orphaned_routes: OnceLock::new(),
            is_replay: self.is_replay,
            is_audit: self.is_audit,
            proposal: None,
            shared: Default::default(),
        }
    }

    /// Discards the subject lists that [`Self::with_view`] shares, for a view that may have other subjects.
    pub(crate) fn reset_subject_lists(mut self) -> Self {
        self.subject_lists = create_subject_lists(self.rules);
        self
    }

    pub(crate) fn create_context(&self, subject: &Subject) -> SubjectContext<'_> {
        SubjectContext::new(self, subject.clone())
    }
}

fn create_subject_lists(rules: &RuleSet) -> Arc<IndexVec<RouteId, OnceLock<SubjectList>>> {
    Arc::new(rules.routes.iter().map(|_| OnceLock::new()).collect())
}
