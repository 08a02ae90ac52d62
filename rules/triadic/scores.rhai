// Finds the scores in a review, whether it is a table, a list or prose.
// A mark is #{ version, kind, value, weight, at, form }. Its kind is a dimension, or "final", "total" or "bare" for a whole draft.
// Its form is "labelled", "prose" (in running text) or "conditional" (not the draft's own, as in `it could reach 85`).

fn get_version_pattern() {
    #"(?:(?:初稿|draft|version)[ -]*v?|(?-u:\b)v|版本 ?)([1-9一二三四五]|[abc](?-u:\b))|第([1-9一二三四五])[版稿]|(?-u:\b)([abc])[版稿]"#
}

// The draft that some words name, or 0.
fn parse_version(words) {
    let found = fold(words).captures(get_version_pattern());
    if found.is_empty() { return 0; }
    let name = found[1] + found[2] + found[3];
    if name in ["a", "b", "c"] { "abc".index_of(name) + 1 } else { vocabulary::parse_number(name) }
}

fn classify_label(label) {
    let normalized = fold(label);
    if normalized.is_match("最终得?分|最终评分|final (?:score|total)|^final$") { return "final"; }
    if normalized.is_match("总分|总计|合计|总评|综合[得评]?分|total|overall") { return "total"; }
    if normalized.is_match("扣|deduct|penalt") { return "deduction"; }
    let dimensions = vocabulary::get_entries("dimensions");
    for id in dimensions.keys() {
        if normalized.is_match(dimensions[id].pattern) { return id; }
    }
    if normalized.is_match("得分|评分|分数|scor") { "bare" } else { "other" }
}

fn parse_number(words, pattern) {
    let found = fold(words).captures(pattern);
    if !found.is_empty() { parse_float(found[1]) }
}

