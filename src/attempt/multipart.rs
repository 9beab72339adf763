//! Multipart forms, accepted only in the plain shape that browsers and HTTP libraries send.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http::HeaderMap;
use memchr::memmem;

use super::{
    MAX_FORM_FIELDS, Refusal,
    body::{MediaType, require_utf8, unquote},
    field::{Field, Found},
    request::strip_prefix_ignore_case,
};

/// PHP reads a longer header line as several.
const MAX_PART_HEADER: usize = 1024;

pub(super) fn scan(
    body: &[u8],
    boundary: &str,
    fields: &[Field],
) -> Result<Found<'static>, Refusal> {
    let delimiter = format!("--{boundary}");
    let closes = body
        .trim_ascii_end()
        .ends_with(format!("{delimiter}--").as_bytes());
    if !body.starts_with(delimiter.as_bytes()) || !closes {
        return Err(Refusal::MalformedBody);
    }
    let delimiters = memmem::find_iter(body, &delimiter).count();
    if delimiters > MAX_FORM_FIELDS + 1 {
        return Err(Refusal::TooManyFields);
    }

    let whole = stream::iter([Ok::<_, Infallible>(Bytes::copy_from_slice(body))]);
    let mut parser = multer::Multipart::new(whole, boundary);
    let mut found = Found::default();
    let (mut parts, mut headers) = (0, 0);
    while let Some(part) = finish(parser.next_field())? {
        parts += 1;
        headers += part.headers().len();
        let name = plain_name(part.headers())?;
        let value = finish(part.bytes())?;
        if name == "_charset_" {
            require_utf8(&value)?;
        }
        found.offer(fields, &name, || {
            String::from_utf8(value.to_vec())
                .map(Into::into)
                .map_err(|_| Refusal::NotText)
        })?;
    }
    // multer keeps the last of a repeated header and wants CRLF before a delimiter. Other parsers
    // keep the first and take a bare LF, so nothing that multer passed over may be there.
    let header_lines = memchr::memchr2_iter(b'\r', b'\n', body)
        .filter(|&at| strip_prefix_ignore_case(&body[at + 1..], b"content-").is_some());
    if delimiters != parts + 1 || header_lines.count() != headers {
        return Err(Refusal::MalformedBody);
    }
    Ok(found)
}

/// The whole body is at hand, so a parser that would wait has run out of input.
fn finish<T>(step: impl Future<Output = multer::Result<T>>) -> Result<T, Refusal> {
    step.now_or_never()
        .and_then(Result::ok)
        .ok_or(Refusal::MalformedBody)
}

/// The name of a part that is no file and has no encoding or charset of its own.
fn plain_name(headers: &HeaderMap) -> Result<String, Refusal> {
    let mut name = None;
    for (header, value) in headers {
        let value = value.as_bytes();
        let is_plain = match header.as_str() {
            "content-disposition" => {
                name = disposition_name(value);
                true
            }
            "content-type" => {
                let media = MediaType::parse(value)?;
                media.essence.eq_ignore_ascii_case(b"text/plain") && media.boundary.is_none()
            }
            "content-transfer-encoding" => matches!(value, b"binary" | b"8bit" | b"7bit"),
            "content-length" => value.iter().all(u8::is_ascii_digit),
            _ => false,
        };
        if !is_plain || value.len() > MAX_PART_HEADER {
            return Err(Refusal::MalformedBody);
        }
    }
    name.map(str::to_owned).ok_or(Refusal::MalformedBody)
}

fn disposition_name(value: &[u8]) -> Option<&str> {
    let parameters = strip_prefix_ignore_case(value, b"form-data;")?.trim_ascii();
    let written = parameters.strip_prefix(b"name=")?;
    let name = unquote(written);
    let is_quoted = name.len() < written.len();
    // Parsers differ on escapes, on single quotes, and on where a bare name ends.
    let is_plain = |byte: &u8| match byte {
        b'"' | b'\'' | b'\\' | b';' | b'%' | b'=' => false,
        _ => is_quoted || byte.is_ascii_alphanumeric() || b"_-.".contains(byte),
    };
    str::from_utf8(name)
        .ok()
        .filter(|_| name.iter().all(is_plain))
}
