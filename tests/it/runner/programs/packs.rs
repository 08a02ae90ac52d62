//! The packs that rely on tool lists and sessions, with the real pi.

use serde_json::{Value, json};

use super::{KEY, Program, ProgramHarness};
use crate::runner::capabilities::{create_chapter_project, read_fixture};
use crate::runner::server::{ModelReply, Request};
use crate::runner::{NOTE, RunHarness, list_error_codes, list_ids};
use crate::support::TestProject;

fn start_pi(
    project: &TestProject,
    keys: &str,
    script: impl Fn(&Request) -> ModelReply + Send + Sync + 'static,
) -> ProgramHarness {
    let harness = ProgramHarness::new(Program::Pi, project, script);
    harness.add_agent_keys(keys);
    harness
}

fn assert_no_candidate(project: &TestProject) {
    assert!(!project.path("drafts/1/draft.md").exists());
    assert!(!project.path("drafts/1/candidate.json").exists());
}

fn read_people(text: &str) -> ModelReply {
    ModelReply::Call(text.into(), "read", json!({ "path": "notes/people.md" }))
}

/// Chapter 1, explored already.
fn create_explored_project() -> TestProject {
    let project = create_chapter_project();
    project.complete_task(
        "chapter/1/explore",
        "ann",
        &[("drafts/1/manifest.json", &read_fixture(1, "manifest.json"))],
    );
    project
}

#[test]
#[ignore = "needs the agent programs"]
fn a_chapter_goes_through_both_phases() {
    let project = create_chapter_project();

    let pi = start_pi(&project, "", |request| match request.get_task().as_str() {
        "chapter/1/explore" if !request.follows_a_tool() => read_people("Let me look around."),
        "chapter/1/explore" => {
            let calls = json!([{ "tool": "section", "path": "notes/people.md", "title": "Tomas" }]);
            ModelReply::Say(
                json!({ "schema": "writer-exploration-manifest-v1", "calls": calls }).to_string(),
            )
        }
        _ if request.contains_text("More weather.") => {
            ModelReply::Say(read_fixture(1, "draft.md") + "\nIt began to rain.")
        }
        _ => ModelReply::Say(read_fixture(1, "draft.md")),
    });
    assert_eq!(list_ids(&pi.run("", 0)["for_person"]), ["chapter/1/accept"]);
    assert_eq!(pi.project.read("drafts/1/draft.md"), read_fixture(1, "draft.md"));

    let [_, exploring] = &pi.server.list_requests("explore")[..] else { panic!("two turns") };
    assert_eq!(exploring.list_tools(), ["read", "grep", "find", "ls"]);
    assert_eq!(exploring.authorization, format!("Bearer {KEY}"));
    let [writing] = &pi.server.list_requests("generate")[..] else { panic!("one turn") };
    assert_eq!((writing.body.get("tools"), writing.list_roles()), (None, vec!["system", "user"]));
    assert!(
        writing.contains_text("numb since the winter") && writing.contains_text("from 85 to 125")
    );
    for explorers_alone in
        ["Counts things when she is afraid", "Let me look around", "Gather what a writer"]
    {
        assert!(
            exploring.contains_text(explorers_alone) && !writing.contains_text(explorers_alone),
            "{explorers_alone}"
        );
    }
    assert!(
        !writing.contains_text("cannot hide his weakness")
            && !writing.contains_text("gives Ines the pole")
    );

    pi.project.run_ok("decide chapter/1/accept rewrite --note 'More weather.'");
    pi.run("", 0);
    let rewriting = &pi.server.list_requests("generate")[1];
    assert_eq!(
        (rewriting.body.get("tools"), rewriting.list_roles()),
        (None, vec!["system", "user", "assistant", "user"])
    );
    let candidate: Value =
        serde_json::from_str(&pi.project.read("drafts/1/candidate.json")).unwrap();
    assert_eq!(
        (&candidate["version"], &candidate["writer"]),
        (&json!(2), &json!("session:writer-gen-1"))
    );
    let raw =
        |key: &str| pi.project.read(&format!("{}/stdout.txt", candidate[key].as_str().unwrap()));
    assert!(
        raw("writer_raw_ref").contains("It began to rain.")
            && !raw("writer_raw_ref").contains("message_update")
    );
    assert!(raw("exploration_ref").contains("tool_execution_end"));
    pi.project.run_ok("verify");
}

#[test]
#[ignore = "needs the agent programs"]
fn a_repeated_outline_phrase_is_refused_and_then_fixed() {
    let pi = start_pi(&create_explored_project(), "", |request| {
        match request.contains_text("is the outline's own wording") {
            false => {
                ModelReply::Say(read_fixture(1, "draft.md") + "\nTomas cannot hide his weakness.")
            }
            true => ModelReply::Say(read_fixture(1, "draft.md")),
        }
    });
    assert_eq!(pi.run("", 0)["attempts"], 2);
    assert_eq!(pi.project.read("drafts/1/draft.md"), read_fixture(1, "draft.md"));
}

