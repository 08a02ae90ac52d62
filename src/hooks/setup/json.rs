//! Our entries in a JSON settings file. Comments, order and layout stay as they are.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::{MergeError, SERVER, list_server_arguments};
use crate::hooks::AgentProgram;
use crate::hooks::shell::{Dialect, ShellEffect, list_effects};

const SERVERS: &str = "mcpServers";
const HOOKS: &str = "hooks";
/// Enough for an uncached query on a large project, and for waiting on its lock.
const TIMEOUT_SECONDS: u32 = 60;

fn parse_settings(text: &str) -> Result<(CstRootNode, CstObject), MergeError> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(text, &options).map_err(|error| MergeError {
        predicate: format!("is not JSON: {}", error.kind().to_string().to_lowercase()),
        line: Some(error.line_display()),
    })?;
    let object =
        root.object_value_or_create().ok_or_else(|| MergeError::new("is not a JSON object"))?;
    Ok((root, object))
}

fn get_or_create_object(parent: &CstObject, key: &str) -> Result<CstObject, MergeError> {
    parent
        .object_value_or_create(key)
        .ok_or_else(|| MergeError::new(format!("has a `{key}` that is not an object")))
}

fn to_cst_value(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => value.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(to_cst_value).collect()),
        Value::Object(map) => CstInputValue::Object(
            map.into_iter().map(|(key, value)| (key, to_cst_value(value))).collect(),
        ),
    }
}

/// Removes `key` if its value is empty and has no comment.
fn remove_if_empty(parent: &CstObject, key: &str) {
    let is_empty =
        |value: CstNode| value.to_string().chars().all(|c| "{}[]".contains(c) || c.is_whitespace());
    if let Some(property) = parent.get(key).filter(|item| item.value().is_some_and(is_empty)) {
        property.remove();
    }
}

/// Empty, if nothing is left.
fn serialize_unless_empty(root: &CstRootNode) -> String {
    let text = root.to_string();
    if text.split_whitespace().collect::<String>() == "{}" { String::new() } else { text }
}

fn create_server_entry(program: AgentProgram) -> Value {
    json!({ "command": "gatefold", "args": list_server_arguments(program) })
}

pub(crate) fn add_server(text: &str, program: AgentProgram) -> Result<String, MergeError> {
    let (root, object) = parse_settings(text)?;
    let servers = get_or_create_object(&object, SERVERS)?;
    if servers.get(SERVER).is_none() {
        servers.append(SERVER, to_cst_value(create_server_entry(program)));
    }
    Ok(root.to_string())
}

pub(crate) fn remove_server(text: &str, program: AgentProgram) -> Result<String, MergeError> {
    let (root, object) = parse_settings(text)?;
    let entry = object.object_value(SERVERS).and_then(|servers| servers.get(SERVER));
    let Some(entry) =
        entry.filter(|entry| entry.to_serde_value() == Some(create_server_entry(program)))
    else {
        return Ok(text.into());
    };
    entry.remove();
    remove_if_empty(&object, SERVERS);
    Ok(serialize_unless_empty(&root))
}

pub(crate) fn has_server(text: &str) -> bool {
    parse_settings(text).is_ok_and(|(_root, object)| {
        object.object_value(SERVERS).is_some_and(|item| item.get(SERVER).is_some())
    })
}

/// Returns the handlers that call our hook, in any form, each with its group.
fn find_handlers(groups: &CstArray) -> Vec<(CstObject, CstNode)> {
    let is_ours = |handler: &CstNode| {
        let handler = handler.to_serde_value().unwrap_or_default();
        let line = handler["command"].as_str().unwrap_or_default();
        let mut all = [Dialect::Posix, Dialect::PowerShell]
            .into_iter()
            .flat_map(|dialect| list_effects(line, "".as_ref(), dialect));
        all.any(|effect| matches!(effect, ShellEffect::Call(call) if call.arguments.iter().any(|word| word == "hook")))
    };
    let mut found = Vec::new();
    for group in groups.elements().iter().filter_map(CstNode::as_object) {
        let handlers = group.array_value(HOOKS).map(|list| list.elements()).unwrap_or_default();
        found.extend(handlers.into_iter().filter(is_ours).map(|handler| (group.clone(), handler)));
    }
    found
}

pub(crate) fn add_hooks(text: &str, program: AgentProgram) -> Result<String, MergeError> {
    let (root, object) = parse_settings(text)?;
    let (hooks, [_, before_tool, _]) =
        (get_or_create_object(&object, HOOKS)?, program.list_events());
    let command = format!("gatefold hook {}", program.name());
    let handler = match program {
        AgentProgram::Gemini => json!({
            "name": "gatefold", "type": "command", "command": command, "timeout": TIMEOUT_SECONDS * 1000,
        }),
        _ => json!({ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS }),
    };
    let tools: Vec<_> = program.list_tools().iter().map(|(name, _)| *name).collect();
    let matcher = format!("{}|mcp_+{SERVER}_.*", tools.join("|"));
    for event in program.list_events() {
        let groups = hooks.array_value_or_create(event);
        let groups =
            groups.ok_or_else(|| MergeError::new(format!("has a `{event}` that is not a list")))?;
        if find_handlers(&groups).is_empty() {
            groups.append(to_cst_value(match event == before_tool {
                true => json!({ "matcher": matcher, HOOKS: [handler] }),
                false => json!({ HOOKS: [handler] }),
            }));
        }
    }
    Ok(root.to_string())
}

pub(crate) fn remove_hooks(text: &str, program: AgentProgram) -> Result<String, MergeError> {
    let (root, object) = parse_settings(text)?;
    let Some(hooks) = object.object_value(HOOKS) else { return Ok(text.into()) };
    let mut has_removed = false;
    for event in program.list_events() {
        for (group, handler) in hooks.array_value(event).iter().flat_map(find_handlers) {
            has_removed = true;
            handler.remove();
            remove_if_empty(&group, HOOKS);
            if group.get(HOOKS).is_none() {
                group.remove();
            }
            remove_if_empty(&hooks, event);
        }
    }
    remove_if_empty(&object, HOOKS);
    Ok(if has_removed { serialize_unless_empty(&root) } else { text.into() })
}
