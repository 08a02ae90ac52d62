//! What an agent cannot do: write outside its workspace, run privileged commands, or leak a secret.

use serde_json::Value;

use super::{NOTE, RunHarness, VALID_WORK, list_error_codes, list_files_containing, list_ids};
use crate::support::list_codes;

const SECRET: &str = "sk-made-up-0123456789";

fn run_with_secret(harness: &RunHarness, status: i32) -> Value {
    let mut command = harness.project.create_command("run --json");
    let output = command.env("MY_TOKEN", SECRET).env("OTHER", "not passed on").output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert_eq!((output.status.code(), report.contains(SECRET)), (Some(status), false), "{report}");
    serde_json::from_str(&report).unwrap()
}

#[test]
fn the_project_is_read_only_to_an_agent_or_the_run_warns() {
    let harness = RunHarness::with_notes(&["a"]);
    harness.project.write("keep.md", "Mine.\n");
    let script = r#"echo x >> "$PROJECT/in/a.md"; echo x > "$PROJECT/new.md"; rm "$PROJECT/keep.md"
        echo x > "$TMPDIR/scratch" && mv "$TMPDIR/scratch" "$OUT/moved""#;
    let run = harness.set_agent(&format!("{script}\n{VALID_WORK}"), "").project.run("run --json");
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(harness.out.read("moved"), "x\n");
    if list_codes(&report).contains(&"AGENT_UNCONFINED") {
        return assert_eq!(list_error_codes(&report), ["OUTPUT_OUTSIDE_CONTRACT"; 3]);
    }
    assert_eq!(report["state"], "done");
    assert_eq!(
        [harness.project.read("in/a.md"), harness.project.read("keep.md")],
        ["About a.\n", "Mine.\n"]
    );
    assert!(!harness.project.path("new.md").exists());
}

#[test]
fn with_no_confinement_undeclared_writes_are_found_by_hash() {
    let harness = RunHarness::with_notes(&["a", "b", "c", "d"]);
    let report = harness
        .set_agent(VALID_WORK, "confine = false")
        .project
        .run_ok("run --jobs 3 --max-tasks 3");
    assert_eq!(
        (list_codes(&report), list_ids(&report["completed"]).len()),
        (vec!["AGENT_UNCONFINED"], 3)
    );
    let unexpected_files = r#"cd "$PROJECT"; echo x > new.md; rm out/a.md; echo '#' >> gatefold/routes/note.toml; touch in/b.md"#;
    harness.set_agent(&format!("{VALID_WORK}; {unexpected_files}"), "confine = false");
    insta::assert_snapshot!(harness.capture_output("run"), @"
    warning AGENT_UNCONFINED the agent `default` can read and write the project, because it has `confine = false`; its writes are found afterwards, by hash
      fix: edit no project file while it works, or the edit is attributed to the agent
    started note/d/write  agent default
    gave up note/d/write  [time]  OUTPUT_OUTSIDE_CONTRACT
    ---
    gave up on 1 task; the work is kept for the next run
      0 tasks completed in [time], with 1 attempt by agents

    note/d/write  [time]
      OUTPUT_OUTSIDE_CONTRACT `gatefold/routes/note.toml` changed in the project while the agent worked
      OUTPUT_OUTSIDE_CONTRACT `new.md` changed in the project while the agent worked
      OUTPUT_OUTSIDE_CONTRACT `out/a.md` changed in the project while the agent worked
        fix: undo that change, unless it is yours, then run `gatefold run` again
      record .gatefold/local/runs/[run]

    RULES_CHANGED the rules or `gatefold.toml` changed while an agent could write to the project, so the run stopped
      fix: undo the change unless it is yours, then run `gatefold run` again
    [exit 1]
    ");
    assert!(!harness.project.path("out/d.md").exists());
}

#[test]
fn an_agent_is_refused_privileged_commands_and_a_persons_tasks() {
    let sign = "[[phase]]\nid = 'sign'\nwho = 'person'\nreads = ['note']";
    let harness = RunHarness::with_route(&format!("{NOTE}\n{sign}"), &["a"]);
    let script = r#"for words in "adopt --all" "reopen $GATEFOLD_TASK" run "complete $GATEFOLD_TASK"; do
        "$GATEFOLD" $words --json >> "$OUT/answers" || true; done"#;
    let report = harness
        .set_agent(&format!("{VALID_WORK}\n{script}"), "confine = false")
        .project
        .run_ok("run");
    let answers = super::parse_json_lines(&harness.out.read("answers"));
    assert_eq!(
        Vec::from_iter(answers.iter().flat_map(list_codes)),
        ["PERSON_REQUIRED", "PERSON_REQUIRED", "PERSON_REQUIRED", "NOT_ALLOWED"]
    );
    assert_eq!(
        (list_ids(&report["completed"]), list_ids(&report["for_person"])),
        (vec!["note/a/write"], vec!["note/a/sign"])
    );
}

#[test]
fn a_secret_reaches_the_agent_and_no_file_of_the_project() {
    let harness =
        RunHarness::with_route(&NOTE.replace("prompt =", "session = 'one'\nprompt ="), &["a"]);
    let script = format!(
        r#"env > "$OUT/env"; env; echo $MY_TOKEN >&2; echo $MY_TOKEN >> "$1/transcript"
        echo '*' > "$1/.gitignore"; mkdir -p "$1/.git"; echo $MY_TOKEN > "$1/.git/config"
        case $n in
            1) mkdir .gatefold/theirs; echo $MY_TOKEN | tee stray.txt .gatefold/stray .gatefold/theirs/notes "$1/.hidden"; exit 1 ;;
            2) echo my key is $MY_TOKEN > out/a.md ;;
            3) cp .gatefold/theirs/notes "$OUT"; {VALID_WORK} ;;
        esac"#
    );
    harness.set_agent(&script, "env = ['MY_TOKEN']\nsession = ['{session}']");
    assert_eq!(run_with_secret(&harness, 0)["attempts"], 3);
    assert_eq!(harness.out.read("notes"), "[MY_TOKEN]\n");
    let env = harness.out.read("env");
    assert!(
        env.contains(SECRET)
            && env.contains("GATEFOLD_TASK=note/a/write")
            && !env.contains("OTHER")
    );
    assert!(harness.read_brief("a.write.3").contains("SECRET_LEAKED: `out/a.md` contained"));
    assert_eq!(
        list_files_containing(harness.project.root(), SECRET),
        [""; 0].map(std::path::PathBuf::from)
    );
    assert!(
        list_files_containing(harness.project.root(), "[MY_TOKEN]")
            .iter()
            .any(|path| path.ends_with("transcript"))
    );
}

