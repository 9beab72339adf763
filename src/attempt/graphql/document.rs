//! Finds the login in a GraphQL document, and the value of its account argument.

use super::lexer::Token::{self, Mark, Text, Word};
use crate::attempt::{
    Refusal,
    field::{Given, Key},
};

pub(super) struct Call<'t, 'a> {
    /// The tokens after the opening parenthesis.
    pub arguments: &'t [Token<'a>],
    /// The call is sure to run, and nothing else can appear in its place in the reply.
    pub provable: bool,
}

pub(super) fn only_call<'t, 'a>(
    tokens: &'t [Token<'a>],
    field: &str,
) -> Result<Option<Call<'t, 'a>>, Refusal> {
    let (mut braces, mut parentheses, mut operations) = (0_usize, 0_usize, 0_usize);
    let (mut starts_definition, mut in_fragment, mut disguised) = (true, false, false);
    let mut call = None;
    for (at, &token) in tokens.iter().enumerate() {
        if std::mem::take(&mut starts_definition) {
            in_fragment = token == Word("fragment");
            operations += usize::from(!in_fragment);
        }
        match token {
            Mark('(') => parentheses += 1,
            Mark(')') => parentheses = parentheses.checked_sub(1).ok_or(Refusal::MalformedBody)?,
            _ if parentheses > 0 => {}
            Mark('{') => braces += 1,
            Mark('}') => {
                braces = braces.checked_sub(1).ok_or(Refusal::MalformedBody)?;
                starts_definition = braces == 0;
            }
            // An alias can dress any field as the token, and a directive can skip the login.
            Mark(':' | '@') => disguised = true,
            Word(word) if braces > 0 && word.eq_ignore_ascii_case(field) => {
                if let [Mark('('), arguments @ ..] = &tokens[at + 1..] {
                    let provable = word == field && braces == 1 && !in_fragment;
                    if call
                        .replace(Call {
                            arguments,
                            provable,
                        })
                        .is_some()
                    {
                        return Err(Refusal::ManyLogins);
                    }
                }
            }
            _ => {}
        }
    }
    if braces > 0 || parentheses > 0 {
        return Err(Refusal::MalformedBody);
    }
    Ok(call.map(|call| Call {
        provable: call.provable && operations == 1 && !disguised,
        ..call
    }))
}

pub(super) enum Argument<'a> {
    Literal(&'a str),
    /// The variable's name, and how many steps of the path led to it.
    Variable(&'a str, usize),
}

/// Follows `path` through the arguments and any input objects written in place.
pub(super) fn argument<'a>(
    mut entries: &[Token<'a>],
    path: &[Key],
) -> Result<Argument<'a>, Refusal> {
    for (index, step) in path.iter().enumerate() {
        let is_last = index + 1 == path.len();
        match value_of(entries, step)? {
            [Mark('$'), Word(name), ..] => return Ok(Argument::Variable(name, index + 1)),
            [Text(text), ..] if is_last && text.contains('\\') => {
                return Err(Refusal::AmbiguousName);
            }
            [Text(text), ..] if is_last => return Ok(Argument::Literal(text)),
            [Mark('{'), inner @ ..] => entries = inner,
            _ => break,
        }
    }
    Err(Refusal::NotText)
}

/// The tokens after `key:`, among the entries up to the next unmatched closing mark.
fn value_of<'t, 'a>(entries: &'t [Token<'a>], key: &Key) -> Result<&'t [Token<'a>], Refusal> {
    let mut depth = 0_usize;
    let mut found = None;
    for at in 0..entries.len() {
        match &entries[at..] {
            [Mark('{' | '[' | '('), ..] => depth += 1,
            [Mark('}' | ']' | ')'), ..] if depth == 0 => break,
            [Mark('}' | ']' | ')'), ..] => depth -= 1,
            [Word(name), Mark(':'), value @ ..] if depth == 0 => {
                // Some lexers read `a: 1email: …` as two arguments.
                let is_glued = name.starts_with(|first: char| first.is_ascii_digit());
                if is_glued || (key.is(&Given::new(name))? && found.replace(value).is_some()) {
                    return Err(Refusal::AmbiguousField);
                }
            }
            _ => {}
        }
    }
    found.ok_or(Refusal::NoName)
}
