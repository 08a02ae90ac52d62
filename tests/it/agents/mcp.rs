//! Working through MCP alone.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::client::{Client, Handshake};
use super::{PERSON_ROUTE, run_with_stdin};
use crate::post::{self, BRIEF, DRAFT, PAGE, REVIEW, ROUTE, TEXT};
use crate::support::TestProject;

const TASK: &str = "post/bees/draft";

fn join_pages(pages: Vec<Value>) -> String {
    pages.iter().map(|writer| writer.as_str().unwrap()).collect()
}

fn complete_post_over_mcp(connect: impl Fn(&TestProject, &str) -> Client) {
    let project = post::create_fresh();
    let (mut writer, mut editor) = (connect(&project, "writer"), connect(&project, "editor"));
    assert_eq!(
        writer.send_request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().len(),
        10
    );
    assert_eq!(writer.call_ok("next", json!({}))["task"]["id"], TASK);
    assert!(
        writer.call_ok("open", json!({}))["instructions"]
            .as_str()
            .unwrap()
            .contains("at least 5 words")
    );
    assert_eq!(project.run_ok("next")["held"][0]["worker"], "writer");
    assert_eq!(writer.call_ok("read", json!({ "task": TASK }))["files"], json!([BRIEF]));
    assert_eq!(
        writer.call_ok("read", json!({ "task": TASK, "path": BRIEF }))["text"],
        project.read(BRIEF)
    );
    writer.call_ok("write", json!({ "task": TASK, "path": DRAFT, "text": "Bees 跳" }));
    writer.call_refused("complete", json!({ "task": TASK }), "TOO_SHORT");
    writer
        .call_ok("write", json!({ "task": TASK, "path": DRAFT, "replace": "跳", "text": "dance" }));
    let rest =
        json!({ "task": TASK, "path": DRAFT, "append": true, "text": " to show the way.\n" });
    assert_eq!(writer.call_ok("write", rest)["words"], 6);
    writer.call_ok("complete", json!({ "task": TASK, "check_only": true }));
    assert!(!project.path(DRAFT).exists());
    assert_eq!(writer.call_ok("complete", json!({ "task": TASK }))["written"], json!([DRAFT]));

    let review = json!({ "task": "post/bees/review" });
    assert_eq!(writer.call_ok("next", json!({}))["not_for_you"][0]["code"], "NOT_INDEPENDENT");
    assert_eq!(editor.call_ok("next", json!({})).get("not_for_you"), None);
    writer.call_refused("open", review.clone(), "NOT_INDEPENDENT");
    editor.call_ok("open", review.clone());
    editor.call_ok(
        "write",
        json!({ "task": review["task"], "path": REVIEW, "text": r#"{"verdict": "pass"}"# }),
    );
    editor.call_ok("complete", review);

    let decision = json!({ "task": "post/bees/approve" });
    let card = writer.call_ok("explain", decision.clone())["card"].clone();
    assert_eq!(card, project.run_ok("cards")["cards"][0]);
    writer.call_refused("complete", decision.clone(), "TASK_NOT_OPEN");
    writer.call_refused("advance", decision, "TASK_NOT_LEGAL");
    project.run_ok(card["options"][0]["command"].as_str().unwrap());
    writer.call_ok("advance", json!({}));
    assert_eq!(
        (project.read(PAGE).as_str(), project.get_states("post/bees").as_str()),
        (TEXT, "done done done done")
    );
    assert_eq!(editor.call_ok("status", json!({}))["subjects"][0]["phases"]["publish"], "done");
    project.run_ok("verify");
}

#[test]
fn a_task_is_worked_from_start_to_end_on_both_handshakes() {
    for handshake in Handshake::ALL_HANDSHAKES {
        complete_post_over_mcp(|project, worker| {
            Client::start(project.create_command(&format!("mcp --as {worker}")), handshake)
        });
    }
}

#[test]
#[ignore = "needs the MCP SDK: set GATEFOLD_MCP_PYTHON to a Python that has it"]
fn the_official_sdk_works_a_task_on_both_handshakes() {
    for handshake in Handshake::ALL_HANDSHAKES {
        complete_post_over_mcp(|project, worker| {
            Client::connect_through_sdk(project, worker, handshake)
        });
    }
}

#[test]
fn the_tools_are_few_and_small_and_none_is_privileged() {
    let project = post::create_reviewed();
    let mut client = Client::connect_directly(&project, "a");
    let tools = client.send_request("tools/list", json!({}))["result"]["tools"].clone();
    assert!(tools.to_string().len() < 12_000);
    let line = |tool: &Value| {
        let arguments = tool["inputSchema"]["properties"].as_object().unwrap();
        let input = arguments
            .iter()
            .map(|(name, item)| format!("{name}: {}", item["type"].as_str().unwrap()));
        let reads = if tool["annotations"]["readOnlyHint"] == true { " read-only" } else { "" };
        format!(
            "{}({}){reads}\n",
            tool["name"].as_str().unwrap(),
            input.collect::<Vec<_>>().join(", ")
        )
    };
    assert_snapshot!(tools.as_array().unwrap().iter().map(line).collect::<String>(), @"
    next(all: boolean, only: string, role: string, offset: integer) read-only
    status(only: string, offset: integer) read-only
    explain(task: string) read-only
    start(route: string, name: string)
    open(task: string, role: string, refresh: boolean)
    read(task: string, path: string, offset: integer) read-only
    write(task: string, path: string, text: string, replace: string, append: boolean, remove: boolean)
    complete(task: string, check_only: boolean, skip_reason: string, next: boolean)
    cancel(task: string)
    advance(task: string)
    ");
    assert_eq!(
        client.send_request("tools/call", json!({ "name": "decide" }))["error"]["code"],
        -32602
    );

    let project = TestProject::with_routes(&[("r", PERSON_ROUTE)]);
    let mut client = Client::connect_directly(&project, "a");
    client.call_refused("open", json!({ "task": "r/sign" }), "PERSON_REQUIRED");
    client.call_refused(
        "complete",
        json!({ "task": "r/pick", "skip_reason": "no" }),
        "PERSON_REQUIRED",
    );
}

#[test]
fn a_worker_reaches_only_its_own_tasks_files() {
    let project = post::create_fresh();
    let (mut client, mut other) =
        (Client::connect_directly(&project, "a"), Client::connect_directly(&project, "b"));
    let write = |path: &str| json!({ "task": TASK, "path": path, "text": "Mine." });
    let read = |path: &str| json!({ "task": TASK, "path": path });
    client.call_refused("write", write(DRAFT), "TASK_NOT_OPEN");
    client.call_ok("open", json!({ "task": TASK, "role": null, "refresh": null }));
    client.call_ok("write", write(DRAFT));
    other.call_refused("write", write(DRAFT), "TASK_HELD");
    other.call_refused("read", read(DRAFT), "TASK_NOT_OPEN");
    for path in [BRIEF, PAGE, "gatefold.toml", ".gatefold/task.md"] {
        client.call_refused("write", write(path), "OUTPUT_OUTSIDE_CONTRACT");
    }
    for path in ["../../../../gatefold.toml", &project.path(ROUTE).to_string_lossy()] {
        client.call_refused("write", write(path), "BAD_USAGE");
        client.call_refused("read", read(path), "BAD_USAGE");
    }
    client.call_refused("read", read(ROUTE), "ARTIFACT_MISSING");
    client.call_refused("write", json!({ "task": TASK, "path": DRAFT }), "BAD_USAGE");
    client.call_refused(
        "write",
        json!({ "task": TASK, "path": DRAFT, "text": "", "replace": "x" }),
        "BAD_USAGE",
    );
    client.call_refused("open", json!({ "as": "b" }), "BAD_USAGE");

    client.call_ok("write", json!({ "task": TASK, "path": DRAFT, "remove": true }));
    client.call_ok("cancel", json!({ "task": TASK }));
    project.run_ok(&format!("restore {DRAFT}"));
    assert_eq!(project.read(DRAFT), "Mine.");
}

#[test]
fn work_in_place_sees_neither_hidden_nor_ignored_files() {
    let route = r#"
        [artifacts]
        key = { path = "key.md" }
        source = { path = "src/**", gitignore = true }
        [[phase]]
        id = "code"
        in_place = true
        hidden = ["key"]
        writes = ["source"]
        [[phase.gate]]
        code = "KEYED"
        check = "key.text != ``"
    "#;
    let project = TestProject::with_routes(&[("r", route)]);
    project.write("key.md", "swordfish").write(".gitignore", ".env").write("src/.env", "secret");
    project.write("src/a.txt", "one\r\ntwo\r\n");
    let mut client = Client::connect_directly(&project, "a");
    client.call_ok("open", json!({}));
    for path in ["key.md", "src/.env", ".gatefold/local/lock-holder"] {
        client.call_refused("read", json!({ "task": "r/code", "path": path }), "ARTIFACT_MISSING");
        client.call_refused(
            "write",
            json!({ "task": "r/code", "path": path, "text": "" }),
            "OUTPUT_OUTSIDE_CONTRACT",
        );
    }
    assert!(project.run_ok("explain r/code").to_string().contains("swordfish"));
    assert!(
        !client.call_ok("explain", json!({ "task": "r/code" })).to_string().contains("swordfish")
    );
    client.call_ok(
        "write",
        json!({ "task": "r/code", "path": "src/a.txt", "replace": "one\ntwo", "text": "1\n2" }),
    );
    client.call_ok("write", json!({ "task": "r/code", "path": "src/new/b.txt", "text": "new" }));
    client.call_ok("complete", json!({ "task": "r/code" }));
    assert_eq!(
        (project.read("src/a.txt").as_str(), project.get_next().as_str()),
        ("1\r\n2\r\n", "done")
    );
}

#[test]
fn two_thousand_subjects_are_paginated_with_none_omitted() {
    let project = post::create_fresh();
    for number in 1..2000 {
        project.write(&format!("posts/{number}/brief.md"), "A topic.");
    }
    let mut client = Client::connect_directly(&project, "a");
    let next = client.call_ok("next", json!({}));
    assert!(next.to_string().len() < 1000 && next["legal"] == 2000, "{next}");
    let writer = client.call_ok("status", json!({}));
    assert_eq!((&writer["total"], &writer["next_offset"]), (&json!(2000), &json!(50)));
    for (name, arguments, key, field) in [
        ("next", json!({ "all": true, "offset": 1880 }), "tasks", "id"),
        ("status", json!({ "offset": 1880 }), "subjects", "subject"),
    ] {
        let pages = client.collect_pages(name, arguments, key);
        let rows = pages.iter().flat_map(|writer| writer.as_array().unwrap());
        let names =
            rows.map(|row| row[field].as_str().unwrap().replace("post/", "").replace("/draft", ""));
        assert!(names.eq((1881..2000).map(|number| number.to_string()).chain(["bees".into()])));
    }
    assert_eq!(client.call_ok("status", json!({ "offset": u64::MAX }))["subjects"], json!([]));
}

#[test]
fn long_texts_are_paged_and_a_long_card_says_where_it_is_cut() {
    let (project, long) = (post::create_fresh(), "蜜蜂\"跳舞\"。\n".repeat(5000));
    project.replace(ROUTE, "Answer the brief", &"Say more. ".repeat(3000));
    let mut client = Client::connect_directly(&project, "a");
    let opened = client.call_ok("open", json!({}));
    let rest =
        json!({ "task": TASK, "path": ".gatefold/task.md", "offset": opened["next_offset"] });
    let whole = join_pages(
        [vec![opened["instructions"].clone()], client.collect_pages("read", rest, "text")].concat(),
    );
    let file = format!("{}/.gatefold/task.md", opened["workspace"].as_str().unwrap());
    assert_eq!(whole, std::fs::read_to_string(file).unwrap());

    client.call_ok("write", json!({ "task": TASK, "path": DRAFT, "text": long }));
    client.call_ok("complete", json!({ "task": TASK }));
    let proposal = json!({ "task": "post/bees/approve", "path": DRAFT });
    client.call_refused("read", proposal.clone(), "TASK_NOT_OPEN");
    project.complete_review("bees", "pass");
    let card = client.call_ok("explain", json!({ "task": "post/bees/approve" }))["card"].clone();
    assert!(card["proposal"][0]["text"].as_str().unwrap().ends_with("more characters]"));
    assert_eq!(join_pages(client.collect_pages("read", proposal, "text")), long);
}

#[test]
fn the_server_survives_invalid_rules_and_reloads_changed_ones() {
    let project = TestProject::empty();
    let mut client = Client::connect_directly(&project, "a");
    client.call_refused("next", json!({}), "BAD_USAGE");
    project.run_ok("init");
    client.call_ok("start", json!({ "route": "note", "name": "tides" }));
    let route = "gatefold/routes/note.toml";
    project.replace(route, "id = \"draft\"", "id = ");
    client.call_refused("next", json!({}), "RULES_INVALID");
    project
        .replace(route, "id = ", "skip = 'true'\nid = 'write'")
        .write("notes/tides/brief.md", "Tides.");
    client.call_ok("complete", json!({ "task": "note/tides/write", "skip_reason": "known" }));
    assert_eq!(client.call_ok("next", json!({}))["state"], "done");
}

#[test]
fn a_dry_run_only_reads_and_a_silent_client_is_no_error() {
    let project = post::create_fresh();
    let mut client =
        Client::start(project.create_command("mcp --set min_words=1"), Handshake::Discover);
    client.call_ok("next", json!({}));
    client.call_refused("open", json!({}), "BAD_USAGE");
    let run = run_with_stdin(project.create_command("mcp"), "");
    assert_eq!((run.status, run.stdout + run.stderr.as_str()), (0, String::new()));
    assert!(!project.path(".gatefold").exists());
}

#[test]
fn calls_that_are_sent_together_take_effect_in_order() {
    let project = post::create_fresh();
    let append =
        |word| ("write", json!({ "task": TASK, "path": DRAFT, "text": word, "append": true }));
    let mut calls = vec![("open", json!({}))];
    calls.extend(TEXT.split_inclusive(' ').map(append));
    calls.push(("read", json!({ "task": TASK, "path": DRAFT })));
    let answers = Client::connect_directly(&project, "a").call_pipelined(calls);
    assert_eq!(answers.last().unwrap()["result"]["structuredContent"]["text"], TEXT);
}
