//! The trusted-device cookie: a few signed tokens, so that one browser can serve several accounts.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use cookie::{Cookie, SameSite};

use super::{decision::Header, name::Exact};
use crate::{
    attempt::Headers,
    clock::millis,
    config::LoginGate,
    keyring::{Keyring, Purpose},
};

const MOST_ACCOUNTS: usize = 4;
/// When it was issued, in ms on the store's clock, and a signature.
pub type Token = [u8; 8 + 16];

#[derive(Default)]
pub struct Presented {
    /// When the token for this account was issued, if there is a valid one.
    pub issued: Option<u64>,
    /// The tokens that a new cookie should carry over.
    pub others: Vec<Token>,
}

/// `exact` is called only if there is a cookie.
pub fn presented(
    gate: &LoginGate,
    keyring: &Keyring,
    headers: &Headers,
    exact: impl FnOnce() -> Exact,
    now: u64,
) -> Option<Presented> {
    let devices = gate.devices.as_ref()?;
    let (_, value) = headers
        .cookies()
        .find(|(name, _)| *name == devices.cookie.as_bytes())?;
    let mut bytes = [0; size_of::<Token>() * MOST_ACCOUNTS];
    let length = BASE64_URL_SAFE_NO_PAD
        .decode_slice(value, &mut bytes)
        .ok()?;

    let (exact, mut presented) = (exact(), Presented::default());
    for token in bytes[..length].as_chunks().0 {
        let token: &Token = token;
        let (stamp, signature) = token.split_first_chunk()?;
        let issued = u64::from_be_bytes(*stamp);
        if issued.saturating_add(millis(devices.lifetime)) <= now {
            continue;
        }
        if keyring.verify(Purpose::Device, &signed(gate, &exact, stamp), signature) {
            presented.issued = presented.issued.max(Some(issued));
        } else if presented.others.len() < MOST_ACCOUNTS - 1 {
            presented.others.push(*token);
        }
    }
    Some(presented)
}

/// The `set-cookie` header that trusts this browser. None if the gate trusts no devices.
pub fn trust(
    gate: &LoginGate,
    keyring: &Keyring,
    (exact, issued): (&Exact, u64),
    others: &[Token],
    https: bool,
) -> Option<Header> {
    let devices = gate.devices.as_ref()?;
    let stamp = issued.to_be_bytes();
    let signature = keyring.sign(Purpose::Device, &signed(gate, exact, &stamp));
    let value =
        BASE64_URL_SAFE_NO_PAD.encode([&stamp, &signature[..], others.as_flattened()].concat());
    let mut cookie = Cookie::build((devices.cookie.as_str(), value))
        .path("/")
        .http_only(true)
        .same_site(devices.same_site)
        .secure(
            devices
                .secure
                .unwrap_or(https || devices.same_site == SameSite::None),
        )
        .max_age(devices.lifetime.try_into().ok()?);
    if let Some(domain) = &devices.domain {
        cookie = cookie.domain(domain);
    }
    Some(("set-cookie", cookie.to_string().into()))
}

fn signed<'a>(gate: &'a LoginGate, exact: &'a Exact, stamp: &'a [u8; 8]) -> [&'a [u8]; 3] {
    [gate.name.as_bytes(), exact.as_bytes(), stamp]
}
