//! Checks the rules that a change of sources would give, and derives the project under them.

use std::sync::Arc;

use super::merge::FileChanges;
use super::target::Target;
use super::{SourceState, recipes};
use crate::diagnostic::{Error, Finding, Result};
use crate::engine::Project;
use crate::rules::sources::pack_lock::PackLock;
use crate::rules::sources::recipe_lock;
use crate::rules::validate::source_locks::{find_changed_locks, format_reset_command};
use crate::rules::{Config, DIRECTORY, Phase, RuleDirectory, RuleSet};
use crate::tools::diff::{ProjectDiff, compare_projects};
use crate::vfs::{View, join};

/// Checks the rules that `changes` give, adds `recipes.lock` to them, and returns their effect on
/// the project. That is `None` if the old rules or the new do not load.
pub(super) fn preview_changes(
    directory: &RuleDirectory,
    recorded: &PackLock,
    target: &Target,
    changes: &mut FileChanges,
    findings: &mut Vec<Finding>,
) -> Result<Option<ProjectDiff>> {
    let changed = directory.with_changes(changes.clone());
    // A project may remove its only source before it adds another.
    if target.lock.sources.is_empty()
        && ["routes", "overlays"].iter().all(|name| changed.list_files(name).is_empty())
    {
        return Ok(None);
    }
    // A changed lock is an error in `check`. Here it must not keep the source's updates out.
    findings.extend(find_changed_locks(&changed)?.into_iter().map(Finding::into_warning));
    let is_upgraded = |name: &str| {
        target
            .sources
            .iter()
            .any(|source| source.name == name && source.state == SourceState::Behind)
    };
    let upgrades_pack =
        target.lock.sources.iter().any(|source| source.is_built_in() && is_upgraded(&source.name));
    let keeps_all = |phase: &Phase| {
        let owner = target.lock.find_owner_by_label(directory, &phase.span.source.path);
        let owner = owner.map(|index| &target.lock.sources[index]);
        upgrades_pack
            && owner.is_none_or(|source| source.is_built_in() || !is_upgraded(&source.name))
    };
    // Rules that do not load are reported below, or have no valid receipts to preserve.
    // A recipe may hold an answer that counts only once its own decision is in the lock.
    let old = open_with_rules(directory.clone(), &directory.view);
    let mut new = open_with_rules(changed, &directory.view);
    while let (Ok(old), Ok(project)) = (&old, &new)
        && let lock = recipes::build_recipe_lock(old, project, keeps_all)?
        && lock != project.rules().recipe_lock
    {
        changes.insert(recipe_lock::FILE.into(), Some(lock.to_bytes()?));
        new = open_with_rules(directory.with_changes(changes.clone()), &directory.view);
    }
    match new.and_then(|new| Ok((new.check_rules()?.findings, new))) {
        Ok((warnings, new)) => {
            findings.extend(warnings);
            old.ok().map(|old| compare_projects(&old, &new)).transpose()
        }
        Err(Error::Invalid(diagnostics)) => {
            let explain = |finding| explain_source_error(finding, directory, recorded, target);
            findings.extend(diagnostics.into_iter().map(explain));
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// The fix of an error assumes that its file can be edited, which a source's file should not be.
fn explain_source_error(
    finding: Finding,
    directory: &RuleDirectory,
    recorded: &PackLock,
    target: &Target,
) -> Finding {
    let label = finding.path.clone().filter(|_| finding.is_error()).unwrap_or_default();
    let Some(owner) = target.lock.find_owner_by_label(directory, &label) else {
        return finding;
    };
    let name = &target.lock.sources[owner].name;
    let mut edited_paths =
        recorded.sources.iter().flat_map(|source| source.list_edited_paths(directory));
    let advice = match target.sources.iter().find(|source| source.name == *name) {
        Some(_) if edited_paths.any(|path| join(DIRECTORY, path) == label) => {
            format!(
                "you edited this file of the source `{name}`, and `{}` reverts it",
                format_reset_command(&[label])
            )
        }
        Some(source) if source.state == SourceState::Added => {
            format!(
                "correct the file in the source `{name}`, or first add the source that it extends"
            )
        }
        Some(_) => format!("correct the file in the source `{name}`, or choose another revision"),
        None => format!("this file is from the source `{name}`: upgrade or remove that too"),
    };
    Finding { fix: format!("{} ({advice})", finding.fix), ..finding }
}

/// Returns the files of `view` under `rules`.
fn open_with_rules(rules: RuleDirectory, view: &Arc<dyn View>) -> Result<Project> {
    let config = Config::read(&**view)?;
    let rules = RuleSet::load(rules, &config, &[])?;
    rules.validate_rules()?;
    Ok(Project::in_memory(rules.into(), config, view.clone()))
}
