//! The generated text: title page, table of contents, and header or footer.

use std::io::{self, Write};

use super::Document;
use super::body::{PAGE_BREAK_BEFORE, format_bookmark_name, write_paragraph, write_plain_run};
use crate::text::export::book::Book;
use crate::text::tokens::is_single_char_word;

const FIELD_END: &str = r#"<w:r><w:fldChar w:fldCharType="end"/></w:r>"#;
const NAME_SUFFIXES: &[&str] = &["jr", "sr", "ii", "iii", "iv", "phd", "md"];
const SURNAME_PARTICLES: &[&str] =
    &["da", "de", "del", "den", "der", "di", "du", "la", "le", "st.", "van", "von"];

pub(super) fn write_front_pages(output: &mut dyn Write, document: &Document) -> io::Result<()> {
    let book = &document.book;
    if !document.has_title_page() {
        return Ok(());
    }
    if document.is_manuscript() {
        write_contact_lines(output, document)?;
    }
    if let Some(title) = &book.title {
        write_line(output, "Title", "", title)?;
        match &book.author {
            Some(author) if document.is_manuscript() => {
                write_line(output, "Author", "", &book.language.format_byline(author))?;
            }
            Some(author) => write_line(output, "Author", "", author)?,
            None => {}
        }
    }
    if book.has_contents() && !document.is_manuscript() {
        write_contents(output, book)?;
    }
    Ok(())
}

fn write_line(
    output: &mut dyn Write,
    style_id: &str,
    properties: &str,
    text: &str,
) -> io::Result<()> {
    write_paragraph(output, style_id, properties, |output| write_plain_run(output, text))
}

/// Writes the author and the contact lines, with the word count at the right of the first line.
fn write_contact_lines(output: &mut dyn Write, document: &Document) -> io::Result<()> {
    let Document { book, contact_lines, .. } = document;
    let author = book.author.as_ref().filter(|author| !contact_lines.contains(author));
    let mut lines = author.into_iter().chain(contact_lines).map(String::as_str);
    let word_count = book.language.format_word_count(round_word_count(book.count_words()));
    write_line(output, "Contact", "", &format!("{}\t{word_count}", lines.next().unwrap_or("")))?;
    lines.try_for_each(|line| write_line(output, "Contact", "", line))
}

fn round_word_count(count: usize) -> usize {
    let step = match count {
        ..100 => 1,
        100..20_000 => 100,
        _ => 1000,
    };
    (count + step / 2) / step * step
}

/// Writes a link and a `PAGEREF` field for each chapter. Page numbers depend on the fonts, so the
/// application fills them in. LibreOffice does so on loading, but not inside a `TOC` field.
fn write_contents(output: &mut dyn Write, book: &Book) -> io::Result<()> {
    write!(
        output,
        "<w:sdt><w:sdtPr><w:docPartObj><w:docPartGallery w:val=\"Table of Contents\"/>\
         <w:docPartUnique/></w:docPartObj></w:sdtPr><w:sdtContent>"
    )?;
    write_line(output, "TOCHeading", PAGE_BREAK_BEFORE, book.language.get_contents_title())?;
    for (index, chapter) in book.chapters.iter().enumerate() {
        write_paragraph(output, &format!("TOC{}", chapter.level), "", |output| {
            let bookmark = format_bookmark_name(index);
            write!(output, r#"<w:hyperlink w:anchor="{bookmark}">"#)?;
            write_plain_run(output, &format!("{}\t", chapter.title))?;
            write_field_start(output, &format!(r"PAGEREF {bookmark} \h"))?;
            write!(output, "{FIELD_END}</w:hyperlink>")
        })?;
    }
    write!(output, "</w:sdtContent></w:sdt>")
}

fn write_field_start(output: &mut dyn Write, instruction: &str) -> io::Result<()> {
    write!(
        output,
        "<w:r><w:fldChar w:fldCharType=\"begin\"/></w:r>\
         <w:r><w:instrText xml:space=\"preserve\"> {instruction} </w:instrText></w:r>\
         <w:r><w:fldChar w:fldCharType=\"separate\"/></w:r>"
    )
}

/// Writes the paragraph of a manuscript's header, or of a reading copy's footer.
pub(super) fn write_page_label(output: &mut dyn Write, document: &Document) -> io::Result<()> {
    let book = &document.book;
    let style_id = if document.is_manuscript() { "Header" } else { "Footer" };
    write_paragraph(output, style_id, "", |output| {
        if document.is_manuscript() {
            let surname = book.author.as_deref().map(extract_surname);
            for part in surname.iter().chain(&book.title) {
                write_plain_run(output, &format!("{part} / "))?;
            }
        }
        write_field_start(output, "PAGE")?;
        write_plain_run(output, "1")?;
        write!(output, "{FIELD_END}")
    })
}

/// An East Asian name is returned whole.
fn extract_surname(author: &str) -> String {
    if author.contains(is_single_char_word) {
        return author.to_owned();
    }
    let name = author.split_once(',').map_or(author, |(name, _)| name);
    let mut words = Vec::from_iter(name.split_whitespace());
    let is_suffix = |word: &str| NAME_SUFFIXES.contains(&&*word.replace('.', "").to_lowercase());
    while words.len() > 1 && words.pop_if(|word| is_suffix(word)).is_some() {}
    let mut start = words.len().saturating_sub(1);
    while start > 1 && SURNAME_PARTICLES.contains(&&*words[start - 1].to_lowercase()) {
        start -= 1;
    }
    words[start..].join(" ")
}

#[cfg(test)]
mod tests {
    use super::{extract_surname, round_word_count};

    #[test]
    fn a_surname_keeps_its_particles_and_drops_its_suffixes() {
        let authors = ["Saki", "Ann van der Berg", "Van Lee Jr.", "Jo Park, PhD", "林 晚"];
        assert_eq!(authors.map(extract_surname), ["Saki", "van der Berg", "Lee", "Park", "林 晚"]);
    }

    #[test]
    fn the_rounding_step_grows_with_the_word_count() {
        assert_eq!([42, 149, 4_350, 81_499].map(round_word_count), [42, 100, 4_400, 81_000]);
    }
}
