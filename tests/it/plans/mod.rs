//! Execution plans.

use std::io::Write;
use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{TestProject, get_repository_root, list_codes};

const REPORT: &str = include_str!("report.toml");
const ROUTE: &str = "gatefold/routes/report.toml";
const LEDGER: &str = ".gatefold/ledger/report/q1.jsonl";

const THOROUGH: &str = "
reason: The board will read it.
settings: { depth: 2, extras: [cost, risk] }
steps: [[cost, risk], probe, draft]
skip: { research: It was done last year. }
rounds: { review: 1 }
";

fn create_project() -> TestProject {
    let project = TestProject::with_routes(&[("report", REPORT)]);
    project.write("reports/q1/brief.md", "The first quarter.");
    project
}

fn create_planned_project(plan: &str) -> TestProject {
    let project = create_project();
    project.write("plan.yaml", plan).run_ok("plan report/q1 plan.yaml");
    project
}

fn list_ready_phases(project: &TestProject) -> String {
    let next = project.run_ok("next --all");
    let tasks = next["tasks"].as_array().unwrap().iter();
    tasks.map(|task| task["phase"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn format_findings(answer: &Value) -> String {
    let findings = answer["findings"].as_array().unwrap().iter();
    findings
        .map(|item| format!("{}: {}\n", item["line"], item["message"].as_str().unwrap()))
        .collect()
}

impl TestProject {
    fn write_part(&self, phase: &str, text: &str) -> Value {
        self.complete_task(
            &format!("report/q1/{phase}"),
            phase,
            &[(&format!("reports/q1/{phase}.md"), text)],
        )
    }
}

#[test]
fn a_plan_is_shown_with_what_was_injected() {
    let project = create_project();
    assert_snapshot!(project.capture_output("plan report/q1"), @r#"
    no plan for report/q1
      cost: 12 of 16

      on   research
      on   probe     SHALLOW
      off  cost
      off  risk
      on   draft     TOO_SHORT
      on   lint      RUDE, if its condition holds
      on   review    REJECTED
      on   approve
      on   publish   writes site/q1.md
      off  mirror    writes mirror/q1.md

    A plan has a `reason`. It may order phases in `steps`, `skip` optional ones, and set:
      settings.depth   0 to 3                  How deep to probe
      settings.extras  any of ["cost","risk"]
      settings.quick   true or false
      rounds.review    1 to 5

    gatefold plan report/q1 FILE
    [exit 0]
    "#);
    project.write("plan.yaml", THOROUGH);
    assert_snapshot!(project.capture_output("plan report/q1 plan.yaml"), @r#"
    plan recorded for report/q1
      why: The board will read it.
      depth = 2
      extras = ["cost","risk"]
      rounds of review: 1
      cost: 8 of 16

      skipped   research
      planned   cost
      planned   risk
      planned   probe     SHALLOW
      planned   draft     TOO_SHORT
      injected  lint      RUDE, if its condition holds
      injected  review    REJECTED
      injected  approve
      injected  publish   writes site/q1.md
      off       mirror    writes mirror/q1.md

    Injected 4 phases with 2 gates.

      report/q1/research  ready → skipped
        SKIPPED `research` was skipped: It was done last year.
      report/q1/probe  ready → waiting
        WAITING it waits for `report/q1/cost`
      report/q1/cost  skipped → ready
        ARTIFACT_MISSING `reports/q1/cost.md` is missing
      report/q1/risk  skipped → ready
        ARTIFACT_MISSING `reports/q1/risk.md` is missing
    [exit 0]
    "#);
    let event: Value = serde_json::from_str(&project.read(LEDGER)).unwrap();
    assert_eq!(
        (&event["type"], &event["injected"]["review"]),
        (&json!("plan"), &json!(["REJECTED"]))
    );
}

#[test]
fn a_recorded_plan_changes_what_is_offered_and_what_is_asked() {
    let project = create_project();
    project.write("plan.yaml", THOROUGH);
    // Waits until the stamps are old enough to be trusted.
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(list_ready_phases(&project), "research probe");
    assert_eq!(project.run_ok("plan report/q1 plan.yaml --check")["recorded"], false);
    assert_eq!(list_ready_phases(&project), "research probe");
    project.run_ok("plan report/q1 plan.yaml");
    assert_eq!(list_ready_phases(&project), "cost risk");
    project.run_refused("open report/q1/probe", "TASK_NOT_LEGAL");
    assert_eq!(
        project.run_ok("explain report/q1/probe")["way_forward"][0],
        "gatefold open report/q1/cost --as ann"
    );

    project.write_part("risk", "Low.");
    project.write_part("cost", "High.");
    assert_eq!(list_ready_phases(&project), "probe");
    project.open_task("report/q1/probe", "ann", &[("reports/q1/probe.md", "Two words")]);
    project.run_refused("complete report/q1/probe", "SHALLOW");
    project.run_ok("cancel report/q1/probe");
    project.write_part("probe", "Three whole words");
    project.write_part("draft", "Sales went up.");
    project.complete_task("report/q1/lint", "ann", &[]);
    assert!(list_codes(&project.write_part("review", "revise")).contains(&"ROUNDS_EXHAUSTED"));
    project.run_ok("verify");

    project.write("reports/q2/brief.md", "The second quarter.");
    assert!(project.get_states("report/q2").starts_with("ready ready skipped skipped"));
}

#[test]
fn a_plan_is_shared_through_git_and_a_later_one_replaces_it() {
    let (origin, clone) = (create_planned_project(THOROUGH), TestProject::empty());
    let git = |line: &str| {
        let mut git = std::process::Command::new("git");
        git.args(["-c", "user.name=ann", "-c", "user.email=ann@example.com"]);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(shlex::split(line).unwrap());
        assert!(git.current_dir(origin.root()).output().unwrap().status.success(), "{line}");
    };
    ["init", "add gatefold gatefold.toml reports", "commit -m base"].into_iter().for_each(git);
    assert_eq!(origin.run_ok("verify --base HEAD")["base"]["review"][0]["code"], "PLANNED");
    ["add .gatefold", "commit -m plan"].into_iter().for_each(git);
    git(&format!("clone . '{}'", clone.root().display()));
    assert_eq!(list_ready_phases(&clone), "cost risk");

    let mut piped = clone.create_command("plan report/q1 -");
    let mut child = piped.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(br#"{"reason": "As usual."}"#).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(list_ready_phases(&clone), "research probe");
}

#[test]
fn what_would_omit_a_required_phase_is_dropped() {
    let project = create_project();
    project.write(
        "plan.toml",
        "reason = \"Hurry.\"\nsettings.depth = 0\nskip.review = \"Slow.\"\nskip.approve = \"Slow.\"\nskip.publish = \"Slow.\"",
    );
    let answer = project.run_ok("plan report/q1 plan.toml");
    assert_snapshot!(format_findings(&answer), @"
    2: `depth = 0` would disable `probe`, so it is ignored
    3: a plan may not skip `review`, so it stays
    4: a plan may not skip `approve`, so it stays
    5: a plan may not skip `publish`, so it stays
    ");
    assert_eq!((&answer["plan"]["settings"], &answer["plan"]["skip"]), (&json!({}), &json!({})));
    assert_eq!(answer["injected"]["probe"], json!(["SHALLOW"]));
}

#[test]
fn a_plan_that_cannot_be_followed_is_refused_and_not_recorded() {
    let project = create_project();
    let refusals = [
        "reason: [",
        "settings: {}",
        "reason: A\nsettings:\n  depth: 9\n  mirror: true\n  extras: [fame]\nrounds:\n  review: 6\ngates: []",
        "reason: A\nsteps:\n- publish\n- draft\n- draft\n- cost",
        "reason: A\nsteps:\n- [draft, review]",
        "reason: A\nsettings: { depth: 3, extras: [cost, risk] }\nrounds: { review: 5 }",
    ];
    let refusals = refusals.map(|plan| {
        format_findings(&project.write("p.yaml", plan).run_json("plan report/q1 p.yaml", 1))
    });
    assert_snapshot!(refusals.join("\n"), @r#"
    1: `p.yaml`: unclosed bracket '['

    1: `p.yaml`: "reason" is a required property

    3: `p.yaml` at `/settings/depth`: 9 is greater than the maximum of 3
    5: `p.yaml` at `/settings/extras/0`: "fame" is not one of ["cost","risk"]
    3: `p.yaml` at `/settings`: Additional properties are not allowed ('mirror' was unexpected)
    7: `p.yaml` at `/rounds/review`: 6 is greater than the maximum of 5
    1: `p.yaml`: Additional properties are not allowed ('gates' was unexpected)

    5: the plan names `draft` twice
    6: `cost` does not apply under these settings
    3: `publish` must follow `draft`

    3: `draft` is not read-only, so it cannot run beside `review`
    3: `review` must follow `draft`

    null: the plan costs 22, and the budget is 16
    "#);
    for line in ["report/q9 p.yaml", "report/q1 absent.yaml", "report/q1 p.yaml --set depth=2"] {
        assert_eq!(list_codes(&project.run_json(&format!("plan {line}"), 2)), ["BAD_USAGE"]);
    }
    assert!(!project.path(LEDGER).exists());
}

#[test]
fn what_people_have_set_or_locked_outranks_a_plan() {
    let settled = [
        ("gatefold.toml", "settings.depth = 3".to_owned()),
        ("gatefold/overlays/report.toml", "settings.depth = 3".to_owned()),
        (ROUTE, format!("{REPORT}\n[locks]\ndepth = \"at-most\"")),
    ];
    for (path, text) in settled {
        let project = create_project();
        project.write(path, text).write("plan.yaml", "reason: A\nsettings: { depth: 2 }");
        project.run_refused("plan report/q1 plan.yaml", "PLAN_INVALID");
    }
}

#[test]
fn sealed_work_keeps_the_settings_that_it_was_checked_with() {
    let project = create_project();
    project.replace(ROUTE, "id = \"probe\"", "id = \"probe\"\nseal = true");
    project.replace(ROUTE, "when = \"settings.depth > 0\"", "").write_part("probe", "Two words");
    project
        .write("plan.yaml", "reason: A\nsettings: { extras: [cost] }")
        .run_ok("plan report/q1 plan.yaml");
    project.write("plan.yaml", "reason: B\nsettings: { depth: 3 }");
    project.run_refused("plan report/q1 plan.yaml", "PLAN_INVALID");
    project.run_ok("reopen report/q1/probe");
    project.run_ok("plan report/q1 plan.yaml");
}

#[test]
fn a_plan_lapses_when_the_rules_no_longer_allow_it() {
    let project = create_planned_project(THOROUGH);
    project.replace(ROUTE, "max = 3", "max = 1");
    assert_eq!(list_ready_phases(&project), "research probe");
    assert!(list_codes(&project.run_ok("next")["task"]).contains(&"PLAN_LAPSED"));
}

#[test]
fn a_planned_skip_can_be_taken_back_and_a_plan_hides_no_tampering() {
    let project = create_planned_project("reason: A\nskip: { research: Known. }");
    project.run_ok("reopen report/q1/research");
    assert_eq!(list_ready_phases(&project), "research probe");
    project.write_part("probe", "Two words");
    project.write("reports/q1/probe.md", "Other words");
    project
        .write("plan.yaml", "reason: B\nsteps: [research, probe]")
        .run_ok("plan report/q1 plan.yaml");
    project.run_refused("verify", "OUTPUT_CHANGED");
}

#[test]
fn rules_may_not_let_a_plan_bypass_them() {
    let diagnostics = [
        ("quick = {}", "mirror = {}"),
        ("quick = {}", "budget = { min = 1, max = 99 }"),
        ("min = 0, max = 3", "min = 0"),
        ("skip = \"true\"\nwrites", "skip = \"settings.quick\"\nwrites"),
        ("to_json(settings)", "to_json(settings.depth)"),
        (
            "ask = \"Publish?\"",
            "ask = \"Publish?\"\nrisk = \"{{ 'low' if settings.quick else 'high' }}\"",
        ),
        ("notes.md\" }", "notes.md\", when = \"!settings.quick\" }"),
        ("id = \"lint\"", "id = \"lint\"\ncommand = [\"lint\", \"{{ settings.depth }}\"]"),
    ];
    let diagnostics = diagnostics.map(|(old, new)| {
        format_findings(&create_project().replace(ROUTE, old, new).run_json("check", 2))
    });
    assert_snapshot!(diagnostics.concat(), @"
    19: a plan may not set `mirror`, as it decides the formal write of `mirror`
    19: a plan may not set `budget`, as it decides the budget
    17: these bounds do not fit a number
    19: a plan may not set `quick`, as it decides the skipping of `research`
    17: a plan may not set `depth`, as it decides the formal write of `publish`
    19: a plan may not set `quick`, as it decides the risk of `approve`
    19: a plan may not set `quick`, as it decides which files of `notes` are required
    17: a plan may not set `depth`, as it decides the command of `lint`
    ");
}

#[test]
fn a_change_to_what_plans_may_do_shows_in_diff() {
    let project = create_planned_project(THOROUGH);
    project.write("other/routes/report.toml", REPORT.replace("max = 3", "max = 1"));
    let answer = project.run_ok("diff --rules other");
    assert!(answer["rules"][0]["details"][0].as_str().unwrap().starts_with("plan.settings"));
    assert_eq!(answer["next_to"], "report/q1/research");
}

#[test]
fn a_plan_of_one_step_compiles_in_every_pack_with_all_else_injected() {
    for pack in crate::support::list_pack_names() {
        let (sample, rules) = (TestProject::from_sample(&pack), format!("--pack {}", pack));
        let task = sample.run_ok(&format!("next {rules}"))["task"].clone();
        let (subject, phase) = task["id"].as_str().unwrap().rsplit_once('/').unwrap();
        sample.write("plan.json", json!({ "reason": "Only this.", "steps": [phase] }).to_string());
        let unplanned = sample.run_ok(&format!("plan '{subject}' {rules}"));
        let compiled = sample.run_ok(&format!("plan '{subject}' plan.json --check {rules}"));
        let mut expected = unplanned["injected"].as_object().unwrap().clone();
        assert!(expected.shift_remove(phase).is_some(), "{}", pack);
        assert_eq!(compiled["injected"], Value::from(expected), "{}", pack);
    }
}

#[test]
fn the_plan_in_the_manual_steers_a_scene() {
    let manual = std::fs::read_to_string(get_repository_root().join("docs/plans.md")).unwrap();
    let example = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let (sample, scene) = (TestProject::from_sample("novel"), "scene-development/scene_0001");
    sample.run_ok(&format!("simulate --pack novel --until {scene}/roleplay --out book"));
    let book = TestProject::copy_of(&sample.path("book"));
    assert_eq!(list_ready_phases(&book), "roleplay");
    let answer = book.write("plan.yaml", example).run_ok(&format!("plan {scene} plan.yaml"));
    assert_eq!(list_ready_phases(&book), "analyse-motives analyse-threads");
    assert!(answer["injected"]["review"].as_array().unwrap().contains(&json!("REVIEW_REJECTED")));
    book.run_ok("verify");
}
