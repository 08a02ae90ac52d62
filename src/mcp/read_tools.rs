//! The tools that change nothing.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::pagination;
use super::tools::{Tool, ToolEffect};
use crate::diagnostic::Result;
use crate::engine::query::next::check_eligibility;
use crate::engine::{Actor, NextQuery, Project, State, SubjectStatus, Task, TaskKind};

const PAGE_SIZE: usize = 50;

/// Serializes a task without the shell commands that tools replace. A decision keeps them, for the
/// person.
pub(crate) fn serialize_task(task: &Task) -> Value {
    let mut shown = json!(task);
    if let Some(fields) = shown.as_object_mut().filter(|_| task.kind != TaskKind::Decision) {
        fields.shift_remove("commands");
    }
    shown
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Next {
    /// List every legal task, a page at a time.
    #[serde(default)]
    all: bool,
    /// Only these tasks: `route[/subject[/phase]]`, where `*` matches within a segment.
    only: Option<String>,
    /// Only tasks for this role.
    role: Option<String>,
    /// With `all`: the `next_offset` of the page before.
    #[serde(default)]
    offset: usize,
}

impl Tool for Next {
    const NAME: &str = "next";
    const ABOUT: &str = "The next legal task, and what is blocked. Call it first, and after each task. \
        By the task's kind: `open` work; `advance` an action or a command; \
        for a decision, show a person the card from `explain`.";
    const EFFECT: ToolEffect = ToolEffect::Reads;

    fn call(self, project: &Project, actor: &Actor) -> Result<Value> {
        let Self { all, only, role, offset } = self;
        let worker = Some(actor.name.clone());
        let next =
            project.next(&NextQuery { all, role, offset, limit: Some(PAGE_SIZE), worker, only })?;
        let held = next.held.iter().map(|held| json!({ "task": held.task, "worker": held.worker }));
        let mut answer = json!({
            "state": next.state,
            "findings": next.findings,
            "held": held.collect::<Value>(),
            "you": actor.name,
        });
        let Some(tasks) = &next.tasks else {
            answer["task"] = next.task.as_ref().map(serialize_task).into();
            if let Some(first) = &next.task {
                let refusals =
                    project.read(|transaction| check_eligibility(transaction, &first.id, actor))?;
                if !refusals.is_empty() {
                    answer["not_for_you"] = json!(refusals);
                }
            }
            answer["legal"] = next.legal.into();
            return Ok(pagination::truncate_to_page(answer));
        };
        let row = |item: &Task| json!({ "id": item.id, "kind": item.kind, "state": item.state, "role": item.role });
        Ok(pagination::paginate_list(answer, "tasks", tasks.iter().map(row), offset, next.legal))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Status {
    /// Only these tasks: `route[/subject[/phase]]`, where `*` matches within a segment.
    only: Option<String>,
    /// The `next_offset` of the page before.
    #[serde(default)]
    offset: usize,
}

impl Tool for Status {
    const NAME: &str = "status";
    const ABOUT: &str = "The state of every phase of each subject, a page at a time, \
        with the findings of those that are stale or blocked.";
    const EFFECT: ToolEffect = ToolEffect::Reads;

    fn call(self, project: &Project, _: &Actor) -> Result<Value> {
        let (status, total) = project.status_page(self.only.as_deref(), self.offset, PAGE_SIZE)?;
        let row = |SubjectStatus { route, subject, phases }| {
            let states: Map<_, _> =
                phases.iter().map(|item| (item.id.clone(), json!(item.state))).collect();
            let invalid_phases =
                phases.iter().filter(|item| matches!(item.state, State::Stale | State::Blocked));
            let findings: Vec<_> = invalid_phases.flat_map(|phase| &phase.findings).collect();
            json!({ "route": route, "subject": subject, "phases": states, "findings": findings })
        };
        let rows = status.subjects.into_iter().map(row);
        Ok(pagination::paginate_list(
            json!({ "findings": status.findings }),
            "subjects",
            rows,
            self.offset,
            total,
        ))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Explain {
    /// The task's id.
    task: String,
}

impl Tool for Explain {
    const NAME: &str = "explain";
    const ABOUT: &str = "Why a task stands where it does: its gates, the values they saw, and the way forward. \
        For a decision it has the `card`: the question, the proposal, and the command for each option. \
        Only a person can answer it.";
    const EFFECT: ToolEffect = ToolEffect::Reads;

    fn call(self, project: &Project, actor: &Actor) -> Result<Value> {
        let explanation = project.explain(&self.task, Some(&actor.name))?.without_hidden();
        let mut answer = json!(explanation);
        answer["task"] = serialize_task(&explanation.task);
        Ok(pagination::truncate_to_page(answer))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Read {
    /// A task that you have open, or a decision that awaits its answer.
    task: String,
    /// The file, as the task lists it. Omit it to list the files.
    path: Option<String>,
    /// The `next_offset` of the page before.
    #[serde(default)]
    offset: usize,
}

impl Tool for Read {
    const NAME: &str = "read";
    const ABOUT: &str = "Read one of a task's files, or list them. \
        `.gatefold/task.md` is its instructions, and `.gatefold/task.json` the same as data.";
    const EFFECT: ToolEffect = ToolEffect::Reads;

    fn call(self, project: &Project, actor: &Actor) -> Result<Value> {
        let Some(path) = self.path else {
            let files = project.task_files(&self.task, actor)?;
            let items = files.iter().skip(self.offset).map(|path| json!(path));
            return Ok(pagination::paginate_list(
                json!({}),
                "files",
                items,
                self.offset,
                files.len(),
            ));
        };
        let text = project.read_task_file(&self.task, &path, actor)?;
        Ok(pagination::paginate_text(json!({ "path": path }), "text", &text, self.offset))
    }
}
