//! A new template: of the kind that the rule set describes, or the text that an output starts with.

use serde::Deserialize;

use super::{Files, format_toml_key, format_toml_string, is_prose, test_header};
use crate::diagnostic::{Error, Result, suggest_name};
use crate::rules::syntax::raw::Table;
use crate::rules::{ArtifactId, PhaseId, Route, RuleSet, TaskKind};
use crate::vfs::to_nfc;

/// Where a rule set with templates of its own kind says how to make one.
const RECIPE_PATH: &str = "rules/new-template.toml";

const DEFAULT_TEMPLATE: &str = "\
# Title

## Summary

<!-- The point, in two sentences. -->

## Details
";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Recipe {
    /// By their paths in the rule set. `<<name>>` stands for the template's name, in both.
    files: Table<String>,
}

pub(crate) fn list_candidates(
    rules: &RuleSet,
    name: &str,
    output: Option<&str>,
) -> Result<Vec<Files>> {
    if output.is_none()
        && let Some(recipe) = rules.directory.load_toml::<Recipe>(RECIPE_PATH)?
    {
        let fill = |text: &str| text.replace("<<name>>", name);
        return Ok(vec![
            recipe.files.iter().map(|(path, text)| (fill(path), fill(text))).collect(),
        ]);
    }
    let (route, phase, artifact) = resolve_output(rules, output)?;
    let (text, file) = (format!("templates/{name}.md"), format!("{}-{name}.toml", route.id));
    let artifact = &route.artifacts[artifact].name;
    let overlay = format!(
        "#:schema ../.schemas/overlay.json\nextends = {}\n\n[set_template]\n{} = {}\n",
        format_toml_string(&route.id),
        format_toml_key(artifact),
        format_toml_string(&text),
    );
    let create_candidate = |header: String| {
        let test = format!(
            "{header}\n[[scenario]]\nname = \"the untouched template is refused\"\ntry = {}\n\
             template = {}\nrefused = \"ARTIFACT_EMPTY\"\nmessage = \"untouched template\"\n",
            format_toml_string(&route.phases[phase].id),
            format_toml_string(artifact),
        );
        vec![
            (format!("rules/{text}"), DEFAULT_TEMPLATE.into()),
            (format!("overlays/{file}"), overlay.clone()),
            (format!("tests/{file}"), test),
        ]
    };
    Ok(test_header::list_headers(rules, route, phase).into_iter().map(create_candidate).collect())
}

/// The route, the first phase that writes the artifact, and the artifact.
fn resolve_output<'r>(
    rules: &'r RuleSet,
    input: Option<&str>,
) -> Result<(&'r Route, PhaseId, ArtifactId)> {
    let mut outputs = Vec::new();
    for route in &rules.routes {
        for (index, artifact) in
            route.artifacts.iter_enumerated().filter(|(_, item)| is_prose(item))
        {
            let writer = route
                .phases
                .position(|item| item.kind() == TaskKind::Work && item.writes.contains(&index));
            let id = format!("{}/{}", route.id, artifact.name);
            outputs.extend(writer.map(|phase| (id, (route, phase, index))));
        }
    }
    let ids = || outputs.iter().map(|(id, _)| id.as_str());
    match (input, &outputs[..]) {
        (None, [(_, only)]) => Ok(*only),
        (None, _) => Err(Error::usage(
            "it is not clear which output the template is for",
            format!("add `--for ROUTE/ARTIFACT`: {}", suggest_name("", ids())),
        )),
        (Some(input), _) => {
            let found = outputs.iter().find(|(id, _)| *id == to_nfc(input));
            let message = format!("`{input}` is not a single text that a worker writes");
            found
                .map(|(_, output)| *output)
                .ok_or_else(|| Error::usage(message, suggest_name(input, ids())))
        }
    }
}
