//! A login gate's `devices`: the cookie that a successful login earns.

use std::time::Duration;

use cookie::SameSite;
use serde::Deserialize;

use super::ConfigError;
use super::values::{self, DAY, SECOND, Span, ensure};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Devices {
    pub cookie: String,
    pub lifetime: Duration,
    pub same_site: SameSite,
    pub domain: Option<String>,
    /// `None` marks the cookie Secure when the request came over HTTPS.
    pub secure: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a table such as { enabled = false }"
)]
pub(super) struct DevicesTable {
    enabled: Option<bool>,
    cookie: Option<String>,
    lifetime: Option<Span>,
    same_site: SameSiteKey,
    domain: Option<String>,
    secure: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SameSiteKey {
    Strict,
    #[default]
    Lax,
    None,
}

impl DevicesTable {
    pub fn validate(self, gate: &str) -> Result<Option<Devices>, ConfigError> {
        let cookie = self.cookie.unwrap_or_else(|| format!("portcullis_{gate}"));
        // Cookie names and header names are both HTTP tokens.
        ensure(
            cookie.len() <= 64 && http::HeaderName::try_from(&cookie).is_ok(),
            "cookie",
            "not a cookie name: use up to 64 letters, digits, _ and -",
        )?;
        let in_domain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-');
        ensure(
            self.domain.as_ref().is_none_or(|domain| {
                (1..=253).contains(&domain.len()) && domain.bytes().all(in_domain)
            }),
            "domain",
            "write a bare domain in ASCII, such as \"example.com\"",
        )?;
        let same_site = match self.same_site {
            SameSiteKey::Strict => SameSite::Strict,
            SameSiteKey::Lax => SameSite::Lax,
            SameSiteKey::None => SameSite::None,
        };
        let host_only = cookie.starts_with("__Host-");
        ensure(
            !host_only || self.domain.is_none(),
            "domain",
            "browsers drop a __Host- cookie that has a domain: remove this key",
        )?;
        let needs_secure =
            host_only || cookie.starts_with("__Secure-") || same_site == SameSite::None;
        ensure(
            !needs_secure || self.secure != Some(false),
            "secure",
            "browsers drop this cookie unless it is Secure, given its name or same_site: remove this key",
        )?;
        let devices = Devices {
            cookie,
            // Browsers keep no cookie for longer than 400 days.
            lifetime: values::duration("lifetime", self.lifetime, 90 * DAY, SECOND..=400 * DAY)?,
            same_site,
            domain: self.domain,
            secure: self.secure.or(needs_secure.then_some(true)),
        };
        Ok(self.enabled.unwrap_or(true).then_some(devices))
    }
}
