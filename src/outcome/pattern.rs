//! The values that a rule is written with, each checked as it is read from the file.

use std::ops::RangeInclusive;

use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::Value;

/// `401`, `"2xx"` or `"200-204"`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Statuses(pub RangeInclusive<u16>);

impl TryFrom<Value> for Statuses {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let text = written
            .as_str()
            .map_or_else(|| written.to_string(), str::to_owned);
        let (low, high) = match (text.strip_suffix("xx"), text.split_once('-')) {
            (Some(class), _) => (format!("{class}00"), format!("{class}99")),
            (None, Some((low, high))) => (low.to_owned(), high.to_owned()),
            (None, None) => (text.clone(), text),
        };
        match (low.parse(), high.parse()) {
            (Ok(low @ 100..), Ok(high @ ..600)) if low <= high => Ok(Self(low..=high)),
            _ => Err(format!(
                "{written} is not a status; write 401, \"2xx\" or \"200-204\""
            )),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Regex::new(&text)
            .map(Self)
            .map_err(|error| format!("mend this regular expression: {error}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct HeaderName(pub String);

impl TryFrom<String> for HeaderName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match http::HeaderName::try_from(&name) {
            Ok(name) => Ok(Self(name.as_str().to_owned())),
            Err(_) => Err(format!(
                "{name:?} is not a header name; write one such as \"x-user-id\""
            )),
        }
    }
}

/// A Location without its scheme and host, which a client's Host header can influence.
pub(super) fn path_and_query(location: &[u8]) -> &[u8] {
    let origins: [&[u8]; 3] = [b"https://", b"http://", b"//"];
    let Some(rest) = origins
        .iter()
        .find_map(|start| location.strip_prefix(*start))
    else {
        return location;
    };
    memchr::memchr3(b'/', b'?', b'#', rest).map_or(b"/", |start| &rest[start..])
}

/// The value at a dotted path, in which a number indexes an array.
pub(super) fn value_at<'a>(document: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.')
        .try_fold(document, |value, step| match value {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => value.get(step),
        })
}

/// Whether the document has all that `wanted` has. TOML reads a bare dotted key as nested tables.
pub(super) fn includes(document: &Value, wanted: &serde_json::Map<String, Value>) -> bool {
    wanted
        .iter()
        .all(|(path, wanted)| match (value_at(document, path), wanted) {
            (Some(value), Value::Object(inner)) => includes(value, inner),
            (value, _) => value == Some(wanted),
        })
}

pub(super) fn is_filled(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(set) => *set,
        Value::Number(_) => true,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
    }
}
