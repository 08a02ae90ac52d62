//! For every built-in code, doing what its `fix` says clears it.

use std::fs;

use serde_json::Value;

use crate::post::{self, BRIEF, DRAFT, LEDGER, PAGE, REVIEW, ROUTE, TEXT};
use crate::support::{TestProject, write_file};

/// The first finding with `code`, anywhere in a command's answer.
fn find_finding(project: &TestProject, line: &str, code: &str) -> Option<Value> {
    fn search_value(value: &Value, code: &str) -> Option<Value> {
        match value {
            Value::Object(map) if map.get("code").is_some_and(|found| found == code) => {
                Some(value.clone())
            }
            Value::Object(map) => map.values().find_map(|value| search_value(value, code)),
            Value::Array(items) => items.iter().find_map(|value| search_value(value, code)),
            _ => None,
        }
    }
    search_value(
        &serde_json::from_str(&project.run(&format!("{line} --json")).stdout).unwrap(),
        code,
    )
}

/// Asserts that `line` reports `code`, calls `follow` with the back-quoted parts of the fix, and
/// asserts that `code` is gone.
#[track_caller]
fn assert_fix_clears(project: &TestProject, line: &str, code: &str, follow: impl FnOnce(&[&str])) {
    let finding =
        find_finding(project, line, code).unwrap_or_else(|| panic!("`{line}` gives no {code}"));
    follow(&finding["fix"].as_str().unwrap().split('`').skip(1).step_by(2).collect::<Vec<_>>());
    assert_eq!(find_finding(project, line, code), None, "after: {}", finding["fix"]);
}

/// Runs a printed `open`, writes a file there, and runs the `complete` that it prints.
#[track_caller]
fn complete_work(project: &TestProject, open: &str, path: &str, text: &str) {
    let opened = project.run_ok(open);
    write_file(&std::path::Path::new(opened["workspace"].as_str().unwrap()).join(path), text);
    project.run_ok(opened["package"]["finish_command"].as_str().unwrap());
}

