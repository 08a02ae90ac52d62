//! Sections, fields, tables and lines.

use std::ops::Range;
use std::sync::Arc;

use rhai::{Dynamic, Engine};

use super::value::{Text, TextKind};
use super::{ScriptResult, register_list_getter, take_within_budget, to_array, to_strings};
use crate::text::label::find_matching_labels;
use crate::text::line_ranges;
use crate::text::markdown::hidden::Hidden;
use crate::text::markdown::{self, Field, Row, Section};

pub(crate) fn register(engine: &mut Engine) {
    type Lookup = fn(&Text, &[rhai::ImmutableString]) -> Result<Vec<Text>, String>;
    let lookups: [(_, _, Lookup); 2] =
        [("section", "sections", Text::find_sections), ("field", "fields", Text::find_fields)];
    for (best, all, lookup) in lookups {
        engine.register_fn(all, move |text: Text, names: Dynamic| -> ScriptResult<_> {
            Ok(to_array(lookup(&text, &to_strings(names)?)?))
        });
        engine.register_fn(best, move |text: Text, names: Dynamic| -> ScriptResult<_> {
            Ok(lookup(&text, &to_strings(names)?)?
                .into_iter()
                .next()
                .unwrap_or_else(|| text.create_absent()))
        });
    }
    engine.register_fn("item", |text: Text, label: &str| text.get_item(label));
    engine.register_fn("with_checked", |item: Text, is_checked: bool| -> ScriptResult<String> {
        Ok(item.set_box(is_checked)?)
    });
    register_list_getter(engine, "sections", |text| text.collect_sections(<[Section]>::to_vec));
    register_list_getter(engine, "fields", Text::parse_fields);
    register_list_getter(engine, "tables", Text::parse_tables);
    register_list_getter(engine, "lines", Text::split_lines);
}

impl Text {
    /// The body under the heading with this title; a missing text if there is none.
    pub(crate) fn get_section(&self, title: &str) -> Text {
        match self.find_sections(&[title]) {
            Ok(found) => found.into_iter().next().unwrap_or_else(|| self.create_absent()),
            Err(_) => self.clone(),
        }
    }

    /// The list item that starts with `label`, with what is nested in it; a missing text if there is none.
    pub(crate) fn get_item(&self, label: &str) -> Text {
        let (document, within) = (&self.file.document, self.to_file_range(self.range.clone()));
        match document.find_item(label).filter(|item| within.contains(&item.content.start)) {
            _ if self.as_str().is_err() => self.clone(),
            Some(item) => self.slice_view(
                None,
                item.content.clone(),
                TextKind::Item { depth: item.depth, checked: item.checked },
            ),
            None => self.create_absent(),
        }
    }

    /// Returns whether this item's box is ticked, if it has one.
    pub(crate) fn get_checked(&self) -> Option<bool> {
        match self.kind {
            TextKind::Item { checked, .. } => checked,
            _ => None,
        }
    }

    /// Returns the whole file with this item's box set.
    fn set_box(&self, is_checked: bool) -> Result<String, String> {
        let (file, start) =
            (self.file.document.text(), self.to_file_range(self.range.clone()).start);
        let changed = self.get_checked().and_then(|old| {
            if old == is_checked {
                Some(file.into())
            } else {
                markdown::set_box(file, start, is_checked)
            }
        });
        changed.ok_or_else(|| "only a list item with a box has `with_checked`".into())
    }

    fn find_sections(&self, titles: &[impl AsRef<str>]) -> Result<Vec<Text>, String> {
        self.collect_sections(|sections| markdown::find_sections(sections, titles))
    }

    fn collect_sections(
        &self,
        find: impl Fn(&[Section]) -> Vec<Section>,
    ) -> Result<Vec<Text>, String> {
        let content = self.strip_front_matter()?;
        let part = |Section { title, level, heading, body }| {
            content.slice(
                body,
                TextKind::Section {
                    title: title.into(),
                    level,
                    heading: content.to_backing_range(heading),
                },
            )
        };
        let found = match (&self.kind, &self.view) {
            (TextKind::Whole, None) => find(self.file.document.get_sections()),
            _ => find(&markdown::parse_sections(content.as_str()?)),
        };
        Ok(found.into_iter().map(part).collect())
    }

    fn find_fields(&self, keys: &[impl AsRef<str>]) -> Result<Vec<Text>, String> {
        Ok(find_matching_labels(self.parse_fields()?, Text::key, keys))
    }

    pub(super) fn key(&self) -> &str {
        match &self.kind {
            TextKind::Field { key } => key,
            _ => "",
        }
    }

    pub(super) fn parse_fields(&self) -> Result<Vec<Text>, String> {
        let role = |key: String| TextKind::Field { key: key.into() };
        if let TextKind::Row { header, cells } = &self.kind {
            let cells = header.iter().zip(self.pad_cells(cells, header.len()));
            let fields =
                cells.map(|(key, cell)| Field::new(self.get_backing_text(), key.clone(), cell));
            return Ok(fields
                .map(|field| self.slice_backing_text(field.value, role(field.key)))
                .collect());
        }
        let visible = self.strip_hidden_text()?;
        let fields = markdown::parse_fields(visible.as_str()?).into_iter();
        Ok(fields.map(|field| visible.slice(field.value, role(field.key))).collect())
    }

    fn parse_tables(&self) -> Result<Vec<Text>, String> {
        let visible = self.strip_hidden_text()?;
        let cells = |row: &Row| -> Arc<[_]> {
            row.cells.iter().map(|cell| visible.to_backing_range(cell.clone())).collect()
        };
        let part = |table: markdown::Table| {
            let header = cells(&table.header);
            let row = |row: &Row| {
                visible.slice(
                    row.range.clone(),
                    TextKind::Row { header: header.clone(), cells: cells(row) },
                )
            };
            let rows = table.rows.iter().map(row).collect();
            visible.slice(table.range, TextKind::Table { header, rows })
        };
        Ok(markdown::parse_tables(visible.as_str()?).into_iter().map(part).collect())
    }

    fn split_lines(&self) -> Result<Vec<Text>, String> {
        let text = self.as_str()?;
        let Hidden { code, comments } = Hidden::scan(text);
        let part = |line: Range<usize>| {
            let start = line.end - text[line.clone()].trim_start().len();
            let end = start + text[start..line.end].trim_end().len();
            let is_in = |ranges: &[Range<usize>]| {
                let before = &ranges[..ranges.partition_point(|range| range.start <= start)];
                before.last().is_some_and(|range| end <= range.end)
            };
            self.slice(line, TextKind::Line { in_code: is_in(&code), in_comment: is_in(&comments) })
        };
        Ok(take_within_budget(line_ranges(text)).map(part).collect())
    }
}
