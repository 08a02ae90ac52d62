//! The one diagnostic type, and the codes that the engine itself raises.

use std::ops::Range;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::Edit;

/// An error or a warning, with its fix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub code: String,
    pub severity: Severity,
    pub message: String,
    pub fix: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The id of the task, in lists that cover several tasks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    #[serde(skip)]
    pub excerpt: Option<Box<Excerpt>>,
    /// Replaces `fix` for an agent that `run` started, which may run no `gatefold` command.
    #[serde(skip)]
    pub unattended_fix: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[default]
    Error,
    Warning,
}

/// The source to underline when the finding is shown.
#[derive(Clone, Debug, PartialEq)]
pub struct Excerpt {
    pub source: Arc<str>,
    pub span: Range<usize>,
    /// Carries out the fix, if that needs no judgement.
    pub edit: Option<Edit>,
}

impl Finding {
    pub fn new(code: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            severity: Severity::Error,
            message: message.into(),
            fix: fix.into(),
            path: None,
            line: None,
            task: None,
            excerpt: None,
            unattended_fix: None,
        }
    }

    pub fn with_path(self, path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    pub fn with_line(self, line: Option<usize>) -> Self {
        Self { line, ..self }
    }

    pub fn with_task(self, task: impl Into<String>) -> Self {
        Self { task: Some(task.into()), ..self }
    }

    pub(crate) fn with_unattended_fix(self, fix: &'static str) -> Self {
        Self { unattended_fix: Some(fix), ..self }
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Maximum number of findings shown for one gate or artifact. The rest are counted.
pub const MAX_FINDINGS: usize = 50;

/// Truncates to `MAX_FINDINGS`. Errors sort before warnings, so truncation never hides a failure.
pub fn truncate_findings(findings: &mut Vec<Finding>) {
    // One extra finding may be the count from an earlier truncation.
    if findings.len() > MAX_FINDINGS + 1 {
        findings.sort_by_key(|finding| !finding.is_error());
        let omitted_count = findings.len() - MAX_FINDINGS;
        let Finding { code, severity, .. } = findings[MAX_FINDINGS].clone();
        findings.truncate(MAX_FINDINGS);
        let more = Finding::new(
            &code,
            format!("and {omitted_count} more"),
            "fix those above to see the rest",
        );
        findings.push(Finding { severity, ..more });
    }
}

/// Formats a `gatefold` command line, with `words` quoted for a POSIX shell.
pub fn format_command(words: &[&str]) -> String {
    format_shell_command(&[&["gatefold"], words].concat())
}

/// Formats a command line, with `words` quoted for a POSIX shell.
pub fn format_shell_command(words: &[&str]) -> String {
    let is_unquoted = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=:@+,".contains(c))
    };
    let mut line = String::new();
    for word in words {
        line.extend((!line.is_empty()).then_some(' '));
        match shlex::try_quote(word) {
            Ok(quoted) if !is_unquoted(word) => line.push_str(&quoted),
            _ => line.push_str(word),
        }
    }
    line
}

pub mod code {
    //! The built-in finding codes.

    macro_rules! codes {
        ($($name:ident),* $(,)?) => {
            $(pub const $name: &str = stringify!($name);)*
            pub const ALL: &[&str] = &[$($name),*];
        };
    }

    codes! {
        ARTIFACT_MISSING,
        ARTIFACT_EMPTY,
        ARTIFACT_UNREADABLE,
        SCHEMA_INVALID,
        RECEIPT_MISSING,
        RECEIPT_PREDATES_TASK,
        CANDIDATE_MISMATCH,
        OUTPUT_CHANGED,
        OUTPUT_OUTSIDE_CONTRACT,
        REVISION_CONFLICT,
        PREFLIGHT_FAILED,
        NOT_INDEPENDENT,
        WRITER_SESSION_MISSING,
        GATE_ERROR,
        FORMAL_FILE_CHANGED,
        NO_PROGRESS,
        ROUNDS_EXHAUSTED,
        SUBJECT_MISSING,
        LEDGER_DAMAGED,
        LEDGER_ORPHANED,
        SUBJECT_NAME_INVALID,
        SIGNATURE_INVALID,
        APPROVAL_PENDING,
        REGRESSION,
        TASK_INCOMPLETE,
        EVENT_INVALID,
        AMENDED,
        REVIEWED,
        COMMAND_REPORTED,
        UNRECORDED_CHANGE,
        LOCAL_STATE_DAMAGED,
        RULES_CHANGED,
        DECIDED,
        ADOPTED,
        HISTORY_CHANGED,
        SEAL_UNCHECKED,
        SENT_BACK,
        WAIVED,
        SKIPPED,
        WAITING,
        WAIT_CYCLE,
        NO_SUBJECTS,
        NAME_MISMATCH,
        NO_TASK,
        TASK_NOT_LEGAL,
        TASK_HELD,
        TASK_NOT_OPEN,
        WORK_SET_ASIDE,
        PERSON_REQUIRED,
        CARD_VOID,
        NOT_ALLOWED,
        COMMAND_FAILED,
        COMMAND_PENDING,
        AGENT_FAILED,
        AGENT_UNFIT,
        AGENT_UNCONFINED,
        AGENT_UNAUTHORIZED,
        AGENT_RATE_LIMITED,
        FRAMEWORK_TIMEOUT,
        SECRET_LEAKED,
        PROJECT_LOCKED,
        NOT_SUPPLIED,
        NO_TESTS,
        GATE_UNCOVERED,
        CHANGE_UNNOTICED,
        PLAN_INVALID,
        PLAN_OVER_BUDGET,
        PLAN_AMENDED,
        PLAN_LAPSED,
        PLANNED,
        SOURCE_UNAVAILABLE,
        SOURCE_INVALID,
        SOURCE_COLLISION,
        SOURCE_BEHIND,
        SOURCE_EDITED,
        SOURCE_LOCK_CHANGED,
        RULES_INVALID,
        BAD_USAGE,
        IO_ERROR,
    }
}
