// `MEMORY.md` and `知识库.md`, which outlive a session and only ever grow.

// The heading names the session, so that an entry is made once, and the template, which it then applies to.
fn format_entry(session, tag, body) {
    with_section("", `${tag}${session}`, body.body.trimmed).trimmed
}

fn strip_trailing_whitespace(document) {
    document.replace_regex(#"(?m)[^\S\n]+$"#, "")
}

fn end_with_newline(document) {
    document.replace_regex(#"\s+$"#, "") + "\n"
}

fn append_entry(document, entry) {
    let stripped = strip_trailing_whitespace(entry);
    if strip_trailing_whitespace(document).contains(stripped) { return document; }
    end_with_newline(document) + "\n" + end_with_newline(stripped)
}

fn initialize_memory(memory) {
    let starter = rule_text("starters/MEMORY.md");
    if !memory.is_blank { memory.text } else if memory.trimmed == "" { starter } else { append_entry(memory.text, starter) }
}

fn merge_proposal(memory, proposal, session, settings) {
    let tag = if settings.template == "" { "" } else { `[${settings.template}] ` };
    append_entry(initialize_memory(memory), format_entry(session, tag, proposal))
}

// The knowledge base is created with the memory, and research joins it once that phase is done.
fn sync_knowledge(knowledge, research, session, phases) {
    let known = if knowledge.trimmed != "" { knowledge } else { rule_text("starters/知识库.md") };
    if phases.research.state == "done" {
        append_entry(`${known}`, format_entry(session, "", research))
    } else if phases.memory.state == "done" && !knowledge.exists {
        known
    }
}

// Only a note that does nothing else is a no-op: "no new taboos" may stand beside a new preference.
fn is_no_op(proposal) {
    proposal.paragraphs.len() <= 1 && vocabulary::matches_pattern(proposal.prose, "no_op") && !vocabulary::matches_pattern(proposal.prose, "banned")
}

// Sessions older than this pack keep the Analyst's answer in a file of any name, the state file or `MEMORY.md`.
fn has_evolved_elsewhere(session, state, memory, session_files) {
    if session_files.some(|session_file| fold(session_file.stem).is_match("进化|记忆|evolution|memory|proposal|no-?op") && !session_file.is_blank) { return true; }
    if state.exists && state::get_status(state, "evolution") != "done" { return false; }
    if vocabulary::matches_pattern(state::get_note(state::find_status_line(state, "evolution")), "no_op") { return true; }
    let phase = vocabulary::get_entries("phases").evolution;
    for entry in state::list_log_entries(state) {
        let normalized = fold(entry);
        let about_it = skips::mentions_phase(normalized, phase) || normalized.is_match("memory|记忆|no-?op");
        if about_it && (vocabulary::matches_pattern(normalized, "no_op") || normalized.is_match("propos|merged|建议|提案|合并")) { return true; }
    }
    let name = session.captures(#"^(\d+-\d+-\d+)[_ -]\d+[-:]?\d{2}\D(.*)"#);
    memory.text.contains(session) || memory.sections.some(|part| part.title.contains(name[1]) && fold(part.title).contains(fold(name[2])))
}
