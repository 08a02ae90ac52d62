//! Splicing included files and phase groups into a route.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::raw::{self, SpannedString, Table};
use super::toml_file;
use crate::diagnostic::{Finding, Source, suggest_rename};
use crate::rules::Spanned;
use crate::script::RuleLibrary;

const MAX_NESTING: usize = 8;

pub(crate) struct Expander<'a> {
    library: &'a RuleLibrary,
    diagnostics: &'a mut Vec<Finding>,
    /// False once a file could not be spliced in.
    pub is_complete: bool,
    /// Whether the current top-level `use` reached [`MAX_NESTING`].
    has_cycle: bool,
}

impl<'a> Expander<'a> {
    pub(crate) fn new(library: &'a RuleLibrary, diagnostics: &'a mut Vec<Finding>) -> Self {
        Self { library, diagnostics, is_complete: true, has_cycle: false }
    }

    pub(crate) fn expand(&mut self, route: &mut raw::Route) {
        for name in std::mem::take(&mut route.include) {
            let phases = self.splice_fragment(route, &name, &Table::new());
            if !phases.is_empty() {
                let fix =
                    format!("put `use = \"{}\"` in a `[[phase]]` where they belong", name.value);
                self.diagnostics.push(
                    name.span.create_diagnostic("an included file cannot contain phases", fix),
                );
            }
        }
        let phases = std::mem::take(&mut route.phase);
        route.phase = self.expand_phases(route, phases, 0);
    }

    pub(crate) fn expand_phases(
        &mut self,
        route: &mut raw::Route,
        entries: Vec<Spanned<raw::Phase>>,
        depth: usize,
    ) -> Vec<Spanned<raw::Phase>> {
        let mut phases = Vec::new();
        for entry in entries {
            let Some(name) = &entry.group else {
                phases.push(entry);
                continue;
            };
            // Following every `use` of a cycle down to the limit would take exponential time.
            self.has_cycle &= depth > 0;
            if self.has_cycle {
                continue;
            }
            if depth == MAX_NESTING {
                self.has_cycle = true;
                self.diagnostics.push(name.span.create_diagnostic(
                    "these groups use each other in a cycle",
                    "remove one `use`",
                ));
                break;
            }
            if entry.id.is_some()
                || !entry.gate.is_empty()
                || !entry.writes.is_empty()
                || !entry.reads.is_empty()
            {
                let fix = "keep only `use`, `with`, `after`, `when` and `locked`, and pass the rest as parameters";
                self.diagnostics.push(
                    entry.span.create_diagnostic("a group's entry cannot also be a phase", fix),
                );
            }
            let members = self.splice_fragment(route, name, &entry.with);
            let mut members = self.expand_phases(route, members, depth + 1);
            if let (Some(first), Some(after)) = (members.first_mut(), &entry.after) {
                first.value.after = Some(after.clone());
            }
            for member in &mut members {
                member.value.group_when.splice(0..0, entry.when.clone());
                member.value.locked |= entry.locked;
            }
            phases.extend(members);
        }
        phases
    }

    /// Adds a fragment's declarations to the route, and gives its phases. The route's own declarations win.
    fn splice_fragment(
        &mut self,
        route: &mut raw::Route,
        name: &SpannedString,
        arguments: &Table<Value>,
    ) -> Vec<Spanned<raw::Phase>> {
        let Some(source) = self.library.get(&name.value) else {
            let fix = suggest_rename(
                name,
                self.library.keys().filter(|path| path.ends_with(".toml")).map(String::as_str),
            );
            self.diagnostics.push(
                name.span
                    .create_diagnostic(format!("there is no `{}` in `rules/`", name.value), fix),
            );
            self.is_complete = false;
            return Vec::new();
        };
        let filled = self.substitute_parameters(source, name, arguments);
        let fragment = filled.and_then(|filled| toml_file::read_toml(&filled, self.diagnostics));
        self.is_complete &= fragment.is_some();
        let fragment: raw::Fragment = fragment.unwrap_or_default();
        route.added_locks.extend(fragment.locks);
        insert_missing(&mut route.settings, fragment.settings);
        insert_missing(&mut route.merge, fragment.merge);
        for (key, artifact) in &fragment.artifacts {
            if route.artifacts.get(key).is_some_and(|earlier| earlier.path != artifact.path) {
                let message =
                    format!("the artifact `{}` is already declared with another path", key.value);
                self.diagnostics
                    .push(key.span.create_diagnostic(message, "give one of them another name"));
            }
        }
        insert_missing(&mut route.artifacts, fragment.artifacts);
        route.plan = route.plan.take().or(fragment.plan);
        route.layer.extend(fragment.layer);
        route.projection.extend(fragment.projection);
        fragment.phase
    }

