//! A scratch project.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

/// `GATEFOLD_BINARY` names another build to measure.
pub static GATEFOLD: LazyLock<String> = LazyLock::new(|| {
    std::env::var("GATEFOLD_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_gatefold").into())
});

#[derive(PartialEq)]
pub enum Ledgers {
    Committed,
    /// So that a peer has fewer files to look at than gatefold.
    Ignored,
}

pub struct ScratchProject(tempfile::TempDir);

impl ScratchProject {
    /// Beside the build, since a system's own temporary directory may be in memory.
    pub fn new() -> Self {
        let mut directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        if std::env::var_os("GATEFOLD_KEEP").is_some() {
            directory.disable_cleanup(true);
            eprintln!("keeping {}", directory.path().display());
        }
        Self(directory)
    }

    pub fn with_route(route: &str) -> Self {
        let directory = Self::new();
        directory.write("gatefold.toml", "").write("gatefold/routes/doc.toml", route);
        directory
    }

    pub fn from_sample(name: &str) -> Self {
        Self::copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("samples").join(name))
    }

    pub fn copy_of(source: &Path) -> Self {
        let directory = Self::new();
        for file in ignore::WalkBuilder::new(source).standard_filters(false).build() {
            let path = file.unwrap().into_path();
            if path.is_file() {
                directory.write(path.strip_prefix(source).unwrap(), fs::read(&path).unwrap());
            }
        }
        directory
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn create_command(&self, argv: &[impl AsRef<str>]) -> Command {
        let mut command = Command::new(argv[0].as_ref());
        command.args(argv[1..].iter().map(AsRef::as_ref)).current_dir(self.0.path());
        command.env("OPENSPEC_TELEMETRY", "0").env("GATEFOLD_AS", "bench");
        command
    }

    /// The output of a command that must succeed.
    pub fn run(&self, argv: &[&str]) -> String {
        let output = self.create_command(argv).output().unwrap();
        assert!(output.status.success(), "{argv:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn run_gatefold(&self, line: &str) -> String {
        self.run(&[&[GATEFOLD.as_str()], line.split(' ').collect::<Vec<_>>().as_slice()].concat())
    }

    /// Returns the committed paths.
    pub fn commit(&self, ledgers: Ledgers) -> Vec<String> {
        let ignored = if ledgers == Ledgers::Ignored { "/.gatefold\n" } else { "" };
        self.write(".gitignore", format!("{ignored}/*.ninja\n/.ninja_*\n"));
        // Git rereads any file that is as new as its index.
        std::thread::sleep(Duration::from_millis(1100));
        self.run(&["git", "init", "--quiet"]);
        self.run(&["git", "add", "."]);
        let who = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"];
        self.run(&[&["git", "-c", "gc.auto=0"], &who[..], &["commit", "-qm", "inputs"]].concat());
        self.run(&["git", "ls-files"]).lines().map(String::from).collect()
    }

    pub fn drop_cache(&self) {
        fs::remove_dir_all(self.path(".gatefold/local/cache")).ok();
    }
}
