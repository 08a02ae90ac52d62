//! Random histories of work, edits, crashes and merges, from a fixed seed.

use std::collections::HashSet;
use std::process::Stdio;
use std::time::Duration;

use gatefold::engine::{Answer, NextQuery, Options, OverallState, ProjectPath, TaskKind};
use gatefold::{Actor, Project};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::post;
use crate::support::{TestProject, write_file};

const NAMES: [&str; 2] = ["ants", "bees"];
const PHASES: [&str; 4] = ["draft", "review", "approve", "publish"];

/// Reads every page, so that subjects depend on each other.
const INDEX: &str = r#"
    [artifacts]
    pages = { path = "site/*.md" }
    index = { path = "index.md", formal = true }
    [[phase]]
    id = "list"
    reads = ["pages"]
    writes = ["index"]
    run = 'write(index, pages.map(|page| page.sha256).join("\n"))'
"#;

#[derive(Clone, Debug)]
enum Step {
    /// Do the nth legal task, well or with a rejection.
    Work(usize, bool),
    Edit(usize, &'static str),
    Undo,
    Reopen(usize, usize),
    Crash(u64),
    Clone,
    /// Work on both sides of a fork, then merge.
    Merge(usize, bool),
    /// Lets the files age, so that the cache trusts them.
    Pause,
}

fn generate_steps() -> impl Strategy<Value = Vec<Step>> {
    let file = prop::sample::select(vec![
        "posts/{}/brief.md",
        "posts/{}/draft.md",
        "posts/{}/review.json",
        "site/{}.md",
    ]);
    let step = prop_oneof![
        12 => (0..4usize, prop::bool::weighted(0.75)).prop_map(|(nth, passes)| Step::Work(nth, passes)),
        3 => (0..2usize, file).prop_map(|(name, file)| Step::Edit(name, file)),
        2 => Just(Step::Undo),
        1 => (0..2usize, 0..4usize).prop_map(|(name, phase)| Step::Reopen(name, phase)),
        1 => (0..40u64).prop_map(Step::Crash),
        1 => Just(Step::Clone),
        1 => (0..4usize, any::<bool>()).prop_map(|(nth, passes)| Step::Merge(nth, passes)),
        5 => Just(Step::Pause),
    ];
    prop::collection::vec(step, 30)
}

fn open_project(directory: &TestProject) -> Project {
    Project::open(&Options { project: Some(directory.root().into()), ..Options::default() })
        .unwrap()
}

#[derive(Default)]
struct HistoryModel {
    edits: Vec<(String, Option<Vec<u8>>)>,
    /// Drafts that a review has passed.
    passed: HashSet<String>,
    /// Everything that was typed into a page by hand, or merged there by git.
    foreign: HashSet<String>,
    counter: usize,
}

impl HistoryModel {
    fn generate_text(&mut self) -> String {
        self.counter += 1;
        format!("This is text number {} here.\n", self.counter)
    }

    /// Returns whether there was a task to do.
    fn complete_task(&mut self, directory: &TestProject, nth: usize, passes: bool) -> bool {
        let project = open_project(directory);
        let tasks =
            project.next(&NextQuery { all: true, ..NextQuery::default() }).unwrap().tasks.unwrap();
        let Some(task) = tasks.get(nth % tasks.len().max(1)) else { return false };
        let actor = Actor::person(&task.phase);
        match task.kind {
            TaskKind::Work => {
                let text = match (task.phase.as_str(), passes) {
                    ("draft", _) => self.generate_text(),
                    (_, true) => {
                        self.passed
                            .insert(directory.read(
                                &task.expected_outputs[0].replace("review.json", "draft.md"),
                            ));
                        r#"{"verdict": "pass"}"#.into()
                    }
                    (_, false) => r#"{"verdict": "revise"}"#.into(),
                };
                let opened = project.open_task(Some(&task.id), None, false, &actor).unwrap();
                write_file(&opened.workspace.join(&task.expected_outputs[0]), text);
                project.complete(&task.id, None, &actor).unwrap();
            }
            TaskKind::Decision => {
                let option =
                    task.options[usize::from(!passes && task.phase == "approve")].id.clone();
                project.decide(&task.id, &Answer { option, ..Answer::default() }, &actor).unwrap();
            }
            TaskKind::Action | TaskKind::Command => {
                drop(project.advance_task(&task.id, &actor).unwrap())
            }
        }
        true
    }

