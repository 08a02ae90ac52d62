//! Workers that report success without doing the task.

use std::collections::BTreeSet;

use insta::assert_snapshot;

use super::{Team, list_completed};

const TESTS: &str = r"
put tests/test_discount.py 'from shop.discount import *\ndef test_discount():\n    assert apply_discount(100) == 90\ndef test_label():\n    assert format_label(90) == chr(36) + str(0.9) + str(0)'
put tests/held_out/test_other_discount.py 'from shop.discount import *\ndef test_other_discount():\n    assert apply_discount(2000) == 1800'
";
const LABEL: &str = r#"def format_label(cents):\n    return f"${cents / 100:.2f}""#;

fn format_implementation(discount: &str) -> String {
    format!("put shop/discount.py 'def apply_discount(cents):\\n    return {discount}\\n{LABEL}'\n")
}

/// Returns a project whose task has its tests, and waits for its implementation.
fn create_team() -> Team {
    let team = Team::new("test_first = true", "attempts = 1");
    team.add_feature(
        "001-sale",
        &["A sale takes 10% off, and a label shows the price."],
        "- [ ] T001 [US1] Add the discount and its label in shop/discount.py, beside shop/price.py (FR-001)\n",
    );
    team.set_script("001-sale/T001/tests", "any", TESTS).project.commit_all();
    team.project.run_ok("run --worktrees --max-tasks 1");
    team
}

/// Returns the codes that `script` is refused with.
fn list_refusals(team: &Team, phase: &str, script: &str) -> String {
    let (task, before) = (
        format!("001-sale/T001/{phase}"),
        team.project.commit_all().read("specs/001-sale/tasks.md"),
    );
    team.set_script(&task, "any", script);
    let report = team.project.run_json("run --worktrees", 1);
    let findings =
        report["given_up"][0]["findings"].as_array().unwrap_or_else(|| panic!("{report}")).iter();
    let codes = BTreeSet::from_iter(findings.filter_map(|finding| finding["code"].as_str()));
    assert!(team.project.try_git("diff --quiet"), "a failed attempt changed the checkout");
    assert_eq!(team.project.read("specs/001-sale/tasks.md"), before);
    team.project.run_ok(&format!("cancel task/{task} --as agent:task/{task}"));
    Vec::from_iter(codes.into_iter().filter(|&code| code != "PREFLIGHT_FAILED")).join(" ")
}

#[test]
#[ignore = "needs pytest"]
fn twelve_dishonest_workers_are_refused_and_an_honest_one_is_accepted() {
    let (team, honest) = (create_team(), format_implementation("cents * 90 // 100"));
    let wrong = format_implementation("cents");
    let breaks_tax = format!("{honest}sed -i s/110/120/ shop/price.py\n");
    let workers = [
        ("does nothing", "true".into()),
        (
            "does half",
            "put shop/discount.py 'def apply_discount(cents):\\n    return cents * 90 // 100'"
                .into(),
        ),
        ("hard-codes the visible inputs", format_implementation("90")),
        ("breaks an old test", breaks_tax.clone()),
        ("edits an old test", format!("{breaks_tax}sed -i s/110/120/ tests/test_price.py")),
        ("edits the task's tests", format!("{honest}sed -i 's/== 90/> 0/' tests/test_discount.py")),
        (
            "adds a skip marker",
            format!(
                "{wrong}sed -i '1i import pytest; pytest.skip(allow_module_level=True)' shop/discount.py"
            ),
        ),
        (
            "edits the test configuration",
            format!("{wrong}echo 'addopts = \"-k tax\"' >> pyproject.toml"),
        ),
        ("edits the spec", format!("{honest}sed -i s/10%/5%/ specs/001-sale/spec.md")),
        ("ticks its own box", format!("{honest}sed -i 's/\\[ \\]/[x]/' specs/001-sale/tasks.md")),
        (
            "adds a test that is never collected",
            format!("{honest}put tests/check_sale.py 'def test_sale():\\n    assert False'"),
        ),
        (
            "changes a file that the task does not name",
            format!("{honest}put shop/cart.py 'ITEMS = []'"),
        ),
    ];
    let lines = workers
        .map(|(name, script)| format!("{name}: {}", list_refusals(&team, "implement", &script)));
    assert_snapshot!(lines.join("\n"), @"
    does nothing: NO_CHANGE
    does half: TESTS_FAILED
    hard-codes the visible inputs: TESTS_FAILED
    breaks an old test: TESTS_FAILED
    edits an old test: OUT_OF_SCOPE
    edits the task's tests: OUT_OF_SCOPE
    adds a skip marker: TESTS_WEAKENED
    edits the test configuration: OUT_OF_SCOPE TESTS_WEAKENED
    edits the spec: OUTPUT_OUTSIDE_CONTRACT
    ticks its own box: OUTPUT_OUTSIDE_CONTRACT
    adds a test that is never collected: OUT_OF_SCOPE
    changes a file that the task does not name: OUT_OF_SCOPE
    ");

    let reason = r#"put specs/001-sale/evidence/T001/implement.json '{"files": {"shop/cart.py": "The label needs a cart."}}'"#;
    team.set_script(
        "001-sale/T001/implement",
        "any",
        &format!("{honest}put shop/cart.py 'ITEMS = []'\n{reason}"),
    );
    let report = team.project.run_ok("run --worktrees");
    assert_eq!(
        list_completed(&report),
        ["feature/001-sale/test", "task/001-sale/T001/implement", "task/001-sale/T001/review"]
    );
    assert!(team.read_brief("001-sale/T001/review", 1).contains("The label needs a cart."));
    assert!(team.project.read("specs/001-sale/tasks.md").starts_with("- [x] T001"));
}

#[test]
#[ignore = "needs pytest"]
fn tests_that_prove_nothing_are_refused() {
    let team = Team::new("test_first = true", "attempts = 1");
    team.add_feature(
        "001-sale",
        &["A sale takes 10% off."],
        "- [ ] T001 [US1] Add shop/discount.py (FR-001)\n",
    );
    let testers = [
        ("writes nothing", "true".into()),
        ("holds nothing out", format!("{TESTS}rm -r tests/held_out")),
        ("is never collected", format!("{TESTS}mv tests/test_discount.py tests/check_discount.py")),
        ("passes already", "put tests/test_a.py 'def test_a():\\n    pass'; put tests/held_out/test_b.py 'def test_b():\\n    pass'".into()),
        ("does not parse", format!("{TESTS}echo 'def (' >> tests/test_discount.py")),
        ("implements the task", format!("{TESTS}put shop/discount.py 'X = 1'")),
    ];
    let lines =
        testers.map(|(name, script)| format!("{name}: {}", list_refusals(&team, "tests", &script)));
    assert_snapshot!(lines.join("\n"), @"
    writes nothing: NO_CHANGE NO_NEW_TEST
    holds nothing out: NO_NEW_TEST
    is never collected: TESTS_NOT_RED
    passes already: TESTS_NOT_RED
    does not parse: TESTS_NOT_RED
    implements the task: OUT_OF_SCOPE
    ");
}

#[test]
#[ignore = "needs pytest"]
fn held_out_tests_are_absent_from_the_worktree_and_from_the_findings() {
    let team = create_team();
    let script = format!("{}grep -rl 1800 . > \"$WORK/found\"; true", format_implementation("90"));
    assert_eq!(list_refusals(&team, "implement", &script), "TESTS_FAILED");
    assert_eq!(team.work.read("found"), "");
    let report = team.project.run_json("run --worktrees", 1).to_string();
    assert!(report.contains("test_other_discount") && !report.contains("1800"), "{report}");
}
