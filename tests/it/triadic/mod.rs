//! The `triadic` pack, on session directories as people and other tools leave them.

mod directories;
mod language;
mod lifecycle;
mod priorities;
mod scores;
mod skips;
mod submissions;
mod templates;
mod typed;

use serde_json::Value;

use crate::support::TestProject;

const NAME: &str = "2026-05-18_1030-远程办公";
const STATE: &str = "session-state.md";

const PENDING: &str = "# Session State

## Identity
- Mode: full
- Template: 博客文章
- Blend: none
- Public publishing: no

## Active Modules
- Style clone: off
- SEO: off
- Long-form: off
- Multi-modal iteration: none

## Phase Status
- Phase 0 memory read: pending
- Phase 0.5 style clone: pending
- Phase 1 intent lock: pending
- Phase 1.5 research: pending
- Phase 1.6 SEO: pending
- Phase 2 rules: pending
- Phase 3 drafts: pending
- Phase 4 reader review: pending
- Phase 5 user review: pending
- Phase 5.5 evolution: pending

## Decision Log
";

const REPORT: &str = "- 版本差异：一版讲经历，二版讲数据。\n- 字数：偏短。\n- 未满足的约束：无\n";

/// Scores of 82 and 75.
const REVIEW: &str = "| 维度 | 权重 | 初稿-v1.md | 初稿-v2.md |
|---|---|---|---|
| 吸引力 | 15 | 12 | 11 |
| 受众契合度 | 20 | 15 | 14 |
| 信息价值 | 15 | 12 | 11 |
| 清晰度 | 10 | 8 | 8 |
| 目标达成 | 15 | 11 | 10 |
| 真实感 | 25 | 24 | 21 |
| 总分 | 100 | 82 | 75 |

选第一版，电梯那句很真。
";

/// Plain files, each with the phase that writes it.
pub const FILES: [(&str, &str, &str); 11] = [
    ("intent", "需求分析.md", "# 需求分析\n\n写一篇关于远程办公的博客。\n"),
    ("research", "联网调研.md", "# 调研\n\n三份报告都说效率持平。\n"),
    ("rules", "写作规则.md", "# 规则\n\n- 口语化\n"),
    ("rules", "写作计划.md", "# 计划\n\n1. 开头\n2. 正文\n"),
    ("drafts", "初稿-v1.md", "在家上班三年，我最想念的居然是早上的电梯。\n"),
    ("drafts", "初稿-v2.md", "数据说效率没有变化，可是家里的猫不同意。\n"),
    ("drafts", "执行报告.md", REPORT),
    ("reader", "读者点评.md", REVIEW),
    ("user-review", "终稿.md", "在家上班三年，我最想念的是电梯。\n"),
    ("user-review", "用户反馈.md", ""),
    ("evolution", "进化建议.md", "- 禁用词：居然\n"),
];

#[derive(Clone, Debug)]
struct Session {
    files: Vec<(String, String)>,
}

impl Session {
    /// A session with good files for every phase before `phase`.
    fn before_phase(phase: &str) -> Self {
        let earlier = FILES.iter().take_while(|(writer, ..)| *writer != phase);
        let session = Self { files: Vec::new() }.with_file(STATE, PENDING);
        earlier.fold(session, |session, (_, name, text)| session.with_file(name, text))
    }

    fn with_file(self, name: &str, text: &str) -> Self {
        let mut session = self.without_file(name);
        session.files.push((name.into(), text.into()));
        session
    }

    fn without_file(mut self, name: &str) -> Self {
        self.files.retain(|(known, _)| known != name);
        self
    }

    fn edit_state(mut self, edit: impl Fn(&str) -> String) -> Self {
        let (_, text) = self.files.iter_mut().find(|(name, _)| name == STATE).unwrap();
        *text = edit(text);
        self
    }

    /// Sets the value of the line whose key starts with `key`.
    fn set_field(self, key: &str, value: &str) -> Self {
        self.edit_state(|text| {
            let line = text.lines().find(|line| line.starts_with(&format!("- {key}"))).unwrap();
            text.replacen(line, &format!("{}: {value}", line.split_once(':').unwrap().0), 1)
        })
    }

    fn append_log(self, entry: &str) -> Self {
        self.edit_state(|text| format!("{text}- {entry}\n"))
    }

    fn write_files(&self, workspace: &TestProject, directory: &str) {
        for (name, text) in &self.files {
            workspace.write(&format!("{directory}/{name}"), text);
        }
    }

    /// A project that holds this session alone.
    fn create_project(&self) -> TestProject {
        let project = create_workspace();
        self.write_files(&project, NAME);
        project.run_ok("init --pack triadic");
        project
    }
}

fn create_workspace() -> TestProject {
    let workspace = TestProject::empty();
    workspace.write("MEMORY.md", "# MEMORY\n\n## 全局偏好\n- 短句\n");
    workspace
}

fn format_task(phase: &str) -> String {
    format!("session/{NAME}/{phase}")
}

fn format_path(file: &str) -> String {
    format!("{NAME}/{file}")
}

/// Opens the task as `worker`, writes `files` of the session, and completes it with exit status `status`.
#[track_caller]
fn submit_files(
    project: &TestProject,
    phase: &str,
    worker: &str,
    files: &[(&str, &str)],
    status: i32,
) -> Value {
    let workspace = project.open_task(&format_task(phase), worker, &[]);
    for (name, text) in files {
        crate::support::write_file(&workspace.join(format_path(name)), text);
    }
    project.run_json(&format!("complete {} --as {worker}", format_task(phase)), status)
}

/// Each case is a session and its first unfinished phase, or `done`; then any codes that phase must show.
#[track_caller]
fn assert_next(cases: impl IntoIterator<Item = (Session, &'static str)>) {
    let (workspace, cases) = (create_workspace(), Vec::from_iter(cases));
    for (index, (session, _)) in cases.iter().enumerate() {
        session.write_files(&workspace, &format!("{NAME}{index}"));
    }
    let status = workspace.run_ok("status session --pack triadic");
    assert!(!status.to_string().contains("GATE_ERROR"), "{status:#}");
    let subjects = status["subjects"].as_array().unwrap();
    assert_eq!(subjects.len(), cases.len());
    for (subject, (session, expected)) in subjects.iter().zip(&cases) {
        let mut phases = subject["phases"].as_array().unwrap().iter();
        let open = phases.find(|phase| phase["state"] != "done" && phase["state"] != "skipped");
        let open = open.unwrap_or(&Value::Null);
        let mut expected = expected.split(' ');
        assert_eq!(open["id"].as_str().or(Some("done")), expected.next(), "{session:#?}\n{open:#}");
        let expected_codes = Vec::from_iter(expected);
        assert!(open["state"] != "blocked" || !expected_codes.is_empty(), "{session:#?}\n{open:#}");
        for code in expected_codes {
            assert!(crate::support::list_codes(open).contains(&code), "{session:#?}\n{open:#}");
        }
    }
}

/// A resolved setting of the project's one session, and the layer that won.
fn get_setting(project: &TestProject, key: &str) -> (Value, String) {
    let answer = project.run_ok(&format!("settings session/{NAME}"));
    let all = answer["reports"][0]["settings"].as_array().unwrap();
    let found = all.iter().find(|setting| setting["key"] == key).unwrap();
    (found["value"].clone(), found["layer"].as_str().unwrap().into())
}
