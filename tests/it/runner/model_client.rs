//! The built-in model client, against a scripted server.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::server::{ModelReply, ModelServer, Request, format_http};
use super::{NOTE, RunHarness, list_error_codes, list_files_containing, list_ids};
use crate::support::TestProject;

const KEY: &str = "sk-made-up-0123456789";

const STORY: &str = r#"
each = "in/{name}.md"

[settings]
min_words = 3
colour = "blue"

[artifacts]
brief = { path = "in/{name}.md" }
style = { path = "style.md" }
story = { path = "out/{name}/story.md" }
facts = { path = "out/{name}/facts.yaml", schema = "facts.json" }
notes = { path = "out/{name}/notes/*.md", optional = true }

[[phase]]
id = "write"
prompt = "Tell the story of the brief."
reads = ["brief"]
context = ["style"]
writes = ["story", "facts", "notes"]

[[phase.gate]]
code = "TOO_SHORT"
about = "The story is long enough"
check = "story.words >= settings.min_words"
"#;

pub fn add_model(project: &TestProject, name: &str, server: &ModelServer, keys: &str) {
    let agent =
        format!("[agents.{name}]\nbase_url = '{}/v1'\nmodel = 'script'\n{keys}\n", server.url);
    project.write("gatefold.toml", project.read("gatefold.toml") + agent.as_str());
}

/// Starts a server that gives `replies` in order, and makes it the default agent.
fn serve_replies(project: &TestProject, keys: &str, replies: Vec<ModelReply>) -> ModelServer {
    let replies = Mutex::new(replies.into_iter());
    let server = ModelServer::start(move |_| replies.lock().unwrap().next().unwrap());
    add_model(project, "default", &server, keys);
    server
}

fn create_story_project(names: &[&str]) -> TestProject {
    let project = RunHarness::with_route(STORY, names).project;
    let schema = json!({ "type": "object", "required": ["people"], "properties": { "people": { "type": "array", "items": { "type": "string" } } } });
    project
        .write("gatefold/schemas/facts.json", schema.to_string())
        .write("style.md", "Short sentences.\n");
    project
}

fn say_json(answer: Value) -> ModelReply {
    ModelReply::Say(answer.to_string())
}

fn send_completion(text: &str, prompt_tokens: u64) -> ModelReply {
    let choice = json!({ "message": { "content": text }, "finish_reason": "stop" });
    let body = json!({ "choices": [choice], "usage": { "prompt_tokens": prompt_tokens, "completion_tokens": 3 } });
    ModelReply::Raw(format_http(200, "content-type: application/json", &body.to_string()))
}

