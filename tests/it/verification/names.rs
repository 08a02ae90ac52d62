//! Subject names that a platform or the ledger cannot hold.

use crate::post;
use crate::support::{TestProject, list_files};

#[test]
fn start_refuses_the_name_and_creates_nothing() {
    let project = TestProject::empty();
    project.run_ok("init");
    let count_files = || {
        list_files(project.root())
            .iter()
            .filter(|path| !path.starts_with(".gatefold/local"))
            .count()
    };
    let file_count = count_files();
    for name in ["why?", "aux", "end.", &"字".repeat(84)] {
        project.run_refused(&format!("start note '{name}'"), "SUBJECT_NAME_INVALID");
    }
    assert_eq!(count_files(), file_count);
    insta::assert_snapshot!(project.capture_output("start note why?"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_subject_that_is_found_with_such_a_name_is_blocked_before_any_work() {
    for name in ["a:b", "con", &"x".repeat(252)] {
        let project = post::create_fresh();
        project.write(&format!("posts/{name}/brief.md"), "Brief.");
        project.run_refused("verify", "SUBJECT_NAME_INVALID");
        project.run_refused(&format!("open post/{name}/draft"), "SUBJECT_NAME_INVALID");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_differs_only_in_case_waits_behind_the_one_with_work() {
    let project = post::create_reviewed();
    let finding = project
        .write("posts/Bees/brief.md", "Brief.")
        .run_refused("verify", "SUBJECT_NAME_INVALID");
    assert_eq!(
        (finding["task"].as_str(), project.get_next().as_str()),
        (Some("post/Bees/draft"), "post/bees/approve")
    );
}

#[test]
fn rename_refuses_such_a_name() {
    let project = post::create_reviewed();
    std::fs::rename(project.path("posts/bees"), project.path("posts/nul")).unwrap();
    project.run_refused("rename post/bees nul", "SUBJECT_NAME_INVALID");
}
