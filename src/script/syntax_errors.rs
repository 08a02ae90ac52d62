//! Describes a script that does not parse, and recognizes the syntax of JavaScript and Python.

use std::ops::Range;

use regex::Regex;
use rhai::{LexError, ParseError, ParseErrorType};

use super::sandbox::lowercase_first_char;
use super::{get_offset_at, get_span_at, hints};
use crate::diagnostic::{Edit, Finding, Fix, Span, code, find_closest_name};

/// A regex for the code outside strings, and what replaces its first match, or only its group `edit`.
type Rewrite = (&'static str, &'static str);

/// A regex for the code outside strings, the fix, and the rewrites of which the first match applies.
const SYNTAX_FIXES: &[(&str, &str, &[Rewrite])] = &[
    (
        r"\{\{",
        "a script uses a variable by its bare name; `{{…}}` belongs in prompts and messages",
        &[(r"\{\{\s*([\w.]+)\s*\}\}", "$1")],
    ),
    (r"[=!]==", "write `==` and `!=`", &[("([=!])==", "$1=")]),
    (
        r"=>|\blambda\b",
        "write a closure as `|item| …`",
        &[
            (r"\(([\w, ]*)\)\s*=>", "|$1|"),
            (r"(\w+)\s*=>", "|$1|"),
            (r"lambda\s+([\w, ]*):", "|$1|"),
        ],
    ),
    (
        r"\.(section|field|item)\([^()]*\)\s*([!=]=\s*(null|nil)|is (not )?None)\b",
        hints::EXISTS_HINT,
        &[
            (
                r"\.(section|field|item)\([^()]*\)(?<edit>\s*(!=\s*(null|nil)|is not None))\b",
                ".exists",
            ),
            (
                r"\.(section|field|item)\([^()]*\)(?<edit>\s*(==\s*(null|nil)|is None))\b",
                ".exists == false",
            ),
        ],
    ),
    (
        r"\b(null|nil)\b|\bis (not )?None\b",
        "write `()` for no value, as in `value == ()`",
        &[(r"\bis not None\b", "!= ()"), (r"\bis None\b", "== ()"), (r"\b(null|nil)\b", "()")],
    ),
    (r"\bnot in\b", "write `!in`", &[(r"\bnot in\b", "!in")]),
    (
        r"\b(and|or|not)\b",
        "write `&&`, `||` and `!` for and, or and not",
        // `not a > b` has no rewrite, because `!` binds more tightly than a comparison.
        &[(r"\band\b", "&&"), (r"\bor\b", "||"), (r"\bnot\s+([\w.]+\s*(?:$|[&|){;]))", "!$1")],
    ),
    (
        r"\b(function|def)\b",
        "write a function as `fn name(a, b) { … }`",
        &[(r"\b(function|def)\b", "fn")],
    ),
    (r"\bvar\b", "declare a variable with `let`", &[(r"\bvar\b", "let")]),
    (r"\belif\b", "write `else if`", &[(r"\belif\b", "else if")]),
    (
        r"\bfor\s*\((let|const|var)\b",
        "write `for item in list { … }`",
        &[(r"\bfor\s*\(\w+\s+(\w+)\s+of\s+([\w.]+)\)", "for $1 in $2")],
    ),
    (r"\S\s+for \w+ in\b[^{]*$", "write `list.filter(|item| …).map(|item| …)`", &[]),
    (r"\s\?\s|\S\s+if\b[^{]*\belse\b", "write `if condition { a } else { b }`", &[]),
    (r"^\s*(if|for|while|else)\b.*:\s*$", "put the block in `{ … }`, with no colon", &[]),
    (
        r"(^|[^#])\{\s*\w+\s*:[^:]",
        "write a map as `#{ key: value }`",
        &[(r"(^|[^#])(\{\s*\w+\s*:[^:])", "$1#$2")],
    ),
    (
        r"(^|[(,=])\s*/[^/\s]",
        "write a regex as a raw string, `#\"…\"#`, and test it with `text.is_match(regex)`",
        &[
            (r"\(/([^/\s][^/]*)/g?\)", "(#\"$1\"#)"),
            (r"\(/([^/\s][^/]*)/g?([ims]+)g?\)", "(#\"(?$2)$1\"#)"),
        ],
    ),
    (r"(^|\s)#\s", "start a comment with `//`", &[(r"#(\s)", "//$1")]),
    (r"\.match\(", "write `.is_match(regex)`, or `.search(regex)` for the matches", &[]),
];

