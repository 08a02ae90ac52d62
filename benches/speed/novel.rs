//! The novel pack on a finished book.

#[allow(dead_code)] // The tests use the rest.
#[path = "../../tests/it/novel/scripted_worker.rs"]
mod scripted_worker;

use std::path::Path;

use crate::lower_bound;
use crate::scratch_project::{Ledgers, ScratchProject};
use crate::timing::{TimedCommand, compare_commands};

/// Writing it takes minutes, so it is kept beside the build. Remove it after a change to the pack.
fn create_book() -> ScratchProject {
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("novel");
    if !kept.exists() {
        let directory = ScratchProject::new();
        scripted_worker::ScriptedWorker::for_generated_book(&directory.path(""), 1000, 1500)
            .finish();
        std::fs::rename(directory.path(""), &kept).unwrap();
    }
    ScratchProject::copy_of(&kept)
}

pub fn measure_finished_book() {
    let directory = &create_book();
    let paths = directory.commit(Ledgers::Committed);
    let next =
        || TimedCommand::gatefold(directory, "next --json").with_expected_text(r#""state":"done""#);
    compare_commands(
        "`novel` pack, 1,000 finished scenes, warm",
        vec![next(), TimedCommand::git_status(directory)],
    );
    compare_commands(
        "The same, cold",
        vec![next().with_cold_cache(), lower_bound::create_command(directory, &paths)],
    );
}
