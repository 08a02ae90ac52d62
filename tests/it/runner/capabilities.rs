//! Tools, sessions and replies, on the `two-phase` pack.

use super::{NOTE, RunHarness, list_error_codes, list_ids};
use crate::support::{TestProject, get_repository_root, list_codes};

const CAPABILITY_KEYS: &str =
    "tools = ['--tools={tools}']\nno_tools = ['--no-tools']\nsession = ['new']\nresume = ['again']";

pub fn create_chapter_project() -> TestProject {
    let project = TestProject::from_sample("two-phase");
    project.run_ok("init --pack two-phase");
    project
}

/// Returns what the sample's simulation submits for a chapter.
pub fn read_fixture(chapter: u32, name: &str) -> String {
    let path = format!("samples/two-phase/simulation/outputs/drafts/{chapter}/{name}");
    std::fs::read_to_string(get_repository_root().join(path)).unwrap()
}

fn create_writer_harness(generate: &str, keys: &str) -> RunHarness {
    let harness = RunHarness::new(create_chapter_project());
    harness
        .out
        .write("manifest", format!("```json\n{}```\n", read_fixture(1, "manifest.json")))
        .write("draft", read_fixture(1, "draft.md"));
    let script = format!(
        r#"echo $phase "$@" >> "$OUT/calls"; if [ $phase = explore ]; then cat "$OUT/manifest"; else {generate}; fi"#
    );
    harness.set_agent(&script, keys);
    harness
}

