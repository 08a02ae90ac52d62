//! No gate passes by accident: what `check` infers, and the fixes for habits from other languages.

use super::{create_gate_project, format_check_errors};

fn format_errors(checks: &[&str]) -> String {
    let format_one =
        |check: &&str| format!("{check}\n{}", format_check_errors(&create_gate_project(check)));
    Vec::from_iter(checks.iter().map(format_one)).join("\n")
}

#[test]
fn a_missing_result_stops_every_command() {
    let checks = [
        r#"doc.field("Owner").text.trim() != """#,
        r#"let owner = doc.text.replace("a", ""); owner != """#,
        r#"doc.text.split("\n").map(|line| line.trim()).all(|line| line != "")"#,
        r#"fn clean(value) { value.trim() } clean(doc.text) != """#,
        r#"fn count(doc) { let total = doc.words; } count(doc) != 0"#,
    ];
    for check in checks {
        create_gate_project(check).run_json("next", 2);
    }
    insta::assert_snapshot!(format_errors(&checks));
}

#[test]
fn a_misspelt_property_is_found_anywhere() {
    insta::assert_snapshot!(format_errors(&[
        "doc.lines.length > 0",
        r#"doc.section("A").wrods > 0"#,
        "notes.all(|note| note.paragraphs[0].wrods > 0)",
        "for line in doc.lines { let first = line.sentences[0]; if first.chras > 9 { return false; } } true",
        "fn is_long(part) { part.wrods > 9 } doc.sections.some(|part| is_long(part) && doc.exists)",
        "doc.text.words > 0",
        "doc.lines.starts_with(\"a\")",
        r#"doc.search("(?<=B)x").len() == 0"#,
        r#"is_match(doc, "[a")"#,
    ]));
}

