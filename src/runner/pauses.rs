//! Which agents are paused by their provider, and until when.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::provider::ProviderFailure;

const FIRST_BACKOFF: SignedDuration = SignedDuration::from_secs(1);
const MAX_BACKOFF: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone)]
pub(super) struct Pause {
    pub until: Timestamp,
    pub message: String,
    /// It begins a period of refusals, or the provider named a later reset.
    pub is_news: bool,
    /// When the provider first refused, since its last answer.
    since: Timestamp,
    /// The run does not wait beyond this.
    deadline: Timestamp,
    backoff: SignedDuration,
}

impl Pause {
    pub(super) fn is_worth_waiting(&self) -> bool {
        self.until <= self.deadline
    }
}

pub(super) struct Pauses {
    max_wait: Duration,
    by_agent: HashMap<String, Pause>,
    responsive_agents: HashSet<String>,
}

impl Pauses {
    pub(super) fn new(max_wait: Duration) -> Self {
        Self { max_wait, by_agent: HashMap::new(), responsive_agents: HashSet::new() }
    }

    pub(super) fn get_pause(&self, agent: &str, now: Timestamp) -> Option<&Pause> {
        self.by_agent.get(agent).filter(|pause| pause.until > now)
    }

    pub(super) fn has_responded(&self, agent: &str) -> bool {
        self.responsive_agents.contains(agent)
    }

    /// The provider answered an attempt that began at `started`.
    pub(super) fn record_response(&mut self, agent: &str, started: Timestamp) {
        self.responsive_agents.insert(agent.into());
        if self.by_agent.get(agent).is_some_and(|pause| started >= pause.since) {
            self.by_agent.remove(agent);
        }
    }

    /// Returns the new pause, or `None` if the attempt began before the current one ended.
    pub(super) fn record_failure(
        &mut self,
        agent: &str,
        failure: &ProviderFailure,
        started: Timestamp,
        now: Timestamp,
    ) -> Option<Pause> {
        let earlier = self.by_agent.get(agent);
        if earlier.is_some_and(|pause| started < pause.until && failure.reset <= Some(pause.until))
        {
            return None;
        }
        let since = earlier.map_or(now, |pause| pause.since);
        let deadline = since.checked_add(self.max_wait).unwrap_or(Timestamp::MAX);
        let backoff = earlier.map_or(FIRST_BACKOFF, |pause| (pause.backoff * 2).min(MAX_BACKOFF));
        // The last try comes at the deadline.
        let next_try = if now < deadline { (now + backoff).min(deadline) } else { now + backoff };
        let until = failure.reset.map_or(next_try, |reset| reset.max(next_try));
        let is_news = earlier.is_none() || until > now + MAX_BACKOFF;
        let pause =
            Pause { until, is_news, message: failure.message.clone(), since, deadline, backoff };
        self.by_agent.insert(agent.into(), pause.clone());
        Some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::provider::FailureKind;

    #[test]
    fn the_backoff_doubles_once_for_concurrent_attempts_and_ends_at_the_deadline() {
        let failure = ProviderFailure::new(FailureKind::Limited, String::new());
        let (mut pauses, mut now, mut waits) =
            (Pauses::new(Duration::from_secs(10)), Timestamp::UNIX_EPOCH, Vec::new());
        while let Some(pause) =
            pauses.record_failure("a", &failure, now, now).filter(Pause::is_worth_waiting)
        {
            assert!(pauses.record_failure("a", &failure, now, now).is_none());
            waits.push(pause.until.duration_since(now).as_secs());
            now = pause.until;
        }
        assert_eq!(waits, [1, 2, 4, 3]);
        pauses.record_response("a", now);
        assert!(pauses.get_pause("a", now).is_none());
    }
}
