//! Matching a path against a pattern's segments, by backtracking.
//!
//! Once a wildcard has failed at every end, a later start cannot succeed, so the wildcards before it
//! stop too. This holds only if no variable that they bind occurs again.

use std::cell::Cell;

use super::{Piece, Segment, Variables, get_variable};

/// Calls `then` with `name` bound to `value`, and removes the binding if it returns false.
fn try_with_variable(
    captures: &mut Variables,
    name: Option<&str>,
    value: &str,
    then: impl FnOnce(&mut Variables) -> bool,
) -> bool {
    let Some(name) = name else { return then(captures) };
    if let Some(earlier) = get_variable(captures, name) {
        return earlier == value && then(captures);
    }
    if value.is_empty() {
        return false;
    }
    captures.push((name.into(), value.into()));
    then(captures) || {
        captures.pop();
        false
    }
}

/// The state of one match.
struct Matcher<'a> {
    pattern: &'a [Segment],
    match_dot_files: bool,
    /// Whether names may be left over after the last segment.
    match_prefix: bool,
    /// Set once a `**` has failed at every end.
    is_exhausted: Cell<bool>,
}

pub(super) fn match_path(
    pattern: &[Segment],
    names: &[&str],
    match_dot_files: bool,
) -> Option<Variables> {
    let mut captures = Vec::new();
    Matcher { pattern, match_dot_files, match_prefix: false, is_exhausted: Cell::new(false) }
        .match_segments(pattern, names, &mut captures)
        .then_some(captures)
}

/// Whether `pattern` matches some leading `names`, which may be dot files.
pub(super) fn match_prefix(pattern: &[Segment], names: &[&str]) -> bool {
    Matcher { pattern, match_dot_files: true, match_prefix: true, is_exhausted: Cell::new(false) }
        .match_segments(pattern, names, &mut Vec::new())
}

impl Matcher<'_> {
    fn match_segments(
        &self,
        segments: &[Segment],
        names: &[&str],
        captures: &mut Variables,
    ) -> bool {
        let visible = |name: &&str| self.match_dot_files || !name.starts_with('.');
        match (segments, names) {
            ([], _) => names.is_empty() || self.match_prefix,
            ([Segment::Deep(variable), rest @ ..], _) => {
                let max_count = names.iter().copied().take_while(visible).count();
                let is_match =
                    (0..=max_count).take_while(|_| !self.is_exhausted.get()).any(|taken| {
                        let value =
                            variable.as_ref().map_or(String::new(), |_| names[..taken].join("/"));
                        try_with_variable(captures, variable.as_deref(), &value, |captures| {
                            self.match_segments(rest, &names[taken..], captures)
                        })
                    });
                // A later start may get past the dot file that stopped this one.
                if !is_match && max_count == names.len() && !has_repeated_variable(self.pattern) {
                    self.is_exhausted.set(true);
                }
                is_match
            }
            ([Segment::Literal(literal), rest @ ..], [name, names @ ..]) => {
                literal == name && self.match_segments(rest, names, captures)
            }
            ([Segment::Name(pieces), rest @ ..], [name, names @ ..]) => {
                let binds_repeated_variable = |(index, piece): (usize, &Piece)| {
                    piece.variable().is_some_and(|name| {
                        get_variable(captures, name).is_none()
                            && (pieces[index + 1..].contains(piece)
                                || list_variables(rest).any(|later| later == name))
                    })
                };
                let can_prune = !pieces.iter().enumerate().any(binds_repeated_variable);
                let is_exhausted = can_prune.then(|| Cell::new(false));
                (visible(name) || matches!(pieces.first(), Some(Piece::Text(_))))
                    && match_pieces(pieces, name, captures, is_exhausted.as_ref(), &|captures| {
                        self.match_segments(rest, names, captures)
                    })
            }
            _ => false,
        }
    }
}

/// Returns every occurrence of a variable.
fn list_variables(segments: &[Segment]) -> impl Iterator<Item = &str> {
    segments.iter().flat_map(|segment| {
        let (pieces, deep_variable) = match segment {
            Segment::Literal(_) => (&[][..], None),
            Segment::Name(pieces) => (&pieces[..], None),
            Segment::Deep(variable) => (&[][..], variable.as_deref()),
        };
        pieces.iter().filter_map(Piece::variable).chain(deep_variable)
    })
}

fn has_repeated_variable(segments: &[Segment]) -> bool {
    let mut variables = list_variables(segments).enumerate();
    variables.any(|(index, name)| list_variables(segments).take(index).any(|other| other == name))
}

/// `is_exhausted` is `None` if every way to split `name` must be tried.
fn match_pieces(
    pieces: &[Piece],
    name: &str,
    captures: &mut Variables,
    is_exhausted: Option<&Cell<bool>>,
    then: &dyn Fn(&mut Variables) -> bool,
) -> bool {
    let [piece, rest @ ..] = pieces else { return name.is_empty() && then(captures) };
    let literal = match piece {
        Piece::Text(text) => Some(text.as_str()),
        _ => piece.variable().and_then(|variable| get_variable(captures, variable)),
    };
    if let Some(literal) = literal {
        let after = name.strip_prefix(literal);
        return after.is_some_and(|after| match_pieces(rest, after, captures, is_exhausted, then));
    }
    let shortest = if rest.is_empty() { name.len() } else { 0 };
    let next_literal = rest.first().map_or("", Piece::text);
    let is_match = (shortest..=name.len())
        .take_while(|_| !is_exhausted.is_some_and(Cell::get))
        .filter_map(|end| name.split_at_checked(end))
        .any(|(value, after)| {
            after.starts_with(next_literal)
                && try_with_variable(captures, piece.variable(), value, |captures| {
                    match_pieces(rest, after, captures, is_exhausted, then)
                })
        });
    is_exhausted.inspect(|is_exhausted| is_exhausted.set(true));
    is_match
}
