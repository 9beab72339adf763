//! Reading and changing locks by hand, and listing them: `lua/operator.lua` and `lua/index.lua`.

use std::time::Duration;

use redis::Value;
use serde::{Deserialize, Serialize};

use super::{
    Call, Fault, Lane, Lock, Policy, Refusal, Reservation, Script, Spelling, Store, SubjectId,
};
use crate::clock::millis;

const INDEX: &str = "portcullis:{meta}:locks";

/// Whose lock it is: a lane's, which failures brought, or an operator's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Stranger,
    Device,
    Operator,
}

/// Which locks an unlock lifts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Every,
    AllButOperators,
}

/// A subject's lock state.
pub struct Locks {
    pub sealed_name: Vec<u8>,
    pub devices_revoked: Option<u64>,
    pub in_force: Vec<(Holder, Lock)>,
    pub now: u64,
}

/// What a window holds.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Counts {
    /// Not reported yet.
    pub pending: u32,
    pub failed: u32,
    /// Settled as unknown or passed.
    pub undecided: u32,
    /// The failures that count towards the ladder, inside the window or not.
    pub remembered: u32,
    /// What an account's lane would answer now.
    #[serde(skip)]
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forgiven {
    /// The link's lock has ended.
    Nothing,
    /// At this time on the store's clock.
    Open(u64),
    /// A lock that is not the spelling's to lift stays on strangers.
    StillLocked(u64),
}

pub struct IndexPage {
    pub total: u64,
    pub entries: Vec<(Holder, SubjectId)>,
    /// Where the next page starts, if there may be one.
    pub next: Option<(u64, String)>,
}

impl Holder {
    pub const ALL: [Self; 3] = [Self::Stranger, Self::Device, Self::Operator];

    pub fn name(self) -> &'static str {
        match self {
            Self::Stranger => Lane::Stranger.name(),
            Self::Device => Lane::Device.name(),
            Self::Operator => "operator",
        }
    }

    fn entry(self, subject: &SubjectId) -> String {
        format!("{} {}", self.name(), subject.as_str())
    }

    fn parse_entry(entry: &str) -> Option<(Self, SubjectId)> {
        let (name, subject) = entry.split_once(' ')?;
        let holder = Self::ALL.into_iter().find(|holder| holder.name() == name)?;
        Some((holder, SubjectId::parse(subject)?))
    }
}

impl From<Lane> for Holder {
    fn from(lane: Lane) -> Self {
        match lane {
            Lane::Stranger => Self::Stranger,
            Lane::Device => Self::Device,
        }
    }
}

fn on_locks(operation: &'static str, subject: &SubjectId) -> Call {
    Call::new(Script::Operator, operation).lock_key(subject)
}

fn with_both_lanes(call: Call, account: &SubjectId) -> Call {
    call.lane_key(account, Lane::Stranger)
        .lane_key(account, Lane::Device)
}

impl Store {
    pub async fn locks(&self, subject: &SubjectId) -> Result<Locks, Fault> {
        let answer = self.run(on_locks("locks", subject)).await?;
        let now = answer.now;
        let (sealed_name, revoked, stranger, device, operator): (_, u64, Value, Value, Value) =
            answer.parse()?;
        let mut in_force = Vec::new();
        for (holder, lock) in Holder::ALL.into_iter().zip([stranger, device, operator]) {
            in_force.extend(Lock::read(lock)?.map(|lock| (holder, lock)));
        }
        Ok(Locks {
            sealed_name,
            devices_revoked: (revoked > 0).then_some(revoked),
            in_force,
            now,
        })
    }

    /// For an address, `policy` has the address's limit as its account limit, and no ladder.
    pub async fn counts(
        &self,
        policy: &Policy,
        subject: &SubjectId,
        lane: Lane,
    ) -> Result<Counts, Fault> {
        let call = Call::new(Script::Operator, "counts");
        let call = match subject.is_address() {
            true => call.address_key(subject),
            false => call.lane_key(subject, lane),
        };
        let call = call.lock_key(subject).arg(&policy.0).arg(lane.name());
        let (pending, failed, undecided, remembered, refusal) = self.run(call).await?.parse()?;
        Ok(Counts {
            pending,
            failed,
            undecided,
            remembered,
            refusal: Refusal::read(refusal)?,
        })
    }

