//! A scripted worker that takes a ready-made text through every route of the novel pack.
//! It uses nothing but the library, so a benchmark can include this file by its path.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use gatefold::engine::{
    Answer, NextQuery, Options, OverallState, ProjectPath, Task, TaskKind, init,
};
use gatefold::{Actor, Project};
use serde_json::{Value, json};

pub struct ScriptedWorker {
    root: PathBuf,
    /// In memory, over `root`.
    project: Project,
    language: &'static str,
    /// For an import, unknown until it is split.
    scenes: OnceCell<Vec<Scene>>,
    /// Whether its scenes follow those of `sources/book`.
    continues_import: bool,
}

struct Scene {
    chapter: usize,
    /// The chapter's.
    title: String,
    prose: String,
    words: usize,
}

impl Scene {
    fn new(chapter: usize, title: String, prose: String) -> Self {
        Self { chapter, title, words: estimate_words(&prose), prose }
    }

    fn get_quote(&self) -> String {
        find_quotable_line(&self.prose).unwrap().1
    }
}

/// Near enough to the engine's count to plan with.
fn estimate_words(text: &str) -> usize {
    let han = text.chars().filter(|c| ('\u{3400}'..='\u{9fff}').contains(c)).count();
    han.max(text.split_whitespace().filter(|word| word.contains(char::is_alphanumeric)).count())
}

/// The first line that is long enough to quote: its number from 0, and how it starts.
fn find_quotable_line(text: &str) -> Option<(usize, String)> {
    let (number, line) = text.lines().enumerate().find(|(_, line)| estimate_words(line) >= 5)?;
    let words: Vec<_> = line.split_whitespace().take(5).collect();
    let quote = if words.len() == 5 { words.join(" ") } else { line.chars().take(20).collect() };
    Some((number, quote))
}

/// About `words` words that pass the lint, and differ for each seed.
pub fn generate_text(seed: usize, words: usize) -> String {
    const WORDS: [&str; 16] = [
        "tide", "gate", "lamp", "rope", "crossed", "under", "slowly", "the", "grey", "held",
        "window", "bank", "and", "morning", "turned", "salt",
    ];
    let mut state = seed as u64;
    let mut word = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        WORDS[(state >> 60) as usize]
    };
    let sentence = |count| {
        let middle: Vec<_> = (0..9).map(|_| word()).collect();
        format!("Then {}.{}", middle.join(" "), if count % 6 == 0 { "\n\n" } else { " " })
    };
    (1..=words.div_ceil(10)).map(sentence).collect()
}

fn format_scene_id(number: usize) -> String {
    format!("scene_{number:04}")
}

impl ScriptedWorker {
    /// A project in the empty directory `root` that imports `book`, and makes a scene of each chapter.
    pub fn for_import(root: &Path, book: &[u8], language: &'static str) -> Self {
        init(root, Some("novel")).unwrap();
        let worker = Self::new(root, language, OnceCell::new());
        let path = ProjectPath::new("sources/book.txt").unwrap();
        worker.project.edit(&[(path, Some(book.to_vec().into()))]);
        worker
    }

    /// A project in the empty directory `root` with `scenes` scenes of `words` words, ten to a chapter.
    pub fn for_generated_book(root: &Path, scenes: usize, words: usize) -> Self {
        init(root, Some("novel")).unwrap();
        Self::for_existing_project(root, 0, scenes, words)
    }

    /// The same in an existing project, where they follow `imported_chapters` of `sources/book`.
    pub fn for_existing_project(
        root: &Path,
        imported_chapters: usize,
        scenes: usize,
        words: usize,
    ) -> Self {
        let scene = |index: usize| {
            let chapter = imported_chapters + index / 10 + 1;
            Scene::new(chapter, format!("Chapter {chapter}"), generate_text(index, words))
        };
        let worker = Self::new(root, "en", (0..scenes).map(scene).collect::<Vec<_>>().into());
        Self { continues_import: imported_chapters > 0, ..worker }
    }

    fn new(root: &Path, language: &'static str, scenes: OnceCell<Vec<Scene>>) -> Self {
        let options = Options { project: Some(root.into()), ..Options::default() };
        let project = Project::open_in_memory(&options).unwrap();
        Self { root: root.into(), project, language, scenes, continues_import: false }
    }

    /// Works in memory until the project is done, then saves it. Returns the tasks in order.
    pub fn finish(self) -> Vec<Task> {
        let mut tasks = Vec::new();
        loop {
            let next = self.project.next(&NextQuery::default()).unwrap();
            let Some(task) = next.task else {
                assert_eq!(next.state, OverallState::Done, "{:?}", next.findings);
                self.save_project();
                return tasks;
            };
            self.perform_task(&task);
            tasks.push(task);
        }
    }

