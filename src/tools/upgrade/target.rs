//! Fetches the sources that an operation selects, and builds the `pack.lock` that it aims at.

use std::path::Path;

use super::{Operation, SourceChange, SourceState};
use crate::diagnostic::{Error, Finding, Result, format_command, suggest_name};
use crate::rules::RuleDirectory;
use crate::rules::sources::fetch::{FetchedSource, fetch_source};
use crate::rules::sources::location::{
    Location, SourceRequest, is_source_name, is_url, record_path, split_revision,
};
use crate::rules::sources::originals::FileContents;
use crate::rules::sources::pack_lock::{LockedSource, PackLock, hash_content};

#[derive(Default)]
pub(super) struct Target {
    pub lock: PackLock,
    pub fetched_files: FileContents,
    pub sources: Vec<SourceChange>,
    pub findings: Vec<Finding>,
}

pub(super) struct TargetBuilder<'a> {
    root: &'a Path,
    directory: &'a RuleDirectory,
    recorded: &'a PackLock,
    target: Target,
}

impl<'a> TargetBuilder<'a> {
    pub(super) fn new(
        root: &'a Path,
        directory: &'a RuleDirectory,
        recorded: &'a PackLock,
    ) -> Self {
        let target = Target { lock: PackLock::new(recorded.sources.clone()), ..Target::default() };
        Self { root, directory, recorded, target }
    }

    pub(super) fn build(mut self, operation: Operation) -> Result<Target> {
        match operation {
            Operation::Add { source, name } => {
                self.add_source(&SourceRequest::parse(source, self.root)?, name)?
            }
            Operation::Upgrade { sources, from: Some(from) } => self.move_source(sources, from)?,
            Operation::Upgrade { sources, from: None } => self.upgrade_sources(sources)?,
            Operation::Remove { source, .. } => {
                let removed = self.target.lock.sources.remove(self.select_source(source)?.0);
                let change = describe_source(&removed, Some(&removed), SourceState::Removed);
                self.target.sources.push(SourceChange { to_commit: None, ..change });
            }
            Operation::Reset { .. } => {}
        }
        Ok(self.target)
    }

    fn add_source(&mut self, request: &SourceRequest, name: Option<&str>) -> Result<()> {
        if let Some(index) = self.find_location(&request.location) {
            let name = &self.recorded.sources[index].name;
            let selector = request
                .revision
                .as_ref()
                .map_or(name.clone(), |revision| format!("{name}@{revision}"));
            let message = format!("`{}` is already the source `{name}`", request.location);
            return Err(Error::usage(
                message,
                format!("run `{}`", format_command(&["upgrade", &selector])),
            ));
        }
        let name = name.map_or_else(|| request.location.derive_name(), String::from);
        if !is_source_name(&name) {
            let fix = "give `--name` letters, digits, `-` and `_`, and do not start it with `-`";
            return Err(Error::usage(format!("`{name}` is not a valid source name"), fix));
        }
        if self.recorded.find_source(&name).is_some() {
            let message = format!("the project already has a source named `{name}`");
            return Err(Error::usage(message, "choose another name with `--name NAME`"));
        }
        let mut fetched = self.fetch_files(request, None)?;
        let nested_tests = self.needs_nested_tests(&fetched.files);
        let entry = fetched.create_lock_entry(&name, request, nested_tests);
        self.record_fetch(describe_source(&entry, None, SourceState::Added), fetched);
        self.target.lock.sources.push(entry);
        Ok(())
    }

    /// No rule refers to a path in `tests/`, so a collision there is avoided and not refused.
    fn needs_nested_tests(&self, files: &FileContents) -> bool {
        let recorded = self.recorded.collect_hashes();
        // A source with overlays may add to a sample. One without would only mix two samples.
        let has_files = |prefix: &str| files.keys().any(|path| path.starts_with(prefix));
        let is_independent = has_files("routes/") && !has_files("overlays/");
        let shares_sample = |name: &str| {
            name.split_once('/').is_some_and(|(sample, _)| {
                let prefix = format!("tests/{sample}/");
                recorded.keys().any(|path| path.starts_with(&prefix))
            })
        };
        files.iter().any(|(path, bytes)| {
            let Some(name) = path.strip_prefix("tests/") else { return false };
            let existing =
                recorded.get(path.as_str()).copied().or_else(|| self.directory.hash_file(path));
            existing.is_some_and(|hash| hash != hash_content(path, bytes))
                || (is_independent && shares_sample(name))
        })
    }

    fn upgrade_sources(&mut self, selectors: &[String]) -> Result<()> {
        self.require_sources()?;
        let names = Vec::from_iter(self.recorded.sources.iter().map(|source| source.name.clone()));
        let mut seen_indexes = std::collections::HashSet::new();
        for selector in if selectors.is_empty() { &names } else { selectors } {
            let (index, request) = self.select_source(selector)?;
            let source = &self.recorded.sources[index];
            if !seen_indexes.insert(index) {
                return Err(Error::usage(
                    format!("the source `{}` is named twice", source.name),
                    "name it once",
                ));
            }
            let request = request.ok_or_else(|| {
                let message =
                    format!("`pack.lock` does not record where the source `{}` is", source.name);
                let command = format_command(&["upgrade", &source.name, "--from", "DIR"]);
                Error::usage(message, format!("name its directory once, with `{command} --apply`"))
            })?;
            match self.replace_source(index, &source.name, &request) {
                // The other sources are still reported.
                Err(Error::Refused(findings)) => {
                    self.target.findings.extend(findings);
                    self.target.sources.push(describe_source(
                        source,
                        Some(source),
                        SourceState::Unavailable,
                    ));
                }
                result => result?,
            }
        }
        Ok(())
    }

