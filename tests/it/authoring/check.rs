//! `check` reports each error with its location.

use insta::assert_snapshot;

use super::{create_edited_post, format_check_errors, format_check_findings};
use crate::support::TestProject;

const SHORT: &str = "draft.words >= settings.min_words";
const VERDICT: &str = r#"review.data.verdict == "pass""#;

#[test]
fn every_pack_has_no_errors_or_warnings() {
    let directory = TestProject::empty();
    for pack in directory.run_ok("packs")["packs"].as_array().unwrap() {
        let checked = directory.run_ok(&format!("check --pack {}", pack["name"]));
        assert_eq!(checked["findings"], serde_json::json!([]), "{pack}");
    }
}

#[test]
fn a_misspelt_key_is_underlined_with_a_suggestion() {
    let project = create_edited_post(&[("independent_of", "independant_of")]);
    assert_snapshot!(project.capture_output("check"), @r#"
    error[RULES_INVALID]: unknown key `independant_of`
      --> gatefold/routes/post.toml:34:1
       |
    34 | independant_of = ["draft"]
       | ^^^^^^^^^^^^^^
       |
       = help: did you mean `independent_of`?

    [exit 2]
    "#);
}

#[test]
fn all_errors_are_reported_in_one_run() {
    let project = create_edited_post(&[
        ("context = ", "requries = "),
        (SHORT, "brief.wrods >= settings.min_wrods && count(review) > 0"),
        ("{{ draft.words }}", "{{ draft.chars | lenght }} {{ page }} {{ shout(name) }}"),
        ("{{ settings.min_words }} words.", "{{ settings.words }}{% if name is oddd %}{% endif %}"),
        (VERDICT, r#"review.data.verdict == "passed" && rule_text("words.txt") != """#),
    ]);
    assert_snapshot!(format_check_errors(&project), @"
    error routes/post.toml:17: there is no setting `words`
      choose from `min_words`
    error routes/post.toml:17: there is no test `oddd`
      did you mean `odd`?
    error routes/post.toml:19: unknown key `requries`
      choose from `id`, `title`, `renamed_from`, `role`, `after`, `prompt`, `reads`, `context`, `hidden`, `hidden_context`, `follows`, `writes`, `includes`, `includes_when`, `when`, `skip`, `skip_reason`, `independent_of`, `allow_unknown_worker`, `who`, `tools`, `session`, `reply`, `in_place`, `seal`, `seal_except`, `seal_against`, `reopen_on_amend`, `locked`, `evidence`, …
    error routes/post.toml:24: a text has no property `wrods`
      did you mean `words`?
    error routes/post.toml:24: the artifact `review` is not declared for this rule
      add it to the phase's `reads` or `context`; a prompt cannot see what is `hidden`
    error routes/post.toml:24: there is no function `count`
      write `.len()` for a list or a string, and `.words` or `.chars` for a text
    error routes/post.toml:24: there is no setting `min_wrods`
      did you mean `min_words`?
    error routes/post.toml:25: `shout` is not defined here
      choose from `brief`, `draft`, `name`, `settings`, `subject`, `previous`, `phases`, `listing`, `conflicts`, `before`
    error routes/post.toml:25: only scripts have `chars`, and not templates
      choose from `exists`, `path`, `name`, `stem`, `line`, `text`, `words`, `sha256`, `data`, `vars`, `section`, `before`, `diff`
    error routes/post.toml:25: the artifact `page` is not declared for this rule
      add it to the phase's `reads` or `context`; a prompt cannot see what is `hidden`
    error routes/post.toml:25: there is no filter `lenght`
      did you mean `length`?
    error routes/post.toml:38: the schema `review.json` does not allow `passed` for `verdict`
      did you mean `pass`?
    error routes/post.toml:38: there is no `words.txt` in `rules/`
      there are none to choose from
    ");
}

#[test]
fn cycles_are_reported() {
    let project = TestProject::with_routes(&[
        (
            "a",
            "# It needs b.\nneeds = ['b']\n[[phase]]\nid = 'x'\nafter = ['y']\n[[phase]]\nid = 'y'",
        ),
        ("b", "needs = ['a']\n[[phase]]\nuse = 'group.toml'"),
        (
            "c",
            "[artifacts]\nleft = { path = 'l/{n}', list = 'right.map(|it| it.stem)' }\n\
             right = { path = 'r/{n}', list = 'left.map(|it| it.stem)' }\n[[phase]]\nid = 'x'",
        ),
    ]);
    project.write("gatefold/rules/group.toml", "[[phase]]\nuse = 'group.toml'");
    assert_snapshot!(format_check_errors(&project), @"
    error routes/a.toml:2: `needs` makes a cycle: a → b → a
      remove one of these
    error routes/a.toml:5: `after` points forward to `y`, which can make a cycle
      name an earlier phase, or reorder the phases
    error routes/c.toml:2: `list` makes a cycle: left → right → left
      list one of them from other artifacts
    error rules/group.toml:2: these groups use each other in a cycle
      remove one `use`
    ");
}

#[test]
fn paths_outside_the_project_are_reported() {
    let project = create_edited_post(&[
        ("guides/*.md", "../guides/*.md"),
        ("posts/{name}/draft.md", "/srv/{name}.md"),
        ("site/{name}.md", ".git/hooks/{name}"),
        (r#"schema = "review.json""#, r#"schema = "../review.json""#),
    ]);
    assert_snapshot!(format_check_errors(&project), @"
    error routes/post.toml:9: `../guides/*.md` is outside the project
      write a path inside the project, such as `drafts/{name}.md`
    error routes/post.toml:10: `/srv/{name}.md` is outside the project
      write a path inside the project, such as `drafts/{name}.md`
    error routes/post.toml:11: there is no schema `../review.json`
      did you mean `review.json`?
    error routes/post.toml:49: the path of `page` is reserved for the rules, the ledger or git
      give it another path
    ");
}

#[test]
fn only_an_action_writes_a_formal_artifact() {
    let project = create_edited_post(&[(r#"run = "write(page, draft.text)""#, "")]);
    assert_snapshot!(format_check_errors(&project), @"
    error routes/post.toml:49: `publish` writes the formal artifact `page`, and is not an action
      write a candidate, and promote it with `run`
    ");
}

#[test]
fn nothing_is_bound_to_a_later_output() {
    let project = create_edited_post(&[(r#"reads = ["brief"]"#, r#"reads = ["brief", "review"]"#)]);
    assert_snapshot!(format_check_errors(&project), @"
    error routes/post.toml:15: `draft` is bound to `review`, which only the later phase `review` writes
      remove it from `reads`; or, if the later phase updates an existing file, add it to that phase's `reads`
    ");
}

#[test]
fn a_review_cannot_write_what_it_reviews() {
    let project =
        create_edited_post(&[(r#"writes = ["review"]"#, r#"writes = ["review", "draft"]"#)]);
    assert_snapshot!(format_check_errors(&project), @"
    error routes/post.toml:29: `review` writes `draft`, which it reviews
      write the review to a file of its own
    ");
    let by_another_name =
        create_edited_post(&[("posts/{name}/review.json", "posts/{name}/draft.md")]);
    assert!(
        format_check_errors(&by_another_name)
            .contains("`review` writes `review`, which it reviews")
    );
}

#[test]
fn work_goes_back_only_to_what_the_sender_reads() {
    let project = create_edited_post(&[
        ("\nback_to = \"draft\"", "\nback_to = \"publish\""),
        (r#"reads = ["draft", "review"]"#, r#"reads = ["brief"]"#),
    ]);
    assert_snapshot!(format_check_errors(&project), @"
    error routes/post.toml:40: `back_to` points forward to `publish`, which can make a cycle
      name an earlier phase, or reorder the phases
    error routes/post.toml:43: `approve` sends work back to `draft`, but reads nothing that it writes or that is made from that
      add an output of `draft` to `reads`
    ");
}

#[test]
fn a_gate_may_read_every_documented_phase_field() {
    for field in ["worker", "round", "event", "run"] {
        let guard = format!("phases.draft.{field} != ()");
        create_edited_post(&[(VERDICT, &guard)]).run_ok("check");
    }
}

#[test]
fn a_gate_cannot_depend_on_a_field_that_nothing_writes() {
    let guards = [
        r#"!("blocker" in review.data) || review.data.blocker == """#,
        r#"let data = review.data; data.get("verdikt") != "revise""#,
        r#"review.data.verdict != "reject""#,
        r#"settings.get("strict") != true"#,
        r#"phases.draft.option != "no""#,
        r#"phases.approve.option != "no""#,
        r#"phases.draft.skip_reason == ()"#,
        r#"phases.draft.get("rounds") != 3"#,
    ];
    let shown: String =
        guards.map(|guard| format_check_errors(&create_edited_post(&[(VERDICT, guard)]))).concat();
    assert_snapshot!(shown, @"
    error routes/post.toml:38: the schema `review.json` does not declare the key `blocker`
      choose from `verdict`, `why` (or add it to the schema's `properties`)
    error routes/post.toml:38: the schema `review.json` does not declare the key `verdikt`
      did you mean `verdict`? (or add it to the schema's `properties`)
    error routes/post.toml:38: the schema `review.json` does not allow `reject` for `verdict`
      choose from `pass`, `revise`
    error routes/post.toml:38: there is no setting `strict`
      choose from `min_words`
    error routes/post.toml:38: nothing sets the `option` of `draft`, which is not a decision
      name a phase that has `ask`
    error routes/post.toml:38: `approve` has no option `no`
      choose from `yes`, `not-yet`
    error routes/post.toml:38: nothing sets the `skip_reason` of `draft`, which is mandatory
      name a phase that has `skip`
    error routes/post.toml:38: a phase has no `rounds`
      did you mean `round`?
    ");
}

#[test]
fn a_gate_that_cannot_fail_is_reported() {
    for check in ["true", "[]", "draft.exists", "draft.words >= 0", "draft.words > 5 || true"] {
        let found = format_check_findings(&create_edited_post(&[(SHORT, check)]), 0);
        assert!(found.contains("warning routes/post.toml:24: the gate `TOO_SHORT` can never fail"));
    }
    let handoff = create_edited_post(&[
        (SHORT, "draft.words > before.draft.words"),
        ("fix =", "handoff = true\nfix ="),
    ]);
    assert_snapshot!(format_check_errors(&handoff), @"
    error routes/post.toml:24: the gate `TOO_SHORT` never runs: a handoff has no `before`
      remove `handoff`
    ");
}

#[test]
fn similar_valid_rules_pass() {
    let project = create_edited_post(&[
        (SHORT, "guides.all(|draft| draft.exists)"),
        (VERDICT, r#"let it = review.data; it = #{ ok: it.verdict }; it.get("ok") == "pass""#),
        ("say more", "{{ 'a | b is c' | upper }} {# x | y #}{% raw %}{{ a | b }}{% endraw %}"),
    ]);
    assert_eq!(format_check_findings(&project, 0), "");
}

#[test]
fn a_file_that_does_not_parse_is_one_error() {
    let project = create_edited_post(&[("[artifacts]", "[artifacts")]);
    project.write("gatefold/overlays/post.toml", "[remove_gate]\ndraft = ['TOO_SHORT']");
    assert_snapshot!(format_check_errors(&project), @"
    error routes/post.toml:7: unclosed table, expected `]`
      fix the TOML syntax
    ");
}

#[test]
fn a_proxy_must_name_a_decision_that_it_can_answer() {
    let project = TestProject::from_sample("post");
    let entry = |task, option| format!("[[proxy]]\ntask = '{task}'\noption = '{option}'\n");
    let entries = [("post/aprove", "yes"), ("post/bees/approve", "yse"), ("post/approve", "yes")];
    project.write("gatefold.toml", entries.map(|(task, option)| entry(task, option)).concat());
    assert_snapshot!(format_check_errors(&project), @r#"
    error gatefold.toml:2: there is no decision `post/aprove`
      did you mean `post/approve`?
    error gatefold.toml:6: `approve` has no option `yse`
      did you mean `yes`?
    warning gatefold.toml:8: a proxy never answers `approve`, which needs a person
      remove the entry, or give the decision `risk = "low"` and no `who`
    "#);
}

#[test]
fn syntax_from_other_languages_gets_a_hint() {
    let foreign_syntax = [
        "draft.words > 5 and brief.exists",
        "draft.find('bees').is_empty()",
        "{{ draft.words }} > 5",
        "draft.lines.all(line => line.words < 9)",
        "draft.words = 5",
        r#"draft.prose.contains("bees")"#,
        "draft.prose.wrods > 5",
    ];
    let written =
        |check: &str| create_edited_post(&[(&format!("\"{SHORT}\""), &format!("'''{check}'''"))]);
    assert_snapshot!(foreign_syntax.map(|check| format_check_errors(&written(check))).concat(), @r#"
    error routes/post.toml:24: expecting ';' to terminate this statement
      write `&&`, `||` and `!` for and, or and not
    error routes/post.toml:24: invalid character: 'bees'
      write a string in double quotes
    error routes/post.toml:24: unexpected '>'
      a script uses a variable by its bare name; `{{…}}` belongs in prompts and messages
    error routes/post.toml:24: expecting ',' to separate the arguments to function call 'all'
      write a closure as `|item| …`
    error routes/post.toml:24: the gate `TOO_SHORT` ends in an assignment, so it returns no value
      compare with `==`, or end with the result
    error routes/post.toml:24: a text has no function `contains`
      for Rhai's string functions, put `.text` first: `draft.text.contains("x")`
    error routes/post.toml:24: a text has no property `wrods`
      did you mean `words`?
    "#);
    assert_snapshot!(format_check_errors(&create_edited_post(&[(SHORT, r#"draft.find("a")"#)])), @r#"
    error routes/post.toml:24: unexpected key or value, expected newline, `#`
      a string ends at its first inner quote: put one that contains `"` in single quotes
    "#);
    assert_eq!(
        format_check_findings(
            &written(r#"let draft = draft.text; draft.contains("a") && draft.len > 0"#),
            0
        ),
        ""
    );
    let in_function = r#"fn has(draft) { draft.contains("a") } has(draft.text)"#;
    assert_eq!(format_check_findings(&written(in_function), 0), "");

    let advice = |script| {
        TestProject::from_sample("post")
            .run_refused(&format!("eval post/bees/draft '{script}'"), "GATE_ERROR")
    };
    assert_eq!(advice("#{ all: brief.lines }.all.length")["fix"], "write `.len()`");
    assert!(
        advice(r#""bees" in #{ one: brief }.one"#)["fix"].as_str().unwrap().contains("`.text`")
    );
}

#[test]
fn files_with_a_wrong_path_or_format_are_reported() {
    let project = TestProject::from_sample("post");
    for path in ["overlay/post.toml", "overlays/post.yaml", "post.toml", "rules/words.toml"] {
        project.write(&format!("gatefold/{path}"), "words = [");
    }
    assert_snapshot!(project.capture_output("check"), @"
    warning RULES_INVALID nothing reads `gatefold/overlay`
      fix: did you mean `overlays/`?
    warning RULES_INVALID nothing reads `gatefold/overlays/post.yaml`
      fix: end its name in `.toml`; scripts and data belong in `rules/`
    warning RULES_INVALID nothing reads `gatefold/post.toml`
      fix: move it to `routes/`, `overlays/` or `tests/`
    RULES_INVALID gatefold/rules/words.toml:1: unclosed array, expected `]`
      fix: fix its syntax
    [exit 2]
    ");
    project.write("gatefold/routes/team.toml", "extends = 'post'\n[remove_gate]");
    assert_snapshot!(format_check_errors(&project), @"
    error routes/team.toml:1: this is an overlay, not a route
      move it to `overlays/`
    ");
    assert!(project.capture_output("check --rules .").contains("did you mean `./gatefold`?"));
}

#[test]
fn guessed_keys_get_suggestions() {
    let route =
        "[[phase]]\nid = 'review'\nreads = 'draft'\nwrites = ['review']\n[[gate]]\ncode = 'BAD'";
    assert_snapshot!(format_check_errors(&TestProject::with_routes(&[("memo", route)])), @r#"
    error routes/memo.toml:3: string "draft" is not valid here
      write a list, in `[…]`
    error routes/memo.toml:4: there is no artifact `review`
      declare it under `[artifacts]`: `review = { path = "…" }`
    error routes/memo.toml:5: a gate belongs to a phase
      write `[[phase.gate]]`, below its phase
    "#);
}
