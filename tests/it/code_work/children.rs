//! Subjects inside subjects.

use insta::assert_snapshot;

use crate::support::TestProject;

const BOOK: &str = r#"
    each = "books/{book}/"
    [artifacts]
    outline = { path = "books/{book}/outline.md", editable = true }
    [[phase]]
    id = "outline"
    writes = ["outline"]
    [[phase]]
    id = "accept"
    ask = "Good?"
    options = [{ id = "yes" }]
    [[report]]
    id = "progress"
    title = "Progress"
    run = '`## ${book}` + "\n" + children.map(|child| `- ${child.vars.part}: ${child.phases.write.state}`).join("\n")'
"#;

const PART: &str = r#"
    parent = { route = "book", after = "outline", before = "accept" }
    variables = ["part"]
    subjects = 'outline.items.map(|item| #{ part: item.tokens[0], waits_for: item.tokens.extract(1) })'
    depends_on = "listing.waits_for"
    [artifacts]
    outline = { path = "books/{book}/outline.md" }
    text = { path = "books/{book}/{part}.txt" }
    [[phase]]
    id = "write"
    writes = ["text"]
"#;

pub fn create_project(outline: &str) -> TestProject {
    let project = TestProject::with_routes(&[("book", BOOK), ("part", PART)]);
    project.write("books/x/outline.md", outline).write("books/y/outline.md", "- a\n");
    project
}

pub fn write_part(project: &TestProject, name: &str) {
    project.complete_task(
        &format!("part/{name}/write"),
        "ann",
        &[(&format!("books/{name}.txt"), "Text.\n")],
    );
}

fn list_states(project: &TestProject) -> String {
    ["book/x", "part/x/a", "part/x/b", "part/x/c", "part/y/a"]
        .map(|subject| project.get_states(subject))
        .join(", ")
}

#[test]
fn children_wait_for_their_parent_and_their_dependencies_and_the_parent_for_them() {
    let project = create_project("- a\n- b c\n- c\n");
    assert_eq!(list_states(&project), "ready waiting, waiting, waiting, waiting, waiting");
    project.run_ok("adopt book/x/outline");
    assert_eq!(list_states(&project), "done waiting, ready, waiting, ready, waiting");
    project.run_refused("open part/x/b/write", "TASK_NOT_LEGAL");
    project.run_refused("decide book/x/accept yes", "TASK_NOT_LEGAL");
    ["x/c", "x/b", "x/a"].iter().for_each(|name| write_part(&project, name));
    assert_eq!(list_states(&project), "done ready, done, done, done, waiting");

    project.run_ok("decide book/x/accept yes");
    project.write("books/x/outline.md", "- a\n- b c\n- c\n- d\n");
    assert_eq!(project.get_states("book/x"), "done waiting");
}

#[test]
fn serial_applies_among_siblings() {
    let project = create_project("- a\n- b\n- c\n");
    project
        .replace("gatefold/routes/part.toml", "depends_on = \"listing.waits_for\"", "serial = true")
        .run_ok("adopt --all");
    assert_eq!(list_states(&project), "done waiting, ready, waiting, waiting, ready");
}

#[test]
fn a_bad_list_stops_its_own_parent_alone() {
    let messages = ["- a b\n- b a\n", "- a d\n", "- a\n- a\n"].map(|outline| {
        let project = create_project(outline);
        project.run("adopt --all");
        write_part(&project, "y/a");
        project.run_ok("decide book/y/accept yes");
        project.run_refused("decide book/x/accept yes", "TASK_NOT_LEGAL");
        project.capture_output("next")
    });
    assert_snapshot!(messages.join("\n"), @"
    blocked nothing can move

    WAIT_CYCLE [book/x/accept] tasks wait for each other, so `book/x/accept` can never start; it waits for `part/x/a/write`
      fix: remove one dependency, or move that input from `reads` to `context`
    [exit 1]
    blocked nothing can move

    GATE_ERROR [part/x/a/write] gatefold/routes/part.toml:5: `part/x/a` depends on `x/d`, which is not another subject of `part`
      fix: there are none to choose from
    [exit 1]
    blocked nothing can move

    GATE_ERROR [book/x/accept] gatefold/routes/part.toml:4: the subject `x/a` is listed twice
      fix: change the file to what the rule expects, or fix the rule
    [exit 1]
    ");
}
