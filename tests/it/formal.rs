//! Formal files, adoption, and subjects that move.

use std::fs;

use crate::post::{self, DRAFT, LEDGER, PAGE, REVIEW, TEXT};
use crate::support::{TestProject, list_codes};

/// Every entry adds a line to one formal file.
pub fn create_register_project() -> TestProject {
    let route = r#"
        each = "entries/{n}.md"
        [artifacts]
        entry = { path = "entries/{n}.md" }
        book = { path = "book.md", formal = true }
        [[phase]]
        id = "add"
        reads = ["entry"]
        writes = ["book"]
        run = "write(book, book.text + entry.text)"
    "#;
    TestProject::with_routes(&[("entry", route)])
}

#[test]
fn a_preexisting_file_is_never_overwritten_silently() {
    let project = post::create_reviewed();
    project.write(PAGE, "Years of work.").run_ok("decide post/bees/approve yes");
    project.run_refused("advance", "FORMAL_FILE_CHANGED");
    assert_eq!(project.read(PAGE), "Years of work.");
    fs::rename(project.path(PAGE), project.path("old.md")).unwrap();
    project.run_ok("advance");
    assert_eq!(project.read(PAGE), TEXT);
}

#[test]
fn subjects_that_share_a_formal_file_write_it_once_each_and_a_rollback_is_one_finding() {
    let project = create_register_project();
    project.write("entries/1.md", "one\n").write("entries/2.md", "two\n").run_ok("advance");
    project.run_ok("advance");
    assert_eq!(
        (project.read("book.md").as_str(), project.get_next().as_str()),
        ("one\ntwo\n", "done")
    );

    project.write("book.md", "one\n").write("entries/3.md", "three\n");
    assert_eq!(list_codes(&project.run_json("verify", 1)), ["FORMAL_FILE_CHANGED"]);
    project.run_refused("advance", "FORMAL_FILE_CHANGED");
    project.run_ok("restore book.md");
    project.run_ok("advance");
    assert_eq!(project.read("book.md"), "one\ntwo\nthree\n");
}

#[test]
fn a_retired_subjects_writes_still_count() {
    let project = create_register_project();
    project.write("entries/1.md", "one\n").run_ok("advance");
    fs::rename(project.path("entries/1.md"), project.path("entries/2.md")).unwrap();
    project.run_ok("retire entry/1");
    project.run_ok("advance");
    project.run_ok("verify");
    assert_eq!(project.read("book.md"), "one\none\n");
}

#[test]
fn what_restore_replaces_can_be_restored_too() {
    let project = post::create_published();
    project.write(PAGE, "A hand edit.").run_ok(&format!("restore {PAGE}"));
    assert_eq!(project.read(PAGE), TEXT);
    project.run_ok(&format!("restore {PAGE}"));
    assert_eq!(project.read(PAGE), "A hand edit.");
}

#[test]
fn adopt_all_takes_good_work_in_order_and_no_decision() {
    let project = post::create_fresh();
    project.write(DRAFT, TEXT).write(REVIEW, r#"{"verdict": "pass"}"#);
    project.write("posts/ants/brief.md", "Ants.").write("posts/ants/draft.md", "Short.");
    assert_eq!(list_codes(&project.run_ok("adopt --all")), ["TOO_SHORT", "NOT_INDEPENDENT"]);
    project.run_ok("adopt --all --as bob");
    assert_eq!(project.get_states("post/bees"), "done done ready waiting");
    project.run_refused("adopt post/bees/approve", "TASK_NOT_LEGAL");

    project.write(REVIEW, r#"{"verdict": "pass", "why": "edited"}"#).run_ok("adopt --all");
    assert_eq!(project.get_states("post/bees"), "done stale waiting waiting");
}

#[test]
fn a_renamed_subject_keeps_its_history_and_its_formal_file() {
    let project = post::create_published();
    fs::rename(project.path("posts/bees"), project.path("posts/honeybees")).unwrap();
    project.run_ok("rename post/bees honeybees");
    assert_eq!(
        (project.get_next().as_str(), project.read("site/honeybees.md").as_str()),
        ("done", TEXT)
    );
    assert!(!project.path(PAGE).exists());
    project.run_ok("verify");
    project.write("site/honeybees.md", "edited").run_refused("verify", "FORMAL_FILE_CHANGED");
}

#[test]
fn a_ledger_copied_to_another_subject_is_rejected() {
    let project = post::create_published();
    project
        .write("posts/ants/brief.md", "Ants.")
        .write(".gatefold/ledger/post/ants.jsonl", project.read(LEDGER));
    assert_eq!(project.run_refused("verify", "LEDGER_DAMAGED")["task"], "post/ants/draft");
    assert_eq!(project.get_states("post/bees"), "done done done done");
}

#[test]
fn a_damaged_write_to_a_shared_file_blocks_its_own_subject_alone() {
    let (project, ledger) = (create_register_project(), ".gatefold/ledger/entry/2.jsonl");
    project.write("entries/1.md", "one\n").write("entries/2.md", "two\n").run_ok("advance");
    let valid = project.read(ledger);
    project.replace(ledger, "\"ann\"", "\"eve\"").write("entries/3.md", "three\n");
    assert_eq!(list_codes(&project.run_json("verify", 1)), ["LEDGER_DAMAGED"]);
    assert_eq!(["entry/1", "entry/3"].map(|id| project.get_states(id)), ["done", "waiting"]);
    project.write(ledger, valid).run_ok("advance");
    assert_eq!(project.read("book.md"), "one\ntwo\nthree\n");
}

#[test]
fn a_shared_file_that_is_read_before_its_first_write_must_be_optional() {
    let (project, route) = (create_register_project(), "gatefold/routes/entry.toml");
    let transaction = "[[phase]]\nid = 'look'\nreads = ['book']\n[[phase]]";
    project.replace(route, "[[phase]]", transaction).write("entries/1.md", "one\n");
    let finding = project.run_refused("next", "ARTIFACT_MISSING");
    assert!(finding["fix"].as_str().unwrap().contains("`optional`"), "{finding}");
    assert_eq!(
        project.replace(route, "formal =", "optional = true, formal =").get_next(),
        "entry/1/look"
    );
}
