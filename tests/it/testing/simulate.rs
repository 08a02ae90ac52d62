use insta::assert_snapshot;
use serde_json::json;

use super::{PLAY, read_all_files};
use crate::post::{DRAFT, PAGE, ROUTE, TEXT};
use crate::support::{TestProject, list_codes};

fn create_project_with_fixtures() -> TestProject {
    let project = TestProject::from_sample("post");
    project.write("simulation/play.toml", PLAY).write(&format!("simulation/outputs/{DRAFT}"), TEXT);
    project
}

#[test]
fn a_simulation_shows_refusals_and_send_backs_and_writes_nothing() {
    let project = create_project_with_fixtures();
    project.write("simulation/outputs/posts/bees/draft.md", "Bees dance.");
    for time in 2..=4 {
        project.write(
            &format!("simulation/outputs/posts/bees/draft@{time}.md"),
            format!("{TEXT}{time}"),
        );
    }
    project.write(
        "simulation/play.toml",
        r#"
        answers."post/bees/approve" = [{ option = "not-yet", note = "Dry." }, "yes"]
        outputs."posts/bees/review.json" = { verdict = "revise" }
        outputs."posts/bees/review@2.json" = { verdict = "pass" }
        "#,
    );
    let before = read_all_files(project.root());
    assert_snapshot!(project.capture_output("simulate"), @"
    refused post/bees/draft
            TOO_SHORT 2 words are fewer than 5
    done    post/bees/draft
    done    post/bees/review
            REJECTED the editor asks for a revision
            sends back post/bees/draft
    done    post/bees/draft
    done    post/bees/review
    done    post/bees/approve  not-yet
            SENT_BACK approve chose `not-yet` at `approve`: Dry.
            sends back post/bees/draft
    done    post/bees/draft
    done    post/bees/review
    done    post/bees/approve  yes
    done    post/bees/publish  action

    done after 9 steps
    [exit 0]
    ");
    let answer = project.run_ok("simulate");
    assert_eq!(answer["state"], "done");
    assert_eq!(answer["steps"].as_array().unwrap().len(), 9);
    assert_eq!(read_all_files(project.root()), before);
}

#[test]
fn a_task_with_no_fixture_is_deferred_and_reported() {
    let project = create_project_with_fixtures();
    project
        .write("posts/ants/brief.md", "Ants.")
        .write("simulation/outputs/posts/ants/darft.md", TEXT);
    project.replace("simulation/play.toml", "post/approve", "post/aprove");
    assert_snapshot!(project.capture_output("simulate"), @r#"
    done    post/bees/draft
    done    post/bees/review

    stops at post/ants/draft
      warning NOT_SUPPLIED the simulation has no output
        fix: add `simulation/outputs/posts/ants/draft.md`

    stops at post/bees/approve
      warning NOT_SUPPLIED the simulation has no answer
        fix: add `"post/bees/approve" = "OPTION"` under `[answers]` in `simulation/play.toml`

    warning NOT_SUPPLIED simulation/outputs/posts/ants/darft.md: no phase writes `posts/ants/darft.md`
      fix: name it by the path of an output, with `@PHASE` or `@TIME` before its ending
    warning NOT_SUPPLIED simulation/play.toml:3: the route `post` has no phase `aprove`
      fix: did you mean `approve`?

    stopped after 2 steps; next is post/ants/draft
    [exit 0]
    "#);
    assert_eq!(project.run_ok("simulate")["state"], "ready");
}

#[test]
fn the_most_specific_output_is_submitted() {
    let route = r#"
        each = "in/{name}.md"
        artifacts.text = { path = "out/{name}@2x.md" }
        phase = [{ id = "draft", writes = ["text"] }, { id = "edit", writes = ["text"] }]
    "#;
    let project = TestProject::with_routes(&[("r", route)]);
    project.write(".gitignore", "out/\n").write("in/a.md", "A").write("in/b.md", "B");
    for name in ["{name}@2x", "{name}@2x@edit", "b@2x"] {
        project.write(&format!("simulation/outputs/out/{name}.md"), name);
    }
    project.run_ok("simulate --out result");
    assert_eq!(project.read("result/out/a@2x.md"), "{name}@2x@edit");
    assert_eq!(project.read("result/out/b@2x.md"), "b@2x");
}

#[test]
fn commands_are_not_run_and_skips_and_proxies_are_followed() {
    let route = r#"
        [[phase]]
        id = "research"
        skip = "true"
        [[phase]]
        id = "build"
        command = ["touch", "ran"]
        [[phase]]
        id = "ship"
        ask = "Ship?"
        risk = "low"
        options = [{ id = "yes" }]
    "#;
    let project = TestProject::with_routes(&[("r", route)]);
    project.write("simulation/play.toml", "skips.\"r/research\" = \"Known.\"");
    project.write("gatefold.toml", "proxy = [{ task = \"r/ship\", option = \"yes\" }]");
    assert_snapshot!(project.capture_output("simulate"), @"
    skipped r/research
    done    r/build  command, not run
    done    r/ship  decision

    done after 3 steps
    [exit 0]
    ");
    assert!(!project.path("ran").exists());
}

#[test]
fn a_simulation_with_an_endless_loop_ends() {
    let route = r#"
        artifacts.count = { path = "count.md" }
        [[phase]]
        id = "count"
        writes = ["count"]
        run = 'write(count, if count.exists { count.text + "i" } else { "i" })'
        [[phase]]
        id = "enough"
        reads = ["count"]
        ask = "Enough?"
        options = [{ id = "yes" }, { id = "no", back_to = "count" }]
    "#;
    let project = TestProject::with_routes(&[("r", route)]);
    project.write("simulation/play.toml", "answers.\"r/enough\" = \"no\"");
    assert_eq!(list_codes(&project.run_ok("simulate")["stops"][0]), ["NO_PROGRESS"]);
}

#[test]
fn until_stops_before_a_task_and_fails_if_it_never_comes() {
    let project = create_project_with_fixtures();
    let answer = project.run_ok("simulate --until post/bees/approve");
    assert_eq!(answer["steps"], json!(["post/bees/draft", "post/bees/review"]));
    assert_eq!(answer["task"]["id"], "post/bees/approve");
    project.run_refused("simulate --until post/bees/review@2", "NO_TASK");
    assert_eq!(
        list_codes(&project.run_json("simulate --until post/bees/nothing", 2)),
        ["BAD_USAGE"]
    );
}

#[test]
fn a_blocked_end_fails() {
    let project = create_project_with_fixtures();
    project.write(PAGE, "Put here by hand.");
    project.run_refused("simulate", "FORMAL_FILE_CHANGED");
}

#[test]
fn out_saves_a_project_with_the_simulated_rules_and_settings() {
    let (project, other) = (create_project_with_fixtures(), TestProject::from_sample("post"));
    other.replace(ROUTE, "write(page, draft.text)", "write(page, `# Post\\n${draft.text}`)");
    other.write("gatefold/overlays/post.toml", "new_settings.mood = \"calm\"");
    project.write(&format!("simulation/outputs/{DRAFT}"), "Bees dance.");
    project.write("gatefold.toml", "# Ours.\n[settings]\nmin_words = 5\n");
    let rules = other.path("gatefold");
    project
        .run_ok(&format!("simulate --rules '{}' --set min_words=2 --out result", rules.display()));
    assert!(project.read("result/site/bees.md").starts_with("# Post"));
    assert_eq!(project.read("result/gatefold.toml"), "# Ours.\n[settings]\nmin_words = 2\n");
    assert!(project.path("result/gatefold/overlays/post.toml").exists());
    assert_eq!(project.run_ok("next --project result")["state"], "done");
    project.run_ok("verify --project result");

    let before = read_all_files(project.root());
    assert_eq!(list_codes(&project.run_json("simulate --out result", 2)), ["BAD_USAGE"]);
    assert_eq!(read_all_files(project.root()), before);
}
