//! What an author does to a finished book, and what each change costs.

use std::fs;
use std::sync::LazyLock;

use gatefold::engine::TaskKind;
use serde_json::{Value, json};

use super::import::create_docx;
use super::read_data;
use super::scripted_worker::{ScriptedWorker, generate_text};
use crate::export::read_docx_paragraphs;
use crate::support::{TestProject, list_codes, list_files, list_pack_names};

const SCENE_WORDS: usize = 100;
const SECOND_SCENE: &str = "drafts/promoted/scene_0002.md";

/// A released book of three scenes, committed to git.
fn create_finished_book() -> TestProject {
    static FILES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
        let project = TestProject::empty();
        ScriptedWorker::for_generated_book(project.root(), 3, SCENE_WORDS).finish();
        let read_file = |path: String| (path.clone(), fs::read(project.path(&path)).unwrap());
        list_files(project.root()).into_iter().map(read_file).collect()
    });
    let project = TestProject::empty();
    for (path, content) in &*FILES {
        project.write(path, content);
    }
    project.run_git("init").commit_all();
    project
}

/// Finishes the book, verifies its history, and returns the tasks that agents did.
fn finish_book(project: &TestProject, imported_chapters: usize, scene_count: usize) -> Vec<String> {
    let worker = ScriptedWorker::for_existing_project(
        project.root(),
        imported_chapters,
        scene_count,
        SCENE_WORDS,
    );
    let tasks = worker.finish().into_iter().filter(|task| task.kind == TaskKind::Work);
    project.commit_all().run_ok("verify --base HEAD~1");
    tasks.map(|task| task.id).collect()
}

/// Edits the list of scenes, and keeps the totals equal to it.
fn edit_plan(project: &TestProject, edit: impl FnOnce(&mut Vec<Value>)) {
    let mut plan = read_data(project, "plot/scenes.yaml");
    let scenes = plan["scenes"].as_array_mut().unwrap();
    let format_total = |scenes: &[Value]| format!("\"words\":{}", scenes.len() * SCENE_WORDS);
    let old_total = format_total(scenes);
    edit(scenes);
    for path in ["plot/budget.yaml", "project.yaml"] {
        project.replace(path, &old_total, &format_total(scenes));
    }
    project.write("plot/scenes.yaml", plan.to_string());
}

fn create_entry(id: &str, by: &str) -> Value {
    json!({
        "id": id, "chapter": 1, "words": SCENE_WORDS, "goal": "Rest.",
        "pov": "narrator", "cast": ["narrator"], "by": by,
    })
}

/// The paragraphs of the released DOCX that are prose.
fn read_released_prose(project: &TestProject) -> Vec<String> {
    let paragraphs =
        read_docx_paragraphs(&fs::read(project.path("releases/book/book.docx")).unwrap());
    paragraphs.into_iter().filter(|paragraph| paragraph.ends_with('.')).collect()
}

/// The paragraphs of the released EPUB that are prose, in the order of its archive.
fn read_released_ebook_prose(project: &TestProject) -> Vec<String> {
    let file = fs::File::open(project.path("releases/book/book.epub")).unwrap();
    let mut archive = zip::ZipArchive::new(file).unwrap();
    let entries = (0..archive.len())
        .map(|index| std::io::read_to_string(archive.by_index(index).unwrap()).unwrap());
    let markup = String::from_iter(entries);
    let paragraph = regex::Regex::new(r"<p\b[^>]*>([^<]*\.)</p>").unwrap();
    paragraph.captures_iter(&markup).map(|groups| groups[1].into()).collect()
}

/// The paragraphs that the scripted worker writes for the scenes with these numbers.
fn generate_prose(numbers: &[usize]) -> Vec<String> {
    let texts = Vec::from_iter(numbers.iter().map(|number| generate_text(number - 1, SCENE_WORDS)));
    texts.join("\n\n").split("\n\n").map(|paragraph| paragraph.trim().into()).collect()
}

fn read_provenance(project: &TestProject, index: usize) -> Value {
    let scene = &read_data(project, "releases/book/manifest.json")["scenes"][index];
    json!([scene["written_by"], scene["revisions"], scene["reviewed"]])
}

fn append_sentence(project: &TestProject, path: &str, sentence: &str) {
    project.write(path, format!("{} {sentence}\n", project.read(path).trim_end()));
}

