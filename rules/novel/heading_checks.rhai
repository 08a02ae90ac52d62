// Finds the signs that the automatic headings are not the chapters of a source.

// Only the first sign is reported, since one fix answers them all.
fn check_parts(parts, source) {
    let chapters = parts.filter(|part| part.is_chapter);
    if chapters.is_empty() { return []; }
    let sign = find_oversized(chapters) ?? find_numbering_break(chapters) ?? find_repeated_title(chapters);
    if sign == () { return []; }
    let titles = chapters.extract(0, 5).map(|chapter| heading_checks::format_title(chapter)).join(", ") + if chapters.len() > 5 { ", …" } else { "" };
    let summary = if chapters.len() > 1 { `; the ${chapters.len()} chapters found are ${titles}` } else { "" };
    [sign.chapter.passage.finding(sign.message + summary,
        "correct the headings in the source; or, under `[settings]` in `gatefold.toml`, set `chapter_heading` to a regex for the lines that start a chapter, "
        + "or keep these chapters with " + lists::format_code(`accept_chapters = ["${source}"]`))]
}

fn format_title(chapter) {
    if chapter.title == "" { "the text with no heading" } else { `"${chapter.title.sub_string(0, 40)}"` }
}

// How far the number of `next` is from that of `chapter`, or () if they share no numbering.
fn measure_step(chapter, next) {
    if chapter.heading.number != () && next?.heading?.number != () && chapter.heading.family == next.heading.family { next.heading.number - chapter.heading.number }
}

// A chapter that is long in itself, and out of proportion to the others. Markup, or the next number, shows that it is whole.
fn find_oversized(chapters) {
    let sizes = chapters.map(|chapter| chapter.passage.end - chapter.passage.offset);
    let others = sizes;
    others.sort();
    others.pop();
    let median = max(others.get(others.len() / 2) ?? 0, 1);
    for (chapter, i) in chapters {
        if sizes[i] < min(median * 8, (others.get(-1) ?? 0) * 3) || chapter.heading.level > 0 || measure_step(chapter, chapters.get(i + 1)) == 1 { continue; }
        let words = chapter.passage.words;
        if others.is_empty() && words >= 30000 { return #{ chapter: chapter, message: `no heading divides these ${words} words` }; }
        if !others.is_empty() && words >= 15000 {
            return #{ chapter: chapter, message: `${format_title(chapter)} has ${words} words, ${sizes[i] / median} times the median chapter, so it may hold headings that were missed` };
        }
    }
}

fn find_numbering_break(chapters) {
    for i in 1..chapters.len() {
        let previous = chapters[i - 1];
        let chapter = chapters[i];
        let step = measure_step(previous, chapter);
        if step == () { continue; }
        let problem = if step > 1 && chapter.heading.number != heading_forms::get_last_number() {
            "so a heading between them may have been missed"
        } else if step == 0 && chapter.heading.level == 0 && previous.volume == chapter.volume && (previous.title == chapter.title || !previous.heading.has_title && chapter.heading.has_title) {
            "so one of them may be a page header"
        } else if step < 0 && previous.volume == chapter.volume && chapter.heading.is_numeral {
            "with no volume between them, so these numbers may be sections inside the chapters"
        };
        if problem != () { return #{ chapter: chapter, message: `${format_title(chapter)} follows ${format_title(previous)}, ${problem}` }; }
    }
}

// Chapters may be named after their narrators, but such a name is short, and no narrator has most of them.
fn find_repeated_title(chapters) {
    let group = heading_choice::list_groups(chapters, "title")[0];
    let is_long = text(group[0].title).words > 6 && group[0].heading.number == ();
    if group.len() < 3 || !is_long && group.len() * 3 < chapters.len() * 2 { return; }
    #{ chapter: group[0], message: `${format_title(group[0])} starts ${group.len()} chapters, so it may be a page header` }
}
