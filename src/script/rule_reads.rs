//! Records which files of `rules/` a script reads while it runs.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::Runtime;
use crate::text::data::{Format, parse};
use crate::vfs::{Digest, parent};

/// Paths within `rules/`. A trailing `/` marks a directory listing.
pub(crate) type RuleReads = BTreeSet<String>;

thread_local! {
    /// Rhai gives host functions no per-call state.
    static RULE_READS: RefCell<Option<RuleReads>> = const { RefCell::new(None) };
}

pub(super) fn record_read(path: &str) {
    RULE_READS.with_borrow_mut(|reads| reads.as_mut().map(|reads| reads.insert(path.into())));
}

/// Runs `operation` and returns what it read. An enclosing recording does not see those reads.
pub(crate) fn record_rule_reads<T>(operation: impl FnOnce() -> T) -> (T, RuleReads) {
    let enclosing = RULE_READS.replace(Some(RuleReads::new()));
    let result = operation();
    (result, RULE_READS.replace(enclosing).into_iter().flatten().collect())
}

impl Runtime {
    /// Hashes the current content of what `reads` names.
    pub fn hash_rule_reads(&self, reads: &RuleReads) -> Digest {
        let hash_path = |path: &String| match (path.strip_suffix('/'), self.library.get(path)) {
            (Some(directory), _) => {
                Digest::of_parts(self.library.keys().filter(|path| parent(path) == directory))
            }
            (None, Some(source)) => Digest::of_parts([path, &strip_comments(path, &source.text)]),
            (None, None) => Digest::of_parts([path]),
        };
        Digest::of_parts(reads.iter().map(hash_path))
    }
}

/// Returns a data file in normalized form, and any other text unchanged.
pub(super) fn strip_comments(path: &str, text: &str) -> String {
    match Format::from_path(path) {
        Format::FrontMatter => text.into(),
        format => parse(format, text).map_or_else(|_| text.into(), |data| data.to_string()),
    }
}
