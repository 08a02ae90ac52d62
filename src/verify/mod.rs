//! Verifies a branch under the rules of its base, so that it cannot change the rules to pass.

mod authority;
mod ledgers;
mod ordering;
mod regression;
mod rejections;
mod replay;
mod review;

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use ledgers::NewEvents;

use crate::derive::Deriver;
use crate::diagnostic::{Error, Finding, IoContext, Result, code};
use crate::engine::query::base::{open_repository, report_git_error, resolve_base};
use crate::engine::query::verification::{report_incomplete_tasks, verify_project};
use crate::engine::{Base, Options, Project, Verification};
use crate::rules::validate::source_locks::find_changed_locks;
use crate::rules::{Config, RuleDirectory, RuleSet, config};
use crate::signing::AllowedSigners;
use crate::state::ProjectState;
use crate::vfs::{Disk, GitTree, ObjectStore, ReadError, View};

/// The files in a project's directory, under the rules and settings of a git commit.
pub struct Branch {
    pub project: Project,
    base: Base,
    objects: Arc<ObjectStore>,
    /// Where the branch left the base.
    fork_tree: GitTree,
    tip_tree: GitTree,
    /// The disk with no journal or cache applied, because a branch could commit `.gatefold/local`.
    current_view: Arc<dyn View>,
    signers: Option<AllowedSigners>,
    /// The clone is too shallow to have the commit where the branch left the base.
    lacks_history: bool,
}

/// What the checks of one verification share.
struct Audit<'a> {
    branch: &'a Branch,

    /// Derives the branch's files.
    deriver: &'a Deriver<'a>,
    state: &'a ProjectState,
    /// Derives the files where the branch left the base.
    base_deriver: Deriver<'a>,
    base_state: OnceLock<Arc<ProjectState>>,
    events: NewEvents,
}

impl Audit<'_> {
    /// This derives every subject at the base, so it serves only to confirm a finding.
    fn get_base_state(&self) -> &ProjectState {
        self.base_state.get_or_init(|| {
            ProjectState::derive_uncached(self.state.rules.clone(), &self.base_deriver)
        })
    }
}

fn load_rules(view: Arc<dyn View>) -> Result<(RuleSet, Config)> {
    Config::check_conflict_copies(&*view)?;
    let config = Config::read(&*view)?;
    let rules = RuleSet::load(RuleDirectory::from_project(view), &config, &[])?;
    rules.validate_rules()?;
    Ok((rules, config))
}

/// In a shallow clone, what the base added since the branch left it looks removed.
fn suggest_full_history(error: &mut Finding) {
    let fix = "this clone is too shallow to tell: run `git fetch --unshallow`, and verify again";
    if [code::LEDGER_DAMAGED, code::REGRESSION].contains(&error.code.as_str()) {
        error.fix = fix.into();
    }
}

fn report_unreadable_base(path: &str, cause: &str) -> Error {
    let fix = "fetch the base in full: clone with no `--filter`, or run `git lfs fetch --all`; store ledgers and rules with no other filter";
    let message = format!("the base cannot be read as it was written: `{path}` {cause}");
    Error::Refused(vec![Finding::new(code::SEAL_UNCHECKED, message, fix).with_path(path)])
}

impl Branch {
    /// `base` is anything that git takes for a commit.
    pub fn open(options: &Options, base: &str) -> Result<Self> {
        if options.is_dry_run() {
            return Err(Error::usage(
                "`--base` takes the rules and settings from git",
                "omit `--rules`, `--pack` and `--set`",
            ));
        }
        let root = options.root()?;
        let objects = open_repository(&root)?;
        let commit = resolve_base(&objects, base)?;
        let merge_base = objects.git.find_merge_base(&commit);
        let lacks_history =
            merge_base.is_none() && objects.git.is_shallow().map_err(report_git_error)?;
        let since = merge_base.unwrap_or_else(|| commit.clone());
        let open_tree = |commit: &str| {
            objects
                .open_tree(commit)
                .map_err(|cause| report_unreadable_base(".", &cause.to_string()))
        };
        let (tip_tree, fork_tree) = (open_tree(&commit)?, open_tree(&since)?);
        let current_view: Arc<dyn View> =
            Arc::new(Disk::open(&root).with_io_context("open", root.display())?);
        let (mut review, mut rule_view) = (Vec::new(), Arc::new(tip_tree.clone()) as Arc<dyn View>);
        let has_project = tip_tree.exists(config::FILE);
        if !has_project {
            let message = format!("`{base}` has no project here, so the branch's own rules apply");
            review.push(
                Finding::new(code::RULES_CHANGED, message, "read all of its rules and settings")
                    .with_path(config::FILE)
                    .into_warning(),
            );
            rule_view = current_view.clone();
        }
        let (rules, config) = load_rules(rule_view.clone()).map_err(|error| {
            if has_project { explain_base_error(error, base, &tip_tree) } else { error }
        })?;
        Ok(Self {
            project: Project::in_memory(rules.into(), config, current_view.clone()),
            base: Base { name: base.into(), commit, since, review },
            signers: AllowedSigners::read(&*rule_view)?,
            objects,
            fork_tree,
            tip_tree,
            current_view,
            lacks_history,
        })
    }

