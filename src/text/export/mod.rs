//! Writes Markdown as a book. Both formats read one `Book`, and their output is deterministic.

mod archive;
mod book;
mod docx;
mod elements;
mod epub;
mod language;
mod quotes;
mod rich_text;
#[cfg(test)]
mod tests;

pub(crate) use docx::export_docx;
pub(crate) use epub::export_epub;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ExportError {
    #[error("`language` is `{0}`, expected a language tag such as `en`, `en-GB` or `zh-TW`")]
    InvalidLanguage(String),
    #[error("cannot write the archive: {0}")]
    Archive(#[from] std::io::Error),
}
