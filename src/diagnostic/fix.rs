//! The advice of a finding, with the change of text that carries it out.

use std::ops::Range;

use crate::diagnostic::Span;

/// Replaces a byte range of a finding's excerpt.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Fix {
    pub text: String,
    change: Option<Change>,
}

#[derive(Clone, Debug)]
enum Change {
    /// `old` is located in the span of the finding.
    Rename {
        old: String,
        new: String,
    },
    Edit(Edit),
}

impl Fix {
    pub fn from_closest_name(old: &str, new: &str) -> Self {
        Self::from(format!("did you mean `{new}`?")).with_rename(old, new)
    }

    pub fn with_rename(self, old: &str, new: &str) -> Self {
        Self { change: Some(Change::Rename { old: old.into(), new: new.into() }), ..self }
    }

    pub fn with_edit(self, edit: Option<Edit>) -> Self {
        Self { change: edit.map(Change::Edit), ..self }
    }

    pub fn with_suffix(self, suffix: &str) -> Self {
        Self { text: self.text + suffix, ..self }
    }

    /// Returns the advice, and the edit for a finding at `span`.
    pub(super) fn resolve(self, span: &Span) -> (String, Option<Edit>) {
        let edit = self.change.and_then(|change| match change {
            Change::Rename { old, new } => Some(Edit { range: span.find_name(&old)?, text: new }),
            Change::Edit(edit) => Some(edit),
        });
        (self.text, edit)
    }
}

impl<Text: Into<String>> From<Text> for Fix {
    fn from(text: Text) -> Self {
        Self { text: text.into(), change: None }
    }
}

/// Returns the name in `known` with the smallest edit distance to `input`, if it is close enough.
pub fn find_closest_name<'a>(
    input: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let input = input.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(&input, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= input.chars().count().div_ceil(3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// Returns a fix for an unknown name: the closest name in `known`, or else a list of them.
pub fn suggest_rename<'a>(input: &str, known: impl IntoIterator<Item = &'a str>) -> Fix {
    const MAX_LISTED_NAMES: usize = 30;
    let known: Vec<&str> = known.into_iter().collect();
    match find_closest_name(input, known.iter().copied()) {
        Some(name) => Fix::from_closest_name(input, name),
        None if known.is_empty() => "there are none to choose from".into(),
        None => {
            let names: Vec<_> =
                known.iter().take(MAX_LISTED_NAMES).map(|name| format!("`{name}`")).collect();
            let rest = if known.len() > MAX_LISTED_NAMES { ", …" } else { "" };
            format!("choose from {}{rest}", names.join(", ")).into()
        }
    }
}

/// The advice of [`suggest_rename`], for a name that is in no rule file.
pub fn suggest_name<'a>(input: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    suggest_rename(input, known).text
}
