// The check boxes of tasks.md, or of the files that the workflow's `apply.tracks` names.

// Returns `apply.tracks`, or `()` if the tasks are in tasks.md.
fn find_tracked(workflows) {
    if workflows.is_empty() || !workflow::has_key(workflows[0], "apply.tracks") { return; }
    let tracked = workflows[0].at("apply.tracks").data;
    if type_of(tracked) != "string" { return; }
    tracked = tracked.replace_regex(#"^(\./)+"#, "");
    if tracked != "tasks.md" { tracked }
}

// Returns the files that hold the tasks. `apply.tracks` may be a glob.
fn select(tasks, documents, workflows, name) {
    let tracked = find_tracked(workflows);
    if tracked == () { return [tasks]; }
    let pattern = tracked.replace_regex(#"[.+^$()|\[\]{}\\]"#, #"\$0"#).replace_regex(#"\?"#, "[^/]").replace_regex(#"\*\*/?"#, "\x00");
    let pattern = "^" + pattern.replace_regex(#"\*"#, "[^/]*").replace_regex(#"\x00$"#, ".*").replace_regex(#"\x00"#, "(.*/)?") + "$";
    (documents + [tasks]).filter(|file| file.exists && file.path.sub_string(`openspec/changes/${name}/`.len()).is_match(pattern))
}

fn count_boxes(files) {
    files.reduce(|count, file| count + file.boxes.len(), 0)
}

fn check_has_boxes(files) {
    if count_boxes(files) > 0 { return []; }
    let fix = "list the work as `- [ ] 1.1 <task>` lines";
    [if files.is_empty() { #{ message: "no file matches the workflow's `apply.tracks`", fix: fix } } else { files[0].finding("there is no check box", fix) }]
}

fn check_all_ticked(files) {
    let open = files.reduce(|boxes, file| boxes + file.unticked, []);
    if open.is_empty() { return check_has_boxes(files); }
    let count = count_boxes(files);
    [open[0].finding(`${count - open.len()} of ${count} tasks are ticked`, "do each open task, then change its box to `[x]`")]
}
