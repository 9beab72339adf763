//! Splits a GraphQL document into tokens, refusing what lexers disagree on.

use crate::attempt::Refusal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A name, a keyword or part of a number.
    Word(&'a str),
    /// A string's content, escapes undecoded.
    Text(&'a str),
    Mark(char),
}

pub(super) fn is_word_character(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

pub(super) fn tokens(document: &str) -> Result<Vec<Token<'_>>, Refusal> {
    let mut tokens = Vec::new();
    let mut rest = document;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            ' ' | '\t' | '\r' | '\n' | ',' | '\u{feff}' => first.len_utf8(),
            '#' => comment_length(rest).ok_or(Refusal::MalformedBody)?,
            '"' => {
                let length = string_length(rest).ok_or(Refusal::MalformedBody)?;
                tokens.push(Token::Text(&rest[1..length - 1]));
                length
            }
            '!' | '$' | '(' | ')' | '.' | ':' | '=' | '@' | '[' | ']' | '{' | '}' | '-' | '+' => {
                tokens.push(Token::Mark(first));
                1
            }
            _ if is_word_character(first) => {
                let length = rest
                    .find(|letter| !is_word_character(letter))
                    .unwrap_or(rest.len());
                tokens.push(Token::Word(&rest[..length]));
                length
            }
            _ => return Err(Refusal::MalformedBody),
        };
        rest = &rest[length..];
    }
    Ok(tokens)
}

fn may_end_a_line(letter: char) -> bool {
    (letter.is_control() && letter != '\t') || matches!(letter, '\u{2028}' | '\u{2029}')
}

/// Only LF and CRLF end a comment for every lexer.
fn comment_length(text: &str) -> Option<usize> {
    let line = text.split_once('\n').map_or(text, |(line, _)| line);
    let comment = line.strip_suffix('\r').unwrap_or(line);
    (!comment.contains(may_end_a_line)).then_some(line.len())
}

fn string_length(text: &str) -> Option<usize> {
    // Lexers older than block strings read one as three strings.
    if text.starts_with(r#"""""#) {
        return None;
    }
    let mut escaped = false;
    for (at, letter) in text.char_indices().skip(1) {
        match letter {
            '"' if !escaped => return Some(at + 1),
            _ if may_end_a_line(letter) => return None,
            _ => escaped = letter == '\\' && !escaped,
        }
    }
    None
}
