//! `ROUTE[/SUBJECT[/PHASE]]`, where `*` matches within a segment.

use super::{PhaseId, Route};
use crate::vfs::to_nfc;

#[derive(Clone, Debug)]
pub(crate) struct Selector {
    pub text: String,
    /// For each segment, its literal parts between wildcards.
    segments: Vec<Vec<String>>,
}

impl Selector {
    pub(crate) fn parse(text: &str) -> Self {
        let text = to_nfc(text.trim_end_matches('/')).into_owned();
        let segments =
            text.split('/').map(|segment| segment.split('*').map(String::from).collect()).collect();
        Self { text, segments }
    }

    pub(crate) fn has_wildcard(&self) -> bool {
        self.text.contains('*')
    }

    /// Whether it names routes only, so that it is valid even if they have no subjects.
    pub(crate) fn is_route_only(&self) -> bool {
        self.segments.len() == 1
    }

    /// Whether it can select a subject of `route`, directly or through a parent.
    pub(crate) fn matches_route(&self, route: &Route) -> bool {
        matches_segment(&self.segments[0], &route.id) || self.list_ancestors(route).next().is_some()
    }

    /// Returns the variable count of each ancestor route that it names.
    fn list_ancestors(&self, route: &Route) -> impl Iterator<Item = usize> {
        let lineage = route.parent.iter().flat_map(|parent| &parent.lineage);
        lineage.filter(|(id, _)| matches_segment(&self.segments[0], id)).map(|(_, count)| *count)
    }

    /// A name of several segments is also selected by its first ones, with or without the phase.
    /// With no `phase`, returns whether the whole subject is selected.
    pub(crate) fn matches(&self, route: &Route, subject: &str, phase: Option<PhaseId>) -> bool {
        let matches_subject = |patterns: &[Vec<String>], subject: &str| {
            let mut names = subject.split_terminator('/');
            patterns
                .iter()
                .all(|pattern| names.next().is_some_and(|name| matches_segment(pattern, name)))
        };
        let matches_task = || match (&self.segments[1..], phase) {
            ([patterns @ .., last], Some(phase)) => {
                patterns.is_empty() == subject.is_empty()
                    && matches_subject(patterns, subject)
                    && matches_segment(last, &route.phases[phase].id)
            }
            _ => false,
        };
        (matches_segment(&self.segments[0], &route.id)
            && (matches_subject(&self.segments[1..], subject) || matches_task()))
            || self.list_ancestors(route).any(|count| {
                matches_subject(&self.segments[1..], route.get_ancestor_name(subject, count))
            })
    }

    pub(crate) fn matches_any_phase(&self, route: &Route, subject: &str) -> bool {
        route.phases.indices().any(|phase| self.matches(route, subject, Some(phase)))
    }
}

fn matches_segment(parts: &[String], name: &str) -> bool {
    let [first, middle @ .., last] = parts else { return parts[0] == name };
    let inner = name.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
    inner
        .and_then(|inner| {
            middle.iter().try_fold(inner, |rest, part| Some(rest.split_once(part.as_str())?.1))
        })
        .is_some()
}
