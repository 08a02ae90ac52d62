//! The files that a rule set begins with: a small route with its test, and schemas for editors.

use super::packs::get_json_schema;
use crate::vfs::Bytes;

/// Where a rule set keeps the JSON Schemas that its files name in `#:schema` lines.
const EDITOR_DIRECTORY: &str = ".schemas";
const EDITOR_SCHEMAS: [&str; 4] = ["config", "route", "overlay", "scenario"];

const ROUTE: &str = r#"#:schema ../.schemas/route.json
# Every file that matches is a subject: <<directory>>/tides/brief.md makes `tides`.
each = "<<directory>>/{name}/brief.md"

[start]

[settings]
min_words = 20

[artifacts]
brief = { path = "<<directory>>/{name}/brief.md", template = "Say here what {{ name }} is to be about.\n" }
draft = { path = "<<directory>>/{name}/draft.md", editable = true }

[[phase]]
id = "draft"
prompt = "Write what the brief asks for."
reads = ["brief"]
writes = ["draft"]

[[phase.gate]]
code = "TOO_SHORT"
check = "draft.words >= settings.min_words"
message = "the draft has {{ draft.words }} words and needs {{ settings.min_words }}"
fix = "say more"
"#;

const TEST: &str = r#"#:schema ../.schemas/scenario.json
# Each scenario starts from this directory. Its simulation/ holds what the workers submit.
sample = "<<id>>-sample"
subject = "<<id>>/tides"

[[scenario]]
name = "a full draft is accepted"
try = "draft"
state = { draft = "done" }

[[scenario]]
name = "a short draft is refused"
try = "draft"
write.draft = "The moon does it."
refused = "TOO_SHORT"
"#;

const BRIEF: &str = "Explain why there are two tides a day.\n";

const DRAFT: &str = "\
The moon pulls hardest on the sea that is nearest to it, and least on the sea that is farthest away.
So the water bulges on both sides, and the turning earth carries each coast through both bulges every day.
";

/// Returns a route whose subjects are in `directory`, and its test, by their paths in the rule set.
pub(crate) fn create_route_files(id: &str, directory: &str) -> Vec<(String, String)> {
    let fill = |text: &str| text.replace("<<id>>", id).replace("<<directory>>", directory);
    let files = [
        ("routes/<<id>>.toml", ROUTE),
        ("tests/<<id>>.toml", TEST),
        ("tests/<<id>>-sample/<<directory>>/tides/brief.md", BRIEF),
        ("tests/<<id>>-sample/simulation/outputs/<<directory>>/tides/draft.md", DRAFT),
    ];
    files.map(|(path, text)| (fill(path), fill(text))).into()
}

/// By their paths in the rule set.
pub(crate) fn list_editor_schemas() -> impl Iterator<Item = (String, Bytes)> {
    EDITOR_SCHEMAS.into_iter().filter_map(|name| {
        Some((format!("{EDITOR_DIRECTORY}/{name}.json"), Bytes::new(get_json_schema(name)?.into())))
    })
}
