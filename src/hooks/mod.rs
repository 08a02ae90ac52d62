//! The coding agents that people run themselves: their hooks' wire formats, and their settings files.

pub(crate) mod protocol;
pub(crate) mod setup;
pub(crate) mod shell;
pub(crate) mod stop_policy;
pub(crate) mod tool_policy;

/// An agent program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum AgentProgram {
    /// Claude Code
    Claude,
    /// Codex
    Codex,
    /// Gemini CLI
    Gemini,
}

impl AgentProgram {
    pub(crate) const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// Its name on the command line, and as a worker.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// Its names for the start of a session, the moment before a tool runs, and the end of a turn.
    fn list_events(self) -> [&'static str; 3] {
        match self {
            Self::Claude | Self::Codex => ["SessionStart", "PreToolUse", "Stop"],
            Self::Gemini => ["SessionStart", "BeforeTool", "AfterAgent"],
        }
    }

    /// The tools that edit files or run commands.
    fn list_tools(self) -> &'static [(&'static str, Tool)] {
        match self {
            Self::Claude => &[
                ("Edit", Tool::Editor),
                ("MultiEdit", Tool::Editor),
                ("Write", Tool::Editor),
                ("NotebookEdit", Tool::Editor),
                ("Bash", Tool::Shell),
                ("PowerShell", Tool::Shell),
            ],
            Self::Codex => &[("apply_patch", Tool::Patch), ("Bash", Tool::Shell)],
            Self::Gemini => &[
                ("write_file", Tool::Editor),
                ("replace", Tool::Editor),
                ("run_shell_command", Tool::Shell),
            ],
        }
    }
}

#[derive(Clone, Copy)]
enum Tool {
    Editor,
    Patch,
    Shell,
}
