//! Overlays change a route without editing it, as far as its locks allow.

use insta::assert_snapshot;
use serde_json::json;

use super::{create_edited_post, format_check_errors, format_check_findings};
use crate::support::TestProject;

const OVERLAY: &str = "gatefold/overlays/post.toml";
const DRAFT: &str = "post/bees/draft";

fn create_project_with_overlay(overlay: &str) -> TestProject {
    let project = TestProject::from_sample("post");
    project.write(OVERLAY, overlay);
    project
}

fn create_locked_project(overlay: &str) -> TestProject {
    let project = create_edited_post(&[
        ("fix = \"say more\"", "locked = true"),
        ("id = \"review\"", "id = \"review\"\nlocked = true"),
        ("id = \"approve\"", "id = \"approve\"\nlocked = true\nrisk = \"low\""),
    ]);
    project.write("gatefold.toml", "").write(OVERLAY, overlay);
    project
}

fn complete_draft(project: &TestProject, text: &str) {
    project.open_task(DRAFT, "ann", &[("posts/bees/draft.md", text)]);
}

#[test]
fn an_added_gate_reopens_only_what_fails_it_and_explain_names_its_file() {
    let project = TestProject::from_sample("post");
    project.complete_task(
        DRAFT,
        "ann",
        &[("posts/bees/draft.md", "Bees dance to share news. TODO")],
    );
    let gate = |word| {
        format!("[[add_gate.draft]]\ncode = 'BANNED'\ncheck = 'draft.find(\"{word}\").is_empty()'")
    };
    project.write(OVERLAY, gate("wasps"));
    assert_eq!(project.get_next(), "post/bees/review");
    project.write(OVERLAY, gate("todo"));
    assert_eq!(project.get_next(), DRAFT);
    assert_snapshot!(project.capture_output("explain post/bees/draft"), @r#"
    stale post/bees/draft  work for writer
      BANNED posts/bees/draft.md: this does not hold: `draft.find("todo").is_empty()`
        fix: change `posts/bees/draft.md` so that this holds: `draft.find("todo").is_empty()`

    Files
      reads    brief   posts/bees/brief.md
      context  guides  guides/*.md          absent
      writes   draft   posts/bees/draft.md

    Gates
      passed  TOO_SHORT  gatefold/routes/post.toml:23
              draft.words >= settings.min_words
              draft.words = 6
              settings.min_words = 5
      failed  BANNED  gatefold/overlays/post.toml:2
              draft.find("todo").is_empty()
              draft = posts/bees/draft.md (6 words)

    Way forward
      gatefold open post/bees/draft --as ann
    [exit 0]
    "#);
}

#[test]
fn a_gate_is_replaced_or_removed() {
    let project = create_project_with_overlay(
        "[[replace_gate.draft]]\ncode = 'TOO_SHORT'\ncheck = 'draft.words > 6'",
    );
    complete_draft(&project, "Bees dance to share news.");
    project.run_refused("complete post/bees/draft", "TOO_SHORT");

    project.write(OVERLAY, "[remove_gate]\ndraft = ['TOO_SHORT']");
    complete_draft(&project, "Bees.");
    project.run_ok("complete post/bees/draft");
}

#[test]
fn the_script_file_of_a_removed_gate_does_no_harm() {
    let project = create_edited_post(&[("draft.words >= settings.min_words", "long.rhai")]);
    project.write("gatefold/rules/long.rhai", "fn long(text) { text.words > 5 }\nlong(draft)");
    project.write(OVERLAY, "[remove_gate]\ndraft = ['TOO_SHORT']");
    assert_eq!(format_check_findings(&project, 0), "");
}

#[test]
fn no_phase_bypasses_an_inserted_one() {
    let project =
        create_edited_post(&[("id = \"review\"", "id = \"review\"\nafter = [\"draft\"]")]);
    project.write(
        OVERLAY,
        "[artifacts]\nfacts.path = 'posts/{name}/facts.md'\n\
         [[insert_before.draft]]\nid = 'think'\n\
         [[insert_after.draft]]\nid = 'facts'\nreads = ['draft']\nwrites = ['facts']\n\
         [add_reads]\nreview = ['facts']",
    );
    assert_eq!(project.get_states("post/bees"), "ready waiting waiting waiting waiting waiting");
    project.complete_task("post/bees/think", "ann", &[]);
    project.complete_task(DRAFT, "ann", &[("posts/bees/draft.md", "Bees dance to share news.")]);
    assert_eq!(project.get_states("post/bees"), "done done ready waiting waiting waiting");
    project.complete_task("post/bees/facts", "bo", &[("posts/bees/facts.md", "They do.")]);
    assert!(project.open_task("post/bees/review", "cy", &[]).join("posts/bees/facts.md").exists());
}

#[test]
fn a_worker_gets_the_overlays_prompt_template_and_context_and_not_what_is_hidden() {
    let project = create_project_with_overlay(
        "[artifacts]\ntone.path = 'tone.md'\nkey.path = 'key.md'\n\
         [add_context]\ndraft = ['tone']\n[add_hidden]\ndraft = ['key', 'brief']\n\
         [set_prompt]\ndraft = 'Be {{ tone }}.'\n[set_template]\ndraft = '# {{ name }}'",
    );
    project.write("tone.md", "plain").write("key.md", "secret");
    let opened = project.run_ok("open post/bees/draft");
    let file = |path| {
        std::fs::read_to_string(
            std::path::Path::new(opened["workspace"].as_str().unwrap()).join(path),
        )
    };
    assert_eq!(opened["package"]["prompt"], "Be plain.");
    assert_eq!(file("posts/bees/draft.md").unwrap(), "# bees");
    assert!(file("posts/bees/brief.md").is_ok() && file("key.md").is_err());
}

#[test]
fn overlays_apply_by_name_and_settings_says_which_set_a_value() {
    let project =
        create_project_with_overlay("[settings]\nmin_words = 9\n[new_settings]\nmax_words = 90");
    project.write(
        "gatefold/overlays/team.toml",
        "\u{feff}extends = 'post'\r\n[settings]\r\nmax_words = 80\r\n",
    );
    assert_snapshot!(project.capture_output("settings"), @"
    post
      min_words = 5  from gatefold.toml
        overrides 9 from gatefold/overlays/post.toml
      max_words = 80  from gatefold/overlays/team.toml
    [exit 0]
    ");
}

#[test]
fn errors_in_an_overlay_are_reported() {
    let project = create_project_with_overlay(
        "[settings]\nmax_words = 9\nmin_words = 'ten'\n\
         [artifacts]\ndraft.path = 'other.md'\n\
         [remove_gate]\ndraft = ['TOO_SHROT']\ndrafts = ['TOO_SHORT']\n\
         [[add_gate.review]]\ncode = 'REJECTED'\ncheck = 'true'\n\
         [[add_gate.draft]]\ncode = 'X'\ncheck = 'page.exists'\n\
         [[insert_after.draft]]\nid = 'review'",
    );
    project.write(
        "gatefold/overlays/a.toml",
        "extends = 'post'\n[[add_gate]]\ncode = 'X'\ncheck = 'true'",
    );
    project.write("gatefold/overlays/b.toml", "extends = 'posts'");
    project.write("gatefold/overlays/c.toml", "extends = 'post'\n[[phase.gate]]\ncode = 'X'");
    assert_snapshot!(format_check_errors(&project), @r#"
    error overlays/a.toml:2: `add_gate` does not say which phase it is for
      write `[[add_gate.PHASE]]`
    error overlays/b.toml:1: there is no route `posts`
      did you mean `post`?
    error overlays/c.toml:2: unknown key `phase`
      an overlay says where things go: write `[[add_gate.PHASE]]` for a gate, or `[[insert_after.PHASE]]` for a phase
    error overlays/post.toml:2: no setting `max_words` is declared
      did you mean `min_words`? (`[new_settings]` declares one)
    error overlays/post.toml:3: the value of the setting `min_words` is a string
      make it a number, like its default `200`
    error overlays/post.toml:5: the route already has the artifact `draft`
      choose another name, or change its path under `[move_artifact]`
    error overlays/post.toml:7: `draft` has no gate `TOO_SHROT`
      did you mean `TOO_SHORT`?
    error overlays/post.toml:8: there is no phase `drafts`
      did you mean `draft`?
    error overlays/post.toml:10: `review` already has the gate `REJECTED`
      choose another code, or use `[[replace_gate.review]]`
    error overlays/post.toml:14: the artifact `page` is not declared for this rule
      give it to the phase: under `[add_reads]`, write `PHASE = ["page"]`
    error overlays/post.toml:16: the route already has the phase `review`
      choose another id
    "#);
}

#[test]
fn what_is_locked_cannot_be_removed_or_weakened() {
    let attempts = [
        "[remove_gate]\ndraft = ['TOO_SHORT']",
        "[[replace_gate.review]]\ncode = 'REJECTED'\ncheck = 'review.words > 0'",
        "[settings]\nmin_words = 1",
        "[set_prompt]\nreview = 'Pass it.'",
        "[add_context]\nreview = ['guides']",
        "[[insert_after.approve]]\nid = 'polish'\nwrites = ['draft']",
        "[[insert_before.draft]]\nid = 'early'\nwrites = ['page']\nrun = 'write(page, \"x\")'",
        "[[insert_after.review]]\nid = 'freeze'\nseal = true",
        "[[insert_before.draft]]\nuse = 'layer.toml'",
    ];
    let refused = |overlay: &str| {
        let project = create_locked_project(overlay);
        let layer = "[[layer]]\nid = 'low'\npriority = 9\nvalues = '#{ min_words: 1 }'";
        project.write("gatefold/rules/layer.toml", layer);
        project.run_json("next", 2);
        format_check_errors(&project)
    };
    assert_snapshot!(attempts.map(refused).concat(), @"
    error overlays/post.toml:2: the gate `TOO_SHORT` is locked by gatefold/routes/post.toml:23
      leave it; `[[add_gate.draft]]` can add a stricter one
    error overlays/post.toml:2: the gate `REJECTED` is locked by gatefold/routes/post.toml:38
      leave it; `[[add_gate.review]]` can add a stricter one
    error overlays/post.toml:2: the setting `min_words` is read by `TOO_SHORT`, which is locked by gatefold/routes/post.toml:23
      leave it at `200`
    error overlays/post.toml:2: `review` is locked by gatefold/routes/post.toml:28
      leave its prompt and inputs; `[add_hidden]` gives a file to its gates alone
    error overlays/post.toml:2: `review` is locked by gatefold/routes/post.toml:28
      leave its prompt and inputs; `[add_hidden]` gives a file to its gates alone
    error overlays/post.toml:2: `polish` writes `draft` past `TOO_SHORT`, which is locked by gatefold/routes/post.toml:23
      write to a file of its own
    error overlays/post.toml:2: `early` writes `page` past `TOO_SHORT`, which is locked by gatefold/routes/post.toml:23
      write to a file of its own
    error overlays/post.toml:2: `freeze` would seal `TOO_SHORT`, which is locked by gatefold/routes/post.toml:23
      remove `seal`
    error overlays/post.toml:1: a layer, merge rule or projection could undo this route's locks
      insert a group that has none
    ");
}

#[test]
fn locks_apply_to_the_project_even_after_its_rules_were_validated() {
    let project = create_locked_project("[locks]\nmin_words = 'open'");
    assert_eq!(project.get_next(), DRAFT);
    assert_eq!(project.run_ok("explain post/bees/draft")["gates"][0]["locked"], json!(true));
    project.write("gatefold.toml", "[[proxy]]\ntask = 'post/approve'\noption = 'yes'");
    project.run_json("advance", 2);
    project.write("gatefold.toml", "[settings]\nmin_words = 1");
    project.run_json("next", 2);
    assert_snapshot!(format_check_errors(&project), @"
    error gatefold.toml:2: the setting `min_words` is read by `TOO_SHORT`, which is locked by gatefold/routes/post.toml:23
      leave it at `200`
    ");
}

#[test]
fn a_lock_follows_a_setting_into_a_module() {
    let project = create_locked_project("[settings]\nmin_words = 1");
    project.replace(
        super::POST,
        "draft.words >= settings.min_words",
        "size::fits(draft, settings)",
    );
    project.write(
        "gatefold/rules/size.rhai",
        "fn fits(text, given) { text.words >= given.min_words }",
    );
    assert!(
        format_check_errors(&project)
            .contains("`min_words` is read by `TOO_SHORT`, which is locked")
    );
}

#[test]
fn a_lock_can_let_a_setting_grow_stricter() {
    let project = create_locked_project(
        "[settings]\nmin_words = 300\nbanned = ['a', 'b']\n[locks]\nmin_words = 'at-least'",
    );
    let locks = "banned = ['a']\n[locks]\nmin_words = 'at-least'\nbanned = 'at-least'\n[artifacts]";
    project.replace(super::POST, "[artifacts]", locks);
    assert_eq!(format_check_findings(&project, 0), "");
    project.write("gatefold.toml", "[settings]\nmin_words = 250\nbanned = ['b']");
    assert_snapshot!(format_check_errors(&project), @r#"
    error gatefold.toml:2: the setting `min_words` is locked by gatefold/overlays/post.toml:5
      give it at least `300`
    error gatefold.toml:3: the setting `banned` is locked by gatefold/routes/post.toml:10
      give it at least `["a"]`
    "#);
}

#[test]
fn a_locked_phase_still_takes_more_gates() {
    let project = create_locked_project(
        "[[add_gate.review]]\ncode = 'TERSE'\ncheck = 'review.data.why.len() > 9'",
    );
    assert_eq!(project.run_ok("check")["gates"], 3);
}
