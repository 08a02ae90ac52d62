//! Separates one author's changes to a text from those that others made in between.

use similar::{Algorithm, ChangeTag, capture_diff_slices};

pub(crate) struct Revision<'a> {
    pub text: &'a str,
    pub is_own: bool,
}

/// Returns `original` with only the others' revisions applied, so that its diff to the last revision
/// is the author's own. Unlike a three-way merge, it has no conflicts.
pub(crate) fn apply_foreign_revisions(original: &str, revisions: &[Revision]) -> String {
    // `Insert` and `Delete` mark the author's own changes.
    let mut lines =
        Vec::from_iter(original.split_inclusive('\n').map(|line| (line, ChangeTag::Equal)));
    for Revision { text, is_own } in revisions {
        let is_present = |(_, tag): &(&str, ChangeTag)| *tag != ChangeTag::Delete;
        let old = Vec::from_iter(lines.iter().copied().filter(is_present).map(|(line, _)| line));
        let new = Vec::from_iter(text.split_inclusive('\n'));
        let mut earlier = std::mem::take(&mut lines).into_iter().peekable();
        for change in capture_diff_slices(Algorithm::Myers, &old, &new)
            .iter()
            .flat_map(|operation| operation.iter_changes(&old, &new))
        {
            lines.extend(std::iter::from_fn(|| earlier.next_if(|line| !is_present(line))));
            lines.extend(match change.tag() {
                ChangeTag::Equal => earlier.next(),
                ChangeTag::Insert => Some((
                    change.value(),
                    if *is_own { ChangeTag::Insert } else { ChangeTag::Equal },
                )),
                ChangeTag::Delete => earlier
                    .next()
                    .filter(|(_, tag)| *is_own && *tag == ChangeTag::Equal)
                    .map(|(line, _)| (line, ChangeTag::Delete)),
            });
        }
        lines.extend(earlier);
    }
    let mut result = String::new();
    for (line, _) in lines.into_iter().filter(|(_, tag)| *tag != ChangeTag::Insert) {
        if !result.is_empty() && !result.ends_with('\n') {
            result.push('\n');
        }
        result.push_str(line);
    }
    result
}

#[cfg(test)]
mod tests {
    use super::{Revision, apply_foreign_revisions};

    #[test]
    fn only_the_others_changes_are_applied() {
        let revisions =
            [("a\nB\nc\n", true), ("a\nB\nother\n", false), ("a\nB\nother\nown\n", true)];
        let revisions = revisions.map(|(text, is_own)| Revision { text, is_own });
        assert_eq!(apply_foreign_revisions("a\nb\nc\n", &revisions), "a\nb\nother\n");
    }

    #[test]
    fn one_author_gives_the_original_or_the_last_revision() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let texts = [(); 4].map(|()| {
                String::from_iter((0..random.usize(..8)).map(|_| format!("{}\n", random.u8(..4))))
            });
            for (is_own, expected) in [(true, &texts[0]), (false, &texts[3])] {
                let revisions =
                    Vec::from_iter(texts[1..].iter().map(|text| Revision { text, is_own }));
                assert_eq!(&apply_foreign_revisions(&texts[0], &revisions), expected);
            }
        }
    }
}
