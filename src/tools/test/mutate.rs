//! Mutates each file just after a phase has used it, and checks that some task's state changes.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::harness::{Checkpoint, Timeline};
use crate::derive::{SubjectContext, TaskId, is_required, is_untracked};
use crate::diagnostic::{Finding, Result, code};
use crate::engine::{State, TaskKind};
use crate::rules::{ArtifactId, Phase, PhaseId, Route, RouteId};
use crate::text::data::Format;
use crate::vfs::{Bytes, ProjectPath};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MutationKind {
    Empty,
    Delete,
    Edit,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Mutation {
    pub change: MutationKind,
    pub artifact: String,
    pub path: String,
    /// The task that had just been done.
    pub after: String,
    /// Whether any task changed its state.
    pub noticed: bool,
}

pub(crate) struct MutationTrial {
    checkpoint: Arc<Checkpoint>,
    path: ProjectPath,
    mutation: Mutation,
}

/// A route, a phase, an artifact and a change. One subject and one member represent the others.
pub(crate) type TriedMutations = HashSet<(RouteId, PhaseId, ArtifactId, MutationKind)>;

impl fmt::Display for Mutation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.change {
            MutationKind::Empty => "emptying",
            MutationKind::Delete => "deleting",
            MutationKind::Edit => "editing",
        };
        write!(formatter, "{verb} `{}` after `{}`", self.path, self.after)
    }
}

impl Mutation {
    pub(crate) fn to_finding(&self) -> Finding {
        let fix = format!("put `{}` in that phase's `reads`, or add a gate on it", self.artifact);
        let finding = Finding::new(code::CHANGE_UNNOTICED, format!("nothing notices {self}"), fix);
        finding.with_path(&self.path).with_task(&self.after)
    }
}

/// Returns the mutations that `timeline` allows and that are not in `tried`.
pub(crate) fn list_trials(
    timeline: &Timeline,
    tried: &mut TriedMutations,
) -> Result<Vec<MutationTrial>> {
    let (mut trials, mut index) = (Vec::new(), 0);
    let mut earlier: Option<Arc<Checkpoint>> = None;
    while let Some(checkpoint) = timeline.get_checkpoint(index)? {
        let is_done =
            |point: &Checkpoint, task: &TaskId| point.snapshot.get_state(task) == Some(State::Done);
        let mut done: Vec<TaskId> =
            checkpoint.snapshot.list_states().map(|(task, _)| task).collect();
        done.retain(|task| {
            is_done(&checkpoint, task) && earlier.as_ref().is_none_or(|point| !is_done(point, task))
        });
        done.sort_by_key(|task| (task.subject.route, task.subject.name.clone(), task.phase));
        for task in &done {
            let targets = checkpoint
                .simulator
                .with_context(task, |context| list_targets(context, task.phase))?;
            let rules = &checkpoint.simulator.project.rules();
            for (artifact, path, change) in targets {
                if tried.insert((task.subject.route, task.phase, artifact, change)) {
                    let mutation = Mutation {
                        change,
                        artifact: rules.routes[task.subject.route].artifacts[artifact].name.clone(),
                        path: path.to_string(),
                        after: task.format(rules),
                        noticed: false,
                    };
                    trials.push(MutationTrial { checkpoint: checkpoint.clone(), path, mutation });
                }
            }
        }
        (earlier, index) = (Some(checkpoint), index + 1);
    }
    Ok(trials)
}

/// Returns the artifacts that a review or a decision evaluates, whether or not it is bound to them.
fn list_reviewed_artifacts(route: &Route, rules: &Phase) -> BTreeSet<ArtifactId> {
    if !rules.is_review() && rules.kind() != TaskKind::Decision {
        return BTreeSet::new();
    }
    let made_earlier = |index: &&ArtifactId| {
        route.artifacts[**index].writers.iter().any(|writer| rules.ancestors.contains(writer))
    };
    let sent_back = rules.list_send_backs().filter_map(|(target, ..)| route.find_phase(target));
    // Of a phase's several outputs, the one that is read may be the only one that counts.
    let unread = |phase: &PhaseId| {
        let mut outputs = route.phases[*phase].writes.iter();
        !outputs.any(|&output| rules.reads.iter().any(|&read| route.may_share_files(read, output)))
    };
    let reviewed = rules.independent_of.iter().copied().chain(sent_back).filter(unread);
    let outputs = reviewed.flat_map(|phase| &route.phases[phase].writes);
    // No phase may be bound to a file that is regenerated whole.
    let is_bindable = |index: &&ArtifactId| {
        let mut whole = route.projections.iter().filter(|projection| projection.section.is_none());
        !whole.any(|projection| route.may_share_files(projection.artifact, **index))
    };
    rules.context.iter().filter(made_earlier).filter(is_bindable).chain(outputs).copied().collect()
}

