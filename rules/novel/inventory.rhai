// Checks the list of scenes. An id is a scene's identity; its order is its position in the list.

fn check_order(inventory) {
    let found = lists::check_unique(inventory, "scenes", "id");
    let chapter = 1;
    for (scene, i) in inventory.data.scenes {
        let entry = || inventory.at(`scenes.${i}`);
        if scene.id.starts_with("import_") { found.push(entry.call().finding(`${scene.id} is an id for an imported chapter`, "use another")); }
        if scene.chapter < chapter { found.push(entry.call().finding(`${scene.id} goes back to chapter ${scene.chapter}`, "list scenes in reading order, or change its chapter")); }
        chapter = scene.chapter;
    }
    found
}

fn check_targets(inventory, budget) {
    let found = planning::check_coverage(inventory, "scenes", budget);
    let scenes = lists::group_by(inventory.data.scenes, "chapter");
    for chapter in planning::list_chapters(budget) {
        if `${chapter.chapter}` !in scenes { continue; }
        let error = planning::check_sum(`the scenes of chapter ${chapter.chapter}`, planning::sum_words(scenes[`${chapter.chapter}`]), chapter.words, `its words in ${budget.path}`);
        if error != () { found.push(inventory.finding(error[0], error[1])); }
    }
    found
}

fn check_assets(inventory, architecture, imported) {
    let assets = architecture.data.assets;
    for file in imported { assets += file.data.entities.filter(|entity| !architecture.data.assets.some(|asset| asset.id == entity.id)); }
    let people = assets.filter(|asset| asset.kind == "person").map(|asset| asset.id);
    let others = assets.filter(|asset| asset.kind != "person").map(|asset| asset.id);
    lists::check_items(inventory, "scenes", |scene| {
        for id in scene.cast { if id !in people { return [`"${id}" is not a person of the architecture`, `use: ${people.join(", ")}`]; } }
        for id in scene.get("assets") ?? [] { if id !in others { return [`"${id}" is not a place, organisation or rule of the architecture`, `use: ${others.join(", ")}`]; } }
        if scene.pov !in scene.cast { [`the viewpoint "${scene.pov}" is not in the cast`, "add them to it"] }
    })
}

fn index_events(events) {
    if events.exists { lists::index_by(events.data.events, "id") } else { #{} }
}

fn check_events(inventory, events) {
    let planned = index_events(events);
    let staged = #{};
    let found = [];
    for (scene, i) in inventory.data.scenes {
        for id in scene.get("events") ?? [] {
            staged[id] = true;
            if id in planned && planned[id].chapter == scene.chapter { continue; }
            found.push(inventory.at(`scenes.${i}`).finding(`"${id}" is no event of chapter ${scene.chapter}`, `correct the id, or give the event this chapter in ${events.path}`));
        }
    }
    for id in planned.keys() {
        if id !in staged { found.push(inventory.finding(`no scene stages "${id}"`, `add it to a scene of chapter ${planned[id].chapter}, or remove it from ${events.path}`)); }
    }
    found
}

fn check_split(inventory, original, id, count) {
    let old = original.data.scenes;
    let edited = inventory.data.scenes;
    let start = old.index_of(|scene| scene.id == id);
    if start < 0 { return [inventory.finding(`${id} is not in the list`, "record another plan for it: an imported chapter cannot be split")]; }
    let parts = edited.extract(start, count);
    if edited.len() != old.len() + count - 1 || parts[0].id != id || edited.extract(0, start) + edited.extract(start + count) != old.extract(0, start) + old.extract(start + 1) {
        return [inventory.finding(`this is not the old list with ${id} split into ${count}`, `keep ${id}, put ${count - 1} new scene(s) right after it, and leave the rest`)];
    }
    let events = [];
    for part in parts { events += part.get("events") ?? []; }
    let whole = old[start];
    let is_equal = planning::sum_words(parts) == whole.words && parts.all(|part| part.chapter == whole.chapter && part.get("by") == whole.get("by"))
        && (whole.get("events") ?? []).all(|event| event in events);
    if is_equal { check_order(inventory) } else { [inventory.at(`scenes.${start}`).finding(`the parts do not add up to ${id}`, `share its ${whole.words} words and its events, in chapter ${whole.chapter}`)] }
}

// Each written scene whose entry differs from the one that it was written to, as #{ index, entry, record }.
fn list_replanned(inventory, files) {
    let by_id = lists::index_by_stem(files);
    let changed = [];
    for (entry, i) in inventory.data.scenes {
        if entry.id !in by_id { continue; }
        let record = by_id[entry.id].data;
        let planned_by = record.get("planned_by") ?? record.get("written_by") ?? "agent";
        if is_replanned(entry, record) || (entry.get("by") ?? "agent") != planned_by { changed.push(#{ index: i, entry: entry, record: record }); }
    }
    changed
}

fn is_replanned(entry, record) {
    entry.goal != record.goal || (entry.get("flashback") ?? false) != record.flashback || entry.pov != (record.get("pov") ?? entry.pov) || entry.cast != (record.get("cast") ?? entry.cast)
}

fn check_replanned(inventory, files) {
    let replanned = list_replanned(inventory, files);
    let renumbered = check_renumbering(inventory, replanned, files);
    if !renumbered.is_empty() { return renumbered; }
    let reopen = |id, phase| lists::format_code(`gatefold reopen scene-development/${id}/${phase} --reason WHY`);
    replanned.map(|scene| inventory.at(`scenes.${scene.index}`).finding(`the plan for ${scene.entry.id} changed after it was written`,
        `have it rewritten with ${reopen.call(scene.entry.id, if (scene.entry.get("by") ?? "") == "author" { "write" } else { "context" })}, or keep its prose with ${reopen.call(scene.entry.id, "apply")}`))
}

// After renumbering, prose would stand under another scene's entry.
fn check_renumbering(inventory, replanned, files) {
    let changed = replanned.filter(|scene| scene.entry.goal != scene.record.goal);
    if changed.is_empty() { return []; }
    let by_goal = lists::index_by(inventory.data.scenes, "goal");
    let written = lists::index_by(files.map(|file| #{ id: file.stem, goal: file.data.goal }), "goal");
    let found = [];
    for scene in changed {
        let owner = written.get(scene.entry.goal)?.id;
        let moved_to = by_goal.get(scene.record.goal)?.id;
        let problem = if owner != () { `has the goal that ${owner} was written to` } else if moved_to != () { `was written to the goal that ${moved_to} now has` };
        if problem != () { found.push(inventory.at(`scenes.${scene.index}`).finding(`${scene.entry.id} ${problem}`, "give each scene its own id back: order comes from the list, and a new scene takes an unused id")); }
    }
    found
}
