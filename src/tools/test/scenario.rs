//! Scenario files as they are written. `docs/testing.md` describes each key.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::diagnostic::{Error, Finding, Result, Source, Span};
use crate::engine::State;
use crate::rules::syntax::raw::{SpannedString, Table};
use crate::rules::syntax::toml_file;
use crate::rules::{RuleDirectory, Spanned, read_source};
use crate::tools::simulate::fixtures::{OneOrMore, PlayFile, Reply};
use crate::tools::simulate::simulator::Goal;
use crate::vfs::{Kind, compare_naturally, join};

use crate::derive::CommandResult;

pub(crate) const TESTS_DIRECTORY: &str = "tests";

pub(crate) type StringList = OneOrMore<String>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ScenarioFile {
    /// The directory in `tests/` to start from. Default: `sample`. `""`: an empty project.
    sample: Option<SpannedString>,
    /// `route/subject`. A phase's id then stands for its task, and an artifact's name for its file.
    subject: Option<SpannedString>,
    /// Overrides for the sample's settings.
    settings: Table<Value>,
    /// By path: content that replaces files of the sample.
    files: Table<Value>,
    /// By task: the simulation's answers to decisions.
    answers: Table<OneOrMore<Reply>>,
    /// By task: the reason for which the simulation skips it.
    skips: Table<String>,
    /// By task: what its commands give in the simulation.
    results: Table<OneOrMore<CommandResult>>,
    /// By path: what the simulation's workers submit.
    outputs: Table<Value>,
    /// The scenarios. Each is also its own first step.
    scenario: Vec<Spanned<Step>>,
}

/// A scenario is its own first step, and only that step may have the setup keys.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Step {
    /// Required on a scenario. It is shown in the report.
    name: Option<String>,
    /// The directory in `tests/` to start from. Default: `sample`. `""`: an empty project.
    sample: Option<SpannedString>,
    /// By path: content that replaces files of the sample.
    files: Table<Value>,
    /// By task: the simulation's answers to decisions.
    answers: Table<OneOrMore<Reply>>,
    /// By task: the reason for which the simulation skips it.
    skips: Table<String>,
    /// By task: what its commands give in the simulation.
    results: Table<OneOrMore<CommandResult>>,
    /// By path: what the simulation's workers submit.
    outputs: Table<Value>,
    /// More steps, in order.
    step: Vec<Spanned<Step>>,

    /// `route/subject`. A phase's id then stands for its task, and an artifact's name for its file.
    pub subject: Option<SpannedString>,
    /// Overrides for the sample's settings.
    pub settings: Table<Value>,

    /// Simulates until it is this task's turn.
    pub until: Option<SpannedString>,
    /// Simulates until this task is done.
    pub through: Option<SpannedString>,
    /// Simulates as far as possible.
    pub play: bool,

    /// Files to remove.
    pub remove: Option<Spanned<StringList>>,
    /// An artifact to reset to its template.
    pub template: Option<SpannedString>,
    /// By file: the file in `tests/` to copy there.
    pub copy: Table<String>,
    /// By file: its new content.
    pub write: Table<Value>,
    /// By file: how many times to repeat its content.
    pub repeat: Table<usize>,
    /// By file: pairs of old and new text.
    pub replace: Table<Vec<String>>,
    /// By file: text to add at its end.
    pub append: Table<String>,
    /// By file: new values for dotted data keys.
    pub set: Table<serde_json::Map<String, Value>>,
    /// By file: dotted data keys to remove.
    pub unset: Table<StringList>,

    /// What every command of the step gives.
    pub result: Option<CommandResult>,

    /// The task to complete.
    pub complete: Option<SpannedString>,
    /// `until` and `complete` for one task.
    #[serde(rename = "try")]
    pub attempt: Option<SpannedString>,
    /// The decision to answer with `option`.
    pub decide: Option<SpannedString>,
    /// The task to skip, with `reason`.
    pub skip: Option<SpannedString>,
    /// The task to reopen.
    pub reopen: Option<SpannedString>,
    /// The task in which to waive `code`, with `reason`.
    pub waive: Option<SpannedString>,
    /// The task to adopt.
    pub adopt: Option<SpannedString>,
    /// Runs `advance`.
    pub advance: bool,
    /// The answer to a decision.
    pub option: Option<String>,
    /// The note of that answer.
    pub note: Option<String>,
    /// For `skip`, `reopen` or `waive`.
    pub reason: Option<String>,
    /// The gates to waive.
    pub code: Option<StringList>,
    /// The worker's name.
    #[serde(rename = "as")]
    pub worker: Option<String>,
    /// The worker is an agent.
    pub agent: bool,

    /// Expects a refusal with these codes.
    pub refused: Option<Spanned<StringList>>,
    /// Expects findings with these codes.
    pub findings: Option<Spanned<StringList>>,
    /// Expects no finding with these codes.
    pub absent: Option<Spanned<StringList>>,
    /// Expects each text in a finding's message or fix.
    pub message: Option<Spanned<StringList>>,
    /// Expects exactly these tasks to be sent back.
    pub sent_back: Option<Spanned<StringList>>,
    /// Expects this next task, or `"done"`, `"waiting"` or `"blocked"`.
    pub next: Option<SpannedString>,
    /// By task: the expected state.
    pub state: Table<State>,
    /// By file: texts that it must contain.
    pub contains: Table<StringList>,
    /// By file: texts that it must not contain.
    pub lacks: Table<StringList>,
    /// Files that must not exist.
    pub missing: Option<Spanned<StringList>>,
}

