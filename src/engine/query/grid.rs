//! Every state at once, packed small enough to ask for again and again.

use serde::Serialize;

use crate::derive::{PhaseState, State, get_task_kind};
use crate::diagnostic::{Finding, Result};
use crate::engine::{HeldTask, Next, NextQuery, ReadTransaction};
use crate::rules::{Job, Phase, PhaseId, Route, RouteId, TaskKind};
use crate::state::ProjectState;

#[derive(Clone, Debug, Serialize)]
pub struct Grid {
    pub routes: Vec<RouteGrid>,
    pub held: Vec<HeldTask>,
    /// The id of the next legal task.
    pub next: Option<String>,
    /// What keeps whole routes from being listed, or, with nothing to do, what `next` says.
    pub findings: Vec<Finding>,
    /// Changes with every write-back, also one that moves no state.
    pub generation: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct RouteGrid {
    pub id: String,
    pub title: String,
    pub needs: Vec<String>,
    pub serial: bool,
    pub phases: Vec<PhaseOutline>,
    /// One empty name where the route runs once.
    pub subjects: Vec<String>,
    /// For each subject, a letter a phase: the state's first, or `k` for skipped. A capital awaits a person's answer.
    pub states: Vec<String>,
}

/// Phases are referred to by their index in the route.
#[derive(Clone, Debug, Serialize)]
pub struct PhaseOutline {
    pub id: String,
    pub title: Option<String>,
    pub role: Option<String>,
    pub kind: TaskKind,
    pub seal: bool,
    pub after: Vec<PhaseId>,
    /// The phases of this route that it can send back.
    pub back_to: Vec<PhaseId>,
}

fn encode_state(rules: &Phase, state: PhaseState) -> char {
    let letter = match state.state {
        State::Waiting => 'w',
        State::Skipped => 'k',
        State::Ready => 'r',
        State::Stale => 's',
        State::Blocked => 'b',
        State::Done => 'd',
    };
    let asks = state.state.is_legal() && get_task_kind(rules, state) == TaskKind::Decision;
    if asks { letter.to_ascii_uppercase() } else { letter }
}

fn outline_phase(route: &Route, phase: &Phase) -> PhaseOutline {
    let options = match &phase.job {
        Job::Decision(decision) => &decision.options[..],
        _ => &[],
    };
    let gates = phase.gates.iter().map(|gate| &gate.back_to);
    let targets = gates.chain(options.iter().map(|option| &option.back_to)).flatten();
    let mut back_to: Vec<_> = targets.filter_map(|target| route.find_phase(target)).collect();
    back_to.sort_unstable();
    back_to.dedup();
    PhaseOutline {
        id: phase.id.clone(),
        title: phase.title.clone(),
        role: phase.role.clone(),
        kind: phase.kind(),
        seal: phase.seal,
        after: phase.after.clone(),
        back_to,
    }
}

fn build_route_grid(state: &ProjectState, id: RouteId, route: &Route) -> RouteGrid {
    let format_row = |row| {
        route
            .phases
            .iter()
            .zip(state.get_states(id, row))
            .map(|(rules, state)| encode_state(rules, *state))
            .collect()
    };
    RouteGrid {
        id: route.id.clone(),
        title: route.title.clone(),
        needs: route.needs.iter().map(|&needed| state.rules.routes[needed].id.clone()).collect(),
        serial: route.serial,
        phases: route.phases.iter().map(|phase| outline_phase(route, phase)).collect(),
        subjects: state.list_rows(id).map(|row| state.get_name(id, row).into()).collect(),
        states: state.list_rows(id).map(format_row).collect(),
    }
}

pub(crate) fn build_grid(transaction: &ReadTransaction) -> Result<Grid> {
    let state = transaction.get_state();
    let Next { task, held, mut findings, .. } =
        super::next::find_next(transaction, &NextQuery::default())?;
    if state.list_cells().any(|cell| state.get_state(cell).state == State::Blocked) {
        findings = state.list_route_errors();
    }
    let generation =
        transaction.store.as_ref().map_or(Ok(None), |store| store.journal().read_generation())?;
    Ok(Grid {
        routes: state
            .rules
            .routes
            .iter_enumerated()
            .map(|(id, route)| build_route_grid(&state, id, route))
            .collect(),
        held,
        next: task.map(|task| task.id),
        findings,
        generation: generation
            .map_or(String::new(), |bytes| String::from_utf8_lossy(&bytes).into()),
    })
}
