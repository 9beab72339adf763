//! Where the counts and locks live. The only caller of Redis.

mod api;
mod call;
mod health;
mod identity;
mod journal;
mod login;
mod memory;
mod operator;
mod outbox;
mod redis;
mod refusal;
mod script;
mod subject;
mod url;

use std::{sync::Arc, time::Duration};

use tokio::task::JoinSet;
use tokio::{sync::watch, time::Instant};

pub use self::{
    api::{Allowance, ApiPolicy, CallSettled, ConsumerCall, KeyCall},
    health::{Fault, Health, NodeReport},
    journal::{Journal, JournalPage},
    login::{AttemptId, Lane, Policy, Reservation, Reserved, Settled, Spelling},
    operator::{Counts, Forgiven, Holder, IndexPage, Locks, Reach},
    outbox::{Added, Queue, Taken, Turn},
    refusal::{Cause, Lock, Refusal},
    subject::{Digest, SubjectId},
    url::{StoreTls, StoreUrl},
};
use self::{
    call::{Answer, Call},
    health::HealthTracker,
    memory::Memory,
    redis::Redis,
    script::Script,
};
use crate::{clock::Clock, config::StoreSettings, keyring::Keyring, metrics::StoreMetrics};

/// How often the store is checked on, and its journals are read.
pub const HEARTBEAT: Duration = Duration::from_millis(200);

pub struct Store {
    backend: Arc<Backend>,
    health: Arc<HealthTracker>,
    metrics: StoreMetrics,
    /// Ends with the store.
    watcher: JoinSet<()>,
}

enum Backend {
    Memory(Memory),
    Redis(Redis),
}

impl Store {
    /// Fails only on bad settings: a Redis that is down is connected to when it comes up.
    pub async fn open(
        settings: &StoreSettings,
        keyring: Arc<Keyring>,
        clock: Clock,
        metrics: StoreMetrics,
    ) -> anyhow::Result<Self> {
        let backend = match &settings.url {
            Some(StoreUrl::Memory) => Backend::Memory(Memory::new(settings.memory_entries, clock)?),
            Some(StoreUrl::Redis(url)) => {
                Backend::Redis(Redis::open(url, settings, keyring, clock).await?)
            }
            None => anyhow::bail!("no store is named: pass --store memory or --store redis://HOST"),
        };
        let mut store = Self::unwatched(backend, metrics);
        let (backend, health) = (store.backend.clone(), store.health.clone());
        health.publish(backend.health());
        store.watcher.spawn(async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                health.publish(backend.health());
            }
        });
        Ok(store)
    }

    /// A `memory` store that stands in during an outage, and keeps out of logs and metrics.
    pub fn fallback(settings: &StoreSettings, clock: Clock) -> anyhow::Result<Self> {
        let memory = Memory::new(settings.memory_entries, clock)?;
        Ok(Self::unwatched(
            Backend::Memory(memory),
            StoreMetrics::default(),
        ))
    }

    fn unwatched(backend: Backend, metrics: StoreMetrics) -> Self {
        Self {
            backend: Arc::new(backend),
            health: Arc::default(),
            metrics,
            watcher: JoinSet::new(),
        }
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.published.subscribe()
    }

    /// True also for a store that is merely behind.
    pub fn is_answering(&self) -> bool {
        let fault = &self.health.published.borrow().fault;
        matches!(fault, None | Some(Fault::Slow | Fault::Overloaded))
    }

    /// Changes whenever the store may have lost data: a new connection, or a flush.
    pub fn epoch(&self) -> u64 {
        match &*self.backend {
            Backend::Memory(_) => 0,
            Backend::Redis(redis) => redis.epoch(),
        }
    }

    fn is_cluster(&self) -> bool {
        matches!(&*self.backend, Backend::Redis(redis) if redis.is_cluster())
    }

    async fn run(&self, call: Call) -> Result<Answer, Fault> {
        self.run_since(Instant::now(), call).await
    }

    /// The time-out counts from `started`, so that several calls can share one.
    async fn run_since(&self, started: Instant, call: Call) -> Result<Answer, Fault> {
        let for_request = call.script <= Script::ApiReserve;
        let answer = match &*self.backend {
            Backend::Memory(memory) => memory.run(&call),
            Backend::Redis(redis) => redis.run(call, started).await,
        };
        if for_request {
            self.metrics.observe(started.elapsed());
        }
        answer.inspect_err(|fault| self.health.note(fault))
    }
}

impl Backend {
    fn health(&self) -> Health {
        match self {
            Self::Memory(memory) => memory.health(),
            Self::Redis(redis) => redis.health(),
        }
    }
}
