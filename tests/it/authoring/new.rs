//! `new` makes working files, each with a test that passes.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::format_check_findings;
use crate::support::{TestProject, copy_directory};

fn init_project(line: &str) -> TestProject {
    let project = TestProject::empty();
    project.run_ok(line);
    project
}

/// Runs `new`, then the test that it made.
#[track_caller]
fn run_new_and_test(project: &TestProject, description: &str) -> Value {
    let answer = project.run_ok(&format!("new {description}"));
    assert_eq!(answer["findings"], json!([]), "{description}");
    let mut created =
        answer["created"].as_array().unwrap().iter().map(|item| item.as_str().unwrap());
    project.run_ok(&format!("test {}", created.find(|path| path.contains("/tests/")).unwrap()))
}

#[test]
fn a_route_a_gate_and_a_template_are_covered_from_the_start() {
    let project = init_project("init");
    for description in
        ["route 备忘.v2", "gate 备忘.v2/draft no-todo", "template short --for note/draft"]
    {
        run_new_and_test(&project, description);
    }
    assert_eq!(format_check_findings(&project, 0), "");
    assert_eq!(project.run_ok("test --require-coverage")["passed"], 7);
    assert_snapshot!(project.read("gatefold/overlays/备忘.v2-no-todo.toml"), @r#"
    #:schema ../.schemas/overlay.json
    extends = "备忘.v2"

    [[add_gate.draft]]
    code = "NO_TODO"
    about = "no placeholder is left in the text"
    # Rhai that returns true, false or a list of findings. `gatefold eval` tries one on a real task.
    check = '''
    let phrases = ["TODO", "TBD"];
    draft.prose.find(phrases)
        .map(|hit| hit.finding(`"${hit}" is still in the text`, "finish this part"))
    '''
    "#);

    project.write("notes/bees/brief.md", "Bees.");
    let start = std::fs::read_to_string(
        project.open_task("note/bees/draft", "ann", &[]).join("notes/bees/draft.md"),
    );
    assert_eq!(start.unwrap(), project.read("gatefold/rules/templates/short.md"));
}

#[test]
fn the_tests_fail_without_what_they_test() {
    let project = init_project("init");
    run_new_and_test(&project, "gate note/draft NO_TODO");
    project.replace("gatefold/overlays/note-no-todo.toml", "\"TODO\", ", "");
    assert_eq!(project.run_json("test no-todo", 1)["failed"], 1);

    let project = init_project("init --pack triadic");
    assert_eq!(project.run_ok("new template press-release")["findings"], json!([]));
    std::fs::remove_file(project.path("gatefold/rules/templates/press-release.toml")).unwrap();
    assert_eq!(project.run_json("test press-release", 1)["failed"], 1);
}

#[test]
fn a_gate_fits_any_kind_of_phase_even_with_no_sample() {
    let project = TestProject::with_routes(&[(
        "page",
        "each = 'pages/{name}/'\n[artifacts]\nsources.path = 'pages/{name}/sources/*.md'\n\
         plan.path = 'pages/{name}/plan.json'\npage = { path = 'site/{name}.md', formal = true }\n\
         [[phase]]\nid = 'plan'\nreads = ['sources']\nwrites = ['plan']\n\
         [[phase]]\nid = 'lint'\nreads = ['sources']\ncommand = ['true']\n\
         [[phase]]\nid = 'approve'\nreads = ['plan']\nask = 'Good?'\noptions = [{ id = 'yes' }]\n\
         [[phase]]\nid = 'publish'\nreads = ['plan']\nwrites = ['page']\nrun = 'write(page, plan.text)'",
    )]);
    for phase in ["plan", "lint", "approve", "publish"] {
        run_new_and_test(&project, &format!("gate page/{phase} big-{phase}"));
    }
    project.run_ok("test --require-coverage");
}

#[test]
fn a_test_that_needs_real_content_says_so() {
    let project = TestProject::from_sample("post");
    assert_snapshot!(project.capture_output("new gate post/draft NO_TODO"), @"
    created gatefold/overlays/post-no-todo.toml
    created gatefold/tests/post-no-todo.toml
    warning NOT_SUPPLIED `gatefold/tests/post-no-todo.toml` does not pass yet
      fix: `gatefold test` says where it stops; give it files that get that far

    gatefold test
    [exit 0]
    ");
    assert_snapshot!(project.read("gatefold/tests/post-no-todo.toml"), @r#"
    #:schema ../.schemas/scenario.json
    sample = ""
    subject = "post/example"

    # The project that each scenario starts from.
    [files]
    "posts/example/brief.md" = "Put a realistic text here."

    # What the workers submit.
    [outputs]
    "posts/example/draft.md" = "Put a realistic text here."

    [[scenario]]
    name = "good work passes NO_TODO"
    try = "draft"
    absent = "NO_TODO"

    [[scenario]]
    name = "a placeholder is refused"
    try = "draft"
    append.draft = "\nTODO"
    refused = "NO_TODO"
    "#);
}

#[test]
fn a_trial_copy_takes_the_files_and_nothing_else() {
    let project = init_project("init");
    copy_directory(&project.path("gatefold"), &project.path("trial"));
    project.run_ok("new route memo --into trial");
    assert!(project.path("trial/routes/memo.toml").exists());
    assert!(
        !project.path("gatefold/routes/memo.toml").exists()
            && !project.path("trial/.gatefold").exists()
    );
}

#[test]
fn errors_are_reported_and_nothing_is_written() {
    let project = init_project("init");
    project.run_ok("new route memo");
    let lines = [
        "route note",
        "route ../up",
        "route gatefold",
        "gate draft NO_TODO",
        "gate note/drafts NO_TODO",
        "gate note/draft TOO_SHORT",
        "gate note/draft 'a\"b'",
        "template short",
        "template short --for note/brief",
        "route other --rules gatefold",
        "route other --into .",
    ];
    assert_snapshot!(lines.map(|line| project.capture_output(&format!("new {line}"))).join("\n"), @r#"
    NOT_ALLOWED `gatefold/routes/note.toml` already exists
      fix: edit it, or choose another name
    [exit 1]
    BAD_USAGE `../up` cannot be a name
      fix: use letters, digits, `-`, `_` and `.`, as in `press-release`
    [exit 2]
    error[RULES_INVALID]: the path of `draft` is reserved for the rules, the ledger or git
      --> gatefold/routes/gatefold.toml:15:6
       |
    15 | id = "draft"
       |      ^^^^^^^
       |
       = help: give it another path

    [exit 2]
    BAD_USAGE `draft` does not name a route and a phase
      fix: choose from `memo/draft`, `note/draft`
    [exit 2]
    BAD_USAGE the route `note` has no phase `drafts`
      fix: did you mean `draft`?
    [exit 2]
    error[RULES_INVALID]: `draft` already has the gate `TOO_SHORT`
     --> gatefold/overlays/note-too-short.toml:5:8
      |
    5 | code = "TOO_SHORT"
      |        ^^^^^^^^^^^
      |
      = help: choose another code, or use `[[replace_gate.draft]]`

    [exit 2]
    BAD_USAGE `a"b` cannot be a gate's code
      fix: use Latin letters, digits and `_`, as in `NO_TODO`
    [exit 2]
    BAD_USAGE it is not clear which output the template is for
      fix: add `--for ROUTE/ARTIFACT`: choose from `memo/draft`, `note/draft`
    [exit 2]
    BAD_USAGE `note/brief` is not a single text that a worker writes
      fix: did you mean `note/draft`?
    [exit 2]
    BAD_USAGE this command writes, and a dry run writes nothing
      fix: omit `--rules`, `--pack` and `--set`; `--into DIR` names another rule set
    [exit 2]
    BAD_USAGE `.` is a project, not a rule set
      fix: name it with `--project`
    [exit 2]
    "#);
    assert_eq!(std::fs::read_dir(project.path("gatefold/routes")).unwrap().count(), 2);
    assert!(!project.path("gatefold/overlays").exists());
}

#[test]
fn an_agent_cannot_change_the_rules() {
    let project = init_project("init --pack two-phase");
    for line in ["new route memo", "upgrade --apply", "add openspec", "remove two-phase"] {
        let output = project.create_command(line).env("GATEFOLD_TASK", "x").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).starts_with("PERSON_REQUIRED"), "{line}");
    }
}
