//! A provider's failures, usage, budgets and `notify`.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use serde_json::json;

use super::model_client::add_model;
use super::server::{INPUT_TOKENS, ModelReply, ModelServer, OUTPUT_TOKENS};
use super::{NOTE, RunHarness, VALID_WORK, list_error_codes, list_ids, parse_json_lines};
use crate::support::{list_codes, wait_until};

const PRICE: &str = "price = { input = 1000.0, output = 2000.0, cached_input = 100.0 }";
const NOTIFY: &str = "notify = ['sh', '-c', 'cat >> events.jsonl']\n";

fn say_valid_note() -> ModelReply {
    ModelReply::Say("one two three".into())
}

#[test]
fn a_hundred_tasks_pass_a_rate_limit_a_usage_limit_and_a_kill_with_exact_totals() {
    let names = Vec::from_iter((0..100).map(|index| format!("n{index}")));
    let project = RunHarness::with_notes(&Vec::from_iter(names.iter().map(String::as_str))).project;
    let (answered, is_hanging, count) =
        (Arc::new(AtomicU64::new(0)), Arc::new(AtomicBool::new(false)), AtomicU64::new(0));
    let (server_answered, server_is_hanging) = (answered.clone(), is_hanging.clone());
    let server = ModelServer::start(move |_| match count.fetch_add(1, Ordering::SeqCst) {
        10 | 11 => ModelReply::Error(429, "Rate limit reached", Some(1)),
        40 => ModelReply::Error(403, "You've hit your usage limit. Try again in 2s.", None),
        70 => {
            server_is_hanging.store(true, Ordering::SeqCst);
            loop {
                std::thread::park();
            }
        }
        index => {
            server_answered.fetch_add(1, Ordering::SeqCst);
            if index % 30 == 5 { ModelReply::Say("Short.".into()) } else { say_valid_note() }
        }
    });
    add_model(&project, "default", &server, "attempts = 2");
    let mut run = project.create_command("run --json").stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| is_hanging.load(Ordering::SeqCst));
    run.kill().unwrap();
    run.wait().unwrap();
    let report = project.run_ok("run --jobs 4");
    assert_eq!((&report["state"], &report["given_up"]), (&json!("done"), &json!([])));
    let (total, answered) = (&project.run_ok("usage")["total"], answered.load(Ordering::SeqCst));
    assert_eq!(
        [&total["attempts"], &total["input_tokens"], &total["output_tokens"]],
        [104, answered * INPUT_TOKENS, answered * OUTPUT_TOKENS]
    );
    assert_eq!((&total["cost"], &total["attempts_without_cost"]), (&json!(null), &json!(104)));
}

#[test]
fn a_limit_uses_no_attempt_and_a_notice_is_never_the_draft() {
    let harness =
        RunHarness::with_route(&NOTE.replace("prompt =", "reply = 'note'\nprompt ="), &["a", "b"]);
    let script = r#"case $name.$n in
        a.1) echo "You've hit your session limit · resets soon" ;;
        a.2) echo 'HTTP 529' >&2; exit 1 ;;
        *) echo one two three ;; esac"#;
    harness.project.write("gatefold.toml", NOTIFY);
    let output = harness.set_agent(script, "attempts = 1").capture_output("run");
    insta::assert_snapshot!(regex::regex!("until .*").replace_all(&output, "until [time]"), @"
    started note/a/write  agent default
    paused agent default until [time]
      You've hit your session limit · resets soon
    started note/a/write  agent default
    paused agent default until [time]
      HTTP 529
    started note/a/write  agent default
    completed note/a/write  [time]
    started note/b/write  agent default
    completed note/b/write  [time]
    ---
    done every task of this run is done or skipped
      2 tasks completed in [time], with 2 attempts by agents
    [exit 0]
    ");
    assert_eq!(harness.project.read("out/a.md"), "one two three\n");
    let events = parse_json_lines(&harness.project.read("events.jsonl"));
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["event"])), ["pause", "end"]);
}

#[test]
fn a_fallback_works_while_the_agent_is_limited_and_a_long_limit_ends_the_run() {
    let limited = ModelServer::start(|_| ModelReply::Error(429, "quota", Some(86_400)));
    let project = RunHarness::with_notes(&["a", "b"]).project;
    add_model(&project, "default", &limited, "");
    let report = project.run_json("run", 1);
    assert_eq!(
        (list_codes(&report), &report["state"], &report["given_up"]),
        (vec!["AGENT_RATE_LIMITED"], &json!("blocked"), &json!([]))
    );

    let local = ModelServer::start(|_| say_valid_note());
    project.replace("gatefold.toml", "model =", "fallback = 'local'\nmodel =");
    add_model(&project, "local", &local, "fallback = 'default'");
    assert_eq!(list_ids(&project.run_ok("run")["completed"]), ["note/a/write", "note/b/write"]);
    assert_eq!(limited.list_requests("").len(), 2, "one request in each run");
}

#[test]
fn a_fallback_that_is_down_only_makes_the_run_wait_for_its_agent() {
    let count = AtomicU64::new(0);
    let server = ModelServer::start(move |_| {
        if count.fetch_add(1, Ordering::SeqCst) == 0 {
            ModelReply::Error(429, "slow down", Some(1))
        } else {
            say_valid_note()
        }
    });
    let (project, address) = (
        RunHarness::with_notes(&["a"]).project,
        std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap(),
    );
    add_model(
        &project,
        "default",
        &server,
        &format!(
            "fallback = 'local'\n[agents.local]\nbase_url = 'http://{address}/v1'\nmodel = 'm'"
        ),
    );
    assert_eq!(project.run_ok("run")["state"], "done");
}

