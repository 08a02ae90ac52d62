//! Adopting all work that never had a receipt. The changes are staged in memory and committed at once.

use std::collections::HashSet;
use std::sync::Arc;

use crate::derive::{Member, is_untracked, list_output_members};
use crate::diagnostic::code;
use crate::engine::{Advanced, Done, Transaction};
use crate::rules::{Phase, PhaseId, RouteId, Subject, TaskKind};
use crate::state::{Database, ProjectState, list_affected_paths};
use crate::transition::{Change, ProjectIntent, Submission, TaskIntent, authorize, lacks_receipt};
use crate::vfs::Overlay;
use crate::{Error, Result, parallel, transition};

/// Below this subject count, starting threads costs more than it saves.
const MIN_PARALLEL_SUBJECTS: usize = 8;

struct Staging<'t> {
    change: Change<'t>,
    /// The project with `change` applied.
    overlay: Overlay,
    database: Database,
    report: Advanced,
}

pub(crate) fn adopt_all(transaction: &Transaction) -> Result<Advanced> {
    let authorized = authorize(transaction, ProjectIntent::AdoptAll)?;
    let mut staging = Staging {
        change: Change::from_files(&authorized, []),
        overlay: Overlay::new(transaction.deriver.view.clone()),
        database: transaction.fork_database(),
        report: Advanced::default(),
    };
    // A pass may unblock subjects that it has already visited. Only the last one's refusals stand.
    loop {
        let initial_count = staging.report.completed.len();
        staging.report.findings.clear();
        for (route, rules) in transaction.rules().routes.iter_enumerated() {
            let subjects = list_candidates(&staging.begin(transaction).get_state(), route);
            // In a serial route, each subject waits for the one before.
            for batch in subjects.chunks(if rules.serial { 1 } else { usize::MAX }) {
                staging.adopt_batch(transaction, batch)?;
            }
        }
        if staging.report.completed.len() == initial_count {
            transaction.commit("adopt --all", &staging.change)?;
            return Ok(staging.report);
        }
    }
}

fn list_candidates(state: &ProjectState, route: RouteId) -> Vec<Subject> {
    let may_lack_receipt = |&row: &usize| {
        let mut phases = state.rules.routes[route].phases.iter().zip(state.get_states(route, row));
        phases.any(|(rules, phase)| {
            rules.kind() == TaskKind::Work && !phase.has_receipt && !phase.is_final
        })
    };
    let rows = (0..state.count_subjects(route)).filter(may_lack_receipt);
    rows.map(|row| Subject { route, name: state.get_name(route, row).into() }).collect()
}

impl Staging<'_> {
    fn begin<'a>(&'a self, transaction: &'a Transaction) -> Transaction<'a> {
        transaction.with_database(Arc::new(self.overlay.clone()), &self.database)
    }

    fn adopt_batch(&mut self, transaction: &Transaction, subjects: &[Subject]) -> Result<()> {
        let (view, mut written, mut affected) =
            (Arc::new(self.overlay.clone()), HashSet::new(), Vec::new());
        let staged = transaction.with_database(view.clone(), &self.database);
        // Loaded before the threads start, because loading it uses the same pool.
        staged.get_state();
        for adopted in parallel::map(subjects, MIN_PARALLEL_SUBJECTS, |subject| {
            adopt_subject(&staged, subject)
        }) {
            let (change, report) = adopted?;
            // If two subjects would write one file, the second waits for the next pass.
            if change.writes().all(|(path, _)| !written.contains(path)) {
                written.extend(change.writes().map(|(path, _)| path.clone()));
                affected.extend(list_affected_paths(
                    &*view,
                    change.writes().map(|(path, bytes)| (&**path, bytes.is_some())),
                ));
                change.apply(&mut self.overlay);
                self.change.merge(change);
                self.report.completed.extend(report.completed);
                self.report.findings.extend(report.findings);
            }
        }
        self.database.invalidate(affected);
        Ok(())
    }
}

fn adopt_subject<'t>(
    transaction: &'t Transaction,
    subject: &Subject,
) -> Result<(Change<'t>, Advanced)> {
    let mut total = Change::from_files(&authorize(transaction, ProjectIntent::AdoptAll)?, []);
    let (mut report, mut first_unvisited) = (Advanced::default(), 0);
    loop {
        let deriver = total.preview(&transaction.deriver);
        let context = deriver.create_context(subject);
        let state = transaction.get_subject_state(&context);
        let is_adoptable = |&(phase, rules): &(PhaseId, &Phase)| {
            let mut outputs =
                rules.writes.iter().filter(|&&output| !is_untracked(&context, output));
            lacks_receipt(rules, state.phases[phase])
                && outputs
                    .any(|&output| list_output_members(&context, output).iter().any(Member::exists))
        };
        let Some((phase, _)) =
            context.route.phases.iter_enumerated().skip(first_unvisited).find(is_adoptable)
        else {
            return Ok((total, report));
        };
        first_unvisited = phase.index() + 1;
        let (id, task) = (
            context.task_id(phase),
            transaction.authorize_task(&context, phase, TaskIntent::Adopt),
        );
        match task.and_then(|task| transition::complete(&task, Submission::default())) {
            Ok(change) => {
                report.completed.push(Done {
                    id,
                    sent_back: change.sent_back().into(),
                    ..Done::default()
                });
                total.merge(change);
            }
            Err(Error::Refused(findings)) => {
                let causes =
                    findings.into_iter().filter(|finding| finding.code != code::PREFLIGHT_FAILED);
                report.findings.extend(causes.map(|finding| finding.with_task(&id)));
            }
            Err(error) => return Err(error),
        }
    }
}
