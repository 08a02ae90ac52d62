// Canon is never edited: it is what the scenes' records add up to, in the order of the plan.
// Each of `state`, `canon` and `continuity` maps "about/key" to the last change made to it.

fn format_slot(change) {
    `${change.about}/${change.key}`
}

fn create_initial_state(sheets) {
    let known = #{ state: #{}, canon: #{}, continuity: #{}, day: () };
    for sheet in sheets {
        let state = sheet.data.get("state") ?? #{};
        for key in state.keys() { known.state[`${sheet.stem}/${key}`] = #{ about: sheet.stem, key: key, to: state[key], scene: "" }; }
    }
    known
}

// `broken` lists the changes that did not start from the value before them.
fn replay_records(records, sheets) {
    let known = create_initial_state(sheets) + #{ broken: [] };
    for record in records {
        if !record.flashback { known.day = record.continuity.day; }
        for kind in ["state", "canon", "continuity"] {
            for change in record[kind].changes {
                let slot = format_slot(change);
                let old = known[kind].get(slot)?.to;
                if change.get("from") != old { known.broken.push(#{ scene: record.scene, kind: kind, slot: slot, from: change.get("from"), found: old }); }
                change.remove("quote");
                change.scene = record.scene;
                if kind == "continuity" && change.to == "closed" { known[kind].remove(slot); } else { known[kind][slot] = change; }
            }
        }
    }
    known
}

// The records of those of `ids` that have one. A cut scene, or a stray copy of a record, is not among them.
fn load_records(ids, files) {
    let by_id = lists::index_by_stem(files);
    let records = [];
    for id in ids { if id in by_id { records.push(by_id[id].data); } }
    records
}

// The earlier scenes that have no record yet.
fn list_pending(scene, order, files) {
    let by_id = lists::index_by_stem(files);
    let ids = [];
    for id in book::list_earlier_scenes(order, scene) { if id !in by_id { ids.push(id); } }
    ids
}

fn list_patch_files(ids) {
    let files = [];
    for id in ids { files += ["state", "canon", "continuity"].map(|patch| #{ id: id, patch: patch }); }
    files
}

// For each of `ids`: its record, or else what its patches propose, or else (). With no card, a scene sets no day.
fn list_facts(ids, files, patches, cards) {
    let by_id = lists::index_by_stem(files);
    let cards_by_id = lists::index_by_stem(cards);
    let proposed = #{};
    for patch in patches.filter(|patch| patch.exists && patch.parses) {
        proposed[patch.vars.id] = (proposed.get(patch.vars.id) ?? []) + [patch];
    }
    let facts = [];
    for id in ids {
        facts.push(if id in by_id { by_id[id].data } else if proposed.get(id)?.len() == 3 {
            build_facts(cards_by_id.get(id)?.data ?? #{ id: id, flashback: true }, proposed[id])
        });
    }
    facts
}

// What the scenes before this one established, approved or not. Later scenes have no part in it.
fn list_earlier(scene, order, files, patches, cards) {
    list_facts(book::list_earlier_scenes(order, scene), files, patches, cards).filter(|facts| facts != ())
}

// What the records say of these assets and of the world at large.
fn select_state(files, records) {
    let sheets = files.filter(|sheet| sheet.exists);
    let known = replay_records(records, sheets);
    let ids = sheets.map(|sheet| sheet.stem) + ["world"];
    for kind in ["state", "canon"] {
        known[kind] = known[kind].filter(|slot, change| change.about in ids || (change.get("involves") ?? []).some(|id| id in ids));
    }
    known.remove("broken");
    known
}

// What a scene's patches start from.
fn build_baseline(known, sheets) {
    let baseline = #{ day: known.day, ids: #{} };
    for kind in ["state", "canon", "continuity"] {
        baseline[kind] = #{};
        for change in known[kind].values() { baseline[kind][format_slot(change)] = change.filter(|key, value| key in ["to", "text"]); }
    }
    for sheet in sheets.filter(|sheet| sheet.exists) { baseline.ids[sheet.stem] = sheet.data.kind; }
    baseline
}

fn describe_change(change) {
    let due = if "due" in change { ` (due by chapter ${change.due})` } else { "" };
    if "text" in change { `${change.about} ${change.key}: ${change.text}${due}` } else { `${change.about}, ${change.key}: ${change.to}` }
}

// `select` takes a list of changes, and returns the lines to print.
fn describe_state(known, select) {
    packet::format_bullets("State", if known.day == () { [] } else { [`it is day ${known.day}`] } + select.call(known.state.values()))
        + packet::format_bullets("Facts", select.call(known.canon.values()))
        + packet::format_bullets("Open threads", select.call(known.continuity.values()))
}

fn render_current(files) {
    let known = replay_records(files.filter(|file| file.exists).map(|file| file.data), []);
    writer::trim_lines("# Canon as it stands\n\n" + describe_state(known, |changes| changes.map(|change| canon::describe_change(change))))
}

fn build_facts(card, patches) {
    let facts = #{ scene: card.id, flashback: card.flashback };
    for file in patches { facts[file.stem] = file.data; }
    facts
}

fn build_record(card, cast, prose, patches) {
    let names = #{};
    for sheet in cast.filter(|sheet| sheet.exists) { names[sheet.stem] = sheet.data.name; }
    build_facts(card, patches) + #{ chapter: card.chapter, goal: card.goal, pov: card.pov, cast: card.cast, names: names, target: card.words, words: prose.words, sha256: prose.sha256 }
}
