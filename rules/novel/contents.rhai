// Turns the plan into scene cards and a table of contents.

fn index_obligations(obligations) {
    if obligations.exists { lists::index_by(obligations.data.chapters, "chapter") } else { #{} }
}

// A card contains all that its scene needs of the plan, so that replanning a later scene does not reopen it.
fn build_cards(file, events, obligations) {
    let planned = inventory::index_events(events);
    let obligations_by_chapter = index_obligations(obligations);
    let goals = file.data.scenes.map(|scene| scene.goal);
    file.data.scenes.map(|scene, i| #{ assets: [], flashback: false } + scene + #{
        next: goals.extract(i + 1, 1),
        events: (scene.get("events") ?? []).map(|id| #{ id: id, summary: planned[id].summary }),
        chapter_owes: obligations_by_chapter.get(`${scene.chapter}`)?.delivers ?? [],
    })
}

// One entry for each part that is reviewed and released: "chapter-1", and so on, and "book". Their `words` leave out what was imported.
// `authors` says who writes each scene that no agent does.
fn build(cards, budget, obligations, beginning) {
    let by_chapter = lists::group_by(cards.map(|card| card.filter(|key, value| key in ["id", "chapter", "words", "by", "joins"])), "chapter");
    let obligations_by_chapter = index_obligations(obligations);
    let imported = imports::list_chapters(beginning).map(|chapter, i| #{ chapter: i + 1, title: chapter.title, volume: chapter.get("volume") });
    let book = #{ words: 0, chapters: [], scenes: [], obligations: ["arc", "ending"] };
    let parts = #{ authors: #{} };
    for chapter in imported + planning::list_chapters(budget) {
        let number = `${chapter.chapter}`;
        let scenes = by_chapter[number];
        let words = lists::sum_numbers(scenes.filter(|scene| scene.get("by") != "import").map(|scene| scene.words));
        let listed = chapter + #{ words: words, scenes: scenes.map(|scene| scene.id) };
        let joined = scenes.filter(|scene| scene.get("joins") ?? false).map(|scene| scene.id);
        if !joined.is_empty() { listed.joined = joined; }
        for scene in scenes { if (scene.get("by") ?? "agent") != "agent" { parts.authors[scene.id] = scene.by; } }
        parts[`chapter-${number}`] = #{ words: words, chapters: [listed], scenes: listed.scenes, obligations: obligations_by_chapter.get(number)?.delivers ?? [] };
        book.words += words;
        book.chapters.push(listed);
        book.scenes += listed.scenes;
    }
    if book.chapters.len() == 1 { book.obligations += parts["chapter-1"].obligations; }
    parts + #{ book: book }
}
