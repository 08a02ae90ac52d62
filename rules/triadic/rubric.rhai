// The Reader's 100-point table.

// The modules take their points, and the base dimensions share the rest in proportion, by largest remainder.
fn build_rubric(base, extra, language) {
    let available_weight = 100 - extra.values().reduce(|sum, weight| sum + weight, 0);
    let base_total = base.values().reduce(|sum, weight| sum + weight, 0);
    let rows = [];
    for id in base.keys() { rows.push(#{ id: id, weight: base[id] * available_weight / base_total, remainder: base[id] * available_weight % base_total }); }
    rows.sort(|a, b| b.remainder - a.remainder);
    let remainder_count = available_weight - rows.reduce(|sum, row| sum + row.weight, 0);
    for index in 0..remainder_count { rows[index].weight += 1; }
    for id in extra.keys() { rows.push(#{ id: id, weight: extra[id] }); }

    let known = vocabulary::get_entries("dimensions");
    let table = rows.map(|row| {
        let dimension = known.get(row.id) ?? #{ order: 99 };
        #{ order: dimension.order, name: dimension.get(language) ?? row.id, id: row.id, weight: row.weight }
    });
    table.sort(|a, b| a.order - b.order);
    table.map(|row| #{ id: row.id, name: row.name, weight: row.weight })
}

fn describe_rubric(rubric) {
    rubric.map(|row| `${row.id} ${row.weight}`).join(", ")
}

// Errors in the arithmetic of a review.
fn check_arithmetic(review, drafts, rubric, pass_score) {
    let cards = scores::list_cards(review);
    let base_count = rubric.filter(|row| row.id !in ["seo", "style"]).len();
    let fix = `score each draft out of 100, with these weights: ${describe_rubric(rubric)}`;
    let found = [];
    for card in cards {
        let parts = card.dimensions;
        let weights = parts.filter(|mark| mark.weight != ()).map(|mark| mark.weight);
        let possible = weights.reduce(|sum, weight| sum + weight, 0.0);
        // Some Readers mark every dimension out of 10 or 100 and weigh them afterwards.
        let first = weights.get(0);
        let weighted = weights.len() >= base_count && weights.some(|weight| weight != first);
        if weighted && (possible - 100.0).abs() > 0.5 && (possible - 1.0).abs() > 0.005 {
            return [parts[0].at.finding(`the weights add up to ${format_score(possible)}, not 100`, fix)];
        }
        if card.total == () { continue; }
        if card.total > 100.0 {
            found.push(card.at.finding(`${card.label} scores ${format_score(card.total)}, and the most is 100`, fix));
        } else if weighted && parts.all(|mark| mark.weight != () && mark.value <= mark.weight) && card.total > card.sum + 0.5 && card.sum > 10.0 * parts.len() {
            found.push(card.at.finding(`${card.label} is given ${format_score(card.total)}, but its marks add up to ${format_score(card.sum)}`, "correct the total"));
        }
    }
    let totals = cards.filter(|card| card.total != () || !card.conditional.is_empty());
    if verdict::do_all_fail(cards, pass_score) && totals.all(|card| card.version > 0 && card.conditional.is_empty()) {
        for draft in drafts {
            let version = scores::parse_version(draft.stem);
            if version > 0 && !totals.some(|card| card.version == version) {
                found.push(review.finding(```${draft.name}`` has no score, and no other draft passes`, `add a line such as ``v${version}: 75/100```));
            }
        }
    }
    found
}

// Warnings about a review that is still usable.
fn check_weights(review, rubric, pass_score) {
    let totals = scores::list_cards(review).filter(|card| card.total != ());
    if totals.is_empty() {
        return [review.finding(`no score was found, so the pass mark of ${pass_score} cannot be applied`, "add a line for each draft, such as `v1: 75/100`")];
    }
    let provided = #{};
    for mark in totals[0].dimensions { provided[mark.kind] = mark.weight; }
    if provided.is_empty() { return []; }
    let mismatched = rubric.filter(|row| row.id !in provided || provided[row.id] != () && provided[row.id] != row.weight.to_float());
    if mismatched.is_empty() { return []; }
    [review.finding(`the review departs from this session's weights: ${describe_rubric(mismatched)}`, `use ${describe_rubric(rubric)}`)]
}

fn format_score(score) {
    if score == score.floor() { `${score.to_int()}` } else { `${score}` }
}