    fn apply_step(&mut self, directory: &mut TestProject, step: &Step) {
        match *step {
            Step::Work(nth, passes) => drop(self.complete_task(directory, nth, passes)),
            Step::Edit(name, file) => {
                let (path, text) = (file.replace("{}", NAMES[name]), self.generate_text());
                self.edits.push((path.clone(), std::fs::read(directory.path(&path)).ok()));
                self.foreign.extend(path.starts_with("site").then(|| text.clone()));
                directory.write(&path, text);
            }
            Step::Undo => match self.edits.pop() {
                Some((path, Some(old))) => _ = directory.write(&path, old),
                Some((path, None)) => drop(std::fs::remove_file(directory.path(&path))),
                None => {}
            },
            Step::Reopen(name, phase) => drop(open_project(directory).reopen(
                &format!("post/{}/{}", NAMES[name], PHASES[phase]),
                "",
                &Actor::person("chief"),
            )),
            Step::Crash(millis) => {
                let mut child = directory
                    .create_command("advance")
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap();
                std::thread::sleep(Duration::from_millis(millis));
                child.kill().and_then(|()| child.wait()).unwrap();
            }
            Step::Clone => *directory = recover_journal(directory).clone_repository(""),
            Step::Merge(nth, passes) => {
                let other = recover_journal(directory).clone_repository("");
                self.complete_task(directory, 0, true);
                self.complete_task(&other, nth, passes);
                if !directory.try_merge(&other) {
                    directory.try_git("checkout --ours -- posts");
                    directory.try_git("checkout --ours -- site");
                }
            }
            Step::Pause => std::thread::sleep(Duration::from_millis(25)),
        }
    }

    fn check_invariants(&self, directory: &TestProject) {
        let project = open_project(directory);
        let status = project.status(None).unwrap();
        assert_eq!(status, project.sandbox().unwrap().status(None).unwrap(), "the cache differs");
        for subject in status.subjects.iter().filter(|subject| subject.route == "post") {
            let path = format!("site/{}.md", subject.subject.as_ref().unwrap());
            let Some(writer) = project.read_file(&ProjectPath::new(&path).unwrap()).unwrap() else {
                continue;
            };
            let writer = String::from_utf8(writer.to_vec()).unwrap();
            let flagged = subject.phases[3].state == gatefold::engine::State::Blocked;
            assert!(
                self.passed.contains(&writer) || (flagged && self.foreign.contains(&writer)),
                "unchecked page {writer:?}: {subject:?}"
            );
        }
    }

    /// Follows tasks and fixes until everything is done.
    fn finish_project(&mut self, directory: &TestProject) {
        for _ in 0..40 {
            if self.complete_task(directory, 0, true) {
                continue;
            }
            let next = open_project(directory).next(&NextQuery::default()).unwrap();
            if next.state == OverallState::Done {
                return;
            }
            let commands =
                next.findings[0].fix.split('`').filter(|part| part.starts_with("gatefold "));
            assert!(
                commands.into_iter().any(|line| directory.run(line).status == 0),
                "no way out of {next:?}"
            );
        }
        panic!("the project never finished: {}", directory.capture_output("status --all"));
    }
}

/// Git knows nothing of the journal, so a writer runs before a commit, as one would in use.
fn recover_journal(directory: &TestProject) -> &TestProject {
    open_project(directory).advance(&Actor::person("chief"), &|_| false).unwrap();
    directory
}

proptest! {
    #![proptest_config(Config {
        cases: std::env::var("GATEFOLD_HISTORIES").map_or(12, |count| count.parse().unwrap()),
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    })]

    #[test]
    fn the_cache_is_exact_formal_files_are_checked_and_every_history_can_finish(steps in generate_steps()) {
        let (mut directory, mut world) = (post::create_fresh(), HistoryModel::default());
        directory.write("posts/ants/brief.md", "Ants.").write("gatefold/routes/index.toml", INDEX);
        for step in &steps {
            world.apply_step(&mut directory, step);
            world.check_invariants(&directory);
        }
        world.finish_project(&directory);
    }
}
