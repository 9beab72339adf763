//! What is wrong with a setting, and where it stands.

use std::fmt;
use std::path::{Path, PathBuf};

/// Reads `FILE:LINE: KEY: what to do`, leaving out the parts that are not known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigError {
    pub file: Option<PathBuf>,
    pub line: Option<usize>,
    /// A path such as `login[0].locks[1].for`, a flag or an environment variable.
    pub key: String,
    pub message: String,
}

impl ConfigError {
    pub fn new(key: impl Into<String>, message: impl fmt::Display) -> Self {
        Self {
            file: None,
            line: None,
            key: key.into(),
            message: message.to_string(),
        }
    }

    /// Puts the key below `parent`, as the error travels out of a table.
    pub fn under(mut self, parent: &str) -> Self {
        self.key = join(parent, &self.key);
        self
    }

    pub fn in_file(mut self, file: &Path) -> Self {
        self.file = Some(file.to_owned());
        self
    }
}

pub(super) fn join(parent: &str, key: &str) -> String {
    let dot = if parent.is_empty() || key.is_empty() {
        ""
    } else {
        "."
    };
    format!("{parent}{dot}{key}")
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        if !self.key.is_empty() {
            write!(f, "{}: ", self.key.escape_debug())?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for ConfigError {}
