//! Derived forms of a text, and its paragraphs, sentences and slices.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rhai::{Dynamic, Engine, INT, Map};
use rust_stemmers::{Algorithm, Stemmer};

use super::value::{MappedView, Text, TextKind};
use super::{
    ScriptResult, register_getter, register_list_getter, take_within_budget, to_array, to_count,
    to_int,
};
use crate::text::chunks::split_chunks;
use crate::text::data::front_matter::find_body_start;
use crate::text::mapped::Mapped;
use crate::text::markdown::hidden::{Hidden, blank_ranges, find_fenced_lines, strip_comments};
use crate::text::markdown::{
    Block, Flow, Inline, Kind, ParagraphEnd, find_ambiguous_line_ends, parse_blocks,
    rewrite_line_ends,
};
use crate::text::overlap::normalize_word;
use crate::text::sentences::split_sentences;
use crate::text::tokens::split_words;

pub(crate) fn register(engine: &mut Engine) {
    register_getter(engine, "body", Text::get_body);
    register_getter(engine, "prose", Text::get_prose);
    register_getter(engine, "plain", |text| Ok(text.get_prose()?.as_str()?.to_owned()));
    register_getter(engine, "source", |text| text.slice_source(0..usize::MAX));
    register_getter(engine, "without_code", |text| {
        Ok(text.apply_mapping(blank_ranges(text.as_str()?, &find_fenced_lines(text.as_str()?))))
    });
    register_getter(engine, "without_comments", |text| {
        Ok(text.apply_mapping(blank_ranges(text.as_str()?, &Hidden::scan(text.as_str()?).comments)))
    });
    register_list_getter(engine, "paragraphs", |text| text.collect_blocks(Block::is_paragraph));
    register_list_getter(engine, "ambiguous_line_ends", Text::list_ambiguous_line_ends);
    engine.register_fn("with_paragraph_end", |text: Text, name: &str| -> ScriptResult<String> {
        Ok(rewrite_line_ends(text.as_str()?, name.parse::<ParagraphEnd>()?))
    });
    register_list_getter(engine, "items", |text| {
        text.collect_blocks(|block| matches!(block.kind, Kind::Item { .. }))
    });
    register_list_getter(engine, "boxes", |text| {
        text.collect_blocks(|block| matches!(block.kind, Kind::Item { checked: Some(_), .. }))
    });
    register_list_getter(engine, "unticked", |text| {
        text.collect_blocks(|block| matches!(block.kind, Kind::Item { checked: Some(false), .. }))
    });
    register_list_getter(engine, "sentences", Text::split_sentences);
    register_list_getter(engine, "tokens", Text::list_words);
    register_list_getter(engine, "stems", Text::list_stems);
    register_getter(engine, "frequencies", Text::count_frequencies);
    engine.register_fn("slice", |text: Text, offset: INT, end: INT| -> ScriptResult<Text> {
        let byte = |offset| text.file.document.get_char_offset(to_count(offset));
        Ok(text.slice_source(byte(offset)..byte(end))?)
    });
    engine.register_fn("slice_lines", |text: Text, first: INT, last: INT| -> ScriptResult<Text> {
        let document = &text.file.document;
        Ok(text.slice_source(
            document.get_line_offset(to_count(first))..document.get_line_offset(to_count(last) + 1),
        )?)
    });
    engine.register_fn("chunks", |text: Text, size: INT| -> ScriptResult<_> {
        if size < 1 {
            return Err(format!("a chunk cannot have `{size}` characters").into());
        }
        let ranges = split_chunks(text.as_str()?, to_count(size));
        Ok(to_array(ranges.into_iter().map(|range| text.slice(range, TextKind::Part))))
    });
}

/// What a reader sees of a text.
pub(super) struct Prose {
    view: Option<Arc<MappedView>>,
    length: usize,
    paragraphs: Vec<Range<usize>>,
}

impl Text {
    /// This text without front matter, which only the start of a file can have.
    pub(super) fn strip_front_matter(&self) -> Result<Text, String> {
        let text = self.as_str()?;
        let is_start = self.to_file_range(self.range.clone()).start == 0;
        Ok(self.slice(if is_start { find_body_start(text) } else { 0 }..text.len(), TextKind::Part))
    }

    /// Returns the text without front matter and comments, which is what block parsing reads.
    pub(super) fn strip_hidden_text(&self) -> Result<Text, String> {
        let content = self.strip_front_matter()?;
        Ok(content.apply_mapping(strip_comments(content.as_str()?)))
    }

    fn get_body(&self) -> Result<Text, String> {
        match &self.kind {
            TextKind::Match { groups, .. } if let Some(Some(matched)) = groups.first() => {
                Ok(self.slice_backing_text(matched.end..self.range.end, TextKind::Part))
            }
            TextKind::Section { .. } => Ok(self.clone()),
            _ => self.strip_front_matter(),
        }
    }

