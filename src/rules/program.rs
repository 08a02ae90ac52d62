//! The values with which a preset describes an agent program.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// What is added to a program's start for one purpose.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a list of arguments, or a table with `args`, `set` or `files`"
)]
pub enum LaunchOptions {
    Arguments(Vec<String>),
    Table {
        #[serde(default)]
        args: Vec<String>,
        /// Environment variables.
        #[serde(default)]
        set: BTreeMap<String, String>,
        /// The text of files to create in `{temp}`, by name.
        #[serde(default)]
        files: BTreeMap<String, String>,
    },
}

/// How a program confines its own tools, if that cannot work inside Landlock.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnSandbox {
    /// Arguments that apply `{paths}`: pairs of the form `"PATH"="deny"`, `"read"` or `"write"`.
    pub confined: Vec<String>,
    /// Arguments for work that Gatefold does not confine.
    pub unconfined: Vec<String>,
    /// Flags in the command that choose another sandbox. Landlock then applies.
    pub flags: Vec<String>,
}

/// Selects text in a program's JSON output. Keys are dotted, and `*` is every item.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JsonSelector {
    /// The values that identify the event.
    #[serde(default, rename = "where")]
    pub conditions: BTreeMap<String, Value>,
    pub at: String,
}

/// Selects the numbers that are summed to an attempt's usage.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UsageSelector {
    /// The values that identify the events.
    #[serde(rename = "where")]
    pub conditions: BTreeMap<String, Value>,
    pub covers: UsageScope,
    /// Includes cached tokens.
    pub input: Vec<String>,
    pub cached_input: Vec<String>,
    pub output: Vec<String>,
    pub cost: Vec<String>,
}

/// What the numbers of one event cover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UsageScope {
    Request,
    #[default]
    Attempt,
    /// Also the earlier attempts of a resumed session.
    Session,
}
