//! Reads files that are not UTF-8 text: DOCX, EPUB and text in a named encoding.
//!
//! Each error is a predicate, to follow the file's path in a message.

mod archive;
mod docx;
mod encoding;
mod epub;
mod html;
mod inline;
#[cfg(test)]
mod tests;
mod writer;
mod xml;

pub(crate) use docx::convert_docx;
pub(crate) use encoding::decode_as;
pub(crate) use epub::convert_epub;
pub(crate) use inline::escape_markdown;