#[test]
fn a_minor_amendment_costs_no_agent_task_and_is_in_the_manifest() {
    let project = create_finished_book();
    append_sentence(&project, SECOND_SCENE, "It rained.");
    project.run_ok(&format!("amend --minor {SECOND_SCENE}"));
    assert_eq!(finish_book(&project, 0, 3), [""; 0]);
    assert!(read_released_prose(&project)[3].ends_with(" It rained."));
    let revisions =
        json!([{ "by": "generate", "kind": "task" }, { "by": "ann", "kind": "minor-amendment" }]);
    assert_eq!(read_provenance(&project, 1), json!(["agent", revisions, "an earlier text"]));
    assert_eq!(read_provenance(&project, 0)[2], "this text");

    let predates = || {
        read_data(&project, "releases/book/manifest.json")["review"]["may_predate_amendments"]
            .clone()
    };
    assert_eq!(predates(), true);
    project.run_ok("reopen review-and-audit/book/review");
    project.write("reviews/audits/book/review.yaml", "");
    finish_book(&project, 0, 3);
    project.run_ok("reopen export-and-release/book/manifest");
    finish_book(&project, 0, 3);
    assert_eq!(predates(), false);
}

#[test]
fn an_edit_of_a_generated_file_under_a_seal_is_found_by_verify_alone() {
    let project = create_finished_book();
    append_sentence(&project, "drafts/scene_0002/material.md", "It rained.");
    assert_eq!(list_codes(&project.run_ok("next")), [""; 0]);
    assert_eq!(list_codes(&project.run_ok("verify")), ["OUTPUT_CHANGED"]);
}

#[test]
fn a_larger_amendment_extracts_the_facts_of_that_scene_again() {
    let project = create_finished_book();
    append_sentence(&project, SECOND_SCENE, "The house burned down.");
    project.run_ok(&format!("amend {SECOND_SCENE}"));
    insta::assert_snapshot!(finish_book(&project, 0, 3).join("\n"), @"scene-development/scene_0002/patches");
    assert!(read_released_prose(&project)[3].ends_with(" The house burned down."));
}

#[test]
fn a_name_is_replaced_everywhere_once_its_preview_is_confirmed() {
    let project = create_finished_book();
    append_sentence(&project, SECOND_SCENE, "The Narrator met no Narrators.");
    project.run_ok(&format!("amend --minor {SECOND_SCENE}"));
    let outdated = project.run_ok("replace Narrator Mara");
    append_sentence(&project, SECOND_SCENE, "NARRATOR, they called.");
    project.run_ok(&format!("amend --minor {SECOND_SCENE}"));
    project.run_refused(outdated["commands"][0].as_str().unwrap(), "REVISION_CONFLICT");

    let preview = project.run_ok("replace Narrator Mara");
    project.run_ok(preview["commands"][0].as_str().unwrap());
    assert_eq!(finish_book(&project, 0, 3), [""; 0]);
    assert!(
        read_released_prose(&project)[3].ends_with("The Mara met no Narrators. MARA, they called.")
    );
    assert!(project.read("characters/narrator.yaml").contains("Mara"));
    assert_eq!(project.run_ok("replace Narrators MARA")["existing_count"], 1);
    assert_eq!(project.run_ok("replace Narrator Mara")["occurrences"], json!([]));
}

