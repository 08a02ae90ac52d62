//! Gates, and the commands that gates and phases run.

use std::time::Duration;

use crate::diagnostic::{Severity, Span};
use crate::script::{Script, Template};
use crate::text::tool_report::ReportFormat;

pub enum Argv {
    Fixed(Vec<Template>),
    From(Box<Script>),
}

pub struct Gate {
    pub code: String,
    pub span: Span,
    /// `true` if the gate has only a command.
    pub check: Script,
    pub command: Option<GateCommand>,
    pub is_progress: bool,
    pub skips_amended: bool,
    pub is_notice: bool,
    pub about: Option<String>,
    pub message: Option<Template>,
    pub fix: Option<Template>,
    pub severity: Severity,
    pub handoff: bool,
    /// A phase of this route, or `route/phase`.
    pub back_to: Option<String>,
    pub rounds: u32,
    pub waivable: bool,
    pub locked: bool,
}

pub enum GateCommand {
    /// The phase's own command, whose failure sends work back.
    Own,
    Separate(CommandRule),
}

pub struct CommandRule {
    pub argv: Argv,
    pub timeout: Duration,
    pub report: Option<ReportFormat>,
    /// The gate's script judges the result, instead of the exit status.
    pub has_check: bool,
}

impl Argv {
    pub fn get_script(&self) -> Option<&Script> {
        match self {
            Self::From(script) => Some(script),
            Self::Fixed(_) => None,
        }
    }

    pub fn get_templates(&self) -> &[Template] {
        match self {
            Self::From(_) => &[],
            Self::Fixed(words) => words,
        }
    }
}

impl Gate {
    pub fn get_command(&self) -> Option<&CommandRule> {
        match &self.command {
            Some(GateCommand::Separate(rule)) => Some(rule),
            _ => None,
        }
    }

    /// Returns its check, and the script that gives its argv.
    pub fn list_scripts(&self) -> impl Iterator<Item = &Script> {
        [&self.check].into_iter().chain(self.get_command().and_then(|rule| rule.argv.get_script()))
    }

    /// Returns its command and its check, as they are written.
    pub fn format_rule(&self) -> String {
        let check = self.check.text.trim();
        let rule = match &self.command {
            None => return check.into(),
            Some(GateCommand::Own) => return "the command succeeds".into(),
            Some(GateCommand::Separate(rule)) => rule,
        };
        let words = rule.argv.get_templates().iter().map(|word| word.text.as_str());
        let argv =
            Vec::from_iter(words.chain(rule.argv.get_script().map(|script| script.text.trim())))
                .join(" ");
        if rule.has_check { format!("{argv}, then {check}") } else { argv }
    }
}
