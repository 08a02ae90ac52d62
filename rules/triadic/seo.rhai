// The SEO module: when it applies, its section of the rules, and what that requires of a draft.

fn is_expected(publishing, seo_template) {
    publishing == "yes" && seo_template
}

// `SEO: skipped` switches the module off only where the contract lets it be skipped.
fn is_applicable(switch_value, publishing, seo_template) {
    switch_value == "on" || switch_value == "skipped" && is_expected(publishing, seo_template)
}

// In a directory with no state file, the section itself turns the module on.
fn get_checklist(state, rules) {
    let is_on = !state.exists || state::get_choice(state, "seo") in ["on", "skipped"];
    if is_on { vocabulary::find_section(rules, "seo") } else { text("") }
}

fn check_section(rules) {
    let section = vocabulary::find_section(rules, "seo");
    if !section.is_blank { return []; }
    let fix = "list the keywords and the other search constraints under `## SEO 约束`";
    if section.exists { return [section.finding("the `SEO 约束` section is empty", fix)]; }
    [rules.finding("SEO is on, but the rules have no `## SEO 约束` section", fix)]
}

fn check_section_kept(state, rules, phases, switch_value, publishing, seo_template) {
    let is_skipped = phases.seo.skip_reason != () || !is_expected(publishing, seo_template) && skips::find_reason(state, "seo", phases) != "";
    if is_applicable(switch_value, publishing, seo_template) && !is_skipped { check_section(rules) } else { [] }
}

fn list_keywords(checklist) {
    let keywords = vocabulary::find_part(checklist, "keywords");
    let lists = if keywords.items.is_empty() { [keywords] } else { keywords.items };
    lists.reduce(|terms, list| terms + preferences::split_terms(preferences::strip_note(list.plain)), [])
}

// Without keywords, no draft can be checked against the section.
fn check_keywords_listed(checklist) {
    if checklist.is_blank || !list_keywords(checklist).is_empty() { return []; }
    [checklist.finding("the SEO constraints name no keyword", "add `- Keywords: …` or `- 关键词：…`, with commas between the phrases")]
}

// `unmet` is the report's list of unmet constraints, which excuses what it names.
fn check_drafts(drafts, checklist, unmet, target_length, tolerance) {
    let keywords = list_keywords(checklist);
    let required = keywords.filter(|keyword| !report::gives_reason(unmet, keyword));
    let title_rule = fold(vocabulary::find_part(checklist, "seo_title"));
    let names_keyword = title_rule.is_match("keyword|关键词") || !text(title_rule).find(keywords).is_empty();
    let is_title_checked = names_keyword && !title_rule.is_match(#"\b(?:not?|without|optional)\b|不[必用含要需]|无需"#) && !fold(unmet).is_match("title|标题");
    // Another layer may have overridden the section's length.
    let is_length_checked = length::find_stated(checklist) == target_length && !vocabulary::matches_pattern(unmet, "length_status");
    let excuse = "or name it under `Unmet constraints` in 执行报告.md, with the reason";
    let found = [];
    for draft in drafts {
        let prose = executor::strip_footer(draft).prose;
        let missing = required.filter(|keyword| prose.find(keyword).is_empty());
        found += missing.map(|keyword| draft.finding(```${draft.name}`` lacks the keyword ``${keyword}```, `use it in the text, ${excuse}`));
        if is_title_checked && !required.is_empty() && missing.is_empty() && prose.lines[0].find(keywords).is_empty() {
            found.push(draft.finding(`the title of ``${draft.name}`` has no keyword`, `start the draft with a title that has one, ${excuse}`));
        }
        if is_length_checked { found += length::check_length(draft, prose.words, target_length, tolerance); }
    }
    found
}
