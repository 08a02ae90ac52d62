use proptest::prelude::{Strategy, prop, prop_assert_eq, proptest};

use super::{ParagraphEnd, find_ambiguous_line_ends, rewrite_line_ends};
use crate::test_support::create_seeded_config;
use crate::text::markdown::{Flow, Kind, parse_blocks};

fn list_paragraphs(text: &str) -> Vec<String> {
    let flow = Flow::new(text, parse_blocks(text));
    flow.lines.iter().map(|(_, line)| flow.mapped.text()[line.clone()].to_owned()).collect()
}

/// In `marked`, `¶` is a line end between paragraphs, and `\n` is a wrap.
#[track_caller]
fn assert_paragraphs(marked: &str) {
    let remove_spaces = |paragraph: &str| paragraph.split_whitespace().collect::<String>();
    let actual = list_paragraphs(&marked.replace('¶', "\n"));
    let expected = marked.split('¶').filter(|paragraph| !paragraph.is_empty());
    assert_eq!(
        Vec::from_iter(actual.iter().map(|paragraph| remove_spaces(paragraph))),
        Vec::from_iter(expected.map(remove_spaces)),
    );
}

#[test]
fn a_paragraph_on_each_line_is_kept() {
    for marked in [
        "\"Who is there?\"¶\"Nobody.\"¶'Come in,' said Ann.¶He came in.",
        "The lamp had gone out before midnight, and nobody rose to light it.¶\
         The dog had gone out a little after, and nobody rose to look for it.¶It snowed.",
        "\"I only meant—\"¶\"I know what you meant--\"¶She read the label:¶*Poison.*¶So.",
        "Chapter One¶The train was late, and the platform was empty.¶Dear Tom,¶Come home.",
        "\tShe knocked.¶\tNobody came.",
        "It was 2 * 3 feet.¶A snake_case name.¶A *stray mark.¶The end.",
        "第一章 雪夜¶他走了很远很远的路，才回到了家里。¶她说：¶“你怎么——”¶\"别问。\"¶天黑了。",
    ] {
        assert_paragraphs(marked);
    }
}

#[test]
fn wrapped_lines_are_joined() {
    for marked in [
        "The lamp had gone out before midnight, and\nnobody rose from the bed to light it.\n\
         Morning came late.",
        "The lamp had gone out before the morning.\nNobody rose.¶¶\
         The dog had gone out a little after, and\nnobody looked for it.",
        "She gave the letter to Mr.\nBennet, who gave it to\nJane.",
        "\"Why?\"\nshe asked.",
        "*Come home.\nAll is forgiven.\nBring bread.*¶He read it twice.",
        "The lamp had gone out before the morning.\n Nobody rose from the bed to light it, and\nso.",
        "The sea is calm.  \nThe tide is full.",
    ] {
        assert_paragraphs(marked);
    }
}

#[test]
fn wrapped_text_without_blank_lines_splits_at_a_short_or_indented_line() {
    assert_paragraphs(
        "The lamp had gone out before midnight, and\nnobody lit it.¶\
         The dog had gone out a little after, and\nnobody rose from the bed to look for it.¶   \
         Morning came late.",
    );
}

#[test]
fn an_item_or_a_quote_does_not_absorb_the_following_paragraphs() {
    let blocks = parse_blocks("- Go.\n  Run.\nHe went.\n> Stay.\nShe stayed.");
    let kinds = blocks.iter().map(|block| (block.kind == Kind::Paragraph, block.is_quoted));
    assert_eq!(Vec::from_iter(kinds), [(false, false), (true, false), (true, true), (true, false)]);
}

/// In `marked`, `¿` is a line end that is ambiguous for `expected_cause`.
#[track_caller]
fn assert_ambiguous(marked: &str, expected_cause: &str) {
    let mut text = marked.replace('¿', "\n");
    for (line, cause) in find_ambiguous_line_ends(&text).into_iter().rev() {
        assert_eq!(cause.get_name(), expected_cause, "{marked}");
        text.replace_range(line.end..=line.end, "¿");
    }
    assert_eq!(text, marked);
}

#[test]
fn a_full_line_is_ambiguous_where_nothing_marks_paragraphs() {
    for marked in [
        "Chapter One\n\nThe lamp had gone out before midnight, and\nnobody rose from the bed to light it again.¿\
         It snowed.\nThe dog had gone out a little after it, and\nnobody looked.",
        "他走了很远很远的路才\n回到了自己的家里面。¿天黑了。\n她在门口等了很久很久\n才看见他。",
    ] {
        assert_ambiguous(marked, "full-line");
    }
}

