//! Files as people save them: each gives the clean file's result, or a finding that names the cause.

use std::fs;

use serde_json::{Value, json};

use crate::support::{TestProject, list_codes};

/// Returns, for each file, the value of `script` over `file`, or the findings that prevent it.
fn evaluate_on_files(script: &str, files: &[(&str, Vec<u8>)]) -> Vec<Value> {
    let route = format!(
        "each = 'in/{{n}}/'\nartifacts.files = {{ path = 'in/{{n}}/*' }}\n[[phase]]\nid = 'read'\n\
         reads = ['files']\ngate = [{{ code = 'SEEN', check = '''let file = files[0]; [to_json({script})]''' }}]"
    );
    let project = TestProject::with_routes(&[("probe", &route)]);
    for (index, (name, bytes)) in files.iter().enumerate() {
        project.write(&format!("in/{index}/{name}"), bytes);
    }
    let seen = |subject: &Value| {
        let finding = &subject["phases"][0]["findings"][0];
        let message = finding["message"].as_str().unwrap();
        match finding["code"].as_str().unwrap() {
            "SEEN" => serde_json::from_str(message).unwrap(),
            code => format!("{code} {}: {}", finding["line"], message.split_once("` ").unwrap().1)
                .into(),
        }
    };
    project.run_ok("status")["subjects"].as_array().unwrap().iter().map(seen).collect()
}

/// The text as editors and operating systems save it.
fn list_encodings(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    let forms = [
        text.to_owned(),
        format!("\u{feff}{windows}"),
        text.replace('\n', "\r"),
        text.replacen('\n', "\r\n", 2),
        format!("\n{text}\n \n"),
        text.trim_end().to_owned(),
        text.replace('\n', " \n"),
    ];
    let mut all = Vec::from(forms.map(String::into_bytes));
    all.extend([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), windows.into_bytes()]);
    all
}

#[track_caller]
fn assert_all_read_as(script: &str, name: &str, forms: Vec<Vec<u8>>, expected: &Value) {
    let files = Vec::from_iter(forms.into_iter().map(|bytes| (name, bytes)));
    let results = evaluate_on_files(script, &files);
    assert_eq!(results.len(), files.len());
    for (result, (_, bytes)) in results.iter().zip(&files) {
        assert_eq!(result, expected, "{}", String::from_utf8_lossy(bytes));
    }
}

#[test]
fn markdown_reads_the_same_however_it_is_saved_or_typed() {
    let clean = "---\ndraft: true\n---\n## Why now\n\nA café by the sea. Don't stop. 한글 がき\n\n\
                 - Mode: full\n\n- [x] one\n- [ ] two\n";
    let input = [
        ("é", "e\u{301}"),
        ("한글 が", "\u{1112}\u{1161}\u{11ab}\u{1100}\u{1173}\u{11af} か\u{3099}"),
        ("'t s", "’t\u{a0}s"),
        ("## Why now", "\u{feff}##\u{a0}WHY NOW"),
        ("- [x]", "\u{200b}* [X]"),
        ("- Mode: ", "• **Ｍｏｄｅ**："),
        ("- Mode: full", "| | |\n|-|-|\n| Mode | full |"),
    ];
    let mut forms = list_encodings(clean);
    forms.extend(input.map(|(plain, unusual)| clean.replace(plain, unusual).into_bytes()));
    let script = r#"[file.data, file.words, file.section("Why now").exists, file.field("Mode"),
        file.boxes.map(|item| item.checked), file.find(["café", "don't stop", "한글"]).len(),
        overlap("café by the sea don't stop 한글 がき", file)]"#;
    let expected = json!([{ "draft": true }, 17, true, "full", [true, false], 3, 1.0]);
    assert_all_read_as(script, "note.md", forms, &expected);
}

