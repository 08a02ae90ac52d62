// Cuts the text of one file into parts that together are the whole text. A part is a chapter, or is left out.

fn leave_out(passage) {
    #{ is_chapter: false, passage: passage }
}

fn create_chapter(passage, heading_end, title, volume) {
    #{ is_chapter: true, passage: passage, heading_end: heading_end, title: title, volume: volume, heading: #{ number: (), level: 0, is_numeral: false } }
}

// The text between the front matter or a licence, and `source_end`.
fn strip_licence(whole, settings) {
    let start = whole.body.offset;
    let licence = whole.search(#"^(?:\\?\*){3} ?START OF.*(?:\n.*\*)?(?:\s*^(?:Produced by|E-?text prepared by).*(?:\n.+)*)?|^\*END\*THE SMALL PRINT.*"#);
    if !licence.is_empty() { start = licence[0].end; }
    let ends = whole.slice(start, whole.end).search(settings.source_end);
    whole.slice(start, if ends.is_empty() { whole.end } else { ends[0].offset })
}

fn split_text(whole, is_chapter_file, settings) {
    let source = strip_licence(whole, settings);
    let start = source.offset;
    let pattern = settings.chapter_heading;
    let headings = if is_chapter_file { heading_choice::find_file_headings(source, pattern) } else { heading_choice::find_headings(source, pattern) };
    let parts = cut_at_headings(source, headings, if is_chapter_file { 0 } else { settings.title_page_words });
    if !is_chapter_file && !parts.some(|part| part.is_chapter) && !source.is_blank { parts = [create_chapter(source, start, "", ())]; }
    parts = [leave_out(whole.slice(0, start))] + parts + [leave_out(whole.slice(source.end, whole.end))];
    parts.filter(|part| part.passage.trimmed != "")
}

fn cut_at_headings(source, headings, title_page_words) {
    let chapter_count = headings.filter(|heading| heading.role in ["chapter", "named"]).len();
    // In a very short text, a few sentences are as much as a chapter.
    let max_prose_words = if chapter_count == 0 { 0 } else { min(title_page_words, source.words / (chapter_count + 1) / 2) };
    headings.insert(0, #{ role: "opening", start: source.offset, end: source.offset, title: "", volume: () });
    let parts = [];
    let volume = ();
    for (heading, i) in headings {
        let next = headings.get(i + 1);
        let passage = source.slice(heading.start, next?.start ?? source.end);
        let body = source.slice(heading.end, passage.end);
        // FIRST EPILOGUE, directly above its own chapter 1, is a volume.
        let is_volume = heading.role == "volume" || heading.role == "named" && body.is_blank && next?.number == 1;
        volume = if is_volume { heading.title } else { heading.volume ?? volume };
        let is_chapter = !body.is_blank && switch heading.role {
            "chapter" | "named" => true,
            "matter" => body.words > 500,
            "contents" => !is_title_matter(body, max_prose_words, 2000),
            _ => max_prose_words == 0 || !is_title_matter(body, max_prose_words, 400),
        };
        if !is_chapter {
            parts.push(leave_out(passage));
        } else if heading.role == "contents" {
            let start = (list_prose(body).get(0) ?? body).offset;
            parts += [leave_out(source.slice(heading.start, start)), create_chapter(source.slice(start, passage.end), start, "", volume)];
        } else {
            parts.push(create_chapter(passage, heading.end, heading.title, volume));
            parts[-1].heading += heading;
        }
    }
    parts
}

// The paragraphs that are sentences, apart from those of an imprint.
fn list_prose(passage) {
    let imprint = #"(?i)copyright|©|rights reserved|ISBN|published (?:by|in)|printed (?:by|in)|work of fiction|no part of this|gutenberg|https?:|www\.|版[权權]|[电電]子[书書]"#;
    passage.paragraphs.filter(|paragraph| {
        let words = paragraph.words;
        let is_sentence = words > 3 && heading_forms::ends_sentence(paragraph) && paragraph.is_match(#"\s\p{Ll}|\p{Han}"#);
        is_sentence && (words > 150 || !paragraph.is_match(imprint)) || words > 60 && paragraph.line == paragraph.last_line
    })
}

fn is_title_matter(passage, max_prose_words, max_words) {
    passage.words <= max_words && lists::sum_numbers(list_prose(passage).map(|paragraph| paragraph.words)) <= max_prose_words
}
