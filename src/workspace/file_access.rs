//! A task's files, for a worker with no file system of its own.

use std::collections::HashSet;

use crate::derive::{SubjectContext, list_expected_outputs};
use crate::diagnostic::{Finding, IoContext, code, suggest_name};
use crate::rules::PhaseId;
use crate::store::{Lease, Store};
use crate::transition::find_output;
use crate::vfs::{Bytes, ProjectPath, View, compare_naturally, join};
use crate::{Error, Result, text};

#[derive(Clone, Debug)]
pub enum FileEdit {
    Write(String),
    Append(String),
    /// `old` must occur exactly once.
    Replace {
        old: String,
        new: String,
    },
    Remove,
}

/// The files that a worker may read.
pub(crate) struct VisibleFiles {
    /// The directory that `paths` are relative to, within the project.
    directory: String,
    pub paths: Vec<String>,
}

impl VisibleFiles {
    /// Returns the files of an open task.
    pub(crate) fn for_open_task(
        store: &Store,
        context: &SubjectContext,
        phase: PhaseId,
        lease: &Lease,
    ) -> Result<Self> {
        if context.route.phases[phase].in_place {
            // A file that git ignores, such as one with secrets, is visible only if the phase declares it.
            let tracked = super::manifest::list_tracked_paths(&*context.deriver.view)?;
            return Ok(Self::in_project(context, phase, &tracked));
        }
        let workspace = store.workspace(lease);
        let paths = workspace.scan()?.files.keys().map(ProjectPath::to_string).collect();
        Ok(Self::new(workspace.path, paths))
    }

    /// Returns the phase's declared files and `other_paths`, without the hidden inputs.
    pub(crate) fn in_project(
        context: &SubjectContext,
        phase: PhaseId,
        other_paths: &[ProjectPath],
    ) -> Self {
        let rules = &context.route.phases[phase];
        let list_paths = |artifact| {
            context
                .get_files(artifact)
                .into_iter()
                .flat_map(|files| files.list_existing())
                .map(|member| &member.path)
        };
        let hidden: HashSet<_> = rules.hidden.iter().copied().flat_map(list_paths).collect();
        let paths = rules.artifacts().flat_map(list_paths).chain(other_paths);
        Self::new(
            String::new(),
            paths.filter(|path| !hidden.contains(path)).map(ProjectPath::to_string).collect(),
        )
    }

    fn new(directory: String, mut paths: Vec<String>) -> Self {
        paths.sort_by(|a, b| compare_naturally(a, b));
        paths.dedup();
        Self { directory, paths }
    }

    fn contains(&self, path: &str) -> bool {
        self.paths.iter().any(|visible| visible == path)
    }

    pub(crate) fn read_text(&self, view: &dyn View, path: &str) -> Result<String> {
        if !self.contains(path) {
            let fix = suggest_name(path, self.paths.iter().map(String::as_str));
            return Err(Error::refused(
                code::ARTIFACT_MISSING,
                format!("the task has no file `{path}`"),
                fix,
            ));
        }
        decode_text(path, view.read_bytes(&join(&self.directory, path)))
    }

    /// Returns the current content of an output, or an error if the worker may not write `path`.
    pub(crate) fn read_output(
        &self,
        context: &SubjectContext,
        phase: PhaseId,
        path: &ProjectPath,
    ) -> Result<Option<Bytes>> {
        if find_output(context, phase, path).is_none() {
            return Err(report_not_an_output(context, phase, path));
        }
        match context
            .deriver
            .view
            .try_read(&join(&self.directory, path))
            .with_io_context("read", path)?
        {
            Some(_) if !self.contains(path) => Err(report_not_an_output(context, phase, path)),
            bytes => Ok(bytes),
        }
    }
}

pub(crate) fn parse_task_path(path: &str) -> Result<ProjectPath> {
    ProjectPath::new(&path.replace('\\', "/"))
        .map_err(|cause| Error::usage(cause, "give the path as the task lists it"))
}

pub(crate) fn decode_text(path: &str, bytes: Option<Bytes>) -> Result<String> {
    bytes.and_then(|bytes| text::decode(&bytes)).ok_or_else(|| {
        let fix = "leave this file to a worker with other tools";
        let finding = Finding::new(code::ARTIFACT_UNREADABLE, format!("`{path}` is not text"), fix);
        Error::Refused(vec![finding.with_path(path)])
    })
}

fn report_not_an_output(context: &SubjectContext, phase: PhaseId, path: &str) -> Error {
    let outputs = list_expected_outputs(context, phase);
    let fix = suggest_name(path, outputs.iter().map(|(_, path)| path.as_str()));
    let message = format!("`{path}` is not an output of this task");
    Error::Refused(vec![Finding::new(code::OUTPUT_OUTSIDE_CONTRACT, message, fix).with_path(path)])
}

impl FileEdit {
    pub(crate) fn apply(self, path: &str, before: Option<Bytes>) -> Result<Option<String>> {
        let current = || before.map_or(Ok(String::new()), |bytes| decode_text(path, Some(bytes)));
        Ok(match self {
            Self::Remove => None,
            Self::Write(text) => Some(text),
            Self::Append(text) => Some(current()? + text.as_str()),
            Self::Replace { old, new } => {
                let (text, old) = (current()?, old.replace("\r\n", "\n"));
                let count = text.matches(&old).count();
                if count != 1 {
                    return Err(Error::usage(
                        format!("the text to replace occurs {count} times in `{path}`"),
                        "quote a passage that occurs exactly once",
                    ));
                }
                Some(text.replacen(&old, &new, 1))
            }
        })
    }
}
