//! Crashes, concurrent processes and invalid files.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::post::{self, BRIEF, DRAFT, LEDGER, TEXT};
use crate::support::{TestProject, list_codes};

const PARTS: &str =
    "[artifacts]\nparts = { path = 'parts/*.md' }\n[[phase]]\nid = 'write'\nwrites = ['parts']";

/// `GATEFOLD_KILLS` sets how many.
#[test]
fn a_kill_at_any_moment_leaves_no_half_state_and_loses_no_text() {
    let kills: u32 = std::env::var("GATEFOLD_KILLS").map_or(40, |count| count.parse().unwrap());
    let (project, mut random) = (
        TestProject::with_routes(&[("book", PARTS)]),
        TestRng::deterministic_rng(RngAlgorithm::ChaCha),
    );
    let paths: Vec<String> = (0..6).map(|n| format!("parts/{n}.md")).collect();
    let texts = |root: &std::path::Path| {
        paths
            .iter()
            .map(|path| fs::read_to_string(root.join(path)).unwrap())
            .collect::<BTreeSet<_>>()
    };
    let (mut window, mut mid_journal, mut undone, mut old) = (Duration::ZERO, 0, 0, String::new());
    for round in 0..=kills {
        let text = format!("version {round}");
        let workspace = project.open_task(
            "book/write",
            "ann",
            &paths.iter().map(|path| (path.as_str(), text.as_str())).collect::<Vec<_>>(),
        );
        let mut child =
            project.create_command("complete book/write").stdout(Stdio::null()).spawn().unwrap();
        // Most of a run is start-up, so the clock starts when the write-back does.
        while !project.path(".gatefold/local/journal").exists()
            && child.try_wait().unwrap().is_none()
        {
            std::thread::yield_now();
        }
        let started = Instant::now();
        if round > 0 {
            std::thread::sleep(window.mul_f64(f64::from(random.next_u32()) / f64::from(u32::MAX)));
            child.kill().unwrap();
        }
        window =
            if child.wait().unwrap().success() { started.elapsed() } else { window.mul_f64(1.05) };
        mid_journal += u32::from(project.path(".gatefold/local/journal/record.json").exists());

        let seen = project.run_ok("status")["subjects"][0]["phases"][0].clone();
        project.run_ok("repair");
        assert_eq!(
            project.run_ok("status")["subjects"][0]["phases"][0],
            seen,
            "readers saw a half state"
        );
        if seen["state"] != "done" {
            undone += 1;
            assert_eq!(list_codes(&seen), ["RECEIPT_PREDATES_TASK"]);
            assert_eq!(
                (texts(project.root()), texts(&workspace)),
                ([old].into(), [text.clone()].into())
            );
            project.run_ok("complete book/write");
        }
        assert_eq!(texts(project.root()), [text.clone()].into());
        project.run_ok("reopen book/write");
        old = text;
    }
    let versions =
        project.run_ok("restore parts/0.md --list")["versions"].as_array().unwrap().clone();
    assert_eq!(
        versions.iter().map(|version| version["sha256"].to_string()).collect::<BTreeSet<_>>().len()
            as u32,
        kills + 1
    );
    println!(
        "{kills} kills: {undone} before the commit point, {mid_journal} with a journal in place"
    );
    assert!(undone > 0, "no kill landed before the commit point");
}

#[test]
fn sixteen_processes_share_one_project() {
    let project = post::create_fresh();
    (1..32).for_each(|n| _ = project.write(&format!("posts/{n}/brief.md"), "A brief."));
    let work = |worker: usize| {
        let mut done = Vec::new();
        loop {
            let answer: serde_json::Value = serde_json::from_str(
                &project.run(&format!("open --role writer --as w{worker} --json")).stdout,
            )
            .unwrap();
            let Some(id) = answer["task"]["id"].as_str() else {
                assert_eq!(list_codes(&answer)[0], "NO_TASK");
                return done;
            };
            project.complete_task(
                id,
                &format!("w{worker}"),
                &[(answer["task"]["expected_outputs"][0].as_str().unwrap(), TEXT)],
            );
            project.run_ok("verify");
            done.push(id.to_owned());
        }
    };
    let done: Vec<String> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..16).map(|worker| scope.spawn(move || work(worker))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert_eq!((done.len(), done.iter().collect::<BTreeSet<_>>().len()), (32, 32));
    assert_eq!(project.run_ok("log")["events"].as_array().unwrap().len(), 32);
}

#[test]
fn reads_succeed_under_a_held_lock_and_writes_time_out_and_name_its_holder() {
    let project = post::create_reviewed();
    let lock = fs::File::open(project.path(".gatefold/local/lock")).unwrap();
    lock.lock().unwrap();
    assert_eq!(project.get_next(), "post/bees/approve");
    let refusal = project.run_refused("decide post/bees/approve yes", "PROJECT_LOCKED");
    assert!(
        refusal["message"].as_str().unwrap().starts_with("the project is locked by bob (process ")
    );
    drop(lock);
    project.run_ok("decide post/bees/approve yes");
}

