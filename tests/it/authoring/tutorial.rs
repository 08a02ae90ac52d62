//! Follows a page of the manual in one real shell, as a reader would.
//!
//! A `console` block holds commands after `$ `, each with its output, where `…` stands for anything.
//! A command must succeed unless it ends in `# exits N`. A `toml` block is saved at the path on its first line.

use std::path::Path;
use std::process::Command;

use regex::Regex;

use super::manual::list_code_blocks;
use crate::support::TestProject;

const END: &str = "@@ exit ";

/// Each command with the output that the page shows.
fn list_commands(blocks: Vec<(String, String)>) -> Vec<(String, String)> {
    let mut commands: Vec<(String, String)> = Vec::new();
    for (language, text) in blocks {
        if language == "toml" {
            let path = text.lines().next().unwrap().strip_prefix("# ").expect("a path");
            let save = format!("mkdir -p $(dirname {path}) && cat > {path} <<'EOF'\n{text}EOF");
            commands.push((save, String::new()));
            continue;
        }
        assert_eq!(language, "console", "this block would go untested:\n{text}");
        for line in text.lines() {
            match line.strip_prefix("$ ") {
                Some(command) => commands.push((command.into(), String::new())),
                None => commands.last_mut().unwrap().1.extend([line, "\n"]),
            }
        }
    }
    commands
}

fn matches_output(shown: &str, printed: &str) -> bool {
    let line = |line: &str| match line {
        "…" => "(?:.*\n)*".into(),
        _ => regex::escape(line).replace('…', ".*") + "\n",
    };
    let pattern: String = shown.lines().map(line).collect();
    Regex::new(&format!("^{pattern}\n*$")).unwrap().is_match(printed)
}

fn run_page(page: &str) {
    run_blocks(page, list_code_blocks(page));
}

fn run_blocks(page: &str, blocks: Vec<(String, String)>) {
    let (commands, directory) = (list_commands(blocks), TestProject::empty());
    let script = commands.iter().map(|(command, _)| format!("{command}\necho \"{END}$?\"\n"));
    let programs = Path::new(env!("CARGO_BIN_EXE_gatefold")).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("exec 2>&1\n{}", script.collect::<String>()));
    shell.current_dir(directory.root()).env_clear();
    shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    for role in ["AUTHOR", "COMMITTER"] {
        shell
            .env(format!("GIT_{role}_NAME"), "Test")
            .env(format!("GIT_{role}_EMAIL"), "test@example.org");
    }
    let output = String::from_utf8(shell.output().unwrap().stdout).unwrap();
    let mut rest = output.as_str();
    for (command, shown) in &commands {
        let (printed, after) = rest.split_once(END).unwrap();
        let (status, after) = after.split_once('\n').unwrap();
        let expected = command.rsplit_once("# exits ").map_or("0", |(_, status)| status);
        assert!(
            status == expected && matches_output(shown, printed),
            "$ {command}\n{printed}[exit {status}]\nbut {page} shows:\n{shown}[exit {expected}]"
        );
        rest = after;
    }
}

#[test]
fn the_tutorial_runs() {
    run_page("tutorial.md");
}

#[test]
fn the_recipes_run() {
    run_page("recipes.md");
}

#[test]
fn the_page_on_overlays_runs() {
    run_page("overlays.md");
}

#[test]
fn the_page_on_sources_runs() {
    run_page("sources.md");
}

#[test]
fn the_first_session_of_the_readme_runs() {
    run_blocks("README.md", list_code_blocks("../README.md")[..1].to_vec());
}
