//! Whole features, from their approval to a branch that CI accepts.

use insta::assert_snapshot;

use super::{Team, get_tool_path, list_completed};

/// Scripts a task that adds `shop/NAME.py`, whose function `NAME` multiplies by `factor`.
fn script_task(team: &Team, task: &str, name: &str, factor: i32) {
    let format_test = |suffix: &str, input: i32| {
        format!(
            "'from shop.{name} import {name}\\ndef test_{name}{suffix}():\\n    assert {name}({input}) == {}'",
            input * factor
        )
    };
    let tests = format!(
        "put tests/test_{name}.py {}\nput tests/held_out/test_{name}_other.py {}",
        format_test("", 2),
        format_test("_other", 70)
    );
    team.set_script(&format!("{task}/tests"), "any", &tests);
    team.set_script(
        &format!("{task}/implement"),
        "any",
        &format_code(name, &format!("n * {factor}")),
    );
}

fn format_code(name: &str, expression: &str) -> String {
    format!("put shop/{name}.py 'def {name}(n):\\n    return {expression}'\n")
}

#[test]
#[ignore = "needs pytest"]
fn two_features_go_through_side_by_side_to_a_branch_that_verifies() {
    let team = Team::new("test_first = true", "");
    let project = &team.project;
    project.run_git("switch --create work");
    team.add_feature(
        "001-points",
        &["A purchase earns 2 points.", "A referral earns 5 points."],
        "## Phase 1\n\n- [ ] T001 [P] [US1] Add shop/earn.py (FR-001)\n- [ ] T002 [P] [US1] Add shop/refer.py (FR-002)\n\n## Phase 2\n\n- [ ] T003 Describe points in docs/points.md\n",
    );
    team.add_feature(
        "002-shipping",
        &["A parcel costs 7 cents a gram."],
        "- [ ] T001 [US1] Add shop/ship.py (FR-001)\n",
    );
    script_task(&team, "001-points/T001", "earn", 2);
    script_task(&team, "001-points/T002", "refer", 5);
    script_task(&team, "002-shipping/T001", "ship", 7);
    let rejection = r#"echo '{"verdict": "revise", "summary": "Obscure.", "problems": [{"path": "shop/ship.py", "line": 2, "message": "Multiply by 7."}]}'"#;
    team.set_script("001-points/T003/implement", "any", "put docs/points.md 'Points are earned.'")
        .set_script("001-points/T001/implement", "1", &format_code("earn", "n * 3"))
        .set_script("002-shipping/T001/implement", "1", &format_code("ship", "n * 8 - n"))
        .set_script("002-shipping/T001/review", "1", rejection);

    let report = project.run_ok("run --worktrees --jobs 3");
    assert_eq!(report["state"], "person", "{report}");
    assert!(
        team.read_brief("001-points/T001/implement", 2)
            .contains("the test `test_earn` failed: assert 6 == 4")
    );
    assert!(team.read_brief("002-shipping/T001/implement", 2).contains("Multiply by 7."));
    team.decide("feature/002-shipping/accept", "accept");
    team.decide("feature/001-points/accept", "accept");

    // Only the task that cites the requirement is done again.
    project.replace("specs/001-points/spec.md", "earns 5 points", "earns 6 points");
    team.approve_feature("001-points");
    script_task(&team, "001-points/T002", "refer", 6);
    let report = project.run_ok("run --worktrees --jobs 3");
    assert_snapshot!(list_completed(&report).join("\n"), @"
    feature/001-points/test
    task/001-points/T002/implement
    task/001-points/T002/review
    task/001-points/T002/tests
    ");
    team.decide("feature/001-points/accept", "accept");
    assert_eq!(project.get_next(), "done");
    assert_snapshot!(project.capture_output("report traceability feature/001-points"), @"
    # Traceability

    ## 001-points

    3 of 3 tasks are finished. State: accepted by ann.

    | Story | Title | Tasks | Finished |
    |---|---|---|---|
    | US1 | User Story 1 - Pay (Priority: P1) | T001, T002 | 2 of 2 |

    | Requirement | Text | Tasks | Finished |
    |---|---|---|---|
    | FR-001 | A purchase earns 2 points. | T001 | 1 of 1 |
    | FR-002 | A referral earns 6 points. | T002 | 1 of 1 |

    | Task | Cites | State | Files | Evidence |
    |---|---|---|---|---|
    | T001 | US1, FR-001 | done | tests/held_out/test_earn_other.py, tests/test_earn.py, shop/earn.py | tests by agent:task/001-points/T001/tests (run); implement by agent:task/001-points/T001/implement (tests passed); review by agent:task/001-points/T001/review (round 1) |
    | T002 | US1, FR-002 | done | tests/held_out/test_refer_other.py, tests/test_refer.py, shop/refer.py | tests by agent:task/001-points/T002/tests (run); implement by agent:task/001-points/T002/implement (tests passed); review by agent:task/001-points/T002/review (round 2) |
    | T003 |  | done | docs/points.md | implement by agent:task/001-points/T003/implement (tests passed); review by agent:task/001-points/T003/review (round 1) |
    [exit 0]
    ");

    let clone = project.clone_repository("");
    clone.run_ok("verify --base origin/main --require-changed");
    project.run_ok("verify --base main --require-changed");
    project.replace("shop/ship.py", "n * 7", "n * 9").write("shop/extra.py", "").commit_all();
    let report = project.run_ok("verify --base main");
    let unrecorded = report["base"]["review"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|item| item["code"] == "UNRECORDED_CHANGE");
    assert_eq!(
        Vec::from_iter(unrecorded.map(|item| &item["path"])),
        ["shop/extra.py", "shop/ship.py"]
    );

    project.write(
        "specs/002-shipping/tasks.md",
        format!("{}- [x] T002 Ticked by hand\n", project.read("specs/002-shipping/tasks.md")),
    );
    project.run_refused("verify --base main --require-changed", "TASK_INCOMPLETE");
}

#[test]
#[ignore = "needs pytest and ruff"]
fn a_linter_is_a_gate_of_three_lines_whose_findings_have_a_file_and_a_line() {
    let team = Team::new("", "attempts = 1");
    let gate = format!(
        "code = 'LINT'\ncommand = ['{}', 'check', '--no-cache', '--output-format=concise']\nreport = 'lines'\n",
        get_tool_path("ruff")
    );
    team.project.write("gatefold/overlays/task.toml", format!("[[add_gate.implement]]\n{gate}"));
    team.add_feature("001-sale", &["A sale."], "- [ ] T001 [US1] Add shop/sale.py (FR-001)\n");
    team.set_script("001-sale/T001/implement", "any", "put shop/sale.py '# A sale.\\nimport os'");
    let report = team.project.run_json("run", 1);
    let finding = &report["given_up"][0]["findings"][0];
    assert_snapshot!(format!("{} {} {} {}", finding["code"], finding["path"], finding["line"], finding["message"]), @r#""LINT" "shop/sale.py" 2 "F401 [*] `os` imported but unused""#);
}