    /// Like [`Self::finish`], but it leaves the tasks of `phase` undone, and stops at those that wait for them.
    pub fn finish_except(self, phase: &str) {
        let query = NextQuery { all: true, ..NextQuery::default() };
        let list_tasks = || self.project.next(&query).unwrap().tasks.unwrap_or_default();
        while let Some(task) = list_tasks().into_iter().find(|task| task.phase != phase) {
            self.perform_task(&task);
        }
        self.save_project();
    }

    fn perform_task(&self, task: &Task) {
        let actor = Actor::person(&task.phase);
        let done = match task.kind {
            TaskKind::Work => {
                let file = |path: &String| {
                    let content = self.create_output(task, path).into_bytes();
                    (ProjectPath::new(path).unwrap(), Some(content.into()))
                };
                let files = task.expected_outputs.iter().map(file).collect();
                self.project.complete_from_files(&task.id, files, &actor)
            }
            TaskKind::Decision => {
                let (option, note) = (task.options[0].id.clone(), Some("As written.".into()));
                self.project.decide(&task.id, &Answer { option, note, card: None }, &actor)
            }
            _ => self.project.advance_task(&task.id, &actor),
        };
        let done = done.unwrap_or_else(|error| panic!("{}: {error:?}", task.id));
        // The audit sends back the facts of scenes that were moved.
        let is_expected = done.sent_back.is_empty() || task.phase == "continuity";
        assert!(is_expected, "{}: {:?}", task.id, done.findings);
    }

