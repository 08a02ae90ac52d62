//! Pins, `upgrade --check` and three-way merges.

use insta::assert_snapshot;

use super::{Fixture, ROUTE, ROUTE_COPY, ROUTE_PATH, create_repository, follow_fix, get_location};
use crate::support::{TestProject, list_codes};

#[test]
fn each_source_is_previewed_and_upgraded_on_its_own() {
    let fixture = Fixture::new();
    let Fixture { workflow, company, project } = &fixture;
    workflow.replace(ROUTE_PATH, "say more", "write more").commit_all();
    company.replace("overlays/policy.toml", "= 3", "= 9").commit_all().run_git("tag v2");
    assert_snapshot!(
        ["upgrade --check", "upgrade company@v2"]
            .map(|line| fixture.capture_output(line))
            .join("\n")
    );
    assert_eq!(project.get_next(), "done");

    project.run_ok("upgrade company@v2 --apply");
    assert_eq!((project.get_next(), project.read(ROUTE_COPY)), ("memo/write".into(), ROUTE.into()));
    project.run_ok("upgrade company --check");
    project.run_ok("upgrade --apply");
    project.run_ok("upgrade --check");
    project.run_ok("upgrade company@v1 --apply");
    assert_eq!(project.get_next(), "done");
}

#[test]
fn a_pin_moves_even_if_no_file_changes() {
    let Fixture { company, project, .. } = &Fixture::new();
    company.write("README.md", "Rules.\n").commit_all();
    assert_eq!(project.run_ok("upgrade company@HEAD --apply")["sources"][0]["state"], "moved");
    company.write("README.md", "Our rules.\n").commit_all();
    project.run_ok("upgrade --check");
    company.write("rules/tone.md", "Plain.\n").commit_all();
    project.run_refused("upgrade --check", "SOURCE_BEHIND");
}

#[test]
fn an_unreachable_source_fails_only_what_fetches_it() {
    let Fixture { company, project, workflow: _workflow } = Fixture::new();
    let mirror = company.clone_repository("");
    drop(company);
    assert_eq!(list_codes(&project.run_json("upgrade --check", 1)), ["SOURCE_UNAVAILABLE"]);
    for line in ["check", "verify", "next", "upgrade workflow --apply"] {
        project.run_ok(line);
    }
    project.run_ok(&format!("upgrade company --from '{}' --apply", get_location(&mirror)));
    assert_eq!(project.run_ok("upgrade --check")["sources"][1]["rev"], "v1");
}

#[test]
fn an_edit_is_merged_in_a_shallow_clone_with_crlf_line_ends() {
    let Fixture { workflow, project, .. } = &Fixture::new();
    let options = "--config core.autocrlf=true --no-local --depth 1";
    project.clone_repository(options).run_ok("upgrade --check");
    let clone = project
        .replace(ROUTE_COPY, "title = \"Memo\"", "title = \"Ours\"")
        .clone_repository(options);
    // The source's history no longer has the base.
    workflow
        .replace(ROUTE_PATH, "say more", "theirs")
        .run_git("commit --all --amend --message rewritten");
    assert_eq!(clone.run_ok("upgrade workflow --apply")["files"][0]["fate"], "merged");
    let expected = ROUTE.replace("\"Memo\"", "\"Ours\"").replace("say more", "theirs");
    assert_eq!(clone.read(ROUTE_COPY), expected.replace('\n', "\r\n"));
    follow_fix(&clone, &clone.run_refused("upgrade --check", "SOURCE_EDITED"));
    clone.run_ok("upgrade --check");
}

#[test]
fn a_conflict_writes_nothing_or_markers_that_fail_every_command() {
    let fixture = Fixture::new();
    let Fixture { workflow, project, .. } = &fixture;
    workflow.replace(ROUTE_PATH, "say more", "theirs").write("rules/new.md", "New.\n").commit_all();
    let lock = project.replace(ROUTE_COPY, "say more", "ours").read("gatefold/pack.lock");
    assert_snapshot!("refused_conflict", fixture.capture_output("upgrade workflow --apply"));
    assert!(
        project.read("gatefold/pack.lock") == lock
            && !project.path("gatefold/rules/new.md").exists()
    );

    assert_snapshot!(
        "marked_conflict",
        fixture.capture_output("upgrade workflow --apply --markers")
    );
    let markers = "<<<<<<< yours\nfix = \"ours\"\n=======\nfix = \"theirs\"\n>>>>>>> source\n";
    for line in ["next", "check", "verify"] {
        assert!(project.run(line).status != 0, "{line}");
    }
    project.replace(ROUTE_COPY, markers, "fix = \"both\"\n").run_ok("check");
}

