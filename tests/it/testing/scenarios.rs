use insta::assert_snapshot;
use serde_json::Value;

use super::{create_project_with_scenarios, read_all_files};
use crate::support::{TestProject, get_repository_root, list_codes};

fn get_counts(answer: &Value) -> [u64; 4] {
    ["passed", "failed", "gates", "gates_covered"].map(|key| answer[key].as_u64().unwrap())
}

#[test]
fn the_scenarios_in_the_manual_pass_and_cover_the_gates() {
    let manual = std::fs::read_to_string(get_repository_root().join("docs/testing.md")).unwrap();
    let blocks = manual.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next());
    let example = blocks.into_iter().find(|block| block.contains("[[scenario]]")).unwrap();
    let project = create_project_with_scenarios("");
    project.write("gatefold/tests/post.toml", format!("\u{feff}{}", example.replace('\n', "\r\n")));
    let before = read_all_files(project.root());
    assert_eq!(get_counts(&project.run_ok("test --require-coverage")), [3, 0, 2, 2]);
    assert_eq!(get_counts(&project.run_ok("test SHORT")), [1, 0, 2, 0]);
    assert_eq!(read_all_files(project.root()), before);

    let (elsewhere, rules) = (TestProject::empty(), project.path("gatefold"));
    assert_eq!(
        get_counts(&elsewhere.run_ok(&format!("test --rules '{}'", rules.display()))),
        [3, 0, 2, 2]
    );
}

