//! What is expected at a position in Rhai or Jinja, judged by the text before it.

use crate::diagnostic::{Span, is_word_char};
use crate::script::list_tags;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::lsp) enum Expectation {
    /// A variable, a function or a module.
    Name,
    /// What follows a dot. It holds the names before the dot, or none if those include a call.
    Member(Vec<String>),
    /// The string in `map["…"]` or `map.get("…")`, after these names.
    Key(Vec<String>),
    /// What follows `module::`.
    ModuleItem(String),
    ImportPath,
    RuleFile,
    Filter,
}

pub(in crate::lsp) struct CodeCursor {
    pub expectation: Expectation,
    pub is_template: bool,
    /// The whole script or template.
    pub code: String,
    /// Covers `code`, or its TOML literal.
    pub span: Span,
    /// The name that the cursor is in, within `code`.
    pub name_range: std::ops::Range<usize>,
    /// The brackets that are open at the cursor, as their closers, innermost last.
    pub closers: Vec<&'static str>,
}

pub(super) fn is_path_char(character: char) -> bool {
    is_word_char(character) || "-./".contains(character)
}

/// Returns the run of characters around `offset` that `is_part` accepts.
pub(super) fn find_name_range(
    text: &str,
    offset: usize,
    is_part: fn(char) -> bool,
) -> std::ops::Range<usize> {
    let (before, after) = text.split_at(offset);
    before.trim_end_matches(is_part).len()..text.len() - after.trim_start_matches(is_part).len()
}

impl CodeCursor {
    /// Returns `None` in prose, in a comment and in a string that names nothing.
    pub(super) fn find(code: String, span: Span, offset: usize, is_template: bool) -> Option<Self> {
        let start = if is_template {
            list_tags(&code).into_iter().find(|tag| (tag.start..=tag.end).contains(&offset))?.start
        } else {
            0
        };
        let ScanState { closers, string_start } = scan_code(&code[start..offset])?;
        let is_part = if string_start.is_some() { is_path_char } else { is_word_char };
        let name_range = find_name_range(&code, offset, is_part);
        let expectation = match string_start {
            Some(quote) => classify_string(&code[start..start + quote])?,
            None => classify_name(&code[start..name_range.start.max(start)], is_template)?,
        };
        Some(Self { expectation, is_template, code, span, name_range, closers })
    }
}

/// `before` ends at the opening quote.
fn classify_string(before: &str) -> Option<Expectation> {
    let before = before.trim_end();
    if ["rule_text(", "rule_data(", "include"].iter().any(|end| before.ends_with(end)) {
        Some(Expectation::RuleFile)
    } else if before.ends_with("import") {
        Some(Expectation::ImportPath)
    } else {
        let receiver = before.strip_suffix('[').or(before.strip_suffix(".get("))?;
        Some(Expectation::Key(parse_chain(receiver)))
    }
}

/// `before` ends at the name.
fn classify_name(before: &str, is_template: bool) -> Option<Expectation> {
    Some(match before.trim_end() {
        range if range.ends_with("..") => Expectation::Name,
        member if let Some(receiver) = member.strip_suffix('.') => {
            Expectation::Member(parse_chain(receiver.trim_end_matches('?').trim_end()))
        }
        item if let Some(path) = item.strip_suffix("::") => {
            Expectation::ModuleItem(parse_chain(path).pop()?)
        }
        filter if is_template && filter.ends_with('|') => Expectation::Filter,
        _ => Expectation::Name,
    })
}

/// Returns the names of the `a.b["c"]` that ends `code`, or none if it follows a call.
fn parse_chain(mut code: &str) -> Vec<String> {
    let mut names = Vec::new();
    loop {
        if let Some((rest, key)) = code.strip_suffix("\"]").and_then(|rest| rest.rsplit_once("[\""))
        {
            names.insert(0, key.into());
            code = rest;
            continue;
        }
        let rest = code.trim_end_matches(is_word_char);
        if rest.len() == code.len() {
            return Vec::new();
        }
        names.insert(0, code[rest.len()..].into());
        match rest.strip_suffix('.').filter(|rest| !rest.ends_with('.')) {
            Some(rest) => code = rest.trim_end_matches('?').trim_end(),
            None => return names,
        }
    }
}

struct ScanState {
    closers: Vec<&'static str>,
    /// The offset of the opening quote, if the code ends inside a string.
    string_start: Option<usize>,
}

/// Returns `None` if `code` ends in a comment, a raw string or the text of an interpolated string.
fn scan_code(code: &str) -> Option<ScanState> {
    let (mut closers, mut offset) = (Vec::new(), 0);
    while offset < code.len() {
        let rest = &code.as_bytes()[offset..];
        let skip_past = |end: &str| Some(code[offset + 2..].find(end)? + 2 + end.len());
        offset += match (closers.last().copied(), rest) {
            (Some("`"), [b'$', b'{', ..]) => {
                closers.push("}");
                2
            }
            (Some(closer), _) if rest.starts_with(str::as_bytes(closer)) => {
                closers.pop();
                1
            }
            (Some("`"), _) => 1,
            (_, [b'/', b'/', ..]) => skip_past("\n")?,
            (_, [b'/', b'*', ..]) => skip_past("*/")?,
            (_, [b'#', b'"', ..]) => skip_past("\"#")?,
            (_, [b'"' | b'\'', ..]) => match measure_string(rest) {
                Some(length) => length,
                None => return Some(ScanState { closers, string_start: Some(offset) }),
            },
            _ => {
                let pairs = [(b'(', ")"), (b'[', "]"), (b'{', "}"), (b'`', "`")];
                closers.extend(
                    pairs.iter().find(|(opener, _)| rest[0] == *opener).map(|(_, closer)| *closer),
                );
                1
            }
        };
    }
    (closers.last() != Some(&"`")).then_some(ScanState { closers, string_start: None })
}

/// `code` starts with a quote. An unclosed string ends with its line.
fn measure_string(code: &[u8]) -> Option<usize> {
    let mut index = 1;
    loop {
        match *code.get(index)? {
            b'\\' => index += 2,
            byte if byte == code[0] || byte == b'\n' => return Some(index + 1),
            _ => index += 1,
        }
    }
}
