//! Directories that spec-kit wrote, read as they are.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::TestProject;

#[test]
#[ignore = "needs GATEFOLD_SHARED"]
fn every_task_of_a_public_project_is_listed_and_its_ticked_tasks_are_adopted() {
    let data = PathBuf::from(std::env::var_os("GATEFOLD_SHARED").unwrap()).join("data");
    let facts: BTreeMap<String, Value> =
        serde_json::from_slice(&std::fs::read(data.join("spec-kit-facts.json")).unwrap()).unwrap();
    let project = TestProject::copy_of(&data.join("spec-kit-project"));
    project.run_ok("init --pack spec-kit");
    project.run("adopt --all");

    let (status, mut counts) = (project.run_ok("status --all"), BTreeMap::<_, [u64; 2]>::new());
    for subject in
        status["subjects"].as_array().unwrap().iter().filter(|subject| subject["route"] == "task")
    {
        let count = counts
            .entry(subject["subject"].as_str().unwrap().split('/').next().unwrap())
            .or_default();
        count[0] += 1;
        count[1] += u64::from(subject["phases"][0]["state"] == "done");
    }
    for (feature, fact) in &facts {
        let expected = ["task_count", "ticked_count"].map(|key| fact[key].as_u64().unwrap_or(0));
        assert_eq!(
            counts.get(feature.as_str()).copied().unwrap_or_default(),
            expected,
            "{feature}"
        );
    }
}