#[test]
fn a_short_line_is_ambiguous_where_blank_lines_mark_paragraphs() {
    assert_ambiguous(
        "It snowed. It froze.\n\nThe lamp had gone out before midnight, and\nnobody lit it.¿\
         The dog had gone out a little after, and\nnobody looked.\n\nDay came. It thawed.",
        "short-line",
    );
}

#[test]
fn a_sentence_on_each_line_is_ambiguous_beside_blank_lines() {
    for marked in [
        "She woke.¿It was dark.\n\n\"Get up. Now,\" he said.¿She rose.",
        "她醒了。¿天还黑着。\n\n她起了床。¿屋里很冷。",
        "She woke,\nand it was still dark outside.¿A dog barked.\n\nShe rose.",
    ] {
        assert_ambiguous(marked, "sentence-line");
    }
}

#[test]
fn ordinary_text_has_no_ambiguous_line_end() {
    for text in [
        "She woke.\nIt was dark.\n\n* * *\n\nShe rose.\nIt was cold.",
        "She woke. It was dark.\nShe rose.\n\nDay came. It thawed.\nShe left.",
        "She woke. It was dark.\n\nShe waited.\nNothing.\nShe waited again.\n\nDay came.",
        "She woke.\n\n\"Who is there?\"\n\"Nobody,\" he said.\n\"Come in.\"\n\nHe came in.",
        "Chapter One\n\nShe woke.\nIt was dark.\n\nChapter Two\n\nShe rose.\nIt was cold.",
        "第一章\n她醒了。\n天还黑着。\n\n第二章\n她起了床。\n屋里很冷。",
        "The lamp had gone out before midnight. Nobody rose from the bed to light it again, and so she sang to the child.\n\n\
         The tide comes in across the sand\nand takes the boat away.\nThe tide goes out again.\n\nHe slept.",
        "She sang:\n\nThe sea is calm.  \nThe tide is full.\n\n- Go.\n- Run.",
        "　　她醒了。\n　　天还黑着。\n\n　　她起了床。\n　　屋里很冷。",
        "The lamp had gone out before midnight, and\nnobody rose from the bed to light it again.\n\
         It snowed.\n\nThe dog had gone out a little after it, and\nnobody looked.",
        "  The lamp had gone out before the dawn, and\nnobody rose from the bed to light it again.\n\
         It snowed.\n  The dog had gone out a little after, and\nnobody looked.",
    ] {
        assert_ambiguous(text, "");
    }
}

#[test]
fn a_stated_paragraph_end_rewrites_only_running_text() {
    let text =
        "---\na: b\nc: d\n---\nOne.\nTwo\\\nthree.\n  Four.\n\n> 五。\n> 六。\n\n```\nx\ny\n```\n";
    for (paragraph_end, expected) in [
        (ParagraphEnd::Line, "One.\n\nTwo\\\nthree.\n\nFour.\n\n> 五。\n>\n> 六。"),
        (ParagraphEnd::BlankLine, "One. Two\\\nthree.\n\nFour.\n\n> 五。六。"),
    ] {
        let expected = format!("---\na: b\nc: d\n---\n{expected}\n\n```\nx\ny\n```\n");
        assert_eq!(rewrite_line_ends(text, paragraph_end), expected);
    }
}

fn generate_prose() -> impl Strategy<Value = String> {
    let pieces = "\n¦\n¦.\n¦.\n¦\n\n¦  ¦and so on ¦The end¦ Mr.¦,¦\"¦?¦:¦ *a¦b* ¦他走了很远¦。¦\
                  A clause of about forty columns in width";
    let pieces = prop::sample::select(Vec::from_iter(pieces.split('¦')));
    prop::collection::vec(pieces, 0..60).prop_map(|pieces| pieces.concat())
}

fn insert_blank_lines(text: &str) -> String {
    parse_blocks(text).into_iter().map(|block| format!("{}\n\n", &text[block.lines])).collect()
}

proptest! {
    #![proptest_config(create_seeded_config())]

    #[test]
    fn rewriting_keeps_every_letter(text in generate_prose()) {
        let list_letters = |text: &str| text.replace(|c: char| !c.is_alphabetic(), "");
        for paragraph_end in [ParagraphEnd::Line, ParagraphEnd::BlankLine, ParagraphEnd::ShortLine] {
            prop_assert_eq!(list_letters(&rewrite_line_ends(&text, paragraph_end)), list_letters(&text));
        }
    }

    #[test]
    fn normalised_texts_keep_their_paragraphs_when_joined(a in generate_prose(), b in generate_prose()) {
        let joined = [insert_blank_lines(&a), insert_blank_lines(&b)].concat();
        prop_assert_eq!(list_paragraphs(&joined), [list_paragraphs(&a), list_paragraphs(&b)].concat());
    }
}
