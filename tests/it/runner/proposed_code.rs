//! A gate's command checks the proposed code, and never the project's old copy.
#![cfg(target_os = "linux")]

use std::os::unix::fs::symlink;

use super::RunHarness;

fn create_harness(phase_keys: &str, script: &str) -> RunHarness {
    let route = format!(
        "artifacts.code = {{ path = 'calc/*', editable = true }}
        [[phase]]
        id = 'write'
        writes = ['code']
        {phase_keys}
        gate = [{{ code = 'FAILS', command = ['sh', '-c', '{script}'] }}]"
    );
    let harness = RunHarness::with_route(&route, &[]);
    harness.project.write("calc/add", "good\n").write(".gitignore", "node_modules/\n.venv/\n");
    // Unconfined, the command could read the project's copy.
    let agent = "[ $n = 1 ] && echo broken > calc/add || echo good again > calc/add";
    harness.set_agent(agent, "[sandbox]\ncommands = false");
    harness
}

fn assert_first_attempt_is_refused(harness: &RunHarness, options: &str) {
    harness.project.commit_all();
    assert_eq!(harness.project.run_ok(&format!("run {options}"))["attempts"], 2);
    assert_eq!(harness.project.read("calc/add"), "good again\n");
}

#[test]
fn a_tool_that_searches_upwards_for_its_manifest_stays_in_the_temporary_directory() {
    let harness =
        create_harness("", "until [ -f package.json ]; do cd ..; done; grep good calc/add");
    harness.project.write("package.json", "{}");
    assert_first_attempt_is_refused(&harness, "");
}

#[test]
fn a_workspace_package_and_an_editable_install_refer_to_the_proposed_code() {
    let pointer = ".venv/lib/python3.14/site-packages/calc.pth";
    for (phase_keys, options) in [("", ""), ("in_place = true", "--worktrees")] {
        for directory in ["node_modules/@team/calc".into(), format!("$(cat {pointer})")] {
            let harness = create_harness(phase_keys, &format!("grep good {directory}/add"));
            let project = &harness.project;
            project.write(pointer, format!("{}\n", project.path("calc").display()));
            project.write("node_modules/@team/other/index.js", "");
            symlink("../../calc", project.path("node_modules/@team/calc")).unwrap();
            assert_first_attempt_is_refused(&harness, options);
        }
    }
}
