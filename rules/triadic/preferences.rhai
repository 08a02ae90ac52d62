// What the user, a module and history each ask for, as the values of a settings layer.

// The `key: value` lines of a text that state a preference.
fn parse_preferences(source) {
    if source.is_blank { return #{}; }
    let values = #{ banned_words: list_banned_words(source) };
    let preferences = vocabulary::get_entries("preferences");
    for name in preferences.keys() {
        let field = source.field(preferences[name]);
        if !field.is_blank { values[name] = normalize_value(strip_evidence(field.text)); }
    }
    let length = length::find_stated(source);
    if length != () { values.length = length; }
    values
}

fn normalize_value(value) {
    fold(value).replace_regex("[.。;]$", "")
}

fn strip_evidence(value) {
    value.replace_regex(`${vocabulary::get_pattern("evidence")}(?s:.*)`, "").trimmed
}

// In `MEMORY.md`, what follows a dash is a note too.
fn strip_note(value) {
    strip_evidence(value).replace_regex(#"(\S)(?:\s+[—–-]{1,2}\s|—+)(?s:.*)"#, "$1")
}

// `earlier`, with `later` winning; banned words add up.
fn merge_preferences(earlier, later) {
    let banned = (earlier.get("banned_words") ?? []) + (later.get("banned_words") ?? []);
    earlier + later + #{ banned_words: banned }
}

// The rules or the plan may give a number for the user's request. Their other content comes from the Creator.
fn build_user_layer(state, intent, rules, plan) {
    let own = parse_preferences(text(strip_module_sections(rules)));
    own.retain(|key, value| key in ["length", "banned_words"]);
    let planned = own.get("length") ?? length::find_stated(length::get_overview(plan));
    if planned != () { own.length = planned; }
    let requests = text(strip_module_sections(intent));
    let values = merge_preferences(own, parse_preferences(requests));
    for request_text in state::list_overrides(state) { values = merge_preferences(values, parse_preferences(text(request_text))); }
    values.length_is_binding = "length" in values;
    let mentioned = if !values.length_is_binding { length::find_mentioned(requests) };
    if mentioned != () { values.length = mentioned; }
    values
}

// A document less the sections that hold a module's, history's or the Creator's own values.
fn strip_module_sections(document) {
    let borrowed = `${vocabulary::get_pattern("borrowed")}|${vocabulary::get_pattern("fingerprint")}`;
    let parts = split_by_scope(document, |title| if title.is_match(borrowed) { "other" });
    parts.general.join("\n")
}

// Global preferences, then those for this kind of writing.
fn build_history_layer(memory, chosen) {
    let expected = chosen.map(|template| template.name.en);
    let patterns = vocabulary::get_entries("patterns");
    let parts = split_by_scope(memory, |title| {
        if title.is_match(patterns.fingerprint) { return "other"; }
        // A tag in brackets outranks the rest of the heading, which may hold any topic.
        let tag = title.captures(#"[\[【]([^\]】]*\p{L}[^\]】]*)[\]】]"#);
        let kinds = templates::find_named(if tag.is_empty() { title } else { tag[1] });
        if kinds.some(|kind| kind in expected) { return "own"; }
        if !kinds.is_empty() { return "other"; }
        if title.is_match(patterns.everywhere) { "general" }
    });
    merge_preferences(parse_latest(parts.general), parse_latest(parts.own))
}

// What some entries state, the later winning.
fn parse_latest(entries) {
    // Reversed, the text before the first heading would fall under a later heading such as `Banned words`.
    let banned_words = list_banned_words(text(entries.join("\n")));
    entries.reverse();
    let all = text(entries.join("\n"));
    let values = parse_preferences(all) + #{ banned_words: banned_words };
    let keys = vocabulary::get_entries("preferences");
    for name in keys.keys() {
        if name in values { values[name] = normalize_value(strip_note(all.field(keys[name]).text)); }
    }
    let length = length::parse_length(all.field(vocabulary::get_entries("keys").length));
    if length != () { values.length = length; }
    values
}

// Cuts a document at each heading and sorts the parts by `scope(folded title)`: "general", "own" or "other".
// Where that returns (), a part has the scope of its parent heading.
fn split_by_scope(document, scope) {
    let parts = #{ general: [], own: [], other: [] };
    let above = [#{ level: 0, scope: "general" }];
    let start = 0;
    for (section, index) in document.sections {
        parts[above[-1].scope].push(document.slice(start, section.heading.offset).text);
        start = section.heading.offset;
        while above[-1].level >= section.level { above.pop(); }
        // A document's own title says nothing of its parts.
        let own = if index == 0 && section.level == 1 { () } else { scope.call(fold(section.title)) };
        above.push(#{ level: section.level, scope: own ?? above[-1].scope });
    }
    parts[above[-1].scope].push(document.slice(start, document.end).text);
    parts
}

fn find_banned_lists(source) {
    let banned = vocabulary::get_pattern("banned");
    let lists = source.fields.filter(|field| fold(field.key).is_match(banned));
    for section in source.sections {
        if fold(section.title).is_match(banned) { lists += section.items; }
    }
    lists.filter(|list| strip_evidence(list.plain) != "")
}

fn list_banned_words(source) {
    let words = [];
    for list in find_banned_lists(source) { words += split_terms(strip_note(list.plain)); }
    words
}

// The terms of a list: those in quotation marks if there are any, else those between separators.
fn split_terms(list) {
    let bare = list.replace_regex(#"[(（][^)）]*[)）]"#, "");
    let quoted = text(bare).search(#"["“「『]([^"“”「」『』]+)["”」』]"#).map(|hit| hit.groups[1]);
    let terms = if quoted.is_empty() { bare.replace_regex("[,，、;；。/]", "\n").split("\n") } else { quoted };
    terms.map(|term| term.replace_regex(#"\.$"#, "").trimmed).filter(|term| !vocabulary::matches_pattern(term, "nothing"))
}
