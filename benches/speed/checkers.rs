//! Checking content, beside tools that make the same checks. Both sides must find the planted faults.

use serde_json::{Value, json};

use crate::prose::ProseGenerator;
use crate::scratch_project::ScratchProject;
use crate::timing::{TimedCommand, compare_commands, measure_interleaved, print_comparison};

const COUNT: usize = 1000;

fn get_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `status`, which must show this many errors.
fn create_status_command(directory: &ScratchProject, errors: usize) -> TimedCommand<'_> {
    TimedCommand::gatefold(directory, "status --json").with_json_check(move |status| {
        let phases =
            get_items(&status["subjects"]).iter().flat_map(|row| get_items(&row["phases"]));
        let findings = phases.flat_map(|phase| get_items(&phase["findings"]));
        assert_eq!(findings.filter(|finding| finding["severity"] == "error").count(), errors);
    })
}

pub fn measure_openspec() {
    let (directory, mut prose) = (&ScratchProject::new(), ProseGenerator::new(2));
    directory.run_gatefold("init --pack openspec");
    directory.write("openspec/config.yaml", "schema: spec-driven\n");
    for number in 0..COUNT {
        let (cause, description) = (prose.generate_english(300), prose.generate_sentence());
        let requirement = |index| {
            let (text, when, then) =
                (prose.generate_sentence(), prose.generate_sentence(), prose.generate_sentence());
            let scenario =
                format!("#### Scenario: Usual\n- **WHEN** {when}\n- **THEN** {then}\n\n");
            let scenario = if number % 10 == 0 && index == 0 { "" } else { &scenario };
            format!(
                "### Requirement: Rule {index}\nThe system SHALL heed this. {text}\n\n{scenario}"
            )
        };
        let spec =
            format!("## ADDED Requirements\n\n{}", (0..4).map(requirement).collect::<String>());
        let tasks: String =
            (1..9).map(|n| format!("- [x] 1.{n} {}\n", prose.generate_sentence())).collect();
        let change = format!("openspec/changes/change-{number}");
        directory
            .write(
                format!("{change}/proposal.md"),
                format!("## Why\n\n{cause}## What Changes\n\n- {description}\n"),
            )
            .write(format!("{change}/specs/topic-{number}/spec.md"), spec)
            .write(format!("{change}/design.md"), prose.generate_english(1500))
            .write(format!("{change}/tasks.md"), format!("## 1. Work\n\n{tasks}"));
    }
    let argv = ["openspec", "validate", "--all", "--json"];
    let theirs = TimedCommand::new("`openspec validate --all`", directory, &argv).with_json_check(
        |report| {
            let invalid = get_items(&report["items"]).iter().filter(|item| item["valid"] == false);
            assert_eq!(invalid.count(), COUNT / 10);
        },
    );
    let ours = || create_status_command(directory, COUNT / 10);
    if let [cold, warm, theirs] =
        measure_interleaved(vec![ours().with_cold_cache(), ours(), theirs]).as_slice()
    {
        print_comparison("`openspec` pack, 1,000 changes, cold", cold, theirs);
        print_comparison("The same, warm", warm, theirs);
    }
}

pub fn measure_phrases() {
    let firsts = ["needless to", "suffice to", "strange to", "dare we", "hard to"];
    let banned =
        firsts.map(|first| ["say", "add", "note", "tell"].map(|last| format!("{first} {last}")));
    let (banned, mut prose) = (banned.as_flattened(), ProseGenerator::new(3));
    let directory = &ScratchProject::with_route(&format!(
        r#"each = "docs/{{name}}.md"
evidence = "files"
settings.banned = {banned:?}
artifacts.doc.path = "docs/{{name}}.md"

[[phase]]
id = "write"
writes = ["doc"]
gate = [{{ code = "BANNED", check = 'doc.prose.find(settings.banned).map(|hit| hit.finding(`"${{hit}}" is banned`))' }}]
"#
    ));
    for number in 0..COUNT {
        let (start, phrase) =
            (prose.generate_english(3900), &banned[prose.next_below(banned.len())]);
        let text = format!(
            "# Note {number}\n\n{start}It was, {phrase}, late.\n\n{}",
            prose.generate_english(3800)
        );
        directory.write(format!("docs/n{number}.md"), text);
    }
    let style = json!({
        "extends": "existence", "message": "'%s' is banned", "level": "error", "ignorecase": true, "tokens": banned,
    });
    directory
        .write("styles/House/Banned.yml", format!("{style:#}"))
        .write(".vale.ini", "StylesPath = styles\n\n[*.md]\nBasedOnStyles = House\n");
    let vale = TimedCommand::new("vale", directory, &["vale", "--output=line", "docs"])
        .with_check(|output| assert_eq!(output.lines().count(), COUNT));
    compare_commands(
        "20 banned phrases in 1,000 files, 8 MB, cold",
        vec![create_status_command(directory, COUNT).with_cold_cache(), vale],
    );
}

pub fn measure_json() {
    const ROUTE: &str = r#"each = "data/{name}.json"
evidence = "files"
artifacts.record.path = "data/{name}.json"

[[phase]]
id = "fill"
writes = ["record"]
gate = [
  { code = "LOW_SCORE", check = "record.data.score >= 70" },
  { code = "NOT_PASSED", check = 'record.data.verdict == "pass"' },
]
"#;
    const POLICY: &str = r#"package main
deny contains "low score" if input.score < 70
deny contains "not passed" if input.verdict != "pass"
"#;
    let (directory, mut prose) = (&ScratchProject::with_route(ROUTE), ProseGenerator::new(4));
    directory.write("policy/main.rego", POLICY);
    for number in 0..COUNT {
        let record = json!({
            "score": if number % 10 == 0 { 50 } else { 90 },
            "verdict": if number % 10 == 5 { "revise" } else { "pass" },
            "notes": [prose.generate_sentence(), prose.generate_sentence(), prose.generate_sentence()],
        });
        directory.write(format!("data/r{number}.json"), format!("{record:#}"));
    }
    let argv = ["conftest", "test", "--output", "json", "data"];
    let conftest = TimedCommand::new("conftest", directory, &argv).with_json_check(|files| {
        assert_eq!(
            get_items(&files).iter().flat_map(|file| get_items(&file["failures"])).count(),
            COUNT / 5
        );
    });
    compare_commands(
        "Two checks on 1,000 JSON files, cold",
        vec![create_status_command(directory, COUNT / 5).with_cold_cache(), conftest],
    );
}
