//! The output of `add`, `upgrade` and `remove`: the sources, each file, and the effect on the project.

use super::terminal::{BOLD, Cell, DIM, GREEN, PLAIN, RED, TerminalWriter, YELLOW, format_count};
use crate::cli::commands::diff::render_diff;
use crate::diagnostic::{Finding, format_command};
use crate::rules::sources::location::hide_credential;
use crate::rules::validate::source_locks::format_reset_command;
use crate::tools::upgrade::{
    ConflictPolicy, FileAction, FileUpgrade, Mode, Operation, SourceChange, SourceState,
    UpgradeQuery, UpgradeReport,
};

/// The limit for `add` and `remove`, where nearly all the files have the same action.
const MAX_SHOWN_FILES: usize = 20;
const SHORT_COMMIT_LENGTH: usize = 12;

pub(crate) fn render_source_report(
    writer: &mut TerminalWriter,
    report: &UpgradeReport,
    query: UpgradeQuery,
) {
    let is_shown = |source: &&SourceChange| {
        query.mode == Mode::Check
            || source.state != SourceState::Current
            || source.default_branch_commit.is_some()
    };
    report.sources.iter().filter(is_shown).for_each(|source| render_source(writer, source));
    writer.write_blank_line();
    let lists_all = matches!(query.operation, Operation::Upgrade { .. } | Operation::Reset { .. });
    let shown_count = if lists_all { usize::MAX } else { MAX_SHOWN_FILES };
    writer.write_table(0, report.files.iter().take(shown_count).map(format_file).collect());
    if let Some(count @ 1..) = report.files.len().checked_sub(shown_count) {
        writer.write_line(0, &[(DIM, &format!("… and {}", format_count(count, "more file")))]);
    }
    let is_current = report.files.iter().all(|file| file.fate == FileAction::Kept)
        && report
            .sources
            .iter()
            .all(|source| matches!(source.state, SourceState::Current | SourceState::Unavailable));
    // A new `pack.lock` alone can change the order of the overlays.
    let effect = report.effect.as_ref().filter(|effect| !is_current || !effect.rules.is_empty());
    effect.inspect(|effect| render_diff(writer, effect));
    writer.write_blank_line();
    writer.write_findings(&report.findings, 0, usize::MAX);
    writer.write_blank_line();
    render_outcome(writer, report, query, is_current && effect.is_none());
}

fn render_source(writer: &mut TerminalWriter, source: &SourceChange) {
    let shorten = |commit: &String| commit.chars().take(SHORT_COMMIT_LENGTH).collect::<String>();
    let mut commits =
        Vec::from_iter(source.from_commit.iter().chain(&source.to_commit).map(shorten));
    commits.dedup();
    let location = source.location.as_ref().filter(|location| **location != source.name);
    let location = location.map(|location| match &source.rev {
        Some(revision) => format!("{location}@{revision}"),
        None => location.clone(),
    });
    let details = location.into_iter().chain((!commits.is_empty()).then(|| commits.join(" → ")));
    let details = String::from_iter(details.map(|detail| format!("  {detail}")));
    writer.write_line(0, &[(PLAIN, "source "), (BOLD, &source.name), (DIM, &details)]);
    if let Some(commit) = &source.default_branch_commit {
        let command = format_command(&["upgrade", &format!("{}@HEAD", source.name)]);
        let note = format!(
            "pinned; the default branch is at {}, which `{command}` previews",
            shorten(commit)
        );
        writer.write_line(2, &[(DIM, &note)]);
    }
}

fn format_file(file: &FileUpgrade) -> Vec<Cell> {
    let (style, action) = match file.fate {
        FileAction::Added => (GREEN, "added"),
        FileAction::Adopted => (DIM, "adopted"),
        FileAction::Updated => (GREEN, "updated"),
        FileAction::Merged => (GREEN, "merged"),
        FileAction::Removed => (YELLOW, "removed"),
        FileAction::Kept => (DIM, "kept yours"),
        FileAction::Conflict => (RED, "conflict"),
    };
    vec![(style, action.into()), (PLAIN, file.path.clone())]
}

fn render_outcome(
    writer: &mut TerminalWriter,
    report: &UpgradeReport,
    query: UpgradeQuery,
    is_current: bool,
) {
    let has_error = report.findings.iter().any(Finding::is_error);
    let text = match (query.mode, query.operation) {
        (Mode::Check, _) if has_error => return,
        (Mode::Check, _) => "The rules are up to date.",
        _ if has_error && report.applied => {
            "The files were written. `gatefold check` fails until the conflicts are resolved."
        }
        _ if has_error => {
            "Nothing was written. The new rules can be applied once the above is fixed."
        }
        (_, Operation::Reset { .. }) if is_current => "The files are as the source has them.",
        _ if is_current && report.files.is_empty() => "The rules are up to date.",
        _ if is_current => {
            "The source has nothing newer. You have changed or removed its files above."
        }
        (Mode::Preview, Operation::Add { .. } | Operation::Remove { .. }) => {
            "This is a preview; nothing was written. Omit `--preview` to write it."
        }
        (Mode::Preview, _) => {
            writer.write_text(0, "This is a preview; nothing was written.");
            return writer.write_commands(&[format_apply_command(query)]);
        }
        (Mode::Apply, operation) => {
            let verb = match operation {
                Operation::Add { .. } => "added",
                Operation::Upgrade { .. } => "upgraded",
                Operation::Remove { .. } => "removed",
                Operation::Reset { .. } => "reverted",
            };
            writer.write_line(0, &[(GREEN, verb)]);
            let next_command =
                if matches!(operation, Operation::Remove { .. }) { "check" } else { "test" };
            return writer.write_commands(&[format_command(&[next_command])]);
        }
    };
    writer.write_text(0, text);
}

fn format_apply_command(query: UpgradeQuery) -> String {
    let mut words = vec!["upgrade".to_owned()];
    match query.operation {
        Operation::Upgrade { sources, from } => {
            words.extend(sources.iter().map(|source| hide_credential(source)));
            words.push("--apply".into());
            words
                .extend(from.into_iter().flat_map(|from| ["--from".into(), hide_credential(from)]));
        }
        Operation::Reset { paths } => return format_reset_command(paths),
        Operation::Add { .. } | Operation::Remove { .. } => {}
    }
    match query.conflict_policy {
        ConflictPolicy::TakeSource => words.push("--force".into()),
        ConflictPolicy::WriteMarkers => words.push("--markers".into()),
        ConflictPolicy::Refuse => {}
    }
    format_command(&Vec::from_iter(words.iter().map(String::as_str)))
}
