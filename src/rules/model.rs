//! A checked rule set. Artifacts, phases and routes refer to each other by index.

use std::sync::Arc;
use std::time::Duration;

use oxc_index::IndexVec;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::Schema;
use super::settings::{Merge, Values};
use super::syntax::overlay::AppliedOverlay;
use super::syntax::raw::SpannedString;
use super::validate::locks::SettingLock;
use crate::diagnostic::Span;
use crate::ledger::Quorum;
use crate::parallel::VersionCache;
use crate::rules::{Argv, ArtifactId, Gate, GateCommand, PhaseId, RouteId};
use crate::script::{Script, Template};

use crate::vfs::{Content, Digest, Glob, GlobSet, ProjectPath, Variables};

pub struct Route {
    pub id: String,
    /// Oldest first.
    pub former_ids: Vec<String>,
    pub title: String,
    pub span: Span,
    pub subjects: Subjects,
    pub variables: Vec<String>,
    /// The variable that spans directories.
    pub deep_variable: Option<String>,
    pub parent: Option<Parent>,
    pub children: Vec<RouteId>,
    pub depends_on: Option<Script>,
    pub needs: Vec<RouteId>,
    pub priority: i64,
    pub serial: bool,
    pub may_leave: bool,
    /// The phase of the subject before that `serial` waits for. `None`: all.
    pub serial_until: Option<PhaseId>,
    pub is_verbatim: bool,
    pub start: Option<Start>,
    pub defaults: Values,
    /// The keys of `defaults`, where they are declared.
    pub setting_names: Vec<SpannedString>,
    pub merge: Vec<(String, Merge)>,
    pub locks: Vec<(SpannedString, SettingLock)>,
    pub layers: Vec<Layer>,
    pub artifacts: IndexVec<ArtifactId, Artifact>,
    pub phases: IndexVec<PhaseId, Phase>,
    pub projections: Vec<Projection>,
    pub reports: Vec<Report>,
    pub planning: super::planning::Planning,
    /// In the order in which they were applied.
    pub overlays: Vec<AppliedOverlay>,
}

pub enum Subjects {
    Once,
    Each { globs: GlobSet, constraints: Vec<(String, Regex)> },
    Listed(Script),
}

pub struct Parent {
    pub route: RouteId,
    /// The id of the parent route, then those of its own ancestors, each with its variable count.
    pub lineage: Vec<(String, usize)>,
    pub after: Option<PhaseId>,
    pub before: Option<PhaseId>,
}

pub struct Report {
    pub id: String,
    pub title: String,
    pub run: Script,
}

pub struct Start {
    pub name: Option<Template>,
    pub create: Vec<ArtifactId>,
}

pub struct Artifact {
    pub name: String,
    pub span: Span,
    pub globs: GlobSet,
    pub schema: Option<Arc<Schema>>,
    pub optional: bool,
    pub when: Option<Script>,
    pub may_be_empty: bool,
    pub may_be_malformed: bool,
    pub may_be_binary: bool,
    pub template: Option<Template>,
    pub editable: bool,
    /// The data keys whose strings `replace` leaves alone.
    pub quotation_keys: Vec<String>,
    pub formal: bool,
    pub list: Option<Script>,
    pub part: Option<Part>,
    pub ignores_checkboxes: bool,
    pub is_searchable: bool,
    /// Its members are the files that this phase changed. `globs` then matches no project file.
    pub changes: Option<PhaseId>,
    /// A glob or a list.
    pub is_collection: bool,
    /// Its path contains every variable of the subject, so no other subject of the route has this
    /// file.
    pub is_per_subject: bool,
    pub refers_to_previous: bool,
    /// The sections of this file that projections regenerate.
    pub projected_sections: Vec<String>,
    /// The phases of this route that write it for the same subject.
    pub writers: Vec<PhaseId>,
    /// The phases that may write it for another subject.
    pub other_writers: Vec<ArtifactWriter>,
    /// Another subject may read or write its files.
    pub is_shared: bool,
    /// Lets the subjects that read one file parse it once.
    pub(crate) contents: VersionCache<ProjectPath, Digest, Content>,
}

