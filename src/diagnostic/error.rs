//! The error type of the library.

use std::fmt::Display;
use std::io;

use crate::diagnostic::{Finding, code};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is valid, but the rules do not allow it.
    #[error("{}", summarize_findings(.0))]
    Refused(Vec<Finding>),
    /// The arguments, the rules or the configuration are invalid.
    #[error("{}", summarize_findings(.0))]
    Invalid(Vec<Finding>),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: io::Error },
}

fn summarize_findings(findings: &[Finding]) -> String {
    let lines: Vec<_> = findings.iter().map(|f| format!("{}: {}", f.code, f.message)).collect();
    lines.join("; ")
}

impl Error {
    pub fn refused(code: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Refused(vec![Finding::new(code, message, fix)])
    }

    pub fn usage(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Invalid(vec![Finding::new(code::BAD_USAGE, message, fix)])
    }

    pub fn dry_run() -> Self {
        Self::usage(
            "this command writes, and a dry run writes nothing",
            "omit `--rules`, `--pack` and `--set`",
        )
    }

    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Refused(_) => 1,
            Self::Invalid(_) => 2,
            Self::Io { .. } => 3,
        }
    }

    pub fn into_findings(self) -> Vec<Finding> {
        match self {
            Self::Refused(findings) | Self::Invalid(findings) => findings,
            Self::Io { .. } => vec![Finding::new(
                code::IO_ERROR,
                self.to_string(),
                "check the path, its permissions and the free space, then run the command again",
            )],
        }
    }
}

impl From<Vec<Finding>> for Error {
    fn from(findings: Vec<Finding>) -> Self {
        Self::Refused(findings)
    }
}

/// Adds the operation and the path to an I/O error.
pub trait IoContext<T> {
    fn with_io_context(self, verb: &str, path: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn with_io_context(self, verb: &str, path: impl Display) -> Result<T> {
        self.map_err(|source| Error::Io {
            action: format!("{verb} `{path}`"),
            source: source.into(),
        })
    }
}

impl From<Box<Finding>> for Error {
    fn from(finding: Box<Finding>) -> Self {
        Self::Refused(vec![*finding])
    }
}
