//! Converts findings to diagnostics and quick fixes.

use std::collections::BTreeMap;

use gen_lsp_types::{
    self as lsp, CodeAction, CodeActionKind, Diagnostic, DiagnosticSeverity,
    PublishDiagnosticsParams, TextEdit, Uri, WorkspaceEdit,
};

use super::positions::{get_line_range, map_to_file, to_range};
use super::snapshot::Snapshot;
use crate::diagnostic::{Excerpt, Finding};

#[derive(Clone, PartialEq)]
pub(super) struct FileReport {
    uri: Uri,
    /// `None` unless the file is open.
    version: Option<i32>,
    problems: Vec<Problem>,
}

#[derive(Clone, PartialEq)]
struct Problem {
    diagnostic: Diagnostic,
    /// With its title.
    edit: Option<(String, TextEdit)>,
}

/// Returns a report for each file that is open or has a finding, by its path.
pub(super) fn create_reports(
    snapshot: &Snapshot,
    findings: &[Finding],
) -> BTreeMap<String, FileReport> {
    let mut by_path: BTreeMap<&str, Vec<&Finding>> =
        snapshot.buffers.keys().map(|path| (&**path, Vec::new())).collect();
    let first_open_path = by_path.keys().next().copied();
    for finding in findings {
        if let Some(path) = finding.path.as_deref().or(first_open_path) {
            by_path.entry(path).or_default().push(finding);
        }
    }
    let create_report = |(path, findings): (&str, Vec<&Finding>)| {
        let text = snapshot.read_text(path);
        let report = FileReport {
            uri: snapshot.get_uri(path),
            version: snapshot.buffers.get(path).map(|buffer| buffer.version),
            problems: findings.into_iter().map(|finding| create_problem(finding, &text)).collect(),
        };
        (path.to_owned(), report)
    };
    by_path.into_iter().map(create_report).collect()
}

/// `text` is that of the finding's file.
fn create_problem(finding: &Finding, text: &str) -> Problem {
    let range = match finding.excerpt.as_deref() {
        Some(excerpt) if excerpt.span != (0..0) => {
            map_to_file(&excerpt.source, text, &excerpt.span)
        }
        _ => get_line_range(text, finding.line.unwrap_or(1).saturating_sub(1)),
    };
    let severity =
        if finding.is_error() { DiagnosticSeverity::Error } else { DiagnosticSeverity::Warning };
    let diagnostic = Diagnostic {
        range: to_range(text, &range),
        severity: Some(severity),
        code: Some(finding.code.clone().into()),
        source: Some("gatefold".into()),
        message: format!("{}\nfix: {}", finding.message, finding.fix).into(),
        ..Diagnostic::default()
    };
    Problem {
        diagnostic,
        edit: finding.excerpt.as_ref().and_then(|excerpt| create_edit(excerpt, text)),
    }
}

fn create_edit(excerpt: &Excerpt, text: &str) -> Option<(String, TextEdit)> {
    let edit = excerpt.edit.as_ref()?;
    let range = map_to_file(&excerpt.source, text, &edit.range);
    // Text that came from a group's parameter must be changed where the group is used.
    let old_text = text
        .get(range.clone())
        .filter(|old| Some(*old) == excerpt.source.get(edit.range.clone()))?;
    let title = format!("Replace `{}` with `{}`", old_text.trim(), edit.text.trim());
    Some((title, TextEdit { range: to_range(text, &range), new_text: edit.text.clone() }))
}

impl FileReport {
    pub(super) fn to_notification(&self) -> PublishDiagnosticsParams {
        let diagnostics = self.problems.iter().map(|problem| problem.diagnostic.clone()).collect();
        PublishDiagnosticsParams { uri: self.uri.clone(), version: self.version, diagnostics }
    }

    /// Returns the notification that removes its diagnostics.
    pub(super) fn to_retraction(&self) -> PublishDiagnosticsParams {
        PublishDiagnosticsParams { uri: self.uri.clone(), version: None, diagnostics: Vec::new() }
    }

    /// Returns the fixes of the diagnostics on the lines of `range`.
    pub(super) fn list_quick_fixes(&self, range: lsp::Range) -> Vec<CodeAction> {
        let create_action = |Problem { diagnostic, edit }: &Problem| {
            let is_selected = diagnostic.range.start.line <= range.end.line
                && range.start.line <= diagnostic.range.end.line;
            let (title, edit) = edit.clone().filter(|_| is_selected)?;
            let changes = Some([(self.uri.clone(), vec![edit])].into());
            Some(CodeAction {
                title,
                kind: Some(CodeActionKind::QuickFix),
                diagnostics: Some(vec![diagnostic.clone()]),
                is_preferred: Some(true),
                edit: Some(WorkspaceEdit { changes, ..WorkspaceEdit::default() }),
                ..CodeAction::default()
            })
        };
        self.problems.iter().filter_map(create_action).collect()
    }
}
