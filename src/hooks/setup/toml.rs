//! Our server in Codex's `config.toml`. Comments, order and layout stay as they are.

use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::{MergeError, SERVER, list_server_arguments};
use crate::hooks::AgentProgram;

const SERVERS: &str = "mcp_servers";

fn parse_config(text: &str) -> Result<DocumentMut, MergeError> {
    text.parse().map_err(|error: toml_edit::TomlError| MergeError {
        predicate: format!("is not TOML: {}", error.message()),
        line: error.span().and_then(|span| Some(text.get(..span.start)?.matches('\n').count() + 1)),
    })
}

pub(crate) fn add_server(text: &str, program: AgentProgram) -> Result<String, MergeError> {
    let mut document = parse_config(text)?;
    if has_server(text) {
        return Ok(text.into());
    }
    let mut server = Table::new();
    server["command"] = value("gatefold");
    server["args"] = value(Array::from_iter(list_server_arguments(program)));
    // At the very end, so that no comment is parted from what it is about.
    let gap = if text.is_empty() {
        ""
    } else if text.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    let appended = format!("{text}{gap}[{SERVERS}.{SERVER}]\n{server}");
    if has_server(&appended) {
        return Ok(appended);
    }
    // An inline table cannot be added to from outside.
    let servers = document.get_mut(SERVERS).and_then(Item::as_inline_table_mut);
    let servers =
        servers.ok_or_else(|| MergeError::new(format!("has a `{SERVERS}` that is not a table")))?;
    servers.insert(SERVER, server.into_inline_table().into());
    Ok(document.to_string())
}

pub(crate) fn remove_server(text: &str, program: AgentProgram) -> Result<String, MergeError> {
    let mut document = parse_config(text)?;
    let is_ours = |entry: &Item| {
        let arguments = entry.get("args").and_then(Item::as_array);
        entry.as_table_like().is_some_and(|entry| entry.len() == 2)
            && entry.get("command").and_then(Item::as_str) == Some("gatefold")
            && arguments.is_some_and(|item| {
                item.iter().map(|word| word.as_str()).eq(list_server_arguments(program).map(Some))
            })
    };
    let servers = document.get_mut(SERVERS).and_then(Item::as_table_like_mut);
    let servers = servers.filter(|servers| servers.get(SERVER).is_some_and(is_ours));
    let Some(entry) = servers.and_then(|servers| servers.remove(SERVER)) else {
        return Ok(text.into());
    };
    // The parser gives the comments above a table to that table, and they are the person's.
    let above =
        entry.as_table().and_then(|table| table.decor().prefix()?.as_str()).unwrap_or_default();
    let comments =
        if above.trim().is_empty() { String::new() } else { format!("{}\n", above.trim_end()) };
    Ok(format!("{document}{comments}"))
}

pub(crate) fn has_server(text: &str) -> bool {
    parse_config(text)
        .is_ok_and(|document| document.get(SERVERS).and_then(|item| item.get(SERVER)).is_some())
}
