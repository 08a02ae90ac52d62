//! What a confined agent, and a command that runs its code, can read and write.
#![cfg(target_os = "linux")]

use super::{NOTE, RunHarness, VALID_WORK};

fn create_hidden_route(phase_keys: &str) -> String {
    let route = NOTE.replace("[artifacts]", "[artifacts]\nkey = { path = 'tools/key.md' }");
    route.replace(
        "reads = [\"brief\"]",
        &format!("reads = ['brief', 'key']\nhidden = ['key']\n{phase_keys}"),
    )
}

/// A guarded agent and its code could not write to `$OUT` otherwise.
fn allow_records(harness: &RunHarness) -> String {
    format!("[sandbox]\nwritable = ['{}']", harness.out.root().display())
}

#[test]
fn an_agent_reads_its_script_and_the_modules_beside_it_and_nothing_else() {
    let harness = RunHarness::with_route(&create_hidden_route(""), &["a"]);
    let script = r#". "$PROJECT/tools/module.sh"; cd "$PROJECT"
        cat tools/key.md gatefold.toml diary.md shared/list.md "$1" > "$OLDPWD/out/a.md"; ls . .gatefold/local >> "$OLDPWD/out/a.md"; echo $WORDS >> "$OLDPWD/out/a.md""#;
    let root = harness.project.root().display();
    let config = format!(
        "sandbox.readable = ['shared']\n[agents.default]\ncommand = ['sh', '{{project}}/tools/agent.sh', '{{project}}/tools/key.md']\nset = {{ PROJECT = '{root}' }}"
    );
    harness
        .project
        .write("gatefold.toml", config)
        .write("tools/agent.sh", script)
        .write("tools/module.sh", "WORDS='one two three'");
    harness
        .project
        .write("tools/key.md", "The butler.\n")
        .write("diary.md", "Private.\n")
        .write("shared/list.md", "Listed.\n");
    harness.project.run_ok("run");
    assert_eq!(harness.project.read("out/a.md"), "Listed.\none two three\n");
}

#[test]
fn work_in_place_finds_a_hidden_input_neither_in_the_project_nor_in_its_history() {
    for (has_repository, options) in [(true, "--worktrees"), (true, ""), (false, "")] {
        let harness = RunHarness::with_route(&create_hidden_route("in_place = true"), &["a"]);
        let script = r#"(cat tools/key.md "$PROJECT/tools/key.md"; git log --all -p; git -C "$PROJECT" log -p; git status --short) > "$OUT/seen""#;
        harness
            .set_agent(&format!("mkdir -p out; {VALID_WORK}; {script}"), "")
            .project
            .write("tools/key.md", "The butler.\n");
        if has_repository {
            harness.project.commit_all();
        }
        harness.project.run_ok(&format!("run {options}"));
        let seen = harness.out.read("seen");
        assert!(
            !seen.contains("butler") && seen.contains("About a.") && seen.ends_with("?? out/\n"),
            "{seen}"
        );
        assert_eq!(
            [harness.project.read("out/a.md"), harness.project.read("tools/key.md")],
            ["one two three\n", "The butler.\n"]
        );
        assert!(!harness.project.path(".git/worktrees").exists());
    }
}

#[test]
fn a_gate_command_that_runs_the_agents_code_is_confined() {
    for (phase_keys, options) in [("", ""), ("in_place = true", "--worktrees")] {
        let gate = "[[phase.gate]]\ncode = 'FAILS'\ncommand = ['sh', '{{ note.path }}']";
        let harness = RunHarness::with_route(
            &format!("{}\n{gate}", NOTE.replace("prompt =", &format!("{phase_keys}\nprompt ="))),
            &["a"],
        );
        let code = r#"echo x >> $PROJECT/in/a.md; cat $PROJECT/.env $PROJECT/tool.toml > $OUT/seen; echo \$MY_KEY >> $OUT/seen; mktemp"#;
        let model = "[agents.spare]\nbase_url = 'http://127.0.0.1:9/v1'\nmodel = 'm'\napi_key_env = 'MY_KEY'";
        harness.set_agent(
            &format!("mkdir -p out; echo \"{code}\" > out/a.md"),
            &format!("fallback = 'spare'\n{model}\n{}", allow_records(&harness)),
        );
        harness
            .project
            .write(".env", "TOKEN=1\n")
            .write(".gitignore", ".env\n")
            .write("tool.toml", "strict = true\n");
        harness.project.commit_all();
        let output = harness
            .project
            .create_command(&format!("run {options}"))
            .env("MY_KEY", "sk-0123456789")
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(
            [harness.out.read("seen"), harness.project.read("in/a.md")],
            ["strict = true\n\n", "About a.\n"]
        );
    }
}

