//! Symbols for what a rule set declares. Their documentation is the comment above the declaration.

use std::sync::Arc;

use gen_lsp_types::CompletionItemKind as Kind;

use super::Symbol;
use crate::diagnostic::{Source, Span};
use crate::lsp::cursor::Meaning;
use crate::rules::{Artifact, Gate, Phase, Route, RuleSet, SCRIPT_EXTENSIONS, TEMPLATE_EXTENSIONS};

const MAX_PREVIEW_LINES: usize = 12;

/// `routes` are those that the file belongs to.
pub(super) fn list_declarations(
    rules: &RuleSet,
    routes: &[&Route],
    meaning: Meaning,
) -> Vec<Symbol> {
    let phases =
        routes.iter().flat_map(|route| route.phases.iter().map(move |phase| (*route, phase)));
    let list_files = |extensions: &[&str]| {
        let files = rules.runtime.get_library().iter();
        files
            .filter(|(name, _)| extensions.iter().any(|end| name.ends_with(end)))
            .map(describe_file)
            .collect()
    };
    match meaning {
        Meaning::Artifact => {
            routes.iter().flat_map(|route| &route.artifacts).map(describe_artifact).collect()
        }
        Meaning::Phase => phases.map(|(route, phase)| describe_phase(route, phase)).collect(),
        Meaning::ParentPhase => {
            let parents =
                routes.iter().filter_map(|route| Some(&rules.routes[route.parent.as_ref()?.route]));
            list_declarations(rules, &Vec::from_iter(parents), Meaning::Phase)
        }
        Meaning::Task => {
            let tasks = rules.routes.iter().flat_map(|route| {
                let get_name = |phase: &Phase| format!("{}/{}", route.id, phase.id);
                route.phases.iter().map(move |phase| Symbol {
                    name: get_name(phase),
                    ..describe_phase(route, phase)
                })
            });
            phases.map(|(route, phase)| describe_phase(route, phase)).chain(tasks).collect()
        }
        Meaning::Setting => {
            let names = routes.iter().flat_map(|route| &route.setting_names);
            names.map(|name| describe_declaration(name, Kind::Constant, &name.span)).collect()
        }
        Meaning::Route => {
            let describe = |route: &Route| {
                Symbol::new(&route.id, Kind::Module, &route.title)
                    .with_definition(route.span.clone())
            };
            rules.routes.iter().map(describe).collect()
        }
        Meaning::GateCode => {
            let gates = phases.flat_map(|(_, phase)| &phase.gates);
            let describe = |gate: &Gate| {
                let about =
                    gate.about.as_ref().map_or(String::new(), |about| format!("{about}\n\n"));
                let documentation = about + format_code("rhai", &gate.format_rule()).as_str();
                Symbol::new(&gate.code, Kind::EnumMember, documentation)
                    .with_definition(gate.span.clone())
            };
            gates.map(describe).collect()
        }
        Meaning::SchemaFile => rules
            .directory
            .read_sources("schemas", &mut Vec::new())
            .iter()
            .map(describe_file)
            .collect(),
        Meaning::RuleFile => list_files(&[""]),
        Meaning::TomlFile => list_files(&[".toml"]),
        // A script or a template may be the name of a file.
        Meaning::Script => list_files(SCRIPT_EXTENSIONS),
        Meaning::Template => list_files(TEMPLATE_EXTENSIONS),
    }
}

pub(super) fn describe_artifact(artifact: &Artifact) -> Symbol {
    let kind = if artifact.is_collection { "a list of texts" } else { "a text" };
    let path =
        artifact.changes.map_or(format!("`{}`", artifact.pattern()), |_| "a change set".into());
    let summary = format!("Artifact `{}`: {path}. In a script, {kind}.", artifact.name);
    Symbol::new(&artifact.name, Kind::Variable, append_comment(summary, &artifact.span))
        .with_definition(artifact.span.clone())
}