#[test]
fn an_overlay_may_depend_on_the_edits_of_a_file_in_conflict() {
    let Fixture { workflow, project, .. } = &Fixture::new();
    workflow.replace(ROUTE_PATH, "say more", "theirs").commit_all();
    project
        .replace(ROUTE_COPY, "say more", "ours")
        .replace(ROUTE_COPY, "[settings]", "[settings]\ntone = 'plain'")
        .write("gatefold/overlays/a.toml", "extends = 'memo'\nsettings.tone = 'warm'");
    assert_eq!(project.run_json("upgrade --apply --markers", 1)["applied"], true);
}

#[test]
fn one_workflow_is_shared_with_three_repositories_and_upgraded_in_each() {
    let workflow = create_repository(&[(ROUTE_PATH, ROUTE)]);
    let projects = ["", "@main", "@v1"].map(|revision| {
        let project = TestProject::empty();
        project.run_ok(&format!("init --pack '{}{revision}'", get_location(&workflow)));
        project.write("memo.md", "Lunch is at noon.\n").clone_repository("")
    });
    workflow.replace(ROUTE_PATH, "= 2", "= 3").commit_all().run_git("tag v2");
    for project in projects {
        project.run_ok(&format!("upgrade '{}@v2' --apply", get_location(&workflow)));
        assert_eq!(project.read(ROUTE_COPY), workflow.read(ROUTE_PATH));
        project.run_git("checkout -b upgrade").commit_all().run_ok("verify --base main");
    }
}

#[test]
fn markers_in_a_sample_fail_check() {
    let Fixture { workflow, project, .. } = &Fixture::new();
    workflow.write("tests/sample/memo.md", "Base.\n").commit_all();
    project.run_ok("upgrade --apply");
    workflow.write("tests/sample/memo.md", "Theirs.\n").commit_all();
    project
        .write("gatefold/tests/sample/memo.md", "Ours.\n")
        .run_json("upgrade --apply --markers", 1);
    assert_eq!(list_codes(&project.run_json("check", 2)), ["SOURCE_EDITED"]);
}

#[test]
fn a_binary_file_conflicts_and_can_be_reset() {
    let Fixture { workflow, project, .. } = &Fixture::new();
    workflow.write("rules/logo.png", "\0base").commit_all();
    project.run_ok("upgrade --apply");
    workflow.write("rules/logo.png", "\0theirs").commit_all();
    project.write("gatefold/rules/logo.png", "\0ours");
    assert_eq!(project.run_json("upgrade --apply --markers", 1)["applied"], false);
    project.run_ok("upgrade --apply --reset gatefold/rules/logo.png");
    assert_eq!(project.read("gatefold/rules/logo.png"), "\0base");
}

#[test]
fn the_preview_keeps_the_approval_of_a_renamed_phase() {
    let Fixture { project, workflow, .. } = &Fixture::new();
    let write_route = |keys: &str| {
        let decision =
            "reads = ['text']\nevidence = 'receipt'\nask = 'Send?'\noptions = [{ id = 'yes' }]";
        workflow.write(ROUTE_PATH, format!("{}[[phase]]\n{keys}\n{decision}", ROUTE)).commit_all();
    };
    write_route("id = 'approve'");
    project.run_ok("upgrade workflow --apply");
    project.run_ok("decide memo/approve yes --as ann");
    write_route("id = 'sign'\nrenamed_from = 'approve'");
    let diff = &project.run_ok("upgrade workflow")["effect"];
    assert_eq!(diff["approvals"], serde_json::json!([{ "task": "memo/sign", "fate": "survives" }]));
    assert_eq!(diff["changes"], serde_json::json!([]));
    assert_eq!(
        diff["rules"],
        serde_json::json!([{
            "kind": "mandatory phase",
            "id": "memo/sign",
            "change": "changed",
            "details": ["id: memo/approve → memo/sign"],
        }])
    );
}
