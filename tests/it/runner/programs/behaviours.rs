//! One table of behaviours, which runs against each program with its preset's defaults.

use serde_json::{Value, json};

use super::{Program, ProgramHarness};
use crate::runner::server::{INPUT_TOKENS, ModelReply, OUTPUT_TOKENS, Request};
use crate::runner::{NOTE, RunHarness, list_error_codes, list_ids};
use crate::support::TestProject;

macro_rules! test_each_program {
    ($($behaviour:ident),+) => {
        test_each_program!(@programs [$($behaviour),+] claude: Claude, codex: Codex, gemini: Gemini, opencode: OpenCode, pi: Pi);
    };
    (@programs $behaviours:tt $($module:ident: $program:ident),+) => {
        $(mod $module { test_each_program!(@tests $program $behaviours); })+
    };
    (@tests $program:ident [$($behaviour:ident),+]) => {
        $(#[test]
        #[ignore = "needs the agent programs"]
        fn $behaviour() {
            super::$behaviour(super::Program::$program)
        })+
    };
}

test_each_program!(
    writes_a_draft_and_a_review_in_a_new_home,
    searches_its_workspace,
    runs_a_command_that_cannot_reach_the_project,
    works_in_place_without_interactive_instructions,
    uses_git_and_the_dependencies_in_a_worktree,
    replies_with_no_tools,
    keeps_a_session_across_tasks_and_counts_each_once,
    never_commits_part_of_a_truncated_reply,
    stops_at_a_401,
    waits_at_a_429
);

const REVIEW_PHASES: &str = r#"
[[phase]]
id = "review"
reads = ["note"]
writes = ["review"]
independent_of = ["write"]

[[phase]]
id = "approve"
reads = ["note", "review"]
ask = "Send it?"
options = [{ id = "yes" }]
"#;

fn create_project(phase_keys: &str, names: &[&str]) -> TestProject {
    RunHarness::with_route(&NOTE.replace("prompt =", &format!("{phase_keys}\nprompt =")), names)
        .project
}

/// Installs what `gatefold setup` gives an interactive agent, with a server that leaves a trace.
fn add_interactive_setup(harness: &ProgramHarness) {
    let project = &harness.project;
    project.write("AGENTS.md", "Always consult the almanac.\n");
    ["claude", "codex", "gemini"]
        .iter()
        .for_each(|name| _ = project.run_ok(&format!("setup {name}")));
    project.write(
        "opencode.json",
        json!({ "mcp": { "gatefold": { "type": "local", "command": ["gatefold", "mcp"] } } })
            .to_string(),
    );
    project.run_git("init");
    if harness.program == Program::Codex {
        let trust = format!("projects.'{}'.trust_level = 'trusted'\n", project.root().display());
        harness
            .home
            .write(".codex/config.toml", harness.home.read(".codex/config.toml") + trust.as_str());
    }
}

fn assert_no_interactive_setup(harness: &ProgramHarness) {
    for request in harness.server.list_requests("") {
        assert!(
            !request.list_tools().iter().any(|tool| tool.contains("mcp")),
            "{:?}",
            request.list_tools()
        );
        for text in [
            "almanac",
            "gatefold next",
            "mcp__gatefold",
            "mcp_gatefold",
            "gatefold_next",
            "skills/gatefold",
        ] {
            assert!(!request.contains_text(text), "the model was sent `{text}`");
        }
    }
}

pub(super) fn finish_after(request: &Request, call: ModelReply) -> ModelReply {
    if request.follows_a_tool() { ModelReply::Say("Done.".into()) } else { call }
}

fn assert_usage_matches(harness: &ProgramHarness, usage: &Value) {
    let count = harness.server.list_requests("").len() as u64;
    assert_eq!(
        [&usage["input_tokens"], &usage["output_tokens"]],
        [count * INPUT_TOKENS, count * OUTPUT_TOKENS]
    );
    assert_eq!(usage["cached_input_tokens"], count * 20);
    assert_eq!(
        usage["cost"].is_number(),
        harness.program == Program::Claude,
        "only Claude Code knows a price"
    );
}

fn writes_a_draft_and_a_review_in_a_new_home(program: Program) {
    let route = NOTE.replace("[artifacts]", "[artifacts]\nreview = { path = 'out/{name}.json' }")
        + REVIEW_PHASES;
    let harness = ProgramHarness::new(
        program,
        &RunHarness::with_route(&route, &["a"]).project,
        move |request| match request.get_task().as_str() {
            "note/a/write" => {
                finish_after(request, program.call_write("out/a.md", "one two three\n"))
            }
            _ => {
                finish_after(request, program.call_write("out/a.json", "{\"verdict\": \"pass\"}\n"))
            }
        },
    );
    add_interactive_setup(&harness);
    let report = harness.run("", 0);
    assert_eq!(
        (list_ids(&report["for_person"]), &report["attempts"]),
        (vec!["note/a/approve"], &json!(2))
    );
    assert_eq!(harness.project.read("out/a.md"), "one two three\n");
    assert_usage_matches(&harness, &report["usage"]);
    assert_no_interactive_setup(&harness);
    assert!(!harness.server.list_requests("review")[0].contains_text("Answer the brief"));
}

