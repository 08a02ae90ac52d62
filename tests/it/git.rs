//! Git is how a team spans machines.

use std::process::Command;

use crate::post::{self, LEDGER, PAGE, TEXT};
use crate::support::{TestProject, list_codes};

impl TestProject {
    /// Whether git succeeded.
    pub fn try_git(&self, line: &str) -> bool {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.org",
            "-c",
            "init.defaultBranch=main",
            "-c",
            "maintenance.auto=false",
        ]);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        git.args(shlex::split(line).unwrap())
            .current_dir(self.root())
            .output()
            .unwrap()
            .status
            .success()
    }

    #[track_caller]
    pub fn run_git(&self, line: &str) -> &Self {
        assert!(self.try_git(line), "git {line}");
        self
    }

    pub fn commit_all(&self) -> &Self {
        if !self.path(".git").exists() {
            self.run_git("init");
        }
        self.run_git("add --all").run_git("commit --allow-empty --message step")
    }

    /// Commits, and clones with these options.
    pub fn clone_repository(&self, options: &str) -> Self {
        let clone = Self::empty();
        clone.run_git(&format!("clone {options} '{}' .", self.commit_all().root().display()));
        clone
    }

    /// Commits both, and returns whether the merge had no conflict.
    pub fn try_merge(&self, other: &Self) -> bool {
        self.commit_all().try_git(&format!(
            "pull --no-rebase --no-edit '{}'",
            other.commit_all().root().display()
        ))
    }
}

#[test]
fn branches_on_different_subjects_merge_without_conflict() {
    let ours = post::create_fresh();
    ours.write("posts/ants/brief.md", "Ants.");
    let theirs = ours.clone_repository("");
    ours.complete_draft("bees", TEXT).complete_review("bees", "pass").publish_post("bees");
    theirs.complete_draft("ants", TEXT).complete_review("ants", "pass").publish_post("ants");
    assert!(ours.try_merge(&theirs));
    ours.run_ok("verify");
    assert_eq!(ours.get_next(), "done");
}

#[test]
fn repair_joins_two_histories_of_one_subject_and_keeps_what_they_agree_on() {
    for style in ["merge", "diff3"] {
        let ours = post::create_reviewed();
        let theirs = ours.clone_repository("");
        ours.run_ok("decide post/bees/approve yes");
        theirs.run_ok("decide post/bees/approve yes --as cy");
        let lines = ours.read(LEDGER) + theirs.read(LEDGER).as_str();
        assert!(!ours.run_git(&format!("config merge.conflictStyle {style}")).try_merge(&theirs));
        ours.run_refused("next", "LEDGER_DAMAGED");
        assert_eq!(ours.run_ok("repair")["repaired"][0]["reopened"], serde_json::json!([]));
        assert!(lines.lines().all(|line| ours.read(LEDGER).contains(line)));
        assert_eq!(ours.get_states("post/bees"), "done done done ready");
        ours.run_ok("advance");
        ours.run_ok("verify");
        assert!(theirs.try_merge(&ours));
        assert_eq!(theirs.get_next(), "done");
    }
}

#[test]
fn a_seal_on_one_branch_does_not_hide_a_rejection_on_the_other() {
    let ours = post::create_reviewed();
    let theirs = ours.clone_repository("");
    theirs.publish_post("bees");
    ours.run_ok("decide post/bees/approve not-yet");
    assert!(!ours.try_merge(&theirs));
    ours.run_ok("repair post/bees");
    assert_eq!(ours.get_next(), "post/bees/draft");
}

#[test]
fn a_formal_file_written_on_two_branches_is_one_finding_until_it_is_adopted() {
    let ours = crate::formal::create_register_project();
    let theirs = ours.clone_repository("");
    ours.write("entries/1.md", "one\n").run_ok("advance");
    theirs.write("entries/2.md", "two\n").run_ok("advance");
    assert!(!ours.try_merge(&theirs));
    let result = ours.write("book.md", "one\ntwo\n").run_json("verify", 1);
    assert_eq!(list_codes(&result), ["FORMAL_FILE_CHANGED"]);
    ours.run_refused("restore book.md", "FORMAL_FILE_CHANGED");
    ours.run_ok(&format!("adopt {}", result["findings"][0]["task"].as_str().unwrap()));
    ours.write("entries/3.md", "three\n").run_ok("advance");
    assert_eq!(
        (ours.get_next().as_str(), ours.read("book.md").as_str()),
        ("done", "one\ntwo\nthree\n")
    );
}

#[test]
fn a_clone_with_windows_line_ends_agrees_goes_on_and_restores_from_history() {
    let origin = post::create_reviewed();
    let clone = origin.clone_repository("--config core.autocrlf=true");
    assert!(clone.read(LEDGER).contains("\r\n") && !clone.path(".gatefold/local").exists());
    assert_eq!(clone.run_ok("status"), origin.run_ok("status"));
    assert!(origin.try_merge(clone.publish_post("bees")));
    assert_eq!(origin.get_next(), "done");
    origin.write(PAGE, "edited").commit_all().run_ok(&format!("restore {PAGE}"));
    assert_eq!(origin.read(PAGE), TEXT);
}
