//! Resolves a raw route: names become ids, and strings become scripts and globs.

mod artifact;
pub(crate) mod dependencies;
pub(crate) mod gate;
mod layer;
mod parent;
mod phase;
mod planning;
mod subjects;

use std::collections::HashMap;
use std::sync::Arc;

use oxc_index::IndexVec;
pub(crate) use phase::is_id;

use super::ArtifactId;
use super::model::Route;
use super::schema::Schema;
use super::sources::RuleFiles;
use super::syntax::loader::LoadedRoute;
use super::syntax::raw::{self, SpannedString};
use crate::diagnostic::{Finding, Fix, Span, find_closest_name, suggest_rename};
use crate::script::{Script, Template};
use crate::vfs::{Glob, GlobSet};

use crate::rules::{Report, RouteId};

/// Names that every script already has.
const RESERVED_NAMES: &[&str] =
    &["settings", "conflicts", "phases", "before", "previous", "history"];

pub(crate) const SCRIPT_EXTENSIONS: &[&str] = &[".rhai"];
pub(crate) const TEMPLATE_EXTENSIONS: &[&str] = &[".md", ".txt", ".j2"];

pub(crate) struct Resolver<'a> {
    pub files: &'a RuleFiles,
    pub diagnostics: &'a mut Vec<Finding>,
    pub schemas: HashMap<String, Arc<Schema>>,
    /// The files of `rules/` that routes run as scripts.
    pub script_files: Vec<String>,
}

