//! Refusals and locks, as `lua/window.lua` and `lua/lockout.lua` report them.

use std::time::Duration;

use redis::Value;
use serde::{Deserialize, Serialize};

use super::{Fault, call::optional};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Full only because of attempts that are still in flight.
    Busy,
    Full,
    Locked,
    Operator,
    /// An API key that has already failed from this address.
    Repeated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub cause: Cause,
    /// None for a manual lock.
    pub wait: Option<Duration>,
    /// The lock's level, or 0.
    pub level: u8,
    /// Rests on settled failures or a lock, so that only time or an unlock can end it.
    pub firm: bool,
}

/// Times are in ms since the Unix epoch, on the store's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    /// 0 for an operator's lock.
    pub level: u8,
    pub since: u64,
    /// None for a manual lock.
    pub ends: Option<u64>,
}

impl Refusal {
    pub(super) fn read(value: Value) -> Result<Option<Self>, Fault> {
        Ok(
            optional::<(u8, i64, u8, bool)>(value)?.map(|(cause, wait, level, firm)| Self {
                cause: match cause {
                    1 => Cause::Busy,
                    2 => Cause::Full,
                    3 => Cause::Locked,
                    4 => Cause::Operator,
                    _ => Cause::Repeated,
                },
                wait: u64::try_from(wait).ok().map(Duration::from_millis),
                level,
                firm,
            }),
        )
    }
}

impl Lock {
    pub(super) fn read(value: Value) -> Result<Option<Self>, Fault> {
        Ok(
            optional::<(u8, u64, u64)>(value)?.map(|(level, since, ends)| Self {
                level,
                since,
                ends: (ends > 0).then_some(ends),
            }),
        )
    }
}
