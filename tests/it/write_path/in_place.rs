//! What a worker in place changes outside its outputs is reported, and can be restored.

use crate::support::TestProject;

const ROUTE: &str = r#"
    [artifacts]
    notes = { path = "notes.md", editable = true }
    source = { path = "src/**", optional = true, editable = true }
    [[phase]]
    id = "notes"
    after = []
    writes = ["notes"]
    [[phase]]
    id = "code"
    after = []
    in_place = true
    writes = ["source"]
"#;

fn create_project() -> TestProject {
    let project = TestProject::with_routes(&[("r", ROUTE)]);
    project.write("README.md", "Read me.\n").write("src/a.c", "int a;\n");
    project.complete_task("r/notes", "ann", &[("notes.md", "First.\n")]);
    project.write("notes.md", "First.\nA manual edit.\n");
    project
}

/// Runs the `restore` command that the refusal prints for `path`.
fn follow_fix(project: &TestProject, path: &str) {
    let finding = project.run_refused("complete r/code --as bob", "OUTPUT_OUTSIDE_CONTRACT");
    assert_eq!(finding["path"], path);
    project.run_ok(finding["fix"].as_str().unwrap().split('`').nth(1).unwrap());
}

#[test]
fn the_printed_fix_restores_any_overwritten_or_removed_file() {
    let changes = [
        ("notes.md", Some("First.\n")),
        ("notes.md", Some("Other.\n")),
        ("README.md", None),
        ("gatefold.toml", Some("lease = 5")),
    ];
    for (path, text) in changes {
        let project = create_project();
        let original = project.read(path);
        project.open_task("r/code", "bob", &[("src/b.c", "int b;\n")]);
        match text {
            Some(text) => _ = project.write(path, text),
            None => std::fs::remove_file(project.path(path)).unwrap(),
        }
        follow_fix(&project, path);
        assert_eq!(project.read(path), original);
        project.run_ok("complete r/code --as bob");
    }
}

#[test]
fn an_original_is_listed_and_restored_before_any_submission_and_after_cancel() {
    let project = create_project();
    project.open_task("r/code", "bob", &[("notes.md", "Other.\n"), ("src/a.c", "long a;\n")]);
    assert_eq!(project.run_ok("restore src/a.c --list")["versions"].as_array().unwrap().len(), 1);
    project.run_ok("restore notes.md");
    assert_eq!(project.read("notes.md"), "First.\nA manual edit.\n");
    project.run_ok("cancel r/code --as bob");
    project.run_ok("restore src/a.c");
    assert_eq!(project.read("src/a.c"), "int a;\n");
}

#[test]
fn another_tasks_commit_is_not_the_workers_change_but_reverting_it_is() {
    let project = create_project();
    let before_open = project.read("notes.md");
    project.open_task("r/code", "bob", &[]);
    project.run_ok("reopen r/notes");
    project.complete_task("r/notes", "ann", &[("notes.md", "Second.\n")]);
    project.run_ok("submit r/code --as bob");
    follow_fix(project.write("notes.md", before_open), "notes.md");
    assert_eq!(project.read("notes.md"), "Second.\n");
    project.run_ok("complete r/code --as bob");
}

#[test]
fn work_in_place_completes_although_it_makes_a_needed_route_stale() {
    let audit = "artifacts.source.path = 'src/**'\n[[phase]]\nid = 'read'\nreads = ['source']";
    let project = TestProject::with_routes(&[
        ("audit", audit),
        ("r", &format!("needs = ['audit']\n{ROUTE}")),
    ]);
    project.write("src/a.c", "int a;\n").complete_task("audit/read", "ann", &[]);
    project.complete_task("r/code", "bob", &[("src/a.c", "long a;\n")]);
    assert_eq!(project.get_states("audit"), "stale");
}

#[test]
fn a_review_in_place_starts_without_a_verdict_on_other_text() {
    let route = r#"
        artifacts = { draft = { path = "draft.md", editable = true }, verdict = { path = "verdict.md" } }
        [[phase]]
        id = "draft"
        writes = ["draft"]
        [[phase]]
        id = "review"
        in_place = true
        reads = ["draft"]
        writes = ["verdict"]
        independent_of = ["draft"]
    "#;
    let project = TestProject::with_routes(&[("r", route)]);
    project.complete_task("r/draft", "ann", &[("draft.md", "One.")]);
    project.open_task("r/review", "bob", &[("verdict.md", "Good.")]);
    project.write("draft.md", "Two.").run_ok("open r/review --refresh --as bob");
    project.run_refused("complete r/review --as bob", "ARTIFACT_MISSING");
    project.write("verdict.md", "Good.").run_ok("complete r/review --as bob");

    project.write("draft.md", "Three.").open_task("r/review", "bob", &[]);
    project.run_refused("complete r/review --as bob", "ARTIFACT_MISSING");
}

