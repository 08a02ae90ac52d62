//! Named approvers, quorums and SSH signatures.

use super::{Keys, SIGNERS, VERIFY};
use crate::post::{self, DRAFT, LEDGER, PAGE, ROUTE, TEXT};
use crate::support::TestProject;

const PEOPLE: [&str; 4] = ["ann", "bob", "cy", "di"];

/// A reviewed post on the branch `work`, which two of bob, cy and di must approve.
fn create_awaiting(keys: Option<&Keys>) -> TestProject {
    let project = post::create_fresh();
    project.replace(ROUTE, "ask =", "approvers = ['bob', 'cy', 'di']\nquorum = 2\nask =");
    keys.inspect(|keys| _ = project.write(SIGNERS, &keys.listing));
    project.start_branch().complete_draft("bees", TEXT).complete_review("bees", "pass");
    project
}

impl TestProject {
    #[track_caller]
    fn approve_signed(&self, keys: &Keys, name: &str) -> &Self {
        self.run_ok(&format!("decide post/bees/approve yes {}", keys.format_options(name)));
        self
    }
}

#[test]
fn a_quorum_counts_each_approver_once_and_for_the_current_text() {
    let project = create_awaiting(None);
    project.run_refused("decide post/bees/approve yes --as ann", "NOT_ALLOWED");
    project.run_ok("decide post/bees/approve yes --as bob");
    project.run("decide post/bees/approve yes --as bob");
    assert_eq!(project.get_states("post/bees"), "done done ready waiting");
    insta::assert_snapshot!(project.capture_output("next"));

    project.write(DRAFT, "Bees dance to point the way.\n").complete_review("bees", "pass");
    project.run_ok("decide post/bees/approve yes --as cy");
    assert_eq!(project.get_next(), "post/bees/approve");
    project.run_ok("decide post/bees/approve yes --as di");
    assert_eq!(project.get_next(), "post/bees/publish");
}

#[test]
fn one_rejection_acts_at_once() {
    let project = create_awaiting(None);
    project.run_ok("decide post/bees/approve yes --as bob");
    project.run_ok("decide post/bees/approve not-yet --as di");
    assert_eq!(project.get_next(), "post/bees/draft");
}

#[test]
fn votes_from_two_clones_add_up() {
    let keys = Keys::generate(&PEOPLE);
    let ours = create_awaiting(Some(&keys));
    let theirs = ours.clone_repository("");
    ours.approve_signed(&keys, "bob");
    assert!(!ours.try_merge(theirs.approve_signed(&keys, "di")));
    ours.run_ok(&format!("repair {}", keys.format_options("bob")));
    ours.run_ok("advance");
    assert_eq!(ours.read(PAGE), TEXT);
    assert_eq!(ours.list_branch_errors(), [""; 0]);
}

#[test]
fn a_branch_passes_only_with_two_signed_approvals_of_the_exact_text() {
    let keys = Keys::generate(&PEOPLE);
    let (project, check) = (create_awaiting(Some(&keys)), format!("{VERIFY} --require-changed"));
    project.approve_signed(&keys, "bob").commit_all().run_refused(&check, "TASK_INCOMPLETE");
    project.approve_signed(&keys, "di").run_ok("advance");
    project.commit_all().run_ok(&check);

    project.write(PAGE, "Bees dance to point the way.\n");
    project.run_refused(&check, "FORMAL_FILE_CHANGED");
    // One approver's amendment or adoption is no quorum.
    project.run_refused(
        &format!("adopt post/bees/publish {}", keys.format_options("bob")),
        "NOT_ALLOWED",
    );
    project.run_ok(&format!("amend {PAGE} {}", keys.format_options("bob")));
    assert_eq!(project.read(PAGE), TEXT);
    project.commit_all().run_refused(&check, "TASK_INCOMPLETE");
    project.approve_signed(&keys, "bob").approve_signed(&keys, "cy").run_ok("advance");
    assert_eq!(project.read(PAGE), "Bees dance to point the way.\n");
    project.commit_all().run_ok(&check);
}

#[test]
fn a_missing_or_foreign_key_writes_nothing() {
    let keys = Keys::generate(&PEOPLE);
    let project = create_awaiting(Some(&keys));
    let (ledger, unlisted) = (project.read(LEDGER), Keys::generate(&["bob"]));
    for options in [
        "--as bob".into(),
        "--as bob --key missing".into(),
        format!("--as bob --key '{}'", keys.get_path("ann").display()),
        unlisted.format_options("bob"),
    ] {
        project
            .run_refused(&format!("decide post/bees/approve yes {options}"), "SIGNATURE_INVALID");
    }
    assert_eq!(project.read(LEDGER), ledger);
    project.run_git(&format!("config user.signingkey '{}'", keys.get_path("bob").display()));
    project.run_ok("decide post/bees/approve yes --as bob");
}

#[test]
fn the_signers_of_the_base_decide() {
    let (keys, other_keys) = (Keys::generate(&PEOPLE), Keys::generate(&PEOPLE));
    let project = create_awaiting(Some(&keys));
    project.write(SIGNERS, &other_keys.listing).approve_signed(&other_keys, "bob");
    assert_eq!(project.list_branch_errors(), ["SIGNATURE_INVALID"]);
}

#[test]
fn a_key_that_is_listed_for_two_approvers_is_refused() {
    let keys = Keys::generate(&PEOPLE);
    let project = create_awaiting(None);
    let shared = keys.listing.replace("bob ", "bob,cy ");
    let line = format!("decide post/bees/approve yes {}", keys.format_options("bob"));
    project.write(SIGNERS, &shared).run_refused(&line, "SIGNATURE_INVALID");

    project.commit_all().run_git("branch --force main").write(SIGNERS, &keys.listing).run_ok(&line);
    assert_eq!(project.list_branch_errors(), ["SIGNATURE_INVALID"]);
}

#[test]
fn signatures_outlast_a_rename_and_a_rotated_key_reopens_nothing() {
    let keys = Keys::generate(&PEOPLE);
    let project = create_awaiting(Some(&keys));
    project.approve_signed(&keys, "bob").approve_signed(&keys, "cy");
    std::fs::rename(project.path("posts/bees"), project.path("posts/wasps")).unwrap();
    project.run_ok(&format!("rename post/bees wasps {}", keys.format_options("di")));
    project.run_ok("advance");
    assert_eq!(project.list_branch_errors(), [""; 0]);
    project.write(SIGNERS, Keys::generate(&PEOPLE).listing);
    assert_eq!(project.get_next(), "done");
}

#[test]
fn check_refuses_a_quorum_that_cannot_be_met() {
    for keys in [
        "approvers = ['a']\nquorum = 2",
        "approvers = ['a', 'a']\nquorum = 2",
        "quorum = 2",
        "approvers = []",
        "approvers = ['a']\nquorum = 0",
    ] {
        let project = post::create_fresh();
        project.replace(ROUTE, "ask =", &format!("{keys}\nask ="));
        assert_eq!(project.run_json("check", 2)["findings"][0]["code"], "RULES_INVALID", "{keys}");
    }
}
