//! The task package: the whole contract that a worker is held to.

mod brief;
mod markdown;
mod schema_text;
mod settings_read;

pub(crate) use brief::Delivery;
pub(crate) use markdown::Interface;

use super::hidden::is_hidden;
use super::list_withheld_outputs;

use std::collections::HashSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::derive::{
    SubjectContext, list_expected_outputs, list_open_send_backs, list_output_members,
};
use crate::diagnostic::{Finding, NextAction, Result, Severity};
use crate::rules::settings::Setting;
use crate::rules::{ArtifactId, Gate, PhaseId, Who};
use crate::script::Template;
use crate::state::Task;
use crate::store::{Attempt, Lease};
use crate::text;
use crate::vfs::{Digest, View};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Package {
    #[serde(flatten)]
    pub task: Task,
    pub worker: String,
    /// One hash of the bound inputs and the targets as they were at issue.
    pub revision: String,
    pub prompt: Option<String>,
    pub sources: Vec<PackageSource>,
    /// The change sets among its inputs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<PackageChanges>,
    pub outputs: Vec<PackageOutput>,
    pub settings: Vec<Setting>,
    pub gates: Vec<PackageGate>,
    pub sent_back: Vec<PackageSendBack>,
    /// What the person who reopened the task asked for.
    pub reopen_reason: Option<String>,
    pub attempts: Vec<Attempt>,
    pub needs_person: bool,
    pub independent_of: Vec<String>,
    pub in_place: bool,
    /// The tools that an agent may have. `None`: any.
    pub tools: Option<Vec<String>>,
    pub session: Option<String>,
    /// The output that an agent's final message becomes.
    pub reply: Option<String>,
    pub check_command: String,
    pub finish_command: String,
    /// What the Markdown had no room for. The JSON is whole.
    pub left_out: Vec<String>,
    #[serde(skip)]
    pub markdown: String,
    /// The keys of the settings that the prompt and the gates read.
    #[serde(skip)]
    pub(crate) read_settings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PackageSource {
    pub artifact: String,
    pub path: String,
    pub sha256: String,
    /// A change to it makes the result stale.
    pub bound: bool,
    /// It is an output of this task, as the project has it.
    pub is_previous_version: bool,
    /// Other subjects read the same file.
    #[serde(skip)]
    pub(crate) is_shared: bool,
    /// That of its artifact, if it is `searchable`.
    #[serde(skip)]
    pub(crate) pattern: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PackageChanges {
    pub artifact: String,
    /// The phase that made them.
    pub phase: String,
    /// A unified diff, without the task's hidden inputs.
    pub diff: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PackageOutput {
    pub artifact: String,
    pub path: String,
    /// `path` stands for any number of files.
    pub is_pattern: bool,
    pub required: bool,
    pub may_be_empty: bool,
    /// It starts as a template, which is refused if it is left unchanged.
    pub has_template: bool,
    /// The section or key of the file that is the output.
    pub part: Option<String>,
    pub schema: Option<serde_json::Value>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PackageGate {
    pub code: String,
    pub about: Option<String>,
    pub check: String,
    pub severity: Severity,
    pub back_to: Option<String>,
}

/// Why the work came back.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PackageSendBack {
    pub from: String,
    pub findings: Vec<Finding>,
    /// The sender's outputs, as paths and texts.
    pub evidence: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Opened {
    pub task: Task,
    /// Where to work. For a task in place, the project itself.
    pub workspace: PathBuf,
    /// The task package as Markdown; `task.json` lies beside it.
    pub instructions: PathBuf,
    pub package: Package,
    /// What renewing the workspace set aside or found changed.
    pub notes: Vec<String>,
}

impl Package {
    pub(crate) fn new(
        context: &SubjectContext,
        phase: PhaseId,
        task: Task,
        lease: &Lease,
        budget: usize,
        interface: Interface,
    ) -> Result<Self> {
        let (rules, artifacts) = (&context.route.phases[phase], &context.route.artifacts);
        let render = |template: &Option<Template>| {
            template
                .as_ref()
                .map(|text| context.render(text).map(|text| text.trim().to_owned()))
                .transpose()
        };
        let (mut sources, mut changes) = (Vec::new(), Vec::new());
        for &index in
            rules.reads.iter().chain(&rules.context).filter(|index| !rules.hidden.contains(index))
        {
            let members = context
                .get_files(index)?
                .members
                .iter()
                .filter(|member| !is_hidden(context, phase, &member.path));
            if let Some(writer) = artifacts[index].changes {
                let diff: String = members
                    .clone()
                    .filter_map(|member| member.to_text().format_diff().ok())
                    .collect();
                let (artifact, phase) =
                    (artifacts[index].name.clone(), context.route.phases[writer].id.clone());
                changes.extend((!diff.is_empty()).then_some(PackageChanges {
                    artifact,
                    phase,
                    diff,
                }));
            }
            sources.extend(members.filter_map(|member| {
                // The hash is of what the worker was given, which the project may since have changed.
                let digest = lease.initial_hashes.as_ref()?.get(&member.path)?;
                let (artifact, bound) =
                    (artifacts[index].name.clone(), rules.reads.contains(&index));
                Some(PackageSource {
                    artifact,
                    path: member.path.to_string(),
                    sha256: digest.to_string(),
                    bound,
                    is_previous_version: false,
                    is_shared: !artifacts[index].is_per_subject,
                    pattern: artifacts[index]
                        .is_searchable
                        .then(|| artifacts[index].pattern().to_string()),
                })
            }));
        }
        sources.extend(list_previous_versions(context, phase, lease, &sources));
        sources.dedup_by(|a, b| (&a.artifact, &a.path) == (&b.artifact, &b.path));
        let output = |(index, path): (ArtifactId, String)| PackageOutput {
            artifact: artifacts[index].name.clone(),
            is_pattern: context.bind_globs(index).is_some_and(|globs| {
                globs.pattern.as_path().is_none() && globs.pattern.to_string() == path
            }),
            path,
            // A review that rejects has no use for them.
            required: !(artifacts[index].optional
                || (rules.is_review() && rules.included_outputs.contains(&index))),
            may_be_empty: artifacts[index].may_be_empty,
            has_template: artifacts[index].template.is_some(),
            part: context.get_part(index).map(|part| part.name.clone()),
            schema: artifacts[index].schema.as_ref().and_then(|schema| schema.to_document()),
        };
        let gate = |gate: &Gate| PackageGate {
            code: gate.code.clone(),
            about: gate.about.clone(),
            check: gate.format_rule(),
            severity: gate.severity,
            back_to: gate.back_to.clone(),
        };
        let returned = |send_back: &crate::ledger::SendBack| PackageSendBack {
            from: send_back.from.clone(),
            findings: send_back.findings.clone(),
            evidence: send_back
                .evidence
                .iter()
                .filter_map(|path| {
                    Some((path.to_string(), text::decode(&context.view.read_bytes(path)?)?))
                })
                .collect(),
        };
        let revision = lease
            .baseline
            .reads
            .iter()
            .filter_map(|binding| binding.sha256)
            .chain(lease.baseline.targets.values().copied());
        let check_command =
            NextAction::Submit { task: &task.id, worker: &lease.worker }.to_string();
        let finish_command =
            NextAction::Complete { task: &task.id, worker: &lease.worker }.to_string();
        let send_backs = list_open_send_backs(context, phase)?;
        let is_sent_back = !send_backs.is_empty();
        let mut package = Self {
            worker: lease.worker.clone(),
            revision: Digest::of_parts(revision).to_string(),
            prompt: render(&rules.prompt)?,
            sources,
            changes,
            outputs: list_expected_outputs(context, phase).into_iter().map(output).collect(),
            settings: context.list_settings()?.to_vec(),
            gates: list_task_gates(context, phase).map(gate).collect(),
            sent_back: send_backs.into_iter().map(returned).collect(),
            // A revision must still do what the person asked.
            reopen_reason: context
                .history()
                .find_reopen_reason(phase)
                .filter(|_| is_sent_back || context.history().find_reopening(phase).is_some())
                .map(String::from),
            read_settings: settings_read::list_read_settings(context, phase)?,
            attempts: lease.attempts.clone(),
            needs_person: rules.who == Who::Person,
            independent_of: rules
                .independent_of
                .iter()
                .map(|&other| context.route.phases[other].id.clone())
                .collect(),
            in_place: rules.in_place,
            tools: rules.tools.clone(),
            session: render(&rules.session)?,
            reply: rules
                .reply
                .and_then(|index| Some(context.bind_globs(index)?.pattern.to_string())),
            check_command,
            finish_command: finish_command.clone(),
            left_out: Vec::new(),
            markdown: String::new(),
            task: Task { commands: vec![finish_command], ..task.clone() },
        };
        (package.markdown, package.left_out) =
            markdown::render_markdown(&package, budget, interface);
        Ok(package)
    }
}

/// Omits the handoff gates, and those on outputs that this task does not include.
fn list_task_gates<'c>(
    context: &'c SubjectContext,
    phase: PhaseId,
) -> impl Iterator<Item = &'c Gate> {
    let (rules, outputs) = (&context.route.phases[phase], context.list_task_outputs(phase));
    let is_left_out =
        move |used: &ArtifactId| rules.included_outputs.contains(used) && !outputs.contains(used);
    rules.gates.iter().filter(move |gate| {
        !gate.handoff && !context.list_used_artifacts(&gate.check).iter().any(&is_left_out)
    })
}

/// Returns the outputs that the workspace starts with, and that are not among `sources`.
fn list_previous_versions(
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
    sources: &[PackageSource],
) -> Vec<PackageSource> {
    let rules = &context.route.phases[phase];
    let withheld: HashSet<&str> =
        list_withheld_outputs(context, phase).map(|path| &**path).collect();
    let listed: HashSet<&str> = sources.iter().map(|source| source.path.as_str()).collect();
    let outputs = rules
        .writes
        .iter()
        .filter(|&&output| !(rules.in_place && context.route.artifacts[output].is_collection));
    let members = outputs.flat_map(|&output| {
        list_output_members(context, output).iter().map(move |member| (output, member))
    });
    members
        .filter(|(_, member)| {
            member.exists() && !withheld.contains(&*member.path) && !listed.contains(&*member.path)
        })
        .filter_map(|(output, member)| {
            Some(PackageSource {
                artifact: context.route.artifacts[output].name.clone(),
                path: member.path.to_string(),
                sha256: lease.initial_hashes.as_ref()?.get(&member.path)?.to_string(),
                bound: false,
                is_previous_version: true,
                is_shared: false,
                pattern: None,
            })
        })
        .collect()
}
