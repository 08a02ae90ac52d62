// What a submitted review must be: one table of scores, and new comments.

fn is_column_of(title, draft) {
    let version = scores::parse_version(draft.stem);
    if version > 0 { scores::parse_version(title) == version } else { fold(title).contains(fold(draft.stem)) }
}

// The index of the draft's column, or -1.
fn find_column(table, draft) {
    let header = table.header;
    let exact = header.index_of(|title| fold(title) == fold(draft.name));
    if exact >= 0 { exact } else { header.index_of(|title| is_column_of(title, draft)) }
}

fn find_rows(table, name, kind) {
    table.rows.filter(|row| fold(row.cells[0]) == fold(name) || scores::classify_label(row.cells[0]) == kind)
}

// The number in a cell such as `12`, `12分` or `12/15`, if it is from 0 to `weight`. Otherwise ().
fn parse_cell(cell, weight) {
    let value = scores::parse_number(cell, `^([0-9]+(?:\.[0-9]+)?) ?(?:/ ?${weight})?分?$`);
    if value != () && value <= weight { value }
}

fn check_table(review, drafts, rubric) {
    let tables = review.tables.filter(|table| !find_rows(table, "", "total").is_empty());
    if tables.len() != 1 {
        return [review.finding(`the review has ${tables.len()} tables with a Total row; expected 1`, "copy the table from the task, and fill in every cell")];
    }
    let table = tables[0];
    let dimensions = rubric + [#{ id: "total", name: "Total", weight: 100 }];
    let found = [];
    for dimension in dimensions {
        let row_count = find_rows(table, dimension.name, dimension.id).len();
        if row_count != 1 { found.push(table.finding(`the table has ${row_count} rows for ``${dimension.name}``; expected 1`, "use the rows of the task's table")); }
    }
    for draft in drafts {
        if find_column(table, draft) < 1 { found.push(table.finding(`the table has no column for ``${draft.name}```, "add it, and score that draft")); }
    }
    if !found.is_empty() { return found; }
    if table.rows.len() != dimensions.len() {
        return [table.finding(`the table has ${table.rows.len()} rows; expected ${dimensions.len()}`, "use only the task's rows, and deduct within a dimension")];
    }
    for draft in drafts { found += check_column(review, table, draft, dimensions); }
    found
}

// The last of `dimensions` is the total.
fn check_column(review, table, draft, dimensions) {
    let column = find_column(table, draft);
    let found = [];
    let values = [];
    for dimension in dimensions {
        let row = find_rows(table, dimension.name, dimension.id)[0];
        let cell = row.cells.get(column) ?? "";
        values.push(parse_cell(cell, dimension.weight));
        if values[-1] == () { found.push(row.finding(```${dimension.name}`` of ``${draft.name}`` is "${cell}"`, `write one number from 0 to ${dimension.weight}`)); }
    }
    if !found.is_empty() { return found; }
    let total = values.pop();
    let sum = values.reduce(|sum, value| sum + value, 0.0);
    if (total - sum).abs() > 0.01 {
        return [table.rows[-1].finding(`the total of ``${draft.name}`` is ${rubric::format_score(total)}, but its marks add up to ${rubric::format_score(sum)}`, "correct the total or the marks")];
    }
    // The pass mark is applied to what `scores` reads, so that must be this total and no other.
    let version = scores::parse_version(draft.stem);
    let card = scores::list_cards(review).find(|card| card.version == version) ?? #{ candidates: [] };
    if card.candidates.is_empty() && version > 0 {
        return [table.finding(`the total of ``${draft.name}`` is not read from this table`, "put the table first, with the task's header row, and remove any `Round` heading")];
    }
    card.candidates.filter(|mark| mark.value != total && !(mark.at.line in table.line..=table.last_line)).map(|mark| {
        mark.at.finding(`this line scores ``${draft.name}`` ${rubric::format_score(mark.value)}, and the table ${rubric::format_score(total)}`, "give totals only in the table")
    })
}

fn get_comments(review) {
    text(review.paragraphs.join("\n\n"))
}

// A change of spacing, of a score or of one sentence does not make a review new, and neither does a cut.
fn repeats_comments(review, other) {
    let comments = get_comments(review);
    let other_comments = get_comments(other);
    other_comments.words > 0 && (fold(comments) == fold(other_comments)
        || [similarity(comments, other_comments), overlap(comments, other_comments), overlap(other_comments, comments)].some(|share| share >= 0.8))
}

fn check_not_copied(review, other_reviews) {
    let found = [];
    for other in other_reviews {
        if other.is_text && repeats_comments(review, other) {
            found.push(review.finding(`the comments are those of ``${other.path}```, "read this session's drafts, and write a new review"));
        }
    }
    found
}

fn check_not_reused(review, earlier, phase) {
    if get_comments(review).words == 0 {
        return [review.finding("the review has no comments", "below the table, quote each draft and say which one you choose")];
    }
    let is_repeated = phase.revisions.some(|revision| revision.files.get(review.path) == review.sha256);
    if is_repeated { return [review.finding("this review was submitted in an earlier round", "read the drafts as they are now, and write a new review")]; }
    if !repeats_comments(review, earlier) { return []; }
    [review.finding("the comments are those of the earlier review", "read the drafts as they are now, and write a new review")]
}

// Drafts that were submitted need a review that was too: only a receipt names its worker and binds it to them.
fn check_bound(review, phases, session) {
    if !review.exists || phases.drafts.event == () || phases.reader.event != () || phases.reader.skip_reason != () { return []; }
    let task = `"session/${session}/reader"`;
    [review.finding(
        "the review was not submitted for these drafts, so nothing shows who wrote it or what they read",
        `run ``gatefold reopen ${task}`` for a new review; or, if an independent Reader wrote it for them, ``gatefold adopt ${task} --as READER```,
    )]
}
