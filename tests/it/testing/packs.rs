//! Every built-in pack, tested from the binary alone.

use crate::support::{TestProject, list_pack_names};

#[test]
fn every_pack_passes_its_scenarios_covers_its_gates_and_notices_tampering() {
    let directory = TestProject::empty();
    let failure = |pack: &String| {
        let run = directory.run(&format!("test --pack {} --require-coverage --mutate", pack));
        (run.status != 0).then(|| format!("{}:\n{}{}", pack, run.stdout, run.stderr))
    };
    let failures: Vec<String> = list_pack_names().iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(super::read_all_files(directory.root()).is_empty());
}

#[test]
fn a_pack_brings_its_scenarios_and_sample_into_a_project() {
    let project = TestProject::empty();
    project.run_ok("init --pack two-phase");
    let (own, built_in) = (project.run_ok("test"), project.run_ok("test --pack two-phase"));
    assert!(own["passed"].as_u64() > Some(0));
    assert_eq!((&own["passed"], &own["gates_covered"]), (&built_in["passed"], &built_in["gates"]));
    // The sample is no part of the project's own work.
    assert_eq!(project.run_ok("status")["subjects"], serde_json::json!([]));
}
