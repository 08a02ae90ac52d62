// Checks across scenes. Each finding names the scene that goes back.

fn create_send_back(scene, message, fix) {
    #{ subject: scene, path: `canon/applied/${scene}.json`, message: message, fix: fix }
}

// Whoever wrote a scene revises it.
fn route_to_writers(findings, contents) {
    if findings.is_empty() { return findings; }
    let authors = book::get_authors(contents);
    findings.map(|finding| if finding.subject in authors { finding + #{ back_to: `scene-development/${finding.subject}/write` } } else { finding })
}

fn build_timeline(records) {
    let entry = |record| #{ scene: record.scene, day: record.continuity.day, flashback: record.flashback, summary: record.continuity.summary };
    #{ scenes: records.map(|file| entry.call(file.data)) }
}

fn check_day_order(scenes) {
    let present = scenes.filter(|entry| !entry.flashback);
    let found = [];
    for (entry, i) in present {
        if i == 0 || entry.day >= present[i - 1].day { continue; }
        let earlier = present[i - 1];
        found.push(create_send_back(entry.scene, `${entry.scene} is on day ${entry.day}, and follows ${earlier.scene} on day ${earlier.day}`,
            "correct the day; if the scene is a flashback, first mark it so in plot/scenes.yaml"));
    }
    found
}

fn check_references(records, sheets) {
    let formal = lists::index_by(sheets.map(|sheet| #{ id: sheet.stem }), "id");
    let found = [];
    for file in records {
        for change in file.data.canon.changes {
            for id in change.get("involves") ?? [] {
                if id !in formal { found.push(create_send_back(file.stem, `${canon::format_slot(change)} involves "${id}", which is no formal asset`, "correct or remove that id")); }
            }
        }
    }
    found
}

// Only those of the first scene that has any, and none past a scene with no facts: later scenes depend on what that one will say.
fn list_broken_links(order, files, patches, people) {
    let records = canon::list_facts(order.data, files, patches, []);
    let gap = records.index_of(|record| record == ());
    if gap >= 0 { records.truncate(gap); }
    let links = canon::replay_records(records, people).broken;
    let first_scene = links.get(0)?.scene;
    links.filter(|link| link.scene == first_scene)
}

// A scene whose baseline already has the right value is being redone.
fn check_change_chain(links, baselines) {
    let known = #{};
    for file in baselines { if file.exists && file.parses { known[file.vars.id] = file.data; } }
    let describe = |value| if value == () { "nothing" } else { `"${value}"` };
    let outdated = [];
    for link in links {
        if link.scene !in known || known[link.scene][link.kind].get(link.slot)?.to != link.found { outdated.push(link); }
    }
    outdated.map(|link| audit::create_send_back(link.scene,
        `${link.scene} changes ${link.slot} from ${describe.call(link.from)}, and the scenes before it now leave ${describe.call(link.found)}`,
        "run advance for a new baseline, then redo the scene's patches against it"))
}

// The words that a person's name has lost since a scene was written, each with the one that took its position.
fn list_former_names(records, people) {
    let current = #{};
    let used = [];
    for sheet in people {
        current[sheet.stem] = sheet.data.name;
        for name in assets::list_names(sheet.data) { used += name.split(" "); }
    }
    let former = #{};
    for file in records {
        let names = file.at("names");
        if !names.exists { continue; }
        let old = names.data;
        for id in old.keys() {
            if id !in current || old[id] == current[id] { continue; }
            for (word, i) in old[id].split(" ") { if word !in used && !word.is_match(#"^(\p{Ll}|The$)"#) { former[word] = current[id].split(" ").get(i) ?? current[id]; } }
        }
    }
    former
}

fn check_names(records, people, prose) {
    let former = list_former_names(records, people);
    let found = [];
    for word in former.keys() {
        for file in prose {
            found += file.find(word).filter(|hit| hit.text == word)
                .map(|hit| hit.finding(`"${word}" is now called "${former[word]}"`, `run ${lists::format_code(`gatefold replace ${word} ${former[word]}`)}, or list the old name under aliases in the sheet`));
        }
    }
    found
}

// The promises that are open after `records`, each with the scene that must keep it.
// One falls due by the last chapter, whatever it says, and no earlier than the scene that makes it or the end of what was imported.
fn list_unkept(records, book) {
    let chapters = book.chapters;
    let first_new = chapters.index_of(|chapter| chapter.words > 0);
    canon::replay_records(records, []).continuity.values().filter(|change| change.about == "promise").map(|promise| {
        let made_in = chapters.index_of(|chapter| promise.scene in chapter.scenes);
        let index = max(max(min(promise.due, chapters.len()) - 1, made_in), first_new);
        while chapters[index].words == 0 { index += 1; }
        promise + #{ keep_in: chapters[index].scenes[-1] }
    })
}

// For a chapter, the promises that it had to keep. The book's are among its totals.
fn list_overdue(part, contents, files) {
    if part == "book" { return #{}; }
    let book = contents.at("book").data;
    let last = book::list_scenes(contents, part)[-1];
    let records = canon::load_records(book.scenes.extract(0, book.scenes.index_of(last) + 1), files);
    let unkept = list_unkept(records, book).filter(|promise| promise.keep_in == last);
    if unkept.is_empty() { #{} } else { #{ unkept: unkept } }
}

fn compute_totals(files, book, planned) {
    let records = files.map(|file| file.data);
    let entries = lists::index_by(planned, "id");
    let scenes = [];
    for record in records {
        // An imported chapter has no entry, and is outside the budget.
        if record.scene !in entries { continue; }
        let entry = entries[record.scene];
        scenes.push(#{ scene: record.scene, words: record.words, target: entry.words, retargeted: record.target != entry.words, replanned: inventory::is_replanned(entry, record) });
        if provenance::has_authors_edit(record) { scenes[-1].amended = true; }
    }
    #{ budget: book.words, words: lists::sum_numbers(scenes.map(|scene| scene.words)), scenes: scenes, unkept: list_unkept(records, book) }
}

// Sends back the agents' scenes that are furthest from their targets, as many as it takes to close the gap.
// The scenes that the author wrote or amended count as on target, however long they are.
fn check_length(totals, contents, settings) {
    let authors = book::get_authors(contents);
    let scenes = [];
    let words = 0;
    for scene in totals.scenes { if scene.scene in authors || scene.get("amended") == true { words += scene.target; } else { words += scene.words; scenes.push(scene); } }
    let low = (totals.budget * settings.book_min_percent + 99) / 100;
    let high = totals.budget * settings.book_max_percent / 100;
    if words >= low && words <= high { return []; }
    let sign = if words < low { 1 } else { -1 };
    let gap = if sign > 0 { low - words } else { words - high };
    scenes = scenes.map(|scene| scene + #{ room: sign * (scene.target - scene.words) });
    scenes.sort(|a, b| b.room - a.room);
    let found = [];
    for scene in scenes {
        if gap <= 0 { break; }
        // A new target needs a new word contract.
        let phase = if scene.retargeted { "compose" } else { "generate" };
        found.push(create_send_back(scene.scene, `the book has ${words} words and needs ${low} to ${high}`,
            `bring ${scene.scene} from ${scene.words} words to about ${scene.target}`) + #{ back_to: `scene-development/${scene.scene}/${phase}` });
        gap -= scene.room;
    }
    found
}

fn check_promises(report, contents) {
    route_to_writers((report.data.get("unkept") ?? []).map(|promise| audit::create_send_back(promise.keep_in,
        `the promise "${promise.text}" was due by chapter ${promise.due} and is still open`,
        `keep it in ${promise.keep_in}, and close ${promise.key} in that scene's continuity patch`)), contents)
}

// The patches that may await approval: those of the first chapter that is not wholly applied.
fn list_pending_patches(contents, files) {
    if !contents.exists { return []; }
    let by_id = lists::index_by_stem(files);
    for chapter in contents.at("book.chapters").data {
        let ids = chapter.scenes.filter(|id| id !in by_id);
        if !ids.is_empty() { return canon::list_patch_files(ids); }
    }
    []
}
