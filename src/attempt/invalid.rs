//! Mistakes in the settings that the readers are built from.

use regex::bytes::Regex;

/// A setting that cannot work. `problem` ends with the mend.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{key}`: {problem}")]
pub struct Invalid {
    pub key: &'static str,
    pub problem: String,
}

impl Invalid {
    pub(super) fn new(key: &'static str, problem: impl Into<String>) -> Self {
        let problem = problem.into();
        Self { key, problem }
    }
}

pub(super) fn header_name(key: &'static str, name: &str) -> Result<String, Invalid> {
    match http::HeaderName::try_from(name) {
        Ok(name) => Ok(name.as_str().to_owned()),
        Err(_) => Err(Invalid::new(
            key,
            format!("{name:?} is not a header name; write one such as \"x-user\""),
        )),
    }
}

pub(super) fn pattern(key: &'static str, text: &str) -> Result<Regex, Invalid> {
    Regex::new(text)
        .map_err(|error| Invalid::new(key, format!("mend this regular expression: {error}")))
}
