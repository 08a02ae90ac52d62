//! Overlays that change a severity, remove a phase, move an artifact or extend several routes, and independence.

use super::format_check_errors;
use crate::support::{TestProject, list_codes};

const ROUTE: &str = r#"
evidence = "files"
settings.minimum = 3
artifacts.plan.path = "ROUTE/plan.md"
artifacts.doc.path = "ROUTE/doc.md"
artifacts.notes = { path = "ROUTE/notes/*.md", optional = true }
phase = [
  { id = "plan", writes = ["plan"] },
  { id = "write", reads = ["plan"], writes = ["doc", "notes"], gate = [{ code = "SHORT", check = "doc.words >= settings.minimum" }] },
]
"#;
const LOCKED_GATE: &str =
    "extends = 'a'\n[[add_gate.write]]\ncode = 'ORG'\nlocked = true\ncheck = 'plan.words > 0'\n";

fn create_project(overlays: &[(&str, &str)]) -> TestProject {
    let [a, b] = ["a", "b"].map(|id| ROUTE.replace("ROUTE", id));
    let project = TestProject::with_routes(&[("a", &a), ("b", &b)]);
    for (name, text) in overlays {
        project.write(&format!("gatefold/overlays/{name}.toml"), text);
    }
    project
}

#[test]
fn an_overlay_relaxes_a_route() {
    let overlay = "remove_phase = ['plan']\nset_severity.write.SHORT = 'warning'\nmove_artifact.doc = 'text.md'";
    let project = create_project(&[("a", overlay)]);
    project.write("text.md", "One.\n");
    assert_eq!(project.get_next(), "b/plan");
    assert_eq!(list_codes(&project.run_ok("lint")), ["SHORT"]);
}

#[test]
fn status_omits_a_removed_phase_unless_it_is_selected() {
    let project = create_project(&[("a", "remove_phase = ['plan']")]);
    assert_eq!([project.get_states("a"), project.get_states("b")], ["ready", "ready waiting"]);
    assert_eq!(project.get_states("a/plan"), "skipped");
    assert!(project.run("graph a").stdout.contains("removed"));
}

#[test]
fn a_lock_holds_whichever_overlay_comes_first() {
    let lock = format!("{LOCKED_GATE}[locks]\nminimum = 'at-least'");
    let overlay = "extends = 'a'\nremove_phase = ['plan', 'write']\nsettings.minimum = 0\nset_severity.write.ORG = 'warning'";
    let [before, after] = ["local", "team"].map(|name| {
        format_check_errors(&create_project(&[("org", &lock), (name, overlay)]))
            .replace(name, "NAME")
    });
    assert_eq!(before, after);
    insta::assert_snapshot!(before);
    create_project(&[("org", &lock), ("local", "extends = 'a'\nsettings.minimum = 4")])
        .run_ok("check");
    let moved = create_project(&[
        ("org", &lock),
        ("local", "extends = 'a'\nmove_artifact.notes = 'none/*.md'"),
    ]);
    assert!(format_check_errors(&moved).contains("moving `notes` would weaken `write`"));
}

#[test]
fn one_gate_is_added_to_every_route() {
    let overlay = "extends = '*'\n[[add_gate.'*']]\ncode = 'TODO'\ncheck = '<<outputs>>.reduce(|hits, file| hits + file.find(\"TODO\"), [])'";
    let project = create_project(&[("org", overlay)]);
    project
        .write("a/plan.md", "TODO\n")
        .write("b/doc.md", "One two three.\n")
        .write("b/notes/n.md", "TODO\n");
    let report = project.run_json("lint", 1);
    let paths = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["path"].as_str().unwrap());
    assert_eq!(Vec::from_iter(paths), ["a/plan.md", "b/notes/n.md"]);
    let misspelt = create_project(&[("org", &overlay.replace("add_gate.'*'", "add_gate.wirte"))]);
    assert!(format_check_errors(&misspelt).contains("did you mean `write`?"));
}

#[test]
fn a_packs_scenarios_run_without_the_teams_overlay_and_the_teams_with_it() {
    let project = TestProject::empty();
    project.run_ok("init --pack two-phase");
    let passed = project.run_ok("test generate")["passed"].as_u64().unwrap();
    project
        .write(
            "gatefold/overlays/chapter.toml",
            "[[add_gate.generate]]\ncode = 'NO_POLE'\ncheck = 'pole.rhai'",
        )
        .write(
            "gatefold/rules/pole.rhai",
            "fn find_poles(draft) { draft.find(\"pole\") }\nfind_poles(draft)\n",
        )
        .write(
            "gatefold/tests/team-generate.toml",
            "[[scenario]]\nname = 'pole'\ntry = 'chapter/1/generate'\nrefused = 'NO_POLE'",
        );
    assert_eq!(project.run_ok("test generate")["passed"], passed + 1);
}

