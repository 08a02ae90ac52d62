//! What a hook says before a tool runs, and at the start.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{PERSON_ROUTE, create_bash_event, create_tool_event, run_with_stdin, with_field};
use crate::post::{self, DRAFT, LEDGER, PAGE, ROUTE};
use crate::support::TestProject;

const AGENTS: [&str; 3] = ["claude", "codex", "gemini"];

fn send_edit_event(project: &TestProject, agent: &str, path: &str) -> Value {
    let absolute = json!({ "file_path": project.path(path), "content": "x" });
    match agent {
        "claude" => create_tool_event("Write", absolute),
        "gemini" => {
            with_field(create_tool_event("write_file", absolute), "hook_event_name", "BeforeTool")
        }
        _ => {
            let patch = format!(
                "*** Begin Patch\n*** Add File: ok.md\n+x\n*** Update File: {path}\n@@\n-a\n+b\n*** End Patch"
            );
            create_tool_event("apply_patch", json!({ "command": patch }))
        }
    }
}

fn get_decision(answer: Value) -> String {
    let decision = answer["hookSpecificOutput"]["permissionDecision"].as_str();
    decision.or(answer["decision"].as_str()).unwrap_or("pass").into()
}

/// For Claude Code, Codex and Gemini CLI.
fn list_decisions(project: &TestProject, path: &str) -> String {
    AGENTS
        .map(|agent| {
            get_decision(project.send_hook_event(agent, send_edit_event(project, agent, path)))
        })
        .join(" ")
}

