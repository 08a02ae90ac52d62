//! The `spec-kit` pack, and the cost of a worktree.

use crate::scratch_project::{Ledgers, ScratchProject};
use crate::timing::{TimedCommand, compare_commands};

const TASKS_PER_FEATURE: usize = 50;
const TENTH: &str = "a tenth";
const IN_PLACE_ROUTE: &str = r#"artifacts.source = { path = "src/**", editable = true, optional = true }
phase = [{ id = "code", in_place = true, writes = ["source"], gate = [{ code = "TESTS", command = ["true"] }] }]"#;

pub fn measure_code_work() {
    measure_task_lists();
    measure_worktree();
}

fn measure_task_lists() {
    let [large, small] = &[50, 5].map(create_features);
    let compare = |work: &str, create_command: &dyn Fn(&ScratchProject) -> TimedCommand| {
        let work = format!("`spec-kit` pack, 2,500 tasks: {work}");
        compare_commands(
            &work,
            vec![create_command(large), create_command(small).with_name(TENTH)],
        );
    };
    compare("`adopt --all`", &|project| {
        TimedCommand::gatefold(project, "adopt --all")
            .with_expected_text("adopted")
            .with_setup(|| drop(std::fs::remove_dir_all(project.path(".gatefold"))))
    });
    compare("cold `next`", &|project| TimedCommand::gatefold(project, "next").with_cold_cache());
    compare("warm `next`", &|project| {
        TimedCommand::gatefold(project, "next").with_expected_text("T050/implement")
    });
    compare("`report`", &|project| {
        TimedCommand::gatefold(project, "report traceability").with_expected_text("49 of 50")
    });
}

/// The last task of each feature is open.
fn create_features(count: usize) -> ScratchProject {
    let project = ScratchProject::new();
    project.run_gatefold("init --pack spec-kit");
    project.write("gatefold.toml", "[settings]\ntest_command = ['true']");
    let format_task = |number: usize| {
        let mark = if number < TASKS_PER_FEATURE { 'x' } else { ' ' };
        let marker = if number.is_multiple_of(3) { "" } else { "[P] " };
        format!("- [{mark}] T{number:03} {marker}[US1] Add src/module_{number}.py (FR-001)\n")
    };
    for feature in 0..count {
        for name in ["spec.md", "plan.md"] {
            let sample =
                format!("{}/samples/spec-kit/specs/001-cards/{name}", env!("CARGO_MANIFEST_DIR"));
            project.write(format!("specs/{feature}/{name}"), std::fs::read(sample).unwrap());
        }
        project.write(
            format!("specs/{feature}/tasks.md"),
            String::from_iter((1..=TASKS_PER_FEATURE).map(format_task)),
        );
    }
    project
}

fn measure_worktree() {
    let project = &ScratchProject::with_route(IN_PLACE_ROUTE);
    project
        .write("gatefold.toml", "agents.default.command = ['sh', '-c', 'echo more >> src/0/0.c']");
    for number in 0..5_000 {
        project.write(
            format!("src/{}/{number}.c", number % 100),
            format!("int value_{number};\n").repeat(200),
        );
    }
    project.commit(Ledgers::Ignored);
    project.run_gatefold("run");
    let run = |line| {
        TimedCommand::gatefold(project, line)
            .with_expected_text("1 task completed")
            .with_setup(|| drop(project.run_gatefold("reopen doc/code")))
    };
    let git = [
        "sh",
        "-c",
        "git worktree add --quiet --detach .gatefold/other && git worktree remove .gatefold/other",
    ];
    compare_commands(
        "One task of `run --worktrees`, 5,000 files",
        vec![
            run("run --worktrees"),
            TimedCommand::new("`git worktree add` and `remove`", project, &git),
            run("run").with_name("the task in place"),
        ],
    );
}
