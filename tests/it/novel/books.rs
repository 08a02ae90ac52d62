//! A book goes in as a text file and comes out as a DOCX with the same paragraphs.

use std::path::PathBuf;

use regex::Regex;

use super::read_data;
use super::scripted_worker::ScriptedWorker;
use crate::export::read_docx_paragraphs;
use crate::support::{TestProject, write_file};

struct Book {
    bytes: Vec<u8>,
    language: &'static str,
    /// The lines that open the first chapter and follow the last, known without the engine.
    first_heading: &'static str,
    after: Option<&'static str>,
    chapters: usize,
}

fn read_shared_file(name: &str) -> Vec<u8> {
    let directory = PathBuf::from(std::env::var_os("GATEFOLD_SHARED").unwrap());
    std::fs::read(directory.join("data/books").join(name)).unwrap()
}

fn is_break(paragraph: &str) -> bool {
    paragraph.chars().all(|c| c == '*' || c.is_whitespace())
}

impl Book {
    fn decode_source(&self) -> String {
        std::str::from_utf8(&self.bytes).unwrap().trim_start_matches('\u{feff}').replace('\r', "")
    }

    /// As a reader sees them: unwrapped, and without the marks for headings and italics.
    fn list_paragraphs(&self) -> Vec<String> {
        let source = self.decode_source();
        let body = &source[source.find(self.first_heading).unwrap()..];
        let body = self.after.map_or(body, |after| body.split_once(after).unwrap().0);
        let between = if self.language == "en" { r"\n\s*\n" } else { r"\n" };
        let clean = |paragraph: &str| {
            let lines: Vec<_> = paragraph.lines().map(str::trim).collect();
            lines.join(" ").trim_start_matches('#').trim().replace('_', "")
        };
        Regex::new(between).unwrap().split(body).map(clean).filter(|p| !is_break(p)).collect()
    }

    fn assert_round_trips(&self) {
        let project = TestProject::empty();
        ScriptedWorker::for_import(project.root(), &self.bytes, self.language).finish();
        project.run_ok("verify");
        let index = read_data(&project, "sources/book/index.json");
        assert_eq!(index["chapters"].as_array().unwrap().len(), self.chapters);
        self.check_evidence(&project);

        let released = std::fs::read(project.path("releases/book/book.docx")).unwrap();
        // For a look at the pages.
        if let Some(directory) = std::env::var_os("GATEFOLD_KEEP_BOOKS") {
            let name = format!("{}-{}.docx", self.language, self.chapters);
            write_file(&PathBuf::from(directory).join(name), &released);
        }
        let straighten = |text: String| text.replace(['“', '”'], "\"").replace(['‘', '’'], "'");
        let paragraphs = read_docx_paragraphs(&released).into_iter();
        let found: Vec<_> = paragraphs.filter(|p| !is_break(p)).map(straighten).collect();
        let expected = [vec!["A Copy".into()], self.list_paragraphs()].concat();
        let expected: Vec<_> = expected.into_iter().map(straighten).collect();
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found, expected);
        }
        assert_eq!(found.len(), expected.len());
    }

    fn check_evidence(&self, project: &TestProject) {
        let source: Vec<char> = self.decode_source().chars().collect();
        let mentions = read_data(project, "sources/book/mentions.json");
        let claims = mentions["Narrator"].as_array().unwrap();
        assert!(claims.len() >= self.chapters);
        for claim in claims {
            let [line, offset, end] =
                ["line", "offset", "end"].map(|key| claim[key].as_u64().unwrap() as usize);
            let other: String = source[offset..end].iter().collect();
            assert_eq!(other, claim["quote"].as_str().unwrap().trim());
            assert_eq!(source[..offset].iter().filter(|c| **c == '\n').count() + 1, line);
        }
    }
}

#[test]
fn a_small_windows_file_round_trips() {
    let text = "\u{feff}Contents\n\nChapter 1\nChapter 2\n\nChapter 1: A <b> & C\n\n\
        The canon came to tea on Friday,\nand he _would_ not leave.\n\n    * * *\n\n\
        It rained all the next day.\n\nChapter 2\n\nOn Sunday he went home again.\n";
    let bytes = text.replace('\n', "\r\n").into_bytes();
    Book { bytes, language: "en", first_heading: "Chapter 1:", after: None, chapters: 2 }
        .assert_round_trips();
}

#[test]
#[ignore = "needs the shared directory in GATEFOLD_SHARED"]
fn a_real_english_novel_round_trips() {
    let (bytes, after) =
        (read_shared_file("pride-and-prejudice.txt"), Some("End of the Project Gutenberg"));
    Book { bytes, language: "en", first_heading: "Chapter 1\n", after, chapters: 61 }
        .assert_round_trips();
}

#[test]
#[ignore = "needs the shared directory in GATEFOLD_SHARED"]
fn a_real_chinese_novel_round_trips() {
    let bytes = read_shared_file("老殘遊記.txt");
    Book { bytes, language: "zh-TW", first_heading: "## 第一回", after: None, chapters: 20 }
        .assert_round_trips();
}
