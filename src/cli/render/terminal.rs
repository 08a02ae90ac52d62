//! Text for a terminal. All project text passes through [`escape_controls`].

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::diagnostic::{Finding, format_command};
use crate::engine::State;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(crate) const RED: Style = AnsiColor::Red.on_default().bold();
pub(crate) const CYAN: Style = AnsiColor::Cyan.on_default().bold();

pub(crate) type Cell = (Style, String);

pub(crate) fn get_state_style(state: State) -> Style {
    match state {
        State::Done => GREEN,
        State::Ready => CYAN,
        State::Stale => YELLOW,
        State::Blocked => RED,
        State::Waiting | State::Skipped => DIM,
    }
}

/// Control characters, and those that reorder text, shown as escapes.
pub(crate) fn escape_controls(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| {
        (c.is_control() && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(needs_escape) {
        return text.into();
    }
    text.chars()
        .map(|c| if needs_escape(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

pub(crate) fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) struct TerminalWriter {
    text: String,
    /// The `--project` flag that a printed command needs, if any.
    suffix: String,
}

impl TerminalWriter {
    pub(crate) fn new(project: Option<&Path>) -> Self {
        let line =
            project.map(|directory| format_command(&["--project", &directory.to_string_lossy()]));
        Self { text: String::new(), suffix: line.unwrap_or_default().replacen("gatefold", "", 1) }
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }

    /// Appends `text` with no escaping.
    pub(crate) fn write_raw(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// A blank line, unless there is one already.
    pub(crate) fn write_blank_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Line ends within a part continue at a deeper indent.
    pub(crate) fn write_line(&mut self, indent: usize, parts: &[(Style, &str)]) {
        write!(self.text, "{:indent$}", "").ok();
        for (style, part) in parts {
            for (index, line) in part.split('\n').enumerate() {
                if index > 0 {
                    write!(self.text, "\n{:indent$}    ", "").ok();
                }
                write!(self.text, "{style}{}{style:#}", escape_controls(line)).ok();
            }
        }
        self.text.push('\n');
    }

    pub(crate) fn write_text(&mut self, indent: usize, text: &str) {
        self.write_line(indent, &[(PLAIN, text)]);
    }

    /// Returns `command` as it must be typed in the current directory.
    pub(crate) fn format_command(&self, command: &str) -> String {
        format!("{command}{}", self.suffix)
    }

    pub(crate) fn write_commands(&mut self, commands: &[String]) {
        self.write_blank_line();
        for command in commands {
            self.write_line(0, &[(BOLD, &self.format_command(command))]);
        }
    }

    /// Columns line up by the width that characters take, so Chinese does too.
    pub(crate) fn write_table(&mut self, indent: usize, rows: Vec<Vec<Cell>>) {
        let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &rows {
            widths
                .iter_mut()
                .zip(row)
                .for_each(|(width, (_, text))| *width = escape_controls(text).width().max(*width));
        }
        for row in &rows {
            let filled =
                row.iter().rposition(|(_, text)| !text.is_empty()).map_or(0, |last| last + 1);
            write!(self.text, "{:indent$}", "").ok();
            for (column, (style, text)) in row[..filled].iter().enumerate() {
                let text = escape_controls(text);
                let padding =
                    if column + 1 == filled { 0 } else { widths[column] - text.width() + 2 };
                write!(self.text, "{style}{text}{style:#}{:padding$}", "").ok();
            }
            self.text.push('\n');
        }
    }

    /// At most `limit` of them; the rest are counted.
    pub(crate) fn write_findings(&mut self, findings: &[Finding], indent: usize, limit: usize) {
        for (index, finding) in findings.iter().enumerate().take(limit) {
            let same_fix = findings.get(index + 1).is_some_and(|next| {
                index + 1 < limit && (&next.fix, &next.task) == (&finding.fix, &finding.task)
            });
            if !self.write_annotated(finding) {
                self.write_finding(finding, indent, !same_fix);
            }
        }
        if findings.len() > limit {
            self.write_line(
                indent,
                &[(
                    DIM,
                    &format!("… and {}", format_count(findings.len() - limit, "more finding")),
                )],
            );
        }
    }

    fn write_finding(&mut self, finding: &Finding, indent: usize, with_fix: bool) {
        let location = match (&finding.path, finding.line) {
            (Some(path), Some(line)) => format!("{path}:{line}: "),
            (Some(path), None) if !finding.message.contains(path.as_str()) => format!("{path}: "),
            _ => String::new(),
        };
        let task = finding.task.as_ref().map_or(String::new(), |task| format!("[{task}] "));
        let style = if finding.is_error() { RED } else { YELLOW };
        self.write_line(
            indent,
            &[
                (style, if finding.is_error() { "" } else { "warning " }),
                (style, &finding.code),
                (PLAIN, " "),
                (DIM, &task),
                (BOLD, &location),
                (PLAIN, &finding.message),
            ],
        );
        if with_fix {
            self.write_line(indent + 2, &[(DIM, "fix: "), (PLAIN, &finding.fix)]);
        }
    }

    /// Writes a rule error with its source excerpt. Returns false if it has none.
    fn write_annotated(&mut self, finding: &Finding) -> bool {
        let Some(excerpt) = finding
            .excerpt
            .as_ref()
            .filter(|excerpt| excerpt.source.get(excerpt.span.clone()).is_some())
        else {
            return false;
        };
        // One line is enough to find it by, where the span is a whole table or script.
        let first_line = excerpt.source[excerpt.span.clone()].lines().next().unwrap_or_default();
        let span = excerpt.span.start..excerpt.span.start + first_line.len();
        let path = escape_controls(finding.path.as_deref().unwrap_or_default());
        let snippet = Snippet::source(&*excerpt.source)
            .path(path)
            .annotation(AnnotationKind::Primary.span(span));
        let level = if finding.is_error() { Level::ERROR } else { Level::WARNING };
        // The lines after the first, such as a call stack, become notes.
        let mut lines = finding.message.split('\n').map(escape_controls);
        let title = level.primary_title(lines.next().unwrap_or_default()).id(&finding.code);
        let report = [title
            .element(snippet)
            .elements(lines.map(|line| Level::NOTE.message(line)))
            .element(Level::HELP.message(escape_controls(&finding.fix)))];
        self.write_blank_line();
        writeln!(self.text, "{}\n", Renderer::styled().render(&report)).is_ok()
    }
}
