// Whether quoted words are really in a text.

// Line wraps and emphasis may differ. Very few words are found anywhere, and so prove nothing.
fn find_quote(file, quote) {
    let words = text(quote);
    if words.words < 3 { return []; }
    let exact = file.find(quote.trimmed);
    if exact.is_empty() { file.prose.find(words.plain.trimmed) } else { exact }
}

// Returns () or [message, fix], as `lists::check_items` takes it.
fn check_quote(files, quote) {
    // Most quotes are exact, and a plain search spares indexing a whole book.
    let likely = files.find(|file| file.text.contains(quote));
    for file in if likely == () { files } else { [likely] } {
        if !find_quote(file, quote).is_empty() { return; }
    }
    // Its quotation marks may differ, and it may run over a paragraph's end.
    let words = text(quote).tokens;
    if words.len() >= 3 && files.some(|file| ` ${file.tokens.join(" ")} `.contains(` ${words.join(" ")} `)) { return; }
    let location = if files.len() == 1 { files[0].path } else { "the prose" };
    [`"${quote}" is not a quote from ${location}`, "copy three or more words that stand together there"]
}
