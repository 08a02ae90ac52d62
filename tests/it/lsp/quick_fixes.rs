//! Each quick fix leaves rules with no diagnostic.

use super::client::apply_edit;
use super::{CHECK, GROUP, MODULE, OVERLAY, PROMPT, ROUTE, SHARED_PROMPT, start_client};

/// Makes each edit in turn, and applies quick fixes until there is none. Returns their titles.
fn apply_quick_fixes(edits: &[(&str, &str, &str)]) -> String {
    let (mut client, mut output) = (start_client(), String::new());
    for (path, old, new) in edits {
        client.edit_file(path, old, new);
        output += &format!("{}\n", new.replace('\n', " "));
        for _ in 0..5 {
            let actions = client.list_quick_fixes(path);
            let Some(action) = actions.get(0) else { break };
            output += &format!("  {}\n", action["title"].as_str().unwrap());
            let edit = &action["edit"]["changes"][client.to_uri(path)][0];
            client.set_text(path, &apply_edit(&client.get_text(path), edit));
        }
        assert_eq!(client.format_diagnostics(), "", "{output}");
        client.close_file(path);
    }
    output
}

#[test]
fn a_misspelt_name_is_replaced() {
    insta::assert_snapshot!(apply_quick_fixes(&[
        (ROUTE, "reads =", "raeds ="),
        (ROUTE, r#"reads = ["brief"]"#, r#"reads = ["breif"]"#),
        (ROUTE, "prompts/draft.md", "prompts/drafts.md"),
        (ROUTE, "groups/review.toml", "group/review.toml"),
        (ROUTE, CHECK, "check = 'drfat.prose.wrods > settings.min_wrods'"),
        (ROUTE, CHECK, r#"check = 'draft.words > rule_text("prompts/tones.md").len()'"#),
        (ROUTE, "style::find_long_lines", "stlye::find_long_line"),
        (ROUTE, "{{ draft.words }}", "{{ draft.wrods | stirng }}"),
        (GROUP, r#"result == "pass""#, r#"reslut == "pas""#),
        (GROUP, r#"back_to = "write""#, r#"back_to = "wirte""#),
        (MODULE, "is_long(line, limit))", "is_lnog(line, limit))"),
        (PROMPT, "prompts/tone.md", "prompts/tones.md"),
        (SHARED_PROMPT, "{{ settings.min_words }}", "${settings.min_words}"),
        ("gatefold.toml", "min_words", "min_wrods"),
        (OVERLAY, "post", "psot"),
        (OVERLAY, "\n", "\nsettings.min_wrods = 5\nset_prompt.wirte = 'Write.'\n"),
    ]));
}

#[test]
fn a_habit_gets_the_rhai_spelling() {
    let checks = [
        r#"check = 'draft.includes("蜜蜂🐝")'"#,
        r#"check = 'draft.text.lower().startswith("a")'"#,
        "check = 'draft.lines.length > draft.words()'",
        r#"check = 'draft.text.trim() != ""'"#,
        r#"check = 'draft.text != "a === b" and draft.words === 3'"#,
        "check = 'draft.sha256 != None && draft.is_blank == False'",
        "check = 'draft.sha256 is not None'",
        "check = 'not draft.is_blank'",
        "check = 'draft.lines.every(line => line.words > 0)'",
        "check = 'var count = draft.words; count > 3'",
        "check = 'draft.is_match(/a+/)'",
        r#"check = "draft.find('very')""#,
    ];
    insta::assert_snapshot!(apply_quick_fixes(&checks.map(|check| (ROUTE, CHECK, check))));
}

#[test]
fn no_fix_is_offered_where_it_would_be_a_guess() {
    let mut client = start_client();
    for (path, old, new) in [
        (ROUTE, CHECK, "check = 'draft.length > 3'"),
        (ROUTE, CHECK, "check = 'not draft.words > 3'"),
        (ROUTE, r#"subject_file = "draft""#, r#"subject_file = "drfat""#),
    ] {
        client.edit_file(GROUP, "", "");
        client.edit_file(path, old, new);
        assert_ne!(client.format_diagnostics(), "", "{new}");
        for path in [ROUTE, GROUP] {
            assert_eq!(client.list_quick_fixes(path), serde_json::json!([]), "{new}");
        }
    }
}

#[test]
fn one_fix_gives_a_test_that_can_fail() {
    let mut client = start_client();
    for (check, expected) in [
        (r#"draft.section("X") != null"#, r#"draft.section("X").exists"#),
        (r#"draft.field("X") is None"#, r#"draft.field("X").exists == false"#),
        (r#"draft.field("X") != ()"#, r#"draft.field("X").exists"#),
        ("draft.body == ()", "draft.body.exists == false"),
        ("draft.is_match(/x/i)", r##"draft.is_match(#"(?i)x"#)"##),
    ] {
        client.edit_file(ROUTE, CHECK, &format!("check = '{check}'"));
        let actions = client.list_quick_fixes(ROUTE);
        let edit = &actions[0]["edit"]["changes"][client.to_uri(ROUTE)][0];
        let text = apply_edit(&client.get_text(ROUTE), edit);
        assert!(text.contains(&format!("check = '{expected}'")), "{text}");
        client.close_file(ROUTE);
    }
}
