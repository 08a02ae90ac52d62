//! A task from issue to receipt.

use std::fs;

use insta::assert_snapshot;
use serde_json::json;

use crate::post::{self, BRIEF, DRAFT, REVIEW, TEXT};
use crate::support::{TestProject, list_codes};

#[test]
fn a_post_goes_from_brief_to_site_through_a_rejection_and_a_decision() {
    let project = TestProject::from_sample("post");
    assert_snapshot!(project.capture_output("next"), @"
    ready post/bees/draft  work for writer
      writes posts/bees/draft.md
      ARTIFACT_MISSING `posts/bees/draft.md` is missing
        fix: write `posts/bees/draft.md` in the workspace that `gatefold open post/bees/draft` creates

    gatefold open post/bees/draft --as ann
    [exit 0]
    ");
    let (draft, review) = ("posts/bees/draft.md", "posts/bees/review.json");
    project.complete_task("post/bees/draft", "ann", &[(draft, "Bees dance, and that is all.")]);
    project.run_refused("open post/bees/review", "NOT_INDEPENDENT");
    assert!(project.capture_output("next").contains("for another worker: you did the work"));
    assert!(!project.capture_output("next --as bob").contains("for another worker"));
    project.complete_task("post/bees/review", "bob", &[(review, r#"{"verdict": "revise"}"#)]);
    assert_eq!(project.get_states("post/bees"), "stale waiting waiting waiting");
    assert_eq!(list_codes(&project.run_ok("next")["task"]), ["REJECTED"]);

    project.complete_task(
        "post/bees/draft",
        "ann",
        &[(draft, "The angle of the dance gives the way.")],
    );
    project.complete_task("post/bees/review", "bob", &[(review, r#"{"verdict": "pass"}"#)]);
    project.run_ok("decide post/bees/approve yes");
    project.run_ok("advance");
    assert_eq!(project.get_next(), "done");
    assert_eq!(project.read("site/bees.md"), "The angle of the dance gives the way.");
}

#[test]
fn a_phase_with_no_files_is_still_done_only_through_the_engine() {
    let project = TestProject::with_routes(&[("chore", "[[phase]]\nid = 'think'")]);
    assert_eq!(project.get_next(), "chore/think");
    project.replace("gatefold/routes/chore.toml", "think", "ponder").complete_task(
        "chore/ponder",
        "ann",
        &[],
    );
    assert_eq!(project.get_next(), "done");
}

#[test]
fn a_file_beside_the_task_package_is_refused_and_kept() {
    let (project, unexpected) = (post::create_fresh(), ".gatefold/notes.md");
    project.open_task(
        "post/bees/draft",
        "ann",
        &[(post::DRAFT, post::TEXT), (unexpected, "Mine.")],
    );
    assert_eq!(
        project.run_refused("complete post/bees/draft", "OUTPUT_OUTSIDE_CONTRACT")["path"],
        unexpected
    );
    project.run_ok("open post/bees/draft --refresh");
    project.run_ok("complete post/bees/draft");
    project.run_ok(&format!("restore {unexpected} --to notes.md"));
    assert_eq!(project.read("notes.md"), "Mine.");
}

#[test]
fn a_claim_of_success_with_nothing_written_is_refused() {
    let project = post::create_fresh();
    project.run_refused("complete post/bees/draft", "TASK_NOT_OPEN");
    project.run_ok("task-open post/bees/draft");
    assert_eq!(
        list_codes(&project.run_json("task-complete post/bees/draft", 1)),
        ["ARTIFACT_MISSING", "PREFLIGHT_FAILED"]
    );
}

#[test]
fn a_refusal_shows_every_cause_changes_nothing_and_keeps_the_work() {
    let project = post::create_fresh();
    let workspace = project.open_task(
        "post/bees/draft",
        "ann",
        &[(DRAFT, "Buzz."), ("notes.md", "mine"), (BRIEF, "easier")],
    );
    assert_snapshot!(project.capture_output("complete post/bees/draft"), @"
    OUTPUT_OUTSIDE_CONTRACT `notes.md` is not an output of this task
    OUTPUT_OUTSIDE_CONTRACT `posts/bees/brief.md` is an input, and was changed
      fix: undo it; `gatefold open post/bees/draft --refresh --as ann` does so, and keeps your outputs
    TOO_SHORT posts/bees/draft.md: 1 words are fewer than 5
      fix: say more
    PREFLIGHT_FAILED `post/bees/draft` was refused for 3 reasons
      fix: fix each, then run `gatefold complete post/bees/draft --next --as ann` again
    [exit 1]
    ");
    assert!(!project.path(DRAFT).exists());
    let package = &project.run_ok("open post/bees/draft")["package"];
    assert_eq!(package["attempts"][0]["findings"][2]["code"], "TOO_SHORT");
    assert_eq!(fs::read_to_string(workspace.join(DRAFT)).unwrap(), "Buzz.");
}

#[test]
fn a_workspace_holds_the_declared_inputs_and_no_old_verdict() {
    let project = post::create_fresh();
    project.write("guides/tone.md", "Be brief.").write("diary.md", "private");
    let workspace = project.open_task("post/bees/draft", "ann", &[]);
    assert_eq!(
        [BRIEF, "guides/tone.md", "diary.md"].map(|path| workspace.join(path).exists()),
        [true, true, false]
    );

    project.complete_draft("bees", TEXT).complete_review("bees", "revise");
    let workspace = project.open_task("post/bees/draft", "ann", &[]);
    assert!(workspace.join(REVIEW).exists(), "the writer reads the review");
    assert_snapshot!(fs::read_to_string(workspace.join(".gatefold/task.md")).unwrap(), @r#"
    # post/bees/draft

    - Role: writer
    - Revision: 5da20e047b8a

    ## Instructions

    Answer the brief in at least 5 words.

    ## What to change

    - From `post/bees/review`: the editor asks for a revision. To do: revise the work of `draft`

    ## The review

    `posts/bees/review.json`, from `post/bees/review`:

    ```
    {"verdict": "revise"}
    ```

    ## Sources

    - `posts/bees/brief.md` (brief)
    - `guides/tone.md` (guides)
    - `posts/bees/draft.md` (draft, the previous version: revise it)

    ## Outputs

    Write these in this workspace, and change no other file.

    - `posts/bees/draft.md`

    ## Gates

    - TOO_SHORT: `draft.words >= settings.min_words`
    - `draft.md` is not empty
    - No output is wrapped in a code fence, or has conflict markers
    - The work differs from the version that was sent back

    ## Settings

    - `min_words` = 5 (from gatefold.toml; overrides 200 from default)

    ## Finishing

    ```sh
    gatefold submit post/bees/draft --as ann  # check
    gatefold complete post/bees/draft --next --as ann
    ```
    "#);

    project.complete_draft("bees", "Quite another text about the bees.");
    assert!(!project.open_task("post/bees/review", "bob", &[]).join(REVIEW).exists());
    project.run_refused("complete post/bees/review --as bob", "ARTIFACT_MISSING");
}

#[test]
fn a_package_keeps_to_its_budget_and_lists_what_it_omitted() {
    let project = post::create_fresh();
    project.complete_draft("bees", TEXT);
    let essay = format!(r#"{{"verdict": "revise", "why": "{}"}}"#, "too thin ".repeat(20_000));
    project.complete_task("post/bees/review", "bob", &[(REVIEW, &essay)]);
    let opened = project.run_ok("open");
    assert_eq!(opened["package"]["left_out"], json!(["the review"]));
    let text = fs::read_to_string(opened["instructions"].as_str().unwrap()).unwrap();
    assert!(
        text.len() < 100_000
            && text.contains("no room for: the review")
            && text.contains("TOO_SHORT")
    );
}

#[test]
fn a_lease_excludes_others_until_it_expires_and_their_takeover_keeps_the_work() {
    let project = post::create_fresh();
    project.open_task("post/bees/draft", "ann", &[(DRAFT, TEXT)]);
    assert_eq!(project.get_next(), "waiting");
    project.run_refused("open post/bees/draft --as bob", "TASK_HELD");
    project.run_refused("complete post/bees/draft --as bob", "TASK_HELD");
    project.run_refused("task-next --as bob", "NO_TASK");

    project
        .replace("gatefold.toml", "[settings]", "lease = 0\n[settings]")
        .run_ok("open post/bees/draft");
    assert_eq!(project.get_next(), "post/bees/draft");
    project.run_ok("task-submit post/bees/draft");
    project.run_ok("open --as bob");
    project.run_refused("complete post/bees/draft", "TASK_HELD");
    project.run_ok(&format!("restore {DRAFT}"));
    assert_eq!(project.read(DRAFT), TEXT);
}

#[test]
fn cancelled_work_can_be_restored() {
    let project = post::create_fresh();
    project.open_task("post/bees/draft", "ann", &[(DRAFT, "Half a thought")]);
    assert_eq!(project.run_ok("cancel post/bees/draft")["set_aside"], json!([DRAFT]));
    project.run_ok(&format!("restore {DRAFT} --to saved.md"));
    assert_eq!(project.read("saved.md"), "Half a thought");
}

#[test]
fn the_second_of_two_writers_of_one_file_is_refused_and_keeps_their_work() {
    let route = "each = 'jobs/{n}.md'\n[artifacts]\nlog = { path = 'log.md', editable = true }\n[[phase]]\nid = 'add'\nwrites = ['log']";
    let project = TestProject::with_routes(&[("job", route)]);
    project.write("jobs/1.md", "a").write("jobs/2.md", "b").write("log.md", "start\n");
    project.open_task("job/1/add", "ann", &[("log.md", "start\nann\n")]);
    let workspace = project.open_task("job/2/add", "bob", &[("log.md", "start\nbob\n")]);
    project.run_ok("complete job/1/add");
    project.run_refused("complete job/2/add --as bob", "REVISION_CONFLICT");
    assert_eq!(project.read("log.md"), "start\nann\n");
    project.run_ok("open job/2/add --refresh --as bob");
    let read = |path: &str| fs::read_to_string(workspace.join(path)).unwrap();
    assert_eq!([read("log.md"), read(".gatefold/theirs/log.md")], ["start\nbob\n", "start\nann\n"]);
}

#[test]
fn an_agent_is_refused_privileged_commands() {
    let project = post::create_reviewed();
    for line in [
        "decide post/bees/approve yes",
        "adopt --all",
        "reopen post/bees/draft",
        "repair",
        "restore a.md",
    ] {
        let output =
            project.create_command(line).env("GATEFOLD_TASK", "post/bees/review").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).starts_with("PERSON_REQUIRED"), "{line}");
    }
}

#[test]
fn a_dry_run_writes_nothing_and_refuses_to() {
    let project = post::create_fresh();
    project.write(DRAFT, TEXT);
    assert_eq!(
        list_codes(&project.run_ok("next --set min_words=7")["task"]),
        ["TOO_SHORT", "RECEIPT_MISSING"]
    );
    project.run_json("adopt --all --set min_words=1", 2);
    project.run_json("next --set min_wrods=1", 2);
    project.run_json("next --set min_words=few", 2);
    assert!(!project.path(".gatefold").exists());
}

#[test]
fn bad_usage_is_one_json_document_with_status_2() {
    let project = post::create_fresh();
    for line in [
        "frobnicate",
        "explain post/bees/draf",
        "explain post/bee/draft",
        "open post/../draft",
        "status nothing",
    ] {
        assert_eq!(list_codes(&project.run_json(line, 2)), ["BAD_USAGE"], "{line}");
    }
    assert_eq!(list_codes(&TestProject::empty().run_json("next", 2)), ["BAD_USAGE"]);
}

#[test]
fn init_leads_from_nothing_to_a_first_task_and_overwrites_nothing() {
    let project = TestProject::empty();
    project.run_ok("init");
    assert_eq!(project.run_ok("next")["commands"], json!(["gatefold start note NAME"]));
    project.run_ok("start note tides");
    project.run_refused("next", "ARTIFACT_EMPTY");
    project
        .write("notes/tides/brief.md", "Why the sea rises.")
        .write("gatefold.toml", "lease = 60");
    assert_eq!(project.run_ok("init")["created"], json!([]));
    assert_eq!(project.get_next(), "note/tides/draft");
}

#[test]
fn open_without_a_task_takes_the_issued_one_before_a_new_one() {
    let project = post::create_fresh();
    project.write("posts/ants/brief.md", "Ants.").run_ok("issue post/bees/draft");
    assert_eq!(project.run_ok("open")["task"]["id"], "post/bees/draft");
    assert_eq!(project.run_ok("open --refresh")["task"]["id"], "post/bees/draft");
    assert_eq!(project.run_ok("open")["task"]["id"], "post/ants/draft");
}

#[test]
fn a_verdict_on_a_phase_that_does_not_apply_names_a_fix() {
    let project = post::create_fresh();
    project.replace(post::ROUTE, "id = \"draft\"", "id = \"draft\"\nwhen = \"false\"");
    project.open_task("post/bees/review", "bob", &[(post::REVIEW, r#"{"verdict": "revise"}"#)]);
    let finding = project.run_refused("complete post/bees/review --as bob", "NO_PROGRESS");
    project.run_ok(finding["fix"].as_str().unwrap().rsplit('`').nth(1).unwrap());
    project.run_ok("complete post/bees/review --as bob");
    assert_eq!(project.get_next(), "post/bees/approve");
}

#[test]
fn next_says_that_a_review_needs_its_writer_named_and_prints_the_command() {
    let project = post::create_fresh();
    project.replace(post::ROUTE, "id = \"draft\"", "id = \"draft\"\nevidence = \"files\"");
    let next = project.write(DRAFT, TEXT).run_ok("next");
    assert!(list_codes(&next["task"]).contains(&"WRITER_SESSION_MISSING"));
    project.run_ok(next["commands"][0].as_str().unwrap());
    assert_eq!(
        list_codes(&project.run_ok("open post/bees/review --as bob")["task"]),
        ["ARTIFACT_MISSING"]
    );
}
