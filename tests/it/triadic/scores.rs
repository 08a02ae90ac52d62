//! The Reader's table, and the pass mark.

use super::{Session, assert_next, get_setting};

fn create_reviewed_session(review: &str) -> Session {
    Session::before_phase("user-review").with_file("读者点评.md", review)
}

#[test]
fn the_pass_mark_applies_however_scores_are_written() {
    let reviews = [
        "v1: N/100\nv2: 55/100",
        "- 版本一：N分\n- 版本二：58分",
        "## 初稿-v1.md\n\n吸引力：12/15\n总分：N\n\n## 初稿-v2.md\n\n总分：50",
        "Draft 1 scores N, draft 2 scores 58.",
        "v1 N 分，v2 58 分，后者低于 70 分。",
        "满分100分。\nv1（1200字）：N分\nv2（1100字）：50分",
        "**V1**: N (weak hook)\n**V2**: 60",
        "| Draft | Score |\n|---|---|\n| v1 | 40 |\n| v2 | N |",
        "| 维度 | v1 | v2 |\n|---|---|---|\n| 基础总分 | 80 | 75 |\n| 扣分 | -10 | -20 |\n| **🏆 最终得分** | **N分** | **55分** |",
        "Total: N/100",
        "A稿：N%\nB稿：60%",
        "| v1 | v2 |\n|---|---|\n| N | 60 |",
        "| Version | Score (out of 100) |\n|---|---|\n| 1 | N |\n| 2 | 60 |",
        "## Round 1\nv1: 50\nv2: 75\n## Round 2\nv1: N\nv2: 60",
        "## v1\nTotal: N/100\nA sharper hook would lift the total to 88/100.\n## v2\nTotal: 35",
        "## v1\nTotal: N\nWithout its ending the total would drop to 50.\n## v2\nTotal: 30",
        "## 版本一\n总分：N（修改后可达85分）\n## 版本二\n总分：35",
        "v1: N/100\nv2: 35/100\nIf the hook is fixed, v1: 90/100",
        "v1: N/100\nv2: 35/100\n## After revision\nv1: 90/100",
        "v1: N/100\nv2: 35/100\nThe pass mark is 70/100.",
        "| 项 | v1 | v2 |\n|-|-|-|\n| 总分 | N | 30 |\n| 修改后预计总分 | 90 | 80 |",
    ];
    for (score, next) in [("69.5", "rejected"), ("70", "user-review")] {
        assert_next(
            reviews.map(|review| (create_reviewed_session(&review.replace('N', score)), next)),
        );
    }
}

#[test]
fn an_ambiguous_total_blocks_only_a_piece_that_is_not_accepted_yet() {
    let reviews = [
        "## v1\nTotal: 40\nAn example lifts the total to 85/100.\n## v2\nTotal: 35",
        "v1 could reach 85/100\nv2: 30/100",
        "Total: 40\nTotal: 85",
        "版本一：40分\n版本二：30分\n版本一：85分",
    ];
    assert_next(
        reviews.map(|review| (create_reviewed_session(review), "user-review SCORES_AMBIGUOUS")),
    );
    let accepted =
        |review| (Session::before_phase("done").with_file("读者点评.md", review), "done");
    assert_next(reviews.map(accepted));
    assert_next([accepted("## v1\nTotal: 40\nThe total could reach 85.\n## v2\nTotal: 35")]);
}

#[test]
fn the_arithmetic_must_hold() {
    let table = "| Dimension | Weight | v1 | v2 |\n|---|---|---|---|\n| Hook | 15 | 11 | 9 |\n\
        | Audience fit | 20 | 16 | 14 |\n| Value | 15 | 11 | 9 |\n| Clarity | 10 | 6 | 4 |\n\
        | Purpose | 15 | 11 | 9 |\n| Authenticity | 25 | 21 | 19 |\n";
    let invalid = "reader SCORES_INVALID";
    assert_next([
        (create_reviewed_session(table), "user-review"),
        (create_reviewed_session(&table.replace("| 21 |", "| 10 |")), "rejected"),
        (create_reviewed_session(&format!("{table}| Total | 100 | 90 | 64 |")), invalid),
        (create_reviewed_session(&format!("{table}| SEO | 10 | 8 | 8 |")), invalid),
        (create_reviewed_session("v1: 105/100\nv2: 80/100"), invalid),
        (create_reviewed_session("v1: 60/100, and v2 is much the same"), invalid),
        (create_reviewed_session("v1: 8.5/10\nv2: 6/10"), "user-review"),
        (
            create_reviewed_session("v1 is better; v2 has 3 weak paragraphs. Cut v2 by 20%."),
            "user-review",
        ),
        (
            create_reviewed_session("v1: 60\nv2: 50")
                .append_log("User override: accept v1 despite its score"),
            "user-review",
        ),
        (
            create_reviewed_session("v1: 60\nv2: 50")
                .append_log("User override: accept only a score above 80"),
            "rejected",
        ),
    ]);
}

#[test]
fn the_weights_add_up_to_100_whichever_modules_are_on() {
    let weights = |seo, style| {
        let session = Session::before_phase("reader")
            .set_field("SEO", seo)
            .set_field("Style clone", style)
            .with_file("风格指纹.md", "短句")
            .with_file("写作规则.md", "## SEO 约束\n- 标题含关键词\n");
        let (rubric, _) = get_setting(&session.create_project(), "rubric");
        Vec::from_iter(rubric.as_array().unwrap().iter().map(|row| row["weight"].as_i64().unwrap()))
    };
    assert_eq!(weights("off", "off"), [15, 20, 15, 10, 15, 25]);
    assert_eq!(weights("on", "off"), [14, 18, 13, 9, 13, 23, 10]);
    assert_eq!(weights("off", "on"), [14, 18, 13, 9, 13, 23, 10]);
    assert_eq!(weights("on", "on"), [12, 16, 12, 8, 12, 20, 10, 10]);
}
