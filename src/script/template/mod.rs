//! MiniJinja over the scope that scripts have. Values are inserted as they are, never rendered again.

pub(crate) mod filters;
pub(crate) mod tags;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Object, Serde, Value};
use minijinja::{AutoEscape, Environment, ErrorKind, State, UndefinedBehavior};

use super::bindings::text::Text;
use super::{Access, DEFAULT_RULE_FIX, Dynamic, EvalError, Runtime, Scope, to_data};
use crate::diagnostic::{Finding, Fix, Span, code, is_word_char};

const MAX_FUEL: u64 = 5_000_000;

#[derive(Debug)]
pub struct Template {
    pub text: String,
    pub span: Span,
    /// Empty unless the template includes a file.
    parts: Vec<TemplatePart>,
    accesses: OnceLock<Result<Vec<Access>, EvalError>>,
}

/// From `start` on, the text of a template is that of `value` from `value_offset` on.
#[derive(Debug)]
pub struct TemplatePart {
    pub start: usize,
    pub value: Arc<str>,
    pub value_offset: usize,
    /// Covers `value`.
    pub span: Span,
}

impl Template {
    /// What may follow an artifact's name and a dot.
    pub const PROPERTIES: &[&str] = &[
        "exists", "path", "name", "stem", "line", "text", "words", "sha256", "data", "vars",
        "section", "before", "diff",
    ];

    pub fn new(text: String, span: Span) -> Self {
        Self { text, span, parts: Vec::new(), accesses: OnceLock::new() }
    }

    pub fn with_parts(self, parts: Vec<TemplatePart>) -> Self {
        Self { parts, ..self }
    }

    /// Returns its own span, and those of the files that it includes.
    pub fn list_spans(&self) -> impl Iterator<Item = &Span> {
        [&self.span].into_iter().chain(self.parts.iter().map(|part| &part.span))
    }

    /// Returns the span and the value that `offset` came from, with the offset in that value.
    fn find_origin(&self, offset: usize) -> (&Span, &str, usize) {
        match self.parts.iter().rfind(|part| part.start <= offset) {
            Some(part) => (&part.span, &part.value, part.value_offset + offset - part.start),
            None => (&self.span, &self.text, offset),
        }
    }

    fn get_span_at(&self, offset: usize) -> Span {
        let (span, value, offset) = self.find_origin(offset);
        span.narrow_to_word(value, offset)
    }

    /// Returns the offset of the first use of the dotted `path` in a tag.
    fn find_path(&self, tags: &[Range<usize>], path: &str) -> Option<usize> {
        let text = &self.text;
        let mut starts = tags.iter().flat_map(|tag| {
            text[tag.clone()].match_indices(path).map(|(index, _)| tag.start + index)
        });
        starts.find(|&start| {
            !text[..start].ends_with(|c| is_word_char(c) || ".'\"".contains(c))
                && !text[start + path.len()..].starts_with(is_word_char)
        })
    }

    /// Returns the span of the first key of `access`.
    pub fn get_key_span(&self, access: &Access) -> Span {
        let path = access.keys.first().map(|key| format!("{}.{key}", access.name));
        let start = path.and_then(|path| self.find_path(&tags::list_tags(&self.text), &path));
        start.map_or(access.span.clone(), |start| self.get_span_at(start + access.name.len() + 1))
    }

    /// Reports each `${…}` that starts with a name in `scope`. Any other name may be a shell's
    /// variable, in an example or a command.
    pub fn find_interpolations(&self, scope: &[&str]) -> Vec<Finding> {
        let create_finding = |found: regex::Captures| {
            let (span, value, start) = self.find_origin(found.get_match().start());
            let range = start..start + found[0].len();
            let tag = format!("{{{{ {} }}}}", found[0][2..].trim_end_matches('}').trim());
            let edit = span.create_edit(value, range.clone(), &tag);
            span.narrow(value, range).unwrap_or_else(|| span.clone()).create_diagnostic(
                format!("`{}` is Rhai's syntax, and this text is Jinja", &found[0]),
                Fix::from(format!("write `{tag}`")).with_edit(edit),
            )
        };
        let interpolations = regex::regex!(r"\$\{\s*(\w+)[^}]*\}").captures_iter(&self.text);
        interpolations.filter(|found| scope.contains(&&found[1])).map(create_finding).collect()
    }

    fn is_plain(&self) -> bool {
        !self.text.contains('{')
    }