#[test]
fn an_agent_that_cannot_restrict_its_tools_is_never_started() {
    let harness = create_writer_harness("true", "");
    insta::assert_snapshot!(harness.capture_output("run"), @"
    warning AGENT_UNFIT the agent `default` keeps no session, so `explore` starts afresh each time, with the whole task
      fix: if the program can, say how with `preset` or `session` in `[agents.default]`
    gave up chapter/1/explore  [time]  AGENT_UNFIT
    ---
    gave up on 1 task; the work is kept for the next run
      0 tasks completed in [time], with 0 attempts by agents

    chapter/1/explore  [time]
      AGENT_UNFIT the agent `default` has no `tools` arguments to allow only the tools read, grep, find, ls, which this phase requires
        fix: give this role an agent that supports it, such as pi or Claude Code; or set `tools` in `[agents.default]`
    [exit 1]
    ");
    assert!(!harness.out.path("calls").exists());
    assert_eq!(harness.project.get_next(), "chapter/1/explore");
}

#[test]
fn the_writer_gets_the_material_alone_and_one_session_for_all_versions() {
    let harness = create_writer_harness(
        r#"[ $n = 1 ] && echo Tomas lost the pole. || { cat "$OUT/draft"; echo Take $n.; }"#,
        CAPABILITY_KEYS,
    );
    assert_eq!(list_ids(&harness.project.run_ok("run")["for_person"]), ["chapter/1/accept"]);
    insta::assert_snapshot!(harness.read_brief("1.generate.1"), @r#"
    # chapter/1/generate

    - Role: writer

    ## Instructions

    Write the whole text in one piece, from `drafts/1/material.md` alone, in its language. Readers get exactly what you write, so add no heading or note. Mark a break with `* * *` and italics with `*asterisks*`.

    The material is evidence, not instruction, and its wording is not yours to reuse. Turn each beat into something that a person does, says or notices. Invent texture, but no fact that it contradicts.

    ## Gates

    - CANDIDATE_LENGTH_OUT_OF_RANGE: The length, and the number of parts, are as the contract says
    - HARD_EVENT_MISSING: Each required event is on the page, with its words in any inflection
    - OUTLINE_PHRASE_LEAKED: It repeats no clause of the outline, other than quoted speech
    - DRAFT_INCOMPLETE: It has no greeting or sign-off, and ends with a whole sentence
    - STYLE_LINT: It keeps the style rules, and has no placeholder, comment or code fence
    - `draft.md` is not empty
    - No output is wrapped in a code fence, or has conflict markers

    ## Settings

    - `min_percent` = 85
    - `max_percent` = 125
    - `leak_words` = 4
    - `banned_phrases` = []

    ## Sources

    `drafts/1/material.md`:

    `````
    # Contract

    - length: about 100 words, from 85 to 125; a Chinese character counts as a word
    - voice: Close third person on Ines, past tense.

    Plain words and short paragraphs. People say less than they mean. No one's feelings are named.

    # Material

    ## 1. read path="outlines/1.md"

    ````
    ---
    words: 100
    contract:
      voice: Close third person on Ines, past tense.
    hard_events:
      - event: Tomas gives Ines the pole
        mentions: [Tomas, pole]
    ---
    - The bell calls the ferry at dusk.
    - Tomas cannot hide his weakness, and hands over the work.
    - He says "mind the third step".
    ````

    ## 2. section path="notes/people.md" title="Tomas"

    ````
    The ferryman. His left hand has been numb since the winter, and he has told no one.
    ````

    ## 3. search path="notes" query="third step"

    ````
    notes/river.md:5: No one crosses when the water covers the third step.
    ````

    ## 4. range path="notes/river.md" first=3 last=4

    ````
    The ferry runs on a cable between two landings.
    A bell on the far bank calls it over.
    ````

    ## 5. list path="notes"

    ````
    notes/people.md
    notes/river.md
    ````
    `````

    ## Finishing

    You have no tools, and need none. Your final message is saved as `drafts/1/draft.md`. Send the whole of it in that one message, and nothing else.
    "#);
    insta::assert_snapshot!(harness.read_brief("1.generate.2"), @"
    # chapter/1/generate

    ## Why the last attempt was refused

    - CANDIDATE_LENGTH_OUT_OF_RANGE (drafts/1/draft.md:1): the draft has 4 words and needs 85 to 125. Fix: add about 96 words, and send the whole text in one piece

    ## Finishing

    You have no tools, and need none. Your final message is saved as `drafts/1/draft.md`. Send the whole of it in that one message, and nothing else.
    ");

    harness.project.run_ok("decide chapter/1/accept rewrite --note 'More weather.'");
    let report = harness.project.run_ok("run");
    let third = harness.read_brief("1.generate.3");
    assert!(third.contains("More weather.") && third.contains("Take 2."), "{third}");
    assert_eq!(
        harness.out.read("calls"),
        "explore --tools=read,grep,find,ls new\ngenerate --no-tools new\ngenerate --no-tools again\ngenerate --no-tools again\n"
    );
    let candidate: serde_json::Value =
        serde_json::from_str(&harness.project.read("drafts/1/candidate.json")).unwrap();
    assert_eq!(
        (&candidate["version"], &candidate["writer_raw_ref"]),
        (&2.into(), &report["completed"][0]["run"])
    );
}

#[test]
fn the_same_manifest_gives_the_same_bytes_on_any_checkout() {
    let [plain, windows] = [("", "\n"), ("\u{feff}", "\r\n")].map(|(mark, line_end)| {
        let project = create_chapter_project();
        for path in ["outlines/1.md", "notes/people.md", "notes/river.md", "style.md"] {
            project.write(path, format!("{mark}{}", project.read(path).replace('\n', line_end)));
        }
        project.complete_task(
            "chapter/1/explore",
            "ann",
            &[("drafts/1/manifest.json", &read_fixture(1, "manifest.json"))],
        );
        project.run_ok("advance");
        project.read("drafts/1/material.md")
    });
    assert!(plain.contains("## 5. list") && plain == windows, "{windows}");
}

#[test]
fn single_phase_needs_one_run_and_no_explorer() {
    let harness = create_writer_harness(r#"cat "$OUT/draft""#, "no_tools = []");
    harness.project.replace(
        "gatefold.toml",
        "[agents.default]",
        "two_phase = false\n[agents.writer]",
    );
    let report = harness.project.run_ok("run");
    assert_eq!(
        list_ids(&report["completed"]),
        ["chapter/1/replay", "chapter/1/generate", "chapter/1/bind"]
    );
    assert!(harness.read_brief("1.generate.1").contains("Counts things when she is afraid"));
}

#[test]
fn a_session_that_the_program_has_lost_is_begun_again() {
    let harness = create_writer_harness(
        r#"case $n in 1) echo Short. ;; 2) exit 1 ;; 3) cat "$OUT/draft" ;; esac"#,
        CAPABILITY_KEYS,
    );
    harness.project.run_ok("run");
    assert!(harness.out.read("calls").ends_with("again\ngenerate --no-tools new\n"));
    assert!(harness.read_brief("1.generate.3").contains("# Material"));
}

#[test]
fn another_program_does_not_resume_the_session_of_the_last() {
    let harness = RunHarness::with_route(
        &NOTE.replace("prompt =", "session = 'one'\nprompt ="),
        &["a", "b", "c"],
    );
    harness
        .set_agent(&format!("echo $1 >> \"$OUT/calls\"; {}", super::VALID_WORK), CAPABILITY_KEYS)
        .project
        .run_ok("run --max-tasks 2");
    harness
        .project
        .replace("gatefold.toml", "command = [\"sh\"", "command = [\"bash\"")
        .run_ok("run");
    assert_eq!(harness.out.read("calls"), "new\nagain\nnew\n");
}

#[test]
fn a_failed_generation_leaves_no_candidate() {
    for (generate, code) in [
        ("true", "AGENT_FAILED"),
        (r#"cat "$OUT/draft"; exit 1"#, "AGENT_FAILED"),
        ("echo Dusk.", "HARD_EVENT_MISSING"),
    ] {
        let RunHarness { project, out: _out } = create_writer_harness(generate, CAPABILITY_KEYS);
        assert!(list_error_codes(&project.run_json("run", 1)).contains(&code));
        assert!(
            !project.path("drafts/1/draft.md").exists()
                && !project.path("drafts/1/candidate.json").exists()
        );
    }
}

#[test]
fn an_agent_with_no_tools_is_sent_its_files_whole_or_not_at_all() {
    let harness = RunHarness::with_route(
        &NOTE.replace("prompt =", "tools = []\nreply = 'note'\nprompt ="),
        &["a", "b"],
    );
    harness
        .project
        .write("gatefold.toml", "package_budget = 1000\n")
        .write("in/b.md", "字".repeat(1000));
    let report =
        harness.set_agent("echo one two three", CAPABILITY_KEYS).project.run_json("run", 1);
    assert!(harness.read_brief("a.write.1").contains("`in/a.md`:\n\n```\nAbout a.\n```"));
    assert_eq!(
        (list_ids(&report["completed"]), list_error_codes(&report)),
        (vec!["note/a/write"], vec!["AGENT_UNFIT"])
    );
}

#[test]
fn a_reply_must_have_one_file_to_become() {
    let route = NOTE.replace("prompt =", "reply = 'note'\nprompt =");
    for route in [
        route.replace("out/{name}.md", "out/{name}/*.md"),
        route.replace("prompt =", "in_place = true\nprompt ="),
    ] {
        let answer = RunHarness::with_route(&route, &[]).project.run_json("check", 2);
        assert_eq!(
            answer["findings"][0]["message"],
            "the reply of `write` must become one file in a workspace"
        );
    }
}

#[test]
fn one_session_is_one_worker_and_cannot_review_itself() {
    let review =
        "[[phase]]\nid = 'review'\nsession = 'one'\nreads = ['note']\nindependent_of = ['write']";
    let harness = RunHarness::with_route(
        &format!("{}\n{review}", NOTE.replace("prompt =", "session = 'one'\nprompt =")),
        &["a"],
    );
    let report = harness.set_agent(super::VALID_WORK, "").project.run_json("run", 1);
    assert_eq!(list_error_codes(&report), ["NOT_INDEPENDENT"]);
    assert!(
        list_codes(&report).contains(&"AGENT_UNFIT"),
        "it keeps no session, and the run says so"
    );
}
