// What a state, canon or continuity patch must satisfy. Each is a list of changes: about, key, from, to, quote.

// Why a person must decide, one line for each cause. A change's own word for its class can only raise the risk.
fn list_risks(files, settings) {
    let risks = [];
    for file in files.filter(|file| file.stem != "continuity") {
        for (change, i) in file.data.changes {
            let words = text(change.to).find(settings.high_risk_words);
            let cause = if file.stem == "canon" && change.get("from") != () {
                `overturns "${change.from}"`
            } else if file.stem == "canon" && change.class in settings.high_risk_classes {
                `is of the class ${change.class}`
            } else if !words.is_empty() {
                `has the word "${words[0]}", which is in high_risk_words`
            };
            if cause != () { risks.push(`"${change.to}" (${file.path}:${file.at(`changes.${i}`).line}) ${cause}`); }
        }
    }
    risks
}

// The decision that the patches need, or ().
fn get_required_decision(files, settings) {
    if !list_risks(files, settings).is_empty() { return "canon-authorize"; }
    if files.some(|file| file.stem in settings.approve_patches && !file.data.changes.is_empty()) { "patch-approve" }
}

// `assets` are those of the scene that this kind of patch may be about.
fn check_patch(patch, assets, prose, baseline) {
    let scope = switch patch.stem { "state" => assets, "canon" => assets + ["world"], _ => ["promise", "question"] };
    let unexpected = lists::check_items(patch, "changes", |change|
        if change.about !in scope { [`"${change.about}" is not in this scene`, `make it about one of: ${scope.join(", ")}`] });
    unexpected + lists::check_items(patch, "changes", |change| quotes::check_quote([prose], change.quote)) + check_conflicts(patch, baseline.data[patch.stem])
}

fn check_all(files, prose, baseline) {
    let kinds = baseline.data.ids;
    let people = kinds.filter(|id, kind| kind == "person").keys();
    check_patch(files[0], people, prose, baseline) + check_patch(files[1], kinds.keys(), prose, baseline) + check_patch(files[2], [], prose, baseline)
}

fn check_conflicts(patch, known) {
    let slots = patch.data.changes.map(|change| canon::format_slot(change));
    lists::check_items(patch, "changes", |change| {
        let slot = canon::format_slot(change);
        let old = known.get(slot)?.to;
        if slots.filter(|other| other == slot).len() > 1 {
            [`${slot} is changed twice`, "keep one change, with the value at the end of the scene"]
        } else if change.to == old {
            [`${slot} is already "${old}"`, "remove the change"]
        } else if change.get("from") != old && old == () {
            [`nothing before this scene sets ${slot}`, "use a key that is set, or leave out from if it is new"]
        } else if change.get("from") != old {
            [`${slot} is "${old}" before this scene`, `set from to "${old}", or use another key`]
        }
    })
}
