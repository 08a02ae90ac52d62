//! Sets up scenarios. Those with the same start share one simulation, which runs only as far as
//! needed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::scenario::{ScenarioSetup, TESTS_DIRECTORY};
use crate::derive::GateObserver;
use crate::diagnostic::{Error, Result, suggest_name};
use crate::engine::Project;
use crate::parallel::lock_mutex;
use crate::rules::syntax::raw::{SpannedString, Table};
use crate::rules::{Config, RuleDirectory, RuleSet};
use crate::tools::simulate::fixtures::{Fixtures, serialize_content};
use crate::tools::simulate::simulator::{Goal, SimulationState, Simulator};
use crate::vfs::{Kind, MemoizedView, Overlay, ProjectPath, View, join};

pub(crate) const SAMPLE: &str = "sample";

pub(crate) struct Harness {
    /// Under no sample's settings.
    pub rules: Arc<RuleSet>,
    /// The directory that holds the scenarios.
    pub tests: Arc<dyn View>,
    /// The rule set's `tests/`, for a sample that `tests` lacks.
    shared_tests: Arc<dyn View>,
    assignments: Vec<String>,
    observer: GateObserver,
    /// By their settings.
    rule_sets: Mutex<HashMap<String, Arc<RuleSet>>>,
    timelines: Mutex<HashMap<String, Arc<Timeline>>>,
}

/// The state of a simulation before each of its turns.
pub(crate) struct Timeline(Mutex<Vec<Arc<Checkpoint>>>);

pub(crate) struct Checkpoint {
    pub simulator: Simulator,
    pub snapshot: SimulationState,
}

impl Harness {
    pub(crate) fn new(
        directory: RuleDirectory,
        assignments: &[String],
        observer: GateObserver,
    ) -> Result<Self> {
        let rules = Arc::new(RuleSet::load(directory, &Config::default(), assignments)?);
        rules.validate_rules()?;
        Ok(Self::from_rules(rules, assignments, observer))
    }

    fn from_rules(rules: Arc<RuleSet>, assignments: &[String], observer: GateObserver) -> Self {
        let tests = open_directory(&rules.directory, TESTS_DIRECTORY);
        let (shared_tests, (rule_sets, timelines)) = (tests.clone(), Default::default());
        Self {
            rules,
            tests,
            shared_tests,
            assignments: assignments.into(),
            observer,
            rule_sets,
            timelines,
        }
    }

    /// Returns a harness with the same rules and empty caches.
    pub(super) fn fork(&self) -> Self {
        Self::from_rules(self.rules.clone(), &self.assignments, self.observer.clone())
    }

    pub(super) fn with_rules(&self, directory: RuleDirectory) -> Result<Self> {
        Self::new(directory, &self.assignments, self.observer.clone())
    }

    /// `path` is in the rule set.
    pub(super) fn with_test_directory(self, path: &str) -> Self {
        Self { tests: open_directory(&self.rules.directory, path), ..self }
    }

    pub(crate) fn get_timeline(&self, start: &ScenarioSetup) -> Result<Arc<Timeline>> {
        let key = start.to_cache_key();
        if let Some(timeline) = lock_mutex(&self.timelines).get(&key) {
            return Ok(timeline.clone());
        }
        let timeline = Timeline(Mutex::new(vec![Checkpoint::new(self.create_simulator(start)?)?]));
        Ok(lock_mutex(&self.timelines).entry(key).or_insert(timeline.into()).clone())
    }

    pub(super) fn create_simulator(&self, start: &ScenarioSetup) -> Result<Simulator> {
        let mut files = match start.sample.as_ref() {
            None => self.find_sample(SAMPLE).map_or_else(Overlay::empty, Overlay::new),
            Some(name) if name.is_empty() => Overlay::empty(),
            Some(name) => Overlay::new(self.open_sample(name)?),
        };
        for (name, value) in &start.files {
            let report_error =
                |cause| Error::Invalid(vec![name.span.create_diagnostic(cause, "fix this entry")]);
            let path = ProjectPath::new(name).map_err(report_error)?;
            files.set(path, Some(serialize_content(name, value).map_err(report_error)?));
        }
        let config = Config::read(&files)?;
        let project = self.create_project(Arc::new(files), config, &start.settings)?;
        let fixtures = project.read(|transaction| {
            let mut fixtures = Fixtures::read(&transaction.deriver)?;
            let unused = fixtures.merge_file(&start.fixtures, &transaction.deriver)?;
            if unused.is_empty() { Ok(fixtures) } else { Err(Error::Invalid(unused)) }
        })?;
        Ok(Simulator::new(project, fixtures))
    }

