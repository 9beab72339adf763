//! The gates: admitting attempts, settling them and unlocking.

mod api;
mod api_report;
mod background;
mod blocks;
mod check;
mod consumer;
mod decision;
mod delay;
mod denial;
mod device;
mod events;
mod expiring;
mod guard;
mod heartbeat;
mod hold;
mod known_keys;
mod login;
mod login_report;
mod name;
mod operator;
mod page;
mod probe;
mod rate_limit_fields;
mod reason;
mod report;
mod rulebook;
mod status;
mod ticket;
mod unlock_link;
mod unreported;
mod waiting;
mod warnings;

use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::mpsc;

use self::{
    background::Background, blocks::Blocks, heartbeat::Positions, known_keys::KnownKeys,
    report::RecentReports, rulebook::Rulebook, unreported::Sample, waiting::WaitingRoom,
    warnings::Warnings,
};
pub use self::{
    decision::{
        Admission, CAPTCHA_HEADER, Check, Decision, Header, OUTCOME_HEADER, PROBE_HEADER, Response,
    },
    delay::Delay,
    events::{BlockEvent, Event, LockEvent, UnlockEvent, Unlocker},
    guard::{Shaping, Source},
    name::Typed,
    operator::{OperatorError, Subject},
    probe::{GUARD_HEADER, LOG_ONLY_HEADER},
    report::{Ending, OpenTicket},
    status::{ListedLock, Page, Status},
};
use crate::{
    clock::Clock,
    config::{Config, OnFailure},
    keyring::Keyring,
    metrics::Metrics,
    store::{Fault, Store},
};

pub struct Gatekeeper {
    rules: ArcSwap<Rulebook>,
    store: Store,
    fallback: Option<Store>,
    keyring: Arc<Keyring>,
    clock: Clock,
    metrics: Arc<Metrics>,
    events: mpsc::Sender<Event>,
    blocks: Blocks,
    known_keys: KnownKeys,
    positions: Positions,
    waiting: WaitingRoom,
    held_denials: delay::Places,
    recent_reports: RecentReports,
    sample: Sample,
    background: Background,
    warnings: Warnings,
}

impl Gatekeeper {
    /// Whoever keeps the receiver must read it. Dropping it turns events off.
    pub async fn start(
        config: Config,
        keyring: Keyring,
        clock: Clock,
    ) -> anyhow::Result<(Arc<Self>, mpsc::Receiver<Event>)> {
        let (keyring, metrics) = (Arc::new(keyring), Arc::<Metrics>::default());
        let settings = &config.store;
        let store = Store::open(
            settings,
            keyring.clone(),
            clock.clone(),
            metrics.store.clone(),
        );
        let fallback = matches!(settings.on_failure, OnFailure::Local)
            .then(|| Store::fallback(settings, clock.clone()));
        let (events, receiver) = mpsc::channel(events::MOST_QUEUED);
        let keeper = Arc::new(Self {
            store: store.await?,
            fallback: fallback.transpose()?,
            rules: ArcSwap::from_pointee(Rulebook::new(config, &metrics, None)),
            keyring,
            clock,
            metrics,
            events,
            blocks: Blocks::default(),
            known_keys: KnownKeys::default(),
            positions: Positions::default(),
            waiting: WaitingRoom::default(),
            held_denials: delay::Places::default(),
            recent_reports: RecentReports::default(),
            sample: Sample::default(),
            background: Background::default(),
            warnings: Warnings::default(),
        });
        keeper.catch_up().await;
        tokio::spawn(heartbeat::run(Arc::downgrade(&keeper)));
        Ok((keeper, receiver))
    }

    pub fn config(&self) -> Arc<Config> {
        self.rules.load().config.clone()
    }

    /// Takes up new gates and client rules. The store stays as it was opened.
    pub fn reconfigure(&self, config: Config) {
        let rules = Rulebook::new(config, &self.metrics, Some(&self.rules.load()));
        self.rules.store(Arc::new(rules));
        // They were worked out under the old limits.
        self.blocks.clear();
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// Resolves once every report received so far is in the store.
    pub async fn settled(&self) {
        self.background.finished().await;
    }

    fn store_for(&self, local: bool) -> &Store {
        self.fallback
            .as_ref()
            .filter(|_| local)
            .unwrap_or(&self.store)
    }

    /// Asks the store, or during an outage the fallback if there is one. `ask` is told which, and
    /// so is the caller.
    async fn ask<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        ask: impl Fn(bool) -> F,
    ) -> Result<(T, bool), Fault> {
        let mut local = false;
        loop {
            match ask(local).await {
                Err(fault) if !local && fault.is_outage() && self.fallback.is_some() => {
                    local = true
                }
                answer => return answer.map(|answer| (answer, local)),
            }
            self.metrics.fallback_calls.inc();
            if self.warnings.is_due("", "fallback") {
                tracing::error!(
                    "counting locally: limits hold per replica only, and nothing locks"
                );
            }
        }
    }
}