const GUARDED_ROUTE: &str = r#"
    [artifacts]
    spec = { path = "spec.md" }
    key = { path = "key.md" }
    log = { path = "log.md" }
    note = { path = "note.md" }
    [[phase]]
    id = "code"
    in_place = true
    reads = ["spec"]
    hidden = ["key"]
    writes = ["log"]
    gate = [{ code = "DROPPED", check = "log.text.starts_with(before.log.text)" }]
    [[phase]]
    id = "note"
    after = []
    in_place = true
    writes = ["note"]
"#;

fn create_guarded_project() -> TestProject {
    let project = TestProject::with_routes(&[("r", GUARDED_ROUTE)]);
    project.write("spec.md", "Spec.").write("key.md", "Key.").write("log.md", "One.\n");
    project
}

#[test]
fn only_a_persons_refresh_accepts_a_changed_input_and_never_a_hidden_one() {
    let (project, refresh) = (create_guarded_project(), "open r/code --refresh --as bob");
    project.open_task("r/code", "bob", &[("spec.md", "Other.")]);
    let refusal = project.run_json("complete r/code --as bob", 1);
    assert_eq!(crate::support::list_codes(&refusal), ["OUTPUT_OUTSIDE_CONTRACT"]);
    let mut as_agent = project.create_command(refresh);
    assert!(as_agent.env("GATEFOLD_TASK", "r/code").output().unwrap().status.success());
    project.run_refused("submit r/code --as bob", "OUTPUT_OUTSIDE_CONTRACT");
    project.run_ok(refresh);
    project.run_ok("submit r/code --as bob");
    project.write("key.md", "Mine.").run_ok(refresh);
    project.run_refused("submit r/code --as bob", "OUTPUT_OUTSIDE_CONTRACT");
}

#[test]
fn two_open_tasks_do_not_report_each_others_outputs() {
    let project = create_guarded_project();
    project.open_task("r/code", "bob", &[("log.md", "One.\nTwo.\n")]);
    project.complete_task("r/note", "cy", &[("note.md", "A note.")]);
    project.run_ok("reopen r/note");
    project.open_task("r/note", "cy", &[("note.md", "Another note.")]);
    project.run_ok("complete r/code --as bob");
    project.run_ok("complete r/note --as cy");
}

#[test]
fn a_file_that_the_fix_removes_can_be_restored() {
    let project = create_guarded_project();
    project.open_task("r/code", "bob", &[("idea.md", "A person's idea.")]);
    project.run_refused("complete r/code --as bob", "OUTPUT_OUTSIDE_CONTRACT");
    std::fs::remove_file(project.path("idea.md")).unwrap();
    project.run_ok("restore idea.md");
    assert_eq!(project.read("idea.md"), "A person's idea.");
}

#[test]
fn the_next_worker_inherits_what_an_ended_lease_changed() {
    let project = create_guarded_project();
    project.write("gatefold.toml", "lease = 0");
    project.open_task("r/code", "bob", &[("log.md", "Two.\n"), ("stray.md", "Stray.")]);
    project.run_refused("complete r/code --as bob", "DROPPED");
    project.open_task("r/code", "cy", &[]);
    project.run_refused("complete r/code --as cy", "OUTPUT_OUTSIDE_CONTRACT");

    let cancelled = project.run_ok("cancel r/code --as cy");
    assert_eq!(cancelled["left_in_project"], serde_json::json!(["log.md", "stray.md"]));
    project.open_task("r/code", "cy", &[]);
    project.run_refused("complete r/code --as cy", "DROPPED");
    project.write("log.md", "One.\nTwo.\n").run_ok("complete r/code --as cy");
}

#[test]
#[cfg(unix)]
fn the_printed_fix_restores_an_executable_a_symlink_and_a_name_with_a_dash() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (project, script) = (create_project(), "-run.sh");
    project.write(script, "true");
    std::fs::set_permissions(project.path(script), PermissionsExt::from_mode(0o755)).unwrap();
    symlink("README.md", project.path("link")).unwrap();
    project.open_task("r/code", "bob", &[]);
    std::fs::remove_file(project.path(script)).unwrap();
    follow_fix(&project, script);
    assert_ne!(project.path(script).metadata().unwrap().permissions().mode() & 0o100, 0);

    std::fs::remove_file(project.path("link")).unwrap();
    let finding = project.run_refused("complete r/code --as bob", "OUTPUT_OUTSIDE_CONTRACT");
    assert!(finding["fix"].as_str().unwrap().contains("`ln -sfn -- README.md link`"));
}
