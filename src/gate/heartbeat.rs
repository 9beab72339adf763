//! What a replica does five times a second: follow the store's journals, and tidy up.

use std::sync::{
    Weak,
    atomic::{AtomicU64, Ordering},
};

use tokio::{sync::Mutex, time::Instant};

use super::{Gatekeeper, blocks::LONGEST_TRUSTED};
use crate::store::{Fault, HEARTBEAT, Journal, JournalPage, SubjectId};

/// How far this replica has read.
#[derive(Default)]
pub struct Positions {
    epoch: AtomicU64,
    changes: AtomicU64,
    keys: AtomicU64,
    /// The last read of the keys' journal, and the time up to which its result holds.
    keys_read: Mutex<Option<(Instant, Result<(), Fault>)>>,
}

pub async fn run(keeper: Weak<Gatekeeper>) {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        let Some(keeper) = keeper.upgrade() else {
            return;
        };
        keeper.catch_up().await;
        let now = keeper.clock.millis();
        keeper
            .metrics
            .cached_blocks
            .set(keeper.blocks.sweep(now) as i64);
        keeper.known_keys.0.sweep(now);
        let outage = keeper
            .store
            .health()
            .borrow()
            .fault
            .as_ref()
            .is_some_and(Fault::is_outage);
        keeper
            .metrics
            .fallback_active
            .set((outage && keeper.fallback.is_some()).into());
        keeper.count_unreported().await;
    }
}

impl Gatekeeper {
    /// Takes up what other replicas have changed. During an outage, what is known stays.
    pub async fn catch_up(&self) {
        let Positions {
            epoch,
            changes,
            keys,
            ..
        } = &self.positions;
        let current = self.store.epoch();
        if epoch.swap(current, Ordering::Relaxed) != current {
            self.blocks.clear();
            changes.store(0, Ordering::Relaxed);
            keys.store(0, Ordering::Relaxed);
        }
        let _ = self
            .follow(Journal::Changes, changes, |page| {
                if page.gap {
                    self.blocks.clear();
                }
                let names = page
                    .entries
                    .iter()
                    .filter_map(|(name, _)| str::from_utf8(name).ok());
                names
                    .filter_map(SubjectId::parse)
                    .for_each(|subject| self.blocks.forget(&subject));
            })
            .await;
        if !self.rules.load().apis.is_empty() {
            let _ = self.catch_up_on_keys().await;
        }
    }

    /// Callers that wait together share one read, since a page can hold 1,000 keys.
    pub(super) async fn catch_up_on_keys(&self) -> Result<(), Fault> {
        let asked = Instant::now();
        let mut last = self.positions.keys_read.lock().await;
        if let Some((_, result)) = last.as_ref().filter(|(until, _)| *until > asked) {
            return result.clone();
        }
        let started = Instant::now();
        let reading = self.follow(Journal::Keys, &self.positions.keys, |page| {
            page.entries
                .iter()
                .for_each(|(key, value)| self.known_keys.apply(key, value));
        });
        let result = reading.await;
        // Whoever waited through a time-out is not made to wait through another.
        let until = if result.is_ok() {
            started
        } else {
            Instant::now()
        };
        *last = Some((until, result.clone()));
        result
    }

    async fn follow(
        &self,
        journal: Journal,
        position: &AtomicU64,
        apply: impl Fn(&JournalPage),
    ) -> Result<(), Fault> {
        loop {
            let page = self
                .store
                .read(journal, position.load(Ordering::Relaxed))
                .await?;
            // A slower reader must not put older values over newer ones.
            if position.fetch_max(page.position, Ordering::Relaxed) < page.position {
                apply(&page);
            }
            if page.is_last() {
                return Ok(());
            }
        }
    }

    /// Has every replica drop what it has cached about the subject.
    pub(super) async fn refusals_changed(&self, subject: &SubjectId) -> Result<(), Fault> {
        self.blocks.forget(subject);
        self.store
            .append(
                Journal::Changes,
                subject.as_str().as_bytes(),
                b"",
                LONGEST_TRUSTED * 2,
            )
            .await
    }
}
