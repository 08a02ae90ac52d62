//! The list of tools. Each is a type: its fields are the arguments, and their comments the schema's text.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{read_tools, write_tools};
use crate::diagnostic::{Error, Result};
use crate::engine::{Actor, Project};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ToolEffect {
    Reads,
    Writes,
    RunsCommands,
}

pub(crate) trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const ABOUT: &str;
    const EFFECT: ToolEffect;

    fn call(self, project: &Project, actor: &Actor) -> Result<Value>;
}

pub(crate) struct ToolSpec {
    pub name: &'static str,
    pub about: &'static str,
    pub effect: ToolEffect,
    pub schema: Map<String, Value>,
    pub call: fn(Map<String, Value>, &Project, &Actor) -> Result<Value>,
}

pub(crate) fn list_tools() -> Vec<ToolSpec> {
    vec![
        create_spec::<read_tools::Next>(),
        create_spec::<read_tools::Status>(),
        create_spec::<read_tools::Explain>(),
        create_spec::<write_tools::Start>(),
        create_spec::<write_tools::Open>(),
        create_spec::<read_tools::Read>(),
        create_spec::<write_tools::Write>(),
        create_spec::<write_tools::Complete>(),
        create_spec::<write_tools::Cancel>(),
        create_spec::<write_tools::Advance>(),
    ]
}

fn create_spec<T: Tool>() -> ToolSpec {
    ToolSpec {
        name: T::NAME,
        about: T::ABOUT,
        effect: T::EFFECT,
        schema: generate_schema::<T>(),
        call: call::<T>,
    }
}

fn call<T: Tool>(
    mut arguments: Map<String, Value>,
    project: &Project,
    actor: &Actor,
) -> Result<Value> {
    // Some models send `null` for whatever they leave out.
    arguments.retain(|_, value| !value.is_null());
    let tool: T = serde_json::from_value(arguments.into()).map_err(|error| {
        Error::usage(
            format!("bad arguments for `{}`: {error}", T::NAME),
            "follow the tool's input schema",
        )
    })?;
    tool.call(project, actor)
}

/// One plain type for each argument: not every model's API takes a list of types, or an unknown format.
fn generate_schema<T: Tool>() -> Map<String, Value> {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.meta_schema = None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    let mut schema = std::mem::take(schema.ensure_object());
    schema.shift_remove("title");
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in
        properties.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut)
    {
        property.retain(|key, _| key != "format" && key != "default");
        if let Some(first) = property.get("type").and_then(|types| types.get(0)).cloned() {
            property.insert("type".into(), first);
        }
    }
    schema
}