    fn save_project(&self) {
        for (path, bytes) in &self.project.list_changes() {
            let (Some(bytes), path) = (bytes, self.root.join(&**path)) else { continue };
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, &bytes[..]).unwrap();
        }
    }

    fn read_text(&self, path: &str) -> Option<String> {
        let bytes = self.project.read_file(&ProjectPath::new(path).unwrap()).unwrap()?;
        Some(String::from_utf8(bytes.to_vec()).unwrap())
    }

    fn read_data(&self, path: &str) -> Value {
        serde_json::from_str(&self.read_text(path).unwrap()).unwrap()
    }

    fn get_scenes(&self) -> &[Scene] {
        let scene = |(listed, number): (&Value, usize)| {
            let chapter = self.read_text(&format!("sources/book/chapters/{number:03}.md")).unwrap();
            let (_heading, prose) = chapter.split_once('\n').unwrap();
            Scene::new(number, listed["title"].as_str().unwrap().into(), prose.into())
        };
        self.scenes.get_or_init(|| {
            let index = self.read_data("sources/book/index.json");
            index["chapters"].as_array().unwrap().iter().zip(1..).map(scene).collect()
        })
    }

    fn create_output(&self, task: &Task, path: &str) -> String {
        let subject = task.subject.as_deref().unwrap_or_default();
        let stem = Path::new(path).file_stem().unwrap().to_str().unwrap();
        match task.route.as_str() {
            _ if task.phase.ends_with("-review") => create_passing_review([], ""),
            "source-ingest" => self.create_import_output(stem, subject).to_string(),
            "longform-planning" => self.create_plan_output(stem).to_string(),
            // An import has proposed a sheet already.
            "character-and-world-assets" => self.read_text(path).unwrap_or_else(create_sheet),
            "scene-development" => self.create_scene_output(stem, subject),
            _ => {
                let contents = self.read_data("plot/contents.json");
                let quote = self.quote_draft(contents[subject]["scenes"][0].as_str().unwrap());
                create_passing_review(["arc", "ending", "The text"], &quote)
            }
        }
    }

    fn create_import_output(&self, file: &str, subject: &str) -> Value {
        if file == "identities" {
            return json!({ "entities": [{
                "id": "narrator", "kind": "person", "name": "Narrator",
                "summary": "Tells the story.", "mentions": ["Narrator"],
            }] });
        }
        let chunk = self.read_data(&format!("sources/{}.json", subject.replace('/', "/chunks/")));
        match find_quotable_line(chunk["text"].as_str().unwrap()) {
            Some((line, quote)) => json!({ "claims": [{
                "name": "Narrator", "kind": "person", "statement": "Says this.",
                "quote": quote, "line": chunk["line"].as_u64().unwrap() + line as u64,
            }] }),
            None => json!({ "claims": [], "reason_for_none": "Too short." }),
        }
    }

    fn create_plan_output(&self, file: &str) -> Value {
        let words = |scenes: &[Scene]| scenes.iter().map(|scene| scene.words).sum::<usize>();
        let (all, has_events) = (self.get_scenes(), self.read_text("plot/events.yaml").is_some());
        let by_chapter = |entry: &dyn Fn(&[Scene]) -> Value| -> Value {
            all.chunk_by(|a, b| a.chapter == b.chapter).map(entry).collect()
        };
        let by_scene = |entry: &dyn Fn(&Scene, String) -> Value| -> Value {
            all.iter()
                .zip(1..)
                .map(|(scene, number)| entry(scene, format_scene_id(number)))
                .collect()
        };
        match file {
            "project" => json!({
                "title": "A Copy", "language": self.language, "words": words(all),
                "premise": "Copy it.", "continues": if self.continues_import { json!("book") } else { json!(false) },
            }),
            "architecture" => json!({
                "question": "Will it match?", "protagonist": "narrator", "arc": "None.",
                "conflict": "None.", "turns": ["None."], "ending": "It does.",
                "assets": [{ "id": "narrator", "kind": "person", "name": "Narrator", "purpose": "Tells it." }],
            }),
            "budget" => json!({ "volumes": [{
                "words": words(all),
                "chapters": by_chapter(&|scenes| json!({
                    "chapter": scenes[0].chapter, "title": scenes[0].title, "words": words(scenes),
                })),
            }] }),
            "events" => json!({ "events": by_scene(&|scene, id| json!({
                "id": id, "chapter": scene.chapter, "summary": "It goes on.",
            })) }),
            "obligations" => json!({ "chapters": by_chapter(&|scenes| json!({
                "chapter": scenes[0].chapter, "delivers": ["The text"],
            })) }),
            _ => json!({ "scenes": by_scene(&|scene, id| json!({
                "id": id, "chapter": scene.chapter, "words": scene.words, "goal": "Go on.",
                "pov": "narrator", "cast": ["narrator"],
                "events": Vec::from_iter(has_events.then_some(&id)),
            })) }),
        }
    }

    fn quote_draft(&self, id: &str) -> String {
        find_quotable_line(&self.read_text(&format!("drafts/{id}/draft.md")).unwrap()).unwrap().1
    }

    fn create_scene_output(&self, file: &str, id: &str) -> String {
        let get_scene = || {
            let number: usize = id.trim_start_matches("scene_").parse().unwrap();
            &self.get_scenes()[number - 1]
        };
        let branch = |id: &str, score: u8| json!({ "id": id, "summary": id, "outcome": id, "score": score, "risk": "None." });
        let data = match file {
            "draft" => return get_scene().prose.clone(),
            "prose" => {
                return create_passing_review(
                    ["reader_experience", "rhythm", "style", "events", "canon"],
                    &self.quote_draft(id),
                );
            }
            "composition" => {
                return create_composition(id, get_scene().words, &get_scene().get_quote());
            }
            "roleplay" => json!({
                "turns": [{ "who": "narrator", "knows": "All.", "wants": "To tell.", "does": "Tells." }],
            }),
            "branches" => json!({
                "branches": [branch("copy", 9), branch("abridge", 2)], "comparison": "copy beats abridge",
            }),
            "manifest" => json!({
                "schema": "writer-exploration-manifest-v1",
                "calls": [{ "tool": "read", "path": format!("drafts/{id}/context.md") }],
            }),
            "state" => json!({ "changes": [{
                "about": "narrator", "key": "place", "quote": self.quote_draft(id), "to": id,
                "from": self.read_data(&format!("drafts/{id}/baseline.json"))["state"]["narrator/place"]["to"],
            }] }),
            "canon" => json!({ "changes": [], "reason_for_none": "A copy." }),
            _ => {
                json!({ "summary": self.quote_draft(id), "day": 1, "changes": [], "reason_for_none": "A copy." })
            }
        };
        data.to_string()
    }
}

fn create_sheet() -> String {
    let sheet = json!({
        "kind": "person", "name": "Narrator", "summary": "Tells the story.",
        "details": ["Never stops."], "scope": "book", "invented": "Someone must.",
    });
    sheet.to_string()
}

fn create_composition(event: &str, words: usize, quote: &str) -> String {
    let front = json!({
        "branch": "copy",
        "words": words,
        "contract": {
            "language": "The source's.",
            "reader_experience": "The reader notices no difference at all.",
            "rhythm": "Every paragraph breaks where it did before.",
            "style": "Not one word is changed or moved.",
        },
        "hard_events": [{ "id": event, "event": "It opens as before", "mentions": [quote] }],
    });
    format!("---\n{front}\n---\n- Transcribe.\n")
}

fn create_passing_review<const N: usize>(items: [&str; N], quote: &str) -> String {
    let checks = items.map(|item| json!({ "item": item, "met": true, "quote": quote })).to_vec();
    json!({ "verdict": "pass", "summary": "It matches.", "checks": checks }).to_string()
}
