// Which files make up a source, and their text as Markdown.

// Whether the route writes `name`, a path inside `sources/NAME/`.
fn is_generated(name) {
    name.is_match(#"^(?:(?:front|back|story)\.md$|(?:chapters|chunks|claims)/)"#)
}

fn get_name_in_directory(file) {
    file.path.replace_regex("^sources/[^/]+/", "")
}

fn list_chapter_names(files) {
    files.map(|file| source_files::get_name_in_directory(file)).filter(|name| !source_files::is_generated(name))
}

// Keeps the natural order, except that 第十章 follows 第九章, a prologue is first and an epilogue is last.
fn sort_chapter_files(files) {
    if files.len() < 2 || files.some(|file| source_files::get_name_in_directory(file).contains("/")) { return files; }
    let patterns = heading_forms::build_patterns();
    let entries = files.map(|file, i| {
        let is_first = file.stem.is_match("(?i)^(?:prologue|preface|foreword|楔子|序|引子|前言)");
        let is_last = file.stem.is_match("(?i)^(?:epilogue|afterword|尾[声聲]|[后後][记記]|番外)");
        let form = heading_forms::parse_label(patterns, file.stem.replace_regex("[_-]", " ")) ?? #{};
        #{ file: file, rank: if is_first { 0 } else if is_last { 2 } else { 1 }, family: form.get("family"), number: form.get("number") ?? -1, index: i }
    });
    let middle = entries.filter(|entry| entry.rank == 1);
    let is_numbered = middle.all(|entry| entry.number >= 0) && lists::group_by(middle, "family").len() == 1;
    entries.sort(|a, b| {
        if a.rank != b.rank { a.rank - b.rank } else if is_numbered && a.number != b.number { a.number - b.number } else { a.index - b.index }
    });
    entries.map(|entry| entry.file)
}

fn get_format(file) {
    let extension = file.name.split(".")[-1].to_lower();
    if extension in ["docx", "epub"] { extension } else if extension in ["md", "markdown", "mdx"] { "markdown" } else { "plain" }
}

fn read_source(file, settings) {
    switch get_format(file) {
        "docx" => read_docx(file),
        "epub" => read_epub(file),
        _ => file.decode(settings.source_encoding),
    }
}

fn check_readable(files, settings) {
    let found = [];
    for file in files {
        if file.name.is_match(#"(?i)\.(?:pdf|docm?|odt|rtf|pages|mobi|azw3?|zip|x?html?)$"#) {
            found.push(file.finding("`" + file.path + "` is not in a format that import reads", "save it as DOCX, EPUB, Markdown or plain text, or move it out of `sources/`"));
            continue;
        }
        let whole = read_source(file, settings);
        if !whole.is_text {
            found.push(file.finding(whole.read_error, describe_fix(file, whole.read_error)));
        } else if files.len() == 1 && whole.is_blank {
            found.push(file.finding("`" + file.path + "` has no text", "replace it with a file that has the text"));
        }
    }
    found
}

fn describe_fix(file, error) {
    if get_format(file) in ["docx", "epub"] { return "open it in the program that made it, and save or export it again"; }
    let declare = "name its encoding under `[settings]` in `gatefold.toml`, such as `source_encoding = ";
    if error.contains("NUL byte") { return "remove the NUL bytes; if it is UTF-16 with no byte-order mark, " + declare + "\"utf-16le\"`"; }
    declare + "\"gb18030\"` (or \"big5\", \"windows-1252\"), or save it as UTF-8; if the encoding is right, correct that line"
}

// Those of `files` that can be read, as text.
fn read_all(files, settings) {
    files.map(|file| source_files::read_source(file, settings)).filter(|whole| whole.is_text)
}

// DOCX and EPUB mark their paragraphs.
fn is_typed(file) {
    get_format(file) in ["plain", "markdown"]
}

// The import would overwrite a file of the author's that has a generated name.
fn check_reserved_names(index, chunks, outputs) {
    if !index.exists && !chunks.is_empty() { return []; }
    let listed = if index.exists { index.data.left_out.map(|entry| entry.get("path")) };
    outputs.filter(|file| file.exists && (listed == () || file.name in ["front.md", "back.md"] && file.path !in listed)).map(|file| {
        file.finding("import would overwrite `" + file.path + "`, which it did not write", "rename it, or move it up into the directory of the source")
    })
}

// One newline at the end, and no white space at the end of a line.
fn normalize_white_space(markdown) {
    markdown.replace_regex(#"(?m)[^\S\n]+$"#, "").replace_regex(#"^\n+|\n+$"#, "") + "\n"
}

// Whether the lines of plain text are wrapped inside paragraphs. Otherwise each line is a paragraph.
fn is_wrapped(whole) {
    let sample = whole.slice(whole.end / 4, min(whole.end, whole.end / 4 + 40000));
    if whole.end < 40000 { sample = whole; }
    let continued = sample.search(#"^.{20,}\n[^\S\n]*\S"#).len();
    let unfinished = sample.search(#"^.{19,199}[\p{L},，][^\S\n]*\n[^\S\n]*\S"#).len();
    unfinished * 8 > continued && unfinished >= sample.search(#"^.{201,}|^[^\S\n]*\p{Han}.{120,}"#).len()
}

// Keeps paired `_` and `*` as emphasis, and rows of `*` or a lone `#` as scene breaks. Any other markup is escaped.
fn convert_plain_text(plain, is_wrapped) {
    let paragraph_start = if !is_wrapped { #"\n\s*"# } else if plain.trimmed.is_match(#"\n\s*\n"#) && !plain.is_match(#"\p{Han}"#) { #"\n\s*\n|\n\u3000"# } else { #"\n\s+"# };
    let markdown = escape_markdown(plain.replace_regex(paragraph_start, "\n\n").replace_regex(#"(?m)^[^\S\n]+|[^\S\n]+$"#, ""));
    markdown = markdown.replace_regex(#"(?m)\n*^(?:(?:\\\* *){3,}|\\-{3,}|\\?#)$\n*"#, "\n\n* * *\n\n");
    for mark in ["**", "*", "_"] {
        let escaped = mark.replace_regex("(.)", #"\\\$1"#);
        let pair = #"(^|[\s"'“‘(—-])MARK([\p{L}0-9"“](?:(?:[^\n\\]|\n[^\n\\])*?[^\s\\])?)MARK($|[\s"'”’).,;:!?—-])"#;
        pair.replace("MARK", escaped);
        // A match takes the character after it, which the next pair may need.
        for pass in 0..2 { markdown = markdown.replace_regex(pair, "${1}" + mark + "${2}" + mark + "${3}"); }
    }
    markdown
}

// Two spaces at the end of a line are a line break, which a backslash keeps when they are trimmed.
fn keep_line_breaks(markdown) {
    markdown.replace_regex(#"([^\s\\|]) {2,}\n([^\S\n]*[\p{L}"“‘'])"#, "$1\\\n$2")
}