    fn convert_error(&self, error: &minijinja::Error) -> EvalError {
        let span = error.range().map_or(self.span.clone(), |range| self.get_span_at(range.start));
        let message = match (error.detail(), error.range().and_then(|range| self.text.get(range))) {
            (Some(detail), _) => format!("{}: {detail}", error.kind()),
            (None, Some(code)) => format!("{} at `{code}`", error.kind()),
            (None, None) => error.kind().to_string(),
        };
        Box::new(span.create_finding(code::GATE_ERROR, message, DEFAULT_RULE_FIX))
    }
}

impl Runtime {
    pub(super) fn environment(&self) -> &Environment<'static> {
        self.templates.get_or_init(|| {
            let mut environment = Environment::new();
            environment.set_undefined_behavior(UndefinedBehavior::Strict);
            environment.set_auto_escape_callback(|_| AutoEscape::None);
            environment.set_fuel(Some(MAX_FUEL));
            environment.set_debug(true);
            let syntax = SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .keep_trailing_newline(true)
                .build();
            environment.set_syntax(syntax.unwrap_or_default());
            environment
        })
    }

    /// The names that a template takes from its scope, with the keys that it reads from them.
    pub fn get_accesses<'a>(&self, template: &'a Template) -> Result<&'a [Access], EvalError> {
        let analyze = || {
            let environment = self.environment();
            let parsed = environment
                .template_from_str(&template.text)
                .map_err(|error| template.convert_error(&error))?;
            let mut paths: Vec<String> = parsed.undeclared_variables(true).into_iter().collect();
            paths.sort();
            let tags = tags::list_tags(&template.text);
            let access = |path: &String| {
                let mut parts = path.split('.').map(String::from);
                let name = parts
                    .next()
                    .filter(|name| environment.globals().all(|(global, _)| global != name))?;
                let start = template
                    .find_path(&tags, path)
                    .or_else(|| template.find_path(&tags, &name))
                    .unwrap_or(0);
                Some(Access { name, keys: parts.collect(), span: template.get_span_at(start) })
            };
            Ok(paths.iter().filter_map(access).collect())
        };
        if template.is_plain() {
            Ok(&[])
        } else {
            template.accesses.get_or_init(analyze).as_deref().map_err(Clone::clone)
        }
    }

    pub fn render(&self, template: &Template, scope: Scope) -> Result<String, EvalError> {
        if template.is_plain() {
            return Ok(template.text.clone());
        }
        let mut context = std::collections::BTreeMap::new();
        for Access { name, span, .. } in self.get_accesses(template)? {
            if !context.contains_key(name) {
                let value = to_template_value(&scope(name)?).map_err(|cause| {
                    let message = format!("`{name}` cannot be used in a template: {cause}");
                    Box::new(span.create_finding(code::GATE_ERROR, message, DEFAULT_RULE_FIX))
                })?;
                context.insert(name.clone(), value);
            }
        }
        self.environment()
            .render_str(&template.text, context)
            .map_err(|error| template.convert_error(&error))
    }
}

fn to_template_value(value: &Dynamic) -> Result<Value, String> {
    if let Some(text) = value.read_lock::<Text>() {
        return Ok(Value::from_object(TextObject(text.clone())));
    }
    match value.as_array_ref() {
        Ok(items) => items.iter().map(to_template_value).collect(),
        Err(_) => Ok(Serde(to_data(value)?).into()),
    }
}

struct TextObject(Text);

impl fmt::Debug for TextObject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.path())
    }
}

impl Object for TextObject {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let text = &self.0;
        let name = text.path().rsplit('/').next().unwrap_or_default();
        Some(match key.as_str()? {
            "exists" => text.exists().into(),
            "path" => text.path().into(),
            "name" => name.into(),
            "stem" => name.rsplit_once('.').map_or(name, |(stem, _)| stem).into(),
            "line" => text.line().into(),
            "text" => text.as_str().ok()?.into(),
            "words" => text.count_words().ok()?.into(),
            "sha256" => text.sha256()?.into(),
            "before" => Value::from_object(Self(text.get_before().ok()?.clone())),
            "diff" => text.format_diff().ok()?.into(),
            "data" => Serde(text.data().ok()?).into(),
            "vars" => text
                .variables()
                .iter()
                .cloned()
                .collect::<std::collections::BTreeMap<_, _>>()
                .into(),
            _ => return None,
        })
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.0.exists()
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        method: &str,
        args: &[Value],
    ) -> Result<Value, minijinja::Error> {
        match (method, args.first().and_then(Value::as_str)) {
            ("section", Some(title)) => Ok(Value::from_object(Self(self.0.get_section(title)))),
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.as_str().unwrap_or_default())
    }
}
