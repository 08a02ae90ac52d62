//! Lists the subjects of a route.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::{Deriver, Subject, SubjectContext, TaskId};
use crate::diagnostic::{Error, Finding, Result, code, find_closest_name, format_command};
use crate::ledger;
use crate::rules::{Artifact, Route, RouteId, Subjects};

use crate::vfs::{
    GlobSet, Kind, ListError, Observation, Stamp, Tree, View, compare_naturally,
    find_conflict_original, find_portability_problem, join,
};

#[derive(Default)]
pub(crate) struct SubjectList {
    pub names: Vec<String>,
    /// The error if the subjects cannot be listed.
    pub error: Option<Finding>,
    /// The reads that produced the list, without each subject's anchor file.
    pub observations: Vec<Observation>,
    indexes: OnceLock<HashMap<String, usize>>,
}

impl SubjectList {
    pub(crate) fn find_index(&self, name: &str) -> Option<usize> {
        self.indexes
            .get_or_init(|| self.names.iter().cloned().zip(0..).collect())
            .get(name)
            .copied()
    }
}

/// Returns the name of the subject that `path` defines, if any. A child needs its parent for that.
pub(crate) fn get_subject_name(route: &Route, path: &str) -> Option<String> {
    let Subjects::Each { globs, .. } = &route.subjects else { return None };
    route.parent.is_none().then(|| match_subject(route, globs, &[], path))?
}

/// `globs` is the route's `each`, bound to the `inherited` variables.
fn match_subject(
    route: &Route,
    globs: &GlobSet,
    inherited: &[(String, String)],
    path: &str,
) -> Option<String> {
    let Subjects::Each { constraints, .. } = &route.subjects else { return None };
    let mut variables = globs.pattern.capture(path, false)?;
    variables.extend_from_slice(inherited);
    let satisfies_constraints = |(name, value): &(String, String)| {
        constraints.iter().all(|(constrained, regex)| constrained != name || regex.is_match(value))
    };
    route
        .format_subject_name(&variables)
        .filter(|_| variables.iter().all(satisfies_constraints) && !globs.is_excluded(path))
}

/// Returns why `name` cannot have a ledger on every platform, or is not meant as a subject.
pub(crate) fn check_subject_name(route: &Route, name: &str) -> Option<Finding> {
    let (cause, fix) = match find_conflict_original(name) {
        Some(original) => (
            format!("it is a sync tool's conflict copy of `{original}`"),
            "merge it into the original, and delete it",
        ),
        None => {
            let problem = name
                .split('/')
                .find_map(|part| find_portability_problem(part, ledger::EXTENSION))?;
            (format!("it {problem}"), "give its files another name")
        }
    };
    let message = format!("`{name}` cannot be a subject of `{}`: {cause}", route.id);
    Some(Finding::new(code::SUBJECT_NAME_INVALID, message, fix))
}

