//! Typed indexes into a rule set. An id is valid only for the rule set that produced it.

use super::{Phase, RuleSet};
use crate::diagnostic::suggest_name;
use crate::vfs::to_nfc;
use crate::{Error, Result};

oxc_index::define_index_type! {
    pub struct RouteId = u32;
}

oxc_index::define_index_type! {
    /// Index of a phase within its route. Ids are ordered as the phases are declared.
    pub struct PhaseId = u32;
}

oxc_index::define_index_type! {
    /// Index of an artifact within its route.
    pub struct ArtifactId = u32;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    pub route: RouteId,
    /// Empty for a route that runs once.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TaskId {
    pub subject: Subject,
    pub phase: PhaseId,
}

impl TaskId {
    /// Returns `route/subject/phase`, or `route/phase` for a route that runs once.
    pub fn format(&self, rules: &RuleSet) -> String {
        rules.routes[self.subject.route].format_task_id(&self.subject.name, self.phase)
    }

    pub fn get_phase<'r>(&self, rules: &'r RuleSet) -> &'r Phase {
        &rules.routes[self.subject.route].phases[self.phase]
    }
}

impl RuleSet {
    /// Reads `route` or `route/subject`. The subject need not exist.
    pub fn parse_subject(&self, id: &str) -> Result<Subject> {
        let id = to_nfc(id.trim_end_matches('/'));
        let (route, name) = id.split_once('/').unwrap_or((&id, ""));
        let ids = || self.routes.iter().map(|route| route.id.as_str());
        let unknown =
            || Error::usage(format!("there is no route `{route}`"), suggest_name(route, ids()));
        Ok(Subject { route: self.find_route(route).ok_or_else(unknown)?, name: name.into() })
    }

    /// Reads a subject's id from a ledger, where its route may have a former id.
    pub(crate) fn parse_recorded_subject(&self, id: &str) -> Option<Subject> {
        let (route, name) = id.split_once('/').unwrap_or((id, ""));
        Some(Subject { route: self.find_recorded_route(route)?, name: name.into() })
    }

    /// Reads a task's id from a ledger, where its route and its phase may have former ids.
    pub(crate) fn parse_recorded_task(&self, id: &str) -> Option<TaskId> {
        let (subject, phase) = id.rsplit_once('/')?;
        let subject = self.parse_recorded_subject(subject)?;
        Some(TaskId { phase: self.routes[subject.route].find_recorded_phase(phase)?, subject })
    }

    /// Reads a task's id. The subject need not exist.
    pub fn parse_task(&self, id: &str) -> Result<TaskId> {
        let malformed = || {
            Error::usage(
                format!("`{id}` is not a task"),
                "write `ROUTE/SUBJECT/PHASE`, as `gatefold next` prints it",
            )
        };
        let (subject, phase) = id.rsplit_once('/').ok_or_else(malformed)?;
        let (subject, phase) = (self.parse_subject(subject)?, to_nfc(phase));
        let route = &self.routes[subject.route];
        let ids = route.phases.iter().map(|phase| phase.id.as_str());
        let unknown = || {
            Error::usage(
                format!("the route `{}` has no phase `{phase}`", route.id),
                suggest_name(&phase, ids),
            )
        };
        Ok(TaskId { phase: route.find_phase(&phase).ok_or_else(unknown)?, subject })
    }
}
