//! The form in which a model returns a task's outputs, and the files that its answer stands for.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::engine::{Opened, PackageOutput};
use crate::runner::attempt::ReturnedFile;
use crate::runner::reply::{find_chatter, to_file_content};
use crate::text::data::{self, Format};
use crate::vfs::{Glob, ProjectPath};

pub(super) struct AnswerFormat<'a> {
    slots: Vec<Slot<'a>>,
    /// The answer is the one output itself, not an object of outputs.
    is_bare: bool,
}

struct Slot<'a> {
    /// The artifact's name where possible, so that a phase's schema is the same for every subject.
    key: &'a str,
    output: &'a PackageOutput,
    /// `None` if the content is returned as text.
    schema: Option<&'a Value>,
}

/// Makes the references in `schema` relative to its location in a larger one.
fn rebase_references(schema: &mut Value, pointer: &str) {
    match schema {
        Value::Object(fields) => {
            if let Some(Value::String(reference)) = fields.get_mut("$ref")
                && reference.starts_with('#')
            {
                reference.insert_str(1, pointer);
            }
            fields.values_mut().for_each(|value| rebase_references(value, pointer));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rebase_references(item, pointer)),
        _ => {}
    }
}

fn serialize_data(path: &str, mut value: Value) -> Result<String, String> {
    fn remove_nulls(value: &mut Value) {
        value
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|_, field| !field.is_null()));
        match value {
            Value::Object(fields) => fields.values_mut().for_each(remove_nulls),
            Value::Array(items) => items.iter_mut().for_each(remove_nulls),
            _ => {}
        }
    }
    // TOML has no null, and omits the key instead.
    if Format::from_path(path) == Format::Toml {
        remove_nulls(&mut value);
    }
    data::serialize(Format::from_path(path), &value)
}

/// Parses the JSON object in `answer`, which may be in a code fence. In YAML, what looks like a remark
/// around an object is data.
fn parse_object(answer: &str, allows_remarks: bool) -> Result<Value, String> {
    let text = to_file_content("answer.json", answer);
    let is_remark = |text: &str| {
        allows_remarks && !text.contains(['[', ']']) && text.trim().lines().count() <= 1
    };
    let range = text.find('{').zip(text.rfind('}')).filter(|(start, end)| {
        start < end && is_remark(&text[..*start]) && is_remark(&text[end + 1..])
    });
    data::parse(Format::Json, range.map_or(&text, |(start, end)| &text[start..=end]))
        .map_err(|error| format!("it is not JSON: {error}"))
}

impl Slot<'_> {
    fn build_content_schema(&self, pointer: &str) -> Value {
        let mut schema = self.schema.cloned().unwrap_or_else(|| json!({ "type": "string" }));
        schema.as_object_mut().map(|fields| ["$schema", "$id"].map(|key| fields.shift_remove(key)));
        rebase_references(&mut schema, pointer);
        schema
    }

    fn build_schema(&self) -> Value {
        let pointer = format!("/properties/{}", self.key.replace('~', "~0").replace('/', "~1"));
        if !self.output.is_pattern {
            return self.build_content_schema(&pointer);
        }
        let content =
            self.build_content_schema(&format!("{pointer}/items/properties/content/anyOf/0"));
        let properties = json!({ "path": { "type": "string" }, "content": { "anyOf": [content, { "type": "null" }] } });
        json!({ "type": "array", "items": { "type": "object", "properties": properties, "required": ["path", "content"] } })
    }

    fn describe(&self) -> String {
        let (Self { key, output: PackageOutput { path, required, .. }, .. }, presence) = (
            self,
            if self.output.required {
                ""
            } else {
                "; it is optional, and omitting the key leaves it as it is"
            },
        );
        let content = if self.schema.is_some() {
            "data, as JSON under its schema"
        } else {
            "whole text, as a string"
        };
        match self.output.is_pattern {
            false => format!("- \"{key}\": for `{path}`, its {content}{presence}\n"),
            true => format!(
                "- \"{key}\": a list of {{\"path\", \"content\"}} for the files like `{path}` that you add or change{}. The content is a file's {content}; null removes the file\n",
                if *required { "" } else { ", if any" }
            ),
        }
    }

    fn convert_content(&self, path: &str, content: &Value) -> Result<ReturnedFile, String> {
        let text = match content {
            Value::Null => None,
            Value::String(text) if self.schema.is_none_or(|schema| schema["type"] != "string") => {
                if let Some(line) =
                    find_chatter(text).filter(|_| Format::from_path(path) == Format::FrontMatter)
                {
                    return Err(format!("the line \"{line}\" is no part of `{path}`"));
                }
                Some(to_file_content(path, text))
            }
            value => Some(serialize_data(path, value.clone()).map_err(|cause| {
                format!("the content for `{path}` cannot be saved as data: {cause}")
            })?),
        };
        Ok((path.into(), text))
    }

    fn list_files(&self, value: &Value) -> Result<Vec<ReturnedFile>, String> {
        let (key, pattern) = (self.key, &self.output.path);
        if !self.output.is_pattern {
            return Ok(vec![self.convert_content(pattern, value)?]);
        }
        let convert_entry = |entry: &Value| {
            let path = entry["path"].as_str().and_then(|path| ProjectPath::new(path).ok());
            let path = path.filter(|path| {
                !path.contains(['*', '{'])
                    && Glob::parse(pattern).is_ok_and(|glob| glob.capture(path, true).is_some())
            });
            let path = path.ok_or_else(|| {
                format!(
                    "the path {} under \"{key}\" is not a file name that matches `{pattern}`",
                    entry["path"]
                )
            })?;
            self.convert_content(
                &path,
                entry.get("content").ok_or_else(|| format!("`{path}` has no \"content\""))?,
            )
        };
        value
            .as_array()
            .ok_or_else(|| format!("\"{key}\" is not a list"))?
            .iter()
            .map(convert_entry)
            .collect()
    }
}