#[test]
fn each_program_is_answered_in_its_own_format() {
    let project = post::create_fresh();
    let answers = [PAGE, ROUTE, DRAFT].map(|path| {
        AGENTS
            .map(|agent| {
                project.send_hook_event(agent, send_edit_event(&project, agent, path)).to_string()
            })
            .join("\n")
    });
    assert_snapshot!(answers.join("\n\n"), @r#"
    {"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"Gatefold: `site/bees.md` is a formal file, which only an action writes.\nInstead: change its inputs through their tasks; `gatefold explain post/bees/publish` shows how."}}
    {"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"Gatefold: `site/bees.md` is a formal file, which only an action writes.\nInstead: change its inputs through their tasks; `gatefold explain post/bees/publish` shows how."}}
    {"decision":"deny","reason":"Gatefold: `site/bees.md` is a formal file, which only an action writes.\nInstead: change its inputs through their tasks; `gatefold explain post/bees/publish` shows how."}

    {"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"ask","permissionDecisionReason":"Gatefold: `gatefold/routes/post.toml` is part of the rules that work is checked against. Allow it?"}}
    {"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"Gatefold: `gatefold/routes/post.toml` is part of the rules that work is checked against.\nInstead: show the person the change, and let them make it; if a gate fails, fix the work."}}
    {"decision":"deny","reason":"Gatefold: `gatefold/routes/post.toml` is part of the rules that work is checked against.\nInstead: show the person the change, and let them make it; if a gate fails, fix the work."}

    null
    null
    {}
    "#);
}

#[test]
fn edits_are_checked_by_their_resolved_path() {
    let project = post::create_fresh();
    let workspace = project.open_task("post/bees/draft", "ann", &[]);
    for path in [
        PAGE,
        "site/new.md",
        "posts/../site/./bees.md",
        LEDGER,
        ".Gatefold/ledger/x",
        ".gatefold/local/leases/x.json",
    ] {
        assert_eq!(list_decisions(&project, path), "deny deny deny", "{path}");
    }
    for path in [ROUTE, "gatefold.toml", "gatefold/rules/new.rhai"] {
        assert_eq!(list_decisions(&project, path), "ask deny deny", "{path}");
    }
    let inside = |path| workspace.join(path).to_string_lossy().into_owned();
    for path in [
        DRAFT,
        "site/notes.txt",
        "docs/gatefold/a.md",
        "../site/bees.md",
        &inside(DRAFT),
        &inside(PAGE),
    ] {
        assert_eq!(list_decisions(&project, path), "pass pass pass", "{path}");
    }
    let notebook = create_tool_event("NotebookEdit", json!({ "notebook_path": "site\\bees.md" }));
    assert_eq!(get_decision(project.send_hook_event("claude", notebook)), "deny");
    let read = create_tool_event("Read", json!({ "file_path": project.path(PAGE) }));
    assert_eq!(project.send_hook_event("claude", read), Value::Null);
}

#[test]
fn the_project_is_found_from_the_file_in_any_working_directory() {
    let (project, elsewhere) = (post::create_fresh(), TestProject::empty());
    assert_eq!(
        get_decision(
            elsewhere.send_hook_event("claude", send_edit_event(&project, "claude", PAGE))
        ),
        "deny"
    );
    assert_eq!(list_decisions(&elsewhere, "gatefold.toml"), "pass pass pass");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(project.root(), elsewhere.path("link")).unwrap();
        project.write("site/other.md", "x");
        std::os::unix::fs::symlink(project.path("site"), project.path("public")).unwrap();
        assert_eq!(list_decisions(&elsewhere, "link/public/bees.md"), "deny deny deny");
    }
}

#[test]
fn a_rule_edit_needs_a_person_who_can_be_asked_or_has_agreed() {
    let project = post::create_fresh();
    let never_asks =
        with_field(send_edit_event(&project, "claude", ROUTE), "permission_mode", "dontAsk");
    assert_eq!(get_decision(project.send_hook_event("claude", never_asks)), "deny");
    let trusted =
        |path| {
            get_decision(project.send_hook_event(
                "codex --allow-rule-edits",
                send_edit_event(&project, "codex", path),
            ))
        };
    assert_eq!([trusted(ROUTE), trusted(PAGE)], ["pass", "deny"]);

    let mut unattended = project.create_command("hook claude --allow-rule-edits");
    unattended.env("GATEFOLD_TASK", "post/bees/draft");
    assert_eq!(
        get_decision(
            project.send_hook_event_with(unattended, send_edit_event(&project, "claude", ROUTE))
        ),
        "deny"
    );
}

#[test]
fn invalid_rules_can_be_fixed_and_ledgers_stay_protected() {
    for (path, valid, invalid) in [
        (ROUTE, "[artifacts]", "[artifacts"),
        (ROUTE, "draft.words >=", "draft.words >= >="),
        ("gatefold.toml", "min_words", "min_wrods"),
    ] {
        let project = post::create_published();
        project.replace(path, valid, invalid);
        assert_eq!(list_decisions(&project, path), "ask pass pass", "{invalid}");
        assert_eq!(list_decisions(&project, DRAFT), "pass pass pass", "{invalid}");
        assert_eq!(list_decisions(&project, PAGE), "deny deny deny", "{invalid}");
        assert_eq!(list_decisions(&project, LEDGER), "deny deny deny", "{invalid}");
        assert_eq!(
            get_decision(project.send_hook_event("claude", create_bash_event("gatefold check"))),
            "pass"
        );
    }
}

#[test]
fn privileged_commands_are_denied_in_the_shell() {
    let project = post::create_fresh();
    let checked =
        |line: &str| get_decision(project.send_hook_event("claude", create_bash_event(line)));
    for line in [
        "gatefold decide post/bees/approve yes",
        "cd posts && gatefold --json --as bob adopt --all | head",
        "bash -c 'gatefold --project . waive post/bees/draft --reason x'",
        "echo post/bees/draft | xargs gatefold reopen",
        "gatefold restore site/bees.md",
        "gatefold next; gatefold repair",
        "gatefold rename post/bees b",
        "gatefold retire post/bees",
        "gatefold board & gatefold decide a b",
        "echo x > site/bees.md",
        "cd site; sed -i s/a/b/ bees.md",
        "rm -rf .gatefold",
    ] {
        assert_eq!(checked(line), "deny", "{line}");
    }
    for line in [
        "gatefold setup claude --undo",
        "gatefold board",
        "gatefold upgrade --apply",
        "gatefold add novel",
        "gatefold remove novel",
        "gatefold new route x",
        "echo >> gatefold.toml",
    ] {
        assert_eq!(checked(line), "ask", "{line}");
    }
    for line in [
        "gatefold open post/bees/draft --as decide",
        "gatefold decide --help",
        "gatefold upgrade",
        "gatefold add novel --preview",
        "gatefold new route x --into trial",
        "gatefold help decide",
        "gatefold restore site/bees.md --list",
        "gatefold advance",
        "git commit -m 'gatefold decide, at last'",
        "cat site/bees.md gatefold.toml > /dev/null",
        "cp site/bees.md copy.md",
        "rm -rf .gatefold/local/cache",
    ] {
        assert_eq!(checked(line), "pass", "{line}");
    }
    let gemini = create_tool_event(
        "run_shell_command",
        json!({ "command": "rm bees.md", "dir_path": "site" }),
    );
    assert_eq!(
        get_decision(
            project.send_hook_event("gemini", with_field(gemini, "hook_event_name", "BeforeTool"))
        ),
        "deny"
    );
    assert_snapshot!(project.send_hook_event("codex", create_bash_event("gatefold adopt --all")), @r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"Gatefold: only a person may run `gatefold adopt`.\nInstead: tell the person what is needed, and give them the command for their own terminal; `gatefold cards` shows the decisions, and `gatefold next --all` other work."}}"#);
}

#[test]
fn a_task_that_is_a_persons_is_denied_in_the_shell() {
    let release = "[[phase]]\nid = 'go'\nwho = 'person'\ncommand = ['true']";
    let project = TestProject::with_routes(&[("r", PERSON_ROUTE), ("release", release)]);
    for line in [
        "task-open r/sign",
        "complete r/sign",
        "skip r/pick --reason x",
        "advance",
        "advance release/go",
    ] {
        assert_eq!(
            get_decision(
                project.send_hook_event("claude", create_bash_event(&format!("gatefold {line}")))
            ),
            "deny",
            "{line}"
        );
    }
    project.run_ok("advance");
    assert_eq!(
        get_decision(project.send_hook_event("claude", create_bash_event("gatefold advance"))),
        "pass"
    );
}

#[test]
fn checking_a_tool_derives_no_subject() {
    let project = post::create_fresh();
    list_decisions(&project, PAGE);
    list_decisions(&project, DRAFT);
    project.send_hook_event("claude", create_bash_event("ls > list.txt; gatefold decide a b"));
    project.send_hook_event("claude", json!({ "hook_event_name": "Stop" }));
    assert!(!project.path(".gatefold").exists());
}

#[test]
fn an_edit_that_no_hook_sees_is_found_by_its_hash() {
    let project = post::create_published();
    assert_eq!(
        get_decision(project.send_hook_event("claude", create_bash_event("python3 rewrite.py"))),
        "pass"
    );
    project.write(PAGE, "Rewritten.").run_refused("verify", "FORMAL_FILE_CHANGED");
    assert_snapshot!(get_briefing(&project, "codex"), @"
    This is a Gatefold project: work is done through its tasks. Your worker name is `codex`.
    No task can proceed.
    - FORMAL_FILE_CHANGED: the formal file `site/bees.md` was changed outside the engine. Fix: restore it with `gatefold restore site/bees.md`, or keep it as it is with `gatefold adopt post/bees/publish`; `gatefold amend site/bees.md` also applies the edit to its source
    ");
}

fn get_briefing(project: &TestProject, agent: &str) -> String {
    let mut command = project.create_command(&format!("hook {agent}"));
    command.env_remove("GATEFOLD_AS");
    let answer = project.send_hook_event_with(
        command,
        json!({ "hook_event_name": "SessionStart", "source": "startup" }),
    );
    assert_eq!(answer["hookSpecificOutput"]["hookEventName"], "SessionStart");
    answer["hookSpecificOutput"]["additionalContext"].as_str().unwrap().into()
}

#[test]
fn a_session_starts_with_a_few_lines_of_state() {
    let project = post::create_fresh();
    for number in 1..=200 {
        project.write(&format!("posts/{number}/brief.md"), "A topic.");
    }
    project.open_task("post/1/draft", "bob", &[]);
    assert_snapshot!(get_briefing(&project, "claude"), @"
    This is a Gatefold project: work is done through its tasks. Your worker name is `claude`.
    Next: `post/2/draft` (ready). Begin with `gatefold open post/2/draft --as claude`.
    199 other tasks legal too: `gatefold next --all`.
    bob holds `post/1/draft`.
    ");
    assert_snapshot!(get_briefing(&post::create_reviewed(), "gemini"), @"
    This is a Gatefold project: work is done through its tasks. Your worker name is `gemini`.
    Next: `post/bees/approve`, which a person decides. `gatefold cards` shows the question.
    ");
    project.replace(ROUTE, "role = \"writer\"", "rol = \"writer\"");
    assert_snapshot!(get_briefing(&project, "codex"), @"
    This is a Gatefold project: work is done through its tasks. Your worker name is `codex`.
    No task can proceed until this is fixed; `gatefold check` shows it all:
    - RULES_INVALID (gatefold/routes/post.toml:16): unknown key `rol`. Fix: did you mean `role`?
    ");
    assert_eq!(
        TestProject::empty()
            .send_hook_event("claude", json!({ "hook_event_name": "SessionStart" })),
        Value::Null
    );
}

#[test]
fn no_failure_exits_with_the_status_that_blocks() {
    let project = post::create_fresh();
    let stop = r#"{"hook_event_name": "Stop"}"#;
    for (line, input) in [
        ("hook claude", ""),
        ("hook claude", "{\"cwd\": 3"),
        ("hook", stop),
        ("hook cluade --json", stop),
        ("--what hook claude", stop),
        ("hook claude --what", stop),
        ("hook claude --pack novel", stop),
        ("hook claude --project missing", stop),
    ] {
        let run = run_with_stdin(project.create_command(line), input);
        assert_eq!((run.status, run.stdout.as_str()), (1, ""), "{line}");
        assert!(!run.stderr.is_empty(), "{line}");
    }
    assert_eq!(project.run("explain hook --what").status, 2);
    assert_eq!(
        run_with_stdin(project.create_command("hook claude"), &format!("\u{feff}{stop}\r\n"))
            .status,
        0
    );
    assert_eq!(
        project.send_hook_event("claude", json!({ "hook_event_name": "SomethingNew" })),
        Value::Null
    );
}

#[test]
fn an_agent_is_not_invited_to_review_its_own_work() {
    let project = post::create_fresh();
    project.complete_task("post/bees/draft", "claude", &[(DRAFT, post::TEXT)]);
    assert!(get_briefing(&project, "claude").contains("not for you: claude did `draft`"));
    assert!(get_briefing(&project, "codex").contains("gatefold open post/bees/review --as codex"));
}

#[test]
fn a_directory_is_as_formal_as_the_files_in_it() {
    let project = post::create_published();
    let checked = |line| get_decision(project.send_hook_event("claude", create_bash_event(line)));
    assert_eq!(["rm -r site", "mv site/ old"].map(checked), ["deny"; 2]);
    assert_eq!(["rm -r posts", "cp -r site old", "cp a.txt site"].map(checked), ["pass"; 3]);
}
