//! The real agent programs against a scripted model. `tests/isolate` runs these, with the programs
//! in the directory that `GATEFOLD_PROGRAMS` names.
#![cfg(target_os = "linux")]

mod behaviours;
mod interactive;
mod ollama;
mod packs;
mod shared_example;

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::list_files_containing;
use super::server::{ModelReply, ModelServer, Request};
use crate::support::{TestProject, copy_directory, write_file};

const KEY: &str = "sk-made-up-for-the-scripted-model";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Pi,
}

impl Program {
    fn get_name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn call_write(self, path: &str, content: &str) -> ModelReply {
        let (name, arguments) = match self {
            Self::Claude => ("Write", json!({ "file_path": path, "content": content })),
            Self::Codex => (
                "apply_patch",
                format!(
                    "*** Begin Patch\n*** Add File: {path}\n+{}\n*** End Patch",
                    content.trim_end()
                )
                .into(),
            ),
            Self::Gemini => ("write_file", json!({ "file_path": path, "content": content })),
            Self::OpenCode => ("write", json!({ "filePath": path, "content": content })),
            Self::Pi => ("write", json!({ "path": path, "content": content })),
        };
        ModelReply::Call(String::new(), name, arguments)
    }

    fn call_shell(self, line: &str) -> ModelReply {
        let (name, arguments) = match self {
            Self::Claude => ("Bash", json!({ "command": line })),
            Self::Codex => ("exec_command", json!({ "cmd": line })),
            Self::Gemini => ("run_shell_command", json!({ "command": line })),
            Self::OpenCode | Self::Pi => {
                ("bash", json!({ "command": line, "description": "Runs it" }))
            }
        };
        ModelReply::Call(String::new(), name, arguments)
    }

    fn call_search(self, pattern: &str) -> ModelReply {
        let name = match self {
            Self::Claude => "Grep",
            Self::Codex => return self.call_shell(&format!("rg {pattern} .")),
            Self::Gemini => "grep_search",
            Self::OpenCode | Self::Pi => "grep",
        };
        ModelReply::Call("Let me look.".into(), name, json!({ "pattern": pattern }))
    }

    /// Writes the settings that send the program to `url` and turn off its own traffic. Returns its variables.
    fn configure(self, home: &TestProject, url: &str) -> Vec<(&'static str, String)> {
        let (api, to_pairs) = (format!("{url}/v1"), |pairs: &[(&'static str, &str)]| {
            pairs.iter().map(|(name, value)| (*name, value.to_string())).collect()
        });
        match self {
            Self::Claude => to_pairs(&[
                ("ANTHROPIC_BASE_URL", url),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ]),
            Self::Codex => {
                let provider = format!(
                    "{{ name = 'script', base_url = '{api}', env_key = 'MODEL_KEY', wire_api = 'responses', stream_max_retries = 1 }}"
                );
                let config = format!(
                    "model = 'gpt-5.5'\nmodel_provider = 'script'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\nmodel_providers.script = {provider}\n"
                );
                home.write(".codex/config.toml", config);
                Vec::new()
            }
            Self::Gemini => {
                let settings = json!({
                    "security": { "auth": { "selectedType": "gemini-api-key" } }, "model": { "name": "gemini-2.5-pro" },
                    "privacy": { "usageStatisticsEnabled": false }, "general": { "enableAutoUpdate": false },
                });
                home.write(".gemini/settings.json", settings.to_string());
                to_pairs(&[("GOOGLE_GEMINI_BASE_URL", url)])
            }
            Self::OpenCode => {
                let provider = json!({ "npm": "@ai-sdk/openai-compatible", "options": { "baseURL": api, "apiKey": "{env:MODEL_KEY}" }, "models": { "script": {} } });
                let config = json!({ "share": "disabled", "model": "local/script", "provider": { "local": provider } });
                home.write(".config/opencode/opencode.json", config.to_string());
                let switches = [
                    "OPENCODE_DISABLE_AUTOUPDATE",
                    "OPENCODE_DISABLE_MODELS_FETCH",
                    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
                    "OPENCODE_DISABLE_LSP_DOWNLOAD",
                ];
                to_pairs(&switches.map(|name| (name, "1")))
            }
            Self::Pi => {
                let provider = json!({ "baseUrl": api, "api": "openai-completions", "apiKey": "$MODEL_KEY", "models": [{ "id": "script" }] });
                let settings = json!({ "enableInstallTelemetry": false, "defaultProvider": "local", "defaultModel": "script", "retry": { "maxRetries": 1 } });
                home.write(
                    ".pi/agent/models.json",
                    json!({ "providers": { "local": provider } }).to_string(),
                );
                home.write(".pi/agent/settings.json", settings.to_string());
                to_pairs(&[("PI_OFFLINE", "1")])
            }
        }
    }

    fn get_key_variable(self) -> &'static str {
        match self {
            Self::Claude => "ANTHROPIC_API_KEY",
            Self::Gemini => "GEMINI_API_KEY",
            _ => "MODEL_KEY",
        }
    }
}

