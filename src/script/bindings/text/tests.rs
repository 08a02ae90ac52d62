use std::sync::Arc;

use rhai::{Engine, Scope};

use super::Text;
use crate::text::Document;

pub(crate) fn create_file(path: &str, text: &str) -> Text {
    Text::file(Arc::new(Document::new(path, text.to_owned())), "hash".to_owned())
}

/// What a script yields, as a template string shows it, with the text as the constant `t`.
pub(crate) fn evaluate_script(text: &Text, script: &str) -> String {
    let mut engine = Engine::new();
    engine.set_max_expr_depths(0, 0);
    super::register(&mut engine);
    let mut scope = Scope::new();
    scope.push_constant("t", text.clone());
    let script = format!(
        "fn at_lines(list) {{ list.map(|x| `${{x.line}}:${{x}}`).join(\"|\") }} `${{{script}}}`"
    );
    match engine.eval_with_scope(&mut scope, &script) {
        Ok(shown) => shown,
        Err(error) => match error.unwrap_inner() {
            rhai::EvalAltResult::ErrorRuntime(thrown, _) => format!("throws {thrown}"),
            other => panic!("{script}: {other}"),
        },
    }
}

#[track_caller]
fn check_cases(text: Text, cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        assert_eq!(evaluate_script(&text, script), *expected, "{script}");
    }
}

