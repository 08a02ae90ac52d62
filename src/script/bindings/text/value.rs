//! `Text`: a file, or a range of one that maps back to its source.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use regex::Regex;
use rhai::{Dynamic, ImmutableString};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::transforms::Prose;
use crate::text::data::{Format, find_pointer_line};
use crate::text::mapped::Mapped;
use crate::text::{self, Document};

/// An artifact, a part of one, or a plain string. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Text {
    pub(super) file: Arc<TextFile>,
    /// The derived text that `range` indexes, or `None` for the file itself.
    pub(super) view: Option<Arc<MappedView>>,
    pub(super) range: Range<usize>,
    pub(super) kind: TextKind,
    variables: Option<Arc<[(String, String)]>>,
    /// For a member of a change set: the file before the change.
    pub(super) before: Option<Arc<Text>>,
}

pub(super) struct TextFile {
    pub document: Arc<Document>,
    content: FileContent,
    sha256: Option<String>,
    pub data: OnceLock<Dynamic>,
    pub prose: OnceLock<Arc<Prose>>,
}

enum FileContent {
    Readable,
    Missing,
    Opaque {
        reason: String,
        /// Kept only for an artifact with `may_be_binary`.
        bytes: Option<Arc<Vec<u8>>>,
    },
    /// The document is the compact JSON of what `whole` holds at `pointer`.
    Key {
        whole: Arc<Document>,
        pointer: String,
    },
}

/// Text made from the text that starts at `start` in `parent`, or in the file.
pub(super) struct MappedView {
    pub mapped: Mapped,
    pub parent: Option<Arc<MappedView>>,
    pub start: usize,
}

/// What kind of element a text is. Its ranges index the same view as the text's own range.
#[derive(Clone)]
pub(super) enum TextKind {
    Whole,
    Absent,
    Part,
    Section {
        title: ImmutableString,
        level: usize,
        heading: Range<usize>,
    },
    Item {
        depth: usize,
        checked: Option<bool>,
    },
    Field {
        key: ImmutableString,
    },
    Line {
        in_code: bool,
        in_comment: bool,
    },
    Table {
        header: Arc<[Range<usize>]>,
        rows: Arc<[Text]>,
    },
    Row {
        header: Arc<[Range<usize>]>,
        cells: Arc<[Range<usize>]>,
    },
    Phrase(ImmutableString),
    /// A match, or a part that starts with one. Text before the first match has no groups.
    Match {
        regex: Arc<Regex>,
        groups: Arc<[Option<Range<usize>>]>,
    },
    Run {
        origin: Arc<Text>,
    },
}

impl Text {
    pub(crate) fn file(document: Arc<Document>, sha256: String) -> Text {
        Text::new(document, FileContent::Readable, Some(sha256))
    }

    pub(crate) fn missing(path: &str) -> Text {
        Text::new(create_empty_document(path), FileContent::Missing, None).create_absent()
    }

    /// A file that exists but is not text. Reading it throws `reason`.
    pub(crate) fn opaque(path: &str, sha256: Option<String>, reason: String) -> Text {
        Text::new(create_empty_document(path), FileContent::Opaque { reason, bytes: None }, sha256)
    }

    /// A file that is not UTF-8 text. Scripts can convert it if it has its `bytes`.
    pub(crate) fn binary(path: &str, sha256: String, bytes: Option<Arc<Vec<u8>>>) -> Text {
        let content = FileContent::Opaque { reason: format!("`{path}` is not UTF-8 text"), bytes };
        Text::new(create_empty_document(path), content, Some(sha256))
    }

    pub(super) fn get_bytes(&self) -> Result<&[u8], String> {
        match &self.file.content {
            FileContent::Opaque { bytes: Some(bytes), .. } => Ok(bytes),
            FileContent::Opaque { reason, .. } if self.file.sha256.is_some() => {
                Err(format!("{reason}, and its artifact does not have `may_be_binary = true`"))
            }
            FileContent::Missing => Err(format!("`{}` is missing", self.path())),
            _ => self.as_str().map(str::as_bytes),
        }
    }

    /// Returns a file with the same path and the content `text`.
    pub(super) fn replace_content(&self, text: String) -> Text {
        let file =
            Text::new(Arc::new(Document::new(self.path(), text)), FileContent::Readable, None);
        Text { variables: self.variables.clone(), ..file }
    }

    /// A string that is in no file.
    pub(crate) fn string(string: &str) -> Text {
        Text::new(Arc::new(Document::new("", string.to_owned())), FileContent::Readable, None)
    }

    fn new(document: Arc<Document>, content: FileContent, sha256: Option<String>) -> Text {
        let range = 0..document.text().len();
        let file =
            TextFile { document, content, sha256, data: OnceLock::new(), prose: OnceLock::new() };
        Text {
            file: Arc::new(file),
            view: None,
            range,
            kind: TextKind::Whole,
            variables: None,
            before: None,
        }
    }

    /// Sets what scripts read as `vars`.
    pub(crate) fn with_variables(self, variables: Vec<(String, String)>) -> Text {
        Text { variables: Some(variables.into()), ..self }
    }

