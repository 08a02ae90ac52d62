//! Change sets, and the other narrow bindings.

use insta::assert_snapshot;

use crate::support::TestProject;

const ROUTE: &str = r#"
    [artifacts]
    source = { path = "**", gitignore = true, exclude = ["review.json", "gatefold/**"], editable = true, optional = true }
    patch = { changes = "code" }
    review = { path = "review.json" }
    [[phase]]
    id = "code"
    in_place = true
    writes = ["source"]
    gate = [{ code = "NO_CHANGE", check = "!patch.is_empty()" }]
    [[phase]]
    id = "review"
    reads = ["patch"]
    writes = ["review"]
    gate = [{ code = "REVISE", check = "review.data.ok", back_to = "code" }]
"#;

fn create_reviewed_project() -> (TestProject, String) {
    let project = TestProject::with_routes(&[("r", ROUTE)]);
    project
        .write("README.md", "Read me.\n")
        .write("a.c", "int a;\nint b;\n")
        .write("old.c", "int old;\n");
    project.open_task("r/code", "ann", &[]);
    project.run_refused("complete r/code", "NO_CHANGE");
    project
        .write("a.c", "int a;\nlong b;\n")
        .write("scratch.c", "int x;\n")
        .run_ok("complete r/code");
    project.complete_task("r/review", "bob", &[("review.json", r#"{"ok": false}"#)]);

    project.open_task("r/code", "ann", &[("new.c", "int c;\n")]);
    ["old.c", "scratch.c"]
        .iter()
        .for_each(|path| std::fs::remove_file(project.path(path)).unwrap());
    project.run_ok("complete r/code");
    let workspace = project.open_task("r/review", "bob", &[("review.json", r#"{"ok": true}"#)]);
    let mut files = crate::support::list_files(&workspace);
    files.sort();
    let diffs = files.iter().filter(|path| path.ends_with(".diff"));
    let shown = format!(
        "{}\n{}",
        files.join(" "),
        String::from_iter(diffs.map(|path| std::fs::read_to_string(workspace.join(path)).unwrap()))
    );
    project.run_ok("complete r/review --as bob");
    (project, shown)
}

#[test]
fn a_reviewer_gets_one_diff_of_all_rounds() {
    assert_snapshot!(create_reviewed_project().1, @"
    .gatefold/changes.diff .gatefold/task.json .gatefold/task.md a.c new.c review.json
    --- a/a.c
    +++ b/a.c
    @@ -1,2 +1,2 @@
     int a;
    -int b;
    +long b;
    --- /dev/null
    +++ b/new.c
    @@ -0,0 +1 @@
    +int c;
    --- a/old.c
    +++ /dev/null
    @@ -1 +0,0 @@
    -int old;
    ");
}

#[test]
fn only_the_changed_files_are_bound_and_a_clone_has_their_earlier_versions() {
    let project = create_reviewed_project().0.clone_repository("");
    assert_eq!(project.write("README.md", "One more line.\n").get_states("r"), "done done");
    assert_eq!(project.write("a.c", "int a;\nchar b;\n").get_states("r"), "done stale");
    assert!(project.capture_output("eval r/review 'patch[0].diff'").contains("-int b;"));
    assert_eq!(project.write("a.c", "int a;\nlong b;\n").get_states("r"), "done done");
}

#[test]
fn a_seal_holds_except_for_the_item_that_a_phase_reads() {
    let route = r#"
        subjects = '["T1", "T10"]'
        variables = ["id"]
        [artifacts]
        entry = { path = "list.md", item = "{id}", ignore_checkboxes = true }
        guide = { path = "guide.md" }
        result = { path = "out/{id}.md" }
        [[phase]]
        id = "work"
        reads = ["entry", "guide"]
        writes = ["result"]
        seal = true
        seal_except = ["entry"]
    "#;
    let project = TestProject::with_routes(&[("r", route)]);
    project
        .write("guide.md", "Be brief.\n")
        .write("list.md", "- [ ] T10 Ten\n- [ ] **T1** One\n  - A detail\n");
    for id in ["T1", "T10"] {
        project.complete_task(
            &format!("r/{id}/work"),
            "ann",
            &[(&format!("out/{id}.md"), "Done.\n")],
        );
    }
    let get_states = || ["r/T1", "r/T10"].map(|subject| project.get_states(subject));
    project.write("guide.md", "Be long.\n").replace("list.md", "[ ]", "[x]").replace(
        "list.md",
        "- [x] T10",
        "- [ ] T2 Two\n- [x] T10",
    );
    assert_eq!(get_states(), ["done", "done"]);
    project.replace("list.md", "A detail", "Another detail");
    assert_eq!(get_states(), ["stale", "done"]);
    project.complete_task("r/T1/work", "ann", &[("out/T1.md", "Done again.\n")]);
    project.write("guide.md", "Be kind.\n");
    assert_eq!(get_states(), ["done", "done"]);
}

const TASKS: &str = r#"
    subjects = '["a", "b"]'
    variables = ["id"]
    [artifacts]
    source = { path = "src/**", gitignore = true, editable = true, optional = true }
    patch = { changes = "code" }
    [[phase]]
    id = "code"
    in_place = true
    writes = ["source"]
    gate = [{ code = "NO_CHANGE", check = "!patch.is_empty()" }, { code = "TESTS", command = ["true"] }]
    [[phase]]
    id = "approve"
    reads = ["patch"]
    ask = "Good?"
    options = [{ id = "yes" }]
    seal = true
"#;

#[test]
fn a_diff_has_manual_edits_but_not_what_another_task_changed() {
    let project = TestProject::with_routes(&[("r", TASKS)]);
    let get_diff =
        || project.run_ok("eval r/a/approve 'patch[0].diff'")["value"].as_str().unwrap().to_owned();
    project.complete_task("r/a/code", "ann", &[("src/x.c", "a\n")]);
    assert!(
        project.write("src/x.c", "a\nmanual\n").try_git("init")
            && get_diff().ends_with("\n+a\n+manual\n")
    );
    project.write("src/x.c", "a\n").complete_task("r/b/code", "bob", &[("src/x.c", "a\nb\n")]);
    assert!(get_diff().ends_with("\n+a\n b\n"), "{}", get_diff());
    project.run_ok("reopen r/a/code");
    project.complete_task("r/a/code", "ann", &[("src/x.c", "a\nb\nagain\n")]);
    assert!(get_diff().ends_with("\n+a\n b\n+again\n"), "{}", get_diff());
    assert!(
        project.run_ok("cards")["cards"][0]["proposal"][0]["diff"]
            .as_str()
            .unwrap()
            .ends_with(" b\n+again\n")
    );
}

#[test]
fn two_tasks_with_change_sets_are_not_open_in_the_project_at_once() {
    let project = TestProject::with_routes(&[("r", TASKS)]);
    project.open_task("r/a/code", "ann", &[("src/a.c", "a\n")]);
    project.run_refused("open r/b/code --as bob", "TASK_HELD");
    project.run_ok("complete r/a/code");
    project.complete_task("r/b/code", "bob", &[("src/b.c", "b\n")]);
}

#[test]
fn a_branch_verifies_when_a_manual_edit_replaced_content_that_was_never_committed() {
    let project = TestProject::with_routes(&[("r", TASKS)]);
    project.commit_all().run_git("switch --create work").complete_task(
        "r/a/code",
        "ann",
        &[("src/x.c", "a\n")],
    );
    project.write("src/x.c", "a\nmanual\n").run_ok("advance");
    project.run_ok("decide r/a/approve yes");
    project.complete_task("r/b/code", "bob", &[("src/x.c", "a\nmanual\nb\n")]);
    project.clone_repository("").run_ok("verify --base origin/main");
}
