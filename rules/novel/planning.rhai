// Checks that the architecture, budget, events and obligations agree.

fn check_architecture(file) {
    let data = file.data;
    let found = lists::check_unique(file, "assets", "id");
    let people = data.assets.filter(|asset| asset.kind == "person").map(|asset| asset.id);
    if data.protagonist !in people {
        found.push(file.at("protagonist").finding(`"${data.protagonist}" is not a person in assets`, `add them, or use one of: ${people.join(", ")}`));
    }
    found
}

fn list_chapters(budget) {
    let all = [];
    for volume in budget.data.volumes {
        for chapter in volume.chapters { all.push(chapter + #{ volume: volume.get("title") }); }
    }
    all
}

// `budget` may not match its schema.
fn list_word_counts(budget) {
    if budget.exists && budget.parses { text(to_json(budget.data)).search(#""words": \d+"#).map(|hit| hit.text) } else { [] }
}

fn sum_words(items) {
    lists::sum_numbers(items.map(|item| item.words))
}

// `alternative` says how to raise or lower what is expected instead.
fn check_sum(subject, sum, expected, alternative) {
    if sum == expected { return; }
    [`${subject} sum to ${sum} words, not ${expected}`, `${if sum < expected { "add" } else { "take away" }} ${abs(expected - sum)}; or set ${alternative} to ${sum}`]
}

// It runs only at submission, so an author edits a chapter's words alone. A later submission may keep those words.
fn check_budget_sums(file, earlier, phase, words) {
    if phase.event != () && list_word_counts(earlier) == list_word_counts(file) { return []; }
    let found = lists::check_items(file, "volumes", |volume|
        planning::check_sum("this volume's chapters", planning::sum_words(volume.chapters), volume.words, "the volume's words"));
    let error = check_sum("the volumes", sum_words(file.data.volumes), words, "words in project.yaml");
    if error != () { found.push(file.finding(error[0], error[1])); }
    found
}

fn check_budget_drift(file, length, settings) {
    let words = sum_words(list_chapters(file));
    if words * 100 >= length.data * settings.book_min_percent && words * 100 <= length.data * settings.book_max_percent { return []; }
    let replan = lists::format_code("gatefold reopen longform-planning/budget --reason WHY");
    [length.finding(`the chapters in ${file.path} sum to ${words} words, and ${length.path} asks for ${length.data}`,
        `the book follows the chapters: set words to ${words}, or have them planned again with ${replan}`)]
}

fn check_chapter_order(file, beginning) {
    let first = imports::count_chapters(beginning) + 1;
    for (chapter, i) in list_chapters(file) {
        if chapter.chapter != first + i { return [file.finding(`chapter ${chapter.chapter} stands where ${first + i} should`, `count from ${first} through all volumes`)]; }
    }
    []
}

// Every item under `key` is in a chapter of the budget, and every chapter has one.
fn check_coverage(file, key, budget) {
    let numbers = list_chapters(budget).map(|chapter| chapter.chapter);
    let found = lists::check_items(file, key, |item| if item.chapter > numbers[-1] { [`the budget has no chapter ${item.chapter}`, `use ${numbers[0]} to ${numbers[-1]}, or add it to ${budget.path}`] });
    let covered = lists::index_by(file.data[key], "chapter");
    for chapter in numbers {
        if `${chapter}` !in covered { found.push(file.finding(`chapter ${chapter} has nothing in "${key}"`, "add at least one entry for it")); }
    }
    found
}

fn check_events(file, budget) {
    let found = lists::check_unique(file, "events", "id") + check_coverage(file, "events", budget);
    let earlier = #{};
    for (event, i) in file.data.events {
        for cause in event.get("causes") ?? [] {
            if cause !in earlier { found.push(file.at(`events.${i}`).finding(`the cause "${cause}" is no earlier event`, "list it first, or correct the id")); }
        }
        earlier[event.id] = true;
    }
    found
}

fn check_obligations(file, budget) {
    lists::check_unique(file, "chapters", "chapter") + check_coverage(file, "chapters", budget)
}
