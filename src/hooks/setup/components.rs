//! What is installed for each agent program, and in which file.

use super::{MergeError, json, markdown, toml};
use crate::hooks::AgentProgram;

pub(crate) const AGENTS_FILE: &str = "AGENTS.md";

const FRONT_MATTER: &str = "\
---
name: gatefold
description: Work on tasks in a Gatefold project, which is a directory with a gatefold.toml. \
Use it before writing, revising or reviewing anything in the project, when asked what to do next, \
and when a gatefold command or hook refuses something.
---
";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Component {
    Skill,
    Section,
    /// The line that makes the program read `AGENTS.md`.
    Import(&'static str),
    JsonServer,
    TomlServer,
    Hooks,
}

pub(crate) fn list_components(program: AgentProgram) -> Vec<(&'static str, Component)> {
    let shared_skill = (".agents/skills/gatefold/SKILL.md", Component::Skill);
    let section = (AGENTS_FILE, Component::Section);
    match program {
        AgentProgram::Claude => vec![
            (".claude/skills/gatefold/SKILL.md", Component::Skill),
            section,
            ("CLAUDE.md", Component::Import("@AGENTS.md\n")),
            (".mcp.json", Component::JsonServer),
            (".claude/settings.json", Component::Hooks),
        ],
        AgentProgram::Codex => vec![
            shared_skill,
            section,
            (".codex/config.toml", Component::TomlServer),
            (".codex/hooks.json", Component::Hooks),
        ],
        AgentProgram::Gemini => vec![
            shared_skill,
            section,
            ("GEMINI.md", Component::Import("@./AGENTS.md\n")),
            (".gemini/settings.json", Component::JsonServer),
            (".gemini/settings.json", Component::Hooks),
        ],
    }
}

impl Component {
    /// A missing file is an empty text.
    pub(crate) fn install(self, text: &str, program: AgentProgram) -> Result<String, MergeError> {
        match self {
            Self::Skill => {
                let text = if text.trim().is_empty() { FRONT_MATTER } else { text };
                markdown::add_section(text, include_str!("skill.md"))
            }
            Self::Section => markdown::add_section(text, include_str!("section.md")),
            Self::Import(_) if markdown::imports_agents_file(text)? => Ok(text.into()),
            // Blank lines keep it out of the comments' HTML block.
            Self::Import(line) => markdown::add_section(text, &format!("\n{line}\n")),
            Self::JsonServer => json::add_server(text, program),
            Self::TomlServer => toml::add_server(text, program),
            Self::Hooks => json::add_hooks(text, program),
        }
    }

    pub(crate) fn uninstall(self, text: &str, program: AgentProgram) -> Result<String, MergeError> {
        match self {
            Self::Skill => markdown::remove_section(text)
                .map(|rest| if rest == FRONT_MATTER { String::new() } else { rest }),
            Self::Section | Self::Import(_) => markdown::remove_section(text),
            Self::JsonServer => json::remove_server(text, program),
            Self::TomlServer => toml::remove_server(text, program),
            Self::Hooks => json::remove_hooks(text, program),
        }
    }

    /// Whether the file has the user's own entry for our server, which is left unchanged.
    pub(crate) fn is_customized(self, text: &str, program: AgentProgram) -> bool {
        let rest = || self.uninstall(text, program).unwrap_or_default();
        match self {
            Self::JsonServer => json::has_server(&rest()),
            Self::TomlServer => toml::has_server(&rest()),
            _ => false,
        }
    }
}
