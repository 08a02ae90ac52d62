// Finds a session's template, or its blend in the catalogue.

// The templates that some words name. The longest name wins, so 毕业论文 is not also 论文.
fn find_named(words) {
    let found = [];
    for hit in text(catalogue::normalize_name(words)).find(catalogue::NAMES) {
        let owner = catalogue::OWNERS[hit.phrase];
        if owner !in found { found.push(owner); }
    }
    found
}

// Like `find_named`, but a note after the name does not count, and in 技术博客文章 or `tutorial blog post` the last word decides.
fn resolve_names(words) {
    let bare = fold(words).replace_regex(#"(.)(?:\(| - |,|;).*"#, "$1");
    let found = find_named(bare);
    if found.is_empty() { return find_named(words); }
    if bare.is_match(#"[|/+、或]| or | and "#) { found } else { [found[-1]] }
}

fn find_template_line(state, intent) {
    let keys = vocabulary::get_entries("keys").template;
    let line = state::find_first_field(state, keys);
    if line.is_blank && !intent.field(keys).is_blank { intent.field(keys) } else { line }
}

fn find_blend_line(state) {
    state::find_first_field(state, vocabulary::get_entries("keys").blend)
}

// A blend's parts as #{ name, share, templates }, the largest first.
fn parse_blend(state) {
    let input = fold(find_blend_line(state));
    if vocabulary::matches_pattern(input, "nothing") && !input.contains("|") { return []; }
    let parts = [];
    for part in input.replace_regex(#"(%[)\]】]?)\s*(?:[,、/&和与]|and )"#, "$1+").split("+") {
        let share = part.captures(#"([0-9]{1,3})\s*%"#);
        let name = part.replace_regex(#"[0-9]+\s*%|[\[\]【】:]|\(\s*[0-9]+\s*%\s*\)"#, " ").trimmed;
        parts.push(#{ name: name, share: if share.is_empty() { 0 } else { parse_int(share[1]) }, templates: resolve_names(name) });
    }
    parts.sort(|a, b| b.share - a.share);
    parts
}

// The session's templates, each with its `share`, the largest first. Empty if there is any doubt.
fn list_in_use(state, intent) {
    let parts = parse_blend(state);
    if parts.is_empty() { parts = [#{ share: 100, templates: resolve_names(find_template_line(state, intent)) }]; }
    if parts.some(|part| part.templates.len() != 1) { return []; }
    parts.map(|part| rule_data(catalogue::FILES[part.templates[0]]) + #{ share: part.share })
}

// The largest part gives the skeleton and the smallest the tone; lengths are averaged by share.
fn build_layer(chosen, language) {
    if chosen.is_empty() { return (); }
    let skeleton = chosen[0].skeleton;
    let values = #{
        template: chosen.map(|part| part.name.en).join(" + "),
        seo_template: chosen.some(|part| part.seo),
        skeleton: if type_of(skeleton) == "map" { skeleton[language] } else { skeleton },
        fatigue_words: [],
        length: [0, 0],
    };
    for part in chosen {
        for word in part.fatigue_words.zh + part.fatigue_words.en {
            if word !in values.fatigue_words { values.fatigue_words.push(word); }
        }
        for end in 0..2 { values.length[end] += part.length[end] * part.share / 100; }
        if "tone" in part { values.tone = part.tone; }
    }
    values
}

fn check_ambiguous(state, intent) {
    let parts = parse_blend(state);
    if !parts.is_empty() {
        let line = find_blend_line(state);
        let total = parts.reduce(|sum, part| sum + part.share, 0);
        if total == 100 && !line.text.contains("|") { return []; }
        let error = if total == 100 { "is not one clear value" } else { `has shares that add up to ${total}%, not 100%` };
        return [line.finding(`the blend ``${line.trimmed}`` ${error}`, "write `none`, or shares such as `blog post:70% + essay:30%`")];
    }
    let line = find_template_line(state, intent);
    let found = resolve_names(line);
    if found.len() > 1 {
        return [line.finding(`the template ``${line.trimmed}`` could be ${found.join(" or ")}`, "name one, and put a mixture on the `Blend` line")];
    }
    if line.exists && (line.is_blank || fold(line).contains("template name")) {
        return [line.finding("no template is chosen", format_choice_fix())];
    }
    []
}

fn format_choice_fix() {
    `on the ``Template`` line, name one of: ${catalogue::FILES.keys().join(", ")}`
}

// The user may bring a template of their own, as a skeleton in the rules or the plan.
fn check_known(state, intent, documents) {
    if !list_in_use(state, intent).is_empty() { return []; }
    for document in documents {
        if document.sections.some(|part| vocabulary::matches_pattern(part.title, "skeleton") && !part.is_blank) { return []; }
    }
    let line = if parse_blend(state).is_empty() { find_template_line(state, intent) } else { find_blend_line(state) };
    let fix = `${format_choice_fix()}; or add a file to ``rules/templates/``; or give 写作规则.md a ``## 骨架`` section`;
    if line.is_blank { return [state.finding("no template is named, so the Executor has no skeleton", fix)]; }
    [line.finding(```${line.trimmed}`` is not a known template, so the Executor has no skeleton`, fix)]
}
