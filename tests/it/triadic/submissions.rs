//! Submitted work is held to the contract, and an older directory is not.

use super::{FILES, REPORT, REVIEW, Session, format_path, format_task, submit_files};
use crate::support::list_codes;

#[test]
fn a_review_needs_the_whole_table_and_no_other_total() {
    let project = Session::before_phase("reader").create_project();
    for (review, cause) in [
        ("两稿都不能用。".into(), "has 0 tables"),
        ("v1: 82/100\nv2: 75/100".into(), "has 0 tables"),
        (format!("{REVIEW}\n{REVIEW}"), "has 2 tables"),
        (REVIEW.replace("| 清晰度 | 10 | 8 | 8 |\n", ""), "0 rows for `清晰度`"),
        (REVIEW.replace("| 总分", "| 扣分 | | -5 | -5 |\n| 总分"), "has 8 rows"),
        (REVIEW.replace("初稿-v2.md", "备注"), "no column for `初稿-v2.md`"),
        (REVIEW.replace("| 8 | 8 |", "| 8 | 7-9 |"), "7-9"),
        (REVIEW.replace("| 8 | 8 |", "| 8 | 11 |"), "from 0 to 10"),
        (REVIEW.replace("| 82 |", "| 72 |"), "add up to 82"),
        (format!("{REVIEW}\n版本二最终得分：60分"), "60, and the table 75"),
        (REVIEW.replace("选第一版，电梯那句很真。", ""), "no comments"),
    ] {
        let refusal = submit_files(&project, "reader", "bo", &[("读者点评.md", &review)], 1);
        assert!(refusal.to_string().contains(cause), "{review}\n{refusal:#}");
    }
    let review = format!("{REVIEW}\n如果补一个例子，v1 可以到 90 分。");
    submit_files(&project, "reader", "bo", &[("读者点评.md", &review)], 0);
    assert_eq!(project.get_next(), format_task("user-review"));
}

#[test]
fn a_review_copied_from_another_session_is_refused() {
    let project = Session::before_phase("drafts").create_project();
    let other = "2026-01-02_0900-other";
    let comments =
        "第一版的开头很具体，读到电梯就想起自己的早晨。第二版只有数据，猫的玩笑来得太突然。";
    let review = format!("{REVIEW}{comments}\n");
    Session::before_phase("reader").with_file("读者点评.md", &review).write_files(&project, other);
    let drafts = [FILES[4], FILES[5], FILES[6]].map(|(_, name, text)| (name, text));
    submit_files(&project, "drafts", "ann", &drafts, 0);

    project.write(&format_path("读者点评.md"), &review);
    project.run_refused(&format!("adopt {} --as bo", format_task("reader")), "REVIEW_REUSED");
    std::fs::remove_file(project.path(&format_path("读者点评.md"))).unwrap();
    let cut = review.replace("第二版只有数据，猫的玩笑来得太突然。", "");
    for copy in [review.clone(), review.replace("很具体", "挺具体"), cut] {
        let refusal = submit_files(&project, "reader", "bo", &[("读者点评.md", &copy)], 1);
        assert_eq!(list_codes(&refusal), ["REVIEW_REUSED", "PREFLIGHT_FAILED"], "{copy}");
        assert!(refusal.to_string().contains(other), "{refusal:#}");
    }
    let own = REVIEW.replace("选第一版，电梯那句很真。", "用第一版。结尾还可以再收一收。");
    submit_files(&project, "reader", "bo", &[("读者点评.md", &own)], 0);
}

#[test]
fn a_report_needs_a_value_in_each_field() {
    let project = Session::before_phase("drafts").create_project();
    let submit = |report: &str, status| {
        let drafts = [FILES[4], FILES[5]].map(|(_, name, text)| (name, text));
        submit_files(
            &project,
            "drafts",
            "ann",
            &[drafts[0], drafts[1], ("执行报告.md", report)],
            status,
        )
    };
    for report in [
        String::new(),
        "两版有差异，字数合适。".into(),
        REPORT.replace("一版讲经历，二版讲数据。", "无"),
        REPORT.replace("偏短。", "TBD"),
        REPORT.replace("偏短。", ""),
        REPORT.replace("- 未满足的约束：无\n", ""),
    ] {
        assert!(list_codes(&submit(&report, 1)).contains(&"REPORT_INVALID"), "{report}");
    }
    submit(
        "Differences:\n- a story\n- figures\n\n**Length:** short\n\n## Unmet constraints\n\nNone.\n",
        0,
    );
}

#[test]
fn an_older_directory_is_adopted_as_it_is_until_it_is_reopened() {
    let review = "v1: 82/100\nv2: 75/100\n\n第一版更好。\n";
    let project = Session::before_phase("user-review")
        .without_file("执行报告.md")
        .with_file("读者点评.md", review)
        .create_project();
    project.run_ok(&format!("adopt {} --as ann", format_task("drafts")));
    project.run_ok(&format!("adopt {} --as bo", format_task("reader")));
    assert_eq!(project.get_next(), format_task("user-review"));

    let project = Session::before_phase("user-review").create_project();
    project.run_ok(&format!("reopen {}", format_task("reader")));
    let refusal = submit_files(&project, "reader", "bo", &[("读者点评.md", REVIEW)], 1);
    assert_eq!(list_codes(&refusal), ["REVIEW_REUSED", "PREFLIGHT_FAILED"]);
}

#[test]
fn an_amendment_of_a_draft_or_of_the_review_asks_for_a_new_review() {
    for name in ["初稿-v1.md", "读者点评.md"] {
        let project = Session::before_phase("reader").create_project();
        project.run_ok(&format!("adopt {} --as ann", format_task("drafts")));
        submit_files(&project, "reader", "bo", &[("读者点评.md", REVIEW)], 0);
        project.run_git("init").commit_all();
        let path = format_path(name);
        project.write(&path, project.read(&path) + "\n很好。\n");
        project.run_ok(&format!("amend --minor {path}"));
        assert_eq!(project.get_next(), format_task("reader"), "{name}");
    }
}
