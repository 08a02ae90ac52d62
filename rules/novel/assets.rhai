// What a person, place, organisation or world rule must satisfy to become formal.

// Those that the plan calls for, then any other candidate.
fn list_subjects(architecture, candidates) {
    let planned = if architecture.exists { architecture.data.assets.map(|asset| asset.id) } else { [] };
    let ids = [];
    for id in planned + candidates.map(|file| file.stem) {
        if id !in ids { ids.push(id); }
    }
    ids
}

fn check_evidence(sheet, files) {
    lists::check_items(sheet, "evidence", |evidence| {
        let file = files.find(|file| file.path == evidence.file && file.is_text);
        if file == () { return [`"${evidence.file}" is not a source`, `cite ${files[0].path}, ${files[1].path} or a UTF-8 file in sources/, such as an imported chapter`]; }
        let lines = quotes::find_quote(file, evidence.quote).map(|hit| hit.line);
        if lines.is_empty() { return quotes::check_quote([file], evidence.quote); }
        if "line" in evidence && evidence.line !in lines { [`the quote does not start on line ${evidence.line}`, `cite line ${lines[0]}`] }
    })
}

fn list_names(data) {
    [data.name] + (data.get("aliases") ?? [])
}

fn check_duplicates(sheet, formal) {
    let own_names = list_names(sheet.data).map(|name| fold(name));
    let found = [];
    for other in formal.filter(|file| file.stem != sheet.stem) {
        for name in list_names(other.data).filter(|name| fold(name) in own_names) {
            found.push(sheet.finding(`"${name}" already names ${other.path}`, "use another name or alias; if the two are one, keep only that asset"));
        }
    }
    found
}

fn check_against_plan(sheet, architecture, contents) {
    let data = sheet.data;
    let found = [];
    let planned = architecture.data.assets.find(|asset| asset.id == sheet.stem);
    if planned != () && planned.kind != data.kind {
        found.push(sheet.at("kind").finding(`the plan has "${sheet.stem}" as a ${planned.kind}`, `set kind to ${planned.kind}`));
    }
    let last = contents.data.book.chapters.len();
    if type_of(data.scope) == "array" && data.scope.some(|chapter| chapter > last) {
        found.push(sheet.at("scope").finding(`the book has only ${last} chapter(s)`, `list chapters from 1 to ${last}, or write "book"`));
    }
    found
}
