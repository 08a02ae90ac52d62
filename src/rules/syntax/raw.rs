//! Rule files as they are written. Editors show these comments, through the generated schemas.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::diagnostic::Severity;
use crate::rules::settings::Values;
use crate::rules::{Evidence, Merge, ReportFormat, SettingLock, Spanned, Who};
use crate::vfs::Glob;

pub(crate) type SpannedString = Spanned<String>;
pub(crate) type Table<T> = IndexMap<SpannedString, T>;

pub(crate) fn to_values(table: &Table<Value>) -> Values {
    table.iter().map(|(key, value)| (key.value.clone(), value.clone())).collect()
}

/// A file in `routes/`. Its stem is the route's id.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Route {
    /// The name that people see.
    pub title: Option<String>,
    /// The id that this route had before, or a list of them, oldest first. It inherits that history.
    pub renamed_from: Option<Spanned<Ids>>,
    /// A path pattern with a `{name}`. Every match is a subject.
    pub each: Option<SpannedString>,
    /// Patterns that `each` leaves out.
    pub exclude: Vec<SpannedString>,
    /// A regex that each named variable must match.
    #[serde(rename = "where")]
    pub constraints: Table<SpannedString>,
    /// Instead of `each`: Rhai that lists the subjects.
    pub subjects: Option<SpannedString>,
    /// The variables that `subjects` gives.
    pub variables: Vec<SpannedString>,
    /// Makes this a child route: `each` or `subjects` is evaluated for each subject of the parent.
    pub parent: Option<Parent>,
    /// Rhai that lists the siblings which a subject waits for.
    pub depends_on: Option<SpannedString>,
    /// Routes that must be done first.
    pub needs: Vec<SpannedString>,
    /// Order among routes: higher first.
    pub priority: i64,
    /// Each subject waits for the one before.
    pub serial: bool,
    /// With `serial`: a subject waits only for this phase of the one before.
    pub serial_until: Option<SpannedString>,
    /// Its files quote other texts, so `replace` leaves them alone.
    pub verbatim: bool,
    /// `files`: valid output files complete a work phase, with no receipt.
    pub evidence: Evidence,
    /// A subject may disappear.
    pub may_leave: bool,
    /// Files in `rules/` whose declarations join this route.
    pub include: Vec<SpannedString>,
    /// Lets `gatefold start` begin a subject.
    pub start: Option<Spanned<Start>>,
    /// Each setting with its default.
    pub settings: Table<Value>,
    /// How overlays and `gatefold.toml` may change each setting.
    pub locks: Table<SettingLock>,
    /// Those of its includes, groups and overlays.
    #[serde(skip)]
    pub added_locks: Vec<(SpannedString, SettingLock)>,
    /// The gates that overlays added to `"*"`, which a phase that is inserted later gets too.
    #[serde(skip)]
    pub wildcard_gates: Vec<Gate>,
    /// How the layers' values combine, for each setting.
    pub merge: Table<Merge>,
    /// Named files.
    pub artifacts: Table<Artifact>,
    /// Settings for one subject, by priority.
    pub layer: Vec<Layer>,
    /// Files, or sections of them, that the engine regenerates.
    pub projection: Vec<Projection>,
    /// What an execution plan may change.
    pub plan: Option<Planning>,
    /// Markdown that `gatefold report` renders.
    pub report: Vec<Report>,
    /// The steps that each subject goes through, in order.
    pub phase: Vec<Spanned<Phase>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Parent {
    /// The id of the parent route.
    pub route: SpannedString,
    /// The parent's phase that its children wait for.
    pub after: Option<SpannedString>,
    /// The parent's phase that waits for its children.
    pub before: Option<SpannedString>,
}

/// Markdown that `gatefold report` renders for each subject.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Report {
    /// Its name for `gatefold report`. Routes with the same id share a report.
    pub id: SpannedString,
    /// Its heading. Default: the id.
    pub title: Option<String>,
    /// Rhai that gives one subject's Markdown, or `()` to leave the subject out.
    pub run: SpannedString,
}

impl Route {
    pub(crate) fn list_locks(&self) -> impl Iterator<Item = (&SpannedString, &SettingLock)> {
        self.locks.iter().chain(self.added_locks.iter().map(|(key, lock)| (key, lock)))
    }

