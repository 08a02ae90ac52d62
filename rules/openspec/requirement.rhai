// Requirement blocks, in deltas and main specs alike.
//
// OpenSpec reads line by line, not as CommonMark: a heading in a comment counts and an underlined one does not.
// So these modules search `without_code` with regexes, where `[^\S\n]` is white space within a line.
// An entry is a match, or a part that starts with one, whose first group is a requirement's name.

// `area`, cut at each `### Requirement:` and each `##`. Only the requirements have a name.
// OpenSpec strips closing `#` marks twice from a name that it compares with a delta's.
// The greedy alternative captures the same name as the lazy one, in fewer steps.
fn split_area(area) {
    area.split_at(#"^(?:###[^\S\n]*(?i:requirement):[^\S\n]*([^#\n]*[^#\s]|.+?)(?:[^\S\n]*(?:[ \t]#+[ \t]*)?){2}$|##[^\S\n])"#)
}

fn list_blocks(area) {
    split_area(area).filter(|| this.group(1).exists)
}

// A finding that reads "requirement `name` …".
fn create_error(entry, predicate, fix) {
    entry.finding(`requirement ${quote_code(entry.groups[1])} ${predicate}`, fix)
}

fn create_warning(entry, predicate, fix) {
    create_error(entry, predicate, fix) + #{ severity: "warning" }
}

fn quote_code(words) {
    "`" + words + "`"
}

// The entries that one search cannot clear as SHALL or MUST, then a scenario with steps. There are seldom any.
fn filter_suspect(entries) {
    entries.filter(|| !this.is_match(#"\A.*\n[^#]*(?-u:\b)(?:SHALL|MUST)(?-u:\b)[^#]*\n#### .*\n\s*[^#\s]"#))
}

fn check_statement(entry) {
    let normalized = get_body(entry).split_at(#"^#{1,6}[^\S\n]"#).filter(|| !this.heading.exists).join("");
    if normalized.trimmed == "" {
        [create_error(entry, "has no text", "under its heading, say what the system SHALL do")]
    } else if normalized.is_match(#"(?-u:\b)(?:SHALL|MUST)(?-u:\b)"#) {
        []
    } else {
        [create_warning(entry, "says neither SHALL nor MUST", "use one of the two words in its text")]
    }
}

// Whether any `####` heading has something under it. A code fence is something.
fn has_scenario(entry) {
    get_body(entry).split_at(#"^(?:(####)|#{1,3})[^\S\n].*$"#).some(|| this.group(1).exists && this.body.source.trimmed != "")
}

fn report_no_scenario(location, name) {
    location.finding(
        `requirement ${quote_code(name)} has no scenario`,
        "add a `#### Scenario: <name>` heading with its WHEN and THEN steps under it",
    )
}

fn list_scenario_names(entry) {
    get_body(entry).search(#"^####[^\S\n]+(?i:scenario:)?[^\S\n]*?(|\S.*?)[^\S\n]*(?:[ \t]#+[ \t]*)?$"#).each_group(1)
}

// OpenSpec trims the end of a block, so bare `#` marks on its last line are text and no heading.
fn get_body(entry) {
    let body = entry.body;
    if body.is_match(#"#\s+\z"#) { text(body.source.replace_regex(#"\s+\z"#, "")).without_code } else { body }
}
