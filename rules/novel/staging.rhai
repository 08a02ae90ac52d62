// From a scene's card to its composition: role-play, branches and contracts.

fn check_asset_scope(card, sheets) {
    let found = [];
    for sheet in sheets {
        let remedy = `take it out of ${card.id} in plot/scenes.yaml, or reopen character-and-world-assets/${sheet.stem}`;
        if !sheet.exists {
            found.push(sheet.finding(`"${sheet.stem}" was never promoted`, `${remedy}/approve and promote it`));
        } else if type_of(sheet.data.scope) == "array" && card.chapter !in sheet.data.scope {
            found.push(sheet.finding(`the scope of "${sheet.stem}" leaves out chapter ${card.chapter}`, `${remedy}/sheet and widen its scope`));
        }
    }
    found
}

fn check_settings(settings) {
    let allowed = #{
        depth: ["standard", "full"],
        branch_count: [2, 3, 4, 5],
        analyses: ["motives", "pacing", "threads"],
        revise_from: ["generate", "compose"],
        approve_patches: ["state", "canon", "continuity"],
    };
    let found = [];
    for key in allowed.keys() {
        let values = if type_of(settings[key]) == "array" { settings[key] } else { [settings[key]] };
        for value in values.filter(|value| value !in allowed[key]) {
            found.push(#{ message: `the setting ${key} cannot be "${value}"`, fix: `use one of: ${allowed[key].join(", ")}` });
        }
    }
    found
}

fn check_roleplay(file, cast, depth) {
    let turns = lists::group_by(file.data.turns, "who");
    let found = lists::check_items(file, "turns", |turn| if turn.who !in cast { [`"${turn.who}" is not in this scene`, `use: ${cast.join(", ")}`] });
    for who in cast {
        let taken = (turns.get(who) ?? []).len();
        if taken < depth { found.push(file.finding(`"${who}" has ${taken} turn(s) and needs ${depth}`, "play on from their point of view")); }
    }
    found
}

fn check_branches(file, settings) {
    let data = file.data;
    let found = lists::check_unique(file, "branches", "id");
    if data.branches.len() < settings.branch_count {
        found.push(file.finding(`there are ${data.branches.len()} branches and ${settings.branch_count} are needed`, "add another way for the scene to go"));
    }
    for (branch, i) in data.branches {
        for other in data.branches.extract(0, i) {
            if similarity(branch.summary, other.summary) < settings.branch_similarity && similarity(branch.outcome, other.outcome) < settings.branch_similarity { continue; }
            found.push(file.at(`branches.${i}`).finding(`"${branch.id}" says much the same as "${other.id}"`, "have someone choose differently, with another outcome"));
        }
        if text(data.comparison).find(branch.id).is_empty() {
            found.push(file.at("comparison").finding(`the comparison leaves out "${branch.id}"`, "weigh it against the others, by its id"));
        }
    }
    found
}

// The best score comes first.
fn list_options(file) {
    let branches = file.data.branches;
    branches.sort(|a, b| b.score - a.score);
    let best = branches[0].id;
    branches.map(|branch| #{ id: branch.id, label: `${branch.summary} (${branch.score}/10; risk: ${branch.risk})`, recommended: branch.id == best })
        + [#{ id: "none", label: "Propose other branches", back_to: "branches" }]
}

fn check_composition(outline, card, chosen) {
    let found = [];
    if outline.body.is_blank { found.push(outline.finding("the composition has no beats", "list them below the front matter")); }
    if outline.data.branch != chosen {
        found.push(outline.at("branch").finding(`it follows "${outline.data.branch}", and "${chosen}" was chosen`, `compose the branch "${chosen}"`));
    }
    let required = outline.data.hard_events.map(|event| event.get("id") ?? "");
    found + card.events.filter(|event| event.id !in required)
        .map(|event| outline.at("hard_events").finding(`"${event.summary}" is not required`, `add a hard event with id: ${event.id}`))
}

fn check_word_contract(outline, target, count) {
    let parts = outline.data.get("parts") ?? [outline.data.words];
    if outline.data.words != target { return [outline.at("words").finding(`the scene's target is ${target} words`, `set words: ${target}`)]; }
    if parts.len() == count && lists::sum_numbers(parts) == target { return []; }
    [outline.finding(`${parts.len()} part(s) sum to ${lists::sum_numbers(parts)} words`, `set parts to ${count} number(s) that sum to ${target}`)]
}

fn check_whole_composition(outline, card, branch, settings) {
    check_composition(outline, card, branch) + check_word_contract(outline, card.words, settings.scene_parts) + check_contracts(outline)
}

// The writer gets these whatever the explorer selects.
fn list_requirements(outline, direction, choice) {
    let words = |required| required.mentions.map(|mention| writer::list_spellings(mention).join(" or ")).join("; ");
    ["aim at the length itself, since the book is added up"]
        + outline.data.hard_events.map(|required| `must happen: ${required.event} (use the words: ${words.call(required)})`)
        + if direction.is_blank { [] } else { [`the author's direction: ${direction.trimmed}`] }
        + if choice.worker == "proxy" { [] } else { [`why this way was chosen: ${choice.note}`] }
}

fn check_contracts(outline) {
    let terms = outline.data.contract;
    let names = ["reader_experience", "rhythm", "style"];
    keys(terms).filter(|name| name in names)
        .filter(|name| text(terms[name]).words < 5 || names.some(|other| other != name && similarity(terms[name], terms[other]) > 0.8))
        .map(|name| outline.at(`contract.${name}`).finding(`the ${name} contract gives a reviewer nothing to check`, "write a sentence that fits this scene alone"))
}
