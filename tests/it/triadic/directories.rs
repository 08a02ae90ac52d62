//! Directories with no ledger: what is next.

use super::{STATE, Session, assert_next, create_workspace, format_task, get_setting};
use crate::support::{TestProject, list_codes};

#[test]
fn the_sample_lacks_a_draft_that_its_state_calls_done() {
    let sample = TestProject::from_sample("triadic");
    let next = sample.run_ok("next --pack triadic");
    assert_eq!(next["task"]["id"], "session/2027-01-11_1415-bike-chain/drafts");
    assert_eq!(list_codes(&next["task"]), ["ARTIFACT_MISSING", "STATUS_UNFOUNDED"]);
}

#[test]
fn good_files_lead_to_the_next_phase() {
    let phases =
        ["intent", "research", "rules", "drafts", "reader", "user-review", "evolution", "done"];
    assert_next(phases.map(|phase| (Session::before_phase(phase), phase)));
}

#[test]
fn a_line_that_says_done_proves_nothing() {
    let all_done =
        |phase| Session::before_phase(phase).edit_state(|text| text.replace("pending", "done"));
    assert_next([
        (all_done("intent"), "intent ARTIFACT_MISSING STATUS_UNFOUNDED"),
        (all_done("drafts").without_file("写作计划.md"), "rules ARTIFACT_MISSING"),
        (all_done("reader").with_file("初稿-v2.md", "<!-- later -->"), "drafts ARTIFACT_EMPTY"),
        (all_done("evolution").without_file("用户反馈.md"), "user-review ARTIFACT_MISSING"),
        (all_done("evolution"), "evolution ARTIFACT_MISSING"),
    ]);
}

#[test]
fn a_dry_run_offers_to_create_the_memory_and_writes_nothing() {
    let directory = TestProject::empty();
    Session::before_phase("drafts").write_files(&directory, super::NAME);
    assert_eq!(directory.run_ok("next --pack triadic")["task"]["id"], format_task("memory"));
    assert!(!directory.path("MEMORY.md").exists());
}

#[test]
fn a_directory_with_no_state_file_is_read_from_its_other_files() {
    let stateless = |phase| Session::before_phase(phase).without_file(STATE);
    assert_next([
        (stateless("intent").with_file("notes.md", "An idea."), "intent ARTIFACT_MISSING"),
        (stateless("drafts"), "drafts TEMPLATE_UNKNOWN"),
        (stateless("drafts").with_file("需求分析.md", "- 体裁：随笔"), "drafts"),
        (stateless("reader"), "reader"),
        (stateless("done"), "done"),
    ]);
    let project = stateless("user-review")
        .with_file("写作规则.md", "## SEO 基础约束\n- 关键词：猫\n")
        .with_file("读者点评.md", "v1: 50\nv2: 60")
        .create_project();
    assert_eq!(get_setting(&project, "seo").0, "on");
    project.run_ok(&format!("decide {} full-rewrite", format_task("rejected")));
    assert_eq!(get_setting(&project, "iteration").0, "full-rewrite");
    assert_eq!(get_setting(&project, "seo_checklist").0, "- 关键词：猫");
}

#[test]
fn the_mode_decides_what_may_be_left_out() {
    let instant = |phase| Session::before_phase(phase).set_field("Mode", "instant");
    let unread = |session: Session| session.set_field("Phase 4", "skipped (in a hurry)");
    assert_next([
        (unread(Session::before_phase("reader")), "reader STATUS_UNFOUNDED"),
        (Session::before_phase("rules").set_field("Phase 2", "skipped (simple piece)"), "rules"),
        (Session::before_phase("reader").without_file("初稿-v2.md"), "drafts"),
        (
            Session::before_phase("reader")
                .set_field("Mode", "revision")
                .without_file("初稿-v2.md"),
            "drafts",
        ),
        (Session::before_phase("reader").set_field("Mode", "long-form"), "reader"),
        (instant("rules").set_field("Phase 2", "skipped (simple piece)"), "drafts"),
        (instant("reader").without_file("初稿-v2.md"), "reader"),
        (unread(instant("reader").without_file("初稿-v2.md")), "user-review"),
        (unread(instant("drafts").with_file("终稿.md", "一稿即终稿。")), "user-review"),
    ]);
}