/// Returns the `PATH` that has the programs, once it is certain that they can reach no other host.
fn get_isolated_search_path() -> String {
    let interfaces = std::fs::read_to_string("/proc/self/net/dev").unwrap();
    let names =
        Vec::from_iter(interfaces.lines().filter_map(|line| Some(line.split_once(':')?.0.trim())));
    assert_eq!(names, ["lo"], "run this test through tests/isolate");
    let programs = std::env::var("GATEFOLD_PROGRAMS")
        .expect("GATEFOLD_PROGRAMS names the programs' directory");
    let own_directory = std::path::Path::new(env!("CARGO_BIN_EXE_gatefold")).parent().unwrap();
    format!("{programs}:{}:{}", own_directory.display(), std::env::var("PATH").unwrap())
}

/// A project inside a new `HOME`, whose default agent is a real program.
struct ProgramHarness {
    program: Program,
    home: TestProject,
    project: TestProject,
    server: ModelServer,
    variables: Vec<(&'static str, String)>,
}

impl ProgramHarness {
    fn new(
        program: Program,
        template: &TestProject,
        script: impl Fn(&Request) -> ModelReply + Send + Sync + 'static,
    ) -> Self {
        // Codex refuses a home directory inside the system's temporary one.
        let (home, server) =
            (TestProject::empty_in(&PathBuf::from("/var/tmp")), ModelServer::start(script));
        let (project, variables) =
            (TestProject::empty_in(home.root()), program.configure(&home, &server.url));
        copy_directory(template.root(), project.root());
        let set = toml::Value::from(toml::Table::from_iter(
            variables.iter().map(|(name, value)| (name.to_string(), value.as_str().into())),
        ));
        let agent = format!(
            "[agents.default]\ncommand = ['{}']\nenv = ['{}']\nset = {set}\n",
            program.get_name(),
            program.get_key_variable()
        );
        write_file(
            &project.path("gatefold.toml"),
            project.read("gatefold.toml") + "\n" + agent.as_str(),
        );
        Self { program, home, project, server, variables }
    }

    fn add_agent_keys(&self, keys: &str) -> &Self {
        self.project.write("gatefold.toml", self.project.read("gatefold.toml") + keys + "\n");
        self
    }

    fn isolate(&self, command: &mut Command) {
        command.env_clear().env("HOME", self.home.root()).env("PATH", get_isolated_search_path());
        command.env(self.program.get_key_variable(), KEY).current_dir(self.project.root());
    }

    #[track_caller]
    fn run(&self, options: &str, status: i32) -> Value {
        let mut command = self.project.create_command(&format!("run --json {options}"));
        self.isolate(&mut command);
        let output = command.output().unwrap();
        let report = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(output.status.code(), Some(status), "{report:#}");
        assert!(list_files_containing(self.project.root(), KEY).is_empty());
        report
    }
}
