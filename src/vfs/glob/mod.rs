//! Globs that capture variables. A bound value is literal text, never a pattern.

mod matching;

use std::fmt;

use matching::{match_path, match_prefix};

use super::{ProjectPath, to_nfc};

pub(crate) type Variables = Vec<(String, String)>;

/// Matching backtracks, so the number of choices is kept small.
const MAX_WILDCARDS: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Glob {
    pub(super) segments: Vec<Segment>,
    /// Written with a trailing `/`.
    pub matches_directories: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Segment {
    Literal(String),
    Name(Vec<Piece>),
    /// `**`, or `{name...}`, which needs at least one directory.
    Deep(Option<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Piece {
    Text(String),
    Star,
    Variable(String),
}

impl Glob {
    pub fn parse(text: &str) -> Result<Self, String> {
        let path = ProjectPath::new(text.strip_suffix('/').unwrap_or(text))?;
        if path.contains(['\\', '?']) {
            return Err(format!("`{text}` may use only `/`, `*`, `**` and `{{name}}`"));
        }
        let segments: Vec<_> = path.split('/').map(Segment::parse).collect::<Result<_, _>>()?;
        if segments.iter().filter(|segment| matches!(segment, Segment::Deep(_))).count()
            > MAX_WILDCARDS
        {
            return Err(format!("`{text}` has more than {MAX_WILDCARDS} `**`"));
        }
        Ok(Self { segments, matches_directories: text.ends_with('/') })
    }

    /// The pattern that matches `path` alone, whatever characters it holds.
    pub fn from_literal_path(path: &str) -> Self {
        Self {
            segments: path.split('/').map(|name| Segment::Literal(name.into())).collect(),
            matches_directories: false,
        }
    }

    /// The variables' names, each once, in order.
    pub fn variables(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for segment in &self.segments {
            let found: Vec<&str> = match segment {
                Segment::Deep(Some(name)) => vec![name],
                Segment::Name(pieces) => pieces.iter().filter_map(Piece::variable).collect(),
                _ => continue,
            };
            for name in found {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names
    }

    /// The variables that span directories.
    pub fn deep_variables(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Deep(name) => name.as_deref(),
            _ => None,
        })
    }

    pub fn ends_in_a_file_name(&self) -> bool {
        !self.matches_directories && matches!(self.segments.last(), Some(Segment::Literal(_)))
    }

    pub fn is_glob(&self) -> bool {
        self.segments.iter().any(|segment| match segment {
            Segment::Name(pieces) => pieces.contains(&Piece::Star),
            other => *other == Segment::Deep(None),
        })
    }

    /// Substitutes `variables`, and leaves the others unbound.
    pub fn bind(&self, variables: &[(String, String)]) -> Self {
        let mut segments = Vec::with_capacity(self.segments.len());
        for segment in &self.segments {
            let pieces = match segment {
                Segment::Name(pieces) => pieces,
                Segment::Deep(Some(name)) if get_variable(variables, name).is_some() => {
                    &vec![Piece::Variable(name.clone())]
                }
                other => {
                    segments.push(other.clone());
                    continue;
                }
            };
            let mut bound = Vec::new();
            for piece in pieces {
                let text = match piece {
                    Piece::Text(text) => Some(text.as_str()),
                    _ => piece.variable().and_then(|name| get_variable(variables, name)),
                };
                let Some(text) = text else {
                    bound.push(piece.clone());
                    continue;
                };
                for (index, part) in text.split('/').enumerate() {
                    if index > 0 {
                        segments.push(Segment::from_pieces(std::mem::take(&mut bound)));
                    }
                    match bound.last_mut() {
                        Some(Piece::Text(before)) => before.push_str(part),
                        _ => bound.push(Piece::Text(part.into())),
                    }
                }
            }
            segments.push(Segment::from_pieces(bound));
        }
        Self { segments, matches_directories: self.matches_directories }
    }

    /// Applies `map_text` to every literal part.
    pub fn map_literals(&self, map_text: impl Fn(&str) -> String) -> Self {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => Piece::Text(map_text(text)),
            open => open.clone(),
        };
        let segments = self.segments.iter().map(|segment| match segment {
            Segment::Literal(name) => Segment::Literal(map_text(name)),
            Segment::Name(pieces) => Segment::Name(pieces.iter().map(piece).collect()),
            deep => deep.clone(),
        });
        Self { segments: segments.collect(), matches_directories: self.matches_directories }
    }

    /// Returns the shortest leading part that contains all of `names`. It matches directories, unless
    /// it is the whole pattern.
    pub(crate) fn truncate_after(&self, names: &[String]) -> Self {
        let prefixes = (1..self.segments.len())
            .map(|end| Self { segments: self.segments[..end].into(), matches_directories: true });
        let mut prefixes = prefixes.filter(|prefix| prefix.deep_variables().next().is_none());
        prefixes
            .find(|prefix| names.iter().all(|name| prefix.variables().contains(&name.as_str())))
            .unwrap_or_else(|| self.clone())
    }

    /// Whether a match may start with this name.
    pub fn starts_with(&self, name: &str) -> bool {
        self.segments.first().is_some_and(|first| first.matches(name, false))
    }

    /// Returns the path if the glob has no wildcard or unbound variable.
    pub fn as_path(&self) -> Option<Result<ProjectPath, String>> {
        let (prefix, rest) = self.split_literal();
        rest.is_empty().then(|| ProjectPath::new(&prefix))
    }

    /// The leading names that hold no wildcard.
    pub fn literal_prefix(&self) -> String {
        self.split_literal().0
    }

    fn split_literal(&self) -> (String, &[Segment]) {
        let names: Vec<&str> = self.segments.iter().map_while(Segment::literal).collect();
        (names.join("/"), &self.segments[names.len()..])
    }

    /// Returns the variables' values if `path` matches. Wildcards match dot files only if
    /// `match_dot_files`.
    pub fn capture(&self, path: &str, match_dot_files: bool) -> Option<Variables> {
        let names: Vec<&str> = path.split('/').collect();
        match_path(&self.segments, &names, match_dot_files)
    }

    /// Whether the pattern matches `path` or a directory above it.
    pub fn covers(&self, path: &str) -> bool {
        let names: Vec<&str> = path.split('/').collect();
        match_prefix(&self.segments, &names)
    }

    /// Whether some path may match both. It may return a false positive, never a false negative.
    pub fn overlaps(&self, other: &Self) -> bool {
        fn overlap(left: &[Segment], right: &[Segment]) -> bool {
            match (left, right) {
                ([], []) => true,
                ([Segment::Deep(_), rest @ ..], other) | (other, [Segment::Deep(_), rest @ ..]) => {
                    matches!(other, [.., Segment::Deep(_)])
                        || (0..=other.len()).any(|skipped| overlap(rest, &other[skipped..]))
                }
                ([a, left @ ..], [b, right @ ..]) => a.overlaps(b) && overlap(left, right),
                _ => false,
            }
        }
        overlap(&self.segments, &other.segments)
    }
}

fn get_variable<'a>(variables: &'a [(String, String)], name: &str) -> Option<&'a str> {
    variables.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
}

