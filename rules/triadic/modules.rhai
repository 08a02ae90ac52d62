// The optional modules, style clone and SEO: what each brings, and what happens when they disagree.

// A fingerprint is a file of the session, or a section or line of its intent, its rules or `MEMORY.md`.
fn find_fingerprint(state, memory, session_files) {
    if state::get_choice(state, "style_clone") != "on" { return text(""); }
    for session_file in session_files {
        if fold(session_file.stem).is_match("指纹|风格|fingerprint|style") && !session_file.is_blank { return session_file; }
    }
    for document in session_files.filter(|session_file| session_file.stem in ["需求分析", "写作规则"]) + [memory] {
        let parts = document.sections.filter(|part| vocabulary::matches_pattern(part.title, "fingerprint"))
            + document.fields.filter(|field| fold(field.key).is_match("指纹|fingerprint"));
        for part in parts {
            if !vocabulary::matches_pattern(part.prose, "nothing") { return part; }
        }
    }
    text("")
}

fn needs_fingerprint_file(state, memory, session_files) {
    let found = find_fingerprint(state, memory, session_files);
    found.is_blank || found.name == "风格指纹.md"
}

fn build_layer(session, state, intent, rules, memory, session_files, defaults) {
    let persona = vocabulary::find_part(intent, "persona");
    if persona.is_blank { persona = vocabulary::find_part(rules, "persona"); }
    let values = state::get_choices(state) + #{
        language: language::resolve_language(state, intent, session, defaults.language),
        persona: persona.trimmed,
        fingerprint: find_fingerprint(state, memory, session_files).trimmed,
        seo_checklist: seo::get_checklist(state, rules).trimmed,
    };
    if !state.exists && values.seo_checklist != "" { values.seo = "on"; }
    let extra = #{};
    if values.seo_checklist != "" { extra.seo = defaults.module_weights.seo; }
    if values.fingerprint != "" { extra.style = defaults.module_weights.style; }
    values + #{ rubric: rubric::build_rubric(defaults.weights, extra, values.language) }
}

// The values of the module that a person chose. The Decision Log carries the answer to the `chapter` route too.
fn get_chosen_values(state, rules, memory, session_files) {
    switch journal::get_last_answer(state, "conflict") {
        "seo" => preferences::parse_preferences(seo::get_checklist(state, rules)),
        "style-clone" => preferences::parse_preferences(find_fingerprint(state, memory, session_files)),
        _ => (),
    }
}

fn requires_person(conflicts) {
    conflicts.some(|conflict| conflict.settled_by == () || conflict.settled_by == "person")
}

fn report_conflicts(conflicts, settings) {
    conflicts.map(|conflict| {
        let sides = conflict.values.map(|side| `${side.layer} wants ``${side.value}```).join(" and ");
        let outcome = if conflict.settled_by == () { "nobody has decided" } else { `${conflict.settled_by} decides: ``${settings[conflict.key]}``` };
        #{
            message: `the modules disagree on ${conflict.key}: ${sides}; ${outcome}`,
            fix: `to overrule this, add ``- ${conflict.key}: …`` to 需求分析.md`,
        }
    })
}
