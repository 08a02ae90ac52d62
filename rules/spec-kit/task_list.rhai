// The tasks in tasks.md, and their order.

// Returns "" if the box is no task.
fn get_id(box) {
    box.captures(#"^[*_`\[]*(T(?:ASK)?-?\d[0-9A-Za-z]*(?:[._-][0-9A-Za-z]+)*)"#).get(1) ?? ""
}

fn list_boxes(tasks) {
    tasks.boxes.filter(|box| get_id(box) != "")
}

// Returns each task once. Those with the same `group` may run side by side: they are neighbours under one heading, and marked `[P]`.
fn parse_tasks(tasks) {
    let headings = tasks.sections.map(|section| [section.line, section.level]);
    let parsed = [];
    let seen = #{};
    let group = 0;
    let stage = 0;
    let heading_index = 0;
    let is_group_open = false;
    for box in tasks.boxes {
        let id = get_id(box);
        if id == "" || id.to_lower() in seen { continue; }
        seen[id.to_lower()] = true;
        while heading_index < headings.len() && headings[heading_index][0] < box.line {
            if headings[heading_index][1] <= 2 { stage += 1; }
            is_group_open = false;
            heading_index += 1;
        }
        let is_parallel = box.is_match(#"\[P\]"#);
        if !(is_parallel && is_group_open) { group += 1; }
        is_group_open = is_parallel;
        parsed.push(#{ id: id, box: box, group: group, stage: stage });
    }
    parsed
}

// Returns the subjects of the route `task`. Its scripts see each as `listing`.
fn list_tasks(tasks, settings) {
    let parsed = parse_tasks(tasks);
    let groups = index_groups(parsed);
    let listed = [];
    let awaited = [];
    let members = [];
    for task in parsed {
        if !members.is_empty() && members[0].group != task.group {
            // A ticked task waits for nothing, so it cannot stand for the open ones before it.
            let open = if members.all(|member| member.box.checked) { awaited.filter(|other| !other.box.checked) } else { [] };
            awaited = open + members;
            members = [];
        }
        members.push(task);
        let entry = tasks.item(task.id);
        let stated = citations::list_prerequisites(entry).filter(|id| id != task.id && (groups.get(id) ?? task.group + 1) <= task.group);
        let stories = citations::list_stories(entry);
        let requirements = citations::list_requirements(entry);
        let paths = scope::list_named_paths(entry, settings);
        let is_tests_only = !paths.is_empty() && paths.all(|path| path.is_match(settings.test_files)) && is_about_tests(entry);
        let is_untested = !paths.is_empty() && paths.all(|path| path.is_match(settings.untested_files));
        listed.push(#{
            id: task.id,
            stage: task.stage,
            dependencies: citations::remove_duplicates(awaited.map(|other| other.id) + stated),
            stories: stories,
            requirements: requirements,
            sections: stories.map(|number| `User Story ${number}`) + requirements,
            is_tests_only: is_tests_only,
            needs_tests: is_tests_only || (settings.test_first && !is_untested),
            implementers: [],
        });
    }
    add_implementers(listed)
}

fn index_groups(parsed) {
    let groups = #{};
    for task in parsed { groups[task.id] = task.group; }
    groups
}

fn is_about_tests(entry) {
    let words = entry.replace_regex(#"\S*[/_]\S*"#, "");
    words.is_match(#"(?i)\btests?\b|测试|測試|テスト"#) && !words.is_match(#"(?i)\bimplement\b|\bwith tests\b"#)
}

// The tests that a task only writes may fail until the end of the next `##` section that has other work.
fn add_implementers(listed) {
    let ids = [];
    let stage = -1;
    for index in range(listed.len() - 1, -1, -1) {
        if listed[index].is_tests_only {
            listed[index].implementers = ids;
        } else {
            if listed[index].stage != stage { ids = []; }
            stage = listed[index].stage;
            ids.push(listed[index].id);
        }
    }
    listed
}

// An open box beside tasks is work that would be left out. Any other may be a checklist, so it only warns.
fn check_other_boxes(tasks) {
    let legend = #{};
    for hit in tasks.search(#"^[ \t]*[-*+] \[P\]"#) { legend[`${hit.line}`] = true; }
    let starts = tasks.sections.map(|section| section.line);
    let groups = [[]];
    for box in tasks.boxes {
        while groups.len() <= starts.len() && starts[groups.len() - 1] < box.line { groups.push([]); }
        if `${box.line}` !in legend { groups[-1].push(box); }
    }
    let findings = [];
    for boxes in groups {
        let has_task = boxes.some(|box| get_id(box) != "");
        for box in boxes.filter(|box| get_id(box) == "" && !(has_task && box.depth > 0)) {
            let finding = box.finding("this box is no task, because it does not start with an id", "start it with an id such as T001, or remove the box");
            let is_work = has_task || box.is_match(#"\[(P|US\d+)\]"#);
            findings.push(if is_work && !box.checked { finding } else { finding + #{ severity: "warning" } });
        }
    }
    findings
}

// For a feature whose tasks are all finished.
fn check_ticked(tasks, feature) {
    list_boxes(tasks).filter(|box| !box.checked).map(|box| box.finding(
        `${get_id(box)} is finished, but its box was cleared`,
        "tick it; or have it done again with `gatefold reopen task/" + feature + "/" + get_id(box) + "/implement`",
    ))
}

fn check_ids(tasks) {
    let findings = [];
    let lines = #{};
    for box in list_boxes(tasks) {
        let id = get_id(box);
        if id.to_lower() in lines {
            findings.push(box.finding(`${id} is also the id of the task on line ${lines[id.to_lower()]}`, "give it an id of its own"));
        } else {
            lines[id.to_lower()] = box.line;
        }
    }
    if lines.is_empty() { findings.push(tasks.finding("there is no task", "list each as `- [ ] T001 what to do, in which file`")); }
    findings
}

fn check_dependencies(tasks) {
    let parsed = parse_tasks(tasks);
    let groups = index_groups(parsed);
    let findings = [];
    for task in parsed {
        for id in citations::list_prerequisites(tasks.item(task.id)) {
            if id !in groups {
                findings.push(task.box.finding(`${task.id} depends on ${id}, which is not in the list`, "correct the id"));
            } else if groups[id] > task.group {
                findings.push(task.box.finding(`${task.id} depends on ${id}, which comes after it`, `move it below ${id}`));
            }
        }
    }
    findings
}
