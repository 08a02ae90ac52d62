//! A project that was not written for these tests, under default settings.

use std::path::PathBuf;

use super::behaviours::finish_after;
use super::{ModelReply, ModelServer, Program, ProgramHarness, Request};
use crate::runner::list_ids;
use crate::runner::model_client::add_model;
use crate::support::{TestProject, copy_directory};

fn copy_example() -> TestProject {
    let project = TestProject::empty();
    let shared = PathBuf::from(std::env::var_os("GATEFOLD_SHARED").unwrap());
    copy_directory(&shared.join("example"), project.root());
    project
}

/// Returns the path and the content that the requested task needs.
fn create_output(request: &Request) -> (&'static str, String) {
    if request.get_task().ends_with("draft") {
        ("articles/tides/draft.md", "The sea rises twice daily. ".repeat(70))
    } else {
        ("articles/tides/review.json", r#"{"verdict": "pass"}"#.into())
    }
}

#[test]
#[ignore = "needs the agent programs, and the shared directory in GATEFOLD_SHARED"]
fn each_program_and_the_model_client_reach_the_decision() {
    let programs =
        [Program::Claude, Program::Codex, Program::Gemini, Program::OpenCode, Program::Pi];
    let mut reports = Vec::from(programs.map(|program| {
        let script = move |request: &Request| {
            let (path, content) = create_output(request);
            finish_after(request, program.call_write(path, &content))
        };
        ProgramHarness::new(program, &copy_example(), script).run("", 0)
    }));
    let server = ModelServer::start(|request| ModelReply::Say(create_output(request).1));
    let project = copy_example();
    add_model(&project, "default", &server, "");
    reports.push(project.run_ok("run"));
    for report in reports {
        assert_eq!(list_ids(&report["for_person"]), ["article/tides/approve"], "{report}");
        assert_eq!(report["attempts"], 2);
    }
}
