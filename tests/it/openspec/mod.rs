//! The `openspec` pack, through the binary. Its gates have scenarios of their own in tests/packs.

mod agreement;
mod corpus;

use std::fs;

use serde_json::Value;

use crate::support::{TestProject, list_codes};

const PROPOSAL: &str = "openspec/changes/new/proposal.md";
const DELTA: &str = "openspec/changes/new/specs/fines/spec.md";
const DESIGN: &str = "openspec/changes/new/design.md";
const TASKS: &str = "openspec/changes/new/tasks.md";
const METADATA: &str = "openspec/changes/new/.openspec.yaml";
const ADDED: &str = "## ADDED Requirements\n### Requirement: Fine\nThe desk SHALL charge.\n\
                     #### Scenario: Late\n- **THEN** a fine is owed\n";

/// The sample, with the pack installed and the directory of one more change, `new`.
fn create_project() -> TestProject {
    let project = TestProject::from_sample("openspec");
    project.run_ok("init --pack openspec");
    fs::create_dir(project.path("openspec/changes/new")).unwrap();
    project
}

fn create_planned_change(tasks: &str) -> TestProject {
    let project = create_project();
    project.write(PROPOSAL, "Tools come back late.").write(DELTA, ADDED).write(TASKS, tasks);
    project
}

fn get_phase(project: &TestProject, index: usize) -> Value {
    project.run_ok("status change/new")["subjects"][0]["phases"][index].clone()
}

