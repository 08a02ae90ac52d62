//! The pack's verdicts beside those of OpenSpec itself.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use super::corpus;
use crate::support::{TestProject, list_codes};

/// Whether the pack accepts each `route/subject`. A refusal must name a file, and no rule may err.
fn collect_verdicts(project: &TestProject) -> BTreeMap<String, bool> {
    let status = project.run_ok("status --pack openspec");
    let result = |subject: &Value| {
        let id = format_id(&subject["route"], &subject["subject"]);
        let mut accepted = true;
        for phase in subject["phases"].as_array().unwrap().iter().take(2) {
            assert!(!list_codes(phase).contains(&"GATE_ERROR"), "{id}: {phase}");
            let state = phase["state"].as_str().unwrap();
            let is_refusal = matches!(state, "ready" | "blocked");
            assert!(!is_refusal || phase["findings"][0]["path"].is_string(), "{id}: {phase}");
            accepted &= matches!(state, "done" | "skipped");
        }
        (id, accepted)
    };
    status["subjects"].as_array().unwrap().iter().map(result).collect()
}

fn format_id(route: &Value, subject: &Value) -> String {
    format!("{}/{}", route.as_str().unwrap(), subject.as_str().unwrap())
}

fn get_path_variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("set {name}")).into()
}

#[test]
#[ignore = "needs OpenSpec's executable in GATEFOLD_OPENSPEC"]
fn validator_agrees_on_damaged_changes_and_specs() {
    const CHANGES: usize = 3000;
    let project = TestProject::empty();
    corpus::write_corpus(project.root(), 1, CHANGES);
    let output = Command::new(get_path_variable("GATEFOLD_OPENSPEC"))
        .args(["validate", "--all", "--json"])
        .current_dir(project.root())
        .envs([("OPENSPEC_TELEMETRY", "0"), ("XDG_DATA_HOME", project.root().to_str().unwrap())])
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let items = report["items"].as_array().unwrap();

    let ours = collect_verdicts(&project);
    assert_eq!((ours.len(), items.len()), (2 * CHANGES, 2 * CHANGES));
    let accepted = ours.values().filter(|&&accepted| accepted).count();
    assert!((CHANGES / 2..3 * CHANGES / 2).contains(&accepted), "a lopsided corpus: {accepted}");
    let differs = |item: &&Value| item["valid"] != ours[&format_id(&item["type"], &item["id"])];
    let disputed: Vec<_> = items.iter().filter(differs).map(Value::to_string).collect();
    assert!(disputed.is_empty(), "{}", disputed.join("\n"));
}

/// Counts the boxes of invalid changes too, whose `apply` is never reached.
const COUNT: &str = r#"
each = "openspec/changes/{name}/"
artifacts.tasks = { path = "openspec/changes/{name}/tasks.md", optional = true }

[[phase]]
id = "count"
context = ["tasks"]
gate = [{ code = "COUNT", check = "[`${tasks.boxes.filter(|task| task.checked).len()} of ${tasks.boxes.len()}`]" }]
"#;

#[test]
#[ignore = "needs the shared directory in GATEFOLD_SHARED"]
fn recorded_verdicts_and_task_counts_of_a_real_project() {
    let data = get_path_variable("GATEFOLD_SHARED").join("data");
    let recorded = fs::read(data.join("openspec-verdicts.json")).unwrap();
    let recorded: Value = serde_json::from_slice(&recorded).unwrap();
    let project = TestProject::copy_of(&data.join("openspec-project"));

    let mut expected = BTreeMap::new();
    for (route, group) in [("change", "changes"), ("spec", "specs")] {
        for (name, result) in recorded[group].as_object().unwrap() {
            expected.insert(format!("{route}/{name}"), result["valid"].as_bool().unwrap());
        }
    }
    assert_eq!(expected.len(), 58);
    assert_eq!(collect_verdicts(&project), expected);

    project.run_ok("init --pack openspec");
    project.write("gatefold/routes/count.toml", COUNT);
    for (name, result) in recorded["changes"].as_object().unwrap() {
        let (done, total) = (&result["tasks_done"], &result["tasks_total"]);
        let counted = project.run_ok(&format!("status count/{name}"));
        let message = &counted["subjects"][0]["phases"][0]["findings"][0]["message"];
        assert_eq!(message, &format!("{done} of {total}"), "{name}");
        let is_applied = result["valid"] == true && done == total && *total != 0;
        let states = project.get_states(&format!("change/{name}"));
        assert_eq!(states.split(' ').nth(4) == Some("done"), is_applied, "{name}: {states}");
    }
}
