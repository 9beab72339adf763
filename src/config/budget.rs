//! A login gate's limits and its ladder of locks.

use std::time::Duration;

use serde::Deserialize;

use super::ConfigError;
use super::values::{self, DAY, HOUR, MINUTE, SECOND, Span, ensure};

// Each counted attempt is a member of a sorted set, so the limits bound the size of a key.
pub(super) const MAX_ACCOUNT_LIMIT: u32 = 1_000;
pub(super) const MAX_ADDRESS_LIMIT: u32 = 100_000;
const MAX_RUNG_FAILURES: u32 = 4 * MAX_ACCOUNT_LIMIT;
pub(super) const MAX_RUNGS: usize = 16;
pub const MAX_LOCK: Duration = Duration::from_secs(365 * DAY.as_secs());

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Budget {
    /// The name of the gate that owns the counts, and the prefix of their keys.
    pub name: String,
    pub window: Duration,
    pub account_limit: u32,
    pub address_limit: u32,
    /// Never empty, and ascending. The first rung is at or below `account_limit`.
    pub locks: Vec<Rung>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rung {
    pub failures: u32,
    /// `None` lasts until someone unlocks. Only the last rung may.
    pub duration: Option<Duration>,
    pub alert: bool,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a lock such as { failures = 5, for = \"15m\" }"
)]
pub(super) struct RungTable {
    failures: u32,
    #[serde(rename = "for")]
    duration: String,
    #[serde(default)]
    alert: bool,
}

pub(super) struct BudgetKeys {
    pub window: Option<Span>,
    pub account_limit: Option<u32>,
    pub address_limit: Option<u32>,
    pub locks: Option<Vec<RungTable>>,
}

impl BudgetKeys {
    pub fn first_given(&self) -> Option<&'static str> {
        [
            ("window", self.window.is_some()),
            ("account_limit", self.account_limit.is_some()),
            ("address_limit", self.address_limit.is_some()),
            ("locks", self.locks.is_some()),
        ]
        .into_iter()
        .find_map(|(key, given)| given.then_some(key))
    }

    pub fn validate(&self, name: &str) -> Result<Budget, ConfigError> {
        let account_limit = values::number(
            "account_limit",
            self.account_limit.unwrap_or(5),
            1..=MAX_ACCOUNT_LIMIT,
        )?;
        Ok(Budget {
            name: name.to_owned(),
            window: values::duration("window", self.window, 15 * MINUTE, SECOND..=DAY)?,
            account_limit,
            address_limit: values::number(
                "address_limit",
                self.address_limit.unwrap_or(20),
                1..=MAX_ADDRESS_LIMIT,
            )?,
            locks: match &self.locks {
                Some(rungs) => ladder(rungs, account_limit)?,
                None => default_ladder(account_limit),
            },
        })
    }
}

fn default_ladder(account_limit: u32) -> Vec<Rung> {
    (1..)
        .zip([Some(15 * MINUTE), Some(HOUR), Some(DAY), None])
        .map(|(level, duration)| Rung {
            failures: level * account_limit,
            duration,
            alert: level >= 3,
        })
        .collect()
}

fn ladder(tables: &[RungTable], account_limit: u32) -> Result<Vec<Rung>, ConfigError> {
    ensure(
        (1..=MAX_RUNGS).contains(&tables.len()),
        "locks",
        format_args!("list 1 to {MAX_RUNGS} locks, or leave the key out for the default ladder"),
    )?;
    let mut rungs: Vec<Rung> = Vec::new();
    for (index, table) in tables.iter().enumerate() {
        let rung = table.validate(rungs.last(), account_limit);
        rungs.push(rung.map_err(|error| error.under(&format!("locks[{index}]")))?);
    }
    Ok(rungs)
}

impl RungTable {
    fn validate(&self, below: Option<&Rung>, account_limit: u32) -> Result<Rung, ConfigError> {
        let failures = values::number("failures", self.failures, 1..=MAX_RUNG_FAILURES)?;
        let duration = match self.duration.as_str() {
            "manual" => None,
            text => {
                let given = values::parse_duration(text).map_err(|mend| {
                    ConfigError::new("for", format_args!("{mend}, or \"manual\""))
                })?;
                Some(values::duration("for", None, given, SECOND..=MAX_LOCK)?)
            }
        };
        match below {
            None => ensure(
                failures <= account_limit,
                "failures",
                format_args!(
                    "account_limit stops attempts at {account_limit}, so the first lock must come by then: lower this or raise the limit"
                ),
            )?,
            Some(below) => {
                ensure(
                    below.duration.is_some(),
                    "",
                    "nothing can follow a \"manual\" lock: make that one the last",
                )?;
                ensure(
                    failures > below.failures,
                    "failures",
                    format_args!(
                        "the ladder must climb: use more than the {} of the lock before",
                        below.failures
                    ),
                )?;
                ensure(
                    duration.is_none() || duration >= below.duration,
                    "for",
                    "the ladder must climb: make this lock at least as long as the one before",
                )?;
            }
        }
        Ok(Rung {
            failures,
            duration,
            alert: self.alert,
        })
    }
}
