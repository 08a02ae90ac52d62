//! Decides what becomes of each file, from its recorded version, the project's and the source's.

use std::collections::{BTreeMap, BTreeSet};

use super::collisions::find_collisions;
use super::target::Target;
use super::{ConflictPolicy, FileAction, FileUpgrade, Operation, UpgradeQuery};
use crate::diagnostic::code::{SOURCE_COLLISION, SOURCE_UNAVAILABLE};
use crate::diagnostic::{Error, Finding, Result, code, format_command, suggest_name};
use crate::rules::sources::originals::FileContents;
use crate::rules::sources::pack_lock::PackLock;
use crate::rules::{DIRECTORY, RuleDirectory};
use crate::text;
use crate::vfs::{Bytes, Content, Digest, Git, join};

/// New contents, by path in the rule set. `None` removes a file.
pub(super) type FileChanges = BTreeMap<String, Option<Bytes>>;

#[derive(Default)]
pub(super) struct MergedFiles {
    pub files: Vec<FileUpgrade>,
    /// Lines in conflict have the source's version here, so that the rules can be checked.
    pub changes: FileChanges,
    pub findings: Vec<Finding>,
    pub has_collision: bool,
    /// With [`ConflictPolicy::WriteMarkers`]: what is written for the files in conflict.
    pub marked_files: FileChanges,
    pub marker_findings: Vec<Finding>,
}

pub(super) struct Merger<'a> {
    pub directory: &'a RuleDirectory,
    pub recorded: &'a PackLock,
    pub target: &'a Target,
    pub originals: &'a FileContents,
    pub query: UpgradeQuery<'a>,
}

struct MergedText {
    bytes: Bytes,
    /// The line of the first conflict marker.
    conflict_line: Option<usize>,
}

/// Each argument is the file's hash, or `None` if it is absent. Returns `None` if nothing changes.
fn choose_action(
    recorded: Option<Digest>,
    ours: Option<Digest>,
    theirs: Option<Digest>,
) -> Option<FileAction> {
    Some(match (ours, theirs) {
        _ if ours == theirs => return recorded.is_none().then_some(FileAction::Adopted),
        (None, _) if recorded.is_none() => FileAction::Added,
        (None, _) => FileAction::Kept,
        _ if theirs == recorded => FileAction::Kept,
        _ if ours != recorded => FileAction::Conflict,
        (_, None) => FileAction::Removed,
        (_, Some(_)) => FileAction::Updated,
    })
}

