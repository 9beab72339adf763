//! Alerts that wait to be delivered: `lua/outbox.lua`.

use std::time::Duration;

use super::{Call, Fault, Script, Store};
use crate::clock::millis;

const PREFIX: &str = "portcullis:{outbox}";
const BETWEEN_MAILS: Duration = Duration::from_secs(24 * 3600);

pub struct Queue {
    pub name: String,
    pub capacity: u64,
    /// The queue is dropped this long after its newest job was added.
    pub keep: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Added {
    Queued,
    /// The id is among the last `capacity` that were added.
    Duplicate,
    Full,
}

pub struct Taken {
    /// All that the queue holds, due or not.
    pub depth: u64,
    /// Ids and sealed jobs.
    pub jobs: Vec<(String, Vec<u8>)>,
}

/// Whether a job may mail an owner, who gets one mail a day at most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Send,
    /// By an earlier try of the same job.
    AlreadySent,
    TakenFor(Duration),
}

impl Queue {
    fn call(&self, operation: &'static str) -> Call {
        let keys = ["due", "jobs", "seen"].map(|kind| format!("{PREFIX}:{}:{kind}", self.name));
        keys.iter()
            .fold(Call::new(Script::Outbox, operation), |call, key| {
                call.key(key)
            })
    }
}

impl Store {
    pub async fn add_job(&self, queue: &Queue, id: &str, sealed: &[u8]) -> Result<Added, Fault> {
        let call = queue.call("add").arg(id).arg(sealed);
        let call = call.number(queue.capacity).number(millis(queue.keep));
        Ok(match self.run(call).await?.parse::<u8>()? {
            0 => Added::Queued,
            1 => Added::Duplicate,
            _ => Added::Full,
        })
    }

    /// The jobs are due again after `lease`, unless they are finished or postponed first.
    pub async fn take_jobs(
        &self,
        queue: &Queue,
        most: usize,
        lease: Duration,
    ) -> Result<Taken, Fault> {
        let call = queue.call("take").number(most as u64).number(millis(lease));
        let (depth, jobs) = self.run(call).await?.parse()?;
        Ok(Taken { depth, jobs })
    }

    pub async fn postpone_job(
        &self,
        queue: &Queue,
        id: &str,
        delay: Duration,
    ) -> Result<(), Fault> {
        self.run(queue.call("postpone").arg(id).number(millis(delay)))
            .await
            .map(drop)
    }

    pub async fn finish_job(&self, queue: &Queue, id: &str) -> Result<(), Fault> {
        self.run(queue.call("finish").arg(id)).await.map(drop)
    }

    pub async fn claim_mail(&self, owner: &str, id: &str) -> Result<Turn, Fault> {
        let wait: i64 = self.run(turn_call("claim", owner, id)).await?.parse()?;
        Ok(match wait {
            0 => Turn::Send,
            ..0 => Turn::AlreadySent,
            wait => Turn::TakenFor(Duration::from_millis(wait.unsigned_abs())),
        })
    }

    pub async fn note_mail_sent(&self, owner: &str, id: &str) -> Result<(), Fault> {
        self.run(turn_call("sent", owner, id)).await.map(drop)
    }
}

fn turn_call(operation: &'static str, owner: &str, id: &str) -> Call {
    let call = Call::new(Script::Outbox, operation).key(&format!("{PREFIX}:mailed:{owner}"));
    call.arg(id).number(millis(BETWEEN_MAILS))
}
