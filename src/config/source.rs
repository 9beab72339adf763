//! Finds the key for a position in the file, and the line for a key.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::{ConfigError, join};

/// Serde quotes a string that it did not expect, and that string may be a URL with a password.
static QUOTED_VALUE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"string "(?:[^"\\]|\\.)*""#).ok());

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
        let root = DeTable::parse(text).map_err(|error| source.explain(&error))?;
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
        let message = match &*QUOTED_VALUE {
            Some(quoted) => quoted.replace_all(error.message(), "a string"),
            None => "not valid here".into(),
        };
        let start = error.span().map(|span| span.start);
        let key = start.and_then(|start| {
            let around = self.keys.iter().filter(|(_, span)| span.contains(&start));
            around.min_by_key(|(_, span)| span.len())
        });
        ConfigError {
            line: start.map(|start| self.line_at(start)),
            ..ConfigError::new(
                key.map_or("", |(path, _)| path),
                message.replace("unknown field", "unknown key"),
            )
        }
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
