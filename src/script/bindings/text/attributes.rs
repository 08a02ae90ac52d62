//! What only some texts have: a section's title, an item's depth, a match's groups.

use std::ops::Range;

use rhai::{Array, Dynamic, Engine, INT, Map};

use super::value::{Text, TextKind};
use super::{ScriptResult, register_getter, to_array, to_int};
use crate::text::markdown::Field;

pub(crate) fn register(engine: &mut Engine) {
    macro_rules! property {
        ($name:literal of $owner:literal: $text:ident, $($role:pat => $value:expr),+) => {
            register_getter(engine, $name, |$text| match &$text.kind {
                $($role => Ok(Dynamic::from($value)),)+
                TextKind::Absent => Ok(Dynamic::UNIT),
                _ => Err(format!("only {} has `{}`", $owner, $name)),
            });
        };
    }
    property!("title" of "a section": text, TextKind::Section { title, .. } => title.clone());
    property!("level" of "a section": text, TextKind::Section { level, .. } => to_int(*level));
    property!("heading" of "a section or a part from `split_at`": text,
        TextKind::Section { heading, .. } => text.slice_backing_text(heading.clone(), TextKind::Part),
        TextKind::Match { groups, .. } => text.get_group(groups.first()));
    property!("depth" of "a list item": text, TextKind::Item { depth, .. } => to_int(*depth));
    property!("checked" of "a list item": text,
        TextKind::Item { checked, .. } => checked.map_or(Dynamic::UNIT, Dynamic::from));
    property!("key" of "a field": text, TextKind::Field { key } => key.clone());
    property!("in_code" of "a line": text, TextKind::Line { in_code, .. } => *in_code);
    property!("in_comment" of "a line": text, TextKind::Line { in_comment, .. } => *in_comment);
    property!("header" of "a table": text, TextKind::Table { header, .. } => text.get_cells(header));
    property!("rows" of "a table": text, TextKind::Table { rows, .. } => to_array(rows.iter().cloned()));
    property!("cells" of "a table row": text, TextKind::Row { header, cells } => text.get_cells(&text.pad_cells(cells, header.len())));
    property!("record" of "a table row": text, TextKind::Row { .. } => text.to_record()?);
    property!("phrase" of "a hit from `find`": text, TextKind::Phrase(phrase) => phrase.clone());
    property!("origin" of "a shared run": text, TextKind::Run { origin } => Text::clone(origin));
    property!("groups" of "a match": text, TextKind::Match { groups, .. } => to_array(
        groups.iter().map(|group| text.get_backing_text()[group.clone().unwrap_or_default()].to_owned())
    ));
    engine.register_fn("group", |text: Text, index: INT| text.get_named_group(&index.to_string()));
    engine.register_fn("group", |text: Text, name: &str| text.get_named_group(name));
    engine.register_fn("each_group", |matches: Array, index: INT| -> ScriptResult<Array> {
        Ok(to_array(key_by_group(matches, index)?.into_iter().map(|(key, _)| key)))
    });
    engine.register_fn("by_group", |matches: Array, index: INT| -> ScriptResult<Map> {
        let entries = key_by_group(matches, index)?.into_iter();
        Ok(entries.map(|(key, text)| (key.into(), Dynamic::from(text))).collect())
    });
}

/// The matches in which a group took part, each beside that group's text.
fn key_by_group(matches: Array, index: INT) -> ScriptResult<Vec<(String, Text)>> {
    let (index, mut found) = (index.to_string(), Vec::new());
    for item in matches {
        let text = item.try_cast::<Text>().ok_or("only a match has groups")?;
        let group = text.get_named_group(&index)?;
        if group.exists() {
            found.push((group.as_str()?.to_owned(), text));
        }
    }
    Ok(found)
}

impl Text {
    fn get_group(&self, group: Option<&Option<Range<usize>>>) -> Text {
        group.cloned().flatten().map_or_else(
            || self.create_absent(),
            |range| self.slice_backing_text(range, TextKind::Part),
        )
    }

    fn get_named_group(&self, name: &str) -> ScriptResult<Text> {
        let TextKind::Match { regex, groups } = &self.kind else {
            return Err("only a match has groups".into());
        };
        let by_number = name.parse().ok().filter(|index| *index < regex.captures_len());
        let index =
            by_number.or_else(|| regex.capture_names().position(|known| known == Some(name)));
        let index = index.ok_or_else(|| format!("the regex `{regex}` has no group `{name}`"))?;
        Ok(self.get_group(groups.get(index)))
    }

    /// Appends empty cells at the end of this row, until it has `column_count`.
    pub(super) fn pad_cells(
        &self,
        cells: &[Range<usize>],
        column_count: usize,
    ) -> Vec<Range<usize>> {
        let mut cells = cells.to_vec();
        cells.resize(cells.len().max(column_count), self.range.end..self.range.end);
        cells
    }

    fn get_cells(&self, cells: &[Range<usize>]) -> Array {
        let text = self.get_backing_text();
        to_array(
            cells
                .iter()
                .map(|cell| unescape_cell(&text[Field::new(text, 0..0, cell.clone()).value])),
        )
    }

    fn to_record(&self) -> Result<Map, String> {
        let entry = |cell: &Text| Ok((cell.key().into(), unescape_cell(cell.as_str()?).into()));
        self.parse_fields()?.iter().map(entry).collect()
    }
}

fn unescape_cell(cell: &str) -> String {
    cell.replace("\\|", "|")
}
