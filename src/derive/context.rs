//! Lazily loads one subject's files, ledger and settings.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use oxc_index::IndexVec;

use super::artifact_validation::find_root_cause;
use super::layers::ResolvedSettings;
use super::{DerivedSubject, Deriver, FileSet, History, Member, SharedFileSet, Subject};
use crate::diagnostic::{code, format_command};
use crate::ledger::Ledger;
use crate::rules::{ArtifactId, Part, PhaseId, Route, RouteId};
use crate::script::{self, Dynamic, EvalError, Map, Script, Template};
use crate::vfs::{Digest, Observation, ProjectPath, Recorder, Variables, View, to_nfc};

pub(crate) struct SubjectContext<'a> {
    pub deriver: &'a Deriver<'a>,
    pub route: &'a Route,
    pub subject: Subject,
    pub variables: Variables,
    pub view: Recorder<&'a dyn View>,
    /// The context has no subject, because the route's subjects are being listed.
    pub(super) is_route_level: bool,
    ledger: OnceCell<Ledger>,
    file_sets: IndexVec<ArtifactId, OnceCell<Result<Arc<FileSet>, EvalError>>>,
    pub(super) applicable_artifacts: IndexVec<ArtifactId, OnceCell<bool>>,
    lists_in_progress: RefCell<Vec<ArtifactId>>,
    shared: RefCell<Vec<Arc<SharedFileSet>>>,
    previous: OnceCell<Option<String>>,
    pub(super) settings: OnceCell<Result<Arc<ResolvedSettings>, EvalError>>,
    pub(super) is_plan_valid: OnceCell<bool>,
    pub(super) is_resolving_settings: Cell<bool>,
    pub(super) current_answers: OnceCell<IndexVec<PhaseId, bool>>,
    pub(super) derived: OnceCell<DerivedSubject>,
}

/// Everything that a derivation read.
pub(crate) struct ReadTrace {
    pub observations: Vec<Observation>,
    pub shared: Vec<Arc<SharedFileSet>>,
    /// The name of the previous subject, if it was read.
    pub previous: Option<Option<String>>,
}

impl ReadTrace {
    pub(crate) fn into_observations(mut self) -> Vec<Observation> {
        self.observations
            .extend(self.shared.iter().flat_map(|shared| shared.observations.iter().cloned()));
        self.observations
    }
}

impl<'a> SubjectContext<'a> {
    pub(super) fn new(deriver: &'a Deriver<'a>, subject: Subject) -> Self {
        let route = &deriver.rules.routes[subject.route];
        Self {
            deriver,
            route,
            variables: route.parse_subject_name(&subject.name).unwrap_or_default(),
            subject,
            view: Recorder::new(&*deriver.view),
            is_route_level: false,
            ledger: OnceCell::new(),
            file_sets: route.artifacts.iter().map(|_| OnceCell::new()).collect(),
            applicable_artifacts: route.artifacts.iter().map(|_| OnceCell::new()).collect(),
            lists_in_progress: RefCell::default(),
            shared: RefCell::default(),
            previous: OnceCell::new(),
            settings: OnceCell::new(),
            is_plan_valid: OnceCell::new(),
            is_resolving_settings: Cell::new(false),
            current_answers: OnceCell::new(),
            derived: OnceCell::new(),
        }
    }

    pub(crate) fn for_route(deriver: &'a Deriver<'a>, route: RouteId) -> Self {
        Self::for_parent(deriver, route, "")
    }

    /// Returns the context that lists the subjects of `route` whose parent is called `parent`.
    pub(super) fn for_parent(deriver: &'a Deriver<'a>, route: RouteId, parent: &str) -> Self {
        let parent_route = deriver.rules.routes[route]
            .parent
            .as_ref()
            .map(|parent| &deriver.rules.routes[parent.route]);
        Self {
            is_route_level: true,
            previous: None.into(),
            variables: parent_route
                .and_then(|route| route.parse_subject_name(parent))
                .unwrap_or_default(),
            ..Self::new(deriver, Subject { route, name: parent.into() })
        }
    }

