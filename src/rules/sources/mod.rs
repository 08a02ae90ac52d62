//! Where a rule set comes from, and its files as text.

pub(crate) mod fetch;
pub(crate) mod location;
pub(crate) mod originals;
pub(crate) mod pack_lock;
pub(crate) mod packs;
pub(crate) mod recipe_lock;
pub(crate) mod starter;
pub(crate) mod subset;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use pack_lock::PackLock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

use crate::diagnostic::{Error, Finding, IoContext, Result, Source, code};
use crate::text;
use crate::vfs::{
    Bytes, Content, Digest, Disk, Entry, GlobSet, Overlay, ProjectPath, Tree, View,
    find_conflict_original, join,
};

/// The rule set's directory within a project.
pub(crate) const DIRECTORY: &str = "gatefold";

/// A directory that holds `routes/`, `overlays/`, `rules/`, `schemas/` and `tests/`.
#[derive(Clone)]
pub struct RuleDirectory {
    pub view: Arc<dyn View>,
    /// Its path within the view.
    pub root: String,
    /// The name to display in findings.
    pub label: String,
}

impl RuleDirectory {
    pub const SUBDIRECTORIES: [&str; 5] = ["routes", "overlays", "rules", "schemas", "tests"];

    pub fn from_project(view: Arc<dyn View>) -> Self {
        Self { view, root: DIRECTORY.into(), label: DIRECTORY.into() }
    }

    pub fn open(path: &Path) -> Result<Self> {
        let label = path.display().to_string().trim_end_matches('/').to_owned();
        let disk = Disk::open(path).map_err(|error| {
            Error::usage(
                format!("cannot open the rule set `{label}`: {error}"),
                "name a directory that contains `routes/`, such as a copy of a project's `gatefold/`",
            )
        })?;
        Ok(Self { view: Arc::new(disk), root: String::new(), label })
    }

    /// Whether these are a project's own rules, and not others that are tried on it.
    pub fn is_own(&self) -> bool {
        self.label == DIRECTORY && self.root == DIRECTORY
    }

    /// One TOML file, by its path in the rule set. `None` if it is absent.
    pub fn load_toml<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.read_file(path)?.map_or(Ok(None), |source| parse_toml(&source))
    }

    /// `path` is in the rule set. Returns `None` if the file is absent.
    fn read_file(&self, path: &str) -> Result<Option<Arc<Source>>> {
        read_source(&*self.view, &join(&self.root, path), join(&self.label, path))
            .map_err(|finding| Error::Invalid(vec![*finding]))
    }

    /// `path` is in the rule set. Returns `None` if the file is absent or unreadable.
    pub(crate) fn read_bytes(&self, path: &str) -> Option<Bytes> {
        self.view.read_bytes(&join(&self.root, path))
    }

    /// Like [`Self::read_bytes`], but returns the hash that `pack.lock` would record.
    pub(crate) fn hash_file(&self, path: &str) -> Option<Digest> {
        self.view.hash_content(&join(&self.root, path))
    }

    /// Returns the paths in the rule set of all the files below `directory`.
    pub(crate) fn list_files(&self, directory: &str) -> Vec<String> {
        let tree = Tree::list(&*self.view, &join(&self.root, directory), |_, _| false);
        tree.entries.into_iter().map(|(path, _)| join(directory, &path)).collect()
    }

    /// Returns a copy in memory with `changes`, by their paths in the rule set. `None` removes a file.
    pub(crate) fn with_changes(
        &self,
        changes: impl IntoIterator<Item = (String, Option<Bytes>)>,
    ) -> Self {
        let mut view = Overlay::new(self.view.clone());
        for (path, bytes) in changes {
            view.set(ProjectPath::new_unchecked(join(&self.root, &path)), bytes);
        }
        Self { view: Arc::new(view), ..self.clone() }
    }

    /// Returns the text files below `directory`, by their paths relative to it.
    pub fn read_sources(
        &self,
        directory: &str,
        diagnostics: &mut Vec<Finding>,
    ) -> BTreeMap<String, Arc<Source>> {
        let root = join(&self.root, directory);
        let label = join(&self.label, directory);
        let paths =
            GlobSet::from_directory(&root).list_paths(&*self.view).unwrap_or_else(|cause| {
                diagnostics.push(
                    Finding::new(
                        code::RULES_INVALID,
                        cause.to_string(),
                        "make it a readable directory",
                    )
                    .with_path(&label),
                );
                Vec::new()
            });
        let mut sources = BTreeMap::new();
        for path in paths {
            let name = &path[root.len() + 1..];
            if let Some(copy) = report_conflict_copy(&join(&label, name)) {
                diagnostics.push(copy);
                continue;
            }

            match read_source(&*self.view, &path, join(&label, name)) {
                Ok(source) => sources.extend(source.map(|source| (name.to_owned(), source))),
                Err(diagnostic) if Content::must_be_text(name) || name.ends_with(".rhai") => {
                    diagnostics.push(*diagnostic)
                }
                Err(_) => {}
            }
        }
        sources
    }
}

