//! Completion, mostly in text that does not parse.

use super::client::{CURSOR, apply_edit};
use super::{CHECK, Client, GROUP, MODULE, OVERLAY, PROMPT, ROUTE, SHARED_PROMPT, start_client};

const MAX_SHOWN_LABELS: usize = 12;

/// Returns the labels that start with what is typed. The first request finds the file as broken as
/// it is, with no earlier version to rely on.
fn list_labels(client: &mut Client, path: &str, old: &str, new: &str) -> Vec<String> {
    let items = client.call_at_cursor("completion", path, old, new);
    client.close_file(path);
    let typed = new
        .split(CURSOR)
        .next()
        .unwrap()
        .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
        .next()
        .unwrap();
    let labels = items.as_array().into_iter().flatten().map(|item| item["label"].as_str().unwrap());
    labels.filter(|label| label.starts_with(typed)).map(String::from).collect()
}

fn format_completions(edits: &[(&str, &str, &str)]) -> String {
    let mut client = start_client();
    let format_edit = |(path, old, new): &(&str, &str, &str)| {
        let mut labels = list_labels(&mut client, path, old, new);
        if labels.len() > MAX_SHOWN_LABELS {
            labels.splice(MAX_SHOWN_LABELS.., ["…".into()]);
        }
        format!("{}\n  [{}]\n", new.trim().replace('\n', " ⏎ "), labels.join(" "))
    };
    edits.iter().map(format_edit).collect()
}

#[test]
fn keys_and_values_come_from_the_schemas() {
    insta::assert_snapshot!(format_completions(&[
        (ROUTE, "each =", "se‸\neach ="),
        (ROUTE, "id = \"write\"", "id = \"write\"\nre‸"),
        (ROUTE, CHECK, "‸"),
        (ROUTE, "[[phase.gate]]", "[[phase.‸"),
        (ROUTE, "optional = true }", "may‸"),
        (ROUTE, CHECK, "severity = ‸"),
        (ROUTE, CHECK, "handoff = ‸"),
        (ROUTE, "# What the", "# ‸"),
        (GROUP, "back_to = \"write\"", "ba‸"),
        (OVERLAY, "\n", "\n[add_‸"),
        (OVERLAY, "\n", "\n[[add_gate.write]]\nch‸"),
        ("gatefold.toml", "[settings]", "[agents.default]\nti‸\n[settings]"),
    ]));
}

#[test]
fn references_come_from_the_rules() {
    insta::assert_snapshot!(format_completions(&[
        (ROUTE, r#"reads = ["brief"]"#, r#"reads = ["brief", "‸"#),
        (ROUTE, r#"reads = ["brief"]"#, "reads = [\n  \"brief\",\n  dr‸"),
        (ROUTE, CHECK, r#"back_to = "‸""#),
        (ROUTE, r#""prompts/draft.md""#, r#""‸"#),
        (ROUTE, r#""groups/review.toml""#, r#""‸""#),
        (GROUP, r#""verdict.json" }"#, r#""‸"#),
        (OVERLAY, r#""post""#, r#""‸"#),
        (OVERLAY, "\n", "\n[[add_gate.‸"),
        (OVERLAY, "\n", "\n[set_severity]\nwrite.‸"),
        ("gatefold.toml", "min_words = 3", "‸"),
    ]));
}

#[test]
fn scripts_complete_by_scope_and_type() {
    insta::assert_snapshot!(format_completions(&[
        (ROUTE, CHECK, "check = \"let count = 1; ‸"),
        (ROUTE, CHECK, "check = \"draft.w‸"),
        (ROUTE, CHECK, "check = 'draft.text.to_‸'"),
        (ROUTE, CHECK, "check = 'guides.fi‸"),
        (ROUTE, CHECK, "check = 'guides.all(|guide| guide.lines.so‸"),
        (ROUTE, CHECK, "check = '''\nfor line in draft.lines {\n  if line.text.sta‸\n'''"),
        (ROUTE, CHECK, r#"check = "draft.find(\"蜜蜂🐝\").len() > settings.‸"#),
        (ROUTE, CHECK, "check = 'phases.‸"),
        (ROUTE, CHECK, "check = 'phases[\"write\"].r‸"),
        (ROUTE, CHECK, "check = 'before.‸"),
        (ROUTE, CHECK, "check = 'style::‸"),
        (ROUTE, CHECK, "check = 'ov‸"),
        (ROUTE, CHECK, "check = 'rule_text(\"pro‸"),
        (ROUTE, CHECK, "check = 'draft.find(\"dr‸"),
        (GROUP, "verdict.data.result == \"pass\"'", "verdict.data.‸"),
        (MODULE, "line.chars > limit }", "li‸"),
        (MODULE, "line.chars > limit }", "`${line.ch‸"),
        (MODULE, "// Rules of style.", "// dr‸"),
    ]));
}

#[test]
fn templates_complete_inside_their_tags() {
    insta::assert_snapshot!(format_completions(&[
        (PROMPT, "Thank you.", "{{ ‸"),
        (PROMPT, "Thank you.", "{% if brief.s‸"),
        (PROMPT, "Thank you.", "{{ brief.text | up‸ }}"),
        (PROMPT, "Thank you.", "{% include \"pro‸"),
        (PROMPT, "Thank you.", "The br‸"),
        (SHARED_PROMPT, "Write", "{{ s‸"),
        (ROUTE, "{{ draft.words }} words\"", "{{ settings.‸"),
    ]));
}

#[test]
fn an_item_replaces_what_is_typed_and_adds_missing_quotes() {
    let mut client = start_client();
    let items = client.call_at_cursor("completion", ROUTE, r#"["guides"]"#, r#"["蜜🐝", gu‸]"#);
    let item = items.as_array().unwrap().iter().find(|item| item["label"] == "guides").unwrap();
    assert!(
        apply_edit(&client.get_text(ROUTE), &item["textEdit"]).contains(r#"["蜜🐝", "guides"]"#)
    );
    assert_eq!(
        item["documentation"]["value"],
        "Artifact `guides`: `guides/*.md`. In a script, a list of texts."
    );
}

#[test]
fn every_prefix_of_a_rule_file_gets_an_answer() {
    let mut client = start_client();
    for path in [GROUP, MODULE, PROMPT] {
        let text = client.project.read(path);
        for (offset, _) in text.char_indices().step_by(3) {
            // The client fails the test on an error response.
            let items = client.call_at_cursor(
                "completion",
                path,
                &text,
                &format!("{}蜂{CURSOR}", &text[..offset]),
            );
            assert!(items.is_array() || items.is_null());
        }
        client.edit_file(path, "", "");
    }
    assert_eq!(client.format_diagnostics(), "");
}
