//! Reads Envoy's `AttributeContext.HttpRequest` in place.
//!
//! prost would count a reference for each header's name and value, which took a sixth of a denial.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::wire;
use crate::attempt::{Headers, Request};

const METHOD: u32 = 2;
const HEADERS: u32 = 3;
const PATH: u32 = 4;
const HOST: u32 = 5;
const SCHEME: u32 = 6;
const BODY: u32 = 11;
const RAW_BODY: u32 = 12;
/// Takes the place of `HEADERS` under `encode_raw_headers`.
const HEADER_MAP: u32 = 13;

/// None if the message is malformed.
pub fn read(message: &[u8]) -> Option<Request<'_>> {
    let mut request = Request {
        headers: Headers(Vec::with_capacity(32)),
        ..Request::default()
    };
    let mut add_header = |entry| {
        let mut parts: [&[u8]; 3] = Default::default();
        each_field(entry, |number, bytes| {
            if let Some(part) = parts.get_mut(number as usize - 1) {
                *part = bytes;
            }
            Some(())
        })?;
        let [name, value, raw_value] = parts;
        request
            .headers
            .0
            .push((name, wire::either(raw_value, value)));
        Some(())
    };
    each_field(message, |number, bytes| {
        match number {
            METHOD => request.method = bytes,
            PATH => request.path = bytes,
            HOST => request.host = bytes,
            SCHEME => request.https = bytes == b"https",
            BODY | RAW_BODY => request.body = wire::either(bytes, request.body),
            HEADERS => add_header(bytes)?,
            HEADER_MAP => each_field(bytes, |_, entry| add_header(entry))?,
            _ => {}
        }
        Some(())
    })?;
    // A client that lies about this only makes its own cookie stricter.
    request.https |= request.headers.first("x-forwarded-proto") == Some(b"https");
    Some(request)
}

/// Gives `take` each length-delimited field with its number, which is at least 1.
fn each_field<'a>(
    mut message: &'a [u8],
    mut take: impl FnMut(u32, &'a [u8]) -> Option<()>,
) -> Option<()> {
    while !message.is_empty() {
        match decode_key(&mut message).ok()? {
            (number, WireType::LengthDelimited) => {
                let length = decode_varint(&mut message).ok()?.try_into().ok()?;
                take(number, message.split_off(..length)?)?;
            }
            (number, kind) => {
                skip_field(kind, number, &mut message, DecodeContext::default()).ok()?
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use envoy_types::pb::envoy::{
        config::core::v3::{HeaderMap, HeaderValue},
        service::auth::v3::attribute_context::HttpRequest,
    };
    use prost::Message;

    use super::*;

    fn sent() -> HttpRequest {
        HttpRequest {
            id: "7".into(),
            method: "POST".into(),
            path: "/login?next=/".into(),
            host: "app.example".into(),
            scheme: "https".into(),
            size: 300,
            ..Default::default()
        }
    }

    #[test]
    fn text_and_raw_forms_read_alike() {
        let (name, value, body) = ("cookie", "c".repeat(200), "b".repeat(300));
        let as_text = HttpRequest {
            headers: [(name.into(), value.clone())].into(),
            body: body.clone(),
            ..sent()
        };
        let header = HeaderValue {
            key: name.into(),
            raw_value: value.clone().into(),
            ..Default::default()
        };
        let as_raw = HttpRequest {
            header_map: Some(HeaderMap {
                headers: vec![header],
            }),
            raw_body: body.clone().into(),
            ..sent()
        };
        for message in [as_text.encode_to_vec(), as_raw.encode_to_vec()] {
            let Request {
                method,
                path,
                host,
                https,
                headers,
                body: read_body,
            } = read(&message).unwrap();
            assert_eq!(
                [method, path, host, read_body],
                ["POST", "/login?next=/", "app.example", &body].map(str::as_bytes)
            );
            assert!(https && headers.0 == [(name.as_bytes(), value.as_bytes())]);
        }
    }

    #[test]
    fn a_cut_message_is_refused_whenever_prost_refuses_it() {
        let message = HttpRequest {
            headers: [("a".into(), "b".into())].into(),
            ..sent()
        }
        .encode_to_vec();
        for cut in (0..message.len()).map(|length| &message[..length]) {
            assert_eq!(read(cut).is_some(), HttpRequest::decode(cut).is_ok());
        }
        assert!(read(&[2, 0]).is_none(), "field 0");
    }
}
