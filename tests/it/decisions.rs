//! Send-backs, rounds, waivers, cards and the proxy policy.

use insta::assert_snapshot;
use serde_json::json;

use crate::post::{self, DRAFT, ROUTE, TEXT};
use crate::support::{TestProject, list_codes};

#[test]
fn anything_rejected_before_is_no_progress_and_a_hand_edit_ends_a_send_back() {
    let project = post::create_fresh();
    project.complete_draft("bees", TEXT).complete_review("bees", "revise");
    project.run_ok("verify");
    assert_eq!(
        project.write(DRAFT, TEXT.repeat(2)).get_states("post/bees"),
        "done stale waiting waiting"
    );
    project.complete_review("bees", "revise").open_task("post/bees/draft", "ann", &[(DRAFT, TEXT)]);
    project.run_refused("complete post/bees/draft", "NO_PROGRESS");
}

#[test]
fn after_the_last_round_a_person_decides_and_retry_resets_the_count() {
    let project = post::create_exhausted();
    assert_snapshot!(project.capture_output("next"), @"
    ready post/bees/review  decision for editor
      `REJECTED` is out of rounds. Try again, or let the work pass?
        retry: send it back again, with a fresh count
        waive: accept this content as it is
      ROUNDS_EXHAUSTED `REJECTED` has failed 3 times in a row
        fix: a person decides: `gatefold decide post/bees/review retry --card [card]`, or the same with `waive --note REASON`
      REJECTED posts/bees/review.json: the editor asks for a revision
        fix: revise the work of `draft`

    gatefold decide post/bees/review retry --card [card]
    gatefold decide post/bees/review waive --card [card]
    [exit 0]
    ");
    project.run_refused("open post/bees/review --as bob", "ROUNDS_EXHAUSTED");
    project.run_ok("decide post/bees/review retry");
    assert_eq!(project.get_states("post/bees"), "stale waiting waiting waiting");
    project.complete_draft("bees", TEXT).complete_review("bees", "revise");
    assert_eq!(project.get_next(), "post/bees/draft");
}

#[test]
fn a_waiver_shows_in_status_and_covers_that_content_only() {
    let project = post::create_exhausted();
    project.run_ok("decide post/bees/review waive --note 'good enough'");
    assert_eq!(project.get_next(), "post/bees/approve");
    assert!(project.capture_output("status").contains("`REJECTED` was waived by ann: good enough"));
    project.write(DRAFT, TEXT).complete_review("bees", "revise");
    assert_eq!(project.get_next(), "post/bees/draft");
}

#[test]
fn a_gate_can_forbid_its_waiver() {
    let project = post::create_exhausted();
    project.replace(ROUTE, "code = \"REJECTED\"", "code = \"REJECTED\"\nwaive = false");
    let card = project.run_ok("cards")["cards"][0]["id"].as_str().unwrap().to_owned();
    assert_eq!(
        project.run_ok("next")["commands"],
        json!([format!("gatefold decide post/bees/review retry --card {card}")])
    );
    project.run_refused("decide post/bees/review waive", "NOT_ALLOWED");
    project.run_refused("waive post/bees/review --reason please", "NOT_ALLOWED");
}

#[test]
fn a_plain_gate_is_waived_for_the_open_work() {
    let project = post::create_fresh();
    project.open_task("post/bees/draft", "ann", &[(DRAFT, "Buzz.")]);
    project.run_ok("waive post/bees/draft TOO_SHORT --reason 'a haiku' --as chief");
    project.open_task("post/bees/draft", "ann", &[(DRAFT, "Hum.")]);
    project.run_refused("complete post/bees/draft", "TOO_SHORT");
    assert_eq!(
        list_codes(&project.complete_task("post/bees/draft", "ann", &[(DRAFT, "Buzz.")])),
        ["WAIVED"]
    );
}

#[test]
fn a_card_is_used_once_is_invalid_when_the_content_changes_and_shows_a_diff() {
    let project = post::create_reviewed();
    let card = || project.run_ok("cards")["cards"][0].clone();
    let first = card()["id"].as_str().unwrap().to_owned();
    assert_eq!(card()["id"], first);
    project.run_ok(&format!("decide post/bees/approve yes --card {first}"));
    project.run_refused("decide post/bees/approve yes", "TASK_NOT_LEGAL");

    project.write(DRAFT, format!("{TEXT}They also hum.\n")).complete_review("bees", "pass");
    project.run_refused(&format!("decide post/bees/approve yes --card {first}"), "CARD_VOID");
    let second = card()["id"].as_str().unwrap().to_owned();
    assert_snapshot!(project.capture_output("cards").replace(&second, "[id]"), @"
    Card [id]  post/bees/approve  medium risk
      Put this post on the site?

      posts/bees/draft.md  9 words, changed since it was last approved
      │ --- approved
      │ +++ proposed
      │ @@ -1 +1,2 @@
      │  Bees dance to show the way.
      │ +They also hum.

      posts/bees/review.json  2 words, as last approved

      yes: goes on to `publish`, which writes `site/bees.md`
      not-yet: sends `draft` back

    gatefold decide post/bees/approve yes --card [card]
    gatefold decide post/bees/approve not-yet --card [card]
    [exit 0]
    ");
}

#[test]
fn an_option_sends_work_back_with_its_note_and_reopen_takes_that_back() {
    let project = post::create_reviewed();
    project.run_ok("decide post/bees/approve not-yet --note 'name the dance'");
    assert_eq!(
        project.run_ok("next")["task"]["findings"][0]["message"],
        "ann chose `not-yet` at `approve`: name the dance"
    );
    project.run_ok("reopen post/bees/approve");
    assert_eq!(project.get_states("post/bees"), "done done stale waiting");
}

#[test]
fn nothing_is_approved_by_default_and_a_proxy_answers_only_low_risk() {
    let project = post::create_reviewed();
    project.run_ok("advance");
    project.write(
        "gatefold.toml",
        "settings.min_words = 5\n[[proxy]]\ntask = 'post/approve'\noption = 'yes'",
    );
    for risk in ["medium", "high", "{{ \"odd\" }}"] {
        let rules = project.read(ROUTE);
        project.replace(ROUTE, "ask =", &format!("risk = '{risk}'\nask =")).run("advance");
        assert_eq!(project.write(ROUTE, rules).get_next(), "post/bees/approve", "{risk}");
    }
    project.replace(ROUTE, "ask =", "risk = 'low'\nask =").run_ok("advance");
    assert_eq!(project.get_next(), "done");
    let answer = &project.run_ok("log post/bees/approve")["events"][0];
    assert_eq!((&answer["by"], &answer["event"]["via"]), (&json!("proxy"), &json!("proxy")));
}

#[test]
fn the_log_tells_what_was_chosen_why_by_whom_and_what_it_replaced() {
    let project = post::create_reviewed();
    project.run_ok("decide post/bees/approve not-yet --note 'name the dance' --as chief");
    project.complete_draft("bees", "The waggle dance shows the way.\n");
    insta::with_settings!({ filters => vec![(r"\d{4}-\S+Z", "[time]")] }, {
        assert_snapshot!(project.capture_output("log"), @r"
        [time]  post/bees/draft  completed (ann)
            created posts/bees/draft.md (3520f6393f14)
        [time]  post/bees/review  completed (bob)
            created posts/bees/review.json (c88cfcda0380)
        [time]  post/bees/draft  sent back by `post/bees/approve`: chief chose `not-yet` at `approve`: name the dance (chief)
        [time]  post/bees/approve  chose `not-yet` (chief)
            why: name the dance
        [time]  post/bees/draft  completed (ann)
            wrote posts/bees/draft.md (b1e77029c8ae, replacing 3520f6393f14)
        [exit 0]
        ");
    });
}

#[test]
fn a_batch_answers_every_card_or_none() {
    let route = r#"
        each = "notes/{name}.md"
        artifacts.note.path = "notes/{name}.md"
        [[phase]]
        id = "approve"
        reads = ["note"]
        ask = "Keep it?"
        options = [{ id = "yes" }, { id = "no" }]
    "#;
    let project = TestProject::with_routes(&[("note", route)]);
    project.write("notes/a.md", "One.").write("notes/b.md", "Two.");
    let get_batch_command = || {
        let cards = project.run("cards").stdout;
        cards
            .lines()
            .find(|line| line.contains("note/*/approve") && line.contains(" yes "))
            .expect(&cards)
            .to_owned()
    };
    let outdated = get_batch_command();
    project.write("notes/b.md", "Three.");
    project.run_refused(outdated.trim(), "CARD_VOID");
    assert_eq!(project.get_states("note/a"), "ready");

    project.run_ok(get_batch_command().trim());
    assert_eq!(project.get_next(), "done");
}