#[test]
fn every_edit_and_request_does_what_it_says() {
    let project = create_project_with_scenarios(
        r#"
        [[scenario]]
        name = "edits come in order"
        try = "draft"
        copy.draft = "variants/short.md"
        repeat.draft = 3
        replace.draft = ["Buzz", "Hum"]
        append.draft = "More words here."
        contains.draft = "Hum. Hum. Hum. More words here."
        [[scenario.step]]
        set.draft = { "tags.0" = "bees", title = "Bees" }
        unset.draft = "title"
        contains.draft = ["---\ntags:", "- bees\n---\nHum."]
        lacks.draft = "title"
        [[scenario.step]]
        settings = { min_words = 50 }
        findings = "TOO_SHORT"
        [[scenario.step]]
        waive = "draft"
        code = "TOO_SHORT"
        reason = "Short is fine."
        next = "review"
        [[scenario.step]]
        remove = "draft"
        missing = "draft"
        state = { draft = "stale" }

        [[scenario]]
        name = "workers are who the step says"
        try = "review"
        as = "draft"
        refused = "NOT_INDEPENDENT"
        [[scenario.step]]
        try = "approve"
        agent = true
        refused = "PERSON_REQUIRED"
        [[scenario.step]]
        decide = "approve"
        option = "yes"
        [[scenario.step]]
        advance = true
        next = "done"
        [[scenario.step]]
        reopen = "review"
        next = "review"
        [[scenario.step]]
        skip = "review"
        reason = "No time."
        refused = "NOT_ALLOWED"

        [[scenario]]
        name = "a start of its own"
        sample = ""
        subject = "post/ants"
        files."posts/ants/brief.md" = "Ants."
        settings = { min_words = 1 }
        outputs."posts/ants/draft@2.md" = "Ants march on."
        outputs."posts/ants/review.json" = { verdict = "revise" }
        write.draft = "Ants march."
        adopt = "draft"
        [[scenario.step]]
        through = "review"
        next = "draft"
        [[scenario.step]]
        complete = "draft"
        refused = "NO_PROGRESS"
        [[scenario.step]]
        until = "review@2"
        contains.draft = "march on"
        "#,
    );
    project.write("gatefold/tests/variants/short.md", "Buzz. ");
    assert_snapshot!(project.capture_output("test"), @"
    ok 3 passed, 0 failed; 2 of 2 gates covered
    [exit 0]
    ");
}

#[test]
fn every_expectation_can_fail_and_shows_expected_beside_actual() {
    let project = create_project_with_scenarios(
        r#"
[[scenario]]
name = "refused after all"
try = "draft"
write.draft = "Bees dance."

[[scenario]]
name = "not refused"
try = "draft"
refused = "TOO_SHORT"

[[scenario]]
name = "all else"
through = "draft"

[[scenario.step]]
complete = "review"
set.review = { verdict = "revise" }
findings = "TOO_SHORT"
absent = "REJECTED"
message = "splendid"
next = "done"
state = { draft = "done" }
contains = { draft = "waggle", page = "Bees" }
lacks.draft = "dance"
missing = "review"

[[scenario]]
name = "nothing goes back"
try = "review"
sent_back = "draft"

[[scenario]]
name = "out of reach"
settings = { min_words = 100 }
until = "approve"
"#,
    );
    assert_snapshot!(project.capture_output("test"), @r#"
    FAILED refused after all  gatefold/tests/post.toml:3
      refused  line 5
        expected no refusal
        actual   a refusal with PREFLIGHT_FAILED, TOO_SHORT
      TOO_SHORT posts/bees/draft.md: 2 words are fewer than 5
        fix: say more
      PREFLIGHT_FAILED `post/bees/draft` was refused for 1 reason
        fix: fix each, then run `gatefold complete post/bees/draft --next --as draft` again
      failed  TOO_SHORT  gatefold/routes/post.toml:23
              draft.words >= settings.min_words
              draft.words = 2
              settings.min_words = 5

    FAILED not refused  gatefold/tests/post.toml:8
      refused  line 11
        expected a refusal with TOO_SHORT
        actual   no refusal
      passed  TOO_SHORT  gatefold/routes/post.toml:23
              draft.words >= settings.min_words
              draft.words = 6
              settings.min_words = 5

    FAILED all else  gatefold/tests/post.toml:17, step 2
      findings  line 20
        expected TOO_SHORT
        actual   REJECTED
      absent  line 21
        expected no REJECTED
        actual   REJECTED
      message  line 22
        expected "splendid"
        actual   no finding contains that text
      next  line 23
        expected done
        actual   post/bees/draft
      state of post/bees/draft  line 24
        expected done
        actual   stale
      contains.draft  line 25
        expected "waggle"
        actual   "Bees dance to show the way.\n"
      contains.page  line 25
        expected "Bees"
        actual   there is no such text file
      lacks.draft  line 26
        expected no "dance"
        actual   "Bees dance to show the way.\n"
      missing  line 27
        expected no review
        actual   `posts/bees/review.json` exists
      REJECTED posts/bees/review.json: the editor asks for a revision
        fix: revise the work of `draft`
      failed  REJECTED  gatefold/routes/post.toml:37
              review.data.verdict == "pass"
              review.data.verdict = "revise"
      passed  TOO_SHORT  gatefold/routes/post.toml:23
              draft.words >= settings.min_words
              draft.words = 6
              settings.min_words = 5

    FAILED nothing goes back  gatefold/tests/post.toml:29
      sent_back  line 32
        expected post/bees/draft
        actual   none
      passed  REJECTED  gatefold/routes/post.toml:37
              review.data.verdict == "pass"
              review.data.verdict = "pass"

    FAILED out of reach  gatefold/tests/post.toml:34
      until  line 37
        expected the simulation reaches approve
        actual   it stops at post/bees/draft
      TOO_SHORT [post/bees/draft] posts/bees/draft.md: 6 words are fewer than 100
        fix: say more

    FAILED 0 passed, 5 failed; 2 of 2 gates covered
    [exit 1]
    "#);
    assert_eq!(get_counts(&project.run_json("test", 1))[..2], [0, 5]);
}

#[test]
fn a_typo_in_a_scenario_never_passes() {
    let typos = [
        "missing = \"darft\"",
        "absent = \"TOO_SHROT\"",
        "try = \"darft\"",
        "subject = \"post/wasps\"\nabsent = \"TOO_SHORT\"",
        "subject = \"post/wasps\"\ncomplete = \"draft\"\nrefused = []",
        "settings = { min_wrods = 1 }\nnext = \"draft\"",
        "sample = \"smaple\"\nnext = \"done\"",
        "answers.\"post/aprove\" = \"yes\"\nnext = \"draft\"",
        "try = \"draft\"\nreplace.draft = [\"wasps\", \"ants\"]",
        "try = \"draft\"\nreplace.draft = [\"Bees\"]",
        "try = \"review\"\nunset.review = \"score\"",
        "try = \"review\"\nset.review = { \"verdict.a\" = 1 }",
        "remove = \"guides\"\nnext = \"draft\"",
        "copy.draft = \"../routes/post.toml\"\nnext = \"draft\"",
        "write.\"../out.md\" = \"Text.\"\nnext = \"draft\"",
    ];
    let project = create_project_with_scenarios(
        &typos.map(|typo| format!("[[scenario]]\nname = \"slip\"\n{typo}\n")).concat(),
    );
    let answer = project.run_json("test", 1);
    assert_eq!(get_counts(&answer)[..2], [0, typos.len() as u64]);
    let output = answer["failures"].as_array().unwrap().iter().map(|failure| {
        let [message, fix] =
            ["message", "fix"].map(|key| failure["findings"][0][key].as_str().unwrap());
        format!("{message}; {fix}\n")
    });
    assert_snapshot!(output.collect::<String>(), @r#"
    `darft` is not an artifact of this step's subject; did you mean `draft`? (a path is `./darft`)
    no finding has the code `TOO_SHROT`; did you mean `TOO_SHORT`?
    the route `post` has no phase `darft`; did you mean `draft`?
    the route `post` has no subject `wasps`; `gatefold status post` lists its subjects; a task is `ROUTE/SUBJECT/PHASE`
    the route `post` has no subject `wasps`; `gatefold status post` lists its subjects; a task is `ROUTE/SUBJECT/PHASE`
    no route declares the setting `min_wrods`; did you mean `min_words`?
    there is no directory `smaple` in `tests/`; did you mean `sample`?
    the route `post` has no phase `aprove`; did you mean `approve`?
    `posts/bees/draft.md` does not contain "wasps"; fix this edit
    `replace` takes pairs of the old text and the new; fix this edit
    `posts/bees/review.json` has no `score`; fix this edit
    `posts/bees/review.json` has no table or list that can contain `verdict.a`; fix this edit
    `guides` does not exist, so it cannot be removed; check its name
    `../routes/post.toml` is outside the project; fix this edit
    `../out.md` is outside the project; name a file in the project
    "#);
}

#[test]
fn errors_in_scenario_files_are_all_reported_with_their_locations() {
    let project = create_project_with_scenarios(
        r#"
[[scenario]]
name = "idle"
play = true

[[scenario]]
try = "draft"
adopt = "draft"

[[scenario.step]]
sample = "other"
refused = "TOO_SHORT"
"#,
    );
    project.write(
        "gatefold/tests/typo.toml",
        "[[scenario]]\nname = \"a\"\nrefsued = \"X\"\nfindings = 3",
    );
    let answer = project.run_json("test", 2);
    let output = answer["findings"].as_array().unwrap().iter().map(|finding| {
        let text = |key: &str| finding[key].as_str().unwrap();
        format!("{}:{}: {}\n", text("path"), finding["line"], text("message"))
    });
    assert_snapshot!(output.collect::<String>(), @"
    gatefold/tests/post.toml:3: this scenario cannot fail
    gatefold/tests/post.toml:7: this scenario has no name
    gatefold/tests/post.toml:7: this step makes two requests
    gatefold/tests/post.toml:11: this step has a key that only a scenario may have
    gatefold/tests/post.toml:11: this step makes no request
    gatefold/tests/typo.toml:3: unknown key `refsued`
    gatefold/tests/typo.toml:4: this key takes another kind of value, or a list of them
    ");
}

#[test]
fn no_tests_is_a_failure_and_so_may_an_uncovered_gate_be() {
    assert_eq!(list_codes(&TestProject::from_sample("post").run_json("test", 1)), ["NO_TESTS"]);
    let project = create_project_with_scenarios("[[scenario]]\nname = \"drafts\"\ntry = \"draft\"");
    assert_eq!(list_codes(&project.run_json("test zebra", 1)), ["NO_TESTS"]);
    assert_snapshot!(project.capture_output("test"), @"
    Gates not covered
      TOO_SHORT  never failed  post/draft   gatefold/routes/post.toml:23
      REJECTED   never ran     post/review  gatefold/routes/post.toml:37

    ok 1 passed, 0 failed; 0 of 2 gates covered
    [exit 0]
    ");
    assert_eq!(list_codes(&project.run_json("test --require-coverage", 1)), ["GATE_UNCOVERED"]);
}

#[test]
fn junit_contains_every_result_and_escapes_any_name() {
    let project = create_project_with_scenarios(
        r#"
[[scenario]]
name = "潮 <b> & \"c\" \u0007"
try = "draft"

[[scenario]]
name = "too short"
try = "draft"
write.draft = "No."
"#,
    );
    project.run_json("test --require-coverage --junit reports/junit.xml", 1);
    assert_snapshot!(project.read("reports/junit.xml"), @r#"
    <?xml version="1.0" encoding="UTF-8"?>
    <testsuites name="gatefold" tests="3" failures="2" errors="0">
      <testsuite name="gatefold/tests/post.toml" tests="2" failures="1" errors="0">
        <testcase classname="gatefold/tests/post.toml" name="潮 &#60;b&#62; &#38; &#34;c&#34; \u{7}" file="gatefold/tests/post.toml" line="3"/>
        <testcase classname="gatefold/tests/post.toml" name="too short" file="gatefold/tests/post.toml" line="7">
          <failure message="refused (line 9): expected no refusal, actual a refusal with PREFLIGHT_FAILED, TOO_SHORT">refused (line 9): expected no refusal, actual a refusal with PREFLIGHT_FAILED, TOO_SHORT
    TOO_SHORT: 1 words are fewer than 5
      fix: say more
    PREFLIGHT_FAILED: `post/bees/draft` was refused for 1 reason
      fix: fix each, then run `gatefold complete post/bees/draft --next --as draft` again
    TOO_SHORT: draft.words = 1
    TOO_SHORT: settings.min_words = 5</failure>
        </testcase>
      </testsuite>
      <testsuite name="rule set" tests="1" failures="1" errors="0">
        <testcase classname="rule set" name="GATE_UNCOVERED">
          <failure message="GATE_UNCOVERED: not every gate was seen both passing and failing">GATE_UNCOVERED: not every gate was seen both passing and failing
      fix: add a scenario for each</failure>
        </testcase>
      </testsuite>
    </testsuites>
    "#);
}
