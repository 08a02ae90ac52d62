//! `lint`: every violation at once.

use crate::support::{TestProject, list_codes};

const ROUTE: &str = r#"
each = "posts/{name}/"
artifacts.brief.path = "posts/{name}/brief.md"
artifacts.draft.path = "posts/{name}/draft.md"
artifacts.meta = { path = "posts/{name}/meta.json", schema = "meta.json" }

[[phase]]
id = "brief"
writes = ["brief"]
gate = [{ code = "SHORT", check = "brief.words >= 3" }]

[[phase]]
id = "draft"
reads = ["brief"]
writes = ["draft", "meta"]
gate = [
  { code = "TODO", check = 'draft.find("TODO")' },
  { code = "UNTICKED", check = "draft.unticked", progress = true },
  { code = "TOOL", command = ["false"] },
]
"#;

fn create_project() -> TestProject {
    let project = TestProject::with_routes(&[("post", ROUTE)]);
    project
        .write("gatefold/schemas/meta.json", r#"{ "required": ["title"] }"#)
        .write("posts/a/brief.md", "Bees.\n")
        .write("posts/a/draft.md", "- [ ] One\n\nA TODO.\n")
        .write("posts/a/meta.json", "{}")
        .write("posts/b/brief.md", "All about wasps.\n");
    project
}

#[test]
fn every_phase_is_checked_and_missing_work_is_no_violation() {
    let project = create_project();
    insta::assert_snapshot!(project.capture_output("lint"));
    assert_eq!(list_codes(&project.run_ok("lint post/b")), [""; 0]);
    assert_eq!(list_codes(&project.run_json("lint post/*/brief", 1)), ["SHORT"]);
    assert!(project.run("lint --format github").stdout.contains("file=posts/a/draft.md,line=3"));
    assert!(project.run("lint --format sarif").stdout.contains(r#""ruleId":"SCHEMA_INVALID""#));
}

#[test]
fn no_finding_of_a_gate_is_left_out() {
    let project = create_project();
    project.write("posts/b/draft.md", "TODO\n".repeat(300));
    assert_eq!(list_codes(&project.run_json("lint post/b", 1)), ["TODO"; 300]);
}

#[test]
fn with_a_base_only_new_findings_count() {
    let project = create_project();
    project.run_git("init").commit_all();
    project.write("posts/a/draft.md", "A new line.\n\nA TODO.\n");
    project.run_ok("lint --base HEAD");
    project.write("posts/a/draft.md", "A TODO.\n\nAnother TODO.\n");
    assert_eq!(list_codes(&project.run_json("lint --base HEAD", 1)), ["TODO"]);
}

#[test]
fn the_open_tasks_of_a_feature_are_no_violation() {
    TestProject::from_sample("spec-kit")
        .write("specs/900-new/spec.md", "# New\n")
        .write("specs/900-new/tasks.md", "- [ ] T001 Begin\n")
        .run_ok("lint --pack spec-kit feature/900-new/test");
}

#[test]
fn a_finished_project_of_each_pack_has_no_error() {
    for pack in crate::support::list_pack_names() {
        let (sample, finished) = (TestProject::from_sample(&pack), TestProject::empty());
        let result =
            sample.run_ok(&format!("simulate --pack {pack} --out '{}'", finished.root().display()));
        assert_eq!(finished.run("lint").status == 0, result["state"] == "done", "{pack}");
    }
}

#[test]
fn a_gate_that_names_no_artifact_is_checked() {
    let gates = r#"gate = [
  { code = "NAME", check = 'name.starts_with("a")' },
  { code = "WORKER", check = 'phases.brief.worker == "ann"' },
"#;
    let project = create_project();
    project.replace("gatefold/routes/post.toml", "gate = [\n", gates);
    // `b` has no draft yet, and the draft of `a` waits for the brief that `WORKER` asks about.
    assert_eq!(list_codes(&project.run_json("lint post/b", 1)), ["NAME"]);
    assert_eq!(list_codes(&project.run_json("lint post/a/draft", 1)), ["SCHEMA_INVALID", "TODO"]);
}
