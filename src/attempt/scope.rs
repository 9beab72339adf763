//! The tenant that an account belongs to.
//!
//! Each scope has its own budget, so a caller must not be able to vary the scope while the
//! application keeps checking the same account. A missing or doubtful scope is refused.

use std::borrow::Cow;

use regex::bytes::Regex;

use super::{
    Headers, Invalid, Refusal, Route, ScopeSource, Target,
    body::unquote,
    field::Field,
    fold,
    invalid::{header_name, pattern},
    normal_host,
    reader::Fields,
    request::strip_prefix_ignore_case,
    target::segments,
};

#[derive(Clone, Debug)]
pub(super) struct Scope {
    source: Source,
    format: Option<Regex>,
}

#[derive(Clone, Debug)]
enum Source {
    Host,
    Segment(usize),
    Header(String),
    /// These two hold a position in the gate's list of fields.
    Body(usize),
    Query(usize),
}

impl Scope {
    pub fn new(
        settings: &ScopeSource,
        route: &Route,
        fields: &mut Vec<Field>,
    ) -> Result<Self, Invalid> {
        let invalid = |problem: &str| Err(Invalid::new("scope", problem));
        let mut add_field = |name: &str| -> Result<usize, Invalid> {
            let field = Field::new("scope", name)?;
            fields.push(Field {
                takes_integers: true,
                ..field
            });
            Ok(fields.len() - 1)
        };
        let ScopeSource {
            host,
            segment,
            field,
            query,
            header,
            format,
        } = settings;
        let source = match (host, *segment, field, query, header) {
            (true, None, None, None, None) if route.hosts().is_empty() => {
                return invalid(
                    "any invented Host would get a fresh budget; list the tenants in `hosts`",
                );
            }
            (true, None, None, None, None) => Source::Host,
            (false, Some(position), None, None, None) if route.varies_at(position) => {
                Source::Segment(position - 1)
            }
            (false, Some(_), None, None, None) => {
                return invalid(
                    "`segment` must be the position of a `*` in `path`, such as 2 for \"/t/*/login\"",
                );
            }
            (false, None, Some(name), None, None) => Source::Body(add_field(name)?),
            (false, None, None, Some(name), None) => Source::Query(add_field(name)?),
            (false, None, None, None, Some(name)) => Source::Header(header_name("scope", name)?),
            _ => {
                return invalid(
                    "set exactly one of `host = true`, `segment`, `field`, `query` and `header`",
                );
            }
        };
        let format = format
            .as_deref()
            .map(|text| pattern("scope", text))
            .transpose()?;
        Ok(Self { source, format })
    }

    pub fn read<'a>(
        &self,
        headers: &Headers<'a>,
        target: &'a Target,
        fields: &'a Fields,
    ) -> Result<Cow<'a, str>, Refusal> {
        let text = match &self.source {
            Source::Host => Some(target.host()).filter(|host| !names_another_host(headers, host)),
            Source::Segment(index) => agreed_segment(target, *index),
            Source::Header(name) => headers
                .only(name)?
                .and_then(|value| str::from_utf8(value).ok()),
            Source::Body(index) => fields.body.get(*index),
            Source::Query(index) => fields.query.get(*index),
        };
        self.accept(text.ok_or(Refusal::Scope)?)
    }

    pub fn accept<'a>(&self, text: &'a str) -> Result<Cow<'a, str>, Refusal> {
        let text = match self.source {
            Source::Host => normal_host(text.as_bytes()),
            _ => Cow::Borrowed(text),
        };
        let fits = self
            .format
            .as_ref()
            .is_none_or(|format| format.is_match(text.as_bytes()));
        let is_blank = fold::wide(&text).is_empty();
        (fits && !is_blank).then_some(text).ok_or(Refusal::Scope)
    }
}

/// Rails, Express and Spring can prefer these headers to Host when they choose the tenant.
fn names_another_host(headers: &Headers, host: &str) -> bool {
    let forwarded = headers
        .list("forwarded")
        .flat_map(|element| element.split(|&byte| byte == b';'))
        .filter_map(|pair| strip_prefix_ignore_case(pair.trim_ascii(), b"host="))
        .map(unquote);
    headers
        .list("x-forwarded-host")
        .chain(forwarded)
        .any(|named| normal_host(named) != host)
}

/// As typed, provided that every reading of the path has the same tenant there.
fn agreed_segment<'a>(target: &Target<'a>, index: usize) -> Option<&'a str> {
    let typed = segments(target.path).nth(index)?;
    let agrees = |path| {
        segments(path)
            .nth(index)
            .is_some_and(|read| read.eq_ignore_ascii_case(typed))
    };
    str::from_utf8(typed)
        .ok()
        .filter(|_| target.readings().all(agrees))
}
