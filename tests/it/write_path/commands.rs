//! A command phase holds a lease while it runs, and is authorized again when it ends.

use std::process::{Child, Stdio};

use serde_json::Value;

use crate::support::{TestProject, list_codes, wait_until};

/// The command logs its start, and then waits until the file `finish` exists.
const ROUTE: &str = r#"
    artifacts.draft.path = "draft.md"
    [[phase]]
    id = "draft"
    writes = ["draft"]
    [[phase]]
    id = "ship"
    reads = ["draft"]
    command = ["sh", "-c", "echo $$ >> starts; until test -e finish; do sleep 0.02; done"]
    timeout = 60
    skip = "true"
    seal = true
"#;

fn spawn_advance(project: &TestProject) -> Child {
    project.create_command("advance --json").stdout(Stdio::piped()).spawn().unwrap()
}

fn start_command() -> (TestProject, Child) {
    let project = TestProject::with_routes(&[("r", ROUTE)]);
    project.write("starts", "").complete_task("r/draft", "ann", &[("draft.md", "Text.")]);
    let child = spawn_advance(&project);
    wait_until(|| project.read("starts").ends_with('\n'));
    (project, child)
}

fn finish_command(project: &TestProject, child: Child) -> Value {
    project.write("finish", "");
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn a_running_command_is_held_against_everyone() {
    let (project, child) = start_command();
    assert_eq!(project.run_ok("next")["held"][0]["stage"], "running");
    assert_eq!(list_codes(&project.run_ok("advance")), ["TASK_HELD"]);
    for line in ["advance r/ship", "skip r/ship --reason no", "cancel r/ship"] {
        project.run_refused(line, "TASK_HELD");
    }
    assert_eq!(finish_command(&project, child)["completed"][0]["id"], "r/ship");
    assert_eq!(project.read("starts").lines().count(), 1);
}

#[test]
fn a_change_while_the_command_runs_discards_its_result() {
    let changes: [fn(&TestProject); 3] = [
        |project| _ = project.run_ok("reopen r/draft"),
        |project| _ = project.write("draft.md", "Other text."),
        |project| _ = project.replace("gatefold/routes/r.toml", "0.02", "0.03"),
    ];
    for change in changes {
        let (project, child) = start_command();
        change(&project);
        assert!(list_codes(&finish_command(&project, child)).contains(&"REVISION_CONFLICT"));
        assert!(!project.get_states("r").ends_with("done"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn after_a_crash_the_lease_is_free_and_the_orphaned_command_is_terminated() {
    let (project, mut child) = start_command();
    let orphan = format!("/proc/{}/cmdline", project.read("starts").trim());
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(project.get_next(), "r/ship");

    let child = spawn_advance(&project);
    wait_until(|| project.read("starts").lines().count() == 2);
    wait_until(|| !std::fs::read(&orphan).is_ok_and(|argv| !argv.is_empty()));
    assert_eq!(finish_command(&project, child)["completed"][0]["id"], "r/ship");
}

#[test]
fn a_gate_of_a_command_sees_the_output_from_before_it_ran() {
    let route = r#"
        artifacts.log.path = "log.md"
        [[phase]]
        id = "append"
        writes = ["log"]
        command = ["sh", "-c", "echo more >> log.md"]
        gate = [{ code = "NOT_LONGER", check = "log.words > before.log.words" }]
    "#;
    let project = TestProject::with_routes(&[("r", route)]);
    assert_eq!(
        project.write("log.md", "Start.\n").run_ok("advance")["completed"][0]["state"],
        "done"
    );
}
