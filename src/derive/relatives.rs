//! A subject's parent, children and siblings.

use indexmap::IndexMap;

use super::subject_list::list_matching_names;
use super::{Deriver, SubjectContext, Wait, WaitTarget};
use crate::diagnostic::suggest_name;

use crate::rules::{Listing, PhaseId, RouteId, Subject, Subjects};
use crate::script::{EvalError, Script};
use crate::vfs::{Digest, Glob};

impl Deriver<'_> {
    pub(crate) fn find_parent(&self, subject: &Subject) -> Option<Subject> {
        let route = &self.rules.routes[subject.route];
        Some(Subject {
            route: route.parent.as_ref()?.route,
            name: route.get_parent_name(&subject.name).into(),
        })
    }
}

impl SubjectContext<'_> {
    /// Evaluates the route's `subjects` for this subject's parent. Siblings share one evaluation.
    pub(super) fn get_listing(&self, script: &Script) -> Result<Listing, EvalError> {
        let mut digests = Vec::new();
        for artifact in self.list_used_artifacts(script) {
            digests.push(self.get_files(artifact)?.digest().unwrap_or(Digest::of("")));
        }
        let (route, parent) = (self.subject.route, self.get_parent_name());
        self.deriver.rules.listings.get_or_compute(
            (route, parent.into()),
            Digest::of_parts(digests),
            || evaluate_listing(&SubjectContext::for_parent(self.deriver, route, parent), script),
        )
    }

    fn get_parent_name(&self) -> &str {
        if self.is_route_level {
            &self.subject.name
        } else {
            self.route.get_parent_name(&self.subject.name)
        }
    }

    /// Returns the names of the route's subjects that have this subject's parent, in order.
    pub(super) fn list_siblings(&self) -> Result<Vec<String>, EvalError> {
        match &self.route.subjects {
            Subjects::Once => Ok(vec![String::new()]),
            Subjects::Each { globs, .. } => list_matching_names(
                self.route,
                globs,
                &self.variables[..self.route.get_inherited_variables().len()],
                &self.view,
            ),
            Subjects::Listed(script) => Ok(self.get_listing(script)?.keys().cloned().collect()),
        }
    }

    /// Returns this subject's children in the route `child`, in order.
    pub(crate) fn list_children(&self, child: RouteId) -> Result<Vec<String>, EvalError> {
        let lister = SubjectContext::for_parent(self.deriver, child, &self.subject.name);
        let names = lister.list_siblings();
        let trace = lister.take_trace();
        self.merge_trace(super::context::ReadTrace { previous: None, ..trace });
        names
    }

    /// Returns the subjects above and below this one.
    pub(crate) fn list_relatives(&self) -> Result<Vec<Subject>, EvalError> {
        let find_parent = |subject: &Subject| self.deriver.find_parent(subject);
        let mut relatives = self.list_descendants()?;
        relatives.extend(std::iter::successors(find_parent(&self.subject), find_parent));
        Ok(relatives)
    }

    fn list_descendants(&self) -> Result<Vec<Subject>, EvalError> {
        let mut descendants = Vec::new();
        for &route in &self.route.children {
            for name in self.list_children(route)? {
                let child = Subject { route, name };
                descendants.extend(self.deriver.create_context(&child).list_descendants()?);
                descendants.push(child);
            }
        }
        Ok(descendants)
    }

    /// Fails if children that `phase` answers for cannot be listed.
    pub(super) fn check_children(&self, phase: PhaseId) -> Result<(), EvalError> {
        for &child in &self.route.children {
            let before =
                self.deriver.rules.routes[child].parent.as_ref().and_then(|parent| parent.before);
            if before.unwrap_or(self.route.phases.last_idx()) == phase {
                self.list_children(child)?;
            }
        }
        Ok(())
    }

    /// Evaluates the route's `depends_on`.
    pub(super) fn list_dependencies(&self) -> Result<Vec<Wait>, EvalError> {
        let Some(script) = &self.route.depends_on else { return Ok(Vec::new()) };
        let own_variables = Vec::from_iter(
            self.route.variables[self.route.get_inherited_variables().len()..]
                .iter()
                .map(String::as_str),
        );
        let (parent, mut waits) = (self.get_parent_name(), Vec::new());
        for (variables, _) in self.evaluate_list(script, &own_variables)? {
            let name = join_name(parent, variables.iter().map(|(_, value)| value.as_str()));
            if name == self.subject.name || !self.has_sibling(&name)? {
                let siblings = self.list_siblings()?;
                let others =
                    siblings.iter().map(String::as_str).filter(|other| *other != self.subject.name);
                let mut error = script.create_error(format!(
                    "`{}` depends on `{name}`, which is not another subject of `{}`",
                    self.id(),
                    self.route.id
                ));
                error.fix = suggest_name(&name, others);
                return Err(error);
            }
            waits.push(Wait { phase: PhaseId::new(0), target: WaitTarget::Sibling(name) });
        }
        Ok(waits)
    }

    pub(super) fn has_sibling(&self, name: &str) -> Result<bool, EvalError> {
        Ok(match &self.route.subjects {
            Subjects::Listed(script) => self.get_listing(script)?.contains_key(name),
            _ => self.deriver.has_subject_file(
                &Subject { route: self.subject.route, name: name.into() },
                &self.view,
            ),
        })
    }
}

fn join_name<'a>(parent: &'a str, values: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(Some(parent).filter(|parent| !parent.is_empty()).into_iter().chain(values))
        .join("/")
}

fn evaluate_listing(context: &SubjectContext, script: &Script) -> Result<Listing, EvalError> {
    let route = context.route;
    let own_variables = Vec::from_iter(
        route.variables[route.get_inherited_variables().len()..].iter().map(String::as_str),
    );
    let mut listing = IndexMap::new();
    for (variables, value) in context.evaluate_list(script, &own_variables)? {
        let name =
            join_name(&context.subject.name, variables.iter().map(|(_, value)| value.as_str()));
        if route.parse_subject_name(&name).is_none()
            || route.get_parent_name(&name) != context.subject.name
            || !matches!(Glob::from_literal_path(&name).as_path(), Some(Ok(_)))
        {
            return Err(script.create_error(format!("`{name}` cannot be a subject's name")));
        }
        if listing.insert(name.clone(), value).is_some() {
            return Err(script.create_error(format!("the subject `{name}` is listed twice")));
        }
    }
    Ok(listing.into())
}
