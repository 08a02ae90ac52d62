//! Splits a shell line into simple commands. It expands nothing, and accepts any text.

use std::iter::Peekable;
use std::str::Chars;

use super::Dialect;

/// Deeper nesting is read as plain text, so no line can exhaust the stack.
pub(crate) const MAX_DEPTH: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct SimpleCommand {
    pub words: Vec<String>,
    /// The files that its output is sent to.
    pub outputs: Vec<String>,
    /// Its here-documents and here-strings.
    pub input: String,
    /// `input` without the substitutions that the enclosing shell runs, as an inner shell reads it.
    pub script: String,
}

#[derive(Debug)]
pub(crate) enum Item {
    Command(SimpleCommand),
    /// `(…)`, `$(…)` or backticks, where `cd` does not outlast the brackets.
    Subshell(Vec<Item>),
}

/// What the next word is.
#[derive(Clone, Copy, Default)]
enum WordKind {
    #[default]
    Argument,
    Output,
    Ignored,
    HereString,
    HereDocument,
}

struct HereDocument {
    /// The position of its command among the items.
    command: Option<usize>,
    end: String,
    expands: bool,
}

/// The commands read so far, at one level of nesting.
#[derive(Default)]
struct CommandList {
    items: Vec<Item>,
    command: SimpleCommand,
    word: Option<String>,
    quoted: bool,
    word_kind: WordKind,
    pending: Vec<HereDocument>,
}

impl CommandList {
    fn get_word(&mut self) -> &mut String {
        self.word.get_or_insert_default()
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        let expands = !std::mem::take(&mut self.quoted);
        match std::mem::take(&mut self.word_kind) {
            WordKind::Argument => self.command.words.push(word),
            WordKind::Output => self.command.outputs.push(word),
            WordKind::Ignored => {}
            WordKind::HereString => {
                (self.command.input, self.command.script) = (word.clone(), word)
            }
            WordKind::HereDocument => {
                self.pending.push(HereDocument { command: None, end: word, expands })
            }
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.word_kind = WordKind::Argument;
        for document in
            self.pending.iter_mut().rev().take_while(|document| document.command.is_none())
        {
            document.command = Some(self.items.len());
        }
        self.items.push(Item::Command(std::mem::take(&mut self.command)));
    }
}

struct Lexer<'a> {
    chars: Peekable<Chars<'a>>,
    escape: char,
    depth: usize,
}

pub(crate) fn split_commands(line: &str, dialect: Dialect) -> Vec<Item> {
    let escape = if dialect == Dialect::Posix { '\\' } else { '`' };
    Lexer { chars: line.chars().peekable(), escape, depth: 0 }.parse_list(None)
}

impl Lexer<'_> {
    fn consume(&mut self, expected: char) -> bool {
        self.chars.next_if_eq(&expected).is_some()
    }

    fn parse_list(&mut self, close: Option<char>) -> Vec<Item> {
        let mut list = CommandList::default();
        while let Some(c) = self.chars.next().filter(|c| Some(*c) != close) {
            match c {
                _ if c == self.escape => {
                    self.consume('\r');
                    if let Some(escaped) = self.chars.next().filter(|c| *c != '\n') {
                        list.get_word().push(escaped);
                        list.quoted = true;
                    }
                }
                '\'' => {
                    list.get_word().extend(self.chars.by_ref().take_while(|c| *c != '\''));
                    list.quoted = true;
                }
                '"' => {
                    self.parse_expanding_text(&mut list, Some('"'));
                    list.quoted = true;
                }
                '`' => self.parse_subshell(&mut list, '`'),
                '(' => self.parse_subshell(&mut list, ')'),
                '#' if list.word.is_none() => while self.chars.next_if(|c| *c != '\n').is_some() {},
                '<' | '>' => self.parse_redirection(&mut list, c),
                '&' if self.chars.peek() == Some(&'>') => list.end_word(),
                ';' | '&' | '|' | ')' => list.end_command(),
                '\n' => {
                    list.end_command();
                    self.parse_here_documents(&mut list);
                }
                ' ' | '\t' | '\r' => list.end_word(),
                _ => list.get_word().push(c),
            }
        }
        list.end_command();
        list.items
    }

    fn parse_subshell(&mut self, list: &mut CommandList, close: char) {
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            list.items.push(Item::Subshell(self.parse_list(Some(close))));
            self.depth -= 1;
        }
    }

    /// Text in which only substitutions run.
    fn parse_expanding_text(&mut self, list: &mut CommandList, close: Option<char>) {
        list.get_word();
        while let Some(c) = self.chars.next().filter(|c| Some(*c) != close) {
            match c {
                _ if c == self.escape => {
                    let is_special = |c: &char| Some(*c) == close || "$`\\".contains(*c);
                    list.get_word().push(self.chars.next_if(is_special).unwrap_or(c));
                }
                '`' => self.parse_subshell(list, '`'),
                '$' if self.consume('(') => {
                    list.get_word().push(c);
                    self.parse_subshell(list, ')');
                }
                _ => list.get_word().push(c),
            }
        }
    }

    fn parse_redirection(&mut self, list: &mut CommandList, first: char) {
        // In `2>`, the number is no argument.
        list.word.take_if(|word| !list.quoted && word.parse::<u8>().is_ok());
        list.end_word();
        list.word_kind = match first {
            '<' if !self.consume('<') => WordKind::Ignored,
            '<' if self.consume('<') => WordKind::HereString,
            '<' => WordKind::HereDocument,
            _ if self.consume('&') => WordKind::Ignored,
            _ => WordKind::Output,
        };
        self.chars.next_if(|c| matches!((first, c), ('>', '>' | '|') | ('<', '-' | '&')));
    }

    fn parse_here_documents(&mut self, list: &mut CommandList) {
        for document in std::mem::take(&mut list.pending) {
            let mut body = String::new();
            while self.chars.peek().is_some() {
                let line: String = self.chars.by_ref().take_while(|c| *c != '\n').collect();
                if line.trim() == document.end {
                    break;
                }
                body.extend([&line, "\n"]);
            }
            let mut inner = CommandList::default();
            if document.expands {
                Lexer { chars: body.chars().peekable(), escape: self.escape, depth: self.depth }
                    .parse_expanding_text(&mut inner, None);
                list.items.extend(inner.items);
            }
            if let Some(Item::Command(command)) =
                document.command.and_then(|index| list.items.get_mut(index))
            {
                command.input.push_str(&body);
                command.script.push_str(inner.word.as_ref().unwrap_or(&body));
            }
        }
    }
}
