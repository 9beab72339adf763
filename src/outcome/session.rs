//! Tells a session that a login started from one that the client already had.
//!
//! A signed-in client gets its own cookie back without any password check. It could hide that
//! cookie from a strict parser while the application still reads it, so requests are read loosely,
//! and a doubtful one is taken to have sent every cookie.

use std::time::SystemTime;

use cookie::Cookie;
use percent_encoding::percent_decode;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::attempt::Headers;

/// An entry of a witness: a digest of the rule's cookie name, then one of the value.
const NAME_DIGEST: usize = 2;
const ENTRY: usize = 8;
const MAX_ENTRIES: usize = 8;
const DOUBTFUL: &[u8] = &[0];

/// A cookie's name, or the start of one followed by `*`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct CookieName {
    stem: String,
    is_prefix: bool,
    skeleton: Vec<u8>,
    digest: [u8; NAME_DIGEST],
}

impl TryFrom<String> for CookieName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let stem = name.strip_suffix('*').unwrap_or(&name);
        let skeleton = skeleton(stem.as_bytes());
        // Cookie names and header names are both HTTP tokens.
        if skeleton.is_empty() || stem.contains('*') || http::HeaderName::try_from(stem).is_err() {
            return Err(format!(
                "{name:?} is not a cookie name; write one such as \"sessionid\" or \"session_*\""
            ));
        }
        let digest = Sha256::digest(&name);
        Ok(Self {
            stem: stem.to_owned(),
            is_prefix: stem.len() < name.len(),
            skeleton,
            digest: [digest[0], digest[1]],
        })
    }
}

impl CookieName {
    pub fn was_sent(&self, witness: &[u8]) -> bool {
        witness == DOUBTFUL
            || witness
                .chunks(ENTRY)
                .any(|entry| entry.starts_with(&self.digest))
    }

    /// Of several such cookies in the reply, the last decides, as it does in a browser.
    pub fn is_new_and_live(&self, reply: &Headers, witness: &[u8]) -> bool {
        let last = reply
            .all("set-cookie")
            .rev()
            .filter_map(|header| Cookie::parse(String::from_utf8_lossy(header)).ok())
            .find(|cookie| self.fits(cookie.name().as_bytes(), self.stem.as_bytes()));
        last.is_some_and(|cookie| {
            let entry = self.entry(cookie.value().as_bytes());
            is_live(&cookie)
                && witness != DOUBTFUL
                && !witness.chunks(ENTRY).any(|old| old == entry)
        })
    }

    fn fits(&self, given: &[u8], stem: &[u8]) -> bool {
        given == stem || (self.is_prefix && given.starts_with(stem))
    }

    fn entry(&self, value: &[u8]) -> [u8; ENTRY] {
        let mut entry = [0; ENTRY];
        entry[..NAME_DIGEST].copy_from_slice(&self.digest);
        entry[NAME_DIGEST..]
            .copy_from_slice(&Sha256::digest(skeleton(value))[..ENTRY - NAME_DIGEST]);
        entry
    }
}

pub(super) fn witness(names: &[&CookieName], request: &Headers) -> Vec<u8> {
    let mut witness = Vec::new();
    if names.is_empty() {
        return witness;
    }
    for (given, value) in request.cookies() {
        // Parsers variously unescape at a backslash, and start a new cookie at a comma or a space.
        let is_odd = |byte: &u8| !byte.is_ascii_graphic() || matches!(byte, b'\\' | b',');
        let is_plain = !given.iter().chain(value).any(is_odd);
        let given = skeleton(given);
        for name in names {
            let mentions = |text: &[u8]| memchr::memmem::find(text, &name.skeleton).is_some();
            if is_plain && name.fits(&given, &name.skeleton) {
                witness.extend(name.entry(value));
            }
            let may_hide_it = !is_plain
                && (mentions(&given) || (value.contains(&b'=') && mentions(&skeleton(value))));
            if may_hide_it || witness.len() > MAX_ENTRIES * ENTRY {
                return DOUBTFUL.to_vec();
            }
        }
    }
    witness
}

/// What is left when escapes, quotes, punctuation and case are set aside.
fn skeleton(text: &[u8]) -> Vec<u8> {
    let kept = percent_decode(text).filter(u8::is_ascii_alphanumeric);
    kept.map(|byte| byte.to_ascii_lowercase()).collect()
}

fn is_live(cookie: &Cookie) -> bool {
    let lasts = match (cookie.max_age(), cookie.expires_datetime()) {
        (Some(age), _) => age.is_positive(),
        (None, Some(expiry)) => expiry > SystemTime::now(),
        (None, None) => true,
    };
    lasts && !skeleton(cookie.value().as_bytes()).is_empty()
}
