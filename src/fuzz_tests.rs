//! The parsers that we wrote, on seeded random input. `PROPTEST_CASES` sets how much.

use std::sync::{Arc, LazyLock};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::Config;

use crate::derive::Deriver;
use crate::engine::{NextQuery, Options, Rules};
use crate::fuzzing::{self, FIELD_SEPARATOR};
use crate::ledger::Ledger;
use crate::test_support::{create_seeded_config, generate_markdown};
use crate::vfs::{Overlay, ProjectPath};
use crate::{Actor, Project};

fn resolve_path(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Text made of the pieces that a grammar cares about.
fn generate_tokens(
    pieces: &'static [&'static str],
    max_count: usize,
) -> impl Strategy<Value = String> {
    let piece = prop_oneof![9 => select(pieces).prop_map(String::from), 1 => ".{0,2}"];
    vec(piece, 0..max_count).prop_map(|pieces| pieces.concat())
}

const PATTERN: &[&str] = &[
    "a", "潮", "e\u{301}", ".md", "/", "/", "*", "**", "{x}", "{y}", "{z...}", "{", "}", "..", "-",
];
const PATH: &[&str] = &["a", "a", "潮", "é", ".md", "/", "/", "-", ".", "*"];
const TASK: &[&str] = &["post/", "post/", "bees", "/draft", "/draft", "/", "..", "\\", "潮", "\0"];

type Damage = (Index, Index, u8, u8);

fn apply_damage(mut bytes: Vec<u8>, damage: &[Damage]) -> Vec<u8> {
    for (position, other, operation, byte) in damage {
        let mut lines: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
        if lines.is_empty() {
            break;
        }
        let (offset, line) = (position.index(bytes.len()), position.index(lines.len()));
        let other = other.index(lines.len());
        bytes = match operation % 7 {
            0 => [&bytes[..offset], &[*byte], &bytes[offset + 1..]].concat(),
            1 => [&bytes[..offset], &[*byte], &bytes[offset..]].concat(),
            2 => [&bytes[..offset], &bytes[offset + 1..]].concat(),
            3 => bytes[..offset].to_vec(),
            operation => {
                match operation {
                    4 => lines.swap(line, other),
                    5 => lines.insert(line, lines[other]),
                    _ => drop(lines.remove(line)),
                }
                lines.concat()
            }
        };
    }
    bytes
}

fn open_project(directory: &std::path::Path, rules: Rules) -> Project {
    Project::open(&Options { project: Some(directory.into()), rules, set: Vec::new() }).unwrap()
}

const LEDGER: &str = include_str!("../tests/fixtures/format-1/.gatefold/ledger/note/ants.jsonl");
static POST: LazyLock<Project> = LazyLock::new(|| {
    open_project(
        &resolve_path("samples/post"),
        Rules::Folder(resolve_path("samples/post/gatefold")),
    )
});
static WRITER: LazyLock<Project> = LazyLock::new(|| {
    open_project(&resolve_path("samples/two-phase"), Rules::Pack("two-phase".into()))
});

