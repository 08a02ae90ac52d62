// Looks up the words of `vocabulary.toml` in what people typed.

fn get_entries(table) {
    rule_data("vocabulary.toml", table)
}

fn get_pattern(name) {
    get_entries("patterns")[name]
}

fn matches_pattern(text, name) {
    fold(text).is_match(get_pattern(name))
}

fn find_section(file, name) {
    file.section(get_entries("headings")[name])
}

// A field, or else a section, under one of the names for `name`.
fn find_part(file, name) {
    let names = get_entries("keys")[name];
    let field = file.field(names);
    if field.is_blank { file.section(names) } else { field }
}

// The id of the value that `text` starts with. A note may follow it; an alternative may not.
fn parse_choice(text, values) {
    let input = fold(text).replace_regex(#"^[\s\[(【「"'_]+"#, "");
    let chosen = match_prefix(input, values);
    if chosen == () { return (); }
    let alternative = input.captures(`^(?:${values[chosen]})\s*(?:[|/、+&]|or |and |或者?)\s*(.+)`);
    if alternative.is_empty() { return chosen; }
    let other = match_prefix(alternative[1], values);
    // "skipped / no network" gives a reason, not a second value.
    if other == () || other == chosen { chosen } else { () }
}

fn match_prefix(input, values) {
    for id in values.keys() {
        let word = input.captures(`^(${values[id]})(?:$|[^a-z0-9?])`);
        if !word.is_empty() { return id; }
        // Chinese needs no space before a note.
        if input.is_match(`^(?:${values[id]})`) && input.is_match(#"^\p{Han}"#) { return id; }
    }
}

// A count as people write it: `3`, `三`, `十二`, `一千五`.
fn parse_number(input) {
    if input.is_match("^[0-9]{1,9}$") { return parse_int(input); }
    let total = 0;
    let digit = 0;
    // What a closing digit counts: hundreds in 一千五, but ones in 一千零五.
    let digit_weight = 1;
    for numeral in input.chars() {
        let unit = 10 ** ("十百千万".index_of(numeral) + 1);
        if unit == 1 {
            digit = if numeral == '两' { 2 } else { "零一二三四五六七八九".index_of(numeral) };
            if digit == 0 { digit_weight = 1; }
        } else {
            total = if unit == 10000 { max(total + digit, 1) * unit } else { total + max(digit, 1) * unit };
            digit = 0;
            digit_weight = unit / 10;
        }
    }
    total + digit * digit_weight
}
