//! A minimal worker: it creates a project, takes the next task, and submits work until the gates
//! pass.

use gatefold::engine::{NextQuery, Options, init};
use gatefold::{Actor, Error, Project};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let directory = tempfile::tempdir()?;
    init(directory.path(), None)?;
    let project =
        Project::open(&Options { project: Some(directory.path().into()), ..Options::default() })?;
    let writer = Actor::agent("writer");
    project.start("note", "tides", &writer)?;
    std::fs::write(
        directory.path().join("notes/tides/brief.md"),
        "Why are there two tides a day?",
    )?;

    while let Some(task) = project.next(&NextQuery::default())?.task {
        let opened = project.open_task(Some(&task.id), None, false, &writer)?;
        for sentences in [1, 10] {
            let draft = "The moon pulls the sea into two bulges. ".repeat(sentences);
            std::fs::write(opened.workspace.join(&task.expected_outputs[0]), draft)?;
            match project.complete(&task.id, None, &writer) {
                Ok(done) => println!("{} wrote {}", done.id, done.written.join(", ")),
                Err(Error::Refused(findings)) => println!("refused: {}", findings[0].message),
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(())
}