/// `span` covers the script `text`. `module_names` are those that it may call.
pub(super) fn describe_syntax_error(
    error: &ParseError,
    text: &str,
    span: &Span,
    module_names: &[String],
) -> Finding {
    let line = Line::new(text, span, get_offset_at(text, error.position()).unwrap_or(0));
    let mut message = lowercase_first_char(&error.err_type().to_string());
    let fix = match error.err_type() {
        ParseErrorType::ModuleUndefined(name) => {
            message = format!("there is no module `{name}`");
            match find_closest_name(name, module_names.iter().map(String::as_str)) {
                Some(closest_name) => Fix::from_closest_name(name, closest_name),
                None => "a module is a `.rhai` file in `rules/` that defines functions".into(),
            }
        }
        ParseErrorType::VariableUndefined(name) => {
            message = format!("`{name}` is not defined here");
            hints::suggest_for_undefined(name)
        }
        ParseErrorType::BadInput(LexError::MalformedChar(_)) => {
            Fix::from("write a string in double quotes")
                .with_edit(line.rewrite(&(r#"'([^'"\\]*)'"#, "\"$1\"")))
        }
        ParseErrorType::BadInput(LexError::MalformedEscapeSequence(_)) => {
            "write a regex as a raw string, `#\"…\"#`, where a backslash is a backslash".into()
        }
        _ => {
            let is_match =
                |pattern| Regex::new(pattern).is_ok_and(|regex| regex.is_match(&line.code));
            match SYNTAX_FIXES.iter().find(|(pattern, ..)| is_match(pattern)) {
                Some((_, fix, rewrites)) => Fix::from(*fix)
                    .with_edit(rewrites.iter().find_map(|rewrite| line.rewrite(rewrite))),
                None => "fix the script's syntax".into(),
            }
        }
    };
    let position = match error.err_type() {
        // Rhai reports the last name of the path.
        ParseErrorType::ModuleUndefined(name) => line.find(&format!("{name}::"), name.len()),
        _ => None,
    };
    let span = position.unwrap_or_else(|| get_span_at(span, text, error.position()));
    span.create_finding(code::GATE_ERROR, message, fix)
}

/// The line of a script that has the error.
struct Line<'a> {
    script: &'a str,
    span: &'a Span,
    start: usize,
    /// Without its comment, and with a `"` for each byte of a string.
    code: String,
}

impl<'a> Line<'a> {
    fn new(script: &'a str, span: &'a Span, offset: usize) -> Self {
        let start = script[..offset].rfind('\n').map_or(0, |end| end + 1);
        let line = script[start..].lines().next().and_then(|line| line.split("//").next());
        let mask = |(index, part): (usize, &str)| {
            if index % 2 == 0 { part.into() } else { "\"".repeat(part.len()) }
        };
        let parts = line.unwrap_or_default().split(['"', '`']).enumerate().map(mask);
        Self { script, span, start, code: Vec::from_iter(parts).join("\"") }
    }

    fn to_script_range(&self, range: Range<usize>) -> Range<usize> {
        self.start + range.start..self.start + range.end
    }

    /// Returns the span of the first `length` bytes of `text`.
    fn find(&self, text: &str, length: usize) -> Option<Span> {
        let start = self.code.find(text)?;
        self.span.narrow(self.script, self.to_script_range(start..start + length))
    }

    fn rewrite(&self, (pattern, replacement): &Rewrite) -> Option<Edit> {
        let found = Regex::new(pattern).ok()?.captures(&self.code)?;
        let replaced = found.name("edit").unwrap_or(found.get_match());
        // The content of a string is masked, so it cannot be copied.
        if replaced.as_str().contains('"') {
            return None;
        }
        let mut text = String::new();
        found.expand(replacement, &mut text);
        self.span.create_edit(self.script, self.to_script_range(replaced.range()), &text)
    }
}
