// spec.md and plan.md, and what the tasks cite of the spec.

fn list_stories(spec) {
    let stories = [];
    for section in spec.sections {
        let groups = section.title.captures(#"(?i)^\W*User\s+Story\s*0*(\d+)"#);
        if !groups.is_empty() { stories.push(#{ id: groups[1], text: section.title, part: section }); }
    }
    stories
}

fn list_requirements(spec) {
    let requirements = [];
    let seen = #{};
    for hit in spec.without_code.without_comments.search(#"^[\pZ\t>|#*_`\[+-]*(?:\d+[.)][\pZ\t]+[*_`\[]*)?(N?FR-\d+(?:[a-z]|\.\d+)?)[*_`\]:：|\pZ\t]*(.*)"#) {
        let id = hit.groups[1];
        if id in seen { continue; }
        seen[id] = true;
        requirements.push(#{ id: id, text: hit.group(2).source.replace_regex(#"\|\s*$"#, ""), part: hit });
    }
    requirements
}

fn check_sections(file, titles) {
    titles.filter(|title| file.section(title).is_blank).map(|title| file.finding(`the section "${title}" is missing or empty`, `write it under "## ${title}"`))
}

fn check_spec(spec) {
    let findings = check_sections(spec, ["User Scenarios & Testing", "Requirements", "Success Criteria"]);
    if list_stories(spec).is_empty() {
        findings.push(spec.finding("there is no user story", "write each under `### User Story 1 - Title (Priority: P1)`"));
    }
    if list_requirements(spec).is_empty() {
        findings.push(spec.finding("there is no requirement", "list each as `- **FR-001**: what the system must do`"));
    }
    findings
}

fn check_plan(plan) {
    check_sections(plan, ["Summary", "Technical Context", "Constitution Check", "Project Structure"])
}

// A marker with no question is a mention, as in "no [NEEDS CLARIFICATION] is left", unless it is a field's whole value.
fn check_clarified(file) {
    let markers = file.without_code.without_comments.search(#"\[NEEDS CLARIFICATION\s*[:：][^\]\n]*\]?|[:：]\**[ \t]*\[?NEEDS CLARIFICATION\]?[ \t]*$"#);
    markers.map(|marker| marker.finding("a question is still open", "put the answer in its place"))
}

fn check_stories(spec, tasks) {
    check_coverage(list_stories(spec), tasks, |entry| citations::list_stories(entry), "US")
}

// Most lists cite no requirement at all, which is one finding.
fn check_requirements(spec, tasks) {
    let requirements = list_requirements(spec);
    if !requirements.is_empty() && citations::list_requirements(tasks).is_empty() {
        return [tasks.finding("no task cites a requirement, so a change to one reopens no task", "add ids such as FR-001 to the tasks")];
    }
    check_coverage(requirements, tasks, |entry| citations::list_requirements(entry), "")
}

fn check_coverage(defined, tasks, list_cited, prefix) {
    let is_cited = #{};
    for item in defined { is_cited[item.id] = false; }
    let findings = [];
    for box in task_list::list_boxes(tasks) {
        for id in list_cited.call(tasks.item(task_list::get_id(box))) {
            if id in is_cited {
                is_cited[id] = true;
            } else {
                findings.push(box.finding(`spec.md has no ${prefix}${id}`, "cite one that it has, or remove the task"));
            }
        }
    }
    findings + defined.filter(|item| !is_cited[item.id]).map(|item| item.part.finding(
        `no task cites ${prefix}${item.id}`,
        `add a task for it to tasks.md, with [${prefix}${item.id}] in its text`,
    ))
}
