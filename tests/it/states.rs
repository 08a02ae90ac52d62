//! State is derived from content, and from nothing else.

use insta::assert_snapshot;
use serde_json::Value;

use crate::post::{self, BRIEF, DRAFT, REVIEW, ROUTE, TEXT};
use crate::support::{TestProject, list_codes};

fn get_phase(project: &TestProject, subject: &str, index: usize) -> Value {
    project.run_ok(&format!("status {subject}"))["subjects"][0]["phases"][index].clone()
}

#[test]
fn an_empty_output_is_not_done_and_the_finding_says_how_it_is_empty() {
    let route = "evidence = 'files'\n[artifacts]\nplan = { path = 'plan.md', template = '# Plan' }\n[[phase]]\nid = 'plan'\nwrites = ['plan']";
    let project = TestProject::with_routes(&[("job", route)]);
    for (text, variant) in [
        ("", "is empty"),
        (" \r\n\u{3000}", "contains only white space"),
        ("<!-- todo -->", "contains only comments"),
        ("\u{feff}# Plan\r\n", "is still the untouched template"),
    ] {
        project.write("plan.md", text);
        assert_eq!(
            project.run_ok("next")["task"]["findings"][0]["message"],
            format!("`plan.md` {variant}")
        );
    }
    assert_eq!(project.write("plan.md", "# Plan\nGo.").get_next(), "done");
}

#[test]
fn an_edited_input_is_named_and_an_unchanged_redo_ends_the_cascade() {
    let project = post::create_reviewed();
    let brief = project.read(BRIEF);
    project.write(BRIEF, "Something else.");
    assert_eq!(project.get_states("post/bees"), "stale waiting waiting waiting");
    assert_eq!(project.run_refused("verify", "CANDIDATE_MISMATCH")["path"], BRIEF);
    assert_eq!(project.write(BRIEF, brief).get_states("post/bees"), "done done ready waiting");

    project.run_ok("reopen post/bees/draft");
    project.run_ok("verify");
    assert_eq!(
        project.complete_draft("bees", TEXT).get_states("post/bees"),
        "done done ready waiting"
    );
}

#[test]
fn context_comments_prompts_and_line_ends_bind_nothing() {
    let project = post::create_reviewed();
    project
        .write("guides/new.md", "A new guide.")
        .write(DRAFT, format!("\u{feff}{}", TEXT.replace('\n', "\r\n")));
    project.replace(ROUTE, "title", "# A comment\ntitle").replace(ROUTE, "Say why.", "Be kind.");
    project.write(ROUTE, format!("\u{feff}{}", project.read(ROUTE).replace('\n', "\r\n")));
    assert_eq!(project.get_states("post/bees"), "done done ready waiting");
    assert_eq!(
        TestProject::copy_of(project.root()).get_states("post/bees"),
        "done done ready waiting"
    );
}

#[test]
fn tightening_a_gate_reopens_only_what_fails_it() {
    let project = post::create_reviewed();
    project.write("posts/ants/brief.md", "Ants.").complete_draft("ants", &TEXT.repeat(3));
    project.replace(ROUTE, ">= settings.min_words", ">= 2 * settings.min_words");
    assert_eq!(project.get_states("post/ants"), "done ready waiting waiting");
    assert_eq!(project.get_states("post/bees"), "stale waiting waiting waiting");
}

#[test]
fn a_manual_edit_of_an_editable_output_is_checked_again_and_invalidates_its_review() {
    let project = post::create_reviewed();
    assert_eq!(
        project.write(DRAFT, TEXT.repeat(2)).get_states("post/bees"),
        "done stale waiting waiting"
    );
    assert_eq!(
        project.write(DRAFT, "Buzz.").get_states("post/bees"),
        "stale waiting waiting waiting"
    );
}

#[test]
fn nobody_turns_revise_into_pass_with_an_editor() {
    let project = post::create_fresh();
    project
        .complete_draft("bees", TEXT)
        .complete_review("bees", "revise")
        .replace(REVIEW, "revise", "pass");
    assert_eq!(project.get_states("post/bees"), "stale waiting waiting waiting");
}

#[test]
fn a_seal_holds_until_it_is_lifted_and_holds_again_after_an_unchanged_redo() {
    let project = post::create_published();
    project.write(BRIEF, "Changed.").write("gatefold.toml", "[settings]\nmin_words = 900");
    assert_eq!(project.get_states("post/bees"), "done done done done");

    let project = post::create_published();
    project.run_ok("reopen post/bees/draft --reason 'second look'");
    assert_eq!(project.get_states("post/bees"), "stale waiting waiting waiting");
    project.complete_draft("bees", TEXT).write(BRIEF, "Changed.");
    assert_eq!(project.get_states("post/bees"), "done done done done");
}

