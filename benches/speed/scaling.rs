//! Inputs that grow in other ways than by subjects, each beside a tenth of itself.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::prose::ProseGenerator;
use crate::scratch_project::ScratchProject;
use crate::timing::{TimedCommand, compare_commands};

const TEXT_ROUTE: &str = r#"evidence = "files"
artifacts.book.path = "book.md"

[[phase]]
id = "write"
writes = ["book"]
gate = [
  { code = "TOO_SHORT", check = "book.words > 1000" },
  { code = "BANNED", check = 'book.prose.find(["needless to say", "值得注意的是"]).is_empty()' },
  { code = "NO_TITLE", check = 'book.section("Title").exists' },
]
"#;
const EXPORT_ROUTE: &str = r#"artifacts.book.path = "book.md"
artifacts.word.path = "book.docx"
phase = [{ id = "export", reads = ["book"], writes = ["word"], run = "write(word, docx(book, #{}))" }]
"#;

type Shape = (&'static str, usize, fn(usize) -> ScratchProject);

const SHAPES: &[Shape] = &[
    ("a 50 MB English manuscript", 50_000_000, |size| {
        create_book(TEXT_ROUTE, &ProseGenerator::new(5).generate_english(size))
    }),
    ("a 50 MB Chinese manuscript", 50_000_000, |size| {
        create_book(TEXT_ROUTE, &ProseGenerator::new(6).generate_chinese(size))
    }),
    ("a 50 MB JSON file", 50_000_000, create_data_file),
    ("10,000 files in directories 100 deep", 100, create_deep_route),
    ("a ledger of 20,000 events", 20_000, create_long_ledger),
    ("500 routes", 500, create_many_routes),
    ("a glob of 5,000 files that 5,000 subjects read", 5_000, create_shared_glob),
];

pub fn measure_scaling() {
    for (name, size, build) in SHAPES {
        let (large, small) = (build(*size), build(size / 10));
        let next = |directory| TimedCommand::gatefold(directory, "next").with_cold_cache();
        compare_commands(
            &format!("Cold `next`, {name}"),
            vec![next(&large), next(&small).with_name("a tenth")],
        );
    }
    let [large, small] = &[5_000_000, 500_000]
        .map(|size| create_book(EXPORT_ROUTE, &ProseGenerator::new(7).generate_english(size)));
    let export = |directory| {
        ScratchProject::run_gatefold(directory, "advance");
        TimedCommand::gatefold(directory, "advance")
            .with_expected_text("doc/export")
            .with_setup(|| drop(ScratchProject::run_gatefold(directory, "reopen doc/export")))
    };
    compare_commands(
        "Export of 5 MB to DOCX",
        vec![export(large), export(small).with_name("a tenth")],
    );
}

fn create_book(route: &str, text: &str) -> ScratchProject {
    let directory = ScratchProject::with_route(route);
    directory.write("book.md", format!("# Title\n\n{text}"));
    directory
}

fn create_data_file(bytes: usize) -> ScratchProject {
    let directory = ScratchProject::with_route(
        r#"evidence = "files"
artifacts.notes = { path = "notes.json", schema = "notes.json" }
phase = [{ id = "fill", writes = ["notes"] }]"#,
    );
    let mut prose = ProseGenerator::new(8);
    let note = |id| serde_json::json!({ "id": id, "text": prose.generate_english(400) });
    let notes: serde_json::Value = (0..bytes / 550).map(note).collect();
    directory.write("notes.json", notes.to_string());
    directory
        .write("gatefold/schemas/notes.json", r#"{ "items": { "required": ["id", "text"] } }"#);
    directory
}

fn create_deep_route(chains: usize) -> ScratchProject {
    let directory = ScratchProject::with_route(
        r#"evidence = "files"
artifacts.notes.path = "notes/**/*.md"
phase = [{ id = "write", writes = ["notes"] }]"#,
    );
    for (chain, depth) in (0..chains).flat_map(|chain| (0..100).map(move |depth| (chain, depth))) {
        directory.write(format!("notes/{chain}/{}note.md", "in/".repeat(depth)), "A note.");
    }
    directory
}

fn create_long_ledger(events: usize) -> ScratchProject {
    let directory = create_book(
        "artifacts.book.path = 'book.md'\nphase = [{ id = 'write', writes = ['book'] }]",
        "Text.",
    );
    directory.run_gatefold("adopt doc/write");
    let path = ".gatefold/ledger/doc/_.jsonl";
    let mut ledger = std::fs::read_to_string(directory.path(path)).unwrap();
    let mut receipt: Value = serde_json::from_str(&ledger).unwrap();
    let mut previous = receipt.as_object_mut().unwrap().shift_remove("hash").unwrap();
    let reopen = json!({ "v": 1, "subject": "doc", "phase": "write", "by": "bench", "at": "2027-01-01T00:00:00Z", "type": "reopen", "reason": "Again." });
    for mut event in [reopen, receipt].into_iter().cycle().take(events) {
        event["prev"] = previous;
        let line = event.to_string();
        let signed = line.strip_suffix('}').unwrap();
        previous = hex::encode(Sha256::digest(signed)).into();
        ledger.push_str(&format!("{signed},\"hash\":{previous}}}\n"));
    }
    directory.write(path, ledger);
    directory
}

fn create_many_routes(count: usize) -> ScratchProject {
    let directory = ScratchProject::new();
    directory.write("gatefold.toml", "");
    for number in 0..count {
        let route = format!(
            r#"each = "r{number}/{{name}}/brief.md"
artifacts.brief.path = "r{number}/{{name}}/brief.md"
artifacts.draft.path = "r{number}/{{name}}/draft.md"
phase = [{{ id = "draft", reads = ["brief"], writes = ["draft"], gate = [{{ code = "SHORT", check = "draft.words > {number}" }}] }}]"#
        );
        directory.write(format!("gatefold/routes/r{number}.toml"), route);
        directory.write(format!("r{number}/one/brief.md"), "Write.");
    }
    directory
}

fn create_shared_glob(count: usize) -> ScratchProject {
    let directory = ScratchProject::with_route(
        r#"each = "docs/{name}.md"
evidence = "files"
artifacts.guides.path = "guides/*.md"
artifacts.doc.path = "docs/{name}.md"
phase = [{ id = "write", reads = ["guides"], writes = ["doc"] }]"#,
    );
    let mut prose = ProseGenerator::new(9);
    for number in 0..count {
        directory.write(format!("guides/{number}.md"), prose.generate_english(500));
        directory.write(format!("docs/{number}.md"), prose.generate_english(500));
    }
    directory
}
