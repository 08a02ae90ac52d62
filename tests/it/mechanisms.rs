//! The general mechanisms that packs are built from.

use std::fs;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{TestProject, list_codes};

const CHAPTER: &str = r#"
    each = "ch/{n}/plan.md"
    [artifacts]
    plan = { path = "ch/{n}/plan.md" }
    text = { path = "ch/{n}/text.md" }
    final = { path = "out/{n}.md", formal = true }
    [[phase]]
    id = "write"
    reads = ["plan"]
    writes = ["text"]
    [[phase]]
    id = "promote"
    reads = ["text"]
    writes = ["final"]
    run = "write(final, text)"
    seal = true
"#;

fn create_book(first_line: &str, other: &[(&str, &str)]) -> TestProject {
    let project = TestProject::with_routes(
        &[&[("chapter", format!("{first_line}\n{CHAPTER}").as_str())], other].concat(),
    );
    for n in [1, 2, 10] {
        project.write(&format!("ch/{n}/plan.md"), "A plan.");
    }
    project
}

fn write_chapter(project: &TestProject, n: u32, text: &str) {
    project.complete_task(
        &format!("chapter/{n}/write"),
        "ann",
        &[(&format!("ch/{n}/text.md"), text)],
    );
    project.run_ok("advance");
}

fn list_legal_tasks(project: &TestProject) -> Vec<String> {
    let tasks = project.run_ok("next --all")["tasks"].as_array().unwrap().clone();
    tasks.iter().map(|task| task["id"].as_str().unwrap().into()).collect()
}

#[test]
fn serial_subjects_and_needed_routes_are_checked_at_issue() {
    let project = create_book(
        "serial = true",
        &[("blurb", "priority = 9\nneeds = ['chapter']\n[[phase]]\nid = 'write'")],
    );
    write_chapter(&project, 1, "One.");
    assert_eq!(list_legal_tasks(&project), ["chapter/2/write"]);
    project.run_refused("open chapter/10/write", "TASK_NOT_LEGAL");
    project.run_refused("open blurb/write", "TASK_NOT_LEGAL");
    assert_eq!(
        project.run_ok("explain blurb/write")["way_forward"][0],
        "gatefold open chapter/2/write --as ann"
    );
    project.write("ch/2/text.md", "Two.").run_ok("adopt --all");
    project.run_ok("advance");
    write_chapter(&project, 10, "Ten.");
    assert_eq!(list_legal_tasks(&project), ["blurb/write"]);
}

#[test]
fn reading_what_another_subject_writes_waits_for_that_subject_alone() {
    let export = "each = 'ch/{n}/plan.md'\n[artifacts]\ntext = { path = 'ch/{n}/text.md' }\n[[phase]]\nid = 'send'\nreads = ['text']";
    let whole = "[artifacts]\nall = { path = 'out/*.md' }\n[[phase]]\nid = 'bind'\nreads = ['all']";
    let project = create_book("", &[("export", export), ("whole", whole)]);
    write_chapter(&project, 1, "One.");
    project.write("ch/2/text.md", "Unchecked.");
    assert_eq!(
        list_legal_tasks(&project),
        ["chapter/2/write", "chapter/10/write", "export/1/send"]
    );
    write_chapter(&project, 2, "Two.");
    write_chapter(&project, 10, "Ten.");
    assert!(list_legal_tasks(&project).contains(&"whole/bind".into()));
    fs::remove_file(project.path("ch/2/text.md")).unwrap();
    assert_eq!(project.run_refused("verify", "ARTIFACT_MISSING")["task"], "export/2/send");
}

