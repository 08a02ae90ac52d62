//! `print`, call stacks, unit tests, `eval` on a file, and `test --watch`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::create_gate_project;
use crate::support::TestProject;

const MODULE: &str = "fn count(doc) {\n    debug(doc.stem);\n    doc.words\n}\n\nfn get_owner(doc) {\n    read_key(doc.data)\n}\n\nfn read_key(data) {\n    data.owner\n}\n";

fn create_project(check: &str) -> TestProject {
    let project = create_gate_project(check);
    project.write("gatefold/rules/size.rhai", MODULE);
    project
}

#[test]
fn prints_show_with_their_lines_only_where_they_are_asked_for() {
    let project = create_project("print(`words: ${doc.words}`);\nsize::count(doc) > 9");
    project.write(
        "gatefold/tests/r.toml",
        "[[scenario]]\nname = 'short'\ntry = 'r/write'\nwrite.'doc.md' = 'One.'\n",
    );
    assert!(!project.capture_output("next").contains("words: 3"));
    let outputs =
        ["eval r/write 'print([1, doc.stem]); size::count(doc)'", "explain r/write", "test"];
    insta::assert_snapshot!(outputs.map(|line| project.capture_output(line)).join("\n"));
}

#[test]
fn an_error_has_its_call_stack() {
    let project = create_project("[doc].all(|doc| size::get_owner(doc) != ())");
    project.write("doc.md", "---\ntitle: A\n---\nOne.\n");
    let finding = &project.run_json("next", 1)["findings"][0];
    insta::assert_snapshot!(format!("{}:{}: {}", finding["path"], finding["line"], finding["message"].as_str().unwrap()), @r#"
    "gatefold/rules/size.rhai":11: the gate `GATE` could not run: the rule reads the key `owner`, which does not exist
    in `read_key`, called at gatefold/rules/size.rhai:7
    in `get_owner`, called at gatefold/routes/r.toml:12
    in `all`, called at gatefold/routes/r.toml:12
    "#);
}

#[test]
fn functions_have_unit_tests() {
    let project = create_project("size::count(doc) > 9");
    project.write(
        "gatefold/tests/size.rhai",
        "fn test_counts() {\n    assert_eq(size::count(text(\"a b\")), 2);\n}\n\n\
         fn test_wrong() {\n    assert(true);\n    assert_eq(size::count(text(\"a\")), 2);\n}\n\nfn test_false() { 1 > 2 }\n",
    );
    insta::assert_snapshot!(project.capture_output("test"));
    assert_eq!(project.run_ok("test counts")["passed"], 1);
}

#[test]
fn eval_takes_a_plain_file_with_or_without_a_project() {
    assert_eq!(create_project("true").run_ok("eval doc.md size::count(doc)")["value"], 3);
    let directory = TestProject::empty();
    directory.write("notes.md", "# Plan\n\n- Owner: Ann\n");
    assert_eq!(directory.run_ok(r#"eval notes.md 'doc.field("owner")'"#)["value"], "Ann");
    insta::assert_snapshot!(directory.run_json("eval notes.md doc.wrods", 2)["findings"][0]["fix"], @r#""did you mean `words`?""#);
}

#[test]
fn watch_runs_the_tests_again_after_a_change() {
    let project = create_project("size::count(doc) > 9");
    let write_test = |count: usize| {
        project.write(
            "gatefold/tests/size.rhai",
            format!("fn test_count() {{ size::count(text(\"a\")) == {count} }}"),
        )
    };
    write_test(2);
    let mut child = project
        .create_command("test --watch --json")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut reports = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = reports.next().unwrap();
    write_test(1);
    let has_passed = reports.any(|report| report.starts_with(r#"{"ok":true"#));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(first.starts_with(r#"{"ok":false"#) && has_passed);
}

#[test]
fn a_scenario_key_that_would_be_ignored_is_an_error() {
    for (keys, cause) in [
        ("until = 'r/write'\nresult.status = 1", "makes no request"),
        ("complete = 'r/write@2'", "take a count"),
        ("try = 'r/write'\nresult.status = 1", "runs no command"),
    ] {
        let project = create_project("true");
        let output = project
            .write("gatefold/tests/r.toml", format!("[[scenario]]\nname = 'a'\n{keys}\n"))
            .capture_output("test");
        assert!(output.contains(cause), "{output}");
    }
}

#[test]
fn a_call_stack_has_one_line_for_each_call_in_a_terminal() {
    let project = create_project("size::get_owner(doc) != ()");
    project
        .write("doc.md", "---\ntitle: A\n---\nOne.\n")
        .write("gatefold/tests/size.rhai", "fn test_owner() { size::get_owner(#{ data: #{} }) }");
    for command in ["eval r/write size::get_owner(doc)", "lint", "test"] {
        let output = project.capture_output(command);
        let expected = "= note: in `read_key`, called at gatefold/rules/size.rhai:7";
        assert!(output.lines().any(|line| line.trim() == expected), "{output}");
        assert!(!output.contains("\\n"), "{output}");
    }
}

#[test]
fn a_nested_unit_test_fails_on_a_list_or_with_the_message_of_its_assertion() {
    let project = create_project("true");
    project.write("gatefold/tests/data/helper.rhai", "fn get_one() { 1 }").write(
        "gatefold/tests/unit/size.rhai",
        "fn test_empty() { [] }\nfn test_list() { [\"too long\"] }\nfn test_message() { assert(false, \"no owner\") }",
    );
    let output = project.capture_output("test");
    for expected in [r#"]: the test returned ["too long"]"#, "]: no owner", "1 passed, 2 failed"] {
        assert!(output.contains(expected), "{output}");
    }
}

#[test]
fn append_of_one_item_suggests_push() {
    let project = create_project(r#"let found = []; found.append("x"); found"#);
    assert_eq!(
        project.run_json("lint", 1)["findings"][0]["fix"],
        "write `.push(item)` to add one item; `append` takes a list"
    );
}
