// An imported text as the finished beginning of the book: one scene for each chapter.

// The name under `continues` in project.yaml, as a list.
fn list_continued(project) {
    let name = if project.exists && project.parses { project.data.get("continues") };
    if type_of(name) == "string" { [name] } else { [] }
}

fn check_continued(project, indexes) {
    let names = indexes.map(|file| file.path.split("/")[1]);
    let name = project.data.get("continues");
    if type_of(name) == "bool" || (name == () && names.is_empty()) || (name != () && name in names) { return []; }
    let problem = if name == () { "does not say whether the book continues an imported text" } else { `continues "${name}", which is not in sources/` };
    let choices = names.map(|name| `"continues: ${name}" to make it the finished beginning, or `).join("");
    [project.finding(`${project.path} ${problem}`, `write ${choices}"continues: false" to start a new book`)]
}

fn list_chapters(beginning) {
    if beginning.is_empty() || !beginning[0].exists { return []; }
    let name = beginning[0].vars.name;
    beginning[0].data.chapters.map(|chapter| chapter + #{ name: name, scene: `import_${chapter.id}` })
}

fn count_chapters(beginning) {
    list_chapters(beginning).len()
}

fn get_source(chapter) {
    #{ name: chapter.name, id: chapter.id, heading_lines: chapter.get("heading_lines") ?? 1 }
}

// The book has its own copy of each chapter, which holds the author's amendments.
fn check_changed_sources(beginning, texts, records) {
    let by_id = lists::index_by_stem(records);
    let found = [];
    for (chapter, i) in list_chapters(beginning) {
        if chapter.scene !in by_id || !texts[i].exists { continue; }
        let record = by_id[chapter.scene].data;
        let hash = sha256(book::get_chapter_prose(texts[i], get_source(chapter)));
        if hash == record.sha256 || hash == (record.get("source_sha256") ?? hash) { continue; }
        let reopen = lists::format_code(`gatefold reopen scene-development/${chapter.scene}/import --reason WHY`);
        found.push(texts[i].finding("this chapter changed after it was imported, and the book has the earlier text",
            `undo the change, then edit and amend drafts/${chapter.scene}/draft.md; or import it again with ${reopen}, which discards your amendments to it`));
    }
    found
}

// A chapter's cast is whoever it names.
fn build_cards(beginning, texts, identities, last_chapter) {
    let entities = if identities.is_empty() { [] } else { identities[0].data.entities };
    list_chapters(beginning).map(|chapter, i| {
        let source = imports::get_source(chapter);
        let prose = text(book::get_chapter_prose(texts[i], source));
        let present = entities.filter(|entity| !prose.find(entity.mentions).is_empty());
        #{
            id: chapter.scene, chapter: i + 1, words: prose.words, goal: chapter.title, pov: "", flashback: false, by: "import", source: source, last_chapter: last_chapter,
            cast: present.filter(|entity| entity.kind == "person").map(|entity| entity.id),
            assets: present.filter(|entity| entity.kind != "person").map(|entity| entity.id),
        }
    })
}
