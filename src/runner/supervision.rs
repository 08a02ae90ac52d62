//! What all of a run's attempts share: the usage so far, the paused agents, and any reason to stop.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use super::agents::NamedAgent;
use super::notify::RunNotice;
use super::pauses::Pauses;
use super::provider::{FailureKind, ProviderFailure};
use super::scope::RunScope;
use super::{Progress, Runner};
use crate::diagnostic::{Finding, Result, code};
use crate::parallel::lock_mutex;
use crate::rules::Phase;
use crate::store::{Usage, UsageEntry};

/// How many server errors one task waits out, in about four minutes, before they count as its own.
const MAX_SERVER_ERRORS: u32 = 8;

pub(super) struct Supervision {
    pub usage: Usage,
    /// Warnings, and why agents or the whole run stopped.
    pub findings: Vec<Finding>,
    /// A limit on tasks, tokens or cost left work undone.
    pub is_capped: bool,
    is_stopped: bool,
    pauses: Pauses,
    /// The agents whose server has only ever been unreachable.
    absent_agents: HashSet<String>,
    /// For each task, the server errors that it has met.
    server_error_counts: HashMap<String, u32>,
}

pub(super) enum Selection<'a> {
    /// `None` if no agent is configured for the phase.
    Ready(Option<NamedAgent<'a>>),
    PausedUntil(Timestamp),
    /// Every candidate is limited for longer than the run waits.
    Unavailable(Finding),
}

impl Supervision {
    pub(super) fn new(max_wait: Duration) -> Self {
        Self {
            usage: Usage::default(),
            findings: Vec::new(),
            is_capped: false,
            is_stopped: false,
            pauses: Pauses::new(max_wait),
            absent_agents: HashSet::new(),
            server_error_counts: HashMap::new(),
        }
    }
}

/// Returns the local time, with the date if that is not today.
fn format_time(time: Timestamp) -> String {
    let (now, time) =
        (jiff::ZonedDateTime::now(), time.to_zoned_datetime(jiff::tz::TimeZone::system()));
    time.strftime(if time.date() == now.date() { "%T %Z" } else { "%F %T %Z" }).to_string()
}

