//! One project on three machines.

#[cfg(unix)]
use serde_json::Value;

use super::{NOTE, RunHarness, VALID_WORK, list_ids};
#[cfg(unix)]
use crate::support::{TestProject, get_repository_root};

const INDEX: &str = r#"
[[phase]]
id = "list"
reads = ["note"]
writes = ["index"]
run = 'write(index, `${index.text}${name}${"\n"}`)'
seal = true
"#;

/// Runs the step called `name` of docs/ci/shards.yml in `checkout`, with the variables that GitHub sets.
#[cfg(unix)]
fn run_step(checkout: &TestProject, name: &str, variables: &[(&str, &str)]) -> bool {
    let text = std::fs::read_to_string(get_repository_root().join("docs/ci/shards.yml")).unwrap();
    let workflow: Value = serde_saphyr::from_str(&text).unwrap();
    let mut steps = workflow["jobs"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|job| job["steps"].as_array().unwrap());
    let script = steps.find(|step| step["name"] == name).unwrap()["run"].as_str().unwrap();
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_gatefold")).parent().unwrap();
    let mut shell = std::process::Command::new("bash");
    shell
        .args(["-e", "-c", script])
        .current_dir(checkout.root())
        .env_clear()
        .envs(variables.to_vec());
    shell.envs(
        workflow["env"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| (name, value.as_str().unwrap())),
    );
    shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    shell.output().unwrap().status.success()
}

#[cfg(unix)]
#[test]
fn the_workflow_merges_every_shard_even_one_that_gave_up_a_task() {
    let (harness, artifacts) =
        (RunHarness::with_notes(&["a", "b", "c", "d", "e", "f", "g"]), TestProject::empty());
    harness.set_agent(&format!("[ $name = c ] || {VALID_WORK}"), "");
    let clones =
        ["1", "2", "3", "merge"].map(|shard| (shard, harness.project.clone_repository("")));
    let (commit, directory) =
        (clones[0].1.read(".git/refs/heads/main"), artifacts.root().to_str().unwrap());
    let mut statuses = Vec::new();
    for (shard, clone) in &clones {
        let variables = [
            ("SHARD", *shard),
            ("SHARD_COUNT", "3"),
            ("RUNNER_TEMP", directory),
            ("GITHUB_SHA", commit.trim()),
            ("GITHUB_RUN_ID", "7"),
            ("GITHUB_RUN_ATTEMPT", "1"),
        ];
        let steps = if *shard == "merge" {
            &["Merge the shards"][..]
        } else {
            &["Run this shard", "Bundle the finished work"]
        };
        statuses.extend(steps.iter().map(|step| run_step(clone, step, &variables)));
    }
    assert_eq!(statuses.iter().filter(|is_success| !**is_success).count(), 1, "{statuses:?}");
    assert_eq!(harness.project.run_git("switch gatefold/run-7-1").run_ok("next --all")["legal"], 1);
    assert_eq!(harness.project.get_next(), "note/c/write");
}

#[test]
fn three_clones_merge_without_conflict_and_verify() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "库存"];
    let route = NOTE.replace("[artifacts]", "[artifacts]\nindex = { path = 'index.md' }") + INDEX;
    let harness = RunHarness::with_route(&route, &names);
    harness
        .project
        .write("index.md", "# Index\n")
        .write("gatefold/routes/once.toml", "[[phase]]\nid = 'think'\n");
    harness.set_agent(&format!("[ $phase = think ] || {VALID_WORK}"), "");

    let clones = [1, 2, 3].map(|index| (index, harness.project.clone_repository("")));
    let mut done = Vec::new();
    for (index, clone) in &clones {
        let report = clone
            .run_git(&format!("switch --create shard-{index}"))
            .run_ok(&format!("run --jobs 2 --shard {index}/3"));
        let own = list_ids(&report["completed"]);
        let notes = own.iter().filter(|id| id.ends_with("/write")).count();
        assert!(notes > 0 && report["after_merge"].as_array().unwrap().len() == notes, "{report}");
        done.extend(own.into_iter().map(String::from));
        assert!(harness.project.try_merge(clone));
    }
    done.sort();
    assert_eq!(
        done,
        Vec::from_iter(
            names.iter().map(|name| format!("note/{name}/write")).chain(["once/think".into()])
        )
    );
    harness.project.run_ok("verify");

    let report = harness.project.run_ok("run");
    assert_eq!((report["state"].as_str(), report["attempts"].as_u64()), (Some("done"), Some(0)));
    assert_eq!(harness.project.read("index.md").lines().count(), 13);
    harness.project.run_ok("verify");
}

#[test]
fn a_shard_keeps_its_subjects_when_others_are_added() {
    let shard = |names: &[&str]| {
        let harness = RunHarness::with_notes(names);
        let report = harness.set_agent(VALID_WORK, "").project.run_ok("run --shard 2/2");
        Vec::from_iter(
            list_ids(&report["completed"])
                .into_iter()
                .filter(|id| *id != "note/a/write")
                .map(String::from),
        )
    };
    let before = shard(&["b", "c", "d", "e", "f"]);
    assert!((1..5).contains(&before.len()));
    assert_eq!(before, shard(&["a", "b", "c", "d", "e", "f"]));
    for invalid in ["0/2", "3/2", "2"] {
        RunHarness::with_notes(&[]).project.run_json(&format!("run --shard {invalid}"), 2);
    }
}
