//! Resolving the layers of a route's settings, and the rules that merge them.

use serde_json::Value;

use super::Resolver;
use crate::diagnostic::{Finding, Span};
use crate::rules::settings::{Merge, Values, describe_type, validate_setting};
use crate::rules::syntax::raw::{self, SpannedString};
use crate::rules::{Layer, LayerSource};
use crate::text::data::{self, Format};

impl Resolver<'_> {
    pub(super) fn find_setting<'v>(
        &mut self,
        key: &SpannedString,
        defaults: &'v Values,
    ) -> Option<&'v Value> {
        self.resolve_name::<usize>(
            "setting",
            key,
            &defaults.keys().map(String::as_str).collect::<Vec<_>>(),
        )?;
        defaults.get(&key.value)
    }

    pub(super) fn resolve_merge(
        &mut self,
        key: &SpannedString,
        merge: Merge,
        defaults: &Values,
    ) -> Option<(String, Merge)> {
        let actual = describe_type(self.find_setting(key, defaults)?);
        let expected = match merge {
            Merge::Replace => actual,
            Merge::Union => "a list",
            Merge::Deep => "a table",
            Merge::Min | Merge::Max => "a number",
        };
        if expected != actual {
            self.report(
                &key.span,
                format!("this rule needs {expected}, and `{}` is {actual}", key.value),
                "choose another rule",
            );
        }
        Some((key.value.clone(), merge))
    }

    pub(super) fn resolve_layer(
        &mut self,
        raw: &raw::Layer,
        names: &[&str],
        defaults: &Values,
    ) -> Option<Layer> {
        let source = match (&raw.values, &raw.file, &raw.artifact) {
            (Some(script), None, None) => LayerSource::Script(self.resolve_script(script)),
            (None, Some(file), None) => LayerSource::Fixed(self.load_layer_file(file, defaults)?),
            (None, None, Some(name)) => {
                LayerSource::Artifact(self.resolve_name("artifact", name, names)?)
            }
            _ => {
                self.report(
                    &raw.id.span,
                    "a layer needs one of `values`, `file` and `artifact`",
                    "give exactly one",
                );
                return None;
            }
        };
        Some(Layer {
            id: raw.id.value.clone(),
            span: raw.id.span.clone(),
            priority: raw.priority,
            source,
        })
    }

    fn load_layer_file(&mut self, name: &SpannedString, defaults: &Values) -> Option<Values> {
        let library = &self.files.library;
        self.resolve_name::<usize>(
            "rule file",
            name,
            &library.keys().map(String::as_str).collect::<Vec<_>>(),
        )?;
        let (source, format) = (&library[&name.value], Format::from_path(name));
        let mut report = |line, message, fix| {
            self.diagnostics.push(Finding {
                excerpt: None,
                line,
                ..Span::file_start(source).create_diagnostic(message, fix)
            });
        };
        let parsed = data::parse(format, &source.text)
            .map_err(|error| report(error.line, error.message, "fix its syntax".to_owned()));
        let values = parsed.ok()?.as_object().cloned().unwrap_or_default();
        for (key, value) in &values {
            if let Some((message, fix)) = validate_setting(defaults, key, value) {
                report(
                    data::find_pointer_line(format, &source.text, &format!("/{key}")),
                    message,
                    fix.text,
                );
            }
        }
        Some(values)
    }
}