impl Piece {
    fn variable(&self) -> Option<&str> {
        match self {
            Self::Variable(name) => Some(name),
            _ => None,
        }
    }

    fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            _ => "",
        }
    }
}

impl Segment {
    fn parse(text: &str) -> Result<Self, String> {
        let variable = |name: &str| {
            let word = |c: char| c.is_ascii_alphanumeric() || c == '_';
            let bare = name.strip_prefix("previous.").unwrap_or(name);
            let valid =
                bare.starts_with(|c: char| c.is_ascii_alphabetic()) && bare.chars().all(word);
            valid
                .then(|| name.to_owned())
                .ok_or(format!("`{{{name}}}` is not a valid variable name"))
        };
        if text == "**" {
            return Ok(Self::Deep(None));
        }
        if let Some(name) = text.strip_prefix('{').and_then(|rest| rest.strip_suffix("...}")) {
            return Ok(Self::Deep(Some(variable(name)?)));
        }
        if text.contains("**") {
            return Err(format!("`**` must be a whole path segment; found `{text}`"));
        }
        let (mut pieces, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let piece;
            (piece, rest) = if let Some(after) = rest.strip_prefix('*') {
                (Piece::Star, after)
            } else if let Some(after) = rest.strip_prefix('{') {
                let (name, after) =
                    after.split_once('}').ok_or(format!("`{text}` lacks a closing `}}`"))?;
                (Piece::Variable(variable(name)?), after)
            } else {
                let (plain, after) = rest.split_at(rest.find(['*', '{']).unwrap_or(rest.len()));
                (Piece::Text(plain.into()), after)
            };
            pieces.push(piece);
        }
        if pieces.iter().filter(|piece| piece.text().is_empty()).count() > MAX_WILDCARDS {
            return Err(format!("`{text}` has more than {MAX_WILDCARDS} wildcards"));
        }
        Ok(Self::from_pieces(pieces))
    }