impl Merger<'_> {
    pub(super) fn merge_files(&self) -> Result<MergedFiles> {
        let findings = find_collisions(self.directory, self.recorded, &self.target.lock);
        let mut merged =
            MergedFiles { has_collision: !findings.is_empty(), findings, ..Default::default() };
        match self.query.operation {
            Operation::Remove { keeps_files: true, .. } => {}
            Operation::Reset { paths } => {
                paths.iter().try_for_each(|path| self.reset_file(path, &mut merged))?
            }
            _ if merged.has_collision => {}
            _ => {
                let (old, new) =
                    (self.recorded.collect_hashes(), self.target.lock.collect_hashes());
                for &path in BTreeSet::from_iter(old.keys().chain(new.keys())) {
                    let (recorded, theirs) = (old.get(path).copied(), new.get(path).copied());
                    let is_selected =
                        recorded != theirs || self.target.fetched_files.contains_key(path);
                    let action = choose_action(recorded, self.directory.hash_file(path), theirs);
                    if let Some(action) = action.filter(|_| is_selected) {
                        self.apply_action(path, action, &mut merged);
                    }
                }
            }
        }
        Ok(merged)
    }

    fn apply_action(&self, path: &str, mut action: FileAction, merged: &mut MergedFiles) {
        let mut content = self.target.fetched_files.get(path).cloned();
        if action == FileAction::Conflict {
            match self.merge_text(path, &[]) {
                Some(MergedText { bytes, conflict_line: None }) => {
                    (action, content) = (FileAction::Merged, Some(bytes))
                }
                text => {
                    // The project's other files may depend on the edits that do merge.
                    if self.query.conflict_policy != ConflictPolicy::TakeSource {
                        content =
                            self.merge_text(path, &["--theirs"]).map(|text| text.bytes).or(content);
                    }
                    self.report_conflict(path, text, merged);
                }
            }
        }
        if !matches!(action, FileAction::Kept | FileAction::Adopted) {
            merged.changes.insert(path.into(), content);
        }
        merged.files.push(FileUpgrade { path: join(DIRECTORY, path), fate: action });
    }

    /// Returns `None` if the file is the project's own, a side is absent or binary, or git cannot be run.
    fn merge_text(&self, path: &str, git_options: &[&str]) -> Option<MergedText> {
        self.recorded.find_owner(path)?;
        let decode = |bytes: &Bytes| Some(Content::new(path, bytes).text()?.to_owned());
        let our_bytes = self.directory.read_bytes(path)?;
        let (ours, theirs) = (decode(&our_bytes)?, decode(self.target.fetched_files.get(path)?)?);
        // With no base, every difference is a conflict.
        let base = self.originals.get(path).and_then(decode).unwrap_or_default();
        let texts = [&ours, &base, &theirs].map(|text| text.as_bytes());
        let (bytes, is_clean) =
            Git::merge_named_texts(["yours", "base", "source"], texts, git_options).ok()??;
        let mut text = String::from_utf8(bytes).ok()?;
        let conflict_line = (!is_clean).then(|| text::find_conflict_marker(&text).unwrap_or(1));
        if memchr::memmem::find(&our_bytes, b"\r\n").is_some() {
            text = text.replace('\n', "\r\n");
        }
        Some(MergedText { bytes: Bytes::new(text.into()), conflict_line })
    }

    fn report_conflict(&self, path: &str, text: Option<MergedText>, merged: &mut MergedFiles) {
        let label = join(DIRECTORY, path);
        let get_owner = |lock: &PackLock| Some(lock.sources[lock.find_owner(path)?].name.clone());
        let (code, message, fix) = match (get_owner(self.recorded), get_owner(&self.target.lock)) {
            (None, name) => (
                SOURCE_COLLISION,
                format!(
                    "`{label}` is the project's own file, and the source `{}` has another at that path",
                    name.unwrap_or_default()
                ),
                "rename your file, or replace it with `--force`",
            ),
            (Some(name), None) => (
                code::REVISION_CONFLICT,
                format!(
                    "`{label}` was edited here, and would be removed with the files of the source `{name}`"
                ),
                "rename it to keep it, or remove it with `--force`",
            ),
            (_, Some(name)) => (
                code::REVISION_CONFLICT,
                format!("`{label}` has conflicting changes here and in the source `{name}`"),
                match text {
                    Some(_) => {
                        "add `--markers` to write both versions into the file, or `--force` to take the source's"
                    }
                    None => {
                        "it cannot be merged as text: take the source's version with `--force`, then repeat your edit"
                    }
                },
            ),
        };
        let line = text.as_ref().and_then(|text| text.conflict_line);
        let finding = Finding::new(code, message, fix).with_path(&label);
        match (self.query.conflict_policy, text) {
            (ConflictPolicy::TakeSource, _) => {
                let command = format_command(&["restore", &label, "--to", "old.txt"]);
                let fix = format!("once it is replaced, `{command}` restores your version");
                merged.findings.push(Finding { fix, ..finding }.into_warning());
            }
            (ConflictPolicy::WriteMarkers, Some(text)) => {
                let fix =
                    "edit the lines from `<<<<<<<` to `>>>>>>>`, then run `gatefold check`".into();
                merged.marker_findings.push(Finding { fix, ..finding }.with_line(line));
                merged.marked_files.insert(path.into(), Some(text.bytes));
            }
            _ => merged.findings.push(finding),
        }
    }

    /// `label` starts from the project's directory.
    fn reset_file(&self, label: &str, merged: &mut MergedFiles) -> Result<()> {
        let hashes = self.recorded.collect_hashes();
        let label = label.trim_start_matches("./");
        let path = label.strip_prefix(DIRECTORY).and_then(|rest| rest.strip_prefix('/'));
        let Some((&path, &hash)) = path.and_then(|path| hashes.get_key_value(path)) else {
            let edited = self
                .recorded
                .sources
                .iter()
                .flat_map(|source| source.list_edited_paths(self.directory));
            let labels = Vec::from_iter(edited.map(|path| join(DIRECTORY, path)));
            let fix = suggest_name(label, labels.iter().map(String::as_str));
            return Err(Error::usage(format!("`{label}` is not a file of a source"), fix));
        };
        let original = self.originals.get(path).ok_or_else(|| {
            let fix = "delete it, then `gatefold remove` its source and `gatefold add` it again";
            Error::refused(
                SOURCE_UNAVAILABLE,
                format!("the project has no original of `{label}`"),
                fix,
            )
        })?;
        let ours = self.directory.hash_file(path);
        if ours != Some(hash) {
            let fate = if ours.is_some() { FileAction::Updated } else { FileAction::Added };
            merged.files.push(FileUpgrade { path: label.into(), fate });
            merged.changes.insert(path.into(), Some(original.clone()));
        }
        Ok(())
    }
}