#[test]
fn an_action_is_bound_to_its_code_and_the_settings_that_it_reads() {
    let route = "[settings]\nmark = '!'\nother = 1\n[artifacts]\nout = { path = 'out.md' }\n[[phase]]\nid = 'make'\nwrites = ['out']\nrun = 'write(out, lib::shout(settings.mark))'";
    let project = TestProject::with_routes(&[("job", route)]);
    let module = "gatefold/rules/lib.rhai";
    project
        .write(module, "fn shout(mark) { \"hey\" + mark }\nfn unused() { 1 }\n")
        .run_ok("advance");
    project.replace(module, "{ 1 }", "{ 2 }").replace(
        module,
        "fn shout(mark) {",
        "// Loud.\nfn shout(mark) { // very\n",
    );
    assert_eq!(project.write("gatefold.toml", "settings.other = 2").get_next(), "done");
    assert_eq!(project.write("gatefold.toml", "settings.mark = '?'").get_states("job"), "stale");
    project.run_ok("advance");
    assert_eq!(project.replace(module, "hey", "ho").get_states("job"), "stale");
}

#[test]
fn a_rule_that_errs_blocks() {
    let checks = [
        ("facts.data.absent != 1", "the key `absent`"),
        ("facts.data[\"absent\"] != 1", "absent"),
        ("!(facts.data.score < 10)", "cannot compare a string with a number"),
        ("facts.data.score != 9", "cannot compare a string with a number"),
        ("!(facts.data.none < 10)", "cannot compare nothing with a number"),
        ("facts.data.score", "it returned a string"),
        ("[1]", "expected a string or a map"),
        ("throw \"no\"", "no"),
        ("let s = \"x\"; s.pad(9000000000, \"y\"); true", "memory limit"),
        ("write(facts, \"x\"); true", "only an action may write"),
    ];
    for (check, cause) in checks {
        let route = format!(
            "evidence = 'files'\n[artifacts]\nfacts = {{ path = 'f.json' }}\n[[phase]]\nid = 'p'\nreads = ['facts']\n[[phase.gate]]\ncode = 'G'\ncheck = '{check}'"
        );
        let project = TestProject::with_routes(&[("job", &route)]);
        project.write("f.json", r#"{"score": "9", "none": null}"#);
        let finding = project.run_refused("next", "GATE_ERROR");
        assert!(finding["message"].as_str().unwrap().contains(cause), "{check}: {finding}");
        assert_eq!(finding["line"], 9, "{check}");
    }
}

#[test]
fn scripts_cannot_reach_outside() {
    for check in
        ["sleep(1); true", "timestamp(); true", "eval(\"true\")", "try { 1 } catch { 2 }; true"]
    {
        let route = format!("[[phase]]\nid = 'p'\n[[phase.gate]]\ncode = 'G'\ncheck = '{check}'");
        assert_eq!(
            list_codes(&TestProject::with_routes(&[("job", &route)]).run_json("next", 2)),
            ["RULES_INVALID"],
            "{check}"
        );
    }
    let route = "evidence = 'files'\n[[phase]]\nid = 'p'\nwhen = 'print(1); import \"outside\" as o; false'";
    let project = TestProject::with_routes(&[("job", route)]);
    project.write("outside.rhai", "fn f() {}").run_refused("next", "GATE_ERROR");
}

#[test]
fn a_skip_needs_permission_and_a_reason_and_frees_its_readers() {
    let route = "[settings]\nquick = false\n[artifacts]\nnotes = { path = 'notes.md' }\n[[phase]]\nid = 'research'\nwrites = ['notes']\nskip = 'settings.quick'\n[[phase]]\nid = 'write'\nreads = ['notes']";
    let project = TestProject::with_routes(&[("job", route)]);
    project.run_refused("skip job/research --reason hurry", "NOT_ALLOWED");
    project
        .write("gatefold.toml", "settings.quick = true")
        .run_json("skip job/research --reason ' '", 2);
    project.run_ok("skip job/research --reason hurry");
    assert_eq!(project.get_states("job"), "skipped ready");
    assert_eq!(project.write("gatefold.toml", "").get_states("job"), "ready waiting");
}

#[test]
fn a_warning_never_blocks() {
    let project = post::create_fresh();
    project
        .replace(ROUTE, "fix = \"say more\"", "severity = \"warning\"")
        .complete_draft("bees", "Buzz.");
    let draft = get_phase(&project, "post/bees", 0);
    assert_eq!((&draft["state"], list_codes(&draft)), (&"done".into(), vec!["TOO_SHORT"]));
}

#[test]
fn names_in_any_script_survive_in_ids_paths_commands_and_tables() {
    let project = post::create_fresh();
    for name in ["库存盘点", "cafe\u{301}", "a [b]$", "10", "9", "e\u{1b}[31m"] {
        project.write(&format!("posts/{name}/brief.md"), "A brief.");
    }
    project
        .complete_draft("库存盘点", "蜜蜂用舞蹈指路。")
        .complete_draft("caf\u{e9}", TEXT)
        .complete_draft("a [b]$", TEXT);
    assert_eq!(project.read("posts/cafe\u{301}/draft.md"), TEXT);
    assert_snapshot!(project.capture_output("status"), @r"
    post  7 subjects: 1 blocked, 6 ready
                   draft    review   approve  publish
      9            ready    waiting  waiting  waiting
      10           ready    waiting  waiting  waiting
      a [b]$       done     ready    waiting  waiting
      bees         ready    waiting  waiting  waiting
      café         done     ready    waiting  waiting
      e\u{1b}[31m  blocked  blocked  blocked  blocked
      库存盘点     done     ready    waiting  waiting

      SUBJECT_NAME_INVALID [post/e\u{1b}[31m/draft] posts/e\u{1b}[31m/brief.md: `e\u{1b}[31m` cannot be a subject of `post`: it contains '\u{1b}', which Windows does not allow in a file name
        fix: give its files another name
    [exit 0]
    ");
    assert_eq!(
        project.run_ok("next --role editor --as bob")["commands"][0],
        "gatefold open 'post/a [b]$/review' --as bob"
    );
}

#[test]
fn two_thousand_subjects_give_one_small_answer_and_long_lists_count_what_is_omitted() {
    let project = post::create_fresh();
    (1..=2000).for_each(|n| _ = project.write(&format!("posts/{n}/brief.md"), "A brief."));
    assert!(project.run("next --json").stdout.len() < 1000);
    assert!(
        project.capture_output("next --all").contains("… and 1951 more tasks: add `--offset 50`")
    );
    let table = project.capture_output("status");
    assert!(table.lines().count() < 70 && table.contains("… and 1941 more subjects"), "{table}");
}

#[test]
fn explain_shows_the_values_that_a_gate_saw_and_the_way_forward() {
    let project = post::create_fresh();
    project.write(DRAFT, "Buzz buzz.");
    assert_snapshot!(project.capture_output("explain post/bees/draft"), @"
    ready post/bees/draft  work for writer
      TOO_SHORT posts/bees/draft.md: 2 words are fewer than 5
        fix: say more
      RECEIPT_MISSING the outputs of `draft` exist, but it has no receipt
        fix: submit them with `gatefold open post/bees/draft` and `gatefold complete post/bees/draft`; or a person runs `gatefold adopt post/bees/draft`

    Files
      reads    brief   posts/bees/brief.md
      context  guides  guides/*.md          absent
      writes   draft   posts/bees/draft.md

    Gates
      failed  TOO_SHORT  gatefold/routes/post.toml:23
              draft.words >= settings.min_words
              draft.words = 2
              settings.min_words = 5

    Way forward
      gatefold open post/bees/draft --as ann
    [exit 0]
    ");
    let steps = &project.run_ok("explain post/bees/approve")["way_forward"];
    assert_eq!(
        *steps,
        serde_json::json!([
            "gatefold open post/bees/draft --as ann",
            "then `post/bees/review`",
            "then `post/bees/approve`"
        ])
    );
}

#[test]
fn text_edited_under_a_seal_inherits_no_approval_when_a_later_phase_is_reopened() {
    let project = post::create_published();
    project.write(BRIEF, "Changed.").run_ok("reopen post/bees/publish");
    assert_eq!(project.get_states("post/bees"), "done done done stale");
    project.write(DRAFT, "Short.").run_ok("advance");
    assert_eq!(project.get_states("post/bees"), "stale waiting waiting waiting");
    assert_eq!(project.read(post::PAGE), TEXT);
    assert_eq!(project.write(DRAFT, TEXT).get_states("post/bees"), "done done done stale");

    let (project, edited) = (post::create_published(), format!("{TEXT}More."));
    project.write(DRAFT, &edited).run_ok("reopen post/bees/publish");
    assert_eq!(project.get_states("post/bees"), "done stale waiting waiting");
    assert_eq!(
        project.complete_review("bees", "pass").get_states("post/bees"),
        "done done stale waiting"
    );
    assert_eq!(project.publish_post("bees").read(post::PAGE), edited);
    assert_eq!(project.write(DRAFT, "Short.").get_states("post/bees"), "done done done done");
}

#[test]
fn an_edit_that_was_reviewed_before_the_seal_stays_history() {
    let project = post::create_fresh();
    project.complete_draft("bees", TEXT).write(DRAFT, format!("{TEXT}More."));
    project.complete_review("bees", "pass").publish_post("bees").write(BRIEF, "Changed.");
    project.run_ok("reopen post/bees/publish");
    assert_eq!(project.get_states("post/bees"), "done done done stale");
}

#[test]
fn a_later_write_exempts_only_the_gates_that_read_that_file() {
    let route = r#"
        [settings]
        least = 1
        [artifacts]
        text = { path = "text.md" }
        notes = { path = "notes.md", optional = true }
        [[phase]]
        id = "write"
        context = ["notes"]
        writes = ["text"]
        gate = [
            { code = "SHORT", check = "text.words >= settings.least" },
            { code = "UNANSWERED", check = "!notes.exists" },
        ]
        [[phase]]
        id = "comment"
        reads = ["text"]
        writes = ["notes"]
    "#;
    let project = TestProject::with_routes(&[("job", route)]);
    project.complete_task("job/write", "ann", &[("text.md", "Two words.")]);
    project.complete_task("job/comment", "bob", &[("notes.md", "Fine.")]);
    assert_eq!(project.get_states("job"), "done done");
    project.write("gatefold.toml", "settings.least = 3").run_refused("verify", "SHORT");
    assert_eq!(project.get_states("job"), "stale waiting");
}