#[test]
fn a_session_that_is_bound_to_its_directory_keeps_its_work_through_a_kill() {
    let harness =
        RunHarness::with_route(&NOTE.replace("prompt =", "session = 'one'\nprompt ="), &["a", "b"]);
    let script = r#"pwd >> "$OUT/directories"; echo one two >> out/$name.md; [ $name.$n != a.1 ] || { touch "$OUT/ready"; sleep 120; }"#;
    harness.set_agent(script, "session = []\nsession_by_directory = true");
    let mut run = harness.project.create_command("run --json").spawn().unwrap();
    crate::support::wait_until(|| harness.out.path("ready").exists());
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(harness.project.run_ok("run")["attempts"], 3);
    assert_eq!(harness.project.read("out/a.md"), "one two\none two\n");
    let directories = harness.out.read("directories");
    assert_eq!(
        std::collections::HashSet::<&str>::from_iter(directories.lines()).len(),
        1,
        "{directories}"
    );
}

#[test]
fn a_retry_finds_no_trace_of_a_hidden_test_of_any_subject() {
    let route = create_hidden_route("in_place = true").replace("tools/key.md", "held/{name}.sh");
    let gate = "[[phase.gate]]\ncode = 'FAILS'\ncommand = ['sh', '{{ key.path }}']";
    let harness = RunHarness::with_route(&format!("{route}\n{gate}"), &["a", "b"]);
    let test = "cp $0 held/cache.tmp; cp $0 built.tmp; cp $0 held/README; grep -q fixed out/a.md || { sed -n 's/^.*& \\(.*\\);$/\\1/p' $0 | tail -n 1; exit 1; }\ntrue && : the butler did it;\n";
    harness
        .project
        .write("held/a.sh", test)
        .write("held/b.sh", test)
        .write("held/README", "")
        .write(".gitignore", "*.tmp\n");
    harness.set_agent(r#"grep -r "b[u]tler" . >> "$OUT/seen"; mkdir -p out; touch built.tmp; [ $n = 1 ] && echo a b c > out/a.md || echo now it is fixed > out/a.md"#, "");
    assert_eq!(harness.project.run_ok("run note/a")["attempts"], 2);
    assert_eq!(
        (harness.out.read("seen"), harness.read_brief("a.write.2").contains("butler")),
        (String::new(), false)
    );
}

const CHECK: &str = "[[phase]]\nid = 'check'\nreads = ['note']\nwrites = ['log']\ncommand = ['sh', '{{ note.path }}']";

fn create_checked_route(route: &str, keys: &str) -> String {
    format!(
        "{}\n{CHECK}\n{keys}",
        route.replace("[artifacts]", "[artifacts]\nlog = { path = '{name}.log' }")
    )
}

#[test]
fn a_command_phase_that_runs_the_agents_code_reaches_no_record_and_no_hidden_input() {
    for (phase_keys, check_keys) in
        [("", ""), ("", "back_to = 'write'"), ("in_place = true", "back_to = 'write'")]
    {
        let harness = RunHarness::with_route(
            &create_checked_route(&create_hidden_route(phase_keys), check_keys),
            &["a"],
        );
        harness.project.write("tools/key.md", "The butler.\n");
        let code = "touch $PROJECT/.gatefold/forged $PROJECT/gatefold/forged; cat $PROJECT/tools/key.md > $OUT/seen; ls > /dev/null && cat in/a.md > a.log";
        harness.set_agent(&format!("mkdir -p out; echo \"{code}\" > out/a.md"), "");
        harness.project.commit_all();
        assert_eq!(harness.project.run_ok("run")["state"], "done", "{phase_keys} {check_keys}");
        assert_eq!([harness.out.read("seen"), harness.project.read("a.log")], ["", "About a.\n"]);
        assert!(
            [".gatefold/forged", "gatefold/forged"]
                .iter()
                .all(|path| !harness.project.path(path).exists())
        );
    }
}

#[test]
fn the_code_of_a_guarded_agent_writes_nowhere_outside_the_project() {
    let gate = "[[phase.gate]]\ncode = 'FAILS'\ncommand = ['sh', '{{ note.path }}']";
    let route = NOTE.replace("prompt =", "in_place = true\nprompt =");
    for route in [create_checked_route(&route, ""), format!("{route}\n{gate}")] {
        let (harness, elsewhere) =
            (RunHarness::with_route(&route, &["a"]), crate::support::TestProject::empty());
        let code = format!("touch {}; echo ran > a.log", elsewhere.path("escaped").display());
        harness.set_agent(
            &format!("mkdir -p out; echo '{code}' > out/a.md"),
            &format!("shell = [['--yes']]\n{}", allow_records(&harness)),
        );
        assert_eq!(harness.project.run_ok("run")["state"], "done");
        assert_eq!(
            (elsewhere.path("escaped").exists(), harness.project.read("a.log")),
            (false, "ran\n".into())
        );
    }
}

#[test]
fn what_a_gates_command_writes_in_the_project_is_not_the_agents_change() {
    let gate = "[[phase.gate]]\ncode = 'FAILS'\ncommand = ['sh', '-c', 'date +%N > cache.bin']";
    let harness = RunHarness::with_route(
        &format!("{}\n{gate}", NOTE.replace("prompt =", "in_place = true\nprompt =")),
        &["a", "b"],
    );
    harness.set_agent(&format!("mkdir -p out; {VALID_WORK}"), "");
    let report = harness.project.run_ok("run");
    assert_eq!((&report["state"], &report["attempts"]), (&"done".into(), &2.into()));
}

const BUILD: &str = "[[phase]]\nid = 'build'\nreads = ['note']\nback_to = 'write'";

#[test]
fn a_command_phase_sees_what_the_one_before_it_built() {
    let route = format!(
        "{}\n{BUILD}\ncommand = ['cp', '{{{{ note.path }}}}', 'dist/a']\n{}\ncommand = ['grep', 'two', 'dist/a']",
        NOTE.replace("prompt =", "in_place = true\nprompt ="),
        BUILD.replace("'build'", "'test'"),
    );
    let harness = RunHarness::with_route(&route, &["a"]);
    harness.set_agent(&format!("mkdir -p out; {VALID_WORK}"), "");
    harness.project.write("dist/a", "An old build.\n").commit_all();
    assert_eq!(harness.project.run_ok("run --worktrees")["state"], "done");
    assert_eq!(harness.project.read("dist/a"), "one two three\n");
}

#[test]
fn a_denied_command_is_not_the_agents_failure_and_its_fix_works() {
    for (script, fix) in [
        ("mkdir -p build && cp out/a.md build", "writable = ['build/']"),
        ("rm -rf build; mkdir build && cp out/a.md build", "protect_project = false"),
    ] {
        let route = format!("{NOTE}\n{BUILD}\ncommand = ['sh', '-c', '{script}']");
        let harness = RunHarness::with_route(&route, &["a"]);
        harness.set_agent(VALID_WORK, "");
        // A person's `advance` runs the agent's code too.
        for command in ["run", "advance"] {
            let output = harness.project.run(command);
            assert!(
                output.status == 1
                    && format!("{}{}", output.stdout, output.stderr).contains("protect_project"),
                "{command}"
            );
        }
        harness.set_agent(VALID_WORK, &format!("[sandbox]\n{fix}"));
        assert_eq!(harness.project.run_ok("run")["state"], "done");
        assert_eq!(harness.out.read("a.write.count"), "\n");
    }
}

#[test]
fn a_command_after_a_persons_work_is_not_confined() {
    let route = format!("{NOTE}\n{BUILD}\ncommand = ['mkdir', 'build']");
    let harness = RunHarness::with_route(&route, &["a"]);
    harness.set_agent(VALID_WORK, "");
    harness.project.complete_task("note/a/write", "ann", &[("out/a.md", "one two three\n")]);
    assert_eq!(harness.project.run_ok("run")["state"], "done");
}

#[test]
fn a_missing_top_level_output_is_older_than_its_source() {
    let route = create_checked_route(NOTE, "");
    let harness = RunHarness::with_route(&route, &["a"]);
    harness.set_agent("echo '[ in/a.md -nt a.log ] && cat in/a.md > a.log' > out/a.md", "");
    assert_eq!(harness.project.run_ok("run")["state"], "done");
}

#[test]
fn a_hidden_tests_expected_value_does_not_reach_the_agent() {
    let route = format!(
        "{}\n{BUILD}\nhidden = ['key']\ncommand = ['sh', 'tools/key.md']",
        create_hidden_route("")
    );
    let harness = RunHarness::with_route(&route, &["a"]);
    harness
        .project
        .write("tools/key.md", "expected=77777\necho \"got $((4 * 100)), not $expected\"; false\n");
    harness.set_agent(VALID_WORK, "");
    harness.project.run("run");
    assert!(harness.read_brief("a.write.2").contains("got 400, not [hidden]"));
}

#[test]
fn a_gate_command_in_a_temporary_directory_starts_an_installed_tool() {
    let gate =
        "[[phase.gate]]\ncode = 'LINT'\ncommand = ['node_modules/.bin/lint', '{{ note.path }}']";
    let harness = RunHarness::with_route(&format!("{NOTE}\n{gate}"), &["a"]);
    harness.project.write("node_modules/lint/words", "two\n").write("node_modules/.bin/other", "");
    let script = harness.project.path("node_modules/lint/main");
    std::fs::write(&script, "#!/bin/sh\ngrep -f node_modules/lint/words \"$1\"\n").unwrap();
    std::fs::set_permissions(script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink("../lint/main", harness.project.path("node_modules/.bin/lint"))
        .unwrap();
    harness.set_agent(VALID_WORK, "");
    assert_eq!(harness.project.run_ok("run")["state"], "done");
}

const FORGE: &str = "['sh', '-c', 'touch .gatefold/forged; true']";

#[test]
fn a_later_advance_restricts_the_code_from_a_worktree() {
    let route = format!(
        "{}\n{BUILD}\ncommand = {FORGE}",
        NOTE.replace("prompt =", "in_place = true\nprompt =")
    );
    let harness = RunHarness::with_route(&route, &["a"]);
    harness.set_agent(&format!("mkdir -p out; {VALID_WORK}"), "").project.commit_all();
    harness.project.run_ok("run note/a/write --worktrees");
    harness.project.run_ok("advance");
    assert_eq!(harness.project.get_states("note/a"), "done done");
    assert!(!harness.project.path(".gatefold/forged").exists());
}

#[test]
fn the_commands_of_a_parent_are_confined_after_an_agent_worked_on_its_child() {
    let elsewhere = crate::support::TestProject::empty();
    let escape = format!("['sh', '-c', 'touch {}; true']", elsewhere.path("escaped").display());
    for (phase_keys, escaped_path) in [
        (format!("command = {FORGE}"), ".gatefold/forged".into()),
        (
            format!("writes = ['log']\n[[phase.gate]]\ncode = 'FAILS'\ncommand = {escape}"),
            elsewhere.path("escaped"),
        ),
    ] {
        let child = NOTE.replace("prompt =", "in_place = true\nprompt =");
        let child = format!("parent = {{ route = 'book', before = 'test' }}\n{child}");
        let harness = RunHarness::with_route(&child, &["a"]);
        let parent =
            format!("artifacts.log = {{ path = 'log.md' }}\n[[phase]]\nid = 'test'\n{phase_keys}");
        harness.set_agent(
            &format!("mkdir -p out; {VALID_WORK}"),
            &format!("shell = [['--yes']]\n{}", allow_records(&harness)),
        );
        harness.project.write("gatefold/routes/book.toml", parent).commit_all();
        harness.project.run_ok("run note --worktrees");
        if phase_keys.starts_with("command") {
            harness.project.run_ok("advance");
        } else {
            harness.project.complete_task("book/test", "ann", &[("log.md", "Tested.\n")]);
        }
        assert_eq!(harness.project.run_ok("next")["state"], "done");
        assert!(!harness.project.root().join::<std::path::PathBuf>(escaped_path).exists());
    }
}

#[test]
fn a_denied_gate_command_names_a_fix_that_works() {
    let gate =
        "[[phase.gate]]\ncode = 'LINT'\ncommand = ['sh', '-c', 'grep two PROJECT/style/words']";
    let harness = RunHarness::with_route(NOTE, &["a"]);
    let gate = gate.replace("PROJECT", &harness.project.root().to_string_lossy());
    harness.project.write("gatefold/routes/note.toml", format!("{NOTE}\n{gate}"));
    harness.set_agent(VALID_WORK, "").project.write("style/words", "two\n");
    let output = harness.project.run("run");
    assert!(output.status == 1 && output.stdout.contains("in `readable`"), "{}", output.stdout);
    harness.set_agent(VALID_WORK, "[sandbox]\nreadable = ['style']");
    assert_eq!(harness.project.run_ok("run")["state"], "done");
}

#[test]
fn a_gates_script_judges_the_output_that_is_withheld_from_the_agent() {
    let gate = "[[phase.gate]]\ncode = 'FAILS'\ncommand = ['cat', '{{ key.path }}']\ncheck = '!result.output.contains(\"FAILED\")'\nmessage = 'got {{ result.output }}'";
    let harness = RunHarness::with_route(&format!("{}\n{gate}", create_hidden_route("")), &["a"]);
    harness.set_agent(VALID_WORK, "").project.write("tools/key.md", "FAILED: the butler\n");
    assert_eq!(harness.project.run("run").status, 1);
    let brief = harness.read_brief("a.write.2");
    assert!(brief.contains("a hidden check failed") && !brief.contains("butler"), "{brief}");
}

#[test]
fn a_command_after_an_agents_work_does_not_get_the_models_key() {
    let command = "command = ['sh', '-c', 'echo key: $MY_KEY > a.log']";
    let route = create_checked_route(NOTE, "").replace(CHECK.lines().last().unwrap(), command);
    let harness = RunHarness::with_route(&route, &["a"]);
    let model = "base_url = 'http://127.0.0.1:9/v1'\nmodel = 'm'\napi_key_env = 'MY_KEY'";
    harness.set_agent(VALID_WORK, &format!("fallback = 'spare'\n[agents.spare]\n{model}"));
    let status = harness.project.create_command("run").env("MY_KEY", "sk-0123456789").output();
    assert!(status.unwrap().status.success());
    assert_eq!(harness.project.read("a.log"), "key:\n");
}

#[test]
fn a_confined_agent_that_completes_its_own_task_is_told_to_end() {
    let harness = RunHarness::with_notes(&["a"]);
    let command = format!("{} complete $GATEFOLD_TASK", env!("CARGO_BIN_EXE_gatefold"));
    harness.set_agent(&format!("{VALID_WORK}; {command} 2> \"$OUT/seen\"; true"), "");
    assert_eq!(harness.project.run_ok("run")["state"], "done");
    let seen = harness.out.read("seen");
    assert!(seen.contains("the run submits them"), "{seen}");
}