#[test]
fn an_audit_sends_a_sealed_subject_back_and_later_ones_stay_done() {
    let audit = r#"
        [artifacts]
        all = { path = "out/*.md" }
        report = { path = "audit.json" }
        [[phase]]
        id = "read"
        reads = ["all"]
        writes = ["report"]
        [[phase.gate]]
        code = "WEAK"
        check = 'report.data.weak.map(|n| #{ message: "too weak", subject: n })'
        back_to = "chapter/write"
    "#;
    let project = create_book("serial = true", &[("audit", audit)]);
    [1, 2, 10].into_iter().for_each(|n| write_chapter(&project, n, "Text."));
    project.open_task("audit/read", "bob", &[("audit.json", r#"{"weak": ["7"]}"#)]);
    project.run_refused("complete audit/read --as bob", "GATE_ERROR");
    assert_eq!(
        project.complete_task("audit/read", "bob", &[("audit.json", r#"{"weak": ["2"]}"#)])["sent_back"],
        json!(["chapter/2/write"])
    );
    assert_eq!(
        ["audit", "chapter/2", "chapter/10"].map(|id| project.get_states(id)),
        ["waiting", "stale waiting", "done done"]
    );
    project.run_ok("verify");
    project.open_task("chapter/2/write", "ann", &[]);
    project.run_refused("complete chapter/2/write", "NO_PROGRESS");
    write_chapter(&project, 2, "Better.");
    project.complete_task("audit/read", "bob", &[("audit.json", r#"{"weak": []}"#)]);
    assert_eq!(
        (project.get_next().as_str(), project.read("out/2.md").as_str()),
        ("done", "Better.")
    );
}

#[test]
fn scripts_list_subjects_and_members_and_actions_write_and_remove_them() {
    let plan = r#"
        priority = 1
        [artifacts]
        list = { path = "list.json" }
        cards = { path = "cards/*.md", formal = true }
        [[phase]]
        id = "split"
        reads = ["list"]
        writes = ["cards"]
        run = 'for old in cards { remove(old) } for s in list.data { write(cards, `cards/${s.id}.md`, s.id) }'
    "#;
    let scene = r#"
        subjects = "list.data"
        variables = ["part", "id"]
        may_leave = true
        [artifacts]
        list = { path = "list.json" }
        cast = { path = "people/{who}.md", list = "list.data.find(|s| s.id == id).cast" }
        last = { path = "cards/{previous.id}.md" }
        [[phase]]
        id = "write"
        prompt = "After {{ last.text }}, with {{ cast[0].vars.who }}."
        reads = ["cast", "last"]
    "#;
    let project = TestProject::with_routes(&[("plan", plan), ("scene", scene)]);
    project.write(
        "list.json",
        r#"[{"part": 1, "id": "z", "cast": ["al"]}, {"part": 1, "id": "a", "cast": ["bo"]}]"#,
    );
    project.write("people/al.md", "Al.").run_ok("advance");
    assert_eq!(project.run_refused("verify", "ARTIFACT_MISSING")["path"], "people/bo.md");
    project.write("people/bo.md", "Bo.").complete_task("scene/1/z/write", "ann", &[]);
    assert_eq!(project.run_ok("open")["package"]["prompt"], "After z, with bo.");
    assert_eq!(project.write("people/bo.md", "Bo!").get_states("scene/1/z"), "done");
    assert_eq!(project.write("people/al.md", "Al!").get_states("scene/1/z"), "stale");
    project.write("list.json", r#"[{"part": 1, "id": "a", "cast": ["bo"]}]"#);
    assert_eq!(project.run_ok("advance")["completed"][0]["removed"], json!(["cards/z.md"]));
    project.run_ok("verify");
}

#[test]
fn own_later_writes_never_make_a_phase_stale_but_another_subjects_do() {
    let route = r#"
        each = "jobs/{n}.md"
        [artifacts]
        state = { path = "state.md" }
        patch = { path = "patches/{n}.json" }
        [[phase]]
        id = "patch"
        reads = ["state"]
        writes = ["patch"]
        [[phase.gate]]
        code = "OUTDATED"
        check = "patch.data.base == state.text"
        [[phase]]
        id = "apply"
        reads = ["patch"]
        writes = ["state"]
        run = "write(state, patch.data.next)"
        [[phase.gate]]
        code = "HISTORY_LOST"
        check = "state.text.starts_with(before.state.text)"
    "#;
    let project = TestProject::with_routes(&[("job", route)]);
    project.write("jobs/1.md", "x").write("jobs/2.md", "x").write("state.md", "a");
    project.complete_task(
        "job/1/patch",
        "ann",
        &[("patches/1.json", r#"{"base": "a", "next": "b"}"#)],
    );
    project.run_refused("advance", "HISTORY_LOST");
    project.run_ok("reopen job/1/patch");
    project.complete_task(
        "job/1/patch",
        "ann",
        &[("patches/1.json", r#"{"base": "a", "next": "ab"}"#)],
    );
    project.run_ok("advance");
    assert_eq!(project.get_states("job/1"), "done done");
    project.complete_task(
        "job/2/patch",
        "ann",
        &[("patches/2.json", r#"{"base": "ab", "next": "abc"}"#)],
    );
    project.run_ok("advance");
    assert_eq!(
        [project.get_states("job/1"), project.get_states("job/2")],
        ["stale waiting", "done done"]
    );
}

#[test]
fn a_narrowed_binding_ignores_the_rest_of_its_file() {
    let route = r#"
        each = "steps/{n}/"
        [artifacts]
        mine = { path = "roadmap.md", section = "Step {n}" }
        budget = { path = "budget.toml", key = "steps.s{n}" }
        [[phase]]
        id = "build"
        reads = ["mine", "budget"]
    "#;
    let project = TestProject::with_routes(&[("step", route)]);
    project
        .write("steps/1/.keep", "")
        .write("steps/2/.keep", "")
        .write("budget.toml", "[steps]\ns1 = 5\ns2 = 6");
    project.write("roadmap.md", "## Step 1\n- [ ] dig\n## Step 2\n- [ ] pour\n").complete_task(
        "step/1/build",
        "ann",
        &[],
    );
    project.replace("roadmap.md", "[ ] pour", "[x] pour").replace("budget.toml", "6", "7");
    assert_eq!(project.get_states("step/1"), "done");
    assert_eq!(project.replace("budget.toml", "5", "4").get_states("step/1"), "stale");
}

#[test]
fn hidden_inputs_handoff_gates_conditional_outputs_and_who_are_enforced() {
    let route = r#"
        [settings]
        full = false
        [artifacts]
        outline = { path = "notes/outline.md" }
        notes = { path = "notes/*.md" }
        text = { path = "text.md" }
        second = { path = "second.md", when = "settings.full" }
        feedback = { path = "feedback.md", may_be_empty = true }
        [[phase]]
        id = "write"
        who = "person"
        hidden = ["outline"]
        context = ["notes"]
        writes = ["text", "second", "feedback"]
        [[phase.gate]]
        code = "NO_ENDING"
        handoff = true
        check = 'outline.text.contains("ending")'
        [[phase.gate]]
        code = "LEAKED"
        check = "!text.text.contains(outline.text)"
    "#;
    let project = TestProject::with_routes(&[("job", route)]);
    project.write("notes/outline.md", "a start").run_refused("open job/write", "NO_ENDING");
    project.write("notes/outline.md", "an ending");
    assert!(
        !project
            .create_command("open")
            .env("GATEFOLD_TASK", "x")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(
        project.run_ok("next")["task"]["expected_outputs"],
        json!(["text.md", "feedback.md"])
    );
    let workspace =
        project.open_task("job/write", "ann", &[("text.md", "an ending"), ("feedback.md", "")]);
    assert!(!workspace.join("notes/outline.md").exists());
    project.run_refused("complete job/write", "LEAKED");
    let explain = || project.create_command("explain job/write");
    let shows_outline = |command: &mut std::process::Command| {
        String::from_utf8(command.output().unwrap().stdout).unwrap().contains("an ending")
    };
    assert!(shows_outline(&mut explain()) && !shows_outline(explain().env("GATEFOLD_TASK", "x")));
    project.complete_task("job/write", "ann", &[("text.md", "The end.")]);
    assert_eq!(list_codes(&project.run_ok("next --set full=true")["task"]), ["ARTIFACT_MISSING"]);
}

#[test]
fn layers_have_priorities_and_an_open_conflict_goes_to_a_person() {
    let route = r#"
        [settings]
        tone = "plain"
        banned = ["very"]
        [merge]
        banned = "union"
        [artifacts]
        habits = { path = "habits.toml", optional = true }
        out = { path = "out.md" }
        [[layer]]
        id = "answer"
        priority = 30
        values = '#{ tone: phases.settle.option }'
        [[layer]]
        id = "search"
        priority = 20
        file = "search.toml"
        [[layer]]
        id = "voice"
        priority = 20
        values = '#{ tone: "wry", banned: ["just"] }'
        [[layer]]
        id = "habit"
        priority = 10
        artifact = "habits"
        [[phase]]
        id = "settle"
        when = "conflicts.some(|c| c.settled_by == ())"
        ask = "Which tone?"
        options_from = "conflicts[0].values.map(|offer| offer.value)"
        [[phase]]
        id = "make"
        writes = ["out"]
        run = "write(out, settings.tone)"
    "#;
    let project = TestProject::with_routes(&[("job", route)]);
    project
        .write("gatefold/rules/search.toml", "tone = 'brisk'")
        .write("habits.toml", "tone = 'warm'");
    assert_snapshot!(project.capture_output("settings job"), @r#"
    job
      tone = "warm"  from habit
        overrides "brisk" from search
        overrides "wry" from voice
        overrides "plain" from default
        conflict search and voice disagree; habit settles it
      banned = ["just","very"]  from voice
        combined with ["very"] from default
    [exit 0]
    "#);
    project.write("habits.toml", "toen = 'warm'").run_refused("next", "GATE_ERROR");
    assert_eq!(project.write("habits.toml", "").get_next(), "job/settle");
    project.run_ok("decide job/settle wry");
    project.run_ok("advance");
    assert_eq!(project.read("out.md"), "wry");
}

#[test]
fn a_projection_follows_every_transition_and_leaves_the_rest_alone() {
    let route = r#"
        [artifacts]
        state = { path = "state.md" }
        [[projection]]
        artifact = "state"
        section = "Progress"
        run = 'phases.keys().map(|id| `- ${id}: ${phases[id].state}`).join("\n")'
        [[phase]]
        id = "a"
        reads = ["state"]
        [[phase]]
        id = "b"
    "#;
    let project = TestProject::with_routes(&[("job", route)]);
    project.write("state.md", "# Mine\r\n\r\nHands off.\r\n").complete_task("job/a", "ann", &[]);
    project.complete_task("job/b", "ann", &[]);
    assert_eq!(
        project.read("state.md"),
        "# Mine\r\n\r\nHands off.\r\n\r\n## Progress\r\n\r\n- a: done\r\n- b: done\r\n"
    );
    assert_eq!(
        (project.get_next().as_str(), &project.run_ok("repair job")["repaired"]),
        ("done", &json!([]))
    );
    assert_eq!(project.replace("state.md", "off", "on").get_states("job"), "stale waiting");
}

#[test]
fn a_group_is_written_once_and_work_can_follow_a_choice() {
    let group = "[[phase]]\nid = 'pick-<<what>>'\nask = 'Which <<what>>?'\noptions = [{ id = 'a' }, { id = '<<other=b>>' }]\n[[phase]]\nid = 'use-<<what>>'\nfollows = ['pick-<<what>>']\nprompt = '{{ phases[\"pick-<<what>>\"].option }}'";
    let route = "[[phase]]\nuse = 'pick.toml'\nwith = { what = 'hat' }\n[[phase]]\nuse = 'pick.toml'\nwith = { what = 'coat', other = 'c' }\nwhen = 'false'";
    let project = TestProject::with_routes(&[("job", route)]);
    project.write("gatefold/rules/pick.toml", group).run_ok("decide job/pick-hat b");
    assert_eq!(project.run_ok("open")["package"]["prompt"], "b");
    project.run_ok("complete job/use-hat");
    assert_eq!(project.get_states("job"), "done done skipped skipped");
    project.run_ok("reopen job/pick-hat");
    project.run_ok("decide job/pick-hat a");
    assert_eq!(project.get_states("job"), "done stale waiting waiting");
}

#[cfg(unix)]
#[test]
fn work_in_place_is_found_by_comparison_and_a_command_is_bound_to_it() {
    let route = r#"
        [artifacts]
        todo = { path = "todo.md" }
        code = { path = "src/**", gitignore = true, optional = true, editable = true }
        [[phase]]
        id = "plan"
        writes = ["todo"]
        [[phase]]
        id = "build"
        in_place = true
        writes = ["todo", "code"]
        [[phase]]
        id = "test"
        reads = ["code"]
        command = ["sh", "src/test.sh"]
        timeout = 1
    "#;
    let project = TestProject::with_routes(&[("job", route)]);
    project.write(".gitignore", "*.log\n").write("src/test.sh", "true").complete_task(
        "job/plan",
        "ann",
        &[("todo.md", "- [ ] it")],
    );
    project.open_task(
        "job/build",
        "ann",
        &[
            ("todo.md", "- [x] it"),
            ("src/test.sh", "echo broken; exit 1"),
            ("run.log", ""),
            ("stray.md", ""),
        ],
    );
    assert_eq!(
        project.run_refused("complete job/build", "OUTPUT_OUTSIDE_CONTRACT")["path"],
        "stray.md"
    );
    fs::remove_file(project.path("stray.md")).unwrap();
    project.run_ok("complete job/build");
    assert!(
        project.run_refused("advance", "COMMAND_FAILED")["message"]
            .as_str()
            .unwrap()
            .ends_with("broken")
    );
    assert!(
        project
            .write("src/test.sh", "sleep 60")
            .capture_output("advance")
            .contains("was killed after 1 seconds")
    );
    project.write("src/test.sh", "echo ok > src/out.log").run_ok("advance");
    assert_eq!(project.get_states("job"), "done done done");
    assert_eq!(project.write("src/new.c", "int x;").get_states("job"), "done done stale");
}

#[test]
fn tasks_that_wait_for_each_other_are_reported() {
    let route = |own_names: &str, theirs: &str| {
        format!(
            "[artifacts]\nmine = {{ path = '{own_names}' }}\ntheirs = {{ path = '{theirs}' }}\n[[phase]]\nid = 'p'\nreads = ['theirs']\nwrites = ['mine']"
        )
    };
    let project =
        TestProject::with_routes(&[("a", &route("a.md", "b.md")), ("b", &route("b.md", "a.md"))]);
    project.run_refused("next", "WAIT_CYCLE");
    project.run_refused("verify", "WAIT_CYCLE");
}
