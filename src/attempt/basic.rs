//! The user name of HTTP Basic.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{Headers, Refusal, request::strip_prefix_ignore_case};

/// `None` if the request offers no Basic credential, as before the first challenge.
pub(super) fn user_name(headers: &Headers) -> Result<Option<String>, Refusal> {
    // Frameworks trim more than ASCII spaces before they look for the scheme.
    let offers_basic = headers.list("authorization").any(|entry| {
        let start = entry
            .iter()
            .position(u8::is_ascii_alphanumeric)
            .unwrap_or(0);
        strip_prefix_ignore_case(&entry[start..], b"basic").is_some()
    });
    if !offers_basic {
        return Ok(None);
    }
    let mut pair = headers
        .only("authorization")?
        .and_then(|header| strip_prefix_ignore_case(header, b"basic "))
        .and_then(|encoded| STANDARD.decode(encoded.trim_ascii()).ok())
        .ok_or(Refusal::MalformedCredential)?;
    let colon = memchr::memchr(b':', &pair).ok_or(Refusal::MalformedCredential)?;
    pair.truncate(colon);
    String::from_utf8(pair)
        .map(Some)
        .map_err(|_| Refusal::NotText)
}
