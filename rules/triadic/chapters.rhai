// Long-form work: the chapter table in `写作计划.md`.

fn parse_numbers(cell) {
    let figure = "([0-9]{1,4}|[一二三四五六七八九十]+)";
    let found = [];
    for hit in text(fold(cell)).search(`${figure}(?:章? ?[-~到至] ?(?:[第章]|ch[a-z.]* ?)?${figure})?`) {
        let first = vocabulary::parse_number(hit.groups[1]);
        let last = if hit.groups[2] == "" { first } else { vocabulary::parse_number(hit.groups[2]) };
        for number in first..=last { found.push(`${number}`); }
    }
    found
}

// The rows of the first table that has a chapter column: #{ chapter, title, target, after, needs, row }.
fn parse_table(plan) {
    let keys = vocabulary::get_entries("keys");
    for table in plan.tables {
        let chapters = [];
        for row in table.rows {
            let after = row.field(keys.dependencies);
            let number = parse_numbers(row.field(keys.chapter));
            // Beside a column of dependencies, the first column is the number whatever it is called.
            if number.is_empty() && after.exists { number = parse_numbers(row.cells[0]); }
            if number.is_empty() { continue; }
            chapters.push(#{ chapter: number[0], title: row.field(keys.title).text, target: length::parse_length(row.field(keys.length)), after: after, row: row });
        }
        for index in 0..chapters.len() { chapters[index].needs = parse_dependencies(chapters[index].after, chapters, index); }
        if !chapters.is_empty() { return chapters; }
    }
    []
}

// The chapters that a cell names: by title, by number, or as all or the last of those above.
fn parse_dependencies(cell, chapters, index) {
    let normalized = fold(cell);
    let above = chapters.extract(0, index).map(|entry| entry.chapter);
    if normalized.is_match("^(?:all|全部|所有|以上)") { return above; }
    if normalized.is_match("^(?:previous|[上前]一?章)") { return above.extract(-1); }
    let found = [];
    for entry in chapters {
        let title = fold(entry.title);
        if !title.is_match(#"\p{L}"#) || text(normalized).find(title).is_empty() { continue; }
        found.push(entry.chapter);
        normalized.replace(title, " ");
    }
    found + parse_numbers(normalized).filter(|number| number !in found)
}

// The chapters in an order in which they can be written. Those that can never start are left out.
fn sort_topologically(chapters) {
    let placed = #{};
    let order = [];
    loop {
        let before = order.len();
        for entry in chapters {
            if entry.chapter !in placed && entry.needs.all(|need| need in placed) {
                placed[entry.chapter] = true;
                order.push(entry);
            }
        }
        if order.len() == before { return order; }
    }
}

// A session that already has whole drafts and no chapter files was written in one piece.
fn list_to_write(state, plan, session_files) {
    if state::get_choices(state).get("long_form") != "on" { return []; }
    let begun = session_files.some(|session_file| session_file.path.contains("/章节/"));
    if !begun && session_files.some(|session_file| session_file.stem.starts_with("初稿")) { return []; }
    sort_topologically(parse_table(plan)).map(|entry| entry.chapter)
}

fn list_subjects(states, plans, texts) {
    let sessions = #{};
    for file in states + plans + texts {
        let session = file.path.split("/")[0];
        if session !in sessions { sessions[session] = []; }
        sessions[session].push(file);
    }
    let subjects = [];
    for session in sessions.keys() {
        let files = sessions[session];
        if files.len() < 2 || files[0].name != "session-state.md" || files[1].name != "写作计划.md" { continue; }
        for chapter in list_to_write(files[0], files[1], files) { subjects.push(#{ session: session, chapter: chapter }); }
    }
    subjects
}

fn find_row(plan, chapter) {
    parse_table(plan).find(|entry| entry.chapter == chapter)
}

fn check_length(draft, plan, chapter, tolerance) {
    length::check_length(draft, draft.words, find_row(plan, chapter).target ?? [0, 0], tolerance)
}

fn check_plan(plan, long_form) {
    if long_form != "on" { return []; }
    let chapters = parse_table(plan);
    if chapters.is_empty() {
        let fix = "to write it chapter by chapter, add a table with the columns 章, 标题, 目标字数 and 依赖";
        return [plan.finding("the plan has no chapter table, so the piece is drafted whole", fix) + #{ severity: "warning" }];
    }
    let known = chapters.map(|entry| entry.chapter);
    let found = [];
    for (entry, index) in chapters {
        if known.index_of(entry.chapter) < index {
            found.push(entry.row.finding(`chapter ${entry.chapter} is listed twice`, "give each chapter its own number"));
        }
        if entry.needs.is_empty() && index > 0 && !vocabulary::matches_pattern(entry.after, "nothing") {
            found.push(entry.row.finding(`chapter ${entry.chapter} depends on ``${entry.after}``, which names no chapter`, "give chapter numbers, or `-`"));
        }
        for need in entry.needs.filter(|need| need !in known) {
            found.push(entry.row.finding(`chapter ${entry.chapter} depends on chapter ${need}, which is not listed`, "add that chapter, or drop the dependency"));
        }
    }
    if !found.is_empty() { return found; }
    let writable = sort_topologically(chapters).map(|entry| entry.chapter);
    chapters.filter(|entry| entry.chapter !in writable).map(|entry| {
        entry.row.finding(`chapter ${entry.chapter} can never start: its dependencies go round in a circle`, "drop one dependency of the circle")
    })
}

fn check_all_joined(chapters, draft) {
    chapters.filter(|chapter| overlap(chapter, draft) < 0.5).map(|chapter| {
        draft.finding(`most of ``${chapter.name}`` is missing from ``${draft.name}```, "join every chapter into the draft")
    })
}
