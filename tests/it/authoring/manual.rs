//! The manual's commands and examples do what it says.

use std::collections::BTreeSet;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::support::{TestProject, get_repository_root};

fn read_page(name: &str) -> String {
    std::fs::read_to_string(get_repository_root().join("docs").join(name))
        .unwrap()
        .replace("\r\n", "\n")
}

/// Each fenced block's language and text.
pub fn list_code_blocks(name: &str) -> Vec<(String, String)> {
    let (page, mut blocks, mut inside) = (read_page(name), Vec::<(String, String)>::new(), false);
    for event in Parser::new(&page) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                blocks.push((language.to_string(), String::new()));
                inside = true;
            }
            Event::End(TagEnd::CodeBlock) => inside = false,
            Event::Text(text) if inside => blocks.last_mut().unwrap().1.push_str(&text),
            _ => {}
        }
    }
    blocks
}

/// The count is part of the type, so a new example cannot go untested.
#[track_caller]
fn list_examples<const COUNT: usize>(name: &str, language: &str) -> [String; COUNT] {
    let texts = list_code_blocks(name)
        .into_iter()
        .filter(|(item, _)| item == language)
        .map(|(_, text)| text);
    texts.collect::<Vec<_>>().try_into().expect("each example needs a test")
}

/// The first word of each piece of code in `text`.
fn list_names(text: &str) -> BTreeSet<String> {
    let word = regex::Regex::new(r"^\[*(?:(?:s|list|hits|phase)\.)?(\w+)").unwrap();
    let name = |event| match event {
        Event::Code(code) => Some(word.captures(&code)?[1].to_owned()),
        _ => None,
    };
    Parser::new(text).filter_map(name).collect()
}

/// The first cells of the tables whose first heading starts with `heading`.
fn collect_first_cells(page: &str, heading: &str) -> String {
    let tables = page.split("\n\n").filter(|table| table.starts_with(&format!("| {heading}")));
    let rows = tables.flat_map(|table| table.lines().skip(2));
    rows.filter_map(|row| row.split('|').nth(1)).collect::<Vec<_>>().join("\n")
}

fn list_keys(schema: &Value) -> BTreeSet<String> {
    schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys().cloned()).collect()
}

#[test]
fn the_references_name_every_key_and_no_other() {
    let directory = TestProject::empty();
    let (route, manual) =
        (directory.run_ok("schema route"), read_page("rules.md") + read_page("plans.md").as_str());
    let parts = route["definitions"].as_object().unwrap().values();
    let keys: BTreeSet<String> = parts.chain([&route]).flat_map(list_keys).collect();
    let words: BTreeSet<&str> = manual.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let undocumented: Vec<_> = keys.iter().filter(|key| !words.contains(key.as_str())).collect();
    assert_eq!(undocumented, Vec::<&String>::new());
    let listed = list_names(&collect_first_cells(&read_page("rules.md"), "Key"));
    assert!(listed.len() > 50);
    assert_eq!(&listed - &keys, BTreeSet::new());

    let listed = list_names(&collect_first_cells(&read_page("overlays.md"), "Key"));
    assert_eq!(listed, list_keys(&directory.run_ok("schema overlay")));
}

fn evaluate_script(project: &TestProject, task: &str, script: &str) -> Value {
    project.run_ok(&format!("eval {task} {}", shlex::try_quote(script).unwrap()))["value"].clone()
}

#[test]
fn the_examples_of_text_functions_are_correct() {
    let [banned, empty_parts, one_liners] = list_examples("text-functions.md", "rhai");
    let route = "[settings]\nbanned = ['very']\n[artifacts]\ndraft.path = 'draft.md'\nspec.path = 'spec.md'\n\
                 [[phase]]\nid = 'p'\nreads = ['draft', 'spec']";
    let project = TestProject::with_routes(&[("r", route)]);
    project.write("draft.md", "# Bees\n\nThey are *very* busy.");
    project.write("spec.md", "### Full\n```\ncode\n```\n### Bare\n");
    assert_eq!(
        evaluate_script(&project, "r/p", &banned),
        json!([{ "message": "\"very\" is banned", "fix": "say it plainly", "path": "draft.md", "line": 3 }])
    );
    let script = format!("let found = []; {empty_parts} found.map(|it| it.message)");
    assert_eq!(evaluate_script(&project, "r/p", &script), json!(["\"Bare\" is empty"]));
    for (script, value) in one_liners.lines().map(|line| line.rsplit_once(" // ").unwrap()) {
        assert_eq!(
            evaluate_script(&project, "r/p", script),
            value.parse::<Value>().unwrap(),
            "{script}"
        );
    }
}