#[test]
fn a_file_has_the_common_properties() {
    let text = create_file("drafts/第1章.v2.md", "---\nn: 1\n---\nHello 世界\n");
    check_cases(
        text.with_variables(vec![("id".into(), "7".into())]),
        &[
            (
                "[t.name, t.stem, t.vars.id, t.sha256]",
                r#"["第1章.v2.md", "第1章.v2", "7", "hash"]"#,
            ),
            ("[t.words, t.chars, t.data.n, t.body.line, t.last_line]", "[3, 22, 1, 4, 4]"),
            (
                r#"[t.body == "Hello 世界\n", "x" != t, t.body == t.body, t.is_blank]"#,
                "[true, true, true, false]",
            ),
            (r#""<" + t.prose + ">""#, "<Hello 世界>"),
            (
                r#"t.body.finding("m", "f")"#,
                r#"#{"fix": "f", "line": 4, "message": "m", "path": "drafts/第1章.v2.md"}"#,
            ),
            (r#"text("a").finding("m")"#, r#"#{"message": "m"}"#),
            ("t.title", "throws only a section has `title`"),
            ("[t == (), t != ()]", "[false, true]"),
            ("t == 1", "throws expected text, found `i64`"),
        ],
    );
}

#[test]
fn missing_is_empty_and_opaque_throws() {
    check_cases(
        Text::missing("a.json"),
        &[
            (
                r#"[t.exists, t.body.exists, t.prose.exists, t.section("a").exists, t.at("a").exists]"#,
                "[false, false, false, false, false]",
            ),
            (
                r#"[t.text, t.words, t.sha256, t.lines, t.sentences, t.search("^")]"#,
                r#"["", 0, (), [], [], []]"#,
            ),
            (r#"t.finding("m")"#, r#"#{"message": "m", "path": "a.json"}"#),
            ("t.data", "throws `a.json` is missing, so it has no data"),
        ],
    );
    let opaque = Text::opaque("a.png", Some("hash".into()), "not text".into());
    assert_eq!(evaluate_script(&opaque, "[t.exists, t.sha256]"), r#"[true, "hash"]"#);
    for script in [
        "t.text",
        "t.words",
        "t.data",
        "t.items",
        "t.source",
        r#"t.section("a")"#,
        r#"t.find("a")"#,
    ] {
        assert_eq!(evaluate_script(&opaque, script), "throws not text", "{script}");
    }
    assert_eq!(opaque.get_section("a").as_str(), Err("not text".into()));
}

#[test]
fn a_key_has_its_data_and_line() {
    check_cases(
        create_file("a.yaml", "n: 1\nscenes:\n  - id: a\n  - id: b\n"),
        &[
            (r#"t.at("scenes.1")"#, r#"{"id":"b"}"#),
            (r#"let id = t.at("scenes").at("1.id"); [id.data, id.line]"#, r#"["b", 4]"#),
            (r#"[t.at("x").exists, t.at("n").sha256 == sha256("1")]"#, "[false, true]"),
        ],
    );
    check_cases(
        create_file("a.json", "{\n,"),
        &[(r#"t.at("a").data"#, "throws `a.json` does not parse at line 2: key must be a string")],
    );
}

#[test]
fn sections_and_fields_are_found_as_typed() {
    let text = "# T\n## 1. 📋 状态（更新）\n- **Mode：** full <!-- or instant -->\nmode: instant\n### In\n## End\n";
    check_cases(
        create_file("a.md", text),
        &[
            (
                "t.sections.map(|s| `${s.line}:${s.level}:${s.title}`).join(\"|\")",
                "1:1:T|2:2:1. 📋 状态（更新）|5:3:In|6:2:End",
            ),
            (r#"at_lines(t.section(["Status", "状态"]).fields("MODE"))"#, "3:full|4:instant"),
            (
                r#"let f = t.section("状态").field("x"); [f.exists, f.line, f.text]"#,
                r#"[false, 2, ""]"#,
            ),
            (r#"t.section("end").heading"#, "## End"),
        ],
    );
}

#[test]
fn boxes_count_whatever_the_bullet() {
    let text = "- [x] a\n1. [ ] b\n+ [ ] c\n  - [ ] d\n```\n- [ ] e\n```\n<!--\n- [ ] f\n-->";
    check_cases(
        create_file("a.md", text),
        &[
            ("at_lines(t.boxes)", "1:a|2:b|3:c|4:d"),
            (
                "t.boxes.map(|b| [b.checked, b.depth])",
                "[[true, 0], [false, 0], [false, 0], [false, 1]]",
            ),
            (
                "t.lines.filter(|l| l.in_code || l.in_comment).map(|l| l.line)",
                "[5, 6, 7, 8, 9, 10]",
            ),
        ],
    );
    check_cases(
        create_file("a.md", "•［Ｘ］甲\n－【 】乙\n　　1、[-] 丙\n续\n- [x](link)\n- [ ]\n（2）丁"),
        &[
            ("at_lines(t.items)", "1:甲|2:乙|3:丙续|5:[x](link)|6:|7:丁"),
            ("t.items.map(|i| i.checked)", "[true, false, false, (), false, ()]"),
        ],
    );
}

#[test]
fn table_rows_are_records() {
    check_cases(
        create_file(
            "a.md",
            "Scores:\n| **Name** | 得分 |\n|:--|--:|\n| a \\| b | **15** |\n| c |\n\n｜x｜\n｜－｜\n｜1｜",
        ),
        &[
            ("t.tables.map(|table| table.header)", r#"[["Name", "得分"], ["x"]]"#),
            ("t.tables[0].rows.map(|row| row.cells)", r#"[["a | b", "15"], ["c", ""]]"#),
            ("t.tables[1].rows[0].record", r#"#{"x": "1"}"#),
            (r#"at_lines(t.tables[0].rows.map(|row| row.field(["score", "得分"])))"#, "4:15|5:"),
        ],
    );
}

#[test]
fn parts_of_prose_map_to_their_source_lines() {
    let text = "---\na: 1\n---\n# 题\n\n<!-- x\n--> One *two*.\n   We **delve\n   into** it.\n\n他走\n了。好。\n";
    check_cases(
        create_file("a.md", text),
        &[
            ("at_lines(t.paragraphs)", "7:One *two*. We **delve into** it.|11:他走了。好。"),
            ("at_lines(t.sentences)", "7:One two.|8:We delve into it.|11:他走了。|12:好。"),
            (
                r#"let h = t.prose.find(["we delve into"])[0]; [h.phrase, h.line, h.last_line]"#,
                r#"["we delve into", 8, 9]"#,
            ),
            (
                r#"let h = t.prose.search("走了")[0]; [h.offset, h.end, t.slice(h.offset, h.end), h.source]"#,
                "[70, 73, 走\n了, 走\n了]",
            ),
            ("t.slice_lines(11, 11)", "他走\n"),
            (r#"text("A a 好").frequencies"#, r#"#{"a": 2, "好": 1}"#),
            (r#"at_lines(shared_runs(t, ["x", "So we delve into it"], 3))"#, "8:We delve into it"),
            (r#"[overlap(t, t), similarity(t, "none")]"#, "[1.0, 0.0]"),
        ],
    );
}

#[test]
fn regexes_split_around_fenced_code() {
    check_cases(
        create_file("a.md", "intro\n### A\n```\n### 否\n```\n### B\n"),
        &[
            (
                r#"t.without_code.split_at("^### (?<n>.+)$").map(|p| [p.line, p.heading.exists, p.group("n"), p.body.is_blank, p.body.source.is_blank])"#,
                "[[1, false, , false, false], [2, true, A, true, false], [6, true, B, true, true]]",
            ),
            (r#"t.split_at("^###").join("") == t && t.chunks(7).join("") == t"#, "true"),
            (r#"t.search("(A)|(B)").map(|h| h.groups)"#, r#"[["A", "A", ""], ["B", "", "B"]]"#),
            (r#"t.search("(")"#, "throws the regex `(` is not valid: unclosed group"),
            (r#"t.search("A")[0].group(1)"#, "throws the regex `A` has no group `1`"),
        ],
    );
}

#[test]
fn strings_have_helpers() {
    check_cases(
        create_file("a.md", " Ａb\nc "),
        &[
            (
                r#"[t.trimmed, t.text.trimmed, " a".trimmed(), fold(t)]"#,
                r#"["Ａb\nc", "Ａb\nc", "a", "ab c"]"#,
            ),
            (
                r#"[t.is_match("^c"), "a1".captures("\\d"), "a".captures("b"), "ab".replace_regex("(a)", "$1$1")]"#,
                r#"[false, ["1"], [], "aab"]"#,
            ),
            (
                r#"to_json(#{ b: [text("x"), ()], a: 1.5 })"#,
                "{\n  \"a\": 1.5,\n  \"b\": [\n    \"x\",\n    null\n  ]\n}\n",
            ),
            (r#"docx(t, #{ title: t, author: () }).extract(0, 2).as_string()"#, "PK"),
            (
                r#"docx(t, #{ chapter_level: "1" })"#,
                r#"throws the options of `docx` are not valid: invalid type: string "1", expected usize"#,
            ),
            (
                r#"epub(t, #{ title: t }).extract(30, 28).as_string()"#,
                "mimetypeapplication/epub+zip",
            ),
            (
                r#"docx(t, #{ format: "draft" })"#,
                "throws the options of `docx` are not valid: unknown variant `draft`, expected `reading` or `manuscript`",
            ),
            (
                r#"docx(t, #{ contact: 1 })"#,
                "throws the options of `docx` are not valid: `contact` must be a string or a list of strings",
            ),
            (
                r#"epub(t, #{ language: "Chinese" })"#,
                "throws `epub` failed: `language` is `Chinese`, expected a language tag such as `en`, `en-GB` or `zh-TW`",
            ),
            (r#"sha256("").sub_string(0, 8)"#, "e3b0c442"),
            (r#"with_section("", "A", "b")"#, "## A\n\nb\n"),
        ],
    );
}

#[test]
fn the_manual_lists_exactly_the_registered_text_functions() {
    use std::collections::BTreeSet;

    let mut engine = rhai::Engine::new_raw();
    super::register(&mut engine);
    let get_name =
        |info: rhai::FuncInfo| Some(info.metadata.name.trim_start_matches("get$").to_owned());
    let mut functions = BTreeSet::from_iter(engine.collect_fn_metadata(None, get_name, true));
    // The manual describes operators and conversions in prose.
    functions.retain(|name| {
        name.starts_with(char::is_alphabetic) && !["to_string", "to_debug"].contains(&&**name)
    });

    let code_span = regex::Regex::new(r"`\[*(?:(?:s|list|hits)\.)?(\w+)[^`]*`|`[^`]*`").unwrap();
    let list_names = |text: &str| {
        code_span
            .captures_iter(text)
            .filter_map(|span| Some(span.get(1)?.as_str().to_owned()))
            .collect::<Vec<_>>()
    };
    let manual = include_str!("../../../../docs/text-functions.md");
    let mentioned = BTreeSet::from_iter(manual.lines().flat_map(list_names));
    assert_eq!(&functions - &mentioned, BTreeSet::new());
    let rows = manual.split("\n\n").filter(|table| table.starts_with("| |")).flat_map(str::lines);
    let listed =
        BTreeSet::from_iter(rows.filter_map(|row| row.split('|').nth(1)).flat_map(list_names));
    assert!(listed.len() > 50);
    assert_eq!(&listed - &functions, BTreeSet::new());
}

#[test]
fn short_rows_under_a_wide_header_are_padded_on_demand() {
    let table = format!("{}\n-|-\n{}", "a|".repeat(15_000), "b|\n".repeat(15_000));
    let script =
        "let rows = t.tables[0].rows; [rows.len(), rows[0].cells.len(), rows[0].fields.len()]";
    check_cases(create_file("a.md", &table), &[(script, "[15000, 15000, 15000]")]);
}
