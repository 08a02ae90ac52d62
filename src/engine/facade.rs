//! [`Project`]'s method for each command. The logic is in [`super::query`] and [`super::command`].

use std::path::Path;

use super::command::{
    adopt, advance, amend, claim, complete, decide, edit_file, manual, restore, subject,
};
use super::query::reports::{self, RenderedReport, ReportSummary};
use super::query::{
    cards, explain, files, grid, log, next, settings, status, verification, versions,
};
use super::{
    Advanced, Amended, Answer, Cancelled, Card, Done, Explanation, Grid, Issued, Log, Next,
    NextQuery, Project, Repaired, Replaced, Restored, SettingsReport, Status, Submitted,
    Verification,
};
use crate::Result;
use crate::diagnostic::Finding;
use crate::rules::validate::source_locks::find_changed_locks;
use crate::rules::{CheckReport, TaskId};
use crate::store::Version;
use crate::transition::{Actor, FileChange};
use crate::workspace::{FileEdit, Opened};

/// Queries. They change no project file and take no lock.
impl Project {
    pub fn next(&self, query: &NextQuery) -> Result<Next> {
        self.read(|transaction| next::find_next(transaction, query))
    }

    /// `only` is a selector: `ROUTE[/SUBJECT[/PHASE]]`, where `*` matches within a segment.
    pub fn status(&self, only: Option<&str>) -> Result<Status> {
        Ok(self.status_page(only, 0, usize::MAX)?.0)
    }

    /// Returns a page of the subjects, and their total count.
    pub fn status_page(
        &self,
        only: Option<&str>,
        offset: usize,
        limit: usize,
    ) -> Result<(Status, usize)> {
        self.read(|transaction| status::get_status_page(transaction, only, offset, limit))
    }

    /// Returns why tasks are blocked, then why they are stale. Past about `limit`, subjects are only counted.
    pub fn problems(&self, limit: usize) -> Result<Vec<Finding>> {
        self.read(|transaction| status::list_problems(transaction, limit))
    }

    /// Runs every schema and script gate whose files exist. With `base`, a git revision, it reports only new findings.
    pub fn lint(&self, only: Option<&str>, base: Option<&str>) -> Result<super::LintReport> {
        let base = base.map(|base| (self.root().unwrap_or(".".as_ref()), base));
        self.read(|transaction| super::query::lint::lint_project(transaction, only, base))
    }

    /// Derives everything with no cache. It fails on what is blocked, or stale through an external change.
    pub fn verify(&self) -> Result<Verification> {
        self.verify_with(&[])
    }

    /// Like [`Self::verify`]. The tasks of the `required` selectors must also be done or skipped.
    pub fn verify_with(&self, required: &[String]) -> Result<Verification> {
        self.load_rules()?.rules.validate_rules()?;
        self.read(|transaction| {
            let (mut verification, _) = verification::verify_project(transaction, required)?;
            let changed_locks = find_changed_locks(&transaction.rules().directory)?;
            verification.ok &= !changed_locks.iter().any(Finding::is_error);
            verification.findings.splice(..0, changed_locks);
            Ok(verification)
        })
    }

    /// Fails with every error that can be found in the rules alone.
    pub fn check(&self) -> Result<CheckReport> {
        let mut report = self.check_rules()?;
        report.findings.extend(find_changed_locks(&self.load_rules()?.rules.directory)?);
        if report.findings.iter().any(Finding::is_error) {
            return Err(crate::Error::Invalid(report.findings));
        }
        Ok(report)
    }

    /// Like [`Self::check`], but does not compare the rules with their sources.
    pub(crate) fn check_rules(&self) -> Result<CheckReport> {
        let loaded = self.load_rules()?;
        let report = loaded.rules.check()?;
        // The project's agents are not meant for the rules of a dry run.
        if !self.is_dry_run() {
            crate::rules::agents::check_agent_names(&loaded.config.agents, &loaded.rules)?;
        }
        Ok(report)
    }

    pub fn explain(&self, task: &str, worker: Option<&str>) -> Result<Explanation> {
        self.read(|transaction| explain::explain_task(transaction, task, worker))
    }

    /// `of` is a route or a subject; `None` is every route. Without a subject, no layer applies.
    pub fn settings(&self, of: Option<&str>) -> Result<Vec<SettingsReport>> {
        self.read(|transaction| settings::report_settings(&transaction.deriver, of))
    }

    /// Returns the decisions that await an answer, in the order of work.
    pub fn cards(&self, offset: usize, limit: usize) -> Result<Vec<Card>> {
        self.read(|transaction| cards::list_cards(transaction, offset, limit))
    }

    /// Returns the last `limit` events of the project, or of what the selector `only` names.
    pub fn log(&self, only: Option<&str>, limit: usize) -> Result<Log> {
        self.read(|transaction| log::read_log(&transaction.deriver, only, limit))
    }

