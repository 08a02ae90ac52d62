//! The timeout, Ctrl-C and a crash.
#![cfg(target_os = "linux")]

use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::{RunHarness, VALID_WORK, list_error_codes, list_ids};
use crate::support::{TestProject, wait_until};

/// A child, an orphan in a session of its own, and one that also drops its environment.
const PROCESS_TREE: &str = r#"sleep 120 & echo $! > "$OUT/child"
    (setsid sleep 120 & echo $! > "$OUT/orphan")
    env -i "$(command -v setsid)" "$(command -v sleep)" 120 & echo $! > "$OUT/stranger""#;

fn assert_all_end(harness: &RunHarness, names: &[&str]) {
    wait_until(|| names.iter().all(|name| harness.out.has_process_ended(name)));
}

/// A run whose agent has written half of its work and hangs.
fn start_hanging_run() -> (RunHarness, Child) {
    let harness = RunHarness::with_notes(&["a", "b", "c"]);
    let hang = format!("echo half of > out/b.md\n{PROCESS_TREE}\ntouch \"$OUT/ready\"; wait");
    harness.set_agent(
        &format!("if [ $name.$n = b.1 ]; then {hang}; else echo one two three >> out/$name.md; fi"),
        "",
    );
    let run = harness.project.create_command("run --json").stdout(Stdio::piped()).spawn().unwrap();
    wait_until(|| harness.out.path("ready").exists());
    (harness, run)
}

fn assert_resumes(harness: &RunHarness) {
    assert_eq!(
        list_ids(&harness.project.run_ok("run")["completed"]),
        ["note/b/write", "note/c/write"]
    );
    assert_eq!(harness.project.read("out/b.md"), "half of\none two three\n");
    assert_all_end(harness, &["child", "orphan"]);
    harness.project.run_ok("verify");
}

#[test]
fn the_timeout_kills_the_process_tree_and_the_run_continues() {
    let harness = RunHarness::with_notes(&["a"]);
    harness.set_agent(
        &format!("{VALID_WORK}; trap '' TERM\n{PROCESS_TREE}\nwait"),
        "timeout = 3\nattempts = 1",
    );
    assert_eq!(list_error_codes(&harness.project.run_json("run", 1)), ["FRAMEWORK_TIMEOUT"]);
    assert_all_end(&harness, &["child", "orphan", "stranger"]);
    assert!(!harness.project.path("out/a.md").exists());
}

#[test]
fn processes_that_an_agent_leaves_running_are_killed() {
    let harness = RunHarness::with_notes(&["a"]);
    let process_tree = PROCESS_TREE.rsplit_once('\n').unwrap().0;
    harness.set_agent(&format!("{process_tree}\n{VALID_WORK}"), "").project.run_ok("run");
    assert_all_end(&harness, &["child", "orphan"]);
}

#[test]
fn ctrl_c_ends_the_agents_and_the_next_run_resumes() {
    let (harness, run) = start_hanging_run();
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    let output = run.wait_with_output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), report["state"].as_str()), (Some(1), Some("interrupted")));
    assert_all_end(&harness, &["child", "orphan", "stranger"]);
    assert_eq!(harness.project.get_next(), "note/b/write");
    assert_resumes(&harness);
}

#[test]
fn a_crash_ends_the_agent_and_what_it_detached() {
    let (harness, mut run) = start_hanging_run();
    run.kill().unwrap();
    run.wait().unwrap();
    assert_all_end(&harness, &["child", "orphan"]);
    assert_eq!(harness.project.run_ok("next")["held"][0]["command"], "gatefold run");
    assert_resumes(&harness);
    // With its parent gone, nothing links this one to the run.
    let stranger = Pid::from_raw(harness.out.read("stranger").trim().parse().unwrap()).unwrap();
    kill_process(stranger, Signal::KILL).unwrap();
}

#[test]
fn ctrl_c_ends_the_command_that_advance_started() {
    let route = "[[phase]]\nid = 'test'\ncommand = ['sh', '-c', 'echo $$ > pid.new; mv pid.new pid; exec sleep 60']";
    let project = TestProject::with_routes(&[("job", route)]);
    let advance = project.create_command("advance").stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| project.path("pid").exists());
    kill_process(Pid::from_child(&advance), Signal::INT).unwrap();
    assert_eq!(advance.wait_with_output().unwrap().status.code(), Some(1));
    wait_until(|| project.has_process_ended("pid"));
    assert_eq!(project.get_next(), "job/test");
}

fn create_in_place_route() -> String {
    super::NOTE.replace("prompt =", "in_place = true\nprompt =")
}

#[test]
fn a_change_of_unknown_origin_after_a_crash_is_left_to_a_person() {
    let harness = RunHarness::with_route(&create_in_place_route(), &["a"]);
    let script = r#"[ $n != 1 ] || { touch "$OUT/ready"; sleep 120; }; mkdir -p out"#;
    harness.set_agent(&format!("{script}; {VALID_WORK}"), "");
    let mut run = harness.project.create_command("run --json").spawn().unwrap();
    wait_until(|| harness.out.path("ready").exists());
    run.kill().unwrap();
    run.wait().unwrap();
    harness.project.write("NOTES.md", "Mine.\n");
    let report = harness.project.run_json("run", 1);
    assert_eq!(list_error_codes(&report), ["OUTPUT_OUTSIDE_CONTRACT"]);
    assert_eq!(report["attempts"], 0);
    harness.project.run_ok("cancel note/a/write --as agent:note/a/write");
    assert_eq!(harness.project.run_ok("run")["state"], "done");
    assert_eq!(harness.project.read("NOTES.md"), "Mine.\n");
}

#[test]
fn what_an_agent_is_told_to_undo_can_be_restored() {
    let harness = RunHarness::with_route(&create_in_place_route(), &["a"]);
    let script = "[ $n = 1 ] && echo Kept. > NOTES.md || rm NOTES.md; mkdir -p out";
    harness.set_agent(&format!("{script}; {VALID_WORK}"), "").project.run_ok("run");
    harness.project.run_ok("restore NOTES.md");
    assert_eq!(harness.project.read("NOTES.md"), "Kept.\n");
}

#[test]
fn a_phase_that_moves_into_the_project_starts_again_and_keeps_the_old_work() {
    let (harness, mut run) = start_hanging_run();
    run.kill().unwrap();
    run.wait().unwrap();
    harness.project.write("gatefold/routes/note.toml", create_in_place_route());
    assert_eq!(harness.project.run_ok("run")["attempts"], 2);
    let versions = harness.project.run_ok("restore out/b.md --list").to_string();
    assert!(versions.contains("set-aside"), "{versions}");
}
