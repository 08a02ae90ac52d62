//! A book's language, and the conventions that depend on it.

use super::ExportError;
use crate::text::tokens::{is_unspaced, split_words};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Script {
    SimplifiedChinese,
    TraditionalChinese,
    Japanese,
    Korean,
    Other,
}

pub(super) struct Language {
    /// A well-formed BCP 47 tag, so it needs no XML escaping.
    pub tag: String,
    pub script: Script,
    pub uses_letter_paper: bool,
}

impl Language {
    pub(super) fn parse(value: &str) -> Result<Language, ExportError> {
        let tag = value.replace('_', "-");
        let grammar = regex::regex!(
            r"(?xi-u) ^ [a-z]{2,3} (-[a-z]{3})? (-[a-z]{4})? (-([a-z]{2}|\d{3}))?
            (-([a-z\d]{5,8}|\d[a-z\d]{3}))* (-[a-wyz\d](-[a-z\d]{2,8})+)* (-x(-[a-z\d]{1,8})+)? $"
        );
        if !grammar.is_match(&tag) {
            return Err(ExportError::InvalidLanguage(value.to_owned()));
        }
        let lowercase_tag = tag.to_ascii_lowercase();
        let subtags = Vec::from_iter(lowercase_tag.split('-'));
        let script = match subtags[..] {
            ["zh", "tw" | "hk" | "mo" | "hant", ..] => Script::TraditionalChinese,
            ["zh", ..] => Script::SimplifiedChinese,
            ["ja", ..] => Script::Japanese,
            ["ko", ..] => Script::Korean,
            _ => Script::Other,
        };
        let uses_letter_paper = subtags == ["en"]
            || subtags[1..].iter().any(|subtag| matches!(*subtag, "us" | "ca" | "mx" | "ph"));
        Ok(Language { tag, script, uses_letter_paper })
    }

    pub(super) fn is_east_asian(&self) -> bool {
        self.script != Script::Other
    }

    pub(super) fn get_contents_title(&self) -> &'static str {
        match self.script {
            Script::SimplifiedChinese => "目录",
            Script::TraditionalChinese => "目錄",
            Script::Japanese => "目次",
            Script::Korean => "목차",
            Script::Other => "Contents",
        }
    }

    pub(super) fn get_default_title(&self) -> &'static str {
        match self.script {
            Script::SimplifiedChinese => "无题",
            Script::TraditionalChinese | Script::Japanese => "無題",
            Script::Korean => "무제",
            Script::Other => "Untitled",
        }
    }

    pub(super) fn format_byline(&self, author: &str) -> String {
        match self.script {
            Script::Korean => format!("{author} 지음"),
            Script::Other => format!("by {author}"),
            _ => format!("{author}　著"),
        }
    }

    pub(super) fn format_word_count(&self, rounded_count: usize) -> String {
        let count = indicatif::HumanCount(rounded_count as u64);
        match self.script {
            Script::SimplifiedChinese => format!("约 {count} 字"),
            Script::TraditionalChinese | Script::Japanese => format!("約 {count} 字"),
            Script::Korean => format!("약 {count}자"),
            Script::Other => format!("about {count} words"),
        }
    }
}

pub(super) fn guess_language_tag(text: &str) -> &'static str {
    let han_count = text.chars().filter(|&c| is_unspaced(c)).count();
    if han_count > 0 && han_count * 2 > split_words(text).count() { "zh-CN" } else { "en" }
}
