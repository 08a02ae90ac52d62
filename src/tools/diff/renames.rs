//! Translates the ids of one rule set to those of another, which may have `renamed_from`.

use crate::rules::RuleSet;

/// Returns `id` as `rules` name it. Its first segment is a route, and the segment at `phase_index`
/// is a phase.
pub(super) fn translate_id(rules: &RuleSet, id: &str, phase_index: Option<usize>) -> String {
    let mut segments = Vec::from_iter(id.split('/'));
    if let Some(route) = rules.find_recorded_route(segments[0]).map(|index| &rules.routes[index]) {
        segments[0] = &route.id;
        if let Some(segment) = phase_index.and_then(|index| segments.get_mut(index))
            && let Some(phase) = route.find_recorded_phase(segment)
        {
            *segment = &route.phases[phase].id;
        }
    }
    segments.join("/")
}

pub(super) fn translate_task_id(rules: &RuleSet, task: &str) -> String {
    translate_id(rules, task, Some(task.matches('/').count()))
}
