//! Installs and removes the skill, the instructions, the MCP entry and the hooks in a project.
//!
//! Every file is computed before any is written, and all are written in one commit.

mod components;
mod json;
mod markdown;
mod toml;

use std::path::Path;
use std::sync::Arc;

use components::{AGENTS_FILE, Component};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::AgentProgram;
use super::tool_policy::resolve_symlinks;
use crate::diagnostic::{Error, Finding, IoContext, Result, code};
use crate::engine::Actor;
use crate::store::{ProjectLock, SnapshotReason, Store, Version};
use crate::vfs::{Bytes, Disk, Entry, ProjectPath, View};

/// The MCP server's name in an agent's settings.
const SERVER: &str = "gatefold";
/// What the snapshots are labelled with.
const LABEL: &str = "setup";

fn list_server_arguments(program: AgentProgram) -> [&'static str; 3] {
    ["mcp", "--as", program.name()]
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Setup {
    pub program: AgentProgram,
    pub undo: bool,
    /// Write nothing.
    pub preview: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct SetupReport {
    pub changes: Vec<SettingsChange>,
    pub notes: Vec<String>,
    pub preview: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct SettingsChange {
    pub path: String,
    /// `create`, `change` or `remove`.
    pub action: &'static str,
    pub diff: String,
}

/// Why a file cannot be merged into. The text completes "the file …".
struct MergeError {
    predicate: String,
    line: Option<usize>,
}

impl MergeError {
    fn new(predicate: impl Into<String>) -> Self {
        Self { predicate: predicate.into(), line: None }
    }

    fn into_error(self, path: &str) -> Error {
        let fix = "fix it, then run this again; no file was changed";
        let finding =
            Finding::new(code::ARTIFACT_UNREADABLE, format!("`{path}` {}", self.predicate), fix);
        Error::Refused(vec![finding.with_path(path).with_line(self.line)])
    }
}

/// Edits `saved` as plain LF text, and keeps its byte-order mark and its line ends.
fn edit_preserving_format(
    saved: &str,
    edit: impl FnOnce(&str) -> Result<String, MergeError>,
) -> Result<String, MergeError> {
    let body = saved.trim_start_matches('\u{feff}');
    let mark = &saved[..saved.len() - body.len()];
    let crlf = body.contains('\n') && body.matches("\r\n").count() == body.matches('\n').count();
    let plain = if crlf { body.replace("\r\n", "\n") } else { body.into() };
    Ok(match edit(&plain)? {
        same if same == plain => saved.into(),
        nothing if nothing.is_empty() => nothing,
        edited if crlf => [mark, &edited.replace('\n', "\r\n")].concat(),
        edited => [mark, &edited].concat(),
    })
}

struct SetupDirectory<'a> {
    root: &'a Path,
    disk: Arc<Disk>,
}

impl SetupDirectory<'_> {
    /// People often link one agent's file to another's. The link stays, and its target is edited.
    fn resolve_path(&self, path: &str) -> Result<ProjectPath> {
        let target = resolve_symlinks(&self.root.join(path));
        let inside = target.strip_prefix(resolve_symlinks(self.root)).ok().and_then(|inside| {
            ProjectPath::new(&inside.to_str()?.replace(std::path::MAIN_SEPARATOR, "/")).ok()
        });
        inside.ok_or_else(|| {
            MergeError::new("is behind a symlink that points outside the project").into_error(path)
        })
    }

    fn read_text(&self, path: &str) -> Result<Option<String>> {
        match self.disk.read(path).0 {
            Entry::Missing => Ok(None),
            Entry::Unreadable(cause) => Err(MergeError::new(cause.to_string()).into_error(path)),
            Entry::File(bytes) => String::from_utf8(Arc::unwrap_or_clone(bytes))
                .map(Some)
                .map_err(|_| MergeError::new("is not saved as UTF-8").into_error(path)),
        }
    }

    fn has_hooks_of(&self, program: AgentProgram) -> bool {
        components::list_components(program)
            .into_iter()
            .filter(|(_, component)| *component == Component::Hooks)
            .any(|(path, component)| {
                let text = self.read_text(path).ok().flatten().unwrap_or_default();
                edit_preserving_format(&text, |text| component.uninstall(text, program))
                    .is_ok_and(|rest| rest != text)
            })
    }
}

impl Setup {
    pub(crate) fn run(&self, root: &Path, actor: &Actor) -> Result<SetupReport> {
        if actor.is_agent && !self.preview {
            let message = "only a person may change an agent's set-up";
            return Err(Error::refused(code::PERSON_REQUIRED, message, "leave it to a person"));
        }
        let directory = SetupDirectory {
            root,
            disk: Disk::open(root).with_io_context("open", root.display())?.into(),
        };
        let store = Store::new(directory.disk.clone());
        let lock =
            (!self.preview).then(|| ProjectLock::acquire(&store, &actor.name)).transpose()?;
        let (mut files, mut changes, mut notes) = (Vec::new(), Vec::new(), Vec::new());
        for (path, components) in self.list_files(&directory)? {
            let old = directory.read_text(&path)?;
            let before = old.as_deref().unwrap_or_default();
            let merged = self
                .edit_file(before, &components, self.undo)
                .map_err(|error| error.into_error(&path))?;
            if components.iter().any(|component| {
                component.is_customized(before.trim_start_matches('\u{feff}'), self.program)
            }) {
                notes.push(format!(
                    "`{path}` has a `{SERVER}` server of your own, which was left as it is"
                ));
            }
            if merged == before {
                continue;
            }
            let original = self
                .undo
                .then(|| self.find_original(&store, &path, &components, before))
                .transpose()?
                .flatten();
            let new = original.or((!merged.is_empty()).then_some(merged));
            changes.push(SettingsChange::new(&path, old.as_deref(), new.as_deref()));
            files.push((path, new.map(|text| Bytes::new(text.into()))));
        }
        if let Some(lock) = lock.filter(|_| !files.is_empty()) {
            lock.write_scaffolding(LABEL, &files)?;
            for (path, _) in files.iter().filter(|(_, bytes)| bytes.is_none()) {
                store.remove_empty_directories_above(path);
            }
        }
        if !self.undo {
            notes.extend(self.list_notes(!changes.is_empty()));
        }
        Ok(SetupReport { changes, notes, preview: self.preview })
    }

    /// The files to edit, each with its parts.
    fn list_files(
        &self,
        directory: &SetupDirectory,
    ) -> Result<IndexMap<ProjectPath, Vec<Component>>> {
        let others =
            AgentProgram::ALL.into_iter().filter(|other| self.undo && *other != self.program);
        let still_used: Vec<_> = others
            .filter(|other| directory.has_hooks_of(*other))
            .flat_map(components::list_components)
            .filter(|(_, component)| matches!(component, Component::Skill | Component::Section))
            .filter_map(|(path, _)| directory.resolve_path(path).ok())
            .collect();
        let (mut files, agents_file) =
            (IndexMap::<_, Vec<_>>::new(), directory.resolve_path(AGENTS_FILE)?);
        for (path, component) in components::list_components(self.program) {
            let path = directory.resolve_path(path)?;
            let imports_itself = matches!(component, Component::Import(_)) && path == agents_file;
            if !imports_itself && !still_used.contains(&path) {
                files.entry(path).or_default().push(component);
            }
        }
        Ok(files)
    }

    fn edit_file(
        &self,
        saved: &str,
        components: &[Component],
        undo: bool,
    ) -> Result<String, MergeError> {
        let step = if undo { Component::uninstall } else { Component::install };
        edit_preserving_format(saved, |text| {
            components
                .iter()
                .try_fold(text.to_owned(), |text, component| step(*component, &text, self.program))
        })
    }

    /// Returns the exact text that `setup` replaced, if this machine has it and nothing has changed
    /// since.
    fn find_original(
        &self,
        store: &Store,
        path: &ProjectPath,
        components: &[Component],
        current: &str,
    ) -> Result<Option<String>> {
        let versions = store.snapshots().list_versions(0)?;
        let mut own =
            versions.iter().rev().filter(|version| version.path == *path && version.task == LABEL);
        let (
            Some(Version { why: SnapshotReason::Written, .. }),
            Some(replaced @ Version { why: SnapshotReason::Replaced, .. }),
        ) = (own.next(), own.next())
        else {
            return Ok(None);
        };
        let text = store
            .snapshots()
            .read_blob(replaced.blob)?
            .and_then(|bytes| String::from_utf8(bytes.to_vec()).ok());
        let edits_to = |text: &str, undo, expected: &str| {
            self.edit_file(text, components, undo).is_ok_and(|edited| edited == expected)
        };
        Ok(text.filter(|text| edits_to(text, false, current) && edits_to(text, true, text)))
    }

    fn list_notes(&self, changed: bool) -> Vec<String> {
        let program = format!("gatefold{}", std::env::consts::EXE_SUFFIX);
        let search = std::env::var_os("PATH").unwrap_or_default();
        let missing =
            !std::env::split_paths(&search).any(|directory| directory.join(&program).is_file());
        let consent = match self.program {
            AgentProgram::Claude => {
                "start Claude Code in this directory, and approve the `gatefold` MCP server"
            }
            AgentProgram::Codex => {
                "start Codex in this directory, trust the project, and trust the hooks under `/hooks`"
            }
            AgentProgram::Gemini => "start Gemini CLI in this directory, and trust the directory",
        };
        let path = "`gatefold` is not on the PATH, and the hooks and the MCP server cannot start until it is";
        [(missing, path), (changed && !self.preview, consent)]
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, note)| note.into())
            .collect()
    }
}

impl SettingsChange {
    fn new(path: &str, old: Option<&str>, new: Option<&str>) -> Self {
        let action = match (old, new) {
            (None, _) => "create",
            (_, None) => "remove",
            _ => "change",
        };
        let diff = similar::TextDiff::from_lines(old.unwrap_or_default(), new.unwrap_or_default());
        Self { path: path.into(), action, diff: diff.unified_diff().context_radius(1).to_string() }
    }
}
