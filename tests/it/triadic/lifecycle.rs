//! Sessions worked through the engine.

use std::path::Path;

use super::{FILES, NAME, REPORT, REVIEW, STATE, Session, format_path, format_task, submit_files};
use crate::support::{TestProject, list_codes, write_file};

fn complete_phase(project: &TestProject, phase: &str, files: &[(&str, &str)]) {
    submit_files(project, phase, if phase == "reader" { "bo" } else { "ann" }, files, 0);
}

fn create_second_review() -> String {
    REVIEW.replace("选第一版，电梯那句很真。", "这一轮两稿都更具体了。")
}

/// The session's files in a task's workspace, and its instructions.
fn read_workspace(project: &TestProject, phase: &str) -> (String, String) {
    let workspace = project.open_task(&format_task(phase), "ann", &[]);
    assert_eq!(workspace.join("MEMORY.md").exists(), phase == "evolution");
    let entries = std::fs::read_dir(workspace.join(NAME)).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    (names.join(" "), std::fs::read_to_string(workspace.join(".gatefold/task.md")).unwrap())
}

#[test]
fn a_session_goes_from_nothing_to_evolution_on_printed_commands() {
    let project = TestProject::empty();
    project.run_ok("init --pack triadic");
    let printed =
        |line: &str| project.run(line).stdout.trim_end().lines().last().unwrap().to_owned();
    project.run_ok(&printed("next").replace("NAME", "远程办公"));
    let mut phases = Vec::new();
    let mut answer = project.run_ok(&printed("next"));
    loop {
        let opened = answer.get("opened").unwrap_or(&answer);
        let Some(workspace) = opened["workspace"].as_str() else {
            if project.get_next() == "done" {
                break;
            }
            answer = project.run_ok(&printed("next"));
            continue;
        };
        let id = opened["task"]["id"].as_str().unwrap();
        let [_, session, phase] = id.split('/').collect::<Vec<_>>()[..] else { panic!("{id}") };
        assert!(!phases.contains(&phase.to_owned()), "{phase} came up twice");
        phases.push(phase.to_owned());

        let directory = Path::new(workspace).join(session);
        for (_, name, text) in FILES.iter().filter(|(writer, ..)| *writer == phase) {
            write_file(&directory.join(name), text);
        }
        if phase == "intent" {
            let state = std::fs::read_to_string(directory.join(STATE)).unwrap();
            write_file(&directory.join(STATE), state.replace("Template:", "Template: 博客文章"));
        }
        answer = project.run_ok(opened["package"]["finish_command"].as_str().unwrap());
    }
    assert_eq!(phases.join(" "), "intent research rules drafts reader user-review evolution");
    assert!(project.read("MEMORY.md").ends_with("远程办公\n\n- 禁用词：居然\n"));
    assert!(project.read("知识库.md").contains("三份报告都说效率持平。"));
    assert_eq!(list_codes(&project.run_ok("verify")), [""; 0]);
}

