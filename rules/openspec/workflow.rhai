// The workflow that a change's metadata names: OpenSpec's own, or one in openspec/schemas/.

fn check_workflow(named, files) {
    let file = files.find(|file| file.exists);
    if file != () {
        check_steps(file)
    } else if named.data == "spec-driven" {
        []
    } else {
        [named.finding(
            `there is no workflow ${requirement::quote_code(named.data)}`,
            "name `spec-driven`, or a directory of openspec/schemas/ that has a schema.yaml",
        )]
    }
}

// Sorts the steps topologically. Those that remain are duplicates, or depend on one that is never reached.
fn check_steps(file) {
    let data = file.data;
    if data == () { return [file.finding("the workflow is empty", "give it a `name`, a `version` and its `artifacts`")]; }
    let left = data.artifacts;
    let taken = #{};
    loop {
        let free = left.index_of(|step| step.id !in taken && (step.get("requires") ?? []).all(|id| id in taken));
        if free < 0 { break; }
        taken[left.remove(free).id] = true;
    }
    let expected = if "apply" in data { data.apply.requires } else { [] };
    (left.map(|step| step.id) + expected.filter(|id| id !in taken)).map(|id| file.finding(
        `workflow artifact ${requirement::quote_code(id)} can never be made`,
        "give each artifact its own id, require only ids that exist, and require none in a circle",
    ))
}

// The directory of openspec/schemas/ that the change, or else the project, names. A preset's workflow is outside the project.
fn list_ids(metadata, config, config_yml) {
    let file = if has_key(metadata, "schema") { metadata } else if config.exists { config } else { config_yml };
    if has_key(file, "schema") && !has_key(metadata, "preset") { to_ids(file.at("schema").data) } else { [] }
}

fn has_key(file, key) {
    file.exists && file.parses && file.at(key).exists
}

// Returns no id for a value that is not a directory's name.
fn to_ids(value) {
    if type_of(value) == "string" && value.is_match(#"^\w[\w .-]*$"#) { [value] } else { [] }
}