#[test]
fn one_request_returns_every_output_and_findings_go_back_for_repair() {
    let project = create_story_project(&["a"]);
    let notes = |entries: Value| {
        say_json(
            json!({ "story": "Ann \"rows\"\nhome.", "facts": { "people": ["Ann"] }, "notes": entries }),
        )
    };
    let replies = vec![
        say_json(
            json!({ "story": "Ann.", "facts": { "people": [1] }, "notes": [{ "path": "out/a/notes/old.md", "content": "Old." }] }),
        ),
        notes(json!([{ "path": "../../in/a.md", "content": "Mine." }])),
        notes(
            json!([{ "path": "out/a/notes/old.md", "content": null }, { "path": "out/a/notes/new.md", "content": "New." }]),
        ),
    ];
    let server = serve_replies(&project, "parameters = { temperature = 0.5 }", replies);
    assert_eq!(project.run_ok("run")["attempts"], 3);
    let outputs = ["story.md", "facts.yaml", "notes/new.md"]
        .map(|name| project.read(&format!("out/a/{name}")));
    assert_eq!(outputs, ["Ann \"rows\"\nhome.\n", "people:\n- Ann\n", "New.\n"]);
    assert!(!project.path("out/a/notes/old.md").exists());
    let requests = server.list_requests("");
    assert_eq!(requests[0].body["temperature"], 0.5);
    assert_eq!(
        requests[0].body["response_format"]["json_schema"]["schema"]["properties"]["facts"]["required"],
        json!(["people"])
    );
    assert!(
        requests[2].get_prompt().contains("is not a file name that matches `out/a/notes/*.md`")
    );
    insta::assert_snapshot!(requests[1].get_prompt(), @r#"
    # Phase note/write

    ## Schemas

    `facts.yaml`:
    ```
    {people: [string], ...}
    ```
    `key?`: optional. `...`: other keys. `[T]`: a list; with `+`, not empty. `text`: not blank.

    ## Gates

    - TOO_SHORT: The story is long enough
    - `story.md` is not empty
    - No output is wrapped in a code fence, or has conflict markers

    ## Settings

    - `min_words` = 3

    ## Shared sources

    `style.md`:

    ```
    Short sentences.
    ```

    ## Instructions

    Tell the story of the brief.

    # note/a/write

    ## Sources

    `in/a.md`:

    ```
    About a.
    ```

    ## The outputs as they are now

    `out/a/story.md`:

    ```
    Ann.
    ```

    `out/a/facts.yaml`:

    ```
    people:
    - 1
    ```

    `out/a/notes/old.md`:

    ```
    Old.
    ```

    ## Why the last attempt was refused

    - SCHEMA_INVALID (out/a/facts.yaml:2): `out/a/facts.yaml` at `/people/0`: 1 is not of type "string". Fix: make it satisfy the task's schema
    - TOO_SHORT: this does not hold: The story is long enough. Fix: change `out/a/story.md` so that this holds: The story is long enough

    ## Finishing

    Nobody can answer a question, and nothing can be looked up or skipped, so work from what is above.

    Answer with one JSON object and nothing else. Its keys are:

    - "story": for `out/a/story.md`, its whole text, as a string
    - "facts": for `out/a/facts.yaml`, its data, as JSON under its schema
    - "notes": a list of {"path", "content"} for the files like `out/a/notes/*.md` that you add or change, if any. The content is a file's whole text, as a string; null removes the file
    "#);
}

#[test]
fn the_tasks_of_a_phase_share_their_schema_and_the_start_of_their_prompt() {
    let project = create_story_project(&["a", "b"]);
    let server = ModelServer::start(|_| {
        say_json(json!({ "story": "one two three", "facts": { "people": [] } }))
    });
    add_model(&project, "default", &server, "");
    project.run_ok("run");
    let [first, second] = &server.list_requests("")[..] else { panic!("two requests") };
    let get_start =
        |request: &Request| request.get_prompt().split("\n# note/").next().unwrap().to_owned();
    assert_eq!(
        (get_start(first), &first.body["response_format"]),
        (get_start(second), &second.body["response_format"])
    );
    assert!(
        get_start(first).contains("Short sentences.")
            && get_start(first).contains("Tell the story")
    );
}

#[test]
fn a_session_holds_the_finished_exchanges_and_the_key_reaches_no_file() {
    let project =
        RunHarness::with_route(&NOTE.replace("prompt =", "session = 'one'\nprompt ="), &["a", "b"])
            .project;
    let replies = vec![
        ModelReply::Say(format!("my key is {KEY}")),
        ModelReply::Truncated("half of the".into()),
        ModelReply::Say("<think>Hm.</think>\none two three".into()),
        ModelReply::Say("four five six".into()),
    ];
    let server = serve_replies(&project, "api_key_env = 'MY_KEY'", replies);
    assert_eq!(list_error_codes(&project.run_json("run", 1)), ["AGENT_UNAUTHORIZED"]);
    assert!(project.create_command("run").env("MY_KEY", KEY).output().unwrap().status.success());
    assert_eq!(project.read("out/a.md"), "one two three\n");
    assert!(list_files_containing(project.root(), KEY).is_empty());
    let last = &server.list_requests("b/write")[0];
    assert_eq!((last.list_roles().len(), &last.authorization), (6, &format!("Bearer {KEY}")));
    assert!(last.contains_text("one two three") && !last.contains_text("half of the"));
}

#[test]
fn a_reply_or_a_prompt_that_was_cut_is_never_accepted() {
    for (reply, word_count, expected) in [
        (ModelReply::Truncated("one two three".into()), 1, "was cut short"),
        (send_completion("one two three", 512), 600, "it read 512 tokens"),
        (send_completion("one two three", 1900), 3000, "it read 1900 tokens"),
        (
            ModelReply::Raw(format_http(200, "content-type: text/html", "<h1>Log in</h1>")),
            1,
            "is not JSON",
        ),
    ] {
        let project = RunHarness::with_notes(&["a"]).project;
        project.write("in/a.md", "bees ".repeat(word_count));
        serve_replies(&project, "attempts = 1", vec![reply]);
        let finding = project.run_refused("run", "AGENT_FAILED");
        assert!(finding["message"].as_str().unwrap().contains(expected), "{finding}");
        assert!(!project.path("out/a.md").exists());
    }
}

#[test]
fn a_broken_stream_and_a_server_error_use_no_attempt() {
    let project = RunHarness::with_notes(&["a"]).project;
    let broken_stream =
        format!("data: {}\n\n", json!({ "choices": [{ "delta": { "content": "half of it" } }] }));
    let replies = vec![
        ModelReply::Raw(format_http(200, "content-type: text/event-stream", &broken_stream)),
        ModelReply::Error(500, "The server had an error", None),
        ModelReply::Say("one two three".into()),
    ];
    serve_replies(&project, "attempts = 1", replies);
    assert_eq!(project.run_ok("run")["usage"]["attempts_without_tokens"], 1);
    assert_eq!(project.read("out/a.md"), "one two three\n");
}

#[test]
fn an_answer_that_would_lose_or_skip_an_output_is_refused() {
    let with_notes = |paths: &[&str]| {
        let notes =
            Vec::from_iter(paths.iter().map(|path| json!({ "path": path, "content": "Note." })));
        json!({ "story": "one two three", "facts": { "people": [] }, "notes": notes })
    };
    for (answer, expected) in [
        (json!({}), "it lacks the key \"story\""),
        (with_notes(&["out/a/notes/x.md", "out/a/notes/x.md"]), "twice"),
        (with_notes(&["out/a/notes/*.md"]), "is not a file name"),
        (json!({ "story": "Sure! Here it is:\nBees hum.", "facts": {} }), "is no part of"),
    ] {
        let project = create_story_project(&["a"]);
        serve_replies(
            &project,
            "attempts = 1",
            vec![ModelReply::Say(format!("Here you go: {answer}"))],
        );
        let finding = project.run_refused("run", "AGENT_FAILED");
        assert!(finding["message"].as_str().unwrap().contains(expected), "{finding}");
    }
}

#[test]
fn a_model_starts_from_a_persons_edit_and_not_from_its_own_refused_draft() {
    let project = RunHarness::with_notes(&["a"]).project;
    let server = serve_replies(
        &project,
        "attempts = 1",
        vec![ModelReply::Say("Draft.".into()), ModelReply::Say("one two three".into())],
    );
    project.run_refused("run", "TOO_SHORT");
    project.write("out/a.md", "My own words.\n").run_ok("run");
    let second = &server.list_requests("")[1];
    assert!(
        second.contains_text("My own words.")
            && !second.contains_text("Draft.")
            && !second.contains_text("theirs")
    );
}

#[test]
fn a_server_with_no_streaming_and_no_schemas_still_works() {
    let project = create_story_project(&["a"]);
    let answer = r#"```json
{"story": "one two three", "facts": {"people": []}}
```"#;
    let replies = vec![
        ModelReply::Error(400, "This response_format type is unavailable", None),
        send_completion(answer, 300),
    ];
    let server = serve_replies(&project, "", replies);
    assert_eq!(list_ids(&project.run_ok("run")["completed"]), ["note/a/write"]);
    assert_eq!(server.list_requests("")[1].body.get("response_format"), None);
}

#[test]
fn work_in_place_is_refused_and_a_stopped_server_stops_the_run() {
    let project =
        RunHarness::with_route(&NOTE.replace("prompt =", "in_place = true\nprompt ="), &["a"])
            .project;
    serve_replies(&project, "", Vec::new());
    project.run_refused("run", "AGENT_UNFIT");

    let project = RunHarness::with_notes(&["a", "b"]).project;
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    project.write(
        "gatefold.toml",
        format!("[agents.default]\nbase_url = 'http://{address}/v1'\nmodel = 'm'"),
    );
    assert!(
        project.run_refused("run", "AGENT_FAILED")["message"]
            .as_str()
            .unwrap()
            .contains("cannot reach its server")
    );
}

#[test]
fn a_wrong_agent_is_reported_with_its_line_and_no_secret() {
    let project = RunHarness::with_notes(&[]).project;
    let agents = "[agents.default]\nbase_url = 'https://ann:secret@127.0.0.1/v1'\napi_key_env = 'sk-secret'\nfallback = 'locl'\n\n[agents.local]\ncommand = ['pi']\nmodel = 'm'\n";
    let output = project.write("gatefold.toml", agents).run_json("check", 2).to_string();
    assert!(!output.contains("secret@") && !output.contains("sk-secret"));
    let output = project.capture_output("check");
    assert!(!output.contains("secret@") && !output.contains("sk-secret"), "{output}");
    for line in ["api_key = 'sk-secret'", "api_key_env = 'gsk_secret0123456789ABCDEFGHIJ'"] {
        let output = project
            .write(
                "gatefold.toml",
                format!("[agents.default]\nbase_url = 'http://127.0.0.1/v1'\nmodel = 'm'\n{line}"),
            )
            .capture_output("check");
        assert!(
            output.ends_with("[exit 2]")
                && !output.contains("_secret")
                && !output.contains("-secret"),
            "{output}"
        );
    }
    assert!(
        project
            .write("gatefold.toml", "agents.writter.command = ['pi']")
            .capture_output("check")
            .contains("no phase has the role")
    );
    insta::assert_snapshot!(output, @r#"
    error[RULES_INVALID]: the agent `default` names no model
     --> gatefold.toml:1:9
      |
    1 | [agents.default]
      |         ^^^^^^^
      |
      = help: add `model = "NAME"`

    error[RULES_INVALID]: there is no other agent `locl`
     --> gatefold.toml:4:12
      |
    4 | fallback = 'locl'
      |            ^^^^^^
      |
      = help: did you mean `local`?

    RULES_INVALID gatefold.toml:3: this is not a valid variable name
      fix: give only the variable's name; a value that is not secret goes in `set`
    RULES_INVALID gatefold.toml:2: `base_url` must be an HTTP or HTTPS address with no credentials
      fix: write it like `http://127.0.0.1:11434/v1`, and name the key's variable in `api_key_env`

    error[RULES_INVALID]: this key applies only to an agent with `base_url`
     --> gatefold.toml:8:9
      |
    8 | model = 'm'
      |         ^^^
      |
      = help: add `base_url`; a program takes its model from `command`, and its key from `env`

    [exit 2]
    "#);
}
