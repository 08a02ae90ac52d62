//! The commands that write. Each loads its task, calls `authorize`, runs a transition and commits.

pub(crate) mod adopt;
pub(crate) mod adopt_all;
pub(crate) mod advance;
pub(crate) mod amend;
pub(crate) mod claim;
pub(super) mod command_isolation;
pub(crate) mod complete;
pub(crate) mod decide;
pub(crate) mod edit_file;
pub(crate) mod init;
pub(crate) mod manual;
pub(crate) mod proceed;
pub(crate) mod restore;
pub(crate) mod run_command;
pub(crate) mod subject;
pub(crate) mod unattended;

use crate::{Error, Result};

fn require_reason(text: &str, flag: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::usage("a reason is required", format!("give it with `{flag}`")));
    }
    Ok(())
}
