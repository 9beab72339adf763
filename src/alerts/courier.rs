//! Files one queue's jobs in the store, and delivers whichever are due, whoever filed them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use futures_util::future::join_all;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::mail::Mailer;
use super::signed::SignedClient;
use super::webhook;
use crate::gate::Gatekeeper;
use crate::keyring::Purpose;
use crate::store::{Added, Queue};

/// Jobs that wait in memory for the store.
const MOST_UNFILED: usize = 4096;
const FILED_AT_ONCE: usize = 128;
const DELIVERED_AT_ONCE: usize = 8;
const PAUSE: Duration = Duration::from_secs(1);
/// With `SOON` and `PAUSE`, this gets mail out within 30 s of a hung server's return.
const LONGEST_TRY: Duration = Duration::from_secs(20);
const LEASE: Duration = Duration::from_secs(25);
const SOON: Duration = Duration::from_secs(5);
const LATER: Duration = Duration::from_secs(300);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    /// In ms since the Unix epoch.
    pub created: u64,
    pub body: String,
}

pub enum Destination {
    Mail(Box<Mailer>),
    Webhook(SignedClient),
}

/// How a try ended.
pub enum Delivery {
    Sent,
    NoOwner,
    /// The owner had a mail lately, or the lock is gone.
    Suppressed,
    Rejected(anyhow::Error),
    Deferred(Duration),
    /// The mail server is at fault rather than this job, so its return must be noticed quickly.
    ServerDown(anyhow::Error),
    Failed(anyhow::Error),
}

pub struct Courier {
    pub keeper: Arc<Gatekeeper>,
    pub retired: CancellationToken,
    /// Names the queue in logs and metrics.
    label: String,
    queue: Queue,
    destination: Destination,
    depth: Gauge,
    filed: Notify,
    warned: Mutex<Option<Instant>>,
}

/// The way in to a courier, which retires when this is dropped.
pub struct Slot {
    courier: Arc<Courier>,
    unfiled: mpsc::Sender<Job>,
}

impl Slot {
    pub fn post(&self, job: Job) {
        if self.unfiled.try_send(job).is_err() {
            self.courier
                .lose("the store does not take them fast enough");
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.courier.retired.cancel();
    }
}

impl Courier {
    pub fn new(
        keeper: &Arc<Gatekeeper>,
        label: String,
        queue: Queue,
        destination: Destination,
    ) -> Arc<Self> {
        let courier = Self {
            keeper: keeper.clone(),
            retired: CancellationToken::new(),
            depth: keeper
                .metrics()
                .outbox_depth
                .get_or_create_owned(&[("queue", label.clone())]),
            label,
            queue,
            destination,
            filed: Notify::new(),
            warned: Mutex::default(),
        };
        // Prometheus sees no increase in a series that begins at 1.
        ["sent", "failed", "dropped"]
            .into_iter()
            .for_each(|result| courier.count(result, 0));
        Arc::new(courier)
    }

    pub fn start(self: Arc<Self>, workers: &mut JoinSet<()>) -> Slot {
        let (unfiled, receiver) = mpsc::channel(MOST_UNFILED);
        workers.spawn(self.clone().file_all(receiver));
        workers.spawn(self.clone().deliver_all());
        Slot {
            courier: self,
            unfiled,
        }
    }

    async fn file_all(self: Arc<Self>, mut unfiled: mpsc::Receiver<Job>) {
        let mut jobs = Vec::new();
        while unfiled.recv_many(&mut jobs, FILED_AT_ONCE).await > 0 {
            join_all(jobs.drain(..).map(|job| self.file(job))).await;
            self.filed.notify_one();
        }
    }

    async fn file(&self, job: Job) {
        let plain = serde_json::to_vec(&job).unwrap_or_default();
        let sealed = self.keeper.keyring().data().seal(Purpose::Outbox, &plain);
        loop {
            match self
                .keeper
                .store()
                .add_job(&self.queue, &job.id, &sealed)
                .await
            {
                Ok(Added::Queued | Added::Duplicate) => return,
                Ok(Added::Full) => return self.lose("the queue is full"),
                Err(_) => sleep(PAUSE).await,
            }
        }
    }

