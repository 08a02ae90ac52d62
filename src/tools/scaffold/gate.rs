//! A new gate: an overlay, and scenarios in which it passes and fails.

use super::{Files, format_toml_key, format_toml_string, is_prose, test_header};
use crate::derive::TaskId;
use crate::diagnostic::{Error, Result};
use crate::rules::{Artifact, ArtifactId, Phase, Route, RuleSet, TaskKind};

/// An initial check, and the edits with which a scenario might make it fail.
struct GateDraft {
    settings: String,
    about: String,
    check: String,
    violation: &'static str,
    failing_edits: Vec<String>,
}

pub(crate) fn list_candidates(rules: &RuleSet, target: &str, input: &str) -> Result<Vec<Files>> {
    let (TaskId { subject, phase: index }, code) =
        (resolve_phase(rules, target)?, parse_code(input)?);
    let route = &rules.routes[subject.route];
    let phase = &route.phases[index];
    let draft = draft_placeholder_gate(route, phase)
        .or_else(|| draft_size_gate(route, phase, &code))
        .ok_or_else(|| {
            let message = format!("`{}` has no file for a gate to check", phase.id);
            Error::usage(message, "give the phase `reads` or `writes` first")
        })?;
    let GateDraft { settings, about, check, violation, failing_edits } = draft;
    let overlay = format!(
        "#:schema ../.schemas/overlay.json\nextends = {}\n{settings}\n[[add_gate.{}]]\n\
         code = \"{code}\"\nabout = \"{about}\"\n\
         # Rhai that returns true, false or a list of findings. `gatefold eval` tries one on a real task.\n\
         check = '''\n{check}\n'''\n",
        format_toml_string(&route.id),
        format_toml_key(&phase.id),
    );
    let (file, id) = (
        format!("{}-{}.toml", route.id, code.to_lowercase().replace('_', "-")),
        format_toml_string(&phase.id),
    );
    let create_candidate = |header: &String, edit: &String| {
        let test = format!(
            "{header}\n[[scenario]]\nname = \"good work passes {code}\"\ntry = {id}\nabsent = \"{code}\"\n\n\
             [[scenario]]\nname = \"{violation} is refused\"\ntry = {id}\n{edit}\nrefused = \"{code}\"\n"
        );
        vec![(format!("overlays/{file}"), overlay.clone()), (format!("tests/{file}"), test)]
    };
    let headers = test_header::list_headers(rules, route, index);
    Ok(headers
        .iter()
        .flat_map(|header| failing_edits.iter().map(|edit| create_candidate(header, edit)))
        .collect())
}

fn resolve_phase(rules: &RuleSet, target: &str) -> Result<TaskId> {
    if target.contains('/') {
        return rules.parse_task(target);
    }
    let all =
        rules.routes.iter().flat_map(|route| route.phases.iter().map(move |item| (route, item)));
    let is_named = |(route, phase): &(&Route, &Phase)| route.id == target || phase.id == target;
    let named = if all.clone().any(|item| is_named(&item)) {
        all.filter(is_named).collect()
    } else {
        Vec::from_iter(all)
    };
    let ids: Vec<String> =
        named.iter().map(|(route, item)| format!("{}/{}", route.id, item.id)).collect();
    let fix = crate::diagnostic::suggest_name("", ids.iter().map(String::as_str));
    Err(Error::usage(format!("`{target}` does not name a route and a phase"), fix))
}

fn parse_code(input: &str) -> Result<String> {
    let code = input.to_ascii_uppercase().replace(['-', ' '], "_");
    if !is_identifier(&code) {
        let fix = "use Latin letters, digits and `_`, as in `NO_TODO`";
        return Err(Error::usage(format!("`{input}` cannot be a gate's code"), fix));
    }
    if crate::diagnostic::code::ALL.contains(&code.as_str()) {
        return Err(Error::usage(format!("`{code}` is a built-in code"), "choose another"));
    }
    Ok(code)
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn list_nameable_artifacts<'r>(
    route: &'r Route,
    indexes: &'r [ArtifactId],
) -> impl Iterator<Item = &'r Artifact> {
    indexes.iter().map(|&index| &route.artifacts[index]).filter(|item| is_identifier(&item.name))
}

fn draft_placeholder_gate(route: &Route, phase: &Phase) -> Option<GateDraft> {
    let texts = list_nameable_artifacts(route, &phase.writes)
        .filter(|item| is_prose(item) && !item.optional);
    let names: Vec<&str> = texts.map(|artifact| artifact.name.as_str()).collect();
    let hits = match names[..] {
        _ if phase.kind() != TaskKind::Work => return None,
        [] => return None,
        [name] => format!("{name}.prose.find(phrases)"),
        _ => {
            let each: Vec<_> =
                names.iter().map(|item| format!("{item}.prose.find(phrases)")).collect();
            format!("({})", each.join(" + "))
        }
    };
    let finding = "hit.finding(`\"${hit}\" is still in the text`, \"finish this part\")";
    Some(GateDraft {
        settings: String::new(),
        about: "no placeholder is left in the text".into(),
        check: format!("let phrases = [\"TODO\", \"TBD\"];\n{hits}\n    .map(|hit| {finding})"),
        violation: "a placeholder",
        failing_edits: names.iter().map(|name| format!("append.{name} = \"\\nTODO\"")).collect(),
    })
}

/// For data, globs, and phases that write no text: a scenario can fail it without knowing their shape.
fn draft_size_gate(route: &Route, phase: &Phase, code: &str) -> Option<GateDraft> {
    let declared = [&phase.writes, &phase.reads, &phase.context];
    let files = declared.into_iter().flat_map(|indexes| list_nameable_artifacts(route, indexes));
    let Artifact { name, is_collection: many, .. } =
        files.min_by_key(|artifact| artifact.optional)?;
    let setting = format!("{}_max_chars", code.to_lowercase());
    Some(GateDraft {
        settings: format!("\n[new_settings]\n{setting} = 100_000\n"),
        about: format!("`{name}` is not too long"),
        check: if *many {
            format!("{name}.all(|file| file.chars <= settings.{setting})")
        } else {
            format!("{name}.chars <= settings.{setting}")
        },
        violation: "too long a file",
        failing_edits: vec![format!("settings = {{ {setting} = 1 }}")],
    })
}
