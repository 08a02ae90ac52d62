//! Selectors, and the work that `verify` can require.

use serde_json::{Value, json};

use super::VERIFY;
use crate::agents::client::Client;
use crate::post::{self, PAGE, TEXT};
use crate::support::TestProject;

/// `ants` is ready to draft; `bees` and `wasps` are ready to publish.
fn create_project() -> TestProject {
    let project = post::create_fresh();
    project.write("posts/ants/brief.md", "Ants.").write("posts/wasps/brief.md", "Wasps.");
    for name in ["bees", "wasps"] {
        project.complete_draft(name, TEXT).complete_review(name, "pass");
        project.run_ok(&format!("decide post/{name}/approve yes"));
    }
    project
}

fn list_ids(items: &Value) -> Vec<&str> {
    items.as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap()).collect()
}

#[test]
fn each_command_takes_a_selector() {
    let project = create_project();
    assert_eq!(project.run_ok("next 'post/w*'")["task"]["id"], "post/wasps/publish");
    assert_eq!(project.run_ok("next '*/*/publish'")["task"]["id"], "post/bees/publish");
    let subjects = &project.run_ok("status 'post/*e*'")["subjects"];
    assert_eq!((&subjects[0]["subject"], &subjects[1]), (&json!("bees"), &Value::Null));
    assert_eq!(
        list_ids(&project.run_ok("log 'post/*/review'")["events"]),
        ["post/bees/review", "post/wasps/review"]
    );
    project.run_ok("advance 'post/w*'");
    assert!(project.path("site/wasps.md").exists() && !project.path(PAGE).exists());
    assert_eq!(project.run_ok("next post/wasps")["state"], "done");

    let mut client = Client::connect_directly(&project, "ann");
    assert_eq!(
        client.call_ok("next", json!({ "only": "post/b*" }))["task"]["id"],
        "post/bees/publish"
    );
}

#[test]
fn a_selector_that_matches_nothing_is_a_usage_error() {
    let project = create_project();
    for command in ["next", "status", "log", "advance", "run", "verify --require"] {
        for selector in ["pots", "post/x*", "post/*/reveiw"] {
            let answer = project.run_json(&format!("{command} '{selector}'"), 2);
            assert_eq!(answer["findings"][0]["code"], "BAD_USAGE", "{command} {selector}");
        }
    }
}

#[test]
fn required_tasks_must_be_finished() {
    let project = create_project();
    project.start_branch().run_ok("verify --require 'post/bees/approve' --require 'post/w*/draft'");
    let finding = project.run_refused("verify --require 'post/*/draft'", "TASK_INCOMPLETE");
    assert_eq!(finding["task"], "post/ants/draft");

    let check = format!("{VERIFY} --require-changed");
    project.run_ok("advance post/bees");
    project.run_ok(&check);
    let finding =
        project.write("posts/ants/brief.md", "Red ants.").run_refused(&check, "TASK_INCOMPLETE");
    assert_eq!(finding["task"], "post/ants/draft");
}
