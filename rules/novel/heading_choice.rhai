// Decides which candidates start a chapter, a volume or matter that is no chapter.

// Returns the headings and the tables of contents, in order. `pattern` is the setting `chapter_heading`.
fn find_headings(source, pattern) {
    let separated = contents_tables::separate_tables(source, heading_forms::list_candidates(source, pattern));
    let candidates = separated.candidates;
    let chapters = if pattern == "" { choose_chapters(source, candidates) } else { candidates };
    let headings = chapters.map(|heading| heading + #{ role: "chapter", is_numeral: heading.role == "numeral" });
    if pattern == "" { headings = add_other_headings(source, headings, candidates); }
    let first_start = if chapters.is_empty() { source.end } else { chapters[0].start };
    headings += separated.tables.filter(|table| table.is_labelled && (table.has_entries || table.level > 0) || table.start < first_start && (table.is_labelled || !chapters.is_empty()));
    join_subtitles(source, sort_by_start(headings))
}

// A file of a directory is one chapter, unless it numbers several.
fn find_file_headings(source, pattern) {
    let candidates = heading_forms::list_candidates(source, pattern);
    if candidates.filter(|candidate| pattern != "" || is_main_family(candidate) && !candidate.is_weak).len() > 1 { return find_headings(source, pattern); }
    let headings = [];
    let end = source.offset;
    for candidate in sort_by_start(candidates + list_styled_lines(source, "bold")) {
        if candidate.start < end { continue; }
        if !source.slice(end, candidate.start).is_blank { break; }
        end = candidate.end;
        let is_volume = candidate.role == "volume" && candidates.some(|other| other.role == "chapter");
        headings.push(candidate + #{ role: if is_volume { "volume" } else { "chapter" } });
        if !is_volume { break; }
    }
    join_subtitles(source, headings)
}

fn sort_by_start(headings) {
    headings.sort(|a, b| a.start - b.start);
    headings
}

fn is_main_family(candidate) {
    candidate.family in ["chapter", "stave", "章", "回"]
}

// The groups of `candidates` with the same `field`, the largest first.
fn list_groups(candidates, field) {
    let groups = lists::group_by(candidates, field).values();
    groups.sort(|a, b| b.len() - a.len());
    groups
}

// Tries each kind of heading, the most explicit first.
fn choose_chapters(source, candidates) {
    let families = list_groups(candidates.filter(|candidate| candidate.role == "chapter"), "family").map(|family| heading_choice::drop_prose(family));
    let main = families.find(|family| !family.is_empty() && heading_choice::is_main_family(family[0])) ?? [];
    if main.len() > 1 && (main[0].number <= 1 || divides_text(source, main)) { return main; }
    let marked = choose_level(source, candidates.filter(|candidate| candidate.level > 0 && candidate.role !in ["volume", "matter", "named"]));
    if marked.len() > 1 && (main.is_empty() || main[0].level !in 1..marked[0].level) { return drop_book_title(source, marked); }
    let numerals = list_groups(candidates.filter(|candidate| candidate.role == "numeral"), "family").map(|family| heading_choice::keep_sequences(source, family));
    numerals.sort(|a, b| b.len() - a.len());
    let volumes = list_groups(candidates.filter(|candidate| candidate.role == "volume"), "family").map(|family| heading_choice::drop_prose(family));
    for family in families + numerals + volumes {
        if divides_text(source, family) { return family; }
    }
    if !main.is_empty() { return main; }
    for style in ["bold", "capitals", "spaced", "bare"] {
        let lines = drop_prose_indent(source, list_styled_lines(source, style).filter(|line| line.has_prose));
        if divides_text(source, lines) && (style != "bare" || lines.len() > 2) { return lines; }
    }
    let capitals = list_styled_lines(source, "capitals").filter(|line| line.has_paragraph);
    // Chapters shorter than a page need more evidence: three titles, of which the first starts the text.
    if capitals.len() > 2 && capitals[0].start - source.offset < 100 && divides_text(source, capitals) { capitals } else { marked }
}

// Chinese has no capitals to tell a title from a date or a line of verse. Where most titles are indented unlike the prose, all are.
fn drop_prose_indent(source, lines) {
    if lines.is_empty() || !lines[0].title.is_match(#"\p{Han}"#) { return lines; }
    let sample = source.slice(lines[0].end, min(source.end, lines[0].end + 20000)).search(#"^([^\S\n]*)\S.{20}"#);
    let prose_indent = list_groups(sample.map(|hit| #{ indent: hit.groups[1] }), "indent").get(0)?[0]?.indent;
    let titles = lines.filter(|line| source.slice(max(source.offset, line.start - 20), line.start).captures(#"[^\S\n]*$"#)[0] != prose_indent);
    // A much longer chapter shows that the book indents its titles in both ways.
    if titles.len() * 3 >= lines.len() * 2 && measure_longest(source, titles) * 2 < measure_longest(source, lines) * 3 { titles } else { lines }
}

fn measure_longest(source, headings) {
    let ends = headings.extract(1).map(|heading| heading.start) + [source.end];
    headings.reduce(|longest, heading, i| max(longest, ends[i] - heading.start), 0)
}

// A weak candidate is a heading only where the numbering needs it.
fn drop_prose(family) {
    let has_marks = family.filter(|candidate| candidate.level > 0).len() * 2 > family.len();
    let kept = [];
    for (candidate, i) in family {
        let step = candidate.number - if kept.is_empty() { 0 } else { kept[-1].number };
        let next = family.get(i + 1);
        let leads_next = next != () && next.number == candidate.number + 1;
        let is_in_sequence = if step == 1 { next == () || next.number != candidate.number || next.is_weak } else { leads_next && step != 0 };
        if candidate.level > 0 || !candidate.is_weak && !has_marks || is_in_sequence { kept.push(candidate); }
    }
    kept
}

// The highest Markdown level that repeats, unless its headings only group those of the next level.
fn choose_level(source, marked) {
    let levels = lists::group_by(marked, "level").values();
    let repeated = levels.filter(|level| level.len() > 1);
    if repeated.is_empty() { return if levels.is_empty() { [] } else { levels[-1] }; }
    for (level, i) in repeated {
        if i + 1 == repeated.len() { return level; }
        let group_count = 0;
        for j in 1..marked.len() {
            if marked[j - 1].level == level[0].level && marked[j].level > level[0].level && marked[j].start - marked[j - 1].end < 100 { group_count += 1; }
        }
        if group_count * 3 < level.len() * 2 || repeated[i + 1].len() * 2 < level.len() * 3 { return level; }
    }
}

// The title of the book may be at the level of its chapters.
fn drop_book_title(source, marked) {
    let gap = source.slice(marked[0].end, marked[1].start);
    let is_title = marked.len() > 2 && marked[0].role == "other" && gap.chars * 10 < measure_spacing(marked) && !contents_tables::contains_sentence(gap);
    if is_title { marked.extract(1) } else { marked }
}

// The median distance from each of `headings` to the next.
fn measure_spacing(headings) {
    let distances = [];
    for i in 1..headings.len() { distances.push(headings[i].start - headings[i - 1].end); }
    distances.sort();
    distances[distances.len() / 2]
}

// Whether `headings` are spread over the text, as the items of a list are not.
fn divides_text(source, headings) {
    let length = source.end - source.offset;
    headings.len() > 1 && (headings[0].start - source.offset) * 2 < length && measure_spacing(headings) * headings.len() * 8 > length
}

// Keeps the runs that count up from 1, apart from those that are much denser than the longest.
fn keep_sequences(source, family) {
    let runs = [];
    let run_by_last_number = #{};
    for (candidate, i) in family {
        // One number may be missing.
        let index = if candidate.number > 1 { run_by_last_number.remove(`${candidate.number - 1}`) ?? run_by_last_number.remove(`${candidate.number - 2}`) };
        // More may be, if the next two numbers follow this one.
        if index == () && !runs.is_empty() && runs[-1].len() > 2 && candidate.number - runs[-1][-1].number in 1..10 && family.get(i + 2)?.number == candidate.number + 2 {
            index = runs.len() - 1;
        }
        if index == () {
            if candidate.number > 1 { continue; }
            index = runs.len();
            runs.push([]);
        }
        runs[index].push(candidate);
        run_by_last_number[`${candidate.number}`] = index;
    }
    runs = runs.filter(|run| run.len() > 1);
    if runs.is_empty() { return []; }
    runs.sort(|a, b| (b[-1].start - b[0].start) - (a[-1].start - a[0].start));
    let spacing = measure_spacing(runs[0]);
    let kept = [];
    for run in runs { if measure_spacing(run) * 5 >= spacing { kept += run; } }
    sort_by_start(kept)
}

// Short lines in bold, in capitals, after extra blank lines, or with no punctuation. One `has_prose` if much text follows before the next.
fn list_styled_lines(source, style) {
    let pattern = switch style {
        "bold" => #"(?:\A\n?|\n\n)(\*\*[^*\n]{1,80}\*\*)[^\S\n]*$"#,
        "capitals" => #"(?:\A\n?|\n\n)[^\S\n]*(\p{Lu}[\p{Lu}0-9 ,.'’&-]{2,70}[\p{Lu}0-9])[^\S\n]*$"#,
        "spaced" => #"(?:\A|\n(?:[^\S\n]*\n){2})[^\S\n]*([\p{Lu}\p{Han}].{0,40}[\p{L}）]|[\p{Han}《].{0,40}[)》])[^\S\n]*\n[^\S\n]*$"#,
        "bare" => #"^[^\S\n]*(\p{Han}[\p{Han}、·（） ]{1,15}|\p{Lu}[\p{L}'’-]+(?:(?: \p{Ll}{1,4}){0,2} \p{Lu}[\p{L}'’-]*){0,5})[^\S\n]*$"#,
    };
    let lines = source.search(pattern).map(|hit| hit.group(1));
    let starts = lines.map(|line| line.offset) + [source.end];
    lines.map(|line, i| {
        heading_forms::create_candidate(line, #{ has_prose: starts[i + 1] - line.end > 500, has_paragraph: starts[i + 1] - line.end > 100 })
    }).filter(|line| !line.title.is_match("[.!?。！？”]$"))
}

// Adds the prologues, volumes and other headings that stand among `chapters`.
fn add_other_headings(source, chapters, candidates) {
    let by_start = lists::index_by(chapters, "start");
    let level = if chapters.is_empty() { 0 } else { list_groups(chapters, "level")[0][0].level };
    // A higher heading that only precedes the chapters is the title of the book.
    let span = if chapters.is_empty() { 0..0 } else { chapters[0].start..chapters[-1].start };
    let has_volumes = candidates.some(|candidate| candidate.level in 1..level && candidate.role in ["other", "numeral"] && candidate.start in span);
    let next_index = 0;
    let added = [];
    for candidate in candidates {
        while next_index < chapters.len() && chapters[next_index].start <= candidate.start { next_index += 1; }
        if `${candidate.start}` in by_start { continue; }
        let next = chapters.get(next_index);
        let is_outside = next_index == 0 || next == ();
        let is_peer = candidate.level in 1..=level;
        if !is_peer && next_index > 0 && source.slice(chapters[next_index - 1].end, max(candidate.start, chapters[next_index - 1].end)).is_blank { continue; }
        let role = switch candidate.role {
            "matter" if is_outside && (candidate.level > 0 || next_index == 0) => "matter",
            "named" if is_peer || is_outside || candidate.family == "anywhere" => "named",
            "volume" if is_peer || next != () && (next.start - candidate.end < 600 || next.number == 1 && !candidate.is_weak && next_index > 0) => "volume",
            "other" | "numeral" if candidate.level in 1..level => if has_volumes { "volume" } else { "title" },
            "other" if next_index == 0 && (is_peer || level == 0 && added.is_empty()) => "title",
            // Letters that come before the first chapter.
            "chapter" if next_index == 0 && !candidate.is_weak && !chapters.is_empty() => "chapter",
            // A volume that numbers its chapters with another word.
            "chapter" if candidate.volume != () && !candidate.is_weak => "chapter",
            // A book that drops the keyword: ADVENTURE VI, then VII.
            "numeral" if next_index > 0 && continues_numbering(chapters[next_index - 1], added.get(-1), candidate, next) => "chapter",
            _ => if is_peer { "chapter" },
        };
        if role != () { added.push(candidate + #{ role: role }); }
    }
    chapters + added
}

fn continues_numbering(chapter, last_added, candidate, next) {
    let previous = if last_added != () && last_added.start > chapter.start { last_added } else { chapter };
    previous.number != () && previous.number > 3 && candidate.number == previous.number + 1 && (next == () || next.number != candidate.number)
        && candidate.start - previous.end > 2000 && candidate.has_title && candidate.title.is_match(#"^[^\p{Ll}\p{Han}]+$"#)
}

// Extends each heading over the rest of its title: a wrapped line, or the line under a bare number.
fn join_subtitles(source, headings) {
    let all = headings;
    headings = [];
    for heading in all {
        // `## Chapter 1` directly above `## The Road` is one heading.
        let previous = headings.get(-1);
        let is_subtitle = previous?.role == "chapter" && !previous.has_title && heading.role == "chapter" && heading.number == ()
            && source.slice(previous.end, max(previous.end, heading.start)).is_blank;
        if !is_subtitle { headings.push(heading); }
    }
    let subtitles = [];
    for (heading, i) in headings {
        let limit = if i + 1 < headings.len() { headings[i + 1].start } else { source.end };
        subtitles.push(if heading.role in ["chapter", "named", "volume"] { find_subtitle(heading, source.slice(heading.end, limit)) });
    }
    // Where most numbers have no title under them, a short first line is prose.
    let untitled = headings.map(|heading, i| #{ family: heading.family, has_title: heading.has_title, subtitle: subtitles[i] }).filter(|entry| !entry.has_title);
    let is_usual = #{};
    for family in list_groups(untitled, "family") {
        is_usual[family[0].family] = family.len() > 1 && family.filter(|entry| entry.subtitle != ()).len() * 3 >= family.len() * 2;
    }
    for (subtitle, i) in subtitles {
        if subtitle == () { continue; }
        let heading = headings[i];
        let is_marked = subtitle.is_match(#"^\s*#"#) && heading.level > 0 || untitled.len() == 1 && subtitle.is_match(#"^\s*(?:#|\*\*)"#);
        if !(heading.has_title || heading.role == "volume" || is_usual[heading.family] || is_marked) { continue; }
        let separator = if heading.has_title || heading.title.is_match(#"[.:\p{Han}]$"#) { " " } else { ": " };
        headings[i] += #{ end: subtitle.end, title: heading.title + separator + heading_forms::strip_markup(subtitle.text) };
    }
    headings
}

fn find_subtitle(heading, body) {
    let head = body.slice(body.offset, min(body.end, body.offset + 500));
    let short_paragraph = #"\A\s*?\n(.*\S(?:[^\S\n]*\n.*\S){0,2})[^\S\n]*\n[^\S\n]*\n"#;
    let next_line = #"\A\n(.*\S)[^\S\n]*\n[^\p{Ll}\n]"#;
    for hit in head.search(short_paragraph) + head.search(next_line) {
        let lines = hit.group(1);
        let title = heading_forms::strip_markup(lines.text);
        if heading.role != "volume" && body.slice(lines.end, body.end).is_blank { return; }
        if heading.has_title {
            let is_wrapped = heading.level == 0 && heading.end - heading.start in 55..=80 && lines.offset == heading.end + 1 && hit.text.ends_with("\n");
            return if is_wrapped && !title.is_match(#"\p{Han}"#) { lines };
        }
        let is_title = title.len() <= 200 && if title.is_match(#"\p{Han}"#) {
            title.len() <= 30 && !title.is_match("[。．！？：…”」，；]$|[。“]")
        } else {
            title.is_match(#"^[“"'‘]?\p{Lu}"#) && !title.is_match(#"[,:;]$|^.{0,2}$|^[IVX]+\.$"#)
                && (!title.is_match(#"\p{Ll}"#) || !heading_forms::ends_sentence(title) && title.len() < if hit.text.ends_with("\n") { 70 } else { 45 } || title.is_match(#"^\w+(?:\s+(?:\P{Ll}\S*|\p{Ll}{1,4}))*\s\p{Lu}\w+[.?!]$"#))
        };
        let is_marked = lines.is_match(#"^\s*#+\s"#) && title.is_match(#"\p{L}{2}"#) && !title.is_match("^[IVX]+.?$");
        if is_title || is_marked { return lines; }
    }
}
