// A delta against the main spec that archiving will merge it into.

// The deltas that may name a requirement which exists already.
fn filter_editing_deltas(deltas) {
    deltas.filter(|| this.is_match(#"(?i-u)(?:modified|removed|renamed) requirements"#) && this.path.is_match(layout::get_path_pattern()))
}

fn list_capabilities(deltas) {
    filter_editing_deltas(deltas).map(|| layout::get_capability(this))
}

// `targets` has the main spec of each of the `capabilities`, in that order.
fn check_merge(deltas, targets) {
    if targets.is_empty() { return []; }
    let found = [];
    for (file, i) in filter_editing_deltas(deltas) {
        found += find_mismatches(delta::parse_delta(file), targets[i]);
    }
    found
}

fn find_mismatches(plan, spec) {
    let current = requirement::split_area(main_spec::get_requirements_area(spec)).by_group(1);
    let old_names = #{};
    let found = [];
    for (entry, i) in plan.to {
        let old = plan.from[i].groups[1];
        if old !in current && old !in old_names && entry.groups[1] !in current {
            found.push(report_unknown(plan.from[i], spec));
        }
        old_names[entry.groups[1]] = old;
    }
    for entry in plan.modified {
        // Renames apply first, and can chain. The step limit ends a cycle.
        let name = entry.groups[1];
        for step in 0..old_names.len() {
            if name in current || name !in old_names { break; }
            name = old_names[name];
        }
        found += if name in current { check_dropped_scenarios(entry, current[name], spec) } else { [report_unknown(entry, spec)] };
    }
    for entry in plan.removed {
        if entry.groups[1] !in current { found.push(report_unknown(entry, spec)); }
    }
    found
}

fn check_dropped_scenarios(entry, current, spec) {
    let kept = requirement::list_scenario_names(entry);
    let dropped = [];
    for name in requirement::list_scenario_names(current) {
        // One kept scenario matches one current scenario, even where two share a name.
        let i = kept.index_of(|| this == name);
        if i < 0 { dropped.push(requirement::quote_code(name)); } else { kept.remove(i); }
    }
    if dropped.is_empty() { return []; }
    [requirement::create_error(
        entry,
        `drops ${if dropped.len() == 1 { "the scenario" } else { "the scenarios" }} ${dropped.join(", ")}`,
        `a modified requirement replaces the whole block: copy what is missing from ${spec.path}:${current.line}`,
    )]
}

// Only a warning, since a change that is archived first may add it.
fn report_unknown(entry, spec) {
    requirement::create_warning(entry, `is not in ${spec.path}`, "spell it as the main spec does, or list a new requirement under ADDED")
}