impl Deriver<'_> {
    pub(crate) fn list_subjects(&self, route: RouteId) -> &SubjectList {
        self.subject_lists[route].get_or_init(|| {
            let rules = &self.rules.routes[route];
            let (names, mut observations) = match &rules.parent {
                Some(parent) => self.list_all_children(route, parent.route),
                None => {
                    let context = SubjectContext::for_route(self, route);
                    (context.list_siblings(), context.take_trace().into_observations())
                }
            };
            if names.is_ok() && self.is_anchored(route) {
                observations.retain(|observation| {
                    !observation.is_file || get_subject_name(rules, &observation.path).is_none()
                });
            }
            let error = names.as_ref().err().map(|error| (**error).clone());
            SubjectList {
                names: names.unwrap_or_default(),
                error,
                observations,
                indexes: OnceLock::new(),
            }
        })
    }

    /// A parent whose children cannot be listed reports that itself, and has none.
    fn list_all_children(
        &self,
        route: RouteId,
        parent_route: RouteId,
    ) -> (Result<Vec<String>, Box<Finding>>, Vec<Observation>) {
        let parents = self.list_subjects(parent_route);
        let list_children = |name: &String| {
            let context = SubjectContext::for_parent(self, route, name);
            let (names, mut observations) = (
                context.list_siblings().unwrap_or_default(),
                context.take_trace().into_observations(),
            );
            self.observe_anchor(
                &Subject { route: parent_route, name: name.clone() },
                &mut observations,
            );
            (names, observations)
        };
        let (names, observations): (Vec<_>, Vec<_>) =
            parents.names.iter().map(list_children).unzip();
        let names = parents.error.clone().map_or(Ok(names.concat()), |error| Err(error.into()));
        (names, [parents.observations.clone(), observations.concat()].concat())
    }

    /// Whether one file, the anchor, defines each subject, as in `posts/{name}/brief.md`. The
    /// subject's own observations then cover the anchor, which saves one `stat`.
    pub(crate) fn is_anchored(&self, route: RouteId) -> bool {
        let Route { subjects, parent, .. } = &self.rules.routes[route];
        parent.is_none()
            && matches!(subjects, Subjects::Each { globs, .. } if globs.pattern.ends_in_a_file_name())
    }

    /// Adds the subject's anchor to `observations` if it is not there.
    pub(crate) fn observe_anchor(&self, subject: &Subject, observations: &mut Vec<Observation>) {
        let Some(path) =
            self.is_anchored(subject.route).then(|| self.get_subject_path(subject)).flatten()
        else {
            return;
        };
        if !observations
            .iter()
            .any(|observations| observations.is_file && observations.path == *path)
        {
            let (kind, stamp) = self.view.probe(&path);
            // It may have been removed since the subjects were listed.
            let is_file = kind == Some(Kind::File);
            let stamp = if is_file { stamp } else { Stamp::UNTRUSTED };
            observations.push(Observation { path: path.to_string(), stamp, is_file });
        }
    }

    /// Returns the path that defines `subject` in an `each` route, or `None` if the name cannot
    /// match.
    pub(crate) fn get_subject_path(&self, subject: &Subject) -> Option<crate::vfs::ProjectPath> {
        let route = &self.rules.routes[subject.route];
        let Subjects::Each { globs, .. } = &route.subjects else { return None };
        let variables = route.parse_subject_name(&subject.name)?;
        let (path, inherited) = (
            globs.pattern.bind(&variables).as_path()?.ok()?,
            &variables[..route.get_inherited_variables().len()],
        );
        let name = if inherited.is_empty() {
            match_subject(route, globs, inherited, &path)
        } else {
            match_subject(route, &globs.bind(inherited), inherited, &path)
        };
        (name? == subject.name).then_some(path)
    }

    /// Costs one `stat` for a route with `each`, however many subjects there are.
    pub(crate) fn has_subject(&self, subject: &Subject) -> bool {
        let route = &self.rules.routes[subject.route];
        match (&route.subjects, self.find_parent(subject)) {
            (_, Some(parent)) => {
                route.parse_subject_name(&subject.name).is_some()
                    && self.has_subject(&parent)
                    && self.create_context(subject).has_sibling(&subject.name).unwrap_or(false)
            }
            (Subjects::Each { .. }, None) => self.has_subject_file(subject, &*self.view),
            _ => self.list_subjects(subject.route).find_index(&subject.name).is_some(),
        }
    }

    /// Whether `view` has the file or directory that defines a subject of a route with `each`.
    pub(super) fn has_subject_file(&self, subject: &Subject, view: &dyn View) -> bool {
        let Subjects::Each { globs, .. } = &self.rules.routes[subject.route].subjects else {
            return false;
        };
        let kind = self.get_subject_path(subject).and_then(|path| view.probe(&path).0);
        kind.is_some_and(|kind| (kind == Kind::Directory) == globs.pattern.matches_directories)
    }

    /// The names that have a ledger, whether or not they are still subjects, in no order.
    pub(crate) fn list_ledger_names(
        &self,
        route: RouteId,
        view: &dyn View,
    ) -> Result<Vec<String>, ListError> {
        let rules = &self.rules.routes[route];
        let mut names = HashSet::new();
        for id in rules.list_ids() {
            // macOS writes `._NAME` beside each file on a foreign file system.
            let paths =
                Tree::list(view, &join(ledger::DIRECTORY, id), |_, name| name.starts_with("._"))
                    .into_paths()?;
            names.extend(
                paths
                    .iter()
                    .filter_map(|path| path.strip_suffix(ledger::EXTENSION))
                    .map(String::from),
            );
        }
        if rules.variables.is_empty() {
            names.remove(ledger::SINGLETON_FILE_STEM);
        }
        Ok(Vec::from_iter(names))
    }

    /// The names that the paths of existing formal files contain, whether or not they are subjects.
    pub(crate) fn list_formal_names(
        &self,
        route: RouteId,
        view: &dyn View,
        is_known: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<String>, ListError> {
        let (rules, mut names) = (&self.rules.routes[route], Vec::new());
        let is_owned = |artifact: &&Artifact| {
            artifact.formal && artifact.is_per_subject && !artifact.writers.is_empty()
        };
        for artifact in
            rules.artifacts.iter().filter(is_owned).filter(|_| !rules.variables.is_empty())
        {
            // Listing only as deep as the name reaches spares a `stat` for each known subject.
            let prefix = GlobSet {
                pattern: artifact.pattern().truncate_after(&rules.variables),
                ..artifact.globs.clone()
            };
            let captures = prefix
                .list_paths(view)?
                .into_iter()
                .filter_map(|path| prefix.pattern.capture(&path, prefix.respects_gitignore));
            for name in captures
                .filter_map(|variables| rules.format_subject_name(&variables))
                .filter(|name| !is_known(name))
            {
                let Some(variables) = rules.parse_subject_name(&name) else { continue };
                names.extend(
                    (!artifact.globs.bind(&variables).list_paths(view)?.is_empty()).then_some(name),
                );
            }
        }
        Ok(names)
    }

    pub(crate) fn require_subject(&self, subject: &Subject) -> Result<()> {
        if self.has_subject(subject) {
            return Ok(());
        }
        let (route, subjects) =
            (&self.rules.routes[subject.route], self.list_subjects(subject.route));
        let fix = match find_closest_name(&subject.name, subjects.names.iter().map(String::as_str))
        {
            Some("") | None if route.variables.is_empty() => {
                format!("it runs once, so its tasks are `{}/PHASE`", route.id)
            }
            Some(name) => format!("did you mean `{name}`?"),
            None => format!(
                "`{}` lists its subjects; a task is `ROUTE/SUBJECT/PHASE`",
                format_command(&["status", &route.id])
            ),
        };
        Err(match &subjects.error {
            Some(error) => Error::Refused(vec![error.clone()]),
            None if subject.name.is_empty() => {
                Error::usage(format!("no subject of `{}` is named", route.id), fix)
            }
            None => Error::usage(
                format!("the route `{}` has no subject `{}`", route.id, subject.name),
                fix,
            ),
        })
    }

    /// The task with this id, whose subject must exist.
    pub(crate) fn resolve_task(&self, id: &str) -> Result<TaskId> {
        let task = self.rules.parse_task(id)?;
        self.require_subject(&task.subject).map(|()| task)
    }
}

pub(super) fn list_matching_names(
    route: &Route,
    globs: &GlobSet,
    inherited: &[(String, String)],
    view: &dyn View,
) -> Result<Vec<String>, Box<Finding>> {
    let unreadable = |error: ListError| {
        Finding::new(
            code::ARTIFACT_UNREADABLE,
            error.to_string(),
            "make it a readable directory inside the project",
        )
    };
    let globs = globs.bind(inherited);
    let paths = globs.list_paths(view).map_err(unreadable)?;
    let mut names: Vec<String> =
        paths.iter().filter_map(|path| match_subject(route, &globs, inherited, path)).collect();
    names.sort_by(|a, b| compare_naturally(a, b));
    Ok(names)
}
