//! A failure at every step of write-back, and at every step of recovering from it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fs, io};

use super::{Store, WriteBatch};
use crate::vfs::{Bytes, Disk, GlobSet, ProjectPath, View};

thread_local! {
    /// Steps left before one fails.
    static STEPS_UNTIL_FAILURE: Cell<Option<usize>> = const { Cell::new(None) };
}

pub(crate) fn maybe_fail() -> io::Result<()> {
    let left = STEPS_UNTIL_FAILURE.get();
    STEPS_UNTIL_FAILURE.set(left.and_then(|left| left.checked_sub(1)));
    if left == Some(0) { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
}

/// Runs `action` with a failure at `step_index`, and returns whether that step was reached.
fn run_with_failure_at<T>(step_index: usize, action: impl FnOnce() -> T) -> (T, bool) {
    STEPS_UNTIL_FAILURE.set(Some(step_index));
    let result = action();
    (result, STEPS_UNTIL_FAILURE.take().is_none())
}

type Files = BTreeMap<String, String>;

fn collect_files(pairs: &[(&str, &str)]) -> Files {
    pairs.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect()
}

fn get_old_files() -> Files {
    collect_files(&[
        ("kept.md", "old"),
        ("gone.md", "dear"),
        ("books/own.jsonl", "one\n"),
        ("books/other.jsonl", "x\n"),
    ])
}

fn get_new_files() -> Files {
    collect_files(&[
        ("kept.md", "new"),
        ("a/b/made.md", "made"),
        ("books/own.jsonl", "one\ntwo\n"),
        ("books/other.jsonl", "x\ny\n"),
    ])
}

fn create_project() -> (tempfile::TempDir, Store) {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("books")).unwrap();
    get_old_files()
        .iter()
        .for_each(|(path, text)| fs::write(directory.path().join(path), text).unwrap());
    let store = Store::new(Arc::new(Disk::open(directory.path()).unwrap()));
    (directory, store)
}

fn with_batch<T>(action: impl FnOnce(&WriteBatch) -> T) -> T {
    let change = |path: &str| {
        (
            ProjectPath::new(path).unwrap(),
            get_new_files().remove(path).map(|text| Bytes::new(text.into())),
        )
    };
    let files = ["kept.md", "gone.md", "a/b/made.md"].map(change);
    let ledgers = ["books/other.jsonl", "books/own.jsonl"]
        .map(change)
        .map(|(path, bytes)| (path, bytes.unwrap()));
    action(&WriteBatch {
        files: files.into(),
        ledgers: ledgers.into(),
        snapshot_paths: Vec::new(),
        task: "test".into(),
    })
}

fn read_contents(view: &dyn View) -> Files {
    let text = |path: &str| String::from_utf8(view.read_bytes(path).unwrap().to_vec()).unwrap();
    GlobSet::from_directory("")
        .list_paths(view)
        .unwrap()
        .iter()
        .map(|path| (path.to_string(), text(path)))
        .collect()
}

fn read_as_reader(store: &Store) -> Files {
    read_contents(&*store.journal().create_rollback_view().unwrap().unwrap_or(store.disk.clone()))
}

#[test]
fn an_error_at_any_step_leaves_all_or_nothing_and_says_which() {
    let mut outcomes = Vec::new();
    for step_index in 0.. {
        let (directory, store) = create_project();
        let (result, reached) =
            run_with_failure_at(step_index, || with_batch(|batch| store.journal().commit(batch)));
        assert_eq!(
            read_contents(&*store.disk),
            if result.is_ok() { get_new_files() } else { get_old_files() },
            "step {step_index}"
        );
        assert_eq!(directory.path().join("a").exists(), result.is_ok(), "step {step_index}");
        outcomes.push(result.is_ok());
        if !reached {
            break;
        }
    }
    assert!(outcomes.iter().filter(|ok| !**ok).count() > 20, "{outcomes:?}");
}

#[test]
fn a_crash_at_any_step_and_again_in_recovery_leaves_no_half_state() {
    for crash in 0.. {
        let mut crashed = false;
        for second in 0.. {
            let (_directory, store) = create_project();
            (_, crashed) =
                run_with_failure_at(crash, || with_batch(|batch| store.journal().apply(batch)));
            let seen = read_as_reader(&store);
            assert!(seen == get_old_files() || seen == get_new_files(), "crash {crash}: {seen:?}");
            let (_, interrupted) = run_with_failure_at(second, || store.journal().recover());
            assert_eq!(read_as_reader(&store), seen, "crash {crash}, then {second}");
            store.journal().recover().unwrap();
            assert_eq!(read_contents(&*store.disk), seen, "crash {crash}, then {second}");
            if seen == get_new_files() {
                let kept = store
                    .snapshots()
                    .list_versions(0)
                    .unwrap()
                    .into_iter()
                    .find(|version| &*version.path == "gone.md")
                    .unwrap();
                assert_eq!(*store.snapshots().read_blob(kept.blob).unwrap().unwrap(), b"dear");
            }
            if !interrupted {
                break;
            }
        }
        if !crashed {
            break;
        }
    }
}

#[test]
fn recovery_leaves_alone_a_file_that_was_edited_since() {
    let (directory, store) = (0..)
        .map(|step_index| {
            let (directory, store) = create_project();
            run_with_failure_at(step_index, || with_batch(|batch| store.journal().apply(batch)))
                .0
                .ok();
            (directory, store)
        })
        .find(|(directory, _)| directory.path().join("a/b/made.md").exists())
        .unwrap();
    fs::write(directory.path().join("kept.md"), "by hand").unwrap();
    let mut expected = get_old_files();
    expected.insert("kept.md".into(), "by hand".into());
    assert_eq!(read_as_reader(&store), expected);
    store.journal().recover().unwrap();
    assert_eq!(read_contents(&*store.disk), expected);
}

#[test]
fn a_rolled_back_write_leaves_no_version_in_the_index() {
    for failing_step in 0.. {
        let (_directory, store) = create_project();
        let (result, reached) =
            run_with_failure_at(failing_step, || with_batch(|batch| store.journal().commit(batch)));
        assert_eq!(
            store.snapshots().list_versions(0).unwrap().is_empty(),
            result.is_err(),
            "step {failing_step}"
        );
        if !reached {
            break;
        }
    }
}
