//! `complete --next`: completes a task, runs what follows from it, and opens the worker's next one.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::advance::{Advanced, advance_all};
use super::claim::{OpenMode, find_free_work, open_task};
use crate::engine::query::next::find_next;
use crate::engine::{Done, Next, NextQuery, Project, Transaction};
use crate::rules::{Phase, TaskId, Who};
use crate::transition::{Actor, LockedState, has_other_session};
use crate::workspace::Opened;
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Proceeded {
    #[serde(flatten)]
    pub done: Done,
    /// The actions and commands that the completion made legal, and why any step after it failed.
    pub advanced: Advanced,
    /// The worker's next task.
    pub opened: Option<Opened>,
    /// What comes next, if no task was opened.
    pub next: Option<Next>,
}

pub(crate) fn complete_and_proceed(
    project: &Project,
    task: &str,
    role: Option<&str>,
    actor: &Actor,
) -> Result<Proceeded> {
    let state = project.read(|transaction| Ok(transaction.get_state()))?;
    let was_ready: HashSet<String> =
        state.list_ready().map(|cell| state.format_task(cell)).collect();
    let done = project.complete(task, None, actor)?;
    let was_for_person = state
        .find_cell_by_name(&done.id)
        .is_some_and(|cell| state.get_phase(cell).who == Who::Person);
    drop(state);
    let mut proceeded = Proceeded { done, advanced: Advanced::default(), opened: None, next: None };
    let follows = |task: &TaskId| !was_ready.contains(&task.format(&project.rules()));
    let result = advance_all(project, actor, &follows, None).and_then(|advanced| {
        proceeded.advanced = advanced;
        project.write(actor, |transaction| {
            open_next(project, transaction, role, was_for_person, &mut proceeded)
        })
    });
    // The task is complete whatever fails after it, so the answer must still say so.
    proceeded.advanced.findings.extend(result.err().into_iter().flat_map(Error::into_findings));
    Ok(proceeded)
}

fn open_next(
    project: &Project,
    transaction: &Transaction,
    role: Option<&str>,
    is_person: bool,
    proceeded: &mut Proceeded,
) -> Result<()> {
    let worker = transaction.get_actor().name.as_str();
    // Printed commands name a second worker after its role.
    let mut phases = transaction.rules().routes.iter().flat_map(|route| &route.phases);
    let stem = worker.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('-');
    let role = role.or_else(|| {
        phases.find_map(|phase| phase.role.as_deref().filter(|role| [worker, stem].contains(role)))
    });
    let is_selected = |phase: &Phase| {
        (role.is_none() || phase.role.as_deref() == role) && is_person == (phase.who == Who::Person)
    };
    // The worker's conversation continues, so it must not enter a second session.
    match find_free_work(transaction, &is_selected, &|context, phase| {
        has_other_session(context, phase, worker)
    })? {
        Ok(name) if !crate::process::is_interrupted() => {
            let root = project.root().unwrap_or("".as_ref());
            proceeded.opened =
                Some(open_task(transaction, root, Some(&name), None, false, OpenMode::Worker)?);
        }
        _ => {
            let find_for = |worker: Option<&str>| {
                find_next(
                    transaction,
                    &NextQuery { worker: worker.map(String::from), ..NextQuery::default() },
                )
            };
            let next = find_for(Some(worker))?;
            let state = transaction.get_state();
            let cell = next.task.as_ref().and_then(|task| state.find_cell_by_name(&task.id));
            // A person's task is not printed under the name of whoever did the work before it.
            let is_handover =
                !is_person && cell.is_some_and(|cell| state.get_phase(cell).who == Who::Person);
            proceeded.next = Some(if is_handover { find_for(None)? } else { next });
        }
    }
    Ok(())
}
