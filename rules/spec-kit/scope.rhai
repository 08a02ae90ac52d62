// Which files a task may change, and how.

fn list_words(entry) {
    entry.search(#"[0-9A-Za-z_@.\[(][0-9A-Za-z_@./\[\]()+$-]*|[^\s`]*/[^\s`]*"#).map(|hit| hit.replace_regex(#"^(\./|\()|[.)]+$"#, ""))
}

// Returns the words that are surely paths.
fn list_named_paths(entry, settings) {
    list_words(entry).filter(|word| {
        word.is_match(#"/$|/.*\.[A-Za-z]\w*$|\.(py|go|rs|[cm]?[jt]sx?|java|kt|cs|rb|php|swift|c|h|cpp|sh|sql|md|rst|txt|toml|json|ya?ml)$"#)
    })
}

// A task names a file by its path, by the end of its path, or by a directory above it.
fn is_named(path, words) {
    let rooted = "/" + path;
    words.some(|word| rooted.ends_with("/" + word) || word.ends_with(rooted) || (word.contains("/") && rooted.contains("/" + word + if word.ends_with("/") { "" } else { "/" })))
}

fn has_reason(reasons, key) {
    reasons.exists && key in reasons.data
}

fn is_explained(path, reasons) {
    has_reason(reasons, "files") && path in reasons.data.files
}

fn format_reasons_path(subject, phase) {
    subject.replace_regex("^([^/]+)/(.+)$", "specs/$1/evidence/$2/") + phase + ".json"
}

fn report_unexplained(file, problem, subject, phase) {
    #{ path: file.path, message: problem, fix: "undo that, or give the reason under `files` in `" + format_reasons_path(subject, phase) + "`, for the reviewer" }
}

// Returns the lines of the diff that start with `sign`, without it.
fn list_diff_lines(file, sign) {
    text(file.diff).search(`^[${sign}](.*)$`).filter(|hit| hit.line > 2).map(|hit| hit.groups[1])
}

fn is_text(file) {
    !file.diff.is_match(#"\A.*\n.*\nNo diff"#)
}

fn list_declared_tests(file, settings) {
    file.search(settings.test_declaration).map(|hit| hit.groups.extract(1).find(|name| name != ""))
}

// Returns `#{ path, tests }` for each file that gained a test.
fn list_new_tests(changes, settings) {
    let files = [];
    for file in changes.filter(|file| file.path.is_match(settings.test_files) && is_text(file)) {
        let old = list_declared_tests(file.before, settings);
        let names = list_declared_tests(file, settings).filter(|name| name !in old);
        if !names.is_empty() { files.push(#{ path: file.path, tests: names }); }
    }
    files
}

fn is_held_out(path) {
    path.is_match("(^|/)held_out/")
}

// Returns the members that this round changed. `earlier` is the change set before it.
fn select_changed(changes, earlier) {
    let hashes = #{};
    for file in earlier { hashes[file.path] = file.sha256; }
    changes.filter(|file| file.path !in hashes || hashes[file.path] != file.sha256)
}

// Returns the former members that this round put back as they first were.
fn select_reverted(changes, earlier) {
    let paths = changes.map(|file| file.path);
    earlier.filter(|file| file.path !in paths)
}

fn check_new_tests(changes, reasons, listing, settings) {
    if has_reason(reasons, "no_change") { return []; }
    let files = list_new_tests(changes, settings);
    let exception = "; or, if none is possible, say why under `no_change` in the task's tests.json";
    if files.is_empty() {
        [#{ message: "no test was added", fix: "add a test of what the task asks for" + exception }]
    } else if settings.test_first && settings.held_out_tests && !listing.is_tests_only && !files.some(|file| is_held_out(file.path)) {
        [#{ message: "no test is held out", fix: "add tests with other inputs to a directory named `held_out`, such as tests/held_out/" }]
    } else {
        []
    }
}

// Whether it removes more than imports and blank lines.
fn has_removed_code(file) {
    !is_text(file) && file.before.exists || list_diff_lines(file, "-").some(|line| !line.is_match(#"^\s*((import|from|use|using)\b.*)?$"#))
}

fn check_test_scope(changes, earlier, reasons, subject, settings) {
    let findings = [];
    for file in select_changed(changes, earlier).filter(|file| !is_explained(file.path, reasons) && !file.path.is_match(settings.unnamed_files)) {
        if !file.path.is_match(settings.test_files) {
            findings.push(report_unexplained(file, "`" + file.path + "` is not a test file", subject, "tests"));
        } else if has_removed_code(file) {
            findings.push(report_unexplained(file, "an existing test in `" + file.path + "` was changed", subject, "tests"));
        }
    }
    findings
}

// A reason from an earlier round was given for other inputs.
fn check_has_change(changes, earlier, reasons, earlier_reasons, subject, phase) {
    let has_change = !(select_changed(changes, earlier) + select_reverted(changes, earlier)).is_empty();
    if has_change || (has_reason(reasons, "no_change") && reasons.sha256 != earlier_reasons.sha256) { return []; }
    [#{ message: "no file changed", fix: "do the task as it now reads; or, if that needs no change, say why under `no_change` in `" + format_reasons_path(subject, phase) + "`" }]
}

fn check_code_scope(changes, earlier, reasons, entry, subject, settings) {
    let words = list_words(entry);
    let findings = [];
    let reverted_tests = select_reverted(changes, earlier).filter(|file| settings.test_first && file.path.is_match(settings.test_files));
    for file in (select_changed(changes, earlier) + reverted_tests).filter(|file| !file.path.is_match(settings.unnamed_files)) {
        let is_test = file.path.is_match(settings.test_files);
        let is_own_config = file.path.is_match(settings.test_config_files) && is_named(file.path, words);
        if is_test && !is_own_config && (settings.test_first || is_held_out(file.path)) {
            let fix = "undo that: another worker writes the tests; if one is wrong, a person runs `gatefold reopen task/" + subject + "/tests`";
            findings.push(#{ path: file.path, message: "the test file `" + file.path + "` was changed", fix: fix });
        } else if is_explained(file.path, reasons) {
            continue;
        } else if is_test && !is_own_config {
            if has_removed_code(file) {
                findings.push(report_unexplained(file, "an existing test in `" + file.path + "` was changed", subject, "implement"));
            }
        } else if !is_named(file.path, words) {
            findings.push(report_unexplained(file, "the task does not name `" + file.path + "`", subject, "implement"));
        }
    }
    findings
}

fn changes_test_config(file, settings) {
    if file.path.is_match(settings.test_config_files) { return true; }
    if !file.path.is_match(#"\.(toml|json)$"#) || !is_text(file) { return false; }
    let read = |version, key| if version.exists && version.parses { version.at(key).text } else { "" };
    settings.test_config_keys.some(|key| read.call(file, key) != read.call(file.before, key))
}

fn check_not_weakened(changes, entry, settings) {
    let words = list_words(entry);
    let findings = [];
    for file in changes {
        if changes_test_config(file, settings) && !words.some(|word| ("/" + file.path).ends_with("/" + word)) {
            findings.push(#{
                path: file.path,
                message: "the test configuration in `" + file.path + "` was changed",
                fix: "undo that; or a person names the file in the task's entry in tasks.md",
            });
        }
        if !is_text(file) || file.path.is_match(settings.untested_files) { continue; }
        let old = file.before.search(settings.skip_marker).len();
        for marker in file.search(settings.skip_marker).extract(old) {
            findings.push(marker.finding("a test is turned off with `" + marker + "`", "remove that"));
        }
    }
    findings
}
