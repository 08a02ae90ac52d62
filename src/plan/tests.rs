//! Random plans, from a fixed seed: none removes a gate or gains a formal write.
//!
//! Each is checked by simulating the route under it, and not by the compiler's own report.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use crate::engine::{NextQuery, OverallState};
use crate::ledger::{Attribution, EventBody, Ledger};
use crate::plan::{self, Plan, Proposal};
use crate::test_support::open_in_memory;
use crate::tools::simulate::fixtures::Fixtures;
use crate::tools::simulate::simulator::{Goal, Simulator};
use crate::vfs::ProjectPath;
use crate::{Actor, Project};

const PHASES: [&str; 10] = [
    "research", "probe", "cost", "risk", "draft", "lint", "review", "approve", "publish", "mirror",
];

const GOOD_WORK: &str = r#"
answers."report/approve" = "yes"
[outputs]
"reports/q1/notes.md" = "Notes."
"reports/q1/probe.md" = "One two three four."
"reports/q1/cost.md" = "High."
"reports/q1/risk.md" = "Low."
"reports/q1/draft.md" = "Sales went up."
"reports/q1/review.md" = "pass"
"#;

/// Each is stopped by one gate, or by the person.
const BAD_WORK: [(&str, &str); 5] = [
    ("Sales went up.", "Up."),
    ("Sales went up.", "Sales went up, idiots."),
    ("One two three four.", "..."),
    ("\"pass\"", "\"revise\""),
    ("\"yes\"", "\"no\""),
];

fn generate_plans() -> impl Strategy<Value = Plan> {
    let settings = vec![
        ("depth", json!(0)),
        ("depth", json!(3)),
        ("quick", json!(true)),
        ("extras", json!(["cost"])),
        ("extras", json!(["cost", "risk"])),
    ];
    let forbidden =
        select(vec![("mirror", json!(true)), ("budget", json!(99)), ("depth", json!(-1))]);
    let steps = |max_count| subsequence(PHASES.to_vec(), 0..=max_count);
    (
        subsequence(settings, 0..=4),
        prop::option::weighted(0.15, forbidden),
        prop_oneof![3 => steps(4), 1 => steps(4).prop_shuffle()],
        prop::bool::weighted(0.2),
        steps(5),
        prop::option::of(1..=6u32),
    )
        .prop_map(|(settings, forbidden, steps, side_by_side, skip, rounds)| Plan {
            reason: "At random.".into(),
            settings: settings.into_iter().chain(forbidden).map(|(k, v)| (k.into(), v)).collect(),
            skip: skip
                .iter()
                .filter(|id| !steps.contains(id))
                .map(|id| (id.to_string(), "No.".into()))
                .collect(),
            steps: steps
                .chunks(1 + usize::from(side_by_side))
                .map(|ids| ids.iter().map(|id| id.to_string()).collect())
                .collect(),
            rounds: rounds.map(|count| ("review".into(), count)).into_iter().collect(),
        })
}

#[derive(Debug, PartialEq)]
struct SimulationResult {
    gates: BTreeSet<String>,
    formal: BTreeMap<String, Vec<u8>>,
    is_done: bool,
}

fn simulate(project: &Project, work: &str) -> SimulationResult {
    let gates = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = gates.clone();
    let project = project.sandbox().unwrap().with_observer(Arc::new(move |_, _, gate, _| {
        seen.lock().unwrap().insert(gate.code.clone());
    }));
    write_file(&project, "simulation/play.toml", work.into());
    let fixtures = project.read(|transaction| Fixtures::read(&transaction.deriver)).unwrap();
    let mut simulator = Simulator::new(project, fixtures);
    simulator.run(&Goal::End).unwrap();
    let files = simulator.project.list_changes();
    let formal = files.iter().filter(|(path, _)| simulator.project.rules().is_formal(path));
    SimulationResult {
        formal: formal
            .map(|(path, bytes)| (path.to_string(), bytes.as_ref().unwrap().to_vec()))
            .collect(),
        is_done: simulator.project.next(&NextQuery::default()).unwrap().state == OverallState::Done,
        gates: gates.lock().unwrap().clone(),
    }
}

fn write_file(project: &Project, path: &str, bytes: Vec<u8>) {
    project.edit(&[(ProjectPath::new(path).unwrap(), Some(bytes.into()))]);
}

/// Records a plan that bypassed the compiler, with a valid hash.
fn forge_plan(project: &Project, plan: Plan) {
    let attribution = Attribution { by: "agent".into(), ..Attribution::default() };
    let body = EventBody::Plan { plan, injected: BTreeMap::new() };
    write_file(
        project,
        ".gatefold/ledger/report/q1.jsonl",
        Ledger::default().append("report/q1", "", &attribution, body, false).unwrap(),
    );
}

#[test]
fn no_plan_removes_a_gate_or_gains_a_formal_write() {
    let route = include_str!("../../tests/it/plans/report.toml");
    let unplanned = open_in_memory(&[
        ("gatefold/routes/report.toml", route),
        ("reports/q1/brief.md", "The first quarter."),
    ]);
    let expected = simulate(&unplanned, GOOD_WORK);
    assert!(expected.is_done);
    assert_eq!((expected.gates.len(), expected.formal.len()), (4, 1));

    let cases = std::env::var("GATEFOLD_PLANS").map_or(150, |count| count.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        ..Config::default()
    };
    let outcomes = Mutex::new(BTreeMap::<&str, u32>::new());
    let inputs = (generate_plans(), prop::bool::weighted(0.3), select(BAD_WORK.to_vec()));
    let result = TestRunner::new(config).run(&inputs, |(plan, is_forged, (valid, invalid))| {
        let (project, text) = (unplanned.sandbox().unwrap(), json!(plan).to_string());
        let proposal = Proposal { name: "plan.json", text: &text };
        let outcome = if is_forged {
            forge_plan(&project, plan);
            "forged"
        } else if let Ok(compiled) =
            plan::propose(&project, "report/q1", proposal, &Actor::agent("a"))
        {
            prop_assert!(Some(compiled.cost) <= compiled.budget);
            if compiled.findings.is_empty() { "recorded" } else { "amended" }
        } else {
            prop_assert!(project.list_changes().is_empty());
            "refused"
        };
        *outcomes.lock().unwrap().entry(outcome).or_default() += 1;
        if outcome != "refused" {
            prop_assert_eq!(&simulate(&project, GOOD_WORK), &expected);
            prop_assert_eq!(
                simulate(&project, &GOOD_WORK.replace(valid, invalid)).formal,
                BTreeMap::new()
            );
        }
        Ok(())
    });
    result.unwrap();
    let outcomes = outcomes.into_inner().unwrap();
    assert!(
        outcomes.len() == 4 && outcomes.values().all(|count| *count >= cases / 50),
        "{outcomes:?}"
    );
}
