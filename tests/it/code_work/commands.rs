//! Commands as gates, and command phases that send work back.

use insta::assert_snapshot;

use crate::support::{TestProject, list_codes};

/// The command counts its runs in `$0`, outside the project.
fn create_project(route_keys: &str, script: &str, gate_keys: &str) -> (TestProject, TestProject) {
    let out = TestProject::empty();
    let script = format!("echo >> \"$0\"; {script}");
    let command = toml::Value::from(vec![
        "sh",
        "-c",
        &script,
        out.path("count").to_str().unwrap(),
        "{{ draft.path }}",
        "{{ report_path }}",
    ]);
    let mut command = command.as_array().unwrap().clone();
    command.truncate(if script.contains("$2") { 6 } else { 5 });
    let route = format!(
        r#"
        {route_keys}
        [artifacts]
        draft = {{ path = "draft.md", editable = true }}
        [[phase]]
        id = "write"
        writes = ["draft"]
        [[phase.gate]]
        code = "LINT"
        command = {}
        {gate_keys}
        "#,
        toml::Value::from(command)
    );
    out.write("count", "");
    (TestProject::with_routes(&[("r", &route)]), out)
}

const FIND_TODO: &str = "! grep -Hn TODO \"$1\"";

fn count_runs(out: &TestProject) -> usize {
    out.read("count").len()
}

