// The scenes and parts of a book, and the text that is exported for each.

fn get_authors(contents) {
    let authors = contents.at("authors");
    if authors.exists { authors.data } else { #{} }
}

// A chapter's first scene waits until all the facts before it are approved. Imported chapters do not wait for each other.
fn list_scene_subjects(contents) {
    if !contents.exists { return []; }
    let authors = get_authors(contents);
    let subjects = [];
    let unapproved = [];
    for chapter in contents.at("book.chapters").data {
        for (id, i) in chapter.scenes {
            let by = authors.get(id) ?? "agent";
            let waits = i == 0 && by != "import";
            subjects.push(#{ scene: id, by: by, waits_for: if waits { unapproved } else { [] } });
            if waits { unapproved = []; }
            unapproved.push(id);
        }
    }
    subjects
}

fn list_earlier_scenes(order, scene) {
    let ids = if order.exists { order.data } else { [] };
    ids.extract(0, max(ids.index_of(scene), 0))
}

// A story of one chapter is only a book.
fn list_parts(contents) {
    if contents.exists { list_chapters(contents, "book") + ["book"] } else { [] }
}

// An imported chapter is finished, so it is reviewed and released only with the book.
fn list_chapters(contents, part) {
    if part != "book" { return []; }
    let listed = contents.at("book.chapters").data;
    if listed.len() > 1 { listed.filter(|chapter| chapter.words > 0).map(|chapter| `chapter-${chapter.chapter}`) } else { [] }
}

fn list_scenes(contents, part) {
    contents.at(`${part}.scenes`).data
}

fn end_with_newline(content) {
    content.replace_regex(#"\s+$"#, "") + "\n"
}

fn get_chapter_prose(chapter, source) {
    end_with_newline(chapter.slice_lines(source.heading_lines + 1, chapter.last_line).text.replace_regex(#"^\s*\n"#, ""))
}

// Whether a line of a paragraph ends so early that its writer meant the break, as in verse.
fn is_deliberate_break(line, next, widest) {
    // Few texts are wrapped under 40 columns, so there only a lower-case start suggests a wrap.
    let limit = min(60, max(widest - 10, if next.is_match(#"^[\s>]*\p{Ll}"#) { 0 } else { 40 }));
    !line.ends_with("\\") && line.bytes + next.replace_regex(#"^(\s*\P{Han}\S*|.).*"#, "$1").bytes < limit
}

// Markdown drops the spaces that start a line. Each two beyond those of `first_line` become one that it keeps.
fn keep_indentation(line, first_line) {
    let count = (line.captures("^ *")[0].len() - first_line.captures("^ *")[0].len()) / 2;
    if count <= 0 { return line; }
    let indentation = "";
    for i in 0..count { indentation += "&emsp;"; }
    indentation + line.trimmed()
}

// Text is often typed with a paragraph on each line, which Markdown would run together.
fn normalize_paragraphs(prose) {
    let starts = #{};
    for paragraph in prose.paragraphs { starts[`${paragraph.line}`] = true; }
    let lines = prose.lines;
    let widest = ();
    let spaced = "";
    let first_line = "";
    let open_line = ();
    for line in lines {
        let content = line.text;
        if `${line.line}` in starts {
            // A dash starts speech, and is no bullet.
            spaced += "\n\n" + content.replace_regex(#"^( {0,3}(?:> ?)*)-([\s*[^\x00-\x7f]])"#, "$1\\-$2");
            first_line = content;
            open_line = content;
        } else if open_line == () || !content.is_match(##"^[\s>]*([^\s><#|`*=_~-]|[*_]+\w)"##) {
            spaced += "\n" + content;
            open_line = ();
        } else {
            if widest == () { widest = lines.reduce(|width, other| max(width, other.text.bytes), 0); }
            spaced += if is_deliberate_break(open_line, content, widest) { "  \n" + keep_indentation(content, first_line) } else { "\n" + content };
            open_line = content;
        }
    }
    // A hard break is kept in the form that no white-space hook removes.
    writer::trim_lines((spaced + "\n").replace_regex(#"(\S) {2,}\n([ \t]*\S)"#, "$1\\\n$2").replace_regex(#"\n\s*\n"#, "\n\n").replace_regex(#"^\s*\n"#, ""))
}

// A title stays text, on one line.
fn format_inline(title) {
    escape_markdown(title.trimmed.replace_regex(#"\s*\n\s*"#, " "))
}

fn format_chapter_title(chapter) {
    if chapter.title == "" { `${chapter.chapter}` } else { format_inline(chapter.title) }
}

// A scene that has no prose yet is left out, and so is a chapter with none.
fn render_body(entry, prose, title, contents, settings) {
    let authors = get_authors(contents);
    let texts = lists::index_by_stem(prose);
    let has_volumes = entry.chapters[0].volume != entry.chapters[-1].volume;
    let blocks = [];
    let volume = ();
    for chapter in entry.chapters {
        let written = [];
        for id in chapter.scenes {
            if id !in texts { continue; }
            if !written.is_empty() && id !in (chapter.get("joined") ?? []) { written.push("* * *\n"); }
            let scene = if authors.get(id) == "author" { line_ends::apply_setting(texts[id], settings.paragraph_end) } else { texts[id] };
            written.push(normalize_paragraphs(scene));
        }
        if written.is_empty() { continue; }
        if has_volumes && chapter.volume != volume && chapter.volume != () { blocks.push(`# ${format_inline(chapter.volume)}` + "\n"); }
        volume = chapter.volume;
        // A story of one chapter does not say its title twice.
        if entry.chapters.len() > 1 || chapter.title != title { blocks.push(`## ${format_chapter_title(chapter)}` + "\n"); }
        blocks += written;
    }
    blocks.join("\n")
}

fn render_title_page(project, part) {
    if part != "book" { return ""; }
    `# ${format_inline(project.title)}` + "\n\n" + if "author" in project { format_inline(project.author) + "\n\n" } else { "" }
}

fn build_export_options(project, part) {
    let options = #{ language: project.language, chapter_level: 2 };
    if part == "book" { options + project.filter(|key, value| key in ["title", "author"]) } else { options }
}
