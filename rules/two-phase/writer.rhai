// The writer's contract, the gates that enforce it, and the record of who wrote what from what.

fn get_limits(outline, settings) {
    let target = outline.data.words;
    #{ target: target, low: (target * settings.min_percent + 99) / 100, high: target * settings.max_percent / 100 }
}

fn list_parts(outline) {
    outline.data.get("parts") ?? []
}

fn render_contract(outline, style, settings, rules) {
    let words = get_limits(outline, settings);
    let terms = outline.data.get("contract") ?? #{};
    let lines = [`- length: about ${words.target} words, from ${words.low} to ${words.high}; a Chinese character counts as a word`];
    if list_parts(outline).len() > 1 { lines.push(`- parts: about ${list_parts(outline).join(", then ")} words, with a line of * * * between`); }
    lines += keys(terms).map(|key| `- ${key}: ${terms[key]}`);
    if !settings.banned_phrases.is_empty() { lines.push(`- never write: ${settings.banned_phrases.join("; ")}`); }
    lines += rules.map(|rule| `- ${rule}`);
    ["# Contract", lines.join("\n"), style.body.trimmed].filter(|part| part != "").join("\n\n") + "\n\n"
}

fn check_length(draft, outline, settings) {
    let words = get_limits(outline, settings);
    if draft.words >= words.low && draft.words <= words.high { return []; }
    let change = if draft.words < words.low { "add" } else { "cut" };
    [draft.finding(`the draft has ${draft.words} words and needs ${words.low} to ${words.high}`,
        `${change} about ${abs(words.target - draft.words)} words, and send the whole text in one piece`)]
}

fn check_breaks(draft, outline) {
    let expected = list_parts(outline).len();
    let found = draft.body.search(#"^[ \t]*([*_-][ \t]*){3,}$"#).len() + 1;
    if expected < 2 || found == expected { return []; }
    [draft.finding(`the draft is in ${found} part(s) and needs ${expected}`, "put a line of * * * between the parts, and nowhere else")]
}

fn list_hard_events(outline) {
    outline.data.get("hard_events") ?? []
}

fn list_spellings(mention) {
    mention.split("|").map(|word| word.trimmed).filter(|word| word != "")
}

// Whether the draft has `phrase`, with each word in any of its forms.
fn has_inflected(draft, phrase) {
    let forms = rule_data("writer/inflections.toml").forms.map(|line| text(line).stems);
    let words = text(phrase).stems.map(|stem| "(" + forms.filter(|group| stem in group).reduce(|all, group| all + group, [stem]).map(|form| form.replace_regex(#"[[:punct:]]"#, #"\$0"#)).join("|") + ")");
    !words.is_empty() && ` ${draft.stems.join(" ")} `.is_match(` ${words.join(" ")} `)
}

fn has_mention(draft, mention) {
    let spellings = list_spellings(mention);
    !draft.prose.find(spellings).is_empty() || spellings.some(|phrase| writer::has_inflected(draft, phrase))
}

fn check_events(draft, outline) {
    let found = [];
    for required in list_hard_events(outline) {
        let absent = required.mentions.filter(|mention| !writer::has_mention(draft, mention));
        if absent.is_empty() { continue; }
        let words = absent.map(|mention| `"${list_spellings(mention).join(`" or "`)}"`).join(", and ");
        found.push(draft.finding(`the draft does not show "${required.event}"`, `let it happen on the page, with the words ${words}`));
    }
    found
}

// Quoted words are meant to be said, and a required mention must appear, so neither is a leak.
fn check_leaks(draft, outline, settings) {
    let required = [];
    for event in list_hard_events(outline) {
        for mention in event.mentions { required += list_spellings(mention).map(|word| fold(word)); }
    }
    let unquoted = text(outline.plain.replace_regex(#""[^"\n]*"|“[^”]*”|「[^」]*」|『[^』]*』"#, "\n"));
    let clauses = unquoted.search(#"[^\n,.;:!?()—，。；：！？、（）]+"#)
        .filter(|clause| clause.words >= settings.leak_words)
        .map(|clause| clause.trimmed)
        .filter(|clause| !required.some(|word| word.contains(fold(clause))));
    draft.prose.find(clauses + (outline.data.get("labels") ?? []))
        .map(|hit| hit.finding(`"${hit}" is the outline's own wording`, "show it through action or speech, in other words"))
}

fn check_banned(draft, settings) {
    draft.prose.find(settings.banned_phrases).map(|hit| hit.finding(`"${hit}" is banned`, "say it another way"))
}

// What an agent leaves around a story: placeholders, comments, code fences and attempts to call a tool.
fn check_scaffolding(draft) {
    draft.search(#"\b(TODO|TBD|FIXME)\b|(?i:lorem ipsum)|[\[【（](待补|待補|待写|此处省略)|<!--|^\s*(```|~~~)|</?(tool_call|function_calls|invoke|think)\b"#)
        .map(|hit| hit.finding(`"${hit.trimmed}" is not part of the story`, "remove it, and write out whatever it stands for"))
}

// As the usual end-of-file and white-space hooks would leave it.
fn trim_lines(content) {
    content.replace_regex(#"(?m)[ \t]+$"#, "").replace_regex(#"\s+$"#, "") + "\n"
}

fn build_envelope(subject, draft, manifest, material, phases, settings) {
    let generation = phases.generate;
    #{
        subject: subject,
        version: generation.round,
        path: draft.path,
        sha256: draft.sha256,
        words: draft.words,
        writer: generation.worker,
        writer_raw_ref: generation.run ?? generation.event,
        exploration_ref: if settings.two_phase { phases.explore.run ?? phases.explore.event },
        manifest_sha256: if settings.two_phase { manifest.sha256 },
        material_sha256: material.sha256,
    }
}
