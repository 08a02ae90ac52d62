// The language of a session's prompts: "zh" or "en".

fn find_line(state) {
    state::find_first_field(state, vocabulary::get_entries("keys").language)
}

fn resolve_language(state, intent, session, configured) {
    let stated = vocabulary::parse_choice(find_line(state), #{ zh: "zh|chinese|(?:简体|繁[体體])?中文|汉语", en: "en|english|英[文语]" });
    if stated != () { return stated; }
    if configured in ["zh", "en"] { return configured; }
    // Headings and keys often come from a prompt or a template, so only the values count.
    let values = intent.without_comments.text.replace_regex(#"(?m)^#.*|^[^:：\n]{0,30}[:：]"#, "");
    let word_count = text(values).words;
    let is_chinese = if word_count == 0 {
        `${session}${state}`.is_match(#"\p{Han}"#)
    } else {
        values.replace_regex(#"\P{Han}+"#, "").len() * 2 > word_count
    };
    if is_chinese { "zh" } else { "en" }
}
