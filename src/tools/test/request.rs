//! A step's edits and its one request to the engine.

use std::sync::Arc;

use super::edit;
use super::names::{NameResolver, create_error};
use super::scenario::Step;
use crate::derive::TaskId;
use crate::diagnostic::{Finding, Result};
use crate::engine::command::advance::advance_all;
use crate::engine::gate_commands::SimulatedResults;
use crate::engine::{Actor, Answer, Done, TaskKind};
use crate::rules::syntax::raw::SpannedString;
use crate::scheduler::ReadyTask;
use crate::tools::simulate::simulator::{DueTask, Goal, Simulator};
use crate::vfs::{Overlay, View};

/// The worker if the step names none, and the request is not a phase's own work.
const DEFAULT_WORKER: &str = "tester";

#[derive(Default)]
pub(crate) struct StepResponse {
    pub task: Option<TaskId>,
    pub refused: bool,
    pub findings: Vec<Finding>,
    pub sent_back: Vec<String>,
    /// The project with the submitted files, which a refusal does not keep.
    pub submitted_view: Option<Arc<dyn View>>,
}

pub(crate) fn perform_step(
    simulator: &mut Simulator,
    step: &Step,
    names: &NameResolver,
    tests: &dyn View,
) -> Result<StepResponse> {
    let named = |text: &SpannedString| {
        names.resolve_task(Goal::split_attempt(text).0, &text.span).map(|task| (task, text.clone()))
    };
    let target = step.get_target().map(named).transpose()?;
    let completes = step.complete.is_some() || step.attempt.is_some();
    let mut files = Overlay::new(simulator.project.view()?);
    let mut work = None;
    if let Some((task, _)) = target.as_ref().filter(|_| completes && step.option.is_none()) {
        work = Some(simulator.get_due_task(task)?)
            .filter(|due| simulator.get_kind(due) == TaskKind::Work);
    }
    if let Some(due) = &work {
        simulator.get_outputs(due)?.0.into_iter().for_each(|(path, bytes)| files.set(path, bytes));
    }
    edit::apply_edits(step, names, tests, &mut files)?;
    let changes: Vec<_> = files.changes().clone().into_iter().collect();
    if work.is_none() {
        simulator.project.edit(&changes);
    }

    let actor = |default: Actor| Actor {
        name: step.worker.clone().unwrap_or(default.name),
        is_agent: step.agent,
        key: None,
    };
    let Some((task, text)) = target else {
        let default_actor = actor(Actor::person(DEFAULT_WORKER));
        return if step.advance {
            advance_tasks(simulator, step, &default_actor)
        } else {
            Ok(StepResponse::default())
        };
    };
    let (project, id, actor) = (
        &simulator.project,
        task.format(&simulator.project.rules()),
        actor(simulator.get_worker(&task)),
    );
    if let Err(error) =
        project.read(|transaction| transaction.deriver.require_subject(&task.subject))
    {
        let Finding { message, fix, .. } = error.into_findings().remove(0);
        return Err(create_error(&text.span, message, fix));
    }
    if step.result.is_some() && !task.get_phase(&project.rules()).runs_commands() {
        return Err(create_error(
            &text.span,
            format!("`{id}` runs no command, so `result` would be ignored"),
            "remove `result`",
        ));
    }
    let (due, reason) =
        (simulator.get_due_task(&task)?, step.reason.as_deref().unwrap_or_default());
    simulator.supply_results(&due)?;
    override_results(simulator, step);
    let result = match step {
        _ if work.is_some() => project.complete_from_files(&id, changes, &actor),
        Step { option: Some(option), note, .. } => {
            let answer = Answer { option: option.clone(), note: note.clone(), card: None };
            project.decide(&id, &answer, &actor)
        }
        Step { skip: Some(_), .. } => project.skip(&id, reason, &actor),
        Step { reopen: Some(_), .. } => project.reopen(&id, reason, &actor),
        Step { waive: Some(_), code, .. } => {
            project.waive(&id, code.as_deref().unwrap_or_default(), reason, &actor)
        }
        Step { adopt: Some(_), .. } => project.adopt(&id, &actor),
        _ => complete_task(simulator, &due, &actor, &text)?,
    };
    if completes || step.decide.is_some() {
        simulator.count_attempt(&due);
    }
    let submitted_view = work.map(|_| Arc::new(files) as Arc<dyn View>);
    let response = StepResponse { task: Some(task), submitted_view, ..StepResponse::default() };
    match result {
        Ok(done) => {
            let findings = [simulator.list_rejections(&done)?, done.findings].concat();
            Ok(StepResponse { findings, sent_back: done.sent_back, ..response })
        }
        Err(error) => {
            Ok(StepResponse { refused: true, findings: error.into_findings(), ..response })
        }
    }
}

fn override_results(simulator: &Simulator, step: &Step) {
    if let Some(result) = &step.result {
        simulator.project.simulate_commands(SimulatedResults {
            default: result.clone(),
            ..SimulatedResults::default()
        });
    }
}

/// Completes anything but work. The outer error is the scenario's, the inner the engine's.
fn complete_task(
    simulator: &Simulator,
    due: &DueTask,
    actor: &Actor,
    text: &SpannedString,
) -> Result<Result<Done>> {
    let (project, id) = (&simulator.project, due.task.format(&simulator.project.rules()));
    Ok(match simulator.get_kind(due) {
        TaskKind::Action => project.advance_task(&id, actor),
        TaskKind::Work | TaskKind::Command => {
            project.complete_from_files(&id, simulator.get_outputs(due)?.0, actor)
        }
        TaskKind::Decision => {
            let message = format!("the simulation has no answer for `{id}`");
            let report_missing = || create_error(&text.span, message, "add `option = \"…\"`");
            project.decide(&id, &simulator.get_answer(due)?.ok_or_else(report_missing)?, actor)
        }
    })
}

/// Like `advance`, but no command runs.
fn advance_tasks(simulator: &mut Simulator, step: &Step, actor: &Actor) -> Result<StepResponse> {
    let simulate_command = |task: &ReadyTask| {
        simulator.supply_results(&task.into())?;
        override_results(simulator, step);
        if task.get_phase().kind() != TaskKind::Command {
            return simulator.project.advance_task(&task.name, actor);
        }
        simulator.project.complete_from_files(
            &task.name,
            simulator.get_outputs(&task.into())?.0,
            actor,
        )
    };
    let advanced = advance_all(&simulator.project, actor, &|_| true, Some(&simulate_command))?;
    let mut response = StepResponse {
        refused: advanced.findings.iter().any(Finding::is_error),
        ..StepResponse::default()
    };
    for done in advanced.completed {
        simulator.count_attempt(
            &simulator.get_due_task(&simulator.project.rules().parse_task(&done.id)?)?,
        );
        response.findings.extend(simulator.list_rejections(&done)?);
        response.sent_back.extend(done.sent_back);
    }
    response.findings.extend(advanced.findings);
    Ok(response)
}
