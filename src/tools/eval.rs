//! Evaluates a script or a template against a real task, or a plain file.

use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::derive::load_outputs;
use crate::diagnostic::{Error, Finding, IoContext, Result, Source, Span, code};
use crate::engine::{Project, ReadValue};
use crate::rules::{Rule, RuleSet};
use crate::script::bindings::text::Text;
use crate::script::{self, Dynamic, Payload, PrintedLine, Runtime, Scope, Script, Template, Type};
use crate::vfs::Content;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Evaluation {
    /// Or the file.
    pub task: String,
    /// A text is represented by its string.
    pub value: Value,
    /// The value's type, in words.
    pub kind: String,
    /// What the script read.
    pub seen: Vec<ReadValue>,
    /// What an action with this script would write.
    pub writes: Vec<String>,
    pub removes: Vec<String>,
    /// What the script showed with `print` and `debug`.
    pub printed: Vec<PrintedLine>,
}

/// The name of the file that [`evaluate_on_file`] is given.
const FILE_VARIABLE: &str = "doc";

pub(crate) enum Expression {
    Script(Box<Script>),
    Template(Template),
}

impl Expression {
    pub(crate) fn new(text: &str, is_template: bool) -> Self {
        let span =
            Span::whole_file(&Arc::new(Source { path: "expression".into(), text: text.into() }));
        if is_template {
            Self::Template(Template::new(text.into(), span))
        } else {
            Self::Script(Script::new(text.into(), span).into())
        }
    }

    fn evaluate(&self, runtime: &Runtime, label: String, scope: Scope) -> Result<Evaluation> {
        let (result, printed) = script::capture_prints(|| match self {
            Self::Script(script) => runtime.eval_with_writes(script, scope),
            Self::Template(template) => Ok((runtime.render(template, scope)?.into(), Vec::new())),
        });
        let (value, staged) =
            result.map_err(|mut error| {
                error.message.extend(printed.iter().map(|line| {
                    format!("\nprinted at {}:{}: {}", line.path, line.line, line.text)
                }));
                error
            })?;
        let list_paths = |is_removal: bool| {
            let chosen =
                staged.iter().filter(|item| matches!(item.payload, Payload::Removal) == is_removal);
            chosen.map(|item| item.path.clone()).collect()
        };
        Ok(Evaluation {
            task: label,
            value: script::to_data(&value)
                .map_err(|cause| Error::refused(code::GATE_ERROR, cause, "end with a value"))?,
            kind: script::describe_type(&value).into(),
            seen: match self {
                Self::Script(script) => ReadValue::collect(runtime, script, scope),
                Self::Template(_) => Vec::new(),
            },
            writes: list_paths(false),
            removes: list_paths(true),
            printed,
        })
    }
}

/// Evaluates `expression` with the file as `doc`. The modules are those of `rules`, if there are any.
pub(crate) fn evaluate_on_file(
    rules: Option<&RuleSet>,
    path: &Path,
    expression: &Expression,
) -> Result<Evaluation> {
    let (name, bytes) =
        (path.display().to_string(), std::fs::read(path).with_io_context("read", path.display())?);
    let file = match Content::new(&name, &bytes) {
        Content { digest, document: Some(document) } => Text::file(document, digest.to_string()),
        Content { digest, .. } => Text::binary(&name, digest.to_string(), Some(bytes.into())),
    };
    let standalone = Runtime::new(Arc::default(), &[]);
    let runtime = rules.map_or(&standalone, |rules| &rules.runtime);
    if let Expression::Script(script) = expression {
        let diagnostics = runtime.validate_standalone(script, &Type::Text);
        if !diagnostics.is_empty() {
            return Err(Error::Invalid(diagnostics));
        }
    }
    expression.evaluate(runtime, name, &|name| match name {
        FILE_VARIABLE => Ok(Dynamic::from(file.clone())),
        _ => {
            let message = format!("`{name}` is not defined here");
            Err(Finding::new(code::GATE_ERROR, message, format!("the file is `{FILE_VARIABLE}`"))
                .into())
        }
    })
}

/// Evaluates `expression` in the scope of a gate of `task`, on the project's current files. Nothing is
/// written.
pub(crate) fn evaluate_on_task(
    project: &Project,
    task: &str,
    expression: &Expression,
    is_agent: bool,
) -> Result<Evaluation> {
    let rule = match expression {
        Expression::Script(script) => Rule::Script(script),
        Expression::Template(template) => Rule::Template(template),
    };
    project.read(|transaction| {
        let (task, rules) = (transaction.deriver.resolve_task(task)?, &project.rules());
        let (context, phase) =
            (transaction.deriver.create_context(&task.subject), task.get_phase(rules));
        let diagnostics = rules.validate_in_gate(context.route, phase, rule);
        if !diagnostics.is_empty() {
            return Err(Error::Invalid(diagnostics));
        }
        let scope = |name: &str| {
            let artifacts = if name == "before" {
                phase.writes.clone()
            } else {
                Vec::from_iter(context.route.find_artifact(name))
            };
            if is_agent && artifacts.into_iter().any(|artifact| context.has_hidden_file(artifact)) {
                let message = format!("`{name}` holds a hidden input, which no agent may read");
                Err(Finding::new(code::NOT_ALLOWED, message, "do the task from its visible inputs")
                    .into())
            } else if name == "before" {
                load_outputs(&context, task.phase)
            } else {
                context.resolve_name(name)
            }
        };
        expression.evaluate(&rules.runtime, task.format(rules), &scope)
    })
}
