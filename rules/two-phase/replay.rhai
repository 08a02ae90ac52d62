// Repeats an explorer's read-only calls. It sees only the texts that it is given, so no path can escape them.

fn list_all_reads(sources) {
    sources.filter(|file| file.exists).map(|file| #{ tool: "read", path: file.path })
}

fn count_chars(sources) {
    sources.reduce(|sum, file| sum + file.chars, 0)
}

// The sources at or under a path, however an agent spells it.
fn filter_by_path(sources, path) {
    let expected = path.replace_regex(#"\\"#, "/").replace_regex(#"^\.(/|$)|/$"#, "");
    sources.filter(|file| file.exists && (expected == "" || file.path == expected || file.path.starts_with(expected + "/")))
}

fn search_lines(files, query, limit) {
    let lines = [];
    for file in files {
        for hit in file.find(query) {
            let line = `${file.path}:${hit.line}: ${file.slice_lines(hit.line, hit.last_line).trimmed}`;
            if lines.is_empty() || lines[-1] != line { lines.push(line); }
            if lines.len() > limit {
                lines[-1] = `(only the first ${limit} matches are shown)`;
                return lines.join("\n");
            }
        }
    }
    if lines.is_empty() { "(no match)" } else { lines.join("\n") }
}

// Here, and not in the schema, where these conditions would triple the size of the task.
fn check_arguments(request) {
    let required = switch request.tool { "read" => ["path"], "range" => ["path", "first", "last"], "section" => ["path", "title"], "search" => ["query"], _ => [] };
    let given = request.keys().filter(|key| key !in ["tool", "why"]);
    if required.all(|key| key in given) && given.all(|key| key == "path" || key in required) { return; }
    #{ fault: `${request.tool} does not take (${given.join(", ")})`, fix: `give it ${if required.is_empty() { "at most a path" } else { required.join(", ") }}` }
}

// Returns #{ text }, or #{ fault, fix }.
fn perform_call(request, sources, settings) {
    let invalid = check_arguments(request);
    if invalid != () { return invalid; }
    let path = request.get("path") ?? "";
    let files = filter_by_path(sources, path);
    if files.is_empty() {
        let known = filter_by_path(sources, "").extract(0, 30).map(|file| file.path).join(", ");
        return #{ fault: `"${path}" is not a declared source`, fix: `use a path such as: ${known}` };
    }
    if request.tool == "list" { return #{ text: files.map(|file| file.path).join("\n") }; }
    if request.tool == "search" { return #{ text: search_lines(files, request.query, settings.search_hits) }; }

    let file = files[0];
    if !path.ends_with(file.name) {
        return #{ fault: `"${path}" is a directory`, fix: `name a file, such as ${file.path}` };
    }
    if request.tool == "read" { return #{ text: file.text }; }
    if request.tool == "section" {
        let section = file.section(request.title);
        if section.exists { return #{ text: section.text }; }
        let titles = file.sections.map(|part| part.title).join(", ");
        return #{ fault: `${file.path} has no section "${request.title}"`, fix: `read the file, or name one of its sections: ${titles}` };
    }
    let count = file.lines.len();
    // JSON's whole numbers include 3.0.
    let first = min(request.first, count + 1).to_int();
    let last = max(min(request.last, count), 0).to_int();
    if first < 1 || first > last {
        return #{ fault: `${file.path} has no lines ${request.first} to ${request.last}`, fix: `give a range within 1 to ${count}` };
    }
    #{ text: file.slice_lines(first, last).text }
}

fn check_manifest(manifest, sources, settings) {
    let found = [];
    let chars = 0;
    for (request, i) in manifest.data.calls {
        let result = perform_call(request, sources, settings);
        if "fault" in result {
            found.push(manifest.at(`calls.${i}`).finding(`call ${i + 1}: ${result.fault}`, result.fix));
        } else {
            chars += result.text.len();
        }
    }
    if chars > settings.material_chars {
        found.push(manifest.finding(`the calls yield ${chars} characters and the limit is ${settings.material_chars}`,
            "ask for sections or ranges in place of whole files"));
    }
    found
}

// A fence that the text cannot close, so that a source cannot pose as the contract.
fn wrap_in_fence(content) {
    let fence = "````";
    while content.contains(fence) { fence += "`"; }
    `${fence}${"\n"}${content.trimmed}${"\n"}${fence}`
}

fn render_material(calls, sources, settings) {
    let pieces = ["# Material"];
    for (request, i) in calls {
        let arguments = ["path", "first", "last", "title", "query"].filter(|key| key in request)
            .map(|key| ` ${key}=${to_json(request[key]).trimmed}`).join("");
        pieces.push(`## ${i + 1}. ${request.tool}${arguments}`);
        pieces.push(wrap_in_fence(perform_call(request, sources, settings).text));
    }
    pieces.join("\n\n") + "\n"
}
