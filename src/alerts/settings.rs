//! `[alerts]` and `[[webhook]]`.

use std::fmt;
use std::path::PathBuf;

use lettre::message::Mailbox;
use serde::Deserialize;
use url::Url;

use super::letter::Templates;
use super::smtp::SmtpServer;
use crate::config::ConfigError;
use crate::config::values::ensure;

const MAX_WEBHOOKS: usize = 16;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings {
    pub mail: Option<Mail>,
    pub webhooks: Vec<Webhook>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Mail {
    pub smtp: SmtpServer,
    pub from: Mailbox,
    pub recipients: Recipients,
    pub public_url: Url,
    pub templates: Templates,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Recipients {
    Lookup(Endpoint),
    /// In lower case.
    Domains(Vec<String>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Webhook {
    pub endpoint: Endpoint,
    pub events: Vec<Topic>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Lock,
    Unlock,
    AddressBlock,
    StoreOutage,
}

/// A URL as the file spells it. Hidden from `Debug`, since such URLs often hold a token.
#[derive(Clone, PartialEq)]
pub struct Endpoint(pub(super) String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [alerts] table")]
pub struct AlertsTable {
    smtp: String,
    smtp_ca: Option<PathBuf>,
    from: String,
    owner_lookup: Option<String>,
    #[serde(default)]
    domains: Vec<String>,
    public_url: String,
    templates: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[webhook]] table")]
pub struct WebhookTable {
    url: String,
    events: Option<Vec<Topic>>,
}

impl Settings {
    pub fn validate(
        alerts: Option<AlertsTable>,
        tables: Vec<WebhookTable>,
    ) -> Result<Self, ConfigError> {
        let mail = alerts.map(AlertsTable::validate).transpose();
        let mail = mail.map_err(|error| error.under("alerts"))?;
        ensure(
            tables.len() <= MAX_WEBHOOKS,
            "webhook",
            format_args!("use at most {MAX_WEBHOOKS}"),
        )?;
        let mut webhooks = Vec::new();
        for (index, table) in tables.into_iter().enumerate() {
            let webhook = table.validate(&webhooks);
            webhooks.push(webhook.map_err(|error| error.under(&format!("webhook[{index}]")))?);
        }
        Ok(Self { mail, webhooks })
    }
}

impl AlertsTable {
    fn validate(self) -> Result<Mail, ConfigError> {
        let recipients = match (self.owner_lookup, self.domains.is_empty()) {
            (Some(url), true) => Recipients::Lookup(Endpoint::parse("owner_lookup", url)?),
            (None, false) => Recipients::Domains(domains(self.domains)?),
            _ => {
                let mend = "set either owner_lookup or domains, so that only owners get mail";
                return Err(ConfigError::new("owner_lookup", mend));
            }
        };
        let public_url = http_url("public_url", &self.public_url)?;
        ensure(
            public_url.as_str() == public_url.origin().ascii_serialization() + "/",
            "public_url",
            "write the site's scheme and host with no path, such as \"https://www.example.com\"",
        )?;
        let from = self.from.parse().map_err(|_| {
            ConfigError::new(
                "from",
                "write an address, such as \"Example <security@example.com>\"",
            )
        })?;
        Ok(Mail {
            smtp: SmtpServer::parse(&self.smtp, self.smtp_ca.as_deref())?,
            from,
            recipients,
            public_url,
            templates: Templates::load(self.templates.as_deref())
                .map_err(|mend| ConfigError::new("templates", mend))?,
        })
    }
}

impl WebhookTable {
    fn validate(self, earlier: &[Webhook]) -> Result<Webhook, ConfigError> {
        let endpoint = Endpoint::parse("url", self.url)?;
        ensure(
            earlier.iter().all(|webhook| webhook.endpoint != endpoint),
            "url",
            "an earlier webhook has this URL: list all its events there",
        )?;
        let all = [
            Topic::Lock,
            Topic::Unlock,
            Topic::AddressBlock,
            Topic::StoreOutage,
        ];
        let events = self.events.unwrap_or_else(|| all.into());
        ensure(
            !events.is_empty(),
            "events",
            "name an event, or leave the key out for all of them",
        )?;
        Ok(Webhook { endpoint, events })
    }
}

impl Endpoint {
    fn parse(key: &str, text: String) -> Result<Self, ConfigError> {
        http_url(key, &text).map(|_| Self(text))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Endpoint(..)")
    }
}

fn http_url(key: &str, text: &str) -> Result<Url, ConfigError> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| ConfigError::new(key, "write a URL that starts with https:// or http://"))
}

fn domains(domains: Vec<String>) -> Result<Vec<String>, ConfigError> {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-".contains(&byte);
    ensure(
        domains.iter().all(|domain| {
            domain.split('.').all(|label| !label.is_empty()) && domain.bytes().all(plain)
        }),
        "domains",
        "write whole ASCII domains with no @ or wildcard, such as \"example.com\"",
    )?;
    Ok(domains
        .iter()
        .map(|domain| domain.to_ascii_lowercase())
        .collect())
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    fn alerts_with(key: &str, value: &str) -> String {
        let usual = [
            ("smtp", "'smtp://127.0.0.1:1025'"),
            ("from", "'security@example.com'"),
            (
                "owner_lookup",
                "'http://127.0.0.1:8080/owner?token=hunter2'",
            ),
            ("public_url", "'https://www.example.com'"),
        ];
        let pairs = usual
            .into_iter()
            .filter(|(name, _)| *name != key)
            .chain([(key, value)]);
        let lines = pairs.filter(|(_, value)| !value.is_empty());
        lines.fold("[alerts]\n".into(), |text, (name, value)| {
            format!("{text}{name} = {value}\n")
        })
    }

    #[test]
    fn each_mistake_names_its_key_and_no_secret() {
        let in_alerts = [
            ("smtp", "'imap://user:hunter2@mail.example.com'"),
            ("smtp", "'smtp://user:hunter2@mail.example.com?tls=none'"),
            ("smtp", "'smtp://mail.example.com?tls=opportunistic'"),
            ("smtp", "'smtps://mail.example.com?tls=none'"),
            ("smtp", "'smtp://user:hunter2#x@mail.example.com'"),
            ("smtp_ca", "'Cargo.toml'"),
            ("smtp_ca", "'no-such-file'"),
            ("from", "'security'"),
            ("owner_lookup", ""),
            ("owner_lookup", "'ftp://hunter2@example.com'"),
            ("public_url", "'www.example.com'"),
            ("public_url", "'https://www.example.com/app'"),
            ("public_url", "'https://hunter2@www.example.com'"),
            ("templates", "'no-such-folder'"),
        ];
        let hook = "[[webhook]]\nurl = 'https://example.com/hunter2'\n";
        let others = [
            (
                alerts_with("domains", "['example.com']"),
                "alerts.owner_lookup",
            ),
            (
                alerts_with("owner_lookup", "") + "domains = ['*.example.com']",
                "alerts.domains",
            ),
            (hook.replace("https", "file"), "webhook[0].url"),
            (hook.repeat(2), "webhook[1].url"),
            (hook.repeat(17), "webhook"),
            (format!("{hook}events = []"), "webhook[0].events"),
            (format!("{hook}events = ['locks']"), "webhook[0].events[0]"),
        ];
        let in_alerts =
            in_alerts.map(|(key, value)| (alerts_with(key, value), format!("alerts.{key}")));
        for (text, key) in in_alerts
            .into_iter()
            .chain(others.map(|(text, key)| (text, key.into())))
        {
            let error = Config::parse(&text).unwrap_err();
            assert_eq!(error.key, key, "{text}");
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn debug_output_hides_passwords_and_tokens() {
        let text = alerts_with("smtp", "'smtps://user:hunter2@mail.example.com'");
        let settings = Config::parse(&text).unwrap().alerts;
        let shown = format!("{settings:?}");
        assert!(
            shown.contains("mail.example.com") && !shown.contains("hunter2"),
            "{shown}"
        );
    }
}
