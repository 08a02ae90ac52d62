// The form of the Analyst's proposal. Later sessions take its preference lines as settings, word for word.

fn check_form(proposal) {
    if memory::is_no_op(proposal) {
        if fold(proposal.paragraphs.get(0) ?? proposal.prose).is_match(#"^\W*(?:no[ -]?op|无需更新)"#) { return []; }
        return [proposal.finding("this could be a no-op note or a proposal", "start a no-op note with `No-op:` or `无需更新：`; give a proposal an `Evidence` line")];
    }
    let fix = "keep only the value on this line, and put the rest on an `- Evidence:` or `- 依据：` line below it";
    let found = [];
    let keys = vocabulary::get_entries("preferences").values().reduce(|all, names| all + names, vocabulary::get_entries("keys").length);
    for field in proposal.fields(keys) {
        if has_evidence(field.plain, 20) { found.push(field.finding(```${field.key}`` holds more than a value`, fix)); }
    }
    for list in preferences::find_banned_lists(proposal) {
        let terms = preferences::split_terms(list.plain);
        if has_evidence(list.plain, 1000) || terms.some(|term| text(term).words > 8) { found.push(list.finding("the banned words hold more than a list of terms", fix)); }
    }
    found
}

fn has_evidence(value, max_words) {
    text(value).words > max_words || preferences::strip_note(value) != value.trimmed || fold(value).is_match(#"\b(?:user|author) (?:\w+ed|said|cut)\b|用户(?:说|删|改|要求|表示)"#)
}
