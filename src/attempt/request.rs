//! An HTTP request as Envoy describes it. Everything is bytes, because a client chose them.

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
