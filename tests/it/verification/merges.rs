//! Two histories of one subject meet in the same state, however they are joined.

use crate::post::{self, DRAFT, LEDGER, PAGE, ROUTE, TEXT};
use crate::support::TestProject;

#[derive(Clone, Copy, Debug)]
enum Join {
    Merge,
    Rebase,
    CherryPick,
    ConflictCopy,
}

/// Brings the last commit of `theirs` into `ours`, and repairs the ledger.
fn join_histories(ours: &TestProject, theirs: &TestProject, join: Join) {
    ours.commit_all().run_git(&format!("fetch '{}'", theirs.commit_all().root().display()));
    match join {
        Join::Merge => assert!(!ours.try_git("merge FETCH_HEAD")),
        Join::Rebase => assert!(!ours.try_git("rebase FETCH_HEAD")),
        Join::CherryPick => assert!(!ours.try_git("cherry-pick FETCH_HEAD")),
        Join::ConflictCopy => {
            ours.write(&LEDGER.replace("bees", "bees (conflicted copy)"), theirs.read(LEDGER));
            if theirs.path(PAGE).exists() {
                ours.write(PAGE, theirs.read(PAGE));
            }
        }
    }
    let damage = ours.run_refused("next", "LEDGER_DAMAGED");
    ours.follow_fix(&damage);
}

fn for_each_join(
    work: [fn(&TestProject); 2],
    base: &TestProject,
    check: impl Fn(&TestProject, String),
) {
    base.commit_all();
    for join in [Join::Merge, Join::Rebase, Join::CherryPick, Join::ConflictCopy] {
        for first in [0, 1] {
            let [ours, theirs] = [work[first], work[1 - first]].map(|work| {
                let clone = TestProject::empty();
                work(clone.run_git(&format!("clone '{}' .", base.root().display())));
                clone
            });
            join_histories(&ours, &theirs, join);
            check(&ours, format!("{join:?}, side {first}"));
        }
    }
}

fn publish(project: &TestProject) {
    project.publish_post("bees");
}

#[test]
fn no_rejection_is_lost() {
    let reject =
        |project: &TestProject| _ = project.run_ok("decide post/bees/approve not-yet --as di");
    for_each_join([publish, reject], &post::create_reviewed(), |project, case| {
        assert_eq!(project.get_next(), "post/bees/draft", "{case}");
        project.open_task("post/bees/draft", "ann", &[]);
        project.run_refused("complete post/bees/draft", "NO_PROGRESS");
    });
}

#[test]
fn no_action_is_applied_twice() {
    let base = post::create_fresh();
    base.replace(ROUTE, "formal = true", "formal = true, optional = true")
        .replace(ROUTE, "reads = [\"draft\"]\nwrites", "reads = [\"draft\", \"page\"]\nwrites")
        .replace(ROUTE, "page, draft.text", "page, page.text + draft.text");
    base.complete_draft("bees", TEXT).complete_review("bees", "pass");
    base.run_ok("decide post/bees/approve yes");
    let work: [fn(&TestProject); 2] = [
        |project| _ = project.run_ok("advance --as bob"),
        |project| _ = project.run_ok("advance --as cy"),
    ];
    for_each_join(work, &base, |project, case| {
        project.run_ok("advance");
        assert_eq!(
            (project.get_next(), project.read(PAGE)),
            ("done".into(), TEXT.into()),
            "{case}"
        );
    });
}

#[test]
fn conflict_markers_are_never_content() {
    let marked = format!("<<<<<<< HEAD\n{TEXT}=======\nBees hum to show the way.\n>>>>>>> other\n");
    let project = post::create_fresh();
    project.open_task("post/bees/draft", "ann", &[(DRAFT, &marked)]);
    assert_eq!(project.run_refused("complete post/bees/draft", "ARTIFACT_UNREADABLE")["line"], 1);

    let project = post::create_published();
    project.write(PAGE, &marked).run_refused("adopt post/bees/publish", "ARTIFACT_UNREADABLE");
    project.run_refused("amend site/bees.md", "ARTIFACT_UNREADABLE");
}

