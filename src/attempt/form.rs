//! URL-encoded forms and queries.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::{
    MAX_FORM_FIELDS, Refusal,
    field::{Field, Found, Given},
    target::split_at_byte,
};

pub(super) fn scan<'a>(text: &'a [u8], fields: &[Field]) -> Result<Found<'a>, Refusal> {
    let mut found = Found::default();
    if text.is_empty() {
        return Ok(found);
    }
    if memchr::memchr2_iter(b'&', b';', text)
        .nth(MAX_FORM_FIELDS - 1)
        .is_some()
    {
        return Err(Refusal::TooManyFields);
    }
    for pair in text.split(|&byte| byte == b'&') {
        if pair.contains(&b';') {
            refuse_fields_between_semicolons(pair, fields)?;
        }
        let (key, value) = split_at_byte(pair, b'=');
        found.offer(fields, &decode_key(key)?, || decode_value(value))?;
    }
    Ok(found)
}

/// Older parsers also split at `;`, and Go drops a pair that has one.
fn refuse_fields_between_semicolons(pair: &[u8], fields: &[Field]) -> Result<(), Refusal> {
    for piece in pair.split(|&byte| byte == b';') {
        let key = decode_key(split_at_byte(piece, b'=').0)?;
        let key = Given::new(&key);
        if key.is_method_override() || fields.iter().any(|field| field.flat.is(&key) != Ok(false)) {
            return Err(Refusal::AmbiguousField);
        }
    }
    Ok(())
}

fn decode_key(key: &[u8]) -> Result<Cow<'_, str>, Refusal> {
    if has_wide_escape(key) {
        return Err(Refusal::AmbiguousField);
    }
    Ok(form_urlencoded::parse(key).next().unwrap_or_default().0)
}

/// Strict, where `form_urlencoded` would replace bytes that are not UTF-8.
fn decode_value(value: &[u8]) -> Result<Cow<'_, str>, Refusal> {
    if has_wide_escape(value) {
        return Err(Refusal::AmbiguousField);
    }
    let decoded = if value.contains(&b'+') {
        let spaced: Vec<u8> = value
            .iter()
            .map(|&b| if b == b'+' { b' ' } else { b })
            .collect();
        percent_decode(&spaced)
            .decode_utf8()
            .map(|text| text.into_owned().into())
    } else {
        percent_decode(value).decode_utf8()
    };
    decoded.map_err(|_| Refusal::NotText)
}

/// ASP.NET decodes `%u0061` as `a`.
fn has_wide_escape(text: &[u8]) -> bool {
    text.windows(2).any(|pair| pair.eq_ignore_ascii_case(b"%u"))
}
