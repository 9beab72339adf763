//! `[store]`: where counts and locks are kept.

use std::time::Duration;

use serde::Deserialize;

use super::ConfigError;
use super::budget::{MAX_ACCOUNT_LIMIT, MAX_ADDRESS_LIMIT};
use super::values::{self, SECOND, Span};
use crate::store::{StoreTls, StoreUrl};

#[derive(Debug, Clone, PartialEq)]
pub struct StoreSettings {
    /// The file may leave it to a flag or the environment.
    pub url: Option<StoreUrl>,
    pub timeout: Duration,
    pub tls: StoreTls,
    pub on_failure: OnFailure,
    pub memory_entries: usize,
    pub local_account_limit: u32,
    pub local_address_limit: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    #[default]
    Deny,
    Local,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a [store] table, with the address in `url`"
)]
pub(super) struct StoreTable {
    url: Option<String>,
    timeout: Option<Span>,
    tls: StoreTls,
    on_failure: OnFailure,
    memory_entries: Option<usize>,
    local_account_limit: Option<u32>,
    local_address_limit: Option<u32>,
}

impl StoreTable {
    pub fn validate(self) -> Result<StoreSettings, ConfigError> {
        let url = self.url.map(|url| url.parse()).transpose();
        let millis = Duration::from_millis;
        Ok(StoreSettings {
            url: url.map_err(|mend| ConfigError::new("url", mend))?,
            timeout: values::duration(
                "timeout",
                self.timeout,
                millis(200),
                millis(10)..=5 * SECOND,
            )?,
            tls: self.tls,
            on_failure: self.on_failure,
            memory_entries: values::number(
                "memory_entries",
                self.memory_entries.unwrap_or(500_000),
                10..=100_000_000,
            )?,
            local_account_limit: values::number(
                "local_account_limit",
                self.local_account_limit.unwrap_or(2),
                1..=MAX_ACCOUNT_LIMIT,
            )?,
            local_address_limit: values::number(
                "local_address_limit",
                self.local_address_limit.unwrap_or(5),
                1..=MAX_ADDRESS_LIMIT,
            )?,
        })
    }
}
