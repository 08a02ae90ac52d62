//! Findings, errors, source spans and the commands that fix them.

mod error;
mod finding;
mod fix;
mod literal;
mod next_action;
mod span;

pub use error::{Error, IoContext, Result};
pub use finding::{
    Excerpt, Finding, MAX_FINDINGS, Severity, code, format_command, format_shell_command,
    truncate_findings,
};
pub use fix::{Edit, Fix, find_closest_name, suggest_name, suggest_rename};
pub(crate) use literal::{DecodedLiteral, get_opening_quote};
pub use next_action::NextAction;
pub(crate) use span::is_word_char;
pub use span::{Source, Span};