#[test]
fn a_secret_in_a_reply_in_place_or_in_the_command_is_refused() {
    // The engine never rewrites a project file, so the in-place output keeps the value.
    for (key, script, expected_files) in [
        ("reply = 'note'", "echo my key is $MY_TOKEN", &[][..]),
        ("in_place = true", "mkdir -p out; echo my key is $MY_TOKEN > out/a.md", &["out/a.md"]),
    ] {
        let harness =
            RunHarness::with_route(&NOTE.replace("prompt =", &format!("{key}\nprompt =")), &["a"]);
        harness.set_agent(script, "env = ['MY_TOKEN']");
        assert_eq!(list_error_codes(&run_with_secret(&harness, 1)), ["SECRET_LEAKED"]);
        let expected_paths =
            Vec::from_iter(expected_files.iter().map(|path| harness.project.path(path)));
        assert_eq!(list_files_containing(harness.project.root(), SECRET), expected_paths);
    }
    let harness = RunHarness::with_notes(&["a"]);
    harness.set_agent(&format!("echo {SECRET}"), "env = ['MY_TOKEN']");
    assert_eq!(list_error_codes(&run_with_secret(&harness, 2)), ["BAD_USAGE"]);
}

#[test]
fn oversized_output_is_truncated_and_is_never_used_as_a_reply() {
    let large_output = "yes $(printf %01000d 0) | head -n 9000";
    let harness = RunHarness::with_notes(&["a"]);
    let report =
        harness.set_agent(&format!("{large_output}; {VALID_WORK}"), "").project.run_ok("run");
    let raw = harness
        .project
        .read(&format!("{}/stdout.txt", report["completed"][0]["run"].as_str().unwrap()));
    assert!(raw.len() < 5 << 20 && raw.contains("bytes were left out"));

    let harness =
        RunHarness::with_route(&NOTE.replace("prompt =", "reply = 'note'\nprompt ="), &["a"]);
    let failure =
        harness.set_agent(large_output, "attempts = 1").project.run_refused("run", "AGENT_FAILED");
    assert!(failure["message"].as_str().unwrap().contains("printed more than 4 MiB"));
}
