//! `simulate`, `test` and `diff`.

mod diff;
mod mutate;
mod packs;
mod scenarios;
mod simulate;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::post::{BRIEF, TEXT};
use crate::support::TestProject;

const PLAY: &str = r#"
[answers]
"post/approve" = "yes"

[outputs]
"posts/{name}/review.json" = { verdict = "pass" }
"#;

/// The `post` project, with a sample of its own and these scenarios.
fn create_project_with_scenarios(scenarios: &str) -> TestProject {
    let project = TestProject::from_sample("post");
    let sample = |path: &str| format!("gatefold/tests/sample/{path}");
    project.write(&sample(BRIEF), "Why do bees dance?");
    project.write(&sample("gatefold.toml"), "[settings]\nmin_words = 5\n");
    project.write(&sample("simulation/play.toml"), PLAY);
    project.write(&sample("simulation/outputs/posts/bees/draft.md"), TEXT);
    project.write("gatefold/tests/post.toml", format!("subject = \"post/bees\"\n{scenarios}"));
    project
}

/// Every file below a directory, to show that none was written.
fn read_all_files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| match path.is_dir() {
        true => read_all_files(&path),
        false => BTreeMap::from([(path.clone(), std::fs::read(path).unwrap())]),
    };
    paths.flat_map(below).collect()
}
