// The report on how far the book is.

fn render_chapters(chapters, texts) {
    let rows = ["| Chapter | Scenes written | Words | Budget |", "|---|---|---|---|"];
    let totals = [0, 0, 0, 0];
    for chapter in chapters {
        let counts = [];
        for id in chapter.scenes { if id in texts { counts.push(texts[id].words); } }
        let words = lists::sum_numbers(counts);
        let is_imported = chapter.words == 0;
        rows.push(`| ${book::format_chapter_title(chapter)} | ${counts.len()} of ${chapter.scenes.len()} | ${words} | ${if is_imported { "imported" } else { chapter.words }} |`);
        for (count, i) in [counts.len(), chapter.scenes.len(), words, if is_imported { words } else { chapter.words }] { totals[i] += count; }
    }
    rows.push(`| **The book** | ${totals[0]} of ${totals[1]} | ${totals[2]} | ${totals[3]} |`);
    rows.join("\n") + "\n\n"
}

fn list_left_out(ids, prose, beginning) {
    let planned = lists::index_by(ids.map(|id| #{ id: id }), "id");
    let lines = [];
    for file in prose { if file.stem !in planned { lines.push(`${lists::format_code(file.path)}: ${file.words} words, cut from the plan`); } }
    for index in beginning.filter(|file| file.exists) {
        for part in index.data.left_out.filter(|part| "path" in part) { lines.push(`${lists::format_code(part.path)}: ${part.words} words, in no imported chapter`); }
    }
    lines
}

fn list_changes(next_scene) {
    let lines = [
        "Fix a typo: edit `drafts/SCENE/draft.md`, then `gatefold amend --minor drafts/SCENE/draft.md`. Without `--minor`, the scene's facts are recorded again.",
        "Have a scene rewritten: `gatefold reopen scene-development/SCENE/generate --reason DIRECTION`.",
        "Insert, move or cut a scene: edit `plot/scenes.yaml`, and keep each scene's id. `gatefold amend plot/scenes.yaml`, with every other file that you edited, spares the plan's review.",
        "Write a scene yourself: give it `by: author` there. `joins: true` merges it with the one before.",
        "Rename someone: `gatefold replace OLD NEW`.",
        "Let a chapter run unattended: in `gatefold.toml`, add a `[[proxy]]` with `task = \"scene-development/choose\"` and `recommended = true`. `gatefold cards` then shows the chapter's approvals together.",
        "Read it: `gatefold report manuscript`.",
    ];
    if next_scene == () { lines } else { [`Direct the next scene: write ${lists::format_code(`directions/${next_scene}.md`)}.`] + lines }
}

fn render(project, planned, contents, records, prose, beginning, tasks) {
    let waiting = tasks.map(|task| `${lists::format_code(task.id)}: ${book::format_inline(task.get("question") ?? task.title ?? "your task").sub_string(0, 200)}`);
    if planned.exists && planned.parses {
        waiting += inventory::check_replanned(planned, records).map(|finding| `${finding.message}: ${finding.fix}`);
    }
    let page = packet::format_bullets("Waiting for you", if waiting.is_empty() { ["Nothing."] } else { waiting });
    if !contents.exists { return "No scene is planned yet.\n\n" + page; }
    let entry = contents.data.book;
    let texts = lists::index_by_stem(prose);
    let threads = canon::replay_records(canon::load_records(entry.scenes, records), []).continuity.values();
    render_chapters(entry.chapters, texts) + page
        + packet::format_bullets("Open threads", threads.map(|change| book::format_inline(canon::describe_change(change)) + `, from ${lists::format_code(change.scene)}`))
        + packet::format_bullets("Not in the book", list_left_out(entry.scenes, prose, beginning))
        + packet::format_bullets("To change the book", list_changes(entry.scenes.find(|id| id !in texts)))
}
