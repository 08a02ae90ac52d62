//! What `amend` and `replace` print.

use super::terminal::format_count;
use super::terminal::{DIM, GREEN, PLAIN, TerminalWriter, YELLOW};
use crate::diagnostic::format_command;
use crate::engine::{Amended, Occurrence, Replaced};

/// Of the files written and the tasks kept. Every reopened task is shown.
const MAX_SHOWN_ITEMS: usize = 10;

pub(crate) fn render_amended(writer: &mut TerminalWriter, amended: &Amended) {
    for (style, label, items, limit) in [
        (DIM, "wrote ", &amended.written, MAX_SHOWN_ITEMS),
        (DIM, "kept ", &amended.kept, MAX_SHOWN_ITEMS),
        (DIM, "no longer sent back ", &amended.withdrawn, usize::MAX),
        (YELLOW, "reopened ", &amended.reopened, usize::MAX),
    ] {
        items
            .iter()
            .take(limit)
            .for_each(|item| writer.write_line(2, &[(style, label), (PLAIN, item)]));
        if items.len() > limit {
            writer.write_line(2, &[(DIM, &format!("… and {} more", items.len() - limit))]);
        }
    }
    writer.write_commands(&[format_command(&["next"])]);
}

fn render_occurrences(writer: &mut TerminalWriter, occurrences: &[Occurrence]) {
    for Occurrence { path, line, excerpt } in occurrences {
        writer.write_line(0, &[(DIM, &format!("{path}:{line}: ")), (PLAIN, excerpt)]);
    }
    writer.write_blank_line();
}

pub(crate) fn render_replaced(writer: &mut TerminalWriter, replaced: &Replaced) {
    let count = format_count(replaced.occurrences.len(), "occurrence");
    if let Some(amended) = &replaced.amended {
        writer.write_line(0, &[(GREEN, "replaced"), (PLAIN, " "), (PLAIN, &count)]);
        return render_amended(writer, amended);
    }
    render_occurrences(writer, &replaced.occurrences);
    if !replaced.plurals.is_empty() {
        writer
            .write_line(0, &[(YELLOW, "These plurals are not replaced; replace them separately:")]);
        render_occurrences(writer, &replaced.plurals);
    }
    writer.write_text(
        0,
        &match replaced.occurrences.is_empty() {
            true => "The word does not occur. Letter case counts.".into(),
            false => format!(
                "{count}; nothing was written. The files that are made from these will follow."
            ),
        },
    );
    if replaced.existing_count > 0 && !replaced.occurrences.is_empty() {
        let count = format_count(replaced.existing_count, "occurrence");
        let warning = format!(
            "warning: the new word has {count} already, and no command can tell the two apart afterwards"
        );
        writer.write_line(0, &[(YELLOW, &warning)]);
    }
    writer.write_commands(&replaced.commands);
}
