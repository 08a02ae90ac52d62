//! Findings as workflow commands for GitHub Actions. Each is one line, so no text can start another.

use super::locations::{Level, LocatedFinding};
use crate::cli::render::terminal::escape_controls;

pub(crate) fn render_annotations(findings: &[LocatedFinding]) -> String {
    let annotation = |found: &LocatedFinding| {
        let level = match found.level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note => "notice",
        };
        let (file, title) = (escape_property(&found.path), escape_property(&found.finding.code));
        format!(
            "::{level} file={file},line={},title={title}::{}\n",
            found.line,
            escape_data(&found.to_text())
        )
    };
    findings.iter().map(annotation).collect()
}

fn escape_data(text: &str) -> String {
    escape_controls(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"))
        .into_owned()
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}
