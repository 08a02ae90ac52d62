//! The open documents, and the rule sets that they belong to.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use gen_lsp_types::{PublishDiagnosticsParams, Uri};

use super::analysis::check_snapshot;
use super::diagnostics::{FileReport, create_reports};
use super::rule_root::RuleRoot;
use super::snapshot::{Buffer, Snapshot};
use super::uri;
use crate::rules::RuleSet;
use crate::vfs::ProjectPath;

#[derive(Default)]
pub(super) struct Workspace {
    documents: HashMap<Uri, Document>,
    rule_sets: BTreeMap<RuleRoot, OpenRuleSet>,
}

struct Document {
    buffer: Buffer,
    /// `None` if it is no rule file.
    location: Option<(RuleRoot, ProjectPath)>,
}

pub(super) struct OpenRuleSet {
    pub snapshot: Arc<Snapshot>,
    /// From the last check.
    pub rules: Option<RuleSet>,
    /// What the client has been sent, by path.
    pub reports: BTreeMap<String, FileReport>,
    is_checked: bool,
    disk_stamp: u64,
}

fn locate_document(uri: &Uri) -> Option<(RuleRoot, ProjectPath)> {
    RuleRoot::find(&uri::to_path(uri)?)
}

impl Workspace {
    /// Opens a document, or replaces its text.
    pub(super) fn set_document(&mut self, uri: Uri, version: i32, text: &str) {
        let text = crate::text::decode(text.as_bytes()).unwrap_or_default().into();
        let location =
            self.documents.remove(&uri).map_or_else(|| locate_document(&uri), |old| old.location);
        let root = location.as_ref().map(|(root, _)| root.clone());
        self.documents
            .insert(uri.clone(), Document { buffer: Buffer { uri, version, text }, location });
        root.inspect(|root| self.renew_snapshot(root));
    }

    pub(super) fn close_document(&mut self, uri: &Uri) {
        if let Some((root, _)) = self.documents.remove(uri).and_then(|document| document.location) {
            self.renew_snapshot(&root);
        }
    }

    /// Returns `None` if the document is not open, or is no rule file.
    pub(super) fn find_document(&self, uri: &Uri) -> Option<(&OpenRuleSet, &ProjectPath)> {
        let (root, path) = self.documents.get(uri)?.location.as_ref()?;
        Some((self.rule_sets.get(root)?, path))
    }

    /// Notices the files that other programs changed, and the projects that they made or removed.
    pub(super) fn poll_disk(&mut self) {
        let mut changed_roots = Vec::new();
        for (uri, document) in &mut self.documents {
            let old = std::mem::replace(&mut document.location, locate_document(uri));
            if old != document.location {
                changed_roots
                    .extend(old.iter().chain(&document.location).map(|(root, _)| root.clone()));
            }
        }
        for (root, rule_set) in &mut self.rule_sets {
            let stamp = root.compute_disk_stamp();
            if std::mem::replace(&mut rule_set.disk_stamp, stamp) != stamp {
                changed_roots.push(root.clone());
            }
        }
        changed_roots.iter().for_each(|root| self.renew_snapshot(root));
    }

    fn renew_snapshot(&mut self, root: &RuleRoot) {
        let buffers = self.documents.values().filter_map(|document| {
            let (_, path) = document.location.as_ref().filter(|(own_root, _)| own_root == root)?;
            Some((path.clone(), document.buffer.clone()))
        });
        let snapshot = Arc::new(Snapshot::new(root.clone(), buffers.collect()));
        match self.rule_sets.get_mut(root) {
            Some(rule_set) => {
                std::mem::replace(&mut rule_set.snapshot, snapshot).mark_stale();
                rule_set.is_checked = false;
            }
            None => {
                let (rules, reports, is_checked) = Default::default();
                let disk_stamp = root.compute_disk_stamp();
                let rule_set = OpenRuleSet { snapshot, rules, reports, is_checked, disk_stamp };
                self.rule_sets.insert(root.clone(), rule_set);
            }
        }
    }

    /// Checks each rule set that changed, and publishes the reports that differ. Returns whether
    /// there was one.
    pub(super) fn check_changes(&mut self, publish: impl Fn(PublishDiagnosticsParams)) -> bool {
        let mut has_changes = false;
        for rule_set in self.rule_sets.values_mut().filter(|rule_set| !rule_set.is_checked) {
            (has_changes, rule_set.is_checked) = (true, true);
            let snapshot = &rule_set.snapshot;
            let (findings, rules) = if snapshot.buffers.is_empty() {
                Default::default()
            } else {
                check_snapshot(snapshot, rule_set.rules.as_ref())
            };
            let reports = create_reports(snapshot, &findings);
            let removed = rule_set.reports.iter().filter(|(path, _)| !reports.contains_key(*path));
            removed.for_each(|(_, report)| publish(report.to_retraction()));
            let changed =
                reports.iter().filter(|(path, report)| rule_set.reports.get(*path) != Some(report));
            changed.for_each(|(_, report)| publish(report.to_notification()));
            (rule_set.rules, rule_set.reports) = (rules, reports);
        }
        self.rule_sets.retain(|_, rule_set| !rule_set.snapshot.buffers.is_empty());
        has_changes
    }
}

impl Drop for Workspace {
    /// Cancels the simulations.
    fn drop(&mut self) {
        self.rule_sets.values().for_each(|rule_set| rule_set.snapshot.mark_stale());
    }
}
