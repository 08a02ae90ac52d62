//! A script's tokens, grouped into top-level items.
//!
//! Rhai's syntax tree has no stable serialized form, so stored hashes are computed from tokens.

use std::collections::HashSet;
use std::sync::mpsc;

use rhai::Token;

use crate::script::sandbox;

/// A function, a constant, or another top-level statement.
#[derive(Debug, Default)]
pub(crate) struct Item {
    pub name: Option<String>,
    pub tokens: Vec<Token>,
}

/// Returns the tokens of `code` without comments, up to the first syntax error.
pub(crate) fn tokenize(code: &str) -> Vec<Token> {
    let (sender, receiver) = mpsc::channel();
    let mut parser = sandbox::create_parser();
    // Only the parser knows where an interpolated string resumes, so it drives the tokenizer.
    #[expect(deprecated, reason = "Rhai uses the attribute to mark an unstable API")]
    parser.on_parse_token(move |token, _, _| {
        sender.send(token.clone()).ok();
        token
    });
    // Rule validation reports syntax errors before any hash is used.
    parser.compile(code).ok();
    receiver.try_iter().filter(|token| !matches!(token, Token::Comment(_) | Token::EOF)).collect()
}

pub(crate) fn split_items(tokens: Vec<Token>) -> Vec<Item> {
    let (mut items, mut item, mut depth) = (Vec::new(), Item::default(), 0_usize);
    let mut is_function = false;
    for token in tokens {
        if depth == 0 && matches!(token, Token::Fn | Token::Private) && !is_function {
            items.extend((!item.tokens.is_empty()).then(|| std::mem::take(&mut item)));
            is_function = true;
        }
        match (&token, item.tokens.last()) {
            (Token::LeftBrace | Token::MapStart, _) => depth += 1,
            (Token::RightBrace, _) => depth = depth.saturating_sub(1),
            (Token::Identifier(name), Some(Token::Fn | Token::Const)) if depth == 0 => {
                item.name = Some(name.to_string());
            }
            _ => {}
        }
        let terminator = if is_function { Token::RightBrace } else { Token::SemiColon };
        let is_last = depth == 0 && token == terminator;
        item.tokens.push(token);
        if is_last {
            items.push(std::mem::take(&mut item));
            is_function = false;
        }
    }
    items.extend((!item.tokens.is_empty()).then_some(item));
    items
}

/// Returns the names of the variables and parameters that `tokens` declare.
pub(crate) fn list_variables(tokens: &[Token]) -> HashSet<&str> {
    let mut names = HashSet::new();
    for start in 0..tokens.len() {
        let declared = match &tokens[start..] {
            [Token::Fn, _, Token::LeftParen, rest @ ..]
            | [Token::For, Token::LeftParen, rest @ ..]
            | [Token::Let | Token::For | Token::Pipe, rest @ ..] => rest,
            _ => continue,
        };
        let is_in_list = |token: &&Token| matches!(token, Token::Identifier(_) | Token::Comma);
        let (list, rest) = declared.split_at(declared.iter().take_while(is_in_list).count());
        // A `|` also closes a parameter list, and then the closure's body follows it.
        if tokens[start] != Token::Pipe || rest.first() == Some(&Token::Pipe) {
            names.extend(list.iter().filter_map(get_identifier));
        }
    }
    names
}

pub(crate) fn get_identifier(token: &Token) -> Option<&str> {
    match token {
        Token::Identifier(name) => Some(name),
        _ => None,
    }
}