#[test]
fn artifact_fixes_work() {
    let project = post::create_fresh();
    assert_fix_clears(&project, "explain post/bees/draft", "ARTIFACT_MISSING", |fix| {
        complete_work(&project, fix[1], fix[0], TEXT)
    });
    assert_fix_clears(project.write(BRIEF, ""), "status", "ARTIFACT_EMPTY", |fix| {
        _ = project.write(fix[0], "Bees.")
    });
    assert_fix_clears(project.write(BRIEF, b"caf\xe9"), "status", "ARTIFACT_UNREADABLE", |_| {
        _ = project.write(BRIEF, "café")
    });

    let workspace = project.complete_draft("bees", TEXT).open_task(
        "post/bees/review",
        "bob",
        &[(REVIEW, "{\n\"verdict\": \"fine\"}")],
    );
    let finding = project.run_refused("submit post/bees/review --as bob", "SCHEMA_INVALID");
    assert_eq!(finding["line"], 2);
    assert!(finding["message"].as_str().unwrap().ends_with(r#"is not one of ["pass","revise"]"#));
    assert_fix_clears(&project, "submit post/bees/review --as bob", "SCHEMA_INVALID", |_| {
        write_file(&workspace.join(REVIEW), r#"{"verdict": "pass"}"#)
    });
}

#[test]
fn receipt_fixes_work() {
    let project = post::create_fresh();
    assert_fix_clears(project.write(DRAFT, TEXT), "status", "RECEIPT_MISSING", |fix| {
        fix[..2].iter().for_each(|line| drop(project.run_ok(line)))
    });
    project.run_ok("reopen post/bees/draft");
    assert_fix_clears(&project, "status", "RECEIPT_PREDATES_TASK", |fix| {
        complete_work(&project, fix[0], DRAFT, TEXT)
    });
    assert_fix_clears(project.write(BRIEF, "Wasps."), "verify", "CANDIDATE_MISMATCH", |fix| {
        complete_work(&project, fix[0], DRAFT, TEXT)
    });

    let project = post::create_fresh();
    assert_fix_clears(project.write(DRAFT, TEXT), "status", "RECEIPT_MISSING", |fix| {
        drop(project.run_ok(fix[2]))
    });
    project.write(REVIEW, r#"{"verdict": "pass"}"#).run_ok("adopt --all --as bob");
    assert_fix_clears(
        project.replace(REVIEW, "pass", "revise"),
        "verify",
        "OUTPUT_CHANGED",
        |fix| drop(project.run_ok(fix[1])),
    );
    assert_eq!(project.get_next(), "post/bees/approve");
}

#[test]
fn refusal_fixes_work() {
    let (project, submit) = (post::create_fresh(), "submit post/bees/draft --as cy");
    let workspace = project.open_task(
        "post/bees/draft",
        "cy",
        &[(DRAFT, "Buzz."), ("stray.md", "x"), (BRIEF, "edited")],
    );
    assert_fix_clears(&project, submit, "OUTPUT_OUTSIDE_CONTRACT", |fix| {
        drop(project.run_ok(fix[0]))
    });
    assert_fix_clears(project.write(BRIEF, "Wasps."), submit, "REVISION_CONFLICT", |fix| {
        drop(project.run_ok(fix[0]))
    });
    assert_fix_clears(&project, submit, "PREFLIGHT_FAILED", |fix| {
        write_file(&workspace.join(DRAFT), TEXT);
        project.run_ok(fix[0]);
    });

    project.complete_review("bees", "revise").open_task("post/bees/draft", "cy", &[]);
    assert_fix_clears(&project, submit, "NO_PROGRESS", |_| {
        write_file(&workspace.join(DRAFT), TEXT.repeat(2))
    });
    write_file(&workspace.join(DRAFT), TEXT);
    assert_fix_clears(&project, submit, "NO_PROGRESS", |fix| drop(project.run_ok(fix[0])));
}

#[test]
fn worker_fixes_work() {
    let project = post::create_fresh();
    project.replace(ROUTE, "title", "evidence = 'files'\ntitle").write(DRAFT, TEXT);
    assert_fix_clears(&project, "issue post/bees/review", "WRITER_SESSION_MISSING", |fix| {
        drop(project.run_ok(fix[0]))
    });
    let fix = project.run_refused("open post/bees/review", "NOT_INDEPENDENT")["fix"].clone();
    project.run_ok(fix.as_str().unwrap().split('`').nth(1).unwrap());
    assert_fix_clears(&project, "open post/bees/review --as bob", "TASK_HELD", |fix| {
        drop(project.run_ok(fix[0]))
    });
    project.run_ok("cancel post/bees/review --as bob");
    let submit = "submit post/bees/review --as bob";
    assert_fix_clears(&project, submit, "TASK_NOT_OPEN", |fix| drop(project.run_ok(fix[0])));
}

#[test]
fn the_fix_for_a_gate_error_on_its_own_output_works() {
    let project = post::create_fresh();
    project.complete_draft("bees", TEXT).replace(
        ROUTE,
        "draft.words >= settings.min_words",
        "draft.data.ready",
    );
    assert_eq!(project.get_next(), "blocked");
    assert_fix_clears(&project, "next", "GATE_ERROR", |fix| {
        complete_work(&project, fix[0], DRAFT, "---\nready: true\n---\nBees.")
    });
}

#[test]
fn formal_file_fixes_work() {
    for choice in [0, 1] {
        let project = post::create_published();
        assert_fix_clears(project.write(PAGE, "edited"), "verify", "FORMAL_FILE_CHANGED", |fix| {
            drop(project.run_ok(fix[choice]))
        });
        fs::remove_file(project.path(PAGE)).unwrap();
        assert_fix_clears(&project, "verify", "FORMAL_FILE_CHANGED", |fix| {
            drop(project.run_ok(fix[choice]))
        });
        assert_eq!(project.get_next(), "done");
    }
    let project = post::create_fresh();
    assert_fix_clears(project.write(PAGE, "older"), "verify", "FORMAL_FILE_CHANGED", |fix| {
        drop(project.run_ok(fix[0]))
    });
    assert_eq!(
        project
            .complete_draft("bees", TEXT)
            .complete_review("bees", "pass")
            .publish_post("bees")
            .read(PAGE),
        TEXT
    );
}

#[test]
fn round_fixes_work() {
    let project = post::create_exhausted();
    assert_fix_clears(&project, "status", "ROUNDS_EXHAUSTED", |fix| drop(project.run_ok(fix[0])));
}

#[test]
fn missing_subject_fixes_work() {
    for choice in [0, 1] {
        let project = post::create_reviewed();
        fs::rename(project.path("posts/bees"), project.path("posts/NEW-NAME")).unwrap();
        assert_fix_clears(&project, "verify", "SUBJECT_MISSING", |fix| {
            drop(project.run_ok(fix[choice]))
        });
        assert_eq!(project.get_next(), ["post/NEW-NAME/approve", "post/NEW-NAME/draft"][choice]);
    }
}

#[test]
fn damaged_ledger_fixes_work() {
    let edit = |text: &str| text.replacen("\"bob\"", "\"eve\"", 1);
    let removal = |text: &str| {
        text.lines()
            .enumerate()
            .filter(|(n, _)| *n != 1)
            .map(|(_, line)| format!("{line}\n"))
            .collect()
    };
    for damage in [&edit as &dyn Fn(&str) -> String, &removal] {
        let project = post::create_published();
        project.write(LEDGER, damage(&project.read(LEDGER)));
        assert_eq!(project.get_states("post/bees"), "blocked blocked blocked blocked");
        assert_fix_clears(&project, "verify", "LEDGER_DAMAGED", |fix| drop(project.run_ok(fix[0])));
        assert_eq!(project.get_next(), "post/bees/review");
        assert_eq!(project.complete_review("bees", "pass").publish_post("bees").get_next(), "done");
    }
}
