//! Keeps hidden inputs out of what a command reports, because the worker reads the findings.

use std::collections::HashSet;

use super::{CommandResult, SubjectContext};
use crate::diagnostic::Finding;
use crate::rules::PhaseId;
use crate::script::EvalError;

/// A shorter line of a hidden file, such as a brace, may well be part of any output.
const MIN_HIDDEN_LINE_BYTES: usize = 6;
const WINDOW_BYTES: usize = 8;
const MASK: &str = "[hidden]";
const WITHHELD_MESSAGE: &str = "a hidden check failed";

/// Returns the findings of a gate. The whole `result` decides whether it passes, and the messages
/// come from the part that the worker may read.
pub(super) fn judge_result(
    context: &SubjectContext,
    phase: PhaseId,
    result: &CommandResult,
    mut check: impl FnMut(&CommandResult) -> Result<Vec<Finding>, EvalError>,
) -> Result<Vec<Finding>, EvalError> {
    let (verdict, withheld) = (check(result), result.clone().withhold_hidden(context, phase)?);
    if withheld == *result || verdict.as_ref().is_ok_and(Vec::is_empty) {
        return verdict;
    }
    let has_error = |findings: &[Finding]| findings.iter().any(Finding::is_error);
    let withhold = |finding: Finding| Finding {
        message: WITHHELD_MESSAGE.into(),
        fix: "check the work against the task".into(),
        path: None,
        line: None,
        ..finding
    };
    match (verdict, check(&withheld)) {
        (Err(_), Err(error)) => Err(error),
        (Err(error), Ok(_)) => Err(withhold(*error).into()),
        (Ok(findings), Ok(shown))
            if !shown.is_empty() && has_error(&shown) == has_error(&findings) =>
        {
            Ok(shown)
        }
        (Ok(findings), _) => Ok(findings.into_iter().map(withhold).collect()),
    }
}

impl CommandResult {
    /// Removes what quotes a hidden input of the phase or of the one that it checks.
    pub(crate) fn withhold_hidden(
        mut self,
        context: &SubjectContext,
        phase: PhaseId,
    ) -> Result<Self, EvalError> {
        let (mut paths, mut lines) = (HashSet::new(), HashSet::new());
        let phases = [phase].into_iter().chain(context.route.find_checked_phase(phase));
        for &input in phases.flat_map(|phase| &context.route.phases[phase].hidden) {
            for member in context.get_files(input)?.list_existing() {
                paths.insert(&*member.path);
                let text = member.content().and_then(|content| content.text()).unwrap_or_default();
                lines.extend(
                    text.lines()
                        .map(|line| line.trim().trim_end_matches([';', ',']))
                        .filter(|line| line.len() >= MIN_HIDDEN_LINE_BYTES),
                );
            }
        }
        let Some(matcher) =
            aho_corasick::AhoCorasick::new(&lines).ok().filter(|_| !paths.is_empty())
        else {
            return Ok(self);
        };
        let is_hidden =
            |path: &Option<String>| path.as_deref().is_some_and(|path| paths.contains(path));
        // A tool may also print one expression of a line.
        let source = Vec::from_iter(lines.iter().copied()).join("\n");
        let starts: HashSet<&[u8]> = source.as_bytes().windows(MIN_HIDDEN_LINE_BYTES).collect();
        let is_quotation = |text: &str| {
            let is_excerpt = |line: &str| {
                line.as_bytes()
                    .get(..MIN_HIDDEN_LINE_BYTES)
                    .is_some_and(|start| starts.contains(start))
                    && source.contains(line)
            };
            matcher.is_match(text) || text.lines().map(str::trim).any(is_excerpt)
        };
        let literals = Literals::new(&source);
        let lines = self.output.split_inclusive('\n').filter(|line| !is_quotation(line));
        self.output = literals.mask_text(&String::from_iter(lines));
        let is_quotation = |text: &str| is_quotation(text) || literals.mask_text(text) != text;
        for test in self
            .tests
            .iter_mut()
            .filter(|test| is_hidden(&test.path) || is_quotation(&test.message))
        {
            (test.message, test.line) = (String::new(), None);
        }
        for finding in self
            .findings
            .iter_mut()
            .filter(|finding| is_hidden(&finding.path) || is_quotation(&finding.message))
        {
            let test = self
                .tests
                .iter()
                .find(|test| finding.message.starts_with(&test.to_finding().message));
            (finding.message, finding.line) =
                (test.map_or(WITHHELD_MESSAGE.into(), |test| test.to_finding().message), None);
        }
        Ok(self)
    }
}

/// The numbers and quoted strings of a hidden file. A failed assertion prints the expected value,
/// with or without its quotes, whole or shortened.
struct Literals<'a> {
    /// Each is masked where it stands as a word. A single character is too common to tell anything.
    short_values: HashSet<String>,
    /// Every part of this length of the longer strings.
    windows: HashSet<&'a [u8]>,
}

impl<'a> Literals<'a> {
    fn new(source: &'a str) -> Self {
        let pattern = regex::regex!(r#"\b\d[\d._]*\d\b|"([^"\n]+)"|'([^'\n]+)'|`([^`\n]+)`"#);
        let (mut short_values, mut windows) = (HashSet::new(), HashSet::new());
        for found in pattern.captures_iter(source) {
            let Some(string) = found.iter().skip(1).flatten().next() else {
                short_values.insert(found[0].replace('_', ""));
                continue;
            };
            for part in regex::regex!(r"\\.").split(string.as_str()).map(str::trim) {
                windows.extend(part.as_bytes().windows(WINDOW_BYTES));
                short_values.extend((2..WINDOW_BYTES).contains(&part.len()).then(|| part.into()));
            }
        }
        Self { short_values, windows }
    }

    fn mask_text(&self, text: &str) -> String {
        let mut is_masked = vec![false; text.len()];
        for (start, window) in text.as_bytes().windows(WINDOW_BYTES).enumerate() {
            if self.windows.contains(window) {
                is_masked[start..start + WINDOW_BYTES].fill(true);
            }
        }
        let is_boundary = |index: usize| {
            let is_word = |index| text.as_bytes().get(index).is_some_and(u8::is_ascii_alphanumeric);
            index == 0 || !is_word(index - 1) || !is_word(index)
        };
        let max_length = self.short_values.iter().map(String::len).max().unwrap_or(0);
        for start in (0..text.len()).filter(|&start| is_boundary(start)) {
            for end in (start + 1..=start + max_length).filter(|&end| is_boundary(end)) {
                if text.get(start..end).is_some_and(|word| self.short_values.contains(word)) {
                    is_masked[start..end].fill(true);
                }
            }
        }
        let mut masked = String::new();
        for (index, character) in text.char_indices() {
            if !is_masked[index] {
                masked.push(character);
            } else if !masked.ends_with(MASK) {
                masked.push_str(MASK);
            }
        }
        masked
    }
}

#[cfg(test)]
mod tests {
    use super::Literals;

    #[test]
    fn an_expected_value_is_masked_however_it_is_printed() {
        let source = r#"check("Zebra", 'a secret answer\nof two lines', 1_000_000, "潮汐", 7)"#;
        let output = "+ Zebra\nZebras 'a secret[5 chars] answer\nof two lines' 1000000 的潮汐 7";
        assert_eq!(
            Literals::new(source).mask_text(output),
            "+ [hidden]\nZebras '[hidden][5 chars] answer\n[hidden]' [hidden] 的[hidden] 7"
        );
    }
}
