//! What git ignores, and what an agent must not see.

use std::process::Command;

use fastrand::Rng;
use serde_json::json;

use crate::agents::client::Client;
use crate::support::TestProject;

const ROUTE: &str = r#"[artifacts]
code = { path = "src/**", gitignore = true }
answers = { path = "answers.md" }
[[phase]]
id = "work"
in_place = true
hidden = ["answers"]
writes = ["code"]
gate = [{ code = "WRONG", check = "code.len() <= answers.words" }]
"#;

/// A repository whose project is in `app/`.
fn create_repository() -> TestProject {
    let repository = TestProject::empty();
    repository.write("app/gatefold.toml", "").write("app/gatefold/routes/code.toml", ROUTE);
    repository.write("app/answers.md", "SECRET-ANSWER").write("app/src/main.rs", "code");
    repository.commit_all();
    repository
}

fn list_members(repository: &TestProject) -> Vec<String> {
    let answer = repository.run_ok("eval --project app code/work 'code.map(|file| file.path)'");
    let mut paths: Vec<String> = serde_json::from_value(answer["value"].clone()).unwrap();
    paths.sort();
    paths
}

fn list_git_files(repository: &TestProject) -> Vec<String> {
    let mut git = Command::new("git");
    git.args(["ls-files", "-z", "--cached", "--others", "--exclude-standard", "src"]);
    let output = git.current_dir(repository.path("app")).env_remove("HOME").output().unwrap();
    let mut paths = Vec::from_iter(
        str::from_utf8(&output.stdout).unwrap().split_terminator('\0').map(String::from),
    );
    paths.sort();
    paths
}

#[test]
fn a_glob_has_the_files_that_git_tracks_or_would_add() {
    const FILES: [&str; 10] = [
        "a.log",
        "b.txt",
        ".env",
        "build/a.log",
        "build/keep.txt",
        "lib/b.txt",
        "lib/build/c",
        "lib/{a,b}.txt",
        "#note",
        "end [1].txt",
    ];
    const PATTERNS: [&str; 20] = [
        "*.log",
        "!a.log",
        "build/",
        "/build",
        "!build/",
        "!keep.txt",
        "build/*",
        "**/b.txt",
        "lib/**",
        "!lib/build/",
        "{a,b}.txt",
        "\\#note",
        "#note",
        ".*",
        "*.txt  ",
        "[[:alpha:]].txt",
        "src/lib",
        "app/src/b.txt",
        "end \\[1].txt",
        "?.l[!a]g",
    ];
    const SOURCES: [&str; 5] = [
        ".gitignore",
        ".git/info/exclude",
        "app/.gitignore",
        "app/src/.gitignore",
        "app/src/lib/.gitignore",
    ];
    let repository = create_repository();
    FILES.iter().for_each(|name| _ = repository.write(&format!("app/src/{name}"), "text"));
    let mut rng = Rng::with_seed(1);
    for round in 0..40 {
        let line_end = if round % 4 == 0 { "\r\n" } else { "\n" };
        let rules = SOURCES.map(|_| {
            Vec::from_iter((0..rng.usize(..3)).filter_map(|_| rng.choice(PATTERNS))).join(line_end)
        });
        SOURCES.iter().zip(&rules).for_each(|(path, text)| _ = repository.write(path, text));
        if round % 10 == 9 {
            repository.run_git(&format!(
                "add --force ':(literal)app/src/{}'",
                rng.choice(FILES).unwrap()
            ));
        }
        assert_eq!(list_members(&repository), list_git_files(&repository), "{rules:?}");
    }
}

#[test]
fn a_fresh_clone_gives_the_same_answer() {
    let repository = create_repository();
    repository.write(".gitignore", "*.log").write(".git/info/exclude", "*.tmp");
    repository.write("app/src/a.log", "log").write("app/src/b.tmp", "temporary");
    repository.run_ok("adopt --project app code/work");
    let clone = repository.clone_repository("");
    assert_eq!(clone.run_ok("next --project app")["state"], "done");
}

#[test]
fn an_agent_gets_no_ignored_file_and_no_hidden_input() {
    let project = TestProject::with_routes(&[("code", ROUTE)]);
    project.write("answers.md", "SECRET-ANSWER").write("src/main.rs", "code").commit_all();
    project.write(".git/info/exclude", ".env").write("src/.env", "SECRET-TOKEN");
    let mut client = Client::connect_directly(&project, "ann");
    let task = json!({ "task": "code/work" });
    let shown = ["open", "read", "explain"].map(|tool| client.call_ok(tool, task.clone()));
    assert!(!format!("{shown:?}").contains("SECRET"), "{shown:?}");
    for path in ["answers.md", "src/.env"] {
        client.call_refused(
            "read",
            json!({ "task": "code/work", "path": path }),
            "ARTIFACT_MISSING",
        );
    }
    for line in ["eval code/work answers.text", "explain code/work --json"] {
        let output =
            project.create_command(line).env("GATEFOLD_TASK", "code/work").output().unwrap();
        assert!(
            !String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).contains("SECRET"),
            "{line}"
        );
    }
    assert_eq!(project.run_ok("eval code/work answers.text")["value"], "SECRET-ANSWER");
}
