// Runs the rules in lint.toml over prose. Every finding has a line.

fn list_rules(settings) {
    rule_data("lint.toml").rule
        .map(|rule| rule + #{ level: settings.lint_levels.get(rule.id) ?? rule.level })
        .filter(|rule| rule.level != "off")
}

// What the writer is told beforehand.
fn describe_rules(settings) {
    let rules = list_rules(settings);
    let describe = |label, level| `${label}: ${rules.filter(|rule| rule.level == level).map(|rule| rule.fix).join("; ")}`;
    [describe.call("rules", "error"), describe.call("advice", "warning")].filter(|line| !line.ends_with(": "))
}

fn check_levels(levels) {
    let ids = rule_data("lint.toml").rule.map(|rule| rule.id);
    keys(levels).filter(|id| id !in ids || levels[id] !in ["off", "warning", "error"])
        .map(|id| #{ message: `lint_levels cannot set "${id}" to "${levels[id]}"`, fix: `set "off", "warning" or "error" for one of: ${ids.join(", ")}` })
}

fn filter_over_limit(parts, rule) {
    parts.filter(|part| (if "pattern" in rule { part.search(rule.pattern).len() } else { part.words }) > rule.limit)
}

// The parts of the draft that break a rule.
fn find_violations(draft, rule) {
    switch rule.kind {
        "markup" => draft.search(rule.pattern),
        "ban" => draft.prose.search(rule.pattern),
        "sentence" => filter_over_limit(draft.sentences, rule),
        "paragraph" => filter_over_limit(draft.paragraphs, rule),
        "ending" => draft.sentences.extract(-1).filter(|sentence| sentence.text.is_match(rule.pattern)),
        // A short scene is allowed as much as one of a hundred sentences.
        "density" => draft.prose.search(rule.pattern).extract(rule.limit * max(draft.sentences.len(), 100) / 100),
        "ratio" => {
            let hits = draft.prose.search(rule.pattern);
            if lists::sum_numbers(hits.map(|hit| hit.words)) * 100 > rule.limit * draft.words { hits.extract(0, 1) } else { [] }
        }
        _ => throw `lint.toml has a rule of the unknown kind "${rule.kind}"`,
    }
}

fn check_draft(draft, settings) {
    let found = [];
    for rule in list_rules(settings) {
        let parts = find_violations(draft, rule);
        for part in parts.extract(0, 10) {
            let shown = if part.chars > 40 { part.text.sub_string(0, 40) + "…" } else { part.trimmed };
            let more = if parts.len() > 10 { ` (one of ${parts.len()})` } else { "" };
            found.push(part.finding(`${rule.id}: "${shown}"${more}`, rule.fix) + #{ severity: rule.level });
        }
    }
    found
}

// Long passages that a scene says twice, or takes from the scene before.
fn check_repetition(prose, last) {
    let found = shared_runs(prose, last.text, 30).map(|run| run.finding(`${run.words} words repeat the scene before`, "cut them, or tell it anew"));
    let seen = #{};
    for paragraph in prose.paragraphs.filter(|paragraph| paragraph.words >= 20) {
        let key = fold(paragraph);
        if key in seen { found.push(paragraph.finding(`this paragraph repeats line ${seen[key]}`, "cut one of the two")); }
        seen[key] = paragraph.line;
    }
    found
}
