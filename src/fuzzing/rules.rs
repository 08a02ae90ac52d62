//! Invariants of rule files, task ids and selectors.

use std::sync::{Arc, LazyLock};

use super::{assert_findings_in_source, split_fields};
use crate::Result;
use crate::rules::{Config, RuleDirectory, RuleSet, Selector};
use crate::vfs::{Overlay, ProjectPath};

/// The file that each field of the input becomes.
const PATHS: [&str; 6] = [
    "gatefold/routes/post.toml",
    "gatefold/rules/group.toml",
    "gatefold/overlays/post.toml",
    "gatefold/rules/prompt.md",
    "gatefold/routes/site.toml",
    "gatefold.toml",
];

fn load_rules(input: &[u8]) -> Result<RuleSet> {
    let mut view = Overlay::empty();
    for (path, text) in PATHS.into_iter().zip(split_fields::<{ PATHS.len() }>(input)) {
        let bytes = (!text.is_empty()).then(|| text.into_bytes().into());
        view.set(ProjectPath::new_unchecked(path.into()), bytes);
    }
    let config = Config::read(&view)?;
    RuleSet::load(RuleDirectory::from_project(Arc::new(view)), &config, &[])
}

/// Fields: a route, `group.toml`, an overlay, `prompt.md`, another route, and `gatefold.toml`.
pub fn check_rules(input: &[u8]) {
    match load_rules(input).and_then(|rules| rules.check()) {
        Ok(report) => assert_findings_in_source(&report.findings),
        Err(error) => {
            let findings = error.into_findings();
            assert!(findings.iter().any(|finding| finding.is_error()));
            assert_findings_in_source(&findings);
        }
    }
}

/// Fields: a task id, and a selector.
pub fn check_task_id(input: &[u8]) {
    static RULES: LazyLock<Result<RuleSet>> =
        LazyLock::new(|| load_rules(include_bytes!("../../fuzz/seeds/rules/post")));
    assert!(RULES.is_ok(), "{:?}", RULES.as_ref().err());
    let ([id, selector], Ok(rules)) = (split_fields(input), &*RULES) else { return };
    let Ok(task) = rules.parse_task(&id) else { return };
    let id = task.format(rules);
    assert_eq!(rules.parse_task(&id).ok().as_ref(), Some(&task));
    assert_eq!(rules.parse_recorded_task(&id).as_ref(), Some(&task));

    let (route, subject) = (&rules.routes[task.subject.route], &task.subject.name);
    assert!(Selector::parse(&id).matches(route, subject, Some(task.phase)), "{id}");
    let selector = Selector::parse(&selector);
    let matches_task = selector.matches(route, subject, Some(task.phase));
    assert!(matches_task || !selector.matches(route, subject, None));
    assert!(!matches_task || selector.matches_any_phase(route, subject));
}
