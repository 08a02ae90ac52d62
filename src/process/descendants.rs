//! Finds every descendant of a child. A process group is not enough, because agents detach their
//! shells.

use std::process::Command;

use serde::{Deserialize, Serialize};

const TAG_VARIABLE: &str = "GATEFOLD_PROCESS";

/// Inherited through the environment, so it also identifies orphans after the parent crashes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ProcessTag {
    token: String,
    /// No older process can carry it. In clock ticks since boot.
    since: u64,
}

impl ProcessTag {
    pub(crate) fn new() -> Self {
        let token = format!(
            "{}-{:x}",
            std::process::id(),
            getrandom::u64().unwrap_or_else(|_| jiff::Timestamp::now().as_nanosecond() as u64)
        );
        Self { token, since: platform::get_own_start_time() }
    }

    /// Returns how the environment entry of every tag of this process starts.
    pub(super) fn format_own_prefix() -> String {
        format!("{TAG_VARIABLE}={}-", std::process::id())
    }

    pub(super) fn apply_to(&self, command: &mut Command) {
        command.env(TAG_VARIABLE, &self.token);
    }

    /// Kills the processes that have this tag or are in `group`, and their descendants.
    pub(crate) fn terminate_all(&self, group: Option<u32>) {
        platform::terminate_all(
            format!("{TAG_VARIABLE}={}", self.token).as_bytes(),
            self.since,
            group,
        );
    }
}

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::{BTreeMap, HashSet};
    use std::fs;
    use std::os::unix::fs::DirEntryExt;
    use std::sync::Mutex;

    use rustix::process::{Pid, Signal, kill_process};

    use crate::parallel::lock_mutex;

    struct Process {
        id: u32,
        parent: u32,
        group: u32,
        start: u64,
    }

    fn read_process(name: &str) -> Option<Process> {
        let stat = fs::read(format!("/proc/{name}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The program's name, in brackets, may hold anything.
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        Some(Process {
            id: stat.split(' ').next()?.parse().ok()?,
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            start: fields.get(19)?.parse().ok()?,
        })
    }

    pub(crate) fn get_own_start_time() -> u64 {
        read_process("self").map_or(0, |own| own.start)
    }

    fn list_started_since(since: u64) -> Vec<Process> {
        /// The start times of processes that an earlier scan found too old. A reused id has a new
        /// inode.
        static OLD_STARTS: Mutex<BTreeMap<(u32, u64), u64>> = Mutex::new(BTreeMap::new());
        let mut old_starts = lock_mutex(&OLD_STARTS);
        let read_if_recent = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let key = (name.parse().ok().filter(|&id| id != std::process::id())?, entry.ino());
            old_starts.get(&key).is_none_or(|&start| start >= since).then_some(())?;
            let process = read_process(&name)?;
            if process.start < since {
                old_starts.insert(key, process.start);
            }
            (process.start >= since).then_some(process)
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read_if_recent).collect()
    }

    fn send_signal(id: u32, signal: Signal) {
        Pid::from_raw(id as i32).map(|id| kill_process(id, signal));
    }

    pub(crate) fn terminate_all(variable: &[u8], since: u64, group: Option<u32>) {
        let is_tagged = |id: u32| {
            let environment = fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
            environment.split(|byte| *byte == 0).any(|entry| entry == variable)
        };
        // Stop all before killing any, so that none forks or is reparented during the scan.
        let mut stopped = HashSet::new();
        loop {
            let previous_count = stopped.len();
            for Process { id, parent, group: own_group, .. } in list_started_since(since) {
                if !stopped.contains(&id)
                    && (Some(own_group) == group || stopped.contains(&parent) || is_tagged(id))
                {
                    send_signal(id, Signal::STOP);
                    stopped.insert(id);
                }
            }
            if stopped.len() == previous_count {
                break;
            }
        }
        stopped.into_iter().for_each(|id| send_signal(id, Signal::KILL));
    }
}

/// Other platforms rely on the process group or the job object.
#[cfg(not(target_os = "linux"))]
mod platform {
    pub fn get_own_start_time() -> u64 {
        0
    }

    pub fn terminate_all(_variable: &[u8], _since: u64, _group: Option<u32>) {}
}
