//! `amend`: a person's edit of finished work.

use serde_json::json;

use super::{VERIFY, create_book_project};
use crate::post::{self, BRIEF, DRAFT, LEDGER, PAGE, ROUTE, TEXT};
use crate::support::TestProject;

const EDITED: &str = "Bees dance to point the way.\n";

/// A published post, with a summary that is derived from its draft.
fn create_summarized(summary_keys: &str) -> TestProject {
    let project = post::create_fresh();
    let summary = format!(
        r#"[artifacts.summary]
path = "posts/{{name}}/summary.md"
[[phase]]
id = "summarize"
reads = ["draft"]
writes = ["summary"]
{summary_keys}"#
    );
    project.write(ROUTE, project.read(ROUTE) + summary.as_str());
    project.complete_draft("bees", TEXT).complete_review("bees", "pass").publish_post("bees");
    project.complete_task("post/bees/summarize", "ann", &[("posts/bees/summary.md", "show")]);
    project
}

#[test]
fn an_edit_of_either_file_reaches_both_and_the_branch_verifies() {
    for path in [DRAFT, PAGE] {
        let project = post::create_published();
        project.start_branch().write(path, EDITED);
        let notice = project.capture_output("next");
        assert!(notice.contains(&format!("gatefold amend {path}")), "{notice}");
        project.run_ok(&format!("amend {path} --as di"));
        assert_eq!([project.read(DRAFT), project.read(PAGE)], [EDITED; 2]);
        assert_eq!(project.get_next(), "done");
        assert_eq!(project.list_branch_errors(), [""; 0]);
        assert_eq!(project.run_ok(VERIFY)["base"]["review"][0]["code"], "AMENDED");
    }
}

#[test]
fn the_notice_the_report_and_the_log_name_the_edit() {
    let project = post::create_published();
    project.write(DRAFT, EDITED);
    let outputs = ["next", "amend posts/bees/draft.md --minor --as di", "log post/bees"];
    let shown = outputs.map(|line| project.capture_output(line)).join("\n");
    insta::with_settings!({ filters => [(r"\d{4}-\d\d-\d\d[T ][\d:]+Z?", "[time]")] }, {
        insta::assert_snapshot!(shown);
    });
}

#[test]
fn the_first_pass_and_its_amendment_verify_in_one_commit() {
    let project = post::create_fresh();
    project.start_branch().complete_draft("bees", TEXT).complete_review("bees", "pass");
    project.publish_post("bees").write(DRAFT, EDITED).run_ok("amend posts/bees/draft.md");
    assert_eq!(project.list_branch_errors(), [""; 0]);
    project.clone_repository("").run_ok("verify --base origin/main");
}

#[test]
fn text_that_fails_a_gate_is_refused_and_stays_in_place() {
    let project = post::create_published();
    let ledger = project.read(LEDGER);
    project.write(DRAFT, "Bees.").run_refused("amend posts/bees/draft.md", "TOO_SHORT");
    assert_eq!([DRAFT, PAGE, LEDGER].map(|path| project.read(path)), ["Bees.", TEXT, &ledger]);
}

#[test]
fn derived_work_reopens_unless_the_edit_is_minor_and_its_gates_still_pass() {
    let gate = r#"gate = [{ code = "NOT_QUOTED", check = "draft.text.contains(summary.text)" }]"#;
    for (summary_keys, flag, reopened) in [
        ("", "", json!(["post/bees/summarize"])),
        ("", "--minor", json!([])),
        (gate, "--minor", json!(["post/bees/summarize"])),
        ("reopen_on_amend = true", "--minor", json!(["post/bees/summarize"])),
    ] {
        let project = create_summarized(summary_keys);
        let report = project.write(DRAFT, EDITED).run_ok(&format!("amend {DRAFT} {flag}"));
        assert_eq!(report["reopened"], reopened, "{summary_keys} {flag}");
        let last_state = if reopened == json!([]) { "done" } else { "stale" };
        assert_eq!(project.get_states("post/bees"), format!("done done done done {last_state}"));
        project.run_ok("verify");
    }
}

#[test]
fn an_action_that_appends_is_not_applied_twice() {
    let (project, other) = (create_book_project(), "Wasps build their nests of paper.\n");
    project.finish_post("bees", TEXT).finish_post("wasps", other);
    project.start_branch().write(DRAFT, EDITED).run_ok("amend posts/bees/draft.md");
    assert_eq!(project.read("book.md"), format!("{EDITED}{other}"));
    assert_eq!(project.list_branch_errors(), [""; 0]);
}

#[test]
fn an_agent_and_an_unedited_or_unknown_file_are_refused() {
    let project = post::create_published();
    for path in [DRAFT, BRIEF, "notes.md"] {
        project.run_refused(&format!("amend {path}"), "NOT_ALLOWED");
    }
    let mut command = project.write(DRAFT, EDITED).create_command("amend posts/bees/draft.md");
    let output = command.env("GATEFOLD_TASK", "post/bees/draft").output().unwrap();
    assert!(
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
            .contains("PERSON_REQUIRED")
    );
    assert_eq!(project.read(PAGE), TEXT);
}

#[test]
fn the_same_passage_of_another_subject_is_left_alone() {
    let project = create_book_project();
    project.finish_post("wasps", TEXT).finish_post("bees", TEXT).start_branch();
    let finding =
        project.write(DRAFT, EDITED).run_refused("amend posts/bees/draft.md", "NOT_ALLOWED");
    project
        .write("book.md", format!("{TEXT}{EDITED}"))
        .follow_fix(&finding)
        .run_ok("amend posts/bees/draft.md");
    assert_eq!(project.read("book.md"), format!("{TEXT}{EDITED}"));
    assert_eq!(project.list_branch_errors(), [""; 0]);
}

#[test]
fn an_edit_under_a_seal_is_not_the_required_or_the_approved_text() {
    let project = post::create_published();
    project.write(DRAFT, EDITED).run_ok("verify");
    project.run_refused("verify --require post", "TASK_INCOMPLETE");
    project
        .replace(ROUTE, "ask =", "approvers = ['ann']\nask =")
        .run_refused("verify", "OUTPUT_CHANGED");
}

#[test]
fn an_edit_from_before_the_seal_is_not_reported_when_its_reader_reopens() {
    let route = r#"
        artifacts.draft = { path = "draft.md", editable = true }
        [[phase]]
        id = "write"
        writes = ["draft"]
        [[phase]]
        id = "approve"
        reads = ["draft"]
        ask = "Good?"
        options = [{ id = "yes" }]
        seal = true
        [[phase]]
        id = "index"
        reads = ["draft"]
    "#;
    let project = TestProject::with_routes(&[("r", route)]);
    project.complete_task("r/write", "ann", &[("draft.md", "First.\n")]);
    project.write("draft.md", "Edited.\n").run_ok("decide r/approve yes");
    project.write("draft.md", "Under the seal.\n").complete_task("r/index", "ann", &[]);
    project.write("draft.md", "Again.\n").run_ok("restore draft.md");
    assert_eq!(project.read("draft.md"), "Edited.\n");
    project.run_ok("reopen r/approve");
    assert_eq!(
        project.run_ok("status")["subjects"][0]["phases"][0]["findings"],
        serde_json::json!([])
    );
}
