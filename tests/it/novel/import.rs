//! How `source-ingest` splits each kind of source.

use std::io::{Cursor, Write};

use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::{TestProject, list_files};

const SENTENCE: &str = "The carter drove on through the rain.\n\n";

fn create_project(files: &[(&str, &[u8])]) -> TestProject {
    let project = TestProject::empty();
    project.run_ok("init --pack novel");
    for (path, content) in files {
        project.write(&format!("sources/{path}"), content);
    }
    project
}

fn read_index(project: &TestProject, source: &str) -> Value {
    serde_json::from_str(&project.read(&format!("sources/{source}/index.json"))).unwrap()
}

/// `VOLUME/TITLE` or `TITLE` for each chapter, joined by `|`.
fn format_titles(project: &TestProject, source: &str) -> String {
    let format_title = |chapter: &Value| {
        let names = [&chapter["volume"], &chapter["title"]];
        Vec::from_iter(names.into_iter().filter_map(Value::as_str)).join("/")
    };
    let index = read_index(project, source);
    Vec::from_iter(index["chapters"].as_array().unwrap().iter().map(format_title)).join("|")
}

pub(super) fn create_docx(paragraphs: &[&str]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("word/document.xml", SimpleFileOptions::default()).unwrap();
    let body = paragraphs.join("</t></r></p><p><r><t>");
    write!(zip, "<document><body><p><r><t>{body}</t></r></p></body></document>").unwrap();
    zip.finish().unwrap().into_inner()
}

fn sort_letters(text: &str) -> Vec<char> {
    let mut letters: Vec<_> = text.chars().filter(|c| c.is_alphanumeric()).collect();
    letters.sort_unstable();
    letters
}

fn expand_pages(source: &str) -> String {
    source.replace('@', &SENTENCE.repeat(20)).replace('%', &SENTENCE.repeat(4))
}

/// Returns `CODE:LINE` for each finding that blocks the import of `source`.
fn list_blockers(project: &TestProject, source: &str) -> Vec<String> {
    let status = project.run_ok(&format!("status source-ingest/{source}/text"));
    let findings = status["subjects"][0]["phases"][0]["findings"].as_array().cloned();
    let format_finding =
        |finding: &Value| format!("{}:{}", finding["code"].as_str().unwrap(), finding["line"]);
    findings.iter().flatten().map(format_finding).collect()
}

