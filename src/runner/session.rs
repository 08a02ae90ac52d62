//! The session that an agent keeps for a worker, across attempts, tasks and runs.

use std::path::Path;

use super::agents::NamedAgent;
use crate::diagnostic::Result;
use crate::store::{LocalDirectory, Usage};
use crate::vfs::Digest;

const ID_FILE: &str = "session-id";
const OWNER_FILE: &str = "session-owner";
/// The session's total, for a program that reports nothing else.
const USAGE_FILE: &str = "session-usage.json";

pub(crate) struct Session {
    parent: LocalDirectory,
    /// Where the agent may store it.
    pub directory: LocalDirectory,
    /// The program, or the built-in client, that can resume it.
    owner: String,
}

impl Session {
    /// A fallback agent has its own session, since it cannot resume another program's.
    pub(super) fn open(
        worker_directory: &LocalDirectory,
        named: NamedAgent,
        is_fallback: bool,
    ) -> Result<Self> {
        let parent = match is_fallback.then_some(named.name) {
            Some(name) => worker_directory
                .create_child(&format!("fallback-{}", Digest::of(name).to_short_hex()))?,
            None => worker_directory.clone(),
        };
        let program =
            named.agent.command.first().and_then(|path| Path::new(path).file_stem()?.to_str());
        let session = Self {
            directory: parent.create_child("session")?,
            parent,
            owner: program.unwrap_or_default().into(),
        };
        if session.parent.get(OWNER_FILE)?.is_some_and(|owner| owner != session.owner.as_bytes()) {
            session.reset()?;
        }
        Ok(session)
    }

    /// Returns `None` if there is no session to resume.
    pub(super) fn get_id(&self) -> Result<Option<String>> {
        Ok(self.parent.get(ID_FILE)?.map(|id| String::from_utf8_lossy(&id).into_owned()))
    }

    pub(super) fn get_usage(&self) -> Result<Option<Usage>> {
        self.parent.read_json(USAGE_FILE)
    }

    pub(super) fn save(&self, id: &str, usage: &Usage) -> Result<()> {
        self.parent.write_json(USAGE_FILE, usage)?;
        self.parent.put(OWNER_FILE, self.owner.as_bytes())?;
        self.parent.put(ID_FILE, id.as_bytes())
    }

    pub(super) fn reset(&self) -> Result<()> {
        self.parent.remove(ID_FILE)
    }
}
