//! One project through every front end at once.

use serde_json::{Value, json};

use super::client::Client;
use crate::board::Board;
use crate::post::{self, DRAFT, PAGE, REVIEW, TEXT};
use crate::support::list_codes;

#[test]
fn mcp_the_board_ci_and_the_command_line_show_one_state() {
    let project = post::create_fresh();
    project.commit_all().run_git("switch --create work");
    let (board, mut observer) =
        (Board::for_project(&project), Client::connect_directly(&project, "onlooker"));
    let (mut writer, mut editor) = (
        Client::connect_directly(&project, "writer"),
        Client::connect_directly(&project, "editor"),
    );

    // Returns what CI reports for a fresh clone, which has no local state.
    let mut all_show = |states: &str, ci_status: i32| -> Value {
        let clone = project.clone_repository("");
        let over_mcp = observer.call_ok("status", json!({}))["subjects"][0]["phases"].clone();
        let over_mcp: Vec<_> =
            over_mcp.as_object().unwrap().values().flat_map(Value::as_str).collect();
        let shown = [
            over_mcp.join(" "),
            board.get_states(),
            project.get_states("post/bees"),
            clone.get_states("post/bees"),
        ];
        assert_eq!(shown, [states; 4]);
        let next: Value = serde_json::from_str(&project.run("next --json").stdout).unwrap();
        assert_eq!(observer.call_ok("next", json!({}))["task"]["id"], next["task"]["id"]);
        let grid = &board.get("grid")["grid"];
        assert_eq!((&grid["next"], &grid["held"]), (&next["task"]["id"], &next["held"]));
        let result = clone.run_json("verify --base origin/main", ci_status);
        assert_eq!(board.get("problems?limit=9"), result["findings"]);
        result
    };
    let hand_in = |client: &mut Client, task: &str, path: &str, text: &str| {
        client.call_ok("write", json!({ "task": task, "path": path, "text": text }));
        client.call_ok("complete", json!({ "task": task }));
    };

    writer.call_ok("open", json!({}));
    assert_eq!(board.get("grid")["grid"]["held"][0]["worker"], "writer");
    all_show("ready waiting waiting waiting", 0);
    hand_in(&mut writer, "post/bees/draft", DRAFT, TEXT);
    editor.call_ok("open", json!({}));
    hand_in(&mut editor, "post/bees/review", REVIEW, r#"{"verdict": "pass"}"#);
    all_show("done done ready waiting", 0);

    let answer = board.create_answer("post/bees/approve", "yes");
    assert_eq!(
        writer.call_ok("explain", json!({ "task": answer["task"] }))["card"]["id"],
        answer["card"]
    );
    board.decide(&answer);
    let listed = &all_show("done done done ready", 0)["base"]["review"][1];
    assert_eq!(
        (&listed["task"], &listed["message"]),
        (&answer["task"], &json!("chose `yes` (chief)"))
    );

    project.write(DRAFT, TEXT.repeat(2));
    assert_eq!(list_codes(&all_show("done stale waiting waiting", 1)), ["CANDIDATE_MISMATCH"]);
    project.write(DRAFT, TEXT);
    writer.call_ok("advance", json!({}));
    all_show("done done done done", 0);
    project.write(PAGE, "edited");
    assert_eq!(list_codes(&all_show("done done done blocked", 1)), ["FORMAL_FILE_CHANGED"]);
}
