//! Making a directory a project.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnostic::{Error, Finding, IoContext, Result, code};
use crate::rules::sources::fetch::fetch_source;
use crate::rules::sources::location::{Location, SourceRequest};
use crate::rules::sources::originals::{self, FileContents};
use crate::rules::sources::pack_lock::{self, LockedSource, PackLock, hash_content};
use crate::rules::sources::starter;
use crate::rules::{Config, DIRECTORY, RuleDirectory, RuleSet, config};
use crate::store::{ProjectLock, Store};
use crate::vfs::{Bytes, Disk, ProjectPath, View, join};

const CONFIG: &str = "\
#:schema ./gatefold/.schemas/config.json
# Overrides for the settings that the routes in gatefold/routes declare.
# `gatefold settings` lists them.
[settings]
";

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Initialized {
    pub project: PathBuf,
    pub created: Vec<String>,
    /// Warnings about the source.
    pub findings: Vec<Finding>,
}

/// Copies a rule source, or a small starter route, into `root`. It never overwrites a file.
///
/// `source` is a built-in pack, a directory or a git URL, with an optional `@REV`.
pub fn init(root: &Path, source: Option<&str>) -> Result<Initialized> {
    let project = std::path::absolute(root).with_io_context("find", root.display())?;
    let request = source.map(|text| SourceRequest::parse(text, &project)).transpose()?;
    std::fs::create_dir_all(root).with_io_context("create", root.display())?;
    let disk = Arc::new(Disk::open(root).with_io_context("open", root.display())?);
    // Taking the lock undoes an `init` that was killed.
    let store = Store::new(disk.clone());
    if store.journal().create_rollback_view()?.is_some() {
        drop(ProjectLock::acquire(&store, "init")?);
    }
    let directory = RuleDirectory::from_project(disk.clone());
    let (rules, warnings) = match &request {
        Some(request) => copy_source(request, &project, &directory)?,
        None if disk.exists(&join(DIRECTORY, "routes")) => Default::default(),
        None => {
            let files = starter::create_route_files("note", "notes").into_iter();
            let files = files.map(|(path, text)| (path, Bytes::new(text.into()))).collect();
            require_no_collision(&directory, &files)?;
            (files, Vec::new())
        }
    };
    let files = rules.into_iter().chain(starter::list_editor_schemas());
    let mut files =
        Vec::from_iter(files.map(|(path, bytes)| (join(DIRECTORY, &path), Some(bytes))));
    files.push((config::FILE.into(), Some(Bytes::new(CONFIG.into()))));
    let files: Vec<_> = files
        .into_iter()
        .filter(|(path, _)| !disk.exists(path))
        .map(|(path, bytes)| (ProjectPath::new_unchecked(path), bytes))
        .collect();
    ProjectLock::acquire(&store, "init")?.write_scaffolding("init", &files)?;
    let created = files.iter().map(|(path, _)| path.to_string()).collect();
    Ok(Initialized { project, created, findings: warnings })
}

/// Returns the source's files with the records of them, and any warnings.
fn copy_source(
    request: &SourceRequest,
    root: &Path,
    directory: &RuleDirectory,
) -> Result<(FileContents, Vec<Finding>)> {
    let mut fetched = fetch_source(request, root)?;
    let entry = fetched.create_lock_entry(&request.location.derive_name(), request, false);
    let (mut files, recorded) = (fetched.files, PackLock::read(directory)?);
    require_no_collision(directory, &files)?;
    let has_files = |source: &LockedSource| {
        entry.files.iter().all(|(path, hash)| source.files.get(path) == Some(hash))
    };
    if recorded.sources.is_empty() {
        let originals = originals::encode_originals(&entry, |path| files.get(path).cloned())?;
        files.insert(originals::get_path(&entry.name), originals);
        files.insert(pack_lock::FILE.into(), PackLock::new(vec![entry]).to_bytes()?);
    } else if !recorded.sources.iter().any(has_files) {
        let fix = "`gatefold add SOURCE` adds another, and `gatefold upgrade` updates them";
        return Err(Error::refused(
            code::NOT_ALLOWED,
            "this project already has rule sources",
            fix,
        ));
    }
    if !matches!(request.location, Location::Pack(_)) {
        validate_copy(request, directory, &files)?;
    }
    Ok((files, fetched.warnings))
}

fn validate_copy(
    request: &SourceRequest,
    directory: &RuleDirectory,
    files: &FileContents,
) -> Result<()> {
    let copy = directory
        .with_changes(files.iter().map(|(path, bytes)| (path.clone(), Some(bytes.clone()))));
    if copy.list_files("routes").is_empty() {
        let fix =
            "run `gatefold init` with the source that it extends, then `gatefold add` this one";
        return Err(Error::usage(format!("`{}` has no route", request.location), fix));
    }
    RuleSet::load(copy, &Config::default(), &[])?.validate_rules()
}

fn require_no_collision(directory: &RuleDirectory, files: &FileContents) -> Result<()> {
    let differs = |(path, bytes): &(&String, &Bytes)| {
        directory
            .view
            .hash_entry(&join(DIRECTORY, path))
            .is_some_and(|hash| hash != hash_content(path, bytes))
    };
    let Some((path, _)) = files.iter().find(differs) else { return Ok(()) };
    let message =
        format!("`{}` already exists, and differs from the pack's", join(DIRECTORY, path));
    let fix = "`gatefold upgrade` brings a copied pack up to date; otherwise move it away first";
    Err(Error::refused(code::NOT_ALLOWED, message, fix))
}
