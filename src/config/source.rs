//! Finds the key for a position in the file, and the line for a key.

use std::ops::Range;

use regex::Regex;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::{ConfigError, join};

/// Serde's words, and the file's for the same things.
const REWORDINGS: [(&str, &str); 3] = [
    // A string in the wrong place may be a URL with a password.
    (r#"string "(?:[^"\\]|\\.)*""#, "a string"),
    (
        r"expected [ui](?:8|16|32|64|size)\b",
        "expected a whole number in range, without quotes",
    ),
    ("unknown field", "unknown key"),
];

pub struct Source<'a> {
    text: &'a str,
    /// Parents come before their children.
    keys: Vec<(String, Range<usize>)>,
}

impl<'a> Source<'a> {
    pub fn parse(text: &'a str) -> Result<(Self, Spanned<DeTable<'a>>), ConfigError> {
        let mut source = Self {
            text,
            keys: Vec::new(),
        };
        let root = DeTable::parse(text).map_err(|error| source.explain_syntax(&error))?;
        source.index_table("", root.get_ref());
        Ok((source, root))
    }

    fn index_table(&mut self, parent: &str, table: &DeTable<'_>) {
        for (key, value) in table {
            let path = join(parent, key.get_ref());
            self.keys.push((path.clone(), key.span()));
            self.index_value(path, value);
        }
    }

    fn index_value(&mut self, path: String, value: &Spanned<DeValue<'_>>) {
        self.keys.push((path.clone(), value.span()));
        match value.get_ref() {
            DeValue::Table(table) => self.index_table(&path, table),
            DeValue::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.index_value(format!("{path}[{index}]"), item);
                }
            }
            _ => {}
        }
    }

    /// The parser's own `Display` would quote the whole line, secrets included.
    pub fn explain(&self, error: &toml::de::Error) -> ConfigError {
        let mut message = error.message().to_owned();
        for (pattern, words) in REWORDINGS {
            if let Ok(pattern) = Regex::new(pattern) {
                message = pattern.replace_all(&message, words).into_owned();
            }
        }
        let start = error.span().map(|span| span.start);
        let key = start.and_then(|start| {
            let around = self.keys.iter().filter(|(_, span)| span.contains(&start));
            around.min_by_key(|(_, span)| span.len())
        });
        ConfigError {
            line: start.map(|start| self.line_at(start)),
            ..ConfigError::new(key.map_or("", |(path, _)| path), message)
        }
    }

    /// Text pasted from a web page brings no-break spaces and curly quotes, which are hard to see.
    fn explain_syntax(&self, error: &toml::de::Error) -> ConfigError {
        let mut error = self.explain(error);
        let line = error.line.and_then(|line| self.text.lines().nth(line - 1));
        let pasted = |letter: &char| matches!(letter, '\u{a0}' | '\u{2000}'..='\u{202f}');
        if let Some(letter) = line.and_then(|line| line.chars().find(pasted)) {
            error.message += &format!("; retype the line, which holds U+{:04X}", u32::from(letter));
        }
        error
    }

    /// A key that the file leaves out is reported at the nearest table that it does have.
    pub fn locate(&self, mut error: ConfigError) -> ConfigError {
        let holds = |path: &str| {
            let rest = error.key.strip_prefix(path);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let holders = self.keys.iter().filter(|(path, _)| holds(path));
        let nearest = holders.max_by_key(|(path, _)| path.len());
        error.line = nearest.map(|(_, span)| self.line_at(span.start));
        error
    }

    fn line_at(&self, offset: usize) -> usize {
        1 + self
            .text
            .bytes()
            .take(offset)
            .filter(|&byte| byte == b'\n')
            .count()
    }
}
