//! The API key of a request.

use std::{borrow::Cow, slice};

use regex::bytes::Regex;

use super::{
    Invalid, MAX_KEY, Refusal, Request,
    field::Field,
    form,
    invalid::{header_name, pattern},
    target::split_at_byte,
};

/// Schemes whose credential is a password, or is derived from one.
const PASSWORD_SCHEMES: [&[u8]; 4] = [b"basic", b"digest", b"ntlm", b"negotiate"];

/// Has no `Debug`: it holds the key.
#[derive(Clone, PartialEq, Eq)]
pub enum Credential<'a> {
    Absent,
    Malformed,
    /// Basic and the like, which must never be fingerprinted.
    Password,
    Key(Cow<'a, [u8]>),
}

#[derive(Clone, Debug)]
pub struct KeyReader {
    header: Option<String>,
    query: Option<Field>,
    format: Option<Regex>,
}

impl KeyReader {
    /// An empty `header` leaves only the query.
    pub fn new(header: &str, query: Option<&str>, format: Option<&str>) -> Result<Self, Invalid> {
        if header.is_empty() && query.is_none() {
            let problem = "the gate has nowhere to find a key; name a header, or set `query`";
            return Err(Invalid::new("header", problem));
        }
        Ok(Self {
            header: (!header.is_empty())
                .then(|| header_name("header", header))
                .transpose()?,
            query: query.map(|name| Field::new("query", name)).transpose()?,
            format: format.map(|text| pattern("format", text)).transpose()?,
        })
    }

    pub fn read<'a>(&self, request: &Request<'a>) -> Result<Credential<'a>, Refusal> {
        let credential = match (self.in_header(request)?, self.in_query(request)?) {
            (only, Credential::Absent) | (Credential::Absent, only) => only,
            (one, other) if one == other => one,
            // A known key in one place would carry a guess in the other past the limit.
            _ => return Err(Refusal::AmbiguousCredential),
        };
        Ok(match credential {
            Credential::Key(key) if !self.fits(&key) => Credential::Malformed,
            credential => credential,
        })
    }

    fn fits(&self, key: &[u8]) -> bool {
        (1..=MAX_KEY).contains(&key.len())
            && self
                .format
                .as_ref()
                .is_none_or(|format| format.is_match(key))
    }

    fn in_header<'a>(&self, request: &Request<'a>) -> Result<Credential<'a>, Refusal> {
        let value = self
            .header
            .as_ref()
            .map(|name| request.headers.only(name))
            .transpose()?;
        Ok(value
            .flatten()
            .map_or(Credential::Absent, header_credential))
    }

    fn in_query<'a>(&self, request: &Request<'a>) -> Result<Credential<'a>, Refusal> {
        let Some(field) = &self.query else {
            return Ok(Credential::Absent);
        };
        let query = split_at_byte(request.path, b'?').1;
        let [key, ..] = form::scan(query, slice::from_ref(field))?.values;
        Ok(match key {
            Some(Cow::Borrowed(key)) => Credential::Key(key.as_bytes().into()),
            Some(Cow::Owned(key)) => Credential::Key(key.into_bytes().into()),
            None => Credential::Absent,
        })
    }
}

fn header_credential(value: &[u8]) -> Credential<'_> {
    let scheme_end = memchr::memchr2(b' ', b'\t', value).unwrap_or(value.len());
    let (scheme, token) = (&value[..scheme_end], value[scheme_end..].trim_ascii());
    if PASSWORD_SCHEMES
        .iter()
        .any(|known| scheme.eq_ignore_ascii_case(known))
    {
        return Credential::Password;
    }
    // With a space inside, the application might check either half.
    if !scheme.iter().chain(token).all(u8::is_ascii_graphic) {
        return Credential::Malformed;
    }
    let is_bearer = scheme.eq_ignore_ascii_case(b"bearer");
    Credential::Key(if is_bearer { token } else { value }.into())
}