impl Runner<'_> {
    /// Adds `finding` to the report, and returns whether it is new.
    pub(super) fn add_finding(&self, finding: &Finding) -> bool {
        let findings = &mut lock_mutex(&self.supervision).findings;
        let is_new = !findings.contains(finding);
        findings.extend(is_new.then(|| finding.clone()));
        is_new
    }

    pub(super) fn warn(&self, finding: Finding) {
        let warning = finding.into_warning();
        if self.add_finding(&warning) {
            (self.progress)(Progress::Warning(&warning));
        }
    }

    /// No further attempt starts. Only the first reason is reported.
    pub(super) fn stop(&self, reason: Finding) {
        let mut supervision = lock_mutex(&self.supervision);
        if !std::mem::replace(&mut supervision.is_stopped, true) {
            supervision.findings.push(reason);
        }
    }

    pub(super) fn is_stopped(&self) -> bool {
        lock_mutex(&self.supervision).is_stopped || crate::process::is_interrupted()
    }

    pub(super) fn is_budget_spent(&self) -> bool {
        self.request.budget.is_spent(&lock_mutex(&self.supervision).usage)
    }

    /// Fails if an agent that may get a task of this run cannot measure the budget.
    pub(super) fn check_budget(&self, scope: &RunScope) -> Result<()> {
        if !self.request.budget.is_set() {
            return Ok(());
        }
        let (state, mut seen) =
            (self.project.read(|transaction| Ok(transaction.get_state()))?, HashSet::new());
        let phases = scope
            .list_unfinished(&state)
            .filter(|cell| seen.insert((cell.route, cell.phase)))
            .map(|cell| state.get_phase(cell));
        let mut agents = phases
            .filter(|phase| phase.is_agent_work())
            .flat_map(|phase| self.agents.list_candidates(phase));
        agents.try_for_each(|named| self.request.budget.check_agent(named))
    }

    /// An attempt that `is_finished` must have reported what the budget measures.
    pub(super) fn record_usage(&self, entry: &UsageEntry, is_finished: bool) -> Result<()> {
        let UsageEntry { agent, usage, .. } = entry;
        lock_mutex(&self.supervision).usage += *usage;
        let unmeasured = self.request.budget.report_unmeasured(
            agent,
            usage.attempts_without_tokens == 0,
            usage.attempts_without_cost == 0,
        );
        unmeasured.filter(|_| is_finished).into_iter().for_each(|finding| self.stop(finding));
        self.store.append_usage(entry)
    }

    pub(super) fn select_agent(&self, phase: &Phase) -> Selection<'_> {
        let (candidates, now) = (self.agents.list_candidates(phase), Timestamp::now());
        let pauses = &lock_mutex(&self.supervision).pauses;
        let mut paused = Vec::new();
        for named in candidates {
            let Some(pause) = pauses.get_pause(named.name, now) else {
                return Selection::Ready(Some(named));
            };
            paused.push((named.name, pause));
        }
        let resume_time = paused
            .iter()
            .filter(|(_, pause)| pause.is_worth_waiting())
            .map(|(_, pause)| pause.until)
            .min();
        match (resume_time, paused.first()) {
            (Some(time), _) => Selection::PausedUntil(time),
            (None, None) => Selection::Ready(None),
            (None, Some((name, pause))) => Selection::Unavailable(Finding::new(
                code::AGENT_RATE_LIMITED,
                format!(
                    "the agent `{name}` is limited for longer than the {} seconds of `--max-wait`: {}",
                    self.request.max_wait.as_secs(),
                    pause.message
                ),
                format!(
                    "run `gatefold run` again after {}, raise `--max-wait`, or add a `fallback` to `[agents.{name}]`",
                    format_time(pause.until)
                ),
            )),
        }
    }

    /// The provider answered an attempt that began at `started`.
    pub(super) fn record_response(&self, agent: &str, started: Timestamp) {
        let mut supervision = lock_mutex(&self.supervision);
        supervision.pauses.record_response(agent, started);
        supervision.absent_agents.remove(agent);
    }

    /// Counts a server error for `task`, and returns whether the provider is still blamed for it.
    pub(super) fn tolerate_server_error(&self, task: &str) -> bool {
        let mut supervision = lock_mutex(&self.supervision);
        let count = supervision.server_error_counts.entry(task.into()).or_default();
        *count += 1;
        *count <= MAX_SERVER_ERRORS
    }

    /// Records that `agent` is unreachable, and returns whether no agent of `phase` was ever reached.
    fn are_all_absent(&self, agent: &str, phase: &Phase) -> bool {
        let mut supervision = lock_mutex(&self.supervision);
        if !supervision.pauses.has_responded(agent) {
            supervision.absent_agents.insert(agent.into());
        }
        self.agents
            .list_candidates(phase)
            .iter()
            .all(|named| supervision.absent_agents.contains(named.name))
    }

    /// Pauses the agent, or stops the run if waiting cannot help.
    pub(super) fn record_provider_failure(
        &self,
        NamedAgent { name, agent }: NamedAgent,
        phase: &Phase,
        failure: ProviderFailure,
        started: Timestamp,
    ) {
        let failure =
            ProviderFailure { message: self.secrets.mask_text(&failure.message), ..failure };
        let message = &failure.message;
        match failure.kind {
            FailureKind::Unauthorized => {
                let fix = match &agent.base_url {
                    Some(_) => format!(
                        "put a valid key in the variable that `api_key_env` names in `[agents.{name}]`"
                    ),
                    None => format!(
                        "log in to the program, or name the variable with its key in `env` in `[agents.{name}]`"
                    ),
                };
                self.stop(Finding::new(
                    code::AGENT_UNAUTHORIZED,
                    format!("the agent `{name}` is not authenticated: {message}"),
                    fix,
                ));
            }
            // A server that never answered is more likely misnamed or stopped than briefly down.
            FailureKind::Unreachable if self.are_all_absent(name, phase) => {
                self.stop(Finding::new(
                    code::AGENT_FAILED,
                    format!("the agent `{name}` cannot reach its server: {message}"),
                    format!("start the server, or fix its address for `[agents.{name}]`"),
                ))
            }
            FailureKind::Limited | FailureKind::Unstable | FailureKind::Unreachable => {
                let pause = lock_mutex(&self.supervision).pauses.record_failure(
                    name,
                    &failure,
                    started,
                    Timestamp::now(),
                );
                if let Some(pause) = pause {
                    (self.progress)(Progress::Paused {
                        agent: name,
                        until: &format_time(pause.until),
                        reason: message,
                    });
                    if pause.is_news {
                        self.notify(RunNotice::Pause {
                            agent: name.into(),
                            until: format!("{:.0}", pause.until),
                            reason: pause.message,
                        });
                    }
                }
            }
        }
    }
}
