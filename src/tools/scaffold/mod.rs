//! Making a small working route, gate or template, each with a test that is run before it is written.

mod gate;
mod template;
mod test_header;

use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::test::{TestQuery, run_tests_in};
use crate::diagnostic::{Error, Finding, Result, code};
use crate::engine::{Actor, Options};
use crate::rules::sources::starter;
use crate::rules::{Artifact, Config, RuleDirectory, RuleSet, is_id};
use crate::store::Store;
use crate::text::data::Format;
use crate::vfs::{Bytes, Content, Overlay, ProjectPath, join, to_nfc};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Scaffold<'a> {
    Route { id: &'a str },
    Gate { phase: &'a str, code: &'a str },
    Template { name: &'a str, output: Option<&'a str> },
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct ScaffoldReport {
    pub created: Vec<String>,
    /// A warning, if the new test does not pass yet.
    pub findings: Vec<Finding>,
}

/// Texts by their paths in the rule set.
type Files = Vec<(String, String)>;

/// Adds the files to the rule set `into`, or else to the project's own. It never overwrites one.
pub(crate) fn create_scaffold(
    options: &Options,
    into: Option<&Path>,
    scaffold: Scaffold,
    actor: &Actor,
) -> Result<ScaffoldReport> {
    if options.is_dry_run() {
        let fix = "omit `--rules`, `--pack` and `--set`; `--into DIR` names another rule set";
        return Err(Error::usage("this command writes, and a dry run writes nothing", fix));
    }
    actor.require_person("change the rules")?;
    let root = into.map_or_else(|| options.root(), |directory| Ok(directory.into()))?;
    let own = || Ok(RuleDirectory::from_project(options.create_memoized_view()?));
    let directory = into.map_or_else(own, RuleDirectory::open)?;
    if into.is_some() && directory.view.exists(crate::rules::config::FILE) {
        let message = format!("`{}` is a project, not a rule set", directory.label);
        return Err(Error::usage(message, "name it with `--project`"));
    }
    let candidates = match scaffold {
        Scaffold::Route { id } => {
            vec![starter::create_route_files(&parse_name(id)?, &parse_name(id)?)]
        }
        Scaffold::Gate { phase, code } => {
            gate::list_candidates(&load_rules(directory.clone())?, phase, code)?
        }
        Scaffold::Template { name: input, output } => {
            template::list_candidates(&load_rules(directory.clone())?, &parse_name(input)?, output)?
        }
    };
    let (files, findings) = choose_passing_candidate(&directory, candidates)?;

    let mut located = resolve_new_paths(&directory, &files)?;
    for (path, bytes) in starter::list_editor_schemas() {
        let path = ProjectPath::new_unchecked(join(&directory.root, &path));
        located.extend((!directory.view.exists(&path)).then_some((path, bytes)));
    }
    Store::open(&root)?.create_files(&located)?;
    let created = files.iter().map(|(path, _)| join(&directory.label, path)).collect();
    Ok(ScaffoldReport { created, findings })
}

fn parse_name(input: &str) -> Result<String> {
    let input = to_nfc(input);
    let name = input.strip_suffix(".toml").unwrap_or(&input);
    if is_id(name) {
        return Ok(name.into());
    }
    let fix = "use letters, digits, `-`, `_` and `.`, as in `press-release`";
    Err(Error::usage(format!("`{input}` cannot be a name"), fix))
}

fn load_rules(directory: RuleDirectory) -> Result<RuleSet> {
    let rules = RuleSet::load(directory, &Config::default(), &[])?;
    rules.validate_rules().map(|()| rules)
}

/// Returns `files` by their paths in the directory's view. Fails if one exists.
fn resolve_new_paths(
    directory: &RuleDirectory,
    files: &Files,
) -> Result<Vec<(ProjectPath, Bytes)>> {
    let located = |(path, text): &(String, String)| {
        let inside =
            ProjectPath::new(path).map_err(|cause| Error::usage(cause, "choose another name"))?;
        let inside = ProjectPath::new_unchecked(join(&directory.root, &inside));
        if directory.view.exists(&inside) {
            let message = format!("`{}` already exists", join(&directory.label, path));
            return Err(Error::refused(
                code::NOT_ALLOWED,
                message,
                "edit it, or choose another name",
            ));
        }
        Ok((inside, Bytes::new(text.clone().into())))
    };
    files.iter().map(located).collect()
}

/// The candidates differ only in how their tests reach the task. If none passes, returns the first.
fn choose_passing_candidate(
    directory: &RuleDirectory,
    candidates: Vec<Files>,
) -> Result<(Files, Vec<Finding>)> {
    let mut first = None;
    for files in candidates {
        let mut view = Overlay::new(directory.view.clone());
        resolve_new_paths(directory, &files)?
            .into_iter()
            .for_each(|(path, bytes)| view.set(path, Some(bytes)));
        let extended = RuleDirectory { view: Arc::new(view), ..directory.clone() };
        load_rules(extended.clone())?;
        let is_test =
            |path: &&String| path.strip_prefix("tests/").is_some_and(|item| !item.contains('/'));
        let failing = files.iter().map(|(path, _)| path).filter(is_test).find(|test| {
            let query = TestQuery { filter: Some(test.to_string()), ..TestQuery::default() };
            !run_tests_in(&extended, &[], &query).is_ok_and(|report| report.ok)
        });
        let Some(test) = failing.map(|test| join(&directory.label, test)) else {
            return Ok((files, Vec::new()));
        };
        let fix = "`gatefold test` says where it stops; give it files that get that far";
        let warning = Finding::new(code::NOT_SUPPLIED, format!("`{test}` does not pass yet"), fix);
        first.get_or_insert((files, vec![warning.with_path(test).into_warning()]));
    }
    Ok(first.unwrap_or_default())
}

/// `text` as a TOML string.
fn format_toml_string(text: &str) -> String {
    toml_edit::Value::from(text).to_string()
}

/// `text` as a TOML key.
fn format_toml_key(text: &str) -> String {
    toml_edit::Key::new(text).to_string()
}

fn is_prose(artifact: &Artifact) -> bool {
    let path = artifact.pattern().to_string();
    !artifact.is_collection
        && Format::from_path(&path) == Format::FrontMatter
        && Content::must_be_text(&path)
}
