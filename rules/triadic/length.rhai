// Target lengths, as [least, most] in words. 0 is no limit.

// Reads `1500字`, `1,200-1,800 words`, `1.5万`, `两千字`, `at most 800`. Returns () for anything else, such as `3 minutes`.
fn parse_length(words) {
    let input = fold(words).replace_regex(#"([0-9]),([0-9]{3})"#, "$1$2");
    for hit in text(input).search("[一二两三四五六七八九十][百千万][零一二两三四五六七八九十百千万]{0,6}") {
        input = input.replace_regex(`^(.*?)${hit}`, "${1}" + vocabulary::parse_number(hit.text));
    }
    let figure = #"([0-9]{1,7}(?:\.[0-9]+)?)\s*(万|千|k\b)?"#;
    let found = input.captures(`^([^0-9]*)${figure}(?:\s*(?:字|words)?\s*(?:[-~〜到至]+|to|and)\s*${figure})?\s*(.*)`);
    if found.is_empty() { return (); }
    let unit = found[6];
    let around = `${found[1]} ${unit.replace_regex("[,;(].*", "")}`;
    if unit.is_match("^(?:%|分|秒|页|段|句|行|章|min|sec|page|para|sent|line|chap)") { return (); }
    if around.is_match(#"每|/[节章段]|\bper\b|\beach\b"#) { return (); }
    if found[4] != "" {
        let scale = if found[3] == "" && parse_float(found[2]) < parse_float(found[4]) { found[5] } else { found[3] };
        return [scale_number(found[2], scale), scale_number(found[4], found[5])];
    }
    let count = scale_number(found[2], found[3]);
    if around.is_match(#"至少|以上|不少于|不低于|at least|no less|minimum|or more|[>≥+]"#) { return [count, 0]; }
    if around.is_match(#"以[内下]|之内|不超过|最多|at most|up to|under|within|no more|max|[<≤]"#) { return [0, count]; }
    [count, count]
}

fn scale_number(digits, unit) {
    let scale = switch unit { "万" => 10000.0, "" => 1.0, _ => 1000.0 };
    (parse_float(digits) * scale).round().to_int()
}

// The length that a text states for the whole piece. Several under one key are the lengths of its parts.
fn find_stated(source) {
    for key in vocabulary::get_entries("keys").length {
        let found = source.fields(key).map(|field| parse_length(field)).filter(|range| range != ());
        found.dedup();
        if found.len() == 1 { return found[0]; }
    }
    let section = source.section(vocabulary::get_entries("keys").length);
    if section.paragraphs.len() == 1 { parse_length(section.plain) }
}

// A plan up to its first part, whose length is not the whole piece's.
fn get_overview(plan) {
    let parts = plan.sections.filter(|part| part.level > 1) + plan.items.filter(|item| item.depth > 0) + plan.tables;
    plan.slice_lines(1, parts.reduce(|last, part| min(last, part.line - 1), plan.last_line))
}

// The one length that running text names, as in `写一篇1500字左右的博客`. It may be about something else, so it only warns.
fn find_mentioned(source) {
    let figure = #"(?i)(?:至少|不超过|at least|at most|up to|under)?\s*(?:[0-9,]+\s*[-–~到至]\s*)?[0-9][0-9,]{2,}[ -]?(?:字|words?)(?:以[内上下])?|字数\s*约?\s*[0-9]{3,}"#;
    let whole = source.sentences.filter(|sentence| !fold(sentence).is_match(#"每|标题|摘要|\b(?:per|each|title|abstract)\b"#));
    let found = text(whole.join("\n")).search(figure).map(|hit| parse_length(hit));
    if found.len() == 1 { found[0] }
}

// A length that was asked for and cannot be checked.
fn check_parsable(intent, is_binding) {
    let asked = vocabulary::find_part(intent, "length");
    let is_requested = !vocabulary::find_part(text(preferences::strip_module_sections(intent)), "length").is_blank;
    if is_binding || !is_requested || vocabulary::matches_pattern(asked, "nothing") { return []; }
    [asked.finding(`the length ``${asked.trimmed}`` is not one count of words, so no draft is held to it`, "write a figure or a range, such as `1200-1500`")]
}

fn describe_range(range) {
    if range[1] == 0 { return `at least ${range[0]}`; }
    if range[0] == 0 { return `at most ${range[1]}`; }
    if range[0] == range[1] { `${range[0]}` } else { `${range[0]} to ${range[1]}` }
}

fn check_length(file, words, target, tolerance) {
    let allowed = [(target[0] * (100 - tolerance) + 99) / 100, target[1] * (100 + tolerance) / 100];
    if words >= allowed[0] && (allowed[1] == 0 || words <= allowed[1]) { return []; }
    let unit = if file.text.is_match(#"\p{Han}"#) { "words (one for each Chinese character; punctuation is not counted)" } else { "words" };
    [file.finding(
        ```${file.name}`` has ${words} ${unit}, more than ${tolerance}% from the target of ${describe_range(target)}`,
        `bring it to ${describe_range(allowed)} words, or have the user change the target: ``- User override: Length: …`` in the Decision Log of session-state.md`,
    )]
}
