//! JSON Schemas, built on first use, with references kept inside the rule set.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use jsonschema::{PatternOptions, Retrieve, Uri, Validator};
use serde_json::Value;

use super::RuleSet;
use crate::diagnostic::{Finding, Source, Span};
use crate::text::data::{self, Format};

const BASE_URI: &str = "gatefold:///";

pub struct Schema {
    pub name: String,
    files: SchemaFiles,
    validator: OnceLock<Result<Validator, Box<Finding>>>,
}

#[derive(Clone)]
struct SchemaFiles(Arc<BTreeMap<String, Arc<Source>>>);

impl SchemaFiles {
    fn parse(&self, name: &str) -> Result<Value, Box<Finding>> {
        let source = &self.0[name];
        data::parse(Format::from_path(name), &source.text).map_err(|error| {
            Box::new(
                get_line_span(source, error.line)
                    .create_diagnostic(error.message, "fix the schema's syntax"),
            )
        })
    }
}

impl Retrieve for SchemaFiles {
    fn retrieve(
        &self,
        uri: &Uri<String>,
    ) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        let path = uri.path().decode().to_string_lossy();
        let name = path.trim_start_matches('/');
        // A schema with an `$id` of its own resolves its references against that.
        let by_id = || {
            self.0
                .keys()
                .find(|name| self.parse(name).is_ok_and(|schema| schema["$id"] == uri.as_str()))
        };
        let local = self
            .0
            .get_key_value(name)
            .map(|(name, _)| name)
            .filter(|_| uri.as_str().starts_with(BASE_URI));
        let name = local.or_else(by_id).ok_or("a `$ref` may name only a file in `schemas/`")?;
        Ok(self.parse(name).map_err(|diagnostic| diagnostic.message)?)
    }
}

fn get_line_span(source: &Arc<Source>, line: Option<usize>) -> Span {
    let mut lines = source.text.split_inclusive('\n');
    let start: usize = lines.by_ref().take(line.unwrap_or(1).saturating_sub(1)).map(str::len).sum();
    Span {
        source: source.clone(),
        range: start..start + lines.next().unwrap_or_default().trim_end().len(),
    }
}

impl Schema {
    /// `name` must be one of `files`.
    pub(super) fn new(name: &str, files: &Arc<BTreeMap<String, Arc<Source>>>) -> Self {
        Self { name: name.into(), files: SchemaFiles(files.clone()), validator: OnceLock::new() }
    }

    /// Whether `other` has the same name and the same files, and so the same validator.
    fn is_equivalent(&self, other: &Self) -> bool {
        let (own_files, other_files) = (self.files.0.values(), other.files.0.values());
        self.name == other.name
            && own_files
                .map(|source| (&source.path, &source.text))
                .eq(other_files.map(|source| (&source.path, &source.text)))
    }

    /// The schema with the files that it refers to, as a worker needs it.
    pub fn to_document(&self) -> Option<Value> {
        let schema = self.files.parse(&self.name).ok()?;
        let refers = self.files.0[&self.name].text.contains("$ref");
        Some(
            refers
                .then(|| self.create_options().dereference(&schema).ok())
                .flatten()
                .unwrap_or(schema),
        )
    }

    fn create_options(&self) -> jsonschema::ValidationOptions<'static> {
        let directory = crate::vfs::parent(&self.name);
        jsonschema::options()
            .with_retriever(self.files.clone())
            .with_base_uri(format!("{BASE_URI}{}", crate::vfs::join(directory, "_")))
            .should_validate_formats(true)
            .with_pattern_options(PatternOptions::regex())
    }

    pub fn get_validator(&self) -> Result<&Validator, Box<Finding>> {
        let build = || {
            self.create_options().build(&self.files.parse(&self.name)?).map_err(|error| {
                let source = &self.files.0[&self.name];
                let line = data::find_pointer_line(
                    Format::from_path(&self.name),
                    &source.text,
                    error.instance_path().as_str(),
                );
                Box::new(
                    get_line_span(source, line)
                        .create_diagnostic(format!("invalid schema: {error}"), "fix the schema"),
                )
            })
        };
        self.validator.get_or_init(build).as_ref().map_err(Clone::clone)
    }
}

impl RuleSet {
    /// Shares the modules and the schemas that `previous` has compiled, where they did not change.
    pub(crate) fn reuse_compiled(&mut self, previous: &Self) {
        self.runtime.reuse_modules(&previous.runtime);
        let old_artifacts = || previous.routes.iter().flat_map(|route| &route.artifacts);
        let artifacts = self.routes.iter_mut().flat_map(|route| &mut route.artifacts);
        for schema in artifacts.filter_map(|artifact| artifact.schema.as_mut()) {
            let mut old_schemas = old_artifacts().filter_map(|artifact| artifact.schema.as_ref());
            if let Some(old) = old_schemas.find(|old| old.is_equivalent(schema)) {
                *schema = old.clone();
            }
        }
    }
}
