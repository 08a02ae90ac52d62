//! "Done" and `verify --base` through merges, rebases, edits and shortcuts.

mod amend;
mod approvers;
mod gitignore;
mod histories;
mod local_state;
mod merges;
mod names;
mod orphans;
mod replay;
mod selectors;
mod stale_content;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::post;
use crate::support::{TestProject, list_codes};

const VERIFY: &str = "verify --base main";
const SIGNERS: &str = "gatefold/allowed_signers";

/// An SSH key for each of several people, outside the project.
struct Keys {
    directory: TestProject,
    /// In the format of `allowed_signers`.
    listing: String,
}

impl Keys {
    fn generate(names: &[&str]) -> Self {
        let (directory, mut listing) = (TestProject::empty(), String::new());
        for name in names {
            let mut keygen = Command::new("ssh-keygen");
            keygen
                .args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f"])
                .arg(directory.path(name));
            assert!(keygen.status().unwrap().success());
            listing += &format!("{name} {}", directory.read(&format!("{name}.pub")));
        }
        Self { directory, listing }
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path(name)
    }

    /// Returns the options that run a command as `name`, with their key.
    fn format_options(&self, name: &str) -> String {
        format!("--as {name} --key '{}'", self.get_path(name).display())
    }
}

fn hash_text(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

impl TestProject {
    /// Commits the project as `main`, and continues on the branch `work`.
    fn start_branch(&self) -> &Self {
        self.commit_all().run_git("switch --create work")
    }

    /// Commits, and returns the codes of the errors that `verify --base main` reports.
    fn list_branch_errors(&self) -> Vec<String> {
        let output = self.commit_all().run(&format!("{VERIFY} --json"));
        let mut answer: Value = serde_json::from_str(&output.stdout).unwrap();
        answer["findings"].as_array_mut().unwrap().retain(|finding| finding["severity"] == "error");
        assert_eq!(output.status != 0, !list_codes(&answer).is_empty(), "{answer}");
        list_codes(&answer).into_iter().map(String::from).collect()
    }

    #[track_caller]
    fn finish_post(&self, name: &str, text: &str) -> &Self {
        self.complete_draft(name, text).complete_review(name, "pass").publish_post(name)
    }

    /// Runs the first command in the finding's fix.
    #[track_caller]
    fn follow_fix(&self, finding: &Value) -> &Self {
        let mut commands = finding["fix"].as_str().unwrap().split('`').skip(1).step_by(2);
        let command =
            commands.find(|text| text.starts_with("git") || text.starts_with("gatefold ")).unwrap();
        match command.strip_prefix("git ") {
            Some(_) => assert!(
                Command::new("sh")
                    .args(["-c", command])
                    .current_dir(self.root())
                    .output()
                    .unwrap()
                    .status
                    .success()
            ),
            None => _ = self.run_ok(command),
        }
        self
    }

    /// Edits a ledger's events and recomputes its hash chain, as a worker with a shell can.
    fn forge_ledger(&self, path: &str, edit: impl FnOnce(&mut Vec<Value>)) -> &Self {
        let text = std::fs::read_to_string(self.path(path)).unwrap_or_default();
        let original: Vec<Value> =
            text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let mut events = original.clone();
        edit(&mut events);
        let kept_count = original.iter().zip(&events).take_while(|(old, new)| old == new).count();
        let mut forged: String = text.split_inclusive('\n').take(kept_count).collect();
        let mut prev =
            kept_count.checked_sub(1).map_or(Value::Null, |index| events[index]["hash"].clone());
        for mut event in events.into_iter().skip(kept_count) {
            event["prev"] = prev;
            event.as_object_mut().unwrap().shift_remove("hash");
            let body = event.to_string();
            let body = body.strip_suffix('}').unwrap();
            prev = hash_text(body).into();
            forged += &format!("{body},\"hash\":{prev}}}\n");
        }
        self.write(path, forged)
    }
}

/// The post sample, in which publishing appends each draft to one book.
fn create_book_project() -> TestProject {
    let project = post::create_fresh();
    project
        .replace(post::ROUTE, "site/{name}.md\",", "book.md\", optional = true,")
        .replace(
            post::ROUTE,
            "reads = [\"draft\"]\nwrites",
            "reads = [\"draft\", \"page\"]\nwrites",
        )
        .replace(post::ROUTE, "page, draft.text", "page, page.text + draft.text")
        .write("posts/wasps/brief.md", "Wasps.");
    project
}
