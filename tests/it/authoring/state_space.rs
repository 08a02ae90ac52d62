//! The state-space lint: the end can be reached, and no formal write comes early.

use gatefold::engine::{Actor, Options, Project, State};
use insta::assert_snapshot;
use proptest::prelude::{ProptestConfig, prop, prop_assert_eq, proptest};
use proptest::test_runner::RngSeed;

use super::{create_edited_post, format_check_errors, format_check_findings};
use crate::support::TestProject;

#[test]
fn an_early_formal_write_is_shown_by_a_path_that_the_engine_would_take() {
    let project =
        create_edited_post(&[(r#"id = "publish""#, "id = \"publish\"\nafter = [\"draft\"]")]);
    assert_snapshot!(format_check_errors(&project), @"
    error routes/post.toml:49: the formal artifact `page` can be written without the mandatory `review`, `approve`: start → draft → publish
      add `approve` to the `after` of `publish`
    ");

    project.complete_task(
        "post/bees/draft",
        "ann",
        &[("posts/bees/draft.md", "Bees dance to share news.")],
    );
    project.run_ok("advance");
    assert_eq!(project.get_states("post/bees"), "done ready waiting done");

    project.replace(super::POST, r#"after = ["draft"]"#, r#"after = ["draft", "approve"]"#);
    assert_eq!(format_check_findings(&project, 0), "");
}

#[test]
fn a_decision_needs_a_forward_option() {
    let project =
        create_edited_post(&[(r#"{ id = "yes" }"#, r#"{ id = "yes", back_to = "review" }"#)]);
    assert_snapshot!(format_check_errors(&project), @"
    error routes/post.toml:43: the end cannot be reached, as every option of `approve` goes back: start → draft → review → approve
      add an option without `back_to`
    ");
}

#[test]
fn a_rejection_that_publishes_is_reported() {
    let project =
        create_edited_post(&[(r#"{ id = "not-yet", back_to = "draft" }"#, r#"{ id = "no" }"#)]);
    assert_snapshot!(project.capture_output("check"), @r#"
    warning[RULES_INVALID]: every answer to `approve` leads to a formal write: start → draft → review → approve (no) → publish
      --> gatefold/routes/post.toml:43:6
       |
    43 | id = "approve"
       |      ^^^^^^^^^
       |
       = help: give `no` a `back_to`, or give `publish` `when = 'phases["approve"].option == "yes"'`

    ok 1 route, 4 phases, 2 gates
    [exit 0]
    "#);
    project.replace(super::POST, "seal = true", r#"when = 'phases["approve"].option == "yes"'"#);
    assert_eq!(format_check_findings(&project, 0), "");
}

#[test]
fn an_action_must_write_its_output() {
    let project = create_edited_post(&[("write(page, draft.text)", "page = draft.text")]);
    assert_snapshot!(format_check_errors(&project), @"
    error routes/post.toml:49: the end cannot be reached, as the action `publish` never writes `page`: start → draft → review → approve (yes) → publish
      call `write(page, …)` in `run`
    ");
}

#[test]
fn work_cannot_go_back_to_an_action_that_would_only_repeat_itself() {
    let route = r#"
        [artifacts]
        notes = { path = "notes.md" }
        page = { path = "page.md" }
        [[phase]]
        id = "notes"
        writes = ["notes"]
        [[phase]]
        id = "render"
        reads = ["notes"]
        writes = ["page"]
        run = "write(page, notes.text)"
        [[phase]]
        id = "approve"
        reads = ["page"]
        ask = "Good?"
        options = [{ id = "yes" }, { id = "no", back_to = "render" }]
    "#;
    assert_snapshot!(format_check_errors(&TestProject::with_routes(&[("page", route)])), @"
    error routes/page.toml:14: the end cannot be reached, as the action `render` can only repeat what was rejected: start → notes → render → approve → render
      send the work back to a phase that writes the action's inputs
    ");
}

#[test]
fn routes_cannot_wait_for_each_others_files() {
    let route = |reads: &str, writes: &str| {
        format!(
            "[artifacts]\nplan.path = 'plan.md'\nbudget.path = 'budget.md'\n\
             [[phase]]\nid = 'think'\n[[phase]]\nid = 'write'\nreads = ['{reads}']\nwrites = ['{writes}']"
        )
    };
    let (plan, budget) = (route("budget", "plan"), route("plan", "budget"));
    let project = TestProject::with_routes(&[("plan", &plan), ("budget", &budget)]);
    assert_snapshot!(format_check_errors(&project), @"
    error routes/budget.toml:7: the end cannot be reached, as `write` needs `plan`, and `plan/write`, which writes it, can only come later: start → think → write
      reorder them, or make the input `optional` context
    error routes/plan.toml:7: the end cannot be reached, as `write` needs `budget`, and `budget/write`, which writes it, can only come later: start → think → write
      reorder them, or make the input `optional` context
    ");
}

/// Phases `p0`, `p1`, … that each follow the earlier ones whose bits are set. The last writes a formal file.
fn generate_route(phases: &[(u8, bool)]) -> String {
    let mut route = "[artifacts]\nout = { path = 'out.md', formal = true }\n".to_owned();
    for (index, (bits, may_skip)) in phases.iter().enumerate() {
        let after: Vec<_> = (0..index)
            .filter(|item| bits >> item & 1 == 1)
            .map(|item| format!("p{item}"))
            .collect();
        route += format!("[[phase]]\nid = 'p{index}'\nafter = {after:?}\n").as_str();
        route += if *may_skip { "skip = 'true'\n" } else { "" };
    }
    route + "writes = ['out']\nrun = 'write(out, \"Text.\")'"
}

/// Tries every order of work on the engine itself, for the fewest steps after which the last phase
/// is legal while a mandatory one is not done.
fn find_shortest_violation(start: Project, phases: &[(u8, bool)]) -> Option<usize> {
    let (last, mut seen) = (phases.len() - 1, Vec::new());
    let mut pending = std::collections::VecDeque::from([(start, 0)]);
    while let Some((project, steps)) = pending.pop_front() {
        let status = project.status(None).unwrap();
        let states: Vec<State> = status.subjects[0].phases.iter().map(|item| item.state).collect();
        if seen.contains(&states) {
            continue;
        }
        if states[last].is_legal()
            && (0..last).any(|item| !phases[item].1 && !states[item].is_finished())
        {
            return Some(steps);
        }
        for phase in (0..last).filter(|&phase| states[phase].is_legal()) {
            let next = project.sandbox().unwrap();
            next.complete_from_files(&format!("r/p{phase}"), Vec::new(), &Actor::person("ann"))
                .unwrap();
            pending.push_back((next, steps + 1));
        }
        seen.push(states);
    }
    None
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn the_lint_agrees_with_every_order_of_work(
        phases in prop::collection::vec((0..32u8, prop::bool::weighted(0.3)), 2..7),
    ) {
        let directory = TestProject::with_routes(&[("r", &generate_route(&phases))]);
        let project = Project::open_in_memory(&Options::at(directory.root())).unwrap();
        let shown = project.check().err().map(|error| error.to_string().matches('→').count() - 1);
        let simulated = find_shortest_violation(project, &phases);
        prop_assert_eq!(shown, simulated);
    }
}
