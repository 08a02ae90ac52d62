//! Hover and go to definition.

use serde_json::Value;

use super::client::CURSOR;
use super::{Client, GROUP, MODULE, PROMPT, ROUTE, SHARED_PROMPT, start_client};

/// Each target is a path and a piece of its text, with the cursor.
fn format_answers(
    method: &str,
    targets: &[(&str, &str)],
    format_answer: fn(&Client, &Value) -> String,
) -> String {
    let mut client = start_client();
    let format_target = |(path, text): &(&str, &str)| {
        let answer = client.call_at_cursor(method, path, &text.replace(CURSOR, ""), text);
        format!(
            "{text}\n  {}\n",
            format_answer(&client, &answer).replace("\n\n", "\n").replace('\n', "\n  ")
        )
    };
    targets.iter().map(format_target).collect()
}

#[test]
fn hover_shows_documentation() {
    let targets = [
        (ROUTE, "hid‸den ="),
        (ROUTE, "[[phase.ga‸te]]"),
        (ROUTE, "writes = [\"dr‸aft"),
        (ROUTE, "draft.wo‸rds >="),
        (ROUTE, "sett‸ings.min_words"),
        (ROUTE, "settings.min‸_words"),
        (ROUTE, "sty‸le::"),
        (ROUTE, "style::find‸_long_lines"),
        (ROUTE, "only {{ ‸draft"),
        (ROUTE, "on‸ly {{"),
        (GROUP, "back_to = \"wri‸te"),
        (GROUP, "data.res‸ult"),
        (MODULE, "lines.fil‸ter"),
        (MODULE, "line.find‸ing"),
    ];
    insta::assert_snapshot!(format_answers("hover", &targets, |_, hover| {
        hover["contents"]["value"].as_str().unwrap_or("none").into()
    }));
}

#[test]
fn a_definition_is_found_across_files() {
    let targets = [
        (ROUTE, "reads = [\"bri‸ef"),
        (ROUTE, "check = \"dra‸ft"),
        (ROUTE, "settings.min‸_words"),
        (ROUTE, "sty‸le::"),
        (ROUTE, "style::find‸_long_lines"),
        (ROUTE, "prompts/‸draft.md"),
        (ROUTE, "groups/‸review.toml"),
        (GROUP, "schema = \"ver‸dict.json"),
        (GROUP, "back_to = \"wri‸te"),
        (GROUP, "&& ver‸dict"),
        (MODULE, "| is_‸long("),
        (PROMPT, "{{ bri‸ef"),
        (PROMPT, "prompts/to‸ne.md"),
        (SHARED_PROMPT, "min_‸words"),
        ("gatefold.toml", "min_‸words"),
    ];
    insta::assert_snapshot!(format_answers("definition", &targets, |client, locations| {
        let locations = locations.as_array().unwrap().iter();
        Vec::from_iter(locations.map(|location| client.format_location(location))).join("\n")
    }));
}
