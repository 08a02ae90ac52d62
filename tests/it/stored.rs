//! What a release stored opens, whole, in every later one. A fixture is never regenerated: a new format
//! gets a new directory beside it.

use std::collections::BTreeSet;

use insta::assert_snapshot;
use serde_json::Value;

use crate::support::{TestProject, get_repository_root, list_codes};

fn copy_format_1_project() -> TestProject {
    TestProject::copy_of(&get_repository_root().join("tests/fixtures/format-1"))
}

#[test]
fn ledgers_give_the_same_states() {
    let project = copy_format_1_project();
    let row = |name| format!("{name}: {}", project.get_states(&format!("note/{name}")));
    assert_snapshot!(["ants", "bees", "moths", "wasps", "蝉"].map(row).join("\n"), @"
    ants: skipped done done done done done
    bees: done done done done done ready
    moths: skipped stale waiting waiting waiting waiting
    wasps: skipped done ready waiting waiting waiting
    蝉: skipped ready waiting waiting waiting waiting
    ");
    project.run_ok("verify");
}

#[test]
fn every_field_of_every_event_is_read() {
    let (project, mut types) = (copy_format_1_project(), BTreeSet::new());
    for name in ["ants", "bees", "gone", "moths", "old", "蝉"] {
        let log = project.run_ok(&format!("log note/{name}"));
        let stored = project.read(&format!(".gatefold/ledger/note/{name}.jsonl"));
        assert_eq!(log["events"].as_array().unwrap().len(), stored.lines().count());
        for (line, entry) in stored.lines().zip(log["events"].as_array().unwrap()) {
            let mut event: Value = serde_json::from_str(line).unwrap();
            let hash = event.as_object_mut().unwrap().remove("hash");
            assert_eq!((&event, hash.as_ref()), (&entry["event"], entry.get("hash")));
            types.insert(event["type"].as_str().unwrap().to_owned());
        }
    }
    assert_eq!(project.run_ok("log note/wasps")["events"][2]["event"]["from"], "note/old");
    assert_snapshot!(Vec::from_iter(types).join(" "), @"accept plan receipt reopen repair retire retry seal send-back skip waive withdraw");
}

#[test]
fn open_work_completes_and_snapshots_are_restored() {
    let project = copy_format_1_project();
    project.run_ok("complete note/蝉/draft --as writer");
    assert_eq!(project.read("notes/蝉/draft.md"), "蝉在地下住了十七年。\n");

    let versions = project.run_ok("restore notes/ants/draft.md --list");
    let first = versions["versions"][0]["sha256"].as_str().unwrap();
    project.run_ok(&format!("restore notes/ants/draft.md {first} --to first.md"));
    assert_eq!(project.read("first.md"), "Ants march.\n");
}

/// Each pack's archived project with an open task, and that task.
const OPEN_TASKS: [(&str, &str); 4] = [
    ("novel", "scene-development/scene_0002/generate"),
    ("openspec", "change/extend-loans/apply"),
    ("triadic", "session/2027-01-11_1415-bike-chain/reader"),
    ("two-phase", "chapter/2/generate"),
];

/// Extracts a project that release 0.1.0 wrote, with its copy of the pack. Also returns the states
/// that the release reported for it.
pub fn extract_project(name: &str) -> (TestProject, String) {
    let path = get_repository_root().join("tests/fixtures/format-1-packs").join(name);
    let archive = std::fs::File::open(path.with_extension("tar.gz")).unwrap();
    let project = TestProject::empty();
    tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(project.root()).unwrap();
    (project, std::fs::read_to_string(path.with_extension("states")).unwrap())
}

/// One line for each task: its id, its state and the codes of its findings.
fn format_states(project: &TestProject) -> String {
    let status = project.run_ok("status --all");
    let mut lines = String::new();
    for subject in status["subjects"].as_array().unwrap() {
        for phase in subject["phases"].as_array().unwrap() {
            let segments = [&subject["route"], &subject["subject"], &phase["id"]];
            let task = Vec::from_iter(segments.into_iter().filter_map(Value::as_str)).join("/");
            let words = [vec![&task, phase["state"].as_str().unwrap()], list_codes(phase)].concat();
            lines += &(words.join(" ") + "\n");
        }
    }
    lines
}

#[test]
fn pack_projects_keep_their_states_before_and_after_an_upgrade() {
    for (pack, _) in OPEN_TASKS {
        for name in [format!("{pack}-finished"), format!("{pack}-open")] {
            let (project, expected) = extract_project(&name);
            assert_eq!(format_states(&project), expected, "{name}");
            project.run_ok("upgrade --apply");
            // A newer pack may have more phases, which must ask for nothing.
            let upgraded = format_states(&project).replace(" WAITING", "");
            let is_known = |line: &&str| {
                expected.lines().any(|old| old.split(' ').next() == line.split(' ').next())
            };
            let (known, added): (Vec<_>, Vec<_>) = upgraded.lines().partition(is_known);
            assert_eq!(
                known.join("\n"),
                expected.trim_end().replace(" WAITING", ""),
                "{name}, upgraded"
            );
            assert!(
                added.iter().all(|line| [" skipped", " waiting", " done"]
                    .iter()
                    .any(|state| line.ends_with(state))),
                "{added:?}"
            );
        }
    }
}

#[test]
fn open_work_of_each_pack_completes() {
    for (pack, task) in OPEN_TASKS {
        let (project, _) = extract_project(&format!("{pack}-open"));
        assert_eq!(
            project.run_ok(&format!("complete {task} --as writer"))["state"],
            "done",
            "{pack}"
        );
    }
}

#[test]
fn format_2_gives_the_same_states_and_its_signatures_hold() {
    let stored = get_repository_root().join("tests/fixtures/format-2");
    let project = TestProject::copy_of(&stored);
    let states = ["memo/ants", "memo/bees"].map(|subject| project.get_states(subject));
    assert_eq!(states, ["stale waiting waiting", "done done done"]);
    let log = project.run_ok("log");
    let types = log["events"].as_array().unwrap().iter().filter_map(|entry| entry["type"].as_str());
    assert_eq!(
        BTreeSet::from_iter(types),
        ["amend", "receipt", "refusal", "repair", "retire"].into()
    );

    project.run_git("init").run_git("add gatefold gatefold.toml").run_git("commit --message rules");
    project.run_ok("verify --base HEAD");
}

#[test]
fn stored_command_results_and_change_sets_hold() {
    let project =
        TestProject::copy_of(&get_repository_root().join("tests/fixtures/format-2-commands"));
    assert_eq!(project.get_states("patch"), "done done ready");
    assert_eq!(list_codes(&project.run_ok("next")["task"]), ["COMMAND_FAILED"]);
    assert_eq!(project.run_ok("eval patch/approve 'diff[0].before.text'")["value"], "one\n");
}