    /// What agents have consumed on this machine, and an estimate for the work that is left.
    pub fn usage(&self, only: Option<&str>) -> Result<super::UsageReport> {
        self.read(|transaction| super::query::usage::summarize_usage(transaction, only))
    }

    pub fn list_reports(&self) -> Result<Vec<ReportSummary>> {
        self.read(|transaction| Ok(reports::list_reports(transaction)))
    }

    /// Renders the report `id`, for all subjects or those of the selector `only`.
    pub fn report(&self, id: &str, only: Option<&str>) -> Result<RenderedReport> {
        self.read(|transaction| reports::render_report(transaction, id, only))
    }

    pub fn grid(&self) -> Result<Grid> {
        self.read(grid::build_grid)
    }

    /// Returns the versions that this machine keeps, of one file or of all, oldest first.
    pub fn versions(&self, path: Option<&str>) -> Result<Vec<Version>> {
        self.read(|transaction| versions::list_versions(transaction, path))
    }

    /// Returns the files of the actor's open task, or those that a legal decision is about.
    pub fn task_files(&self, task: &str, actor: &Actor) -> Result<Vec<String>> {
        self.read(|transaction| Ok(files::list_visible_files(transaction, task, actor)?.paths))
    }

    /// Returns the text of one of [`Self::task_files`], or of a file in the task package.
    pub fn read_task_file(&self, task: &str, path: &str, actor: &Actor) -> Result<String> {
        self.read(|transaction| files::read_visible_file(transaction, task, path, actor))
    }
}

/// Commands. Each takes the project lock, and is authorized against the state and the rules at that time.
impl Project {
    /// Begins a new subject. The route may expand `name`.
    pub fn start(&self, route: &str, name: &str, actor: &Actor) -> Result<Done> {
        self.write(actor, |transaction| subject::start_subject(transaction, route, name))
    }

    /// Claims `task`, or the first work that this worker may do and nobody holds.
    pub fn issue(&self, task: Option<&str>, role: Option<&str>, actor: &Actor) -> Result<Issued> {
        self.write(actor, |transaction| claim::issue_task(transaction, task, role))
    }

    /// Claims the task if necessary, and creates its workspace. Existing work is kept.
    pub fn open_task(
        &self,
        task: Option<&str>,
        role: Option<&str>,
        refresh: bool,
        actor: &Actor,
    ) -> Result<Opened> {
        let root = self.root().unwrap_or(Path::new(""));
        self.write(actor, |transaction| {
            claim::open_task(transaction, root, task, role, refresh, claim::OpenMode::Worker)
        })
    }

    /// Changes one output of the actor's open task, and returns the new text. `restore` can bring
    /// back what it replaces.
    pub fn edit_task_file(
        &self,
        task: &str,
        path: &str,
        edit: FileEdit,
        actor: &Actor,
    ) -> Result<Option<String>> {
        self.write(actor, |transaction| edit_file::edit_output(transaction, task, path, edit))
    }

    /// Checks an open task as [`Self::complete`] would, and changes no project file.
    pub fn submit(&self, task: &str, actor: &Actor) -> Result<Submitted> {
        self.write_checked(actor, |transaction| complete::submit_task(transaction, task))
    }

    /// Writes the outputs back and records the receipt. `run` is the path of an agent run's record.
    pub fn complete(&self, task: &str, run: Option<String>, actor: &Actor) -> Result<Done> {
        self.write_checked(actor, |transaction| {
            complete::complete_task(transaction, task, run.clone())
        })
    }

    /// Completes work from `files`, with no workspace. In memory it also stands for a command that succeeded.
    pub fn complete_from_files(
        &self,
        task: &str,
        files: Vec<FileChange>,
        actor: &Actor,
    ) -> Result<Done> {
        self.write_checked(actor, |transaction| {
            complete::submit_files(transaction, task, files.clone())
        })
    }

    /// Completes the task, runs the actions and commands that follow, and opens the worker's next task.
    pub fn complete_and_proceed(
        &self,
        task: &str,
        role: Option<&str>,
        actor: &Actor,
    ) -> Result<super::Proceeded> {
        super::command::proceed::complete_and_proceed(self, task, role, actor)
    }

    pub fn cancel(&self, task: &str, actor: &Actor) -> Result<Cancelled> {
        self.write(actor, |transaction| claim::cancel_task(transaction, task))
    }

    pub fn skip(&self, task: &str, reason: &str, actor: &Actor) -> Result<Done> {
        self.write(actor, |transaction| manual::skip_task(transaction, task, reason))
    }

    /// Performs each action, command and proxied decision that `is_selected` accepts, at most once.
    pub fn advance(
        &self,
        actor: &Actor,
        is_selected: &dyn Fn(&TaskId) -> bool,
    ) -> Result<Advanced> {
        advance::advance_all(self, actor, is_selected, None)
    }

