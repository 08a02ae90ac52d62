// One feature's part of the report `traceability`.

fn escape_cell(value) {
    `${value}`.replace_regex(#"\s+"#, " ").replace_regex(#"[\\|<]"#, #"\$0"#).trimmed
}

fn format_table(header, rows) {
    if rows.is_empty() { return ""; }
    let format_row = |cells| "| " + cells.map(|cell| escape_cell(cell)).join(" | ") + " |\n";
    format_row.call(header) + "|" + header.map(|title| "---|").join("") + "\n" + rows.map(format_row).join("") + "\n"
}

// Returns the first phase that is not finished, with its state, or `finished`.
fn format_state(phases, ids, finished) {
    let open = ids.find(|id| phases[id].state !in ["done", "skipped"]);
    if open == () { finished } else { `${open}: ${phases[open].state}` }
}

fn describe_task(child) {
    let phases = child.phases;
    let is_adopted = phases.review.state == "skipped";
    let state = format_state(phases, ["baseline", "tests", "implement", "review"], if is_adopted { "baseline" } else { "done" });
    let evidence = [];
    if state == "baseline" { evidence.push(`adopted by ${phases.baseline.worker}`); }
    for id in ["tests", "implement", "review"].filter(|id| phases[id].state == "done") {
        let phase = phases[id];
        let notes = phase.waived.map(|code| `${code} waived`);
        if !phase.commands.is_empty() { notes.insert(0, if id == "tests" { "run" } else { "tests passed" }); }
        if id == "review" { notes.insert(0, `round ${phase.round}`); }
        evidence.push(`${id} by ${phase.worker}` + if notes.is_empty() { "" } else { ` (${notes.join(", ")})` });
    }
    let files = (phases.tests.files + phases.implement.files).filter(|path| !path.is_match("^specs/[^/]+/evidence/"));
    child.listing + #{ state: state, is_finished: state in ["baseline", "done"], files: files, evidence: evidence }
}

// `key` is the list in each task that may have an item's id.
fn list_coverage_rows(items, tasks, key, prefix) {
    let citing = #{};
    for item in items { citing[item.id] = #{ ids: "", count: 0, finished_count: 0 }; }
    for task in tasks {
        for id in task[key] {
            if id !in citing { continue; }
            let own = citing[id];
            citing[id] = #{ ids: own.ids + ", " + task.id, count: own.count + 1, finished_count: own.finished_count + if task.is_finished { 1 } else { 0 } };
        }
    }
    items.map(|item| {
        let own = citing[item.id];
        [prefix + item.id, item.text, own.ids.sub_string(2), if own.count == 0 { "no task" } else { `${own.finished_count} of ${own.count}` }]
    })
}

fn format_feature(feature, spec, phases, children) {
    let tasks = children.map(|child| describe_task(child));
    let ids = ["specify", "approve-spec", "plan", "approve-plan", "tasks", "baseline", "test", "accept"];
    let state = format_state(phases, ids, if phases.accept.state == "done" { `accepted by ${phases.accept.worker}` } else { "baseline" });
    let task_rows = tasks.map(|task| {
        [task.id, (task.stories.map(|id| "US" + id) + task.requirements).join(", "), task.state, task.files.join(", "), task.evidence.join("; ")]
    });
    `## ${escape_cell(feature)}` + "\n\n" + `${tasks.filter(|task| task.is_finished).len()} of ${tasks.len()} tasks are finished. State: ${escape_cell(state)}.` + "\n\n"
        + format_table(["Story", "Title", "Tasks", "Finished"], list_coverage_rows(documents::list_stories(spec), tasks, "stories", "US"))
        + format_table(["Requirement", "Text", "Tasks", "Finished"], list_coverage_rows(documents::list_requirements(spec), tasks, "requirements", ""))
        + format_table(["Task", "Cites", "State", "Files", "Evidence"], task_rows)
}
