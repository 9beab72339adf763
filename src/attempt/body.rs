//! Checks that a body is whole and of a declared format, and hands it to that format's reader.

use super::{
    Format, MAX_BODY, Refusal, Request,
    field::{Field, Found},
    form, json, multipart,
    request::strip_prefix_ignore_case,
    target::split_at_byte,
};

pub(super) fn scan<'a>(
    request: &Request<'a>,
    formats: &[Format],
    fields: &[Field],
) -> Result<Found<'a>, Refusal> {
    refuse_unless_whole(request)?;
    let body = request.body;
    if body.is_empty() {
        return Ok(Found::default());
    }
    let media = MediaType::parse(request.headers.only("content-type")?.unwrap_or_default())?;
    let format = media.format().filter(|format| formats.contains(format));
    match (format, media.boundary) {
        (Some(Format::Json), None) => json::scan(body, fields),
        // Many Go servers decode JSON whatever the type, and one body can be both.
        (Some(Format::Form), None) if looks_like_json(body) => Err(Refusal::MalformedBody),
        (Some(Format::Form), None) => form::scan(body, fields),
        (Some(Format::Multipart), Some(boundary)) => multipart::scan(body, boundary, fields),
        _ => Err(Refusal::MediaType),
    }
}

fn refuse_unless_whole(request: &Request) -> Result<(), Refusal> {
    let Request { headers, body, .. } = request;
    if body.len() > MAX_BODY {
        return Err(Refusal::BodyTooLarge);
    }
    if headers
        .list("content-encoding")
        .any(|coding| !coding.eq_ignore_ascii_case(b"identity"))
    {
        return Err(Refusal::CompressedBody);
    }
    let is_its_length = |declared: &[u8]| {
        str::from_utf8(declared).is_ok_and(|digits| digits.parse() == Ok(body.len()))
    };
    if !headers.all("content-length").all(is_its_length)
        || headers
            .all("x-envoy-auth-partial-body")
            .any(|partial| partial == b"true")
    {
        return Err(Refusal::TruncatedBody);
    }
    Ok(())
}

fn looks_like_json(body: &[u8]) -> bool {
    matches!(
        body.iter().find(|byte| byte.is_ascii_graphic()),
        Some(b'{' | b'[')
    )
}

/// Stricter than the `mime` crate on purpose: frameworks search the raw header for `/json`,
/// `boundary` or `charset`, so an unknown or repeated parameter can change what they parse.
pub(super) struct MediaType<'a> {
    pub essence: &'a [u8],
    pub boundary: Option<&'a str>,
}

impl<'a> MediaType<'a> {
    pub fn parse(header: &'a [u8]) -> Result<Self, Refusal> {
        let mut parts = header.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
        let essence = parts.next().unwrap_or_default();
        let mut boundary = None;
        for parameter in parts.filter(|part| !part.is_empty()) {
            let (name, value) = split_at_byte(parameter, b'=');
            if name.eq_ignore_ascii_case(b"charset") {
                require_utf8(unquote(value))?;
            } else if name.eq_ignore_ascii_case(b"boundary") && boundary.is_none() {
                boundary = Some(plain_boundary(unquote(value)).ok_or(Refusal::MediaType)?);
            } else {
                return Err(Refusal::MediaType);
            }
        }
        Ok(Self { essence, boundary })
    }

    fn format(&self) -> Option<Format> {
        if self.essence.eq_ignore_ascii_case(b"multipart/form-data") {
            return Some(Format::Multipart);
        }
        let subtype = strip_prefix_ignore_case(self.essence, b"application/")?;
        let (_, suffix) = split_at_byte(subtype, b'+');
        if subtype.eq_ignore_ascii_case(b"json") {
            Some(Format::Json)
        } else if subtype.eq_ignore_ascii_case(b"x-www-form-urlencoded") {
            Some(Format::Form)
        } else {
            // PHP ends the type at a space, so only a vendor's type may carry the suffix.
            let is_vendors = strip_prefix_ignore_case(subtype, b"vnd.").is_some()
                && subtype
                    .iter()
                    .all(|b| b.is_ascii_alphanumeric() || b".-+".contains(b))
                && memchr::memmem::find(&subtype.to_ascii_lowercase(), b"urlencoded").is_none();
            (is_vendors && suffix.eq_ignore_ascii_case(b"json")).then_some(Format::Json)
        }
    }
}

pub(super) fn require_utf8(charset: &[u8]) -> Result<(), Refusal> {
    let is_utf8 = charset.eq_ignore_ascii_case(b"utf-8") || charset.eq_ignore_ascii_case(b"utf8");
    is_utf8.then_some(()).ok_or(Refusal::Charset)
}

pub(super) fn unquote(value: &[u8]) -> &[u8] {
    match value {
        [b'"', inner @ .., b'"'] => inner,
        _ => value,
    }
}

fn plain_boundary(value: &[u8]) -> Option<&str> {
    let boundary = str::from_utf8(value).ok()?;
    let lower = boundary.to_ascii_lowercase();
    let is_plain = (1..=70).contains(&value.len())
        && value
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"'+_-./=".contains(byte))
        && !lower.contains("boundary=")
        && !lower.contains("charset=");
    is_plain.then_some(boundary)
}
