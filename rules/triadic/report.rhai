// The Executor's report: `执行报告.md`, and any footer of a draft.

fn collect_text(drafts, report) {
    text(drafts.map(|draft| draft.slice(executor::strip_footer(draft).end, draft.end).text).join("\n") + "\n" + report.text)
}

// A field with its nested items, or else a section.
fn find_entry(whole_report, name) {
    let field = whole_report.field(vocabulary::get_entries("keys")[name]);
    let lines = [vocabulary::find_part(whole_report, name).text];
    for item in whole_report.items.filter(|item| field.exists && item.line > field.line) {
        // After a bare `Key:` that is no list item, the list below is its value.
        if item.depth == 0 && (!field.is_blank || whole_report.items.some(|other| other.line == field.line)) { break; }
        lines.push(item.text);
    }
    text(lines.join("\n").trimmed)
}

fn find_unmet(drafts, report) {
    let unmet = find_entry(collect_text(drafts, report), "unmet");
    if vocabulary::matches_pattern(unmet, "none") { text("") } else { unmet }
}

// Whether `unmet` names `word`, and says more than that.
fn gives_reason(unmet, word) {
    !unmet.find(word).is_empty() && unmet.words >= text(word).words + 2
}

// Whether each clause of `unmet` that names `word` says that the drafts do not have it.
fn denies_use(unmet, word) {
    let clauses = unmet.search(#"[^,.;，。；\n]+"#).filter(|clause| !clause.find(word).is_empty());
    let denial = #"(?:没有?|未曾?|不再?)(?:使用|用|出现|包?含)|已经?(?:避免|避开|删|去[掉除])|(?:避免|避开|删除|删去|去掉)了|(?:\bnot|n't|\bnever|\bno longer) (?:use[sd]?|contains?|appears?)\b|\b(?:no use|free) of\b|(?:^\W*|\b(?:i|we|is|are|was|were) )(?:avoided|removed)\b"#;
    clauses.all(|clause| fold(clause).is_match(denial))
}

// Submitted drafts need each field, in a report that was written for them.
fn check_fields(drafts, report, earlier_drafts, earlier_report, mode, conflicts) {
    let whole_report = collect_text(drafts, report);
    let is_rewritten = earlier_drafts.some(|earlier, index| earlier.exists && earlier.sha256 != drafts[index].sha256);
    if is_rewritten && report.exists && fold(whole_report) == fold(collect_text(earlier_drafts, earlier_report)) {
        return [report.finding("the report is that of the earlier drafts", "say what changed, and give the new lengths")];
    }
    // Each name maps to whether `none` is a valid value.
    let required = #{ length_status: false, unmet: true };
    if drafts.all(|draft| draft.exists) && mode != "instant" { required.differences = false; }
    if !conflicts.is_empty() { required.conflicts = false; }
    let found = [];
    for name in required.keys() {
        let entry = find_entry(whole_report, name);
        if vocabulary::matches_pattern(entry, "placeholder") || !required[name] && vocabulary::matches_pattern(entry, "none") {
            let keys = vocabulary::get_entries("keys")[name];
            let chinese_key = keys.find(|key| key.is_match(#"\p{Han}"#));
            found.push(report.finding(`the report gives no ``${keys[0]}```, `add ``- ${keys[0]}: …`` or ``- ${chinese_key}：…`` to 执行报告.md`));
        }
    }
    found
}

// A report that was never submitted may have any form, so this only looks for its topics.
fn check_topics(drafts, report, mode, checklist, conflicts, is_required) {
    let whole_report = collect_text(drafts, report);
    let gaps = [];
    if mode == "full" && !vocabulary::matches_pattern(whole_report, "difference") { gaps.push("how the versions differ"); }
    if !vocabulary::matches_pattern(whole_report, "length_status") { gaps.push("whether the length is in range"); }
    if !conflicts.is_empty() && !fold(whole_report).is_match("冲突|conflict") { gaps.push("the conflict between the modules"); }
    for keyword in seo::list_keywords(checklist) {
        if whole_report.find(keyword).is_empty() && drafts.some(|draft| draft.find(keyword).is_empty()) {
            gaps.push(`that a draft lacks the keyword ``${keyword}```);
        }
    }
    if gaps.is_empty() { return []; }
    let found = [report.finding(`the Executor has not reported ${gaps.join(", or ")}`, "say so in 执行报告.md")];
    if is_required { found } else { executor::to_warnings(found) }
}
