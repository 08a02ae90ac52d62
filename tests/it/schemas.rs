//! The JSON Schemas in `schemas/gatefold/` describe the real files and answers.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::support::{TestProject, get_repository_root, list_files, list_pack_names};

/// Commands whose standard output is a protocol, a schema, or help.
const COMMANDS_WITHOUT_JSON: &[&str] = &["help", "hook", "lsp", "mcp", "schema"];

fn load_schemas() -> BTreeMap<String, Value> {
    let directory = get_repository_root().join("schemas/gatefold");
    let load = |path: String| {
        (
            path.trim_end_matches(".json").into(),
            serde_json::from_slice(&fs::read(directory.join(path)).unwrap()).unwrap(),
        )
    };
    list_files(&directory).into_iter().map(load).collect()
}

#[test]
fn every_command_has_a_schema() {
    let (help, schemas) = (TestProject::empty().run("--help").stdout, load_schemas());
    let listing = help.split("\n\n").find(|part| part.starts_with("Commands:")).unwrap();
    let commands =
        listing.lines().skip(1).filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let lacks_one = |name: &&str| {
        !(name.is_empty()
            || COMMANDS_WITHOUT_JSON.contains(name)
            || schemas.contains_key(&format!("output/{name}")))
    };
    assert_eq!(
        commands.filter(lacks_one).collect::<Vec<_>>(),
        [""; 0],
        "add them to `src/cli/schema_tests.rs`"
    );
}

fn list_violations(schema: &Value, value: &Value) -> Vec<String> {
    let validator = jsonschema::validator_for(schema).unwrap();
    validator
        .iter_errors(value)
        .map(|error| format!("{}: {error}", error.instance_path()))
        .collect()
}

#[test]
fn real_answers_fit_their_schemas() {
    let (project, schemas) = (TestProject::from_sample("post"), load_schemas());
    let fits = |line: &str| {
        let run = project.run(&format!("{line} --json"));
        let value: Value = serde_json::from_str(&run.stdout).unwrap();
        let schema = &schemas[&format!("output/{}", line.split(' ').next().unwrap())];
        assert_eq!(list_violations(schema, &value), [""; 0], "{line}: {value}");
        assert_ne!(list_violations(schema, &json!({})), [""; 0], "{line}");
    };
    let all_fit = |lines: &[&str]| lines.iter().copied().for_each(fits);
    let draft = [("posts/bees/draft.md", "Bees dance to share news.")];
    all_fit(&[
        "init",
        "packs",
        "completions bash",
        "check",
        "next --all",
        "issue",
        "cancel post/bees/draft",
        "open",
    ]);
    project.open_task("post/bees/draft", "ann", &draft);
    all_fit(&[
        "submit post/bees/draft",
        "complete post/bees/draft",
        "reopen post/bees/draft",
        "adopt --all",
    ]);
    fits("adopt post/bees/draft");
    project.complete_review("bees", "pass");
    all_fit(&[
        "cards",
        "explain post/bees/approve",
        "decide post/bees/approve yes",
        "advance",
        "start post wasps",
    ]);
    all_fit(&["status", "settings", "log", "verify", "repair", "restore --list"]);
    project.write("site/bees.md", "Defaced.");
    fits("restore site/bees.md");
    all_fit(&[
        "new route memo",
        "test",
        "simulate",
        "diff --set min_words=9",
        "upgrade --from gatefold",
    ]);
    all_fit(&["eval post/bees/draft draft.words", "graph", "setup codex"]);
    assert_eq!(
        list_violations(&schemas["output/refusal"], &project.run_json("open post/bees/review", 1)),
        [""; 0]
    );
}

#[test]
fn real_files_fit_their_schemas_and_a_misspelt_key_does_not() {
    let schemas = load_schemas();
    let mut checked = 0;
    for pack in list_pack_names() {
        let project = TestProject::empty();
        project.run_ok(&format!("init --pack {pack}"));
        for path in
            list_files(&project.path("gatefold")).iter().filter(|path| path.ends_with(".toml"))
        {
            let name = match path.rsplit_once('/').unwrap() {
                ("routes", _) => "route",
                ("tests", _) => "scenario",
                (_, "play.toml") => "play",
                (_, "gatefold.toml") => "config",
                _ => continue,
            };
            let mut value: Value =
                toml::from_str(&project.read(&format!("gatefold/{path}"))).unwrap();
            assert_eq!(list_violations(&schemas[name], &value), [""; 0], "{pack}: {path}");
            value["requries"] = json!([]);
            assert_eq!(list_violations(&schemas[name], &value).len(), 1);
            checked += 1;
        }
    }
    assert!(checked > 20);
}

#[test]
fn new_files_point_editors_at_schemas_that_they_fit() {
    let project = TestProject::empty();
    for line in
        ["init", "new route memo", "new gate memo/draft NO_TODO", "new template a --for memo/draft"]
    {
        project.run_ok(line);
    }
    let paths = list_files(project.root());
    let files: Vec<_> = paths.iter().filter(|path| path.ends_with(".toml")).collect();
    assert_eq!(files.len(), 9);
    for path in files {
        let text = project.read(path);
        let named = text.lines().next().unwrap().strip_prefix("#:schema ").unwrap();
        let schema = fs::read(project.path(path).with_file_name(named)).unwrap();
        let value = toml::from_str(&text).unwrap();
        assert_eq!(
            list_violations(&serde_json::from_slice(&schema).unwrap(), &value),
            [""; 0],
            "{path}"
        );
    }
}
