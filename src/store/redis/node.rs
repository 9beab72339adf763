//! One Redis primary: the calls that wait for it, sent together.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use redis::{Cmd, Value, aio::MultiplexedConnection};
use tokio::task::JoinSet;
use tokio::{
    sync::{Semaphore, mpsc, oneshot},
    time::{Instant, timeout_at},
};

use super::{Shared, monitor::Monitor};
use crate::{
    clock::Clock,
    store::{Answer, Call, Fault, Script, url::Address},
};

const MOST_QUEUED: usize = 16_384;
/// Bounds how long one script call keeps Redis from its other clients.
const LARGEST_BATCH: usize = 128;
/// One runs in Redis while the next is on its way. More would only make batches smaller.
const BATCHES_IN_FLIGHT: usize = 4;

pub struct Node {
    pub address: Address,
    pub monitor: Arc<Monitor>,
    queue: mpsc::Sender<Job>,
    _monitoring: JoinSet<()>,
}

struct Job {
    call: Call,
    slot: u16,
    deadline: Instant,
    reply: oneshot::Sender<Result<Answer, Fault>>,
}

impl Node {
    pub fn start(address: Address, holds_identity: bool, shared: Arc<Shared>) -> Self {
        let (queue, jobs) = mpsc::channel(MOST_QUEUED);
        let monitor = Arc::new(Monitor::new(
            address.clone(),
            holds_identity,
            shared.clone(),
        ));
        tokio::spawn(dispatch(jobs, monitor.clone(), shared));
        let monitoring = JoinSet::from_iter([monitor.clone().run()]);
        Self {
            address,
            monitor,
            queue,
            _monitoring: monitoring,
        }
    }

    pub async fn run(&self, call: Call, slot: u16, deadline: Instant) -> Result<Answer, Fault> {
        self.monitor.permits(call.script)?;
        let (reply, answer) = oneshot::channel();
        let job = Job {
            call,
            slot,
            deadline,
            reply,
        };
        self.queue.try_send(job).map_err(|_| Fault::Overloaded)?;
        answer.await.unwrap_or(Err(Fault::Slow))
    }
}

/// Takes whatever is waiting, with no timer: a lone call leaves at once, and a flood fills batches.
async fn dispatch(mut jobs: mpsc::Receiver<Job>, monitor: Arc<Monitor>, shared: Arc<Shared>) {
    let in_flight = Arc::new(Semaphore::new(BATCHES_IN_FLIGHT));
    while let Ok(permit) = in_flight.clone().acquire_owned().await {
        let mut batch = Vec::new();
        if jobs.recv_many(&mut batch, LARGEST_BATCH).await == 0 {
            return;
        }
        shed(&mut batch, shared.timeout);
        let (monitor, shared) = (monitor.clone(), shared.clone());
        tokio::spawn(async move {
            send(batch, &monitor, &shared.clock).await;
            drop(permit);
        });
    }
}

/// Under overload, calls that could only just make it would drag their whole batch past its deadline.
fn shed(batch: &mut Vec<Job>, timeout: Duration) {
    let cutoff = Instant::now() + timeout / 4;
    for late in batch.extract_if(.., |job| job.deadline < cutoff || job.reply.is_closed()) {
        let _ = late.reply.send(Err(Fault::Overloaded));
    }
}

async fn send(mut batch: Vec<Job>, monitor: &Monitor, clock: &Clock) {
    let Some(deadline) = batch.iter().map(|job| job.deadline).min() else {
        return;
    };
    let connection = monitor.connection();
    batch.sort_by_key(|job| (job.call.script, job.slot));
    let groups = batch.chunk_by(|a, b| (a.call.script, a.slot) == (b.call.script, b.slot));
    let replies = join_all(groups.map(async |group| {
        let calls: Vec<_> = group.iter().map(|job| &job.call).collect();
        let reply =
            async { evaluate(&mut connection.clone()?, calls[0].script, &calls, clock).await };
        (
            group.len(),
            timeout_at(deadline, reply)
                .await
                .unwrap_or(Err(Fault::Slow)),
        )
    }))
    .await;

    let mut waiting = batch.into_iter().map(|job| job.reply);
    for (count, reply) in replies {
        let group = waiting.by_ref().take(count);
        match reply.and_then(|reply| Answer::split(reply, count)) {
            Ok(answers) => group
                .zip(answers)
                .for_each(|(job, answer)| drop(job.send(Ok(answer)))),
            Err(fault) => group.for_each(|job| drop(job.send(Err(fault.clone())))),
        }
    }
}

/// Runs `calls`, which are all of `script` and in one Cluster slot, as one script call.
pub async fn evaluate(
    connection: &mut MultiplexedConnection,
    script: Script,
    calls: &[&Call],
    clock: &Clock,
) -> Result<Value, Fault> {
    let mut command = Cmd::with_capacity(4 + calls.len() * 10, 64 + calls.len() * 256);
    let key_count: usize = calls.iter().map(|call| call.keys().len()).sum();
    command
        .arg("EVALSHA")
        .arg(&script.bundle().sha)
        .arg(key_count);
    calls
        .iter()
        .flat_map(|call| call.keys())
        .for_each(|key| _ = command.arg(key));
    match clock {
        Clock::System => command.arg(""),
        Clock::Manual(_) => command.arg(clock.millis()),
    };
    calls
        .iter()
        .flat_map(|call| call.arguments())
        .for_each(|argument| _ = command.arg(argument));

    let mut reply = connection.send_packed_command(&command).await?;
    // A restart, a promotion or SCRIPT FLUSH empties the script cache.
    if matches!(&reply, Value::ServerError(error) if error.code() == "NOSCRIPT") {
        redis::cmd("SCRIPT")
            .arg("LOAD")
            .arg(&script.bundle().source)
            .exec_async(connection)
            .await?;
        reply = connection.send_packed_command(&command).await?;
    }
    match reply {
        Value::ServerError(error) => Err(redis::RedisError::from(error).into()),
        reply => Ok(reply),
    }
}
