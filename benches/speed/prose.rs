//! Seeded text that looks enough like prose.

use xxhash_rust::xxh3::xxh3_64;

const WORDS: &str = "the of and to in a was that with for on as at from but river harbour window ledger \
    morning keeper letter garden quiet slowly carried opened noticed between against although \
    weather market bridge lantern question answer beneath ordinary neighbour remembered it's well-known";

pub struct ProseGenerator {
    state: u64,
    words: Vec<&'static str>,
}

impl ProseGenerator {
    pub fn new(seed: u64) -> Self {
        Self { state: seed, words: WORDS.split(' ').collect() }
    }

    pub fn next_below(&mut self, limit: usize) -> usize {
        self.state = xxh3_64(&self.state.to_le_bytes());
        self.state as usize % limit
    }

    pub fn generate_sentence(&mut self) -> String {
        let count = 6 + self.next_below(12);
        let selectors: Vec<_> = (0..count).map(|_| self.next_below(self.words.len())).collect();
        let words: Vec<_> = selectors.into_iter().map(|selector| self.words[selector]).collect();
        format!("The {}.", words.join(" "))
    }

    /// Paragraphs with some emphasis, of at least `bytes` in all.
    pub fn generate_english(&mut self, bytes: usize) -> String {
        self.generate_paragraphs(bytes, |prose| match prose.next_below(12) {
            0 => format!("*{}* ", prose.generate_sentence()),
            _ => prose.generate_sentence() + " ",
        })
    }

    pub fn generate_chinese(&mut self, bytes: usize) -> String {
        self.generate_paragraphs(bytes, |prose| {
            let count = 8 + prose.next_below(20);
            let han = |_| char::from_u32(0x4e00 + prose.next_below(3000) as u32).unwrap();
            (0..count).map(han).chain(['。']).collect()
        })
    }

    fn generate_paragraphs(
        &mut self,
        bytes: usize,
        sentence: impl Fn(&mut Self) -> String,
    ) -> String {
        let mut text = String::new();
        while text.len() < bytes {
            let paragraph: String = (0..2 + self.next_below(4)).map(|_| sentence(self)).collect();
            text.extend([paragraph.trim_end(), "\n\n"]);
        }
        text
    }
}
