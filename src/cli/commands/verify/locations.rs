//! Gives every finding a location in the repository, because a report can point only at a file that
//! exists.

use std::path::PathBuf;
use std::sync::Arc;

use crate::diagnostic::Finding;
use crate::engine::Project;
use crate::rules::{Gate, Phase, RuleSet, config};
use crate::vfs::{Git, ProjectPath};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Level {
    Error,
    Warning,
    /// For the reviewer.
    Note,
}

pub(crate) struct LocatedFinding<'a> {
    pub finding: &'a Finding,
    pub level: Level,
    /// From the top of the repository.
    pub path: String,
    pub line: usize,
    /// The gate that raised it.
    pub gate: Option<&'a Gate>,
}

impl LocatedFinding<'_> {
    /// All that the finding says, as plain text.
    pub(crate) fn to_text(&self) -> String {
        let Finding { task, message, fix, .. } = self.finding;
        let task = task.as_ref().map_or(String::new(), |task| format!("{task}: "));
        let advice = if self.level == Level::Note { "review" } else { "fix" };
        format!("{task}{message}\n{advice}: {fix}")
    }
}

pub(crate) struct Locator {
    root: PathBuf,
    prefix: String,

    rules: Option<Arc<RuleSet>>,
}

impl Locator {
    pub(crate) fn new(root: Option<PathBuf>, project: Option<&Project>) -> Self {
        let root = root.unwrap_or_else(|| ".".into());

        Self {
            prefix: Git::new(&root).get_prefix().unwrap_or_default(),
            root,
            rules: project.map(Project::rules),
        }
    }

    pub(crate) fn locate_findings<'a>(
        &'a self,
        findings: &'a [Finding],
        review: &'a [Finding],
    ) -> Vec<LocatedFinding<'a>> {
        let level =
            |finding: &Finding| if finding.is_error() { Level::Error } else { Level::Warning };
        let findings = findings.iter().map(|finding| self.locate_finding(finding, level(finding)));
        findings.chain(review.iter().map(|item| self.locate_finding(item, Level::Note))).collect()
    }

    fn find_phase(&self, finding: &Finding) -> Option<&Phase> {
        let rules = self.rules.as_ref()?;
        Some(rules.parse_task(finding.task.as_ref()?).ok()?.get_phase(rules))
    }

    /// Its own file; or else the rule that raised it; or else `gatefold.toml`.
    fn locate_finding<'a>(&'a self, finding: &'a Finding, level: Level) -> LocatedFinding<'a> {
        let phase = self.find_phase(finding);
        let gate =
            phase.and_then(|phase| phase.gates.iter().find(|gate| gate.code == finding.code));
        let rule = gate.map(|gate| &gate.span).or(phase.map(|phase| &phase.span));
        let own = finding.path.as_deref().map(|path| (path, finding.line.unwrap_or(1)));
        let locations = own.into_iter().chain(rule.map(|rule| (&*rule.source.path, rule.line())));
        let (path, line) = locations
            .filter_map(|(path, line)| Some((ProjectPath::new(path).ok()?, line)))
            .find(|(path, _)| self.root.join(&**path).is_file())
            .map_or((config::FILE.into(), 1), |(path, line)| (path.to_string(), line.max(1)));
        LocatedFinding { finding, level, path: format!("{}{path}", self.prefix), line, gate }
    }
}
