//! `[agents]` in `gatefold.toml`: the programs and models that `run` uses, and the programs' presets.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use ureq::http::Uri;

use super::RuleSet;
use super::program::{JsonSelector, LaunchOptions, OwnSandbox, UsageSelector};
use super::syntax::raw::{SpannedString, Table};
use crate::diagnostic::{Error, Finding, Result, suggest_name};

static PRESETS: LazyLock<BTreeMap<String, Agent>> =
    LazyLock::new(|| toml::from_str(include_str!("presets.toml")).unwrap_or_default());

pub(crate) const DEFAULT_AGENT: &str = "default";
const RESERVED_PARAMETERS: [&str; 2] = ["model", "messages"];

type Arguments = Option<Vec<String>>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    /// The program and its arguments. `{project}` is replaced by the project's directory.
    pub command: Vec<String>,
    /// In place of `command`: an OpenAI-compatible endpoint, without `/chat/completions`.
    pub base_url: Option<SpannedString>,
    /// The model's name at `base_url`.
    pub model: Option<SpannedString>,
    /// The variable that holds the key for `base_url`.
    pub api_key_env: Option<SpannedString>,
    /// Added to each request to `base_url`, such as `temperature` and `max_tokens`.
    pub parameters: BTreeMap<String, Value>,
    /// The cost of a million tokens. It replaces the cost that a program reports.
    pub price: Option<Price>,
    /// The agent that takes over while this one is limited.
    pub fallback: Option<SpannedString>,
    /// Seconds for each attempt. Default: 900.
    timeout: Option<NonZeroU32>,
    /// How often a task is tried. Default: 4.
    attempts: Option<NonZeroU32>,
    /// Variables that are passed on by name. Their values are kept out of every file.
    pub env: Vec<SpannedString>,
    /// Variables that are not secret, with their values.
    pub set: BTreeMap<String, String>,
    /// `false`: it can read the project, and its writes there are found afterwards, not prevented.
    confine: Option<bool>,
    /// `claude`, `codex`, `gemini`, `opencode`, `pi` or `none`. Default: the one named like the program.
    preset: Option<SpannedString>,

    /// Groups of arguments, each added unless the command has its first word.
    pub args: Option<Vec<Vec<String>>>,
    /// Flags that count as another, such as `-o` for `--output-format`.
    pub aliases: Option<BTreeMap<String, String>>,
    /// Flags in the command that are dropped with their values, since the output must have the preset's form.
    pub output_flags: Arguments,
    /// Added to every start.
    pub always: Option<LaunchOptions>,
    /// Arguments that come after all others.
    pub last: Arguments,
    /// Groups of arguments that let the program run commands without asking.
    pub shell: Option<Vec<Vec<String>>>,
    pub own_sandbox: Option<OwnSandbox>,
    /// The program's own files, which stay writable. A path that ends in `/` is created.
    pub state: Arguments,
    /// Globs for the files in its working directory from which the program always takes instructions.
    pub instructions: Arguments,
    /// Allows only `{tools}`.
    pub tools: Option<LaunchOptions>,
    /// The program's name for each tool that a phase may list.
    pub tool_names: Option<BTreeMap<String, String>>,
    /// Allows no tool.
    pub no_tools: Option<LaunchOptions>,
    /// Flags in the command that would override a phase's tools.
    pub tool_flags: Arguments,
    /// Arguments for a phase with no session.
    pub no_session: Arguments,
    /// Arguments that begin a session, which may be kept in the directory `{session}`.
    pub session: Arguments,
    /// Arguments that continue the session `{id}`. Default: as `session`.
    pub resume: Arguments,
    /// The program resumes a session only in the directory where it began.
    pub session_by_directory: Option<bool>,
    /// Flags in the command that would override a phase's session.
    pub session_flags: Arguments,
    /// Where the output names the session.
    pub session_id: Option<JsonSelector>,
    /// Where the output has the final message. Default: it is the whole output.
    pub reply: Option<JsonSelector>,
    /// If set, the final message is every `reply` after the last such event, joined.
    pub reply_after: Option<JsonSelector>,
    /// For a phase with `reply`: makes the program write more events to `{temp}/log.json`.
    pub reply_log: Option<LaunchOptions>,
    /// Where the output says that the final message reached the token limit.
    pub truncated: Option<JsonSelector>,
    /// Where the output says that the agent failed.
    pub failure: Option<Vec<JsonSelector>>,
    /// Where the output names the tools that the program refused to run.
    pub denied: Option<JsonSelector>,
    /// Where the output counts tokens and cost.
    pub usage: Option<UsageSelector>,
    /// A regex for a line of stderr that shows a limit. The program is then ended.
    pub abort_on: Option<SpannedString>,
    /// Prefixes of the output lines that are not recorded.
    pub noise: Arguments,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input that the provider had cached. Default: `input`.
    pub cached_input: Option<f64>,
}

