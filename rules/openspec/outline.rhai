// A file's headings as a tree, kept as a flat list of `#{ level, title, filled, at }` with the root first.

// The headings from the first one called `title` to the end of the file; at most `max_count`, unless that is `()`.
// A heading's `title` excludes its closing `#` marks.
fn list_headings_from(file, title, max_count) {
    let parts = markdown::mask_code(file).split_at(#"^(#{1,6})[^\S\n](?:[^\S\n]*([^#\n]*[^#\s]|.+?)(?:[ \t]+#+[ \t]*)?)?$"#).filter(|part| part.heading.exists);
    let headings = [];
    for (part, i) in parts {
        let level = part.groups[1].len();
        let name = part.groups[2];
        // Bare marks end the text above them, but head nothing.
        if name == "" || (headings.is_empty() && name.trimmed.to_lower() != title) { continue; }
        let has_deeper = i + 1 < parts.len() && parts[i + 1].groups[1].len() > level;
        headings.push(#{ level: level, title: name.trimmed, filled: has_deeper || part.body.source.trimmed != "", at: part });
        if headings.len() == max_count { break; }
    }
    headings
}

// The root's children, each as a list that starts with that child.
fn list_subtrees(headings) {
    let found = [];
    let level = 7;
    for heading in headings.extract(1) {
        if heading.level <= headings[0].level { break; }
        if heading.level <= level {
            level = heading.level;
            found.push([]);
        }
        found[-1].push(heading);
    }
    found
}
