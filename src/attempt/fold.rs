//! Maps all the spellings that an application or its database may take for one name to one string.

use std::borrow::Cow;

use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{DefaultIgnorableCodePoint, GeneralCategory},
};
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use super::Refusal;

/// Visible characters that collations skip or WordPress drops, and what is left of ŀ and ŉ.
const WEIGHTLESS: [char; 13] = [
    '\u{640}', '\u{6de}', '\u{7fa}', '\u{824}', '\u{828}', '\u{180a}', '\u{1cd3}', '\u{1cf2}',
    '\u{1cf3}', '\u{fe73}', '£', '·', 'ʼ',
];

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
        // C libraries, LDAP clients among them, stop at a NUL, while others skip it.
        if name.contains('\0') || (!name.is_ascii() && name.nfkd().any(is_stand_in)) {
            return Err(Refusal::AmbiguousName);
        }
        let mut folded = match self {
            Self::Standard => wide(name),
            Self::Wordpress => wide(&without_markup(name)?),
        };
        let mut last = ' ';
        folded.retain(|letter| {
            let is_kept = !self.absorbs(last, letter);
            if is_kept {
                last = letter;
            }
            is_kept
        });
        Ok(folded)
    }

    /// Where one character can stand for one letter or for two, both must count alike.
    fn absorbs(self, letter: char, next: char) -> bool {
        match (letter, next) {
            // ß is `s` to WordPress and MySQL's general collations, and `ss` to the others.
            ('s', 's') => true,
            // In some site languages ä is `ae`, å is `aa` and đ is `dj`.
            ('a' | 'o' | 'u', 'e') | ('a', 'a') | ('d', 'j') => self == Self::Wordpress,
            _ => false,
        }
    }
}

/// Numerals, enclosed and combining letters, and medieval or phonetic ligatures. Each version of
/// the Unicode collation takes a different set of them for plain letters and digits.
fn is_stand_in(letter: char) -> bool {
    matches!(
        category(letter),
        GeneralCategory::OtherNumber | GeneralCategory::LetterNumber
    ) || matches!(
        u32::from(letter),
        0x18d | 0x1be | 0x238 | 0x239 | 0x2a3..=0x2ab | 0x363..=0x36f | 0x1abf..=0x1ace
            | 0x1d79 | 0x1d7a | 0x1dca | 0x1dd3..=0x1df4 | 0x1efa | 0x1efb | 0x214d
            | 0xa728..=0xa787 | 0xa79a..=0xa7a9 | 0xa7c0..=0xa7c3 | 0xa7d8 | 0xa7d9
            | 0x10780 | 0x1f100..=0x1f1e5
    )
}

pub(super) fn ascii_lowercase(text: &str) -> Cow<'_, str> {
    if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        Cow::Owned(text.to_ascii_lowercase())
    } else {
        Cow::Borrowed(text)
    }
}

/// The fold for field names and path segments, which parsers compare without case or outer spaces
/// but never through a collation. They can be long, and decomposing can make them 18 times longer.
pub(super) fn caseless(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return ascii_lowercase(text);
    }
    let kept = text.chars().flat_map(without_case);
    Cow::Owned(kept.filter(|&letter| !is_ignored(letter)).collect())
}

/// The detour through upper case joins ß with ss, ı with i, and the two sigmas.
fn without_case(letter: char) -> impl Iterator<Item = char> {
    let upper = letter.to_lowercase().flat_map(char::to_uppercase);
    upper.flat_map(char::to_lowercase)
}

pub(super) fn wide(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return text.to_ascii_lowercase();
    }
    let mut folded = String::with_capacity(text.len());
    let letters = text
        .nfkd()
        .filter(|&letter| !is_ignored(letter))
        .flat_map(without_case);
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
        Category::NonspacingMark
        | Category::SpacingMark
        | Category::EnclosingMark
        | Category::Control
        | Category::Format
        | Category::SpaceSeparator
        | Category::LineSeparator
        | Category::ParagraphSeparator => true,
        _ => {
            WEIGHTLESS.contains(&letter)
                || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(letter)
        }
    }
}

/// Letters that Unicode does not decompose, but collations and transliterations equate.
fn base_letters(letter: char) -> Option<&'static str> {
    Some(match letter {
        'ɑ' => "a",
        'æ' => "ae",
        'đ' | 'ð' => "d",
        '€' => "e",
        'ħ' => "h",
        'ĸ' => "k",
        'ł' => "l",
        'ŋ' => "n",
        'ø' => "o",
        'œ' => "oe",
        'ŧ' => "t",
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
