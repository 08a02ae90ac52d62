//! What git brings in while a task is open in place is not the worker's change.

use crate::support::TestProject;

const ROUTE: &str = r#"
    [artifacts]
    source = { path = "src/**", editable = true, optional = true }
    patch = { changes = "code" }
    [[phase]]
    id = "code"
    in_place = true
    writes = ["source"]
    [[phase]]
    id = "look"
    reads = ["patch"]
    ask = "Good?"
    options = [{ id = "yes" }]
"#;

/// Returns a project with an open task, and a branch `other` that changes files in and outside its outputs.
fn create_project() -> TestProject {
    let project = TestProject::with_routes(&[("r", ROUTE)]);
    project
        .write("src/a.c", "int a;\n")
        .write("src/b.c", "int b;\n")
        .write("README.md", "One.\n")
        .commit_all();
    project
        .run_git("switch --create other")
        .write("README.md", "Two.\n")
        .write("src/b.c", "long b;\n")
        .commit_all();
    project.run_git("switch main").open_task("r/code", "ann", &[("src/a.c", "long a;\n")]);
    project
}

#[test]
fn a_merge_a_pull_and_a_rebase_are_neither_refused_nor_in_the_change_set() {
    let histories: [&[&str]; 5] = [
        &["merge other"],
        &["pull . other"],
        &["merge --no-ff --no-commit other"],
        &["commit --message own src", "merge --no-edit other"],
        &["commit --message own src", "rebase other"],
    ];
    for lines in histories {
        let project = create_project();
        lines.iter().for_each(|line| _ = project.run_git(line));
        project.run_ok("complete r/code");
        assert_eq!(
            project.run_ok("eval r/look 'patch.map(|file| file.path)'")["value"],
            serde_json::json!(["src/a.c"]),
            "{lines:?}"
        );
    }
}

#[test]
fn the_workers_own_commit_and_an_edit_after_the_merge_are_still_theirs() {
    let project = create_project();
    project
        .write("NOTES.md", "Mine.\n")
        .run_git("add NOTES.md")
        .run_git("commit --message own")
        .run_git("merge --no-edit other");
    assert_eq!(
        project.run_refused("complete r/code", "OUTPUT_OUTSIDE_CONTRACT")["path"],
        "NOTES.md"
    );
    project.run_git("rm NOTES.md").write("README.md", "Three.\n");
    assert_eq!(
        project.run_refused("complete r/code", "OUTPUT_OUTSIDE_CONTRACT")["path"],
        "README.md"
    );
    project.write("README.md", "Two.\n").run_ok("complete r/code");
}
