//! User, then module, history and template.

use serde_json::json;

use super::{Session, format_path, format_task, get_setting};
use crate::support::list_codes;

/// Both modules are on, with these lines.
fn create_conflicting_session(style: &str, seo: &str) -> Session {
    Session::before_phase("drafts")
        .set_field("Style clone", "on")
        .set_field("SEO", "on")
        .with_file("风格指纹.md", style)
        .with_file("写作规则.md", &format!("# 规则\n\n## SEO 约束\n{seo}\n"))
}

#[test]
fn each_layer_outranks_the_next() {
    let project = create_conflicting_session("短句", "- 标题含关键词").create_project();
    let tone = || get_setting(&project, "tone");
    assert_eq!(tone(), (json!("conversational"), "template".into()));
    project.write(
        "MEMORY.md",
        "## [博客文章]\n- 语调：俏皮\n\n## 全局\n- 语调：平实\n\n## [邮件]\n- 语调：客气\n",
    );
    assert_eq!(tone(), (json!("俏皮"), "history".into()));
    project.write(&format_path("风格指纹.md"), "- Tone: dry");
    assert_eq!(tone(), (json!("dry"), "style-clone".into()));
    project.write(&format_path("需求分析.md"), "- 语气：严肃");
    assert_eq!(tone(), (json!("严肃"), "user".into()));
}

#[test]
fn a_conflict_is_reported_whoever_settles_it() {
    let project = create_conflicting_session("- 语气：口语", "- 语气：正式").create_project();
    let reported = |outcome: &str| {
        assert_eq!(project.get_next(), format_task("drafts"));
        let status = project.run_ok("status").to_string();
        let message = format!(
            "the modules disagree on tone: style-clone wants `口语` and seo wants `正式`; {outcome}"
        );
        assert!(status.contains(&message), "{status}");
    };
    reported("template decides: `conversational`");
    project.write("MEMORY.md", "- 语气：口语\n");
    reported("history decides: `口语`");
    project.write(&format_path("需求分析.md"), "- 语气：正式");
    reported("user decides: `正式`");
}

#[test]
fn a_person_settles_what_nothing_else_does() {
    let project =
        create_conflicting_session("- 开头：讲故事", "- 开头：先出关键词").create_project();
    assert_eq!(project.get_next(), format_task("conflict"));
    project.run_ok(&format!("decide {} seo", format_task("conflict")));
    assert_eq!(project.get_next(), format_task("drafts"));
    assert_eq!(get_setting(&project, "opening"), (json!("先出关键词"), "person".into()));
}

#[test]
fn a_banned_word_must_be_reported() {
    let project = Session::before_phase("reader").create_project();
    project
        .write("MEMORY.md", "## 黑名单\n- \"电梯\"（用户说过两次）\n\n## [邮件]\n- 禁用词：猫\n");
    assert_eq!(get_setting(&project, "banned_words").0, json!(["电梯"]));
    assert!(list_codes(&project.run_ok("next")["task"]).contains(&"TABOO_IGNORED"));
    project.write(&format_path("执行报告.md"), "“电梯”是题眼，只好保留。");
    assert_eq!(project.get_next(), format_task("reader"));
}

#[test]
fn evidence_in_the_memory_is_no_part_of_a_setting() {
    let project = Session::before_phase("drafts").create_project();
    project.write(
        "MEMORY.md",
        "- Tone: dry (evidence: three jokes were cut)\n- 结尾：停在动作上——用户删了感想\n\
         - Banned words: synergy, leverage. Evidence: the user said \"never again\"\n\n\
         ## 禁用词\n- 赋能\n  - 依据：删过两次\n",
    );
    assert_eq!(get_setting(&project, "tone").0, "dry");
    assert_eq!(get_setting(&project, "ending").0, "停在动作上");
    assert_eq!(get_setting(&project, "banned_words").0, json!(["synergy", "leverage", "赋能"]));
}

#[test]
fn an_assumption_of_the_creator_binds_no_draft() {
    let session = Session::before_phase("reader");
    super::assert_next(["## Assumptions\n- Length: 900", "## 假设\n- 字数：900"].map(|intent| {
        (session.clone().with_file("需求分析.md", &format!("远程办公\n\n{intent}")), "reader")
    }));
}
