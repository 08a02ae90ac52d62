//! Reads what linters and test runners report.

use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReportFormat {
    /// `path:line: message`, with an optional column.
    Lines,
    Sarif,
    Junit,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ToolFinding {
    pub path: Option<String>,
    pub line: Option<usize>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TestStatus {
    #[default]
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TestCase {
    pub name: String,
    /// JUnit's `classname`.
    pub suite: String,
    pub status: TestStatus,
    pub path: Option<String>,
    pub line: Option<usize>,
    pub message: String,
}

impl TestCase {
    pub(crate) fn to_finding(&self) -> ToolFinding {
        let cause =
            if self.message.is_empty() { String::new() } else { format!(": {}", self.message) };
        ToolFinding {
            path: self.path.clone(),
            line: self.line,
            message: format!("the test `{}` failed{cause}", self.name),
        }
    }
}

pub(crate) fn list_failures(tests: &[TestCase]) -> Vec<ToolFinding> {
    tests
        .iter()
        .filter(|test| test.status == TestStatus::Failed)
        .map(TestCase::to_finding)
        .collect()
}

/// Returns the findings and the tests, or why `text` is not in `format`. A failed test is in both.
pub(crate) fn parse_report(
    format: ReportFormat,
    text: &str,
) -> Result<(Vec<ToolFinding>, Vec<TestCase>), String> {
    Ok(match format {
        ReportFormat::Lines => (text.lines().filter_map(parse_line).collect(), Vec::new()),
        ReportFormat::Sarif => (parse_sarif(text)?, Vec::new()),
        ReportFormat::Junit => {
            let tests = parse_junit(text)?;
            (list_failures(&tests), tests)
        }
    })
}

fn parse_line(line: &str) -> Option<ToolFinding> {
    // A path that is only digits would be a time of day.
    let pattern = regex::regex!(
        r"^((?:[A-Za-z]:)?[^:\s][^:]*?)(?::(\d+)(?::\d+)?(?::|\s)|\((\d+),\d+\):)\s*(\S.*)$"
    );
    let groups = pattern.captures(line.trim_end()).filter(|groups| {
        !groups[1].ends_with(|c: char| c.is_ascii_digit()) || groups[1].contains(['/', '.'])
    })?;
    let number = groups.get(2).or(groups.get(3))?.as_str().parse().ok();
    Some(ToolFinding { path: Some(groups[1].into()), line: number, message: groups[4].into() })
}

fn parse_sarif(text: &str) -> Result<Vec<ToolFinding>, String> {
    let log: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let runs = log["runs"].as_array().ok_or("it has no `runs`")?;
    let results = runs.iter().flat_map(|run| run["results"].as_array().into_iter().flatten());
    let is_problem = |result: &&Value| {
        result["kind"].as_str().is_none_or(|kind| kind == "fail")
            && result["suppressions"].as_array().is_none_or(Vec::is_empty)
    };
    let to_finding = |result: &Value| {
        let location = &result["locations"][0]["physicalLocation"];
        let uri = location["artifactLocation"]["uri"].as_str();
        let words =
            [&result["ruleId"], &result["message"]["text"]].into_iter().filter_map(Value::as_str);
        ToolFinding {
            path: uri.map(|uri| {
                percent_decode_str(uri.trim_start_matches("file://")).decode_utf8_lossy().into()
            }),
            line: location["region"]["startLine"].as_u64().and_then(|line| line.try_into().ok()),
            message: Vec::from_iter(words).join(" "),
        }
    };
    Ok(results.filter(is_problem).map(to_finding).collect())
}

fn parse_junit(text: &str) -> Result<Vec<TestCase>, String> {
    let document =
        roxmltree::Document::parse(text.trim_start()).map_err(|error| error.to_string())?;
    let to_test = |case: roxmltree::Node| {
        let find_child =
            |names: &[&str]| case.children().find(|child| names.contains(&child.tag_name().name()));
        let (failure, skip) = (find_child(&["failure", "error"]), find_child(&["skipped"]));
        let trace = failure.and_then(|failure| failure.text()).unwrap_or_default();
        // Its own file has the assertion. Other frames may be in a library.
        let file = case.attribute("file");
        let mut frames = trace
            .lines()
            .filter_map(|line| parse_line(&format!("{line} .")))
            .filter(|frame| file.is_none_or(|file| frame.path.as_deref() == Some(file)));
        let frame = frames.next().unwrap_or_default();
        let summary =
            failure.or(skip).and_then(|cause| cause.attribute("message")).unwrap_or_default();
        let last_line = trace
            .trim_end()
            .lines()
            .last()
            .filter(|line| parse_line(&format!("{line} .")).is_none())
            .unwrap_or_default();
        let detail = Some(last_line.trim_start_matches("E ").trim())
            .filter(|detail| !summary.contains(detail));
        TestCase {
            name: case.attribute("name").unwrap_or_default().into(),
            suite: case.attribute("classname").unwrap_or_default().into(),
            status: failure
                .map(|_| TestStatus::Failed)
                .or(skip.map(|_| TestStatus::Skipped))
                .unwrap_or_default(),
            path: file.map(String::from).or(frame.path),
            line: frame
                .line
                .or_else(|| case.attribute("line")?.parse().ok().filter(|line| *line > 0)),
            message: Vec::from_iter(
                [summary].into_iter().chain(detail).filter(|part| !part.is_empty()),
            )
            .join(": "),
        }
    };
    Ok(document.descendants().filter(|node| node.has_tag_name("testcase")).map(to_test).collect())
}

#[cfg(test)]
mod tests {
    use super::{ReportFormat, TestStatus, parse_report};

    fn format_findings(format: ReportFormat, text: &str) -> Vec<String> {
        let findings = parse_report(format, text).unwrap().0.into_iter();
        findings
            .map(|finding| {
                format!(
                    "{}|{}|{}",
                    finding.path.unwrap_or_default(),
                    finding.line.unwrap_or(0),
                    finding.message
                )
            })
            .collect()
    }

    #[test]
    fn lines_have_a_path_and_a_line_number() {
        let text = "a.py:3:1: F401 unused\r\nmy notes.md:7 MD013 too long\nC:\\src\\b.c:9: error: x\nc.ts(4,2): error TS1\n\
            2027-01-08 12:30:45 started\n  --> d.rs:1:2\nFound 3 errors.";
        let expected = [
            "a.py|3|F401 unused",
            "my notes.md|7|MD013 too long",
            "C:\\src\\b.c|9|error: x",
            "c.ts|4|error TS1",
        ];
        assert_eq!(format_findings(ReportFormat::Lines, text), expected);
    }

    #[test]
    fn sarif_omits_suppressed_results() {
        let text = r#"{"runs": [{"results": [
            {"ruleId": "F401", "message": {"text": "unused"}, "locations": [{"physicalLocation":
                {"artifactLocation": {"uri": "file:///p/my%20file.py"}, "region": {"startLine": 2}}}]},
            {"message": {"text": "allowed"}, "suppressions": [{"kind": "inSource"}]}]}]}"#;
        assert_eq!(format_findings(ReportFormat::Sarif, text), ["/p/my file.py|2|F401 unused"]);
        assert!(parse_report(ReportFormat::Sarif, "{}").is_err());
    }

    #[test]
    fn junit_locates_a_failure_in_its_trace() {
        let text = r#"<testsuite><testcase classname="t" name="a"/><testcase name="b"><skipped/></testcase>
            <testcase name="c"><failure message="assert 1 == 2">E assert 1 == 2

tests/t.py:5: AssertionError</failure></testcase></testsuite>"#;
        assert_eq!(
            format_findings(ReportFormat::Junit, text),
            ["tests/t.py|5|the test `c` failed: assert 1 == 2"]
        );
        let statuses =
            parse_report(ReportFormat::Junit, text).unwrap().1.into_iter().map(|test| test.status);
        assert!(statuses.eq([TestStatus::Passed, TestStatus::Skipped, TestStatus::Failed]));
    }
}
