//! A run commits under the current rules, and its agents cannot commit at all.

use serde_json::{Value, json};

use super::{RunHarness, VALID_WORK, list_error_codes, list_files_containing, list_ids};
use crate::agents::client::{Client, Handshake};
use crate::post;
use crate::support::wait_until;

const IN_PLACE: &str = r#"
    artifacts.spec.path = "spec.md"
    artifacts.source = { path = "src/**", optional = true, editable = true }
    [[phase]]
    id = "code"
    in_place = true
    reads = ["spec"]
    writes = ["source"]
"#;
const SECRET: &str = "eu-north-17";

fn create_code_project(route: &str) -> RunHarness {
    let harness = RunHarness::with_route(route, &[]);
    harness
        .project
        .write("spec.md", "Spec.\n")
        .write("src/conf.py", format!("region = '{SECRET}'\n"));
    harness
}

fn run_with_secret(harness: &RunHarness, line: &str) -> Value {
    let output = harness
        .project
        .create_command(&format!("{line} --json"))
        .env("REGION", SECRET)
        .output()
        .unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_rule_that_is_tightened_during_a_run_applies_to_work_that_is_under_way() {
    let harness = RunHarness::with_notes(&["a"]);
    harness.set_agent(
        &format!(
            r#"touch "$OUT/started"; until test -e "$OUT/go"; do sleep 0.02; done; {VALID_WORK}"#
        ),
        "",
    );
    let child = harness
        .project
        .create_command("run --json")
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(|| harness.out.path("started").exists());
    harness.project.replace("gatefold/routes/note.toml", ">= 3", ">= 30");
    harness.out.write("go", "");
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(1));
    assert!(!harness.project.path("out/a.md").exists());
}

#[test]
fn an_unconfined_agent_that_weakens_the_rules_stops_the_run() {
    let harness = RunHarness::with_notes(&["a", "b"]);
    let weaken = r#"test "$name" = a && sed -i.old 's/>= 3/>= 1/' "$PROJECT/gatefold/routes/note.toml"
        echo one > "out/$name.md""#;
    let report = harness.set_agent(weaken, "confine = false").project.run_json("run", 1);
    assert!(list_error_codes(&report).contains(&"RULES_CHANGED"), "{report}");
    assert_eq!(list_ids(&report["completed"]), [""; 0]);
}

#[test]
fn an_agent_in_place_cannot_have_its_edit_of_an_input_accepted_by_a_retry() {
    let harness = create_code_project(IN_PLACE);
    harness.set_agent("test $n = 1 && echo Easier. > spec.md; true", "");
    assert!(
        list_error_codes(&harness.project.run_json("run", 1)).contains(&"OUTPUT_OUTSIDE_CONTRACT")
    );
    harness.project.run_ok("restore spec.md");
    assert_eq!(harness.project.read("spec.md"), "Spec.\n");
    harness.project.run_ok("run");
}

#[test]
fn text_that_already_contains_a_secret_is_left_alone() {
    for route in [IN_PLACE, &IN_PLACE.replace("in_place = true", "")] {
        let harness = create_code_project(route);
        harness.set_agent("echo '# touched' >> src/conf.py", "env = ['REGION']");
        assert_eq!(run_with_secret(&harness, "run")["state"], "done");
        assert_eq!(
            harness.project.read("src/conf.py"),
            format!("region = '{SECRET}'\n# touched\n")
        );
    }
}

#[test]
fn work_in_place_that_adds_a_secret_is_refused_until_it_is_removed() {
    let harness = create_code_project(IN_PLACE);
    harness.project.write("src/conf.py", "");
    harness.set_agent(r#"test $n = 1 && echo "$REGION" > src/key.txt; true"#, "env = ['REGION']");
    assert_eq!(list_error_codes(&run_with_secret(&harness, "run")), ["SECRET_LEAKED"]);
    assert_eq!(
        list_files_containing(harness.project.root(), SECRET),
        [harness.project.path("src/key.txt")]
    );
    let refusal = run_with_secret(&harness, "complete note/code --as agent:note/code");
    assert_eq!(list_error_codes(&refusal), ["SECRET_LEAKED"]);
    harness.project.run_ok("cancel note/code --as agent:note/code");
    assert_eq!(list_error_codes(&run_with_secret(&harness, "run")), ["SECRET_LEAKED"]);

    std::fs::remove_file(harness.project.path("src/key.txt")).unwrap();
    assert_eq!(run_with_secret(&harness, "run")["state"], "done");
}

#[test]
fn an_agent_of_a_run_cannot_write_over_mcp() {
    let project = post::create_fresh();
    project.open_task("post/bees/draft", "ann", &[(post::DRAFT, post::TEXT)]);
    let mut command = project.create_command("mcp");
    command.env("GATEFOLD_RUN", "record");
    let mut client = Client::start(command, Handshake::Initialize);
    for tool in ["complete", "cancel", "open", "advance"] {
        client.call_refused(tool, json!({ "task": "post/bees/draft" }), "NOT_ALLOWED");
    }
}

#[test]
fn cancelling_the_task_of_a_killed_run_snapshots_no_secret() {
    let harness = RunHarness::with_notes(&["a"]);
    harness.set_agent(r#"echo "in $REGION now" > out/a.md; kill -9 $PPID"#, "env = ['REGION']");
    harness.project.create_command("run").env("REGION", SECRET).output().unwrap();
    let cancelled = run_with_secret(&harness, "cancel note/a/write --as agent:note/a/write");
    assert_eq!(cancelled["set_aside"], json!(["out/a.md"]));
    assert!(list_files_containing(harness.project.root(), SECRET).is_empty());
}
