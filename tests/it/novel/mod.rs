//! The novel pack on disk, and on real books. Its gates are covered by its scenarios.

mod books;
mod import;
mod revision;
mod sample;
mod scripted_worker;

use gatefold::engine::TaskKind;
use scripted_worker::ScriptedWorker;
use serde_json::Value;

use crate::support::TestProject;

fn read_data(project: &TestProject, path: &str) -> Value {
    serde_json::from_str(&project.read(path)).unwrap()
}

#[test]
fn a_new_project_starts_at_the_brief_and_its_untouched_template_is_empty() {
    let project = TestProject::empty();
    project.run_ok("init --pack novel");
    let brief = "longform-planning/brief";
    assert_eq!(project.get_next(), brief);
    project.open_task(brief, "ann", &[]);
    project.run_refused(&format!("complete {brief}"), "ARTIFACT_EMPTY");

    let filled = "title: 潮\nlanguage: zh-CN\nwords: 3000\npremise: 守闸人老了。\n";
    project.complete_task(brief, "ann", &[("project.yaml", filled)]);
    assert_eq!(project.get_next(), "longform-planning/architecture");
}

#[test]
fn a_short_story_takes_few_steps() {
    let project = TestProject::empty();
    let tasks = ScriptedWorker::for_generated_book(project.root(), 1, 1500).finish();
    let asked = tasks.iter().filter(|task| task.kind != TaskKind::Action);
    insta::assert_snapshot!(asked.map(|task| &*task.id).collect::<Vec<_>>().join("\n"), @"
    longform-planning/brief
    longform-planning/architecture
    longform-planning/architecture-review
    longform-planning/budget
    longform-planning/inventory
    longform-planning/inventory-review
    character-and-world-assets/narrator/sheet
    character-and-world-assets/narrator/sheet-review
    character-and-world-assets/narrator/approve
    scene-development/scene_0001/roleplay
    scene-development/scene_0001/choose
    scene-development/scene_0001/generate
    scene-development/scene_0001/review
    scene-development/scene_0001/patch-review
    scene-development/scene_0001/patch-approve
    review-and-audit/book/review
    export-and-release/book/approve
    ");
    assert_eq!(project.get_next(), "done");
    assert!(
        project.read("drafts/scene_0001/material.md").contains("1425 to 1725"),
        "the book's limits"
    );
}

#[test]
fn a_long_book_of_two_chapters_is_finished_on_disk() {
    let project = TestProject::empty();
    ScriptedWorker::for_generated_book(project.root(), 11, 1400).finish();
    assert!(project.path("plot/obligations.yaml").exists());
    assert!(project.read("releases/chapter-2/manifest.json").contains("scene_0011"));
    assert_eq!(project.get_next(), "done");
    project.run_ok("verify");
}
