//! Writing, checking and extending rule sets.

mod check;
mod debugging;
mod eval;
mod graph;
mod help;
mod lint;
pub mod manual;
mod new;
mod overlay_edits;
mod overlays;
mod pack_locks;
mod state_space;
#[cfg(unix)]
mod tutorial;
mod types;
mod upgrade;

use crate::support::TestProject;

/// Asserts the exit status of `check`, and returns a line for each location and one for its fix.
#[track_caller]
fn format_check_findings(project: &TestProject, status: i32) -> String {
    let answer = project.run_json("check", status);
    let show = |finding: &serde_json::Value| {
        let text = |key: &str| finding[key].as_str().unwrap();
        let file = text("path").trim_start_matches("gatefold/");
        let (severity, line) = (text("severity"), &finding["line"]);
        format!("{severity} {file}:{line}: {}\n  {}\n", text("message"), text("fix"))
    };
    answer["findings"].as_array().unwrap().iter().map(show).collect()
}

#[track_caller]
fn format_check_errors(project: &TestProject) -> String {
    format_check_findings(project, 2)
}

/// A project whose one gate is `check`, on `doc.md` and the list `notes`.
fn create_gate_project(check: &str) -> TestProject {
    let route = format!(
        "evidence = 'files'\n[artifacts]\ndoc.path = 'doc.md'\nnotes = {{ path = 'notes/*.md', optional = true }}\n\
         [[phase]]\nid = 'write'\nreads = ['notes']\nwrites = ['doc']\n[[phase.gate]]\ncode = 'GATE'\ncheck = '''\n{check}'''\n"
    );
    let project = TestProject::with_routes(&[("r", &route)]);
    project.write("doc.md", "One.\nA TODO.\n");
    project
}

const POST: &str = "gatefold/routes/post.toml";

/// The `post` sample, with these replacements in its route.
fn create_edited_post(edits: &[(&str, &str)]) -> TestProject {
    let project = TestProject::from_sample("post");
    for (old, new) in edits {
        project.replace(POST, old, new);
    }
    project
}
