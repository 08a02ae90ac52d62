//! `eval` tries a script against a real task.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::TestProject;

fn create_drafted_project() -> TestProject {
    let project = TestProject::from_sample("post");
    project.write("posts/bees/draft.md", "# Bees\n\nThey \u{1b}[31mdance.\n");
    project
}

#[test]
fn it_shows_the_value_and_what_was_read() {
    let project = create_drafted_project();
    let shown = [
        "'draft.words >= settings.min_words'",
        "draft",
        "'-before.draft.words'",
        "'draft.find(\"they\").map(|hit| hit.finding(\"who?\"))'",
        "--template '{{ name }} has {{ draft.words }} words'",
    ];
    assert_snapshot!(shown.map(|item| project.capture_output(&format!("eval post/bees/draft {item}"))).join("\n"), @r#"
    false
      draft.words = 3
      settings.min_words = 5
    [exit 0]
    # Bees

    They \u{1b}[31mdance.
      draft = posts/bees/draft.md (3 words)
    [exit 0]
    -3
      before.draft.words = 3
    [exit 0]
    [
      {
        "line": 3,
        "message": "who?",
        "path": "posts/bees/draft.md"
      }
    ]
      draft = posts/bees/draft.md (3 words)
    [exit 0]
    bees has 3 words
    [exit 0]
    "#);
}

#[test]
fn an_action_is_evaluated_and_writes_nothing() {
    let project = create_drafted_project();
    assert_eq!(
        project.run_ok("eval post/bees/publish 'write(page, draft)'")["writes"],
        json!(["site/bees.md"])
    );
    assert!(!project.path("site").exists());
}

#[test]
fn it_sees_only_what_a_gate_would() {
    assert_snapshot!(create_drafted_project().capture_output("eval post/bees/draft 'review.exists || draft.wrods > 0'"), @"
    error[RULES_INVALID]: a text has no property `wrods`
     --> expression:1:24
      |
    1 | review.exists || draft.wrods > 0
      |                        ^^^^^
      |
      = help: did you mean `words`?

    error[RULES_INVALID]: the artifact `review` is not declared for this rule
     --> expression:1:1
      |
    1 | review.exists || draft.wrods > 0
      | ^^^^^^
      |
      = help: add it to the phase's `reads` or `context`; a prompt cannot see what is `hidden`

    [exit 2]
    ");
}

#[test]
fn a_runtime_error_differs_from_an_invalid_script() {
    let project = create_drafted_project();
    let error = project.run_refused("eval post/bees/draft draft.data.title", "GATE_ERROR");
    assert_eq!(error["message"], "the rule reads the key `title`, which does not exist");
    project.run_json("eval post/bees/draft 'draft.words >'", 2);
    project.run_json("eval post/wasps/draft draft.words", 2);
}

#[test]
fn it_works_in_a_dry_run() {
    let answer = create_drafted_project()
        .run_ok("eval post/bees/draft settings.min_words --set min_words=7");
    assert_eq!((&answer["value"], &answer["kind"]), (&json!(7), &json!("a number")));
}
