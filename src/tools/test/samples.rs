//! Finds the samples of a rule set that reach a phase.

use super::coverage::Coverage;
use super::harness::{Harness, SAMPLE};
use super::scenario::{ScenarioSetup, TESTS_DIRECTORY};
use super::sources::list_test_directories;
use crate::rules::sources::pack_lock::PackLock;
use crate::rules::{RuleDirectory, Spanned};
use crate::tools::simulate::{Turn, TurnOutcome};
use crate::vfs::{Kind, join};

/// Returns each sample whose simulation completes `phase`, with the first subject that does.
pub(crate) fn find_sample_subjects(
    directory: &RuleDirectory,
    route: &str,
    phase: &str,
) -> Vec<(Option<String>, String)> {
    let Ok(harness) = Harness::new(directory.clone(), &[], Coverage::default().create_observer())
    else {
        return Vec::new();
    };
    let subject_of = |turn: &Turn| {
        let (subject, done) = turn.task.rsplit_once('/')?;
        let fits = turn.outcome == TurnOutcome::Done
            && done == phase
            && subject.split('/').next() == Some(route);
        fits.then(|| subject.to_owned())
    };
    // A directory that cannot be simulated is not a sample.
    let simulate = |directory: String| {
        let name = Some(directory).filter(|name| name != SAMPLE);
        let sample = name.clone().map(|value| Spanned { value, span: Default::default() });
        let timeline =
            harness.get_timeline(&ScenarioSetup { sample, ..ScenarioSetup::default() }).ok()?;
        let mut checkpoints = (0..).map_while(|index| timeline.get_checkpoint(index).ok()?);
        Some((name, checkpoints.find_map(|item| subject_of(item.simulator.turns.last()?))?))
    };
    let list_samples = |path: &String| {
        let children = directory.view.list(&join(&directory.root, path)).0.into_iter().flatten();
        let prefix = path[TESTS_DIRECTORY.len()..].trim_start_matches('/');
        Vec::from_iter(
            children
                .filter(|item| item.kind == Kind::Directory)
                .map(|item| join(prefix, &item.name)),
        )
    };
    let paths = list_test_directories(&PackLock::read(directory).unwrap_or_default());
    paths.iter().flat_map(list_samples).filter_map(simulate).collect()
}