#[test]
fn the_examples_of_the_rule_format_are_correct() {
    let [_, artifacts, _, layers, projection, _, group] = list_examples("rules.md", "toml");
    let route = format!(
        "each = 'scenes/{{id}}.yaml'\n[settings]\nbanned_words = ['a']\n{artifacts}\
         brief.path = 'brief.toml'\nwishes.path = 'wishes.toml'\nstatus.path = 'status.md'\n\
         {layers}{projection}[[phase]]\nid = 'read'\nreads = ['cast', 'mine']\n{group}"
    );
    let project = TestProject::with_routes(&[("r", &route)]);
    let patch = "[[phase]]\nid = '<<name>>-patch'\nask = 'Good?'\nrisk = '<<risk>>'\noptions = [{ id = 'yes' }]";
    for (path, text) in [
        ("gatefold/rules/groups/patch.toml", patch),
        ("gatefold/rules/templates/memo.toml", "[settings]\nbanned_words = ['b']"),
        ("scenes/1.yaml", "cast: [al]"),
        ("people/al.json", "{\"age\": 7}"),
        ("roadmap.md", "## Scene 1\nMine.\n## Scene 2\nNot mine."),
        ("brief.toml", "kind = 'memo'"),
        ("wishes.toml", "banned_words = ['c']"),
        ("status.md", "# Status\n"),
    ] {
        project.write(path, text);
    }
    assert_eq!(super::format_check_findings(&project, 0), "");
    let seen = evaluate_script(
        &project,
        "r/1/read",
        "[cast[0].data.age, mine.trimmed, settings.banned_words]",
    );
    assert_eq!(seen, json!([7, "Mine.", ["c", "b", "a"]]));
    project.complete_task("r/1/read", "ann", &[]);
    assert!(
        project.read("status.md").contains("## Progress\n\n- read: done\n- state-patch: ready")
    );
    assert_eq!(project.run_ok("cards")["cards"][0]["risk"], "low");
}

#[test]
fn the_examples_of_children_commands_and_reports_are_correct() {
    let [child, _, gate, _, _, report, _] = list_examples("rules.md", "toml");
    let parent = format!(
        "each = '{{name}}/tasks.md'\n{report}[[phase]]\nid = 'plan'\n[[phase]]\nid = 'accept'"
    );
    let child = format!(
        "{child}artifacts.tasks.path = '{{name}}/tasks.md'\n[[phase]]\nid = 'review'\n{gate}"
    );
    let project = TestProject::with_routes(&[("feature", &parent), ("task", &child)]);
    project.write("a/tasks.md", "- [ ] one\n").complete_task("feature/a/plan", "ann", &[]);
    assert_eq!(super::format_check_findings(&project, 0), "");
    assert_eq!(
        project.run_ok("report progress")["markdown"],
        "# Progress\n\n## a\n- a/one: ready\n"
    );
}

#[test]
fn the_bad_path_in_the_reference_is_what_check_prints() {
    let [path] = list_examples("rules.md", "text");
    let project =
        super::create_edited_post(&[("id = \"publish\"", "id = \"publish\"\nafter = [\"draft\"]")]);
    assert!(super::format_check_errors(&project).contains(&path));
}

#[test]
fn each_example_of_a_key_satisfies_the_schema() {
    let schema = TestProject::empty().run_ok("schema route");
    let parts =
        Vec::from_iter(schema["definitions"].as_object().unwrap().values().chain([&schema]));
    let (page, cell) = (read_page("rules.md"), regex::regex!(r"(?m) \| `([^`]+ = [^`]+)` \|$"));
    let examples = Vec::from_iter(cell.captures_iter(&page).map(|found| found[1].to_owned()));
    assert!(examples.len() > 80);
    for example in examples {
        let table: toml::Table = example.parse().unwrap();
        let (key, value) = table.iter().next().unwrap();
        let accepts = |part: &&Value| {
            part["properties"].get(key).is_some_and(|property| {
                let root = json!({ "allOf": [property], "definitions": schema["definitions"] });
                jsonschema::is_valid(&root, &json!(value))
            })
        };
        assert!(parts.iter().any(accepts), "{example}");
    }
}
