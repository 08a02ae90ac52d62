//! `add`, `init --pack` and `remove`.

use insta::assert_snapshot;

use super::{
    Fixture, MODULE, OVERLAY, OVERLAY_COPY, ROUTE, ROUTE_PATH, create_repository, follow_fix,
    get_location,
};
use crate::support::{TestProject, list_files};

#[test]
fn add_previews_its_effect_and_then_records_the_source() {
    let fixture = Fixture::new();
    let (project, location) = (&fixture.project, get_location(&fixture.company));
    project.run_ok("remove company");
    project.write("memo.md", "A secret plan.\n");
    assert_snapshot!(
        fixture.capture_output(&format!("add '{location}@v1' --name company --preview"))
    );
    assert!(!project.path(OVERLAY_COPY).exists());

    let report = project.run_ok(&format!("add '{location}@v1' --name company"));
    let lock: toml::Value = toml::from_str(&project.read("gatefold/pack.lock")).unwrap();
    let entry = &lock["source"][1];
    let commit = fixture.company.read(".git/refs/tags/v1");
    assert_eq!(
        ["git", "rev", "commit"].map(|key| entry[key].as_str().unwrap()),
        [&location, "v1", commit.trim()]
    );
    assert_eq!(entry["files"].as_table().unwrap().len(), 2);
    assert_eq!(report["sources"][0]["to_commit"], commit.trim());
    assert_eq!(project.read(OVERLAY_COPY), OVERLAY);
}

#[test]
fn init_takes_a_repository_or_a_directory_that_has_routes() {
    let fixture = Fixture::new();
    let directory = TestProject::empty();
    directory.write(ROUTE_PATH, ROUTE);
    for source in [format!("{}@v1", get_location(&fixture.workflow)), get_location(&directory)] {
        let project = TestProject::empty();
        project.run_ok(&format!("init --pack '{source}'"));
        assert_eq!(project.get_next(), "memo/write");
        project.run_ok("upgrade --check");
        project.run_refused("init --pack two-phase", "NOT_ALLOWED");
    }
    let project = TestProject::empty();
    let output =
        project.capture_output(&format!("init --pack '{}'", get_location(&fixture.company)));
    assert!(output.contains("has no route") && list_files(project.root()).is_empty(), "{output}");
}

#[test]
fn a_relative_path_is_recorded_from_the_project() {
    let parent = TestProject::empty();
    parent.write("shared/routes/memo.toml", ROUTE).run_ok("init --project teams/a --pack shared");
    assert!(parent.read("teams/a/gatefold/pack.lock").contains("directory = \"../../shared\""));
    parent.replace("shared/routes/memo.toml", "say more", "write more");
    parent.run_refused("upgrade --check --project teams/a", "SOURCE_BEHIND");
}

#[test]
fn a_source_never_silently_overwrites_the_projects_file() {
    let Fixture { project, .. } = Fixture::new();
    let source = create_repository(&[("rules/tone.md", "Theirs.\n")]);
    let command = format!("add '{}' --name tone", get_location(&source));
    project.write("gatefold/rules/tone.md", "Ours.\n").run_refused(&command, "SOURCE_COLLISION");
    assert_eq!(project.read("gatefold/rules/tone.md"), "Ours.\n");
    follow_fix(&project, &project.run_ok(&format!("{command} --force"))["findings"][0]);
    assert_eq!(
        [project.read("gatefold/rules/tone.md"), project.read("old.txt")],
        ["Theirs.\n", "Ours.\n"]
    );
}

#[test]
fn two_sources_share_a_path_only_while_the_content_is_identical() {
    let Fixture { project, company, .. } = Fixture::new();
    for path in ["rules/policy.rhai", "rules/Policy.rhai", "rules/policy.rhai/notes.md"] {
        let source = create_repository(&[(path, "fn get_version() { 2 }\n")]);
        project.run_refused(
            &format!("add '{}' --name other --force", get_location(&source)),
            "SOURCE_COLLISION",
        );
    }
    let twin = create_repository(&[("rules/policy.rhai", MODULE)]);
    project.run_ok(&format!("add '{}' --name twin", get_location(&twin)));
    for repository in [&twin, &company] {
        repository.replace("rules/policy.rhai", "{ 1 }", "{ 2 }").commit_all();
    }
    project.run_refused("upgrade twin --apply --force", "SOURCE_COLLISION");
    project.run_ok("upgrade twin company@main --apply");
    project.run_ok("remove twin");
    assert!(project.read("gatefold/rules/policy.rhai").contains("{ 2 }"));
}

#[test]
fn remove_refuses_to_lose_an_edit_or_to_break_the_rules() {
    let fixture = Fixture::new();
    let project = &fixture.project;
    project.replace(OVERLAY_COPY, "remove it", "delete it");
    assert_snapshot!(
        ["remove workflow", "remove company", "remove compny"]
            .map(|line| fixture.capture_output(line))
            .join("\n")
    );

    follow_fix(project, &project.run_ok("remove company --force")["findings"][0]);
    assert!(
        project.read("old.txt").contains("delete it")
            && !project.path("gatefold/overlays").exists()
    );
    project.run_ok("restore gatefold/rules/policy.rhai --to policy.txt");
    assert_eq!(project.read("policy.txt"), MODULE);
    project.run_ok("remove workflow");
    assert!(
        !project.path("gatefold/pack.lock").exists() && !project.path("gatefold/.sources").exists()
    );
}

#[test]
fn kept_files_become_the_projects_own_and_can_be_adopted_again() {
    let Fixture { project, company, .. } = Fixture::new();
    project.run_ok("remove company --keep-files");
    project.replace(OVERLAY_COPY, "locked = true", "locked = false").run_ok("check");
    project.write(OVERLAY_COPY, OVERLAY);
    let report = project.run_ok(&format!("add '{}'", get_location(&company)));
    assert_eq!(report["files"][0]["fate"], "adopted");
}

#[test]
fn a_project_as_a_source_omits_the_sources_that_both_have() {
    let fixture = Fixture::new();
    let author = TestProject::copy_of(fixture.project.root());
    author
        .write("gatefold/overlays/team.toml", "extends = 'memo'\nsettings.min_words = 4\n")
        .write("tests/unit.py", "");
    let report =
        fixture.project.run_ok(&format!("add '{}' --name team", get_location(author.commit_all())));
    assert_eq!(
        report["files"],
        serde_json::json!([{ "path": "gatefold/overlays/team.toml", "fate": "added" }])
    );
}
