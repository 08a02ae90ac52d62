//! Refreshes the tables by checking every recorded stamp, and derives only the rows that changed.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use oxc_index::{IndexVec, index_vec};
use xxhash_rust::xxh3::Xxh3;

use super::read_set::{MIN_PARALLEL_CHECKS, ReadSet, StampChecker, list_repeated_reads};
use super::tables::{OrphanTable, RouteTable, SubjectRow, Tables};
use crate::derive::{
    Deriver, SharedFileSet, derive_orphaned, list_orphaned_routes, list_unretired_ledgers,
    report_orphaned_route,
};
use crate::diagnostic::{Finding, code};
use crate::parallel;
use crate::rules::{RouteId, Subject};
use crate::vfs::{ListError, Recorder, Stamp, compare_naturally};

/// Below this row count, starting threads costs more than it saves.
const MIN_PARALLEL_DERIVATIONS: usize = 8;

/// Returns `None` if nothing changed.
pub(crate) fn scan_tables(old: &Tables, deriver: &Deriver) -> Option<Tables> {
    let mut shared_reads = old.shared_reads.clone();
    let checker = StampChecker::new(&*deriver.view, &old.repeated_reads);
    shared_reads.retain(|_, reads| checker.check_reads(reads));
    let scan = |route| scan_route(deriver, &shared_reads, &checker, route, old.routes.get(route));
    let scans = deriver.rules.routes.indices().map(scan).collect();
    let routes = derive_missing_rows(&mut RowBuilder::new(deriver, &mut shared_reads), scans);
    let orphaned_routes = scan_orphaned_routes(&old.orphaned_routes, deriver);
    if Arc::ptr_eq(&orphaned_routes, &old.orphaned_routes)
        && routes.len() == old.routes.len()
        && routes.iter().zip(&old.routes).all(|(new, old)| Arc::ptr_eq(new, old))
    {
        return None;
    }
    let rows = || routes.iter().flat_map(|table| &table.rows);
    let used: HashSet<u64> = rows().flat_map(|row| row.shared_reads.iter().copied()).collect();
    shared_reads.retain(|key, _| used.contains(key));
    let read_sets = rows().map(|row| &row.reads).chain(shared_reads.values().map(Arc::as_ref));
    let repeated_reads = list_repeated_reads(read_sets).into();
    Some(Tables { shared_reads, repeated_reads, routes, orphaned_routes })
}

fn scan_orphaned_routes(old: &Arc<OrphanTable>, deriver: &Deriver) -> Arc<OrphanTable> {
    if old.reads.as_ref().is_some_and(|reads| reads.is_current(&*deriver.view)) {
        return old.clone();
    }
    let view = Recorder::new(&*deriver.view);
    let report = |route: &String| match list_unretired_ledgers(&view, route) {
        Ok(ledgers) => Some(report_orphaned_route(route, &ledgers.first()?.1)),
        Err(error) => Some(report_list_error(&error)),
    };
    let findings = list_orphaned_routes(deriver.rules, &view)
        .iter()
        .filter_map(report)
        .map(|finding| (&finding).into())
        .collect();
    Arc::new(OrphanTable { findings, reads: Some(ReadSet::new(&view.take_observations())) })
}

fn report_list_error(error: &ListError) -> Finding {
    Finding::new(
        code::LEDGER_DAMAGED,
        error.to_string(),
        "make it a readable directory inside the project",
    )
}

/// A route's table, before its changed rows are derived.
enum RouteScan {
    Unchanged(Arc<RouteTable>),
    /// The table has no rows yet. Each is reused, or else named.
    Changed(RouteTable, Vec<Result<Arc<SubjectRow>, String>>),
}

