//! Chooses the rules under which each scenario runs.
//!
//! A source's scenarios describe that source, so they run without whatever comes after it. The
//! project's own scenarios run under all the rules.

use super::harness::Harness;
use super::scenario::{Scenario, TESTS_DIRECTORY};
use crate::rules::RuleDirectory;
use crate::rules::sources::pack_lock::PackLock;
use crate::rules::sources::subset::Subset;

pub(super) struct HarnessSet<'a> {
    lock: &'a PackLock,
    project: &'a Harness,
    /// By source. `None` if it has no scenario to run.
    sources: Vec<Option<Harness>>,
}

/// Returns the directories of the rule set whose files hold tests.
pub(super) fn list_test_directories(lock: &PackLock) -> Vec<String> {
    let nested = lock.sources.iter().filter(|source| source.nested_tests);
    [TESTS_DIRECTORY.into()]
        .into_iter()
        .chain(nested.map(|source| source.get_test_directory()))
        .collect()
}

impl<'a> HarnessSet<'a> {
    pub(super) fn new(project: &'a Harness, lock: &'a PackLock, scenarios: &[Scenario]) -> Self {
        let mut set = Self { lock, project, sources: Vec::new() };
        for index in 0..lock.sources.len() {
            let own = Vec::from_iter(
                scenarios.iter().filter(|scenario| set.find_source(scenario) == Some(index)),
            );
            let harness = (!own.is_empty()).then(|| set.create_source_harness(index, &own));
            set.sources.push(harness);
        }
        set
    }

    fn get_directory(&self) -> &RuleDirectory {
        &self.project.rules.directory
    }

    /// Returns the index of the source that brought `scenario`.
    pub(super) fn find_source(&self, scenario: &Scenario) -> Option<usize> {
        self.lock.find_owner_by_label(self.get_directory(), &scenario.span.source.path)
    }

    pub(super) fn select_harness(&self, scenario: &Scenario) -> &Harness {
        self.find_source(scenario)
            .and_then(|index| self.sources[index].as_ref())
            .unwrap_or(self.project)
    }

    /// Takes the smallest rule set that loads and has the routes which `scenarios` name: the source
    /// alone, or with the earlier sources, or also with the project's own routes.
    fn create_source_harness(&self, index: usize, scenarios: &[&Scenario]) -> Harness {
        let (directory, source) = (self.get_directory(), &self.lock.sources[index]);
        let mut subsets = vec![
            Subset { sources: index..index + 1, has_own_routes: false },
            Subset { sources: 0..index + 1, has_own_routes: false },
            Subset { sources: 0..index + 1, has_own_routes: true },
        ];
        subsets.dedup();
        let has_routes = |harness: &Harness| {
            let subjects = scenarios
                .iter()
                .flat_map(|scenario| &scenario.steps)
                .filter_map(|step| step.subject.as_ref());
            let mut route_ids = subjects.filter_map(|subject| subject.split('/').next());
            route_ids.all(|id| harness.rules.find_route(id).is_some())
        };
        let create_harness = |subset: &Subset| {
            if subset.list_excluded_paths(directory, self.lock).is_empty() {
                return Some(self.project.fork());
            }
            self.project.with_rules(subset.apply_to(directory, self.lock)).ok().filter(has_routes)
        };
        let harness =
            subsets.iter().find_map(create_harness).unwrap_or_else(|| self.project.fork());
        harness.with_test_directory(&source.get_test_directory())
    }
}
