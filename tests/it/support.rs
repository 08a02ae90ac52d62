//! A temporary project, and the real binary run in it with a cleared environment.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub struct TestProject {
    directory: tempfile::TempDir,
}

pub struct CommandOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn copy_directory(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            copy_directory(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::write(to.join(entry.file_name()), fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}

pub fn write_file(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// The codes of an answer's `findings`.
pub fn list_codes(answer: &Value) -> Vec<&str> {
    answer["findings"].as_array().unwrap().iter().map(|f| f["code"].as_str().unwrap()).collect()
}

impl TestProject {
    pub fn empty() -> Self {
        Self { directory: tempfile::tempdir().unwrap() }
    }

    #[cfg(target_os = "linux")]
    pub fn empty_in(parent: &Path) -> Self {
        Self { directory: tempfile::Builder::new().prefix("test").tempdir_in(parent).unwrap() }
    }

    /// Whether the process whose id is in `file` has ended. A zombie has.
    #[cfg(target_os = "linux")]
    pub fn has_process_ended(&self, file: &str) -> bool {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.read(file).trim()));
        stat.map_or(true, |stat| stat.contains(") Z "))
    }

    pub fn copy_of(directory: &Path) -> Self {
        let temporary = Self::empty();
        copy_directory(directory, temporary.root());
        temporary
    }

    /// A copy of a directory in `samples/`.
    pub fn from_sample(name: &str) -> Self {
        Self::copy_of(&get_repository_root().join("samples").join(name))
    }

    /// A project with these routes, each as its id and its TOML.
    pub fn with_routes(routes: &[(&str, &str)]) -> Self {
        let temporary = Self::empty();
        temporary.write("gatefold.toml", "");
        for (id, text) in routes {
            temporary.write(&format!("gatefold/routes/{id}.toml"), text);
        }
        temporary
    }

    pub fn root(&self) -> &Path {
        self.directory.path()
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        write_file(&self.path(path), content);
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Replaces text that must be there.
    pub fn replace(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "{path} lacks {old:?}:\n{text}");
        self.write(path, text.replace(old, new))
    }

    /// `line` is split as a shell would. The worker is `ann`, unless it says `--as`.
    pub fn create_command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gatefold"));
        command.args(shlex::split(line.strip_prefix("gatefold ").unwrap_or(line)).unwrap());
        command.current_dir(self.root()).env_clear().env("GATEFOLD_AS", "ann");
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
    }

    pub fn run(&self, line: &str) -> CommandOutput {
        let output = self.create_command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().unwrap();
        CommandOutput { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The JSON answer of a command that must exit with `status`.
    #[track_caller]
    pub fn run_json(&self, line: &str, status: i32) -> Value {
        let run = self.run(&format!("{line} --json"));
        assert_eq!((run.status, run.stderr.as_str()), (status, ""), "{line}: {}", run.stdout);
        serde_json::from_str(&run.stdout).unwrap()
    }

    #[track_caller]
    pub fn run_ok(&self, line: &str) -> Value {
        self.run_json(line, 0)
    }

    /// The finding with `code`, from a command that must be refused.
    #[track_caller]
    pub fn run_refused(&self, line: &str, code: &str) -> Value {
        let answer = self.run_json(line, 1);
        let position = list_codes(&answer).iter().position(|found| *found == code);
        answer["findings"][position.unwrap_or_else(|| panic!("{line}: no {code} in {answer}"))]
            .clone()
    }

    /// Returns stdout, stderr and the exit status, for a snapshot.
    pub fn capture_output(&self, line: &str) -> String {
        let CommandOutput { status, stdout, stderr } = self.run(line);
        let shown = format!("{stdout}{stderr}[exit {status}]");
        let shown = regex::regex!("--card [0-9a-f]{12}").replace_all(&shown, "--card [card]");
        shown.replace(&*self.root().canonicalize().unwrap().to_string_lossy(), "[project]")
    }

    /// The next task's id, or the overall state where there is none.
    pub fn get_next(&self) -> String {
        let next: Value = serde_json::from_str(&self.run("next --json").stdout).unwrap();
        let answer = next["task"]["id"].as_str().or(next["state"].as_str());
        answer.unwrap_or_else(|| panic!("{next}")).into()
    }

    /// A subject's phase states, as `done ready waiting`.
    #[track_caller]
    pub fn get_states(&self, subject: &str) -> String {
        let status = self.run_ok(&format!("status '{subject}'"));
        let phases = status["subjects"][0]["phases"].as_array().unwrap();
        phases.iter().map(|phase| phase["state"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    /// Opens a task, writes `files` in its workspace, and returns the workspace.
    #[track_caller]
    pub fn open_task(&self, task: &str, worker: &str, files: &[(&str, &str)]) -> PathBuf {
        let opened = self.run_ok(&format!("open '{task}' --as {worker}"));
        let workspace = PathBuf::from(opened["workspace"].as_str().unwrap());
        files.iter().for_each(|(path, text)| write_file(&workspace.join(path), text));
        workspace
    }

    /// Opens and completes a task.
    #[track_caller]
    pub fn complete_task(&self, task: &str, worker: &str, files: &[(&str, &str)]) -> Value {
        self.open_task(task, worker, files);
        self.run_ok(&format!("complete '{task}' --as {worker}"))
    }
}

pub fn list_pack_names() -> Vec<String> {
    let packs = TestProject::empty().run_ok("packs");
    packs["packs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pack| pack["name"].as_str().unwrap().into())
        .collect()
}

/// Returns the paths of the files below `root`, relative to it and with `/`, in no order.
pub fn list_files(root: &Path) -> Vec<String> {
    let entries =
        ignore::WalkBuilder::new(root).standard_filters(false).build().map(Result::unwrap);
    let files = entries.filter(|entry| entry.path().is_file());
    files
        .map(|file| file.path().strip_prefix(root).unwrap().to_str().unwrap().replace('\\', "/"))
        .collect()
}

/// Polls `condition`, and fails the test after a minute.
#[cfg(unix)]
#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
    while !condition() {
        assert!(std::time::Instant::now() < deadline, "the condition was not met in time");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

/// Returns the seeds for which `run` panics. A rayon worker would start other seeds on its own stack
/// while it waits for the engine's pool, so this uses plain threads.
pub fn list_failed_seeds(
    seeds: std::ops::Range<u64>,
    run: impl Fn(u64) + Sync + std::panic::RefUnwindSafe,
) -> Vec<u64> {
    let (seeds, failed) = (std::sync::Mutex::new(seeds), std::sync::Mutex::new(Vec::new()));
    let run_seeds = || {
        for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
            if std::panic::catch_unwind(|| run(seed)).is_err() {
                failed.lock().unwrap().push(seed);
            }
        }
    };
    let thread_count = std::thread::available_parallelism().unwrap().get() * 2;
    std::thread::scope(|scope| (0..thread_count).for_each(|_| _ = scope.spawn(run_seeds)));
    failed.into_inner().unwrap()
}
