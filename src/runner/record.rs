//! The record of one run of an agent, which a receipt points to.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use serde::Serialize;

use super::program::capture::OutputCapture;
use crate::diagnostic::{Finding, IoContext, Result};
use crate::store::{LocalDirectory, Store, Usage};
use crate::workspace::Secrets;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub(crate) enum RunEvent<'a> {
    Started {
        task: &'a str,
        worker: &'a str,
        agent: &'a str,
        attempt: u32,
        /// The record of the attempt before.
        follows: Option<&'a str>,
        argv: &'a [String],
        /// Names only.
        env: Vec<&'a str>,
        /// The id of the session that it continues.
        resumes: Option<&'a str>,
        confined: bool,
    },
    Ended {
        how: &'a str,
        seconds: f64,
        session: Option<&'a str>,
        #[serde(flatten)]
        usage: Usage,
    },
    Refused {
        findings: &'a [Finding],
    },
    Completed {
        written: &'a [String],
        sent_back: &'a [String],
    },
}

pub(crate) struct RunRecord {
    directory: LocalDirectory,
    events: File,
    secrets: Arc<Secrets>,
}

impl RunRecord {
    pub(crate) fn new(store: &Store, task: &str, secrets: Arc<Secrets>) -> Result<Self> {
        let directory = store.run_log().create_record(task)?;
        Ok(Self { events: directory.open_for_append("events.jsonl")?, directory, secrets })
    }

    /// Within the project.
    pub(crate) fn path(&self) -> &str {
        &self.directory.path
    }

    pub(crate) fn write_file(&self, name: &str, text: &str) -> Result<()> {
        self.directory.put(name, self.secrets.mask_text(text).as_bytes())
    }

    pub(crate) fn create_capture(
        &self,
        name: &str,
        ignored_prefixes: Vec<String>,
    ) -> Result<OutputCapture<File>> {
        Ok(OutputCapture::new(
            self.directory.open_for_append(name)?,
            self.secrets.clone(),
            ignored_prefixes,
        ))
    }

    pub(crate) fn append_event(&self, event: RunEvent) -> Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            at: String,
            #[serde(flatten)]
            event: RunEvent<'a>,
        }
        let line = Line { at: format!("{:.3}", jiff::Timestamp::now()), event };
        let line = self
            .secrets
            .mask_text(&serde_json::to_string(&line).with_io_context("encode", "events.jsonl")?)
            + "\n";
        (&self.events).write_all(line.as_bytes()).with_io_context("write", self.path())
    }
}
