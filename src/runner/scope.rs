//! Selects the tasks of a run.

use std::str::FromStr;

use super::RunRequest;
use crate::rules::{ArtifactId, Route, RuleSet, Selector};
use crate::state::{Cell, ProjectState};
use crate::{Project, Result};

/// One of several parts of a project, which machines work on side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 1.
    index: u64,
    count: u64,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| {
            Some(Self { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        });
        numbers
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("write I/N with I from 1 to N, such as 2/3")
    }
}

/// Its subjects cannot be worked on apart.
fn is_indivisible(route: &Route) -> bool {
    route.serial || route.variables.is_empty()
}

impl Shard {
    /// By the name alone, so that clones agree even when one has subjects that another lacks.
    /// A child goes with its topmost parent.
    fn contains(self, rules: &RuleSet, route: &Route, name: &str) -> bool {
        if let Some(parent) = &route.parent {
            return self.contains(rules, &rules.routes[parent.route], route.get_parent_name(name));
        }
        let hash =
            if is_indivisible(route) { 0 } else { xxhash_rust::xxh3::xxh3_64(name.as_bytes()) };
        hash % self.count + 1 == self.index
    }
}

pub(crate) struct RunScope {
    /// Empty selects all.
    selectors: Vec<Selector>,
    shard: Option<Shard>,
}

impl RunScope {
    pub(crate) fn new(project: &Project, request: &RunRequest) -> Result<Self> {
        let parse = |text: &String| {
            project.read(|transaction| {
                transaction.get_state().parse_selector(&transaction.deriver, text)
            })
        };
        let selectors = request.routes.iter().map(parse).collect::<Result<_>>()?;
        Ok(Self { selectors, shard: request.shard.filter(|shard| shard.count > 1) })
    }

    pub(crate) fn contains(&self, state: &ProjectState, cell: Cell) -> bool {
        let route = &state.rules.routes[cell.route];
        (self.selectors.is_empty()
            || self.selectors.iter().any(|selector| state.is_selected(Some(selector), cell)))
            && self.shard.is_none_or(|shard| {
                shard.contains(&state.rules, route, state.get_name(cell.route, cell.row))
            })
    }

    pub(crate) fn list_unfinished(&self, state: &ProjectState) -> impl Iterator<Item = Cell> {
        state.list_cells().filter(move |&cell| {
            !state.get_state(cell).state.is_finished() && self.contains(state, cell)
        })
    }

    /// It writes a file that another shard's subjects write too, so the branches would not merge.
    pub(crate) fn awaits_merge(&self, state: &ProjectState, cell: Cell) -> bool {
        let (route, phase) = (&state.rules.routes[cell.route], state.get_phase(cell));
        let is_shared = |&output: &ArtifactId| {
            let artifact = &route.artifacts[output];
            !artifact.is_per_subject
                && artifact.other_writers.iter().any(|writer| {
                    !is_indivisible(route) || !is_indivisible(&state.rules.routes[writer.route])
                })
        };
        self.shard.is_some() && !phase.in_place && phase.writes.iter().any(is_shared)
    }
}