    /// Returns the text that `mapped` derives from this one, or this text if it is `None`.
    fn apply_mapping(&self, mapped: Option<Mapped>) -> Text {
        let Some(mapped) = mapped else {
            return self.slice_backing_text(self.range.clone(), TextKind::Part);
        };
        let range = 0..mapped.text().len();
        let view = MappedView { mapped, parent: self.view.clone(), start: self.range.start };
        self.slice_view(Some(Arc::new(view)), range, TextKind::Part)
    }

    /// Returns the intersection of this text's source range and `bounds`.
    fn slice_source(&self, bounds: Range<usize>) -> Result<Text, String> {
        self.as_str()?;
        let own = self.to_file_range(self.range.clone());
        let start = bounds.start.clamp(own.start, own.end);
        Ok(self.slice_view(None, start..bounds.end.clamp(start, own.end), TextKind::Part))
    }

    fn collect_blocks(&self, is_selected: fn(&Block) -> bool) -> Result<Vec<Text>, String> {
        let visible = self.strip_hidden_text()?;
        let text = visible.as_str()?;
        let Flow { mapped, lines } =
            Flow::new(text, parse_blocks(text).into_iter().filter(is_selected));
        let flow = visible.apply_mapping(Some(mapped));
        let part = |(block, line): (Block, Range<usize>)| {
            let role = match block.kind {
                Kind::Item { depth, checked, .. } => TextKind::Item { depth, checked },
                _ => TextKind::Part,
            };
            // An item with no text has a line only in the file.
            if line.is_empty() {
                visible.slice(block.content, role)
            } else {
                flow.slice(line, role)
            }
        };
        Ok(lines.into_iter().map(part).collect())
    }

    fn list_ambiguous_line_ends(&self) -> Result<Vec<Map>, String> {
        let visible = self.strip_hidden_text()?;
        let ends = find_ambiguous_line_ends(visible.as_str()?).into_iter().map(|(line, cause)| {
            Map::from([
                ("line".into(), Dynamic::from(visible.slice(line, TextKind::Part))),
                ("cause".into(), cause.get_name().into()),
            ])
        });
        Ok(ends.collect())
    }

    pub(super) fn get_prose(&self) -> Result<Text, String> {
        let prose = self.read_prose()?;
        Ok(self.slice_view(prose.view.clone(), 0..prose.length, TextKind::Part))
    }

    /// Cached for a whole file, because each rule of a lint reads it.
    fn read_prose(&self) -> Result<Arc<Prose>, String> {
        let cache = matches!(self.kind, TextKind::Whole).then_some(&self.file.prose);
        if let Some(prose) = cache.and_then(|cache| cache.get()) {
            return Ok(prose.clone());
        }
        let visible = self.strip_hidden_text()?;
        let text = visible.as_str()?;
        let blocks = parse_blocks(text);
        let inline = Inline::new(text, &blocks);
        let flow = Flow::new(text, blocks);
        let Flow { mapped, lines } = flow.strip_markup(&inline);
        let plain = visible.apply_mapping(Some(flow.mapped)).apply_mapping(Some(mapped));
        let paragraphs =
            lines.into_iter().filter(|(block, _)| block.is_paragraph()).map(|(_, line)| line);
        let prose = Arc::new(Prose {
            length: plain.range.end,
            view: plain.view,
            paragraphs: paragraphs.collect(),
        });
        Ok(cache.map_or(&prose, |cache| cache.get_or_init(|| prose.clone())).clone())
    }

    fn split_sentences(&self) -> Result<Vec<Text>, String> {
        let prose = self.read_prose()?;
        let mut found = Vec::new();
        for range in &prose.paragraphs {
            let paragraph = self.slice_view(prose.view.clone(), range.clone(), TextKind::Part);
            let ranges = split_sentences(paragraph.as_str()?);
            found.extend(ranges.into_iter().map(|range| paragraph.slice(range, TextKind::Part)));
        }
        Ok(found)
    }

    fn list_words(&self) -> Result<Vec<String>, String> {
        let prose = self.get_prose()?;
        let text = prose.as_str()?;
        Ok(take_within_budget(split_words(text)).map(|word| normalize_word(&text[word])).collect())
    }

    fn list_stems(&self) -> Result<Vec<String>, String> {
        let (stemmer, words) = (Stemmer::create(Algorithm::English), self.list_words()?);
        Ok(words
            .iter()
            .flat_map(|word| word.split(['-', '‐', '‑']))
            .map(|word| stemmer.stem(word).into())
            .collect())
    }

    fn count_frequencies(&self) -> Result<Map, String> {
        let prose = self.get_prose()?;
        let text = prose.as_str()?;
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        for word in split_words(text) {
            *counts.entry(normalize_word(&text[word])).or_default() += 1;
        }
        Ok(counts.into_iter().map(|(word, count)| (word.into(), to_int(count).into())).collect())
    }
}
