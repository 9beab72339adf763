//! Where a request is going, in every way that a router might read it.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::{Request, fold};

const METHOD_OVERRIDES: [&[u8]; 3] = [
    b"x-http-method-override",
    b"x-http-method",
    b"x-method-override",
];
/// PHP frameworks serve `/index.php/login` as `/login`.
const FRONT_CONTROLLER: &[u8] = b"index.php";
/// A proxy, a server and a router may each decode the path.
const DECODINGS: usize = 3;

/// Has no `Debug`: the query may hold a key.
pub struct Target<'a> {
    host: Cow<'a, str>,
    pub(super) method: &'a [u8],
    pub(super) method_overridden: bool,
    pub(super) path: &'a [u8],
    pub(super) query: &'a [u8],
    /// Empty for the usual path, which all routers read alike.
    readings: Vec<Vec<u8>>,
}

impl<'a> Target<'a> {
    pub fn new(request: &Request<'a>) -> Self {
        let (path, query) = split_at_byte(request.path, b'?');
        let mut names = request.headers.0.iter().map(|(name, _)| name);
        Self {
            host: normal_host(request.host),
            method: request.method,
            method_overridden: names.any(|name| METHOD_OVERRIDES.contains(name)),
            path,
            query,
            readings: if is_plain(path) {
                Vec::new()
            } else {
                readings(path)
            },
        }
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub(super) fn readings(&self) -> impl Iterator<Item = &[u8]> {
        let plain = self.readings.is_empty().then_some(self.path);
        plain
            .into_iter()
            .chain(self.readings.iter().map(Vec::as_slice))
    }
}

/// Lower case, without the port and the final dot.
pub fn normal_host(authority: &[u8]) -> Cow<'_, str> {
    let mut host = match memchr::memchr(b']', authority) {
        Some(end) => &authority[..=end],
        None => split_at_byte(authority, b':').0,
    };
    while let [rest @ .., b'.'] = host {
        host = rest;
    }
    match String::from_utf8_lossy(host) {
        Cow::Borrowed(host) => fold::ascii_lowercase(host),
        Cow::Owned(host) => Cow::Owned(host.to_ascii_lowercase()),
    }
}

/// What stands before and after the first `separator`; all is before if there is none.
pub(super) fn split_at_byte(text: &[u8], separator: u8) -> (&[u8], &[u8]) {
    match memchr::memchr(separator, text) {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => (text, &[]),
    }
}

pub(super) fn segments(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/')
        .filter(|segment| !segment.is_empty())
}

fn is_plain(path: &[u8]) -> bool {
    path.iter()
        .all(|&byte| byte.is_ascii_graphic() && !matches!(byte, b'%' | b';' | b'\\' | b'#'))
        && !segments(path).any(|segment| {
            matches!(segment, b"." | b"..") || segment.eq_ignore_ascii_case(FRONT_CONTROLLER)
        })
}

/// Routers differ on whether an escaped slash separates, whether `..` climbs, and whether `;` ends
/// the segment or the path. No one normal form covers them all.
fn readings(path: &[u8]) -> Vec<Vec<u8>> {
    let path = split_at_byte(path, b'#').0;
    let decoded = decode(path);
    let cut_short = split_at_byte(split_at_byte(&decoded, b';').0, 0).0;
    let split = |path: &[u8]| clean(path.split(|byte| matches!(byte, b'/' | b'\\')));
    let mut cleaned = vec![clean(segments(path).map(decode))];
    if decoded != path || path.contains(&b'\\') {
        cleaned.push(split(&decoded));
    }
    if cut_short.len() < decoded.len() {
        cleaned.push(split(cut_short));
    }
    let both = |path: &String| [resolve(path, true), resolve(path, false)];
    cleaned.iter().flat_map(both).collect()
}

/// The reading by which a configured path is compared.
pub(super) fn normal_path(path: &[u8]) -> Vec<u8> {
    readings(path).into_iter().next().unwrap_or_default()
}

fn decode(text: &[u8]) -> Cow<'_, [u8]> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..DECODINGS {
        match percent_decode(&text).into() {
            Cow::Owned(decoded) => text = Cow::Owned(decoded),
            Cow::Borrowed(_) => break,
        }
    }
    text
}

/// Joins the segments again, without their parameters and their case.
fn clean(segments: impl Iterator<Item = impl AsRef<[u8]>>) -> String {
    let mut path = String::new();
    for segment in segments {
        let name = String::from_utf8_lossy(split_at_byte(segment.as_ref(), b';').0);
        // A slash that is left here is data, and must not separate later.
        let escape = |letter| if letter == '/' { '\\' } else { letter };
        path.push('/');
        path.extend(fold::caseless(&name).chars().map(escape));
    }
    path
}

fn resolve(path: &str, climb: bool) -> Vec<u8> {
    let mut kept = Vec::new();
    for segment in segments(path.as_bytes()) {
        match segment {
            b".." if climb => drop(kept.pop()),
            b"." if climb => {}
            _ => kept.push(segment),
        }
    }
    kept.retain(|segment| *segment != FRONT_CONTROLLER);
    kept.join(&b'/')
}
