// `preset` in a change's .openspec.yaml: a workflow from a collection that the project's configuration links.

fn check_preset(metadata, config, config_yml) {
    if !metadata.parses {
        if !metadata.is_match(#"(?m)^\s*(?:preset|'preset'|"preset")\s*:"#) { return []; }
        return [metadata.finding("`preset` is set in a file that is not valid YAML", "correct its syntax")];
    }
    let preset = metadata.at("preset");
    if !preset.exists { return []; }
    let linked = list_linked_presets(if config.exists { config } else { config_yml });
    if type_of(preset.data) == "string" && preset.data in linked { return []; }
    [preset.finding(
        `the preset ${preset} is not linked`,
        "name a preset that a `use` list under `presets` in openspec/config.yaml contains, or remove `preset`",
    )]
}

fn list_linked_presets(config) {
    if !config.exists || !config.parses { return []; }
    let names = [];
    for link in get_array(config.data, "presets") {
        names += get_array(link, "use");
    }
    names.filter(|| type_of(this) == "string")
}

// `data[key]`, or `[]` if `data` is not a map or the value is not an array.
fn get_array(data, key) {
    if type_of(data) == "map" && type_of(data.get(key)) == "array" { data[key] } else { [] }
}
