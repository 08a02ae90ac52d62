//! Saving a project in memory as a project on disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toml_edit::DocumentMut;

use super::list_files;
use crate::diagnostic::{Error, IoContext, Result};
use crate::engine::Project;
use crate::rules::sources::originals;
use crate::rules::sources::pack_lock::{self, PackLock};
use crate::rules::{DIRECTORY, RuleDirectory, RuleSet, config};
use crate::store::{LOCAL_DIRECTORY, ProjectLock, Store};
use crate::vfs::{Bytes, ProjectPath, View, join};

type Files = BTreeMap<ProjectPath, Option<Bytes>>;

pub(crate) fn require_empty(directory: &Path) -> Result<()> {
    if directory.exists() && !directory.read_dir().is_ok_and(|mut entries| entries.next().is_none())
    {
        let message =
            format!("`{}` already exists, and is not an empty directory", directory.display());
        return Err(Error::usage(message, "give `--out` a new directory"));
    }
    Ok(())
}

/// The copy has the rules and the settings that the project was simulated under.
pub(crate) fn save_project(project: &Project, directory: &Path) -> Result<PathBuf> {
    let (view, rules, mut files) =
        (project.view()?, project.rules().directory.clone(), Files::new());
    collect_files(&*view, "", "", &mut files)?;
    for part in RuleDirectory::SUBDIRECTORIES {
        collect_files(&*rules.view, &join(&rules.root, part), &join(DIRECTORY, part), &mut files)?;
    }
    // `pack.lock` gives the overlays their order.
    let sources = PackLock::read(&rules)?.sources;
    let paths = sources.iter().map(|source| originals::get_path(&source.name));
    for path in paths.chain([pack_lock::FILE.into()]) {
        let copy = ProjectPath::new_unchecked(join(DIRECTORY, &path));
        files.extend(rules.read_bytes(&path).map(|bytes| (copy, Some(bytes))));
    }
    if !project.rules().recipe_lock.is_empty() {
        files.insert(
            ProjectPath::new_unchecked(join(DIRECTORY, crate::rules::sources::recipe_lock::FILE)),
            Some(project.rules().recipe_lock.to_bytes()?),
        );
    }
    let text = view.read_bytes(config::FILE).and_then(|bytes| crate::text::decode(&bytes));
    let text = update_settings(&text.unwrap_or_default(), &project.rules());
    files.insert(ProjectPath::new_unchecked(config::FILE.into()), Some(text.into_bytes().into()));

    std::fs::create_dir_all(directory).with_io_context("create", directory.display())?;
    let lock = ProjectLock::acquire(&Store::open(directory)?, "simulate")?;
    let files: Vec<_> = files.into_iter().collect();
    lock.write_scaffolding("simulate", &files)?;
    std::path::absolute(directory).with_io_context("find", directory.display())
}

fn collect_files(view: &dyn View, from: &str, to: &str, files: &mut Files) -> Result<()> {
    for name in list_files(view, from, &[LOCAL_DIRECTORY, DIRECTORY])? {
        let path =
            ProjectPath::new(&join(to, &name)).map_err(|cause| Error::usage(cause, "rename it"))?;
        let source = join(from, &name);
        files.insert(path, view.try_read(&source).with_io_context("copy", source)?);
    }
    Ok(())
}

/// Adds the values of `--set` to `config`, and removes the settings that `rules` do not declare.
fn update_settings(config: &str, rules: &RuleSet) -> String {
    let mut document: DocumentMut = config.parse().unwrap_or_default();
    if let Some(settings) =
        document.entry("settings").or_insert(toml_edit::table()).as_table_like_mut()
    {
        let is_declared = |key: &&str| rules.routes.iter().any(|r| r.defaults.contains_key(*key));
        let keys = settings.iter().map(|(key, _)| key);
        for key in keys.filter(|key| !is_declared(key)).map(String::from).collect::<Vec<_>>() {
            settings.remove(&key);
        }
        let assigned = rules.overrides.iter().filter(|source| source.layer != config::FILE);
        for (key, value) in assigned.flat_map(|source| &source.values) {
            let written = toml::Value::try_from(value).map(|value| value.to_string());
            if let Ok(Ok(value)) = written.map(|text| text.parse::<toml_edit::Value>()) {
                settings.insert(key, value.into());
            }
        }
    }
    document.to_string()
}
