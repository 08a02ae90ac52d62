// Runs the team's tests, and judges the result.
//
// A test that was written first fails until its task is implemented. Meanwhile it is pending: evidence/pending.json lists it,
// and its failure counts against no other task.

fn is_pytest(argv) {
    argv.some(|word| word.is_match(#"(^|[/\\])py\.?test(\.exe)?$"#))
}

fn has_placeholder(argv) {
    argv.some(|word| word.contains("{report}"))
}

fn check_command(settings) {
    let argv = settings.test_command;
    if argv.is_empty() {
        [#{ path: "gatefold.toml", message: "no test command is set", fix: #"add `test_command = ["pytest"]`, or your own, under `[settings]`"# }]
    } else if settings.test_first && !is_pytest(argv) && !has_placeholder(argv) {
        [#{ path: "gatefold.toml", message: "`test_first` needs each test's result", fix: "make `test_command` write a JUnit report to `{report}`" }]
    } else {
        []
    }
}

fn build_argv(settings, report_path) {
    let argv = settings.test_command;
    if is_pytest(argv) && !has_placeholder(argv) {
        // `xunit1` has each test's file. A pending test that does not import must not stop the others.
        argv += ["--junitxml={report}", "-o", "junit_family=xunit1", "--continue-on-collection-errors", "--maxfail=0"];
    }
    argv.map(|word| word.split("{report}").join(report_path))
}

// Without parameters and enclosing modules.
fn get_base_name(test) {
    test.name.replace_regex(#"(?s)^[\w:]+::|\[.*\]$"#, "").replace_regex(#"^(Test\w+)/.*"#, "$1")
}

// Some runners give a path within a package, and some none.
fn is_in_file(test, path) {
    test.path == () || ("/" + path).ends_with("/" + test.path) || !test.path.is_match("(?i)test|spec")
}

// Whether the whole file failed to load.
fn is_load_failure(test, path) {
    test.status == "failed" && (test.suite == "" || test.name == "TestMain") && test.path != () && ("/" + path).ends_with("/" + test.path)
}

// A runner may put the names of enclosing blocks first.
fn is_result_of(test, path, name) {
    test.name.contains(name) && is_in_file(test, path) && (get_base_name(test) == name || test.name.ends_with(" " + name))
}

fn belongs_to(test, files) {
    files.some(|file| {
        let path = file.path;
        is_load_failure(test, path) || file.tests.some(|name| is_result_of(test, path, name))
    })
}

fn report_failure(test) {
    let cause = if test.message == "" { "" } else { ": " + test.message };
    #{ path: test.path, line: test.line, message: "the test `" + test.name + "` failed" + cause }
}

// Returns a finding for each of the tests of `files` that was skipped, or not run at all.
fn check_all_run(result, files) {
    let findings = [];
    for file in files.filter(|file| !result.tests.some(|test| is_load_failure(test, file.path))) {
        let candidates = result.tests.filter(|test| is_in_file(test, file.path));
        for name in file.tests {
            let runs = candidates.filter(|test| is_result_of(test, file.path, name));
            if runs.is_empty() {
                findings.push(#{ path: file.path, message: "the test command does not run `" + name + "`", fix: "name the test and its file so that it is collected" });
            } else if runs.some(|test| test.status == "skipped") {
                findings.push(#{ path: file.path, message: "the test `" + name + "` was skipped", fix: "make it run" });
            }
        }
    }
    findings
}

fn report_status(result) {
    let lines = text(result.output).lines;
    [#{ message: `the test command exited with status ${result.status}, after ${result.tests.len()} reported tests` + "\n" + lines.extract(max(lines.len() - 30, 0)).join("\n") }]
}

// `excused` has the files of the pending tests.
fn check_failures(result, excused) {
    let failed = result.tests.filter(|test| test.status == "failed");
    if failed.is_empty() { return if result.status == 0 { [] } else { report_status(result) }; }
    failed.filter(|test| !belongs_to(test, excused)).map(|test| report_failure(test))
}

// Returns the files of the pending tests that wait for a task which `is_own` does not accept.
fn list_excused(pending, is_own) {
    let files = [];
    for record in pending {
        let feature = record.path.split("/")[1];
        for entry in record.data.values() {
            if entry.waits_for.some(|id| !is_own.call(feature, id)) { files += entry.files; }
        }
    }
    files
}

fn check_feature(result, feature, pending) {
    check_failures(result, list_excused(pending, |other, id| other == feature))
}

fn check_task(result, subject, changes, pending, settings) {
    let own = scope::list_new_tests(changes, settings);
    let findings = check_failures(result, list_excused(pending, |feature, id| `${feature}/${id}` == subject));
    if result.tests.is_empty() && (!findings.is_empty() || !(is_pytest(settings.test_command) || has_placeholder(settings.test_command))) {
        return findings;
    }
    // Another task's record excuses none of this task's tests.
    let unexcused = result.tests.filter(|test| test.status == "failed" && belongs_to(test, own)).map(|test| report_failure(test));
    findings + unexcused.filter(|finding| finding !in findings) + check_all_run(result, own)
}

fn check_new_tests(result, changes, reasons, listing, phases, settings) {
    let files = scope::list_new_tests(changes, settings);
    if files.is_empty() { return []; }
    let may_fail = !listing.is_tests_only || !listing.implementers.is_empty();
    if result.tests.is_empty() && !is_pytest(settings.test_command) {
        // Only the exit status is known, as when the tests do not compile yet.
        return if result.status == 0 || may_fail { [] } else { report_status(result) };
    }
    if result.tests.is_empty() { return report_status(result); }
    let findings = check_all_run(result, files);
    let failed = result.tests.filter(|test| test.status == "failed" && belongs_to(test, files));
    let broken = failed.filter(|test| !may_fail || test.message.is_match("SyntaxError|IndentationError|import file mismatch|unique basename"));
    findings += broken.map(|test| report_failure(test) + #{ fix: "correct the test: no later task can make it pass" });
    let has_code = phases.implement.round + phases.baseline.round > 0;
    if findings.is_empty() && failed.is_empty() && !listing.is_tests_only && !has_code && !scope::has_reason(reasons, "already_passing") {
        findings.push(#{
            message: "the new tests pass before the task is implemented",
            fix: "test what the task adds; or say why they pass under `already_passing` in the task's tests.json",
        });
    }
    findings
}

// Returns the feature's new pending.json, or `()` if it stays as it is.
fn update_pending(record, tasks, listing, changes, phases, settings) {
    let old = if record.exists { record.data } else { #{} };
    let entries = old;
    entries.remove(listing.id);
    if listing.is_tests_only || phases.implement.state != "done" {
        let waits_for = if listing.is_tests_only { listing.implementers } else { [listing.id] };
        entries[listing.id] = #{ waits_for: waits_for, files: scope::list_new_tests(changes, settings) };
    }
    // The tests of a task that was removed stay pending, so that they stop no other task.
    for id in entries.keys() {
        entries[id].waits_for.retain(|other| tasks.item(other).checked != true);
        if entries[id].waits_for.is_empty() || entries[id].files.is_empty() { entries.remove(id); }
    }
    if entries != old { to_json(entries) }
}
