// Cuts an imported text into chapters and chunks, and locates the quotes of claims about it.

fn list_subjects(texts, nested_files, chunks) {
    let by_source = lists::group_by(chunks.map(|file| #{ source: file.path.split("/")[1], part: file.stem }), "source");
    // What an import leaves behind is no source. Before an import, a file with a generated name is the author's.
    let directories = nested_files.map(|file| #{ name: file.path.split("/")[1], file: file })
        .filter(|entry| entry.name !in by_source || !source_files::is_generated(source_files::get_name_in_directory(entry.file)));
    let found = [];
    for source in lists::index_by(texts.map(|file| #{ name: file.stem }) + directories, "name").keys() {
        found.push(#{ source: source, part: "text" });
        if source in by_source { found += by_source[source] + [#{ source: source, part: "findings" }]; }
    }
    found
}

fn list_extensions(texts, source) {
    texts.filter(|file| file.stem == source).map(|file| file.name.split(".")[-1])
}

fn get_location(part) {
    #{ line: part.line, last_line: part.last_line, offset: part.offset, end: part.end }
}

// The parts of all `files`. A chapter also gets its `markdown` and `heading_lines`.
fn list_parts(files, is_directory, settings) {
    let parts = [];
    for file in source_files::sort_chapter_files(files) {
        let whole = source_files::read_source(file, settings);
        let is_plain = source_files::get_format(file) == "plain";
        let paragraph_end = if source_files::is_typed(file) { settings.source_paragraph_end } else { "auto" };
        let is_wrapped = is_plain && if paragraph_end == "auto" { source_files::is_wrapped(whole) } else { paragraph_end != "line" };
        for part in source_parts::split_text(whole, is_directory, settings) {
            if part.is_chapter {
                let heading = whole.slice(part.passage.offset, part.heading_end).trimmed.replace_regex(#"(?m)^[^\S\n]+|\\$"#, "");
                let prose = whole.slice(part.heading_end, part.passage.end).text;
                prose = if is_plain { source_files::convert_plain_text(prose, is_wrapped) } else { source_files::keep_line_breaks(prose) };
                prose = line_ends::apply_setting(text(prose), paragraph_end).text;
                part.markdown = source_files::normalize_white_space(heading + "\n\n" + source_files::normalize_white_space(prose));
                part.heading_lines = if heading == "" { 0 } else { heading.split("\n").len() };
                part.is_text = file.is_text;
            }
            parts.push(part);
        }
    }
    parts
}

fn check_headings(original, source, settings) {
    if settings.chapter_heading != "" || source in settings.accept_chapters { return []; }
    let found = [];
    for whole in source_files::read_all(original, settings) { found += heading_checks::check_parts(source_parts::split_text(whole, false, settings), source); }
    found
}

fn check_paragraphs(files, settings) {
    let found = [];
    for whole in source_files::read_all(files.filter(|file| source_files::is_typed(file)), settings) {
        found += line_ends::check_text(source_parts::strip_licence(whole, settings), "source_paragraph_end", settings.source_paragraph_end);
    }
    found
}

// Returns the `index`, and the content of every other output by its path. `file` in a chapter's entry is what its claims cite.
fn split_source(original, chapter_files, source, settings) {
    let directory = `sources/${source}`;
    let parts = list_parts(original + chapter_files, original.is_empty(), settings);
    let index = #{ file: original.get(0)?.path ?? `${directory}/`, chapters: [], chunks: [], left_out: [] };
    let files = #{};
    let left_out = #{};
    let last_index = parts.reduce(|last, part, i| if part.is_chapter { i } else { last }, 0);
    let id_width = max(3, `${parts.filter(|part| part.is_chapter).len()}`.len());
    for (part, i) in parts {
        if !part.is_chapter {
            let path = `${directory}/${if i > last_index { "back" } else { "front" }}.md`;
            if path in left_out { left_out[path].push(part.passage); } else { left_out[path] = [part.passage]; }
            continue;
        }
        let id = lists::pad_number(index.chapters.len() + 1, id_width);
        let path = `${directory}/chapters/${id}.md`;
        files[path] = part.markdown;
        // A converted file has no lines that a person or a gate can look up.
        let cited = if part.is_text { part.passage } else { text(part.markdown) };
        let entry = get_location(cited) + #{ id: id, title: part.title, heading_lines: part.heading_lines, file: if part.is_text { cited.path } else { path } };
        if part.volume != () { entry.volume = part.volume; }
        index.chapters.push(entry);
        for (chunk, n) in cited.chunks(settings.chunk_chars).filter(|chunk| !chunk.is_blank) {
            index.chunks.push(`${id}-${n + 1}`);
            files[`${directory}/chunks/${id}-${n + 1}.json`] = get_location(chunk) + #{ chapter: if part.title == "" { source } else { part.title }, text: chunk.text };
        }
    }
    for path in left_out.keys() {
        files[path] = source_files::normalize_white_space(left_out[path].map(|passage| passage.trimmed).join("\n\n"));
        let locations = left_out[path].map(|passage| ingest::get_location(passage) + #{ file: passage.path });
        index.left_out.push(#{ path: path, words: text(files[path]).words, parts: locations });
    }
    index.left_out.reverse();
    #{ index: index, files: files }
}

// The summaries and open threads of all chunks, by chapter. Empty if no chunk has any.
fn format_story(all_claims, index) {
    let by_chapter = lists::group_by(all_claims.map(|file| file.data + #{ chapter: ingest::get_chapter_id(file) }), "chapter");
    let sections = [];
    for chapter in index.chapters {
        let summaries = [];
        let threads = [];
        for claims in by_chapter.get(chapter.id) ?? [] {
            if "summary" in claims { summaries.push(claims.summary); }
            threads += claims.get("threads") ?? [];
        }
        if summaries.is_empty() && threads.is_empty() { continue; }
        sections.push(`## ${chapter.id} ${book::format_inline(chapter.title)}`);
        if !summaries.is_empty() { sections.push(book::format_inline(summaries.join(" "))); }
        if !threads.is_empty() { sections.push("Left open here:\n\n" + threads.map(|item| `- ${book::format_inline(item)}`).join("\n")); }
    }
    if sections.is_empty() { "" } else { source_files::normalize_white_space(sections.join("\n\n")) }
}

fn get_chapter_id(chunk_file) {
    chunk_file.stem.split("-")[0]
}

// Each location in the source where the quote starts within this chunk.
fn locate_quote(chunk, quote) {
    quotes::find_quote(text(chunk.text), quote)
        .map(|hit| #{ line: chunk.line + hit.line - 1, offset: chunk.offset + hit.offset, end: chunk.offset + hit.end })
}

fn check_claim_locations(claims, chunk) {
    lists::check_items(claims, "claims", |claim| {
        let lines = ingest::locate_quote(chunk, claim.quote).map(|found| found.line);
        if lines.is_empty() {
            [`"${claim.quote}" is not a quote from this chunk`, "copy three or more words exactly, without the line numbers"]
        } else if claim.line !in lines {
            [`"${claim.quote}" does not start on line ${claim.line}`, `cite line ${lines.join(" or ")}`]
        }
    })
}

// Every claim with its exact location, grouped by the name that it uses.
fn group_mentions(all_claims, chunks) {
    let by_id = lists::index_by(chunks.map(|file| #{ id: file.stem, file: file }), "id");
    let found = [];
    for file in all_claims {
        let chunk = by_id[file.stem].file.data;
        for claim in file.data.claims {
            found.push(claim + locate_quote(chunk, claim.quote).find(|location| location.line == claim.line) + #{ chapter: get_chapter_id(file) });
        }
    }
    lists::group_by(found, "name")
}

fn check_identities(identities, mentions) {
    let data = identities.data;
    let names = (data.get("set_aside") ?? []).map(|entry| entry.name);
    for entity in data.entities { names += entity.mentions; }
    let uses = lists::group_by(names.map(|name| #{ name: name }), "name");
    let found = lists::check_unique(identities, "entities", "id");
    for name in mentions.keys() {
        if name !in uses { found.push(identities.finding(`"${name}" is not accounted for`, "add it to an entity's mentions, or to set_aside")); }
    }
    for name in uses.keys() {
        if name !in mentions { found.push(identities.finding(`no claim mentions "${name}"`, "spell it as mentions.json does, or remove it")); }
        if uses[name].len() > 1 { found.push(identities.finding(`"${name}" is accounted for twice`, "keep it in one place")); }
    }
    found
}

// An index or a mention from release 0.1.0 names no chapter's file, and cites the one source file.
fn build_candidate(entity, mentions, index, settings) {
    let name = entity.name;
    let claims = [];
    for alias in entity.mentions { claims += mentions[alias]; }
    let chapters = lists::index_by(index.chapters, "id");
    claims = claims.map(|claim| claim + #{ order: parse_int(claim.get("chapter") ?? "0") });
    claims.sort(|a, b| if a.order == b.order { a.offset - b.offset } else { a.order - b.order });
    claims.truncate(settings.evidence_per_asset);
    #{
        kind: entity.kind,
        name: name,
        aliases: entity.mentions.filter(|alias| alias != name),
        summary: entity.summary,
        details: claims.map(|claim| claim.statement),
        scope: "book",
        evidence: claims.map(|claim| #{ file: chapters.get(claim.get("chapter") ?? "")?.get("file") ?? index.file, line: claim.line, quote: claim.quote }),
    }
}

// A chunk's id starts with its chapter's.
fn check_chapter_sizes(index, settings) {
    let groups = lists::group_by(index.data.chunks.map(|id| #{ chapter: id.split("-")[0] }), "chapter").values();
    groups.filter(|chunks| chunks.len() > settings.max_chapter_chunks).map(|chunks| index.finding(
        `chapter ${chunks[0].chapter} has ${chunks.len()} chunks, so some headings may have been missed`,
        "start each heading with ## in the source, or set chapter_heading to a regex for them; if the chapter is that long, raise max_chapter_chunks"))
}
