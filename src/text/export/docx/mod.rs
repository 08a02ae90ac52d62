//! A book in WordprocessingML. The schema fixes the order of each element's children.

mod body;
mod front_pages;
mod layout;
mod package;
mod styles;

use serde::Deserialize;

use super::ExportError;
use super::book::{Book, BookOptions};
use super::rich_text::normalize_label;
use layout::{Format, Layout};

const NAMESPACES: &str = concat!(
    r#"xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" "#,
    r#"xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships""#
);

/// Repeats the fields of `BookOptions`, because with `flatten` an error would not list them.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DocxOptions {
    title: Option<String>,
    author: Option<String>,
    language: Option<String>,
    chapter_level: Option<usize>,
    format: Option<Format>,
    contact: Option<Contact>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "`contact` must be a string or a list of strings")]
enum Contact {
    Text(String),
    Lines(Vec<String>),
}

struct Document<'a> {
    book: Book<'a>,
    layout: Layout,
    contact_lines: Vec<String>,
}

impl Document<'_> {
    fn is_manuscript(&self) -> bool {
        self.layout.format == Format::Manuscript
    }

    fn has_title_page(&self) -> bool {
        let has_sender = self.book.author.is_some() || !self.contact_lines.is_empty();
        self.book.title.is_some() || (self.is_manuscript() && has_sender)
    }
}

pub(crate) fn export_docx(markdown: &str, options: DocxOptions) -> Result<Vec<u8>, ExportError> {
    let DocxOptions { title, author, language, chapter_level, format, contact } = options;
    let book = Book::new(markdown, &BookOptions { title, author, language, chapter_level })?;
    let layout = Layout::new(format.unwrap_or(Format::Reading), &book.language);
    let contact_text = match contact {
        None => String::new(),
        Some(Contact::Text(text)) => text,
        Some(Contact::Lines(lines)) => lines.join("\n"),
    };
    let contact_lines = contact_text.lines().filter_map(normalize_label).collect();
    Ok(package::write_package(&Document { book, layout, contact_lines })?)
}