proptest! {
    #![proptest_config(create_seeded_config())]

    #[test]
    fn bound_captures_match_the_path(
        pattern in generate_tokens(PATTERN, 7),
        other in generate_tokens(PATTERN, 7),
        paths in vec(generate_tokens(PATH, 7), 30),
    ) {
        fuzzing::check_glob([pattern, other, paths.join("\n")].join(FIELD_SEPARATOR).as_bytes());
    }

    #[test]
    fn a_section_is_written_once(text in generate_markdown(), body in generate_markdown()) {
        fuzzing::check_section([text, body].join(FIELD_SEPARATOR).as_bytes());
    }

    #[test]
    fn a_task_id_names_a_real_task_or_is_refused(id in generate_tokens(TASK, 5)) {
        fuzzing::check_task_id(id.as_bytes());
        let rules = POST.rules();
        let deriver = Deriver::new(&rules, POST.view().unwrap(), None);
        if let Ok(task) = deriver.resolve_task(&id) {
            prop_assert_eq!(task.format(&rules), "post/bees/draft");
        }
        let empty = Project::in_memory(rules.clone(), Default::default(), Arc::new(Overlay::empty()));
        prop_assert!(empty.explain(&id, None).is_err());
        prop_assert!(empty.retire(&id, "", &Actor::person("ann")).is_err());
    }

    #[test]
    fn a_ledger_is_a_prefix_of_its_history_or_is_damaged_and_repair_keeps_every_event(
        damage in vec(any::<Damage>(), 1..4),
    ) {
        let whole = Ledger::parse(LEDGER.as_bytes());
        let bytes = apply_damage(LEDGER.into(), &damage);
        let found = Ledger::parse(&bytes);
        prop_assert!(found.damage.is_some() || whole.events.starts_with(&found.events));
        fuzzing::check_ledger(&bytes);
    }

    #[test]
    fn a_manifest_is_refused_or_replays(
        calls in vec((
            select(&["read", "range", "section", "search", "list"]),
            select(&["notes/river.md", "notes/river.md", "notes", "../secret", "/", ""]),
            generate_tokens(&["(", "*", "a", "\n", "潮"], 3),
            prop_oneof![-1..9i64, any::<i64>()],
            prop_oneof![-1..9i64, any::<i64>()],
        ), 1..3),
    ) {
        let call = |(tool, path, text, first, last): &(&str, &str, String, i64, i64)| match *tool {
            "range" => serde_json::json!({ "tool": tool, "path": path, "first": first, "last": last }),
            "section" => serde_json::json!({ "tool": tool, "path": path, "title": text }),
            "search" => serde_json::json!({ "tool": tool, "path": path, "query": text }),
            _ => serde_json::json!({ "tool": tool, "path": path }),
        };
        let calls: Vec<_> = calls.iter().map(call).collect();
        let manifest = serde_json::json!({ "schema": "writer-exploration-manifest-v1", "calls": calls });
        let (project, worker) = (WRITER.sandbox().unwrap(), Actor::agent("ann"));
        let task = project.next(&NextQuery::default()).unwrap().task.unwrap();
        let path = ProjectPath::new(&task.expected_outputs[0]).unwrap();
        let files = vec![(path, Some(manifest.to_string().into_bytes().into()))];
        let findings = match project.complete_from_files(&task.id, files, &worker) {
            Ok(_) => project.advance(&worker, &|_| true).unwrap().findings,
            Err(error) => error.into_findings(),
        };
        prop_assert!(findings.iter().all(|finding| finding.code != "GATE_ERROR"), "{:?}", findings);
    }
}

#[test]
fn a_damaged_cache_is_rebuilt_and_never_used() {
    let directory = tempfile::tempdir().unwrap();
    crate::engine::init(directory.path(), None).unwrap();
    open_project(directory.path(), Rules::Own)
        .start("note", "bees", &Actor::person("ann"))
        .unwrap();
    // Files as new as the cache are not cached.
    std::thread::sleep(std::time::Duration::from_millis(30));
    let status = || open_project(directory.path(), Rules::Own).status(None).unwrap();
    let (expected, path) = (status(), directory.path().join(".gatefold/local/cache/states"));
    let valid = std::fs::read(&path).unwrap();
    proptest!(Config { cases: create_seeded_config().cases / 4, ..create_seeded_config() }, |(damage in vec(any::<Damage>(), 1..4))| {
        std::fs::write(&path, apply_damage(valid.clone(), &damage)).unwrap();
        prop_assert_eq!(&status(), &expected);
    });
}

#[test]
fn every_fuzz_target_accepts_its_seeds() {
    for (name, check) in fuzzing::CHECKS {
        for seed in std::fs::read_dir(resolve_path("fuzz/seeds").join(name)).unwrap() {
            check(&std::fs::read(seed.unwrap().path()).unwrap());
        }
    }
}
