// A scene's context packet: what its writers must know, chosen by relevance to the scene.

fn format_bullets(title, lines) {
    if lines.is_empty() { "" } else { `## ${title}` + "\n\n- " + lines.join("\n- ") + "\n\n" }
}

// English stems, without the short ones; and pairs of Chinese characters.
fn list_terms(content) {
    let stems = text(content).stems;
    let terms = [];
    for (stem, i) in stems {
        let term = if stem.len() == 1 && stem.bytes > 1 { stem + (stems.get(i + 1) ?? "") } else { stem };
        if term.bytes > 3 { terms.push(term); }
    }
    terms
}

// The `limit` lines that have most in common with `terms`, in their own order. A term counts for less the more lines have it.
// Each item has a `line`, and a `bonus` that outranks any term. Of equals, the later stays.
fn select_relevant(items, terms, limit) {
    if items.len() <= limit { return items.map(|item| item.line); }
    let counts = #{};
    let matches = [];
    for item in items {
        let own = #{};
        for term in list_terms(item.line) { if term in terms { own[term] = true; } }
        for term in own.keys() { counts[term] = (counts.get(term) ?? 0) + 1; }
        matches.push(own.keys());
    }
    let ranked = [];
    for (own, i) in matches {
        let score = items[i].bonus * 1000000;
        for term in own { score += 10000 / counts[term]; }
        ranked.push(score * items.len() + i);
    }
    ranked.sort();
    let kept = ranked.extract(items.len() - limit).map(|rank| rank % items.len());
    kept.sort();
    kept.map(|i| items[i].line) + [`(${items.len() - limit} less relevant entries are left out)`]
}

// The last paragraphs, up to a few lines.
fn get_ending(prose) {
    let parts = prose.chunks(250);
    parts.extract(if parts[-1].chars < 120 { -2 } else { -1 }).map(|part| part.text).join("")
}

fn render(book, card, sheets, history, known, last, direction, settings) {
    let terms = #{};
    let topics = [card.goal, direction.text] + card.events.map(|event| event.summary) + sheets.map(|sheet| assets::list_names(sheet.data).join(", "));
    for term in list_terms(topics.join(". ")) { terms[term] = true; }
    let count = history.len();
    let summaries = history.map(|record, i| #{ line: `${record.scene}: ${record.continuity.summary}`, bonus: if i + 2 >= count { 1 } else { 0 } });
    let rank_change = |change| {
        let is_pinned = (change.get("class") ?? "") in settings.high_risk_classes || (change.get("due") ?? card.chapter + 1) <= card.chapter;
        #{ line: canon::describe_change(change), bonus: if is_pinned { 2 } else if change.about in card.cast { 1 } else { 0 } }
    };

    let page = `# ${card.id}, in chapter ${card.chapter}` + "\n\n";
    if !direction.is_blank { page += "## The author's direction\n\n" + direction.trimmed + "\n\n"; }
    page += format_bullets("The book", ["language", "question", "arc", "conflict"].map(|key| `${key}: ${book[key].trimmed}`));
    page += format_bullets("Scenes before", select_relevant(summaries, terms, settings.packet_scenes));
    let scene = [`goal: ${card.goal}`, `viewpoint: ${card.pov}`] + if card.flashback { ["a flashback"] } else { [] };
    scene += card.events.map(|event| `event ${event.id}: ${event.summary}`);
    scene += card.chapter_owes.map(|item| `the chapter owes: ${item}`) + card.next.map(|goal| `leave for the next scene: ${goal}`);
    page += format_bullets("This scene", scene);
    for sheet in sheets {
        let data = sheet.data;
        page += format_bullets(`${assets::list_names(data).join(" / ")} (${data.kind}: ${sheet.stem})`, [data.summary] + data.details);
    }
    page += canon::describe_state(known, |changes| packet::select_relevant(changes.map(rank_change), terms, settings.packet_facts));
    if last.exists { page += "## How the last scene ended\n\n" + get_ending(last); }
    writer::trim_lines(page)
}
