//! The invariants of our own parsers, shared by the targets in `fuzz/` and the property tests.
//!
//! Each public function accepts any bytes, and panics if an invariant does not hold.

mod agents;
mod ledger;
mod markdown;
mod rules;
mod script;
mod text;
mod vfs;

pub use agents::{check_agent_output, check_hook};
pub use ledger::{check_ledger, check_manifest};
pub use markdown::{check_markdown, check_section};
pub use rules::{check_rules, check_task_id};
pub use script::check_script;
pub use text::{check_data, check_search};
pub use vfs::{check_git, check_glob};

use crate::Finding;

/// Separates the fields of an input. It has no meaning in any of the grammars.
pub const FIELD_SEPARATOR: &str = "§";

pub type Check = fn(&[u8]);

/// Each check, by the name of its target.
pub const CHECKS: &[(&str, Check)] = &[
    ("agent_output", check_agent_output),
    ("data", check_data),
    ("git", check_git),
    ("glob", check_glob),
    ("hook", check_hook),
    ("ledger", check_ledger),
    ("manifest", check_manifest),
    ("markdown", check_markdown),
    ("rules", check_rules),
    ("script", check_script),
    ("search", check_search),
    ("section", check_section),
    ("task_id", check_task_id),
];

/// Returns `N` fields. Missing ones are empty, and the last one takes the rest of `input`.
pub fn split_fields<const N: usize>(input: &[u8]) -> [String; N] {
    let text = String::from_utf8_lossy(input);
    let mut fields = text.splitn(N, FIELD_SEPARATOR);
    std::array::from_fn(|_| fields.next().unwrap_or_default().into())
}

#[track_caller]
fn assert_range_in_text(text: &str, range: &std::ops::Range<usize>) {
    assert!(text.get(range.clone()).is_some(), "{range:?} is not a range of {text:?}");
}

/// A parser may report the empty line after the last line end.
#[track_caller]
fn assert_line_in_text(text: &str, line: usize) {
    let line_count = text.split('\n').count();
    assert!((1..=line_count).contains(&line), "line {line} is not in {text:?}");
}

fn assert_findings_in_source(findings: &[Finding]) {
    for excerpt in findings.iter().filter_map(|finding| finding.excerpt.as_ref()) {
        assert_range_in_text(&excerpt.source, &excerpt.span);
    }
}