#[test]
fn data_reads_the_same_however_it_is_saved() {
    let expected = json!({ "id": "007", "cast": ["潮", "Zoë"] });
    for (name, text) in [
        ("a.JSON", "{\"id\": \"007\",\n\"cast\": [\"潮\", \"Zo\\u00eb\"]}\n"),
        ("a.yml", "id: 007\ncast:\n  - 潮\n  - Zoë\n"),
        ("a.toml", "id = '007'\ncast = ['潮', 'Zoë']\n"),
        ("a.md", "---\nid: 007\ncast: [潮, Zoë]\n---\nText\n"),
    ] {
        assert_all_read_as("file.data", name, list_encodings(text), &expected);
    }
}

#[test]
fn a_book_splits_the_same_however_it_is_saved() {
    let book = "Chapter 1\n\nMr. Ash came by the\nlate boat. Nobody met him.\n\n第二回\n\n　　潮来了。\n　　灯灭了。\n";
    let script = r#"[file.words, file.paragraphs.len(), file.sentences.len(), file.find("the late boat").len()]"#;
    assert_all_read_as(script, "book.txt", list_encodings(book), &json!([21, 5, 6, 1]));
}

#[test]
fn what_cannot_be_read_is_named() {
    let files = [
        ("a.json", "{“a”: 1}"),
        ("a.json", "{\"a\": 1，\n\"b\": 2}"),
        ("a.json", "{\n// why\n\"a\": 1}"),
        ("a.json", "```json\n{\"a\": 1}\n```\n"),
        ("a.yaml", "a:\n\u{a0}\u{a0}b: 1\n"),
        ("a.yaml", "a: 1\nb：2\nc: 3\n"),
        ("a.toml", "a ＝ 1"),
        ("a.toml", "a =\u{a0}1"),
        ("a.md", "```markdown\n## Why\n```\n"),
    ];
    let mut files = Vec::from(files.map(|(name, text)| (name, text.as_bytes().to_vec())));
    files.push(("a.md", b"\xb3\xb1\xcb\xae".into()));
    let results = evaluate_on_files("file.data", &files);
    let lines = Vec::from_iter(results.iter().map(|result| result.as_str().unwrap()));
    insta::assert_snapshot!(lines.join("\n"), @r#"
    ARTIFACT_UNREADABLE 1: does not parse: key must be a string (`“` is not the plain `"`)
    ARTIFACT_UNREADABLE 1: does not parse: expected `,` or `}` (`，` is not the plain `,`)
    ARTIFACT_UNREADABLE 2: does not parse: key must be a string (JSON has no comments)
    ARTIFACT_UNREADABLE 1: is wrapped in a code fence, so none of its content is parsed
    ARTIFACT_UNREADABLE 2: does not parse: the key `b` starts or ends with an invisible character (U+00A0 is not an ordinary space)
    ARTIFACT_UNREADABLE 2: does not parse: simple key expected ':' (`：` is not the plain `:`)
    ARTIFACT_UNREADABLE 1: does not parse: key with no value, expected `=` (`＝` is not the plain `=`)
    ARTIFACT_UNREADABLE 1: does not parse: string values must be quoted, expected literal string (U+00A0 is not an ordinary space)
    ARTIFACT_UNREADABLE 1: is wrapped in a code fence, so none of its content is parsed
    ARTIFACT_UNREADABLE null: is not UTF-8, nor UTF-16 with a byte-order mark
    "#);
}

#[test]
fn a_file_that_starts_and_ends_with_code_is_not_wrapped() {
    let text = "```md\n# One\n```\n\n## Two\n\n```md\n# Three\n```\n";
    assert_eq!(evaluate_on_files("file.sections.len()", &[("a.md", text.into())]), [1]);
}

#[test]
fn rule_files_mean_the_same_however_they_are_saved() {
    let files = [
        ("gatefold.toml", "[settings]\nleast = 3\n"),
        (
            "gatefold/rules/size.rhai",
            "// A comment.\nfn fits(text, least) {\n    text.words >= least\n}\n",
        ),
        ("gatefold/rules/short.md", "only {{ note.words }} words\n"),
        ("gatefold/schemas/note.json", "{\n\"required\": [\"title\"]\n}\n"),
        (
            "gatefold/routes/note.toml",
            "settings.least = 1\nartifacts.note = { path = 'note.md', schema = 'note.json' }\n[[phase]]\nid = 'write'\n\
             writes = ['note']\n[[phase.gate]]\ncode = 'SHORT'\nmessage = 'short.md'\ncheck = '''\nsize::fits(note, settings.least)\n'''\n",
        ),
    ];
    for form in 0..list_encodings("").len() {
        let project = TestProject::empty();
        for (path, text) in files {
            project.write(path, &list_encodings(text)[form]);
        }
        let next = project.write("note.md", "---\ntitle: A\n---\nToo short").run_ok("next");
        let message = next["task"]["findings"][0]["message"].as_str().unwrap();
        assert_eq!(message.trim(), "only 2 words", "{form}");
    }
}

#[test]
fn a_confusable_character_in_a_rule_file_is_reported() {
    let project = TestProject::with_routes(&[("note", "[[phase]]\nid =\u{a0}'write'\n")]);
    let fix = &project.run_json("check", 2)["findings"][0]["fix"];
    assert_eq!(fix, "retype it: U+00A0 is not an ordinary space");
}

const NOTES: &str = r#"
each = "notes/{name}/brief.md"
evidence = "files"

[artifacts]
style = { path = "style/*.md", optional = true }
draft = { path = "notes/{name}/résumé-v1.md" }

[[phase]]
id = "draft"
context = ["style"]
writes = ["draft"]
"#;

#[test]
fn decomposed_names_are_the_same_names() {
    let project = TestProject::with_routes(&[("note", NOTES)]);
    project.write("notes/cafe\u{301}/brief.md", "A brief.");
    assert_eq!(project.get_next(), "note/café/draft");
    project.complete_task(
        "note/cafe\u{301}/draft",
        "ann",
        &[("notes/café/re\u{301}sume\u{301}-v1.md", "Text.")],
    );
    assert_eq!(project.get_states("note/café"), "done");
    assert_eq!(fs::read_dir(project.path("notes")).unwrap().count(), 1);
    assert_eq!(list_codes(&project.run_ok("verify")), [""; 0]);
}

#[test]
#[cfg(target_os = "linux")] // Elsewhere the file system may ignore case itself.
fn a_file_with_nearly_the_right_name_is_reported() {
    let project = TestProject::with_routes(&[("note", NOTES)]);
    for path in [
        "notes/a/brief.md",
        "notes/a/Résumé_V1.md",
        "notes/b/Brief.md",
        "notes/c/brief.md.txt",
        "Style/tone.MD",
        "notes/a/other.md",
    ] {
        project.write(path, "Text.");
    }
    assert_eq!(list_codes(&project.run_ok("next")["task"]), ["ARTIFACT_MISSING", "NAME_MISMATCH"]);
    assert_eq!(project.run_ok("status")["findings"], project.run_ok("verify")["findings"]);
    insta::assert_snapshot!(project.capture_output("verify"), @"
    warning NAME_MISMATCH `Style/tone.MD` is not read, because the rules spell it `style/*.md`
    warning NAME_MISMATCH `notes/a/Résumé_V1.md` is not read, because the rules spell it `notes/{name}/résumé-v1.md`
    warning NAME_MISMATCH `notes/b/Brief.md` is not read, because the rules spell it `notes/{name}/brief.md`
    warning NAME_MISMATCH `notes/c/brief.md.txt` is not read, because the rules spell it `notes/{name}/brief.md`
      fix: rename it
    verified 1 subject
    [exit 0]
    ");

    fs::rename(project.path("notes/a/Résumé_V1.md"), project.path("notes/a/résumé-v1.md")).unwrap();
    assert_eq!(list_codes(&project.run_ok("next")), ["NAME_MISMATCH"; 3]);
}
