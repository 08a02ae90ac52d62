// Keeps `session-state.md` current. It changes a status word or adds a line; all else is the user's.

fn update_state(state, phases, history, session, seo) {
    let events = list_unlogged(state, history);
    if !events.is_empty() && events[-1] == history[-1] { skip_reasons::require_allowed(events[-1], state); }
    if !state.exists {
        // An older directory gets the file once there is a decision to record.
        if events.is_empty() { return (); }
        state = text(["# Session State", "", "## Identity", `- Session: ${session}`, "- Mode: full", "", "## Active Modules", `- SEO: ${seo}`].join("\n"));
    }
    let lines = state.text.split("\n");
    let absent = [];
    let contract = vocabulary::get_entries("phases");
    let ids = contract.keys();
    ids.sort(|a, b| (parse_float(contract[a].number) * 10.0 - parse_float(contract[b].number) * 10.0).round().to_int());
    for id in ids {
        let line = state::find_status_line(state, id);
        let value = get_status_value(state, id, phases[id], events);
        if !line.exists {
            absent.push(`- Phase ${contract[id].number} ${contract[id].label}: ${value ?? "pending"}`);
        } else if value != () {
            lines[line.line - 1] = replace_value(state, line, value);
        }
    }

    let modules = [];
    let iteration = vocabulary::get_entries("choices").iteration;
    let chosen = events.filter(|event| event.option in iteration.values.keys());
    if !chosen.is_empty() {
        let line = state::find_first_field(state, iteration.keys);
        let mode = chosen[-1].option;
        if line.exists { lines[line.line - 1] = replace_value(state, line, mode); } else { modules.push(`- ${iteration.keys[0]}: ${mode}`); }
    }
    let current = append_lines(lines.join("\n"), "modules", modules);
    memory::end_with_newline(append_lines(append_lines(current, "status", absent), "log", events.map(|event| format_entry(event))))
}

// What a phase's line should now say, or () to leave it.
fn get_status_value(state, id, phase, events) {
    // Nothing is known yet of a phase that waits, and the user may have skipped it in advance.
    if phase.state == "waiting" && phase.event == () { return (); }
    let own = events.filter(|event| event.phase == id);
    let last = if own.is_empty() { #{ type: "" } } else { own[-1] };
    let status = if last.type != "reopen" && phase.state in ["done", "skipped"] { phase.state } else { "pending" };
    let line = state::find_status_line(state, id);
    let claimed = state::get_status(state, id);
    let value = if claimed == () { status } else if claimed == status { line.trimmed } else { state::replace_status(line, status) };
    if last.type == "skip" { value += ` (${collapse_whitespace(last.reason)})`; }
    if value != line.trimmed { value }
}

fn replace_value(state, field, value) {
    let line = state.lines[field.line - 1];
    let key = state.slice(line.offset, field.offset).text;
    let gap = if key.ends_with(":") { " " } else { "" };
    key + gap + value + state.slice(field.end, line.end).text
}

// `document` with lines at the end of one of its sections.
fn append_lines(document, heading, new_lines) {
    if new_lines.is_empty() { return document; }
    let section = vocabulary::find_section(text(document), heading);
    if !section.exists {
        return memory::append_entry(document, (["## " + vocabulary::get_entries("headings")[heading][0]] + new_lines).join("\n"));
    }
    let lines = document.split("\n");
    let end = min(section.last_line, lines.len());
    while end > section.line && lines[end - 1].is_match(#"^\s*(?:-{3,})?\s*$"#) { end -= 1; }
    (lines.extract(0, end) + new_lines + lines.extract(end)).join("\n")
}

fn collapse_whitespace(words) {
    words.replace_regex(#"\s+"#, " ").replace_regex("<!--", "<! --").trimmed
}

// The Decision Log's line for an event, or () if it is routine.
fn format_entry(event) {
    let predicate = switch event.type {
        "receipt" if event.option != () => `Decision: ${event.phase} → ${event.option}`,
        "skip" => `Decision: skipped ${event.phase}`,
        "reopen" => `Decision: reopened ${event.phase}`,
        "waive" => `Risk / fallback: waived ${event.code} in ${event.phase}`,
        _ => (),
    };
    if predicate == () { return (); }
    let cause = event.note ?? event.reason;
    collapse_whitespace(`- [${event.at}] ${predicate} (by ${event.worker})` + if cause == () { "" } else { `: ${cause}` })
}

fn list_unlogged(state, history) {
    let logged = state.lines.map(|line| line.trimmed);
    let events = [];
    for event in history {
        let line = format_entry(event);
        if line == () { continue; }
        let index = logged.index_of(line);
        if index < 0 { events.push(event); } else { logged.remove(index); }
    }
    events
}

fn get_last_answer(state, phase) {
    let answers = vocabulary::find_section(state, "log").search(`Decision: ${phase} → ([a-z-]+)`);
    if !answers.is_empty() { answers[-1].groups[1] }
}

fn has_rework(state) {
    vocabulary::find_section(state, "log").text.is_match("Decision: (?:reopened |(?:rejected|iterate) → )")
}