#[test]
fn a_heading_underline_is_no_conflict_marker() {
    post::create_fresh().complete_draft("bees", &format!("Bees\n=======\n\n{TEXT}"));
}

#[test]
fn a_conflict_copy_among_the_rules_is_reported() {
    for (original, copy) in [
        (ROUTE, "gatefold/routes/post (conflicted copy).toml"),
        (
            "gatefold/schemas/review.json",
            "gatefold/schemas/review.sync-conflict-20270108-101500-ABCDEF1.json",
        ),
        ("gatefold.toml", "gatefold (conflicted copy).toml"),
    ] {
        let project = post::create_fresh();
        let answer = project.write(copy, project.read(original)).run_json("next", 2);
        assert_eq!(answer["findings"][0]["path"], copy, "{answer}");
    }
}

#[test]
fn an_action_whose_write_a_merge_discarded_runs_again() {
    let other_text = "Wasps build their nests of paper.\n";
    let ours = super::create_book_project();
    let theirs = ours.clone_repository("");
    assert!(!ours.finish_post("bees", TEXT).try_merge(theirs.finish_post("wasps", other_text)));
    ours.run_git("checkout --theirs book.md").run_ok("adopt post/bees/publish");
    ours.run_ok("advance");
    assert_eq!(
        (ours.get_next(), ours.read("book.md")),
        ("done".into(), format!("{other_text}{TEXT}"))
    );

    let ours = post::create_fresh();
    let theirs = ours.clone_repository("");
    assert!(!ours.finish_post("bees", TEXT).try_merge(theirs.finish_post("bees", other_text)));
    ours.run_git("checkout --ours posts").run_git("checkout --theirs site").run_ok("repair");
    ours.run_ok("adopt post/bees/publish");
    assert_eq!(ours.finish_post("bees", TEXT).read(PAGE), TEXT);
}

#[test]
fn keeping_one_version_runs_every_action_of_the_other_branch_once() {
    let [ants, wasps] =
        ["Ants follow trails of scent home.\n", "Wasps build their nests of paper.\n"];
    for is_bees_on_both in [false, true] {
        let ours = super::create_book_project();
        let theirs = ours.write("posts/ants/brief.md", "Ants").commit_all().clone_repository("");
        if is_bees_on_both {
            theirs.finish_post("bees", TEXT);
        }
        ours.finish_post("ants", ants).finish_post("bees", TEXT);
        assert!(!ours.try_merge(theirs.finish_post("wasps", wasps)));
        ours.run_git("checkout --theirs book.md").run_ok("repair");
        ours.run_ok("adopt post/bees/publish");
        if is_bees_on_both {
            // `repair` asks again where two branches published one subject differently.
            ours.run_ok("decide post/bees/approve yes");
        }
        ours.run_ok("advance");
        let book = ours.read("book.md");
        assert_eq!([ants, TEXT, wasps].map(|text| book.matches(text).count()), [1; 3], "{book}");
        assert_eq!(ours.get_next(), "done");
    }
}

#[test]
fn an_action_that_ran_on_both_branches_is_named() {
    let ours = super::create_book_project();
    let theirs = ours.clone_repository("");
    theirs.finish_post("wasps", "Wasps build their nests of paper.\n").finish_post("bees", TEXT);
    ours.finish_post("bees", TEXT).try_merge(&theirs);
    ours.write("book.md", format!("{TEXT}{}", theirs.read("book.md"))).run_ok("repair");
    let finding = ours.run_refused("verify", "FORMAL_FILE_CHANGED");
    insta::assert_snapshot!(format!("{}\n{}", finding["message"], finding["fix"]), @r#"
    "the formal file `book.md` was written on two branches, which both ran `post/bees/publish`"
    "remove the second copy of what `post/bees/publish` wrote; check the merged file, then keep it as it is with `gatefold adopt post/bees/publish`"
    "#);
}
