// The lines of a spec or delta that OpenSpec parses.

// `file` with its fenced code blanked.
fn mask_code(file) {
    if file.is_match("```|~~~") { file.without_code } else { file }
}

// `file` without its front matter and with its fenced code blanked.
fn mask_delta(file) {
    if !file.is_match(#"\A---|```|~~~"#) { return file; }
    strip_front_matter(file).without_code
}

// Front matter need not be valid YAML, but its first entry is a key and it contains no heading below level 1.
fn strip_front_matter(file) {
    if !file.is_match(#"\A---"#) { return file; }
    let key = #"(?:"[^"\n]+"|'[^'\n]+'|[\pL\pN_.-]+)[^\S\n]*:(?:[^\S\n].*)?\n"#;
    let block = file.search(#"\A---[^\S\n]*\n(?:[^\S\n]*(?:#.*)?\n)*"# + key + #"(?:.*\n)*?---[^\S\n]*$"#).get(0);
    if block == () || block.is_match(#"(?m)^(?:#{2,6}\s|###[^\S\n]*(?i-u:requirement):.)"#) { return file; }
    file.slice(block.end, file.end)
}

// The `entries` of `content` that start outside HTML comments. An unclosed comment extends to the end of `content`.
fn filter_uncommented(entries, content) {
    let comments = content.search(#"<!--(?s:.*?)(?:--!?>|\z)"#);
    entries.filter(|entry| !comments.some(|comment| comment.offset < entry.offset && entry.offset < comment.end))
}
