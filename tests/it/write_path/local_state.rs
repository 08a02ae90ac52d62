//! A damaged local file is an error. It is never taken for an absent one.

use crate::post::{self, DRAFT, TEXT};
use crate::support::list_files;

#[test]
fn a_damaged_journal_stops_every_command_and_keeps_its_originals() {
    let (project, original) = (post::create_fresh(), ".gatefold/local/journal/old-0");
    project.write(".gatefold/local/journal/record.json", "{").write(original, "The only copy.");
    for line in ["next", "open", "advance"] {
        project.run_refused(line, "LOCAL_STATE_DAMAGED");
    }
    assert_eq!(project.read(original), "The only copy.");
    std::fs::rename(project.path(".gatefold/local/journal"), project.path("journal")).unwrap();
    project.run_ok("open");
}

#[test]
fn a_damaged_lease_does_not_free_its_task_and_the_fix_keeps_the_work() {
    let project = post::create_fresh();
    project.open_task("post/bees/draft", "ann", &[(DRAFT, TEXT)]);
    let lease = format!(
        ".gatefold/local/leases/{}",
        list_files(&project.path(".gatefold/local/leases"))[0]
    );
    let finding = project
        .write(&lease, "")
        .run_refused("open post/bees/draft --as bob", "LOCAL_STATE_DAMAGED");
    assert_eq!(finding["path"], *lease);
    std::fs::remove_file(project.path(&lease)).unwrap();
    project.complete_task("post/bees/draft", "ann", &[]);
    assert_eq!(project.read(DRAFT), TEXT);
}

#[test]
#[cfg(target_os = "linux")]
fn json_output_is_a_document_when_the_project_path_is_not_utf8() {
    use std::os::unix::ffi::OsStrExt;

    let (project, parent) = (post::create_fresh(), tempfile::tempdir().unwrap());
    let root = parent.path().join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    crate::support::copy_directory(project.root(), &root);
    let output = project.create_command("open --json").current_dir(root).output().unwrap();
    let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), crate::support::list_codes(&answer)),
        (Some(3), vec!["IO_ERROR"])
    );
}

#[test]
fn a_worker_whose_lease_was_taken_over_cannot_write_to_the_new_workspace() {
    let project = post::create_fresh();
    let expired = project.write("gatefold.toml", "lease = 0\nsettings.min_words = 5").open_task(
        "post/bees/draft",
        "ann",
        &[],
    );
    project.open_task("post/bees/draft", "bob", &[(DRAFT, TEXT)]);
    crate::support::write_file(&expired.join(DRAFT), "Saved too late by the first worker.");
    project.run_ok("complete post/bees/draft --as bob");
    assert_eq!(project.read(DRAFT), TEXT);
}

#[test]
fn work_that_is_found_with_no_lease_is_merged_with_the_projects_version() {
    let project = post::create_fresh();
    project.open_task("post/bees/draft", "ann", &[(DRAFT, TEXT)]);
    std::fs::remove_dir_all(
        project.write(DRAFT, "A person's text.").path(".gatefold/local/leases"),
    )
    .unwrap();
    insta::assert_snapshot!(project.run_ok("open post/bees/draft")["notes"], @r#"["`posts/bees/draft.md` also changed in the project: merge `.gatefold/theirs/posts/bees/draft.md` into yours before you complete"]"#);
}

#[test]
fn renaming_a_subject_reports_and_keeps_its_open_work() {
    let project = post::create_fresh();
    project.complete_draft("bees", TEXT).open_task(
        "post/bees/review",
        "bob",
        &[(post::REVIEW, "Notes.")],
    );
    std::fs::rename(project.path("posts/bees"), project.path("posts/hive")).unwrap();
    let refusal = project.run_json("complete post/bees/review --as bob", 2);
    assert!(refusal["findings"][0]["fix"].as_str().unwrap().contains("cancel post/bees/review"));
    let renamed = project.run_ok("rename post/bees hive");
    assert_eq!(crate::support::list_codes(&renamed), ["WORK_SET_ASIDE"]);
    project.run_ok(&format!("restore {} --to notes.md", post::REVIEW));
    assert_eq!(project.read("notes.md"), "Notes.");
}
