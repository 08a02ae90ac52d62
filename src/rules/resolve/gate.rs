//! Resolving gates and commands.

use std::time::Duration;

use super::Resolver;
use crate::diagnostic::{Severity, Span, code};
use crate::rules::syntax::raw::{self, SpannedString};
use crate::rules::{Argv, CommandRule, Gate, GateCommand, Spanned};
use crate::script::{Script, Template};

const DEFAULT_ROUNDS: u32 = 3;
const DEFAULT_TIMEOUT_SECONDS: u64 = 900;

pub(crate) fn to_timeout(seconds: Option<u64>) -> Duration {
    Duration::from_secs(seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS))
}

fn create_passing_check(span: &Span) -> Script {
    Script::new("true".into(), span.clone())
}

impl Resolver<'_> {
    pub(super) fn resolve_argv(
        &mut self,
        words: &Option<Spanned<Vec<SpannedString>>>,
        script: &Option<SpannedString>,
    ) -> Option<Argv> {
        let Some(words) = words else {
            return Some(Argv::From(self.resolve_script(script.as_ref()?).into()));
        };
        if words.is_empty() {
            self.report(&words.span, "the command is empty", "give the program and its arguments");
        }
        // An argument such as `notes.md` is a word, not the name of a template.
        Some(Argv::Fixed(
            words.iter().map(|word| Template::new(word.value.clone(), word.span.clone())).collect(),
        ))
    }

    fn resolve_rounds(
        &mut self,
        rounds: &Option<Spanned<u32>>,
        back_to: &Option<SpannedString>,
    ) -> u32 {
        if let Some(rounds) =
            rounds.as_ref().filter(|rounds| rounds.value == 0 || back_to.is_none())
        {
            self.report(
                &rounds.span,
                "`rounds` counts send-backs, from 1",
                "give it a `back_to` and at least one round",
            );
        }
        rounds.as_ref().map_or(DEFAULT_ROUNDS, |rounds| rounds.value)
    }

    /// Returns the gate through which a command phase sends work back.
    pub(super) fn resolve_own_gate(
        &mut self,
        raw: &raw::Phase,
        index: usize,
        ids: &[&str],
    ) -> Option<Gate> {
        let (rounds, target) =
            (self.resolve_rounds(&raw.rounds, &raw.back_to), raw.back_to.as_ref()?);
        if raw.command.is_none() && raw.command_from.is_none() {
            self.report(
                &target.span,
                "only a command phase has `back_to`",
                "put it on a gate or an option",
            );
        }
        Some(Gate {
            code: code::COMMAND_FAILED.into(),
            span: target.span.clone(),
            check: create_passing_check(&target.span),
            command: Some(GateCommand::Own),
            is_progress: false,
            skips_amended: false,
            is_notice: false,
            about: None,
            message: None,
            fix: None,
            severity: Severity::Error,
            handoff: false,
            back_to: self.resolve_back_to(target, index, ids),
            rounds,
            waivable: true,
            locked: false,
        })
    }

    fn resolve_gate_command(&mut self, raw: &raw::Gate) -> Option<CommandRule> {
        let Some(argv) = self.resolve_argv(&raw.command, &raw.command_from) else {
            let span = raw
                .report
                .as_ref()
                .map(|report| &report.span)
                .or(raw.timeout.as_ref().map(|timeout| &timeout.span))?;
            self.report(
                span,
                "only a gate with a command has `report` or `timeout`",
                "add `command = […]`",
            );
            return None;
        };
        if raw.command.is_some() && raw.command_from.is_some() {
            self.report(
                &raw.code.span,
                "a gate has `command` or `command_from`, not both",
                "remove one",
            );
        }
        if raw.handoff {
            self.report(
                &raw.code.span,
                "a handoff gate runs at every read, so it cannot start a command",
                "put a command phase before this one",
            );
        }
        Some(CommandRule {
            argv,
            timeout: to_timeout(raw.timeout.as_ref().map(|timeout| timeout.value)),
            report: raw.report.as_ref().map(|report| report.value),
            has_check: raw.check.is_some() || raw.script.is_some(),
        })
    }

    pub(super) fn resolve_gate(
        &mut self,
        raw: &raw::Gate,
        index: usize,
        ids: &[&str],
    ) -> Option<Gate> {
        let span = &raw.code.span;
        let command = self.resolve_gate_command(raw);
        let check = match (&raw.check, &raw.script) {
            (Some(text), None) | (None, Some(text)) => self.resolve_script(text),
            (None, None) if command.is_some() => create_passing_check(span),
            _ => {
                self.report(
                    span,
                    "a gate needs one `check`, or a `command`",
                    "add `check = \"…\"`, or keep only one of `check` and `script`",
                );
                return None;
            }
        };
        if raw.back_to.is_some() && (raw.handoff || raw.severity == Severity::Warning) {
            self.report(
                span,
                "neither a handoff gate nor a warning can send work back",
                "remove `back_to`",
            );
        }
        Some(Gate {
            command: command.map(GateCommand::Separate),
            is_progress: raw.progress,
            skips_amended: raw.skip_on_amend,
            is_notice: raw.notice,
            code: raw.code.value.clone(),
            span: span.clone(),
            check,
            about: raw.about.clone(),
            message: raw.message.as_ref().map(|text| self.resolve_template(text)),
            fix: raw.fix.as_ref().map(|text| self.resolve_template(text)),
            severity: raw.severity,
            handoff: raw.handoff,
            back_to: raw.back_to.as_ref().and_then(|to| self.resolve_back_to(to, index, ids)),
            rounds: self.resolve_rounds(&raw.rounds, &raw.back_to),
            waivable: raw.waive.unwrap_or(true),
            locked: raw.locked,
        })
    }
}
