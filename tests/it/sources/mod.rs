//! Rule sources, with real git repositories on local paths.

mod adding;
mod fetching;
mod locks;
mod migration;
mod scenarios;
mod upgrading;

use crate::support::TestProject;

const ROUTE_PATH: &str = "routes/memo.toml";
const ROUTE_COPY: &str = "gatefold/routes/memo.toml";
const ROUTE: &str = r#"title = "Memo"
evidence = "files"

[settings]
min_words = 2

[artifacts]
text = { path = "memo.md" }

[[phase]]
id = "write"
prompt = "Write the memo."
writes = ["text"]

[[phase.gate]]
code = "TOO_SHORT"
check = "text.words >= settings.min_words"
fix = "say more"
"#;

const OVERLAY_COPY: &str = "gatefold/overlays/policy.toml";
const OVERLAY: &str = r#"extends = "memo"

[settings]
min_words = 3

[locks]
min_words = "at-least"

[[add_gate.write]]
code = "NO_SECRET"
locked = true
check = "policy::find_secrets(text)"
fix = "remove it"
"#;
const MODULE: &str = "fn find_secrets(text) { text.find(\"secret\") }\n\nfn get_version() { 1 }\n";

/// Returns a repository with one commit of `files`, tagged `v1`.
fn create_repository(files: &[(&str, &str)]) -> TestProject {
    let repository = TestProject::empty();
    for (path, text) in files {
        repository.write(path, text);
    }
    repository.commit_all().run_git("tag v1");
    repository
}

fn get_location(directory: &TestProject) -> String {
    directory.root().display().to_string().replace('\\', "/")
}

/// Returns a project with no rules.
fn create_empty_project() -> TestProject {
    TestProject::with_routes(&[])
}

/// A project whose sources are `workflow`, with a route, and `company`, with a locked overlay.
struct Fixture {
    workflow: TestProject,
    company: TestProject,
    project: TestProject,
}

impl Fixture {
    fn new() -> Self {
        let workflow = create_repository(&[(ROUTE_PATH, ROUTE)]);
        let company =
            create_repository(&[("overlays/policy.toml", OVERLAY), ("rules/policy.rhai", MODULE)]);
        let project = create_empty_project();
        project.write("memo.md", "Lunch is at noon.\n");
        project.run_ok(&format!("add '{}' --name workflow", get_location(&workflow)));
        project.run_ok(&format!("add '{}@v1' --name company", get_location(&company)));
        Self { workflow, company, project }
    }

    /// Replaces the temporary paths and the commit ids.
    fn capture_output(&self, line: &str) -> String {
        let output = self.project.capture_output(line);
        let output = output
            .replace(&get_location(&self.workflow), "[workflow]")
            .replace(&get_location(&self.company), "[company]");
        regex::regex!(r"\b[0-9a-f]{12}\b").replace_all(&output, "[commit]").into()
    }
}

/// Runs the first command that the fix of `finding` names.
#[track_caller]
fn follow_fix(project: &TestProject, finding: &serde_json::Value) {
    let mut quoted = finding["fix"].as_str().unwrap().split('`');
    project.run_ok(quoted.find(|text| text.starts_with("gatefold ")).unwrap());
}
