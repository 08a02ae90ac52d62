//! A card's diff as tracked changes, word by word, since a line of prose is a whole paragraph.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};
use unicode_segmentation::UnicodeSegmentation;

use super::document_tree::Node;
use crate::engine::Proposal;

const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

pub(crate) fn render_diff(unified: &str) -> Vec<Node> {
    // A blank line counts, since comparing by lines pairs the wrong ones, and so the wrong paragraphs.
    let is_change = |line: &str| line.starts_with(['-', '+']) || line == " ";
    // The first three lines name the two sides and the first hunk.
    let lines: Vec<&str> = unified.lines().skip(3).filter(|line| !line.starts_with('\\')).collect();
    let passage = |run: &[&str]| {
        let side = |mark: char| -> String {
            let own = run.iter().filter_map(|line| line.strip_prefix([mark, ' ']));
            own.flat_map(|line| [line, "\n"]).collect()
        };
        match (side('-'), side('+')) {
            (old, new) if old != new => Node::Element("p.changed", diff_words(&old, &new)),
            (same, _) if same.is_empty() => Node::Element("hr", Vec::new()),
            (same, _) => Node::leaf("p", same),
        }
    };
    let cut = unified.ends_with(Proposal::DIFF_CUT);
    let rest =
        cut.then(|| Node::leaf("p.notice", "There are more changes than can be shown here."));
    lines.chunk_by(|a, b| is_change(a) && is_change(b)).map(passage).chain(rest).collect()
}

/// Merges both texts, with removed words in `del` and added words in `ins`. A Han character counts
/// as a word.
fn diff_words(old: &str, new: &str) -> Vec<Node> {
    let [old, new] = [old, new].map(|text| text.split_word_bounds().collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new);
    let words: Vec<_> = diff.iter_all_changes().map(|word| (word.tag(), word.value())).collect();
    let is_same = |(change, _): &(ChangeTag, &str)| *change == ChangeTag::Equal;
    // A lone space between two changes would cut a reworded phrase into single words.
    let is_kept = |&index: &usize| {
        let is_changed = |other: Option<usize>| {
            other.and_then(|neighbor| words.get(neighbor)).is_some_and(|word| !is_same(word))
        };
        let is_between = is_changed(index.checked_sub(1)) && is_changed(Some(index + 1));
        is_same(&words[index]) && !(words[index].1 == " " && is_between)
    };
    let (indexes, mut nodes): (Vec<_>, _) = ((0..words.len()).collect(), Vec::new());
    for run in indexes.chunk_by(|a, b| is_kept(a) == is_kept(b)) {
        let without = |omitted| -> String {
            run.iter()
                .map(|&index| words[index])
                .filter(|word| word.0 != omitted)
                .map(|word| word.1)
                .collect()
        };
        if is_kept(&run[0]) {
            nodes.push(Node::Text(without(ChangeTag::Delete)));
        } else {
            let sides = [("del", without(ChangeTag::Insert)), ("ins", without(ChangeTag::Delete))];
            nodes.extend(
                sides
                    .into_iter()
                    .filter(|(_, text)| !text.is_empty())
                    .map(|(tag, text)| Node::leaf(tag, text)),
            );
        }
    }
    nodes
}

#[cfg(test)]
mod tests {
    #[test]
    fn changed_words_are_marked_in_any_script() {
        let diff = "--- a\n+++ b\n@@ -1 +1 @@\n same\n-潮水退了 at high noon\n+潮水涨了 at first light\n\
            @@ -9 +9 @@\n+-- one more\n \n-one\n";
        let line = |node| serde_json::to_string(node).unwrap() + "\n";
        insta::assert_snapshot!(super::render_diff(diff).iter().map(line).collect::<String>(), @r#"
        ["p",["same\n"]]
        ["p.changed",["潮水",["del",["退"]],["ins",["涨"]],"了 at ",["del",["high noon"]],["ins",["first light"]],"\n"]]
        ["hr",[]]
        ["p.changed",[["del",["\n"]],["ins",["-- "]],"one",["ins",[" more\n"]],"\n"]]
        "#);
    }
}