#[test]
fn a_module_is_checked_with_the_types_of_its_arguments() {
    let project = create_gate_project("style::is_short(doc)");
    project.write(
        "gatefold/rules/style.rhai",
        "fn is_short(doc) {\n    doc.lines.all(|line| line.chras < 80)\n}\n",
    );
    insta::assert_snapshot!(format_check_errors(&project), @"
    error rules/style.rhai:2: a text has no property `chras`
      did you mean `chars`?
    ");
}

#[test]
fn correct_scripts_are_accepted() {
    for check in [
        r#"let name = doc.text; name.trim(); name != """#,
        r#"fn size(value) { if type_of(value) == "array" { value.len } else { value.words } } size(doc) > size(notes)"#,
        r#"let found = doc.lines; found.push(#{ message: "x" }); found[-1].message != """#,
        "let part = doc; part = #{ other: 1 }; part.other == doc.words",
        "doc.lines.reduce(|sum, line| sum + line.words, 0) > doc.data.length",
        "let all = []; doc.lines.for_each(|| all.push(1)); all.len() > 1",
        "doc.lines.find(|line| line.words > 1) != () && notes.get(0) != ()",
        r#"notes.get(0)?.section("A") != () && doc.rows != ()"#,
        "fn is_set(value) { value != () } is_set(doc) && is_set(doc.words)",
        "fn get_body(doc) { if doc.is_blank { return; } doc.body } get_body(doc) != ()",
        "let part = if doc.exists { doc.body }; part != ()",
        r#"doc.field("A") != "x" && doc.words > 1.5 && doc.lines != []"#,
        "let found = []; doc.exists || found.pop(); doc.lines.some(|line| { found.push(line); true }); found",
        r#"switch doc.field("A").trimmed { "2" => false, _ => true }"#,
        r#"doc.path.is_match("[/]src/i")"#,
    ] {
        create_gate_project(check).run_ok("check");
    }
}

#[test]
fn habits_get_the_rhai_spelling() {
    insta::assert_snapshot!(format_errors(&[
        r#"doc.text.includes("a")"#,
        r#"doc.text.lower().startswith("a")"#,
        "doc.sha256 != None",
        "doc.words === 3",
        "doc.words > 3 ? true : false",
        "var count = doc.words; count > 3",
        "[line for line in doc.lines]",
        "doc.is_match(/a+/)",
        r#"doc.is_match("\d+")"#,
    ]));
}

#[test]
fn a_rhai_interpolation_in_a_message_is_an_error() {
    let project = create_gate_project("doc.words > 9");
    let route = project.read("gatefold/routes/r.toml");
    project.write(
        "gatefold/routes/r.toml",
        route + "message = 'only ${doc.words} words, in ${HOME}'\n",
    );
    insta::assert_snapshot!(format_check_errors(&project), @"
    error routes/r.toml:13: `${doc.words}` is Rhai's syntax, and this text is Jinja
      write `{{ doc.words }}`
    ");
}

#[test]
fn a_default_fix_never_asks_for_what_the_gate_refuses() {
    let format_finding = |check: &str| {
        let finding = &create_gate_project(check).run_ok("next")["task"]["findings"][0];
        format!("{}: {}; {}", finding["line"], finding["message"], finding["fix"])
    };
    let checks = [
        r#"doc.find("TODO")"#,
        "!(doc.words > 0 &&\n  doc.exists)",
        "let least = 9;\ndoc.words > least",
    ];
    insta::assert_snapshot!(checks.map(format_finding).join("\n"), @r#"
    2: "TODO"; "change `doc.md` so that the gate `GATE` no longer reports this"
    null: "the gate `GATE` fails"; "change `doc.md` so that the gate `GATE` no longer reports this"
    null: "this does not hold: `doc.words > least`"; "change `doc.md` so that this holds: `doc.words > least`"
    "#);
}

#[test]
fn a_test_with_a_constant_result_is_an_error_only_in_check() {
    let compare = |types: &str| format!("`!=` compares {types}, which is another type");
    let discard = |name: &str| format!("the result of `{name}` is discarded");
    let count_as_false = |function: &str, result: &str| {
        format!("the closure of `{function}` returns {result}, which always counts as false")
    };
    for (check, expected) in [
        (r#"doc.section("X") != ()"#, compare("a text with `()`")),
        (r#"let owner = doc.field("X"); () != owner"#, compare("`()` with a text")),
        (r#"doc.find("x") != -1"#, compare("a list with a number")),
        (r#"fn has(doc) { doc.find("x") != () } has(doc)"#, compare("a list with `()`")),
        (r#"doc.search("x") != false"#, compare("a list with a boolean")),
        (r#"doc.text.index_of("x") != ()"#, compare("a number with `()`")),
        ("doc.lines.filter(|line| line.words)", count_as_false("filter", "a number")),
        (r#"!doc.lines.some(|line| line.find("x"))"#, count_as_false("some", "a list")),
        (r#"notes.all(|note| { if note.exists { "bad" } })"#, count_as_false("all", "a string")),
        ("doc.words > 1; doc.words < 9", discard(">")),
        ("doc.exists && doc.is_blank; doc.words < 9", discard("is_blank")),
        (r#"let s = doc.text; s.to_lower(); s != "x""#, discard("to_lower")),
        (
            "let found = []; for line in doc.lines { if line.words > 1 { found + [line] } } found",
            discard("+"),
        ),
        (
            r#"switch doc.field("X") { "2" => false, _ => true }"#,
            "`switch` is given a text, which matches no case".into(),
        ),
        (r#"!doc.is_match("/x/i")"#, "the regex `/x/i` matches its slashes literally".into()),
    ] {
        let project = create_gate_project(check);
        assert_eq!(project.run_json("check", 2)["findings"][0]["message"], expected, "{check}");
        assert_ne!(project.run("next").status, 2, "{check}");
    }
}

#[test]
fn a_regex_between_slashes_with_no_flags_is_a_warning() {
    let project = create_gate_project(r#"doc.is_match("/src/")"#);
    insta::assert_snapshot!(super::format_check_findings(&project, 0), @"
    warning routes/r.toml:12: the regex `/src/` matches its slashes literally
      write `src`; to match a leading slash, write `[/]`
    ");
    assert_eq!(project.run_ok(r#"eval r/write 'doc.is_match("/src/")'"#)["value"], false);
}

#[test]
fn data_is_compared_only_with_the_type_of_its_schema() {
    let create_project = |check: &str| {
        let project = create_gate_project(check);
        project
            .replace(
                "gatefold/routes/r.toml",
                "doc.path = 'doc.md'",
                "doc = { path = 'doc.json', schema = 'doc.json' }",
            )
            .write(
                "gatefold/schemas/doc.json",
                r#"{ "properties": { "issues": { "type": "array" } } }"#,
            );
        project
    };
    for (literal, name) in [("0", "a number"), ("false", "true or false"), ("()", "nothing")] {
        let report = create_project(&format!("doc.data.issues != {literal}")).run_json("check", 2);
        assert_eq!(
            report["findings"][0]["message"],
            format!("`issues` is a list in the schema `doc.json`, and is compared with {name}")
        );
    }
    create_project(r#"doc.data.get("issues") != () && doc.data.issues != []"#).run_ok("check");
}
