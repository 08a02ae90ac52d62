// Which of the contract's reasons a text gives. A keyword is not enough: `topic is not private` gives none.

// The entries of `skip_reasons` that apply to a phase in this session, by id.
fn get_allowed(state, phase_id) {
    let reasons = vocabulary::get_entries("skip_reasons");
    let mode = state::get_choice(state, "mode");
    reasons.retain(|id, reason| reason.phase == phase_id && ("mode" !in reason || reason.mode == mode));
    reasons
}

fn split_clauses(reason_text, phase_id) {
    let phase = vocabulary::get_entries("phases")[phase_id];
    let name = `(?:(?:phase|阶段) ?${phase.number} ?(?:${phase.names})?|${phase.names})`;
    let normalized = fold(reason_text)
        .replace_regex(#"(?:user(?: override| says| said)?) ?: ?"#, "user says ")
        .replace_regex("用户(?:覆盖|指定|指令|说|要求)?:", "用户说")
        .replace_regex(`(?:skip\w*|跳过|略过) ?(?:the )?${name}|${name} ?(?:is |was |已)?(?:skipped|跳过)`, " ")
        .replace_regex(#"(\w)[-_](\w)"#, "$1 $2");
    normalized.replace_regex(vocabulary::get_entries("skip_text").separator, "\n").split("\n").map(|clause| clause.trimmed)
}

fn is_allowed(reason_text, state, phase_id) {
    let reasons = get_allowed(state, phase_id).values();
    let patterns = vocabulary::get_entries("skip_text");
    let has_reason = false;
    for clause in split_clauses(reason_text, phase_id) {
        if clause.contains("?") || clause.is_match(patterns.denial) { return false; }
        let remainders = reasons.filter(|reason| clause.is_match(reason.pattern)).map(|reason| clause.replace_regex(reason.pattern, " "));
        if remainders.some(|remainder| !remainder.replace_regex(patterns.filler, "").is_match(#"\p{L}"#)) {
            has_reason = true;
        } else if clause.replace_regex(patterns.declined, "").is_match(patterns.doubt) {
            return false;
        }
    }
    has_reason
}

fn describe_allowed(state, phase_id) {
    let reasons = get_allowed(state, phase_id);
    let ids = reasons.keys();
    ids.map(|id| ```${id}`` (${reasons[id].zh})`).join(", ")
}

// No script sees the reason of `gatefold skip` before the projection does, so the projection refuses the command.
fn require_allowed(event, state) {
    if event.type != "skip" || get_allowed(state, event.phase).is_empty() || is_allowed(event.reason, state, event.phase) { return; }
    throw #{
        code: "SKIP_REASON_INVALID",
        message: ```${event.phase}`` cannot be skipped for the reason "${event.reason}"`,
        fix: `do the task, or pass one of these as --reason: ${describe_allowed(state, event.phase)}`,
    };
}
