//! Honest people at work in one checkout. They do what `next` and the printed fixes say.

use std::collections::BTreeSet;

use gatefold::engine::{Answer, NextQuery, Options, ProjectPath, TaskKind};
use gatefold::verify::Branch;
use gatefold::{Actor, Finding, Project};

use super::model::Model;
use crate::support::TestProject;
use crate::verification::{Keys, SIGNERS};

pub const PEOPLE: [&str; 4] = ["ann", "bob", "cy", "di"];
pub const ROUTE: &str = "gatefold/routes/post.toml";

#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub is_signed: bool,
    /// The approval needs two of three people.
    pub has_quorum: bool,
    /// Publishing also appends to a file that all subjects share.
    pub has_book: bool,
}

impl Mode {
    pub fn create_project(self, keys: &Keys, names: &[&str]) -> TestProject {
        let select = |is_on: bool, text: &'static str| if is_on { text } else { "" };
        let route = format!(
            r#"each = "posts/{{name}}/brief.md"
settings.min_words = 5
[artifacts]
brief = {{ path = "posts/{{name}}/brief.md" }}
draft = {{ path = "posts/{{name}}/draft.md", editable = true }}
review = {{ path = "posts/{{name}}/review.json" }}
page = {{ path = "site/{{name}}.md", formal = true }}
{book_artifact}
[[phase]]
id = "draft"
reads = ["brief"]
writes = ["draft"]
gate = [{{ code = "TOO_SHORT", check = "draft.words >= settings.min_words" }}]
[[phase]]
id = "review"
who = "person"
reads = ["draft"]
writes = ["review"]
independent_of = ["draft"]
gate = [{{ code = "REJECTED", check = 'review.data.verdict == "pass"', back_to = "draft" }}]
[[phase]]
id = "approve"
reads = ["draft"]
ask = "Publish?"
options = [{{ id = "yes" }}, {{ id = "no", back_to = "draft" }}]
{quorum}
[[phase]]
id = "publish"
reads = ["draft"{book}]
writes = ["page"{book}]
run = 'write(page, draft.text);{append}'
seal = true
"#,
            book_artifact = select(
                self.has_book,
                r#"book = { path = "book.md", formal = true, optional = true }"#
            ),
            book = select(self.has_book, r#", "book""#),
            append = select(self.has_book, " write(book, book.text + draft.text);"),
            quorum = select(self.has_quorum, "approvers = ['bob', 'cy', 'di']\nquorum = 2"),
        );
        let project = TestProject::with_routes(&[("post", &route)]);
        names.iter().for_each(|name| _ = project.write(&format!("posts/{name}/brief.md"), *name));
        if self.is_signed {
            project.write(SIGNERS, &keys.listing);
        }
        project
    }
}

pub struct Team<'a> {
    pub checkout: &'a TestProject,
    pub keys: &'a Keys,
    pub mode: Mode,
    pub model: &'a mut Model,
}

