//! `upgrade` brings a pack up to date around a team's overlays and edits.

use insta::assert_snapshot;
use serde_json::json;

use super::POST;
use crate::support::{TestProject, copy_directory};

const BASE: &str = "base/routes/post.toml";
const OVERLAY: &str = "gatefold/overlays/post.toml";

/// A project with a finished draft, whose rules came from `base/` and have an overlay.
fn create_project() -> TestProject {
    let project = TestProject::from_sample("post");
    copy_directory(&project.path("gatefold"), &project.path("base"));
    project.write("base/rules/old.md", "Old.").write("base/rules/tone.md", "Plain.\n");
    project.run_ok("upgrade --from base --apply");
    project
        .write(OVERLAY, "[[replace_gate.review]]\ncode = 'REJECTED'\ncheck = 'review.words > 1'");
    project.complete_task(
        "post/bees/draft",
        "ann",
        &[("posts/bees/draft.md", "Bees dance to share news.")],
    );
    project
}

#[test]
fn the_preview_shows_files_and_tasks_and_writes_nothing() {
    let project = create_project();
    project
        .replace(BASE, ">= settings.min_words", "> settings.min_words")
        .write("base/rules/new.md", "New.");
    std::fs::remove_file(project.path("base/rules/old.md")).unwrap();
    project.write("gatefold/rules/tone.md", "Warm.");
    assert_snapshot!(project.capture_output("upgrade --from base"), @"
    source base  ./base

    updated     gatefold/routes/post.toml
    added       gatefold/rules/new.md
    removed     gatefold/rules/old.md
    kept yours  gatefold/rules/tone.md

    Rules
      changed gate post/draft/TOO_SHORT
              check: `draft.words >= settings.min_words` → `draft.words > settings.min_words`

    Tasks
      post/bees/draft  done → stale
        TOO_SHORT 5 words are fewer than 5
      post/bees/review  ready → waiting

    next: post/bees/review → post/bees/draft

    This is a preview; nothing was written.

    gatefold upgrade --apply --from base
    [exit 0]
    ");
    assert_eq!(project.get_next(), "post/bees/review");

    assert_eq!(project.run_ok("upgrade --from base --apply")["applied"], true);
    assert_eq!(project.get_next(), "post/bees/draft");
    assert_eq!(project.read("gatefold/rules/tone.md"), "Warm.");
    assert!(project.path(OVERLAY).exists() && !project.path("gatefold/rules/old.md").exists());
    let again = project.run_ok("upgrade --from base");
    assert_eq!(again["files"], json!([{ "path": "gatefold/rules/tone.md", "fate": "kept" }]));
}

#[test]
fn an_edit_on_both_sides_is_never_lost() {
    let project = create_project();
    project.replace(BASE, "say more", "theirs").replace(POST, "say more", "ours");
    project.run_refused("upgrade --from base --apply", "REVISION_CONFLICT");
    assert!(project.read(POST).contains("ours"));

    let forced = project.run_ok("upgrade --from base --apply --force");
    assert!(project.read(POST).contains("theirs"));
    project.run_ok(forced["findings"][0]["fix"].as_str().unwrap().split('`').nth(1).unwrap());
    assert!(project.read("old.txt").contains("ours"));
}

#[test]
fn an_overlay_that_no_longer_fits_stops_it() {
    let project = create_project();
    project.replace(BASE, "code = \"REJECTED\"", "code = \"REJECTED\"\nlocked = true");
    assert_snapshot!(project.capture_output("upgrade --from base --apply --force"), @"
    source base  ./base

    updated  gatefold/routes/post.toml

    error[RULES_INVALID]: the gate `REJECTED` is locked by gatefold/routes/post.toml:37
     --> gatefold/overlays/post.toml:2:8
      |
    2 | code = 'REJECTED'
      |        ^^^^^^^^^^
      |
      = help: leave it; `[[add_gate.review]]` can add a stricter one

    Nothing was written. The new rules can be applied once the above is fixed.
    [exit 1]
    ");
    assert!(!project.read(POST).contains("locked"));
}

#[test]
fn other_line_ends_are_no_edit() {
    let project = create_project();
    project.write("gatefold/rules/tone.md", "Plain.\r\n").write("base/rules/tone.md", "Dry.\n");
    assert_eq!(project.run_ok("upgrade --from base")["files"][0]["fate"], "updated");
}

#[test]
fn a_built_in_pack_replaces_an_older_copy_that_no_longer_loads() {
    let (project, route) = (TestProject::empty(), "routes/chapter.toml");
    project.run_ok("init --pack two-phase");
    assert_eq!(project.run_ok("upgrade")["files"], json!([]));
    let (now, then) = (project.read(&format!("gatefold/{route}")), "an_old_key = true\n");
    let identity = |text: &str| hex::encode(<sha2::Sha256 as sha2::Digest>::digest(text));
    project.write(&format!("gatefold/{route}"), then);
    project.replace("gatefold/pack.lock", &identity(&now), &identity(then));
    project.run_json("check", 2);
    project.run_ok("upgrade --apply");
    assert_eq!(project.read(&format!("gatefold/{route}")), now);
}

#[test]
fn it_needs_a_rule_set_to_take_from() {
    let project = create_project();
    let lines = ["upgrade other", "upgrade --from posts --apply", "upgrade --pack novel"];
    assert_snapshot!(lines.map(|line| project.capture_output(line)).join("\n"), @"
    BAD_USAGE the project has no source `other`
      fix: choose from `base`
    [exit 2]
    BAD_USAGE `./posts` is not a rule set
      fix: put its files in `routes/`, `overlays/`, `rules/`, `schemas/` or `tests/`, at its top or in `gatefold/`; in a repository, commit them
    [exit 2]
    BAD_USAGE `add`, `upgrade` and `remove` work on the project's own rules
      fix: omit `--rules`, `--pack` and `--set`
    [exit 2]
    ");
}