    /// Returns another context for this subject, which shares only the ledger.
    pub(super) fn create_sibling(&self) -> Self {
        Self {
            ledger: self.ledger().clone().into(),
            ..Self::new(self.deriver, self.subject.clone())
        }
    }

    /// Counts what a sibling read as read by this context.
    pub(super) fn merge_trace(&self, trace: ReadTrace) {
        self.view.extend(trace.observations);
        self.shared.borrow_mut().extend(trace.shared);
        trace.previous.map(|previous| self.previous.set(previous));
    }

    pub(super) fn record_shared(&self, shared: &Arc<SharedFileSet>) {
        self.shared.borrow_mut().push(shared.clone());
    }

    pub(crate) fn take_trace(&self) -> ReadTrace {
        ReadTrace {
            observations: self.view.take_observations(),
            shared: self.shared.take(),
            previous: self.previous.get().cloned(),
        }
    }

    pub(crate) fn id(&self) -> String {
        self.route.format_subject_id(&self.subject.name)
    }

    pub(crate) fn task_id(&self, phase: PhaseId) -> String {
        self.route.format_task_id(&self.subject.name, phase)
    }

    pub(crate) fn owns_task(&self, task: &str) -> bool {
        task.rsplit_once('/').is_some_and(|(subject, _)| subject == self.id())
    }

    /// Returns `gatefold VERB TASK`.
    pub(crate) fn format_task_command(&self, verb: &str, phase: PhaseId) -> String {
        format_command(&[verb, &self.task_id(phase)])
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        self.ledger.get_or_init(|| self.load_ledger())
    }