/// A source, in which `@` stands for a page of prose and `%` for a few lines, and its expected titles.
const HEADING_CASES: &[(&str, &str)] = &[
    ("## 1 THE ROAD\n\n@## 2 THE INN\n\n@## EPILOGUE\n\n@", "1 THE ROAD|2 THE INN|EPILOGUE"),
    (
        "**Chapter Twenty-One**\n\n@**Chapter Twenty-Two**\n\n@",
        "Chapter Twenty-One|Chapter Twenty-Two",
    ),
    ("# Tides\n\nby A. Writer\n\n## Road\n\n@### Dusk\n\n@## Inn\n\n@", "Road|Inn"),
    ("# Sea\n\n## Road\n\n@## Inn\n\n@# Land\n\n## Home\n\n@", "Sea/Road|Sea/Inn|Land/Home"),
    ("# Tides\n\nby A. Writer\n\n# Road\n\n@# Inn\n\n@", "Road|Inn"),
    ("# Chapter 1\n\n@## Dawn\n\n@## Dusk\n\n@", "Chapter 1"),
    ("The road\n\n@\nThe inn\n\n@", "The road|The inn"),
    ("## Road\n\n@NO ENTRY\n-----\n\n@## Inn\n\n@", "Road|Inn"),
    ("Road\n====\n\n@Inn\n===\n\n@", "Road|Inn"),
    ("## Chapter 1\n\n## Road\n\n@## Chapter 2\n\n## Inn\n\n@", "Chapter 1: Road|Chapter 2: Inn"),
    ("I\n\nThe Road\n\n@II\n\nThe Inn\n\n@", "I: The Road|II: The Inn"),
    ("1\n\n@1. Eggs\n2. Ham\n\n@1984\n\n@2\n\n@", "1|2"),
    ("THE ROAD\n\n@THE INN\n\n@THE END\n", "THE ROAD|THE INN"),
    (
        "PART ONE\n\nChapter 1\n\n@PART TWO\n\nChapter 1\n\n@",
        "PART ONE/Chapter 1|PART TWO/Chapter 1",
    ),
    ("@Chapter 1\n\n@Chapter 2\n\n@", "|Chapter 1|Chapter 2"),
    ("@1. Eggs\n\n2. Ham\n\n@", ""),
    (
        "Chapter 1\n\n@Chapter 2 was the worst.\n\nHe had read as far as the end of the second page of\nChapter 7\nand no further.\n\n@Chapter 2\n\n@",
        "Chapter 1|Chapter 2",
    ),
    (
        "Contents\n\nPrologue\nChapter 1 . . . 3\nChapter 2 . . . 9\nEpilogue\n\nPrologue\n\n@Chapter 1\n\n@Chapter 2\n\n@Epilogue\n\n@",
        "Prologue|Chapter 1|Chapter 2|Epilogue",
    ),
    ("Chapter 1\nChapter 2\n\n@Chapter 1\n\n@Chapter 2\n\n@", "|Chapter 1|Chapter 2"),
    (
        "Licence.\n*** START OF THE PROJECT GUTENBERG EBOOK X ***\nChapter 1\n\n@*** END OF THE PROJECT GUTENBERG EBOOK X ***\nChapter 2\n\n@",
        "Chapter 1",
    ),
    ("楔子 雪夜\n@第1章 上路\n@番外一 旧信\n@", "楔子 雪夜|第1章 上路|番外一 旧信"),
    (
        "第一章上路\n@第二章的事以后再说。\n第三回合他输了\n第九章还没写\n@第二章客栈\n@",
        "第一章上路|第二章客栈",
    ),
    (
        "第一卷 风起\n第 1 章 上路\n@第二卷 云涌 第 2 章 客栈\n@",
        "第一卷 风起/第 1 章 上路|第二卷 云涌/第 2 章 客栈",
    ),
    ("一\n@（1）\n@二\n@", "一|二"),
    ("The Road\n\n@Fire in the Inn\n\n@Yours truly\n\n@Home\n\n@", "The Road|Fire in the Inn|Home"),
    (" 上路\n@ 雪夜的客栈\n@母示\n\n 回家\n@", "上路|雪夜的客栈|回家"),
    ("@No Entry\n\n@", ""),
    ("THE ROAD\n\n%THE INN\n\n%THE KEY\n\n%", "THE ROAD|THE INN|THE KEY"),
    ("%NO ENTRY\n\n%KEEP OUT\n\n%GO BACK\n\n%", ""),
    ("渡口 01\n@渡口 02\n@渡口 03\n@", "渡口 01|渡口 02|渡口 03"),
    ("《渡口》之一\n@《渡口》之二\n@", "《渡口》之一|《渡口》之二"),
    ("第一夜\n@第二夜 大雪\n@第三夜\n@", "第一夜|第二夜 大雪|第三夜"),
    ("●第一章 上路\n@●第二章 客栈\n@", "●第一章 上路|●第二章 客栈"),
    ("第一部分第1节 上路\n@第一部分第2节 客栈\n@", "第一部分/第1节 上路|第一部分/第2节 客栈"),
    ("第一梦 雪 第1章\n@第一梦 雪 第2章\n@", "第一梦 雪/第1章|第一梦 雪/第2章"),
    (" 上路\n@@ 客栈\n@初冬记于北平\n@ 回家\n@", "上路|客栈|回家"),
];

#[test]
fn headings_are_found_and_no_text_is_dropped() {
    let project = create_project(&[]);
    for (index, (source, _)) in HEADING_CASES.iter().enumerate() {
        project.write(&format!("sources/{index}.txt"), expand_pages(source));
    }
    project.run_ok("advance");
    for (index, (source, expected)) in HEADING_CASES.iter().enumerate() {
        assert_eq!(format_titles(&project, &index.to_string()), *expected, "{source}");
        let mut written = String::new();
        for path in list_files(&project.path(&format!("sources/{index}"))) {
            if path.ends_with(".md") {
                let content = project.read(&format!("sources/{index}/{path}"));
                assert_eq!(content, format!("{}\n", content.trim_end()), "{source}");
                written += content.as_str();
            }
        }
        assert!(sort_letters(&written) == sort_letters(&expand_pages(source)), "{source}");
    }
}