#[test]
fn a_partial_last_line_is_ignored() {
    let project = post::create_reviewed();
    let whole = project.read(LEDGER);
    assert_eq!(
        project.write(LEDGER, whole.trim_end()).get_states("post/bees"),
        "done done ready waiting"
    );
    assert_eq!(
        project.write(LEDGER, &whole[..whole.len() - 40]).get_states("post/bees"),
        "done ready waiting waiting"
    );
    project.complete_review("bees", "pass").run_ok("verify");
}

#[test]
fn names_that_collide_on_some_systems_are_refused() {
    let project = TestProject::with_routes(&[("book", PARTS)]);
    let workspace =
        project.open_task("book/write", "ann", &[("parts/Intro.md", "a"), ("parts/intro.md", "b")]);
    if fs::read_dir(workspace.join("parts")).unwrap().count() == 2 {
        project.run_refused("complete book/write", "OUTPUT_OUTSIDE_CONTRACT");
        fs::remove_file(workspace.join("parts/Intro.md")).unwrap();
        project.open_task(
            "book/write",
            "ann",
            &[("parts/caf\u{e9}.md", "a"), ("parts/cafe\u{301}.md", "b")],
        );
        project.run_refused("complete book/write", "OUTPUT_OUTSIDE_CONTRACT");
        assert!(!project.path("parts").exists());
    }
}

#[test]
fn a_file_over_the_limit_is_refused_unread_and_survives_a_cancel() {
    let project = post::create_fresh();
    let workspace = project.open_task("post/bees/draft", "ann", &[]);
    fs::File::create(workspace.join(DRAFT)).unwrap().set_len(8 << 30).unwrap();
    assert!(
        project.capture_output("complete post/bees/draft").contains("exceeds the limit of 256 MiB")
    );
    project.run_ok("cancel post/bees/draft");
    assert_eq!(fs::read_dir(workspace.parent().unwrap()).unwrap().count(), 1);
    fs::File::create(project.path(BRIEF)).unwrap().set_len(8 << 30).unwrap();
    project.run_refused("next", "ARTIFACT_UNREADABLE");
}

#[cfg(unix)]
mod unix {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use crate::post::{self, BRIEF, DRAFT, TEXT};
    use crate::support::TestProject;

    #[test]
    fn no_symlink_lets_a_read_or_a_write_escape() {
        let (project, outside) = (post::create_reviewed(), TestProject::empty());
        outside.write("secret.md", TEXT);
        symlink(outside.root(), project.path("site")).unwrap();
        project.run_ok("decide post/bees/approve yes");
        project.run_json("advance", 1);
        assert!(!outside.path("bees.md").exists());

        let project = post::create_fresh();
        symlink(
            outside.path("secret.md"),
            project.open_task("post/bees/draft", "ann", &[]).join(DRAFT),
        )
        .unwrap();
        project.run_refused("complete post/bees/draft", "OUTPUT_OUTSIDE_CONTRACT");
        for target in [outside.path("secret.md"), "brief.md".into()] {
            fs::remove_file(project.path(BRIEF)).unwrap();
            symlink(target, project.path(BRIEF)).unwrap();
            project.run_refused("verify", "ARTIFACT_UNREADABLE");
        }
    }

    #[test]
    fn a_symlink_at_an_output_path_is_not_written_through() {
        let project = post::create_fresh();
        symlink("brief.md", project.path(DRAFT)).unwrap();
        project.open_task("post/bees/draft", "ann", &[(DRAFT, TEXT)]);
        project.run_refused("complete post/bees/draft", "OUTPUT_OUTSIDE_CONTRACT");
        assert!(project.read(BRIEF).starts_with("# Bees"));
    }

    #[test]
    fn permissions_survive_and_a_read_only_file_leaves_the_project_as_it_was() {
        let project = TestProject::with_routes(&[("book", super::PARTS)]);
        project.write("parts/a.md", "old").write("parts/b.md", "old");
        let set_mode = |mode| {
            fs::set_permissions(project.path("parts/b.md"), Permissions::from_mode(mode)).unwrap()
        };
        set_mode(0o444);
        project.open_task("book/write", "ann", &[("parts/a.md", "new"), ("parts/b.md", "new")]);
        project.run_json("complete book/write", 3);
        assert_eq!([project.read("parts/a.md"), project.read("parts/b.md")], ["old", "old"]);
        set_mode(0o750);
        project.run_ok("complete book/write");
        assert_eq!(
            fs::metadata(project.path("parts/b.md")).unwrap().permissions().mode() & 0o777,
            0o750
        );
    }

    #[test]
    fn copies_of_a_private_file_are_unreadable_by_other_users() {
        let project = post::create_fresh();
        project.complete_draft("bees", TEXT);
        let local = fs::metadata(project.path(".gatefold/local")).unwrap();
        assert_eq!(local.permissions().mode() & 0o007, 0);
    }

    #[test]
    fn a_closed_pipe_is_no_failure() {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let project = post::create_fresh();
        let output = project.create_command("status").stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));
    }
}
