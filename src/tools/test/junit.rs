//! A test report as JUnit XML, with one suite for each file.

use std::fmt::Write;

use super::{ScenarioFailure, TestReport};
use crate::diagnostic::Finding;

struct TestCase<'a> {
    suite: &'a str,
    name: String,
    line: Option<usize>,
    /// Its first line sums it up.
    failure: Option<String>,
}

/// XML cannot contain most control characters, even as references.
fn escape_xml(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '<' | '>' | '"' | '\n' | '\t' => format!("&#{};", u32::from(c)),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => c.escape_default().collect(),
        _ => c.into(),
    };
    text.chars().map(escape).collect()
}

fn format_finding(finding: &Finding) -> String {
    format!("{}: {}\n  fix: {}", finding.code, finding.message, finding.fix)
}

fn format_failure(failure: &ScenarioFailure) -> String {
    let mismatches = failure.mismatches.iter().map(|item| {
        format!(
            "{} (line {}): expected {}, actual {}",
            item.key, item.line, item.expected, item.actual
        )
    });
    let values = failure.gates.iter().flat_map(|gate| {
        gate.values
            .iter()
            .map(|seen| format!("{}: {} = {}", gate.code, seen.expression, seen.value))
    });
    mismatches
        .chain(failure.findings.iter().map(format_finding))
        .chain(values)
        .collect::<Vec<_>>()
        .join("\n")
}

impl TestReport {
    /// Whatever fails the run is a failed case, so a reader of the file alone comes to the same verdict.
    pub(crate) fn to_junit(&self) -> String {
        let mut failures = self.failures.iter();
        let scenarios = self.scenarios.iter().map(|result| TestCase {
            suite: &result.file,
            name: result.name.clone(),
            line: Some(result.line),
            failure: (!result.passed).then(|| failures.next().map(format_failure)).flatten(),
        });
        let mutations = self.mutations.iter().flatten().map(|mutation| TestCase {
            suite: "mutations",
            name: mutation.to_string(),
            line: None,
            failure: (!mutation.noticed).then(|| "no state changed".into()),
        });
        let others =
            self.findings.iter().filter(|item| item.task.is_none()).map(|finding| TestCase {
                suite: "rule set",
                name: finding.code.clone(),
                line: None,
                failure: Some(format_finding(finding)),
            });
        let cases: Vec<TestCase> = scenarios.chain(mutations).chain(others).collect();
        let counts = |cases: &[TestCase]| {
            let failed = cases.iter().filter(|test_case| test_case.failure.is_some()).count();
            format!(r#"tests="{}" failures="{failed}" errors="0""#, cases.len())
        };
        let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
        writeln!(xml, r#"<testsuites name="gatefold" {}>"#, counts(&cases)).ok();
        for suite in cases.chunk_by(|a, b| a.suite == b.suite) {
            writeln!(
                xml,
                r#"  <testsuite name="{}" {}>"#,
                escape_xml(suite[0].suite),
                counts(suite)
            )
            .ok();
            suite.iter().for_each(|test_case| test_case.write(&mut xml));
            xml.push_str("  </testsuite>\n");
        }
        xml + "</testsuites>\n"
    }
}

impl TestCase<'_> {
    fn write(&self, xml: &mut String) {
        let (suite, name) = (escape_xml(self.suite), escape_xml(&self.name));
        let location =
            self.line.map_or(String::new(), |line| format!(r#" file="{suite}" line="{line}""#));
        write!(xml, r#"    <testcase classname="{suite}" name="{name}"{location}"#).ok();
        let Some(failure) = &self.failure else { return xml.push_str("/>\n") };
        let lines: Vec<String> = failure.split('\n').map(escape_xml).collect();
        let (message, body) = (&lines[0], lines.join("\n"));
        writeln!(xml, ">\n      <failure message=\"{message}\">{body}</failure>\n    </testcase>")
            .ok();
    }
}
