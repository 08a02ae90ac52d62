//! Which reasons justify a skip.

use super::{STATE, Session, assert_next, format_path, format_task};

fn create_skipping_session(reason: &str) -> Session {
    Session::before_phase("research").set_field("Phase 1.5", &format!("skipped ({reason})"))
}

#[test]
fn a_reason_counts_only_if_a_whole_clause_states_it() {
    let valid = [
        "no-network",
        "private-topic: my divorce",
        "user-declined",
        "私人话题",
        "用户不要搜索",
        "没有网络",
        "user says no search",
        "the user doesn't want a web search",
        "an internal memo",
        "the network was down",
        "private topic, no need to search",
        "用户说不用搜",
        "涉及个人隐私",
        "网络不可用",
    ];
    assert_next(valid.map(|reason| (create_skipping_session(reason), "rules")));
    let invalid = [
        "",
        "no time",
        "not a private matter",
        "private: no",
        "the user wants research",
        "the user is busy",
        "no network problems",
        "offline, but it is back",
        "user did not say no search",
        "instant mode",
        "话题并不私密",
        "不是私人话题",
        "用户要求调研，但我赶时间",
        "用户没说不用搜",
        "网络没问题",
    ];
    assert_next(
        invalid.map(|reason| (create_skipping_session(reason), "research STATUS_UNFOUNDED")),
    );
}

#[test]
fn a_status_line_may_give_its_reason_in_several_forms() {
    let research = |value| Session::before_phase("research").set_field("Phase 1.5", value);
    let evolution = |value| Session::before_phase("evolution").set_field("Phase 5.5", value);
    assert_next([
        (research("Skipped: user says no search"), "rules"),
        (research("**skipped** — 私人话题"), "rules"),
        (research("跳过（即兴模式）").set_field("Mode", "instant"), "rules"),
        (research("skipped\n  - reason: offline"), "rules"),
        (research("skipped"), "research STATUS_UNFOUNDED"),
        (research("pending | done | skipped"), "research STATUS_UNFOUNDED"),
        (evolution("skipped (user says it was just a test)"), "done"),
        (evolution("跳过（用户说只是试写）"), "done"),
        (evolution("skipped (not a trial)"), "evolution STATUS_UNFOUNDED"),
        (evolution("跳过（不是试写）"), "evolution STATUS_UNFOUNDED"),
    ]);
}

#[test]
fn the_reason_may_be_in_the_decision_log() {
    let logged = |entry| {
        Session::before_phase("research").set_field("Phase 1.5", "skipped").append_log(entry)
    };
    assert_next([
        (logged("[10:00] Decision: skip research, private topic"), "rules"),
        (logged("[10:00] Decision: Phase 1.5 skipped because the user asked"), "rules"),
        (logged("[10:00] Risk / fallback: no network"), "rules"),
        (logged("【10:00】决策：跳过联网调研，话题私密"), "rules"),
        (logged("[10:00] Decision: skip research"), "research"),
        (logged("[10:00] Decision: do not skip research, private topic"), "research"),
        (logged("决策：不要跳过调研，私人话题"), "research"),
        (logged("[10:00] Decision: use a personal tone"), "research"),
        (logged("[10:00] Decision: skip SEO, private piece"), "research"),
        (logged("[10:00] Decision: the user chose the blog template"), "research"),
    ]);
}

#[test]
fn the_skip_command_refuses_any_other_reason() {
    for (phase, reason, next) in
        [("research", "private-topic", "rules"), ("evolution", "只是试写", "")]
    {
        let project = Session::before_phase(phase).create_project();
        let skip = format!("skip {} --reason", format_task(phase));
        let refusal = project.run_json(&format!("{skip} 'in a hurry'"), 1);
        assert!(refusal["findings"][0]["fix"].as_str().unwrap().contains(reason), "{refusal}");
        assert_eq!(refusal["findings"][0]["code"], "SKIP_REASON_INVALID");
        assert_eq!(project.get_next(), format_task(phase));
        project.run_ok(&format!("{skip} {reason}"));
        assert_eq!(
            project.get_next(),
            if next.is_empty() { "done".into() } else { format_task(next) }
        );
    }
}

#[test]
fn a_keyword_still_counts_below_work_of_the_first_release() {
    let project = Session::before_phase("reader").create_project();
    project.run_ok(&format!("adopt {}", format_task("drafts")));
    project.replace(&format_path(STATE), "research: done", "research: skipped (the user is busy)");
    std::fs::remove_file(project.path(&format_path("联网调研.md"))).unwrap();
    let get_research_state = || {
        let states = project.get_states(&format!("session/{}", super::NAME));
        states.split(' ').nth(3).unwrap().to_owned()
    };
    assert_eq!(get_research_state(), "skipped");
    project.replace(&format_path(STATE), "- Mode:", "- Language: auto\n- Mode:");
    assert_eq!(get_research_state(), "ready");
}
