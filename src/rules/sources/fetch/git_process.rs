//! Runs the user's git in a temporary bare repository, within limits on time and disk space.
//!
//! There is no checkout, so no filter, hook or submodule of the source takes effect.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const MAX_DOWNLOAD_BYTES: u64 = 128 << 20;
/// Larger than the files of any source that is within its limits.
const MAX_OUTPUT_BYTES: u64 = 40 << 20;
const TIMEOUT: Duration = Duration::from_secs(300);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const MAX_SHOWN_LINES: usize = 3;

const CONFIGURATION: [&str; 7] = [
    "protocol.ext.allow=never",
    "protocol.fd.allow=never",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "maintenance.auto=false",
    "gc.auto=0",
    // Keeps the download as one pack file, whose size is cheap to poll.
    "fetch.unpackLimit=1",
];

/// A git hook inherits these, and they would point git at the project's repository.
const REPOSITORY_VARIABLES: [&str; 8] = [
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
    "GIT_QUARANTINE_PATH",
];

#[derive(Debug, thiserror::Error)]
pub(super) enum GitFailure {
    #[error("git cannot be run: {0}")]
    Io(#[from] io::Error),
    /// With the start of its stderr.
    #[error("{0}")]
    Exited(String),
    #[error("git did not finish within {} seconds", TIMEOUT.as_secs())]
    TimedOut,
    #[error("its download exceeds {} MiB", MAX_DOWNLOAD_BYTES >> 20)]
    DownloadTooLarge,
    #[error("its list of files or references exceeds {} MiB", MAX_OUTPUT_BYTES >> 20)]
    OutputTooLarge,
}

pub(super) struct TemporaryRepository {
    directory: tempfile::TempDir,
    deadline: Instant,
}

impl TemporaryRepository {
    /// The directory is empty until `git init` is run.
    pub(super) fn new() -> Result<Self, GitFailure> {
        Ok(Self { directory: tempfile::tempdir()?, deadline: Instant::now() + TIMEOUT })
    }

    /// Returns git's stdout.
    pub(super) fn run_git(&self, arguments: &[&str], input: &str) -> Result<Vec<u8>, GitFailure> {
        // With files in place of pipes, git never blocks while this thread polls.
        let (mut stdin, stdout, stderr) =
            (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        let mut command = Command::new("git");
        command.args(CONFIGURATION.into_iter().flat_map(|setting| ["-c", setting])).args(arguments);
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command.env("GIT_DIR", self.directory.path()).current_dir(self.directory.path());
        command.env("GIT_TERMINAL_PROMPT", "0").env("GIT_NO_LAZY_FETCH", "1");
        command.stdin(Stdio::from(stdin)).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let mut child = command.spawn()?;
        let result = self.wait_for_exit(&mut child, [&stdout, &stderr]);
        if result.is_err() {
            child.kill().and_then(|()| child.wait()).ok();
        }
        if result? {
            return Ok(read_from_start(stdout)?);
        }
        let stderr = read_from_start(stderr)?;
        let stderr = String::from_utf8_lossy(&stderr);
        let lines =
            stderr.trim_start().lines().take_while(|line| !line.is_empty()).take(MAX_SHOWN_LINES);
        Err(GitFailure::Exited(
            Vec::from_iter(lines.map(|line| line.trim_start_matches("fatal: "))).join("\n"),
        ))
    }

    /// Returns whether `child` succeeded.
    fn wait_for_exit(&self, child: &mut Child, outputs: [&File; 2]) -> Result<bool, GitFailure> {
        loop {
            let status = child.try_wait()?;
            if measure_directory(&self.directory.path().join("objects")) > MAX_DOWNLOAD_BYTES {
                return Err(GitFailure::DownloadTooLarge);
            }
            if outputs
                .iter()
                .any(|file| file.metadata().is_ok_and(|metadata| metadata.len() > MAX_OUTPUT_BYTES))
            {
                return Err(GitFailure::OutputTooLarge);
            }
            match status {
                Some(status) => return Ok(status.success()),
                None if Instant::now() > self.deadline => return Err(GitFailure::TimedOut),
                None => std::thread::sleep(POLL_INTERVAL),
            }
        }
    }
}

fn read_from_start(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}

/// Returns the total size of the files below `path`. One that git has just renamed counts as empty.
fn measure_directory(path: &Path) -> u64 {
    let measure_entry = |entry: fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => measure_directory(&entry.path()),
        metadata => metadata.map_or(0, |metadata| metadata.len()),
    };
    fs::read_dir(path).into_iter().flatten().flatten().map(measure_entry).sum()
}