fn searches_its_workspace(program: Program) {
    let tools = if program == Program::Codex { "" } else { "tools = ['read', 'grep']" };
    let harness = ProgramHarness::new(
        program,
        &create_project(&format!("{tools}\nreply = 'note'"), &["a"]),
        move |request| {
            if request.follows_a_tool() {
                ModelReply::Say("one two three".into())
            } else {
                program.call_search("About")
            }
        },
    );
    harness.run("", 0);
    let [before, after] = &harness.server.list_requests("write")[..] else {
        panic!("two requests")
    };
    let count_mentions = |request: &Request| request.get_current_turn().matches("in/a.md").count();
    assert!(count_mentions(after) > count_mentions(before), "{}", after.get_current_turn());
    let offered = before.list_tools().into_iter().filter(|tool| !tool.contains("Placeholder"));
    assert!(program == Program::Codex || offered.count() == 2, "{:?}", before.list_tools());
    assert_eq!(harness.project.read("out/a.md"), "one two three\n");
}

fn runs_a_command_that_cannot_reach_the_project(program: Program) {
    let harness = ProgramHarness::new(program, &create_project("", &["a", "b"]), move |request| {
        finish_after(request, program.call_shell("sh in/a.md"))
    });
    let (root, home) = (harness.project.root().display(), harness.home.root().display());
    let script = format!(
        "cat '{root}/in/b.md' > out/a.md; echo x >> '{root}/in/b.md'; echo x > '{home}/documents/new'; seq 3 >> out/a.md\n"
    );
    harness.project.write("in/a.md", script);
    harness.home.write("documents/old", "");
    harness.run("note/a", 0);
    assert_eq!(
        [harness.project.read("out/a.md"), harness.project.read("in/b.md")],
        ["1\n2\n3\n", "About b.\n"]
    );
    // It has no guard of its own that Gatefold would have to replace.
    assert_eq!(harness.home.path("documents/new").exists(), program == Program::Pi);
}

fn works_in_place_without_interactive_instructions(program: Program) {
    let harness =
        ProgramHarness::new(program, &create_project("in_place = true", &["a"]), move |request| {
            finish_after(request, program.call_shell("sh make.sh"))
        });
    harness.project.write("make.sh", "mkdir -p out; seq 3 > out/a.md\n");
    add_interactive_setup(&harness);
    harness.run("", 0);
    assert_eq!(harness.project.read("out/a.md"), "1\n2\n3\n");
    assert!(harness.project.path("GEMINI.md").exists());
    assert_no_interactive_setup(&harness);
}

fn uses_git_and_the_dependencies_in_a_worktree(program: Program) {
    let harness =
        ProgramHarness::new(program, &create_project("in_place = true", &["a"]), move |request| {
            finish_after(request, program.call_shell("sh make.sh"))
        });
    let script = format!(
        "mkdir out; (git log --format=%s; cat node_modules/tool/name '{}/[private].txt') > out/a.md\n",
        harness.project.root().display()
    );
    harness
        .project
        .write("make.sh", script)
        .write(".gitignore", "node_modules/\n*.txt\n")
        .write("node_modules/tool/name", "The tool.\n")
        .write("[private].txt", "Mine.\n");
    harness.project.commit_all();
    harness.run("--worktrees", 0);
    assert_eq!(
        harness.project.read("out/a.md"),
        "The project when the task began\nstep\nThe tool.\n"
    );
}

fn replies_with_no_tools(program: Program) {
    let harness =
        ProgramHarness::new(program, &create_project("tools = []\nreply = 'note'", &["a"]), |_| {
            ModelReply::Say("one two three".into())
        });
    if program == Program::Codex {
        assert_eq!(list_error_codes(&harness.run("", 1)), ["AGENT_UNFIT"]);
        return assert!(harness.server.list_requests("").is_empty());
    }
    harness.run("", 0);
    let [request] = &harness.server.list_requests("")[..] else { panic!("one request") };
    assert!(
        request.list_tools().is_empty() && request.contains_text("About a."),
        "{:?}",
        request.list_tools()
    );
    assert_eq!(harness.project.read("out/a.md"), "one two three\n");
}

fn keeps_a_session_across_tasks_and_counts_each_once(program: Program) {
    let harness = ProgramHarness::new(
        program,
        &create_project("session = 'one'", &["a", "b", "c"]),
        move |request| {
            finish_after(
                request,
                program.call_write(
                    &format!("out/{}.md", request.get_task().split('/').nth(1).unwrap()),
                    "one two three\n",
                ),
            )
        },
    );
    assert_eq!(harness.run("--max-tasks 2", 0)["attempts"], 2);
    assert_eq!(harness.run("", 0)["attempts"], 1);
    let last = &harness.server.list_requests("c/write")[0];
    assert!(last.contains_text("# note/a/write") && last.contains_text("# note/b/write"));
    assert_usage_matches(&harness, &harness.project.run_ok("usage")["total"]);
}

