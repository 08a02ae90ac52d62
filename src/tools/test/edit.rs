//! A step's changes to files.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::names::{NameResolver, create_error};
use super::scenario::Step;
use crate::diagnostic::Result;
use crate::rules::syntax::raw::SpannedString;
use crate::text::data::{self, Format, front_matter};
use crate::tools::simulate::fixtures::serialize_content;
use crate::vfs::{Bytes, MAX_FILE_BYTES, Overlay, ProjectPath, View};

type EditResult<T> = Result<T, String>;

/// Applies the edits in the order of the manual. `tests` is where `copy` looks.
pub(crate) fn apply_edits(
    step: &Step,
    names: &NameResolver,
    tests: &dyn View,
    files: &mut Overlay,
) -> Result<()> {
    for (name, span) in step.remove.iter().flat_map(|list| list.iter().map(|n| (n, &list.span))) {
        let mut paths = names.resolve_files(name, span, Arc::new(files.clone()))?;
        paths.retain(|path| files.read_bytes(path).is_some());
        if paths.is_empty() {
            return Err(create_error(
                span,
                format!("`{name}` does not exist, so it cannot be removed"),
                "check its name",
            ));
        }
        paths.into_iter().for_each(|path| files.set(path, None));
    }
    let mut editor = Editor { names, files };
    if let Some(name) = &step.template {
        let text = names.render_template(name)?;
        editor.write_file(name, |_, _| Ok(text.into_bytes().into()))?;
    }
    for (name, from) in &step.copy {
        editor.write_file(name, |_, _| {
            let bytes = tests.read_bytes(&ProjectPath::new(from)?);
            bytes.ok_or_else(|| format!("there is no file `{from}` in `tests/`"))
        })?;
    }
    for (name, value) in &step.write {
        editor.write_file(name, |path, _| serialize_content(path, value))?;
    }
    for (name, &times) in &step.repeat {
        editor.rewrite_file(name, |_, text| {
            let fits = text.len().saturating_mul(times) as u64 <= MAX_FILE_BYTES;
            fits.then(|| text.repeat(times)).ok_or("the file would be too large to read".into())
        })?;
    }
    for (name, pairs) in &step.replace {
        editor.rewrite_file(name, |path, text| replace_pairs(path, text, pairs))?;
    }
    for (name, more) in &step.append {
        editor.rewrite_file(name, |_, text| Ok(text + more.as_str()))?;
    }
    for (name, values) in &step.set {
        editor.rewrite_file(name, |path, text| {
            edit_data(path, &text, |data| values.iter().try_for_each(|(k, v)| set_key(data, k, v)))
        })?;
    }
    for (name, keys) in &step.unset {
        editor.rewrite_file(name, |path, text| {
            edit_data(path, &text, |data| keys.iter().try_for_each(|key| unset_key(data, key)))
        })?;
    }
    Ok(())
}

struct Editor<'a> {
    names: &'a NameResolver,
    files: &'a mut Overlay,
}

impl Editor<'_> {
    fn write_file(
        &mut self,
        name: &SpannedString,
        make: impl FnOnce(&str, Option<Bytes>) -> EditResult<Bytes>,
    ) -> Result<()> {
        let path = self.names.resolve_file(name, Arc::new(self.files.clone()))?;
        let bytes = make(&path, self.files.read_bytes(&path));
        let bytes = bytes.map_err(|cause| create_error(&name.span, cause, "fix this edit"))?;
        self.files.set(path, Some(bytes));
        Ok(())
    }

    fn rewrite_file(
        &mut self,
        name: &SpannedString,
        change: impl FnOnce(&str, String) -> EditResult<String>,
    ) -> Result<()> {
        self.write_file(name, |path, old| {
            let old =
                old.ok_or_else(|| format!("`{path}` does not exist, so it cannot be changed"))?;
            let text = crate::text::decode(&old).ok_or_else(|| format!("`{path}` is not text"))?;
            Ok(change(path, text)?.into_bytes().into())
        })
    }
}

fn replace_pairs(path: &str, text: String, pairs: &[String]) -> EditResult<String> {
    let (pairs @ [_, ..], []) = pairs.as_chunks() else {
        return Err("`replace` takes pairs of the old text and the new".into());
    };
    pairs.iter().try_fold(text, |text, [old, new]| {
        let found = text.contains(old).then(|| text.replace(old, new));
        found.ok_or_else(|| format!("`{path}` does not contain {old:?}"))
    })
}

/// Changes a data file, or the front matter of any other.
fn edit_data(
    path: &str,
    text: &str,
    change: impl FnOnce(&mut Value) -> EditResult<()>,
) -> EditResult<String> {
    let format = Format::from_path(path);
    let mut data = data::parse(format, text)
        .map_err(|cause| format!("`{path}` does not parse as data: {cause}"))?;
    change(&mut data).map_err(|cause| format!("`{path}` {cause}"))?;
    if format != Format::FrontMatter {
        return data::serialize(format, &data);
    }
    let (format, body) = front_matter::find_front_matter(text)
        .map_or((Format::Yaml, text), |found| (found.format, &text[found.body_start..]));
    let fence = if format == Format::Toml { "+++\n" } else { "---\n" };
    if data.as_object().is_some_and(Map::is_empty) {
        return Ok(body.into());
    }
    Ok([fence, &data::serialize(format, &data)?, fence, body].concat())
}

/// Creates missing tables. An index one past the end of a list appends to it.
fn set_key(data: &mut Value, key: &str, value: &Value) -> EditResult<()> {
    let slot = key.split('.').try_fold(data, |data, part| {
        if data.is_null() {
            *data = if part == "0" { Value::Array(Vec::new()) } else { Map::new().into() };
        }
        match data {
            Value::Object(table) => Some(table.entry(part).or_insert(Value::Null)),
            Value::Array(items) => {
                let index: usize = part.parse().ok()?;
                items.extend((index == items.len()).then_some(Value::Null));
                items.get_mut(index)
            }
            _ => None,
        }
    });
    slot.map(|slot| *slot = value.clone())
        .ok_or_else(|| format!("has no table or list that can contain `{key}`"))
}

fn unset_key(data: &mut Value, key: &str) -> EditResult<()> {
    let mut parts = key.split('.');
    let last = parts.next_back().unwrap_or_default();
    let parent = parts.try_fold(data, |data, part| match data {
        Value::Array(items) => items.get_mut(part.parse::<usize>().ok()?),
        other => other.get_mut(part),
    });
    let removed = parent.and_then(|parent| match parent {
        Value::Object(table) => table.shift_remove(last),
        Value::Array(items) => {
            last.parse().ok().filter(|index| *index < items.len()).map(|index| items.remove(index))
        }
        _ => None,
    });
    removed.map(drop).ok_or_else(|| format!("has no `{key}`"))
}
