// Finds the lines of a source that have the form of a heading. `heading_choice` decides which of them are one.
//
// A candidate has a `role` (chapter, numeral, volume, named, matter, contents or other), and a `family` that shares one numbering.
// One that `is_weak` could also be a line of prose.

// Built once for a text, because each line is tried against them.
fn build_patterns() {
    let han = numerals::get_han_pattern();
    let word = numerals::get_word_pattern();
    let latin = `(?:[0-9]{1,4}|[IVXLC]{1,9}|[ivxlc]{1,9}|${word})`;
    let keywords = "(?i:chapter|chap|ch|stave|letter|canto|adventure|story|episode|section|day|volume|vol|book|part|act)";
    let ordinal = "(?i:(?:the )?(?:first|second|third) )?";
    let forms = #{
        keyword: `(${keywords})\.?\s*(?i:the |no\. ?)?(${latin}|(?i:last))(?:\.[0-9]+)?((?:[^\p{L}0-9'’].*)?)`,
        reversed: `(?i:the )?(${word}) ((?i:chapter|volume|book|part))((?:\s?[.:—–-].*)?)`,
        han: `(?:正文\s*|《[^》]{1,20}》\s*)?第\s*(${han})\s*(部分|[章回节節话話讲講幕折卷部篇编編集册冊辑輯])(.*)`,
        // 第一卷 风起 第一章 上路
        volume_and_chapter: `(第\s*${han}\s*(?:部分|[\p{Han}--[章回节節]])(?:.*?\s)?)(第.{1,9}[章回节節].*)`,
        han_prefixed: `([卷章])之?(${han})((?:[\s:：·].*)?)`,
        han_volume: `([上中下])[卷部篇册冊]((?:[\s:：·].*)?)`,
        numeral: `[(（]?(${latin}|${han})(?:[)）]?[.．、:：]?|(?:[)）.．、:：]\s*|\s*[—–-]+\s*|\s+)([^\p{Ll}0-9\s].*))`,
        ordinal_series: `第(${han})(\p{Han}{1,2})((?:\s.*)?)`,
        prefixed_series: `([\p{Han}《》]{1,16}?) ?(${han})`,
        anywhere: `(${ordinal}(?i:prologue|epilogue|interlude|intermission|prelude|finale)|楔\s*子|序\s*[章幕曲]|引\s*[子章]|尾\s*[声聲]|[终終]章|大[结結]局|番外篇?|外[传傳])(.*)`,
        outer: `((?i:(?:the )?(?:author['’]s )?(?:preface|foreword|introduction|introductory|afterword|postscript|conclusion|appendix)|author['’]s note)`
            + `|[自代原]?序言?|前\s*言|引\s*言|[后後]\s*[记記]|跋|附\s*[录錄]|完本感言)(.*)`,
        matter: "(?i:title ?page|cover|imprint|colophon|(?:un)?copyright|dedication|acknowledge?ments|about the author|also by .*)[.:]?|版[权權](?:信息|[页頁])|(?:内容|內容|作者)[简簡]介[:：]?",
        contents: `(?i:(?:table of )?contents|(?:list of )?illustrations)[.:]?|目\s*[录錄次][:：]?`,
    };
    for name in forms.keys() { forms[name] = `^(?:${forms[name]})$`; }
    // A cheap superset of the forms, and of Markdown headings.
    let opening = `(?i:the |author|table of|list of|contents|illustr|title|cover|imprint|colophon|(?:un)?copyright|dedic|acknowl|about the|also by`
        + `|pro?e?l|epilogue|inter|finale|preface|foreword|introd|afterword|postscript|conclusion|appendix)|${keywords}|${latin}\b|${han}`
        + "|[《第正章卷上中下楔序引尾终終大番外自代原前后後跋附完版内內作目]";
    forms.line = `^[^\S\n]*(?:#.*|[*_(（【\\\[=☆★●■◆◎、~—– -]{0,9}(?:${opening}).*|[\p{Han}《》]{1,16} ?${han}[^\S\n]*|.+\n(?:={3,}|-{3,})[^\S\n]*)$(?:\n[^\S\n]*(?:={3,}|-{3,})[^\S\n]*$)?`;
    forms
}

// The number of "Chapter the Last".
fn get_last_number() {
    9999
}