    /// [`Project::verify`], and what only history shows. It runs no command of the rules, and writes nothing.
    pub fn verify(&self) -> Result<Verification> {
        self.verify_with(&[], false)
    }

    /// Returns why the branch's own rules do not load, or what fails under them and is not among `known`.
    fn check_own_rules(&self, known: &[Finding]) -> Result<Vec<Finding>> {
        let (rules, config) = match load_rules(self.current_view.clone()) {
            Ok(loaded) => loaded,
            Err(error) => return Ok(error.into_findings()),
        };
        let (merged, _) = Project::in_memory(rules.into(), config, self.current_view.clone())
            .read(|transaction| verify_project(transaction, &[]))?;
        Ok(review::list_consequences(merged.findings, known))
    }

    /// Like [`Self::verify`]. The tasks of the `required` selectors must also be done or skipped, and
    /// with `requires_changed`, so must those of every subject whose files the branch changed.
    pub fn verify_with(&self, required: &[String], requires_changed: bool) -> Result<Verification> {
        self.project.read(|transaction| {
            let ((mut verification, state), mut base) =
                (verify_project(transaction, required)?, self.base.clone());
            let (events, mut findings) = NewEvents::collect(self, &transaction.deriver)?;
            let base_deriver =
                Deriver::new(transaction.rules(), Arc::new(self.fork_tree.clone()), None);
            let deriver = &transaction.deriver;
            let audit = Audit {
                branch: self,
                deriver,
                state: &state,
                base_deriver,
                base_state: OnceLock::new(),
                events,
            };

            let changed_rules = review::diff_rules(self);
            if !changed_rules.is_empty() {
                // They do not apply here, but they will once they are merged.
                findings.extend(self.check_own_rules(&verification.findings)?);
            }
            let own_rules = RuleDirectory::from_project(self.current_view.clone());
            findings.extend(find_changed_locks(&own_rules).unwrap_or_else(Error::into_findings));
            base.review.extend(changed_rules);
            base.review.extend(review::list_unrecorded_changes(&audit)?);
            base.review.extend(review::list_judgements(&audit));
            let invalid = authority::find_invalid_events(&audit)?;
            findings.extend(
                invalid.values().filter(|event| !event.is_void).map(|event| event.finding.clone()),
            );
            findings.extend(replay::replay_branch(&audit, &invalid));
            findings.extend(regression::find_regressions(&audit)?);
            if requires_changed {
                findings.extend(report_incomplete_tasks(
                    &state,
                    regression::list_changed_cells(&audit)?.into_iter(),
                ));
            }

            let (mut errors, warnings): (Vec<_>, Vec<_>) =
                findings.into_iter().partition(Finding::is_error);
            base.review.extend(warnings);
            if self.lacks_history {
                errors.iter_mut().for_each(suggest_full_history);
            }
            verification.ok &= errors.is_empty();
            let get_key = |finding: &Finding| {
                (finding.code.clone(), finding.task.clone(), finding.message.clone())
            };
            let mut known: HashSet<_> = verification.findings.iter().map(get_key).collect();
            errors.retain(|finding| known.insert(get_key(finding)));
            verification.findings.splice(..0, errors);
            Ok(Verification { base: Some(base), ..verification })
        })
    }
}

impl Base {
    fn get_short_since(&self) -> &str {
        self.since.get(..12).unwrap_or(&self.since)
    }
}

/// `error` says why the rules in `tree` do not load.
fn explain_base_error(error: Error, base: &str, tree: &GitTree) -> Error {
    for path in review::list_rule_paths(tree) {
        if let Err(cause @ (ReadError::NotFetched | ReadError::LfsPointer)) = tree.try_read(&path) {
            return report_unreadable_base(&path, &cause.to_string());
        }
    }
    let of_base = |finding: Finding| Finding {
        message: format!("in `{base}`: {}", finding.message),
        ..finding
    };
    Error::Invalid(error.into_findings().into_iter().map(of_base).collect())
}
