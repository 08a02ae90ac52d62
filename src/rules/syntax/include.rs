//! `{% include "file" %}` in a template. It is spliced in when the rules load, so that the names
//! which the included text uses are checked and bound like the template's own.

use std::sync::Arc;

use crate::diagnostic::{Finding, Span, suggest_rename};
use crate::script::{RuleLibrary, Template, TemplatePart};

const MAX_NESTING: usize = 8;

/// `span` covers `text`.
pub(crate) fn expand_includes(
    text: String,
    span: Span,
    library: &RuleLibrary,
) -> Result<Template, Box<Finding>> {
    if !text.contains("include") {
        return Ok(Template::new(text, span));
    }
    let mut splicer = Splicer { library, text: String::new(), parts: Vec::new() };
    splicer.append(&text.as_str().into(), &text, &span, MAX_NESTING)?;
    Ok(Template::new(splicer.text, span).with_parts(splicer.parts))
}

struct Splicer<'a> {
    library: &'a RuleLibrary,
    text: String,
    parts: Vec<TemplatePart>,
}

impl Splicer<'_> {
    /// Appends `text`, which is a prefix of `value`. `span` covers `value`.
    fn append(
        &mut self,
        value: &Arc<str>,
        text: &str,
        span: &Span,
        depth: usize,
    ) -> Result<(), Box<Finding>> {
        let mut copied = 0;
        for (start, _) in text.match_indices("{%") {
            let Some((name, length)) =
                parse_include_tag(&text[start..]).filter(|_| start >= copied)
            else {
                continue;
            };
            let get_name_span = || {
                let quote = text[start..].find(['"', '\'']).unwrap_or(0);
                span.narrow_to_word(value, start + quote)
            };
            if depth == 0 {
                let message = format!("`{name}` includes itself");
                return Err(get_name_span()
                    .create_diagnostic(message, "remove one `include`")
                    .into());
            }
            let source = self.library.get(name).ok_or_else(|| {
                let fix = suggest_rename(name, self.library.keys().map(String::as_str));
                get_name_span().create_diagnostic(format!("there is no `{name}` in `rules/`"), fix)
            })?;
            self.copy_range(value, copied..start, span);
            self.append(
                &source.text,
                source.text.trim_end(),
                &Span::whole_file(source),
                depth - 1,
            )?;
            copied = start + length;
        }
        self.copy_range(value, copied..text.len(), span);
        Ok(())
    }

    fn copy_range(&mut self, value: &Arc<str>, range: std::ops::Range<usize>, span: &Span) {
        self.parts.push(TemplatePart {
            start: self.text.len(),
            value: value.clone(),
            value_offset: range.start,
            span: span.clone(),
        });
        self.text.push_str(&value[range]);
    }
}

/// The file that the tag at the start of `text` includes, and the tag's length.
fn parse_include_tag(text: &str) -> Option<(&str, usize)> {
    // Stopping at the next `{%` keeps the scan linear.
    let (inside, _) = text.strip_prefix("{%")?.split("{%").next()?.split_once("%}")?;
    let quoted = inside.trim().strip_prefix("include")?.trim_start();
    let name = ['"', '\''].into_iter().find_map(|q| quoted.strip_prefix(q)?.strip_suffix(q))?;
    Some((name, inside.len() + "{%%}".len()))
}

#[cfg(test)]
mod tests {
    use super::{RuleLibrary, Span, expand_includes};

    #[test]
    fn unclosed_tags_take_linear_time() {
        let text = "{% include ".repeat(100_000);
        let template = expand_includes(text.clone(), Span::default(), &RuleLibrary::new());
        assert_eq!(template.unwrap().text, text);
    }
}
