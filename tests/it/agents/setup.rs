//! Installing into an agent's settings, and taking it out again.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::client::{Client, Handshake};
use super::{create_bash_event, run_with_stdin, with_field};
use crate::post;
use crate::support::TestProject;

const AGENTS: [&str; 3] = ["claude", "codex", "gemini"];

/// Every file and directory but the engine's own.
fn read_contents(project: &TestProject) -> BTreeMap<String, String> {
    let (mut found, mut directories) = (BTreeMap::new(), vec![project.root().to_owned()]);
    while let Some(directory) = directories.pop() {
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.strip_prefix(project.root()).unwrap().to_string_lossy().into_owned();
            if name != ".gatefold" {
                found.insert(name, fs::read_to_string(&path).unwrap_or_default());
                directories.extend(path.is_dir().then_some(path));
            }
        }
    }
    found
}

fn create_configured_project(saved: fn(&str) -> String) -> TestProject {
    let project = post::create_fresh();
    let hooks = "{\n\t// ours\n\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t{ \"hooks\": [{ \"type\": \"command\", \"command\": \"make\" }] }\n\t\t]\n\t},\n\t\"big\": 1.50\n}\n";
    for (path, text) in [
        ("AGENTS.md", "# Notes\n\n用中文写。\n"),
        ("CLAUDE.md", "Be brief.\n\n```\n@AGENTS.md\n```\n"),
        ("GEMINI.md", "Be kind.\n"),
        (
            ".mcp.json",
            "{\n    \"mcpServers\": {\n        \"other\": { \"command\": \"other\" }\n    }\n}\n",
        ),
        (".claude/settings.json", hooks),
        (".codex/hooks.json", hooks),
        (".gemini/settings.json", hooks),
        (
            ".codex/config.toml",
            "model = 'x' # mine\n\n[mcp_servers.other]\ncommand = 'other'\n# the end\n",
        ),
    ] {
        project.write(path, saved(text));
    }
    project
}