#[test]
fn an_active_module_needs_its_artifact() {
    let seo = || Session::before_phase("drafts").set_field("SEO", "on").set_field("Public", "yes");
    let rules = |heading| {
        seo().with_file("写作规则.md", &format!("口语\n\n{heading}\n- 关键词：远程办公\n"))
    };
    let style = || Session::before_phase("drafts").set_field("Style clone", "on");
    assert_next([
        (seo(), "seo SEO_CONSTRAINTS_MISSING"),
        (seo().set_field("Phase 1.6", "skipped (no time)"), "seo STATUS_UNFOUNDED"),
        (seo().set_field("SEO", "skipped"), "seo"),
        (seo().set_field("Public", "no").set_field("Phase 1.6", "skipped (non-public)"), "drafts"),
        (seo().set_field("Template", "小说").set_field("Phase 1.6", "skipped (fiction)"), "drafts"),
        (rules("## 🔎 SEO约束（自动注入）"), "drafts"),
        (rules("### seo constraints"), "drafts"),
        (rules("## SEO 基础约束"), "drafts"),
        (style(), "style-clone"),
        (style().with_file("style-fingerprint.md", "Short sentences."), "drafts"),
        (style().with_file("写作规则.md", "口语\n\n## 🧬 风格指纹\n短句多\n"), "drafts"),
        (style().set_field("Phase 0.5", "skipped (no samples)"), "drafts"),
    ]);
}

#[test]
fn the_analysts_answer_is_found_wherever_it_was_kept() {
    let finished = |value| Session::before_phase("evolution").set_field("Phase 5.5", value);
    assert_next([
        (finished("skipped (trial only)"), "done"),
        (finished("skipped (no time)"), "evolution"),
        (finished("done (no-op: nothing new)"), "done"),
        (finished("done").append_log("[11:00] Decision: 进化分析无新增偏好"), "done"),
        (finished("pending").with_file("memory-update.md", "- prefers short sentences"), "done"),
    ]);
    let directory = create_workspace();
    finished("done").write_files(&directory, super::NAME);
    directory.write("MEMORY.md", "## [2026-05-18 11:00] 远程办公 进化更新\n- 短句\n");
    assert_eq!(directory.run_ok("next --pack triadic")["state"], "done");
}

#[test]
fn a_typed_state_file_reads_like_a_clean_one() {
    let clean = Session::before_phase("reader")
        .without_file("联网调研.md")
        .without_file("初稿-v2.md")
        .set_field("Mode", "instant")
        .set_field("Phase 1.5", "skipped")
        .set_field("Phase 4", "skipped (in a hurry)")
        .append_log("[10:00] Decision: skip research, no network");
    let edits: [fn(&str) -> String; 8] = [
        |text| text.into(),
        |text| text.replace(": ", "：").replace('(', "（").replace(')', "）"),
        |text| text.replace("\n- ", "\n• "),
        |text| text.replace("\n- ", "\n"),
        str::to_uppercase,
        |text| {
            text.replace("- Mode:", "* **Mode**:")
                .replace("- Phase 4 reader review:", "- **Phase 4 reader review:**")
        },
        |text| text.replace("## ", "## 📋 ").replace("Log", "Log (newest last)"),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ];
    assert_next(edits.map(|edit| (clean.clone().edit_state(edit), "user-review")));
}

#[test]
fn an_ambiguous_value_is_named() {
    let project =
        Session::before_phase("drafts").set_field("Mode", "full | instant").create_project();
    let next = project.run_ok("next");
    assert_eq!(next["task"]["id"], format_task("intent"));
    assert_eq!(
        next["task"]["findings"][0]["message"],
        "`Mode: full | instant` is not one clear value"
    );
    assert_eq!(next["task"]["findings"][0]["line"], 4);
    assert_next([
        (Session::before_phase("drafts").set_field("SEO", "maybe"), "intent STATE_AMBIGUOUS"),
        (
            Session::before_phase("drafts").set_field("Mode", "full\n- Mode: instant"),
            "intent STATE_AMBIGUOUS",
        ),
        (Session::before_phase("drafts").set_field("Mode", "Full (not instant)"), "drafts"),
    ]);
}

#[test]
fn a_length_that_the_user_gave_holds_within_a_fifth() {
    let drafts = |target: &str, words: usize| {
        Session::before_phase("reader")
            .with_file("需求分析.md", &format!("- {target}\n"))
            .with_file("初稿-v1.md", &"字".repeat(words))
            .with_file(
                "初稿-v2.md",
                &format!("{}\n\n版本差异说明：{}", "word ".repeat(words), "长".repeat(50)),
            )
    };
    let out = "drafts LENGTH_OUT_OF_RANGE";
    assert_next([
        (drafts("字数：100", 79), out),
        (drafts("字数：100", 80), "reader"),
        (drafts("Length: about 100 words", 120), "reader"),
        (drafts("Length: about 100 words", 121), out),
        (drafts("目标字数：1,000–1,500字", 800), "reader"),
        (drafts("篇幅：0.1万字", 700), out),
        (drafts("字数：500字以内", 20), "reader"),
        (drafts("Length: 3 minutes", 400), "reader"),
        (drafts("字数：100", 50).append_log("[10:00] User override: 字数：50"), "reader"),
    ]);
}
