use insta::assert_snapshot;
use serde_json::{Value, json};

use super::read_all_files;
use crate::post::{self, ROUTE, TEXT};
use crate::support::{TestProject, copy_directory, list_codes};

const OTHER: &str = "other/routes/post.toml";

/// `ants` is approved, and `bees` is published and sealed. `other/` starts as a copy of the rules.
fn create_project_in_progress() -> TestProject {
    let project = post::create_published();
    project
        .write("posts/ants/brief.md", "Ants.")
        .complete_draft("ants", TEXT)
        .complete_review("ants", "pass");
    project.run_ok("decide post/ants/approve yes");
    copy_directory(&project.path("gatefold"), &project.path("other"));
    project
}

fn list_state_changes(answer: &Value) -> Value {
    let changes = answer["changes"].as_array().unwrap().iter();
    changes.map(|change| json!([change["task"], change["from"], change["to"]])).collect()
}

#[test]
fn a_stricter_gate_reopens_what_is_not_sealed_and_nothing_is_written() {
    let project = create_project_in_progress();
    project.replace(
        OTHER,
        "draft.words >= settings.min_words",
        "draft.words >= 2 * settings.min_words",
    );
    let before = read_all_files(project.root());
    assert_snapshot!(project.capture_output("diff --rules other"), @"
    Rules
      changed gate post/draft/TOO_SHORT
              check: `draft.words >= settings.min_words` → `draft.words >= 2 * settings.min_words`

    Tasks
      post/ants/draft  done → stale
        TOO_SHORT 6 words are fewer than 5
      post/ants/review  done → waiting
      post/ants/approve  done → waiting
      post/ants/publish  ready → waiting

    Approvals: 2 of 4 would survive
      suspended post/ants/review  holds again if its inputs stay the same
      suspended post/ants/approve  holds again if its inputs stay the same
      survives  post/bees/review
      survives  post/bees/approve

    next: post/ants/publish → post/ants/draft
    [exit 0]
    ");
    assert_eq!(
        list_state_changes(&project.run_ok("diff --rules other")),
        list_state_changes(&project.run_ok("diff --set min_words=10"))
    );
    assert_eq!(read_all_files(project.root()), before);
}

#[test]
fn the_preview_is_what_then_happens() {
    let project = create_project_in_progress();
    project.replace(OTHER, "Put this post on the site?", "Publish it for good?");
    let answer = project.run_ok("diff --rules other");
    assert_eq!(
        list_state_changes(&answer),
        json!([["post/ants/approve", "done", "stale"], ["post/ants/publish", "ready", "waiting"]])
    );
    assert_eq!(answer["approvals"][1], json!({ "task": "post/ants/approve", "fate": "lost" }));
    project.write(ROUTE, project.read(OTHER));
    assert_eq!(project.get_states("post/ants"), "done done stale waiting");
}

#[test]
fn removed_and_weakened_requirements_are_reported() {
    let project = create_project_in_progress();
    let route = project.read(OTHER);
    let (start, end) =
        (route.find("id = \"approve\"").unwrap(), route.find("id = \"publish\"").unwrap());
    project
        .write(OTHER, [&route[..start], "id = \"notify\"\n\n[[phase]]\n", &route[end..]].concat());
    project.replace(OTHER, "role = \"editor\"", "skip = \"true\"");
    project.replace(OTHER, "fix = \"say more\"", "severity = \"warning\"");
    project.replace(OTHER, "code = \"REJECTED\"", "code = \"REFUSED\"");
    project.replace(OTHER, ", formal = true", "");
    assert_snapshot!(project.capture_output("diff --rules other"), @"
    Rules
      changed gate post/draft/TOO_SHORT
              severity: error → warning
      changed mandatory phase post/review
              skip: none → `true`
      removed gate post/review/REJECTED
      removed mandatory phase post/approve
      changed mandatory phase post/publish
              after: approve → notify
      changed artifact post/page
              formal: true → false
      added   gate post/review/REFUSED
      added   mandatory phase post/notify

    Tasks
      post/ants/notify  absent → blocked
        LEDGER_ORPHANED `post/ants` has a receipt for the phase `approve`, which the rules no longer have
      post/ants/publish  ready → waiting
      post/bees/notify  absent → skipped
      post/ants/approve  done → absent
      post/bees/approve  done → absent

    Approvals: 2 of 4 would survive
      dropped   post/ants/approve  no longer asked for
      dropped   post/bees/approve  no longer asked for
      survives  post/ants/review
      survives  post/bees/review

    next: post/ants/publish → none
    [exit 0]
    ");
    let removed = json!(["post/ants/approve", "done", null]);
    assert!(
        list_state_changes(&project.run_ok("diff --rules other"))
            .as_array()
            .unwrap()
            .contains(&removed)
    );
}

#[test]
fn wording_changes_nothing_and_a_function_behind_a_gate_does() {
    let project = create_project_in_progress();
    for rules in ["gatefold", "other"] {
        project.write(&format!("{rules}/rules/length.rhai"), "fn enough(text) { text.words > 1 }");
        let route = format!("{rules}/routes/post.toml");
        project.replace(&route, "draft.words >= settings.min_words", "length::enough(draft)");
    }
    project.replace(OTHER, "say more", "write more").replace(
        OTHER,
        "Answer the brief",
        "Answer it",
    );
    project.replace("other/rules/length.rhai", "{ text", "{\n    // Two will do.\n    text");
    let answer = project.run_ok("diff --rules other");
    assert_eq!((&answer["rules"], &answer["changes"]), (&json!([]), &json!([])));
    project.replace("other/rules/length.rhai", "> 1", "> 2");
    assert_eq!(project.run_ok("diff --rules other")["rules"][0]["id"], "post/draft/TOO_SHORT");
}

#[test]
fn it_needs_two_valid_rule_sets() {
    let project = create_project_in_progress();
    assert_eq!(list_codes(&project.run_json("diff", 2)), ["BAD_USAGE"]);
    assert_eq!(list_codes(&TestProject::empty().run_json("diff --pack novel", 2)), ["BAD_USAGE"]);
    project.replace(OTHER, "draft.words >=", "darft.words >=");
    assert_eq!(project.run_json("diff --rules other", 2)["findings"][0]["path"], OTHER);
}
