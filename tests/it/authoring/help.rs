//! `gatefold help` and `--help`.

use insta::assert_snapshot;

use crate::support::TestProject;

#[test]
fn the_commands_are_grouped_by_who_uses_them() {
    let directory = TestProject::empty();
    let help = directory.run("--help").stdout;
    assert_snapshot!(help.split_once("\nOptions:").unwrap().0);
    assert!(directory.run("help").stdout.contains("Writing rules:"));
    assert!(directory.run("help new gate").stdout.contains("gatefold new gate"));
}

#[test]
fn an_engine_code_is_explained_outside_a_project_however_it_is_typed() {
    let directory = TestProject::empty();
    let explanation = directory.run("help FORMAL_FILE_CHANGED").stdout;
    assert_snapshot!(explanation);
    assert_eq!(directory.run("help formal-file-changed").stdout, explanation);
}

#[test]
fn a_gates_code_is_explained_from_the_rules() {
    let project = TestProject::empty();
    project.run_ok("init");
    assert_snapshot!(project.run("help TOO_SHORT").stdout);
    let typo = project.run("help TO_SHORT");
    assert!(typo.status == 2 && typo.stderr.contains("did you mean `TOO_SHORT`?"));
}
