//! Checks that several tables share.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::de::{self, Deserialize, Deserializer, Visitor};
use url::Url;

use super::ConfigError;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);

/// A duration as the file spells it.
#[derive(Debug, Clone, Copy)]
pub struct Span(pub Duration);

/// Like humantime, but `15M`, which it reads as months, is more likely to mean minutes.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let mut units = text.split(|letter: char| !letter.is_alphabetic());
    if units.any(|unit| unit == "M") {
        return Err(
            "`M` is ambiguous: write `m` for minutes, or a number of days such as \"30d\"".into(),
        );
    }
    humantime::parse_duration(text)
        .map_err(|_| "not a duration: write a number and a unit, such as \"500ms\", \"15m\", \"24h\" or \"90d\"".into())
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;
        impl Visitor<'_> for Text {
            type Value = Span;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a duration in quotes, such as \"15m\"")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Span, E> {
                parse_duration(text).map(Span).map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Text)
    }
}

pub fn ensure(holds: bool, key: &str, mend: impl Display) -> Result<(), ConfigError> {
    if holds {
        Ok(())
    } else {
        Err(ConfigError::new(key, mend))
    }
}

pub fn number<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<T, ConfigError> {
    let (least, most) = (range.start(), range.end());
    ensure(
        range.contains(&value),
        key,
        format_args!("{value} is out of range: use {least} to {most}"),
    )?;
    Ok(value)
}

pub fn duration(
    key: &str,
    value: Option<Span>,
    default: Duration,
    range: RangeInclusive<Duration>,
) -> Result<Duration, ConfigError> {
    let value = value.map_or(default, |span| span.0);
    let [given, least, most] = [value, *range.start(), *range.end()].map(show_duration);
    ensure(
        range.contains(&value),
        key,
        format_args!("{given} is out of range: use {least} to {most}"),
    )?;
    Ok(value)
}

/// Counts days, where humantime would turn to months and years of uneven length.
pub fn show_duration(duration: Duration) -> String {
    let days = duration.as_secs() / DAY.as_secs();
    let rest = duration - Duration::from_secs(days * DAY.as_secs());
    match (days, humantime::format_duration(rest)) {
        (0, text) => text.to_string(),
        _ if rest.is_zero() => format!("{days}d"),
        (_, text) => format!("{days}d {text}"),
    }
}

/// Gate and budget names become parts of Redis keys, cookie names and metric labels.
pub fn gate_name(key: &str, name: String) -> Result<String, ConfigError> {
    let plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
    ensure(
        (1..=32).contains(&name.len()) && name.bytes().all(plain),
        key,
        "use 1 to 32 of a-z, 0-9, _ and -",
    )?;
    ensure(
        name != "portcullis",
        key,
        "\"portcullis\" is taken by the store's own keys: choose another name",
    )?;
    Ok(name)
}

pub fn header_name(key: &str, name: &str) -> Result<String, ConfigError> {
    http::HeaderName::try_from(name)
        .map(|name| name.as_str().to_owned())
        .map_err(|_| {
            ConfigError::new(
                key,
                format_args!("{name:?} is not a header name: use letters, digits and -"),
            )
        })
}

/// Spells each origin as a browser does, so that comparing bytes is enough.
pub fn origins(key: &str, origins: &[String]) -> Result<Vec<String>, ConfigError> {
    let origin = |text: &String| {
        let url = Url::parse(text).ok()?;
        let bare = matches!(url.path(), "" | "/")
            && url.query().is_none()
            && url.fragment().is_none()
            && !text.contains(['@', '*']);
        let host = url.host_str().filter(|_| bare)?;
        let port = url
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        Some(format!("{}://{host}{port}", url.scheme()))
    };
    let mend =
        "write a scheme and a host with no path or wildcard, such as \"https://app.example.com\"";
    let numbered = origins.iter().enumerate();
    numbered
        .map(|(index, text)| {
            origin(text).ok_or_else(|| ConfigError::new(format!("{key}[{index}]"), mend))
        })
        .collect()
}