    /// The part of the data at a key such as `scenes.0.id`. Data that does not parse is opaque.
    pub(crate) fn get_key(&self, dotted_key: &str) -> Text {
        let pointer =
            format!("/{}", dotted_key.replace('~', "~0").replace('/', "~1").replace('.', "/"));
        let found = match self.data().map(|data| data.pointer(&pointer)) {
            Ok(Some(value)) => {
                let (whole, pointer) = match &self.file.content {
                    FileContent::Key { whole, pointer: outer } => {
                        (whole.clone(), format!("{outer}{pointer}"))
                    }
                    _ => (self.file.document.clone(), pointer),
                };
                let document = Arc::new(Document::new(self.path(), value.to_string()));
                Text::new(document, FileContent::Key { whole, pointer }, None)
            }
            Err(reason) if self.exists() => Text::opaque(self.path(), self.sha256(), reason),
            _ => return self.create_absent(),
        };
        Text { variables: self.variables.clone(), ..found }
    }

    pub(crate) fn exists(&self) -> bool {
        !matches!(self.kind, TextKind::Absent)
    }

    pub(crate) fn path(&self) -> &str {
        self.file.document.path()
    }

    pub(crate) fn variables(&self) -> &[(String, String)] {
        self.variables.as_deref().unwrap_or_default()
    }

    /// The line in the file, from 1. For a section it is that of the heading.
    pub(crate) fn line(&self) -> usize {
        let start = self.get_anchor_offset();
        self.get_line_number(self.to_file_range(start..start).start)
    }

    pub(super) fn last_line(&self) -> usize {
        self.get_line_number(self.to_file_range(self.range.clone()).end.saturating_sub(1))
            .max(self.line())
    }

    fn get_anchor_offset(&self) -> usize {
        match &self.kind {
            TextKind::Section { heading, .. } => heading.start,
            _ => self.range.start,
        }
    }

    fn get_line_number(&self, byte: usize) -> usize {
        match &self.file.content {
            FileContent::Key { whole, pointer } => {
                find_pointer_line(Format::from_path(whole.path()), whole.text(), pointer)
                    .unwrap_or(1)
            }
            _ if byte == 0 => 1,
            _ => self.file.document.get_line_number(byte),
        }
    }

    /// Whether the text has a source line.
    pub(super) fn has_line(&self) -> bool {
        matches!(self.file.content, FileContent::Readable | FileContent::Key { .. })
    }

    pub(crate) fn as_str(&self) -> Result<&str, String> {
        match &self.file.content {
            FileContent::Opaque { reason, .. } => Err(reason.clone()),
            _ => Ok(&self.get_backing_text()[self.range.clone()]),
        }
    }

    pub(crate) fn count_words(&self) -> Result<usize, String> {
        self.as_str().map(text::count_words)
    }

    pub(crate) fn data(&self) -> Result<&Value, String> {
        let path = self.path();
        let (document, pointer) = match (&self.file.content, &self.kind) {
            (FileContent::Opaque { reason, .. }, _) => return Err(reason.clone()),
            (FileContent::Missing, _) => {
                return Err(format!("`{path}` is missing, so it has no data"));
            }
            (FileContent::Readable, TextKind::Whole) => (&self.file.document, ""),
            (FileContent::Key { whole, pointer }, TextKind::Whole) => (whole, pointer.as_str()),
            _ => return Err(format!("this part of `{path}` has no data")),
        };
        let data = document.data().map_err(|error| match error.line {
            Some(line) => format!("`{path}` does not parse at line {line}: {error}"),
            None => format!("`{path}` does not parse: {error}"),
        })?;
        Ok(data.pointer(pointer).unwrap_or(&Value::Null))
    }

    pub(crate) fn sha256(&self) -> Option<String> {
        match (&self.kind, &self.file.sha256) {
            (TextKind::Absent, _) => None,
            (TextKind::Whole, Some(known)) => Some(known.clone()),
            _ => self.as_str().ok().map(sha256),
        }
    }

    /// Returns the whole view or file that `range` indexes.
    pub(super) fn get_backing_text(&self) -> &str {
        self.view.as_ref().map_or(self.file.document.text(), |view| view.mapped.text())
    }

    /// Maps a range of the backing text to a byte range of the file.
    pub(super) fn to_file_range(&self, mut range: Range<usize>) -> Range<usize> {
        for view in std::iter::successors(self.view.as_deref(), |view| view.parent.as_deref()) {
            let source = view.mapped.get_source_range(range);
            range = view.start + source.start..view.start + source.end;
        }
        let text = self.file.document.text();
        text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end)
    }

    /// `range` indexes the backing text.
    pub(super) fn slice_backing_text(&self, range: Range<usize>, kind: TextKind) -> Text {
        self.slice_view(self.view.clone(), range, kind)
    }

    /// `range` indexes this text.
    pub(super) fn slice(&self, range: Range<usize>, kind: TextKind) -> Text {
        self.slice_backing_text(self.to_backing_range(range), kind)
    }

    /// Maps a range of this text to a range of the backing text.
    pub(super) fn to_backing_range(&self, range: Range<usize>) -> Range<usize> {
        self.range.start + range.start..self.range.start + range.end
    }

    /// `range` indexes `view`. The result is absent if this text is.
    pub(super) fn slice_view(
        &self,
        view: Option<Arc<MappedView>>,
        range: Range<usize>,
        kind: TextKind,
    ) -> Text {
        let kind = if self.exists() { kind } else { TextKind::Absent };
        Text {
            file: self.file.clone(),
            view,
            range,
            kind,
            variables: self.variables.clone(),
            before: None,
        }
    }

    /// Returns the result of a failed lookup in this text.
    pub(super) fn create_absent(&self) -> Text {
        self.slice_backing_text(
            self.get_anchor_offset()..self.get_anchor_offset(),
            TextKind::Absent,
        )
    }
}

fn create_empty_document(path: &str) -> Arc<Document> {
    Arc::new(Document::new(path, String::new()))
}

pub(super) fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