/// Derives the rows of all routes together, so that one slow subject leaves no thread idle.
fn derive_missing_rows(
    builder: &mut RowBuilder,
    scans: IndexVec<RouteId, RouteScan>,
) -> IndexVec<RouteId, Arc<RouteTable>> {
    let mut groups = Vec::from_iter(scans.iter_enumerated().filter_map(|(route, scan)| {
        let RouteScan::Changed(table, rows) = scan else { return None };
        let to_request = |(index, row): (usize, &'_ Result<_, String>)| {
            Some((
                Subject { route, name: row.as_ref().err()?.clone() },
                index < table.subject_count,
            ))
        };
        Some(Vec::from_iter(rows.iter().enumerate().filter_map(to_request)))
    }));
    // A route with few subjects tends to read many files for each, so it starts first.
    groups.sort_by_key(Vec::len);
    let requests = groups.concat();
    let mut derived: IndexVec<RouteId, _> = index_vec![VecDeque::new(); scans.len()];
    for ((subject, _), row) in requests.iter().zip(builder.derive_rows(&requests)) {
        derived[subject.route].push_back(row);
    }
    let fill_table = |(scan, mut derived): (RouteScan, VecDeque<_>)| match scan {
        RouteScan::Unchanged(table) => table,
        RouteScan::Changed(table, rows) => {
            let rows = rows
                .into_iter()
                .filter_map(|row| row.ok().or_else(|| derived.pop_front()))
                .collect();
            Arc::new(RouteTable { rows, ..table })
        }
    };
    scans.into_iter().zip(derived).map(fill_table).collect()
}

fn scan_route(
    deriver: &Deriver,
    shared_reads: &HashMap<u64, Arc<ReadSet>>,
    checker: &StampChecker,
    route: RouteId,
    old: Option<&Arc<RouteTable>>,
) -> RouteScan {
    let view = &*deriver.view;
    let old_rows = old.map_or(&[][..], |table| &table.rows);
    let path_count: usize = old_rows.iter().map(|row| row.reads.count_paths()).sum();
    let min_parallel_rows = if path_count < MIN_PARALLEL_CHECKS { usize::MAX } else { 2 };
    let validity =
        parallel::map(old_rows, min_parallel_rows, |row| row.is_valid(checker, shared_reads));
    // The subject list's read set omits anchor files, because each row's read set has its own.
    let is_still_listed = |(row, is_valid): (&Arc<SubjectRow>, &bool)| {
        *is_valid
            || !deriver.is_anchored(route)
            || deriver.has_subject(&Subject { route, name: row.name.clone() }) == row.exists
    };
    let same_subjects = old.filter(|table| {
        table.subject_reads.is_current(view) && old_rows.iter().zip(&validity).all(is_still_listed)
    });
    let same_ledgers = same_subjects.filter(|table| table.ledger_reads.is_current(view));
    if let Some(table) = same_ledgers.filter(|_| !validity.contains(&false)) {
        return RouteScan::Unchanged(table.clone());
    }

    let (mut names, subject_reads, mut error): (Vec<&str>, _, _) = match same_subjects {
        Some(table) if table.error.is_none() => {
            let names = old_rows[..table.subject_count].iter().map(|row| row.name.as_str());
            (names.collect(), table.subject_reads.clone(), None)
        }
        _ => {
            let list = deriver.list_subjects(route);
            let names = list.names.iter().map(String::as_str).collect();
            (names, Arc::new(ReadSet::new(&list.observations)), list.error.clone())
        }
    };
    let subject_count = names.len();
    let (orphans, ledger_reads) = match same_ledgers.filter(|table| table.error.is_none()) {
        Some(table) => {
            let orphans = old_rows[subject_count..].iter().map(|row| row.name.clone());
            (orphans.collect(), table.ledger_reads.clone())
        }
        None => list_orphaned_ledgers(deriver, route, &names, &mut error),
    };
    names.extend(orphans.iter().map(String::as_str));
    let valid_rows =
        old_rows.iter().zip(validity).filter_map(|(row, is_valid)| is_valid.then_some(row));
    let rows = reuse_rows(&names, subject_count, valid_rows);
    let error = error.as_ref().map(Into::into);
    RouteScan::Changed(
        RouteTable { subject_reads, ledger_reads, error, subject_count, ..RouteTable::default() },
        rows,
    )
}

/// Returns the row for each name, or else the name. The first `subject_count` names are subjects.
fn reuse_rows<'r>(
    names: &[&str],
    subject_count: usize,
    valid_rows: impl Iterator<Item = &'r Arc<SubjectRow>>,
) -> Vec<Result<Arc<SubjectRow>, String>> {
    let valid_rows: HashMap<&str, _> = valid_rows.map(|row| (row.name.as_str(), row)).collect();
    let reuse_row = |(index, name): (usize, &&str)| {
        let exists = index < subject_count;
        let previous = index.checked_sub(1).filter(|_| exists).map(|previous| names[previous]);
        let row = valid_rows.get(name).filter(|row| {
            row.exists == exists
                && row.previous.as_ref().is_none_or(|used| used.as_deref() == previous)
        });
        row.map(|row| Arc::clone(row)).ok_or_else(|| name.to_string())
    };
    names.iter().enumerate().map(reuse_row).collect()
}

