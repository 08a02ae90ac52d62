//! Seeded histories of honest work by a team that changes its mind. Each must end in a branch that verifies.

use crate::support::{TestProject, get_repository_root, list_failed_seeds};

/// `test_NAME` passes once a file in `src/` has the line `NAME`.
const TEST_RUNNER: &str = r#"status=0
{ echo '<testsuite>'
  for name in $(grep -rhos 'def test_\w*' tests | cut -c 10-); do
    grep -rqsx "$name" src && failure= || { failure='<failure/>'; status=1; }
    echo "<testcase classname='all' name='test_$name'>$failure</testcase>"
  done
  echo '</testsuite>'; } > "$1"
exit $status"#;
const FEATURES: [&str; 2] = ["a", "b"];
const STEP_COUNT: usize = 24;

struct History {
    project: TestProject,
    random: fastrand::Rng,
    is_test_first: bool,
    /// Makes each edit differ from all others.
    edit_count: usize,
}

impl History {
    fn new(seed: u64) -> Self {
        let (project, mut random) = (TestProject::empty(), fastrand::Rng::with_seed(seed));
        let is_test_first = random.bool();
        project.run_git("init").run_ok("init --pack spec-kit");
        let settings = format!(
            "[settings]\ntest_command = ['sh', 'test.sh', '{{report}}']\ntest_first = {is_test_first}\nheld_out_tests = false"
        );
        project
            .write("gatefold.toml", settings)
            .write("test.sh", TEST_RUNNER)
            .write("src/shared.py", "start\n");
        project.commit_all().run_git("switch --create work");
        for feature in FEATURES {
            for name in ["spec.md", "plan.md"] {
                let sample =
                    get_repository_root().join("samples/spec-kit/specs/001-cards").join(name);
                project.write(&format!("specs/{feature}/{name}"), std::fs::read(sample).unwrap());
            }
            let tasks = "- [ ] T1 [P] [US1] Extend src/shared.py (FR-001)\n- [ ] T2 [P] Extend src/shared.py\n";
            project.write(&format!("specs/{feature}/tasks.md"), tasks);
        }
        Self { project, random, is_test_first, edit_count: 0 }
    }

    fn append_line(&mut self, path: &str, line: &str) {
        self.edit_count += 1;
        let text = std::fs::read_to_string(self.project.path(path)).unwrap_or_default();
        self.project
            .write(path, format!("{text}{}\n", line.replace("{n}", &self.edit_count.to_string())));
    }

    /// Returns whether there was a task to do.
    fn do_task(&mut self, may_reject: bool) -> bool {
        let next = self.project.run_ok("next --all");
        let Some(task) = self.random.choice(next["tasks"].as_array().unwrap()) else {
            return false;
        };
        let id = task["id"].as_str().unwrap();
        let (subject, phase) = id.split_once('/').unwrap().1.rsplit_once('/').unwrap();
        let (name, project) = (subject.replace('/', "_"), &self.project);
        match (task["kind"].as_str().unwrap(), phase) {
            ("decision", _) => {
                _ = project
                    .run_ok(&format!("decide {id} {}", task["options"][0]["id"].as_str().unwrap()))
            }
            ("command", _) => _ = project.run_ok(&format!("advance {id}")),
            (_, "review") => {
                let verdict =
                    if may_reject && self.random.usize(..4) == 0 { "revise" } else { "pass" };
                let path = format!("specs/{}/review.json", subject.replace('/', "/evidence/"));
                project.complete_task(
                    id,
                    phase,
                    &[(&path, &format!(r#"{{"verdict": "{verdict}", "summary": "Read."}}"#))],
                );
            }
            _ => {
                project.open_task(id, phase, &[]);
                let test_path = format!("tests/test_{name}.py");
                if (phase == "tests" || !self.is_test_first) && !project.path(&test_path).exists() {
                    project.write(&test_path, format!("def test_{name}(): pass\n"));
                }
                match phase {
                    "tests" => self.append_line(&test_path, "# {n}"),
                    _ => self.append_line("src/shared.py", &format!("{name}\n# {{n}}")),
                }
                self.project.run_ok(&format!("complete {id} --as {phase}"));
            }
        }
        true
    }

    fn take_step(&mut self) {
        let feature = self.random.choice(FEATURES).unwrap();
        match self.random.usize(..16) {
            0 => _ = self.project.commit_all(),
            1 => self.append_line("src/shared.py", "# Edited by hand, {n}"),
            2 => {
                _ = self.project.replace(&format!("specs/{feature}/spec.md"), "MUST", "MUST really")
            }
            3 => self.append_line(
                &format!("specs/{feature}/tasks.md"),
                "- [ ] T10{n} Extend src/shared.py",
            ),
            4 => self.append_line(&format!("specs/{feature}/plan.md"), "\nA note, {n}."),
            _ => (0..2).for_each(|_| _ = self.do_task(true)),
        }
    }
}

fn run_history(seed: u64) {
    let mut history = History::new(seed);
    (0..STEP_COUNT).for_each(|_| history.take_step());
    assert!((0..200).any(|_| !history.do_task(false)), "the work never ends");
    assert_eq!(history.project.get_next(), "done");
    history.project.clone_repository("").run_ok("verify --base origin/main --require-changed");
}

#[test]
fn honest_branches_verify() {
    let seed_count =
        std::env::var("GATEFOLD_CODE_HISTORIES").map_or(2, |count| count.parse().unwrap());
    assert_eq!(list_failed_seeds(0..seed_count, run_history), [] as [u64; 0]);
}
