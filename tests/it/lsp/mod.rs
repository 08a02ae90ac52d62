//! `gatefold lsp`.

mod client;
mod completion;
mod diagnostics;
mod gate_hints;
mod navigation;
#[cfg(unix)]
mod neovim;
mod quick_fixes;

use client::Client;
use serde_json::json;

use crate::support::TestProject;

const ROUTE: &str = "gatefold/routes/post.toml";
const MODULE: &str = "gatefold/rules/style.rhai";
const PROMPT: &str = "gatefold/rules/prompts/draft.md";
const SHARED_PROMPT: &str = "gatefold/rules/prompts/tone.md";
const GROUP: &str = "gatefold/rules/groups/review.toml";
const OVERLAY: &str = "gatefold/overlays/team.toml";
/// The script of the gate `TOO_SHORT`, as a line of `ROUTE`.
const CHECK: &str = r#"check = "draft.words >= settings.min_words""#;

const FILES: [(&str, &str); 10] = [
    ("gatefold.toml", "[settings]\nmin_words = 3\n"),
    (
        ROUTE,
        r#"each = "posts/{name}/brief.md"

[settings]
# The shortest draft that is accepted.
min_words = 3

[artifacts]
brief = { path = "posts/{name}/brief.md" }
guides = { path = "guides/*.md", optional = true }
# What the writer submits.
draft = { path = "posts/{name}/draft.md" }
secret = { path = "secret.md", optional = true }

[[phase]]
id = "write"
prompt = "prompts/draft.md"
reads = ["brief"]
context = ["guides"]
hidden = ["secret"]
writes = ["draft"]

[[phase.gate]]
code = "TOO_SHORT"
check = "draft.words >= settings.min_words"
message = "only {{ draft.words }} words"

[[phase.gate]]
code = "LONG_LINE"
check = "style::find_long_lines(draft, 60)"

[[phase]]
use = "groups/review.toml"
with = { subject_file = "draft" }
"#,
    ),
    (
        GROUP,
        r#"[artifacts]
verdict = { path = "posts/{name}/verdict.json", schema = "verdict.json" }

[[phase]]
id = "review"
reads = ["<<subject_file>>"]
writes = ["verdict"]

[[phase.gate]]
code = "REJECTED"
check = '<<subject_file>>.exists && <<subject_file>>.words > 0 && verdict.data.result == "pass"'
back_to = "write"
"#,
    ),
    (
        MODULE,
        r#"// Rules of style.

// Returns a finding for each line of more than `limit` characters.
fn find_long_lines(doc, limit) {
    doc.lines.filter(|line| is_long(line, limit)).map(|line| line.finding("too long"))
}

private fn is_long(line, limit) { line.chars > limit }
"#,
    ),
    (PROMPT, "Answer the brief: {{ brief.text }}\n{% include \"prompts/tone.md\" %}\nThank you.\n"),
    (SHARED_PROMPT, "Write {{ settings.min_words }} plain words.\n"),
    (OVERLAY, "extends = \"post\"\n"),
    (
        "gatefold/schemas/verdict.json",
        r#"{ "properties": { "result": { "enum": ["pass", "fail"], "description": "The verdict." } } }"#,
    ),
    ("gatefold/tests/sample/posts/bees/brief.md", "Bees.\n"),
    (
        "gatefold/tests/sample/simulation/play.toml",
        "[outputs]\n'posts/bees/draft.md' = 'Bees dance to talk.'\n'posts/bees/verdict.json' = { result = 'pass' }\n",
    ),
];

fn create_project() -> TestProject {
    let project = TestProject::empty();
    FILES.iter().for_each(|(path, text)| _ = project.write(path, text));
    project
}

fn start_client() -> Client {
    Client::start(create_project())
}

#[test]
fn a_bad_request_is_refused_and_the_session_goes_on() {
    let mut client = start_client();
    assert_eq!(client.call("textDocument/rename", json!({})).unwrap_err().code, -32601);
    assert_eq!(
        client.call("textDocument/hover", json!({ "position": 1 })).unwrap_err().code,
        -32602
    );
    client.notify("textDocument/didOpen", json!([]));
    client.edit_file(ROUTE, "", "");
    let position = json!({ "line": 9999, "character": 9999 });
    let parameters =
        json!({ "textDocument": { "uri": client.to_uri(ROUTE) }, "position": position });
    assert_eq!(client.call("textDocument/hover", parameters.clone()).unwrap(), json!(null));

    assert_eq!(client.call("shutdown", json!(null)).unwrap(), json!(null));
    assert_eq!(client.call("textDocument/hover", parameters).unwrap_err().code, -32600);
    client.notify("exit", json!(null));
    assert_eq!(client.process.wait().unwrap().code(), Some(0));
}

#[test]
fn the_server_exits_when_its_input_ends() {
    let mut client = start_client();
    client.edit_file(ROUTE, "", "");
    client.send_request("textDocument/inlayHint", client.create_file_parameters(ROUTE));
    drop(client.process.stdin.take());
    assert_eq!(client.process.wait().unwrap().code(), Some(1));
}
