//! `usage`: what agents have consumed, and an estimate for the work that is left.

use std::collections::HashMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Result;
use crate::engine::ReadTransaction;
use crate::state::Cell;
use crate::store::{Usage, UsageEntry};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct UsageReport {
    pub total: UsageSum,
    /// By `route/phase`.
    pub phases: IndexMap<String, UsageSum>,
    /// By `route/subject`.
    pub subjects: IndexMap<String, UsageSum>,
    pub remaining: UsageEstimate,
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct UsageSum {
    pub attempts: u64,
    pub seconds: f64,
    #[serde(flatten)]
    pub usage: Usage,
}

/// Each unfinished task of an agent counts as the mean finished task of its phase.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct UsageEstimate {
    pub tasks: usize,
    /// The tasks whose phase has no measured task yet. They count as the mean of all phases.
    pub tasks_without_sample: usize,
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
    pub seconds: Option<f64>,
}

impl UsageSum {
    fn add_attempt(&mut self, entry: &UsageEntry) {
        self.attempts += 1;
        self.seconds += entry.seconds;
        self.usage += entry.usage;
    }
}

pub(crate) fn summarize_usage(
    transaction: &ReadTransaction,
    only: Option<&str>,
) -> Result<UsageReport> {
    let state = transaction.get_state();
    let selector = only.map(|text| state.parse_selector(&transaction.deriver, text)).transpose()?;
    let is_selected = |cell: Cell| state.is_selected(selector.as_ref(), cell);
    let (mut report, mut finished_tasks) =
        (UsageReport::default(), IndexMap::<Cell, UsageSum>::new());
    for entry in transaction.require_store()?.list_usage()? {
        let cell = state.find_cell_by_name(&entry.task);
        if let Some(cell) = cell.filter(|&cell| state.get_state(cell).state.is_finished()) {
            finished_tasks.entry(cell).or_default().add_attempt(&entry);
        }
        // A task that no longer exists was still paid for.
        if cell.map_or(selector.is_none(), is_selected) {
            let (subject, phase) = entry.task.rsplit_once('/').unwrap_or_default();
            let route = subject.split('/').next().unwrap_or_default();
            report.total.add_attempt(&entry);
            report.phases.entry(format!("{route}/{phase}")).or_default().add_attempt(&entry);
            report.subjects.entry(subject.into()).or_default().add_attempt(&entry);
        }
    }
    let is_remaining = |&cell: &Cell| {
        is_selected(cell)
            && state.get_phase(cell).is_agent_work()
            && !state.get_state(cell).state.is_finished()
    };
    let remaining = Vec::from_iter(state.list_cells().filter(is_remaining));
    Ok(UsageReport { remaining: estimate_usage(&finished_tasks, &remaining), ..report })
}

fn estimate_usage(finished_tasks: &IndexMap<Cell, UsageSum>, remaining: &[Cell]) -> UsageEstimate {
    let mut samples: HashMap<_, Vec<&UsageSum>> = HashMap::new();
    for (cell, sum) in finished_tasks {
        samples.entry((cell.route, cell.phase)).or_default().push(sum);
    }
    let estimate = |measure: fn(&UsageSum) -> Option<f64>| {
        let compute_mean = |sums: &mut dyn Iterator<Item = &UsageSum>| {
            let values = Vec::from_iter(sums.filter_map(measure));
            (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
        };
        let overall_mean = compute_mean(&mut finished_tasks.values());
        let means: HashMap<_, _> = samples
            .iter()
            .map(|(key, sums)| (*key, compute_mean(&mut sums.iter().copied())))
            .collect();
        remaining.iter().try_fold(0.0, |sum, cell| {
            Some(sum + means.get(&(cell.route, cell.phase)).copied().flatten().or(overall_mean)?)
        })
    };
    UsageEstimate {
        tasks: remaining.len(),
        tasks_without_sample: remaining
            .iter()
            .filter(|cell| !samples.contains_key(&(cell.route, cell.phase)))
            .count(),
        tokens: estimate(|sum| Some(sum.usage.count_tokens()? as f64))
            .map(|tokens| tokens.round() as u64),
        cost: estimate(|sum| sum.usage.cost),
        seconds: estimate(|sum| Some(sum.seconds)),
    }
}
