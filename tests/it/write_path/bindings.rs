//! A waiver and an action are bound to everything that they read.

use crate::support::{TestProject, get_repository_root};

#[test]
fn a_waiver_lapses_when_anything_that_its_gate_reads_changes() {
    let route = r#"
        settings = { limit = 100, unrelated = 1 }
        [artifacts]
        guide = { path = "guide.md" }
        source = { path = "src/**", optional = true, editable = true }
        [[phase]]
        id = "code"
        in_place = true
        context = ["guide"]
        writes = ["source"]
        [[phase.gate]]
        code = "SMALL"
        check = 'source.len() + guide.words + rule_text("extra" + ".md").len() > settings.limit'
    "#;
    let edits = [
        ("src/b.txt", "More.", "stale"),
        ("guide.md", "Another guide.", "stale"),
        ("gatefold/rules/extra.md", "Other.", "stale"),
        ("gatefold.toml", "settings.limit = 200", "stale"),
        ("gatefold.toml", "settings.unrelated = 2", "done"),
        ("notes.md", "Unread.", "done"),
    ];
    for (path, text, expected) in edits {
        let project = TestProject::with_routes(&[("r", route)]);
        project.write("guide.md", "Guide.").write("gatefold/rules/extra.md", "Extra.");
        project.open_task("r/code", "ann", &[("src/a.txt", "Code.")]);
        project.run_ok("waive r/code --reason small");
        project.run_ok("complete r/code");
        assert_eq!(project.write(path, text).get_states("r"), expected, "{path}: {text}");
    }
}

const MODULE_PATH: &str = "gatefold/rules/site.rhai";
const MODULE: &str = r#"export const FOOTER = rule_text("a" + ".md");
fn render() { wrap() }
fn unused() { 1 }
  fn wrap() { "Text." }
"#;

fn create_action_project(script: &str) -> TestProject {
    let phase = format!("[[phase]]\nid = 'build'\nwrites = ['page']\nrun = '{script}'");
    let project = TestProject::with_routes(&[(
        "r",
        &format!("settings.name = 'a'\nartifacts.page.path = 'page.md'\n{phase}"),
    )]);
    project.write("gatefold/rules/a.md", "A.").write("gatefold/rules/b.md", "B.");
    project.write("gatefold/rules/parts/a.toml", "text = 'A.'").write(MODULE_PATH, MODULE);
    project.run_ok("advance");
    project
}

#[test]
fn an_action_is_stale_exactly_when_something_that_it_read_changes() {
    let by_setting = r#"write(page, rule_text(settings.name + ".md"))"#;
    let data = r#"write(page, rule_data(`parts/${settings.name}.toml`, "text"))"#;
    let listing = r#"write(page, `${rule_files("pa" + "rts").len()}`)"#;
    let cases = [
        (by_setting, "a.md", "New.", "stale"),
        (by_setting, "b.md", "New.", "done"),
        (data, "parts/a.toml", "text = 'New.'", "stale"),
        (data, "parts/a.toml", "text = 'A.' # A comment.", "done"),
        (listing, "parts/b.toml", "", "stale"),
        ("write(page, site::FOOTER)", "a.md", "New.", "stale"),
    ];
    for (script, path, text, expected) in cases {
        let project = create_action_project(script);
        assert_eq!(project.get_states("r"), "done", "{script}");
        project.write(&format!("gatefold/rules/{path}"), text);
        assert_eq!(project.get_states("r"), expected, "{script}: {path}");
    }
}

#[test]
fn an_action_is_bound_to_the_code_that_it_reaches_and_not_to_its_names() {
    let project = create_action_project("write(page, site::render())");
    assert_eq!(project.replace(MODULE_PATH, "wrap", "wrap_text").get_states("r"), "done");
    assert_eq!(project.replace(MODULE_PATH, "{ 1 }", "{ 2 }").get_states("r"), "done");
    assert_eq!(project.replace(MODULE_PATH, "Text.", "Other.").get_states("r"), "stale");
}

#[test]
fn an_upgrade_that_renames_a_function_keeps_a_receipt_of_release_0_1_0_valid() {
    let project =
        TestProject::copy_of(&get_repository_root().join("tests/fixtures/format-1-append"));
    let newer = TestProject::copy_of(&project.path("gatefold"));
    newer.replace("routes/log.toml", "appended", "append_entry");
    newer.replace("rules/journal.rhai", "appended", "append_entry").replace(
        "rules/journal.rhai",
        "old",
        "existing",
    );
    project.run_ok(&format!("upgrade --from '{}' --apply", newer.root().display()));
    assert_eq!(project.get_states("log"), "done");
    project.run_ok("advance");
    assert_eq!(project.read("book.md"), "First.\nEntry.\n");
    project.replace("gatefold/rules/journal.rhai", "existing + entry", "entry + existing");
    assert_eq!(project.get_states("log"), "stale");
}
