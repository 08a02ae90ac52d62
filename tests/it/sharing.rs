//! Templates that include others, and actions that copy files.

use crate::support::TestProject;

const INCLUDE_ROUTE: &str = r#"
[settings]
who = "Ada"

[[phase]]
id = "greet"
ask = 'Say: {% include "outer.md" %}?'
options = [{ id = "yes" }]
"#;

#[test]
fn an_included_template_sees_the_scope_and_is_checked() {
    let project = TestProject::with_routes(&[("hello", INCLUDE_ROUTE)]);
    project.write("gatefold/rules/outer.md", "hello, {% include 'inner.md' %}\n");
    project.write("gatefold/rules/inner.md", "{{ settings.who }}\n");
    assert!(project.capture_output("cards").contains("Say: hello, Ada?"));

    for (inner, diagnostic) in [
        ("{{ nobody }}", "`nobody` is not defined"),
        ("{% include 'iner.md' %}", "there is no `iner.md`"),
        ("{% include 'inner.md' %}", "`inner.md` includes itself"),
    ] {
        let shown = project.write("gatefold/rules/inner.md", inner).capture_output("check");
        assert!(shown.contains(diagnostic) && shown.ends_with("[exit 2]"), "{shown}");
    }
}

#[test]
fn an_action_copies_a_file_that_is_not_text() {
    let route = r#"
        [artifacts]
        logo = { path = "logo.png" }
        copy = { path = "site/logo.png", formal = true }

        [[phase]]
        id = "publish"
        reads = ["logo"]
        writes = ["copy"]
        run = "write(copy, logo)"
    "#;
    let bytes = b"\x89PNG\r\n\x1a\n\0\xff";
    let project = TestProject::with_routes(&[("site", route)]);
    project.write("logo.png", bytes).run_ok("advance");
    assert_eq!(std::fs::read(project.path("site/logo.png")).unwrap(), bytes);
}