    /// Performs one action, command or proxied decision.
    pub fn advance_task(&self, task: &str, actor: &Actor) -> Result<Done> {
        advance::advance_task(self, task, actor)
    }

    /// Performs the tasks that need no worker: all, or those of the selector `task`. If nothing can move, the findings say why.
    pub fn advance_or_explain(&self, task: Option<&str>, actor: &Actor) -> Result<Advanced> {
        advance::advance_or_explain(self, task, actor)
    }

    pub fn decide(&self, task: &str, answer: &Answer, actor: &Actor) -> Result<Done> {
        self.write_checked(actor, |transaction| decide::decide_task(transaction, task, answer))
    }

    /// Gives one answer to each of `cards`, or to none if one is no longer valid in the selection.
    pub fn decide_batch(
        &self,
        only: &str,
        cards: &[String],
        answer: &Answer,
        actor: &Actor,
    ) -> Result<Advanced> {
        let completed = self.write_checked(actor, |transaction| {
            decide::decide_batch(transaction, only, cards, answer)
        })?;
        Ok(Advanced { completed, ..Advanced::default() })
    }

    /// Gives a phase its receipt for the files as they are, or makes a changed formal file valid.
    pub fn adopt(&self, task: &str, actor: &Actor) -> Result<Done> {
        self.write_checked(actor, |transaction| adopt::adopt_task(transaction, task))
    }

    /// Adopts, in order, the work that never had a receipt. The findings say what was left, and why.
    pub fn adopt_all(&self, actor: &Actor) -> Result<Advanced> {
        self.write_checked(actor, super::command::adopt_all::adopt_all)
    }

    /// Accepts manual edits of finished files. If `is_minor`, only work that now fails a gate reopens.
    pub fn amend(&self, paths: &[String], is_minor: bool, actor: &Actor) -> Result<Amended> {
        let amended = self.write_checked(actor, |transaction| {
            amend::amend_files(transaction, self.root(), paths, is_minor)
        })?;
        // The amendment is committed. If this fails, the next `advance` withdraws them.
        let withdrawn =
            super::WriteLock::acquire(self, actor).and_then(|lock| advance::withdraw_lapsed(&lock));
        Ok(Amended { withdrawn: withdrawn.unwrap_or_default(), ..amended })
    }

    /// Lists the whole-word occurrences of `old` in the project's work.
    pub fn preview_replacement(&self, old: &str, new: &str) -> Result<Replaced> {
        self.read(|transaction| amend::find_replacements(transaction, old, new))
    }

    /// Replaces the occurrences of the preview whose id is `id`, as a minor amendment.
    pub fn replace(&self, old: &str, new: &str, id: &str, actor: &Actor) -> Result<Replaced> {
        self.write_checked(actor, |transaction| amend::replace_text(transaction, old, new, id))
    }

    /// Makes a phase legal again, lifts its seal, and withdraws its send-backs.
    pub fn reopen(&self, task: &str, reason: &str, actor: &Actor) -> Result<Done> {
        self.write(actor, |transaction| manual::reopen_task(transaction, task, reason))
    }

    /// Lets one content pass a gate: the task's open work, or else what is in the project.
    pub fn waive(&self, task: &str, codes: &[String], reason: &str, actor: &Actor) -> Result<Done> {
        self.write_checked(actor, |transaction| {
            manual::waive_gates(transaction, task, codes, reason)
        })
    }

    /// Writes back the version whose hash starts with `version`. The default is what work in place
    /// displaced; else what the ledger records; else the previous version. What it replaces is kept.
    pub fn restore(
        &self,
        path: &str,
        version: Option<&str>,
        to: Option<&str>,
        actor: &Actor,
    ) -> Result<Restored> {
        self.write(actor, |transaction| {
            restore::restore_file(transaction, self.root(), path, version, to)
        })
    }

    /// Transfers the history of a subject that no longer exists to the subject that it became.
    pub fn rename(&self, subject: &str, new_name: &str, actor: &Actor) -> Result<Done> {
        self.write(actor, |transaction| subject::rename_subject(transaction, subject, new_name))
    }

    /// `subject` is a missing subject; or a route, or a selector of a phase, that the rules no longer have.
    pub fn retire(&self, subject: &str, reason: &str, actor: &Actor) -> Result<Done> {
        self.write(actor, |transaction| subject::retire_subject(transaction, subject, reason))
    }

    /// Repairs every damaged ledger, or those of one route or subject. A named subject's projections
    /// are regenerated too.
    pub fn repair(&self, only: Option<&str>, actor: &Actor) -> Result<Vec<Repaired>> {
        self.write(actor, |transaction| subject::repair_ledgers(transaction, only))
    }
}
