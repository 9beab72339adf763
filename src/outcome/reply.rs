//! The application's reply, as far as the guard or the access log shows it.

use crate::attempt::Headers;

/// Rules on the body cannot be decided for a larger one.
pub const MAX_REPLY_BODY: usize = 64 * 1024;

/// Has no `Debug`: the headers and the body hold sessions.
#[derive(Clone)]
pub struct Reply<'a> {
    pub status: u16,
    pub headers: Headers<'a>,
    /// `None` if unseen or too large.
    pub body: Option<&'a [u8]>,
    /// The application's outcome header.
    pub declared: Option<&'a [u8]>,
    pub seen: Seen<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Seen<'a> {
    Guard,
    /// A header that is absent here may just not be logged, unless it is one of these.
    Log {
        logged_headers: &'a [String],
    },
}

impl Seen<'_> {
    pub(super) fn shows(self, header: &str) -> bool {
        match self {
            Self::Guard => true,
            Self::Log { logged_headers } => logged_headers
                .iter()
                .any(|logged| logged.eq_ignore_ascii_case(header)),
        }
    }
}

impl<'a> Reply<'a> {
    /// Whether any value of the header passes `test`; `None` if the header is out of sight.
    pub(super) fn header(&self, name: &str, test: impl Fn(&[u8]) -> bool) -> Option<bool> {
        let is_visible = self.seen.shows(name) || self.headers.first(name).is_some();
        is_visible.then(|| self.headers.all(name).any(test))
    }

    pub(super) fn is_compressed(&self) -> bool {
        self.headers
            .all("content-encoding")
            .any(|coding| !coding.eq_ignore_ascii_case(b"identity"))
    }

    pub(super) fn readable_body(&self) -> Option<&'a [u8]> {
        self.body
            .filter(|body| body.len() <= MAX_REPLY_BODY && !self.is_compressed())
    }
}