fn parse_weight(label) {
    parse_number(label, #"([0-9]+(?:\.[0-9]+)?) ?(?:%|分?\))"#)
}

// The mark in `12/15` or `82分`, as a list of none or one.
fn parse_mark(version, kind, words, weight, at, form) {
    let value = parse_number(words, #"^[^0-9]*([0-9]+(?:\.[0-9]+)?)"#);
    let out_of = parse_number(words, #"^[^0-9]*[0-9.]+ ?分? ?(?:/|out of) ?([0-9]+)"#);
    if value == () { return []; }
    if kind in ["final", "total", "bare"] && out_of != () {
        if out_of in [5.0, 10.0] { value *= 100.0 / out_of; } else if out_of < 100.0 { return []; }
    }
    [#{ version: version, kind: kind, value: value, weight: weight ?? out_of, at: at, form: form }]
}

// `prefix` and `suffix` are the folded text around a figure, and `label` is the end of `prefix` that names it.
fn classify_form(prefix, label, suffix) {
    let sentence = prefix.replace_regex(#"^.*(?:[.;!?] |[。;!?])"#, "");
    let clause = sentence.replace_regex(#"\([^)]*\)"#, "").replace_regex("^.*,", "");
    // A premise beside a later score belongs to that one.
    let rest = suffix.replace_regex("[,.;。].*", "").replace_regex(".*[0-9]{2}.*", "");
    let has_premise = vocabulary::matches_pattern(`${sentence} ${rest}`, "premise");
    if has_premise || vocabulary::matches_pattern(clause, "modal") { return "conditional"; }
    let other_words = label.replace_regex(`\([^)]*\)|${vocabulary::get_pattern("score_label")}`, "");
    if other_words.is_match(#"\p{L}"#) { "prose" } else { "labelled" }
}

// Drafts may be the columns or the rows, or each may have its own table.
fn parse_table_marks(table, current) {
    let header = table.header;
    let weight_column = header.index_of(|title| fold(title).is_match("^(?:权重|满分|分值|weight|max)"));
    let versions = header.map(|title| parse_version(title));
    let by_column = versions.extract(1).some(|version| version > 0);
    let numbered = fold(header[0]).is_match("^(?:version|draft|版本|初稿)$");
    let unlabelled = by_column && versions[0] > 0;
    let marks = [];
    for row in table.rows {
        let cells = row.cells;
        let by_row = parse_version(if numbered { `版本${cells[0]} ${cells[0]}` } else { cells[0] });
        let kind = if unlabelled { "bare" } else { classify_label(cells[0]) };
        let weight = if weight_column > 0 { parse_number(cells[weight_column], #"([0-9]+(?:\.[0-9]+)?)"#) } else { parse_weight(cells[0]) };
        for column in (if unlabelled { 0 } else { 1 })..min(cells.len(), header.len()) {
            let title = header[column];
            if column == weight_column || !fold(cells[column]).is_match("^[-(]?[0-9]") { continue; }
            let form = classify_form(fold(`${cells[0]} ${title}`), "", "");
            if by_column {
                if versions[column] > 0 { marks += parse_mark(versions[column], kind, cells[column], weight, row, form); }
            } else if by_row > 0 {
                marks += parse_mark(by_row, classify_label(title), cells[column], parse_weight(title), row, form);
            } else {
                marks += parse_mark(current, kind, cells[column], weight, row, form);
            }
        }
    }
    marks
}

// The marks in the part of a line that is about one draft. `named`: it follows the draft's name, and `lead` precedes that name.
fn parse_clause_marks(clause, lead, version, named, at) {
    let normalized = clause
        .replace_regex(#"(?:below|under|above|over|than|低于|高于|不足|不到|未达到?|超过|满分) ?[0-9]+分?|\(100分?\)"#, "")
        .replace_regex(#"^\.md"#, "")
        .replace_regex(#"^(\W*[0-9.]+) ?%"#, "$1/100");
    let marks = [];
    let label = "";
    for hit in text(normalized).search(#"([^0-9]*)([0-9]+(?:\.[0-9]+)?(?: ?分? ?(?:/|out of) ?[0-9]+)?)( ?%|分?\):| ?[a-z]+|分钟|\p{Han})?"#) {
        let unit = hit.groups[3].trimmed;
        label += hit.groups[1];
        // A weight in brackets belongs to the label of the figure after it.
        if unit in ["%", "):", "分):"] { label += hit.groups[2] + unit; continue; }
        let kind = classify_label(label);
        let scaled = unit in ["分", "points", "pts"] || hit.groups[2].is_match("/|out of");
        let adjacent = named && marks.is_empty() && label.is_match(#"^\W*(?:\([^)]*\))?\W*(?:为|是|得|gets|got|at)?\W*$"#);
        if kind == "other" && (named && scaled || adjacent || hit.groups[2].is_match("100$") && scaled) { kind = "bare"; }
        if kind != "other" && (scaled || unit in ["", "and", "while", "but", "vs"]) {
            let figure = hit.group(2);
            let form = classify_form(`${lead} ${normalized.sub_string(0, figure.offset)}`, `${lead} ${label}`, normalized.sub_string(figure.end));
            marks += parse_mark(version, kind, figure.text, parse_weight(label), at, form);
        }
        label = if unit.is_match("^(?:分|points|pts)$") { "" } else { unit };
    }
    marks
}

// A review that grew round by round is read from its latest round.
fn find_latest_round(review) {
    let latest = #{ number: 0, part: review };
    for part in review.sections {
        let found = fold(part.title).captures("round ?([0-9]{1,2})|第([0-9一二三四五六七八九十]{1,2})轮");
        if found.is_empty() { continue; }
        let number = vocabulary::parse_number(found[1] + found[2]);
        if number > latest.number { latest = #{ number: number, part: part }; }
    }
    latest.part
}

fn parse_latest_marks(review) {
    let marks = parse_marks(find_latest_round(review));
    if marks.is_empty() { parse_marks(review) } else { marks }
}

fn parse_marks(review) {
    let tables = #{};
    for table in review.tables { tables[`${table.line}`] = table; }
    let marks = [];
    let current = 0;
    let table_end = 0;
    for line in review.lines {
        let table = tables.get(`${line.line}`);
        if type_of(table) != "()" {
            marks += parse_table_marks(table, current);
            table_end = table.last_line;
        }
        if line.line <= table_end || line.in_comment || line.is_blank { continue; }
        let normalized = fold(line).replace_regex(#"^[\s#>]*(?:[0-9]+[.)、] ?)?"#, "");
        if !normalized.is_match(`[0-9]|${get_version_pattern()}`) { continue; }
        let clauses = text(normalized).split_at(get_version_pattern());
        let versions = clauses.filter(|clause| clause.heading.exists).map(|clause| parse_version(clause.heading));
        let lead = if clauses.is_empty() || clauses[0].heading.exists { "" } else { clauses[0].text };
        if versions.len() == 1 && (line.text.starts_with("#") || !lead.is_match(#"\w"#)) { current = versions[0]; }
        for clause in clauses {
            if !clause.heading.exists {
                marks += parse_clause_marks(clause.text, "", current, false, line);
            } else {
                // In `hook: v1 12, v2 13` the label comes first.
                let label = if lead.is_match(#"^[^0-9]*(?:\([^)]*\))?: ?$"#) && classify_label(lead) != "other" { lead } else { "" };
                marks += parse_clause_marks(label + clause.body.text, lead, parse_version(clause.heading), true, line);
            }
        }
    }
    // A section such as `After revision` holds no score of the present drafts.
    for section in review.sections.filter(|section| section.level > 1 && vocabulary::matches_pattern(section.title, "premise")) {
        if marks.all(|mark| mark.at.line >= section.line) { continue; }
        marks = marks.map(|mark| if mark.at.line in section.line..=section.last_line { mark + #{ form: "conditional" } } else { mark });
    }
    marks
}

fn is_total(mark) {
    mark.kind in ["final", "total", "bare"]
}

// For each draft: #{ version, label, total, at, dimensions, sum, candidates, conditional }. `total` is () if the review gives none.
// `candidates` are the marks that may be its total, which need not agree; `conditional` are those that are not.
fn build_cards(marks) {
    let versions = marks.map(|mark| mark.version);
    versions.sort();
    versions.dedup();
    if versions.len() > 1 { versions.retain(|version| version > 0); }
    let cards = [];
    for version in versions {
        let own = marks.filter(|mark| mark.version == version);
        let dimensions = #{};
        for mark in own {
            if mark.kind == "other" && mark.weight != () { dimensions[`${mark.at.line}`] = mark; }
            if mark.kind !in ["final", "total", "bare", "deduction", "other"] && mark.kind !in dimensions { dimensions[mark.kind] = mark; }
        }
        let card = #{ version: version, label: if version > 0 { `v${version}` } else { "the draft" }, total: (), at: own[0].at, dimensions: dimensions.values() };
        card.sum = card.dimensions.reduce(|sum, mark| sum + mark.value, 0.0);
        let candidates = [];
        if dimensions.len() >= 6 && card.sum <= 100.0 && card.dimensions.some(|mark| mark.value > 10.0 || (mark.weight ?? 0.0) > 10.0) {
            candidates = [#{ value: card.sum, at: card.at }];
        }
        for kind in ["bare", "total", "final"] {
            let labelled = own.filter(|mark| mark.kind == kind && mark.form == "labelled");
            if !labelled.is_empty() { candidates = labelled; }
        }
        // Beside a labelled total, a figure such as `v1 loses 5 points` is no rival.
        let has_total = !candidates.is_empty();
        candidates += own.filter(|mark| is_total(mark) && mark.form == "prose" && (!has_total || mark.kind != "bare" || (mark.weight ?? 0.0) == 100.0 || mark.value > 30.0 && mark.weight == ()));
        card += #{ candidates: candidates, conditional: own.filter(|mark| is_total(mark) && mark.form == "conditional") };
        if !candidates.is_empty() { card += #{ total: candidates[0].value, at: candidates[0].at }; }
        cards.push(card);
    }
    cards
}

fn list_cards(review) {
    build_cards(parse_latest_marks(review))
}
