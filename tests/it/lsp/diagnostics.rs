//! Diagnostics, with their exact ranges.

use serde_json::json;

use super::{CHECK, Client, GROUP, MODULE, OVERLAY, PROMPT, ROUTE, SHARED_PROMPT, start_client};
use crate::support::TestProject;

/// Makes each edit in turn, and asserts that closing the file unsaved clears its diagnostics.
fn format_diagnostics(edits: &[(&str, &str, &str)]) -> String {
    let (mut client, mut output) = (start_client(), String::new());
    for (path, old, new) in edits {
        client.edit_file(path, old, new);
        output += &(client.format_diagnostics() + "\n");
        client.edit_file(path, "", "");
        assert_eq!(client.format_diagnostics(), "");
        client.close_file(path);
    }
    output
}

#[test]
fn toml_errors_have_exact_ranges() {
    insta::assert_snapshot!(format_diagnostics(&[
        (ROUTE, "reads =", "raeds ="),
        (ROUTE, r#"["brief"]"#, r#"["brief", "breif"]"#),
        (ROUTE, r#"id = "write""#, r#"id = "write"#),
        (ROUTE, "optional = true", "optional = 1"),
        (OVERLAY, "\n", "\n[remove_gate]\nwrite = [\"TOO_SHROT\"]"),
        ("gatefold.toml", "min_words", "min_wrods"),
        ("gatefold/schemas/verdict.json", "{ ", "{ , "),
    ]));
}

#[test]
fn errors_inside_strings_have_exact_ranges() {
    insta::assert_snapshot!(format_diagnostics(&[
        (ROUTE, CHECK, r#"check = "draft.prose.wrods > 3""#),
        (ROUTE, CHECK, r#"check = "draft.find(\"wrods\\n\u00e9\").len() > draft.wrods""#),
        (ROUTE, CHECK, "check = '''\nlet count = draft.words;\ncount > settings.min_wrods'''"),
        (ROUTE, CHECK, "check = \"\"\"draft.words > 1 && \\\n    drfat.words > 2\"\"\""),
        (ROUTE, CHECK, r#"check = 'draft.is_match("[a")'"#),
        (ROUTE, CHECK, "check = 'draft.exists'"),
        (ROUTE, "only {{ draft.words }}", "draft.wrods is {{ draft.wrods | upepr }}"),
        (GROUP, "> 0 && verdict.data.result", "> 0 && verdict.dtaa.result"),
        (
            OVERLAY,
            "\n",
            "\n[[add_gate.write]]\ncode = 'X'\ncheck = '<<outputs>>.len() > brief.wrods'"
        ),
    ]));
}

#[test]
fn errors_in_modules_and_prompts_are_in_their_own_files() {
    insta::assert_snapshot!(format_diagnostics(&[
        (MODULE, "line.chars", "text(line).chras"),
        (MODULE, "line.chars > limit", "line.chars > "),
        (MODULE, "fn find_long_lines", "fn find_longer_lines"),
        (PROMPT, "Thank you.", "The secret is {{ secret }}."),
        (PROMPT, "prompts/tone.md", "prompts/tones.md"),
        (PROMPT, "Thank you.", "{% if %}"),
        (SHARED_PROMPT, "min_words", "max_words"),
    ]));
}

#[test]
fn columns_count_utf16_units_and_line_ends_may_be_crlf() {
    let mut client = start_client();
    let check = r#"check = 'draft.find("蜜蜂🐝").len() > draft.wrods'"#;
    let text = client.project.read(ROUTE).replace(CHECK, check).replace('\n', "\r\n");
    let expected =
        json!({ "start": { "line": 23, "character": 42 }, "end": { "line": 23, "character": 47 } });
    client.set_text(ROUTE, &text);
    assert!(client.format_diagnostics().contains("draft.«wrods»'"));
    assert_eq!(client.diagnostics[ROUTE][0]["range"], expected);

    // The same holds for a file that is not open, and for a name that a URI escapes.
    client
        .project
        .write(ROUTE, text)
        .write("gatefold/rules/文 风.rhai", "fn f() {\r\n\"🐝\" + nope\r\n}");
    client.close_file(ROUTE);
    client.edit_file(MODULE, "", "");
    assert!(client.format_diagnostics().contains("rules/文 风.rhai: \"🐝\" + «nope»"));
    assert_eq!(client.diagnostics[ROUTE][0]["range"], expected);
}

#[test]
fn the_diagnostics_are_the_findings_of_check() {
    let project = TestProject::empty();
    project.run_ok("init --pack novel");
    let (mut client, module) = (Client::start(project), "gatefold/rules/lint.rhai");
    client.edit_file(module, "", "");
    assert_eq!(client.format_diagnostics(), "");
    // The second check reuses the compiled modules.
    client.edit_file(module, "fn list_rules(", "fn list_all_rules(");
    client.format_diagnostics();
    client.project.write(module, client.get_text(module));
    let findings = client.project.run_json("check", 2)["findings"].clone();
    let expected = Vec::from_iter(findings.as_array().unwrap().iter().map(|finding| {
        let message = format!(
            "{}\nfix: {}",
            finding["message"].as_str().unwrap(),
            finding["fix"].as_str().unwrap()
        );
        json!([finding["path"], finding["line"].as_u64().unwrap() - 1, message])
    }));
    let published = client.diagnostics.iter().flat_map(|(path, diagnostics)| {
        diagnostics
            .iter()
            .map(move |item| json!([path, item["range"]["start"]["line"], item["message"]]))
    });
    assert_eq!(Vec::from_iter(published), expected);
}

#[test]
fn a_change_on_disk_is_noticed_with_no_notification() {
    let mut client = start_client();
    client.edit_file(ROUTE, "", "");
    assert_eq!(client.format_diagnostics(), "");
    let module = client.project.read(MODULE);
    std::fs::remove_file(client.project.path(MODULE)).unwrap();
    while client.diagnostics[ROUTE].is_empty() {
        client.receive_message();
    }
    assert!(client.format_diagnostics().contains("«style»::find_long_lines"));
    client.project.write(MODULE, module);
    while !client.diagnostics[ROUTE].is_empty() {
        client.receive_message();
    }
}

#[test]
fn closing_the_last_file_clears_every_diagnostic() {
    let mut client = start_client();
    client.edit_file(MODULE, "fn find_long_lines", "fn find_longer_lines");
    assert!(client.format_diagnostics().starts_with("routes/post.toml"));
    client.close_file(MODULE);
    assert_eq!(client.format_diagnostics(), "");
}

#[test]
fn a_file_outside_any_project_is_ignored_until_there_is_one() {
    let mut client = Client::start(TestProject::empty());
    client.project.write("Cargo.toml", "[pack").write("gatefold/rules/a.rhai", "fn f( {");
    assert_eq!(client.call_at_cursor("completion", "Cargo.toml", "[pack", "[pack‸"), json!(null));
    client.edit_file("gatefold/rules/a.rhai", "", "");
    let untitled = json!({ "uri": "untitled:1", "languageId": "toml", "version": 1, "text": "=" });
    client.notify("textDocument/didOpen", json!({ "textDocument": untitled }));
    client.format_diagnostics();
    assert!(client.diagnostics.is_empty());

    client.project.write("gatefold.toml", "");
    client.notify("workspace/didChangeWatchedFiles", json!({ "changes": [] }));
    insta::assert_snapshot!(client.format_diagnostics());
}

#[test]
fn a_rule_set_needs_no_project_and_a_new_file_needs_no_save() {
    let mut client = Client::start(TestProject::empty());
    client.project.write("company/routes/r.toml", "[[phase]]\nid = 'p'\n");
    client.set_text("company/overlays/r.toml", "remove_phase = ['q']\n");
    client.set_text("company/tests/a.toml", "[[scenario]]\nname = 'a'\nnxet = 'p'\n");
    client.set_text("company/tests/a.rhai", "fn test_a() { asert(true) }\n");
    insta::assert_snapshot!(client.format_diagnostics());
}
