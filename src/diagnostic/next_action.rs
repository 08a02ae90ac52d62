//! The command that moves a task forward, as findings and answers print it.

use std::fmt;

use crate::diagnostic::format_command;

#[derive(Clone, Copy, Debug)]
pub enum NextAction<'a> {
    /// With no `worker`, the command runs as the default worker.
    Open {
        task: &'a str,
        worker: Option<&'a str>,
    },
    Refresh {
        task: &'a str,
        worker: &'a str,
    },
    Submit {
        task: &'a str,
        worker: &'a str,
    },
    Complete {
        task: &'a str,
        worker: &'a str,
    },
    Cancel {
        task: &'a str,
        worker: &'a str,
    },
    /// `card` is required, so that a printed command cannot approve content that changed later.
    Decide {
        task: &'a str,
        option: &'a str,
        card: &'a str,
        needs_note: bool,
    },
    Advance,
}

impl fmt::Display for NextAction<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments: &[&str] = match *self {
            Self::Open { task, worker: None } => &["open", task],
            Self::Open { task, worker: Some(worker) } => &["open", task, "--as", worker],
            Self::Refresh { task, worker } => &["open", task, "--refresh", "--as", worker],
            Self::Submit { task, worker } => &["submit", task, "--as", worker],
            Self::Complete { task, worker } => &["complete", task, "--next", "--as", worker],
            Self::Cancel { task, worker } => &["cancel", task, "--as", worker],
            Self::Decide { task, option, card, needs_note: false } => {
                &["decide", task, option, "--card", card]
            }
            Self::Decide { task, option, card, needs_note: true } => {
                &["decide", task, option, "--card", card, "--note", "REASON"]
            }
            Self::Advance => &["advance"],
        };
        formatter.write_str(&format_command(arguments))
    }
}
