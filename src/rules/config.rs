//! `gatefold.toml`: a project's configuration.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::agents::Agent;
use super::sources::report_conflict_copy;
use super::syntax::raw::{SpannedString, Table};
use super::syntax::toml_file;
use super::{Choice, read_source};
use crate::diagnostic::{Error, IoContext, Result};
use crate::vfs::{View, find_conflict_original};

pub(crate) const FILE: &str = "gatefold.toml";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Overrides for the settings that the routes declare.
    pub settings: Table<Value>,
    /// For how many seconds a claimed task is held. Default: four hours.
    pub lease: Option<u32>,
    /// How many bytes a task's Markdown may take. Default: 100,000.
    pub package_budget: Option<usize>,
    /// Answers that `advance` may give to low-risk decisions.
    pub proxy: Vec<Proxy>,
    /// The programs and models that `run` uses: `default`, one for a role, or a fallback.
    pub agents: Table<Agent>,
    /// For `run --worktrees`.
    pub worktrees: Worktrees,
    /// An argv that `run` starts for each event, which it gets as JSON on stdin.
    pub notify: Vec<String>,
    /// What confined agents and commands may reach.
    pub sandbox: SandboxConfig,
}

/// A path is relative to the project, or absolute, or starts with `~/`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// Paths that can be read, less any hidden input. Default: `node_modules` and `.venv`.
    pub readable: Vec<String>,
    /// Paths that can be written. A directory that ends in `/` is created.
    pub writable: Vec<String>,
    /// `false`: commands that run an agent's code are not confined.
    pub commands: bool,
    /// `false`: a confined command phase can read and write the whole project.
    pub protect_project: bool,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self {
            readable: vec!["node_modules".into(), ".venv".into()],
            writable: Vec::new(),
            commands: true,
            protect_project: true,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Worktrees {
    /// An argv that runs once in each new worktree, such as `["npm", "ci"]`.
    pub setup: Vec<String>,
    /// For `setup`, in seconds. Default: 900.
    pub timeout: Option<u64>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proxy {
    /// `route/phase`, for every subject; or one task's id.
    pub task: SpannedString,
    pub option: Option<SpannedString>,
    /// In place of `option`: takes the one option that the rules mark as recommended.
    #[serde(default)]
    pub recommended: bool,
}

impl Proxy {
    /// Returns the id of the option that it takes, or `None` unless exactly one is recommended.
    pub fn select_option<'a>(&'a self, options: &'a [Choice]) -> Option<&'a str> {
        let recommended = Vec::from_iter(options.iter().filter(|option| option.recommended));
        let only = if let [option] = recommended[..] { Some(option.id.as_str()) } else { None };
        self.option.as_ref().map(|option| option.as_str()).or(only)
    }

    /// The phase that it names, if it is one of the route with this id.
    pub fn get_phase_id(&self, route: &str) -> Option<&str> {
        self.task.strip_prefix(route)?.strip_prefix('/')?.rsplit('/').next()
    }
}

impl Config {
    /// A directory with no `gatefold.toml` has the defaults.
    pub fn read(view: &dyn View) -> Result<Self> {
        let source = read_source(view, FILE, FILE.into())
            .map_err(|diagnostic| Error::Invalid(vec![*diagnostic]))?;
        let mut diagnostics = Vec::new();
        let config: Option<Self> =
            source.and_then(|source| toml_file::read_toml(&source, &mut diagnostics));
        for diagnostic in &mut diagnostics {
            // A line such as `api_key = "…"` is an error, and must not be shown.
            diagnostic.excerpt.take_if(|excerpt| {
                let line_start = excerpt
                    .source
                    .get(..excerpt.span.start)
                    .and_then(|text| text.rfind('\n'))
                    .map_or(0, |end| end + 1);
                regex::regex!(r"(?i)^[\w .-]*(key|token|secret|password) *=")
                    .is_match(&excerpt.source[line_start..])
            });
        }
        let is_complete = diagnostics.is_empty();
        if let Some(Self { agents, proxy, .. }) = &config {
            let invalid = proxy
                .iter()
                .filter(|proxy| is_complete && proxy.option.is_some() == proxy.recommended);
            diagnostics.extend(invalid.map(|proxy| {
                proxy.task.span.create_diagnostic(
                    "a proxy needs one answer",
                    "give it either `option` or `recommended = true`",
                )
            }));
            agents.iter().for_each(|(name, agent)| {
                agent.validate(name, agents, is_complete, &mut diagnostics)
            });
        }
        if diagnostics.is_empty() {
            Ok(config.unwrap_or_default())
        } else {
            Err(Error::Invalid(diagnostics))
        }
    }

    /// Fails if the project's directory has a sync tool's conflict copy of [`FILE`].
    pub(crate) fn check_conflict_copies(view: &dyn View) -> Result<()> {
        let children = view.list("").0.with_io_context("list", "the project")?;
        let copies = children
            .iter()
            .filter(|child| find_conflict_original(&child.name).as_deref() == Some(FILE));
        let findings: Vec<_> =
            copies.filter_map(|child| report_conflict_copy(&child.name)).collect();
        if findings.is_empty() { Ok(()) } else { Err(Error::Invalid(findings)) }
    }

    pub fn package_budget(&self) -> usize {
        self.package_budget.unwrap_or(100_000)
    }

    pub fn lease_seconds(&self) -> i64 {
        self.lease.unwrap_or(4 * 60 * 60).into()
    }
}
