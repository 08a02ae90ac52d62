//! The sample story, simulated to its release.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{TestProject, get_repository_root, write_file};

/// The finished project, and the tasks that made it.
fn simulate_sample() -> (TestProject, Vec<String>) {
    let (sample, finished) = (TestProject::from_sample("novel"), TestProject::empty());
    let simulator =
        sample.run_ok(&format!("simulate --pack novel --out '{}'", finished.root().display()));
    assert_eq!(simulator["state"], "done");
    (finished, serde_json::from_value(simulator["steps"].clone()).unwrap())
}

/// As git does on a Windows checkout.
fn use_crlf(directory: &Path) {
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            use_crlf(&path);
        } else if let Ok(text) = fs::read_to_string(&path) {
            fs::write(&path, text.replace('\n', "\r\n")).unwrap();
        }
    }
}

#[test]
fn the_story_goes_through_every_route_to_a_release_that_repeats() {
    let (project, steps) = simulate_sample();
    let times = |task: &str| steps.iter().filter(|step| *step == task).count();
    for route in fs::read_dir(get_repository_root().join("routes/novel")).unwrap() {
        let route = route.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        assert!(steps.iter().any(|step| step.starts_with(&route)), "{route}");
    }
    assert_eq!(times("scene-development/scene_0002/review"), 2, "a rejection");
    assert_eq!(times("scene-development/scene_0002/canon-authorize"), 1, "a high-risk decision");
    assert_eq!(times("scene-development/scene_0004/apply"), 2, "a sealed scene sent back");

    let document = || fs::read(project.path("exports/book/book.docx")).unwrap();
    let first = document();
    fs::remove_file(project.path("exports/book/book.docx")).unwrap();
    project.run_ok("advance");
    assert!(document() == first);
    assert!(fs::read(project.path("releases/book/book.docx")).unwrap() == first);

    let clone = TestProject::copy_of(project.root());
    fs::remove_dir_all(clone.path(".gatefold/local")).unwrap();
    use_crlf(clone.root());
    assert_eq!(clone.get_next(), "done");
    clone.run_ok("verify");
}

#[test]
fn a_standard_scene_takes_four_tasks_and_under_22_kb() {
    let (sample, project) = (TestProject::from_sample("novel"), TestProject::empty());
    let (scene, root) = ("scene-development/scene_0003", project.root().display());
    sample.run_ok(&format!("simulate --pack novel --until {scene}/context --out '{root}'"));
    let mut sizes = Vec::new();
    while let Some(task) = {
        project.run_ok("advance");
        Some(project.run_ok(&format!("next {scene}"))["task"].take()).filter(Value::is_object)
    } {
        let [id, phase] = ["id", "phase"].map(|key| task[key].as_str().unwrap());
        if let Some(option) = task["options"][0]["id"].as_str() {
            project.run_ok(&format!("decide {id} {option} --note 'It costs her.'"));
            continue;
        }
        let opened = project.run_ok(&format!("open {id} --as {phase}"));
        let workspace = project.path(opened["workspace"].as_str().unwrap());
        let sources = opened["package"]["sources"].as_array().unwrap().iter();
        // Earlier prose is searched, and not read whole.
        let paths = sources
            .filter(|source| source["artifact"] != "earlier")
            .map(|source| source["path"].as_str().unwrap());
        let paths = paths.chain([opened["instructions"].as_str().unwrap()]);
        sizes.push(paths.map(|path| workspace.join(path).metadata().unwrap().len()).sum::<u64>());
        for path in
            task["expected_outputs"].as_array().unwrap().iter().map(|path| path.as_str().unwrap())
        {
            let output = fs::read_to_string(sample.path(&format!("simulation/outputs/{path}")));
            write_file(
                &workspace.join(path),
                output.unwrap_or("verdict: pass\nsummary: It fits.\n".into()).as_bytes(),
            );
        }
        project.run_ok(&format!("complete {id} --as {phase}"));
    }
    assert!(sizes.len() == 4 && sizes.iter().sum::<u64>() < 22_000, "{sizes:?}");
}