impl<'a> AnswerFormat<'a> {
    pub(super) fn new(opened: &'a Opened) -> Self {
        let package = &opened.package;
        // With `reply`, the other outputs matter only if they are required.
        let is_asked_for = |output: &&PackageOutput| {
            output.required || package.reply.as_ref().is_none_or(|path| *path == output.path)
        };
        let outputs = Vec::from_iter(package.outputs.iter().filter(is_asked_for));
        let create_slot = |&output: &&'a PackageOutput| {
            let is_data = match Format::from_path(&output.path) {
                Format::Json => true,
                Format::FrontMatter => false,
                // A round trip through JSON would lose the file's comments.
                Format::Toml | Format::Yaml => {
                    opened.read_outputs(output).iter().all(|(_, text)| !text.contains('#'))
                }
            };
            let is_unique =
                outputs.iter().filter(|other| other.artifact == output.artifact).count() == 1;
            Slot {
                key: if is_unique { &output.artifact } else { &output.path },
                output,
                schema: output.schema.as_ref().filter(|_| is_data && output.part.is_none()),
            }
        };
        let slots = Vec::from_iter(outputs.iter().map(create_slot));
        let is_bare = match &slots[..] {
            [] => true,
            // Providers require an object at the top of a schema.
            [Slot { output, schema, .. }] => {
                !output.is_pattern
                    && (output.required || package.reply.is_some())
                    && schema.is_none_or(|schema| schema["type"] == "object")
            }
            _ => false,
        };
        Self { slots, is_bare }
    }

    /// Returns `None` if the answer is plain text.
    pub(super) fn build_schema(&self) -> Option<Value> {
        if self.is_bare {
            return self
                .slots
                .first()
                .filter(|slot| slot.schema.is_some())
                .map(|slot| slot.build_content_schema(""));
        }
        let properties: Map<_, _> =
            self.slots.iter().map(|slot| (slot.key.into(), slot.build_schema())).collect();
        let required = Vec::from_iter(
            self.slots.iter().filter(|slot| slot.output.required).map(|slot| slot.key),
        );
        Some(
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false }),
        )
    }

    pub(super) fn describe(&self) -> String {
        match (&self.slots[..], self.is_bare) {
            ([], _) => "This task changes no file. Answer in one line.".into(),
            ([Slot { output, schema: Some(_), .. }], true) => format!(
                "Answer with the data for `{}`, as one JSON object and nothing else.",
                output.path
            ),
            ([Slot { output, .. }], true) => {
                format!(
                    "Your answer is saved as `{}`. Send the whole of it, with no greeting, comment or enclosing code fence.",
                    output.path
                )
            }
            (slots, _) => format!(
                "Answer with one JSON object and nothing else. Its keys are:\n\n{}",
                String::from_iter(slots.iter().map(Slot::describe))
            ),
        }
    }

    /// The error says what is wrong with `answer`.
    pub(super) fn list_files(&self, answer: &str) -> Result<Vec<ReturnedFile>, String> {
        match (&self.slots[..], self.is_bare) {
            ([], _) => Ok(Vec::new()),
            (_, _) if answer.trim().is_empty() => Err("it is empty".into()),
            // What is not JSON may be in the file's own format, which the gates then check.
            ([slot], true) => slot.list_files(
                &slot
                    .schema
                    .and_then(|_| {
                        parse_object(answer, Format::from_path(&slot.output.path) == Format::Json)
                            .ok()
                    })
                    .unwrap_or_else(|| answer.into()),
            ),
            (slots, _) => {
                let Value::Object(fields) = parse_object(answer, true)? else {
                    return Err("it is not a JSON object".into());
                };
                if let Some(key) =
                    fields.keys().find(|key| slots.iter().all(|slot| slot.key != *key))
                {
                    return Err(format!("it has the key \"{key}\", which is no output"));
                }
                let mut files = Vec::new();
                for slot @ Slot { key, output, .. } in slots {
                    let is_omitted = |value: &&Value| {
                        value.is_null()
                            || (**value == "" && !output.required && !output.may_be_empty)
                    };
                    match fields.get(*key).filter(|value| !is_omitted(value)) {
                        Some(value) => files.extend(slot.list_files(value)?),
                        None if output.required => {
                            return Err(format!("it lacks the key \"{key}\""));
                        }
                        None => {}
                    }
                }
                let mut paths = HashSet::new();
                match files.iter().find(|(path, _)| !paths.insert(path.clone())) {
                    Some((path, _)) => Err(format!("it has `{path}` twice")),
                    None => Ok(files),
                }
            }
        }
    }
}
