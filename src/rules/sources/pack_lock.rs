//! `pack.lock`: a rule set's sources in order, each with the hashes of the files that it brought.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fetch::validate_path;
use super::location::{Location, is_source_name, is_url, strip_credential};
use crate::diagnostic::{Error, Finding, Result, Source, code};
use crate::rules::RuleDirectory;
use crate::vfs::{Bytes, Content, Digest, join};

pub(crate) const FILE: &str = "pack.lock";

const HEADER: &str =
    "# The rule sources, in the order in which they apply. Commit this file, and do not edit it.\n";

/// Content hashes, by path in the rule set.
pub(crate) type FileHashes = BTreeMap<String, Digest>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PackLock {
    #[serde(rename = "source")]
    pub sources: Vec<LockedSource>,
    /// Format 1 has one source, as `pack` and `files`. Reading moves it to `sources`.
    #[serde(skip_serializing)]
    pack: Option<String>,
    #[serde(skip_serializing)]
    files: FileHashes,
    #[serde(skip)]
    pub is_format_1: bool,
}

/// It has one of `pack`, `directory` and `git`, or none if format 1 recorded no location.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LockedSource {
    pub name: String,
    pack: Option<String>,
    directory: Option<String>,
    git: Option<String>,
    /// The branch, tag or commit that was asked for. `None` is the default branch.
    #[serde(rename = "rev")]
    pub revision: Option<String>,
    pub commit: Option<String>,
    /// Its `tests/` was copied to `tests/NAME/`, because a path in `tests/` was taken.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nested_tests: bool,
    pub files: FileHashes,
}

pub(crate) fn hash_content(path: &str, bytes: &[u8]) -> Digest {
    Content::new(path, bytes).digest
}

impl LockedSource {
    pub(crate) fn new(name: &str, location: &Location) -> Self {
        let mut source = Self { name: name.into(), ..Self::default() };
        *match location {
            Location::Pack(_) => &mut source.pack,
            Location::Directory(_) => &mut source.directory,
            Location::Git(_) => &mut source.git,
        } = Some(location.to_string());
        source
    }

    pub(crate) fn get_location(&self) -> Option<Location> {
        let pack = self.pack.clone().map(Location::Pack);
        pack.or(self.directory.clone().map(Location::Directory))
            .or(self.git.clone().map(Location::Git))
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.pack.is_some()
    }

    pub(crate) fn get_test_directory(&self) -> String {
        if self.nested_tests { join("tests", &self.name) } else { "tests".into() }
    }

    /// Returns the paths of its files that were edited in `directory`, or removed from it.
    pub(crate) fn list_edited_paths(&self, directory: &RuleDirectory) -> Vec<&str> {
        let edited =
            self.files.iter().filter(|(path, hash)| directory.hash_file(path) != Some(**hash));
        edited.map(|(path, _)| path.as_str()).collect()
    }

    /// A project's lock file is untrusted, and its values reach git and the file system.
    fn validate(&self) -> Result<(), String> {
        if !is_source_name(&self.name) {
            return Err(format!("`{}` is not a valid source name", self.name));
        }
        let url = self.git.as_deref().filter(|location| is_url(location));
        if url.is_some_and(|url| !strip_credential(url).is_ok_and(|public_url| public_url == url)) {
            return Err(format!("the git URL of `{}` is invalid, or has a credential", self.name));
        }
        self.files.keys().try_for_each(|path| validate_path(path))
    }
}

impl PackLock {
    pub(crate) fn new(sources: Vec<LockedSource>) -> Self {
        Self { sources, ..Self::default() }
    }

    /// A rule set that has no sources has an empty one.
    pub(crate) fn read(directory: &RuleDirectory) -> Result<Self> {
        let lock = directory.load_toml::<Self>(FILE)?.unwrap_or_default().migrate();
        lock.validate().map_err(|cause| {
            let path = join(&directory.label, FILE);
            let fix = format!("restore `{path}` from version control");
            Error::Invalid(vec![Finding::new(code::RULES_INVALID, cause, fix).with_path(path)])
        })?;
        Ok(lock)
    }

    /// Like [`Self::read`], with only the overlays as files. Every command needs their order, and
    /// parsing the other entries would take most of the time.
    pub(super) fn read_overlay_entries(directory: &RuleDirectory) -> Result<Self> {
        let Some(source) = directory.read_file(FILE)? else { return Ok(Self::default()) };
        let is_needed = |line: &&str| !line.starts_with('"') || line.starts_with("\"overlays/");
        let text = String::from_iter(source.text.split_inclusive('\n').filter(is_needed));
        match super::parse_toml::<Self>(&Arc::new(Source {
            path: source.path.clone(),
            text: text.into(),
        })) {
            Ok(lock) => Ok(lock.unwrap_or_default().migrate()),
            // Only the whole file gives the error its line number.
            Err(_) => Self::read(directory),
        }
    }

    fn migrate(self) -> Self {
        if self.files.is_empty() {
            return Self::new(self.sources);
        }
        let name = self.pack.clone().unwrap_or("rules".into());
        let source =
            LockedSource { name, pack: self.pack, files: self.files, ..Default::default() };
        Self { is_format_1: true, ..Self::new([vec![source], self.sources].concat()) }
    }

    fn validate(&self) -> Result<(), String> {
        self.sources.iter().enumerate().try_for_each(|(index, source)| {
            if self.find_source(&source.name) != Some(index) {
                return Err(format!("two sources have the name `{}`", source.name));
            }
            source.validate()
        })
    }

    /// Ignores letter case, as some file systems do.
    pub(crate) fn find_source(&self, name: &str) -> Option<usize> {
        self.sources.iter().position(|source| source.name.to_lowercase() == name.to_lowercase())
    }

    /// Returns the index of the first source that brought `path`.
    pub(crate) fn find_owner(&self, path: &str) -> Option<usize> {
        self.sources.iter().position(|source| source.files.contains_key(path))
    }

    /// Like [`Self::find_owner`], for the path that a finding shows.
    pub(crate) fn find_owner_by_label(
        &self,
        directory: &RuleDirectory,
        label: &str,
    ) -> Option<usize> {
        self.find_owner(label.strip_prefix(&directory.label)?.trim_start_matches('/'))
    }

    /// Format 1 has one tier, so that its overlays keep their order until `upgrade` previews the change.
    pub(super) fn get_tier(&self, path: &str) -> usize {
        if self.is_format_1 { 0 } else { self.find_owner(path).unwrap_or(self.sources.len()) }
    }

    /// Returns the files of all the sources.
    pub(crate) fn collect_hashes(&self) -> BTreeMap<&str, Digest> {
        let files = self.sources.iter().flat_map(|source| &source.files);
        files.map(|(path, hash)| (path.as_str(), *hash)).collect()
    }

    pub(crate) fn to_bytes(&self) -> Result<Bytes> {
        super::encode_lock_file(FILE, HEADER, self)
    }
}
