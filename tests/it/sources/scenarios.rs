//! The rules under which the scenarios of each source run.

use super::{Fixture, MODULE, OVERLAY, ROUTE, create_repository, get_location};
use crate::support::TestProject;

const SAMPLE_OUTPUT: &str = "tests/sample/simulation/outputs/memo.md";

fn format_scenario(expectation: &str) -> String {
    format!("subject = 'memo'\n[[scenario]]\nname = 'memo'\ntry = 'write'\n{expectation}\n")
}

/// Each of the three layers has a scenario that the next layer would fail.
fn create_layered_fixture() -> Fixture {
    let fixture = Fixture::new();
    let Fixture { workflow, company, project } = &fixture;
    workflow
        .write(SAMPLE_OUTPUT, "A secret.\n")
        .write("tests/memo.toml", format_scenario("next = 'done'"))
        .commit_all();
    company
        .write("tests/policy.toml", format_scenario("write.text = 'One two three.'\nnext = 'done'"))
        .commit_all();
    project.run_ok("upgrade workflow company@main --apply");
    project
        .write("gatefold/routes/aside.toml", "[[phase]]\nid = 'think'")
        .write("gatefold/overlays/team.toml", "extends = 'memo'\nsettings.min_words = 4")
        .write("gatefold/tests/team.toml", format_scenario("refused = ['NO_SECRET', 'TOO_SHORT']"));
    fixture
}

#[test]
fn a_sources_scenarios_run_without_what_comes_after_it() {
    assert_eq!(create_layered_fixture().project.run_ok("test")["passed"], 3);
}

#[test]
fn mutations_run_under_the_same_rules_as_the_scenarios() {
    let Fixture { project, .. } = create_layered_fixture();
    // Under the overlays the sample is refused, so nothing could be mutated.
    let report = project.run_ok("test --mutate memo.toml");
    assert_eq!(report["mutations"][0]["after"], "memo/write");
}

#[test]
fn a_source_that_extends_the_projects_route_is_tested_with_it() {
    let scenario = format_scenario("write.text = 'One two three.'\nnext = 'done'");
    let company = create_repository(&[
        ("overlays/policy.toml", OVERLAY),
        ("rules/policy.rhai", MODULE),
        ("tests/policy.toml", &scenario),
    ]);
    let project = TestProject::with_routes(&[("memo", ROUTE)]);
    project.run_ok(&format!("add '{}'", get_location(&company)));
    project.write("gatefold/overlays/team.toml", "extends = 'memo'\nsettings.min_words = 4");
    assert_eq!(project.run_ok("test")["passed"], 1);
}

#[test]
fn two_workflows_with_the_same_test_paths_keep_their_own_samples() {
    let Fixture { project, .. } = &create_layered_fixture();
    let scenario = format_scenario("next = 'done'").replace("'memo'", "'note'");
    let other = create_repository(&[
        ("routes/note.toml", ROUTE),
        ("tests/memo.toml", &scenario),
        (SAMPLE_OUTPUT, "Other words.\n"),
    ]);
    project.run_ok(&format!("add '{}' --name other", get_location(&other)));
    assert_eq!(project.run_ok("test")["passed"], 4);
    other.write(SAMPLE_OUTPUT, "Short.\n").commit_all();
    project.run_ok("upgrade other --apply");
    assert_eq!(
        project.run_json("test", 1)["failures"][0]["file"],
        "gatefold/tests/other/memo.toml"
    );
}

#[test]
fn a_project_that_is_copied_whole_has_passing_tests() {
    let (fixture, project) = (create_layered_fixture(), TestProject::empty());
    project.run_ok(&format!("init --pack '{}'", get_location(&fixture.project)));
    assert_eq!(project.run_ok("test")["passed"], 1);
}
