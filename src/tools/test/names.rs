//! Resolves a step's short names: a phase id to its task, and an artifact name to its files.

use std::sync::Arc;

use crate::derive::{Deriver, Subject, TaskId, render_template};
use crate::diagnostic::{Error, Finding, Result, Span, suggest_name};
use crate::rules::RuleSet;
use crate::rules::syntax::raw::SpannedString;
use crate::vfs::{Overlay, ProjectPath, View};

pub(crate) struct NameResolver {
    rules: Arc<RuleSet>,
    pub subject: Option<Subject>,
}

pub(crate) fn create_error(
    location: &Span,
    message: impl Into<String>,
    fix: impl Into<String>,
) -> Error {
    Error::Invalid(vec![location.create_diagnostic(message, fix)])
}

fn locate_error(error: Error, location: &Span) -> Error {
    let location = |finding: Finding| location.create_diagnostic(finding.message, finding.fix);
    Error::Invalid(error.into_findings().into_iter().map(location).collect())
}

impl NameResolver {
    pub(crate) fn new(rules: Arc<RuleSet>, subject: Option<&SpannedString>) -> Result<Self> {
        let deriver = Deriver::new(&rules, Arc::new(Overlay::empty()), None);
        let parse = |id: &SpannedString| {
            deriver.rules.parse_subject(id).map_err(|error| locate_error(error, &id.span))
        };
        let subject = subject.filter(|id| !id.is_empty()).map(parse).transpose()?;
        Ok(Self { rules: rules.clone(), subject })
    }

    pub(crate) fn subject_id(&self) -> Option<String> {
        let subject = self.subject.as_ref()?;
        Some(self.rules.routes[subject.route].format_subject_id(&subject.name))
    }

    pub(crate) fn resolve_task(&self, name: &str, location: &Span) -> Result<TaskId> {
        let id = match self.subject_id() {
            Some(subject) if !name.contains('/') => format!("{subject}/{name}"),
            None if !name.contains('/') => {
                let fix = "write `ROUTE/SUBJECT/PHASE`, or add `subject = \"ROUTE/SUBJECT\"`";
                return Err(create_error(location, format!("`{name}` is not a task"), fix));
            }
            _ => name.into(),
        };
        let deriver = Deriver::new(&self.rules, Arc::new(Overlay::empty()), None);
        deriver.rules.parse_task(&id).map_err(|error| locate_error(error, location))
    }

    pub(crate) fn resolve_task_id(&self, name: &str, location: &Span) -> Result<String> {
        Ok(self.resolve_task(name, location)?.format(&self.rules))
    }

    /// An artifact's files in `view`, or the one path.
    pub(crate) fn resolve_files(
        &self,
        name: &str,
        location: &Span,
        view: Arc<dyn View>,
    ) -> Result<Vec<ProjectPath>> {
        let deriver = Deriver::new(&self.rules, view, None);
        let context = self.subject.as_ref().map(|subject| deriver.create_context(subject));
        if let Some((context, index)) =
            context.as_ref().and_then(|c| Some((c, c.route.find_artifact(name)?)))
        {
            let files = context.get_files(index)?;
            return Ok(files.members.iter().map(|member| member.path.clone()).collect());
        }
        // A mistyped name would make `missing` hold for ever.
        if !name.contains(['.', '/']) && !deriver.view.exists(name) {
            let known = context.iter().flat_map(|context| &context.route.artifacts);
            let suggestion = suggest_name(name, known.map(|artifact| artifact.name.as_str()));
            let message = format!("`{name}` is not an artifact of this step's subject");
            return Err(create_error(
                location,
                message,
                format!("{suggestion} (a path is `./{name}`)"),
            ));
        }
        let path = ProjectPath::new(name);
        Ok(vec![path.map_err(|cause| create_error(location, cause, "name a file in the project"))?])
    }

    /// What a workspace starts the artifact with.
    pub(crate) fn render_template(&self, name: &SpannedString) -> Result<String> {
        let deriver = Deriver::new(&self.rules, Arc::new(Overlay::empty()), None);
        let context = self.subject.as_ref().map(|subject| deriver.create_context(subject));
        let text = context.and_then(|context| {
            render_template(&context, context.route.find_artifact(name)?).transpose()
        });
        let message = format!("`{}` is not an artifact with a template", name.value);
        text.transpose()?.ok_or_else(|| create_error(&name.span, message, "give it a `template`"))
    }

    pub(crate) fn resolve_file(
        &self,
        name: &SpannedString,
        view: Arc<dyn View>,
    ) -> Result<ProjectPath> {
        let paths = self.resolve_files(name, &name.span, view)?;
        <[ProjectPath; 1]>::try_from(paths).map(|[path]| path).map_err(|paths| {
            let message = format!("`{}` matches {} files here", name.value, paths.len());
            create_error(&name.span, message, "name one by its path")
        })
    }
}
