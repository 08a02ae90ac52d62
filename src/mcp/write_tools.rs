//! The tools that write. None runs a command that only a person may run.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::tools::{Tool, ToolEffect};
use super::{pagination, read_tools};
use crate::diagnostic::{Error, Finding, Result};
use crate::engine::{Actor, FileEdit, Opened, Project};
use crate::text;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Start {
    /// The route's id.
    route: String,
    /// The new subject's name.
    name: String,
}

impl Tool for Start {
    const NAME: &str = "start";
    const ABOUT: &str = "Begin a new subject of a route, where the rules allow it.";
    const EFFECT: ToolEffect = ToolEffect::Writes;

    fn call(self, project: &Project, actor: &Actor) -> Result<Value> {
        project.start(&self.route, &self.name, actor).map(pagination::truncate_to_page)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Open {
    /// The task's id. Default: the first free work that you may do.
    task: Option<String>,
    /// Without `task`: only work for this role.
    role: Option<String>,
    /// Renew the inputs and keep your outputs, after REVISION_CONFLICT.
    #[serde(default)]
    refresh: bool,
}

impl Tool for Open {
    const NAME: &str = "open";
    const ABOUT: &str = "Claim a work task, and get its instructions: the prompt, sources, outputs and gates. \
        If there is a `next_offset`, `read` the rest from `.gatefold/task.md`. \
        Opening your own task again keeps your work.";
    const EFFECT: ToolEffect = ToolEffect::Writes;

    fn call(self, project: &Project, actor: &Actor) -> Result<Value> {
        let opened =
            project.open_task(self.task.as_deref(), self.role.as_deref(), self.refresh, actor)?;
        Ok(add_opened(json!({}), &opened))
    }
}

fn add_opened(mut answer: Value, opened: &Opened) -> Value {
    answer["task"] = read_tools::serialize_task(&opened.task);
    answer["workspace"] = opened.workspace.to_string_lossy().into();
    answer["notes"] = json!(opened.notes);
    pagination::paginate_text(answer, "instructions", &opened.package.markdown, 0)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Write {
    /// A task that you have open.
    task: String,
    /// One of its outputs.
    path: String,
    /// The whole new content, unless `replace` or `append` is given.
    text: Option<String>,
    /// Put `text` in place of this passage, which must occur exactly once.
    replace: Option<String>,
    /// Add `text` to the end.
    #[serde(default)]
    append: bool,
    /// Remove the file. Give no `text`.
    #[serde(default)]
    remove: bool,
}

impl Tool for Write {
    const NAME: &str = "write";
    const ABOUT: &str =
        "Write, edit or remove one output of your open task. Nothing counts until `complete`.";
    const EFFECT: ToolEffect = ToolEffect::Writes;

    fn call(self, project: &Project, actor: &Actor) -> Result<Value> {
        let edit = match (self.text, self.replace, self.append, self.remove) {
            (Some(text), None, false, false) => FileEdit::Write(text),
            (Some(text), None, true, false) => FileEdit::Append(text),
            (Some(new), Some(old), false, false) => FileEdit::Replace { old, new },
            (None, None, false, true) => FileEdit::Remove,
            _ => {
                return Err(Error::usage(
                    "these arguments do not make one edit",
                    "give `text`, alone or with one of `replace` and `append`; or give only `remove`",
                ));
            }
        };
        Ok(match project.edit_task_file(&self.task, &self.path, edit, actor)? {
            Some(text) => json!({ "path": self.path, "words": text::count_words(&text) }),
            None => json!({ "path": self.path, "removed": true }),
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Complete {
    /// The task's id.
    task: String,
    /// Only check the work, as `gatefold submit` does.
    #[serde(default)]
    check_only: bool,
    /// Skip the phase for this reason, where the rules allow it. It need not be open.
    skip_reason: Option<String>,
    /// Then run the actions that follow, and open your next task: the answer has its `instructions`.
    #[serde(default)]
    next: bool,
}

impl Tool for Complete {
    const NAME: &str = "complete";
    const ABOUT: &str = "Check your open task against its gates, write it into the project, and record it. \
        A refusal keeps your work: fix the findings, and call it again.";
    const EFFECT: ToolEffect = ToolEffect::Writes;

    fn call(self, project: &Project, actor: &Actor) -> Result<Value> {
        match (self.check_only, self.skip_reason) {
            (false, None) if self.next => {
                let proceeded = project.complete_and_proceed(&self.task, None, actor)?;
                let mut answer = json!(proceeded.done);
                answer["advanced"] = json!(proceeded.advanced);
                answer["next"] = json!(proceeded.next.as_ref().map(|next| {
                    json!({ "state": next.state, "task": next.task.as_ref().map(read_tools::serialize_task), "findings": next.findings })
                }));
                let answer = pagination::truncate_to_page(answer);
                Ok(proceeded.opened.map_or(answer.clone(), |opened| add_opened(answer, &opened)))
            }
            (false, None) => {
                project.complete(&self.task, None, actor).map(pagination::truncate_to_page)
            }
            (true, None) => project.submit(&self.task, actor).map(pagination::truncate_to_page),
            (false, Some(reason)) => {
                project.skip(&self.task, &reason, actor).map(pagination::truncate_to_page)
            }
            (true, Some(_)) => Err(Error::usage(
                "a skip has no work to check",
                "give `check_only` or `skip_reason`",
            )),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cancel {
    /// A task that you hold.
    task: String,
}

impl Tool for Cancel {
    const NAME: &str = "cancel";
    const ABOUT: &str =
        "Give a task up, so that another worker can take it. A person can restore your work.";
    const EFFECT: ToolEffect = ToolEffect::Writes;

    fn call(self, project: &Project, actor: &Actor) -> Result<Value> {
        project.cancel(&self.task, actor).map(pagination::truncate_to_page)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Advance {
    /// Run only these tasks: `route[/subject[/phase]]`, where `*` matches within a segment.
    task: Option<String>,
}

impl Tool for Advance {
    const NAME: &str = "advance";
    const ABOUT: &str = "Run the legal tasks that need no worker: the rules' actions, and their commands, such as a test suite.";
    const EFFECT: ToolEffect = ToolEffect::RunsCommands;

    fn call(self, project: &Project, actor: &Actor) -> Result<Value> {
        let advanced = project.advance_or_explain(self.task.as_deref(), actor)?;
        if advanced.completed.is_empty() && advanced.findings.iter().any(Finding::is_error) {
            return Err(Error::Refused(advanced.findings));
        }
        Ok(pagination::truncate_to_page(advanced))
    }
}
