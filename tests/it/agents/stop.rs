//! When a hook blocks an agent from stopping.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{PERSON_ROUTE, create_bash_event, create_tool_event, with_field};
use crate::post::{self, BRIEF, DRAFT, ROUTE, TEXT};
use crate::support::TestProject;

const TASK: &str = "post/bees/draft";

fn create_stop_event() -> Value {
    json!({ "hook_event_name": "Stop", "stop_hook_active": false })
}

/// Returns why the session may not stop, if it may not.
fn get_block_reason(project: &TestProject, session: &str) -> Option<String> {
    let answer =
        project.send_hook_event("codex", with_field(create_stop_event(), "session_id", session));
    let fields = answer.as_object()?;
    assert_eq!((fields.len(), &answer["decision"]), (2, &json!("block")));
    Some(answer["reason"].as_str().unwrap().into())
}

#[test]
fn an_open_task_blocks_a_stop_once_for_each_failure() {
    let project = post::create_fresh();
    assert_eq!(get_block_reason(&project, "one"), None);
    project.open_task(TASK, "ann", &[]);
    assert!(get_block_reason(&project, "one").unwrap().contains("ARTIFACT_MISSING"));
    assert_eq!(get_block_reason(&project, "one"), None);

    project.open_task(TASK, "ann", &[(DRAFT, "Bees.")]);
    assert_snapshot!(get_block_reason(&project, "one").unwrap(), @"
    Gatefold: `post/bees/draft` is still open, and it would be refused:
    - TOO_SHORT: 1 words are fewer than 5. Fix: say more
    Fix that, then run `gatefold complete post/bees/draft --as ann`.
    If you cannot, or must ask the person first, say so and stop; `gatefold cancel post/bees/draft --as ann` gives the task up.
    ");
    project.open_task(TASK, "ann", &[(DRAFT, "Bees dance.")]);
    assert_eq!(get_block_reason(&project, "one"), None);

    project.open_task(TASK, "ann", &[(DRAFT, TEXT)]);
    assert_snapshot!(get_block_reason(&project, "one").unwrap(), @"
    Gatefold: `post/bees/draft` is still open, and it passes its checks.
    Run `gatefold complete post/bees/draft --as ann`.
    If you cannot, or must ask the person first, say so and stop; `gatefold cancel post/bees/draft --as ann` gives the task up.
    ");
    project.open_task(TASK, "ann", &[(DRAFT, "Bees.")]);
    assert_eq!(get_block_reason(&project, "one"), None);
    assert_eq!(project.run_ok(&format!("open {TASK}"))["package"]["attempts"], json!([]));
    assert_eq!(project.get_states("post/bees"), "ready waiting waiting waiting");
}

#[test]
fn a_later_round_of_the_task_can_block_again() {
    let project = post::create_fresh();
    project.open_task(TASK, "ann", &[(DRAFT, TEXT)]);
    assert!(get_block_reason(&project, "one").is_some());
    project.complete_draft("bees", TEXT).complete_review("bees", "revise");
    project.open_task(TASK, "ann", &[(DRAFT, "Bees dance, and so show the way.")]);
    assert!(get_block_reason(&project, "one").is_some());
}

#[test]
fn a_turn_that_a_hook_forced_may_end() {
    let project = post::create_fresh();
    project.open_task(TASK, "gemini", &[]);
    let event = |again| json!({ "hook_event_name": "AfterAgent", "stop_hook_active": again });
    assert_eq!(project.send_hook_event("gemini", event(true)), json!({}));
    assert_eq!(project.send_hook_event("gemini", event(false))["decision"], "deny");
}

#[test]
fn the_agent_may_stop_while_a_person_must_decide_and_the_gate_still_fails() {
    for project in [post::create_reviewed(), post::create_exhausted()] {
        let before = project.run_ok("next");
        assert_eq!(
            (get_block_reason(&project, "one"), &before["task"]["kind"]),
            (None, &json!("decision"))
        );
        assert_eq!(project.run_ok("next"), before);
    }
}

#[test]
fn a_failure_that_the_agent_cannot_repair_does_not_block_it() {
    let corruptions: [fn(&TestProject); 4] = [
        |project| _ = project.replace(ROUTE, "[artifacts]", "[artifacts"),
        |project| {
            _ = project.replace(ROUTE, "draft.words >= settings.min_words", "draft.words / 0 > 1")
        },
        |project| _ = project.write(".gatefold/ledger/post/bees.jsonl", "damaged\n{}\n"),
        |project| std::fs::remove_file(project.path(BRIEF)).unwrap(),
    ];
    for (index, corrupt) in corruptions.iter().enumerate() {
        let project = post::create_fresh();
        project.open_task(TASK, "ann", &[(DRAFT, TEXT)]);
        corrupt(&project);
        assert_eq!(get_block_reason(&project, "one"), None, "{index}");
    }
    let personal = TestProject::with_routes(&[("r", PERSON_ROUTE)]);
    personal.open_task("r/sign", "ann", &[]);
    assert_eq!(get_block_reason(&personal, "one"), None);
}

#[test]
fn a_changed_input_blocks_with_the_refresh_command() {
    let project = post::create_fresh();
    project.open_task(TASK, "ann", &[(DRAFT, TEXT)]);
    project.write(BRIEF, "Wasps.");
    assert!(get_block_reason(&project, "one").unwrap().contains("--refresh"));
}

#[test]
fn only_the_session_that_claimed_a_task_is_blocked() {
    let project = post::create_fresh();
    project.open_task(TASK, "bob", &[]);
    assert_eq!(get_block_reason(&project, "one"), None);

    for (event, worker) in [
        (create_bash_event("gatefold open post/bees/draft --as writer"), "writer"),
        (create_bash_event("GATEFOLD_AS=writer gatefold task-open"), "writer"),
        (create_bash_event("gatefold open"), "ann"),
        (create_tool_event("mcp__gatefold__open", json!({ "task": TASK })), "codex"),
    ] {
        let project = post::create_fresh();
        assert_eq!(project.send_hook_event("codex", event.clone()), Value::Null);
        project.open_task(TASK, worker, &[]);
        assert_eq!(get_block_reason(&project, "two"), None, "{event}");
        assert!(get_block_reason(&project, "one").is_some(), "{event}");
    }
}

#[test]
fn a_task_passes_to_the_next_session_that_takes_it() {
    let project = post::create_fresh();
    project.send_hook_event("codex", create_bash_event("gatefold open post/bees/draft"));
    project.open_task(TASK, "ann", &[]);
    project.run_ok(&format!("cancel {TASK}"));
    project.send_hook_event(
        "codex",
        with_field(create_bash_event("gatefold open"), "session_id", "two"),
    );
    project.open_task(TASK, "ann", &[]);
    assert_eq!(
        (get_block_reason(&project, "one"), get_block_reason(&project, "two").is_some()),
        (None, true)
    );
}

#[test]
fn an_agent_that_the_engine_started_is_never_blocked() {
    let project = post::create_fresh();
    project.open_task(TASK, "ann", &[]);
    let mut command = project.create_command("hook claude");
    command.env("GATEFOLD_TASK", TASK);
    assert_eq!(project.send_hook_event_with(command, create_stop_event()), Value::Null);
}
