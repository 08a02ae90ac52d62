// Whether a review passes a draft, rejects them all, or cannot be read either way.

fn do_all_fail(cards, pass_score) {
    let candidates = cards.reduce(|all, card| all + card.candidates, []);
    !candidates.is_empty() && candidates.all(|mark| mark.value < pass_score) && list_ambiguous(cards, pass_score).is_empty()
}

// The cards that could be on either side of the pass mark. They do not matter if another draft passes.
fn list_ambiguous(cards, pass_score) {
    let ambiguous = [];
    for card in cards {
        let passing_count = card.candidates.filter(|mark| mark.value >= pass_score).len();
        if passing_count > 0 && passing_count == card.candidates.len() { return []; }
        if passing_count > 0 || card.candidates.is_empty() && !card.conditional.is_empty() { ambiguous.push(card); }
    }
    ambiguous
}

fn requires_decision(review, state, feedback, pass_score) {
    let cards = scores::list_cards(review);
    // Release 0.1.0 took a conditional score for the total. A piece that the user then accepted stays accepted.
    let was_passed = iteration::is_accepted(feedback) && cards.reduce(|all, card| all + card.conditional, []).some(|mark| mark.value >= pass_score);
    do_all_fail(cards, pass_score) && !was_passed && !is_overruled(state)
}

fn check_ambiguous(review, state, pass_score, session) {
    if is_overruled(state) { return []; }
    let fix = `leave one total for each draft, such as ``v1: 75/100``; or run ``gatefold reopen "session/${session}/reader"`` for a new review`;
    list_ambiguous(scores::list_cards(review), pass_score).map(|card| {
        if card.candidates.is_empty() { return card.conditional[0].at.finding(`${card.label} has only a conditional score`, fix); }
        let totals = card.candidates.map(|mark| `${rubric::format_score(mark.value)} (line ${mark.at.line})`);
        card.candidates[-1].at.finding(`the total of ${card.label} could be ${totals.join(" or ")}`, fix)
    })
}

// Whether the user explicitly accepted a low-scoring draft.
fn is_overruled(state) {
    state::list_overrides(state).some(|request_text| {
        let normalized = fold(request_text);
        normalized.is_match(#"^(?:accept|keep|接受|采用|保留)"#) && normalized.is_match("score|[评低得]分|分数|[0-9]分")
            && !normalized.is_match(#"^keep \w+ing\b|\b(?:only|if|until|unless|once|nothing|no draft)\b|只有|如果|直到|除非|才|的前提"#)
    })
}