#[test]
fn doubtful_headings_stop_the_import_until_they_are_accepted() {
    let long_text = SENTENCE.repeat(5000);
    let cases = [
        ("一\n@二\n@三\n@七\n@八\n@九\n@".to_owned(), 124, "一|二|三|七|八|九"),
        ("第一章\n@第一章 上路\n@第二章\n@".into(), 42, "第一章|第一章 上路|第二章"),
        ("一\n@二\n@一\n@二\n@".into(), 83, "一|二|一|二"),
        ("书友网\n@".repeat(4), 1, "书友网|书友网|书友网|书友网"),
        (format!("Chapter 1\n\n@Chapter 2\n\n{long_text}"), 43, "Chapter 1|Chapter 2"),
        (long_text, 1, ""),
    ];
    let project = create_project(&[]);
    for (index, (source, line, _)) in cases.iter().enumerate() {
        project.write(&format!("sources/{index}.txt"), expand_pages(source));
        let expected = [format!("HEADINGS_AMBIGUOUS:{line}")];
        assert_eq!(list_blockers(&project, &index.to_string()), expected, "case {index}");
    }
    project.write("gatefold.toml", "[settings]\naccept_chapters = ['0', '1', '2', '3', '4', '5']");
    project.run_ok("advance");
    for (index, (.., expected)) in cases.iter().enumerate() {
        assert_eq!(format_titles(&project, &index.to_string()), *expected);
    }
}

#[test]
fn a_heading_pattern_answers_doubtful_headings() {
    let source = expand_pages("第一章\n@弟二章\n@第三章\n@");
    let project = create_project(&[("book.txt", source.as_bytes())]);
    assert_eq!(list_blockers(&project, "book"), ["HEADINGS_AMBIGUOUS:83"]);
    project.write("gatefold.toml", "[settings]\nchapter_heading = '^[第弟].章'").run_ok("advance");
    assert_eq!(format_titles(&project, "book"), "第一章|弟二章|第三章");
}

#[test]
fn ambiguous_line_ends_stop_the_import_until_a_setting_explains_them() {
    let sentences = "She woke.\nIt was dark.\n\nShe rose.\nIt was cold.\n";
    let wrapped = "The lamp had gone out before midnight, and\nnobody rose from the bed to light it again.\n\
        It snowed.\nThe dog had gone out a little after it, and\nnobody looked.\n";
    for (source, line, value, expected) in [
        (sentences, 1, "blank-line", "She woke. It was dark.\n\nShe rose. It was cold.\n".into()),
        (sentences, 1, "line", "She woke.\n\nIt was dark.\n\nShe rose.\n\nIt was cold.\n".into()),
        (wrapped, 2, "short-line", wrapped.replace("snowed.", "snowed.\n")),
    ] {
        let project = create_project(&[("a.md", source.as_bytes()), ("b.txt", source.as_bytes())]);
        for name in ["a", "b"] {
            assert_eq!(list_blockers(&project, name), [format!("PARAGRAPHS_AMBIGUOUS:{line}")]);
        }
        project.write("gatefold.toml", format!("[settings]\nsource_paragraph_end = '{value}'"));
        project.run_ok("advance");
        for name in ["a", "b"] {
            assert_eq!(project.read(&format!("sources/{name}/chapters/001.md")), expected);
        }
    }
}

#[test]
fn plain_text_becomes_markdown_and_the_rest_is_listed() {
    let source = "Tides\n\nCHAPTER I\nTHE ROAD\n    He _would_ pay 5*3 <now>.  \n1. Go.\n***\n# Gone.\n\n\nCHAPTER II\nTHE INN\nEnd.";
    let project = create_project(&[("book.txt", source.as_bytes())]);
    project.run_ok("advance");
    assert_eq!(
        project.read("sources/book/chapters/001.md"),
        "CHAPTER I\nTHE ROAD\n\nHe _would_ pay 5\\*3 \\<now>.\n\n1\\. Go.\n\n* * *\n\n\\# Gone.\n"
    );
    let index = read_index(&project, "book");
    assert_eq!(index["chapters"][0]["heading_lines"], 2);
    let left_out = &index["left_out"][0];
    assert_eq!(json!([left_out["path"], left_out["words"]]), json!(["sources/book/front.md", 1]));
}

