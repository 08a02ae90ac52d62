// A delta spec on its own: what it adds, modifies, removes and renames.

// The entries of each operation. `from[i]` is renamed `to[i]`; `unpaired` has the other FROM and TO lines.
// Requirements outside the four sections are `misfiled` if the title ends like an operation's, and `ignored` otherwise.
fn parse_delta(file) {
    let plan = #{ added: [], modified: [], removed: [], from: [], to: [], unpaired: [], misfiled: [], ignored: [] };
    let content = markdown::mask_delta(file);
    for section in content.split_at(#"^##[^\S\n]+([^#\n]*[^#\s]|.+?)(?:[ \t]+#+[ \t]*)?$"#) {
        switch section.group(1).trimmed.to_lower() {
            "added requirements" => plan.added += requirement::list_blocks(section),
            "modified requirements" => plan.modified += requirement::list_blocks(section),
            "removed requirements" => plan.removed += requirement::list_blocks(section) + find_mentions(section, "[-*+]"),
            "renamed requirements" => plan = add_renames(plan, section),
            _ => if section.is_match("###") { plan = add_unread(plan, section, content); },
        }
    }
    plan
}

// Adds the requirements of a `section` of `content` that is no operation. Only here do HTML comments hide a heading.
fn add_unread(plan, section, content) {
    let headings = section.search(#"^###(?:[^\S\n]|<!--.*?--!?>)*(?i-u:requirement):[^\S\n]*(.+?)[^\S\n]*(?:[ \t]#+[ \t]*)?$"#);
    let is_misfiled = section.group(1).trimmed.is_match(#"(?i-u)\brequirements?$"#);
    plan[if is_misfiled { "misfiled" } else { "ignored" }] += markdown::filter_uncommented(headings, content);
    plan
}

// The lines that quote a requirement's heading after `lead`.
fn find_mentions(section, lead) {
    section.search(#"^[^\S\n]*"# + lead + #"[^\S\n]*`?###[^\S\n]*Requirement:[^\S\n]*(.+?)(?:[^\S\n]*(?:[ \t]#+[ \t]*)?){2}`?[^\S\n]*$"#)
}

// Pairs each FROM with a TO that comes next.
fn add_renames(plan, section) {
    let lines = find_mentions(section, #"[-*+]?[^\S\n]*(?:FROM|TO):"#);
    let is_from = lines.map(|| this.is_match(#"^[^:]*FROM"#));
    for (line, i) in lines {
        if is_from[i] && is_from.get(i + 1) == false {
            plan.from.push(line);
        } else if !is_from[i] && i > 0 && is_from[i - 1] {
            plan.to.push(line);
        } else {
            plan.unpaired.push(line);
        }
    }
    plan
}

fn check_deltas(files) {
    let all_found = [];
    for file in files {
        if !file.path.is_match(layout::get_path_pattern()) { continue; }
        let found = [];
        let plan = parse_delta(file);
        let written = plan.added + plan.modified;
        let named = written + plan.removed;
        if named.is_empty() && plan.from.is_empty() {
            found.push(report_no_entries(file));
        }
        for entry in requirement::filter_suspect(written) {
            found += requirement::check_statement(entry);
            if !requirement::has_scenario(entry) { found.push(requirement::report_no_scenario(entry, entry.groups[1])); }
        }
        for entry in plan.unpaired {
            found.push(requirement::create_error(entry, "has no partner in its rename", "write each rename as a FROM line and then its TO line"));
        }
        for entry in plan.misfiled {
            found.push(requirement::create_error(
                entry,
                "is under an unknown operation, so archiving would not apply it",
                "title its section `## ADDED Requirements`, or the same with MODIFIED, REMOVED or RENAMED",
            ));
        }
        for entry in plan.ignored {
            found.push(requirement::create_warning(entry, "is in no delta section, so archiving ignores it", "move it into one"));
        }
        found += names::check_unique(named);
        if !plan.from.is_empty() { found += names::check_renames(plan); }
        all_found += found;
    }
    all_found
}

fn has_operations(file) {
    markdown::mask_delta(file).is_match(#"(?m)^##[^\S\n]+(?i:(?:added|modified|removed|renamed) requirements)[^\S\n]*(?:[ \t]#+[ \t]*)?$"#)
}

fn report_no_entries(file) {
    if has_operations(file) {
        file.finding(
            "the delta's sections hold no requirement",
            "add a `### Requirement: <name>` block, or a FROM and a TO line under RENAMED",
        )
    } else {
        file.finding(
            "the delta has no ADDED, MODIFIED, REMOVED or RENAMED section",
            "put its requirements under a heading such as `## ADDED Requirements`",
        )
    }
}
