//! Templates are data, and blend.

use serde_json::json;

use super::{Session, assert_next, format_task, get_setting};
use crate::support::get_repository_root;

fn create_session(template: &str) -> Session {
    Session::before_phase("drafts").set_field("Template", template)
}

#[test]
fn all_sixteen_answer_to_both_their_names() {
    let mut cases = Vec::new();
    for file in std::fs::read_dir(get_repository_root().join("rules/triadic/templates")).unwrap() {
        let template: toml::Table =
            std::fs::read_to_string(file.unwrap().path()).unwrap().parse().unwrap();
        for language in ["zh", "en"] {
            assert!(!template["fatigue_words"][language].as_array().unwrap().is_empty());
            // A public piece may skip SEO only under a template without it, which shows that the right one was found.
            let session = create_session(template["name"][language].as_str().unwrap())
                .set_field("Public", "yes")
                .set_field("SEO", "skipped");
            cases
                .push((session, if template["seo"].as_bool().unwrap() { "seo" } else { "drafts" }));
        }
    }
    assert_eq!(cases.len(), 32);
    assert_next(cases);
}

#[test]
fn the_longest_name_wins() {
    for (input, name) in [
        ("[毕业论文]", "thesis"),
        ("技术博客", "blog post"),
        ("Research-Paper (not a blog)", "academic paper"),
    ] {
        assert_eq!(get_setting(&create_session(input).create_project(), "template").0, name);
    }
}

#[test]
fn a_seventeenth_is_one_new_file() {
    let project = create_session("新闻稿").create_project();
    assert!(project.run("next").stdout.contains("TEMPLATE_UNKNOWN"));
    let manual =
        std::fs::read_to_string(get_repository_root().join("docs/packs/triadic.md")).unwrap();
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    project.write("gatefold/rules/templates/press-release.toml", example);
    assert_eq!(project.get_next(), format_task("drafts"));
    assert_eq!(get_setting(&project, "fatigue_words").0, json!(["重磅", "thrilled"]));
}

#[test]
fn a_blend_mixes_its_parts() {
    let project = create_session("随笔")
        .set_field("Blend", "【随笔：３０％ ＋ 博客文章：７０％】")
        .create_project();
    assert_eq!(get_setting(&project, "template").0, "blog post + essay");
    assert_eq!(get_setting(&project, "length").0, json!([1080, 2350]));
    assert_eq!(get_setting(&project, "tone").0, "reflective");
    let words = get_setting(&project, "fatigue_words").0.to_string();
    assert!(words.contains("delve") && words.contains("tapestry"));
}

#[test]
fn an_ambiguous_template_is_reported_to_the_creator() {
    let unclear = "intent TEMPLATE_AMBIGUOUS";
    assert_next([
        (create_session("[template name]"), unclear),
        (create_session("blog post / essay"), unclear),
        (create_session("essay").set_field("Blend", "essay:70% + speech:40%"), unclear),
        (create_session("essay").set_field("Blend", "essay (70%), speech (30%)"), "drafts"),
        (
            create_session("essay").set_field("Blend", "essay:70% + haiku:30%"),
            "drafts TEMPLATE_UNKNOWN",
        ),
        (Session::before_phase("done").set_field("Template", "haiku"), "done"),
    ]);
}
