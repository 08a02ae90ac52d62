//! Tasks taken, repaired, completed and recorded.

use serde_json::json;

use super::{NOTE, RunHarness, VALID_WORK, list_error_codes, list_ids, parse_json_lines};
use crate::post;

fn create_blog_harness(verdict: &str) -> RunHarness {
    let harness = RunHarness::new(post::create_fresh());
    let script = format!(
        r#"case $phase in
            draft) echo "Bees dance to show the way, take $n." > posts/$name/draft.md ;;
            review) echo "{{\"verdict\": \"{verdict}\"}}" > posts/$name/review.json ;;
        esac"#
    );
    harness.set_agent(&script, "");
    harness
}

#[test]
fn a_run_goes_as_far_as_a_decision_and_on_after_it() {
    let harness = create_blog_harness("$([ $n = 1 ] && echo revise || echo pass)");
    insta::assert_snapshot!(harness.capture_output("run"), @"
    started post/bees/draft  agent default
    completed post/bees/draft  [time]
    started post/bees/review  agent default
    completed post/bees/review  [time]
      sent back post/bees/draft
    started post/bees/draft  agent default
    completed post/bees/draft  [time]
    started post/bees/review  agent default
    completed post/bees/review  [time]
    ---
    stopped only a person can continue
      4 tasks completed in [time], with 4 attempts by agents

    ready post/bees/approve  decision
      Put this post on the site?
      everything before it is done

    gatefold decide post/bees/approve yes --card [card]
    gatefold decide post/bees/approve not-yet --card [card]
    [exit 0]
    ");
    assert!(harness.read_brief("bees.draft.2").contains("the editor asks for a revision"));
    assert!(!harness.project.path(post::PAGE).exists());

    harness.project.run_ok("decide post/bees/approve yes");
    let report = harness.project.run_ok("run");
    assert_eq!(
        (&report["state"], list_ids(&report["completed"])),
        (&json!("done"), vec!["post/bees/publish"])
    );
    assert!(harness.project.read(post::PAGE).contains("take 2"));
    harness.project.run_ok("verify");
}

#[test]
fn a_reviewer_that_never_passes_the_work_ends_with_a_person() {
    let report = create_blog_harness("revise").project.run_ok("run");
    assert_eq!((&report["state"], &report["attempts"]), (&json!("person"), &json!(6)));
    let command = report["for_person"][0]["commands"][0].as_str().unwrap();
    assert!(command.starts_with("gatefold decide post/bees/review retry --card "), "{command}");
}

#[test]
fn findings_come_back_for_repair_and_the_receipt_points_to_the_run() {
    let harness = RunHarness::with_notes(&["库存 盘点"]);
    let first = r#"echo short > "out/$name.md"; echo junk > scratch.txt"#;
    harness.set_agent(
        &format!(
            "echo said $n; echo warned >&2; if [ $n = 1 ]; then {first}; else {VALID_WORK}; fi"
        ),
        "",
    );
    let report = harness.project.run_ok("run");
    insta::assert_snapshot!(harness.read_brief("库存 盘点.write.2"), @"
    # note/库存 盘点/write

    ## Instructions

    Answer the brief.

    ## Gates

    - TOO_SHORT: `note.words >= 3`
    - `库存 盘点.md` is not empty
    - No output is wrapped in a code fence, or has conflict markers

    ## Sources

    - `in/库存 盘点.md` (brief)

    ## Outputs

    Write these below the current directory, and change no other file.

    - `out/库存 盘点.md`

    ## Why the last attempt was refused

    - OUTPUT_OUTSIDE_CONTRACT: `scratch.txt` is not an output of this task. Fix: that was undone for you; change only the outputs
    - TOO_SHORT: the note has 1 words. Fix: say more
    - `scratch.txt` is not an output, and was set aside

    ## Finishing

    Nobody can answer a question, so decide for yourself. Stop when the outputs are written. They are checked and submitted for you, so run no `gatefold` command.
    ");

    let receipt =
        &parse_json_lines(&harness.project.read(".gatefold/ledger/note/库存 盘点.jsonl"))[0];
    assert_eq!(
        (&receipt["by"], &receipt["run"]),
        (&json!("agent:note/库存 盘点/write"), &report["completed"][0]["run"])
    );
    let file = |run: &serde_json::Value, name| {
        harness.project.read(&format!("{}/{name}", run.as_str().unwrap()))
    };
    assert_eq!(file(&receipt["run"], "task.md"), harness.read_brief("库存 盘点.write.2"));
    assert_eq!(
        [file(&receipt["run"], "stdout.txt"), file(&receipt["run"], "stderr.txt")],
        ["said 2\n", "warned\n"]
    );
    let events = parse_json_lines(&file(&receipt["run"], "events.jsonl"));
    assert_eq!(
        Vec::from_iter(events.iter().map(|event| &event["type"])),
        ["started", "ended", "completed"]
    );
    assert!(file(&events[0]["follows"], "events.jsonl").contains("TOO_SHORT"));
}

#[test]
fn jobs_run_concurrently_unless_they_write_the_same_file() {
    let harness = RunHarness::with_notes(&["a", "b", "c"]);
    let meet = r#"until [ $(ls "$OUT"/*.count | wc -l) -ge 3 ]; do sleep 0.01; done"#;
    assert_eq!(
        harness
            .set_agent(&format!("{meet}; {VALID_WORK}"), "timeout = 60")
            .project
            .run_ok("run --jobs 3")["attempts"],
        3
    );

    let shared =
        NOTE.replace("out/{name}.md", "log.md").replace(r#"["brief"]"#, r#"["brief", "note"]"#);
    let harness = RunHarness::with_route(
        &shared.replace("writes =", "seal = true\nwrites ="),
        &["a", "b", "c"],
    );
    let report =
        harness.set_agent("echo $name was here >> log.md", "").project.run_ok("run --jobs 3");
    assert_eq!(
        (&report["attempts"], harness.project.read("log.md").lines().count()),
        (&json!(3), 3)
    );
}

#[test]
fn two_runs_at_once_do_each_task_once() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let harness = RunHarness::with_notes(&names);
    harness.set_agent(VALID_WORK, "");
    std::thread::scope(|threads| {
        threads.spawn(|| harness.project.run_ok("run --jobs 2"));
        harness.project.run_ok("run --jobs 2");
    });
    assert_eq!(harness.project.get_next(), "done");
    assert_eq!(names.map(|name| harness.out.read(&format!("{name}.write.count"))), ["\n"; 8]);
}

#[test]
fn a_cap_a_route_and_a_lease_each_narrow_a_run() {
    let harness = RunHarness::with_notes(&["a", "b", "c", "d"]);
    harness.project.write("gatefold/routes/aside.toml", "[[phase]]\nid = 'think'\n");
    harness.project.run_ok("issue note/a/write --as bob");
    let report = harness.set_agent(VALID_WORK, "").project.run_ok("run --route note --max-tasks 2");
    assert_eq!(
        (&report["state"], list_ids(&report["completed"])),
        (&json!("capped"), vec!["note/b/write", "note/c/write"])
    );
    insta::assert_snapshot!(harness.capture_output("run --route note"), @"
    started note/d/write  agent default
    completed note/d/write  [time]
    ---
    waiting what is left is held, or waits for work outside this run
      1 task completed in [time], with 1 attempt by agents
      bob holds note/a/write

    gatefold next
    [exit 0]
    ");
    assert_eq!(
        harness.project.run_json("run --route notes", 2)["findings"][0]["fix"],
        "did you mean `note`?"
    );
}

#[test]
fn serial_subjects_work_in_place_and_commands_run_sequentially() {
    let route = r#"
        each = "in/{name}.md"
        serial = true
        [artifacts]
        code = { path = "src/*.txt" }
        [[phase]]
        id = "edit"
        in_place = true
        writes = ["code"]
        [[phase]]
        id = "test"
        reads = ["code"]
        command = ["test", "-f", "src/{{ name }}.txt"]
        seal = true
    "#;
    let harness = RunHarness::with_route(route, &["a", "b"]);
    let report = harness
        .set_agent("mkdir -p src; echo begun > src/a.txt; exit 1", "")
        .project
        .run_json("run", 1);
    assert_eq!(list_error_codes(&report), ["AGENT_FAILED"]);
    let report =
        harness.set_agent("echo ended >> src/$name.txt", "").project.run_ok("run --jobs 4");
    assert_eq!(
        list_ids(&report["completed"]),
        ["note/a/edit", "note/a/test", "note/b/edit", "note/b/test"]
    );
    assert_eq!(harness.project.read("src/a.txt"), "begun\nended\n");
}
