//! Finds files of a rule set that are unused or malformed.

use crate::diagnostic::{Finding, Span, code, find_closest_name};
use crate::rules::RuleDirectory;
use crate::rules::syntax::toml_file;
use crate::text::data::{self, Format};
use crate::vfs::{Kind, join};

pub(crate) fn lint_files(directory: &RuleDirectory) -> Vec<Finding> {
    [find_unused_files(directory), find_malformed_files(directory)].concat()
}

fn find_unused_files(directory: &RuleDirectory) -> Vec<Finding> {
    let warning = |name: &str, fix: String| {
        let path = join(&directory.label, name);
        Finding::new(code::RULES_INVALID, format!("nothing reads `{path}`"), fix)
            .with_path(path)
            .into_warning()
    };
    let mut findings = Vec::new();
    for child in directory.view.list(&directory.root).0.unwrap_or_default() {
        let name = child.name.as_str();
        let fix = match find_closest_name(name, RuleDirectory::SUBDIRECTORIES) {
            _ if name.starts_with('.') => continue,
            Some(suggestion) if child.kind == Kind::Directory && suggestion != name => {
                format!("did you mean `{suggestion}/`?")
            }
            _ if toml_file::strip_toml_extension(name).is_some() && directory.is_own() => {
                "move it to `routes/`, `overlays/` or `tests/`".into()
            }
            _ => continue,
        };
        findings.push(warning(name, fix));
    }
    for part in ["routes", "overlays"] {
        let names = directory.read_sources(part, &mut Vec::new()).into_keys();
        let unused_names = names.filter(|name| {
            toml_file::strip_toml_extension(name).is_none() && !name.ends_with(".md")
        });
        let fix = "end its name in `.toml`; scripts and data belong in `rules/`";
        findings.extend(unused_names.map(|name| warning(&join(part, &name), fix.into())));
    }
    findings
}

/// A script may compute the name of the data that it reads, so all of it must parse.
fn find_malformed_files(directory: &RuleDirectory) -> Vec<Finding> {
    let sources = directory.read_sources("rules", &mut Vec::new());
    let diagnostics = sources.iter().filter_map(|(name, source)| {
        // A group is not TOML until its parameters are filled in.
        let is_data = Format::from_path(name) != Format::FrontMatter && !source.text.contains("<<");
        let error = is_data.then(|| data::parse(Format::from_path(name), &source.text).err())??;
        let diagnostic =
            Span::file_start(source).create_diagnostic(error.message, "fix its syntax");
        Some(Finding { excerpt: None, line: error.line, ..diagnostic })
    });
    diagnostics.collect()
}