    /// Replaces each `<<name>>`. Values hold no line end, so findings keep their lines.
    fn substitute_parameters(
        &mut self,
        source: &Arc<Source>,
        name: &SpannedString,
        arguments: &Table<Value>,
    ) -> Option<Arc<Source>> {
        let placeholders = find_placeholders(&source.text);
        let mut values: HashMap<&str, String> = placeholders
            .iter()
            .filter_map(|placeholder| Some((placeholder.name, placeholder.default?.to_owned())))
            .collect();
        let initial_count = self.diagnostics.len();
        for (key, value) in arguments {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            if placeholders.iter().all(|placeholder| placeholder.name != key.value) {
                let fix = suggest_rename(
                    key,
                    placeholders
                        .iter()
                        .map(|placeholder| placeholder.name)
                        .collect::<std::collections::BTreeSet<_>>(),
                );
                self.diagnostics.push(
                    key.span.create_diagnostic(
                        format!("the group has no parameter `{}`", key.value),
                        fix,
                    ),
                );
            } else if text.contains('\n') {
                self.diagnostics.push(key.span.create_diagnostic(
                    "a parameter must fit on one line",
                    "name a file in `rules/`",
                ));
            }
            values.insert(key, text);
        }
        let (mut text, mut copied) = (String::new(), 0);
        for placeholder in &placeholders {
            let value = values.entry(placeholder.name).or_insert_with(|| {
                let fix = format!("add `with = {{ {} = … }}`", placeholder.name);
                self.diagnostics.push(name.span.create_diagnostic(
                    format!("the group needs the parameter `{}`", placeholder.name),
                    fix,
                ));
                String::new()
            });
            text.extend([&source.text[copied..placeholder.range.start], value]);
            copied = placeholder.range.end;
        }
        text.push_str(&source.text[copied..]);
        (self.diagnostics.len() == initial_count)
            .then(|| Arc::new(Source { path: source.path.clone(), text: text.into() }))
    }
}

pub(crate) fn insert_missing<T>(table: &mut Table<T>, more: Table<T>) {
    for (key, value) in more {
        table.entry(key).or_insert(value);
    }
}

pub(crate) struct Placeholder<'a> {
    name: &'a str,
    default: Option<&'a str>,
    pub range: std::ops::Range<usize>,
}

pub(crate) fn find_placeholders(text: &str) -> Vec<Placeholder<'_>> {
    let placeholder = |(start, _): (usize, &str)| {
        // Stopping at the next `<<` keeps the scan linear.
        let (inside, _) = text[start + 2..].split("<<").next()?.lines().next()?.split_once(">>")?;
        let (name, default) =
            inside.split_once('=').map_or((inside, None), |(name, default)| (name, Some(default)));
        let is_name =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_name.then(|| Placeholder { name, default, range: start..start + inside.len() + 4 })
    };
    text.match_indices("<<").filter_map(placeholder).collect()
}

#[cfg(test)]
mod tests {
    use super::{Arc, Expander, Source, find_placeholders, raw, toml_file};

    #[test]
    fn a_group_that_uses_itself_many_times_is_one_cycle() {
        let text = "[[phase]]\nuse = 'group.toml'\n".repeat(20);
        let source = Arc::new(Source { path: "group.toml".into(), text: text.into() });
        let mut diagnostics = Vec::new();
        let mut route: raw::Route = toml_file::read_toml(&source, &mut diagnostics).unwrap();
        route.phase.truncate(1);
        Expander::new(&[("group.toml".into(), source)].into(), &mut diagnostics).expand(&mut route);
        let messages: Vec<_> = diagnostics.iter().map(|finding| &finding.message).collect();
        assert_eq!(messages, ["these groups use each other in a cycle"]);
    }

    #[test]
    fn unclosed_placeholders_take_linear_time() {
        let text = "<<".repeat(200_000) + "a=b>>";
        let found: Vec<_> =
            find_placeholders(&text).iter().map(|found| (found.name, found.default)).collect();
        assert_eq!(found, [("a", Some("b"))]);
    }
}
