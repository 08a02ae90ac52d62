// Entries whose names contradict each other.

fn check_unique(entries) {
    let last = entries.by_group(1);
    if last.len() == entries.len() { return []; }
    entries.filter(|entry| last[entry.groups[1]].line != entry.line).map(|entry| requirement::create_error(
        entry,
        `is also on line ${last[entry.groups[1]].line}`,
        "keep one of the two entries, or give one another name",
    ))
}

fn check_renames(plan) {
    let exact = |name| name;
    let loose = |name| name.to_lower().replace_regex(#"\s+"#, " ");
    check_unique(plan.from) + check_unique(plan.to)
        + report_shared_names(plan.modified, plan.from, exact, "is modified under its old name", "use the new name under MODIFIED")
        + report_shared_names(plan.added, plan.to, exact, "is both added and the new name of another", "give one of them another name")
        + report_shared_names(plan.removed, plan.from, loose, "is both removed and renamed", "keep one of the two entries")
}

// A finding for each of `entries` that `others` names too, in the same `spelling`.
fn report_shared_names(entries, others, spelling, predicate, fix) {
    let named = #{};
    for name in others.each_group(1) {
        named[spelling.call(name)] = true;
    }
    entries.filter(|entry| spelling.call(entry.groups[1]) in named).map(|entry| requirement::create_error(entry, predicate, fix))
}
