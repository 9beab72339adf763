//! An HTTP request as Envoy describes it. Everything is bytes, because a client chose them.

use super::Refusal;

/// Has no `Debug`: the body and the headers hold passwords.
#[derive(Clone, Default)]
pub struct Request<'a> {
    pub method: &'a [u8],
    /// The request target, query included.
    pub path: &'a [u8],
    pub host: &'a [u8],
    pub https: bool,
    pub headers: Headers<'a>,
    pub body: &'a [u8],
}

impl Request<'_> {
    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        let headers = self.headers.0.iter();
        self.body.len()
            + headers
                .map(|(name, value)| name.len() + value.len())
                .sum::<usize>()
    }
}

/// Header names are in lower case. A repeated header is either several entries or one
/// comma-joined value, depending on how Envoy is set up.
#[derive(Clone, Default)]
pub struct Headers<'a>(pub Vec<(&'a [u8], &'a [u8])>);

impl<'a> Headers<'a> {
    pub fn all(&self, name: &str) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        self.0
            .iter()
            .filter(move |(key, _)| *key == name.as_bytes())
            .map(|(_, value)| *value)
    }

    pub fn first(&self, name: &str) -> Option<&'a [u8]> {
        self.all(name).next()
    }

    /// The value of a header that must not be repeated. CGI and its heirs read `_` as `-`, so that
    /// spelling is a repeat too.
    pub(super) fn only(&self, name: &str) -> Result<Option<&'a [u8]>, Refusal> {
        let dashed = |byte: &u8| if *byte == b'_' { b'-' } else { *byte };
        let name = name.as_bytes();
        let mut alike = self.0.iter().filter(|(key, _)| {
            key.len() == name.len() && key.iter().map(dashed).eq(name.iter().map(dashed))
        });
        match (alike.next(), alike.next()) {
            (None, _) => Ok(None),
            (Some(&(key, value)), None) if key == name && !value.contains(&b',') => {
                Ok(Some(value.trim_ascii()))
            }
            _ => Err(Refusal::RepeatedHeader),
        }
    }

    /// The entries of a comma-separated header, however it was split into lines.
    pub(super) fn list(&self, name: &str) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        self.all(name)
            .flat_map(|value| value.split(|&byte| byte == b','))
            .map(<[u8]>::trim_ascii)
            .filter(|entry| !entry.is_empty())
    }

    /// The name and value of every cookie that the client sent.
    pub fn cookies(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        self.all("cookie")
            .flat_map(|header| header.split(|&byte| byte == b';'))
            .filter_map(|pair| {
                let (name, value) = pair.split_at(memchr::memchr(b'=', pair)?);
                Some((name.trim_ascii(), value[1..].trim_ascii()))
            })
    }
}

pub(super) fn strip_prefix_ignore_case<'a>(text: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}