    /// `--from`: takes one source from another location.
    fn move_source(&mut self, selectors: &[String], from: &str) -> Result<()> {
        let mut request = SourceRequest::parse(from, self.root)?;
        let (index, revision) = match (selectors, self.find_location(&request.location)) {
            ([selector], _) => {
                (Some(self.select_source(selector)?.0), self.parse_revision(selector)?)
            }
            ([], None) if self.recorded.sources.len() <= 1 => {
                (self.recorded.sources.first().map(|_| 0), None)
            }
            ([], Some(index)) => (Some(index), None),
            _ => {
                let fix = "write `gatefold upgrade NAME --from LOCATION`; `gatefold add` adds another source";
                return Err(Error::usage("`--from` applies to exactly one source", fix));
            }
        };
        let source = index.map(|index| &self.recorded.sources[index]);
        let was_git =
            source.is_some_and(|source| matches!(source.get_location(), Some(Location::Git(_))));
        if was_git && matches!(request.location, Location::Git(_)) {
            request.revision =
                request.revision.or(source.and_then(|source| source.revision.clone()));
        }
        // `--from DIR` takes the files as they are on disk, also in a repository.
        if !was_git && revision.is_none() && Path::new(from).is_dir() {
            request.location = Location::Directory(record_path(Path::new(from), self.root)?);
        }
        let request = request.with_revision(revision.as_deref())?;
        let (Some(index), Some(source)) = (index, source) else {
            return self.add_source(&request, None);
        };
        let derived_name = request.location.derive_name();
        let is_renamed =
            selectors.is_empty() && (source.is_built_in() || source.get_location().is_none());
        self.replace_source(index, if is_renamed { &derived_name } else { &source.name }, &request)
    }

    fn parse_revision(&self, selector: &str) -> Result<Option<String>> {
        if is_url(selector) {
            return Ok(SourceRequest::parse(selector, self.root)?.revision);
        }
        Ok(split_revision(selector)?.1.map(String::from))
    }

    fn replace_source(&mut self, index: usize, name: &str, request: &SourceRequest) -> Result<()> {
        let (old, mut fetched) =
            (&self.recorded.sources[index], self.fetch_files(request, Some(index))?);
        let entry = fetched.create_lock_entry(name, request, old.nested_tests);
        let state = match () {
            () if entry.files != old.files => SourceState::Behind,
            () if entry != *old => SourceState::Moved,
            () => SourceState::Current,
        };
        self.record_fetch(describe_source(&entry, Some(old), state), fetched);
        self.target.lock.sources[index] = entry;
        Ok(())
    }

    /// `index` is that of the source which the files replace.
    fn fetch_files(&self, request: &SourceRequest, index: Option<usize>) -> Result<FetchedSource> {
        let mut fetched = fetch_source(request, self.root)?;
        fetched.omit_shared_sources(|nested| {
            let by_location =
                nested.get_location().and_then(|location| self.find_location(&location));
            by_location
                .or(self.recorded.find_source(&nested.name))
                .is_some_and(|found| Some(found) != index)
        });
        Ok(fetched)
    }

    fn record_fetch(&mut self, change: SourceChange, fetched: FetchedSource) {
        let default_branch_commit =
            fetched.default_branch_commit.filter(|commit| Some(commit) != fetched.commit.as_ref());
        self.target.sources.push(SourceChange { default_branch_commit, ..change });
        self.target.fetched_files.extend(fetched.files);
        self.target.findings.extend(fetched.warnings);
    }

    fn find_location(&self, location: &Location) -> Option<usize> {
        let is_match = |source: &LockedSource| {
            source.get_location().is_some_and(|known| known.is_same(location, self.root))
        };
        self.recorded.sources.iter().position(is_match)
    }

    fn require_sources(&self) -> Result<()> {
        if self.recorded.sources.is_empty() {
            return Err(Error::usage(
                "this project has no rule sources",
                "add one with `gatefold add SOURCE`",
            ));
        }
        Ok(())
    }

    /// `selector` is a source's name or location, with an optional `@REV`. Returns the source's index,
    /// and what to fetch if its location is known.
    fn select_source(&self, selector: &str) -> Result<(usize, Option<SourceRequest>)> {
        self.require_sources()?;
        let (name, revision) =
            if is_url(selector) { ("", None) } else { split_revision(selector)? };
        let (index, revision, authenticated_url) = match self.recorded.find_source(name) {
            Some(index) => (index, revision.map(String::from), None),
            None => {
                let report_unknown = |name: &str| {
                    let fix = suggest_name(
                        name,
                        self.recorded.sources.iter().map(|source| source.name.as_str()),
                    );
                    Error::usage(format!("the project has no source `{name}`"), fix)
                };
                let request = SourceRequest::parse(selector, self.root)
                    .map_err(|error| if is_url(selector) { error } else { report_unknown(name) })?;
                let index = self
                    .find_location(&request.location)
                    .ok_or_else(|| report_unknown(&request.location.to_string()))?;
                (index, request.revision, request.authenticated_url)
            }
        };
        let source = &self.recorded.sources[index];
        let request = source.get_location().map(|location| {
            SourceRequest { location, revision: source.revision.clone(), authenticated_url }
                .with_revision(revision.as_deref())
        });
        Ok((index, request.transpose()?))
    }
}

fn describe_source(
    new: &LockedSource,
    old: Option<&LockedSource>,
    state: SourceState,
) -> SourceChange {
    SourceChange {
        name: new.name.clone(),
        location: new.get_location().map(|location| location.to_string()),
        rev: new.revision.clone(),
        state,
        from_commit: old.and_then(|old| old.commit.clone()),
        to_commit: new.commit.clone(),
        default_branch_commit: None,
    }
}
