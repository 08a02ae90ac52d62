//! What each agent program sends to a hook, and the answers that it understands.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::shell::{self, Dialect, ShellEffect};
use super::{AgentProgram, Tool};
use crate::diagnostic::{Error, Result};
use crate::text;

#[derive(Debug, Deserialize)]
pub(crate) struct HookRequest {
    hook_event_name: String,
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
    permission_mode: Option<String>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
    stop_hook_active: Option<bool>,
}

pub(crate) enum HookEvent {
    Start,
    /// A tool is about to do these.
    Tool(Vec<ShellEffect>),
    /// One of our own MCP tools is about to work on a task, or on whichever comes next.
    Claim(Option<String>),
    /// `is_repeat`: a hook forced the turn that is ending.
    Stop {
        is_repeat: bool,
    },
    Other,
}

#[derive(Debug)]
pub(crate) enum HookResponse {
    /// Never `allow`, which would skip the person's own permission prompt.
    Pass,
    Context(String),
    Ask(String),
    Deny(String),
    BlockStop(String),
}

impl HookRequest {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).into());
        serde_json::from_str(&text).map_err(|error| {
            Error::usage(
                format!("standard input is not a hook event: {error}"),
                "an agent program runs this command; `gatefold setup` installs it",
            )
        })
    }

    /// Codex lets a tool run when the answer is `ask`, and Gemini CLI documents no such answer.
    pub(crate) fn can_ask(&self, program: AgentProgram) -> bool {
        program == AgentProgram::Claude && self.permission_mode.as_deref() != Some("dontAsk")
    }

    pub(crate) fn to_event(&self, program: AgentProgram, cwd: &Path) -> HookEvent {
        match program.list_events().iter().position(|name| *name == self.hook_event_name) {
            Some(0) => HookEvent::Start,
            Some(1) => self.to_tool_event(program, cwd),
            Some(_) => HookEvent::Stop { is_repeat: self.stop_hook_active == Some(true) },
            None => HookEvent::Other,
        }
    }

    fn to_tool_event(&self, program: AgentProgram, cwd: &Path) -> HookEvent {
        let name = self.tool_name.as_deref().unwrap_or_default();
        let field = |keys: &[&str]| keys.iter().find_map(|key| self.tool_input[key].as_str());
        let parts: Vec<_> = name.split('_').filter(|part| !part.is_empty()).collect();
        if let ["mcp", "gatefold", "open" | "write" | "complete"] = parts[..] {
            return HookEvent::Claim(field(&["task"]).map(String::from));
        }
        let Some((_, tool)) = program.list_tools().iter().find(|(known, _)| *known == name) else {
            return HookEvent::Other;
        };
        let command = match &self.tool_input["command"] {
            Value::Array(words) => {
                shlex::try_join(words.iter().filter_map(Value::as_str)).unwrap_or_default()
            }
            _ => field(&["command", "patch", "input"]).unwrap_or_default().into(),
        };
        HookEvent::Tool(match tool {
            Tool::Editor => {
                let path = field(&["file_path", "notebook_path"]);
                path.map(|path| ShellEffect::edit(cwd, path)).into_iter().collect()
            }
            Tool::Patch => shell::list_patch_effects(&command, cwd),
            Tool::Shell => {
                let powershell =
                    name == "PowerShell" || (cfg!(windows) && program != AgentProgram::Claude);
                let dialect = if powershell { Dialect::PowerShell } else { Dialect::Posix };
                let directory = field(&["dir_path", "workdir"]).unwrap_or_default();
                shell::list_effects(&command, &cwd.join(directory), dialect)
            }
        })
    }
}

impl HookResponse {
    /// Returns the text to print. The exit status is 0 for every response.
    pub(crate) fn render(self, program: AgentProgram) -> String {
        let [start, before_tool, _] = program.list_events();
        let permission = |decision: &str, reason: String| {
            json!({ "hookSpecificOutput": {
                "hookEventName": before_tool,
                "permissionDecision": decision,
                "permissionDecisionReason": reason,
            }})
        };
        let document = match (self, program) {
            (Self::Pass, AgentProgram::Gemini) => json!({}),
            (Self::Pass, _) => return String::new(),
            (Self::Context(text), _) => {
                json!({ "hookSpecificOutput": { "hookEventName": start, "additionalContext": text } })
            }
            (
                Self::Ask(reason) | Self::Deny(reason) | Self::BlockStop(reason),
                AgentProgram::Gemini,
            ) => {
                json!({ "decision": "deny", "reason": reason })
            }
            (Self::Ask(reason), AgentProgram::Claude) => permission("ask", reason),
            (Self::Ask(reason) | Self::Deny(reason), _) => permission("deny", reason),
            (Self::BlockStop(reason), _) => json!({ "decision": "block", "reason": reason }),
        };
        format!("{document}\n")
    }
}
