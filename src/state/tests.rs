//! The incremental state equals the uncached one, and a change derives only what depends on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{Cell, ProjectState};
use crate::derive::Deriver;
use crate::engine::{Answer, NextQuery, Options, ProjectPath, TaskKind};
use crate::test_support::{create_seeded_config, open_in_memory};
use crate::{Actor, Project};

const NOTE_ROUTE: &str = r#"
    [artifacts]
    brief = { path = "notes/{id}/brief.md" }
    style = { path = "style/*.md", optional = true }
    last = { path = "notes/{previous.id}/draft.md" }
    draft = { path = "notes/{id}/draft.md", editable = true }
    review = { path = "notes/{id}/review.md" }
    page = { path = "site/{id}.md", formal = true }
    book = { path = "book.md", formal = true, optional = true }
    order = { path = "order.json" }
    [[phase]]
    id = "draft"
    reads = ["brief", EXTRA_INPUT]
    writes = ["draft"]
    gate = [{ code = "SHORT", check = "draft.words > 1" }]
    [[phase]]
    id = "review"
    reads = ["draft"]
    writes = ["review"]
    gate = [{ code = "REJECTED", check = 'review.text.contains("pass")', back_to = "draft", rounds = 2 }]
    [[phase]]
    id = "publish"
    reads = ["draft"]
    writes = ["OUTPUT"]
    run = "write(OUTPUT, draft.text)"
"#;

const INDEX_ROUTE: &str = r#"
    [artifacts]
    source = { path = "SOURCE", optional = true }
    index = { path = "index.md" }
    [[phase]]
    id = "list"
    reads = ["source"]
    writes = ["index"]
"#;

const EDITED_PATHS: [&str; 8] = [
    "notes/{}/brief.md",
    "notes/{}/brief.md",
    "notes/{}/draft.md",
    "notes/{}/review.md",
    "site/{}.md",
    "style/{}.md",
    "book.md",
    ".gatefold/ledger/note/{}.jsonl",
];
const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// Generates the routes `note` and `index`, with each kind of dependency between subjects on or off.
fn generate_routes() -> impl Strategy<Value = [String; 2]> {
    let subjects = select(&[
        r#"each = "notes/{id}/brief.md""#,
        r#"each = "notes/{id}/""#,
        "subjects = 'order.data'\nvariables = ['id']",
    ]);
    let input = select(&["", "", "'style'", "'last'"]);
    let output = select(&["page", "page", "book"]);
    let source = select(&["other.md", "other.md", "site/*.md", "notes/a/draft.md"]);
    (subjects, input, output, source, any::<[bool; 3]>()).prop_map(
        |(subjects, input, output, source, [is_serial, is_sealed, has_needs])| {
            let note = NOTE_ROUTE.replace("EXTRA_INPUT", input).replace("OUTPUT", output);
            let needs = if has_needs { "needs = ['note']" } else { "" };
            [
                format!("{subjects}\nserial = {is_serial}\n{note}seal = {is_sealed}"),
                format!("{needs}\n{}", INDEX_ROUTE.replace("SOURCE", source)),
            ]
        },
    )
}

#[derive(Clone, Debug)]
enum Step {
    /// Do one ready task. A review passes if the flag is set.
    Work(Index, bool),
    Advance,
    /// Write the file if the flag is set, and otherwise remove it.
    Edit(&'static str, &'static str, bool),
    Reorder(Vec<&'static str>),
    Reopen(&'static str, &'static str),
    Retire(&'static str),
    AdoptAll,
    Fork,
}

fn generate_steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        14 => (any::<Index>(), prop::bool::weighted(0.8)).prop_map(|(index, passes)| Step::Work(index, passes)),
        2 => Just(Step::Advance),
        5 => (select(&EDITED_PATHS), select(&NAMES), prop::bool::weighted(0.7))
            .prop_map(|(path, name, exists)| Step::Edit(path, name, exists)),
        1 => prop::sample::subsequence(&NAMES, 1..4).prop_shuffle().prop_map(Step::Reorder),
        1 => (select(&NAMES), select(&["draft", "review", "publish"]))
            .prop_map(|(name, phase)| Step::Reopen(name, phase)),
        1 => select(&NAMES).prop_map(Step::Retire),
        1 => Just(Step::AdoptAll),
        1 => Just(Step::Fork),
    ];
    prop::collection::vec(step, 25)
}