fn describe_phase(route: &Route, phase: &Phase) -> Symbol {
    let mut summary = format!("Phase `{}/{}`", route.id, phase.id);
    summary.extend(phase.title.iter().map(|title| format!(": {title}")));
    for (verb, artifacts) in [("Reads", &phase.reads), ("Writes", &phase.writes)] {
        let names =
            Vec::from_iter(artifacts.iter().map(|&id| format!("`{}`", route.artifacts[id].name)));
        summary.extend((!names.is_empty()).then(|| format!("\n\n{verb} {}.", names.join(", "))));
    }
    Symbol::new(&phase.id, Kind::Event, append_comment(summary, &phase.span))
        .with_definition(phase.span.clone())
}

fn describe_file((name, source): (&String, &Arc<Source>)) -> Symbol {
    let preview = Vec::from_iter(source.text.lines().take(MAX_PREVIEW_LINES)).join("\n");
    let language = name.rsplit('.').next().unwrap_or_default();
    Symbol::new(name, Kind::File, format_code(language, &preview))
        .with_definition(Span::file_start(source))
}

/// Shows the TOML line that declares `name`.
fn describe_declaration(name: &str, kind: Kind, span: &Span) -> Symbol {
    let line = span.source.text.lines().nth(span.line() - 1).unwrap_or_default();
    Symbol::new(name, kind, append_comment(format_code("toml", line.trim()), span))
        .with_definition(span.clone())
}

/// Its documentation is the comment that starts its file, if a blank line follows that.
pub(super) fn describe_module(name: &str, source: &Arc<Source>) -> Symbol {
    let header = source.text.split("\n\n").next().unwrap_or_default();
    let comment: Option<Vec<_>> = header.lines().map(strip_comment_mark).collect();
    let documentation =
        format!("Module `{}`\n\n{}", source.path, comment.unwrap_or_default().join("\n"));
    Symbol::new(name, Kind::Module, documentation.trim_end())
        .with_definition(Span::file_start(source))
}

/// Returns the functions and constants of `code`, which may not parse. `span` covers it.
pub(super) fn list_items(code: &str, span: &Span, includes_private: bool) -> Vec<Symbol> {
    let items = regex::regex!(
        r"(?m)^[ \t]*((private\s+)?fn\s+(\w+)\s*\([^)]*\)|(export\s+)?const\s+(\w+).*)"
    );
    let describe = |item: regex::Captures| {
        let (name, kind, is_public) = match item.get(3) {
            Some(name) => (name, Kind::Function, item.get(2).is_none()),
            None => (item.get(5)?, Kind::Constant, item.get(4).is_some()),
        };
        let definition =
            span.narrow(code, name.range()).filter(|_| is_public || includes_private)?;
        let documentation = append_comment(format_code("rhai", &item[1]), &definition);
        Some(Symbol::new(name.as_str(), kind, documentation).with_definition(definition))
    };
    items.captures_iter(code).filter_map(describe).collect()
}

fn format_code(language: &str, code: &str) -> String {
    // A prompt may contain a fence of its own.
    let fence = if code.contains("```") { "`````" } else { "```" };
    format!("{fence}{language}\n{code}\n{fence}")
}

/// Appends the comment directly above the line of `span`, or above its `[[…]]` header.
fn append_comment(summary: String, span: &Span) -> String {
    let before = span.source.text.get(..span.range.start).unwrap_or_default();
    let lines = before.rsplit('\n').skip(1).skip_while(|line| line.starts_with("[["));
    let mut comment = Vec::from_iter(lines.map_while(strip_comment_mark));
    comment.reverse();
    if comment.is_empty() { summary } else { format!("{summary}\n\n{}", comment.join("\n")) }
}

fn strip_comment_mark(line: &str) -> Option<&str> {
    let line = line.trim();
    let text = line.strip_prefix("//").or(line.strip_prefix("# "))?;
    Some(text.trim_start_matches('/').trim_start())
}
