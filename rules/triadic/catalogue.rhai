// The files in `templates/`, checked and indexed once, when the rules load.

let files = #{};
let owners = #{};
for path in rule_files("templates").filter(|path| path.to_lower().ends_with(".toml")) {
    let template = rule_data(path);
    let error = validate_template(template);
    if error != () { throw ```rules/${path}`` ${error}`; }
    if template.name.en in files { throw ```rules/${path}`` has the same name as ``rules/${files[template.name.en]}```; }
    files[template.name.en] = path;
    for name in [template.name.zh, template.name.en] + (template.get("aliases") ?? []) { owners[normalize_name(name)] = template.name.en; }
}

// Each template's file, by its English name.
export const FILES = files;
// That English name, by each name and alias.
export const OWNERS = owners;
export const NAMES = owners.keys();

fn normalize_name(words) {
    fold(words).replace_regex("[-_]", " ")
}

fn validate_template(template) {
    for key in template.keys() {
        if key !in ["name", "aliases", "seo", "length", "tone", "skeleton", "fatigue_words"] { return `has the unknown key ``${key}```; }
    }
    let length = template.get("length");
    let missing_key = if !has_languages(template.get("name"), "string") {
        `name = { zh = "…", en = "…" }`
    } else if type_of(template.get("aliases") ?? []) != "array" {
        `aliases = ["…"]`
    } else if type_of(template.get("seo")) != "bool" {
        "seo = true` or `seo = false"
    } else if type_of(length) != "array" || length.len() != 2 || length.some(|end| type_of(end) != "i64") {
        "length = [least, most]"
    } else if type_of(template.get("skeleton")) != "array" && !has_languages(template.get("skeleton"), "array") {
        "skeleton = [\"first part\", …]` or `skeleton = { zh = […], en = […] }"
    } else if !has_languages(template.get("fatigue_words"), "array") {
        "fatigue_words = { zh = […], en = […] }"
    };
    if missing_key != () { `needs ``${missing_key}``` }
}

fn has_languages(table, kind) {
    type_of(table) == "map" && type_of(table.get("zh")) == kind && type_of(table.get("en")) == kind
}
