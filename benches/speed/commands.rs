//! The other commands and interfaces, on a large project beside a small one.

use crate::receipts::{create_project, create_unadopted_project};
use crate::scratch_project::{GATEFOLD, Ledgers, ScratchProject};
use crate::servers;
use crate::timing::{TimedCommand, compare_commands};

const SIZES: [usize; 2] = [10_000, 10];
const SMALL: &str = "10 subjects";

pub fn measure_commands() {
    let [large, small] = &SIZES.map(create_project);
    for directory in [large, small] {
        directory.commit(Ledgers::Committed);
    }
    for line in [
        "next --all",
        "status",
        "status --json",
        "explain doc/d5/draft",
        "settings doc/d5",
        "cards",
        "log",
        "log doc/d5",
        "verify",
        "verify --base HEAD",
        "check",
        "restore docs/d5/final.md --list",
    ] {
        let runners = vec![
            TimedCommand::gatefold(large, line),
            TimedCommand::gatefold(small, line).with_name(SMALL),
        ];
        compare_commands(&format!("`{line}`"), runners);
    }
    servers::measure_servers(large, small, SMALL);
    measure_adoption();
    measure_publishing();
}

/// Four tasks for each subject, of which the last is an action.
fn measure_publishing() {
    let [large, small] = &[1000, 100].map(|count| {
        let directory = ScratchProject::from_sample("post");
        for number in 1..count {
            directory.write(format!("posts/p{number}/brief.md"), "A brief.");
        }
        directory.write("simulation/outputs/posts/{name}/draft.md", "Word. ".repeat(300));
        directory.write("simulation/outputs/posts/{name}/review.json", r#"{"verdict": "pass"}"#);
        directory.write("simulation/play.toml", "answers = { 'post/approve' = 'yes' }");
        directory
    });
    let runner = |directory| {
        TimedCommand::gatefold(directory, "simulate --json").with_expected_text(r#""state":"done""#)
    };
    compare_commands(
        "`simulate`, 4,000 tasks",
        vec![runner(large), runner(small).with_name("400 tasks")],
    );
    measure_replay([large, small]);
}

/// The base has the rules and the briefs, and the branch has all the work.
fn measure_replay(inputs: [&ScratchProject; 2]) {
    let [large, small] = &inputs.map(|input| {
        let branch = ScratchProject::new();
        input.run(&[GATEFOLD.as_str(), "simulate", "--out", branch.path("").to_str().unwrap()]);
        input.commit(Ledgers::Committed);
        std::fs::rename(input.path(".git"), branch.path(".git")).unwrap();
        branch
    });
    let runner = |directory| {
        TimedCommand::gatefold(directory, "verify --base HEAD").with_expected_text("verified")
    };
    compare_commands(
        "`verify --base`, replaying 4,000 events",
        vec![runner(large), runner(small).with_name("400 events")],
    );
}

fn measure_adoption() {
    let [large, small] = &SIZES.map(create_unadopted_project);
    let runner = |directory| {
        TimedCommand::gatefold(directory, "adopt --all")
            .with_expected_text("adopted")
            .with_setup(|| drop(std::fs::remove_dir_all(directory.path(".gatefold"))))
    };
    compare_commands("`adopt --all`", vec![runner(large), runner(small).with_name(SMALL)]);
}
