//! Reserving and settling API calls: `lua/api_reserve.lua` and `lua/api_settle.lua`.

use std::time::Duration;

use redis::Value;
use serde::{Deserialize, Serialize};

use super::{
    Answer, AttemptId, Call, Digest, Fault, Lock, Refusal, Script, Store, SubjectId,
    call::parse,
    login::{address_state, code_and_lock},
};
use crate::{clock::millis, config::WhenSpent, outcome::Outcome};

#[derive(Clone, Copy)]
pub struct ApiPolicy {
    pub window: Duration,
    /// 0 exempts the address.
    pub limit: u32,
    pub when_spent: WhenSpent,
}

/// One call with a key that is not known to be good.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyCall {
    pub id: AttemptId,
    pub fingerprint: Digest,
    pub address: SubjectId,
}

/// One call against a consumer's limit.
#[derive(Clone)]
pub struct ConsumerCall {
    pub id: AttemptId,
    pub consumer: SubjectId,
    pub window: Duration,
    pub limit: u32,
}

/// What is left of a limit after an admission.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub remaining: u32,
    pub rises_in: Duration,
}

pub struct CallSettled {
    /// False if an earlier report had settled the call.
    pub first: bool,
    pub may_teach: bool,
    pub ban: Option<Lock>,
}

impl KeyCall {
    fn keys(&self, script: Script, operation: &'static str) -> Call {
        Call::new(script, operation)
            .address_key(&self.address)
            .lock_key(&self.address)
    }

    fn suffix(&self) -> SubjectId {
        SubjectId::digest("", &self.fingerprint)
    }
}

impl ConsumerCall {
    fn key(&self, script: Script, operation: &'static str) -> Call {
        Call::new(script, operation).subject_key(&self.consumer, "consumer", "")
    }
}

impl Store {
    /// With `joins`, the call shares the slot of a first call with its key that is still in flight;
    /// without, that is a busy refusal.
    pub async fn reserve_call(
        &self,
        policy: ApiPolicy,
        call: &KeyCall,
        joins: bool,
    ) -> Result<Result<Allowance, Refusal>, Fault> {
        let slow_lane = match policy.when_spent {
            WhenSpent::Slow(interval) => millis(interval),
            _ => 0,
        };
        let (address, key) = (&call.address, call.suffix());
        let reserve = call
            .keys(Script::ApiReserve, "reserve")
            .subject_key(address, "slow", "")
            .subject_key(address, "calls", key.tag())
            .subject_key(address, "repeats", key.tag())
            .number(millis(policy.window))
            .number(policy.limit.into())
            .number(slow_lane)
            .arg(call.fingerprint)
            .arg(call.id)
            .number(joins.into());
        read_admission(self.run(reserve).await?)
    }

    /// `learn_limit` is how many keys the address may teach in a window, or 0 if this call teaches
    /// nothing. Each `teaching` kind has a count of its own.
    pub async fn settle_call(
        &self,
        policy: ApiPolicy,
        call: &KeyCall,
        outcome: Outcome,
        (teaching, learn_limit): (&str, u32),
    ) -> Result<CallSettled, Fault> {
        let ban = match policy.when_spent {
            WhenSpent::Ban(length) => millis(length),
            _ => 0,
        };
        let settle = call
            .keys(Script::ApiSettle, "settle")
            .subject_key(&call.address, "calls", call.suffix().tag())
            .subject_key(&call.address, "taught", teaching)
            .number(millis(policy.window))
            .number(policy.limit.into())
            .number(ban)
            .arg(call.fingerprint)
            .arg(call.id)
            .arg(address_state(outcome))
            .number(learn_limit.into());
        let (code, ban) = code_and_lock(self.run(settle).await?.value)?;
        Ok(CallSettled {
            first: code > 0,
            may_teach: code == 2,
            ban,
        })
    }

    /// Whether the address may keep one more key known in this window.
    pub async fn may_renew(
        &self,
        address: &SubjectId,
        fingerprint: &Digest,
        window: Duration,
        most: u32,
    ) -> Result<bool, Fault> {
        let call =
            Call::new(Script::ApiSettle, "renew").subject_key(address, "taught", ":renewals");
        let call = call.arg(fingerprint).number(millis(window));
        self.run(call.number(most.into())).await?.parse()
    }

    pub async fn consume(&self, call: &ConsumerCall) -> Result<Result<Allowance, Refusal>, Fault> {
        let consume = call
            .key(Script::ApiReserve, "consume")
            .number(millis(call.window));
        read_admission(
            self.run(consume.number(call.limit.into()).arg(call.id))
                .await?,
        )
    }

    /// Counts a call that was let in before its consumer was known.
    pub async fn charge(&self, call: &ConsumerCall) -> Result<(), Fault> {
        let charge = call
            .key(Script::ApiSettle, "charge")
            .number(millis(call.window));
        self.run(charge.arg(call.id)).await.map(drop)
    }

    pub async fn refund(&self, call: &ConsumerCall) -> Result<(), Fault> {
        self.run(call.key(Script::ApiSettle, "refund").arg(call.id))
            .await
            .map(drop)
    }
}

fn read_admission(answer: Answer) -> Result<Result<Allowance, Refusal>, Fault> {
    let mut values = answer.parse::<Vec<Value>>()?.into_iter();
    let mut next = || values.next().unwrap_or_default();
    Ok(match Refusal::read(next())? {
        Some(refusal) => Err(refusal),
        None => Ok(Allowance {
            remaining: parse(next())?,
            rises_in: Duration::from_millis(parse(next())?),
        }),
    })
}
