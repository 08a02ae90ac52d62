//! The model that both writers read: metadata, chapters and a stream of elements.

use std::borrow::Cow;

use serde::Deserialize;

use super::ExportError;
use super::elements::{Element, Role, iterate_elements};
use super::language::{Language, guess_language_tag};
use super::rich_text::normalize_label;
use crate::text::data::front_matter::find_body_start;
use crate::text::markdown::hidden::strip_comments;
use crate::text::markdown::{Block, Inline, Kind, iterate_blocks};
use crate::text::tokens::split_words;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct BookOptions {
    pub title: Option<String>,
    pub author: Option<String>,
    /// A tag such as `en` or `zh-TW`.
    pub language: Option<String>,
    /// Headings down to this level start a chapter.
    pub chapter_level: Option<usize>,
}

pub(super) struct Book<'a> {
    pub title: Option<String>,
    pub author: Option<String>,
    pub language: Language,
    chapter_level: usize,
    pub chapters: Vec<Chapter>,
    /// The Markdown without front matter and comments.
    pub text: Cow<'a, str>,
    inline: Inline,
    /// Whether the first block is a heading that the title page replaces.
    has_title_heading: bool,
}

/// A heading at `chapter_level` or higher.
pub(super) struct Chapter {
    pub level: usize,
    pub title: String,
}

pub(super) struct PlacedElement {
    pub element: Element,
    /// For a chapter's heading, its index in `Book::chapters`.
    pub chapter_index: Option<usize>,
    pub starts_page: bool,
}

impl<'a> Book<'a> {
    pub(super) fn new(markdown: &'a str, options: &BookOptions) -> Result<Book<'a>, ExportError> {
        let text = extract_body(markdown);
        let [title, author, tag] = [&options.title, &options.author, &options.language]
            .map(|option| option.as_deref().and_then(normalize_label));
        let language =
            Language::parse(tag.as_deref().unwrap_or_else(|| guess_language_tag(&text)))?;

        let is_outline =
            |block: &Block| matches!(block.kind, Kind::Heading { .. } | Kind::LinkDefinition);
        let outline = Vec::from_iter(iterate_blocks(&text).filter(is_outline));
        let inline = Inline::new(&text, &outline);
        let mut chapters: Vec<_> =
            iterate_elements(&text, &inline, outline.into_iter()).filter_map(to_chapter).collect();

        // If other level 1 headings exist, the first one names a part.
        let has_title_heading = title.is_some()
            && chapters.iter().filter(|chapter| chapter.level == 1).count() == 1
            && iterate_elements(&text, &inline, iterate_blocks(&text).take(1))
                .filter_map(to_chapter)
                .any(|first| first.level == 1 && Some(&first.title) == title.as_ref());
        chapters.drain(..usize::from(has_title_heading));
        let chapter_level = options.chapter_level.unwrap_or_else(|| find_chapter_level(&chapters));
        chapters.retain(|chapter| chapter.level <= chapter_level);
        Ok(Book {
            title,
            author,
            language,
            chapter_level,
            chapters,
            text,
            inline,
            has_title_heading,
        })
    }

    /// Whether a page of contents follows the title page.
    pub(super) fn has_contents(&self) -> bool {
        self.title.is_some() && self.chapters.len() > 1
    }

    /// Parses the text again at each call, so that memory does not grow with the block count.
    pub(super) fn iterate_elements(&self) -> impl Iterator<Item = PlacedElement> {
        let blocks = iterate_blocks(&self.text).skip(usize::from(self.has_title_heading));
        let (mut chapter_indices, mut previous_level) = (0.., None);
        iterate_elements(&self.text, &self.inline, blocks).map(move |element| {
            let level = match element.role {
                Role::Heading { level } if level <= self.chapter_level => Some(level),
                _ => None,
            };
            // A chapter shares the page of the part heading just above it.
            let follows_part = previous_level.is_some() && previous_level < level;
            previous_level = level;
            let chapter_index = level.and_then(|_| chapter_indices.next());
            PlacedElement { element, chapter_index, starts_page: level.is_some() && !follows_part }
        })
    }

    pub(super) fn count_words(&self) -> usize {
        let count_element = |PlacedElement { element, .. }| match element.role {
            Role::Table { rows, .. } => {
                rows.iter().flatten().map(|cell| split_words(&cell.to_plain()).count()).sum()
            }
            _ => split_words(&element.text.to_plain()).count(),
        };
        self.iterate_elements().map(count_element).sum()
    }
}

fn extract_body(markdown: &str) -> Cow<'_, str> {
    // A string that a script built has not been through `decode`.
    if markdown.contains('\r') {
        return extract_body(&markdown.replace("\r\n", "\n").replace('\r', "\n"))
            .into_owned()
            .into();
    }
    let body = &markdown[find_body_start(markdown)..];
    strip_comments(body).map_or(body.into(), |mapped| mapped.into_text().into())
}

fn to_chapter(element: Element) -> Option<Chapter> {
    let Role::Heading { level } = element.role else { return None };
    Some(Chapter { level, title: element.text.to_plain() })
}

/// Returns the highest heading level that occurs at least twice.
fn find_chapter_level(headings: &[Chapter]) -> usize {
    let recurs =
        |&level: &usize| headings.iter().filter(|heading| heading.level == level).count() > 1;
    (1..=6).find(recurs).unwrap_or(1)
}
