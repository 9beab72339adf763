//! `[[api]]`: a prefix behind API keys.

use std::time::Duration;

use serde::Deserialize;

use super::ConfigError;
use super::budget::{MAX_ADDRESS_LIMIT, MAX_LOCK};
use super::values::{self, DAY, HOUR, MINUTE, SECOND, Span, ensure};
use crate::attempt::{KeyReader, Prefix};
use crate::outcome::Rule;

#[derive(Debug, Clone)]
pub struct ApiGate {
    pub name: String,
    pub prefix: Prefix,
    pub keys: KeyReader,
    pub required: bool,
    pub window: Duration,
    pub address_limit: u32,
    pub success: Rule,
    pub failure: Rule,
    pub forget: Rule,
    pub remember: Duration,
    pub learn_limit: u32,
    pub when_spent: WhenSpent,
    pub deny_status: u16,
    pub consumer: Option<Consumer>,
    pub cors_origins: Vec<String>,
    pub shadow: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhenSpent {
    Block,
    Slow(Duration),
    Ban(Duration),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Consumer {
    pub source: ConsumerSource,
    pub limit: u32,
    pub window: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ConsumerSource {
    /// A header of the application's reply, in lower case.
    Header(String),
    /// A filter's namespace, then the keys down to the identity.
    Metadata(Vec<String>),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an [[api]] table")]
pub(super) struct ApiTable {
    name: Option<String>,
    prefix: Option<String>,
    hosts: Vec<String>,
    header: Option<String>,
    query: Option<String>,
    format: Option<String>,
    required: bool,
    window: Option<Span>,
    address_limit: Option<u32>,
    success: Option<Rule>,
    failure: Option<Rule>,
    forget: Option<Rule>,
    remember: Option<Span>,
    learn_limit: Option<u32>,
    when_spent: WhenSpentKey,
    deny_status: Option<u16>,
    consumer: Option<ConsumerTable>,
    cors_origins: Vec<String>,
    shadow: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum WhenSpentKey {
    #[default]
    Block,
    Slow(Span),
    Ban(Span),
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { header = \"x-consumer-id\", limit = 100 }"
)]
struct ConsumerTable {
    header: Option<String>,
    metadata: Option<Vec<String>>,
    limit: u32,
    window: Option<Span>,
}

impl ApiTable {
    pub fn validate(self) -> Result<ApiGate, ConfigError> {
        let deny_status = self.deny_status.unwrap_or(429);
        ensure(
            matches!(deny_status, 403 | 429),
            "deny_status",
            "use 429 or 403",
        )?;
        ensure(
            self.failure.as_ref().is_none_or(|rule| !rule.is_empty()),
            "failure",
            "with no failure rule no guess is ever counted: write one, or leave the key out for 401 and 403",
        )?;
        let header = self.header.as_deref().unwrap_or("authorization");
        let forget = self.forget.or_else(|| self.failure.clone());
        let consumer = self.consumer.map(ConsumerTable::validate).transpose();
        Ok(ApiGate {
            name: values::gate_name("name", self.name.unwrap_or_else(|| "api".into()))?,
            prefix: Prefix::new(self.prefix.as_deref().unwrap_or("/v1/"), &self.hosts)?,
            keys: KeyReader::new(header, self.query.as_deref(), self.format.as_deref())?,
            required: self.required,
            window: values::duration("window", self.window, MINUTE, SECOND..=DAY)?,
            address_limit: values::number(
                "address_limit",
                self.address_limit.unwrap_or(30),
                1..=MAX_ADDRESS_LIMIT,
            )?,
            success: self.success.unwrap_or_else(|| Rule::statuses(&[200..=299])),
            failure: self
                .failure
                .unwrap_or_else(|| Rule::statuses(&[401..=401, 403..=403])),
            forget: forget.unwrap_or_else(|| Rule::statuses(&[401..=401])),
            remember: values::duration("remember", self.remember, HOUR, SECOND..=30 * DAY)?,
            learn_limit: values::number(
                "learn_limit",
                self.learn_limit.unwrap_or(30),
                1..=MAX_ADDRESS_LIMIT,
            )?,
            when_spent: self.when_spent.validate()?,
            deny_status,
            consumer: consumer.map_err(|error| error.under("consumer"))?,
            cors_origins: values::origins("cors_origins", &self.cors_origins)?,
            shadow: self.shadow,
        })
    }
}

impl WhenSpentKey {
    fn validate(self) -> Result<WhenSpent, ConfigError> {
        match self {
            Self::Block => Ok(WhenSpent::Block),
            Self::Slow(Span(gap)) => values::duration(
                "when_spent.slow",
                None,
                gap,
                Duration::from_millis(100)..=HOUR,
            )
            .map(WhenSpent::Slow),
            Self::Ban(Span(ban)) => {
                values::duration("when_spent.ban", None, ban, SECOND..=MAX_LOCK).map(WhenSpent::Ban)
            }
        }
    }
}

impl ConsumerTable {
    fn validate(self) -> Result<Consumer, ConfigError> {
        let source = match (self.header, self.metadata) {
            (Some(header), None) => ConsumerSource::Header(values::header_name("header", &header)?),
            (None, Some(path)) => {
                ensure(
                    (2..=8).contains(&path.len()),
                    "metadata",
                    "list the filter and then the keys, such as [\"envoy.filters.http.jwt_authn\", \"payload\", \"sub\"]",
                )?;
                ConsumerSource::Metadata(path)
            }
            _ => {
                return Err(ConfigError::new(
                    "",
                    "set exactly one of `header` and `metadata`",
                ));
            }
        };
        Ok(Consumer {
            source,
            limit: values::number("limit", self.limit, 1..=10_000_000)?,
            window: values::duration("window", self.window, MINUTE, SECOND..=DAY)?,
        })
    }
}
