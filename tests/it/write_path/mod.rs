//! Every write is checked against the state, the lease and the rules at the time of its commit.

mod bindings;
#[cfg(unix)]
mod commands;
mod in_place;
mod local_state;

use gatefold::engine::{NextQuery, Options};
use gatefold::{Actor, Error, Project};
use serde_json::Value;

use crate::post::{self, DRAFT, REVIEW, TEXT};
use crate::support::{TestProject, write_file};

const DRAFT_ROUTE: &str = r#"
    [artifacts]
    draft = { path = "draft.md" }
    [[phase]]
    id = "draft"
    writes = ["draft"]
"#;

#[test]
fn work_does_not_complete_while_it_waits_for_another_subject() {
    let release =
        "artifacts.notes.path = 'notes.md'\n[[phase]]\nid = 'release'\nwrites = ['notes']";
    let by_input = format!("artifacts.draft.path = 'draft.md'\n{release}\nreads = ['draft']");
    let by_needs = format!("needs = ['a']\n{release}");
    let in_place = format!("{by_needs}\nin_place = true");
    for route in [by_input, by_needs, in_place] {
        let project = TestProject::with_routes(&[("a", DRAFT_ROUTE), ("b", &route)]);
        project.complete_task("a/draft", "ann", &[("draft.md", "One.")]);
        project.open_task("b/release", "bob", &[("notes.md", "Notes.")]);
        project.run_ok("reopen a/draft");
        project.run_refused("submit b/release --as bob", "TASK_NOT_LEGAL");
        project.run_refused("complete b/release --as bob", "TASK_NOT_LEGAL");
        project.complete_task("a/draft", "ann", &[("draft.md", "One.")]);
        project.run_ok("complete b/release --as bob");
    }
}

#[test]
fn a_serial_subject_does_not_complete_after_the_one_before_is_reopened() {
    let route = format!(
        "each = 'in/{{n}}.md'\nserial = true\n{}",
        DRAFT_ROUTE.replace("draft.md", "out/{n}.md")
    );
    let project = TestProject::with_routes(&[("r", &route)]);
    project.write("in/1.md", "One.").write("in/2.md", "Two.");
    project.complete_task("r/1/draft", "ann", &[("out/1.md", "One.")]);
    project.open_task("r/2/draft", "ann", &[("out/2.md", "Two.")]);
    project.run_ok("reopen r/1/draft");
    project.run_refused("complete r/2/draft", "TASK_NOT_LEGAL");
}

#[test]
fn a_task_that_another_worker_holds_is_not_adopted() {
    let project = TestProject::with_routes(&[("r", DRAFT_ROUTE)]);
    project.write("draft.md", "Text.").open_task("r/draft", "bob", &[]);
    project.run_refused("adopt r/draft", "TASK_HELD");
    assert_eq!(project.run_ok("adopt --all")["findings"][0]["code"], "TASK_HELD");
    project.run_ok("cancel r/draft --as bob");
    project.run_ok("adopt r/draft");
}

#[test]
fn an_open_project_commits_under_the_current_rules() {
    let directory = post::create_fresh();
    let (project, actor) =
        (Project::open(&Options::at(directory.root())).unwrap(), Actor::agent("ann"));
    let opened = project.open_task(None, None, false, &actor).unwrap();
    write_file(&opened.workspace.join(DRAFT), TEXT);
    project.submit(&opened.task.id, &actor).unwrap();

    directory.write("gatefold.toml", "settings.min_words = 500");
    let refusal = project.complete(&opened.task.id, None, &actor).unwrap_err();
    assert_eq!(refusal.into_findings()[0].code, "TOO_SHORT");
    directory.write("gatefold.toml", "[broken");
    assert!(matches!(project.next(&NextQuery::default()), Err(Error::Invalid(_))));
    directory.write("gatefold.toml", "settings.min_words = 5");
    project.complete(&opened.task.id, None, &actor).unwrap();
}

#[test]
fn refresh_sets_a_verdict_aside_only_if_the_reviewed_text_changed() {
    let project = post::create_fresh();
    project.complete_draft("bees", TEXT);
    let workspace =
        project.open_task("post/bees/review", "bob", &[(REVIEW, r#"{"verdict": "pass"}"#)]);
    project.run_ok("open post/bees/review --refresh --as bob");
    assert!(workspace.join(REVIEW).exists());

    project.write(DRAFT, "Nobody has read these new words.");
    let opened = project.run_ok("open post/bees/review --refresh --as bob");
    insta::assert_snapshot!(opened["notes"][0].as_str().unwrap(), @"`posts/bees/review.json` reviews inputs that have changed, and was set aside; `gatefold restore` lists it");
    project.run_refused("complete post/bees/review --as bob", "ARTIFACT_MISSING");
    project.run_ok(&format!("restore {REVIEW} --to verdict.json"));
    assert_eq!(project.read("verdict.json"), r#"{"verdict": "pass"}"#);
}

fn collect_decide_commands<'a>(value: &'a Value, commands: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => {
            let parts = text.split('`').flat_map(|part| part.split("  or  "));
            commands.extend(parts.filter(|part| part.starts_with("gatefold decide ")));
        }
        Value::Array(items) => {
            items.iter().for_each(|item| collect_decide_commands(item, commands))
        }
        Value::Object(fields) => {
            fields.values().for_each(|field| collect_decide_commands(field, commands))
        }
        _ => {}
    }
}

#[test]
fn every_printed_decide_command_carries_its_card() {
    let stale = post::create_reviewed();
    stale.run_ok("decide post/bees/approve yes");
    stale.run_ok("reopen post/bees/approve");
    for (project, phase) in [
        (post::create_reviewed(), "approve"),
        (stale, "approve"),
        (post::create_exhausted(), "review"),
    ] {
        let card =
            format!("--card {}", project.run_ok("cards")["cards"][0]["id"].as_str().unwrap());
        let lines = ["next --all", "status", "cards", "explain TASK", "open TASK", "advance TASK"];
        let run_json = |line: &str| {
            let line = line.replace("TASK", &format!("post/bees/{phase}")) + " --json";
            serde_json::from_str::<Value>(&project.run(&line).stdout).unwrap()
        };
        let (answers, mut commands) = (Value::from_iter(lines.map(run_json)), Vec::new());
        collect_decide_commands(&answers, &mut commands);
        assert!(commands.len() > 8, "{commands:?}");
        assert!(commands.iter().all(|command| command.contains(&card)), "{commands:?}");
    }
}

#[test]
fn a_phase_that_a_plan_skipped_passes_verify_base() {
    let route = r#"
        artifacts.extra.path = "extra.md"
        artifacts.draft.path = "draft.md"
        phase = [{ id = "extra", writes = ["extra"], skip = "true" }, { id = "draft", writes = ["draft"], seal = true }]
    "#;
    let project = TestProject::with_routes(&[("r", route)]);
    project.write("plan.json", r#"{"reason": "Short.", "skip": {"extra": "Not needed."}}"#);
    project.commit_all().run_ok("plan r plan.json");
    project.complete_task("r/draft", "ann", &[("draft.md", "Text.")]);
    assert_eq!(project.run_ok("verify --base HEAD")["findings"], Value::Array(Vec::new()));
}
