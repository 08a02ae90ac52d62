//! `gatefold run`, with a shell script as each agent.

mod capabilities;
mod completion;
mod failures;
mod guards;
mod isolation;
mod limits;
mod model_client;
mod programs;
mod proposed_code;
mod server;
mod shards;
mod termination;
mod worktrees;
mod write_path;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::TestProject;

const NOTE: &str = r#"
each = "in/{name}.md"

[artifacts]
brief = { path = "in/{name}.md" }
note = { path = "out/{name}.md" }

[[phase]]
id = "write"
prompt = "Answer the brief."
reads = ["brief"]
writes = ["note"]

[[phase.gate]]
code = "TOO_SHORT"
check = "note.words >= 3"
message = "the note has {{ note.words }} words"
fix = "say more"
"#;

/// Does a `note` task well.
const VALID_WORK: &str = r#"echo one two three > "out/$name.md""#;

/// A project, and a directory outside it, `$OUT`, where its agents can write files for the test.
struct RunHarness {
    project: TestProject,
    out: TestProject,
}

impl RunHarness {
    fn new(project: TestProject) -> Self {
        Self { project, out: TestProject::empty() }
    }

    fn with_route(route: &str, names: &[&str]) -> Self {
        let project = TestProject::with_routes(&[("note", route)]);
        for name in names {
            project.write(&format!("in/{name}.md"), format!("About {name}.\n"));
        }
        Self::new(project)
    }

    fn with_notes(names: &[&str]) -> Self {
        Self::with_route(NOTE, names)
    }

    /// Replaces the default agent. Its script has the subject in `$name`, the phase in `$phase` and
    /// the attempt's number in `$n`. Its stdin is saved for [`Self::read_brief`].
    fn set_agent(&self, script: &str, keys: &str) -> &Self {
        let prelude = r#"phase=${GATEFOLD_TASK##*/}; name=${GATEFOLD_TASK%/*}; name=${name#*/}
            echo >> "$OUT/$name.$phase.count"; n=$(($(wc -l < "$OUT/$name.$phase.count")))
            cat > "$OUT/$name.$phase.$n""#;
        let command = toml::Value::from(vec!["sh", "-c", &format!("{prelude}\n{script}"), "agent"]);
        let (out, gatefold) = (self.out.root().display(), env!("CARGO_BIN_EXE_gatefold"));
        let config = self.project.read("gatefold.toml");
        let settings = config.split("[agents.").next().unwrap();
        let set = format!(
            "set = {{ OUT = '{out}', GATEFOLD = '{gatefold}', PROJECT = '{}' }}",
            self.project.root().display()
        );
        self.project.write(
            "gatefold.toml",
            format!("{settings}[agents.default]\ncommand = {command}\n{set}\n{keys}\n"),
        );
        self
    }

    /// Returns what the agent was sent. `a.write.2` is the second attempt at `note/a/write`.
    fn read_brief(&self, name: &str) -> String {
        self.out.read(name)
    }

    /// Returns stderr, stdout and the exit status, with times and record names redacted.
    fn capture_output(&self, line: &str) -> String {
        let run = self.project.run(line);
        let shown = format!("{}---\n{}[exit {}]", run.stderr, run.stdout, run.status);
        let replace = |text: &str, pattern: &str, with: &str| {
            regex::Regex::new(pattern).unwrap().replace_all(text, with).into_owned()
        };
        let shown = replace(&shown, "--card [0-9a-f]{12}", "--card [card]");
        let shown = replace(&shown, r"(?m)^AGENT_UNCONFINED.*Landlock.*\n.*\n", "");
        replace(&replace(&shown, r"runs/\S+", "runs/[run]"), r"(\d+m )?\d+(\.\d)?s\b", "[time]")
    }
}

fn list_ids(tasks: &Value) -> Vec<&str> {
    tasks.as_array().unwrap().iter().map(|task| task["id"].as_str().unwrap()).collect()
}

/// The codes of a report's errors.
fn list_error_codes(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .filter(|finding| finding["severity"] == "error")
        .map(|finding| finding["code"].as_str().unwrap())
        .collect()
}

fn parse_json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn list_files_containing(directory: &Path, text: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let transaction = |path: PathBuf| match path.is_dir() {
        true => list_files_containing(&path, text),
        false => Vec::from_iter(
            String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains(text).then_some(path),
        ),
    };
    entries.flat_map(transaction).collect()
}
