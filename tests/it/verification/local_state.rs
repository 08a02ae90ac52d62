//! Local state under `git clean`, and commands that are killed.

use std::collections::BTreeMap;
use std::process::Stdio;

use crate::post::{self, DRAFT, TEXT};
use crate::stored::extract_project;
use crate::support::{TestProject, list_files};

#[test]
fn git_clean_deletes_no_open_work_and_no_snapshot() {
    let project = post::create_fresh();
    project.commit_all().complete_draft("bees", "The first take on the bees.");
    project.complete_review("bees", "revise");
    project.complete_draft("bees", TEXT).open_task(
        "post/bees/review",
        "bob",
        &[(post::REVIEW, r#"{"verdict": "pass"}"#)],
    );
    let versions = project.commit_all().run_ok(&format!("restore {DRAFT} --list"));
    for _ in 0..2 {
        project.run_git("clean -fdx").run_git("add --all").run_git("diff --cached --quiet");
    }
    assert_eq!(project.run_ok(&format!("restore {DRAFT} --list")), versions);
    project.run_ok("complete post/bees/review --as bob");
}

/// Kills `line` once it has put `path` in place, and returns whether that left a journal.
fn kill_during_write(project: &TestProject, line: &str, path: &str) -> bool {
    let read_file = || std::fs::read(project.path(path)).ok();
    let original = read_file();
    let mut child = project.create_command(line).stdout(Stdio::null()).spawn().unwrap();
    while read_file() == original && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    child.kill().unwrap();
    child.wait().unwrap();
    project.path(".gatefold/local/journal/record.json").exists()
}

fn read_rules(project: &TestProject) -> BTreeMap<String, String> {
    let paths = list_files(project.root()).into_iter().filter(|path| path.starts_with("gatefold"));
    paths.map(|path| (path.clone(), project.read(&path))).collect()
}

#[test]
fn a_killed_init_or_upgrade_is_finished_by_running_it_again() {
    let cases: [(&str, &dyn Fn() -> TestProject); 2] = [
        ("init --pack novel", &TestProject::empty),
        ("upgrade --apply", &|| extract_project("novel-open").0),
    ];
    for (line, create_project) in cases {
        let expected = create_project();
        let original = read_rules(&expected);
        expected.run_ok(line);
        let expected = read_rules(&expected);
        let (path, _) = expected
            .iter()
            .find(|(path, text)| {
                path.starts_with("gatefold/rules") && original.get(*path) != Some(text)
            })
            .unwrap();
        let mut projects = std::iter::repeat_with(create_project).take(50);
        let project = projects.find(|project| kill_during_write(project, line, path)).unwrap();
        project.run_ok(line);
        assert!(read_rules(&project) == expected, "{line}");
    }
}
