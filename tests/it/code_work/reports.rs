//! The reports that rules define.

use insta::assert_snapshot;

use super::children::{create_project, write_part};

#[test]
fn a_report_is_markdown_with_a_part_for_each_subject() {
    let project = create_project("- a\n- b a\n");
    project.run_ok("adopt --all");
    write_part(&project, "x/a");
    let outputs = ["report", "report progress", "report progress book/y", "report progres"];
    assert_snapshot!(outputs.map(|line| project.capture_output(line)).join("\n"), @"
    progress  Progress
    [exit 0]
    # Progress

    ## x
    - a: done
    - b: ready

    ## y
    - a: ready
    [exit 0]
    # Progress

    ## y
    - a: ready
    [exit 0]
    BAD_USAGE the rules define no report `progres`
      fix: did you mean `progress`?
    [exit 2]
    ");
}

#[test]
fn a_subject_whose_script_fails_is_reported_and_the_others_are_shown() {
    let project = create_project("- a\n");
    project.replace(
        "gatefold/routes/book.toml",
        "run = '",
        "run = 'if book == \"x\" { throw \"no\"; } ",
    );
    let report = project.run_json("report progress", 1);
    assert_eq!(
        (&report["markdown"], &report["findings"][0]["task"]),
        (&"# Progress\n\n## y\n- a: waiting\n".into(), &"book/x".into())
    );
}
