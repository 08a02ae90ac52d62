//! The changes that work in place left in the project when its lease ended.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::lease::to_file_name;
use super::{Store, get_local_path};
use crate::diagnostic::Result;
use crate::vfs::{Digest, ProjectPath};

/// A file as it was before the worker could change it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Original {
    pub hash: Digest,
    /// `None` for an unreadable file, and for most files of a lease that release 0.1.0 wrote.
    pub blob: Option<Digest>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct AbandonedWork {
    /// The phase's latest receipt, skip or reopening. A later one settles the changes.
    pub latest_event: Option<Digest>,
    /// Each changed file's original, and the hash that the worker left.
    pub files: BTreeMap<ProjectPath, (Option<Original>, Option<Digest>)>,
}

fn get_record_path(task: &str) -> String {
    get_local_path(&format!("abandoned/{}.json", to_file_name(task)))
}

impl Store {
    pub(crate) fn get_abandoned_work(&self, task: &str) -> Result<Option<AbandonedWork>> {
        self.read_json(&get_record_path(task), "delete the file")
    }

    pub(crate) fn put_abandoned_work(&self, task: &str, work: &AbandonedWork) -> Result<()> {
        self.write_json(&get_record_path(task), work)
    }
}
