// Which skips in `session-state.md` count.

fn is_allowed(id, settings) {
    switch id {
        "intent" | "rules" => settings.mode in ["instant", "revision"],
        "seo" => !seo::is_expected(settings.publishing, settings.seo_template),
        "reader" => settings.mode == "instant",
        "drafts" | "user-review" => false,
        _ => true,
    }
}

// The recorded reason for skipping a phase, or "".
fn find_reason(state, id, phases) {
    if state::get_status(state, id) != "skipped" { return ""; }
    let phase = vocabulary::get_entries("phases")[id];
    let line = state::find_status_line(state, id);
    let below = state.slice_lines(line.line + 1, line.line + 1).captures(#"^\s+[-*+•]?\s*(?i:reason|原因|理由)\s*[:：]\s*(.+)"#);
    let note = below.get(1) ?? state::get_note(line);
    let entries = state::list_log_entries(state).filter(|entry| explains_skip(entry, id));
    if "only" in phase {
        let allowed = ([note] + entries).find(|candidate| skip_reasons::is_allowed(candidate, state, id));
        if allowed != () || !accepts_keywords(state, phases) { return allowed ?? ""; }
    }
    if is_reason(note, phase) { note } else { entries.get(0) ?? "" }
}

// Release 0.1.0 accepted a reason by its keywords, and wrote no `Language` line. Work that it completed stays done.
fn accepts_keywords(state, phases) {
    !language::find_line(state).exists && ["rules", "drafts", "reader", "user-review"].some(|id| phases[id].event != ())
}

fn has_grounds(words, phase) {
    "grounds" in phase && fold(words).is_match(phase.grounds)
}

fn is_reason(words, phase) {
    if has_grounds(words, phase) { return true; }
    let normalized = fold(words);
    if "only" in phase { return normalized.is_match(phase.hints); }
    let filler = #"see (?:the )?(?:decision )?log|见决策\w*|reason|原因|理由|decision|决[策定]|skip\w*|跳过|\b(?:phase|tbd|todo|n/a|none|the|is|was)\b|阶段"#;
    normalized.replace_regex(`${phase.names}|${filler}`, "").is_match(#"\p{L}"#)
}

fn mentions_phase(normalized, phase) {
    let number = phase.number.replace_regex(#"\."#, #"\."#);
    normalized.is_match(`${phase.names}|(?:phase|阶段) ?${number}(?:$|[^.0-9]|\.(?:$|[^0-9]))`)
}

// An entry explains a skip if it gives a reason for this phase, or this phase's grounds without naming another.
fn explains_skip(entry, id) {
    let phases = vocabulary::get_entries("phases");
    let phase = phases[id];
    let normalized = fold(entry).replace_regex(#"^\[[^\]]*\]|risk ?/ ?fallback:"#, "");
    let skips = vocabulary::matches_pattern(normalized, "skipping");
    if mentions_phase(normalized, phase) { return has_grounds(normalized, phase) || skips && is_reason(normalized, phase); }
    if !has_grounds(normalized, phase) { return false; }
    for other in phases.values() {
        if skips && mentions_phase(normalized, other) { return false; }
    }
    true
}

// Why a phase is still to do although its line says otherwise.
fn check_status_line(state, id, settings) {
    let line = state::find_status_line(state, id);
    let status = state::get_status(state, id);
    if line.is_blank || status == "pending" { return []; }
    let claim = ```${line.key}: ${line.trimmed}```;
    if status == () {
        return [line.finding(`${claim} is not one clear value`, "write pending, done or skipped")];
    }
    if status == "done" {
        return [line.finding(`${claim} is not borne out by the files`, "finish this task; the line is then kept current")];
    }
    if !is_allowed(id, settings) {
        let here = if id == "seo" { `for a public ${settings.template}` } else { `in ${settings.mode} mode` };
        return [line.finding(`${claim} does not count: the phase cannot be skipped ${here}`, "do this task")];
    }
    let needed = vocabulary::get_entries("phases")[id].get("only");
    if needed == () {
        return [line.finding(`${claim} does not count without a reason`, "do this task, or give the reason on that line or in the Decision Log")];
    }
    [line.finding(
        `${claim} does not count without a clear statement of ${needed}`,
        `do this task, or write ``skipped (REASON)`` with one of: ${skip_reasons::describe_allowed(state, id)}`,
    )]
}