#[test]
fn each_role_gets_what_the_contract_lists() {
    let modules = |phase| {
        Session::before_phase(phase)
            .set_field("SEO", "on")
            .set_field("Style clone", "on")
            .set_field("Mode", "full\n- Language: en")
            .with_file("风格指纹.md", "爱用短句")
            .with_file("需求分析.md", "- 目标受众：刚入职的人\n- 禁用词：赋能\n")
            .with_file("写作规则.md", "## SEO 约束\n- 标题含关键词\n")
            .create_project()
    };
    let instructions = |task: &str| {
        task.split("## Instructions")
            .nth(1)
            .unwrap()
            .split("\n## ")
            .next()
            .unwrap()
            .trim()
            .to_owned()
    };
    let (files, executor) = read_workspace(&modules("drafts"), "drafts");
    assert_eq!(files, "session-state.md 写作规则.md 写作计划.md 需求分析.md");
    for given in ["One thing to try today", "delve", "赋能", "爱用短句", "标题含关键词"]
    {
        assert!(instructions(&executor).contains(given), "{given}: {executor}");
    }
    let (files, reader) = read_workspace(&modules("reader"), "reader");
    assert_eq!(files, "session-state.md 初稿-v1.md 初稿-v2.md 需求分析.md");
    insta::assert_snapshot!(instructions(&reader), @"
    You are the Reader. Read every draft as the person it is meant for, with their knowledge and their patience:
    刚入职的人

    Write `读者点评.md` and start it with this table. Put one number in each cell, from 0 to the row's weight. A total is the sum of its column; give totals nowhere else.

    | Dimension | Weight | 初稿-v1.md | 初稿-v2.md |
    |---|---|---|---|
    | Hook | 12 | | |
    | Audience fit | 16 | | |
    | Value | 12 | | |
    | Clarity | 8 | | |
    | Purpose | 12 | | |
    | Authenticity | 20 | | |
    | SEO | 10 | | |
    | Style match | 10 | | |
    | Total | 100 | | |

    Then quote each draft's best and worst passage, choose one draft, and give the changes that would help it most.
    Under 70 means that you would not use the draft. If that is true of all of them, score them so: the user then decides.

    The user's taboos. Take marks off for each that a draft breaks: 赋能

    Score the style against this fingerprint:

    爱用短句

    Score SEO against this checklist:

    - 标题含关键词
    ");
    let (files, _) = read_workspace(&modules("evolution"), "evolution");
    assert_eq!(files.split(' ').count(), 12);
}

#[test]
fn the_state_file_is_kept_current_around_the_users_own_lines() {
    let input = |text: &str| {
        let text = text
            .replace(
                "- Phase 1 intent lock: pending",
                "* **Phase 1 intent lock**：pending（聊了两轮）",
            )
            .replace("- Phase 3 drafts: pending\n", "- 记得周五前交\n");
        format!("\u{feff}{text}\n## 备忘\n猫在键盘上\n").replace('\n', "\r\n")
    };
    let session = Session::before_phase("research").set_field("Phase 5.5", "skipped (trial only)");
    let project = session.append_log("[10:00] Decision: 用博客").edit_state(input).create_project();
    project.run_ok(&format!("skip {} --reason 'no network'", format_task("research")));
    let state = project.read(&format_path(STATE));
    assert!(state.starts_with('\u{feff}') && !state.replace("\r\n", "").contains('\n'));
    insta::with_settings!({ filters => [(r"\[\d{4}[^\]]+\]", "[time]")] }, {
        insta::assert_snapshot!(state[state.find("## Phase").unwrap()..].replace('\r', ""), @"
        ## Phase Status
        - Phase 0 memory read: done
        - Phase 0.5 style clone: skipped
        * **Phase 1 intent lock**：done（聊了两轮）
        - Phase 1.5 research: skipped (no network)
        - Phase 1.6 SEO: skipped
        - Phase 2 rules: pending
        - 记得周五前交
        - Phase 4 reader review: pending
        - Phase 5 user review: pending
        - Phase 5.5 evolution: skipped (trial only)
        - Phase 3 drafts: pending

        ## Decision Log
        - [10:00] Decision: 用博客
        - [time] Decision: skipped research (by ann): no network

        ## 备忘
        猫在键盘上
        ");
    });

    project.run_ok(&format!("repair session/{NAME}"));
    assert_eq!(project.read(&format_path(STATE)), state);
    project.run_ok(&format!("reopen {}", format_task("research")));
    assert_eq!(project.get_next(), format_task("research"));
    assert!(project.read(&format_path(STATE)).contains("research: pending (no network)"));
}

const LOW: &str = "v1: 62/100\nv2: 58/100\n";
const NEW_DRAFTS: [(&str, &str); 3] = [
    ("初稿-v1.md", "通勤省下的两个小时，后来全都拿去开会了。"),
    ("初稿-v2.md", "我的工位离床只有四步，这是最大的麻烦。"),
    ("执行报告.md", "- 版本差异：通勤与工位。\n- 字数：偏短。\n- 未满足的约束：无\n"),
];

#[test]
fn a_full_rewrite_needs_new_text_and_a_new_review() {
    let project =
        Session::before_phase("user-review").with_file("读者点评.md", LOW).create_project();
    assert_eq!(project.run_ok("next")["task"]["kind"], "decision");
    project.run_ok(&format!("decide {} full-rewrite", format_task("rejected")));
    assert!(project.read(&format_path(STATE)).contains("- Multi-modal iteration: full-rewrite\n"));

    project.open_task(
        &format_task("drafts"),
        "ann",
        &[(&format_path("初稿-v1.md"), NEW_DRAFTS[0].1)],
    );
    project.run_refused(&format!("complete {}", format_task("drafts")), "ITERATION_NOT_FOLLOWED");
    complete_phase(&project, "drafts", &NEW_DRAFTS);
    complete_phase(&project, "reader", &[("读者点评.md", REVIEW)]);
    assert_eq!(project.get_next(), format_task("user-review"));
}

#[test]
fn revised_requirements_are_carried_through_every_phase() {
    let project =
        Session::before_phase("user-review").with_file("读者点评.md", LOW).create_project();
    project.run_ok(&format!("decide {} revise-requirements", format_task("rejected")));
    complete_phase(&project, "intent", &[("需求分析.md", "改写给管理者看。")]);
    complete_phase(&project, "research", &[]);
    complete_phase(&project, "rules", &[("写作计划.md", "先讲成本。")]);
    complete_phase(&project, "drafts", &NEW_DRAFTS);
    let review = REVIEW.replace("| 24 | 21 |", "| 4 | 1 |").replace("| 82 | 75 |", "| 62 | 55 |");
    complete_phase(&project, "reader", &[("读者点评.md", &review)]);
    assert_eq!(project.get_next(), format_task("rejected"));
}

#[test]
fn each_iteration_mode_requires_its_kind_of_change() {
    let (v1, v2) = (FILES[4].2.trim(), FILES[5].2.trim());
    for (mode, right) in
        [("diff-modify", format!("{v1}还有食堂。")), ("feature-synthesis", format!("{v1}{v2}"))]
    {
        let project = Session::before_phase("evolution")
            .with_file("用户反馈.md", "再改改。\n\nNext round: yes\n")
            .create_project();
        project.run_ok(&format!("decide {} {mode}", format_task("iterate")));
        project.open_task(
            &format_task("drafts"),
            "ann",
            &[(&format_path("初稿-v2.md"), NEW_DRAFTS[0].1)],
        );
        project
            .run_refused(&format!("complete {}", format_task("drafts")), "ITERATION_NOT_FOLLOWED");
        complete_phase(&project, "drafts", &[("初稿-v2.md", &right), NEW_DRAFTS[2]]);
        complete_phase(&project, "reader", &[("读者点评.md", &create_second_review())]);
        let feedback = "再改改。\n\nNext round: yes\n\n可以了。\n\nNext round: no\n";
        complete_phase(&project, "user-review", &[("终稿.md", &right), ("用户反馈.md", feedback)]);
        assert_eq!(project.get_next(), format_task("evolution"));
    }
}

#[test]
fn a_proposal_is_added_to_the_memory_and_steers_the_next_session() {
    let project = Session::before_phase("evolution").create_project();
    let history = project.read("MEMORY.md");
    complete_phase(&project, "evolution", &[("进化建议.md", "# 建议\n\n- 禁用词：电梯\n")]);
    // Another session may have added to the memory in the meantime.
    project.write("MEMORY.md", format!("{history}- 少用感叹号"));
    project.run_ok("advance");
    assert_eq!(project.get_next(), "done");
    insta::assert_snapshot!(project.read("MEMORY.md"), @"
    # MEMORY

    ## 全局偏好
    - 短句
    - 少用感叹号

    ## [blog post] 2026-05-18_1030-远程办公

    ### 建议

    - 禁用词：电梯
    ");

    Session::before_phase("reader").write_files(&project, "2026-06-01_0900-again");
    assert!(list_codes(&project.run_ok("next")["task"]).contains(&"TABOO_IGNORED"));
}

#[test]
fn a_no_op_note_leaves_the_memory_alone() {
    let project = Session::before_phase("evolution").create_project();
    complete_phase(&project, "evolution", &[("进化建议.md", "No-op: the user changed nothing.")]);
    assert_eq!(project.get_next(), "done");
}

#[test]
fn chapters_wait_for_those_that_they_depend_on() {
    let plan = "| 章 | 标题 | 目标字数 | 依赖 |\n|---|---|---|---|\n| 1 | 绪论 | 10 | 第二章 |\n| 2 | 方法 | 10 | - |\n";
    let project = Session::before_phase("drafts")
        .set_field("Mode", "long-form")
        .with_file("写作计划.md", plan)
        .create_project();
    let chapter = |number| format!("chapter/{NAME}/{number}/drafts");
    let texts = ["本文要回答两个小问题。", "我们访谈了十二位同事。"];
    for number in [2, 1] {
        let tasks = project.run_ok("next --all")["tasks"].clone();
        assert_eq!(
            (tasks.as_array().unwrap().len(), &tasks[0]["id"]),
            (1, &chapter(number).into())
        );
        let file = format_path(&format!("章节/第{number}章.md"));
        project.open_task(&chapter(number), "ann", &[(&file, "太短")]);
        project.run_refused(&format!("complete {}", chapter(number)), "LENGTH_OUT_OF_RANGE");
        project.complete_task(&chapter(number), "ann", &[(&file, texts[number - 1])]);
    }
    project.open_task(&format_task("drafts"), "ann", &[(&format_path("初稿-v1.md"), texts[0])]);
    project.run_refused(&format!("complete {}", format_task("drafts")), "CHAPTER_LEFT_OUT");
    complete_phase(
        &project,
        "drafts",
        &[("初稿-v1.md", &texts.join("\n\n")), ("执行报告.md", REPORT)],
    );
    assert_eq!(project.get_next(), format_task("reader"));

    project.write(&format_path("章节/第2章.md"), "我们访谈了十三位同事。");
    assert_eq!(project.get_next(), chapter(1));
}

#[test]
fn generated_files_end_in_one_newline_and_have_no_trailing_whitespace() {
    let project =
        Session::before_phase("research").edit_state(|text| format!("{text}\n\n")).create_project();
    project.write("MEMORY.md", "# MEMORY\n\n- 短句\n\n\n");
    complete_phase(&project, "research", &[("联网调研.md", "效率持平。  \n \n未核实。\t\n\n")]);
    Session::before_phase("evolution")
        .without_file(STATE)
        .without_file("联网调研.md")
        .write_files(&project, NAME);
    complete_phase(
        &project,
        "evolution",
        &[("进化建议.md", "- 语调：平实 \n- 依据：删了感叹号  \n\n")],
    );
    project.run_ok("advance");
    for (path, content) in
        [("MEMORY.md", "平实"), ("知识库.md", "未核实"), (&format_path(STATE), "done")]
    {
        let text = project.read(path);
        assert!(text.contains(content), "{text:?}");
        assert_eq!(text, format!("{}\n", text.trim_end()));
        assert!(text.lines().all(|line| line == line.trim_end()), "{text:?}");
    }
}