// The plain text of heading lines.
fn strip_markup(lines) {
    lines.replace_regex(#"(?m)^\s*(?:#{1,6}|[=-]{3,}\s*$)|\s#+\s*$|\\$|\[\^\w+\]|<a\s[^>]*>|</a>|\{#[^}]*\}"#, "")
        .replace_regex(#"\[([^\]]+)\]\([^)]*\)"#, "$1")
        .replace_regex(#"\\([[:punct:]])|\*+|\b_+|_+\b"#, "$1")
        .replace_regex(#"\s*\n\s*|[ \t]+"#, " ")
        .trimmed
}

fn ends_sentence(line) {
    line.is_match(#"[.!?…。．！？]["'”’」』)）*_]*\s*$"#)
}

// Whether the `title` after a number reads as a sentence, or as part of one.
fn is_sentence(title) {
    title.is_match(#"[。；]|[，、,]$|[：，][“「]"#) || title.is_match(#"\s\p{Ll}{4,}|\s(?:is|was|had|he|she|it)\b"#) && ends_sentence(title)
}

// Returns the role, family and number of the plain text `label`, or ().
fn parse_label(patterns, label) {
    label = label.replace_regex(#"^[=☆★●■◆◎、\s~—–-]+|[=\s~—–-]+$"#, "").replace_regex(#"^[【\[]([^】\]]*)[】\]]"#, "$1 ").trimmed;
    if label.is_match(patterns.contents) { return #{ role: "contents" }; }
    if label.is_match(patterns.matter) { return #{ role: "matter" }; }
    let groups = label.captures(patterns.keyword) + label.captures(patterns.han_prefixed);
    if !groups.is_empty() { return parse_numbered(groups[1], groups[2], groups[3]); }
    groups = label.captures(patterns.volume_and_chapter);
    let chapter = if !groups.is_empty() { parse_label(patterns, groups[2]) };
    if chapter != () { return chapter + #{ volume: groups[1].trimmed, title: groups[2] }; }
    groups = label.captures(patterns.reversed) + label.captures(patterns.han);
    if !groups.is_empty() { return parse_numbered(groups[2], groups[1], groups[3]); }
    groups = label.captures(patterns.han_volume);
    if !groups.is_empty() { return parse_numbered("卷", `${"上中下".index_of(groups[1]) + 1}`, groups[2]); }
    for family in ["anywhere", "outer"] {
        groups = label.captures(patterns[family]);
        if groups.is_empty() { continue; }
        let is_extra = groups[1].starts_with("番外") && !groups[2].starts_with("的");
        let is_name = is_extra || groups[2].is_match(#"^(?:\.?$|\s*[.:：·—–(（-]|\s+\P{Ll}|[一二三四五六七八九十0-9]+(?:$|[\s:：、]))"#);
        if is_name && !is_sentence(groups[2]) { return #{ role: "named", family: family, key: fold(groups[1]), has_title: groups[2].len() > 1 }; }
    }
    groups = label.captures(patterns.numeral);
    if groups.is_empty() { return parse_series(patterns, label); }
    if is_sentence(groups[2]) || groups[2].len() > 100 { return; }
    // The punctuation and the script tell chapters from the sections inside them.
    let shape = label.captures(#"^[(（]?"#)[0] + ["^[0-9０-９]", "^[IVXLC]+$", "^[ivxlc]+$", "^[A-Za-z]"].index_of(|kind| groups[1].is_match(kind));
    #{ role: "numeral", family: `${shape} ${groups[2] != ""}`, number: numerals::parse_numeral(groups[1]), has_title: groups[2] != "" }
}

// A number with a word of the book's own: 第三夜, 正文 3, 《渡口》之三. Like a bare numeral, it is a heading only in a sequence.
fn parse_series(patterns, label) {
    let groups = label.captures(patterns.ordinal_series);
    if !groups.is_empty() && !is_sentence(groups[3]) {
        return #{ role: "numeral", family: `第${groups[2]}`, number: numerals::parse_numeral(groups[1]), has_title: groups[3] != "" };
    }
    groups = label.captures(patterns.prefixed_series);
    if !groups.is_empty() { #{ role: "numeral", family: `${groups[1]}#`, number: numerals::parse_numeral(groups[2]), has_title: false } }
}

fn parse_numbered(keyword, numeral, rest) {
    // 第二章的事, 第一回合, 第一节课
    let is_compound = keyword == "回" && rest.starts_with("合") || keyword in ["节", "節"] && rest.is_match("^[课課]");
    if is_compound || rest.is_match(#"^(?:[,，。；的]|[^\s:：].*。.)"#) { return; }
    let family = fold(keyword).replace_regex("^ch(?:ap)?$", "chapter").replace_regex("^vol$", "volume");
    // With no separator or capital, the title may be the rest of a sentence: "Chapter 3 was late".
    let is_joined = rest.is_match(#"^(?:\p{Han}|\s+\p{Ll})"#);
    if is_joined && (is_sentence(rest) || rest.starts_with(" ") && (family != "chapter" || rest.len() > 30 || ends_sentence(rest))) { return; }
    #{
        role: if family.is_match("^(?:volume|book|part|act|部分|[卷部篇编編集册冊辑輯])$") { "volume" } else { "chapter" },
        family: family,
        number: if fold(numeral) == "last" { get_last_number() } else { numerals::parse_numeral(numeral) },
        has_title: rest.is_match(#"[\p{L}0-9]"#),
        is_weak: is_joined || is_sentence(rest),
    }
}

fn create_candidate(line, form) {
    let marks = line.captures(#"^\s*(#{1,6})[^#]|\n(?:(=)|-)"#);
    let level = if marks.is_empty() { 0 } else if marks[1] != "" { marks[1].len() } else { 2 - marks[2].len() };
    let title = strip_markup(line.text);
    let candidate = #{
        role: "other", family: "", number: (), has_title: true, is_weak: false, volume: (),
        start: line.offset, end: line.end, level: level, title: title,
    } + (form ?? #{});
    candidate.key = candidate.get("key") ?? if candidate.number == () { fold(title) } else { `${candidate.family} ${candidate.number}` };
    candidate
}

// The lines that match `pattern`, or with an empty `pattern` those of any known form.
fn list_candidates(source, pattern) {
    let patterns = build_patterns();
    let candidates = [];
    if pattern != "" {
        for line in source.search(`(?:${pattern})(?:^|.*)`).filter(|line| !line.is_blank) {
            candidates.push(create_candidate(line, parse_label(patterns, strip_markup(line.text))));
        }
        return candidates;
    }
    // In a text with `#` headings, dashes under a line are a scene break.
    let has_atx = source.search(#"^#{1,6} "#).len() > 1;
    for line in source.search(patterns.line) {
        let is_atx = line.is_match(#"^\s*(?:#{1,6}\s+\S|#{2,6}[^#\s])"#);
        if !is_atx && (line.end - line.offset > 300 || is_inside_paragraph(source, line)) { continue; }
        let label = strip_markup(line.text);
        // A list item, unlike `- 1 -`.
        if !is_atx && line.is_match(#"^\s*[-*] .*[^\s*-]\s*$"#) { continue; }
        let form = parse_label(patterns, label);
        let is_setext = !has_atx && line.is_match(#"\n[=-]"#) && label.is_match(#"^[\p{L}0-9][^:：]{0,80}$"#) && !ends_sentence(label);
        if label.is_match("^(?:Title|Author|Year):") || form == () && !is_atx && !is_setext { continue; }
        candidates.push(create_candidate(line, form));
    }
    candidates
}

// Whether a sentence wraps into `line`, or `line` starts a wrapped paragraph.
fn is_inside_paragraph(source, line) {
    let before = source.slice(max(source.offset, line.offset - 60), line.offset);
    if !line.is_match(#"^\s{2}|\p{Han}"#) && before.is_match(#"(?:[^\n]{40}|(?:^|\n)[^\n]*\s\p{Ll}+\s)[^\n]*[\p{Ll},;]\n$"#) && !before.is_match(#"(?i)chapter[^\n]*\n$"#) {
        return true;
    }
    line.end - line.offset > 55 && source.slice(line.end, min(source.end, line.end + 300)).is_match(#"^(?:\n\S[^\n]{50,79}){2}\n\S"#)
        && !source.slice(line.end, min(source.end, line.end + 12)).is_match(#"(?i)^\n(?:chap|第|[0-9IVXLC]+\.)"#)
}
