//! Rules that change under live work, and formal files that no live subject owns.

use crate::post::{self, PAGE, ROUTE, TEXT};
use crate::support::TestProject;

fn rename_route(project: &TestProject) -> &'static str {
    let path = "gatefold/routes/article.toml";
    std::fs::rename(project.path(ROUTE), project.path(path)).unwrap();
    path
}

#[test]
fn a_renamed_route_runs_nothing_until_it_inherits_its_history() {
    let project = post::create_published();
    let path = rename_route(&project);
    insta::assert_snapshot!(project.capture_output("next"));
    project.run_refused("open article/bees/draft", "LEDGER_ORPHANED");
    project.write(path, format!("renamed_from = 'post'\n{}", project.read(path)));
    assert_eq!(project.get_states("article/bees"), "done done done done");
    assert_eq!(project.run_ok("log article/bees")["events"].as_array().unwrap().len(), 4);

    project.start_branch().run_ok("reopen article/bees/approve");
    project.run_ok("decide article/bees/approve yes");
    project.run_ok("advance");
    assert_eq!(project.list_branch_errors(), [""; 0]);
}

#[test]
fn a_renamed_action_is_not_repeated() {
    let project = post::create_published();
    project.replace(ROUTE, r#"id = "publish""#, r#"id = "release""#);
    project.run_refused("next", "LEDGER_ORPHANED");
    project.replace(ROUTE, r#"id = "release""#, "id = 'release'\nrenamed_from = 'publish'");
    assert_eq!(project.get_next(), "done");
    project.replace(
        ROUTE,
        "id = 'release'\nrenamed_from = 'publish'",
        "id = 'ship'\nrenamed_from = ['publish', 'release']",
    );
    assert_eq!(project.get_next(), "done");
}

#[test]
fn a_rejection_outlasts_the_renaming_of_both_phases() {
    let project = post::create_fresh();
    project.complete_draft("bees", TEXT).complete_review("bees", "revise");
    let rules = project
        .read(ROUTE)
        .replace(r#"id = "draft""#, "id = 'write'\nrenamed_from = 'draft'")
        .replace(r#"id = "review""#, "id = 'check'\nrenamed_from = 'review'")
        .replace(r#"back_to = "draft""#, "back_to = 'write'")
        .replace(r#"independent_of = ["draft"]"#, "independent_of = ['write']");
    project.write(ROUTE, rules).open_task("post/bees/write", "ann", &[]);
    project.run_refused("complete post/bees/write", "NO_PROGRESS");
}

#[test]
fn a_removed_phase_or_route_is_settled_by_the_printed_fix() {
    let project = post::create_published();
    let rules = project.read(ROUTE);
    let (start, end) =
        (rules.find("id = \"approve\"").unwrap(), rules.find("id = \"publish\"").unwrap());
    project.write(ROUTE, [&rules[..start], &rules[end..]].concat());
    project.follow_fix(&project.run_refused("verify", "LEDGER_ORPHANED"));
    assert_eq!(project.get_next(), "done");

    project.write(
        "gatefold/routes/other.toml",
        "artifacts.a.path = 'a.md'\n[[phase]]\nid = 'a'\nwrites = ['a']",
    );
    std::fs::remove_file(project.write("gatefold.toml", "").path(ROUTE)).unwrap();
    project.follow_fix(&project.run_refused("verify", "LEDGER_ORPHANED")).run_ok("verify");
    assert!(project.read(post::LEDGER).contains(r#""phase":"approve""#));
}

#[test]
fn formal_files_of_retired_and_unknown_subjects_are_guarded() {
    let project = post::create_published();
    std::fs::remove_dir_all(project.path("posts/bees")).unwrap();
    project.run_ok("retire post/bees");
    project.run_ok("verify");
    let finding = project.write(PAGE, "Garbage.").run_refused("verify", "FORMAL_FILE_CHANGED");
    project.follow_fix(&finding).run_ok("verify");
    assert_eq!(project.read(PAGE), TEXT);

    let finding = project.write("site/ghost.md", TEXT).run_refused("verify", "FORMAL_FILE_CHANGED");
    assert_eq!(finding["path"], "site/ghost.md");
}

#[test]
fn open_work_follows_its_phase_to_the_new_id() {
    for id in ["review", "edit"] {
        let project = post::create_fresh();
        project.complete_draft("bees", TEXT).open_task(
            "post/bees/review",
            "bob",
            &[(post::REVIEW, r#"{"verdict": "pass"}"#)],
        );
        project.replace(ROUTE, r#"id = "review""#, "id = 'edit'\nrenamed_from = 'review'");
        project.run_ok(&format!("complete post/bees/{id} --as bob"));
        assert_eq!(project.get_next(), "post/bees/approve");
    }
}