impl Resolver<'_> {
    pub(crate) fn report(&mut self, span: &Span, message: impl Into<String>, fix: impl Into<Fix>) {
        self.diagnostics.push(span.create_diagnostic(message, fix));
    }

    /// Returns the index of `name` in `known`. `category` names them in the error.
    pub(crate) fn resolve_name<Id: From<usize>>(
        &mut self,
        category: &str,
        name: &SpannedString,
        known: &[&str],
    ) -> Option<Id> {
        let index = known.iter().position(|known| *known == name.value);
        if index.is_none() {
            let mut fix = suggest_rename(name, known.iter().copied());
            if category == "artifact" && find_closest_name(name, known.iter().copied()).is_none() {
                fix = format!(
                    "declare it under `[artifacts]`: `{} = {{ path = \"…\" }}`",
                    name.value
                )
                .into();
            }
            self.report(&name.span, format!("there is no {category} `{}`", name.value), fix);
        }
        index.map(Id::from)
    }

    pub(crate) fn resolve_names<Id: From<usize> + PartialEq>(
        &mut self,
        category: &str,
        names: &[SpannedString],
        known: &[&str],
    ) -> Vec<Id> {
        let mut indexes = Vec::new();
        for name in names {
            indexes.extend(
                self.resolve_name(category, name, known).filter(|index| !indexes.contains(index)),
            );
        }
        indexes
    }

    /// The text itself, or that of the file which it names.
    fn load_inline_or_file(&mut self, text: &SpannedString, extensions: &[&str]) -> (String, Span) {
        let names_file = !text.contains([' ', '\n', '{'])
            && extensions.iter().any(|outcome| text.ends_with(outcome));
        if !names_file {
            return (text.value.clone(), text.span.clone());
        }
        let name = text
            .strip_prefix("rules/")
            .filter(|_| !self.files.library.contains_key(&text.value))
            .unwrap_or(text);
        let Some(source) = self.files.library.get(name) else {
            let fix = suggest_rename(name, self.files.library.keys().map(String::as_str));
            self.report(&text.span, format!("there is no `{name}` in `rules/`"), fix);
            return (String::new(), text.span.clone());
        };
        self.script_files.push(name.into());
        (source.text.to_string(), Span::whole_file(source))
    }

    pub(crate) fn resolve_script(&mut self, text: &SpannedString) -> Script {
        let (text, span) = self.load_inline_or_file(text, SCRIPT_EXTENSIONS);
        Script::new(text, span)
    }

    pub(crate) fn resolve_template(&mut self, text: &SpannedString) -> Template {
        let (text, span) = self.load_inline_or_file(text, TEMPLATE_EXTENSIONS);
        super::syntax::include::expand_includes(text, span.clone(), &self.files.library)
            .unwrap_or_else(|error| {
                self.diagnostics.push(*error);
                Template::new(String::new(), span)
            })
    }

    fn resolve_glob(&mut self, text: &SpannedString) -> Glob {
        Glob::parse(text).unwrap_or_else(|cause| {
            self.report(
                &text.span,
                cause,
                "write a path inside the project, such as `drafts/{name}.md`",
            );
            Glob::from_literal_path(&text.replace('/', "_"))
        })
    }

    fn resolve_glob_set(
        &mut self,
        path: &SpannedString,
        exclude: &[SpannedString],
        respects_gitignore: bool,
    ) -> GlobSet {
        GlobSet {
            pattern: self.resolve_glob(path),
            exclude: exclude.iter().map(|text| self.resolve_glob(text)).collect(),
            respects_gitignore,
        }
    }

    fn check_name(&mut self, name: &str, span: &Span) {
        if RESERVED_NAMES.contains(&name) {
            self.report(span, format!("scripts already have a `{name}`"), "choose another name");
        }
    }

    /// `current_ids` are those of all the routes, or of all the route's phases.
    fn resolve_former_ids(
        &mut self,
        raw: &Option<super::Spanned<raw::Ids>>,
        current_ids: &[&str],
    ) -> Vec<String> {
        let Some(raw) = raw else { return Vec::new() };
        let ids = raw.as_slice().to_vec();
        for id in &ids {
            if !is_id(id) {
                self.report(&raw.span, format!("`{id}` cannot be an id"), "write the id as it was");
            } else if current_ids.contains(&id.as_str()) {
                let message = format!("`renamed_from` names `{id}`, which is still in use");
                self.report(
                    &raw.span,
                    message,
                    "two histories cannot share an id: rename the other one",
                );
            }
        }
        ids
    }

    fn resolve_report(&mut self, raw: &raw::Report) -> Report {
        if !is_id(&raw.id) {
            self.report(
                &raw.id.span,
                format!("`{}` cannot be an id", raw.id.value),
                "use letters, digits, `-`, `_` and `.`",
            );
        }
        Report {
            id: raw.id.value.clone(),
            title: raw.title.clone().unwrap_or_else(|| raw.id.value.clone()),
            run: self.resolve_script(&raw.run),
        }
    }

    /// `routes` are the ids of all the routes. `parent` is the resolved parent route, with its index.
    fn resolve_route(
        &mut self,
        loaded: LoadedRoute,
        routes: &[&str],
        parent: Option<(RouteId, &Route)>,
    ) -> Route {
        let LoadedRoute { id, source, raw, overlays, .. } = loaded;
        let (subjects, variables) =
            self.resolve_subjects(&raw, parent.map_or(&[], |(_, parent)| &parent.variables));
        let phase_ids: Vec<&str> = raw.phase.iter().map(|phase| phase.id()).collect();
        let names: Vec<&str> = raw.artifacts.keys().map(|name| name.as_str()).collect();
        let mut artifacts: IndexVec<ArtifactId, _> = raw
            .artifacts
            .iter()
            .map(|(name, artifact)| self.resolve_artifact(name, artifact, &variables, &phase_ids))
            .collect();
        let defaults = raw::to_values(&raw.settings);
        let projections: Vec<_> = raw
            .projection
            .iter()
            .filter_map(|raw| self.resolve_projection(raw, &names, &mut artifacts))
            .collect();
        // The file of a gate that an overlay removed is still a script, and not a module.
        for check in overlays.iter().flat_map(|overlay| &overlay.removed_checks) {
            self.resolve_script(check);
        }
        Route {
            former_ids: self.resolve_former_ids(&raw.renamed_from, routes),
            title: raw.title.clone().unwrap_or_else(|| id.clone()),
            id,
            start: raw.start.as_ref().map(|start| self.resolve_start(start, &subjects, &names)),
            span: Span::file_start(&source),
            deep_variable: self.find_deep_variable(
                &raw,
                &subjects,
                parent.map(|(_, parent)| parent),
            ),
            parent: raw
                .parent
                .as_ref()
                .zip(parent)
                .map(|(raw, parent)| self.resolve_parent(raw, parent)),
            children: Vec::new(),
            depends_on: raw.depends_on.as_ref().map(|text| self.resolve_script(text)),
            reports: raw.report.iter().map(|report| self.resolve_report(report)).collect(),
            subjects,
            variables,
            needs: self.resolve_names("route", &raw.needs, routes),
            priority: raw.priority,
            serial: raw.serial,
            may_leave: raw.may_leave,
            serial_until: raw.serial_until.as_ref().and_then(|name| {
                if !raw.serial {
                    self.report(&name.span, "`serial_until` needs `serial`", "add `serial = true`");
                }
                self.resolve_name(
                    "phase",
                    name,
                    &Vec::from_iter(raw.phase.iter().map(|phase| phase.id())),
                )
            }),
            is_verbatim: raw.verbatim,
            merge: raw
                .merge
                .iter()
                .filter_map(|(key, merge)| self.resolve_merge(key, *merge, &defaults))
                .collect(),
            locks: raw
                .list_locks()
                .filter(|(key, _)| self.find_setting(key, &defaults).is_some())
                .map(|(key, lock)| (key.clone(), *lock))
                .collect(),
            layers: raw
                .layer
                .iter()
                .filter_map(|layer| self.resolve_layer(layer, &names, &defaults))
                .collect(),
            phases: self.resolve_phases(&raw, &names),
            planning: self.resolve_planning(&raw.plan.clone().unwrap_or_default(), &defaults),
            defaults,
            setting_names: raw.settings.into_keys().collect(),
            artifacts,
            projections,
            overlays,
        }
    }
}