    fn find_sample(&self, path: &str) -> Option<Arc<dyn View>> {
        let mut directories = [&self.tests, &self.shared_tests].into_iter();
        let directory = directories.find(|view| view.probe(path).0 == Some(Kind::Directory))?;
        Some(Arc::new(MemoizedView::new(directory.clone(), path)))
    }

    fn open_sample(&self, name: &SpannedString) -> Result<Arc<dyn View>> {
        let path = ProjectPath::new(name.trim_end_matches('/')).ok();
        if let Some(sample) = path.and_then(|path| self.find_sample(&path)) {
            return Ok(sample);
        }
        let children = self.tests.list("").0.unwrap_or_default();
        let directories = children.iter().filter(|child| child.kind == Kind::Directory);
        let fix = suggest_name(name, directories.map(|directory| directory.name.as_str()));
        let message = format!("there is no directory `{}` in `{TESTS_DIRECTORY}/`", name.value);
        Err(Error::Invalid(vec![name.span.create_diagnostic(message, fix)]))
    }

    /// Returns an observed project over `view`, with `settings` above those of `config`.
    pub(crate) fn create_project(
        &self,
        view: Arc<dyn View>,
        mut config: Config,
        settings: &Table<Value>,
    ) -> Result<Project> {
        let declared = || self.rules.routes.iter().flat_map(|route| route.defaults.keys());
        if let Some(key) = settings.keys().find(|key| !declared().any(|known| *known == key.value))
        {
            let message = format!("no route declares the setting `{}`", key.value);
            let fix = suggest_name(key, declared().map(String::as_str));
            return Err(Error::Invalid(vec![key.span.create_diagnostic(message, fix)]));
        }
        // Removed first, so that an error in the value is reported at the later span.
        config.settings.retain(|key, _| !settings.contains_key(key));
        config.settings.extend(settings.clone());
        let key = config.settings.iter().map(|(key, value)| format!("{:?}={value};", key.value));
        let key: String = key.collect();
        let known = lock_mutex(&self.rule_sets).get(&key).cloned();
        let rules = match known {
            Some(rules) => rules,
            None => {
                let rules =
                    RuleSet::load(self.rules.directory.clone(), &config, &self.assignments)?;
                lock_mutex(&self.rule_sets).entry(key).or_insert(rules.into()).clone()
            }
        };
        Ok(Project::in_memory(rules, config, view).with_observer(self.observer.clone()))
    }
}

fn open_directory(rules: &RuleDirectory, path: &str) -> Arc<dyn View> {
    Arc::new(MemoizedView::new(rules.view.clone(), &join(&rules.root, path)))
}

impl Checkpoint {
    fn new(simulator: Simulator) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { snapshot: simulator.get_state()?, simulator }))
    }
}

impl Timeline {
    /// Returns `None` past the end of the simulation.
    pub(crate) fn get_checkpoint(&self, index: usize) -> Result<Option<Arc<Checkpoint>>> {
        let mut checkpoints = lock_mutex(&self.0);
        while checkpoints.len() <= index {
            let Some(last) = checkpoints.last().filter(|last| last.snapshot.due.is_some()) else {
                return Ok(None);
            };
            let mut simulator = last.simulator.fork()?;
            simulator.step()?;
            checkpoints.push(Checkpoint::new(simulator)?);
        }
        Ok(checkpoints.get(index).cloned())
    }

    /// Returns a copy of the simulator where it meets `goal`, or else at its end, and whether it
    /// does. With no goal, at its start.
    pub(crate) fn seek(&self, goal: Option<&Goal>) -> Result<(Simulator, bool)> {
        let (mut index, mut checkpoint) = (0, lock_mutex(&self.0)[0].clone());
        loop {
            let is_met =
                goal.is_none_or(|goal| goal.is_met(&checkpoint.simulator, &checkpoint.snapshot));
            // The shared simulation would give that task no turn.
            if let Some(goal) =
                goal.filter(|goal| goal.is_included(&checkpoint.simulator, &checkpoint.snapshot))
            {
                let mut simulator = checkpoint.simulator.fork()?;
                return simulator.run(goal).map(|is_met| (simulator, is_met));
            }
            index += 1;
            match (!is_met).then(|| self.get_checkpoint(index)).transpose()?.flatten() {
                Some(next) => checkpoint = next,
                None => return Ok((checkpoint.simulator.fork()?, is_met)),
            }
        }
    }
}