/// Everything that determines a simulation before its first turn.
#[derive(Clone, Default)]
pub(crate) struct ScenarioSetup {
    /// `None`: `tests/sample/`, if it is there.
    pub sample: Option<SpannedString>,
    pub settings: Table<Value>,
    pub files: Table<Value>,
    pub fixtures: PlayFile,
}

pub(crate) struct Scenario {
    pub name: String,
    pub span: Span,
    pub start: ScenarioSetup,
    /// Its sample, as its file sets it up for every scenario.
    pub shared_start: ScenarioSetup,
    /// Each with the subject that applies to it.
    pub steps: Vec<Spanned<Step>>,
}

impl ScenarioSetup {
    /// Equal setups have the same key, wherever they were written.
    pub(crate) fn to_cache_key(&self) -> String {
        fn strip_spans<T>(table: &Table<T>) -> BTreeMap<&String, &T> {
            table.iter().map(|(key, value)| (&key.value, value)).collect()
        }
        let PlayFile { answers, skips, outputs, results } = &self.fixtures;
        let sample = self.sample.as_ref().map(|sample| &sample.value);
        let tables = [&self.settings, &self.files, outputs].map(strip_spans);
        format!(
            "{sample:?}{tables:?}{:?}{:?}{:?}",
            strip_spans(answers),
            strip_spans(skips),
            strip_spans(results)
        )
    }
}

impl Step {
    /// The task that it acts on.
    pub(crate) fn get_target(&self) -> Option<&SpannedString> {
        self.list_requests().next()
    }

    fn list_requests(&self) -> impl Iterator<Item = &SpannedString> {
        let Self { complete, attempt, decide, skip, reopen, waive, adopt, .. } = self;
        [complete, attempt, decide, skip, reopen, waive, adopt].into_iter().flatten()
    }

    fn can_fail(&self) -> bool {
        let lists = [&self.findings, &self.absent, &self.message, &self.sent_back, &self.missing];
        lists.iter().any(|list| list.is_some())
            || [&self.until, &self.through, &self.next].iter().any(|key| key.is_some())
            || self.get_target().is_some()
            || self.advance
            || self.state.len() + self.contains.len() + self.lacks.len() > 0
    }

    /// A key that would be silently ignored is an error.
    fn list_errors(&self, is_first: bool) -> impl Iterator<Item = (&'static str, &'static str)> {
        let goal_count = [&self.until, &self.through, &self.attempt].into_iter().flatten().count();
        let request_count = self.list_requests().count() + usize::from(self.advance);
        let starts = self.files.len()
            + self.answers.len()
            + self.skips.len()
            + self.results.len()
            + self.outputs.len();
        let starts = starts > 0 || self.sample.is_some() || self.name.is_some();
        let may_answer = self.decide.is_some() || self.attempt.is_some() || self.complete.is_some();
        let needs_reason = self.skip.is_some() || self.waive.is_some();
        let expects_request =
            self.refused.is_some() || self.sent_back.is_some() || self.worker.is_some();
        let split = "give each a `[[scenario.step]]` of its own";
        [
            (is_first && self.name.is_none(), "this scenario has no name", "add `name = \"…\"`"),
            (
                !is_first && (starts || !self.step.is_empty()),
                "this step has a key that only a scenario may have",
                "move `name`, `sample`, `files`, `answers`, `skips`, `outputs` and `results` to the scenario",
            ),
            (
                goal_count + usize::from(self.play) > 1,
                "this step has more than one of `until`, `through`, `try` and `play`",
                split,
            ),
            (request_count > 1, "this step makes two requests", split),
            (
                self.option.is_none() && (self.decide.is_some() || self.note.is_some()),
                "this answer has no option",
                "add `option = \"…\"`",
            ),
            (
                self.option.is_some() && !may_answer,
                "this option answers nothing",
                "add `decide = TASK`",
            ),
            (
                needs_reason && self.reason.is_none(),
                "this request needs a reason",
                "add `reason = \"…\"`",
            ),
            (
                self.reason.is_some() && !needs_reason && self.reopen.is_none(),
                "this reason belongs to no request",
                "add `skip`, `reopen` or `waive`; a decision takes `note`",
            ),
            (
                self.code.is_some() && self.waive.is_none(),
                "`code` belongs to `waive`",
                "expect a code with `refused` or `findings`",
            ),
            (
                request_count == 0 && (expects_request || self.agent || self.result.is_some()),
                "this step makes no request",
                "add one, such as `try = TASK`",
            ),
            (
                self.attempt.is_none() && self.get_target().is_some_and(|task| Goal::split_attempt(task).0 != task.value),
                "only `until`, `through` and `try` take a count, as in `TASK@2`",
                "play to that time with `until`, and name the task alone here",
            ),
        ]
        .into_iter()
        .filter_map(|(invalid, message, fix)| invalid.then_some((message, fix)))
    }
}

