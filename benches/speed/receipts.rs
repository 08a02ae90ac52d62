//! Projects whose work has receipts, beside tools that only look at the files.

use std::cell::Cell;

use serde_json::json;

use crate::lower_bound;
use crate::prose::ProseGenerator;
use crate::scratch_project::{Ledgers, ScratchProject};
use crate::timing::{TimedCommand, compare_commands};

pub const FILES: [&str; 5] = ["brief.md", "outline.md", "draft.md", "review.json", "final.md"];
const ROUTE: &str = r#"
each = "docs/{name}/brief.md"

[settings]
min_words = 200

[artifacts]
brief = { path = "docs/{name}/brief.md" }
outline = { path = "docs/{name}/outline.md" }
draft = { path = "docs/{name}/draft.md", editable = true }
review = { path = "docs/{name}/review.json", schema = "review.json" }
final = { path = "docs/{name}/final.md" }

[[phase]]
id = "outline"
reads = ["brief"]
writes = ["outline"]

[[phase]]
id = "draft"
reads = ["brief", "outline"]
writes = ["draft"]
gate = [{ code = "TOO_SHORT", check = "draft.words >= settings.min_words" }]

[[phase]]
id = "review"
reads = ["draft"]
writes = ["review"]
gate = [{ code = "REJECTED", check = 'review.data.verdict == "pass"', back_to = "draft" }]

[[phase]]
id = "final"
reads = ["draft", "review"]
writes = ["final"]
"#;
const SCHEMA: &str = r#"{
  "type": "object",
  "required": ["verdict", "reason"],
  "properties": { "verdict": { "enum": ["pass", "revise"] }, "reason": { "type": "string" } }
}"#;

/// Subjects `d1` to `dCOUNT`, with all their files and no receipt.
pub fn create_unadopted_project(count: usize) -> ScratchProject {
    let (directory, mut prose) = (ScratchProject::with_route(ROUTE), ProseGenerator::new(1));
    directory.write("gatefold/schemas/review.json", SCHEMA);
    for number in 1..=count {
        let review = format!(r#"{{"verdict": "pass", "reason": "{}"}}"#, prose.generate_sentence());
        let [brief, outline, draft, last] =
            [100, 300, 2000, 2000].map(|size| prose.generate_english(size));
        for (file, content) in FILES.into_iter().zip([brief, outline, draft, review, last]) {
            directory.write(format!("docs/d{number}/{file}"), content);
        }
    }
    directory
}

/// All done but the last subject's last phase.
pub fn create_project(count: usize) -> ScratchProject {
    let directory = create_unadopted_project(count);
    directory.run_gatefold("adopt --all");
    directory.run_gatefold(&format!("reopen doc/d{count}/final"));
    directory
}

fn create_next_command(directory: &ScratchProject, count: usize) -> TimedCommand<'_> {
    TimedCommand::gatefold(directory, "next")
        .with_expected_text(format!("gatefold open doc/d{count}/final"))
}

/// The same chain of files, as a build with nothing to do.
fn create_ninja_command(directory: &ScratchProject, count: usize) -> TimedCommand<'_> {
    let mut manifest = String::from("rule keep\n  command = true\n  generator = 1\n");
    for number in 1..=count {
        for pair in FILES.windows(2) {
            manifest +=
                &*format!("build docs/d{number}/{}: keep docs/d{number}/{}\n", pair[1], pair[0]);
        }
    }
    directory.write("build.ninja", manifest);
    TimedCommand::new("a no-op `ninja`", directory, &["ninja"]).with_expected_text("no work to do")
}

pub fn measure_subjects() {
    const COUNT: usize = 10_000;
    let directory = &create_project(COUNT);
    let paths = directory.commit(Ledgers::Ignored);
    compare_commands(
        "Warm `next`, 10,000 subjects",
        vec![
            create_next_command(directory, COUNT),
            create_ninja_command(directory, COUNT),
            TimedCommand::git_status(directory),
        ],
    );
    compare_commands(
        "The same with no cache",
        vec![
            create_next_command(directory, COUNT).with_cold_cache(),
            lower_bound::create_command(directory, &paths),
        ],
    );
    let edits = Cell::new(0);
    let edit = || {
        let text = format!("Version {}.", edits.replace(edits.get() + 1));
        directory.write(format!("docs/d{COUNT}/final.md"), text);
        // A file this new is read again at the next call too.
        std::thread::sleep(std::time::Duration::from_millis(30));
    };
    compare_commands(
        "The same after one edit",
        vec![
            create_next_command(directory, COUNT).with_setup(edit),
            create_next_command(directory, COUNT).with_name("no edit"),
        ],
    );
}

/// `GATEFOLD_SMALL` names another project to use.
pub fn measure_small_project() {
    let named =
        std::env::var_os("GATEFOLD_SMALL").map(|path| ScratchProject::copy_of(path.as_ref()));
    let directory = &named.unwrap_or_else(|| ScratchProject::from_sample("post"));
    directory.commit(Ledgers::Ignored);
    let event = |name: &str| {
        let input = json!({ "file_path": directory.path("gatefold.toml") });
        json!({ "hook_event_name": name, "cwd": directory.path(""), "tool_name": "Edit", "tool_input": input })
    };
    directory.write(".git/start", event("SessionStart").to_string());
    directory.write(".git/edit", event("PreToolUse").to_string());
    let hook = |file| TimedCommand::gatefold(directory, "hook claude").with_stdin(file);
    for (work, ours) in [
        (
            "Warm `next`, one subject",
            TimedCommand::gatefold(directory, "next").with_expected_text("gatefold open"),
        ),
        ("The hook at a session's start", hook(".git/start").with_expected_text("/draft")),
        ("The hook before an edit", hook(".git/edit").with_expected_text(r#""ask""#)),
    ] {
        compare_commands(work, vec![ours, TimedCommand::git_status(directory)]);
    }
}

pub fn measure_lifecycle() {
    const TASK: &str = "doc/d5/draft";
    let (large, small) = (create_project(10_000), create_project(10));
    for (verb, before) in
        [("open", &["cancel", "reopen"][..]), ("complete", &["reopen", "open --refresh"])]
    {
        let runner = |directory| {
            ScratchProject::run_gatefold(directory, &format!("reopen {TASK}"));
            ScratchProject::run_gatefold(directory, &format!("open {TASK}"));
            TimedCommand::gatefold(directory, &format!("{verb} {TASK}")).with_setup(move || {
                before
                    .iter()
                    .for_each(|verb| drop(directory.run_gatefold(&format!("{verb} {TASK}"))));
            })
        };
        compare_commands(
            &format!("`{verb}`, 10,000 subjects"),
            vec![runner(&large), runner(&small).with_name("10 subjects")],
        );
    }
}

pub fn measure_scale() {
    let (large, base) = (&create_project(100_000), &create_project(10_000));
    let pair = || {
        [
            create_next_command(large, 100_000),
            create_next_command(base, 10_000).with_name("10,000 subjects"),
        ]
    };
    compare_commands("Warm `next`, 100,000 subjects", pair().into());
    compare_commands("The same with no cache", pair().map(TimedCommand::with_cold_cache).into());
}
