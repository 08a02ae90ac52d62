//! Finds unknown filters and tests, which MiniJinja reports only when it executes them.

use std::sync::LazyLock;

use minijinja::ErrorKind;
use regex::Regex;

use super::tags::list_tags;
use crate::diagnostic::{Finding, Fix, find_closest_name};
use crate::script::{Runtime, Template};

/// Used only for suggestions. MiniJinja decides which filters exist.
pub(crate) const COMMON_FILTERS: &str = "abs batch capitalize default dictsort first float format groupby indent \
    int items join last length lines list lower map max min reject rejectattr replace reverse round \
    select selectattr slice sort split string sum title tojson trim unique upper zip";
const COMMON_TESTS: &str = "boolean defined divisibleby endingwith even false float in integer iterable \
    lower mapping none number odd sequence startingwith string true undefined upper";

const QUOTED: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;

static NAMES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let (filter, test) =
        (r"(?:\||^[-+]?\s*filter\s)\s*(\w+)", r"(?:^|[^.\w])is\s+(?:not\s+)?(\w+)");
    Regex::new(&format!("(?s){QUOTED}|{filter}|{test}")).ok()
});

impl Runtime {
    /// The template must be known to parse.
    pub fn validate_filters(&self, template: &Template) -> Vec<Finding> {
        let text = &template.text;
        if !text.contains('{') {
            return Vec::new();
        }
        let Some(names) = &*NAMES else { return Vec::new() };
        let (mut state, mut diagnostics) = (self.environment().empty_state(), Vec::new());
        for tag in list_tags(text) {
            for found in names.captures_iter(&text[tag.clone()]) {
                let (category, name, common, error) = match (found.get(1), found.get(2)) {
                    (Some(matched), _) => (
                        "filter",
                        matched,
                        COMMON_FILTERS,
                        state.apply_filter(matched.as_str(), &[]).err(),
                    ),
                    (_, Some(matched)) => (
                        "test",
                        matched,
                        COMMON_TESTS,
                        state.perform_test(matched.as_str(), &[]).err(),
                    ),
                    _ => continue,
                };
                let kind = error.map(|error| error.kind());
                if matches!(kind, Some(ErrorKind::UnknownFilter | ErrorKind::UnknownTest)) {
                    let fix = find_closest_name(name.as_str(), common.split(' ')).map_or_else(
                        || format!("use one of MiniJinja's built-in {category}s").into(),
                        |closest_name| Fix::from_closest_name(name.as_str(), closest_name),
                    );
                    let span = template.get_span_at(tag.start + name.start());
                    diagnostics.push(span.create_diagnostic(
                        format!("there is no {category} `{}`", name.as_str()),
                        fix,
                    ));
                }
            }
        }
        diagnostics
    }
}
