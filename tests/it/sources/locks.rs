//! Whom a source's locks bind, and what happens when they are edited.

use insta::assert_snapshot;

use super::{Fixture, OVERLAY_COPY, ROUTE, ROUTE_COPY, ROUTE_PATH, follow_fix};
use crate::support::{TestProject, list_codes};

fn get_min_words(project: &TestProject) -> serde_json::Value {
    project.run_ok("eval memo/write settings.min_words")["value"].clone()
}

#[test]
fn the_projects_overlays_apply_last_whatever_their_names() {
    for name in ["a", "z"] {
        let Fixture { project, .. } = Fixture::new();
        let path = format!("gatefold/overlays/{name}.toml");
        project.write(&path, "extends = 'memo'\nsettings.min_words = 4");
        assert_eq!(get_min_words(&project), 4);
        project.run("simulate --out copy");
        assert_eq!(project.run_ok("eval memo/write settings.min_words --project copy")["value"], 4);
        for weakening in [
            "settings.min_words = 2",
            "remove_gate.write = ['NO_SECRET']",
            "remove_phase = ['write']",
        ] {
            let report =
                project.write(&path, format!("extends = 'memo'\n{weakening}")).run_json("check", 2);
            assert!(
                report["findings"][0]["message"].as_str().unwrap().contains("lock"),
                "{report}"
            );
        }
    }
}

#[test]
fn a_group_of_the_project_cannot_open_a_sources_lock() {
    let Fixture { project, company, .. } = &Fixture::new();
    let gate = "extends = 'memo'\n[[add_gate.write]]\ncode = 'LONG'\nlocked = true\ncheck = 'text.words > settings.min_words'";
    company.write("overlays/policy.toml", gate).commit_all();
    project.run_ok("upgrade company@main --apply");
    project
        .write("gatefold/rules/open.toml", "locks.min_words = 'open'\n[[phase]]\nid = 'think'")
        .write(
            "gatefold/overlays/a.toml",
            "extends = 'memo'\nsettings.min_words = 0\n[[insert_before.write]]\nuse = 'open.toml'",
        );
    assert!(
        project.capture_output("check").contains("`min_words` is read by `LONG`, which is locked")
    );
}

#[test]
fn a_lock_does_not_bind_an_earlier_source() {
    let Fixture { project, .. } = Fixture::new();
    project.write("gatefold/overlays/a.toml", "extends = 'memo'\nlocks.min_words = 'exact'");
    assert_eq!(get_min_words(&project), 3);
    project.write("gatefold.toml", "settings.min_words = 4").run_json("check", 2);
}

#[test]
fn a_bypass_is_refused_whichever_overlay_comes_first() {
    let publish = |id: &str| format!("id = '{id}'\nwrites = ['page']\nrun = 'write(page, \"x\")'");
    let route =
        ROUTE.replace("[artifacts]", "[artifacts]\npage = { path = 'page.md', formal = true }");
    let locked = format!(
        "extends = 'memo'\n[[insert_after.write]]\nid = 'legal'\nlocked = true\n[[insert_after.write]]\n{}",
        publish("publish")
    );
    for (bypass, message) in [
        (publish("early"), "`early` writes `page` past `legal`"),
        ("use = 'layer.toml'".into(), "could undo this route's locks"),
    ] {
        for name in ["a", "z"] {
            let project = TestProject::with_routes(&[("memo", &route)]);
            project
                .write(
                    "gatefold/rules/layer.toml",
                    "[[layer]]\nid = 'low'\npriority = 9\nvalues = '#{}'",
                )
                .write("gatefold/overlays/m.toml", &locked)
                .write(
                    &format!("gatefold/overlays/{name}.toml"),
                    format!("extends = 'memo'\n[[insert_before.write]]\n{bypass}"),
                );
            let output = project.capture_output("check");
            assert!(output.contains(message), "{name}: {output}");
        }
    }
}

#[test]
fn an_edit_of_a_locked_rule_is_reported_with_a_fix_that_keeps_other_edits() {
    let Fixture { project, .. } = &Fixture::new();
    project.replace(ROUTE_COPY, "say more", "our wording");
    let edits = [
        (OVERLAY_COPY, "locked = true\n", ""),
        (OVERLAY_COPY, "fix = ", "severity = 'warning'\nfix = "),
        (OVERLAY_COPY, "= 3", "= 1"),
        (OVERLAY_COPY, "at-least", "open"),
        ("gatefold/rules/policy.rhai", "\"secret\"", "\"nothing\""),
    ];
    let messages = edits.map(|(path, old, new)| {
        let finding = project.replace(path, old, new).run_json("check", 2)["findings"][0].clone();
        follow_fix(project, &finding);
        project.run_ok("check");
        finding["message"].as_str().unwrap().to_owned()
    });
    assert_snapshot!(messages.join("\n"));
    assert!(project.read(ROUTE_COPY).contains("our wording"));
    for (old, new) in
        [("id = \"write\"", "id = \"write\"\nwhen = 'false'"), ("memo.md", "other.md")]
    {
        let report = project.write(ROUTE_COPY, ROUTE.replace(old, new)).run_json("check", 2);
        assert_eq!(list_codes(&report), ["SOURCE_LOCK_CHANGED"]);
    }
}

