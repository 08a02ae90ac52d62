//! The header of a test file: a project to start from, and a subject in it that reaches a phase.

use super::{format_toml_key, format_toml_string};
use crate::rules::{Artifact, ArtifactId, PhaseId, Route, RuleSet, Subjects, TaskKind};
use crate::text::data::Format;
use crate::tools::test::find_sample_subjects;
use crate::vfs::{Glob, Variables};

const SCHEMA: &str = "#:schema ../.schemas/scenario.json\n";
const MAX_SAMPLES_TRIED: usize = 3;
const SUBJECT: &str = "example";

/// Returns a header for each of the rule set's samples, and last a generated one.
pub(crate) fn list_headers(rules: &RuleSet, route: &Route, phase: PhaseId) -> Vec<String> {
    let subjects = find_sample_subjects(&rules.directory, &route.id, &route.phases[phase].id);
    let format_header = |(sample, subject): (Option<String>, String)| {
        let sample = sample
            .map_or(String::new(), |name| format!("sample = {}\n", format_toml_string(&name)));
        format!("{SCHEMA}{sample}subject = {}\n", format_toml_string(&subject))
    };
    subjects
        .into_iter()
        .take(MAX_SAMPLES_TRIED)
        .map(format_header)
        .chain([generate_header(route, phase)])
        .collect()
}

/// Describes an empty project, with a placeholder for each file and answer on the path to `phase`.
fn generate_header(route: &Route, phase: PhaseId) -> String {
    let variables: Variables =
        route.variables.iter().map(|item| (item.clone(), SUBJECT.into())).collect();
    let entry = |pattern: &Glob| {
        let path = pattern.bind(&variables).to_string().replace("**/", "").replace('*', SUBJECT);
        let content = match Format::from_path(&path) {
            Format::FrontMatter => format_toml_string("Put a realistic text here."),
            _ => "{ example = true }".into(),
        };
        format!("{} = {content}\n", format_toml_string(&path))
    };
    let (mut files, mut outputs, mut answers) = (Vec::new(), Vec::new(), Vec::new());
    match &route.subjects {
        Subjects::Each { globs, .. } if globs.pattern.matches_directories => {
            let directory = globs.pattern.bind(&variables).to_string();
            files.push(entry(&Glob::from_literal_path(&format!(
                "{}/.gitkeep",
                directory.trim_end_matches('/')
            ))));
        }
        Subjects::Each { globs, .. } => files.push(entry(&globs.pattern)),
        _ => {}
    }
    let required = |index: &ArtifactId| {
        Some(&route.artifacts[*index])
            .filter(|item| item.is_always_required() && !item.refers_to_previous)
    };
    for &index in route.phases[phase].ancestors.iter().chain([&phase]) {
        let rules = &route.phases[index];
        let inputs = rules.reads.iter().chain(&rules.context).filter_map(required);
        files.extend(
            inputs.filter(|item| item.writers.is_empty()).map(Artifact::pattern).map(entry),
        );
        let written = rules.writes.iter().filter(|_| rules.kind() == TaskKind::Work);
        outputs.extend(written.filter_map(required).map(Artifact::pattern).map(entry));
        let forward_option = rules.job.options().iter().find(|option| option.back_to.is_none());
        let task = format_toml_key(&route.format_task_id("", index));
        answers.extend(
            forward_option.map(|option| format!("{task} = {}\n", format_toml_string(&option.id))),
        );
    }
    let subject =
        route.format_subject_id(&route.format_subject_name(&variables).unwrap_or_default());
    let tables = [
        ("# The project that each scenario starts from.\n[files]", files),
        ("# What the workers submit.\n[outputs]", outputs),
        ("[answers]", answers),
    ];
    let table = |(header, mut entries): (&str, Vec<String>)| {
        entries.sort();
        entries.dedup();
        (!entries.is_empty()).then(|| format!("\n{header}\n{}", entries.concat()))
    };
    let tables: String = tables.into_iter().filter_map(table).collect();
    format!("{SCHEMA}sample = \"\"\nsubject = {}\n{tables}", format_toml_string(&subject))
}
