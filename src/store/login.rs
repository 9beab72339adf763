//! Reserving and settling login attempts: `lua/reserve.lua` and `lua/settle.lua`.

use std::{fmt::Write, time::Duration};

use redis::Value;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Answer, Call, Fault, Lock, Refusal, Script, Store, SubjectId, call::parse};
use crate::{clock::millis, config::Budget, outcome::Outcome};

pub type AttemptId = [u8; 8];
/// A keyed hash of the exact name and host, which decides what a success clears.
pub type Spelling = [u8; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    Stranger,
    Device,
}

/// A budget as `lua/ladder.lua` reads it.
#[derive(Clone)]
pub struct Policy(pub(super) String);

/// The slots of one attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reservation {
    pub id: AttemptId,
    pub spelling: Spelling,
    pub account: SubjectId,
    pub address: SubjectId,
    /// When its device cookie was issued, on the store's clock. None for a stranger.
    pub device_issued: Option<u64>,
    /// `account` stands for one spelling, whose devices were crowded out of their lane.
    pub spare: bool,
}

pub enum Reserved {
    Admitted {
        failures: u32,
        at: u64,
    },
    Refused {
        address: Option<Refusal>,
        account: Option<Refusal>,
    },
    /// The device cookie is void, and nothing was reserved.
    Revoked,
    /// The device lane is closed, at least in part by other spellings, and nothing was reserved.
    Crowded,
}

#[derive(Default)]
pub struct Settled {
    /// False if an earlier report had settled the attempt.
    pub first: bool,
    /// A refusal ended that replicas may have cached.
    pub freed: bool,
    pub lock: Option<Lock>,
}

impl Lane {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Stranger => "stranger",
            Self::Device => "device",
        }
    }

    fn other(self) -> Self {
        match self {
            Self::Stranger => Self::Device,
            Self::Device => Self::Stranger,
        }
    }
}

impl Policy {
    /// An address limit of 0 exempts the address. After `report_deadline`, a pending attempt can
    /// no longer be reported.
    pub fn new(budget: &Budget, report_deadline: Duration) -> Self {
        let Budget {
            account_limit,
            address_limit,
            ..
        } = budget;
        let (window, deadline) = (millis(budget.window), millis(report_deadline));
        let mut text = format!("{window} {account_limit} {address_limit} {deadline}");
        for rung in &budget.locks {
            let _ = write!(
                text,
                " {} {}",
                rung.failures,
                rung.duration.map_or(0, millis)
            );
        }
        Self(text)
    }
}

impl Reservation {
    pub fn lane(&self) -> Lane {
        self.device_issued.map_or(Lane::Stranger, |_| Lane::Device)
    }

    pub(super) fn attempt(&self) -> [u8; 12] {
        let mut attempt = [0; 12];
        attempt[..8].copy_from_slice(&self.id);
        attempt[8..].copy_from_slice(&self.spelling);
        attempt
    }
}

impl Call {
    pub(super) fn lane_key(self, account: &SubjectId, lane: Lane) -> Self {
        let kind = if lane == Lane::Stranger {
            "account"
        } else {
            "device"
        };
        self.subject_key(account, kind, "")
    }

    pub(super) fn address_key(self, address: &SubjectId) -> Self {
        self.subject_key(address, "ip", "")
    }
}

impl Store {
    /// After a fault, slots may be taken all the same: the caller releases them.
    pub async fn reserve(&self, policy: &Policy, slots: &Reservation) -> Result<Reserved, Fault> {
        let call = |operation| Call::new(Script::Reserve, operation);
        let address = |call: Call| call.address_key(&slots.address).lock_key(&slots.address);
        let account = |call: Call| {
            call.lane_key(&slots.account, slots.lane())
                .lock_key(&slots.account)
        };
        let started = Instant::now();
        let reserve = async |call: Call| {
            let call = call.arg(&policy.0).arg(slots.attempt());
            let call = match slots.device_issued {
                Some(issued) => call.number(issued),
                None => call.arg(""),
            };
            Reserved::read(self.run_since(started, call).await?)
        };
        if !self.is_cluster() {
            return reserve(account(address(call("reserve")))).await;
        }

        let by_address = reserve(address(call("reserve_address"))).await?;
        if !matches!(by_address, Reserved::Admitted { .. }) {
            return Ok(by_address);
        }
        let by_account = reserve(account(call("reserve_account"))).await;
        if !matches!(by_account, Ok(Reserved::Admitted { .. })) {
            // As far as the caller is concerned, whatever stops this leaves a slot behind.
            let release = self.run_since(started, settle_address(slots, Outcome::Released));
            release
                .await
                .map_err(|fault| Fault::Interrupted(fault.to_string().into()))?;
        }
        by_account
    }

    /// Safe to repeat. `sealed_name` is stored only with a lock.
    pub async fn settle(
        &self,
        policy: &Policy,
        slots: &Reservation,
        outcome: Outcome,
        sealed_name: &[u8],
    ) -> Result<Settled, Fault> {
        let (account, lane) = (&slots.account, slots.lane());
        let call = |operation| Call::new(Script::Settle, operation).lane_key(account, lane);
        let judged = |call: Call| call.arg(&policy.0).arg(slots.attempt()).arg(lane.name());
        let by_account = match outcome {
            Outcome::Failure => judged(call("fail").lock_key(account)).arg(sealed_name),
            Outcome::Success => judged(
                call("succeed")
                    .lock_key(account)
                    .lane_key(account, lane.other()),
            ),
            Outcome::Released => call("release").arg(slots.attempt()),
            Outcome::Passed | Outcome::Unknown => call("keep").arg(slots.attempt()),
        };
        let (by_address, by_account) = tokio::join!(
            self.run(settle_address(slots, outcome)),
            self.run(by_account)
        );
        let settled = Settled::read(by_account?.value)?;
        // A repeat could not tell that a refusal ended, so that news outranks the address's fault.
        if !settled.freed {
            by_address?;
        }
        Ok(settled)
    }
}

fn settle_address(slots: &Reservation, outcome: Outcome) -> Call {
    let call = Call::new(Script::Settle, "settle_address").address_key(&slots.address);
    call.arg(slots.id).arg(address_state(outcome))
}

/// The state in which an outcome leaves an address's slot. None frees it.
pub(super) fn address_state(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Failure => "F",
        Outcome::Unknown => "U",
        Outcome::Success | Outcome::Released | Outcome::Passed => "",
    }
}

impl Reserved {
    fn read(answer: Answer) -> Result<Self, Fault> {
        Ok(match answer.value {
            Value::Int(-1) => Self::Revoked,
            Value::Int(-2) => Self::Crowded,
            failures @ Value::Int(_) => Self::Admitted {
                failures: parse(failures)?,
                at: answer.now,
            },
            refusals => {
                let (address, account) = parse(refusals)?;
                Self::Refused {
                    address: Refusal::read(address)?,
                    account: Refusal::read(account)?,
                }
            }
        })
    }
}

impl Settled {
    fn read(value: Value) -> Result<Self, Fault> {
        let (code, lock) = code_and_lock(value)?;
        Ok(Self {
            first: code > 0,
            freed: code == 2,
            lock,
        })
    }
}

/// A settling script's reply: a code, alone or with the lock that the report brought.
pub(super) fn code_and_lock(value: Value) -> Result<(i64, Option<Lock>), Fault> {
    match value {
        Value::Int(code) => Ok((code, None)),
        both => parse(both).and_then(|(code, lock)| Ok((code, Lock::read(lock)?))),
    }
}
