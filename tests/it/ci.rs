//! `verify --base` on real repositories, and the reports that CI reads.

use std::process::Command;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::post::{self, BRIEF, DRAFT, LEDGER, PAGE, REVIEW, ROUTE, TEXT};
use crate::support::{TestProject, copy_directory, get_repository_root, list_codes};

const VERIFY: &str = "verify --base main";

/// Commits the project as `main`, and goes on in a branch.
fn create_branch(project: TestProject) -> TestProject {
    project.commit_all().run_git("switch --create work");
    project
}

fn list_review_codes(answer: &Value) -> Vec<&str> {
    let items = answer["base"]["review"].as_array().unwrap();
    items.iter().map(|item| item["code"].as_str().unwrap()).collect()
}

/// The command in a finding's fix.
fn extract_command(finding: &Value) -> &str {
    finding["fix"].as_str().unwrap().split('`').nth(1).unwrap()
}

/// A project in `my notes/`, with a fault in one file, a missing file and a decision.
fn create_invalid_project() -> TestProject {
    let (inner, outer) = (post::create_fresh(), TestProject::empty());
    copy_directory(inner.root(), &outer.path("my notes"));
    let outer = create_branch(outer);
    inner
        .write("posts/蜜蜂, 100%/brief.md", "蜜蜂")
        .complete_draft("bees", TEXT)
        .complete_review("bees", "pass");
    inner.run_ok("decide post/bees/approve yes --note 'fine\n::error::[a](b) {0} \u{1b}[2J'");
    inner.complete_task("post/蜜蜂, 100%/draft", "ann", &[("posts/蜜蜂, 100%/draft.md", TEXT)]);
    inner.write("posts/蜜蜂, 100%/draft.md", "短");
    std::fs::remove_file(inner.path(DRAFT)).unwrap();
    copy_directory(inner.root(), &outer.path("my notes"));
    outer
}

