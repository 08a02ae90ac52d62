// Tells the entries of a table of contents from the headings that they repeat.

fn contains_sentence(passage) {
    passage.is_match(#"(?m)(?:\p{Ll}[.!?]|[。！？])["'”’」』*_]*\s*$"#)
}

// Sets `is_repeated`, `is_number_repeated` and the index `next_in_family` on each candidate.
fn link_candidates(candidates) {
    let later = #{ keys: #{}, numbers: #{}, families: #{} };
    for i in range(candidates.len() - 1, -1, -1) {
        let candidate = candidates[i];
        candidates[i] += #{
            is_repeated: candidate.key in later["keys"],
            is_number_repeated: `${candidate.number}` in later.numbers,
            next_in_family: later.families.get(candidate.family),
            is_entry: false,
        };
        later["keys"][candidate.key] = true;
        later.numbers[`${candidate.number}`] = true;
        later.families[candidate.family] = i;
    }
    candidates
}

// Sets `is_entry` on each run of rising numbers with no prose between them.
fn mark_runs(source, candidates) {
    let label_end = ();
    for i in 0..candidates.len() {
        let entry = candidates[i];
        let is_labelled = label_end != () && entry.start - label_end < 600;
        if entry.role == "contents" || is_labelled && entry.is_entry { label_end = entry.end; }
        let j = entry.next_in_family;
        if entry.number == () || j == () || !entry.is_entry && entry.number > 1 { continue; }
        let next = candidates[j];
        if next.number <= entry.number || next.start - entry.end > 1000 { continue; }
        let between = source.slice(entry.end, next.start);
        let is_run = between.is_blank
            || entry.title.is_match(#"(?:\. ?|…|·){3,}\s*[0-9]+$"#)
            || entry.level == 0 && entry.is_number_repeated && !contains_sentence(between) && between.words < 30
            || entry.level == 0 && is_labelled && entry.is_repeated && next.is_repeated;
        if !is_run { continue; }
        // After one empty chapter, the next is still a chapter.
        candidates[j].is_entry = entry.is_entry || next.is_number_repeated || is_labelled || next.next_in_family != () && source.slice(next.end, candidates[next.next_in_family].start).is_blank;
        candidates[i].is_entry = true;
        if is_labelled { label_end = entry.end; }
    }
    candidates
}

// Returns the `tables`, and the `candidates` that are in none.
fn separate_tables(source, candidates) {
    candidates = mark_runs(source, link_candidates(candidates));
    // A preface or a volume that is listed before the first run.
    for i in range(candidates.len() - 2, -1, -1) {
        if candidates[i + 1].is_entry && candidates[i].is_repeated && is_adjacent(source, candidates[i].end, candidates[i + 1].start, 100) {
            candidates[i].is_entry = true;
        }
    }
    let tables = [];
    let remaining = [];
    let listed_keys = #{};
    for candidate in candidates {
        let is_label = candidate.role == "contents";
        let is_continued = !tables.is_empty() && if candidate.is_entry && candidate.number != () && candidate.number > 1 {
            candidate.start - tables[-1].end <= 1000
        } else {
            let is_next = remaining.is_empty() || remaining[-1].start < tables[-1].start;
            (is_label || candidate.is_entry || is_next && candidate.is_repeated && candidate.level == 0 && candidate.key !in listed_keys && candidate.role !in ["chapter", "numeral"])
                && is_adjacent(source, tables[-1].end, candidate.start, 600)
        };
        if is_continued {
            tables[-1] += #{ end: candidate.end, has_entries: true };
            while !remaining.is_empty() && remaining[-1].start > tables[-1].start { remaining.pop(); }
        } else if is_label || candidate.is_entry {
            // With no label and no later heading to point to, it is a list in the prose.
            tables.push(candidate + #{ role: "contents", is_labelled: is_label, has_entries: !is_label, is_list: !is_label && !candidate.is_number_repeated });
            listed_keys = #{};
        } else {
            remaining.push(candidate);
            continue;
        }
        listed_keys[candidate.key] = true;
    }
    #{ tables: tables.filter(|table| !table.is_list), candidates: remaining }
}

fn is_adjacent(source, end, start, max_chars) {
    start - end <= max_chars && !contains_sentence(source.slice(end, start))
}
