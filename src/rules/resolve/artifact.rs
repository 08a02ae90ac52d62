//! Resolving a route's artifacts, with their schemas and projections.

use std::sync::Arc;

use oxc_index::IndexVec;

use super::Resolver;
use crate::diagnostic::suggest_rename;
use crate::rules::syntax::raw::{self, SpannedString};
use crate::rules::{Artifact, ArtifactId, Part, PartKind, Projection, Schema};

/// Holds no file, so a path in it stands for a change set and matches nothing.
const CHANGES_DIRECTORY: &str = ".gatefold/changes";

impl Resolver<'_> {
    pub(super) fn resolve_artifact(
        &mut self,
        name: &SpannedString,
        raw: &raw::Artifact,
        variables: &[String],
        phase_ids: &[&str],
    ) -> Artifact {
        self.check_name(name, &name.span);
        if variables.contains(name) {
            self.report(
                &name.span,
                format!("`{}` is also a variable of the subject", name.value),
                "rename one",
            );
        }
        let changes =
            raw.changes.as_ref().and_then(|phase| self.resolve_name("phase", phase, phase_ids));
        let placeholder = SpannedString {
            value: format!("{CHANGES_DIRECTORY}/{}", name.value),
            span: name.span.clone(),
        };
        let path = raw.path.as_ref().unwrap_or(&placeholder);
        let globs = self.resolve_glob_set(path, &raw.exclude, raw.gitignore);
        let used = globs.pattern.variables();
        let is_subject_variable = |name: &str| {
            variables.iter().any(|known| known == name.trim_start_matches("previous."))
        };
        for unknown in used.iter().filter(|name| raw.list.is_none() && !is_subject_variable(name)) {
            let span = path
                .span
                .narrow_to_word(path, path.find(&format!("{{{unknown}")).map_or(0, |at| at + 1));
            let fix = suggest_rename(unknown, variables.iter().map(String::as_str));
            self.report(&span, format!("the subject has no variable `{unknown}`"), fix);
        }
        let parts = [
            (PartKind::Section, &raw.section),
            (PartKind::Key, &raw.key),
            (PartKind::Item, &raw.item),
        ];
        let mut parts = parts
            .into_iter()
            .filter_map(|(kind, name)| Some(Part { kind, name: name.as_ref()?.value.clone() }));
        let part = parts.next();
        let has_file_keys = raw.formal
            || raw.editable
            || raw.gitignore
            || raw.ignore_checkboxes
            || part.is_some()
            || [&raw.list, &raw.schema, &raw.template].iter().any(|key| key.is_some());
        let conflict = match () {
            () if raw.path.is_some() == raw.changes.is_some() => Some((
                "an artifact has either `path` or `changes`",
                "give it exactly one of the two",
            )),
            () if raw.changes.is_some() && has_file_keys => {
                Some(("`changes` takes no other key but `exclude`", "remove the other keys"))
            }
            () if globs.pattern.matches_directories => {
                Some(("an artifact is a file, not a directory", "end the path with `*` or `**`"))
            }
            () if raw.formal && raw.editable => {
                Some(("a formal artifact cannot be editable", "remove one of the two"))
            }
            () if parts.next().is_some() => {
                Some(("`section`, `key` and `item` exclude each other", "remove one"))
            }
            () if part.is_some() && globs.pattern.is_glob() => Some((
                "only a single file or a list can be narrowed",
                "remove `section`, `key` or `item`",
            )),
            () if raw.list.is_some() && globs.pattern.is_glob() => {
                Some(("the path of a list cannot contain `*`", "use a `{variable}`"))
            }
            () => None,
        };
        if let Some((message, fix)) = conflict {
            self.report(&name.span, message, fix);
        }
        Artifact {
            name: name.value.clone(),
            span: name.span.clone(),
            schema: raw.schema.as_ref().and_then(|name| self.resolve_schema(name)),
            optional: raw.optional || raw.changes.is_some(),
            ignores_checkboxes: raw.ignore_checkboxes,
            is_searchable: raw.searchable,
            changes,
            when: raw.when.as_ref().map(|text| self.resolve_script(text)),
            may_be_empty: raw.may_be_empty,
            may_be_binary: raw.may_be_binary,
            may_be_malformed: raw.may_be_malformed,
            template: raw.template.as_ref().map(|text| self.resolve_template(text)),
            editable: raw.editable,
            quotation_keys: raw.quotations.clone(),
            formal: raw.formal,
            list: raw.list.as_ref().map(|text| self.resolve_script(text)),
            part,
            is_collection: raw.is_collection(),
            is_per_subject: raw.changes.is_some()
                || variables.iter().all(|name| used.contains(&name.as_str())),
            refers_to_previous: used.iter().any(|name| name.starts_with("previous.")),
            projected_sections: Vec::new(),
            writers: Vec::new(),
            other_writers: Vec::new(),
            is_shared: false,
            contents: Default::default(),
            globs,
        }
    }

    fn resolve_schema(&mut self, name: &SpannedString) -> Option<Arc<Schema>> {
        let files = self.files;
        let known: Vec<&str> = files.schemas.keys().map(String::as_str).collect();
        self.resolve_name::<usize>("schema", name, &known)?;
        let new = || Arc::new(Schema::new(name, &files.schemas));
        Some(self.schemas.entry(name.value.clone()).or_insert_with(new).clone())
    }

    pub(super) fn resolve_projection(
        &mut self,
        raw: &raw::Projection,
        names: &[&str],
        artifacts: &mut IndexVec<ArtifactId, Artifact>,
    ) -> Option<Projection> {
        let index: ArtifactId = self.resolve_name("artifact", &raw.artifact, names)?;
        let target = &artifacts[index];
        if target.is_collection || target.formal || target.part.is_some() {
            self.report(
                &raw.artifact.span,
                "a projection needs one whole file that is not formal",
                "name another artifact",
            );
        }
        let pattern = target.pattern().clone();
        for artifact in artifacts.iter_mut().filter(|artifact| *artifact.pattern() == pattern) {
            artifact.projected_sections.extend(raw.section.clone());
        }
        Some(Projection {
            artifact: index,
            section: raw.section.clone(),
            run: self.resolve_script(&raw.run),
        })
    }
}
