// The Executor's inputs, and the checks on its outputs.

// In instant mode the one draft may go by any name, the final's too.
fn needs_first_draft(settings, session_files) {
    settings.mode != "instant" || session_files.some(|session_file| session_file.stem == "初稿-v1")
        || !session_files.some(|session_file| session_file.stem.is_match("^(?:初稿|终稿)") && !session_file.is_blank)
}

// The Reader is given the final text only where it is the one draft.
fn list_final_as_draft(settings, drafts) {
    if settings.mode == "instant" && drafts.is_empty() { ["终稿"] } else { [] }
}

fn needs_second_draft(settings, chapters) {
    settings.mode != "instant" && chapters.is_empty()
}

// The drafts that are the Executor's own text. A revision keeps its source in `v1`, which is held to no new constraint.
fn list_drafts(v1, v2, last_final, mode, iteration) {
    let keeps_source = v2.exists && (mode == "revision" || last_final.exists && iteration in ["diff-modify", "feature-synthesis"]);
    let drafts = (if keeps_source { [v2] } else { [v1, v2] }).filter(|draft| draft.exists);
    if drafts.is_empty() && last_final.exists { [last_final] } else { drafts }
}

// Once the user has accepted the piece, a later change of rules or memory produces only a warning.
fn downgrade_if_accepted(findings, feedback) {
    if iteration::is_accepted(feedback) { to_warnings(findings) } else { findings }
}

fn to_warnings(findings) {
    findings.map(|finding| finding + #{ severity: "warning" })
}

// The Executor may put its report at the foot of a draft. That is no part of the piece.
fn find_footer(draft) {
    draft.search(#"^[^\p{L}\p{N}\n]*(?i:版本差异(?:说明|总结)?|执行报告|字数(?:状态|统计)|version differences?(?: summary)?|executor report|word count status)[^\p{L}\n]*?(?:[:：]|$)"#)
}

fn strip_footer(draft) {
    let footer = find_footer(draft);
    if footer.is_empty() { draft } else { draft.slice(0, footer[0].offset) }
}

// Only a length that the user asked for blocks; a template's is advice.
fn check_length(drafts, target, tolerance, is_binding) {
    let found = [];
    for draft in drafts { found += length::check_length(draft, strip_footer(draft).words, target, tolerance); }
    if is_binding { found } else { to_warnings(found) }
}

// A taboo may be broken, in a quotation say, but never silently.
fn check_banned_words(drafts, excuses, banned_words) {
    let unreported = banned_words.filter(|word| !report::gives_reason(excuses, word));
    report_hits(drafts, unreported, "is banned by the user or their history", "reword it, or name it under `Unmet constraints` in 执行报告.md, with the reason")
}

// What the two checks above excuse in existing files, and not in submitted work.
fn check_excused(drafts, report, feedback, length_findings, banned_words) {
    let is_accepted = iteration::is_accepted(feedback);
    let whole_report = report::collect_text(drafts, report);
    let excused_words = banned_words.filter(|word| is_accepted || !whole_report.find(word).is_empty());
    let unmet = report::find_unmet(drafts, report);
    let found = [];
    for word in excused_words { found += check_banned_words(drafts, if report::denies_use(unmet, word) { text("") } else { unmet }, [word]); }
    if is_accepted { found + length_findings.filter(|finding| "severity" !in finding) } else { found }
}

fn check_fatigue_words(drafts, fatigue_words) {
    report_hits(drafts, fatigue_words, "is one of the template's fatigue words", "say the particular thing instead")
}

fn report_hits(drafts, words, error, fix) {
    let found = [];
    for draft in drafts { found += strip_footer(draft).prose.find(words).map(|hit| hit.finding(```${hit}`` ${error}`, fix)); }
    found
}

fn check_similarity(drafts) {
    if drafts.len() < 2 || similarity(drafts[0], drafts[1]) < 0.9 { return []; }
    [drafts[1].finding("the two versions are nearly the same", "change at least two of opening, structure, tone, examples and depth")]
}
