//! Prompts follow the session's language.

use super::{Session, format_task, get_setting};

const ENGLISH_INTENT: &str = "# 需求分析\n\n- 主题: remote work\n- 目标受众: new staff\n";

#[test]
fn the_language_is_stated_configured_or_detected() {
    let chinese = || Session::before_phase("research");
    let english = || chinese().with_file("需求分析.md", ENGLISH_INTENT);
    for (session, configured, expected) in [
        (chinese(), "auto", "zh"),
        (chinese().with_file("需求分析.md", "- Topic: 用 Docker 部署 Node.js 服务"), "auto", "zh"),
        (Session::before_phase("intent"), "auto", "zh"),
        (english(), "auto", "en"),
        (english(), "zh", "zh"),
        (english().set_field("Mode", "full\n- 语言：中文"), "en", "zh"),
    ] {
        let project = session.create_project();
        project.write("gatefold.toml", format!("[settings]\nlanguage = '{configured}'\n"));
        assert_eq!(get_setting(&project, "language").0, expected, "{session:?}");
    }
}

#[test]
fn each_prompt_is_in_the_sessions_language() {
    for (phase, english, chinese) in [
        ("style-clone", "no user to ask", "没有用户可问"),
        ("intent", "no user to ask", "没有用户可问"),
        ("research", "no search tool", "没有搜索工具"),
        ("seo", "found by search", "怎样被搜到"),
        ("rules", "One thing to try today", "今天就能试的一件事"),
        ("drafts", "punctuation does not count", "标点不计入"),
        ("reader", "| Hook | 15 |", "| 吸引力 | 15 |"),
        ("user-review", "Next round: yes", "下一轮：是"),
        ("evolution", "- Evidence:", "- 依据："),
    ] {
        let session = match phase {
            "style-clone" => Session::before_phase("intent").set_field("Style clone", "on"),
            "seo" => Session::before_phase("rules").set_field("SEO", "on"),
            _ => Session::before_phase(phase),
        };
        for (language, expected, unexpected) in [("en", english, chinese), ("zh", chinese, english)]
        {
            let mode = format!("full\n- Language: {language}");
            let project = session.clone().set_field("Mode", &mode).create_project();
            let opened = project.run_ok(&format!("open {}", format_task(phase)));
            let prompt = opened["package"]["prompt"].as_str().unwrap();
            assert!(prompt.contains(expected) && !prompt.contains(unexpected), "{prompt}");
        }
    }
}
