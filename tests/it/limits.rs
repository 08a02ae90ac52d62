//! Input past each stated limit gets a finding, within 1 GiB of address space.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::Value;

use crate::support::TestProject;

fn create_project(path: &str, check: &str) -> TestProject {
    let route = format!(
        "evidence = 'files'\nartifacts.it.path = '{path}'\n\
         [[phase]]\nid = 'p'\nwrites = ['it']\n[[phase.gate]]\ncode = 'G'\ncheck = '{check}'"
    );
    TestProject::with_routes(&[("job", &route)])
}

/// The findings of `status`, or of its refusal.
fn run_with_memory_limit(project: &TestProject) -> Vec<Value> {
    let output = Command::new("sh")
        .args(["-c", r#"ulimit -v 1048576 && exec "$0" status --json"#])
        .arg(env!("CARGO_BIN_EXE_gatefold"))
        .current_dir(project.root())
        .output()
        .unwrap();
    let answer: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let findings = answer["subjects"][0]["phases"][0].get("findings").or(answer.get("findings"));
    findings.unwrap().as_array().unwrap().clone()
}

#[track_caller]
fn assert_finds(project: &TestProject, code: &str, cause: &str) {
    let findings = run_with_memory_limit(project);
    let fits = |f: &Value| f["code"] == code && f["message"].as_str().unwrap().contains(cause);
    assert!(findings.iter().any(fits), "no {code} about {cause:?} in {findings:?}");
}

#[test]
fn special_and_oversized_files_are_refused() {
    let oversized = create_project("a.md", "true");
    File::create(oversized.path("a.md")).unwrap().set_len(8 << 30).unwrap();
    assert_finds(&oversized, "ARTIFACT_UNREADABLE", "exceeds the limit of 256 MiB");

    let pipe = create_project("a.md", "true");
    assert!(Command::new("mkfifo").arg(pipe.path("a.md")).status().unwrap().success());
    assert_finds(&pipe, "ARTIFACT_UNREADABLE", "not a regular file");

    let looped = create_project("a.md", "true");
    symlink("b.md", looped.path("a.md")).unwrap();
    symlink("a.md", looped.path("b.md")).unwrap();
    assert_finds(&looped, "ARTIFACT_UNREADABLE", "symbolic links");

    let directories = create_project("in/**/*.md", "it.len() == 1");
    symlink("..", directories.write("in/a/one.md", "One.").path("in/a/up")).unwrap();
    assert_eq!(run_with_memory_limit(&directories), [] as [Value; 0]);
}

#[test]
fn deeply_nested_or_expanding_data_is_refused() {
    let deep = ["[".repeat(200_000), "]".repeat(200_000)].concat();
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let aliases = ["a0: &a0 x\n".into(), (1..12).map(level).collect::<String>()].concat();
    let long_aliases = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(5000));
    for (path, text) in [
        ("a.json", deep.clone()),
        ("a.yaml", deep.clone()),
        ("a.toml", format!("a = {deep}")),
        ("a.yaml", aliases),
        ("a.yaml", long_aliases),
    ] {
        assert_finds(
            create_project(path, "true").write(path, text),
            "ARTIFACT_UNREADABLE",
            "not parse",
        );
    }
}

#[test]
fn markdown_that_nests_is_still_read() {
    for unit in ["> ", "- ", "*a ", "[", "<!--", "`", "#"] {
        let check = "it.words > 0 && it.sections.len() + it.items.len() + it.sentences.len() >= 0";
        let text = format!("Text.\n\n{}end", unit.repeat(20_000));
        assert_eq!(
            run_with_memory_limit(create_project("a.md", check).write("a.md", text)),
            [] as [Value; 0],
            "{unit}"
        );
    }
}

#[test]
fn unbounded_scripts_are_stopped() {
    for (check, cause) in [
        ("let s = it.text; loop { s += s; }", "memory limit"),
        ("let a = [it.text]; loop { a += a; }", "memory limit"),
        ("let s = it.text; for n in 0..24 { s += s; } s.to_chars().len() > 0", "memory limit"),
        ("let s = it.text; for n in 0..24 { s += s; } s.split(\"\").len() > 0", "memory limit"),
        (
            "let s = it.text; for n in 0..24 { s += s; } text(s).search(\".\").is_empty()",
            "memory limit",
        ),
        (
            "let s = it.text; for n in 0..20 { s += s; } let all = []; loop { all.push(s + 1); }",
            "memory limit",
        ),
        ("fn f(n) { f(n + 1) } f(0)", "nests more than"),
        ("it.search(\"(((a{999}){999}){999})\").is_empty()", "size limit"),
    ] {
        assert_finds(create_project("a.md", check).write("a.md", "Text."), "GATE_ERROR", cause);
    }
    let nested = format!("{}true{}", "(".repeat(200_000), ")".repeat(200_000));
    assert_finds(&create_project("a.md", &nested), "RULES_INVALID", "complexity");
}

#[test]
fn findings_past_fifty_are_counted() {
    let verbose = create_project("a.md", "it.lines.map(|line| line.finding(`no`))");
    let findings = run_with_memory_limit(verbose.write("a.md", "Line.\n".repeat(5000)));
    assert_eq!((findings.len(), &findings[50]["message"]), (51, &"and 4950 more".into()));
}