    fn from_pieces(mut pieces: Vec<Piece>) -> Self {
        match pieces.as_mut_slice() {
            [Piece::Text(text)] if text.is_ascii() => Self::Literal(std::mem::take(text)),
            [Piece::Text(text)] => Self::Literal(to_nfc(text).into_owned()),
            _ => Self::Name(pieces),
        }
    }

    fn literal(&self) -> Option<&str> {
        match self {
            Self::Literal(name) => Some(name),
            _ => None,
        }
    }

    pub(super) fn matches(&self, name: &str, match_dot_files: bool) -> bool {
        match_path(std::slice::from_ref(self), &[name], match_dot_files).is_some()
    }

    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Literal(name), other) | (other, Self::Literal(name)) => {
                other.matches(name, true)
            }
            (Self::Name(a), Self::Name(b)) => {
                let (start_a, start_b) =
                    (a.first().map_or("", Piece::text), b.first().map_or("", Piece::text));
                let (end_a, end_b) =
                    (a.last().map_or("", Piece::text), b.last().map_or("", Piece::text));
                (start_a.starts_with(start_b) || start_b.starts_with(start_a))
                    && (end_a.ends_with(end_b) || end_b.ends_with(end_a))
            }
            _ => true,
        }
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, segment) in self.segments.iter().enumerate() {
            out.write_str(if index > 0 { "/" } else { "" })?;
            match segment {
                Segment::Literal(name) => out.write_str(name)?,
                Segment::Deep(None) => out.write_str("**")?,
                Segment::Deep(Some(name)) => write!(out, "{{{name}...}}")?,
                Segment::Name(pieces) => pieces.iter().try_for_each(|piece| match piece {
                    Piece::Text(text) => out.write_str(text),
                    Piece::Star => out.write_str("*"),
                    Piece::Variable(name) => write!(out, "{{{name}}}"),
                })?,
            }
        }
        out.write_str(if self.matches_directories { "/" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::Glob;

    fn format_captures(pattern: &str, path: &str) -> Option<String> {
        let found = Glob::parse(pattern).unwrap().capture(path, false)?;
        Some(found.iter().map(|(name, value)| format!("{name}={value};")).collect())
    }

    #[test]
    fn captures_variables() {
        assert_eq!(format_captures("a/{x}-{y}.md", "a/1-二.md").unwrap(), "x=1;y=二;");
        assert_eq!(format_captures("s/{id...}/spec.md", "s/a/b/spec.md").unwrap(), "id=a/b;");
        assert_eq!(format_captures("s/{id...}/spec.md", "s/spec.md"), None);
        assert_eq!(format_captures("{x}/{x}.md", "a/b.md"), None);
        assert_eq!(format_captures("*.md", "a/b.md"), None);
        assert_eq!(format_captures("*.md", ".b.md"), None);
    }

    #[test]
    fn a_value_is_plain_text() {
        let bound = Glob::parse("{x}/*.md").unwrap().bind(&[("x".into(), "[a]*".into())]);
        assert!(bound.capture("[a]*/b.md", false).is_some());
        assert!(bound.capture("[a]c/b.md", false).is_none());
    }

    #[test]
    fn overlaps_rejects_disjoint_patterns() {
        let overlap = |a, b| Glob::parse(a).unwrap().overlaps(&Glob::parse(b).unwrap());
        assert!(overlap("a/{x}/b.md", "a/**/*.md"));
        assert!(overlap("**/b.md", "a/**"));
        assert!(!overlap("a/{x}.md", "a/*.json"));
        assert!(!overlap("a/**", "b/**"));
    }

    #[test]
    fn a_mismatch_does_not_try_every_split() {
        let path = format!("{}/", "a".repeat(200)).repeat(3) + "y";
        assert_eq!(format_captures("{a}{b}{c}{d}/{e}{f}{g}{h}/*a*a*a*/x", &path), None);
        let path = "a/".repeat(50_000) + "b";
        assert_eq!(format_captures("**/a/**/a/**/a/**/x", &path), None);
        assert!(!Glob::parse("**/*x").unwrap().covers(&path));
    }

    #[test]
    fn repeated_variables_and_dot_files_still_backtrack() {
        assert_eq!(format_captures("{x}-{y}/{x}", "a-b-c/a-b").unwrap(), "x=a-b;y=c;");
        assert_eq!(format_captures("{x}*-{x}", "abc-ab").unwrap(), "x=ab;");
        assert_eq!(format_captures("**/{x}/**/{x}", "a/b/c/b").unwrap(), "x=b;");
        assert_eq!(format_captures("{x}*/**/{x}/{y...}", "ab/ab/a").unwrap(), "x=ab;y=a;");
        assert_eq!(format_captures("**/a/**/.b/**/x", "a/a/.b/x").unwrap(), "");
    }
}
