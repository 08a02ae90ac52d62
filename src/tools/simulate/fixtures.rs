//! The outputs and answers that replace workers and people: a project's `simulation/` directory.

use std::collections::BTreeMap;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::derive::{CommandResult, Deriver, SubjectContext};
use crate::diagnostic::{Error, Finding, Result, code};
use crate::engine::Answer;
use crate::engine::gate_commands::SimulatedResults;
use crate::rules::syntax::raw::{SpannedString, Table};
use crate::rules::syntax::toml_file;
use crate::rules::{PhaseId, RuleSet, read_source};
use crate::text::data::{self, Format};
use crate::transition::find_output;
use crate::vfs::{Bytes, Glob, ProjectPath, join};

pub(crate) const PLAY_FILE: &str = "simulation/play.toml";
pub(crate) const OUTPUTS_DIRECTORY: &str = "simulation/outputs";

/// A list, where one item needs no brackets.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "this key takes another kind of value, or a list of them")]
pub(crate) enum OneOrMore<T> {
    More(Vec<T>),
    One(T),
}

impl<T> Deref for OneOrMore<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::More(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub(crate) enum Reply {
    Option(String),
    Noted {
        /// The id of the option.
        option: String,
        /// The note of the answer.
        note: Option<String>,
    },
}

/// `simulation/play.toml`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PlayFile {
    /// By task, or by `route/phase` for any subject. A list is used in order, and its last item
    /// repeats.
    pub answers: Table<OneOrMore<Reply>>,
    /// The reason for skipping each task.
    pub skips: Table<String>,
    /// Named as in `outputs/`. A table is saved in the file's data format.
    pub outputs: Table<Value>,
    /// What commands give, by task or by `TASK/GATE-CODE`. A list is used like one of answers.
    pub results: Table<OneOrMore<CommandResult>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct OutputName {
    /// It may contain `{variables}`.
    path: String,
    /// The id of the only task that submits it.
    task: Option<String>,
    phase: Option<String>,
    /// The first attempt that uses it.
    first_attempt: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Fixtures {
    answers: BTreeMap<String, OneOrMore<Reply>>,
    skips: BTreeMap<String, String>,
    results: BTreeMap<String, OneOrMore<CommandResult>>,
    outputs: BTreeMap<OutputName, Bytes>,
    /// Warnings for entries that match no task of these rules.
    pub unused: Vec<Finding>,
}

/// A string as it is; anything else in the data format that `path` names.
pub(crate) fn serialize_content(path: &str, value: &Value) -> Result<Bytes, String> {
    let text = match value {
        Value::String(text) => Ok(text.clone()),
        data => data::serialize(Format::from_path(path), data),
    };
    let text = text.map_err(|reason| format!("`{path}` cannot be written as data: {reason}"))?;
    Ok(text.into_bytes().into())
}

impl OutputName {
    /// Reads `draft@edit@2.md` or `@TASK/draft@2.md`. Any other `@` is part of the path.
    fn parse(name: &str, rules: &RuleSet) -> Self {
        let split_task = |rest: &'_ str| {
            rest.match_indices('/').map(|(end, _)| end).find(|&end| {
                rules.parse_task(&rest[..end]).is_ok_and(|task| {
                    task.subject.name.is_empty()
                        == rules.routes[task.subject.route].variables.is_empty()
                })
            })
        };
        let (task, name) =
            match name.strip_prefix('@').and_then(|rest| Some(rest.split_at(split_task(rest)?))) {
                Some((task, path)) => (Some(task.into()), &path[1..]),
                None => (None, name),
            };
        let dot = name.rfind('.').filter(|&dot| !name[dot..].contains(['/', '@']));
        let (mut stem, extension) = name.split_at(dot.unwrap_or(name.len()));
        let (mut phase, mut from) = (None, 1);
        if let Some((rest, Ok(attempt))) = stem.rsplit_once('@').map(|(a, b)| (a, b.parse())) {
            (stem, from) = (rest, attempt);
        }
        if let Some((rest, id)) = stem.rsplit_once('@')
            && rules.routes.iter().any(|route| route.find_phase(id).is_some())
        {
            (stem, phase) = (rest, Some(id.into()));
        }
        Self { path: [stem, extension].concat(), task, phase, first_attempt: from }
    }

    fn could_be_written(&self, rules: &RuleSet) -> bool {
        let pattern =
            Glob::parse(&self.path).unwrap_or_else(|_| Glob::from_literal_path(&self.path));
        rules.routes.iter().any(|route| {
            let phases = route.phases.iter();
            let mut written = phases
                .filter(|phase| self.phase.as_ref().is_none_or(|id| *id == phase.id))
                .flat_map(|phase| &phase.writes);
            written.any(|&index| route.artifacts[index].pattern().overlaps(&pattern))
        })
    }
}

impl Fixtures {
    pub(crate) fn read(deriver: &Deriver) -> Result<Self> {
        let (view, mut fixtures, mut diagnostics) = (&*deriver.view, Self::default(), Vec::new());
        for name in super::list_files(view, OUTPUTS_DIRECTORY, &[])? {
            let path = join(OUTPUTS_DIRECTORY, &name);
            let unreadable =
                || Error::usage(format!("`{path}` cannot be read"), "make it a readable file");
            let warning = fixtures.add_output(
                &name,
                view.read_bytes(&path).ok_or_else(unreadable)?,
                deriver.rules,
            );
            fixtures.unused.extend(warning.map(|warning| warning.with_path(path)));
        }
        let source =
            read_source(view, PLAY_FILE, PLAY_FILE.into()).map_err(|m| Error::Invalid(vec![*m]))?;
        let file = source.and_then(|source| toml_file::read_toml(&source, &mut diagnostics));
        if !diagnostics.is_empty() {
            return Err(Error::Invalid(diagnostics));
        }
        let unused = fixtures.merge_file(&file.unwrap_or_default(), deriver)?;
        fixtures.unused.extend(unused);
        Ok(fixtures)
    }

    /// Adds `file`, and returns a warning for each of its entries that matches no task.
    pub(crate) fn merge_file(
        &mut self,
        file: &PlayFile,
        deriver: &Deriver,
    ) -> Result<Vec<Finding>> {
        let locate = |key: &SpannedString, warning: Finding| Finding {
            excerpt: None,
            ..key
                .span
                .create_finding(code::NOT_SUPPLIED, warning.message, warning.fix)
                .into_warning()
        };
        let mut unused = Vec::new();
        for task in file.answers.keys().chain(file.skips.keys()) {
            let unknown = deriver.rules.parse_task(task).err().map(Error::into_findings);
            unused.extend(unknown.into_iter().flatten().map(|warning| locate(task, warning)));
        }
        for (key, results) in &file.results {
            let has_gate = |(task, code): (&str, &str)| {
                deriver.rules.parse_task(task).is_ok_and(|task| {
                    task.get_phase(deriver.rules).gates.iter().any(|gate| gate.code == code)
                })
            };
            if !key.rsplit_once('/').is_some_and(has_gate)
                && !deriver
                    .rules
                    .parse_task(key)
                    .is_ok_and(|task| task.get_phase(deriver.rules).runs_commands())
            {
                unused.push(locate(
                    key,
                    Finding::new(
                        code::NOT_SUPPLIED,
                        format!("`{}` runs no command", key.value),
                        "name a task, or `TASK/GATE-CODE`",
                    ),
                ));
            }
            self.results.insert(key.value.clone(), results.clone());
        }
        self.answers.extend(file.answers.iter().map(|(task, to)| (task.value.clone(), to.clone())));
        self.skips
            .extend(file.skips.iter().map(|(task, reason)| (task.value.clone(), reason.clone())));
        for (name, value) in &file.outputs {
            let bytes = serialize_content(name, value).map_err(|reason| {
                Error::Invalid(vec![name.span.create_diagnostic(reason, "give it as text")])
            })?;
            let warning = self.add_output(name, bytes, deriver.rules);
            unused.extend(warning.map(|warning| locate(name, warning)));
        }
        Ok(unused)
    }

    fn add_output(&mut self, name: &str, bytes: Bytes, rules: &RuleSet) -> Option<Finding> {
        let output = OutputName::parse(&crate::vfs::to_nfc(name), rules);
        let warning = (!output.could_be_written(rules)).then(|| {
            let fix =
                "name it by the path of an output, with `@PHASE` or `@TIME` before its ending";
            Finding::new(code::NOT_SUPPLIED, format!("no phase writes `{name}`"), fix)
                .into_warning()
        });
        self.outputs.insert(output, bytes);
        warning
    }

    /// Returns the answer for the task's 1-based `attempt`.
    pub(crate) fn get_answer(
        &self,
        context: &SubjectContext,
        phase: PhaseId,
        attempt: usize,
    ) -> Option<Answer> {
        let replies = find_for_task(&self.answers, context, phase)?;
        let (option, note) = match replies.get(attempt - 1).or(replies.last())?.clone() {
            Reply::Option(option) => (option, None),
            Reply::Noted { option, note } => (option, note),
        };
        Some(Answer { option, note, card: None })
    }

    /// Returns what the task's commands give at its 1-based `attempt`.
    pub(crate) fn get_results(
        &self,
        context: &SubjectContext,
        phase: PhaseId,
        attempt: usize,
    ) -> SimulatedResults {
        let mut simulated = SimulatedResults::default();
        for (code, results) in self.list_results(context, phase) {
            let result = results.get(attempt - 1).or(results.last()).cloned().unwrap_or_default();
            match code {
                Some(code) => _ = simulated.by_code.insert(code.into(), result),
                None => simulated.default = result,
            }
        }
        simulated
    }

    /// Lists the results supplied for the task, each with its gate's code if it is for one gate.
    fn list_results<'s>(
        &'s self,
        context: &'s SubjectContext,
        phase: PhaseId,
    ) -> impl Iterator<Item = (Option<&'s str>, &'s OneOrMore<CommandResult>)> {
        let tasks = [context.task_id(phase), context.route.format_task_id("", phase)];
        let for_gates = context.route.phases[phase].gates.iter().filter_map(move |gate| {
            let results =
                tasks.iter().find_map(|task| self.results.get(&format!("{task}/{}", gate.code)))?;
            Some((Some(gate.code.as_str()), results))
        });
        for_gates.chain(find_for_task(&self.results, context, phase).map(|results| (None, results)))
    }

    pub(crate) fn get_skip_reason(
        &self,
        context: &SubjectContext,
        phase: PhaseId,
    ) -> Option<&String> {
        find_for_task(&self.skips, context, phase)
    }

    /// Returns the outputs for the task's 1-based `attempt`.
    pub(crate) fn get_outputs(
        &self,
        context: &SubjectContext,
        phase: PhaseId,
        attempt: usize,
    ) -> BTreeMap<ProjectPath, Bytes> {
        let mut applicable: Vec<_> = self
            .list_candidates(context, phase)
            .filter(|(_, n, _)| n.first_attempt <= attempt)
            .collect();
        // The most specific entry sorts last, and so wins.
        applicable.sort_by_key(|(path, name, _)| {
            (name.task.is_some(), **path == name.path, name.phase.is_some(), name.first_attempt)
        });
        applicable.into_iter().map(|(path, _, bytes)| (path, bytes.clone())).collect()
    }

    /// Whether the task has a different output or answer after `attempt`.
    pub(crate) fn has_more(
        &self,
        context: &SubjectContext,
        phase: PhaseId,
        attempt: usize,
    ) -> bool {
        self.list_candidates(context, phase).any(|(_, name, _)| name.first_attempt > attempt)
            || find_for_task(&self.answers, context, phase)
                .is_some_and(|replies| replies.len() > attempt)
            || self.list_results(context, phase).any(|(_, results)| results.len() > attempt)
    }

    fn list_candidates<'s>(
        &'s self,
        context: &SubjectContext,
        phase: PhaseId,
    ) -> impl Iterator<Item = (ProjectPath, &'s OutputName, &'s Bytes)> {
        let (rules, task_id) = (&context.route.phases[phase], context.task_id(phase));
        let output_globs: Vec<_> =
            rules.writes.iter().filter_map(|&index| context.bind_globs(index)).collect();
        self.outputs.iter().filter_map(move |(name, bytes)| {
            let fill = |path: String, (variable, value): &(String, String)| {
                if path.contains('{') {
                    path.replace(&format!("{{{variable}}}"), value)
                } else {
                    path
                }
            };
            let path = context.variables.iter().fold(name.path.clone(), fill);
            let fits = name.task.as_ref().is_none_or(|id| *id == task_id)
                && name.phase.as_ref().is_none_or(|id| *id == rules.id)
                && output_globs.iter().any(|globs| globs.is_match(&path));
            let path = fits.then(|| ProjectPath::new(&path).ok())??;
            is_expected_output(context, phase, &path).then_some((path, name, bytes))
        })
    }
}

/// A list's pattern also covers the members of other subjects.
fn is_expected_output(context: &SubjectContext, phase: PhaseId, path: &ProjectPath) -> bool {
    let Some(index) = find_output(context, phase, path) else { return false };
    let writes = &context.route.phases[phase].writes;
    let is_known =
        |list: &_| !context.list_used_artifacts(list).iter().any(|used| writes.contains(used));
    context.route.artifacts[index].list.as_ref().filter(|list| is_known(list)).is_none()
        || context.get_files(index).is_ok_and(|files| files.find_member(path).is_some())
}

fn find_for_task<'t, T>(
    table: &'t BTreeMap<String, T>,
    context: &SubjectContext,
    phase: PhaseId,
) -> Option<&'t T> {
    table
        .get(&context.task_id(phase))
        .or_else(|| table.get(&context.route.format_task_id("", phase)))
}
