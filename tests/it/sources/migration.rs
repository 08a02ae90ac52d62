//! A `pack.lock` of format 1 has one source, no location for a directory, and no originals.

use sha2::{Digest, Sha256};

use super::{
    MODULE, OVERLAY, OVERLAY_COPY, ROUTE, ROUTE_COPY, ROUTE_PATH, create_empty_project,
    create_repository, get_location,
};
use crate::support::{TestProject, list_codes};

/// Returns a project as `upgrade --from DIR --apply` left it, and that directory.
fn create_format_1_project() -> (TestProject, TestProject) {
    let (project, source) = (create_empty_project(), TestProject::empty());
    let mut lock = String::from("[files]\n");
    for (path, text) in
        [("overlays/policy.toml", OVERLAY), (ROUTE_PATH, ROUTE), ("rules/policy.rhai", MODULE)]
    {
        source.write(path, text);
        project.write(&format!("gatefold/{path}"), text);
        lock += &format!("\"{path}\" = \"{}\"\n", hex::encode(Sha256::digest(text)));
    }
    project.write("gatefold/pack.lock", lock);
    (project, source)
}

#[test]
fn overlays_keep_their_order_until_an_upgrade_has_previewed_the_change() {
    let (project, source) = create_format_1_project();
    project.write("gatefold/overlays/a.toml", "extends = 'memo'\nsettings.min_words = 4");
    let lock = project.read("gatefold/pack.lock");
    assert_eq!(list_codes(&project.run_ok("check")), [""; 0]);
    assert_eq!(project.run_ok("eval memo/write settings.min_words")["value"], 3);
    assert!(
        project.capture_output("upgrade").contains("`gatefold upgrade rules --from DIR --apply`")
    );

    let command = format!("upgrade --from '{}'", get_location(&source));
    assert!(project.capture_output(&command).contains("value: 3 → 4"));
    assert_eq!(project.read("gatefold/pack.lock"), lock);
    project.run_ok(&format!("{command} --apply"));
    assert_eq!(project.run_ok("eval memo/write settings.min_words")["value"], 4);
    project.run_ok("upgrade --check");
}

#[test]
fn the_base_of_a_merge_comes_from_the_projects_history() {
    let (project, source) = create_format_1_project();
    let has_no_history = TestProject::copy_of(project.root());
    source.replace(ROUTE_PATH, "say more", "theirs");
    let command = format!("upgrade --from '{}' --apply", get_location(&source));
    project.commit_all().replace(ROUTE_COPY, "\"Memo\"", "\"Ours\"");
    assert_eq!(list_codes(&project.run_ok("verify")), ["SOURCE_EDITED"]);
    assert_eq!(project.run_ok(&command)["files"][0]["fate"], "merged");
    assert_eq!(list_codes(&project.run_ok("verify")), [""; 0]);

    has_no_history
        .replace(ROUTE_COPY, "\"Memo\"", "\"Ours\"")
        .run_refused(&command, "REVISION_CONFLICT");
}

#[test]
fn add_keeps_the_format_1_source_first() {
    let (project, _source) = create_format_1_project();
    let team =
        create_repository(&[("overlays/a.toml", "extends = 'memo'\nsettings.min_words = 4")]);
    project.run_ok(&format!("add '{}' --name team", get_location(&team)));
    assert_eq!(project.run_ok("eval memo/write settings.min_words")["value"], 4);
    let report = project.replace(OVERLAY_COPY, "locked = true", "").run_json("check", 2);
    assert_eq!(list_codes(&report), ["SOURCE_LOCK_CHANGED"]);
}