#[test]
fn the_sample_shows_each_change_with_file_and_line() {
    insta::assert_snapshot!(TestProject::from_sample("openspec").capture_output("status --pack openspec"), @r"
    change  3 subjects: 2 ready, 1 done
                        proposal  specs  design   tasks    apply    test
      add-reservations  done      done   done     done     ready    waiting
      extend-loans      done      ready  waiting  waiting  waiting  waiting
      tidy-due-dates    done      done   skipped  done     done     skipped

      TASKS_OPEN [change/add-reservations/apply] openspec/changes/add-reservations/tasks.md:4: 1 of 3 tasks are ticked
        fix: do each open task, then change its box to `[x]`
      SPEC_MISMATCH [change/extend-loans/specs] openspec/changes/extend-loans/specs/loans/spec.md:3: requirement `Loan period` drops the scenario `Due on a closed day`
        fix: a modified requirement replaces the whole block: copy what is missing from openspec/specs/loans/spec.md:9

    spec  2 subjects: 2 done
                     valid
      loans          done
      members/cards  done
    [exit 0]
    ");
}

#[test]
fn a_proposal_that_says_nothing_is_not_done() {
    let project = create_planned_change("- [x] a");
    let template = project.read("gatefold/rules/templates/proposal.md");
    for (text, reason) in [
        ("", "is empty"),
        (" \n", "white space"),
        ("<!-- later -->", "comments"),
        (&template, "untouched template"),
    ] {
        project.write(PROPOSAL, text);
        let finding = &get_phase(&project, 0)["findings"][0];
        assert_eq!(finding["code"], "ARTIFACT_EMPTY");
        assert!(finding["message"].as_str().unwrap().contains(reason), "{finding}");
    }
}

#[test]
fn tasks_written_before_any_spec_do_not_count() {
    let project = create_project();
    project.write(PROPOSAL, "Tools come back late.").write(TASKS, "- [x] a");
    assert_eq!(project.get_states("change/new"), "done ready waiting waiting waiting waiting");
    assert_eq!(list_codes(&get_phase(&project, 1)), ["ARTIFACT_MISSING"]);
}

#[test]
fn every_kind_of_box_counts_except_in_code() {
    let project =
        create_planned_change("- [x] a\n1. [ ] b\n+ [ ] c\n  - [ ] d\n```\n- [ ] e\n```\n");
    assert_eq!(get_phase(&project, 4)["findings"][0]["message"], "1 of 4 tasks are ticked");
    for open in ["- [~] b", "- [] b", "-[ ] b", "        - [ ] b", "```\n- [ ] b", "- ［ ］ b"] {
        project.write(TASKS, format!("- [X] a\n- [a](link)\n{open}\n"));
        assert_eq!(
            get_phase(&project, 4)["findings"][0]["message"],
            "1 of 2 tasks are ticked",
            "{open}"
        );
    }
    project.write(TASKS, "- all done\n");
    assert_eq!(project.get_states("change/new"), "done done skipped ready waiting waiting");
}

#[test]
fn files_saved_on_windows_under_any_name_give_the_same_result() {
    let project = create_project();
    for (file, text) in
        [("proposal.md", "## Why\n丢了"), ("specs/库存/spec.md", ADDED), ("tasks.md", "- [x] a\n")]
    {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        project.write(&format!("openspec/changes/库存盘点/{file}"), saved);
    }
    assert_eq!(project.get_states("change/库存盘点"), "done done skipped done done skipped");
}

#[test]
fn broken_metadata_matters_only_when_it_skips_the_specs() {
    let project = create_planned_change("- [x] a");
    project.write(METADATA, "schema: [\n").write("openspec/config.yaml", "rules: [\n");
    project.write("openspec/changes/new/specs/fines/form.png", b"\x89PNG\0");
    assert_eq!(project.get_states("change/new"), "done done skipped done done skipped");
    project.write(METADATA, "schema: [\nskip_specs: true\n");
    assert_eq!(list_codes(&get_phase(&project, 1)), ["SKIP_SPECS_INVALID"]);
}

#[test]
fn an_edited_proposal_reopens_what_was_built_on_it() {
    let project = create_planned_change("- [ ] a");
    project.write(DESIGN, "One table.");
    project.run_ok("adopt change/new/design");
    project.run_ok("adopt change/new/tasks");
    project.write(PROPOSAL, "Tools come back broken.");
    assert_eq!(project.get_states("change/new"), "done done stale waiting waiting waiting");
    assert_eq!(get_phase(&project, 2)["findings"][0]["path"], PROPOSAL);
    project.complete_task("change/new/design", "ann", &[]);
    assert_eq!(project.get_states("change/new"), "done done done done ready waiting");
}

#[test]
fn a_change_goes_from_nothing_to_the_archive() {
    let project = create_project();
    project
        .write("gatefold.toml", "[settings]\ntest_command = ['grep', '-q', 'fine', 'desk.txt']\n");
    project.write("desk.txt", "lend\n").write("fixtures/latin.txt", b"caf\xe9");
    project.complete_task("change/new/proposal", "ann", &[(PROPOSAL, "Tools come back late.")]);

    let workspace = project.open_task("change/new/specs", "ann", &[(DELTA, "Charge a fine.")]);
    assert!(workspace.join("openspec/specs/members/cards/spec.md").exists());
    project.run_refused("complete change/new/specs", "DELTA_INVALID");
    assert!(!project.path(DELTA).exists());
    project.complete_task("change/new/specs", "ann", &[(DELTA, ADDED)]);
    project.complete_task("change/new/tasks", "ann", &[(TASKS, "- [ ] Charge\n- [ ] Test\n")]);

    project.run_ok("open change/new/apply");
    project.run_refused("complete change/new/apply", "TASKS_OPEN");
    project.write(TASKS, "- [x] Charge\n").run_refused("complete change/new/apply", "TASK_DROPPED");
    project.write("desk.txt", "lend\nfee\n").write(TASKS, "- [x] Charge\n- [x] Test\n");
    project.run_ok("complete change/new/apply");
    assert_eq!(project.run("advance").status, 1);
    assert_eq!(project.get_states("change/new"), "done done skipped done stale waiting");
    project.complete_task("change/new/apply", "ann", &[("desk.txt", "lend\nfine\n")]);
    project.run_ok("advance");
    assert_eq!(project.get_states("change/new"), "done done skipped done done done");
    project.write("desk.txt", "lend\n");
    assert_eq!(project.get_states("change/new"), "done done skipped done done stale");

    let archived = project.path("openspec/changes/archive/new");
    fs::rename(project.path("openspec/changes/new"), archived).unwrap();
    project.write("desk.txt", "lend\nfine\n");
    project.run_ok("verify");
}
