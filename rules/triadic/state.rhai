// Reads `session-state.md`.

fn filter_outside(parts, section) {
    if section.exists { parts.filter(|part| part.line < section.line || part.line > section.last_line) } else { parts }
}

// The lines with one of these keys. The Decision Log is narrative, so it holds none.
fn find_fields(state, keys) {
    filter_outside(state.fields(keys), vocabulary::find_section(state, "log"))
}

// The lines that set a mode or a module. Under Phase Status, `SEO` is a phase.
fn find_setting_fields(state, keys) {
    filter_outside(find_fields(state, keys), vocabulary::find_section(state, "status"))
}

fn find_first_field(state, keys) {
    let found = find_fields(state, keys);
    if found.is_empty() { text("").field(keys) } else { found[0] }
}

// The value of a line such as `Mode`, or () where it is absent or unclear.
fn get_choice(state, name) {
    let line = vocabulary::get_entries("choices")[name];
    let found = find_setting_fields(state, line.keys);
    if !found.is_empty() { vocabulary::parse_choice(found[0], line.values) }
}

fn get_choices(state) {
    let found = #{};
    for name in vocabulary::get_entries("choices").keys() {
        let value = get_choice(state, name);
        if value != () { found[name] = value; }
    }
    if found.get("mode") == "long-form" { found.long_form = "on"; }
    found
}

fn find_status_line(state, id) {
    let phase = vocabulary::get_entries("phases")[id];
    let numbered = find_first_field(state, [`Phase ${phase.number} ${phase.label}`, `Phase ${phase.number}`, `阶段 ${phase.number}`, `第${phase.number}阶段`]);
    if numbered.exists { return numbered; }
    vocabulary::find_section(state, "status").fields.find(|field| fold(field.key).is_match(`^(?:${phase.names})$`)) ?? numbered
}

// What the file claims of a phase: "pending", "done", "skipped" or ().
fn get_status(state, id) {
    vocabulary::parse_choice(find_status_line(state, id), vocabulary::get_entries("statuses"))
}

fn get_status_pattern() {
    `^(\W*)(?i:${vocabulary::get_entries("statuses").values().join("|")})`
}

fn replace_status(line, status) {
    if line.trimmed.is_match(get_status_pattern()) { line.trimmed.replace_regex(get_status_pattern(), "${1}" + status) } else { status }
}

// What follows the status word on a line.
fn get_note(line) {
    let note = line.plain.replace_regex(`${get_status_pattern()}[\s\])】,，:：;；.。—–－/|-]*`, "").trimmed;
    let bracketed = note.captures(#"^[(（\[【]([^()（）]*)[)）\]】]$"#);
    if bracketed.is_empty() { note } else { bracketed[1].trimmed }
}

// The Decision Log's entries, each as one string.
fn list_log_entries(state) {
    let log = vocabulary::find_section(state, "log");
    let rows = log.tables.reduce(|rows, table| rows + table.rows.map(|row| row.cells.join(" ")), []);
    log.paragraphs.map(|entry| entry.plain) + rows
}

// What the user asked for along the way, oldest first, without the labels.
fn list_overrides(state) {
    list_log_entries(state)
        .map(|entry| entry.captures(#"(?i:user\s+override|用户(?:覆盖|指定|要求|指令))\s*[:：]\s*(.+)"#))
        .filter(|groups| !groups.is_empty())
        .map(|groups| groups[1])
}

fn check_ambiguous_lines(state) {
    let found = [];
    for line in vocabulary::get_entries("choices").values() {
        let fields = find_setting_fields(state, line.keys);
        let fix = `keep one ``${line.keys[0]}: …`` line, with one of: ${line.values.keys().join(", ")}`;
        if fields.is_empty() {
            let colonless = `^(?:${line.keys.map(|key| fold(key)).join("|")}) ?[ =;-]* ?(?:${line.values.values().join("|")})$`;
            found += state.items.filter(|item| fold(item).is_match(colonless)).map(|item| item.finding(```${item}`` has no colon`, fix));
        }
        for field in fields {
            let value = vocabulary::parse_choice(field, line.values);
            if value == () {
                found.push(field.finding(```${field.key}: ${field.trimmed}`` is not one clear value`, fix));
            } else if value != vocabulary::parse_choice(fields[0], line.values) {
                found.push(field.finding(```${field.key}: ${field.trimmed}`` contradicts line ${fields[0].line}`, fix));
            }
        }
    }
    found
}

fn list_warnings(state, is_seo_missing) {
    if !state.exists { return []; }
    let found = [];
    let lines = vocabulary::get_entries("choices");
    let listed = vocabulary::find_section(state, "modules");
    let known = listed.fields(lines.values().reduce(|keys, line| keys + line.keys, [])).map(|field| field.line);
    for field in listed.fields.filter(|field| field.line !in known && vocabulary::parse_choice(field, lines.seo.values) == "on") {
        found.push(field.finding(`there is no module ``${field.key}```, "write Style clone, SEO or Long-form"));
    }
    if find_fields(state, lines.mode.keys).is_empty() {
        found.push(state.finding("no mode is stated, so this is a full session", "add `- Mode: full` under `## Identity`"));
    }
    if is_seo_missing {
        found.push(state.finding("SEO is off for a public piece whose template uses it", "write `- SEO: on` if it should be found by search"));
    }
    found
}
