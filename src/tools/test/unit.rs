//! Unit tests: the functions whose names start with `test_`, in the `.rhai` files below `tests/`.

use std::sync::Arc;

use super::run::ScenarioFailure;
use super::scenario::TESTS_DIRECTORY;
use crate::diagnostic::{Finding, Source, Span, code};
use crate::rules::RuleDirectory;
use crate::script::{self, EvalError, Runtime, Script, Type};
use crate::vfs::{join, parent};

pub(super) struct UnitTest {
    pub name: String,
    pub span: Span,
}

fn get_test_pattern() -> &'static regex::Regex {
    regex::regex!(r"(?m)^[ \t]*fn\s+(test_\w*)")
}

/// Returns the `.rhai` files in the subdirectories of `tests/` that define a test, except those
/// directly in `test_directories`. Any other script there belongs to a sample.
pub(super) fn read_nested_files(
    directory: &RuleDirectory,
    test_directories: &[String],
) -> Vec<Arc<Source>> {
    let is_nested_script = |path: &String| {
        path.to_lowercase().ends_with(".rhai")
            && !path.contains("/.")
            && test_directories.iter().all(|known| known != parent(path))
    };
    let read_file = |path: String| {
        let text = crate::text::decode(&directory.read_bytes(&path)?)?.into();
        Some(Arc::new(Source { path: join(&directory.label, &path), text }))
    };
    let paths = directory.list_files(TESTS_DIRECTORY).into_iter().filter(is_nested_script);
    paths.filter_map(read_file).filter(|source| get_test_pattern().is_match(&source.text)).collect()
}

/// Returns the tests of `source`, and adds its mistakes to `diagnostics`.
pub(super) fn list_unit_tests(
    runtime: &Runtime,
    source: &Arc<Source>,
    diagnostics: &mut Vec<Finding>,
) -> Vec<UnitTest> {
    let script = Script::new(source.text.to_string(), Span::whole_file(source));
    diagnostics.extend(runtime.compile(&script).err().map(|error| *error));
    diagnostics.extend(runtime.validate_standalone(&script, &Type::Unknown));
    let definitions = get_test_pattern().captures_iter(&source.text);
    let to_test = |name: regex::Match| UnitTest {
        name: name.as_str().into(),
        span: Span { source: source.clone(), range: name.range() },
    };
    let tests = Vec::from_iter(definitions.filter_map(|found| found.get(1)).map(to_test));
    if tests.is_empty() {
        diagnostics.push(
            Span::file_start(source)
                .create_diagnostic("this file has no unit test", "name each one `test_…`"),
        );
    }
    tests
}

impl UnitTest {
    /// It fails if it throws, or returns `false` or a non-empty list, as a gate does.
    pub(super) fn run(&self, runtime: &Runtime) -> Option<ScenarioFailure> {
        let source = &self.span.source;
        let source = Arc::new(Source {
            path: source.path.clone(),
            text: format!("{}\n{}()", source.text, self.name).into(),
        });
        let script = Script::new(source.text.to_string(), Span::whole_file(&source));
        let scope = |name: &str| -> Result<_, EvalError> {
            Err(script.create_error(format!("`{name}` is not defined here")))
        };
        let (result, printed) = script::capture_prints(|| runtime.eval(&script, &scope));
        let mut finding = match result {
            Ok(value) => {
                let is_failure = value.as_bool() == Ok(false)
                    || value.as_array_ref().is_ok_and(|items| !items.is_empty());
                if !is_failure {
                    return None;
                }
                let message = format!("the test returned {}", script::format_value(&value, true));
                self.span.create_finding(code::GATE_ERROR, message, "")
            }
            Err(error) => *error,
        };
        // The outermost call is the one appended above.
        if let Some(start) = finding.message.rfind(&format!("\nin `{}`", self.name)) {
            finding.message.truncate(start);
        }
        Some(ScenarioFailure {
            file: source.path.clone(),
            line: self.span.line(),
            name: self.name.clone(),
            step: 1,
            findings: vec![Finding { fix: "correct the function or its test".into(), ..finding }],
            printed,
            ..ScenarioFailure::default()
        })
    }
}