/// Omits the changes that the rules explicitly allow.
fn list_targets(
    context: &SubjectContext,
    phase: PhaseId,
) -> Vec<(ArtifactId, ProjectPath, MutationKind)> {
    let (rules, history) = (&context.route.phases[phase], context.history());
    let (reviewed_artifacts, has_receipt) =
        (list_reviewed_artifacts(context.route, rules), history.get_receipt(phase).is_some());
    // An included phase answers for its own outputs, and is bound to no input.
    let is_inclusion = history.get_receipt(phase).is_some_and(|entry| entry.is_inclusion(rules));
    let outputs = rules.writes.iter().filter(|output| !rules.included_outputs.contains(output));
    let used: BTreeSet<ArtifactId> = rules
        .reads
        .iter()
        .filter(|_| !is_inclusion)
        .chain(outputs)
        .chain(&reviewed_artifacts)
        .copied()
        .collect();
    let mut targets = Vec::new();
    for index in used.into_iter().filter(|&index| !is_untracked(context, index)) {
        let (artifact, writes) = (&context.route.artifacts[index], rules.writes.contains(&index));
        let Ok(files) = context.get_files(index) else { continue };
        let is_sealed = history.find_active_seal(phase).is_some() && !(writes && artifact.formal);
        let Some(member) = files.list_existing().next().filter(|_| !is_sealed) else { continue };
        let is_bound = has_receipt && !(writes && artifact.editable);
        let is_whole = artifact.part.is_none() && artifact.projected_sections.is_empty();
        let is_blank =
            member.content().and_then(|item| item.text()).is_some_and(crate::text::is_blank);
        let is_required = is_required(context, index).unwrap_or(true);
        let changes = [
            (
                MutationKind::Empty,
                !is_blank && (is_bound || (is_required && !artifact.may_be_empty)),
            ),
            (MutationKind::Delete, is_bound || (is_required && files.list_existing().count() == 1)),
            (MutationKind::Edit, is_bound && is_whole),
        ];
        // A narrowed read of a part that is not there depends on nothing in the file.
        let has_part =
            artifact.part.is_none() || files.to_text(context.get_part(index).as_ref()).exists();
        let due = changes.into_iter().filter(|(_, is_due)| *is_due && has_part);
        targets.extend(due.map(|(change, _)| (index, member.path.clone(), change)));
    }
    targets
}

/// Data stays well formed, or the mutation would test only its parser.
fn append_edit(path: &str, bytes: &[u8]) -> Bytes {
    let addition = match Format::from_path(path) {
        Format::Json => " \n",
        Format::Toml | Format::Yaml => "\n# Added afterwards.\n",
        Format::FrontMatter => "\nThis was added afterwards.\n",
    };
    let text = crate::text::decode(bytes);
    [text.as_ref().map_or(bytes, String::as_bytes), addition.as_bytes()].concat().into()
}

impl MutationTrial {
    pub(crate) fn run(&self) -> Result<Mutation> {
        let simulator = self.checkpoint.simulator.fork()?;
        let old = simulator.project.view()?.read_bytes(&self.path).unwrap_or_default();
        let new = match self.mutation.change {
            MutationKind::Empty => Some(Bytes::default()),
            MutationKind::Delete => None,
            MutationKind::Edit => Some(append_edit(&self.path, &old)),
        };
        simulator.project.edit(&[(self.path.clone(), new)]);
        let noticed =
            simulator.get_state()?.list_states().ne(self.checkpoint.snapshot.list_states());
        Ok(Mutation { noticed, ..self.mutation.clone() })
    }
}
