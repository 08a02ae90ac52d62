//! The `spec-kit` pack in a git repository, with real pytest and scripted workers.
//!
//! The ignored tests need `GATEFOLD_PYTHON_TOOLS`, the `bin` directory of a virtual environment with
//! pytest and ruff, or `GATEFOLD_SHARED`.

mod existing;
mod features;
mod histories;
mod workers;

use serde_json::Value;

use crate::support::{TestProject, get_repository_root};

/// Runs the script of its task and attempt, or else of its task. A review with none passes.
const WORKER: &str = r#"
directory="$WORK/$GATEFOLD_TASK"; mkdir -p "$directory"
echo >> "$directory/count"; n=$(($(wc -l < "$directory/count")))
cat > "$directory/brief.$n"
put() { mkdir -p "$(dirname "$1")"; printf '%b\n' "$2" > "$1"; }
for script in "$directory/$n.sh" "$directory/any.sh"; do
    if [ -f "$script" ]; then . "$script"; exit; fi
done
echo '{"verdict": "pass", "summary": "It does what the task asks."}'
"#;

struct Team {
    project: TestProject,
    /// The workers' scripts, and what they were sent.
    work: TestProject,
}

fn get_tool_path(name: &str) -> String {
    format!("{}/{name}", std::env::var("GATEFOLD_PYTHON_TOOLS").unwrap())
}

impl Team {
    /// A Python project with one tested function, committed on `main`.
    fn new(settings: &str, agent_keys: &str) -> Self {
        let (project, work) = (TestProject::empty(), TestProject::empty());
        project.run_git("init").run_ok("init --pack spec-kit");
        let command = toml::Value::from(vec!["sh", "-c", WORKER]);
        let config = format!(
            "[settings]\ntest_command = ['{}', '-q']\n{settings}\n[agents.default]\ncommand = {command}\nset = {{ WORK = '{}' }}\n{agent_keys}\n",
            get_tool_path("pytest"),
            work.root().display()
        );
        project
            .write("gatefold.toml", config)
            .write(".gitignore", "__pycache__/\n.pytest_cache/\n")
            .write("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = [\".\"]\n")
            .write("shop/price.py", "def add_tax(cents: int) -> int:\n    return cents * 110 // 100\n")
            .write(
                "tests/test_price.py",
                "from shop.price import add_tax\n\n\ndef test_tax() -> None:\n    assert add_tax(100) == 110\n",
            )
            .commit_all();
        Self { project, work }
    }

    /// Writes a feature with one story and these requirements, and approves its spec and plan.
    fn add_feature(&self, name: &str, requirements: &[&str], tasks: &str) {
        let items =
            requirements.iter().zip(1..).map(|(text, n)| format!("- **FR-00{n}**: {text}\n"));
        let spec = format!(
            "## User Scenarios & Testing\n\n### User Story 1 - Pay (Priority: P1)\n\nA customer pays.\n\n## Requirements\n\n{}\n## Success Criteria\n\nNo complaints.\n",
            String::from_iter(items)
        );
        let plan = get_repository_root().join("samples/spec-kit/specs/001-cards/plan.md");
        self.project
            .write(&format!("specs/{name}/spec.md"), spec)
            .write(&format!("specs/{name}/plan.md"), std::fs::read(plan).unwrap())
            .write(&format!("specs/{name}/tasks.md"), tasks);
        self.approve_feature(name);
    }

    fn approve_feature(&self, name: &str) {
        for phase in ["approve-spec", "approve-plan"] {
            self.decide(&format!("feature/{name}/{phase}"), "approve");
        }
    }

    fn decide(&self, task: &str, option: &str) {
        self.project.run_ok(&format!("decide {task} {option}"));
    }

    /// `attempt` is a number, or `any`. The script can call `put PATH TEXT`.
    fn set_script(&self, task: &str, attempt: &str, script: &str) -> &Self {
        self.work.write(&format!("task/{task}/{attempt}.sh"), script);
        self
    }

    fn read_brief(&self, task: &str, attempt: usize) -> String {
        self.work.read(&format!("task/{task}/brief.{attempt}"))
    }
}

fn list_completed(report: &Value) -> Vec<&str> {
    let ids = report["completed"].as_array().unwrap().iter();
    let mut ids = Vec::from_iter(ids.map(|task| task["id"].as_str().unwrap()));
    ids.sort_unstable();
    ids
}
