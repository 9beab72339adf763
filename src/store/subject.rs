//! What keys are named after: an account's hash or an address, in one budget's namespace.

use std::{fmt, fmt::Write};

use arrayvec::ArrayString;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// A keyed hash of a name. At 80 bits, `login:account:{…}` fits Redis's 32-byte allocation.
pub type Digest = [u8; 10];

/// `NAMESPACE TAG`, inline because every request makes two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SubjectId(ArrayString<96>);

impl SubjectId {
    pub fn digest(namespace: &str, digest: &Digest) -> Self {
        let mut tag = [0; 14];
        let _ = BASE64_URL_SAFE_NO_PAD.encode_slice(digest, &mut tag);
        let mut subject = Self::in_namespace(namespace);
        let _ = subject
            .0
            .try_push_str(str::from_utf8(&tag).unwrap_or_default());
        subject
    }

    pub fn address(namespace: &str, network: IpNet) -> Self {
        let mut subject = Self::in_namespace(namespace);
        let _ = match network {
            IpNet::V4(single) if single.prefix_len() == 32 => {
                write!(subject.0, "{}", single.addr())
            }
            prefix => write!(subject.0, "{prefix}"),
        };
        subject
    }

    /// A namespace is at most 39 bytes and a tag 43, so both always fit.
    fn in_namespace(namespace: &str) -> Self {
        let mut text = ArrayString::new();
        let _ = text.try_push_str(namespace);
        let _ = text.try_push(' ');
        Self(text)
    }

    /// Reads back what `as_str` gave.
    pub fn parse(text: &str) -> Option<Self> {
        ArrayString::from(text).ok().map(Self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn namespace(&self) -> &str {
        self.0.split_once(' ').unwrap_or_default().0
    }

    pub fn tag(&self) -> &str {
        self.0.split_once(' ').unwrap_or_default().1
    }

    /// A digest has neither dots nor colons.
    pub fn is_address(&self) -> bool {
        self.tag().contains(['.', ':'])
    }
}

impl fmt::Display for SubjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.tag())
    }
}