#[test]
#[ignore = "needs the agent programs"]
fn text_split_over_turns_leaves_a_fragment_that_is_refused() {
    let project = create_chapter_project();
    project.replace("outlines/1.md", "words: 100", "words: 3000");
    project.complete_task(
        "chapter/1/explore",
        "ann",
        &[("drafts/1/manifest.json", &read_fixture(1, "manifest.json"))],
    );
    let pi = start_pi(&project, "attempts = 1", |request| match request.follows_a_tool() {
        false => read_people(&read_fixture(1, "draft.md").repeat(20)),
        true => ModelReply::Say("天黑了".repeat(303)),
    });
    let report = pi.run("", 1);
    assert_eq!(
        list_error_codes(&report),
        ["CANDIDATE_LENGTH_OUT_OF_RANGE", "HARD_EVENT_MISSING", "DRAFT_INCOMPLETE"]
    );
    assert!(report.to_string().contains("has 909 words"));
    assert_no_candidate(&pi.project);
}

#[test]
#[ignore = "needs the agent programs"]
fn a_hang_on_a_tool_call_times_out_and_does_not_corrupt_the_session() {
    let hanging = start_pi(&create_explored_project(), "attempts = 1\ntimeout = 15", |_| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        read_people("")
    });
    assert_eq!(list_error_codes(&hanging.run("", 1)), ["FRAMEWORK_TIMEOUT"]);
    assert_no_candidate(&hanging.project);
    assert!(
        !hanging
            .server
            .list_requests("generate")
            .iter()
            .any(|request| request.contains_text("Counts things"))
    );

    hanging.project.write("gatefold.toml", "");
    let pi = start_pi(&hanging.project, "", |_| ModelReply::Say(read_fixture(1, "draft.md")));
    pi.run("", 0);
    assert_eq!(pi.server.list_requests("generate")[0].list_roles(), ["system", "user"]);
}

#[test]
#[ignore = "needs the agent programs"]
fn one_session_moves_from_workspace_to_workspace_and_keeps_no_secret() {
    let project =
        RunHarness::with_route(&NOTE.replace("prompt =", "session = 'one'\nprompt ="), &["a", "b"])
            .project;
    let pi = start_pi(&project, "", |request| {
        let path = format!("out/{}.md", request.get_task().split('/').nth(1).unwrap());
        let line = format!("echo $MODEL_KEY; echo one two three > {path}");
        if request.follows_a_tool() {
            ModelReply::Say("Done.".into())
        } else {
            Program::Pi.call_shell(&line)
        }
    });
    assert_eq!(pi.run("", 0)["attempts"], 2);
    let second = &pi.server.list_requests("b/write")[0];
    assert!(
        second.contains_text("note/a/write")
            && second.contains_text("[MODEL_KEY]")
            && !second.contains_text(KEY)
    );
}

#[test]
#[ignore = "needs the agent programs"]
fn a_triadic_session_goes_through_its_drafts_to_the_user() {
    let project = TestProject::empty();
    project.run_ok("init --pack triadic");
    project.run_ok("start session 远程办公");
    let started =
        project.run_ok("status session")["subjects"][0]["subject"].as_str().unwrap().to_owned();
    let state = format!("{started}/session-state.md");
    project.replace(&state, "Template:", "Template: 博客文章");
    let pi = start_pi(&project, "", move |request| {
        let (task, written_count) =
            (request.get_task(), request.get_current_turn().matches("tool_call_id").count());
        let mut files = crate::triadic::FILES
            .iter()
            .filter(|(writer, ..)| task.ends_with(&format!("/{writer}")));
        match files.nth(written_count) {
            Some((_, name, text)) => Program::Pi.call_write(&format!("{started}/{name}"), text),
            None => ModelReply::Say("Done.".into()),
        }
    });
    let report = pi.run("", 0);
    let phases = |tasks: &Value| {
        Vec::from_iter(list_ids(tasks).iter().map(|id| id.rsplit('/').next().unwrap())).join(" ")
    };
    assert_eq!(phases(&report["completed"]), "memory intent research rules drafts reader");
    assert_eq!(phases(&report["for_person"]), "user-review");
    assert!(pi.project.read(&state.replace("session-state", "初稿-v2")).contains("家里的猫"));
    let reading = &pi.server.list_requests("reader")[0];
    assert!(reading.contains_text("你是读者") && reading.list_roles() == ["system", "user"]);
    pi.project.run_ok("verify");
}