/// Returns the names that have a ledger or a formal file and are not in `subjects`, and what was read to find them.
fn list_orphaned_ledgers(
    deriver: &Deriver,
    route: RouteId,
    subjects: &[&str],
    error: &mut Option<Finding>,
) -> (Vec<String>, Arc<ReadSet>) {
    let view = Recorder::new(&*deriver.view);
    let mut names = deriver.list_ledger_names(route, &view).unwrap_or_else(|cause| {
        *error = Some(report_list_error(&cause));
        Vec::new()
    });
    let subjects: HashSet<&str> = subjects.iter().copied().collect();
    match deriver.list_formal_names(route, &view, &|name| subjects.contains(name)) {
        Ok(unknown) => names.extend(unknown),
        Err(cause) => *error = crate::Error::from(cause).into_findings().pop(),
    }
    names.retain(|name| error.is_none() && !subjects.contains(name.as_str()));
    names.sort_by(|a, b| compare_naturally(a, b));
    names.dedup();
    (names, ReadSet::new(&view.take_observations()).into())
}

/// Derives rows, and registers the shared read sets that they use.
pub(crate) struct RowBuilder<'a> {
    deriver: &'a Deriver<'a>,
    shared_reads: &'a mut HashMap<u64, Arc<ReadSet>>,
    shared_keys: HashMap<*const SharedFileSet, u64>,
}

impl<'a> RowBuilder<'a> {
    pub(crate) fn new(
        deriver: &'a Deriver<'a>,
        shared_reads: &'a mut HashMap<u64, Arc<ReadSet>>,
    ) -> Self {
        Self { deriver, shared_reads, shared_keys: HashMap::new() }
    }

    /// Each subject comes with whether it exists.
    pub(crate) fn derive_rows(&mut self, subjects: &[(Subject, bool)]) -> Vec<Arc<SubjectRow>> {
        let deriver = self.deriver;
        let derived = parallel::map(subjects, MIN_PARALLEL_DERIVATIONS, |(subject, exists)| {
            derive_row(deriver, subject, *exists)
        });
        let link_row = |(row, shared): (SubjectRow, Vec<Arc<SharedFileSet>>)| {
            let shared_reads = shared.iter().map(|files| self.register_shared(files)).collect();
            Arc::new(SubjectRow { shared_reads, ..row })
        };
        derived.into_iter().map(link_row).collect()
    }

    fn register_shared(&mut self, shared: &Arc<SharedFileSet>) -> u64 {
        *self.shared_keys.entry(Arc::as_ptr(shared)).or_insert_with(|| {
            let mut hasher = Xxh3::new();
            shared.observations.hash(&mut hasher);
            // An untrusted stamp does not identify content, so its key must not match an older row's.
            if shared.observations.iter().any(|observation| observation.stamp == Stamp::UNTRUSTED) {
                jiff::Timestamp::now().hash(&mut hasher);
            }
            self.shared_reads.insert(hasher.finish(), ReadSet::new(&shared.observations).into());
            hasher.finish()
        })
    }
}

fn derive_row(
    deriver: &Deriver,
    subject: &Subject,
    exists: bool,
) -> (SubjectRow, Vec<Arc<SharedFileSet>>) {
    let context = deriver.create_context(subject);
    let derived = if exists { context.derived() } else { &derive_orphaned(&context) };
    let findings = derived
        .findings
        .iter_enumerated()
        .flat_map(|(phase, findings)| findings.iter().map(move |finding| (phase, finding.into())));
    let mut trace = context.take_trace();
    if exists {
        deriver.observe_anchor(&context.subject, &mut trace.observations);
    }
    let row = SubjectRow {
        name: subject.name.clone(),
        exists,
        previous: trace.previous,
        reads: ReadSet::new(&trace.observations),
        shared_reads: Vec::new(),
        summary: derived.summary.clone(),
        findings: findings.collect(),
    };
    (row, trace.shared)
}
