//! Running a rule set's scenarios.

mod coverage;
mod edit;
mod expect;
mod gate_results;
mod harness;
mod junit;
mod mutate;
mod names;
mod request;
mod run;
mod samples;
mod scenario;
mod sources;
mod unit;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use coverage::Coverage;
pub(crate) use coverage::GateCoverage;
pub(crate) use gate_results::{SampleGate, SampleResults, TaskResult, evaluate_gates_on_samples};
use harness::Harness;
pub(crate) use mutate::Mutation;
pub(crate) use run::ScenarioFailure;
pub(crate) use samples::find_sample_subjects;
use scenario::Scenario;
#[cfg(test)]
pub(crate) use scenario::ScenarioFile;
use schemars::JsonSchema;
use serde::Serialize;
use sources::HarnessSet;

use crate::diagnostic::{Error, Finding, IoContext, Result, Source, Span, code};
use crate::engine::Options;
use crate::parallel::{STACK_BYTES, lock_mutex};
use crate::rules::RuleDirectory;
use crate::rules::sources::pack_lock::PackLock;
use crate::script::Runtime;
use crate::vfs::{Digest, Tree, join};

#[derive(Clone, Debug, Default)]
pub(crate) struct TestQuery {
    /// Only the scenarios whose file or name contains this.
    pub filter: Option<String>,
    pub require_coverage: bool,
    pub mutate: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct TestReport {
    pub ok: bool,
    pub passed: usize,
    pub failed: usize,
    pub gates: usize,
    /// How many were seen both passing and failing.
    pub gates_covered: usize,
    pub scenarios: Vec<ScenarioResult>,
    pub failures: Vec<ScenarioFailure>,
    pub uncovered: Vec<GateCoverage>,
    /// With `--mutate`.
    pub mutations: Option<Vec<Mutation>>,
    /// What fails the run besides its scenarios.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct ScenarioResult {
    pub file: String,
    pub line: usize,
    pub name: String,
    pub passed: bool,
}

pub(crate) fn run_tests(options: &Options, query: &TestQuery) -> Result<TestReport> {
    run_tests_in(
        &options.rules.open_directory(options.create_memoized_view()?)?,
        &options.set,
        query,
    )
}

/// `assignments` are `KEY=VALUE`.
pub(crate) fn run_tests_in(
    directory: &RuleDirectory,
    assignments: &[String],
    query: &TestQuery,
) -> Result<TestReport> {
    let coverage = Coverage::default();
    let harness = Harness::new(directory.clone(), assignments, coverage.create_observer())?;
    let lock = PackLock::read(directory)?;
    let (paths, mut scenarios) = (sources::list_test_directories(&lock), Vec::new());
    for path in &paths {
        scenarios.extend(scenario::read_scenarios(directory, path)?);
    }
    let mut unit_tests = read_unit_tests(directory, &paths, &harness.rules.runtime)?;
    let total_count = scenarios.len() + unit_tests.len();
    scenarios.retain(|scenario| query.selects(&scenario.name, &scenario.span));
    unit_tests.retain(|test| query.selects(&test.name, &test.span));
    let harnesses = HarnessSet::new(&harness, &lock, &scenarios);
    let mut failures = map_in_parallel(&scenarios, |scenario| {
        run::run_scenario(scenario, harnesses.select_harness(scenario))
    })?;
    failures.extend(map_in_parallel(&unit_tests, |test| test.run(&harness.rules.runtime))?);
    let names = scenarios.iter().map(|scenario| (&scenario.name, &scenario.span));
    let names = names.chain(unit_tests.iter().map(|test| (&test.name, &test.span)));
    let scenario_results =
        Vec::from_iter(names.zip(&failures).map(|((name, span), failure)| ScenarioResult {
            file: span.source.path.clone(),
            line: span.line(),
            name: name.clone(),
            passed: failure.is_none(),
        }));
    let failures: Vec<ScenarioFailure> = failures.into_iter().flatten().collect();
    let mut uncovered = coverage.summarize(&harness.rules);
    let gates = uncovered.len();
    uncovered.retain(|gate| !gate.is_covered());

    // After coverage is taken, as a mutation expects nothing of any one gate.
    let mutations = query.mutate.then(|| run_mutations(&scenarios, &harnesses)).transpose()?;
    let unnoticed = mutations.iter().flatten().filter(|mutation| !mutation.noticed);
    let mut findings: Vec<_> = unnoticed.map(Mutation::to_finding).collect();
    let mut seen_messages = HashSet::new();
    findings.retain(|finding| seen_messages.insert(finding.message.clone()));
    if mutations.as_ref().is_some_and(Vec::is_empty) && !scenario_results.is_empty() {
        let message = "no sample's simulation completes a phase, so there is nothing to mutate";
        findings.push(Finding::new(code::NO_TESTS, message, "give the sample a `simulation/`"));
    }
    if total_count == 0 {
        let message = format!(
            "there is no scenario in `{}`",
            join(&directory.label, scenario::TESTS_DIRECTORY)
        );
        let fix = "add a `.toml` file there with a `[[scenario]]`";
        findings.push(Finding::new(code::NO_TESTS, message, fix));
    } else if let Some(filter) = query.filter.as_ref().filter(|_| scenario_results.is_empty()) {
        let message = format!("no scenario's file or name contains `{filter}`");
        findings.push(Finding::new(code::NO_TESTS, message, "omit the filter"));
    }
    if query.require_coverage && !uncovered.is_empty() {
        let message = "not every gate was seen both passing and failing";
        findings.push(Finding::new(code::GATE_UNCOVERED, message, "add a scenario for each"));
    }
    Ok(TestReport {
        ok: failures.is_empty() && findings.is_empty(),
        passed: scenario_results.len() - failures.len(),
        failed: failures.len(),
        gates,
        gates_covered: gates - uncovered.len(),
        scenarios: scenario_results,
        failures,
        uncovered,
        mutations,
        findings,
    })
}

fn read_unit_tests(
    directory: &RuleDirectory,
    paths: &[String],
    runtime: &Runtime,
) -> Result<Vec<unit::UnitTest>> {
    let mut diagnostics = Vec::new();
    let mut sources = Vec::new();
    for path in paths {
        sources.extend(scenario::read_test_files(directory, path, ".rhai", &mut diagnostics)?);
    }
    sources.extend(unit::read_nested_files(directory, paths));
    let tests = sources
        .iter()
        .flat_map(|source| unit::list_unit_tests(runtime, source, &mut diagnostics))
        .collect();
    if diagnostics.is_empty() { Ok(tests) } else { Err(Error::Invalid(diagnostics)) }
}

/// Returns the errors that stop `test` in a file of scenarios or of unit tests.
pub(crate) fn validate_test_file(runtime: &Runtime, source: &Arc<Source>) -> Vec<Finding> {
    let mut diagnostics = Vec::new();
    if source.path.ends_with(".rhai") {
        unit::list_unit_tests(runtime, source, &mut diagnostics);
    } else {
        scenario::read_scenario_file(source, &mut diagnostics);
    }
    diagnostics
}

/// Returns a hash of every file of the rule set, tests included.
pub(crate) fn hash_rule_set(options: &Options) -> Result<Digest> {
    let RuleDirectory { view, root, .. } =
        options.rules.open_directory(options.create_memoized_view()?)?;
    let entries = Tree::list(&*view, &root, |_, name| name == ".git").entries.into_iter();
    Ok(Digest::of_parts(
        entries.map(|(path, _)| format!("{path} {:?}", view.hash_entry(&join(&root, &path)))),
    ))
}

/// Simulates each sample with the setup that a scenario file gives it, and mutates the result.
fn run_mutations(scenarios: &[Scenario], harnesses: &HarnessSet) -> Result<Vec<Mutation>> {
    let (mut started, mut trials) = (HashSet::new(), Vec::new());
    // By source, because each has its own rules.
    let mut tried = HashMap::<_, mutate::TriedMutations>::new();
    for scenario in scenarios {
        let (source, start) = (harnesses.find_source(scenario), &scenario.shared_start);
        if !started.insert((source, start.to_cache_key())) {
            continue;
        }
        // A start that cannot be set up has failed its scenarios already.
        if let Ok(timeline) = harnesses.select_harness(scenario).get_timeline(start) {
            trials.extend(mutate::list_trials(&timeline, tried.entry(source).or_default())?);
        }
    }
    map_in_parallel(&trials, mutate::MutationTrial::run)?.into_iter().collect()
}

impl TestQuery {
    fn selects(&self, name: &str, span: &Span) -> bool {
        let file = span.source.path.rsplit('/').next().unwrap_or_default();
        self.filter.as_ref().is_none_or(|filter| {
            let filter = filter.to_lowercase();
            let in_path = filter.ends_with(&format!("/{file}"));
            in_path || [file, name].iter().any(|text| text.to_lowercase().contains(&filter))
        })
    }
}

/// Maps `items` in order, on plain threads. A pool thread that waits for the engine would steal
/// other work, which could need a timeline that it has locked.
fn map_in_parallel<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Result<Vec<U>> {
    let (next_index, results) = (AtomicUsize::new(0), std::sync::Mutex::new(Vec::new()));
    let worker = || {
        let indexes = std::iter::repeat_with(|| next_index.fetch_add(1, Ordering::Relaxed));
        for (index, item) in indexes.map_while(|index| Some((index, items.get(index)?))) {
            let result = work(item);
            lock_mutex(&results).push((index, result));
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(items.len());
    std::thread::scope(|scope| {
        let start =
            || std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker);
        (0..threads).try_for_each(|_| start().map(drop)).with_io_context("start", "a thread")
    })?;
    let mut results = std::mem::take(&mut *lock_mutex(&results));
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
