//! Comparing what a step expects with what happened.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::names::{NameResolver, create_error};
use super::request::StepResponse;
use super::scenario::{Step, StringList};
use crate::derive::TaskId;
use crate::diagnostic::{Finding, Result, Span, code, suggest_name};
use crate::engine::{NextQuery, OverallState, Project};
use crate::rules::Spanned;

/// How much of a file a mismatch shows.
const MAX_SHOWN_CHARS: usize = 600;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Mismatch {
    /// The key of the step.
    pub key: String,
    pub line: usize,
    pub expected: String,
    pub actual: String,
}

pub(crate) struct Comparison<'a> {
    project: &'a Project,
    names: &'a NameResolver,
    pub mismatches: Vec<Mismatch>,
    /// The findings that were searched, or that explain a mismatch.
    pub findings: Vec<Finding>,
    /// The tasks whose gates may explain a mismatch.
    pub related_tasks: Vec<TaskId>,
}

fn format_list<'w>(words: impl IntoIterator<Item = &'w String>) -> String {
    let words: BTreeSet<&str> = words.into_iter().map(String::as_str).collect();
    if words.is_empty() { "none".into() } else { Vec::from_iter(words).join(", ") }
}

fn format_codes(findings: &[Finding]) -> String {
    format_list(findings.iter().map(|finding| &finding.code))
}

fn has_code(findings: &[Finding], code: &str) -> bool {
    findings.iter().any(|finding| finding.code == code)
}

fn list_entries(list: &Option<Spanned<StringList>>) -> impl Iterator<Item = (&String, &Span)> {
    list.iter().flat_map(|list| list.iter().map(|word| (word, &list.span)))
}

impl<'a> Comparison<'a> {
    pub(crate) fn new(
        step: &Spanned<Step>,
        response: &StepResponse,
        project: &'a Project,
        names: &'a NameResolver,
    ) -> Result<Self> {
        let (mismatches, findings) = (Vec::new(), response.findings.clone());
        let mut comparison =
            Self { project, names, mismatches, findings, related_tasks: Vec::new() };
        comparison.compare_response(step, response)?;
        // After an unexpected response, the other comparisons would only repeat it.
        if comparison.mismatches.is_empty() {
            comparison.compare_findings(step)?;
            comparison.compare_states(step)?;
            comparison.compare_files(step)?;
        }
        Ok(comparison)
    }

    fn add_mismatch(&mut self, key: &str, span: &Span, expected: String, actual: String) {
        self.mismatches.push(Mismatch { key: key.into(), line: span.line(), expected, actual });
    }

