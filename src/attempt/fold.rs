//! Maps all the spellings that an application or its database may take for one name to one string.

use std::borrow::Cow;

use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{DefaultIgnorableCodePoint, GeneralCategory},
};
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use super::Refusal;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fold {
    /// Case, width, accents, spaces and invisible characters.
    #[default]
    Standard,
    /// Also drops what `sanitize_user` drops: tags, entities and percent escapes.
    Wordpress,
}

impl Fold {
    pub(super) fn apply(self, name: &str) -> Result<String, Refusal> {
        match self {
            Self::Standard => Ok(wide(name)),
            Self::Wordpress => Ok(wide(&without_markup(name)?)),
        }
    }
}

pub(super) fn ascii_lowercase(text: &str) -> Cow<'_, str> {
    if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        Cow::Owned(text.to_ascii_lowercase())
    } else {
        Cow::Borrowed(text)
    }
}

pub(super) fn wide(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return text.to_ascii_lowercase();
    }
    let mut folded = String::with_capacity(text.len());
    // The detour through upper case joins ß with ss, ı with i, and the two sigmas.
    let letters = text
        .nfkd()
        .filter(|&letter| !is_ignored(letter))
        .flat_map(char::to_lowercase)
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase);
    for letter in letters {
        match base_letters(letter) {
            Some(base) => folded.push_str(base),
            None => folded.push(plain_form(letter)),
        }
    }
    folded
}

fn category(letter: char) -> GeneralCategory {
    CodePointMapData::<GeneralCategory>::new().get(letter)
}

fn is_ignored(letter: char) -> bool {
    use GeneralCategory as Category;
    match category(letter) {
        Category::NonspacingMark => base_letters(letter).is_none(),
        Category::EnclosingMark
        | Category::Control
        | Category::Format
        | Category::SpaceSeparator
        | Category::LineSeparator
        | Category::ParagraphSeparator => true,
        _ => CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(letter),
    }
}

/// Letters that Unicode does not decompose, but collations and transliterations equate.
fn base_letters(letter: char) -> Option<&'static str> {
    Some(match letter {
        'æ' => "ae",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'ł' => "l",
        'ø' => "o",
        'œ' => "oe",
        'þ' => "th",
        _ => return None,
    })
}

/// Collations also equate the digits of all scripts, and katakana with hiragana.
fn plain_form(letter: char) -> char {
    let is_digit = |letter: &char| category(*letter) == GeneralCategory::DecimalNumber;
    let plain = match letter {
        '\0'..='\x7f' => None,
        'ァ'..='ヶ' => char::from_u32(u32::from(letter) - 0x60),
        // Unicode keeps each script's digits in a run from zero to nine.
        _ if is_digit(&letter) => {
            let before = ('\0'..letter).rev().take_while(is_digit).count();
            char::from_digit((before % 10) as u32, 10)
        }
        _ => None,
    };
    plain.unwrap_or(letter)
}

/// WordPress strips markup more than once, with PHP's stateful `strip_tags`. Plain markup is
/// dropped here too; anything whose result would depend on those details is refused.
fn without_markup(name: &str) -> Result<String, Refusal> {
    let mut kept = String::with_capacity(name.len());
    let mut rest = name;
    while let Some(start) = rest.find(['<', '%', '&']) {
        let (text, markup) = rest.split_at(start);
        kept.push_str(text);
        if markup.starts_with('&') && !markup.contains(';') {
            kept.push('&');
            rest = &markup[1..];
        } else {
            rest = after_markup(markup).ok_or(Refusal::AmbiguousName)?;
        }
    }
    kept.push_str(rest);
    Ok(kept)
}

fn after_markup(markup: &str) -> Option<&str> {
    let is_word = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric());
    let (is_plain, rest) = match markup.split_at_checked(1)? {
        ("%", rest) => {
            let (digits, rest) = rest.split_at_checked(2)?;
            (digits.bytes().all(|byte| byte.is_ascii_hexdigit()), rest)
        }
        ("&", rest) => {
            let (entity, rest) = rest.split_once(';')?;
            (is_word(entity.trim_start_matches('#')), rest)
        }
        (_, rest) => {
            let (tag, rest) = rest.split_once('>')?;
            let tag = tag.trim_matches('/').to_ascii_lowercase();
            let takes_its_content = tag.starts_with("script") || tag.starts_with("style");
            (is_word(&tag) && !takes_its_content, rest)
        }
    };
    is_plain.then_some(rest)
}
