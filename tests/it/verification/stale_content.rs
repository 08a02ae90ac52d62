//! Answers, refusals and baselines that belong to other content.

use crate::post::{self, DRAFT, ROUTE};
use crate::support::TestProject;

#[test]
fn a_script_does_not_see_an_answer_for_other_content() {
    let project = post::create_reviewed();
    project.run_ok("decide post/bees/approve yes");
    let line = "eval post/bees/publish 'phases.approve.option ?? `none`'";
    assert_eq!(project.run_ok(line)["value"], "yes");
    assert_eq!(project.write(DRAFT, "Bees hum to show the way.").run_ok(line)["value"], "none");
}

fn create_in_place(evidence: &str) -> TestProject {
    let route = format!(
        r#"evidence = "{evidence}"
artifacts.notes.path = "notes.md"
[[phase]]
id = "edit"
in_place = true
writes = ["notes"]
gate = [
  {{ code = "SHORTENED", check = "notes.words >= before.notes.words" }},
  {{ code = "UNFINISHED", check = '!notes.text.contains("TODO")' }},
]"#
    );
    let project = TestProject::with_routes(&[("notes", &route)]);
    project.write("notes.md", "One two three TODO").run_ok("open notes/edit");
    project.write("notes.md", "One").run_refused("complete notes/edit", "SHORTENED");
    project
}

#[test]
fn refused_work_is_not_done_by_its_files() {
    let project = create_in_place("files");
    project.run_ok("cancel notes/edit");
    assert_eq!(project.clone_repository("").get_next(), "notes/edit");
}

#[test]
fn a_refresh_does_not_reset_a_before_gate() {
    let project = create_in_place("receipt");
    project.run_ok("open notes/edit --refresh");
    project.run_refused("complete notes/edit", "SHORTENED");
    project.write("notes.md", "One two three four").run_ok("complete notes/edit");
}

#[test]
fn a_change_in_a_large_glob_names_the_file() {
    let project = post::create_fresh();
    project.replace(
        ROUTE,
        "reads = [\"brief\"]\ncontext = [\"guides\"]",
        "reads = [\"brief\", \"guides\"]",
    );
    (0..300).for_each(|index| _ = project.write(&format!("guides/{index}.md"), "Guide."));
    let clone = project.complete_draft("bees", post::TEXT).clone_repository("");
    let finding =
        clone.write("guides/217.md", "Changed.").run_refused("verify", "CANDIDATE_MISMATCH");
    assert!(finding.to_string().contains("guides/217.md"), "{finding}");
}
