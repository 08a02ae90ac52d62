// A spec in openspec/specs/. OpenSpec reads it twice: as a tree of headings at any level,
// and as the `### Requirement:` blocks under `## Requirements`. It must be valid in both.

fn check_purpose(spec) {
    let heading = outline::list_headings_from(spec, "purpose", 1).get(0);
    if heading == () {
        [spec.finding("the spec has no Purpose section", "add `## Purpose` and say what the capability is for")]
    } else if !heading.filled {
        [heading.at.finding("the Purpose section is empty", "say what the capability is for")]
    } else {
        []
    }
}

fn check_requirements(spec) {
    let headings = outline::list_headings_from(spec, "requirements", ());
    if headings.is_empty() {
        return [spec.finding("the spec has no Requirements section", "add `## Requirements` above the requirements")];
    }
    let found = [];
    let branches = outline::list_subtrees(headings);
    if branches.is_empty() {
        found.push(headings[0].at.finding("the Requirements section holds no requirement", "add a `### Requirement: <name>` block"));
    }
    for branch in branches {
        let head = branch[0];
        if !outline::list_subtrees(branch).some(|scenario| scenario[0].filled) {
            found.push(requirement::report_no_scenario(head.at, head.title.replace_regex(#"^(?i:requirement):\s*"#, "")));
        }
        if head.title == "" && head.at.body.is_match(#"\A\s*(?:#{1,6}\s|\z)"#) {
            found.push(head.at.finding("a requirement has neither name nor text", "name it, and say what the system SHALL do"));
        }
    }
    let area = get_requirements_area(spec);
    let listed = requirement::list_blocks(area);
    for entry in requirement::filter_suspect(listed) {
        found += requirement::check_statement(entry);
    }
    if listed.by_group(1).len() < listed.len() {
        // Within a main spec, OpenSpec compares names after it strips closing `#` marks only once.
        found += names::check_unique(area.search(#"^###[^\S\n]*(?i:requirement):[^\S\n]*(.+?)[^\S\n]*(?:[ \t]#+[ \t]*)?$"#));
    }
    found
}

fn check_placement(spec) {
    let text = markdown::mask_code(spec);
    let area = get_requirements_area(spec);
    let unexpected = text.search(#"^###[^\S\n]*(?i:requirement):.+$"#)
        .filter(|hit| area == "" || hit.line < area.line || hit.line > area.last_line)
        .map(|hit| hit.finding("a requirement stands outside `## Requirements`", "move it into that section"));
    let delta_headings = text.search(#"^##[^\S\n]+(?i:added|modified|removed|renamed)[^\S\n]+(?i:requirements)(?:[ \t]+#+)?[^\S\n]*$"#)
        .map(|hit| hit.finding(
            `${requirement::quote_code(hit.trimmed)} belongs in a change, not in a main spec`,
            "list the requirements that hold today under one `## Requirements`",
        ));
    delta_headings + unexpected
}

// From `## Requirements` to the next `##`.
fn get_requirements_area(spec) {
    markdown::mask_code(spec).split_at(#"^##[^\S\n](?:[^\S\n]*((?i:requirements))(?:[ \t]+#+)?[^\S\n]*$)?"#).find(|| this.group(1).exists) ?? text("")
}