impl Agent {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.map_or(900, NonZeroU32::get).into())
    }

    pub fn attempts(&self) -> u32 {
        self.attempts.map_or(4, NonZeroU32::get)
    }

    pub fn wants_confinement(&self) -> bool {
        self.confine.unwrap_or(true)
    }

    pub fn asks_before_commands(&self) -> bool {
        self.shell.as_ref().is_some_and(|groups| !groups.is_empty())
    }

    /// Left to itself, it would write nowhere but in its working directory.
    pub fn has_own_guards(&self) -> bool {
        self.base_url.is_some() || self.asks_before_commands() || self.own_sandbox.is_some()
    }

    /// Returns this agent with its preset's value for each key that it omits.
    pub fn with_preset(&self) -> Self {
        let program = self.command.first().and_then(|path| Path::new(path).file_stem()?.to_str());
        let name = self.preset.as_ref().map(|name| name.as_str()).or(program);
        let preset = name.and_then(|name| PRESETS.get(name)).cloned().unwrap_or_default();
        let own = self.clone();
        Self {
            args: own.args.or(preset.args),
            aliases: own.aliases.or(preset.aliases),
            always: own.always.or(preset.always),
            output_flags: own
                .output_flags
                .or(preset.output_flags.filter(|_| self.reply.is_none() && self.args.is_none())),
            last: own.last.or(preset.last),
            shell: own.shell.or(preset.shell),
            own_sandbox: own.own_sandbox.or(preset.own_sandbox),
            state: own.state.or(preset.state),
            instructions: own.instructions.or(preset.instructions),
            tools: own.tools.or(preset.tools),
            tool_names: own.tool_names.or(preset.tool_names),
            no_tools: own.no_tools.or(preset.no_tools),
            tool_flags: own.tool_flags.or(preset.tool_flags),
            no_session: own.no_session.or(preset.no_session),
            session: own.session.or(preset.session),
            resume: own.resume.or(preset.resume),
            session_by_directory: own.session_by_directory.or(preset.session_by_directory),
            session_flags: own.session_flags.or(preset.session_flags),
            session_id: own.session_id.or(preset.session_id),
            reply: own.reply.or(preset.reply),
            reply_after: own.reply_after.or(preset.reply_after.filter(|_| self.reply.is_none())),
            reply_log: own.reply_log.or(preset.reply_log),
            truncated: own.truncated.or(preset.truncated),
            failure: own.failure.or(preset.failure),
            denied: own.denied.or(preset.denied),
            usage: own.usage.or(preset.usage),
            abort_on: own.abort_on.or(preset.abort_on),
            noise: own.noise.or(preset.noise),
            ..own
        }
    }

    /// Returns the names of the variables whose values are secret.
    pub fn list_secret_variables(&self) -> impl Iterator<Item = &SpannedString> {
        self.env.iter().chain(&self.api_key_env)
    }

    /// Unless `is_complete`, a key may be missing because its error was already reported.
    pub(super) fn validate(
        &self,
        name: &SpannedString,
        agents: &Table<Agent>,
        is_complete: bool,
        diagnostics: &mut Vec<Finding>,
    ) {
        let mut report = |at: &SpannedString, message: String, fix: &str| {
            diagnostics.push(at.span.create_diagnostic(message, fix))
        };
        let has_command = self.command.first().is_some_and(|program| !program.trim().is_empty());
        match (&self.base_url, self.model.as_ref().or(self.api_key_env.as_ref())) {
            (Some(_), _) if has_command => report(
                name,
                format!("the agent `{}` has both `command` and `base_url`", name.value),
                "keep one of them",
            ),
            (Some(_), _) if is_complete && self.model.is_none() => report(
                name,
                format!("the agent `{}` names no model", name.value),
                r#"add `model = "NAME"`"#,
            ),
            (None, Some(key)) if is_complete => report(
                key,
                "this key applies only to an agent with `base_url`".into(),
                "add `base_url`; a program takes its model from `command`, and its key from `env`",
            ),
            (None, None) if is_complete && !has_command => report(
                name,
                format!("the agent `{}` has no command", name.value),
                r#"add `command = ["PROGRAM", "ARGUMENT"]`, or `base_url` and `model`"#,
            ),
            _ => {}
        }
        if self.base_url.is_none() && !self.parameters.is_empty() {
            report(
                name,
                "`parameters` applies only to an agent with `base_url`".into(),
                "remove it",
            );
        }
        if let Some(key) =
            RESERVED_PARAMETERS.iter().find(|key| self.parameters.contains_key(**key))
        {
            report(name, format!("`parameters` has `{key}`, which Gatefold sets"), "remove it");
        }
        if let Some(preset) = self.preset.as_ref().filter(|name| !PRESETS.contains_key(&name.value))
        {
            let fix = suggest_name(preset, PRESETS.keys().map(String::as_str));
            report(preset, format!("there is no preset `{}`", preset.value), &fix);
        }
        let others = || agents.keys().filter(|other| *other != name).map(|other| other.as_str());
        if let Some(fallback) =
            self.fallback.as_ref().filter(|fallback| !others().any(|other| other == fallback.value))
        {
            let fix = match others().next() {
                Some(_) => suggest_name(fallback, others()),
                None => "add a second `[agents.NAME]`, and name it here".into(),
            };
            report(fallback, format!("there is no other agent `{}`", fallback.value), &fix);
        }
        let mut prices = self
            .price
            .iter()
            .flat_map(|price| [price.input, price.output, price.cached_input.unwrap_or(0.0)]);
        if prices.any(|price| !(price.is_finite() && price >= 0.0)) {
            report(
                name,
                "a `price` is negative or not finite".into(),
                "give the cost of a million tokens",
            );
        }
        if let Some(pattern) = &self.abort_on
            && let Err(error) = regex::Regex::new(pattern)
        {
            report(pattern, format!("`abort_on` is not a regex: {error}"), "fix the pattern");
        }
        diagnostics.extend(self.check_secret_keys());
    }

    /// The findings have no excerpt, because the line may contain a secret.
    fn check_secret_keys(&self) -> impl Iterator<Item = Finding> {
        let is_invalid = |name: &&SpannedString| {
            // A key that was pasted in place of the name is long, and has digits and both cases.
            let is_key = name.len() >= 24
                && [char::is_numeric, char::is_lowercase, char::is_uppercase]
                    .into_iter()
                    .all(|test| name.contains(test));
            is_key || name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        let names = self.list_secret_variables().filter(is_invalid).map(|variable| {
            let fix = "give only the variable's name; a value that is not secret goes in `set`";
            variable.span.create_diagnostic("this is not a valid variable name", fix)
        });
        let is_plain = |url: &Uri| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url.authority().is_some_and(|host| !host.as_str().contains('@'))
        };
        let url = self.base_url.iter().filter(move |url| !url.parse().is_ok_and(|url| is_plain(&url))).map(|url| {
            let fix = "write it like `http://127.0.0.1:11434/v1`, and name the key's variable in `api_key_env`";
            url.span.create_diagnostic("`base_url` must be an HTTP or HTTPS address with no credentials", fix)
        });
        names.chain(url).map(|finding| Finding { excerpt: None, ..finding })
    }
}

/// Fails if an agent is neither the default, nor a role's, nor a fallback.
pub(crate) fn check_agent_names(agents: &Table<Agent>, rules: &RuleSet) -> Result<()> {
    let roles = rules
        .routes
        .iter()
        .flat_map(|route| &route.phases)
        .filter_map(|phase| phase.role.as_deref());
    let names: IndexSet<&str> = [DEFAULT_AGENT].into_iter().chain(roles).collect();
    let is_fallback = |name| agents.values().any(|agent| agent.fallback.as_ref() == Some(name));
    agents.keys().find(|name| !names.contains(name.as_str()) && !is_fallback(name)).map_or(
        Ok(()),
        |name| {
            let message = format!("no phase has the role `{}`", name.value);
            Err(Error::Invalid(vec![
                name.span.create_diagnostic(message, suggest_name(name, names)),
            ]))
        },
    )
}