#[test]
fn valid_work_passes_and_manual_decisions_are_listed() {
    let project = create_branch(post::create_fresh());
    project.write("posts/ants/brief.md", "Ants.").write("posts/ants/draft.md", TEXT);
    project.run_ok("adopt post/ants/draft");
    project.run_ok("reopen post/ants/draft --reason 'too plain'");
    project.open_task("post/bees/draft", "ann", &[(DRAFT, "Buzz.")]);
    project.run_ok("waive post/bees/draft --reason 'a haiku' --as chief");
    project.complete_draft("bees", "Buzz.").complete_review("bees", "pass").publish_post("bees");
    project.replace(ROUTE, "Blog post", "Post").commit_all();
    assert_snapshot!(project.capture_output(VERIFY), @"
    For the reviewer
      RULES_CHANGED `gatefold/routes/post.toml` was changed
      ADOPTED [post/ants/draft] adopted (ann)
      HISTORY_CHANGED [post/ants/draft] reopened (ann): too plain
      WAIVED [post/bees/draft] waived `TOO_SHORT` (chief): a haiku
      REVIEWED [post/bees/review] completed (bob)
      DECIDED [post/bees/approve] chose `yes` (ann)

    verified 2 subjects under the rules of main
    [exit 0]
    ");
}

#[test]
fn a_branch_cannot_weaken_a_rule_or_setting_even_under_a_seal() {
    let weakenings =
        [(ROUTE, ">= settings.min_words", ">= 1"), ("gatefold.toml", "words = 5", "words = 1")];
    for (file, strict, permissive) in weakenings {
        let project = create_branch(post::create_fresh());
        project.replace(file, strict, permissive).complete_draft("bees", "Buzz.").run_ok("verify");
        let answer = project.run_json(VERIFY, 1);
        assert_eq!(
            (list_codes(&answer), list_review_codes(&answer)),
            (vec!["TOO_SHORT"], vec!["RULES_CHANGED"])
        );

        // Sealed, and with the rules put back, only the base's gates can tell.
        project
            .complete_review("bees", "pass")
            .publish_post("bees")
            .replace(file, permissive, strict)
            .run_ok("verify");
        project.run_ok(extract_command(&project.run_refused(VERIFY, "TOO_SHORT")));
        project
            .complete_draft("bees", TEXT)
            .complete_review("bees", "pass")
            .publish_post("bees")
            .run_ok(VERIFY);
    }
}

#[test]
fn a_seal_hides_no_dropped_phase_changed_action_or_own_review() {
    let with = |old: &str, new: &str, work: &dyn Fn(&TestProject), code: &str| {
        let project = create_branch(post::create_fresh());
        let rules = project.read(ROUTE);
        work(project.replace(ROUTE, old, new).complete_draft("bees", TEXT));
        project.write(ROUTE, rules).run_ok("verify");
        assert_eq!(list_codes(&project.run_json(VERIFY, 1)), [code]);
    };
    let unapproved =
        |project: &TestProject| drop(project.complete_review("bees", "pass").run_ok("advance"));
    with("ask =", "when = 'false'\nask =", &unapproved, "TASK_NOT_LEGAL");
    let published =
        |project: &TestProject| _ = project.complete_review("bees", "pass").publish_post("bees");
    with("draft.text)", "`other text`)", &published, "OUTPUT_CHANGED");
    let self_reviewed = |project: &TestProject| {
        project.complete_task("post/bees/review", "ann", &[(REVIEW, r#"{"verdict": "pass"}"#)]);
    };
    with("independent_of = [\"draft\"]", "", &self_reviewed, "NOT_INDEPENDENT");
}

#[test]
fn an_input_may_change_after_a_new_seal_and_an_old_seal_stays_history() {
    let project = create_branch(post::create_fresh());
    project
        .complete_draft("bees", TEXT)
        .complete_review("bees", "pass")
        .publish_post("bees")
        .write(BRIEF, "Wasps.");
    assert_eq!(list_review_codes(&project.run_ok(VERIFY)), ["REVIEWED", "DECIDED"]);

    let project = post::create_published();
    project.write("gatefold.toml", "settings.min_words = 500");
    assert!(
        list_review_codes(&create_branch(project).write(BRIEF, "Wasps.").run_ok(VERIFY)).is_empty()
    );
}

#[test]
fn a_removed_tail_or_ledger_fails_and_the_fix_restores_it() {
    let project = post::create_reviewed();
    let before = project.read(LEDGER);
    project.run_ok("decide post/bees/approve not-yet");
    let project = create_branch(project);
    for removed in [false, true] {
        project.write(LEDGER, &before).run_ok("verify");
        if removed {
            project.run_git(&format!("rm --force {LEDGER}"));
        }
        let finding = project.commit_all().run_refused(VERIFY, "LEDGER_DAMAGED");
        project.run_git(extract_command(&finding).strip_prefix("git ").unwrap()).run_ok(VERIFY);
    }
}

#[test]
fn a_ledger_is_watched_whatever_its_subject_is_called() {
    let route = "subjects = '[`.café`]'\nvariables = ['name']\n[[phase]]\nid = 'go'\nask = 'Go?'\noptions = [{ id = 'no' }]";
    let project = TestProject::with_routes(&[("r", route)]);
    project.run_ok("decide r/.café/go no");
    create_branch(project).run_git("rm -r .gatefold/ledger").run_refused(VERIFY, "LEDGER_DAMAGED");
}

#[test]
fn a_base_with_new_commits_supplies_its_rules_and_its_new_events_are_not_required() {
    let project = create_branch(post::create_fresh());
    project.complete_draft("bees", TEXT).commit_all().run_git("switch main");
    project
        .write("posts/ants/brief.md", "Ants.")
        .complete_draft("ants", TEXT)
        .commit_all()
        .run_git("switch work");
    project.run_ok(VERIFY);
    project.run_git("switch main").write("gatefold.toml", "settings.min_words = 50");
    let answer = project.commit_all().run_git("switch work").run_json(VERIFY, 1);
    assert_eq!((list_codes(&answer), list_review_codes(&answer)), (vec!["TOO_SHORT"], vec![]));
}

#[test]
fn a_repaired_merge_a_rename_and_windows_line_ends_only_grow() {
    let origin = post::create_reviewed();
    let clone = origin.clone_repository("--config core.autocrlf=true");
    let verify = "verify --base origin/main";
    assert!(list_review_codes(&clone.run_ok(verify)).is_empty());
    origin.run_ok("decide post/bees/approve yes");
    clone.run_ok("decide post/bees/approve yes --as cy");
    assert!(!clone.try_merge(&origin));
    clone.run_ok("repair");
    clone
        .commit_all()
        .run_git("fetch origin")
        .run_git("mv posts/bees posts/hive")
        .run_ok("rename post/bees hive");
    assert_eq!(
        list_review_codes(&clone.run_ok(verify)),
        ["DECIDED", "HISTORY_CHANGED", "HISTORY_CHANGED"]
    );
}

#[test]
fn a_shallow_clone_is_compared_with_the_base_itself() {
    let origin = post::create_reviewed();
    let origin = create_branch(origin);
    let first = origin.read(LEDGER).lines().next().unwrap().to_owned();
    origin.write(LEDGER, first + "\n").commit_all();
    let clone = origin.clone_repository("--no-local --depth 1 --no-single-branch");
    clone.run_refused("verify --base origin/main", "LEDGER_DAMAGED");
}

#[test]
fn it_runs_no_command_and_writes_nothing() {
    let route = "[[phase]]\nid = 'test'\ncommand = ['touch', 'ran']";
    let project = create_branch(TestProject::with_routes(&[("build", route)]));
    project.write("gatefold/routes/other.toml", route).run_ok(VERIFY);
    assert!(!project.path("ran").exists() && !project.path(".gatefold").exists());
}

#[test]
fn invalid_rules_fail_on_either_side_and_a_new_project_uses_its_own() {
    let project = create_branch(post::create_fresh());
    project.replace(ROUTE, "seal =", "sael =").run_refused(VERIFY, "RULES_INVALID");
    project.commit_all().run_git("switch --detach main");
    let broken = project.run_json("verify --base work", 2);
    assert!(broken["findings"][0]["message"].as_str().unwrap().starts_with("in `work`: "));

    let new = create_branch(TestProject::empty());
    copy_directory(post::create_published().root(), new.root());
    let noted = &new.run_ok(VERIFY)["base"]["review"][0]["message"];
    assert_eq!(noted, "`main` has no project here, so the branch's own rules apply");
    new.write(PAGE, "edited").run_refused(VERIFY, "FORMAL_FILE_CHANGED");
}

#[test]
fn a_base_that_cannot_be_used_is_named() {
    let project = post::create_fresh();
    assert!(project.capture_output(VERIFY).starts_with("BAD_USAGE `--base` needs git: "));
    project.commit_all();
    assert_snapshot!(project.capture_output("verify --base=--all"), @"
    BAD_USAGE git knows no commit `--all`
      fix: check the name, and fetch it: in GitHub Actions, check out with `fetch-depth: 0`
    [exit 2]
    ");
    project.run_json("verify --base main --set min_words=1", 2);
}

#[cfg(unix)]
#[test]
fn the_bases_links_are_followed_inside_the_project_only() {
    let project = post::create_reviewed();
    let link = |target: &str| {
        std::fs::remove_file(project.path("gatefold")).ok();
        std::os::unix::fs::symlink(target, project.path("gatefold")).unwrap();
    };
    std::fs::rename(project.path("gatefold"), project.path("rules")).unwrap();
    link("posts/../rules");
    assert!(list_review_codes(&project.commit_all().run_ok(VERIFY)).is_empty());
    for (target, cause) in
        [("../rules", "points outside the project"), ("gatefold", "symlink loop")]
    {
        link(target);
        assert!(project.commit_all().capture_output(VERIFY).contains(cause), "{target}");
    }
}

#[test]
fn annotations_point_into_the_repository_and_keep_text_as_text() {
    let (project, line) =
        (create_invalid_project(), "verify --base main --project 'my notes' --format github");
    let screen = project.capture_output(line);
    // Git sets this for its hooks.
    let in_hook =
        project.create_command(line).env("GIT_DIR", project.path(".git")).output().unwrap();
    assert_eq!(String::from_utf8(in_hook.stdout).unwrap() + "[exit 1]", screen);
    assert_snapshot!(screen, @r"
    ::error file=my notes/gatefold/routes/post.toml,line=15,title=ARTIFACT_MISSING::post/bees/draft: `posts/bees/draft.md` is missing%0Afix: write `posts/bees/draft.md` in the workspace that `gatefold open post/bees/draft` creates
    ::error file=my notes/posts/蜜蜂%2C 100%25/draft.md,line=1,title=TOO_SHORT::post/蜜蜂, 100%25/draft: 1 words are fewer than 5%0Afix: say more
    ::notice file=my notes/.gatefold/ledger/post/bees.jsonl,line=2,title=REVIEWED::post/bees/review: completed (bob)%0Areview: check that bob did this, and that you agree: `gatefold log post/bees/review`
    ::notice file=my notes/.gatefold/ledger/post/bees.jsonl,line=3,title=DECIDED::post/bees/approve: chose `yes` (ann): fine%0A::error::[a](b) {0} \u{1b}[2J%0Areview: check that ann did this, and that you agree: `gatefold log post/bees/approve`
    [exit 1]
    ");
}

#[test]
fn every_format_reports_broken_rules_with_the_same_status() {
    let project = post::create_fresh();
    project.replace(ROUTE, "seal =", "sael =");
    let report = |format: &str| {
        let run = project.run(&format!("verify --format {format}"));
        assert_eq!((run.status, run.stderr.as_str()), (2, ""));
        run.stdout
    };
    assert!(report("github").starts_with(&format!("::error file={ROUTE},line=53,")));
    assert_eq!(report("json"), project.run("verify --json").stdout);
    let log: Value = serde_json::from_str(&report("sarif")).unwrap();
    assert_eq!(log["runs"][0]["results"][0]["ruleId"], "RULES_INVALID");
}

fn get_sarif(project: &TestProject, options: &str) -> Value {
    serde_json::from_str(&project.run(&format!("verify {options} --format sarif")).stdout).unwrap()
}

#[test]
fn sarif_describes_each_rule_and_locates_each_result() {
    let log = get_sarif(&create_invalid_project(), "--base main --project 'my notes'");
    let run = &log["runs"][0];
    let row = |result: &Value| {
        let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
        assert!(rule["id"] == result["ruleId"] && rule["help"]["text"].is_string());
        let span = &result["locations"][0]["physicalLocation"];
        let row = json!([
            result["level"],
            rule["shortDescription"]["text"],
            span["artifactLocation"]["uri"],
            span["region"]["startLine"],
            result["message"]["text"].as_str().unwrap().rsplit_once('\n').unwrap().0,
        ]);
        format!("{row}\n")
    };
    assert_snapshot!(run["results"].as_array().unwrap().iter().map(row).collect::<String>(), @r#"
    ["error","A required file is missing.","my%20notes/gatefold/routes/post.toml",15,"post/bees/draft: `posts/bees/draft.md` is missing"]
    ["error","The check `TOO_SHORT` fails.","my%20notes/posts/%E8%9C%9C%E8%9C%82%2C%20100%25/draft.md",1,"post/蜜蜂, 100%/draft: 1 words are fewer than 5"]
    ["note","A review was completed.","my%20notes/.gatefold/ledger/post/bees.jsonl",2,"post/bees/review: completed (bob)"]
    ["note","A decision was answered.","my%20notes/.gatefold/ledger/post/bees.jsonl",3,"post/bees/approve: chose `yes` (ann): fine\n::error::\\[a\\](b) {{0}} \u001b\\[2J"]
    "#);
}

#[test]
#[ignore = "needs the SARIF 2.1.0 schema at GATEFOLD_SARIF_SCHEMA"]
fn tools_sarif_satisfies_its_schema() {
    let schema = std::fs::read_to_string(std::env::var("GATEFOLD_SARIF_SCHEMA").unwrap()).unwrap();
    // Its pattern for `language` has a stray bracket, which a strict validator will not compile.
    let schema = schema.replace("{2}]?$", "{2}$");
    let options = jsonschema::options().should_validate_formats(true);
    let validator = options.build(&serde_json::from_str(&schema).unwrap()).unwrap();
    let mut log = get_sarif(&create_invalid_project(), "--base main --project 'my notes'");
    for log in [&log, &get_sarif(&post::create_fresh(), ""), &get_sarif(&TestProject::empty(), "")]
    {
        validator.validate(log).unwrap();
    }
    log["runs"][0]["results"][0]["level"] = json!("notice");
    assert!(!validator.is_valid(&log));
}

#[test]
#[ignore = "needs pre-commit at GATEFOLD_PRE_COMMIT"]
fn tools_pre_commit_stops_a_commit_that_edits_a_formal_file() {
    let (hooks, home, project) =
        (TestProject::empty(), TestProject::empty(), post::create_published());
    let manifest = ".pre-commit-hooks.yaml";
    hooks.write(manifest, std::fs::read(get_repository_root().join(manifest)).unwrap());
    hooks.commit_all().run_git("tag v1");
    let config = json!({ "repos": [
        { "repo": hooks.root(), "rev": "v1", "hooks": [{ "id": "gatefold-verify" }] },
    ] });
    project.write(".pre-commit-config.yaml", config.to_string()).commit_all();
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_gatefold")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let run = || {
        let mut command = Command::new(std::env::var("GATEFOLD_PRE_COMMIT").unwrap());
        command.arg("run").env("PATH", &path).env("PRE_COMMIT_HOME", home.root());
        let output = command.current_dir(project.root()).output().unwrap();
        (output.status.success(), String::from_utf8(output.stdout).unwrap())
    };
    assert!(matches!(run(), (true, shown) if shown.contains("Passed")));
    project.run_git(&format!("rm {PAGE}"));
    assert!(matches!(run(), (false, shown) if shown.contains("FORMAL_FILE_CHANGED")));
}
