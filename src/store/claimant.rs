//! Which agent session took a task. A lease names only the worker, and many sessions may share a name.

use serde::{Deserialize, Serialize};

use super::lease::to_file_name;
use super::{Store, get_local_path};
use crate::diagnostic::{IoContext, Result};
use crate::vfs::Digest;

const DIRECTORY: &str = "claimants";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Claimant {
    pub worker: String,
    /// `None`: whichever task the engine chose for this worker.
    pub task: Option<String>,
    pub session: Option<String>,
    /// The failures for which the stop hook has already blocked a stop.
    pub held_for: Vec<Digest>,
}

fn get_claimant_path(worker: &str, task: Option<&str>) -> String {
    let name = to_file_name(&format!("{worker}\n{}", task.unwrap_or_default()));
    get_local_path(&format!("{DIRECTORY}/{name}.json"))
}

pub(crate) struct ClaimantStore<'a> {
    pub(super) store: &'a Store,
}

impl ClaimantStore<'_> {
    /// Returns a claimant with no session if none is recorded.
    pub(crate) fn get(&self, worker: &str, task: Option<&str>) -> Result<Claimant> {
        let unknown = || Claimant {
            worker: worker.into(),
            task: task.map(String::from),
            ..Claimant::default()
        };
        Ok(self.read_claimant(&get_claimant_path(worker, task))?.unwrap_or_else(unknown))
    }

    fn read_claimant(&self, path: &str) -> Result<Option<Claimant>> {
        self.store.read_json(path, "delete the file")
    }

    pub(crate) fn put(&self, claimant: &Claimant) -> Result<()> {
        self.store.create_local_directory()?;
        self.store
            .write_json(&get_claimant_path(&claimant.worker, claimant.task.as_deref()), claimant)
    }

    /// Removes the claimants of tasks that have no lease.
    pub(crate) fn remove_released(&self) -> Result<()> {
        for path in self.store.list_json_files(&get_local_path(DIRECTORY))? {
            if let Some(task) = self.read_claimant(&path)?.and_then(|claimant| claimant.task)
                && self.store.leases().get(&task)?.is_none()
            {
                super::ignore_not_found(self.store.dir().remove_file(&path))
                    .with_io_context("remove", path)?;
            }
        }
        Ok(())
    }
}
