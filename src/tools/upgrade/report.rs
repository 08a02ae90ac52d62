//! The result of `add`, `upgrade` and `remove`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnostic::Finding;
use crate::tools::diff::ProjectDiff;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct UpgradeReport {
    pub applied: bool,
    /// The sources that the command selected.
    pub sources: Vec<SourceChange>,
    pub files: Vec<FileUpgrade>,
    /// What it does to the project. `null` if the old rules or the new cannot be loaded.
    pub effect: Option<ProjectDiff>,
    /// Any error among them keeps it from being applied, except for a conflict with `--markers`.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct SourceChange {
    pub name: String,
    /// A pack's name, a path, or a git URL with no credential.
    pub location: Option<String>,
    /// The branch, tag or commit that it follows. `null` is the default branch.
    pub rev: Option<String>,
    pub state: SourceState,
    /// The commit that `pack.lock` recorded.
    pub from_commit: Option<String>,
    /// The commit that was fetched.
    pub to_commit: Option<String>,
    /// For a source that is pinned to another commit than this one.
    pub default_branch_commit: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SourceState {
    Added,
    Removed,
    /// The fetched files differ from the recorded ones.
    Behind,
    /// The files are the same, but the location, the revision or the commit is not.
    Moved,
    Current,
    /// It could not be fetched, or was refused.
    Unavailable,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct FileUpgrade {
    pub path: String,
    pub fate: FileAction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FileAction {
    Added,
    /// The project had the same file, which now belongs to the source.
    Adopted,
    Updated,
    Removed,
    /// The project edited or removed it, and it stays so.
    Kept,
    /// The project and the source changed different lines.
    Merged,
    /// The project's version and the source's cannot be merged.
    Conflict,
}
