//! The task as an unattended agent reads it. The run submits the work, so the agent gets no
//! commands.

use super::markdown::{self, fit_to_budget, format_bullets, format_finding, wrap_in_fence};
use super::{PackageOutput, PackageSource};
use crate::diagnostic::{Error, Result, code};
use crate::text;
use crate::vfs::{Disk, Glob, GlobSet, View};
use crate::workspace::Opened;

/// How the task reaches its agent, and how the result comes back.
#[derive(Clone, Copy)]
pub(crate) enum Delivery<'a> {
    /// A program that works in the task's directory, with the phase's tools.
    Program,
    /// A model that has no tools, and returns every output in its answer.
    Model { answer_format: &'a str },
}

impl Opened {
    /// Renders the whole task. An agent with no tools gets its files in the text, so nothing can be
    /// omitted.
    pub(crate) fn render_brief(&self, delivery: Delivery, budget: usize) -> Result<String> {
        let (package, is_model) = (&self.package, matches!(delivery, Delivery::Model { .. }));
        let has_tools = !is_model && package.tools.as_ref().is_none_or(|tools| !tools.is_empty());
        let choose = |with_tools: &dyn Fn() -> String, without: &dyn Fn() -> String| {
            if has_tools { with_tools() } else { without() }
        };
        let facts = [
            package.task.title.clone(),
            package.task.role.as_ref().map(|role| format!("Role: {role}")),
        ];
        let outputs = || {
            markdown::format_outputs(
                package,
                markdown::RUN_OUTPUT_LOCATION,
                package.reply.as_deref(),
            )
        };
        // What a phase's tasks have in common comes first, where a provider can cache it.
        let common_parts = [
            (0, "Task", format_bullets(facts.into_iter().flatten())),
            (4, "Schemas", markdown::format_schemas(package)),
            (3, "Gates", markdown::format_gates(package)),
            (6, "Settings", markdown::format_settings(package)),
            (
                7,
                "Shared sources",
                choose(&String::new, &|| self.quote_sources(|source| source.is_shared)),
            ),
            (2, "Instructions", package.prompt.clone().unwrap_or_default()),
        ];
        let own_parts = [
            (
                7,
                "Sources",
                choose(&|| markdown::format_sources(package), &|| {
                    self.quote_sources(|source| !source.is_shared)
                }),
            ),
            (6, "Changes", markdown::format_changes(package)),
            (0, "Outputs", choose(&outputs, &String::new)),
            (8, "The outputs as they are now", choose(&String::new, &|| self.quote_outputs())),
            (1, "What to change", markdown::format_requests(package)),
            (5, "The review", markdown::format_evidence(package)),
            (1, "What is wrong now", markdown::format_findings(package)),
            (1, "Why the last attempt was refused", self.format_refusal()),
            (0, "Finishing", self.format_final_instructions(delivery)),
        ];
        let text = if is_model {
            let render = |title: &str, parts: Vec<_>| fit_to_budget(title, parts, usize::MAX, "").0;
            let phase = format!("{}/{}", package.task.route, package.task.phase);
            render(&format!("Phase {phase}"), common_parts.into())
                + "\n"
                + &*render(&package.task.id, own_parts.into())
        } else {
            let json_location = match package.in_place {
                true => format!("`{}`", self.instructions.with_extension("json").display()),
                false => "`.gatefold/task.json`".into(),
            };
            let mut parts = Vec::from(common_parts);
            // A program reads the instructions first.
            parts[1..].rotate_right(1);
            parts.extend(own_parts);
            fit_to_budget(
                &package.task.id,
                parts,
                if has_tools { budget } else { usize::MAX },
                &json_location,
            )
            .0
        };
        let length = text.chars().count();
        if length > budget && !has_tools {
            return Err(Error::refused(
                code::AGENT_UNFIT,
                format!(
                    "with no tools the agent must be sent all {length} characters of the task, and the budget is {budget}"
                ),
                "give the phase less to read, or raise `package_budget` in gatefold.toml",
            ));
        }
        Ok(text)
    }

    /// Renders a retry for an agent whose session already contains the task.
    pub(crate) fn render_follow_up(&self, delivery: Delivery) -> String {
        let parts = vec![
            (0, "Why the last attempt was refused", self.format_refusal()),
            (0, "Finishing", self.format_final_instructions(delivery)),
        ];
        fit_to_budget(&self.package.task.id, parts, usize::MAX, "").0
    }

    /// Returns the path and the text of each text file that the workspace has for `output`.
    pub(crate) fn read_outputs(&self, output: &PackageOutput) -> Vec<(String, String)> {
        let Ok(view) = Disk::open(&self.workspace) else { return Vec::new() };
        let glob = Glob::parse(&output.path).ok().filter(|_| output.is_pattern);
        let paths = glob.and_then(|glob| GlobSet::new(glob).list_paths(&view).ok());
        let paths = paths.map_or(vec![output.path.clone()], |paths| {
            paths.iter().map(ToString::to_string).collect()
        });
        paths
            .into_iter()
            .filter_map(|path| Some((path.clone(), text::decode(&view.read_bytes(&path)?)?)))
            .collect()
    }

    /// Quotes the sources that neither the prompt nor [`Self::quote_outputs`] contains.
    fn quote_sources(&self, is_selected: fn(&PackageSource) -> bool) -> String {
        let (package, mut seen) = (&self.package, std::collections::HashSet::new());
        let is_output = |source: &PackageSource| {
            package.outputs.iter().any(|output| output.artifact == source.artifact)
        };
        let quote_source = |source: &PackageSource| {
            let bytes = std::fs::read(self.workspace.join(&source.path)).ok()?;
            match text::decode(&bytes) {
                Some(text)
                    if package
                        .prompt
                        .as_ref()
                        .is_some_and(|prompt| prompt.contains(text.trim())) =>
                {
                    None
                }
                Some(text) => Some(quote_file(&source.path, &text)),
                None => Some(format!("`{}` is not text, and cannot be shown.\n\n", source.path)),
            }
        };
        let sources = package
            .sources
            .iter()
            .filter(|source| source.pattern.is_none() && seen.insert(&source.path));
        sources
            .filter(|source| is_selected(source) && !is_output(source))
            .filter_map(quote_source)
            .collect()
    }

    fn quote_outputs(&self) -> String {
        let files = self.package.outputs.iter().flat_map(|output| self.read_outputs(output));
        files.map(|(path, text)| quote_file(&path, &text)).collect()
    }

    fn format_refusal(&self) -> String {
        let findings = self.package.attempts.last().map_or(&[][..], |attempt| &attempt.findings);
        let causes = findings.iter().filter(|finding| finding.code != code::PREFLIGHT_FAILED);
        // What a note says after the semicolon is for a person.
        let notes = self
            .notes
            .iter()
            .map(|note| note.split("; `gatefold ").next().unwrap_or_default().to_owned());
        causes.map(format_finding).chain([format_bullets(notes)]).collect()
    }

    fn format_final_instructions(&self, delivery: Delivery) -> String {
        match delivery {
            Delivery::Model { answer_format } => format!(
                "Nobody can answer a question, and nothing can be looked up or skipped, so work from what is above.\n\n{answer_format}"
            ),
            Delivery::Program => {
                let note = if self.package.tools.as_ref().is_some_and(Vec::is_empty) {
                    "You have no tools, and need none. "
                } else {
                    ""
                };
                note.to_owned()
                    + &*markdown::format_finishing(&self.package, markdown::Interface::Run)
            }
        }
    }
}

fn quote_file(path: &str, text: &str) -> String {
    format!("`{path}`:\n\n{}\n", wrap_in_fence("", text))
}
