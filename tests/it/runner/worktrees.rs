//! `run --worktrees`.

use super::{RunHarness, list_error_codes};

const ROUTE: &str = r#"
each = "in/{name}.md"

[artifacts]
source = { path = "src/**", editable = true, optional = true }
secret = { path = "secret/*", optional = true }

[[phase]]
id = "code"
in_place = true
hidden = ["secret"]
writes = ["source"]
gate = [{ code = "TESTS", command = ["sh", "-c", "test -f secret/answer && ! grep -r BAD src"] }]
"#;

/// Waits until both agents have started, so that each has the same base.
const MEET: &str = r#"until [ -f "$OUT/a.code.1" ] && [ -f "$OUT/b.code.1" ]; do sleep 0.05; done"#;

fn create_harness(names: &[&str]) -> RunHarness {
    let harness = RunHarness::with_route(ROUTE, names);
    harness
        .project
        .write("src/shared.txt", "1\n2\n3\n4\n5\n6\n7\n")
        .write("secret/answer", "42\n")
        .write(".gitignore", "built\n")
        .commit_all();
    harness
}

#[test]
fn tasks_that_change_one_file_are_merged_and_lose_nothing() {
    let harness = create_harness(&["a", "b"]);
    let script = r#"[ $name = a ] && sed -i s/^1$/a/ src/shared.txt || sed -i s/^7$/b/ src/shared.txt; echo 'true' > src/$name.sh; chmod +x src/$name.sh"#;
    let report = harness
        .set_agent(&format!("{MEET}; {script}"), "")
        .project
        .run_ok("run --worktrees --jobs 2");
    assert_eq!((&report["state"], &report["attempts"]), (&"done".into(), &2.into()));
    assert_eq!(harness.project.read("src/shared.txt"), "a\n2\n3\n4\n5\n6\nb\n");
    assert!(
        std::process::Command::new("sh")
            .args(["-c", "src/a.sh"])
            .current_dir(harness.project.root())
            .status()
            .unwrap()
            .success()
    );
    assert!(!harness.project.path(".git/worktrees").exists());
}

#[test]
fn a_task_that_conflicts_is_tried_again_on_the_newer_base() {
    let harness = create_harness(&["a", "b"]);
    let script = r#"if [ $n = 1 ]; then sed -i s/^4$/$name/ src/shared.txt; else sed -i '/^[<=>|]\{7\}/d; /^4$/d' src/shared.txt; fi"#;
    let report = harness
        .set_agent(&format!("{MEET}; {script}"), "")
        .project
        .run_ok("run --worktrees --jobs 2");
    assert_eq!(report["attempts"], 3);
    let text = harness.project.read("src/shared.txt");
    assert!(
        ["1\n2\n3\na\nb\n5\n6\n7\n", "1\n2\n3\nb\na\n5\n6\n7\n"].contains(&text.as_str()),
        "{text}"
    );
}

#[test]
fn a_failed_attempt_leaves_the_checkout_untouched_and_the_next_run_continues_it() {
    let harness = create_harness(&["a"]);
    let script = r#"if [ $n = 1 ]; then echo BAD > src/new.txt; rm src/shared.txt; else sed -i s/BAD/good/ src/new.txt; fi"#;
    let project = harness.set_agent(script, "attempts = 1").project.commit_all();
    let report = project.run_json("run --worktrees", 1);
    assert!(list_error_codes(&report["given_up"][0]).contains(&"TESTS"));
    assert!(project.try_git("diff --quiet") && !project.path("src/new.txt").exists());
    project.run_ok("run --worktrees");
    assert_eq!(
        (project.read("src/new.txt").as_str(), project.path("src/shared.txt").exists()),
        ("good\n", false)
    );
}

#[test]
fn a_worktree_has_uncommitted_files_and_its_setup_but_no_hidden_input() {
    let harness = create_harness(&["a"]);
    harness
        .project
        .write(
            "gatefold.toml",
            "[worktrees]\nsetup = ['sh', '-c', 'echo ok > built; echo x > generated']\n",
        )
        .write("src/draft.txt", "Not committed.\n");
    harness
        .set_agent("test ! -e secret/answer && cat built src/draft.txt > src/seen.txt", "")
        .project
        .run_ok("run --worktrees");
    assert_eq!(harness.project.read("src/seen.txt"), "ok\nNot committed.\n");
    assert!(!harness.project.path("generated").exists());
    assert_eq!(harness.project.read("secret/answer"), "42\n");
}

#[test]
fn a_failed_setup_and_a_missing_repository_start_no_agent() {
    let (failing, bare) = (create_harness(&["a"]), RunHarness::with_route(ROUTE, &["a"]));
    failing
        .project
        .write("gatefold.toml", "[worktrees]\nsetup = ['sh', '-c', 'echo no network; false']\n");
    let outputs = [failing, bare].map(|harness| {
        let output = harness.set_agent("true", "").capture_output("run --worktrees");
        assert!(!harness.out.path("a.code.1").exists());
        output
    });
    insta::assert_snapshot!(outputs.join("\n"), @"
    gave up note/a/code  [time]  COMMAND_FAILED
    ---
    gave up on 1 task; the work is kept for the next run
      0 tasks completed in [time], with 0 attempts by agents

    note/a/code  [time]
      COMMAND_FAILED `sh -c echo no network; false` failed (exit status: 1)
          no network
        fix: fix `setup` in `[worktrees]`, then run `gatefold run` again
    [exit 1]
    BAD_USAGE `--worktrees` needs a git repository that has a commit
      fix: commit the project, or omit `--worktrees`
    ---
    [exit 2]
    ");
}