    pub(crate) fn count_locks(&self) -> usize {
        let phase_lock_count: usize = self.phase.iter().map(|phase| phase.count_locks()).sum();
        self.list_locks().count() + phase_lock_count
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an id, or a list of ids")]
pub(crate) enum Ids {
    One(String),
    Several(Vec<String>),
}

impl Ids {
    pub(crate) fn as_slice(&self) -> &[String] {
        match self {
            Self::One(id) => std::slice::from_ref(id),
            Self::Several(ids) => ids,
        }
    }
}

/// A file that routes include, or use as a group of phases.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Fragment {
    /// Each setting with its default.
    pub settings: Table<Value>,
    /// How overlays and `gatefold.toml` may change each setting.
    pub locks: Table<SettingLock>,
    /// How the layers' values combine, for each setting.
    pub merge: Table<Merge>,
    /// Named files.
    pub artifacts: Table<Artifact>,
    /// Settings for one subject, by priority.
    pub layer: Vec<Layer>,
    /// Files, or sections of them, that the engine regenerates.
    pub projection: Vec<Projection>,
    /// What an execution plan may change.
    pub plan: Option<Planning>,
    /// The group's phases. An included file has none.
    pub phase: Vec<Spanned<Phase>>,
}

/// A file in `overlays/`, which changes a route without editing it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Overlay {
    /// The route's id, a list of them, or `"*"` for all. Default: this file's stem.
    pub extends: Option<Spanned<Ids>>,
    /// New defaults for the route's settings.
    pub settings: Table<Value>,
    /// Declares more settings.
    pub new_settings: Table<Value>,
    /// How later overlays and `gatefold.toml` may change each setting.
    pub locks: Table<SettingLock>,
    /// Reports to add.
    pub report: Vec<Report>,
    /// Declares more artifacts.
    pub artifacts: Table<Artifact>,
    /// By phase, or `"*"` for every phase that a worker does: gates to add.
    pub add_gate: Table<Vec<Gate>>,
    /// By phase: gates that replace those with the same codes.
    pub replace_gate: Table<Vec<Gate>>,
    /// By phase: the codes of gates to remove.
    pub remove_gate: Table<Vec<SpannedString>>,
    /// By phase: phases to put before it.
    pub insert_before: Table<Vec<Spanned<Phase>>>,
    /// By phase: phases to put after it.
    pub insert_after: Table<Vec<Spanned<Phase>>>,
    /// By phase: more `reads`.
    pub add_reads: Table<Vec<SpannedString>>,
    /// By phase: more `context`.
    pub add_context: Table<Vec<SpannedString>>,
    /// By phase: more `hidden` inputs.
    pub add_hidden: Table<Vec<SpannedString>>,
    /// By phase: another prompt.
    pub set_prompt: Table<SpannedString>,
    /// By artifact: another template.
    pub set_template: Table<SpannedString>,
    /// By phase and code: another severity for a gate.
    pub set_severity: Table<Table<Severity>>,
    /// Phases that no longer apply.
    pub remove_phase: Vec<SpannedString>,
    /// By artifact: another path.
    pub move_artifact: Table<SpannedString>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Start {
    /// Jinja over `name`, `date` and `time` that gives the subject's name.
    pub name: Option<SpannedString>,
    /// Artifacts to make from their templates.
    pub create: Vec<SpannedString>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Artifact {
    /// A pattern, which may contain `{variables}`, `*` and `**`.
    pub path: Option<SpannedString>,
    /// Instead of `path`: the files that this phase of the subject changed.
    pub changes: Option<SpannedString>,
    /// A file in `schemas/` that its data must satisfy.
    pub schema: Option<SpannedString>,
    /// May be absent.
    #[serde(default)]
    pub optional: bool,
    /// Rhai. While false, it is optional and no task expects it.
    pub when: Option<SpannedString>,
    /// May contain only white space and comments.
    #[serde(default)]
    pub may_be_empty: bool,
    /// Data that does not parse is left to the gates.
    #[serde(default)]
    pub may_be_malformed: bool,
    /// A file that is not UTF-8 is left to the scripts.
    #[serde(default)]
    pub may_be_binary: bool,
    /// Jinja that a workspace starts with. Left untouched, it counts as empty.
    pub template: Option<SpannedString>,
    /// May be changed by hand after its phase is done.
    #[serde(default)]
    pub editable: bool,
    /// Data keys, at any depth, whose strings quote another text. `replace` leaves them alone.
    #[serde(default)]
    pub quotations: Vec<String>,
    /// Written by actions alone.
    #[serde(default)]
    pub formal: bool,
    /// Rhai that lists the members.
    pub list: Option<SpannedString>,
    /// Patterns that a glob leaves out.
    #[serde(default)]
    pub exclude: Vec<SpannedString>,
    /// The glob matches dot files and respects `.gitignore`, as git does.
    #[serde(default)]
    pub gitignore: bool,
    /// Narrows a read to one Markdown section.
    pub section: Option<SpannedString>,
    /// Narrows a read to one dotted data key.
    pub key: Option<SpannedString>,
    /// Narrows a read to the list item that starts with this label.
    pub item: Option<SpannedString>,
    /// A receipt is not bound to whether its boxes are ticked.
    #[serde(default)]
    pub ignore_checkboxes: bool,
    /// A collection that a worker searches rather than reads: a task names only its pattern.
    #[serde(default)]
    pub searchable: bool,
}

impl Artifact {
    /// Whether scripts see a list of files. The resolver reports a `path` that does not parse.
    pub(crate) fn is_collection(&self) -> bool {
        let is_glob = |path: &SpannedString| {
            path.contains('*') && Glob::parse(path).is_ok_and(|pattern| pattern.is_glob())
        };
        self.list.is_some() || self.changes.is_some() || self.path.as_ref().is_some_and(is_glob)
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Phase {
    /// Required, unless the entry has `use`.
    pub id: Option<SpannedString>,
    /// The name that people see.
    pub title: Option<String>,
    /// The id that this phase had before, or a list of them, oldest first. It inherits that history.
    pub renamed_from: Option<Spanned<Ids>>,
    /// For choosing an agent.
    pub role: Option<String>,
    /// The earlier phases that it follows. Default: the one before.
    pub after: Option<Vec<SpannedString>>,
    /// Jinja: what the worker is asked to do.
    pub prompt: Option<SpannedString>,
    /// Inputs that the result is bound to.
    pub reads: Vec<SpannedString>,
    /// Inputs that the worker gets, and that bind nothing.
    pub context: Vec<SpannedString>,
    /// Bound inputs that gates see and the worker does not get.
    pub hidden: Vec<SpannedString>,
    /// Like `hidden`, but they bind nothing.
    pub hidden_context: Vec<SpannedString>,
    /// Decisions whose answers the result is bound to.
    pub follows: Vec<SpannedString>,
    /// The only files that the task may change.
    pub writes: Vec<SpannedString>,
    /// Later phases whose outputs this task may write too, which finishes them.
    pub includes: Vec<SpannedString>,
    /// Rhai. False: `includes` does not apply.
    pub includes_when: Option<SpannedString>,
    /// Rhai. False: the phase does not apply.
    pub when: Option<SpannedString>,
    /// The conditions of the groups that it came from.
    #[serde(skip)]
    pub group_when: Vec<SpannedString>,
    /// Rhai. True: the phase may be skipped, with a reason.
    pub skip: Option<SpannedString>,
    /// Rhai that finds a reason for skipping in the files.
    pub skip_reason: Option<SpannedString>,
    /// Phases whose workers must differ from those of this one, whichever is done first.
    pub independent_of: Vec<SpannedString>,
    /// With `independent_of`: work that has no receipt does not have to be adopted first.
    pub allow_unknown_worker: bool,
    /// `person`: no agent may take it.
    pub who: Who,
    /// An agent's tool list.
    pub tools: Option<Vec<String>>,
    /// Jinja: an agent's session label.
    pub session: Option<SpannedString>,
    /// The output that an agent's final message becomes.
    pub reply: Option<SpannedString>,
    /// The worker edits the project itself.
    pub in_place: bool,
    /// Once it is done, later changes reopen neither it nor the phases before it.
    pub seal: bool,
    /// Inputs whose change still reopens the sealed phases that read them.
    pub seal_except: Vec<SpannedString>,
    /// Inputs whose amendment does not reach the sealed phases that read them.
    pub seal_against: Vec<SpannedString>,
    /// Every amendment of the work before it reopens it.
    pub reopen_on_amend: bool,
    /// No overlay may weaken it or its gates.
    pub locked: bool,
    /// Overrides the route's.
    pub evidence: Option<Spanned<Evidence>>,
    /// Jinja: the question of a decision.
    pub ask: Option<SpannedString>,
    /// The answers that a decision offers.
    pub options: Vec<Choice>,
    /// Rhai that gives a decision's options.
    pub options_from: Option<SpannedString>,
    /// Jinja: `low`, `medium` or `high`.
    pub risk: Option<SpannedString>,
    /// The answer needs a note.
    pub note: bool,
    /// The only people who may answer a decision.
    pub approvers: Option<Spanned<Vec<SpannedString>>>,
    /// How many of the `approvers` must choose an option for it to count. Default: 1.
    pub quorum: Option<Spanned<usize>>,
    /// Rhai: an action, which calls `write(artifact, content)`.
    pub run: Option<SpannedString>,
    /// An argv that `advance` runs. Each item is Jinja.
    pub command: Option<Spanned<Vec<SpannedString>>>,
    /// Rhai that gives an argv.
    pub command_from: Option<SpannedString>,
    /// For a command, in seconds. Default: 900.
    pub timeout: Option<u64>,
    /// For a command: the earlier phase that its failure sends back.
    pub back_to: Option<SpannedString>,
    /// For a command: at this many failures in a row a person decides. Default: 3.
    pub rounds: Option<Spanned<u32>>,
    /// Checks that the result must pass.
    pub gate: Vec<Gate>,
    /// A group in `rules/` whose phases are inserted here.
    #[serde(rename = "use")]
    pub group: Option<SpannedString>,
    /// The group's parameters.
    pub with: Table<Value>,
}

impl Phase {
    pub(crate) fn id(&self) -> &str {
        self.id.as_ref().map_or("", |id| id.as_str())
    }

    /// Counts its own lock and those of its gates.
    pub(crate) fn count_locks(&self) -> usize {
        usize::from(self.locked) + self.gate.iter().filter(|gate| gate.locked).count()
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Choice {
    /// The answer, as `gatefold decide` takes it.
    pub id: SpannedString,
    /// The text that people see.
    pub label: Option<String>,
    /// The phase that this answer sends back. Without it, the route goes on.
    pub back_to: Option<SpannedString>,
    /// Marks the option on its card, and for a proxy with `recommended = true`.
    #[serde(default)]
    pub recommended: bool,
    /// This answer needs a note.
    #[serde(default)]
    pub note: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Gate {
    /// The code of its findings.
    pub code: SpannedString,
    /// Rhai that yields `true`, `false`, or a list of findings.
    pub check: Option<SpannedString>,
    /// Another name for `check`.
    pub script: Option<SpannedString>,
    /// An argv that must succeed on the proposed result. Each item is Jinja.
    pub command: Option<Spanned<Vec<SpannedString>>>,
    /// Rhai that gives that argv.
    pub command_from: Option<SpannedString>,
    /// For a command, in seconds. Default: 900.
    pub timeout: Option<Spanned<u64>>,
    /// The format of the command's output, or of the file that it writes to `report_path`.
    pub report: Option<Spanned<ReportFormat>>,
    /// Failing means that the work is unfinished, and not that it is invalid.
    #[serde(default)]
    pub progress: bool,
    /// It does not apply to content that a person amended.
    #[serde(default)]
    pub skip_on_amend: bool,
    /// `next` shows its warnings even while the phase is done.
    #[serde(default)]
    pub notice: bool,
    /// What it requires, in a line.
    pub about: Option<String>,
    /// Jinja: what is wrong.
    pub message: Option<SpannedString>,
    /// Jinja: what to do about it.
    pub fix: Option<SpannedString>,
    /// A warning never blocks.
    #[serde(default)]
    pub severity: Severity,
    /// Runs before the task is issued.
    #[serde(default)]
    pub handoff: bool,
    /// The earlier phase that a failure sends back.
    pub back_to: Option<SpannedString>,
    /// At this many failures in a row a person decides. Default: 3.
    pub rounds: Option<Spanned<u32>>,
    /// `false`: nobody may waive it.
    pub waive: Option<bool>,
    /// No overlay may remove, replace or weaken it.
    #[serde(default)]
    pub locked: bool,
}

/// Settings for one subject, from one of `values`, `file` and `artifact`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Layer {
    /// Its name in `gatefold settings`.
    pub id: SpannedString,
    /// The highest wins. `gatefold.toml` has 0.
    pub priority: i64,
    /// Rhai that gives a map of settings, or `()`.
    pub values: Option<SpannedString>,
    /// A data file in `rules/` that holds the settings.
    pub file: Option<SpannedString>,
    /// An artifact whose data holds the settings, once it exists.
    pub artifact: Option<SpannedString>,
}

/// A file, or one section of it, that the engine regenerates.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Projection {
    /// The file to regenerate.
    pub artifact: SpannedString,
    /// The title of the only section to regenerate.
    pub section: Option<String>,
    /// Rhai that gives the new content, or `()` to leave it.
    pub run: SpannedString,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Planning {
    /// Rhai: the most that a plan may cost.
    pub budget: Option<SpannedString>,
    /// Rhai over `settings` and `tasks`: what a plan costs. Default: `tasks`.
    pub cost: Option<SpannedString>,
    /// The most rounds that a plan may give a phase. Default: no more than its gates have.
    pub max_rounds: Option<u32>,
    /// The settings that a plan may set.
    pub settings: Table<Bounds>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bounds {
    /// What it does, for whoever plans.
    pub about: Option<String>,
    /// For a number: the minimum.
    pub min: Option<serde_json::Number>,
    /// For a number: the maximum.
    pub max: Option<serde_json::Number>,
    /// The allowed values; for a list, the allowed items.
    pub one_of: Vec<Value>,
}
