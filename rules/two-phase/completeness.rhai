// Whether a draft is the story alone, and whole. The patterns are in writer/remarks.toml.

// A remark is never in quotation marks, which sets it apart from dialogue.
fn find_remarks(parts, patterns) {
    let attribution = rule_data("writer/remarks.toml").attribution;

    parts.filter(|part| {
        let line = fold(part.plain).replace_regex(#"^[\s(\[【_]+"#, "");
        part.words <= 80 && !line.is_match(attribution) && patterns.some(|pattern| line.is_match(pattern))
    })
}

// A letter or a message in the story is set off as a block quote, or in italics.
fn is_set_off(draft, paragraph) {
    draft.slice_lines(paragraph.line, paragraph.line).text.is_match(#"^\s*(>|[*_][^*_])"#)
}

// `paragraphs` are those at one end of the draft. `sentence` is the outermost one, since a remark may share its paragraph with the story.
fn find_remarks_at_end(draft, paragraphs, sentence, patterns, salutations) {
    let unmarked = [];
    for paragraph in paragraphs { if !is_set_off(draft, paragraph) { unmarked.push(paragraph); } }
    let found = find_remarks(paragraphs, patterns);
    if found.is_empty() { found = find_remarks(unmarked, salutations); }
    if found.is_empty() { find_remarks(sentence, patterns) } else { found }
}

fn check_remarks(draft) {
    let patterns = rule_data("writer/remarks.toml");
    let paragraphs = draft.paragraphs;
    if paragraphs.is_empty() { return []; }
    let openings = find_remarks_at_end(draft, paragraphs.extract(0, 2), paragraphs[0].sentences.extract(0, 1), patterns.opening, patterns.greeting);
    let closings = find_remarks_at_end(draft, paragraphs.extract(-3), paragraphs[-1].sentences.extract(-1), patterns.closing, patterns.sign_off);
    let tags = draft.search(patterns.reasoning_tag).extract(0, 1).map(|tag| tag.finding(`"${tag.text}" marks the writer's reasoning`, "remove the tags and what they enclose"));
    tags + (openings + closings).map(|part| part.finding(`"${part.plain.sub_string(0, 60).trimmed}" speaks to whoever asked for the text`,
        "remove it, and give the story alone; what a character says or writes goes in quotation marks, or after >"))
}

fn has_open_quotation(line) {
    let count = |mark| text(line).search(mark).len();
    count.call(`"`) % 2 == 1 || count.call("[“「『]") > count.call("[”」』]")
}

// `ending` is the last two paragraphs.
fn ends_with_signature(ending) {
    ending.is_match(#"(^|\n|[.!?] )(Yours?|Ever|Love|With (all my )?love|Faithfully|Affectionately)\b[\p{L} ]{0,30},\s+\p{Lu}[\p{L}.]*( \p{Lu}[\p{L}.]*){0,2}$"#)
}

// The last line of a book, or a name in capitals under a letter.
fn is_end_mark(line) {
    line.is_match(#"^\W*((?i:the end|end|fin)|全文完|全书完|全書完|完|\p{Lu}[\p{Lu}.]+( [\p{Lu}.]+){0,3})\W*$"#)
}

fn check_ending(draft) {
    let paragraphs = draft.paragraphs;
    if paragraphs.is_empty() { return []; }
    let last = paragraphs[-1];
    let line = last.plain.trimmed;
    let is_closed = line.is_match(#"([.!?…。！？．—–～~]|--)[\s"'”’」』)）\]】»]*$|[”」』]$|\p{Han}[）】]$"#) || is_end_mark(line) || (is_set_off(draft, last) && line.is_match(#"^\W*\p{Lu}\w*( \p{Lu}\w*){0,2}$"#))
        || ends_with_signature(paragraphs.extract(-2).map(|paragraph| paragraph.plain.trimmed).join("\n"));
    let has_open_emphasis = line.is_match(#"(^|\s)\*+\p{L}[^*]*$"#);
    if is_closed && !has_open_quotation(line) && !has_open_emphasis && !line.is_match(#"\b(Mr|Mrs|Ms|Dr)\.$"#) { return []; }
    [last.finding(`the draft stops in mid-sentence, at "${line.sub_string(max(line.len() - 40, 0))}"`, "write on to the end, and give the whole text again; a signature in the story goes after >")]
}
