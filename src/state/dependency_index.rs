//! Inverts the read sets: which rows read a path.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64;

use super::ReadSet;
use super::tables::Tables;
use crate::rules::{RouteId, RuleSet, Subjects};
use crate::vfs::{View, parent};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Dependent {
    /// A route's list of subjects.
    SubjectList,
    /// A key of [`Tables::shared_reads`].
    SharedFiles(u64),
    Row(RouteId, usize),
}

/// Entries are never removed, so forks can share one index. A lookup therefore returns candidates,
/// whose stamps the caller checks.
#[derive(Default)]
pub(crate) struct DependencyIndex {
    /// The hash of a path, or the key of a shared read set, with one of its readers.
    edges: BTreeSet<(u64, Dependent)>,
}

impl DependencyIndex {
    pub(crate) fn new(rules: &RuleSet, tables: &Tables) -> Self {
        let mut index = Self::default();
        for (route, table) in tables.routes.iter_enumerated() {
            if matches!(rules.routes[route].subjects, Subjects::Listed(_))
                || rules.routes[route].parent.is_some()
            {
                index.add_reads(&table.subject_reads, Dependent::SubjectList);
            }
            (0..table.rows.len()).for_each(|row| index.add_row(tables, route, row));
        }
        index
    }

    pub(crate) fn add_row(&mut self, tables: &Tables, route: RouteId, row: usize) {
        let subject = &tables.routes[route].rows[row];
        self.add_reads(&subject.reads, Dependent::Row(route, row));
        for &key in &subject.shared_reads {
            if self.find_readers(key).next().is_none() {
                self.add_reads(&tables.shared_reads[&key], Dependent::SharedFiles(key));
            }
            self.edges.insert((key, Dependent::Row(route, row)));
        }
    }

    fn add_reads(&mut self, reads: &ReadSet, dependent: Dependent) {
        self.edges.extend(reads.paths().map(|path| (xxh3_64(path.as_bytes()), dependent)));
    }

    pub(crate) fn find_path_readers(&self, path: &str) -> impl Iterator<Item = Dependent> {
        self.find_readers(xxh3_64(path.as_bytes()))
    }

    pub(crate) fn find_readers(&self, key: u64) -> impl Iterator<Item = Dependent> {
        let edges = self.edges.range((key, Dependent::SubjectList)..);
        edges.map_while(move |&(edge_key, dependent)| (edge_key == key).then_some(dependent))
    }
}

/// Returns each written path, and each directory whose listing the writes change. `before` is the
/// view before the writes. Each write is a path, and whether it exists afterwards.
pub(crate) fn list_affected_paths<'p>(
    before: &dyn View,
    writes: impl Iterator<Item = (&'p str, bool)>,
) -> Vec<String> {
    let mut affected = Vec::new();
    for (mut path, exists) in writes {
        affected.push(path.to_owned());
        // A removal can empty, and so remove, every directory above it.
        while !(path.is_empty() || exists && before.exists(path)) {
            path = parent(path);
            affected.push(path.to_owned());
        }
    }
    affected
}