#[test]
fn a_command_judges_the_proposed_result_and_its_success_is_bound_to_the_content() {
    let (project, out) = create_project("", FIND_TODO, "report = 'lines'");
    project.open_task("r/write", "ann", &[("draft.md", "One.\nTODO two\n")]);
    let finding = project.run_refused("complete r/write", "LINT");
    assert_eq!(
        (&finding["path"], &finding["line"], &finding["message"]),
        (&"draft.md".into(), &2.into(), &"TODO two".into())
    );
    assert!(!project.path("draft.md").exists());

    project.complete_task("r/write", "ann", &[("draft.md", "One.\n")]);
    assert_eq!((project.get_next().as_str(), count_runs(&out)), ("done", 2));

    project.write("draft.md", "TODO\n");
    assert_snapshot!(project.capture_output("next"), @"
    stale r/write  command
      writes draft.md
      COMMAND_PENDING the command of the gate `LINT` has not run on this content
        fix: run `gatefold advance`

    gatefold advance
    [exit 0]
    ");
    project.run("advance");
    assert_eq!(list_codes(&project.run_ok("next")["task"]), ["LINT"]);
    project.write("draft.md", "One.\n");
    assert_eq!((project.get_next().as_str(), count_runs(&out)), ("done", 3));

    project.write("draft.md", "Another.\n").run_ok("advance");
    assert_eq!((project.get_next().as_str(), count_runs(&out)), ("done", 4));
    project.replace("gatefold/routes/r.toml", "TODO", "FIXME");
    assert_eq!(project.get_states("r"), "stale");
}

#[test]
fn files_are_evidence_only_once_the_command_has_run() {
    let (project, _out) = create_project("evidence = 'files'", FIND_TODO, "");
    project.write("draft.md", "One.\n");
    assert_eq!(project.get_states("r"), "ready");
    project.run_ok("advance");
    assert_eq!(project.get_states("r"), "done");
}

#[test]
fn adopt_runs_the_command_and_shows_the_end_of_its_output() {
    let (project, _out) = create_project("", "seq 500; grep -q Good \"$1\"", "");
    let finding = project.write("draft.md", "Bad.\n").run_refused("adopt r/write", "LINT");
    let message = finding["message"].as_str().unwrap();
    assert!(message.ends_with("499\n500") && !message.contains("\n100\n"), "{message}");
    project.write("draft.md", "Good.\n").run_ok("adopt r/write");
}

#[test]
fn a_command_holds_no_lock() {
    let (project, _out) = create_project("", "", "");
    let nested = format!(
        "echo >> \\\"$0\\\"; {} --project {} repair",
        env!("CARGO_BIN_EXE_gatefold"),
        project.root().display()
    );
    let route = project.read("gatefold/routes/r.toml");
    let gate = route.split("command = ").next().unwrap();
    project.write(
        "gatefold/routes/r.toml",
        format!("{gate}command = [\"sh\", \"-c\", \"{nested}\", \"/dev/null\"]"),
    );
    project.complete_task("r/write", "ann", &[("draft.md", "One.\n")]);
}

#[test]
fn a_script_judges_a_report_in_place_of_the_exit_status() {
    let script = r#"echo '<testsuite><testcase name="a"/><testcase name="b"><failure message="no"/></testcase></testsuite>' > "$2"; exit 1"#;
    let check = "report = 'junit'\ncheck = 'result.tests.filter(|test| test.status == \"failed\" && test.name != draft.trimmed).map(|test| test.name)'";
    let (project, _out) = create_project("", script, check);
    project.open_task("r/write", "ann", &[("draft.md", "a\n")]);
    assert_eq!(project.run_refused("submit r/write", "LINT")["message"], "b");
    project.complete_task("r/write", "ann", &[("draft.md", "b\n")]);
}

#[test]
fn a_command_that_hangs_or_cannot_start_or_report_never_passes() {
    let cases = [
        ("sleep 30", "timeout = 1"),
        ("echo '{'", "report = 'sarif'"),
        ("kill -9 $$", "check = 'true'"),
    ];
    let messages = cases.map(|(script, keys)| {
        let (project, _out) = create_project("", script, keys);
        project.open_task("r/write", "ann", &[("draft.md", "One.\n")]);
        let answer = project.run_json("complete r/write", 1);
        let message = answer["findings"][0]["message"].as_str().unwrap();
        format!("{}:{}", list_codes(&answer)[0], message.rsplit_once("draft.md`").unwrap().1)
    });
    assert_snapshot!(messages.join("\n"), @"
    LINT: was killed after 1 seconds
    COMMAND_FAILED: gave a report that does not parse: EOF while parsing an object at line 2 column 0
    {
    LINT: failed (signal: 9 (SIGKILL))
    ");
}

#[test]
fn a_failed_command_phase_sends_work_back_until_a_person_must_decide() {
    let route = r#"
        [artifacts]
        code = { path = "a.txt" }
        [[phase]]
        id = "code"
        writes = ["code"]
        [[phase]]
        id = "test"
        reads = ["code"]
        command = ["sh", "-c", "cat a.txt; grep -q good a.txt"]
        back_to = "code"
        rounds = 2
    "#;
    let project = TestProject::with_routes(&[("r", route)]);
    project.complete_task("r/code", "ann", &[("a.txt", "bad 1\n")]);
    project.run("advance");
    assert_snapshot!(project.capture_output("next"), @"
    stale r/code  work
      writes a.txt
      COMMAND_FAILED `sh -c cat a.txt; grep -q good a.txt` failed (exit status: 1)
          bad 1
        fix: revise the work of `code` so that the command passes

    gatefold open r/code --as ann
    [exit 0]
    ");
    let brief =
        std::fs::read_to_string(project.open_task("r/code", "ann", &[]).join(".gatefold/task.md"))
            .unwrap();
    assert!(brief.contains("bad 1"), "{brief}");
    assert!(project.capture_output("log").contains("COMMAND_FAILED"));

    project.complete_task("r/code", "ann", &[("a.txt", "bad 2\n")]);
    project.run("advance");
    assert!(list_codes(&project.run_ok("next")["task"]).contains(&"ROUNDS_EXHAUSTED"));
    project.run_ok("decide r/test retry");
    project.complete_task("r/code", "ann", &[("a.txt", "good\n")]);
    project.run_ok("advance");
    assert_eq!(project.get_next(), "done");
}

#[test]
fn a_progress_gate_blocks_completion_and_is_no_regression() {
    let route = r#"
        evidence = "files"
        [artifacts]
        list = { path = "list.md", editable = true }
        [[phase]]
        id = "work"
        writes = ["list"]
        gate = [{ code = "OPEN", check = "list.unticked.is_empty()", progress = true }]
    "#;
    let project = TestProject::with_routes(&[("r", route)]);
    project.write("list.md", "- [x] a\n").commit_all().write("list.md", "- [x] a\n- [ ] b\n");
    project.run_ok("verify --base HEAD");
    project.open_task("r/work", "ann", &[]);
    project.run_refused("complete r/work", "OPEN");
    project
        .replace("gatefold/routes/r.toml", ", progress = true", "")
        .run_git("commit --message rules gatefold");
    project.run_refused("verify --base HEAD", "REGRESSION");
}