fn write_file(project: &Project, path: &str, text: Option<&str>) {
    match (project.root().map(|root| root.join(path)), text) {
        (Some(path), Some(text)) => {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        (Some(path), None) => _ = std::fs::remove_file(path),
        (None, _) => project.edit(&[(
            ProjectPath::new(path).unwrap(),
            text.map(|text| text.as_bytes().to_vec().into()),
        )]),
    }
}

/// A refusal is a valid result of any step, so results are ignored.
fn apply_step(project: &mut Project, step: &Step, number: usize) {
    let actor = Actor::person("ann");
    match step {
        Step::Work(index, passes) => {
            let tasks = project
                .next(&NextQuery { all: true, ..NextQuery::default() })
                .unwrap()
                .tasks
                .unwrap();
            let Some(task) = (!tasks.is_empty()).then(|| index.get(&tasks)) else { return };
            let text = format!("{} {number}", if *passes { "pass" } else { "revise" });
            let to_file = |path: &String| {
                (ProjectPath::new(path).unwrap(), Some(text.clone().into_bytes().into()))
            };
            drop(match task.kind {
                TaskKind::Work => project.complete_from_files(
                    &task.id,
                    task.expected_outputs.iter().map(to_file).collect(),
                    &actor,
                ),
                TaskKind::Decision => project.decide(
                    &task.id,
                    &Answer { option: "retry".into(), ..Answer::default() },
                    &actor,
                ),
                TaskKind::Action | TaskKind::Command => project.advance_task(&task.id, &actor),
            });
        }
        Step::Advance => drop(project.advance(&actor, &|_| true)),
        Step::Edit(path, name, exists) => write_file(
            project,
            &path.replace("{}", name),
            exists.then_some(&format!("pass {number}\n")),
        ),
        Step::Reorder(names) => write_file(project, "order.json", Some(&format!("{names:?}"))),
        Step::Reopen(name, phase) => {
            drop(project.reopen(&format!("note/{name}/{phase}"), "", &actor))
        }
        Step::Retire(name) => drop(project.retire(&format!("note/{name}"), "", &actor)),
        Step::AdoptAll => drop(project.adopt_all(&actor)),
        Step::Fork if project.root().is_none() => *project = project.sandbox().unwrap(),
        // On disk, this lets the stamps age enough to be trusted.
        Step::Fork => std::thread::sleep(Duration::from_millis(25)),
    }
}

fn describe_state(state: &ProjectState) -> Vec<String> {
    let describe = |cell: Cell| {
        let findings = state.get_findings(cell.route, cell.row).swap_remove(cell.phase);
        format!("{} {:?} {findings:?}", state.format_task(cell), state.get_state(cell))
    };
    let ready = state.list_ready().map(|cell| state.format_task(cell));
    state.list_cells().map(describe).chain(ready).collect()
}

fn assert_state_is_exact(project: &Project) {
    let (rules, view) = (project.rules(), project.view().unwrap());
    let deriver = Deriver::new(&rules, view, None);
    let expected = ProjectState::derive_uncached(rules.clone(), &deriver);
    let actual = project.read(|transaction| Ok(transaction.get_state())).unwrap();
    assert_eq!(describe_state(&actual), describe_state(&expected));
    // `authorize` orders one subject against the others, and must reach the same states.
    for cell in actual.list_cells().filter(|cell| cell.row < actual.count_subjects(cell.route)) {
        let subject = actual.order_subject(&deriver.create_context(&actual.get_task(cell).subject));
        assert_eq!(
            subject.phases[cell.phase].state,
            expected.get_state(cell).state,
            "{}",
            actual.format_task(cell)
        );
    }
}

fn list_initial_files([note, index]: &[String; 2]) -> [(&str, &str); 6] {
    [
        ("gatefold.toml", ""),
        ("gatefold/routes/note.toml", note),
        ("gatefold/routes/index.toml", index),
        ("notes/a/brief.md", "A."),
        ("notes/b/brief.md", "B."),
        ("order.json", r#"["a", "b"]"#),
    ]
}

fn create_on_disk(files: &[(&str, &str)]) -> (tempfile::TempDir, Project) {
    let directory = tempfile::tempdir().unwrap();
    for (path, text) in files {
        std::fs::create_dir_all(directory.path().join(path).parent().unwrap()).unwrap();
        std::fs::write(directory.path().join(path), text).unwrap();
    }
    let project = Project::open(&Options::at(directory.path())).unwrap();
    (directory, project)
}

fn check_history(mut project: Project, steps: &[Step]) {
    for (number, step) in steps.iter().enumerate() {
        apply_step(&mut project, step, number);
        assert_state_is_exact(&project);
    }
}

#[test]
fn the_incremental_state_equals_the_uncached_one_in_memory() {
    proptest!(create_seeded_config(), |(routes in generate_routes(), steps in generate_steps())| {
        check_history(open_in_memory(&list_initial_files(&routes)), &steps);
    });
}

#[test]
fn the_incremental_state_equals_the_uncached_one_on_disk() {
    let config =
        ProptestConfig { cases: create_seeded_config().cases / 16, ..create_seeded_config() };
    proptest!(config, |(routes in generate_routes(), steps in generate_steps())| {
        let (_directory, project) = create_on_disk(&list_initial_files(&routes));
        check_history(project, &steps);
    });
}

const DRAFT_ROUTE: &str = r#"
    each = "notes/{id}/brief.md"
    [artifacts]
    brief = { path = "notes/{id}/brief.md" }
    draft = { path = "notes/{id}/draft.md" }
    [[phase]]
    id = "draft"
    reads = ["brief"]
    writes = ["draft"]
    gate = [{ code = "BRIEF_EMPTY", check = "brief.words > 0" }]
"#;

/// Returns the project, and a function that gives the number of gate evaluations since its last call.
fn count_gate_evaluations(project: Project) -> (Project, impl Fn() -> usize) {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    let project = project
        .with_observer(Arc::new(move |_, _, _, _| _ = counter.fetch_add(1, Ordering::Relaxed)));
    (project, move || count.swap(0, Ordering::Relaxed))
}

#[test]
fn a_commit_derives_only_its_subject() {
    let (project, take_count) =
        count_gate_evaluations(open_in_memory(&[("gatefold/routes/note.toml", DRAFT_ROUTE)]));
    (0..50).for_each(|number| {
        write_file(&project, &format!("notes/{number}/brief.md"), Some("Text."))
    });
    project.status(None).unwrap();
    assert_eq!(take_count(), 50);

    // A route's first ledger makes every subject look for orphaned history again.
    for number in [6, 7] {
        project.status(None).unwrap();
        let path = ProjectPath::new(&format!("notes/{number}/draft.md")).unwrap();
        let files = vec![(path, Some(b"Text.".to_vec().into()))];
        project
            .complete_from_files(&format!("note/{number}/draft"), files, &Actor::person("ann"))
            .unwrap();
    }
    take_count();
    assert_eq!(project.next(&NextQuery::default()).unwrap().legal, 48);
    assert_eq!(take_count(), 1);
}

#[test]
fn an_edit_on_disk_derives_only_its_subject() {
    let (_directory, project) =
        create_on_disk(&[("gatefold.toml", ""), ("gatefold/routes/note.toml", DRAFT_ROUTE)]);
    let (project, take_count) = count_gate_evaluations(project);
    let count_after_writing = |names: &[&str], text| {
        names.iter().for_each(|name| write_file(&project, &format!("notes/{name}/brief.md"), text));
        // A stamp is trusted only once it is older than the file system's clock tick.
        std::thread::sleep(Duration::from_millis(30));
        (project.status(None).unwrap().subjects.len(), take_count())
    };
    assert_eq!(count_after_writing(&NAMES, Some("Text.")), (4, 4));
    assert_eq!(count_after_writing(&[], None), (4, 0));
    assert_eq!(count_after_writing(&["b"], Some("Other text.")), (4, 1));
    assert_eq!(count_after_writing(&["c"], None), (3, 0));
    assert_eq!(count_after_writing(&["c"], Some("Text.")), (4, 1));
}
