// Another round of drafts, in one of three modes.

// The last `Next round` line of the feedback decides, so earlier rounds can stay in the file.
fn find_request(feedback) {
    let lines = feedback.fields(vocabulary::get_entries("keys").next_round);
    lines.sort(|a, b| a.line - b.line);
    lines.get(-1) ?? text("")
}

fn is_requested(feedback) {
    let request = find_request(feedback);
    !vocabulary::matches_pattern(request, "nothing") && !fold(request).starts_with("不")
}

fn is_accepted(feedback) {
    feedback.exists && !is_requested(feedback)
}

// A `yes` may go on to say what should change. After a `no`, that would be lost.
fn check_request(feedback) {
    let request = find_request(feedback);
    let clear_answer = #"^(?:(?:yes|是的?|需?要|好的?|继续)(?:$|[\s(,.。;:!—-])|(?:no|none|否|无|不[要用必需]*了?)\W*$)"#;
    if request.is_blank || fold(request).is_match(clear_answer) { return []; }
    [request.finding(```${request.key}: ${request.trimmed}`` is not one clear value`, "write `yes` or `no` (是 or 否), and put the rest on another line")]
}

// Checks new drafts against the mode. `old` is the drafts as they were before the task.
fn check_mode(mode, drafts, old, last_final) {
    let old = old.filter(|draft| !draft.is_blank);
    let changed = drafts.filter(|draft| draft.exists && !old.some(|earlier| earlier.sha256 == draft.sha256));
    if old.is_empty() || changed.is_empty() { return []; }
    let sources = old + [last_final];
    let found = [];
    if mode == "full-rewrite" {
        for draft in drafts {
            if draft.exists && overlap(draft, sources) > 0.5 {
                found.push(draft.finding(`most of ``${draft.name}`` is the old text, and this is a full rewrite`, "start again from the rules and the plan"));
            }
        }
    } else if mode == "diff-modify" && !changed.some(|draft| overlap(draft, sources) >= 0.5) {
        found.push(changed[0].finding(`most of ``${changed[0].name}`` is new, and diff-modify changes only what was asked`, "start from the earlier text and keep the rest of it"));
    } else if mode == "feature-synthesis" && !changed.some(|draft| old.all(|earlier| overlap(draft, earlier) > 0.0)) {
        found.push(changed[0].finding("no new draft draws on each of the earlier versions", "carry the best passages of every version into one draft"));
    }
    found.map(|finding| finding + #{ fix: `${finding.fix}; or the user changes ``Multi-modal iteration`` in session-state.md` })
}