#[test]
fn a_preview_writes_nothing_and_shows_the_changes() {
    let project = create_configured_project(str::to_owned);
    let before = read_contents(&project);
    let changes = project.run_ok("setup claude --preview")["changes"].clone();
    assert!(read_contents(&project) == before && !project.path(".gatefold").exists());
    assert_eq!(project.run_ok("setup claude")["changes"], changes);
    let diffs = changes.as_array().unwrap()[2..].iter().map(|item| item["diff"].as_str().unwrap());
    assert_snapshot!(diffs.collect::<String>().replace('\t', "→ "), @r#"
    @@ -5 +5,7 @@
     ```
    +
    +<!-- gatefold:begin (`gatefold setup` rewrites this part) -->
    +
    +@AGENTS.md
    +
    +<!-- gatefold:end -->
    @@ -2,3 +2,7 @@
         "mcpServers": {
    -        "other": { "command": "other" }
    +        "other": { "command": "other" },
    +        "gatefold": {
    +            "command": "gatefold",
    +            "args": ["mcp", "--as", "claude"]
    +        }
         }
    @@ -4,3 +4,35 @@
     → → "Stop": [
    -→ → → { "hooks": [{ "type": "command", "command": "make" }] }
    +→ → → { "hooks": [{ "type": "command", "command": "make" }] },
    +→ → → {
    +→ → → → "hooks": [
    +→ → → → → {
    +→ → → → → → "type": "command",
    +→ → → → → → "command": "gatefold hook claude",
    +→ → → → → → "timeout": 60
    +→ → → → → }
    +→ → → → ]
    +→ → → }
    +→ → ],
    +→ → "SessionStart": [
    +→ → → {
    +→ → → → "hooks": [
    +→ → → → → {
    +→ → → → → → "type": "command",
    +→ → → → → → "command": "gatefold hook claude",
    +→ → → → → → "timeout": 60
    +→ → → → → }
    +→ → → → ]
    +→ → → }
    +→ → ],
    +→ → "PreToolUse": [
    +→ → → {
    +→ → → → "matcher": "Edit|MultiEdit|Write|NotebookEdit|Bash|PowerShell|mcp_+gatefold_.*",
    +→ → → → "hooks": [
    +→ → → → → {
    +→ → → → → → "type": "command",
    +→ → → → → → "command": "gatefold hook claude",
    +→ → → → → → "timeout": 60
    +→ → → → → }
    +→ → → → ]
    +→ → → }
     → → ]
    "#);
}

#[test]
fn it_reports_its_changes() {
    let project = post::create_fresh();
    let screen = |line: &str| {
        let mut command = project.create_command(line);
        command.env("PATH", "");
        run_with_stdin(command, "").stdout
    };
    assert_snapshot!(["setup codex", "setup codex", "setup codex --undo"].map(screen).join("\n"), @"
    created .agents/skills/gatefold/SKILL.md
    created AGENTS.md
    created .codex/config.toml
    created .codex/hooks.json
    note `gatefold` is not on the PATH, and the hooks and the MCP server cannot start until it is
    note start Codex in this directory, trust the project, and trust the hooks under `/hooks`

    There is nothing to change.
    note `gatefold` is not on the PATH, and the hooks and the MCP server cannot start until it is

    removed .agents/skills/gatefold/SKILL.md
    removed AGENTS.md
    removed .codex/config.toml
    removed .codex/hooks.json
    ");
}

#[test]
fn a_second_run_changes_nothing_and_undo_restores_every_byte() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for agent in AGENTS {
        // A clone has no snapshots to go back to.
        for cloned in [false, true] {
            for project in [
                post::create_fresh(),
                create_configured_project(str::to_owned),
                create_configured_project(windows),
            ] {
                let before = read_contents(&project);
                project.run_ok(&format!("setup {agent}"));
                for (path, text) in read_contents(&project) {
                    if before.get(&path).is_some_and(|old| old.contains('\r')) {
                        assert!(
                            text.starts_with('\u{feff}')
                                && !text.replace("\r\n", "").contains('\n')
                        );
                    }
                }
                assert_eq!(project.run_ok(&format!("setup {agent}"))["changes"], json!([]));
                if cloned {
                    fs::remove_dir_all(project.path(".gatefold")).unwrap();
                }
                project.run_ok(&format!("setup {agent} --undo"));
                assert_eq!(read_contents(&project), before, "{agent}");
            }
        }
    }
}

#[test]
fn undo_restores_unusual_formatting() {
    let project = post::create_fresh();
    project.write("AGENTS.md", "No line end").write("CLAUDE.md", "").write(".mcp.json", "{}");
    project.write(".claude/settings.json", r#"{"hooks":{"Stop":[]},"a":1}"#);
    project.write(".codex/config.toml", "mcp_servers = { a = { command = 'a' } }");
    let before = read_contents(&project);
    for agent in ["claude", "codex"] {
        project.run_ok(&format!("setup {agent}"));
        assert_eq!(project.run_ok(&format!("setup {agent}"))["changes"], json!([]));
        project.run_ok(&format!("setup {agent} --undo"));
        assert_eq!(read_contents(&project), before);
    }
}

#[test]
fn what_the_person_changed_since_is_kept() {
    let project = post::create_fresh();
    project.run_ok("setup claude");
    project.replace(
        ".claude/settings.json",
        "gatefold hook claude",
        "/opt/gatefold hook claude --allow-rule-edits",
    );
    project.replace(
        ".claude/settings.json",
        "{\n  \"hooks\"",
        "{\n  \"model\": \"m\",\n  \"hooks\"",
    );
    project.replace(".mcp.json", "\"claude\"", "\"writer\"");
    project.write("AGENTS.md", format!("Above.\n\n{}\nBelow.\n", project.read("AGENTS.md")));
    let again = project.run_ok("setup claude");
    assert_eq!(again["changes"], json!([]));
    assert!(again["notes"][0].as_str().unwrap().contains(".mcp.json"));

    project.replace("AGENTS.md", "Run `gatefold next`", "An older text").run_ok("setup claude");
    assert!(!project.read("AGENTS.md").contains("older"));
    project.run_ok("setup claude --undo");
    assert_eq!(project.read("AGENTS.md"), "Above.\n\nBelow.\n");
    assert_eq!(project.read(".claude/settings.json"), "{\n  \"model\": \"m\"\n}\n");
    assert!(project.read(".mcp.json").contains("writer"));
}

#[test]
fn shared_files_stay_until_the_last_agent_is_uninstalled() {
    let project = post::create_fresh();
    let before = read_contents(&project);
    project.run_ok("setup gemini");
    let gemini_only = read_contents(&project);
    for line in ["codex", "claude", "codex --undo", "claude --undo"] {
        project.run_ok(&format!("setup {line}"));
    }
    assert_eq!(read_contents(&project), gemini_only);
    project.run_ok("setup gemini --undo");
    assert_eq!(read_contents(&project), before);
}

#[test]
fn a_file_that_cannot_be_merged_stops_everything() {
    let mut errors = Vec::new();
    for (agent, path, text) in [
        ("claude", ".claude/settings.json", &b"{\n  \"a\": 1\n  \"b\": 2\n}"[..]),
        ("claude", ".mcp.json", b"[]"),
        ("gemini", ".gemini/settings.json", br#"{"hooks": {"BeforeTool": {}}}"#),
        ("codex", ".codex/config.toml", b"a = 1\nb ="),
        ("codex", ".codex/config.toml", b"mcp_servers = 1"),
        ("codex", "AGENTS.md", b"Mine.\n\n<!-- gatefold:begin -->\nMine too.\n"),
        ("codex", "AGENTS.md", b"```\nopen"),
        ("codex", "AGENTS.md", b"\xff\xfeA\0"),
    ] {
        let project = post::create_fresh();
        let before = read_contents(project.write(path, text));
        errors.push(project.capture_output(&format!("setup {agent}")));
        assert_eq!(read_contents(&project), before);
    }
    assert_snapshot!(errors.join("\n"), @"
    ARTIFACT_UNREADABLE .claude/settings.json:2: `.claude/settings.json` is not JSON: expected comma
      fix: fix it, then run this again; no file was changed
    [exit 1]
    ARTIFACT_UNREADABLE `.mcp.json` is not a JSON object
      fix: fix it, then run this again; no file was changed
    [exit 1]
    ARTIFACT_UNREADABLE `.gemini/settings.json` has a `BeforeTool` that is not a list
      fix: fix it, then run this again; no file was changed
    [exit 1]
    ARTIFACT_UNREADABLE .codex/config.toml:2: `.codex/config.toml` is not TOML: string values must be quoted, expected literal string
      fix: fix it, then run this again; no file was changed
    [exit 1]
    ARTIFACT_UNREADABLE `.codex/config.toml` has a `mcp_servers` that is not a table
      fix: fix it, then run this again; no file was changed
    [exit 1]
    ARTIFACT_UNREADABLE AGENTS.md:3: `AGENTS.md` does not have exactly one `gatefold:begin` comment and then one `gatefold:end`
      fix: fix it, then run this again; no file was changed
    [exit 1]
    ARTIFACT_UNREADABLE AGENTS.md:2: `AGENTS.md` ends inside a code block
      fix: fix it, then run this again; no file was changed
    [exit 1]
    ARTIFACT_UNREADABLE `AGENTS.md` is not saved as UTF-8
      fix: fix it, then run this again; no file was changed
    [exit 1]
    ");
}

#[test]
fn an_import_is_added_only_where_there_is_none() {
    let project = post::create_fresh();
    project.write("CLAUDE.md", "See @AGENTS.md for more.\n").run_ok("setup claude");
    assert_eq!(project.read("CLAUDE.md"), "See @AGENTS.md for more.\n");
}

#[cfg(unix)]
#[test]
fn symlinks_are_kept_and_no_write_escapes_the_project() {
    use std::os::unix::fs::symlink;
    for (link, file) in [("AGENTS.md", "CLAUDE.md"), ("CLAUDE.md", "AGENTS.md")] {
        let project = post::create_fresh();
        symlink(file, project.write(file, "Mine.\n").path(link)).unwrap();
        project.run_ok("setup claude");
        let text = project.read(file);
        assert!(
            project.path(link).is_symlink() && text.contains("## Gatefold") && !text.contains('@')
        );
    }
    let (project, outside) = (post::create_fresh(), TestProject::empty());
    symlink(outside.root(), project.path(".claude")).unwrap();
    project.run_refused("setup claude", "ARTIFACT_UNREADABLE");
    assert!(read_contents(&outside).is_empty());
}

#[test]
fn the_installed_commands_work_as_written() {
    for (agent, hooks, event, shell, servers) in [
        ("claude", ".claude/settings.json", "PreToolUse", "Bash", ".mcp.json"),
        ("codex", ".codex/hooks.json", "PreToolUse", "Bash", ".codex/config.toml"),
        (
            "gemini",
            ".gemini/settings.json",
            "BeforeTool",
            "run_shell_command",
            ".gemini/settings.json",
        ),
    ] {
        let project = post::create_fresh();
        project.run_ok(&format!("setup {agent}"));
        let settings: Value = serde_json::from_str(&project.read(hooks)).unwrap();
        let group = &settings["hooks"][event][0];
        let matcher = regex::Regex::new(group["matcher"].as_str().unwrap()).unwrap();
        assert!(
            [shell, "mcp__gatefold__open", "mcp_gatefold_open"]
                .iter()
                .all(|item| matcher.is_match(item))
        );
        let command = project.create_command(group["hooks"][0]["command"].as_str().unwrap());
        let call = with_field(
            with_field(create_bash_event("gatefold repair"), "tool_name", shell),
            "hook_event_name",
            event,
        );
        assert!(project.send_hook_event_with(command, call).to_string().contains("\"deny\""));

        let text = project.read(servers);
        let server = match serde_json::from_str::<Value>(&text) {
            Ok(json) => json["mcpServers"]["gatefold"].clone(),
            Err(_) => toml::from_str::<Value>(&text).unwrap()["mcp_servers"]["gatefold"].clone(),
        };
        let mut command = project.create_command("");
        command.args(server["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
        assert_eq!(
            Client::start(command, Handshake::Initialize).call_ok("next", json!({}))["you"],
            agent
        );
    }
}

#[test]
#[ignore = "needs skills-ref: set GATEFOLD_SKILLS_REF to its program"]
fn the_reference_validator_accepts_the_skill() {
    let (project, program) =
        (post::create_fresh(), std::env::var_os("GATEFOLD_SKILLS_REF").unwrap());
    let valid = |directory: &Path| {
        Command::new(&program).arg("validate").arg(directory).output().unwrap().status.success()
    };
    for (agent, directory) in
        [("claude", ".claude/skills/gatefold"), ("codex", ".agents/skills/gatefold")]
    {
        project.run_ok(&format!("setup {agent}"));
        assert!(valid(&project.path(directory)));
        project.replace(&format!("{directory}/SKILL.md"), "name: gatefold", "name: Other");
        assert!(!valid(&project.path(directory)));
    }
}
