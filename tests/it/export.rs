//! `docx` and `epub`, through the binary and the validators for their formats.

use std::io::Cursor;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::TestProject;

const ROUTE: &str = r#"
[artifacts]
story = { path = "story.md" }
reading = { path = "reading.docx" }
manuscript = { path = "manuscript.docx" }
ebook = { path = "book.epub" }

[[phase]]
id = "export"
reads = ["story"]
writes = ["reading", "manuscript", "ebook"]
run = '''
let options = story.data;
write(reading, docx(story, options));
write(manuscript, docx(story, options + #{ format: "manuscript", contact: ["1 <High> St", "a@b.c"] }));
write(ebook, epub(story, options));
'''
"#;

const OUTPUT_PATHS: [&str; 3] = ["reading.docx", "manuscript.docx", "book.epub"];

/// The front matter of each sample holds its options.
const SAMPLES: [&str; 4] = [
    "---\ntitle: \"Tom's <b> & \\a\"\nauthor: A & B\nchapter_level: 3\n---\nA preface.\n\n\
     # Part\n\n### One & <two>\n\n\"***Bold***\" ~~and~~ `code`\tand &#7; \u{1}\u{ffff} ]]>  \nverse.\n\n\
     ## \u{7}\n\n## Two\n\n* * *\n\n> Quoted\n\n   - a\n- [x] b\n    1. c\n\n#### Minor\n\n\
     ```\nx\n\ty\n```\n\n| a | b |\n|-|-|\n| c |\n\n| d |\n|-|\n",
    "---\ntitle: 雪夜\nauthor: 林晚\n---\n## 第一章\n\n他说：\"走。\"\n天黑了。\n\n## 第二章\n\n完。\n",
    "A story with no title and no heading.\n",
    "[no text]: /only/a/link/definition\n",
];

fn export_story(story: &str) -> TestProject {
    let project = TestProject::with_routes(&[("book", ROUTE)]);
    project.write("story.md", story).run_ok("advance");
    project
}

fn get_tool_path(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set")).into()
}

/// Returns the text of each top-level paragraph, which excludes tables and the contents.
pub fn read_docx_paragraphs(docx: &[u8]) -> Vec<String> {
    let mut zip = zip::ZipArchive::new(Cursor::new(docx)).unwrap();
    let xml = std::io::read_to_string(zip.by_name("word/document.xml").unwrap()).unwrap();
    let document = roxmltree::Document::parse(&xml).unwrap();
    let body = document.root_element().first_element_child().unwrap();
    let extract_text = |paragraph: roxmltree::Node| -> String {
        paragraph
            .descendants()
            .filter_map(|node| match node.tag_name().name() {
                "br" if node.attributes().len() == 0 => Some("\n"),
                _ => node.text().filter(|_| node.is_text()),
            })
            .collect()
    };
    body.children().filter(|node| node.tag_name().name() == "p").map(extract_text).collect()
}

#[test]
fn separate_processes_write_the_same_bytes() {
    let read_outputs =
        |project: TestProject| OUTPUT_PATHS.map(|path| std::fs::read(project.path(path)).unwrap());
    let first = read_outputs(export_story(SAMPLES[0]));
    // A zip timestamp has a resolution of two seconds.
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert!(first == read_outputs(export_story(SAMPLES[0])));
}

#[test]
fn the_export_and_the_paragraphs_property_agree() {
    let project = export_story(
        "It was late when they reached the village, and\nthe inn was shut.\n“Knock.”\n“I did.”\nThey waited.\n",
    );
    let expected = [
        "It was late when they reached the village, and the inn was shut.",
        "“Knock.”",
        "“I did.”",
        "They waited.",
    ];
    assert_eq!(
        read_docx_paragraphs(&std::fs::read(project.path("reading.docx")).unwrap()),
        expected
    );
    let output = project.run(r#"eval book/export 'story.paragraphs.join("|")'"#);
    assert_eq!(output.stdout.lines().next().unwrap(), expected.join("|"));
}

#[test]
#[ignore = "needs openxml-audit in GATEFOLD_OPENXML_AUDIT"]
fn docx_is_valid_against_the_schema() {
    // The validator asks for these parts, which ECMA-376 makes optional.
    let is_optional_part = |error: &&Value| {
        let description = error["description"].as_str().unwrap();
        ["/theme' is missing.", "/fontTable' is missing."]
            .iter()
            .any(|end| description.ends_with(end))
    };
    for sample in SAMPLES {
        let project = export_story(sample);
        let mut command = Command::new(get_tool_path("GATEFOLD_OPENXML_AUDIT"));
        let output =
            command.args(["--output", "json", "--recursive"]).arg(project.root()).output().unwrap();
        let reports: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(reports.len(), 2);
        let errors = reports.iter().flat_map(|report| report["errors"].as_array().unwrap());
        let errors = Vec::from_iter(errors.filter(|error| !is_optional_part(error)));
        assert!(errors.is_empty(), "{sample}: {errors:#?}");
    }
}

#[test]
#[ignore = "needs Java, and epubcheck in GATEFOLD_EPUBCHECK_JAR"]
fn epub_passes_epubcheck() {
    for sample in SAMPLES {
        let project = export_story(sample);
        let mut command = Command::new("java");
        command.arg("-jar").arg(get_tool_path("GATEFOLD_EPUBCHECK_JAR"));
        let output =
            command.arg(project.path("book.epub")).arg("--failonwarnings").output().unwrap();
        assert!(output.status.success(), "{sample}: {}", String::from_utf8_lossy(&output.stderr));
    }
}