    async fn deliver_all(self: Arc<Self>) {
        let mut running = JoinSet::new();
        while !self.retired.is_cancelled() {
            while running.try_join_next().is_some() {}
            let room = DELIVERED_AT_ONCE - running.len();
            if let Ok(taken) = self
                .keeper
                .store()
                .take_jobs(&self.queue, room, LEASE)
                .await
            {
                self.depth.set(taken.depth as i64);
                for (id, sealed) in taken.jobs {
                    running.spawn(self.clone().deliver(id, sealed));
                }
            }
            tokio::select! {
                Some(_) = running.join_next() => {}
                () = self.filed.notified(), if running.len() < DELIVERED_AT_ONCE => {}
                () = self.retired.cancelled() => {}
                () = sleep(PAUSE) => {}
            }
        }
        while running.join_next().await.is_some() {}
    }

    /// If the store fails here, the lease runs out and the job is tried again.
    async fn deliver(self: Arc<Self>, id: String, sealed: Vec<u8>) {
        let plain = self.keeper.keyring().data().open(Purpose::Outbox, &sealed);
        let retry = match plain.and_then(|plain| serde_json::from_slice(&plain).ok()) {
            Some(job) => self.attempt(&job).await,
            None => {
                self.lose("a job cannot be read");
                None
            }
        };
        let store = self.keeper.store();
        if let Some(delay) = retry {
            let _ = store.postpone_job(&self.queue, &id, delay).await;
            // Keeping its place a while bounds the calls to a receiver that is down.
            self.retired.run_until_cancelled(sleep(PAUSE)).await;
        } else {
            let _ = store.finish_job(&self.queue, &id).await;
        }
    }

    /// Tries once. Returns the delay before the next try, if there is to be one.
    pub async fn attempt(&self, job: &Job) -> Option<Duration> {
        let age = Duration::from_millis(self.keeper.clock().millis().saturating_sub(job.created));
        if age > self.queue.keep {
            self.lose("a job could not be delivered in time");
            return None;
        }
        let delivery = match &self.destination {
            Destination::Mail(mailer) => timeout(LONGEST_TRY, mailer.send(&self.keeper, job, age))
                .await
                .unwrap_or_else(|_| Delivery::ServerDown(anyhow!("the mail server is too slow"))),
            Destination::Webhook(client) => webhook::send(client, job).await,
        };
        // Waiting as long as the job is old doubles the delay with each try.
        let (result, error, retry) = match delivery {
            Delivery::Sent => ("sent", None, None),
            Delivery::NoOwner => ("no_owner", None, None),
            Delivery::Suppressed => ("suppressed", None, None),
            Delivery::Rejected(error) => ("rejected", Some(error), None),
            Delivery::Deferred(delay) => ("deferred", None, Some(delay)),
            Delivery::ServerDown(error) => ("failed", Some(error), Some(age.clamp(PAUSE, SOON))),
            Delivery::Failed(error) => ("failed", Some(error), Some(age.clamp(PAUSE, LATER))),
        };
        if let Some(error) = error {
            self.warn(format_args!("a delivery failed: {error:#}"));
        }
        self.count(result, 1);
        retry
    }

    pub fn lose(&self, cause: &str) {
        self.warn(format_args!("dropping alerts: {cause}"));
        self.count("dropped", 1);
    }

    fn count(&self, result: &str, by: u64) {
        let labels = [("queue", self.label.clone()), ("result", result.into())];
        self.keeper
            .metrics()
            .alerts
            .get_or_create(&labels)
            .inc_by(by);
    }

    fn warn(&self, message: std::fmt::Arguments) {
        let mut warned = self.warned.lock();
        if warned.is_none_or(|at| at.elapsed() >= BETWEEN_WARNINGS) {
            *warned = Some(Instant::now());
            tracing::warn!(queue = self.label, "{message}");
        }
    }
}