    pub async fn is_pending(&self, slots: &Reservation) -> Result<bool, Fault> {
        let call = Call::new(Script::Operator, "is_pending").lane_key(&slots.account, slots.lane());
        self.run(call.arg(slots.attempt())).await?.parse()
    }

    /// Sets the operator's lock, until it is lifted if `length` is None.
    pub async fn lock(
        &self,
        subject: &SubjectId,
        length: Option<Duration>,
        sealed_name: &[u8],
    ) -> Result<Lock, Fault> {
        let call =
            on_locks("lock", subject).number(length.map_or(0, |length| millis(length).max(1)));
        Lock::read(self.run(call.arg(sealed_name)).await?.value)?
            .ok_or_else(|| Fault::Failed("no lock was set".into()))
    }

    /// Clears the counts and the locks. False if there were none.
    pub async fn unlock(&self, subject: &SubjectId, reach: Reach) -> Result<bool, Fault> {
        let call = on_locks("unlock", subject);
        let call = match subject.is_address() {
            true => call.address_key(subject).subject_key(subject, "slow", ""),
            false => with_both_lanes(call, subject),
        };
        self.run(call.number((reach == Reach::Every).into()))
            .await?
            .parse()
    }

    /// Clears what was done under one spelling, and the locks that rest on it. With `link`, does so
    /// only while the lock that began then in that lane is in force, and lifts it in any case.
    pub async fn forgive(
        &self,
        policy: &Policy,
        account: &SubjectId,
        spelling: Spelling,
        link: Option<(Lane, u64)>,
    ) -> Result<Forgiven, Fault> {
        let (lane, since) = link.map_or(("", 0), |(lane, since)| (lane.name(), since));
        let call = with_both_lanes(on_locks("forgive", account), account);
        let answer = self
            .run(call.arg(&policy.0).arg(spelling).arg(lane).number(since))
            .await?;
        let now = answer.now;
        Ok(match answer.parse()? {
            0 => Forgiven::Nothing,
            1 => Forgiven::Open(now),
            _ => Forgiven::StillLocked(now),
        })
    }

    pub async fn revoke_devices(
        &self,
        account: &SubjectId,
        cookie_life: Duration,
    ) -> Result<(), Fault> {
        let call = on_locks("revoke", account).lane_key(account, Lane::Device);
        self.run(call.number(millis(cookie_life))).await.map(drop)
    }

    pub async fn list(&self, holder: Holder, subject: &SubjectId, lock: Lock) -> Result<(), Fault> {
        let call = Call::new(Script::Index, "add")
            .key(INDEX)
            .arg(holder.entry(subject));
        self.run(call.number(lock.since).number(lock.ends.unwrap_or(0)))
            .await
            .map(drop)
    }

    pub async fn unlist(&self, holder: Holder, subject: &SubjectId) -> Result<(), Fault> {
        let call = Call::new(Script::Index, "remove").key(INDEX);
        self.run(call.arg(holder.entry(subject))).await.map(drop)
    }

    /// Listed locks, the soonest to end first.
    pub async fn listed(&self, after: (u64, &str), size: usize) -> Result<IndexPage, Fault> {
        let call = Call::new(Script::Index, "page")
            .key(INDEX)
            .number(after.0)
            .arg(after.1);
        let (total, scored): (u64, Vec<(String, u64)>) =
            self.run(call.number(size as u64)).await?.parse()?;
        let last = scored.last().filter(|_| scored.len() == size);
        Ok(IndexPage {
            total,
            next: last.map(|(entry, score)| (*score, entry.clone())),
            entries: scored
                .iter()
                .filter_map(|(entry, _)| Holder::parse_entry(entry))
                .collect(),
        })
    }
}
