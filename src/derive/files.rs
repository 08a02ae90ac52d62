//! The files of an artifact for one subject.

use std::sync::{Arc, OnceLock};

use super::shared_files::SharedFiles;
use crate::diagnostic::Finding;
use crate::rules::{Artifact, Part, PartKind};
use crate::script::bindings::text::Text;
use crate::script::{Array, Dynamic};
use crate::text::markdown;
use crate::vfs::{Bytes, Content, Digest, Entry, GlobSet, ProjectPath, Recorder, Variables, View};

#[derive(Clone)]
pub(crate) enum FileState {
    Missing,
    Unreadable(crate::vfs::ReadError),
    File(Content),
}

#[derive(Clone)]
pub(crate) struct Member {
    pub path: ProjectPath,
    pub state: FileState,
    /// The hash that a receipt binds: the content without the sections that the engine regenerates.
    pub hash: Option<Digest>,
    pub(super) variables: Variables,
    /// In a change set: the file before the change.
    pub before: Option<Box<Member>>,
    /// The content of a file that is not text, if its artifact has `may_be_binary`.
    pub(super) bytes: Option<Bytes>,
}

pub(crate) struct FileSet {
    /// The artifact's pattern with the subject's variables filled in.
    pub globs: GlobSet,
    pub members: Vec<Member>,
    pub is_collection: bool,
    /// The error if a glob's members cannot be listed.
    pub list_error: Option<String>,
    digest: OnceLock<Option<Digest>>,
    pub(super) findings: OnceLock<Vec<Finding>>,
    /// Whether every member exists and is not empty.
    pub(super) is_filled: OnceLock<bool>,
}

impl Member {
    pub(crate) fn read(
        view: &dyn View,
        artifact: &Artifact,
        path: ProjectPath,
        variables: Variables,
    ) -> Self {
        let mut kept_bytes = None;
        let state = match view.read(&path).0 {
            Entry::Missing => FileState::Missing,
            Entry::Unreadable(cause) => FileState::Unreadable(cause),
            Entry::File(bytes) => {
                let content = Content::new(&path, &bytes);
                kept_bytes =
                    (artifact.may_be_binary && content.document.is_none()).then_some(bytes);
                FileState::File(share_content(artifact, &path, content))
            }
        };
        Self { bytes: kept_bytes, ..Self::from_state(artifact, path, state, variables) }
    }

    pub(super) fn from_state(
        artifact: &Artifact,
        path: ProjectPath,
        state: FileState,
        variables: Variables,
    ) -> Self {
        let hash = match &state {
            FileState::Missing => None,
            FileState::Unreadable(cause) => Some(cause.to_digest()),
            FileState::File(content) => Some(hash_identity(content, &artifact.projected_sections)),
        };
        Self { variables, ..Self::new(path, state, hash) }
    }

    pub(super) fn new(path: ProjectPath, state: FileState, hash: Option<Digest>) -> Self {
        Self { path, state, hash, variables: Vec::new(), before: None, bytes: None }
    }

    /// Returns its text, narrowed to `part`.
    pub(crate) fn to_part(&self, part: Option<&Part>) -> Text {
        let whole = self.to_text();
        match part.map(|part| part.bind(&self.variables)) {
            None => whole,
            Some(Part { kind: PartKind::Section, name }) => whole.get_section(&name),
            Some(Part { kind: PartKind::Key, name }) => whole.get_key(&name),
            Some(Part { kind: PartKind::Item, name }) => whole.get_item(&name),
        }
    }

    pub(crate) fn content(&self) -> Option<&Content> {
        match &self.state {
            FileState::File(content) => Some(content),
            _ => None,
        }
    }

    pub(crate) fn exists(&self) -> bool {
        self.hash.is_some()
    }

    pub(crate) fn to_text(&self) -> Text {
        let text = match &self.state {
            FileState::Missing => Text::missing(&self.path),
            FileState::Unreadable(cause) => {
                Text::opaque(&self.path, None, format!("`{}` {cause}", self.path))
            }
            FileState::File(Content { digest, document: Some(document) }) => {
                Text::file(document.clone(), digest.to_string())
            }
            FileState::File(Content { digest, .. }) => {
                Text::binary(&self.path, digest.to_string(), self.bytes.clone())
            }
        };
        let text = match &self.before {
            Some(before) => text.with_before(before.to_text()),
            None => text,
        };
        if self.variables.is_empty() { text } else { text.with_variables(self.variables.clone()) }
    }
}