#[test]
fn tokens_that_a_program_did_not_report_before_a_limit_are_marked_unknown() {
    let harness = RunHarness::with_notes(&["a"]);
    let script = format!(
        r#"[ $n = 1 ] && {{ echo 'HTTP 429' >&2; exit 1; }}; {VALID_WORK}; echo '{{"in": 5, "out": 2}}'"#
    );
    let usage = &harness
        .set_agent(&script, "usage = { input = ['in'], output = ['out'] }")
        .project
        .run_ok("run")["usage"];
    assert_eq!([&usage["input_tokens"], &usage["attempts_without_tokens"]], [5, 1]);
}

#[test]
fn a_refused_key_or_three_failed_tasks_stop_the_run() {
    for (script, expected_codes, expected_calls) in [
        ("echo 'Error: 401 Unauthorized' >&2; exit 1", &["AGENT_UNAUTHORIZED"][..], 1),
        ("echo 'Segmentation fault' >&2; exit 1", &["AGENT_FAILED"; 4], 6),
    ] {
        let harness = RunHarness::with_notes(&["a", "b", "c", "d", "e"]);
        let report = harness
            .set_agent(&format!("echo >> \"$OUT/calls\"; {script}"), "")
            .project
            .run_json("run", 1);
        assert_eq!(
            (list_error_codes(&report), harness.out.read("calls").len()),
            (expected_codes.to_vec(), expected_calls)
        );
    }
}

#[test]
fn a_budget_caps_the_run_and_usage_estimates_the_rest() {
    let project = RunHarness::with_notes(&["a", "b", "c", "d", "e"]).project;
    let server = ModelServer::start(|request| {
        if request.get_task() == "note/c/write" {
            ModelReply::Say("Short.".into())
        } else {
            say_valid_note()
        }
    });
    add_model(&project, "default", &server, "");
    assert_eq!(list_codes(&project.run_json("run --max-cost 1", 2)), ["BAD_USAGE"]);
    let report = project.run_ok("run --max-tokens 130");
    assert_eq!((&report["state"], &report["attempts"]), (&json!("capped"), &json!(1)));
    project.write("gatefold.toml", project.read("gatefold.toml") + PRICE);
    let report = project.run_ok("run --max-cost 0.2");
    assert_eq!(
        (&report["state"], &report["attempts"], &report["given_up"]),
        (&json!("capped"), &json!(2), &json!([]))
    );
    let output = project.capture_output("usage");
    insta::assert_snapshot!(regex::regex!(r"(\d+m )?\d+(\.\d)?s\b").replace_all(&output, "[time]"), @"
    phase       attempts  input  output  cost     time
    note/write  3         369    21      0.2380+  [time]
    total       3         369    21      0.2380+  [time]

    subject  attempts  input  output  cost     time
    note/a   1         123    7       unknown  [time]
    note/b   1         123    7       0.1190   [time]
    note/c   1         123    7       0.1190   [time]

    `+` marks a sum that omits attempts with no figure. An agent's `price` gives its tokens a cost.
    left 3 tasks for agents: about 390 tokens, cost 0.3570, [time] of agents' time
    [exit 0]
    ");
    assert_eq!(project.run_ok("usage note/b")["total"]["cost"], 0.119);
}

#[test]
fn a_budget_that_an_agent_cannot_measure_is_refused() {
    let harness = RunHarness::with_notes(&["a", "b"]);
    assert_eq!(
        list_codes(&harness.set_agent(VALID_WORK, "").project.run_json("run --max-tokens 9", 2)),
        ["BAD_USAGE"]
    );
    let report = harness
        .set_agent(VALID_WORK, "usage = { input = ['in'], output = ['out'] }")
        .project
        .run_json("run --max-tokens 9", 1);
    assert_eq!(
        (list_codes(&report), list_ids(&report["completed"])),
        (vec!["BAD_USAGE"], vec!["note/a/write"])
    );
    assert_eq!(
        (&report["usage"]["input_tokens"], &report["usage"]["attempts_without_tokens"]),
        (&json!(null), &json!(1))
    );
}

#[test]
fn notify_hears_of_a_decision_while_other_work_goes_on() {
    let decision =
        "[[phase]]\nid = 'approve'\nreads = ['note']\nask = 'Send it?'\noptions = [{ id = 'yes' }]";
    let harness = RunHarness::with_route(&format!("{NOTE}\n{decision}"), &["a", "b"]);
    harness.project.write(
        "gatefold.toml",
        format!(
            "notify = ['sh', '-c', 'cat >> {}; exit 3']\n",
            harness.out.path("events").display()
        ),
    );
    harness.set_agent(
        &format!("while [ $name = b -a ! -s \"$OUT/events\" ]; do sleep 0.05; done; {VALID_WORK}"),
        "timeout = 60",
    );
    let report = harness.project.run_ok("run");
    let messages = Vec::from_iter(
        parse_json_lines(&harness.out.read("events"))
            .iter()
            .map(|event| event["message"].to_string()),
    );
    insta::assert_snapshot!(messages.join("\n"), @r#"
    "note/a/approve awaits a person"
    "note/b/approve awaits a person"
    "the run ended (person): 2 completed, 0 given up"
    "#);
    assert_eq!((list_codes(&report), &report["attempts"]), (vec!["COMMAND_FAILED"], &json!(2)));
}
