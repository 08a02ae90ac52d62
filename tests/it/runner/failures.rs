//! Tasks that are given up, and runs that cannot start.

use serde_json::json;

use super::{NOTE, RunHarness, VALID_WORK, list_error_codes, list_ids};

#[test]
fn the_same_failure_twice_stops_that_task_and_not_the_others() {
    let harness = RunHarness::with_notes(&["a", "b", "c", "d"]);
    let script = r#"case $name in
        a) echo All done. ;;
        b) echo one two three > out/b.md; echo "no quota" >&2; exit 3 ;;
        c) echo one two three > out/c.md ;;
        d) seq $((n % 2 + 1)) > out/d.md ;;
    esac"#;
    insta::assert_snapshot!(harness.set_agent(script, "attempts = 3").capture_output("run"), @"
    started note/a/write  agent default
    refused note/a/write
      ARTIFACT_MISSING `out/a.md` is missing
        fix: write `out/a.md` in the workspace that `gatefold open note/a/write` creates
    started note/a/write  agent default, attempt 2
    gave up note/a/write  [time], 2 attempts  ARTIFACT_MISSING
    started note/b/write  agent default
    refused note/b/write
      AGENT_FAILED the agent `default` failed (exit status: 3)
          no quota
        fix: fix what the run's record shows, or `[agents.default]`, then run `gatefold run` again
    started note/b/write  agent default, attempt 2
    gave up note/b/write  [time], 2 attempts  AGENT_FAILED
    started note/c/write  agent default
    completed note/c/write  [time]
    started note/d/write  agent default
    refused note/d/write
      TOO_SHORT out/d.md: the note has 2 words
        fix: say more
    started note/d/write  agent default, attempt 2
    refused note/d/write
      TOO_SHORT out/d.md: the note has 1 words
        fix: say more
    started note/d/write  agent default, attempt 3
    gave up note/d/write  [time], 3 attempts  TOO_SHORT
    ---
    gave up on 3 tasks; the work is kept for the next run
      1 task completed in [time], with 8 attempts by agents

    note/a/write  [time], 2 attempts
      ARTIFACT_MISSING `out/a.md` is missing
        fix: write `out/a.md` in the workspace that `gatefold open note/a/write` creates
      record .gatefold/local/runs/[run]

    note/b/write  [time], 2 attempts
      AGENT_FAILED the agent `default` failed (exit status: 3)
          no quota
        fix: fix what the run's record shows, or `[agents.default]`, then run `gatefold run` again
      record .gatefold/local/runs/[run]

    note/d/write  [time], 3 attempts
      TOO_SHORT out/d.md: the note has 2 words
        fix: say more
      record .gatefold/local/runs/[run]
    [exit 1]
    ");
    assert_eq!(harness.project.get_next(), "note/a/write");

    // The next run finds each workspace as it was left.
    harness.set_agent(r#"echo four five six >> "out/$name.md""#, "").project.run_ok("run");
    assert_eq!(harness.project.read("out/b.md"), "one two three\nfour five six\n");
}

#[test]
fn an_undeclared_write_in_place_still_counts_in_the_next_run() {
    let harness =
        RunHarness::with_route(&NOTE.replace("prompt =", "in_place = true\nprompt ="), &["a"]);
    harness.set_agent(
        &format!("mkdir -p out; {VALID_WORK}; if [ $n = 1 ]; then echo x > stray.md; fi"),
        "attempts = 1",
    );
    for _ in 0..2 {
        assert_eq!(
            list_error_codes(&harness.project.run_json("run", 1)),
            ["OUTPUT_OUTSIDE_CONTRACT"]
        );
    }
    std::fs::remove_file(harness.project.path("stray.md")).unwrap();
    assert_eq!(harness.project.run_ok("run")["state"], "done");
}

#[test]
fn a_loop_that_no_gate_bounds_is_given_up() {
    let approve = "[[phase]]\nid = 'approve'\nreads = ['note']\nask = 'Good?'\nrisk = 'low'\noptions = [{ id = 'yes' }, { id = 'no', back_to = 'write' }]";
    let harness = RunHarness::with_route(&format!("{NOTE}\n{approve}"), &["a"]);
    harness.project.write("gatefold.toml", "[[proxy]]\ntask = 'note/approve'\noption = 'no'\n");
    let report = harness.set_agent("echo take number $n > out/a.md", "").project.run_json("run", 1);
    assert_eq!((list_error_codes(&report), &report["attempts"]), (vec!["NO_PROGRESS"], &json!(10)));
}

#[test]
fn what_is_blocked_fails_the_run_after_the_rest_is_done() {
    let harness = RunHarness::with_notes(&["a", "b"]);
    harness.project.write("in/a.md", "");
    let report = harness.set_agent(VALID_WORK, "").project.run_json("run", 1);
    assert_eq!(
        (&report["state"], list_error_codes(&report)),
        (&json!("blocked"), vec!["ARTIFACT_EMPTY"])
    );
    assert_eq!(list_ids(&report["completed"]), ["note/b/write"]);
}

#[test]
fn errors_in_the_agent_configuration_are_reported() {
    let harness = RunHarness::with_notes(&["a"]);
    let screens = [
        "",
        "[agents.default]\ncommand = 'pi -p'",
        "[agents.default]\ncommand = ['pi']\npreset = 'cladue'\ntimeout = 0\nenv = ['TOKEN=sk-0123456789']",
        "[agents.defualt]\ncommand = ['pi']",
        "[agents.default]\ncommand = ['no-such-agent -p']",
    ];
    let screens = screens.map(|config| {
        harness.project.write("gatefold.toml", config);
        harness.capture_output("run")
    });
    insta::assert_snapshot!(screens.join("\n\n"), @r#"
    AGENT_UNFIT `note/a/write` needs an agent, and gatefold.toml names none for it
      fix: add `[agents.default]`, with a `command` such as `["claude"]`, or with `base_url` and `model`
    ---
    [exit 2]

    error[RULES_INVALID]: string "pi -p" is not valid here
     --> gatefold.toml:2:11
      |
    2 | command = 'pi -p'
      |           ^^^^^^^
      |
      = help: write a list, in `[…]`

    ---
    [exit 2]

    error[RULES_INVALID]: integer `0` is not valid here
     --> gatefold.toml:4:11
      |
    4 | timeout = 0
      |           ^
      |
      = help: write a whole number above 0

    error[RULES_INVALID]: there is no preset `cladue`
     --> gatefold.toml:3:10
      |
    3 | preset = 'cladue'
      |          ^^^^^^^^
      |
      = help: did you mean `claude`?

    RULES_INVALID gatefold.toml:5: this is not a valid variable name
      fix: give only the variable's name; a value that is not secret goes in `set`
    ---
    [exit 2]

    error[RULES_INVALID]: no phase has the role `defualt`
     --> gatefold.toml:1:9
      |
    1 | [agents.defualt]
      |         ^^^^^^^
      |
      = help: did you mean `default`?

    ---
    [exit 2]

    started note/a/write  agent default
    gave up note/a/write  [time]  AGENT_FAILED
    ---
    gave up on 1 task; the work is kept for the next run
      0 tasks completed in [time], with 1 attempt by agents

    note/a/write  [time]
      AGENT_FAILED `no-such-agent -p` could not start: No such file or directory (os error 2)
        fix: install it, or fix `command` in `[agents.default]`: a list of the program and each argument
      record .gatefold/local/runs/[run]
    [exit 1]
    "#);
}
