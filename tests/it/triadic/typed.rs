//! Sessions as people type them, in Chinese and English.

use super::{
    NAME, PENDING, STATE, Session, assert_next, create_workspace, format_path, format_task,
    get_setting,
};
use crate::support::list_codes;

#[test]
fn a_state_file_may_be_chinese_or_a_table() {
    let chinese = "## 身份\n- 模式：即兴\n- 模板：博客文章\n- 融合：无\n\n## 启用模块\n- SEO：关\n\n\
        ## 阶段状态\n- 联网调研：跳过（无网络）\n- SEO：完成\n- 阶段 4 读者评审：跳过（即兴模式）\n";
    let table = "| Key | Value |\n|---|---|\n| Mode | instant |\n| Template | essay |\n\n\
        | Phase | Status |\n|---|---|\n| Phase 1.5 | skipped (offline) |\n| Phase 4 | skipped (instant) |\n";
    let session =
        Session::before_phase("reader").without_file("联网调研.md").without_file("初稿-v2.md");
    assert_next(
        [chinese, table].map(|state| (session.clone().with_file(STATE, state), "user-review")),
    );

    let project =
        session.with_file(STATE, &format!("{table}| Phase 3 | pending |\n")).create_project();
    project.run_ok(&format!("repair session/{NAME}"));
    assert!(project.read(&format_path(STATE)).contains("\n| Phase 3 | done |\n"));
}

#[test]
fn a_line_that_cannot_be_parsed_is_never_ignored() {
    let state = |text: String| Session::before_phase("drafts").with_file(STATE, &text);
    assert_next([
        (state(PENDING.replace("SEO: off", "SEO = on")), "intent STATE_AMBIGUOUS"),
        (state(format!("```markdown\n{PENDING}```\n")), "intent ARTIFACT_UNREADABLE"),
    ]);
    let uncertain =
        state(PENDING.replace("SEO: off", "SOE: on")).with_file("需求分析.md", "字数：中等");
    let status = uncertain.create_project().run_ok("status session");
    assert_eq!(list_codes(&status["subjects"][0]["phases"][2]), ["STATE_DOUBTFUL"; 2]);
}

#[test]
fn an_intent_in_another_encoding_is_named() {
    let project = Session::before_phase("drafts").create_project();
    project.write(&format_path("需求分析.md"), b"\xb6\xcc\xbe\xe4");
    let status = project.run_ok("status session");
    let phases = status["subjects"][0]["phases"].as_array().unwrap();
    let blocked = phases.iter().find(|phase| phase["state"] == "blocked").unwrap();
    assert_eq!(list_codes(blocked), ["ARTIFACT_UNREADABLE"]);
}

#[test]
fn a_directory_may_be_named_a_little_differently() {
    let directory = create_workspace();
    for name in ["2026-05-18_1030_猫", "2026-05-18 0930 cat", "2026-05-18-notes", "drafts"] {
        Session::before_phase("drafts").write_files(&directory, name);
    }
    assert_eq!(directory.run_ok("next --pack triadic")["legal"], 2);
}

#[test]
fn a_length_is_found_wherever_and_however_it_is_given() {
    for (file, text, length, is_binding) in [
        ("需求分析.md", "| 项 | 值 |\n|---|---|\n| 字数 | ５００ |", [500, 500], true),
        ("需求分析.md", "字数：一千五到两千字", [1500, 2000], true),
        ("写作计划.md", "# 计划\n- 目标字数：600\n## 一\n- 字数：20", [600, 600], true),
        ("写作计划.md", "1. 开头\n   - 字数：20", [1200, 2500], false),
        ("需求分析.md", "写一篇500字左右的博客。每节100字。", [500, 500], false),
    ] {
        let project = Session::before_phase("drafts").with_file(file, text).create_project();
        assert_eq!(get_setting(&project, "length").0, serde_json::json!(length), "{text}");
        assert_eq!(get_setting(&project, "length_is_binding").0, is_binding, "{text}");
    }
}

#[test]
fn a_chapter_may_name_those_that_it_depends_on_in_words() {
    let planned = |needs: &str| {
        let plan = format!(
            "| # | Title | Depends on |\n|-|-|-|\n| 1 | Aims | — |\n| 2 | Method | - |\n| 3 | Data | - |\n| 4 | End | {needs} |\n"
        );
        Session::before_phase("drafts")
            .set_field("Mode", "long-form")
            .with_file("写作计划.md", &plan)
    };
    assert_next(["the survey", "End"].map(|needs| (planned(needs), "rules CHAPTER_PLAN_INVALID")));
    for (needs, given) in [("Ch1-Ch3", 3), ("all", 3), ("Aims, 2", 2), ("上一章", 1)] {
        let chapters = (1..4).fold(planned(needs), |session, n| {
            session.with_file(&format!("章节/第{n}章.md"), "Text.")
        });
        let project = chapters.create_project();
        let workspace = project.open_task(&format!("chapter/{NAME}/4/drafts"), "ann", &[]);
        assert_eq!(
            std::fs::read_dir(workspace.join(format_path("章节"))).unwrap().count(),
            given,
            "{needs}"
        );
    }
}

#[test]
fn the_reader_gets_an_instant_sessions_only_text() {
    let project = Session::before_phase("drafts")
        .set_field("Mode", "instant")
        .with_file("终稿.md", "一稿即终稿。")
        .create_project();
    assert!(
        project.open_task(&format_task("reader"), "ann", &[]).join(format_path("终稿.md")).exists()
    );
}

#[test]
fn an_error_in_a_template_names_its_file() {
    let project = Session::before_phase("drafts").create_project();
    project.replace("gatefold/rules/templates/blog-post.toml", "[1200, 2500]", "1200");
    let finding = &project.run_json("check", 2)["findings"][0];
    assert_eq!(
        finding["message"],
        "`rules/templates/blog-post.toml` needs `length = [least, most]`"
    );
}
