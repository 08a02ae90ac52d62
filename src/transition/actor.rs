//! Who makes a request.

use crate::diagnostic::code;
use crate::{Error, Result};

/// Whoever makes a request.
#[derive(Clone, Debug, PartialEq)]
pub struct Actor {
    pub name: String,
    /// An agent may not run the commands that are reserved for a person.
    pub is_agent: bool,
    /// The SSH key that signs a person's events. Default: git's `user.signingkey`.
    pub key: Option<std::path::PathBuf>,
}

impl Actor {
    pub fn person(name: impl Into<String>) -> Self {
        Self { name: name.into(), is_agent: false, key: None }
    }

    pub fn agent(name: impl Into<String>) -> Self {
        Self { name: name.into(), is_agent: true, key: None }
    }

    /// The name of whoever gives none.
    pub fn default_name() -> String {
        whoami::username().unwrap_or_else(|_| "someone".into())
    }

    /// `action` completes the message "only a person may …".
    pub(crate) fn require_person(&self, action: &str) -> Result<()> {
        if !self.is_agent {
            return Ok(());
        }
        Err(Error::refused(
            code::PERSON_REQUIRED,
            format!("only a person may {action}"),
            "stop, and tell a person what is needed",
        ))
    }
}