/// A file that is cut into parts is read by many subjects, so its parsed form is kept.
fn share_content(artifact: &Artifact, path: &ProjectPath, content: Content) -> Content {
    if artifact.is_per_subject
        || artifact.refers_to_previous
        || (artifact.is_collection && artifact.part.is_none())
    {
        return content;
    }
    artifact.contents.get_or_compute(path.clone(), content.digest, || content)
}

/// Returns the hash that a receipt binds for `bytes` as the file `path` of `artifact`.
pub(crate) fn hash_bytes(artifact: Option<&Artifact>, path: &str, bytes: &[u8]) -> Digest {
    hash_identity(
        &Content::new(path, bytes),
        artifact.map_or(&[], |artifact| &artifact.projected_sections),
    )
}

fn hash_identity(content: &Content, projected: &[String]) -> Digest {
    let Some(text) = content.text().filter(|_| !projected.is_empty()) else {
        return content.digest;
    };
    let blanked = projected
        .iter()
        .fold(text.to_owned(), |text, title| markdown::replace_section(&text, title, ""));
    Digest::of_parts(blanked.lines().filter(|line| !line.trim().is_empty()))
}

impl FileSet {
    pub(crate) fn new(globs: GlobSet, is_collection: bool, members: Vec<Member>) -> Self {
        Self {
            globs,
            members,
            is_collection,
            list_error: None,
            digest: OnceLock::new(),
            findings: OnceLock::new(),
            is_filled: OnceLock::new(),
        }
    }

    /// Reads a single file or a glob. `globs` has no unbound variable.
    pub(super) fn read(
        view: &Recorder<&dyn View>,
        shared: &SharedFiles,
        artifact: &Artifact,
        globs: GlobSet,
    ) -> Arc<Self> {
        let paths = match globs.pattern.as_path() {
            Some(path) => path.map(|path| vec![path]),
            None => globs.list_paths(view).map_err(|error| error.to_string()),
        };
        let list_error = paths.as_ref().err().cloned();
        let member = |path| shared.read_member(view, artifact, path, Vec::new());
        let members = paths.unwrap_or_default().into_iter().map(member).collect();
        Arc::new(Self { list_error, ..Self::new(globs, artifact.is_collection, members) })
    }

    pub(crate) fn list_existing(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.exists())
    }

    pub(crate) fn find_member(&self, path: &str) -> Option<&Member> {
        self.members.iter().find(|member| &*member.path == path)
    }

    pub(crate) fn digest(&self) -> Option<Digest> {
        *self.digest.get_or_init(|| {
            self.hash_members(self.members.iter().filter_map(|m| Some((&*m.path, m.hash?))))
        })
    }

    /// Returns the artifact's hash if it had these `files`. Paths are relative to the first
    /// wildcard, so renaming the subject does not change it.
    pub(crate) fn hash_members<'a>(
        &self,
        mut files: impl Iterator<Item = (&'a str, Digest)>,
    ) -> Option<Digest> {
        if !self.is_collection {
            return files.next().map(|(_, digest)| digest);
        }
        let prefix = self.globs.pattern.literal_prefix();
        let mut files: Vec<_> = files
            .map(|(path, digest)| (path.strip_prefix(&prefix).unwrap_or(path), digest))
            .collect();
        files.sort_unstable();
        let parts = files.iter().flat_map(|(name, digest)| [name.as_bytes(), digest.as_ref()]);
        (!files.is_empty()).then(|| Digest::of_parts(parts))
    }

    /// The one file, narrowed to `part`.
    pub(crate) fn to_text(&self, part: Option<&Part>) -> Text {
        self.members.first().map_or_else(
            || Text::missing(&self.globs.pattern.to_string()),
            |member| member.to_part(part),
        )
    }

    pub(crate) fn to_script_value(&self, part: Option<&Part>) -> Dynamic {
        if self.is_collection {
            self.members
                .iter()
                .map(|member| Dynamic::from(member.to_part(part)))
                .collect::<Array>()
                .into()
        } else {
            Dynamic::from(self.to_text(part))
        }
    }
}