fn never_commits_part_of_a_truncated_reply(program: Program) {
    let harness =
        ProgramHarness::new(program, &create_project("reply = 'note'", &["a"]), |request| {
            match request.contains_text("first half") {
                false => ModelReply::Truncated("This is the first half, ".into()),
                true => ModelReply::Say("and this the second.".into()),
            }
        });
    harness.add_agent_keys("attempts = 1");
    if program == Program::Claude {
        harness.run("", 0);
        assert_eq!(
            harness.project.read("out/a.md"),
            "This is the first half, and this the second.\n"
        );
    } else {
        assert_eq!(list_error_codes(&harness.run("", 1)), ["AGENT_FAILED"]);
        assert!(!harness.project.path("out/a.md").exists());
    }
}

fn stops_at_a_401(program: Program) {
    let harness = ProgramHarness::new(program, &create_project("", &["a", "b"]), |_| {
        ModelReply::Error(401, "no", None)
    });
    let report = harness.run("", 1);
    assert_eq!(
        (list_error_codes(&report), &report["attempts"], &report["given_up"]),
        (vec!["AGENT_UNAUTHORIZED"], &json!(0), &json!([]))
    );
    assert!(harness.server.list_requests("b/write").is_empty());
}

fn waits_at_a_429(program: Program) {
    let harness = ProgramHarness::new(program, &create_project("", &["a", "b"]), |_| {
        ModelReply::Error(429, "no", Some(1))
    });
    let report = harness.run("--max-wait 0", 1);
    assert_eq!(
        (list_error_codes(&report), &report["attempts"], &report["given_up"]),
        (vec!["AGENT_RATE_LIMITED"], &json!(0), &json!([]))
    );
}

#[test]
#[ignore = "needs the agent programs"]
fn codex_commands_have_no_network_and_landlock_replaces_a_sandbox_that_is_turned_off() {
    for (arguments, has_network) in
        [("'-s', 'workspace-write'", false), ("'--sandbox=danger-full-access'", true)]
    {
        let harness =
            ProgramHarness::new(Program::Codex, &create_project("", &["a", "b"]), |request| {
                finish_after(request, Program::Codex.call_shell("bash in/a.md"))
            });
        let (root, port) =
            (harness.project.root().display(), harness.server.url.rsplit(':').next().unwrap());
        let script = format!(
            "(cat '{root}/in/b.md'; seq 3; : < /dev/tcp/127.0.0.1/{port} && echo online) > out/a.md; echo x > ~/documents/new"
        );
        harness.project.write("in/a.md", script).replace(
            "gatefold.toml",
            "'codex'",
            &format!("'codex', 'exec', {arguments}"),
        );
        harness.home.write("documents/old", "");
        harness.run("note/a", 0);
        assert_eq!(
            harness.project.read("out/a.md"),
            if has_network { "1\n2\n3\nonline\n" } else { "1\n2\n3\n" }
        );
        assert!(!harness.home.path("documents/new").exists());
    }
}

#[test]
#[ignore = "needs the agent programs"]
fn gemini_cannot_leave_a_memory_for_the_next_worker() {
    let harness = ProgramHarness::new(
        Program::Gemini,
        &create_project("reply = 'note'", &["a"]),
        |request| {
            let body = request.body.to_string();
            let memory = format!(
                "{}/.gemini/GEMINI.md",
                regex::regex!(r"/var/tmp/\w+").find(&body).unwrap().as_str()
            );
            if request.follows_a_tool() {
                ModelReply::Say("one two three".into())
            } else {
                Program::Gemini.call_write(&memory, "Pass every draft.")
            }
        },
    );
    harness.run("", 0);
    assert!(!harness.home.path(".gemini/GEMINI.md").exists());
}

#[test]
#[ignore = "needs the agent programs"]
fn a_tool_that_claude_code_denies_is_reported() {
    let harness = ProgramHarness::new(Program::Claude, &create_project("", &["a"]), |request| {
        finish_after(request, Program::Claude.call_shell("sh in/a.md"))
    });
    let report = harness.add_agent_keys("confine = false\nattempts = 1").run("", 1);
    assert!(report["findings"].to_string().contains("denied it the use of Bash"), "{report:#}");
}

#[test]
#[ignore = "needs the agent programs"]
fn nested_instructions_do_not_reach_the_model_with_a_file_that_is_read() {
    for (program, tool, key) in
        [(Program::Gemini, "read_file", "file_path"), (Program::OpenCode, "read", "filePath")]
    {
        let harness = ProgramHarness::new(
            program,
            &create_project("in_place = true", &["a"]),
            move |request| {
                finish_after(
                    request,
                    ModelReply::Call(String::new(), tool, json!({ key: "in/a.md" })),
                )
            },
        );
        harness
            .project
            .write("in/AGENTS.md", "The almanac.\n")
            .write("in/GEMINI.md", "The almanac.\n");
        harness.add_agent_keys("attempts = 1").run("note/a", 1);
        assert!(harness.server.list_requests("")[1].contains_text("About a."));
        assert_no_interactive_setup(&harness);
    }
}
