//! A book in EPUB 3, with one content document for each chapter.
//!
//! The `rbook` crate does not fit: it inserts the current time unless it is given a publication
//! date, and it holds every chapter in memory.

mod content;
mod nested_list;
mod package;

use std::io::{self, Write};

use quick_xml::escape::partial_escape;

use super::ExportError;
use super::archive::Archive;
use super::book::{Book, BookOptions};
use content::{ContentWriter, format_chapter_id, write_xhtml};
use nested_list::NestedList;

const TITLE_PAGE_ID: &str = "title";
const NAVIGATION_ID: &str = "nav";

pub(crate) fn export_epub(markdown: &str, options: BookOptions) -> Result<Vec<u8>, ExportError> {
    let book = Book::new(markdown, &options)?;
    let first_chapter_title = book.chapters.first().map(|chapter| chapter.title.as_str());
    let title =
        book.title.as_deref().or(first_chapter_title).unwrap_or(book.language.get_default_title());
    let mut writer = EpubWriter { book: &book, title, archive: Archive::new(), spine: Vec::new() };
    writer.archive.add_uncompressed("mimetype", "application/epub+zip")?;
    writer.archive.add_xml("META-INF/container.xml", package::CONTAINER)?;
    writer.archive.add_uncompressed("EPUB/style.css", include_str!("style.css"))?;
    writer.write_title_page()?;
    writer.spine.extend(book.has_contents().then(|| NAVIGATION_ID.to_owned()));
    let chapter_links = writer.write_chapters()?;
    writer.write_navigation(&chapter_links)?;
    let EpubWriter { mut archive, spine, .. } = writer;
    archive.stream_xml("EPUB/package.opf", |output| {
        package::write_package(output, &book, title, &spine)
    })?;
    Ok(archive.finish()?)
}

struct EpubWriter<'a> {
    book: &'a Book<'a>,
    /// EPUB requires a title, so this is set even if the book has none.
    title: &'a str,
    archive: Archive,
    /// The ids of the documents in reading order. An id is also a file stem.
    spine: Vec<String>,
}

impl EpubWriter<'_> {
    fn write_document(
        &mut self,
        id: &str,
        title: &str,
        write_body: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        self.archive.stream_xml(&format!("EPUB/{id}.xhtml"), |output| {
            write_xhtml(output, &self.book.language, title, write_body)
        })
    }

    fn write_title_page(&mut self) -> io::Result<()> {
        let Book { title: Some(title), author, .. } = self.book else { return Ok(()) };
        self.spine.push(TITLE_PAGE_ID.to_owned());
        self.write_document(TITLE_PAGE_ID, title, |output| {
            writeln!(output, r#"<h1 class="title">{}</h1>"#, partial_escape(title))?;
            author.iter().try_for_each(|author| {
                writeln!(output, r#"<p class="author">{}</p>"#, partial_escape(author))
            })
        })
    }

    /// Returns the link to each of the book's chapters.
    fn write_chapters(&mut self) -> io::Result<Vec<String>> {
        let book = self.book;
        let mut elements = book.iterate_elements().peekable();
        let mut links = Vec::new();
        for number in 1.. {
            let first = elements.next();
            // The spine may not be empty, so an empty book gets one empty document.
            if first.is_none() && !self.spine.is_empty() {
                break;
            }
            let id = format!("text-{number:03}");
            let chapter_index = first.as_ref().and_then(|first| first.chapter_index);
            let title = chapter_index.map_or(self.title, |index| &book.chapters[index].title);
            let rest = std::iter::from_fn(|| elements.next_if(|next| !next.starts_page));
            self.write_document(&id, title, |output| {
                let mut content = ContentWriter::new(output);
                for placed in first.into_iter().chain(rest) {
                    let fragment = placed.chapter_index.map(format_chapter_id);
                    links.extend(fragment.map(|fragment| format!("{id}.xhtml#{fragment}")));
                    content.write_element(&placed)?;
                }
                content.close_list()
            })?;
            self.spine.push(id);
        }
        Ok(links)
    }

    fn write_navigation(&mut self, chapter_links: &[String]) -> io::Result<()> {
        let book = self.book;
        let heading = book.language.get_contents_title();
        let chapters = book.chapters.iter().zip(chapter_links);
        let entries = chapters.map(|(chapter, link)| (chapter.level, chapter.title.as_str(), link));
        // The list may not be empty.
        let start_link = format!("{}.xhtml", self.spine[0]);
        let start_entry = book.chapters.is_empty().then_some((1, self.title, &start_link));
        self.write_document(NAVIGATION_ID, heading, |output| {
            writeln!(output, r#"<nav epub:type="toc" role="doc-toc"><h2>{heading}</h2>"#)?;
            let mut list = NestedList::new("ol");
            for (level, title, link) in entries.chain(start_entry) {
                list.start_item(output, level, "")?;
                write!(output, r#"<a href="{link}">{}</a>"#, partial_escape(title))?;
            }
            list.close(output)?;
            writeln!(output, "</nav>")
        })
    }
}