    fn add_findings(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            let finding = Finding { task: None, ..finding };
            self.findings.extend((!self.findings.contains(&finding)).then_some(finding));
        }
    }

    fn compare_response(&mut self, step: &Spanned<Step>, response: &StepResponse) -> Result<()> {
        let refusal = || format!("a refusal with {}", format_codes(&response.findings));
        match &step.refused {
            None if response.refused => {
                let span = step.get_target().map_or(&step.span, |task| &task.span);
                self.add_mismatch("refused", span, "no refusal".into(), refusal());
            }
            Some(expectation)
                if !response.refused
                    || !expectation.iter().all(|c| has_code(&response.findings, c)) =>
            {
                let actual = if response.refused { refusal() } else { "no refusal".into() };
                let expected = format!("a refusal with {}", format_list(expectation.iter()));
                self.add_mismatch("refused", &expectation.span, expected, actual);
            }
            _ => {}
        }
        if let Some(expectation) = step.sent_back.as_ref().filter(|_| self.mismatches.is_empty()) {
            let ids =
                expectation.iter().map(|name| self.names.resolve_task_id(name, &expectation.span));
            let (expected, actual) =
                (format_list(&ids.collect::<Result<Vec<_>>>()?), format_list(&response.sent_back));
            if expected != actual {
                self.add_mismatch("sent_back", &expectation.span, expected, actual);
            }
        }
        Ok(())
    }

    fn compare_findings(&mut self, step: &Step) -> Result<()> {
        if step.findings.is_none() && step.absent.is_none() && step.message.is_none() {
            return Ok(());
        }
        let status = self.project.status(self.names.subject_id().as_deref())?;
        let phases = status.subjects.into_iter().flat_map(|subject| subject.phases);
        self.add_findings(phases.flat_map(|phase| phase.findings).chain(status.findings));
        if self.names.subject.is_none() {
            self.add_findings(self.project.next(&NextQuery::default())?.findings);
        }
        for (code, span) in list_entries(&step.findings) {
            if !has_code(&self.findings, code) {
                self.add_mismatch("findings", span, code.clone(), format_codes(&self.findings));
            }
        }
        for (code, span) in list_entries(&step.absent) {
            self.require_known(code, span)?;
            if has_code(&self.findings, code) {
                self.add_mismatch(
                    "absent",
                    span,
                    format!("no {code}"),
                    format_codes(&self.findings),
                );
            }
        }
        for (text, span) in list_entries(&step.message) {
            if !self.findings.iter().any(|f| f.message.contains(text) || f.fix.contains(text)) {
                self.add_mismatch(
                    "message",
                    span,
                    format!("{text:?}"),
                    "no finding contains that text".into(),
                );
            }
        }
        Ok(())
    }

    /// A mistyped code would be absent for ever. A script may raise codes of its own.
    fn require_known(&self, input: &str, span: &Span) -> Result<()> {
        let rules = &self.project.rules();
        let gates = || rules.routes.iter().flat_map(|r| &r.phases).flat_map(|phase| &phase.gates);
        let known = || gates().map(|gate| gate.code.as_str()).chain(code::ALL.iter().copied());
        let quoted = format!("{input:?}");
        let in_scripts = || {
            let modules = rules.directory.read_sources("rules", &mut Vec::new());
            gates().any(|gate| gate.check.text.contains(&quoted))
                || modules.values().any(|source| source.text.contains(&quoted))
        };
        if known().any(|code| code == input) || in_scripts() {
            return Ok(());
        }
        Err(create_error(
            span,
            format!("no finding has the code `{input}`"),
            suggest_name(input, known()),
        ))
    }

    fn compare_states(&mut self, step: &Step) -> Result<()> {
        if let Some(expectation) = &step.next {
            let next = self.project.next(&NextQuery::default())?;
            let overall = match next.state {
                OverallState::Ready => "ready",
                OverallState::Waiting => "waiting",
                OverallState::Blocked => "blocked",
                OverallState::Done => "done",
            };
            let expected = match expectation.as_str() {
                "done" | "waiting" | "blocked" => expectation.value.clone(),
                name => self.names.resolve_task_id(name, &expectation.span)?,
            };
            let actual = next.task.as_ref().map_or(overall, |task| &task.id).to_owned();
            if expected != actual {
                self.related_tasks.extend(self.names.resolve_task(&actual, &expectation.span).ok());
                self.add_findings(
                    next.task.into_iter().flat_map(|task| task.findings).chain(next.findings),
                );
                self.add_mismatch("next", &expectation.span, expected, actual);
            }
        }
        for (name, expectation) in &step.state {
            let task = self.names.resolve_task(name, &name.span)?;
            let project = self.project.get_known_state()?;
            let found = project.find_cell(&task).map(|cell| {
                (
                    project.get_state(cell).state,
                    project.get_findings(cell.route, cell.row).swap_remove(cell.phase),
                )
            });
            let actual = found.as_ref().map_or("no such task", |(state, _)| state.name());
            if actual != expectation.name() {
                let key = format!("state of {}", task.format(&self.project.rules()));
                self.add_mismatch(&key, &name.span, expectation.name().into(), actual.into());
                self.related_tasks.extend(found.is_some().then_some(task));
                self.add_findings(found.into_iter().flat_map(|(_, findings)| findings));
            }
        }
        Ok(())
    }

    fn compare_files(&mut self, step: &Step) -> Result<()> {
        let view = self.project.view()?;
        for (key, table, expectation) in
            [("contains", &step.contains, true), ("lacks", &step.lacks, false)]
        {
            for (name, texts) in table {
                let paths = self.names.resolve_files(name, &name.span, view.clone())?;
                let found =
                    paths.iter().filter_map(|path| crate::text::decode(&view.read_bytes(path)?));
                let (key, found) = (format!("{key}.{}", name.value), found.collect::<Vec<_>>());
                let (whole, verb) = (found.join("\n"), if expectation { "" } else { "no " });
                for text in
                    texts.iter().filter(|t| found.is_empty() || whole.contains(*t) != expectation)
                {
                    let actual = match whole.find(text) {
                        _ if found.is_empty() => "there is no such text file".into(),
                        Some(at) => format_excerpt(
                            &whole[whole[..at].rfind('\n').map_or(0, |end| end + 1)..],
                        ),
                        None => format_excerpt(&whole),
                    };
                    self.add_mismatch(&key, &name.span, format!("{verb}{text:?}"), actual);
                }
            }
        }
        for (name, span) in list_entries(&step.missing) {
            let paths = self.names.resolve_files(name, span, view.clone())?;
            if let Some(path) = paths.iter().find(|path| view.exists(path)) {
                self.add_mismatch(
                    "missing",
                    span,
                    format!("no {name}"),
                    format!("`{path}` exists"),
                );
            }
        }
        Ok(())
    }
}

fn format_excerpt(text: &str) -> String {
    match text.char_indices().nth(MAX_SHOWN_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
