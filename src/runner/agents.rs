//! The agents of a run: which one takes a phase, and what is wrong with their configuration.

use indexmap::IndexMap;

use super::program::Program;
use crate::diagnostic::{Error, Finding, Result, code};
use crate::engine::LoadedRules;
use crate::process::Sandbox;
use crate::rules::agents::{Agent, DEFAULT_AGENT, check_agent_names};
use crate::rules::{Phase, RuleSet};

/// Each with its preset applied.
pub(super) struct Agents(IndexMap<String, Agent>);

#[derive(Clone, Copy)]
pub(crate) struct NamedAgent<'a> {
    pub name: &'a str,
    pub agent: &'a Agent,
}

fn list_phases(rules: &RuleSet) -> impl Iterator<Item = &Phase> {
    rules.routes.iter().flat_map(|route| &route.phases)
}

impl NamedAgent<'_> {
    /// It is the built-in client, which starts no process.
    pub(crate) fn is_model(self) -> bool {
        self.agent.base_url.is_some()
    }

    pub(super) fn keeps_sessions(self) -> bool {
        self.is_model() || self.agent.session.is_some()
    }

    pub(super) fn check_fit(self, phase: &Phase, has_session: bool) -> Result<()> {
        if !self.is_model() {
            return Program::new(self, phase.tools.as_deref(), has_session).map(drop);
        }
        if phase.in_place {
            return Err(Error::refused(
                code::AGENT_UNFIT,
                format!(
                    "the agent `{}` is a model with no tools, and `{}` works in the project itself",
                    self.name, phase.id
                ),
                "give this role an agent with a `command`, such as Claude Code",
            ));
        }
        Ok(())
    }
}

impl Agents {
    pub(super) fn new(loaded: &LoadedRules) -> Result<Self> {
        let configured = &loaded.config.agents;
        check_agent_names(configured, &loaded.rules)?;
        Ok(Self(
            configured
                .iter()
                .map(|(name, agent)| (name.value.clone(), agent.with_preset()))
                .collect(),
        ))
    }

    pub(super) fn get(&self, name: &str) -> Option<NamedAgent<'_>> {
        self.0.get_key_value(name).map(|(name, agent)| NamedAgent { name, agent })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the phase's own agent, then those of its fallbacks that can do the phase.
    pub(super) fn list_candidates(&self, phase: &Phase) -> Vec<NamedAgent<'_>> {
        let own = phase
            .role
            .as_deref()
            .and_then(|role| self.get(role))
            .or_else(|| self.get(DEFAULT_AGENT));
        let chain = std::iter::successors(own, |named| self.get(named.agent.fallback.as_ref()?));
        let is_fit = |(index, named): &(usize, NamedAgent)| {
            *index == 0 || named.check_fit(phase, phase.session.is_some()).is_ok()
        };
        // Fallbacks may form a cycle.
        chain.take(self.0.len()).enumerate().filter(is_fit).map(|(_, named)| named).collect()
    }

    pub(super) fn list_warnings(&self, rules: &RuleSet) -> Vec<Finding> {
        let mut warnings = Vec::new();
        for named @ NamedAgent { name, agent } in self.0.keys().filter_map(|name| self.get(name)) {
            let unconfined = match agent.wants_confinement() {
                true => Sandbox::get_unavailable_reason(),
                false => Some("it has `confine = false`"),
            };
            warnings.extend(unconfined.filter(|_| !named.is_model()).map(|cause| {
                Finding::new(
                    code::AGENT_UNCONFINED,
                    format!("the agent `{name}` can read and write the project, because {cause}; its writes are found afterwards, by hash"),
                    "edit no project file while it works, or the edit is attributed to the agent",
                )
            }));
            for variable in
                agent.env.iter().filter(|variable| std::env::var_os(&variable.value).is_none())
            {
                warnings.push(Finding::new(
                    code::AGENT_UNFIT,
                    format!(
                        "`{}` is not set, so the agent `{name}` does not get it",
                        variable.value
                    ),
                    "set it where `gatefold run` starts, or remove it from `env`",
                ));
            }
            let lacks_session = |phase: &&Phase| {
                phase.session.is_some()
                    && !named.keeps_sessions()
                    && self.list_candidates(phase).iter().any(|candidate| candidate.name == name)
            };
            if let Some(phase) = list_phases(rules).find(lacks_session) {
                warnings.push(Finding::new(
                    code::AGENT_UNFIT,
                    format!("the agent `{name}` keeps no session, so `{}` starts afresh each time, with the whole task", phase.id),
                    format!("if the program can, say how with `preset` or `session` in `[agents.{name}]`"),
                ));
            }
        }
        warnings.into_iter().map(Finding::into_warning).collect()
    }
}