fn parse_toml<T: DeserializeOwned>(source: &Arc<Source>) -> Result<Option<T>> {
    let mut diagnostics = Vec::new();
    let value = super::syntax::toml_file::read_toml(source, &mut diagnostics);
    if diagnostics.is_empty() { Ok(value) } else { Err(Error::Invalid(diagnostics)) }
}

/// Returns an error if `path` is a sync tool's conflict copy of a rule file.
pub(crate) fn report_conflict_copy(path: &str) -> Option<Finding> {
    let original = find_conflict_original(path)?;
    let message = format!("`{path}` is a sync tool's conflict copy of `{original}`");
    let fix = format!("merge it into `{original}`, and delete it");
    Some(Finding::new(code::RULES_INVALID, message, fix).with_path(path))
}

/// Returns `None` if the file is absent. Findings name it `display_path`.
pub(crate) fn read_source(
    view: &dyn View,
    path: &str,
    display_path: String,
) -> Result<Option<Arc<Source>>, Box<Finding>> {
    let cause = match view.read(path).0 {
        Entry::Missing => return Ok(None),
        Entry::Unreadable(cause) => cause.to_string(),
        Entry::File(bytes) => match text::decode(&bytes) {
            Some(text) if let Some(line) = text::find_conflict_marker(&text) => {
                let message = format!("`{display_path}` has the markers of a merge conflict");
                let finding = Finding::new(code::RULES_INVALID, message, "resolve the conflict");
                return Err(finding.with_path(display_path).with_line(Some(line)).into());
            }
            Some(text) => {
                return Ok(Some(Arc::new(Source { path: display_path, text: text.into() })));
            }
            None => "is not UTF-8".into(),
        },
    };
    Err(Finding::new(
        code::RULES_INVALID,
        format!("`{display_path}` {cause}"),
        "save it as a UTF-8 file",
    )
    .with_path(display_path)
    .into())
}

pub(crate) struct OverlayFile {
    /// Its path in `overlays/`.
    pub name: String,
    pub source: Arc<Source>,
    /// The index of its rule source. The project's own overlays have the highest tier.
    pub tier: usize,
}

/// Returns the overlays in the order in which they apply: by tier, then by name.
fn read_overlays(directory: &RuleDirectory, diagnostics: &mut Vec<Finding>) -> Vec<OverlayFile> {
    let sources = directory.read_sources("overlays", diagnostics);
    // The order of a single overlay does not matter, which saves reading `pack.lock`.
    let lock = (sources.len() > 1).then(|| PackLock::read_overlay_entries(directory)).transpose();
    let lock = lock.unwrap_or_else(|error| {
        diagnostics.extend(error.into_findings());
        None
    });
    let mut overlays = Vec::from_iter(sources.into_iter().map(|(name, source)| {
        let tier = lock.as_ref().map_or(0, |lock| lock.get_tier(&join("overlays", &name)));
        OverlayFile { name, source, tier }
    }));
    overlays.sort_by_key(|overlay| overlay.tier);
    overlays
}

pub(crate) struct RuleFiles {
    pub routes: BTreeMap<String, Arc<Source>>,
    pub overlays: Vec<OverlayFile>,
    pub library: Arc<BTreeMap<String, Arc<Source>>>,
    pub schemas: Arc<BTreeMap<String, Arc<Source>>>,
}

impl RuleFiles {
    pub(crate) fn read(directory: &RuleDirectory, diagnostics: &mut Vec<Finding>) -> Self {
        Self {
            routes: directory.read_sources("routes", diagnostics),
            overlays: read_overlays(directory, diagnostics),
            library: directory.read_sources("rules", diagnostics).into(),
            schemas: directory.read_sources("schemas", diagnostics).into(),
        }
    }

    /// Changes with any byte of the rules, or of `extra`.
    pub(crate) fn compute_fingerprint(&self, extra: &str) -> u128 {
        let mut hasher = Xxh3::new();
        let directories = [&self.routes, &self.library, &self.schemas];
        let overlays = self.overlays.iter().map(|overlay| &overlay.source);
        let sources = directories.into_iter().flat_map(BTreeMap::values).chain(overlays);
        self.overlays.iter().for_each(|overlay| hasher.update(&overlay.tier.to_le_bytes()));
        for part in sources.flat_map(|source| [&source.path, &*source.text]).chain([extra]) {
            hasher.update(&part.len().to_le_bytes());
            hasher.update(part.as_bytes());
        }
        hasher.digest128()
    }
}

fn encode_lock_file(path: &str, header: &str, lock: &impl Serialize) -> Result<Bytes> {
    let body =
        toml::to_string(lock).map_err(std::io::Error::other).with_io_context("encode", path)?;
    Ok(Bytes::new([header, &body].concat().into()))
}