#[test]
fn independence_holds_in_both_directions_and_imposes_no_order() {
    let decision = "reads = ['doc'], ask = 'Approve?', options = [{ id = 'yes' }], after = []";
    let route = format!(
        "artifacts.doc.path = 'doc.md'\nphase = [{{ id = 'a', {decision} }}, {{ id = 'b', independent_of = ['a'], {decision} }}]"
    );
    for [first, second] in [["a", "b"], ["b", "a"]] {
        let project = TestProject::with_routes(&[("r", &route)]);
        project.write("doc.md", "One.\n").run_ok(&format!("decide r/{first} yes --as ann"));
        project.run_refused(&format!("decide r/{second} yes --as ann"), "NOT_INDEPENDENT");
        project.run_ok(&format!("decide r/{second} yes --as bob"));
    }
}

#[test]
fn a_gate_for_every_phase_reaches_one_that_a_later_overlay_inserts() {
    let project = TestProject::with_routes(&[("r", "[[phase]]\nid = 'first'")]);
    let gate =
        "[[add_gate.'*']]\ncode = 'NO_TBD'\nlocked = true\ncheck = '<<outputs>>[0].find(\"TBD\")'";
    let phase =
        "artifacts.note.path = 'note.md'\n[[insert_after.first]]\nid = 'second'\nwrites = ['note']";
    project
        .write("gatefold/overlays/a.toml", format!("extends = '*'\n{gate}"))
        .write("gatefold/overlays/b.toml", format!("extends = 'r'\n{phase}"))
        .write("note.md", "TBD\n");
    assert_eq!(project.run_json("lint", 1)["findings"][0]["code"], "NO_TBD");
}

#[test]
fn a_move_cannot_let_a_later_phase_overwrite_what_a_locked_gate_judged() {
    let lock = LOCKED_GATE.replace("add_gate.write", "add_gate.plan");
    for (name, path) in [("doc", "a/plan.md"), ("plan", "a/doc.md"), ("notes", "a/p*.md")] {
        let overlay = format!("extends = 'a'\nmove_artifact.{name} = '{path}'");
        assert_eq!(
            format_check_errors(&create_project(&[("org", &lock), ("team", &overlay)])),
            format!(
                "error overlays/team.toml:2: moving `{name}` lets `write` write `plan` past `ORG`, \
                 which is locked by gatefold/overlays/org.toml:3\n  give it a path of its own\n"
            )
        );
    }
    let overlay = "extends = 'a'\nmove_artifact = { plan = 'a/doc.md', doc = 'a/plan.md' }";
    create_project(&[("org", &lock), ("team", overlay)]).run_ok("check");
    // The two artifacts shared a file before they were moved.
    let overlay = "extends = 'a'\nmove_artifact = { plan = 'a/all.md', doc = 'a/all.md' }";
    create_project(&[("org", &lock), ("team", overlay)])
        .replace("gatefold/routes/a.toml", "a/doc.md", "a/plan.md")
        .run_ok("check");
}

#[test]
fn phase_keys_follow_renamed_from() {
    let project =
        create_project(&[("a", "remove_phase = ['plan']\nset_severity.write.SHORT = 'warning'")]);
    project
        .replace(
            "gatefold/routes/a.toml",
            r#"id = "plan""#,
            "id = 'outline', renamed_from = 'plan'",
        )
        .replace(
            "gatefold/routes/a.toml",
            r#"id = "write""#,
            "id = 'draft', renamed_from = 'write'",
        );
    assert_eq!(project.get_states("a"), "ready");
    let finding = &project.write("a/doc.md", "One.\n").run_ok("lint")["findings"][0];
    assert_eq!([&finding["task"], &finding["severity"]], ["a/draft", "warning"]);
}

#[test]
fn a_gate_with_back_to_cannot_become_a_warning() {
    let project = create_project(&[("a", "set_severity.write.SHORT = 'warning'")]);
    project.replace(
        "gatefold/routes/a.toml",
        r#"code = "SHORT""#,
        "code = 'SHORT', back_to = 'plan'",
    );
    insta::assert_snapshot!(format_check_errors(&project), @"
    error overlays/a.toml:1: the gate `SHORT` has `back_to`, so it cannot be a warning
      use `[[replace_gate.write]]` to give it no `back_to`
    ");
}
