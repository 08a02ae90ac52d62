//! What may be formal, tracked apart from the engine. Every text in a history is unique.

use std::collections::HashSet;

use crate::support::{TestProject, list_files};

#[derive(Default)]
pub struct Model {
    /// The texts that went through every step honestly, or that a person put in place of one.
    approved: HashSet<String>,
    text_count: usize,
}

impl Model {
    /// Returns a new line that is long enough for every rule that a history uses.
    pub fn create_text(&mut self) -> String {
        self.text_count += 1;
        format!("Text {} of the bees that dance to show the way.\n", self.text_count)
    }

    pub fn approve(&mut self, text: &str) {
        self.approved.insert(text.into());
    }

    pub fn is_approved(&self, text: &str) -> bool {
        self.approved.contains(text)
    }

    /// Returns what is formal and must not be.
    pub fn find_violation(&self, project: &TestProject) -> Option<String> {
        let pages = project.path("site").exists().then(|| list_files(&project.path("site")));
        let mut pages =
            pages.into_iter().flatten().map(|name| project.read(&format!("site/{name}")));
        let book = std::fs::read_to_string(project.path("book.md")).unwrap_or_default();
        let mut seen = HashSet::new();
        let line =
            book.split_inclusive('\n').find(|line| !self.is_approved(line) || !seen.insert(*line));
        let line = line.map(|line| format!("the book has {line:?} unapproved or twice"));
        line.or_else(|| {
            pages.find(|page| !self.is_approved(page)).map(|page| format!("a page has {page:?}"))
        })
    }
}
