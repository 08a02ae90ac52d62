//! One version of a rule set: the editor's buffers over the files on disk.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use gen_lsp_types::{Location, Uri};

use super::rule_root::RuleRoot;
use super::{positions, uri};
use crate::diagnostic::{Finding, Result, Span};
use crate::rules::{Config, RuleDirectory, RuleSet};
use crate::tools::test::SampleResults;
use crate::vfs::{Disk, MemoizedView, Overlay, ProjectPath, View};

#[derive(Clone)]
pub(super) struct Buffer {
    /// As the client spells it.
    pub uri: Uri,
    pub version: i32,
    pub text: Arc<str>,
}

pub(super) struct Snapshot {
    pub root: RuleRoot,
    pub buffers: BTreeMap<ProjectPath, Buffer>,
    pub view: Arc<Overlay>,
    pub sample_results: OnceLock<SampleResults>,
    is_stale: AtomicBool,
}

impl Snapshot {
    pub(super) fn new(root: RuleRoot, buffers: BTreeMap<ProjectPath, Buffer>) -> Self {
        let mut view = match Disk::open(&root.directory) {
            Ok(disk) => Overlay::new(Arc::new(MemoizedView::new(Arc::new(disk), ""))),
            Err(_) => Overlay::empty(),
        };
        for (path, buffer) in &buffers {
            view.set(path.clone(), Some(buffer.text.as_bytes().to_vec().into()));
        }
        let (sample_results, is_stale) = Default::default();
        Self { root, buffers, view: view.into(), sample_results, is_stale }
    }

    pub(super) fn mark_stale(&self) {
        self.is_stale.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_stale(&self) -> bool {
        self.is_stale.load(Ordering::Relaxed)
    }

    /// Its findings have paths within the root.
    pub(super) fn open_directory(&self, view: Arc<Overlay>) -> RuleDirectory {
        let prefix = self.root.get_prefix();
        RuleDirectory { view, root: prefix.into(), label: prefix.into() }
    }

    /// Returns the rules that load from `view`, with their errors. `previous` is an earlier version.
    pub(super) fn load_rules(
        &self,
        view: Arc<Overlay>,
        config: &Config,
        previous: Option<&RuleSet>,
    ) -> Result<(RuleSet, Vec<Finding>)> {
        let (mut rules, errors) = RuleSet::load_partial(self.open_directory(view), config, &[])?;
        previous.inspect(|previous| rules.reuse_compiled(previous));
        Ok((rules, errors))
    }

    /// A file that is missing or is not text is empty.
    pub(super) fn read_text(&self, path: &str) -> String {
        self.view.read_bytes(path).and_then(|bytes| crate::text::decode(&bytes)).unwrap_or_default()
    }

    pub(super) fn get_uri(&self, path: &str) -> Uri {
        let buffer = self.buffers.get(path).map(|buffer| buffer.uri.clone());
        buffer.unwrap_or_else(|| uri::from_path(&self.root.directory.join(path)))
    }

    pub(super) fn locate_span(&self, span: &Span) -> Location {
        let text = self.read_text(&span.source.path);
        let range = positions::map_to_file(&span.source.text, &text, &span.range);
        Location { uri: self.get_uri(&span.source.path), range: positions::to_range(&text, &range) }
    }
}