#[derive(Clone)]
pub struct Part {
    pub kind: PartKind,
    /// A title, a dotted key or a label. It may contain `{variables}`.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PartKind {
    Section,
    Key,
    Item,
}

impl Part {
    pub fn bind(&self, variables: &[(String, String)]) -> Self {
        let fill = |text: String, (name, value): &(String, String)| {
            text.replace(&format!("{{{name}}}"), value)
        };
        Self { kind: self.kind, name: variables.iter().fold(self.name.clone(), fill) }
    }

    pub fn list_variables(&self) -> impl Iterator<Item = &str> {
        self.name.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArtifactWriter {
    pub route: RouteId,
    pub phase: PhaseId,
    pub artifact: ArtifactId,
}

pub struct Phase {
    pub id: String,
    /// Oldest first.
    pub former_ids: Vec<String>,
    pub span: Span,
    pub title: Option<String>,
    pub role: Option<String>,
    pub after: Vec<PhaseId>,
    /// Every phase that it follows, directly or not, in order.
    pub ancestors: Vec<PhaseId>,
    pub prompt: Option<Template>,
    /// The bound inputs, including hidden ones, except those that it also writes.
    pub reads: Vec<ArtifactId>,
    pub context: Vec<ArtifactId>,
    /// Those of `reads` and `context` that the worker does not get.
    pub hidden: Vec<ArtifactId>,
    pub follows: Vec<PhaseId>,
    pub writes: Vec<ArtifactId>,
    /// The outputs that it also declares as inputs.
    pub updates: Vec<ArtifactId>,
    pub includes: Vec<PhaseId>,
    pub includes_when: Option<Script>,
    /// Those of `writes` that it has only from `includes`.
    pub included_outputs: Vec<ArtifactId>,
    pub when: Vec<Script>,
    pub skip: Option<Script>,
    pub skip_reason: Option<Script>,
    pub independent_of: Vec<PhaseId>,
    pub allow_unknown_worker: bool,
    pub who: Who,
    pub tools: Option<Vec<String>>,
    pub session: Option<Template>,
    pub reply: Option<ArtifactId>,
    pub in_place: bool,
    pub seal: bool,
    pub seal_except: Vec<ArtifactId>,
    pub seal_against: Vec<ArtifactId>,
    pub reopen_on_amend: bool,
    pub locked: bool,
    pub evidence: Evidence,
    pub job: Job,
    pub gates: Vec<Gate>,
}

pub enum Job {
    Work,
    Decision(Box<Decision>),
    Action(Box<Script>),
    Command { argv: Argv, timeout: Duration },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TaskKind {
    Work,
    Decision,
    Action,
    Command,
}

pub struct Decision {
    pub ask: Template,
    pub options: Vec<Choice>,
    pub options_from: Option<Script>,
    pub risk: Option<Template>,
    pub needs_note: bool,
    /// `None` if anyone may answer.
    pub quorum: Option<Quorum>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    pub id: String,
    pub label: Option<String>,
    pub back_to: Option<String>,
    /// A proxy with `recommended = true` takes it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recommended: bool,
    /// This answer needs a note.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub note: bool,
}

pub struct Layer {
    pub id: String,
    pub span: Span,
    pub priority: i64,
    pub source: LayerSource,
}

pub enum LayerSource {
    Script(Script),
    Fixed(Values),
    Artifact(ArtifactId),
}

pub struct Projection {
    pub artifact: ArtifactId,
    pub section: Option<String>,
    pub run: Script,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    #[default]
    Receipt,
    Files,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Who {
    #[default]
    Anyone,
    Person,
}

impl Route {
    pub fn find_artifact(&self, name: &str) -> Option<ArtifactId> {
        self.artifacts.position(|artifact| artifact.name == name)
    }

    /// Returns whether its subjects wait for another route, or for each other.
    pub fn is_ordered(&self) -> bool {
        self.serial || !self.needs.is_empty() || self.parent.is_some() || !self.children.is_empty()
    }

    pub fn find_phase(&self, id: &str) -> Option<PhaseId> {
        self.phases.position(|phase| phase.id == id)
    }

    /// Like [`Self::find_phase`], but `id` may be a former one.
    pub fn find_recorded_phase(&self, id: &str) -> Option<PhaseId> {
        self.phases
            .position(|phase| phase.id == id || phase.former_ids.iter().any(|former| former == id))
    }

    /// Returns its id, then its former ids, latest first.
    pub fn list_ids(&self) -> impl Iterator<Item = &str> {
        [&self.id].into_iter().chain(self.former_ids.iter().rev()).map(String::as_str)
    }

    /// Returns whether `phase` is `ancestor`, or follows it.
    pub fn is_at_or_after(&self, phase: PhaseId, ancestor: PhaseId) -> bool {
        phase == ancestor || self.phases[phase].ancestors.contains(&ancestor)
    }

    /// Returns the artifacts that are the phase's changes.
    pub fn list_change_sets(&self, phase: PhaseId) -> impl Iterator<Item = ArtifactId> {
        self.artifacts
            .indices()
            .filter(move |&artifact| self.artifacts[artifact].changes == Some(phase))
    }

    /// Returns the phases whose workers may not do `phase`, whichever of the two names the other.
    pub fn list_independent_phases(&self, phase: PhaseId) -> impl Iterator<Item = PhaseId> {
        self.phases.indices().filter(move |&other| {
            self.phases[phase].independent_of.contains(&other)
                || self.phases[other].independent_of.contains(&phase)
        })
    }

    /// Returns the phase of this route that a command phase sends back when it fails.
    pub fn find_checked_phase(&self, command: PhaseId) -> Option<PhaseId> {
        self.find_phase(self.phases[command].find_own_gate()?.back_to.as_deref()?)
    }

    pub fn has_seal_exceptions(&self) -> bool {
        self.phases.iter().any(|phase| !phase.seal_except.is_empty())
    }

    pub fn has_change_set(&self, phase: PhaseId) -> bool {
        self.list_change_sets(phase).next().is_some()
    }

    /// Returns the phase's outputs, and the artifacts that are its changes.
    pub fn list_results(&self, phase: PhaseId) -> impl Iterator<Item = ArtifactId> {
        self.phases[phase].writes.iter().copied().chain(self.list_change_sets(phase))
    }

    /// `route/subject`, or `route` where it runs once.
    pub fn format_subject_id(&self, subject: &str) -> String {
        if subject.is_empty() { self.id.clone() } else { format!("{}/{subject}", self.id) }
    }

    pub fn format_task_id(&self, subject: &str, phase: PhaseId) -> String {
        format!("{}/{}", self.format_subject_id(subject), self.phases[phase].id)
    }

    /// The name of the subject with these variables, if all are given.
    pub fn format_subject_name(&self, variables: &[(String, String)]) -> Option<String> {
        let value =
            |name: &String| Some(variables.iter().find(|(known, _)| known == name)?.1.as_str());
        Some(self.variables.iter().map(value).collect::<Option<Vec<_>>>()?.join("/"))
    }

    /// Whether two artifacts of one subject may name the same file.
    pub fn may_share_files(&self, a: ArtifactId, b: ArtifactId) -> bool {
        a == b || self.may_overlap(&self.artifacts[a].globs, &self.artifacts[b].globs)
    }

    /// Whether `a` and `b` may match the same file for one subject.
    pub fn may_overlap(&self, a: &GlobSet, b: &GlobSet) -> bool {
        // Binding only narrows a pattern, and it allocates.
        if !a.pattern.overlaps(&b.pattern) {
            return false;
        }
        let create_placeholder = |name: String| (name.clone(), format!("\u{1}{name}\u{1}"));
        let names =
            self.variables.iter().flat_map(|name| [name.clone(), format!("previous.{name}")]);
        let subject: Variables = names.map(create_placeholder).collect();
        let bound = |globs: &GlobSet| globs.pattern.bind(&subject);
        let excluded = |globs: &GlobSet, file: &GlobSet| {
            globs.bind(&subject).is_excluded(&bound(file).to_string())
        };
        bound(a).overlaps(&bound(b)) && !excluded(a, b) && !excluded(b, a)
    }
}

impl Artifact {
    pub fn pattern(&self) -> &Glob {
        &self.globs.pattern
    }

    /// Whether it is a source tree, whose files are neither validated nor bound as an output.
    pub fn is_untracked(&self) -> bool {
        self.pattern().is_glob() && self.optional && self.editable && self.schema.is_none()
    }

    pub fn is_always_required(&self) -> bool {
        !self.optional && self.when.is_none() && self.list.is_none()
    }

    pub fn has_other_writers(&self) -> bool {
        !self.other_writers.is_empty()
    }

    /// A formal file whose chain of writes may run through several ledgers.
    pub fn is_shared_formal(&self) -> bool {
        self.formal && self.has_other_writers()
    }
}

impl Job {
    pub fn script(&self) -> Option<&Script> {
        match self {
            Self::Action(script) => Some(script),
            Self::Command { argv, .. } => argv.get_script(),
            Self::Decision(decision) => decision.options_from.as_ref(),
            Self::Work => None,
        }
    }

    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Decision(decision) => decision.risk.iter().chain([&decision.ask]).collect(),
            Self::Command { argv, .. } => argv.get_templates().iter().collect(),
            _ => Vec::new(),
        }
    }

    /// The options in the rule file. A script may add more.
    pub fn options(&self) -> &[Choice] {
        match self {
            Self::Decision(decision) => &decision.options,
            _ => &[],
        }
    }
}

impl Phase {
    /// Its conditions and its job's script: all but the gates.
    pub fn scripts(&self) -> impl Iterator<Item = &Script> {
        self.when
            .iter()
            .chain(&self.includes_when)
            .chain(&self.skip)
            .chain(&self.skip_reason)
            .chain(self.job.script())
    }

    /// Returns each `back_to` of its gates and options, with the gate's code or the option's id,
    /// and a span.
    pub fn list_send_backs(&self) -> impl Iterator<Item = (&String, &String, &Span)> {
        let by_gates = self
            .gates
            .iter()
            .filter_map(|gate| Some((gate.back_to.as_ref()?, &gate.code, &gate.span)));
        let options = self.job.options().iter();
        by_gates
            .chain(options.filter_map(|item| Some((item.back_to.as_ref()?, &item.id, &self.span))))
    }

    pub fn kind(&self) -> TaskKind {
        match self.job {
            Job::Work => TaskKind::Work,
            Job::Decision(_) => TaskKind::Decision,
            Job::Action(_) => TaskKind::Action,
            Job::Command { .. } => TaskKind::Command,
        }
    }

    /// Every artifact that it declares.
    pub fn artifacts(&self) -> impl Iterator<Item = ArtifactId> {
        self.reads.iter().chain(&self.context).chain(&self.writes).copied()
    }

    pub fn get_quorum(&self) -> Option<&Quorum> {
        match &self.job {
            Job::Decision(decision) => decision.quorum.as_ref(),
            _ => None,
        }
    }

    /// Whether only a person may do it or skip it.
    pub fn is_personal(&self) -> bool {
        self.who == Who::Person || self.kind() == TaskKind::Decision
    }

    /// Whether it is work that an agent may do.
    pub(crate) fn is_agent_work(&self) -> bool {
        self.kind() == TaskKind::Work && self.who != Who::Person
    }

    /// Hashes use this id, so that renaming the phase changes none.
    pub fn get_original_id(&self) -> &str {
        self.former_ids.first().unwrap_or(&self.id)
    }

    pub fn runs_commands(&self) -> bool {
        self.kind() == TaskKind::Command || self.has_command_gate()
    }

    /// Returns the gate through which a command phase sends work back.
    pub fn find_own_gate(&self) -> Option<&Gate> {
        self.gates.iter().find(|gate| matches!(gate.command, Some(GateCommand::Own)))
    }

    pub fn has_command_gate(&self) -> bool {
        self.gates.iter().any(|gate| gate.get_command().is_some())
    }

    /// Whether it reviews earlier work.
    pub fn is_review(&self) -> bool {
        !self.independent_of.is_empty() || self.gates.iter().any(|gate| gate.back_to.is_some())
    }
}
