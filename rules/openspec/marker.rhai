// `skip_specs` in a change's .openspec.yaml: the claim that the change alters no requirement.

fn is_set(metadata) {
    if !metadata.is_match("skip_specs") {
        false
    } else if metadata.parses {
        metadata.at("skip_specs").exists && metadata.at("skip_specs") != "false"
    } else {
        metadata.is_match(#"(?m)^\s*(?:skip_specs|'skip_specs'|"skip_specs")\s*:"#)
    }
}

// The directory of openspec/schemas/ that the claim depends on, if it names one. A `preset` overrides `schema`.
fn list_workflow_ids(metadata) {
    if !metadata.exists || !is_set(metadata) || !metadata.parses || metadata.at("preset").exists { return []; }
    workflow::to_ids(metadata.data.get("schema"))
}

// For `metadata` that sets the claim.
fn check_marker(metadata, workflow, spec_files) {
    if !metadata.parses {
        return [metadata.finding("`skip_specs` is set in a file that is not valid YAML", "mend its syntax")];
    }
    let found = if metadata.at("preset").exists { [] } else { workflow::check_workflow(metadata.at("schema"), workflow) };
    if !spec_files.is_empty() {
        found.push(metadata.at("skip_specs").finding(
            "`skip_specs` is set, yet the change has " + requirement::quote_code(spec_files[0].path),
            "remove `skip_specs`, or every file in the change's specs/",
        ));
    }
    found
}