#[test]
fn an_edit_that_weakens_no_lock_passes_check() {
    let Fixture { project, .. } = Fixture::new();
    project.replace(OVERLAY_COPY, "= 3", "= 4").replace(OVERLAY_COPY, "remove it", "delete it");
    project.replace("gatefold/rules/policy.rhai", "{ 1 }", "{ 2 }");
    assert_eq!(list_codes(&project.run_ok("check")), [""; 0]);
}

#[test]
fn a_removed_lock_fails_check_verify_and_upgrade_check() {
    let fixture = Fixture::new();
    let project = fixture.project.commit_all();
    std::fs::remove_file(project.path(OVERLAY_COPY)).unwrap();
    assert_snapshot!(fixture.capture_output("check"));
    for line in ["verify", "verify --base main", "upgrade --check"] {
        project.run_refused(line, "SOURCE_LOCK_CHANGED");
    }
    assert_eq!(project.get_next(), "done");
    // A branch that repairs its base passes.
    follow_fix(project.commit_all(), &project.run_refused("verify", "SOURCE_LOCK_CHANGED"));
    project.run_ok("verify --base main");
}

#[test]
fn an_edited_original_is_not_trusted() {
    let Fixture { project, .. } = Fixture::new();
    for path in [OVERLAY_COPY, "gatefold/.sources/company.json"] {
        project.replace(path, "locked = true", "locked = false");
    }
    assert_eq!(list_codes(&project.run_json("check", 2)), ["SOURCE_LOCK_CHANGED"]);
}

#[test]
fn an_edit_whose_original_was_deleted_fails_until_the_original_is_restored() {
    let Fixture { project, .. } = &Fixture::new();
    std::fs::remove_file(project.path("gatefold/.sources/company.json")).unwrap();
    project.run_ok("check");
    project.replace(OVERLAY_COPY, "remove it", "delete it");
    assert_eq!(list_codes(&project.run_json("check", 2)), ["SOURCE_LOCK_CHANGED"]);
    follow_fix(project, &project.run_refused("verify", "SOURCE_LOCK_CHANGED"));
    assert_eq!(list_codes(&project.run_ok("check")), [""; 0]);
}

#[test]
fn an_edit_of_a_route_cannot_bypass_another_sources_lock() {
    let Fixture { project, .. } = &Fixture::new();
    let gate = "the gate `memo/write/NO_SECRET`, which the source `company` locks, was changed:";
    let setting = "the setting `min_words` of `memo`, which the source `company` locks,";
    let layer = "[[layer]]\nid = 'team'\npriority = 5\nvalues =";
    let layer_message = format!("{setting} may be set by the new or edited layer `team`");
    for (addition, expected) in [
        (
            "[[phase]]\nid = 'polish'\nwrites = ['text']".into(),
            format!("{gate} `polish` now writes `text` past it"),
        ),
        (
            "[[phase]]\nid = 'polish'\nwrites = ['copy']\n[artifacts.copy]\npath = 'memo.md'"
                .into(),
            format!("{gate} `polish` now writes `text` past it"),
        ),
        (
            "[[phase]]\nid = 'close'\nevidence = 'receipt'\nseal = true".into(),
            format!("{gate} `close` now seals it"),
        ),
        (format!("{layer} '#{{ min_words: 0 }}'"), layer_message.clone()),
        (format!("{layer} 'let map = #{{}}; map[`min_` + `words`] = 0; map'"), layer_message),
        ("[merge]\nmin_words = 'min'".into(), format!("{setting} has another rule in `[merge]`")),
    ] {
        project.write(ROUTE_COPY, format!("{ROUTE}{addition}"));
        assert_eq!(project.run_refused("verify", "SOURCE_LOCK_CHANGED")["message"], expected);
    }
    let unrelated = format!("[[phase]]\nid = 'read'\nreads = ['text']\n{layer} '#{{ tone: 2 }}'");
    project.write(
        ROUTE_COPY,
        ROUTE.replace("[settings]", "[settings]\ntone = 1") + unrelated.as_str(),
    );
    assert_eq!(list_codes(&project.run_ok("check")), [""; 0]);
}

#[test]
fn a_rewrite_that_the_source_has_is_no_bypass() {
    let Fixture { project, workflow, .. } = &Fixture::new();
    workflow
        .write(ROUTE_PATH, format!("{ROUTE}[[phase]]\nid = 'polish'\nwrites = ['text']\n"))
        .commit_all();
    project.run_ok("upgrade workflow --apply");
    project.replace(ROUTE_COPY, "say more", "our wording");
    assert_eq!(list_codes(&project.run_ok("check")), [""; 0]);
}

#[test]
fn a_locked_gate_for_all_routes_follows_a_renamed_phase() {
    let Fixture { project, workflow, company } = &Fixture::new();
    company.replace("overlays/policy.toml", "\"memo\"", "\"*\"").commit_all();
    // This route keeps the phase `write`, so the overlay's key stays valid without the rename.
    workflow.write("routes/other.toml", ROUTE.replace("memo.md", "other.md")).commit_all();
    project.run_ok("upgrade workflow company@main --apply");
    workflow
        .replace(ROUTE_PATH, "id = \"write\"", "id = 'draft'\nrenamed_from = 'write'")
        .commit_all();
    project.run_ok("upgrade workflow --apply");
    project.write("memo.md", "The secret is out.\n");
    assert_eq!(list_codes(&project.run_json("lint memo/draft", 1)), ["NO_SECRET"]);
}
