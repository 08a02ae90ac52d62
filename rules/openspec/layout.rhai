// The paths of a change's deltas. Archiving reads `specs/<capability>/spec.md` and nothing else.

fn get_path_pattern() {
    #"^openspec/changes/[^/]+/specs/(.+)/spec\.md$"#
}

// `desk/loans`, for a file with a valid path.
fn get_capability(file) {
    file.path.captures(get_path_pattern())[1]
}

fn check_layout(deltas, attachments) {
    let others = deltas.filter(|| !this.path.is_match(get_path_pattern()));
    if others.is_empty() && attachments.is_empty() { return []; }
    let fix = "put the requirements in `specs/<capability>/spec.md` of this change, and in no other file";
    let found = (others + attachments.filter(|| this.name.to_lower().ends_with(".md")))
        .filter(|| this.name == "spec.md" || delta::has_operations(this))
        .map(|file| file.finding("archiving would ignore this delta", fix));
    if found.is_empty() && !others.is_empty() && others.len() == deltas.len() {
        found.push(others[0].finding("the change has notes but no delta", fix));
    }
    found
}