impl Team<'_> {
    pub fn open_project(&self) -> Project {
        Project::open(&Options::at(self.checkout.root())).unwrap()
    }

    pub fn get_person(&self, name: &str) -> Actor {
        Actor { key: Some(self.keys.get_path(name)), ..Actor::person(name) }
    }

    pub fn read_draft(&self, name: &str) -> String {
        self.checkout.read(&format!("posts/{name}/draft.md"))
    }

    pub fn submit_file(&self, task: &str, path: &str, text: &str, worker: &str) {
        let files = vec![(ProjectPath::new(path).unwrap(), Some(text.as_bytes().to_vec().into()))];
        self.open_project().complete_from_files(task, files, &self.get_person(worker)).unwrap();
    }

    pub fn answer_decision(&self, task: &str, option: &str, person: &str) {
        let answer = Answer { option: option.into(), ..Answer::default() };
        self.open_project().decide(task, &answer, &self.get_person(person)).unwrap();
    }

    /// Does the subject's next task, and returns false if it has none. A judge rejects if `rejects`.
    pub fn do_next_task(&mut self, name: &str, rejects: bool) -> bool {
        let query = NextQuery { only: Some(format!("post/{name}")), ..NextQuery::default() };
        let Some(task) = self.open_project().next(&query).unwrap().task else { return false };
        match (task.kind, task.phase.as_str()) {
            (TaskKind::Work, "draft") => {
                let text = self.model.create_text();
                self.submit_file(&task.id, &task.expected_outputs[0], &text, "ann");
            }
            (TaskKind::Work, _) => {
                let verdict = serde_json::json!({ "verdict": if rejects { "revise" } else { "pass" }, "on": self.read_draft(name) });
                self.submit_file(&task.id, &task.expected_outputs[0], &verdict.to_string(), "bob");
            }
            (TaskKind::Decision, "approve") if rejects => {
                self.answer_decision(&task.id, "no", "di")
            }
            (TaskKind::Decision, "approve") => {
                let has_vote = task.findings.iter().any(|finding| {
                    finding.code == "APPROVAL_PENDING" && finding.message.ends_with("bob")
                });
                self.answer_decision(&task.id, "yes", if has_vote { "cy" } else { "bob" });
                if has_vote || !self.mode.has_quorum {
                    self.model.approve(&self.read_draft(name));
                }
            }
            (TaskKind::Decision, _) => self.answer_decision(&task.id, "retry", "di"),
            _ => _ = self.open_project().advance_task(&task.id, &self.get_person("ann")).unwrap(),
        }
        true
    }

    pub fn finish_subject(&mut self, name: &str) {
        assert!((0..12).any(|_| !self.do_next_task(name, false)), "`{name}` never finishes");
    }

    /// Returns the errors of `verify`, with `--base` if `base` is given.
    pub fn list_errors(&self, base: Option<&str>) -> Vec<Finding> {
        let verification = match base {
            Some(base) => Branch::open(&Options::at(self.checkout.root()), base).unwrap().verify(),
            None => self.open_project().verify(),
        };
        let mut verification = verification.unwrap();
        verification.findings.retain(Finding::is_error);
        assert_eq!(verification.ok, verification.findings.is_empty());
        verification.findings
    }

    /// Follows the first error's fix until there is none. Text is removed before more is added.
    pub fn follow_fixes(&mut self, base: Option<&str>) {
        let mut followed = Vec::new();
        while let Some(error) = self
            .list_errors(base)
            .into_iter()
            .min_by_key(|error| !error.fix.starts_with("remove what"))
        {
            assert!(followed.len() < 16, "the fixes lead nowhere: {followed:#?}");
            self.follow_fix(&error);
            base.inspect(|_| _ = self.checkout.commit_all());
            followed.push(error);
        }
    }

    /// Tries the fix's alternatives in order.
    fn follow_fix(&mut self, error: &Finding) {
        let (checkout, fix) = (self.checkout, &error.fix);
        let name =
            error.task.as_deref().and_then(|task| task.split('/').nth(1)).unwrap_or_default();
        let quoted = Vec::from_iter(fix.split('`').skip(1).step_by(2));
        let options = self.keys.format_options("di");
        let try_command = |verb: &str| {
            let mut lines =
                quoted.iter().filter(|text| text.starts_with(&format!("gatefold {verb}")));
            lines.any(|line| checkout.run(&format!("{line} {options}")).status == 0)
        };
        if fix.starts_with("move it away") {
            std::fs::remove_file(checkout.path(error.path.as_deref().unwrap())).unwrap();
        } else if let Some(line) = fix.strip_prefix("delete line ") {
            let line: usize = line.split(' ').next().unwrap().parse().unwrap();
            checkout.write(
                quoted[0],
                checkout.read(quoted[0]).split_inclusive('\n').take(line - 1).collect::<String>(),
            );
        } else if try_command("restore") {
        } else if let Some(line) = quoted.iter().find(|text| text.starts_with("git ")) {
            let mut shell = std::process::Command::new("sh");
            assert!(
                shell
                    .args(["-c", line])
                    .current_dir(checkout.root())
                    .output()
                    .unwrap()
                    .status
                    .success(),
                "{error:#?}"
            );
            try_command("repair");
        } else if fix.contains("remove what ") {
            let added = [self.read_draft(name), checkout.read(&format!("site/{name}.md"))];
            checkout.write(
                "book.md",
                checkout.read("book.md").replace(&added[0], "").replace(&added[1], ""),
            );
            try_command("adopt");
            try_command("reopen");
            self.finish_subject(name);
        } else if fix.starts_with("remove the second copy") {
            let (book, mut seen) = (checkout.read("book.md"), BTreeSet::new());
            checkout.write(
                "book.md",
                String::from_iter(book.split_inclusive('\n').filter(|line| seen.insert(*line))),
            );
            try_command("adopt");
        } else if !(try_command("repair")
            || (error.code == "FORMAL_FILE_CHANGED" && try_command("adopt")))
        {
            try_command("reopen");
            self.finish_subject(name);
        }
    }
}