    pub(crate) fn history(&self) -> History<'_> {
        History { route: self.route, events: self.ledger().get_current_events() }
    }

    fn get_previous_variables(&self) -> Option<Variables> {
        let find = || {
            let subjects = self.deriver.list_subjects(self.subject.route);
            Some(subjects.names[subjects.find_index(&self.subject.name)?.checked_sub(1)?].clone())
        };
        let previous = self
            .previous
            .get_or_init(find)
            .as_ref()
            .filter(|previous| self.route.are_siblings(previous, &self.subject.name));
        self.route.parse_subject_name(previous?)
    }

    /// An artifact's pattern for this subject. `None` if it is the previous subject's, and there is none.
    pub(crate) fn bind_globs(&self, index: ArtifactId) -> Option<crate::vfs::GlobSet> {
        let artifact = &self.route.artifacts[index];
        let globs = artifact.globs.bind(&self.variables);
        if !artifact.refers_to_previous {
            return Some(globs);
        }
        let previous = self
            .get_previous_variables()?
            .into_iter()
            .map(|(name, value)| (format!("previous.{name}"), value));
        Some(globs.bind(&previous.collect::<Variables>()))
    }

    /// Returns whether `path` matches one of the phase's inputs or outputs.
    pub(crate) fn is_declared(&self, phase: PhaseId, path: &str) -> bool {
        self.route.phases[phase]
            .artifacts()
            .any(|artifact| self.bind_globs(artifact).is_some_and(|globs| globs.is_match(path)))
    }

    pub(crate) fn get_files(&self, index: ArtifactId) -> Result<&Arc<FileSet>, EvalError> {
        if self.lists_in_progress.borrow().contains(&index) {
            let artifact = &self.route.artifacts[index];
            let message = format!("the list of `{}` depends on itself", artifact.name);
            return Err(artifact
                .span
                .create_finding(code::GATE_ERROR, message, "list it from other artifacts")
                .into());
        }
        self.file_sets[index].get_or_init(|| self.load_files(index)).as_ref().map_err(Clone::clone)
    }

    fn load_files(&self, index: ArtifactId) -> Result<Arc<FileSet>, EvalError> {
        let (artifact, shared) = (&self.route.artifacts[index], &self.deriver.shared);
        let Some(globs) = self.bind_globs(index) else {
            return Ok(
                FileSet::new(artifact.globs.clone(), artifact.is_collection, Vec::new()).into()
            );
        };
        if let Some(phase) = artifact.changes {
            return Ok(super::changes::load_changes(self, artifact, phase, globs).into());
        }
        if let Some(script) = &artifact.list {
            let (part, mut unbound) = (self.get_part(index), globs.pattern.variables());
            unbound.extend(Vec::from_iter(
                part.iter().flat_map(Part::list_variables).filter(|name| !unbound.contains(name)),
            ));
            self.lists_in_progress.borrow_mut().push(index);
            let listed = self.evaluate_list(script, &unbound);
            self.lists_in_progress.borrow_mut().pop();
            let (mut members, mut known) = (Vec::<Member>::new(), HashSet::new());
            for (variables, _) in listed? {
                let path = globs.pattern.bind(&variables).as_path().unwrap_or(Err(String::new()));
                let path = path.map_err(|cause| {
                    script.create_error(format!("a listed member has an invalid path: {cause}"))
                })?;
                if known
                    .insert((path.clone(), part.as_ref().map(|part| part.bind(&variables).name)))
                {
                    // Parts of one file share its parsed text.
                    members.push(match members.last().filter(|last| last.path == path) {
                        Some(last) => Member { variables, ..last.clone() },
                        None => shared.read_member(&self.view, artifact, path, variables),
                    });
                }
            }
            return Ok(FileSet::new(globs, true, members).into());
        }
        // Excludes may hold the subject's variables, and then the set is the subject's alone.
        if artifact.is_per_subject
            || artifact.refers_to_previous
            || globs.exclude != artifact.globs.exclude
        {
            return Ok(FileSet::read(&self.view, shared, artifact, globs));
        }
        let set = shared.get_set(self.deriver, self.subject.route, index, globs);
        self.record_shared(&set);
        Ok(set.files.clone())
    }

    /// Runs a script that lists values for the `unbound` variables. Also returns each item as it is.
    pub(super) fn evaluate_list(
        &self,
        script: &Script,
        unbound: &[&str],
    ) -> Result<Vec<(Variables, Dynamic)>, EvalError> {
        let listed = self.eval(script)?;
        let report_type = |found: &Dynamic, expected: &str| {
            script.create_error(format!(
                "the script returned {}; expected {expected}",
                script::describe_type(found)
            ))
        };
        let to_name = |value: &Dynamic| {
            let text =
                script::try_to_string(value).or_else(|| value.is_int().then(|| value.to_string()));
            text.map(|text| to_nfc(&text).into_owned())
                .ok_or_else(|| report_type(value, "a string or an integer"))
        };
        let entry = |item: &Dynamic| match (item.as_map_ref(), unbound) {
            (Ok(map), _) => {
                let value = |name: &&str| {
                    Ok((name.to_string(), to_name(map.get(*name).unwrap_or(&Dynamic::UNIT))?))
                };
                unbound.iter().map(value).collect()
            }
            (Err(_), [name]) => Ok(vec![(name.to_string(), to_name(item)?)]),
            (Err(_), _) => Err(report_type(item, &format!("a map of `{}`", unbound.join("`, `")))),
        };
        let items = listed.as_array_ref().map_err(|_| report_type(&listed, "a list"))?;
        items.iter().map(|item| Ok((entry(item)?, item.clone()))).collect()
    }

    /// The section, key or item that an artifact is narrowed to, with the subject's variables filled in.
    pub(crate) fn get_part(&self, index: ArtifactId) -> Option<Part> {
        Some(self.route.artifacts[index].part.as_ref()?.bind(&self.variables))
    }

    /// Returns the value of a script's free variable. Rule validation has already checked the name.
    pub(crate) fn resolve_name(&self, name: &str) -> Result<Dynamic, EvalError> {
        if let Some(index) = self.route.find_artifact(name) {
            return Ok(self.get_files(index)?.to_script_value(self.get_part(index).as_ref()));
        }
        if let Some((_, value)) = self.variables.iter().find(|(variable, _)| variable == name) {
            return Ok(value.into());
        }
        let as_map = |variables: Variables| {
            variables.into_iter().map(|(k, v)| (k.into(), v.into())).collect::<Map>()
        };
        Ok(match name {
            "settings" => self.get_settings()?.values.clone(),
            "conflicts" => self.get_settings()?.conflicts.clone(),
            "subject" => self.subject.name.as_str().into(),
            "listing" => match &self.route.subjects {
                crate::rules::Subjects::Listed(script) => {
                    self.get_listing(script)?.get(&self.subject.name).cloned().unwrap_or_default()
                }
                _ => Dynamic::UNIT,
            },
            "previous" => self
                .get_previous_variables()
                .map_or(Dynamic::UNIT, |variables| as_map(variables).into()),
            "phases" => self.build_phase_map().into(),
            _ => {
                return Err(self
                    .route
                    .span
                    .create_finding(
                        code::GATE_ERROR,
                        format!("`{name}` is not defined"),
                        "fix the rule",
                    )
                    .into());
            }
        })
    }

    pub(crate) fn eval(&self, script: &Script) -> Result<Dynamic, EvalError> {
        self.deriver
            .rules
            .runtime
            .eval(script, &|name| self.resolve_name(name))
            .map_err(|error| find_root_cause(self, script, error))
    }

    pub(crate) fn eval_condition(&self, script: &Script) -> Result<bool, EvalError> {
        self.deriver
            .rules
            .runtime
            .eval_condition(script, &|name| self.resolve_name(name))
            .map_err(|error| find_root_cause(self, script, error))
    }

    pub(crate) fn render(&self, template: &Template) -> Result<String, EvalError> {
        self.deriver.rules.runtime.render(template, &|name| self.resolve_name(name))
    }

    /// Returns the artifacts that `script` names.
    pub(crate) fn list_used_artifacts(&self, script: &Script) -> Vec<ArtifactId> {
        let free = self
            .deriver
            .rules
            .runtime
            .compile(script)
            .map_or(&[][..], |compiled| &compiled.free_variables);
        free.iter().filter_map(|(name, _)| self.route.find_artifact(name)).collect()
    }

    /// Returns the hash that a receipt of this subject would bind for the file `path`.
    pub(crate) fn hash_file(&self, path: &ProjectPath) -> Option<Digest> {
        match self.route.artifacts.iter().find(|artifact| artifact.globs.is_match(path)) {
            Some(artifact) => Member::read(&self.view, artifact, path.clone(), Vec::new()).hash,
            None => self.view.hash_entry(path),
        }
    }

    /// Like [`Self::hash_file`], if the file held `bytes`.
    pub(super) fn hash_bytes(&self, path: &str, bytes: &[u8]) -> Digest {
        super::hash_bytes(
            self.route.artifacts.iter().find(|artifact| artifact.globs.is_match(path)),
            path,
            bytes,
        )
    }

    pub(crate) fn has_before_gate(&self, phase: PhaseId) -> bool {
        self.route.phases[phase].gates.iter().any(|gate| self.uses_name(&gate.check, "before"))
    }

    /// Whether one of the artifact's files is a hidden input of any phase.
    pub(crate) fn has_hidden_file(&self, artifact: ArtifactId) -> bool {
        let is_hidden = |files: &Arc<FileSet>| {
            files.list_existing().any(|member| self.deriver.rules.is_hidden(&member.path))
        };
        self.get_files(artifact).is_ok_and(is_hidden)
    }

    pub(crate) fn uses_name(&self, script: &Script, name: &str) -> bool {
        self.deriver.rules.runtime.compile(script).is_ok_and(|compiled| compiled.uses(name))
    }

    /// Whether `path` is among the files that `phase` both reads and writes.
    pub(crate) fn updates_file(&self, phase: PhaseId, path: &str) -> bool {
        let outputs = self.route.phases[phase].updates.iter();
        outputs.filter_map(|&output| self.bind_globs(output)).any(|globs| globs.is_match(path))
    }
}