#[test]
fn a_directory_is_read_in_natural_order_and_only_once() {
    let project = create_project(&[
        ("book/ch10.docx", &create_docx(&["Chapter 10", "He came back."])),
        ("book/ch2.txt", b"He drove on."),
        ("book/ch1.md", b"# Road\n\nHe left.\n\n# Dusk\n\nIt rained.\n"),
        ("book/prologue.md", b"Prologue\n\nIt snowed.\n"),
        ("book/cover.png", b"\x89"),
        ("书/第十章.txt", "第十章\n十。".as_bytes()),
        ("书/第二章.txt", "第二章\n二。".as_bytes()),
        ("书/第三章.txt", "第三章\n三。".as_bytes()),
        ("parts/2/a.md", b"# Inn\n\nHe slept.\n"),
        ("parts/1/b.md", b"# Road\n\nHe left.\n"),
    ]);
    project.run_ok("advance");
    assert_eq!(format_titles(&project, "book"), "Prologue|Road||Chapter 10");
    assert_eq!(format_titles(&project, "书"), "第二章|第三章|第十章");
    assert_eq!(format_titles(&project, "parts"), "Road|Inn");
    assert!(project.get_states("source-ingest/book/text").starts_with("done"));

    project.write("sources/book/ch3.md", "# Inn\n\nHe slept.\n").run_ok("advance");
    assert_eq!(format_titles(&project, "book"), "Prologue|Road||Inn|Chapter 10");
    project.run_ok("verify");
}

#[test]
fn a_named_encoding_applies_only_to_files_that_are_not_utf_8() {
    let source = "第1章 上路\r\n\r\n车夫出了城。\r\n";
    let encoded = encoding_rs::GB18030.encode(source).0;
    let project = create_project(&[("old.txt", &encoded), ("new.txt", source.as_bytes())]);
    project.run("advance");
    let output = project.run("status").stdout;
    assert!(output.contains(r#"source_encoding = "gb18030""#), "{output}");

    project.write("gatefold.toml", "[settings]\nsource_encoding = 'gb18030'\n").run_ok("advance");
    for name in ["old", "new"] {
        let chapter = project.read(&format!("sources/{name}/chapters/001.md"));
        assert_eq!(chapter, "第1章 上路\n\n车夫出了城。\n");
    }
}

#[test]
fn evidence_from_a_docx_cites_its_chapter() {
    let docx = create_docx(&["Chapter 1", "He left.", "Chapter 2", "Abel kept the sluice."]);
    let project = create_project(&[("book.docx", &docx)]);
    let claim = "claims: [{ name: Abel, kind: person, statement: Keeper., quote: Abel kept the sluice, line: 3 }]";
    let identities =
        "entities: [{ id: abel, kind: person, name: Abel, summary: Keeper., mentions: [Abel] }]";
    for (task, worker, path, content) in [
        ("001-1/extract", "ann", "claims/001-1.yaml", "claims: []\nreason_for_none: Short."),
        ("002-1/extract", "ann", "claims/002-1.yaml", claim),
        ("findings/identities", "ann", "identities.yaml", identities),
        (
            "findings/identities-review",
            "bob",
            "identities-review.yaml",
            "verdict: pass\nsummary: One man.",
        ),
    ] {
        project.run_ok("advance");
        let path = format!("sources/book/{path}");
        project.complete_task(&format!("source-ingest/book/{task}"), worker, &[(&path, content)]);
    }
    project.run_ok("advance");
    assert!(project.read("canon/candidates/abel.yaml").contains("sources/book/chapters/002.md"));
    let check = "assets::check_evidence(sheet, [project, architecture] + texts + nested_texts)";
    let findings = project.run_ok(&format!("eval character-and-world-assets/abel/sheet '{check}'"));
    assert_eq!(findings["value"], json!([]));
}

#[test]
fn a_lone_number_sign_is_a_scene_break() {
    let paragraphs = ["Chapter 1", "He left.", "#", "She was # 1."];
    let plain = paragraphs.join("\n\n");
    let project =
        create_project(&[("a.docx", &create_docx(&paragraphs)), ("b.txt", plain.as_bytes())]);
    project.run_ok("advance");
    for source in ["a", "b"] {
        let chapter = project.read(&format!("sources/{source}/chapters/001.md"));
        assert!(chapter.contains("He left.\n\n* * *\n\nShe was "), "{source}: {chapter}");
    }
}
