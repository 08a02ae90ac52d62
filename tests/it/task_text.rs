//! What a task says, and `complete --next`.

use serde_json::json;

use crate::support::TestProject;

const ROUTE: &str = r#"
each = "in/{name}.md"

[settings]
min_words = 2
tone = "dry"
colour = "blue"

[artifacts]
brief = { path = "in/{name}.md" }
draft = { path = "out/{name}.md" }
copy = { path = "copies/{name}.md" }
review = { path = "out/{name}.json", schema = "review.json" }

[[phase]]
id = "draft"
role = "writer"
prompt = "Answer the brief, in a {{ settings.tone }} tone."
reads = ["brief"]
writes = ["draft"]

[[phase.gate]]
code = "TOO_SHORT"
check = "draft.words >= settings.min_words"

[[phase]]
id = "copy"
reads = ["draft"]
writes = ["copy"]
run = "write(copy, draft.text)"

[[phase]]
id = "review"
role = "reviewer"
reads = ["copy"]
writes = ["review"]
independent_of = ["draft"]

[[phase.gate]]
code = "REJECTED"
check = "review.data.passes"
message = "{{ review.data.note }}"
back_to = "draft"

[[phase]]
id = "send"
reads = ["copy"]
risk = "low"
ask = "How?"
options_from = '[#{ id: "post", recommended: copy.words > 2 }, #{ id: "mail" }]'
"#;

fn create_project() -> TestProject {
    let project = TestProject::with_routes(&[("note", ROUTE)]);
    let schema = json!({ "type": "object", "required": ["passes"], "properties": { "passes": { "type": "boolean" }, "note": { "type": "string" } } });
    project
        .write("gatefold/schemas/review.json", schema.to_string())
        .write("in/a.md", "Bees.\n")
        .write("in/b.md", "Ants.\n");
    project
}

fn read_task(project: &TestProject, task: &str, worker: &str) -> String {
    let text =
        std::fs::read_to_string(project.open_task(task, worker, &[]).join(".gatefold/task.md"))
            .unwrap();
    regex::regex!("Revision: .*").replace(&text, "Revision: [hash]").into()
}

#[test]
fn a_task_that_comes_back_has_instructions_its_previous_version_and_only_its_settings() {
    let project = create_project();
    project.complete_task("note/a/draft", "ann", &[("out/a.md", "Bees hum.")]);
    project.run_ok("advance");
    insta::assert_snapshot!(read_task(&project, "note/a/review", "bob"), @"
    # note/a/review

    - Role: reviewer
    - Its worker must not have done `draft`
    - Revision: [hash]

    ## Sources

    - `copies/a.md` (copy)

    ## Outputs

    Write these in this workspace, and change no other file.

    - `out/a.json`

    ## Schemas

    `a.json`:
    ```
    {passes: boolean, note?: string, ...}
    ```
    `key?`: optional. `...`: other keys. `[T]`: a list; with `+`, not empty. `text`: not blank.

    ## Gates

    - REJECTED: `review.data.passes` (if not, this task still completes, and `draft` is sent back)
    - No output is wrapped in a code fence, or has conflict markers

    ## Finishing

    ```sh
    gatefold submit note/a/review --as bob  # check
    gatefold complete note/a/review --next --as bob
    ```
    ");
    project.complete_task(
        "note/a/review",
        "bob",
        &[("out/a.json", r#"{"passes": false, "note": "Say why they hum"}"#)],
    );
    project.run_ok("reopen note/a/draft --reason 'Mention the queen.'");
    insta::assert_snapshot!(read_task(&project, "note/a/draft", "ann"), @r#"
    # note/a/draft

    - Role: writer
    - Revision: [hash]

    ## Instructions

    Answer the brief, in a dry tone.

    ## What to change

    - A person reopened this task: Mention the queen.
    - From `note/a/review`: Say why they hum. To do: revise the work of `draft`

    ## The review

    `out/a.json`, from `note/a/review`:

    ```
    {"passes": false, "note": "Say why they hum"}
    ```

    ## Sources

    - `in/a.md` (brief)
    - `out/a.md` (draft, the previous version: revise it)

    ## Outputs

    Write these in this workspace, and change no other file.

    - `out/a.md`

    ## Gates

    - TOO_SHORT: `draft.words >= settings.min_words`
    - `a.md` is not empty
    - No output is wrapped in a code fence, or has conflict markers
    - The work differs from the version that was sent back

    ## Settings

    - `min_words` = 2
    - `tone` = "dry"

    ## Finishing

    ```sh
    gatefold submit note/a/draft --as ann  # check
    gatefold complete note/a/draft --next --as ann
    ```
    "#);
}

#[test]
fn one_command_completes_runs_what_follows_and_opens_the_workers_next_task() {
    let project = create_project();
    project.open_task("note/a/draft", "ann", &[("out/a.md", "Bees hum.")]);
    let output = project.capture_output("complete note/a/draft --next");
    insta::assert_snapshot!(regex::regex!("-[0-9a-f]{12}-[0-9a-f]{6}").replace_all(&output, ""), @"
    completed note/a/draft
      wrote out/a.md
    ran note/a/copy
      wrote copies/a.md

    opened note/b/draft  for ann
      work in [project]/.gatefold/local/work/note-b-draft
      read [project]/.gatefold/local/work/note-b-draft/.gatefold/task.md
      writes out/b.md

    gatefold complete note/b/draft --next --as ann
    [exit 0]
    ");

    project.run_ok("cancel note/b/draft");
    project.open_task("note/a/review", "reviewer", &[("out/a.json", r#"{"passes": true}"#)]);
    let answer = project.run_ok("complete note/a/review --next --as reviewer");
    assert_eq!(
        (&answer["opened"], &answer["next"]["task"]["id"]),
        (&json!(null), &json!("note/a/send")),
        "a reviewer takes no draft"
    );
}

#[test]
fn a_proxy_takes_the_recommended_option_and_leaves_a_decision_with_none() {
    let project = create_project();
    project.write("gatefold.toml", "[[proxy]]\ntask = 'note/send'\nrecommended = true\n");
    for (name, text) in [("a", "Bees hum loudly."), ("b", "Ants march.")] {
        project.complete_task(
            &format!("note/{name}/draft"),
            "ann",
            &[(&format!("out/{name}.md"), text)],
        );
        project.run_ok("advance");
        project.complete_task(
            &format!("note/{name}/review"),
            "bob",
            &[(&format!("out/{name}.json"), r#"{"passes": true}"#)],
        );
    }
    insta::assert_snapshot!(project.capture_output("advance"), @"
    warning PERSON_REQUIRED [note/b/send] the proxy policy takes the recommended option, and there is not exactly one
      fix: a person runs `gatefold decide note/b/send OPTION --card [card]`

    gatefold next
    [exit 0]
    ");
    assert_eq!(
        [project.get_states("note/a"), project.get_states("note/b")],
        ["done done done done", "done done done ready"]
    );
}