/// Returns the files directly in `tests/` that end in `extension`.
pub(super) fn read_test_files(
    directory: &RuleDirectory,
    path: &str,
    extension: &str,
    diagnostics: &mut Vec<Finding>,
) -> Result<Vec<Arc<Source>>> {
    let (tests, label) = (join(&directory.root, path), join(&directory.label, path));
    let unreadable =
        |cause| Error::usage(format!("`{label}` {cause}"), "make it a readable directory");
    let mut children = directory.view.list(&tests).0.map_err(unreadable)?;
    children.retain(|child| {
        let name = child.name.to_lowercase();
        child.kind != Kind::Directory && name.ends_with(extension) && !name.starts_with('.')
    });
    children.sort_by(|a, b| compare_naturally(&a.name, &b.name));
    let mut sources = Vec::new();
    for child in children {
        match read_source(&*directory.view, &join(&tests, &child.name), join(&label, &child.name)) {
            Ok(source) => sources.extend(source),
            Err(diagnostic) => diagnostics.push(*diagnostic),
        }
    }
    Ok(sources)
}

/// Every scenario in the directory `path` of a rule set, or every mistake in them.
pub(crate) fn read_scenarios(directory: &RuleDirectory, path: &str) -> Result<Vec<Scenario>> {
    let mut diagnostics = Vec::new();
    let sources = read_test_files(directory, path, ".toml", &mut diagnostics)?;
    let scenarios =
        sources.iter().flat_map(|source| read_scenario_file(source, &mut diagnostics)).collect();
    if diagnostics.is_empty() { Ok(scenarios) } else { Err(Error::Invalid(diagnostics)) }
}

pub(super) fn read_scenario_file(
    source: &Arc<Source>,
    diagnostics: &mut Vec<Finding>,
) -> Vec<Scenario> {
    let initial_count = diagnostics.len();
    let file: ScenarioFile = toml_file::read_toml(source, diagnostics).unwrap_or_default();
    // The parts that the parser dropped would only cause more errors.
    if diagnostics.len() > initial_count {
        return Vec::new();
    }
    let scenarios =
        file.scenario.iter().map(|first| file.build_scenario(first.clone(), diagnostics));
    scenarios.collect()
}

impl ScenarioFile {
    fn build_scenario(&self, mut first: Spanned<Step>, diagnostics: &mut Vec<Finding>) -> Scenario {
        fn merge_tables<T: Clone>(lower: &Table<T>, upper: &Table<T>) -> Table<T> {
            lower.iter().chain(upper).map(|(key, value)| (key.clone(), value.clone())).collect()
        }
        let start_with = |own: &Step| ScenarioSetup {
            sample: first.sample.clone().or(self.sample.clone()),
            settings: merge_tables(&self.settings, &own.settings),
            files: merge_tables(&self.files, &own.files),
            fixtures: PlayFile {
                answers: merge_tables(&self.answers, &own.answers),
                skips: merge_tables(&self.skips, &own.skips),
                outputs: merge_tables(&self.outputs, &own.outputs),
                results: merge_tables(&self.results, &own.results),
            },
        };
        let (start, shared_start) = (start_with(&first), start_with(&Step::default()));
        let (name, span) = (first.name.clone().unwrap_or_default(), first.span.clone());
        let subject = first.subject.clone().or(self.subject.clone());
        let mut steps = std::mem::take(&mut first.value.step);
        steps.insert(0, first);
        for (index, step) in steps.iter_mut().enumerate() {
            step.value.subject = step.value.subject.take().or(subject.clone());
            let found = step.list_errors(index == 0);
            diagnostics
                .extend(found.map(|(message, fix)| step.span.create_diagnostic(message, fix)));
        }
        if !steps.iter().any(|step| step.can_fail()) {
            let fix = "expect something, such as `next`, `state` or `findings`";
            diagnostics.push(span.create_diagnostic("this scenario cannot fail", fix));
        }
        Scenario { name, span, start, shared_start, steps }
    }
}
