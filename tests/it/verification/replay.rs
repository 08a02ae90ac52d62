//! `verify --base` on single shortcuts, and on bases that git does not give as they were written.

use super::VERIFY;
use crate::post::{self, BRIEF, DRAFT, LEDGER, PAGE, ROUTE, TEXT};
use crate::support::TestProject;

#[test]
fn a_seal_under_a_weakened_setting_fails_even_if_the_draft_is_replaced() {
    let project = post::create_fresh();
    let settings = project.start_branch().read("gatefold.toml");
    project.write("gatefold.toml", "settings.min_words = 1").finish_post("bees", "Two words.");
    project.write("gatefold.toml", settings).write(DRAFT, TEXT).commit_all();
    let shown = project.capture_output(VERIFY);
    insta::with_settings!({ filters => [(r"\b[0-9a-f]{12}\b", "[hash]")] }, {
        insta::assert_snapshot!(shown);
    });
    assert!(shown.contains("TOO_SHORT"));
}

#[test]
fn a_receipt_that_lacks_what_its_kind_needs_is_damage() {
    for (index, field, is_damage) in [
        (0, "outputs", true),
        (2, "option", true),
        (3, "recipe", true),
        (1, "reads", false),
        (3, "writes", false),
    ] {
        let project = post::create_fresh();
        project.start_branch().finish_post("bees", TEXT).forge_ledger(LEDGER, |events| {
            _ = events[index].as_object_mut().unwrap().shift_remove(field)
        });
        // A receipt with no `reads` may predate an input, so only the replay can refuse it.
        let codes = project.list_branch_errors();
        assert!(
            !codes.is_empty() && codes.contains(&"LEDGER_DAMAGED".into()) == is_damage,
            "{field}: {codes:?}"
        );
    }
}

#[test]
fn an_answer_that_is_no_option_fails() {
    let project = post::create_fresh();
    project
        .start_branch()
        .finish_post("bees", TEXT)
        .forge_ledger(LEDGER, |events| events[2]["option"] = "maybe".into());
    assert_ne!(project.list_branch_errors(), [""; 0]);
}

#[test]
fn the_writer_cannot_adopt_a_review() {
    let project = post::create_fresh();
    project.complete_draft("bees", TEXT).write(post::REVIEW, r#"{"verdict": "pass"}"#);
    project.run_refused("adopt post/bees/review", "NOT_INDEPENDENT");
    project.run_ok("adopt post/bees/review --as bob");
}

#[test]
fn finished_work_that_now_fails_is_a_regression_until_it_is_reopened() {
    let project = post::create_published();
    project.start_branch().write(DRAFT, "Garbage.");
    assert_eq!(project.list_branch_errors(), ["REGRESSION"]);
    project.run_ok("reopen post/bees/draft");
    assert_eq!(project.list_branch_errors(), [""; 0]);
}

#[test]
fn content_that_no_commit_has_fails_with_a_fix_that_works() {
    let project = post::create_fresh();
    project.start_branch().write(BRIEF, "The second brief.");
    project.finish_post("bees", TEXT).write(BRIEF, "The third brief.").commit_all();
    // No gate reads the brief, so its hash is enough.
    project.run_ok(VERIFY);

    let project = post::create_fresh();
    project
        .start_branch()
        .finish_post("bees", TEXT)
        .write(post::REVIEW, r#"{"verdict": "pass", "notes": "later"}"#);
    let finding = project.commit_all().run_refused(VERIFY, "SEAL_UNCHECKED");
    project.follow_fix(&finding).clone_repository("").run_ok("verify --base origin/main");
}

#[test]
fn shallow_and_partial_clones_verify_or_name_the_cause() {
    let origin = post::create_fresh();
    origin
        .start_branch()
        .finish_post("bees", TEXT)
        .commit_all()
        .run_git("config uploadpack.allowFilter true");
    let clone_with = |options: &str| {
        let clone = TestProject::empty();
        clone.run_git(&format!(
            "clone --no-single-branch {options} 'file://{}' .",
            origin.root().display()
        ));
        clone
    };
    for options in ["--depth 1", "--filter=blob:none", "--filter=tree:0"] {
        clone_with(options).run_ok("verify --base origin/main");
    }
    origin.write(ROUTE, origin.read(ROUTE) + "# changed").commit_all();
    let offline = clone_with("--filter=blob:none");
    offline
        .run_git("remote set-url origin missing")
        .run_refused("verify --base origin/main", "SEAL_UNCHECKED");
}

#[test]
fn a_base_ledger_that_is_an_lfs_pointer_never_passes_unchecked() {
    let project = post::create_reviewed();
    let ledger = project.read(LEDGER);
    let hash = super::hash_text(&ledger);
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize {}\n",
        ledger.len()
    );
    project.write(LEDGER, pointer).start_branch();
    project.write(LEDGER, ledger.split_inclusive('\n').next().unwrap()).commit_all();
    let finding = project.run_refused(VERIFY, "SEAL_UNCHECKED");
    assert!(finding["message"].as_str().unwrap().contains("LFS"), "{finding}");

    project.write(&format!(".git/lfs/objects/{}/{}/{hash}", &hash[..2], &hash[2..4]), &ledger);
    project.run_refused(VERIFY, "LEDGER_DAMAGED");
    project.write(LEDGER, &ledger).publish_post("bees").run_ok(VERIFY);
    assert_eq!(project.read(PAGE), TEXT);
}

#[test]
fn a_shallow_clone_that_is_behind_the_base_is_told_to_fetch() {
    let origin = post::create_fresh();
    origin.start_branch().write("notes.md", "Notes.").commit_all().run_git("switch main");
    origin.finish_post("bees", TEXT).commit_all().run_git("switch work");
    let clone = TestProject::empty();
    clone.run_git(&format!(
        "clone --no-single-branch --depth 1 'file://{}' .",
        origin.root().display()
    ));
    clone
        .follow_fix(&clone.run_refused("verify --base origin/main", "LEDGER_DAMAGED"))
        .run_ok("verify --base origin/main");
}

#[test]
fn a_dropped_event_comes_back_without_loss_of_newer_ones() {
    let project = post::create_reviewed();
    let ledger = project.start_branch().read(LEDGER);
    project.write(LEDGER, ledger.split_once('\n').unwrap().1).run_ok("repair");
    let newer = project.finish_post("bees", "Bees hum to show the way.").read(LEDGER);
    project
        .follow_fix(&project.commit_all().run_refused(VERIFY, "LEDGER_DAMAGED"))
        .run_ok("repair");
    assert!(ledger.lines().chain(newer.lines()).all(|line| project.read(LEDGER).contains(line)));
    assert_eq!(project.list_branch_errors(), [""; 0]);
}

#[test]
fn a_change_to_the_rules_lists_what_it_will_break() {
    let project = post::create_reviewed();
    let review = &project
        .start_branch()
        .write("gatefold.toml", "settings.min_words = 50")
        .run_ok(VERIFY)["base"]["review"];
    assert!(review[1]["message"].as_str().unwrap().contains("fails with TOO_SHORT"), "{review}");
}
