//! Each subject's own derived state, with the paths that it was derived from.

use crate::rules::Route;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use oxc_index::{IndexVec, index_vec};
use serde::{Deserialize, Serialize};

use super::read_set::{ReadSet, StampChecker};
use crate::derive::SubjectSummary;
use crate::diagnostic::{Finding, Severity};
use crate::rules::{PhaseId, RouteId};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tables {
    /// The read set of each file set that several subjects share, by its hash.
    pub shared_reads: HashMap<u64, Arc<ReadSet>>,
    /// The observations that several read sets had at the last scan. It only saves `stat` calls.
    pub repeated_reads: Arc<Vec<u64>>,
    pub routes: IndexVec<RouteId, Arc<RouteTable>>,
    pub orphaned_routes: Arc<OrphanTable>,
}

/// The ledgers of routes that the rules no longer have.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct OrphanTable {
    /// `None` until they are listed.
    pub reads: Option<ReadSet>,
    pub findings: Vec<PackedFinding>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RouteTable {
    /// What was read to list the subjects.
    pub subject_reads: Arc<ReadSet>,
    /// What was read to list the ledgers and the formal files.
    pub ledger_reads: Arc<ReadSet>,
    /// Why the subjects cannot be listed.
    pub error: Option<PackedFinding>,
    /// The subjects in order, then the names that have a ledger or a formal file and are no subject.
    /// The cache file stores them apart.
    #[serde(skip)]
    pub rows: Vec<Arc<SubjectRow>>,
    pub subject_count: usize,
    #[serde(skip)]
    pub row_indexes: Arc<OnceLock<HashMap<String, usize>>>,
    /// For a child route: the rows of each parent.
    #[serde(skip)]
    pub child_rows: Arc<OnceLock<HashMap<String, Range<usize>>>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SubjectRow {
    pub name: String,
    /// False for a ledger whose subject no longer exists.
    pub exists: bool,
    /// The name of the subject before this one, if the derivation used it.
    pub previous: Option<Option<String>>,
    pub reads: ReadSet,
    /// Keys of [`Tables::shared_reads`].
    pub shared_reads: Vec<u64>,
    pub summary: SubjectSummary,
    pub findings: Vec<(PhaseId, PackedFinding)>,
}

/// A [`Finding`] with no optional fields, which postcard cannot skip.
#[derive(Clone, Serialize, Deserialize)]
pub struct PackedFinding(String, Severity, String, String, Option<String>, Option<usize>);

impl From<&Finding> for PackedFinding {
    fn from(finding: &Finding) -> Self {
        let Finding { code, severity, message, fix, path, line, .. } = finding.clone();
        Self(code, severity, message, fix, path, line)
    }
}

impl From<&PackedFinding> for Finding {
    fn from(packed: &PackedFinding) -> Self {
        let PackedFinding(code, severity, message, fix, path, line) = packed.clone();
        Self { severity, path, line, ..Self::new(&code, message, fix) }
    }
}

impl RouteTable {
    pub(crate) fn find_row(&self, name: &str) -> Option<usize> {
        let build_index = || self.rows.iter().map(|row| row.name.clone()).zip(0..).collect();
        self.row_indexes.get_or_init(build_index).get(name).copied()
    }

    pub(crate) fn list_child_rows(&self, route: &Route, parent: &str) -> Range<usize> {
        let build_index = || {
            let mut ranges = HashMap::new();
            for (index, row) in self.rows[..self.subject_count].iter().enumerate() {
                ranges
                    .entry(route.get_parent_name(&row.name).to_owned())
                    .or_insert(index..index)
                    .end = index + 1;
            }
            ranges
        };
        self.child_rows.get_or_init(build_index).get(parent).cloned().unwrap_or_default()
    }

    pub(crate) fn has_subject(&self, name: &str) -> bool {
        self.find_row(name).is_some_and(|row| row < self.subject_count)
    }
}

impl SubjectRow {
    pub(crate) fn unpack_findings(&self) -> IndexVec<PhaseId, Vec<Finding>> {
        let mut findings = index_vec![Vec::new(); self.summary.phases.len()];
        self.findings.iter().for_each(|(phase, finding)| findings[*phase].push(finding.into()));
        findings
    }

    /// `shared_reads` holds only the shared read sets that are still valid.
    pub(crate) fn is_valid(
        &self,
        checker: &StampChecker,
        shared_reads: &HashMap<u64, Arc<ReadSet>>,
    ) -> bool {
        self.shared_reads.iter().all(|key| shared_reads.contains_key(key))
            && checker.check_reads(&self.reads)
    }
}