#[test]
fn swapped_scenes_keep_their_prose() {
    let project = create_finished_book();
    edit_plan(&project, |scenes| scenes.swap(1, 2));
    insta::assert_snapshot!(finish_book(&project, 0, 3).join("\n"), @"
    longform-planning/inventory-review
    scene-development/scene_0003/patches
    scene-development/scene_0003/patch-review
    scene-development/scene_0002/patches
    scene-development/scene_0002/patch-review
    review-and-audit/book/review
    ");
    assert_eq!(read_released_prose(&project), generate_prose(&[1, 3, 2]));
}

#[test]
fn an_inserted_scene_is_the_only_one_that_is_written_and_can_be_cut_again() {
    let project = create_finished_book();
    edit_plan(&project, |scenes| scenes.insert(1, create_entry("scene_0004", "agent")));
    insta::assert_snapshot!(finish_book(&project, 0, 4).join("\n"), @"
    longform-planning/inventory-review
    scene-development/scene_0004/roleplay
    scene-development/scene_0004/generate
    scene-development/scene_0004/review
    scene-development/scene_0004/patch-review
    scene-development/scene_0002/patches
    scene-development/scene_0002/patch-review
    review-and-audit/book/review
    ");
    assert_eq!(read_released_prose(&project), generate_prose(&[1, 4, 2, 3]));

    edit_plan(&project, |scenes| drop(scenes.remove(1)));
    insta::assert_snapshot!(finish_book(&project, 0, 3).join("\n"), @"
    longform-planning/inventory-review
    scene-development/scene_0002/patches
    scene-development/scene_0002/patch-review
    review-and-audit/book/review
    ");
    assert_eq!(read_released_prose(&project), generate_prose(&[1, 2, 3]));
    assert!(project.path("drafts/promoted/scene_0004.md").exists());
}

#[test]
fn an_inserted_scene_needs_one_budget_edit() {
    let project = create_finished_book();
    let mut plan = read_data(&project, "plot/scenes.yaml");
    plan["scenes"].as_array_mut().unwrap().push(create_entry("scene_0004", "agent"));
    project.write("plot/scenes.yaml", plan.to_string());
    let refusal = project.run_json("amend plot/scenes.yaml", 1).to_string();
    assert!(refusal.contains("set its words in plot/budget.yaml to 400"), "{refusal}");

    let mut budget = read_data(&project, "plot/budget.yaml");
    budget["volumes"][0]["chapters"][0]["words"] = json!(400);
    project.write("plot/budget.yaml", budget.to_string());
    project.run_ok("amend plot/scenes.yaml plot/budget.yaml");
    assert_eq!(finish_book(&project, 0, 4)[0], "scene-development/scene_0004/roleplay");
    assert_eq!(read_released_prose(&project), generate_prose(&[1, 2, 3, 4]));
    assert_eq!(list_codes(&project.run_ok("next")), ["BUDGET_DRIFTED"]);
    project.replace("project.yaml", r#""words":300"#, r#""words":400"#);
    assert_eq!(list_codes(&project.run_ok("next")), [""; 0]);
}

#[test]
fn an_unrecorded_edit_of_the_brief_costs_no_plan_review() {
    let project = create_finished_book();
    edit_plan(&project, |scenes| scenes.push(create_entry("scene_0004", "agent")));
    project.replace("project.yaml", "A Copy", "Tides");
    project.run_ok("amend plot/scenes.yaml plot/budget.yaml");
    assert_eq!(finish_book(&project, 0, 4)[0], "scene-development/scene_0004/roleplay");
}

#[test]
fn a_swap_extracts_each_scene_once_even_if_its_facts_change() {
    let project = create_finished_book();
    edit_plan(&project, |scenes| scenes.swap(1, 2));
    project.run_ok("amend plot/scenes.yaml");
    project.run_ok("advance");
    let path = "drafts/scene_0003/state.yaml";
    let mut state = read_data(&project, path);
    state["changes"][0]["from"] = json!("scene_0001");
    state["changes"][0]["to"] = json!("home");
    let task = "scene-development/scene_0003/patches";
    project.complete_task(task, "archivist", &[(path, &state.to_string())]);
    // An unattended run goes as far as it can before anything is approved.
    ScriptedWorker::for_existing_project(project.root(), 0, 3, SCENE_WORDS)
        .finish_except("patch-approve");
    finish_book(&project, 0, 3);
    assert_eq!(read_data(&project, "drafts/scene_0002/state.yaml")["changes"][0]["from"], "home");
    let rounds = project.run_ok("eval scene-development/scene_0002/apply phases.patches.round");
    assert_eq!(rounds["value"], 2, "once when it was written, and once for the swap");
}

#[test]
fn repeated_moves_do_not_exhaust_the_rounds_of_the_audit() {
    let project = create_finished_book();
    for order in [[1, 3, 2], [1, 2, 3], [1, 3, 2]] {
        edit_plan(&project, |scenes| scenes.swap(1, 2));
        finish_book(&project, 0, 3);
        assert_eq!(read_released_prose(&project), generate_prose(&order));
    }
    let ledger = project.read(".gatefold/ledger/review-and-audit/book.jsonl");
    assert!(!ledger.contains(r#""exhausted":true"#), "{ledger}");
}

#[test]
fn a_finished_scene_whose_plan_changed_is_shown_at_once() {
    let project = create_finished_book();
    edit_plan(&project, |scenes| scenes[1]["goal"] = json!("Turn back."));
    assert_eq!(list_codes(&project.run_ok("next")), ["SCENE_REPLANNED"]);
}

#[test]
fn a_name_is_replaced_while_the_plan_waits_for_its_review() {
    let project = create_finished_book();
    append_sentence(&project, SECOND_SCENE, "Go.");
    project.run_ok(&format!("amend --minor {SECOND_SCENE}"));
    edit_plan(&project, |scenes| scenes.swap(0, 1));
    // Each goal has the word, and only the second scene's prose.
    project.run_ok(project.run_ok("replace Go Walk")["commands"][0].as_str().unwrap());
    finish_book(&project, 0, 3);
    assert_eq!(read_data(&project, "canon/applied/scene_0002.json")["goal"], "Walk on.");
    assert_eq!(list_codes(&project.run_ok("next")), [""; 0]);
}

#[test]
fn a_plan_that_was_edited_before_can_be_amended_without_git() {
    let project = create_finished_book();
    fs::remove_dir_all(project.path(".git")).unwrap();
    project.replace("plot/budget.yaml", "Chapter 1", "Dawn");
    let review = [("reviews/planning/inventory-review.yaml", "verdict: pass\nsummary: It fits.\n")];
    project.complete_task("longform-planning/inventory-review", "reviewer", &review);
    project.run_ok("advance");
    project.replace("plot/budget.yaml", "Dawn", "Dusk");
    let kept = project.run_ok("amend --minor plot/budget.yaml")["kept"].to_string();
    assert!(kept.contains("longform-planning/inventory-review"), "{kept}");
}

#[test]
fn the_reason_for_a_rewrite_reaches_the_reviewer_and_every_revision() {
    let project = create_finished_book();
    let [generate, review] =
        ["generate", "review"].map(|phase| format!("scene-development/scene_0002/{phase}"));
    let read_instructions = |task: &str, worker: &str| {
        let opened = project.run_ok(&format!("open {task} --as {worker}"));
        fs::read_to_string(opened["instructions"].as_str().unwrap()).unwrap()
    };
    project.run_ok(&format!("reopen {generate} --reason 'Make it snow'"));
    let draft = generate_text(1, SCENE_WORDS) + "It rained.";
    project.complete_task(&generate, "writer", &[("drafts/scene_0002/draft.md", &draft)]);
    project.run_ok("advance");
    assert!(read_instructions(&review, "reviewer").contains("Make it snow"));

    let path = "reviews/scenes/scene_0002/prose.yaml";
    let mut verdict = read_data(&project, path);
    let quote = verdict["checks"][0]["quote"].clone();
    verdict["verdict"] = json!("revise");
    verdict["findings"] = json!([{ "severity": "blocking", "problem": "It rains.", "fix": "Change the weather.", "quote": quote }]);
    project.complete_task(&review, "reviewer", &[(path, &verdict.to_string())]);
    assert_eq!(
        project.run_ok("next --as reviewer")["commands"],
        json!([format!("gatefold open {generate} --as writer")])
    );
    assert!(read_instructions(&generate, "writer").contains("Make it snow"));
}

/// A finished book whose plan then gives a last scene, `own`, to the author.
fn create_book_awaiting_own_scene() -> TestProject {
    let project = create_finished_book();
    edit_plan(&project, |scenes| scenes.push(create_entry("own", "author")));
    project.run_ok("amend plot/scenes.yaml plot/budget.yaml project.yaml");
    project.run_ok("advance");
    project
}

#[test]
fn the_authors_scene_with_a_sentence_on_each_line_needs_the_setting() {
    let project = create_book_awaiting_own_scene();
    project.write(
        "drafts/own/draft.md",
        "She woke before the others.\nIt was dark.\n\nShe rose.\nIt was cold.\n",
    );
    project.run_refused("adopt scene-development/own/write", "PARAGRAPHS_AMBIGUOUS");
    project.write("gatefold.toml", "[settings]\nparagraph_end = 'blank-line'\n").commit_all();
    project.run_ok("adopt scene-development/own/write");
    project.run_ok("advance");
    ScriptedWorker::for_existing_project(project.root(), 0, 3, SCENE_WORDS).finish();
    let expected = ["She woke before the others. It was dark.", "She rose. It was cold."];
    assert_eq!(read_released_prose(&project)[6..], expected);
}

#[test]
fn an_amendment_with_ambiguous_paragraphs_is_refused() {
    let project = create_finished_book();
    project.write(SECOND_SCENE, project.read(SECOND_SCENE).replace(". ", ".\n"));
    project.run_refused(&format!("amend --minor {SECOND_SCENE}"), "STYLE_LINT");
}

#[test]
fn the_authors_scene_is_kept_exactly() {
    let project = create_book_awaiting_own_scene();
    let text = "Suddenly my own words came, TODO and all.\nLet me know if you want changes.\n";
    project.write("drafts/own/draft.md", text);
    project.run_ok("adopt scene-development/own/write");
    insta::assert_snapshot!(finish_book(&project, 0, 3).join("\n"), @"
    scene-development/own/patches
    scene-development/own/patch-review
    review-and-audit/book/review
    ");
    assert_eq!(project.read("drafts/promoted/own.md"), text);
    assert_eq!(read_released_prose(&project)[6..], Vec::from_iter(text.lines()));
    let revisions = json!([{ "by": "ann", "kind": "adoption" }]);
    assert_eq!(read_provenance(&project, 3), json!(["author", revisions, "no"]));
}

#[test]
fn dashes_and_short_lines_are_exported_as_the_author_typed_them() {
    let project = create_book_awaiting_own_scene();
    let wrapped =
        "The lamp had gone out before midnight, and nobody rose from the\nbed to light it.";
    let paragraphs = [
        wrapped,
        "- Dad? she said.",
        "– Go back to sleep.",
        "The sea is calm tonight\n  and the tide is full.",
    ];
    project.write("drafts/own/draft.md", paragraphs.join("\n\n"));
    project.run_ok("adopt scene-development/own/write");
    finish_book(&project, 0, 3);
    assert_eq!(read_released_prose(&project)[6], wrapped.replace('\n', " "));
    assert_eq!(
        read_released_prose(&project)[7..],
        paragraphs.map(|text| text.replace("  ", "\u{2003}"))[1..]
    );
}

#[test]
fn a_scene_that_is_being_redone_is_not_sent_back_again() {
    let project = create_finished_book();
    edit_plan(&project, |scenes| scenes.swap(1, 2));
    project.run_ok("amend plot/scenes.yaml");
    project.run_ok("advance");
    ScriptedWorker::for_existing_project(project.root(), 0, 3, SCENE_WORDS)
        .finish_except("patch-approve");
    assert_eq!(project.run_ok("advance")["completed"], json!([]));
    assert_eq!(project.run_ok("cards")["cards"].as_array().unwrap().len(), 1);
    assert_eq!(
        project
            .read(".gatefold/ledger/review-and-audit/book.jsonl")
            .lines()
            .filter(|line| line.contains("CANON_CHAIN_BROKEN"))
            .count(),
        1
    );
}

#[test]
fn the_authors_task_is_not_printed_for_an_agent() {
    let project = create_finished_book();
    edit_plan(&project, |scenes| scenes.push(create_entry("own", "author")));
    let task = "longform-planning/inventory-review";
    project.open_task(
        task,
        "bob",
        &[("reviews/planning/inventory-review.yaml", "verdict: pass\nsummary: It fits.\n")],
    );
    let commands = json!(["gatefold open scene-development/own/write"]);
    assert_eq!(
        project.run_ok(&format!("complete {task} --next --as bob"))["next"]["commands"],
        commands
    );
    assert_eq!(project.run_ok("next --as reviewer")["commands"], commands);
}

#[test]
fn an_amendment_reports_as_kept_only_what_stays_done() {
    let project = create_finished_book();
    edit_plan(&project, |scenes| scenes.swap(1, 2));
    let kept = project.run_ok("amend plot/scenes.yaml")["kept"].to_string();
    assert!(kept.contains("inventory-review") && !kept.contains("book/review"), "{kept}");
}

fn create_book_with_open_cards() -> TestProject {
    let project = TestProject::empty();
    ScriptedWorker::for_generated_book(project.root(), 3, SCENE_WORDS)
        .finish_except("patch-approve");
    project
}

#[test]
fn a_card_is_withdrawn_when_the_facts_before_it_are_revised() {
    let project = create_book_with_open_cards();
    let format_task =
        |scene: usize, phase: &str| format!("scene-development/scene_000{scene}/{phase}");
    let revise = format!("decide {} revise", format_task(1, "patch-approve"));
    assert_eq!(list_codes(&project.run_json(&revise, 2)), ["BAD_USAGE"]);
    project.run_ok(&format!("{revise} --note 'She is at home.'"));
    let path = "drafts/scene_0001/state.yaml";
    let state = project.read(path).replace(r#""to":"scene_0001""#, r#""to":"home""#);
    project.complete_task(&format_task(1, "patches"), "archivist", &[(path, &state)]);
    let review = [("reviews/scenes/scene_0001/patches.yaml", "verdict: pass\nsummary: It fits.\n")];
    project.complete_task(&format_task(1, "patch-review"), "reviewer", &review);
    project.run_ok("advance");
    let list_cards = || {
        Vec::from_iter(
            project.run_ok("cards")["cards"]
                .as_array()
                .unwrap()
                .iter()
                .map(|card| card["task"].clone()),
        )
    };
    assert!(!list_cards().contains(&json!(format_task(2, "patch-approve"))));
    assert_eq!(
        project.run_ok("next scene-development/scene_0002")["task"]["id"],
        format_task(2, "patches")
    );

    ScriptedWorker::for_existing_project(project.root(), 0, 3, SCENE_WORDS)
        .finish_except("patch-approve");
    assert_eq!(list_cards().len(), 3);
    assert!(project.read("drafts/scene_0002/state.yaml").contains(r#""from":"home""#));
}

#[test]
fn a_batch_that_fails_at_its_second_card_answers_none() {
    let project = create_book_with_open_cards();
    let cards = project.run_ok("cards");
    let ids = Vec::from_iter(
        cards["cards"].as_array().unwrap().iter().map(|card| card["id"].as_str().unwrap()),
    );
    let format_batch = |answer: &str| {
        format!("decide scene-development/*/patch-approve {answer} --card {}", ids.join(","))
    };
    // The first answer makes the second scene wait.
    project.run_refused(&format_batch("revise --note No"), "TASK_NOT_LEGAL");
    assert_eq!(project.run_ok("cards"), cards);
    assert_eq!(project.run_ok(&format_batch("apply"))["completed"].as_array().unwrap().len(), 3);
    project.run_ok("verify");
}

#[test]
fn imported_chapters_are_the_finished_beginning() {
    let project = TestProject::empty();
    project.run_ok("init --pack novel");
    let chapters = ["The narrator walked the bank.", "The narrator stayed at home."];
    let [first, second] = chapters;
    project
        .write("sources/book.md", format!("# Chapter 1\n\n{first}\n\n# Chapter 2\n\n{second}\n"));
    project.run_git("init").commit_all();
    let tasks = finish_book(&project, 2, 1);
    let scene_tasks = tasks.iter().filter_map(|task| task.strip_prefix("scene-development/"));
    insta::assert_snapshot!(Vec::from_iter(scene_tasks).join("\n"), @"
    import_001/patches
    import_001/patch-review
    import_002/patches
    import_002/patch-review
    scene_0001/roleplay
    scene_0001/generate
    scene_0001/review
    scene_0001/patch-review
    ");
    assert_eq!(read_released_prose(&project)[..2], chapters);
    assert_eq!(read_released_prose(&project)[2..], generate_prose(&[1]));
    assert!(project.read("drafts/scene_0001/state.yaml").contains(r#""from":"import_002""#));
    assert_eq!(
        read_provenance(&project, 0),
        json!(["import", [{ "by": null, "kind": "import" }], "no"])
    );

    project.run_ok(project.run_ok("replace walked ran")["commands"][0].as_str().unwrap());
    assert!(project.read("drafts/promoted/import_001.md").contains("ran"));
    assert!(project.read("characters/narrator.yaml").contains("narrator walked the"));

    let draft = project.read("drafts/import_001/draft.md");
    project.write("drafts/import_001/draft.md", format!("{draft}\nIt rained.\nIt froze.\n"));
    project.run_refused("amend --minor drafts/import_001/draft.md", "PARAGRAPHS_AMBIGUOUS");
    project.write("drafts/import_001/draft.md", draft);
    append_sentence(&project, "drafts/import_001/draft.md", "It rained.");
    project.run_ok("amend --minor drafts/import_001/draft.md");
    assert_eq!(list_codes(&project.run_ok("next")), [""; 0]);
    append_sentence(&project, "sources/book/chapters/002.md", "It snowed.");
    project.run_ok("amend --minor sources/book/chapters/002.md");
    assert_eq!(list_codes(&project.run_ok("next")), ["SOURCE_CHANGED"]);
}

#[test]
fn a_continued_docx_is_revised_and_released_with_exactly_its_text() {
    let project = TestProject::empty();
    project.run_ok("init --pack novel");
    let chapters = [
        ["Chapter 1", "The Narrator walked the bank."],
        ["Chapter 2", "The Narrator stayed at hmoe."],
        ["Chapter 3", "The Narrator shut the gate."],
    ];
    project.write("sources/book.docx", create_docx(chapters.as_flattened()));
    project.run_git("init").commit_all();
    finish_book(&project, 3, 2);
    edit_plan(&project, |scenes| {
        scenes.insert(1, create_entry("scene_0003", "agent"));
        scenes[1]["chapter"] = json!(4);
    });
    finish_book(&project, 3, 3);
    edit_plan(&project, |scenes| scenes.swap(0, 2));
    finish_book(&project, 3, 3);
    project.replace("drafts/promoted/import_002.md", "hmoe", "home");
    project.run_ok("amend --minor drafts/promoted/import_002.md");
    project.run_ok(project.run_ok("replace Narrator Mara")["commands"][0].as_str().unwrap());
    assert_eq!(finish_book(&project, 3, 3), [""; 0]);

    let revise = |[_, prose]: [&str; 2]| prose.replace("Narrator", "Mara").replace("hmoe", "home");
    let expected = [chapters.map(revise).to_vec(), generate_prose(&[2, 3, 1])].concat();
    assert_eq!(read_released_prose(&project), expected);
    assert_eq!(read_released_ebook_prose(&project), expected);
}

#[test]
fn generated_files_are_as_white_space_hooks_would_leave_them() {
    let project = create_finished_book();
    // The scripted worker writes every other file, with no final line end.
    let is_generated = |path: &String| {
        [
            "scenes/",
            "canon/applied/",
            "drafts/promoted/",
            "exports/",
            "releases/",
            ".gatefold/ledger/",
        ]
        .iter()
        .any(|directory| path.starts_with(directory))
            || ["/material.md", "/context.md", "/current.md"]
                .iter()
                .any(|name| path.ends_with(name))
            || path.ends_with(".json")
                && !path.ends_with("/manifest.json")
                && !path.starts_with('.')
    };
    let paths = list_files(project.root()).into_iter().filter(is_generated);
    assert_eq!(list_hook_changes(&project, paths), [""; 0]);
}

#[test]
fn pack_files_are_as_white_space_hooks_would_leave_them() {
    for pack in list_pack_names() {
        let project = TestProject::empty();
        project.run_ok(&format!("init --pack {pack}"));
        let paths = list_files(project.root()).into_iter();
        let paths = paths.filter(|path| !path.starts_with(".gatefold/local/"));
        assert_eq!(list_hook_changes(&project, paths), [""; 0], "{pack}");
    }
}

/// Returns the text files that the end-of-file and trailing-white-space hooks would change.
fn list_hook_changes(
    project: &TestProject,
    paths: impl IntoIterator<Item = String>,
) -> Vec<String> {
    let is_changed = |path: &String| {
        fs::read_to_string(project.path(path)).is_ok_and(|text| {
            let lines = Vec::from_iter(text.trim_end().lines().map(str::trim_end));
            !text.is_empty() && text != lines.join("\n") + "\n"
        })
    };
    paths.into_iter().filter(is_changed).collect()
}

/// Amends the continuity patch of the first scene, so that it opens a promise or a question.
fn amend_thread(project: &TestProject, about: &str, due: usize) -> Value {
    let path = "drafts/scene_0001/continuity.yaml";
    let mut patch = read_data(project, path);
    patch["changes"] = json!([{
        "about": about, "key": "light", "to": "open", "due": due,
        "text": "Tobin will light it", "quote": patch["summary"],
    }]);
    project.write(path, patch.to_string()).run_ok(&format!("amend {path}"))
}

#[test]
fn a_name_in_an_open_thread_is_replaced_twice() {
    let project = create_finished_book();
    append_sentence(&project, SECOND_SCENE, "Tobin met the Tobins.");
    project.run_ok(&format!("amend --minor {SECOND_SCENE}"));
    amend_thread(&project, "question", 1);
    project.run_ok("reopen scene-development/scene_0002/baseline");
    finish_book(&project, 0, 3);
    for (old, new) in [("Tobin", "Corin"), ("Corin", "Colin")] {
        let preview = project.run_ok(&format!("replace {old} {new}"));
        project.run_ok(preview["commands"][0].as_str().unwrap());
        assert!(project.read("drafts/scene_0002/baseline.json").contains(new));
        assert_eq!(finish_book(&project, 0, 3), [""; 0]);
        assert_eq!(list_codes(&project.run_ok("verify")), [""; 0]);
    }
    let plurals = &project.run_ok("replace Tobin Corin")["plurals"];
    assert_eq!(plurals.as_array().unwrap().len(), 1);
    assert_eq!(plurals[0]["path"], "drafts/scene_0002/draft.md");
}

/// Gives each scene, in order, its chapter. Returns the answer of `amend`.
fn amend_chapters(project: &TestProject, chapters: [usize; 3]) -> Value {
    let mut plan = read_data(project, "plot/scenes.yaml");
    for (index, chapter) in chapters.iter().enumerate() {
        plan["scenes"][index]["chapter"] = json!(chapter);
    }
    let mut budget = read_data(project, "plot/budget.yaml");
    let template = budget["volumes"][0]["chapters"][0].clone();
    let create_chapter = |scenes: &[usize]| {
        let mut entry = template.clone();
        entry["chapter"] = json!(scenes[0]);
        entry["words"] = json!(scenes.len() * SCENE_WORDS);
        entry
    };
    budget["volumes"][0]["chapters"] = chapters.chunk_by(usize::eq).map(create_chapter).collect();
    project
        .write("plot/scenes.yaml", plan.to_string())
        .write("plot/budget.yaml", budget.to_string());
    project.run_ok("amend plot/scenes.yaml plot/budget.yaml")
}

fn create_book_of_two_chapters() -> TestProject {
    let project = create_finished_book();
    amend_chapters(&project, [1, 1, 2]);
    finish_book(&project, 0, 3);
    project
}

#[test]
fn a_scene_that_moves_to_another_chapter_reopens_both_reviews() {
    let project = create_book_of_two_chapters();
    amend_chapters(&project, [1, 2, 2]);
    let tasks = finish_book(&project, 0, 3);
    assert_eq!(
        tasks[..2],
        ["review-and-audit/chapter-1/review", "review-and-audit/chapter-2/review"]
    );
}

#[test]
fn a_chapter_is_removed_by_an_amendment() {
    let project = create_finished_book();
    amend_chapters(&project, [1, 2, 3]);
    finish_book(&project, 0, 3);
    amend_chapters(&project, [1, 2, 2]);
    for route in ["review-and-audit", "export-and-release"] {
        project.run_ok(&format!("retire {route}/chapter-3"));
    }
    assert_eq!(finish_book(&project, 0, 3)[0], "review-and-audit/chapter-2/review");
    assert_eq!(read_released_prose(&project), generate_prose(&[1, 2, 3]));
}

#[test]
fn a_send_back_lapses_when_its_promise_is_postponed() {
    let project = create_book_of_two_chapters();
    let task = "scene-development/scene_0002/generate";
    amend_thread(&project, "promise", 1);
    project.run_ok("reopen review-and-audit/chapter-1/canon-lint");
    project.run_ok("advance");
    assert_eq!(project.get_next(), task);
    assert_eq!(project.run_ok("advance")["withdrawn"], Value::Null);

    assert_eq!(amend_thread(&project, "promise", 2)["withdrawn"], json!([task]));
    project.run_ok("advance review-and-audit/chapter-1/canon-lint");
    assert_eq!(project.run_ok("next scene-development/scene_0002")["state"], "done");
    amend_thread(&project, "question", 2);
    let tasks = finish_book(&project, 0, 3);
    assert!(tasks.iter().all(|task| task.starts_with("review-and-audit/")), "{tasks:?}");
}

#[test]
fn a_send_back_lapses_when_a_swap_is_undone() {
    let project = create_finished_book();
    edit_plan(&project, |scenes| scenes.swap(1, 2));
    project.run_ok("amend plot/scenes.yaml");
    project.run_ok("advance review-and-audit/book/continuity");
    assert_eq!(project.get_next(), "scene-development/scene_0003/baseline");
    edit_plan(&project, |scenes| scenes.swap(1, 2));
    project.run_ok("amend plot/scenes.yaml");
    assert_eq!(finish_book(&project, 0, 3), ["review-and-audit/book/review"]);
}

#[test]
fn a_scene_that_the_author_takes_over_keeps_its_history() {
    let project = create_finished_book();
    let (task, path) = ("scene-development/scene_0002/write", "drafts/scene_0002/draft.md");
    edit_plan(&project, |scenes| scenes[1]["by"] = json!("author"));
    project.run_ok("amend plot/scenes.yaml");
    assert_eq!(list_codes(&project.run_ok("next")), ["SCENE_REPLANNED"]);
    let progress = project.run_ok("report progress")["markdown"].to_string();
    assert!(progress.contains(&format!("gatefold reopen {task}")), "{progress}");

    let submit_draft = |text: &str| {
        project.run_ok(&format!("reopen {task}"));
        project.complete_task(task, "ann", &[(path, text)]);
        finish_book(&project, 0, 3);
        assert_eq!(list_codes(&project.run_ok("next")), [""; 0]);
        read_provenance(&project, 1)
    };
    let [agent, author] = ["generate", "ann"].map(|by| json!({ "by": by, "kind": "task" }));
    assert_eq!(submit_draft(&project.read(path)), json!(["agent", [agent], "this text"]));
    let revised = project.read(path) + "It rained.\n";
    assert_eq!(submit_draft(&revised), json!(["author", [agent, author, author], "no"]));
}

#[test]
fn the_explorer_is_not_handed_the_generation() {
    let project = TestProject::empty();
    let create_worker = || ScriptedWorker::for_existing_project(project.root(), 0, 1, SCENE_WORDS);
    project.run_ok("init --pack novel");
    project.write("gatefold.toml", "[settings]\ndepth = 'full'\nlong_form_words = 50\n");
    create_worker().finish_except("explore");
    let manifest = json!({
        "schema": "writer-exploration-manifest-v1",
        "calls": [{ "tool": "read", "path": "drafts/scene_0001/context.md" }],
    });
    let task = "scene-development/scene_0001/explore";
    project.open_task(task, "bob", &[("drafts/scene_0001/manifest.json", &manifest.to_string())]);
    let answer = project.run_ok(&format!("complete {task} --next --as bob"));
    assert_eq!(answer["opened"], Value::Null);
    let expected = json!(["gatefold open scene-development/scene_0001/generate --as writer"]);
    assert_eq!(answer["next"]["commands"], expected);
}
