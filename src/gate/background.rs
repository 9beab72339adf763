//! Store work that nobody waits for: bounded, retried through an outage, and finished at shutdown.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinHandle,
    time::{Instant, sleep},
};

use super::{Gatekeeper, ticket};
use crate::store::Fault;

const MOST_TASKS: u32 = 8192;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// Lets the reservation that is being undone reach the store first.
const UNDO_DELAY: Duration = Duration::from_millis(10);

pub struct Background(Arc<Semaphore>);

impl Default for Background {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MOST_TASKS as usize)))
    }
}

/// A place for one task.
pub struct Room(Option<OwnedSemaphorePermit>);

impl Room {
    pub fn spawn(self, work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        // An async block around `work` would hold it twice.
        tokio::spawn(work.map(|()| drop(self.0)))
    }
}

impl Background {
    /// Waits for room, which slows the reporter down instead of losing its report.
    pub async fn room(&self) -> Room {
        Room(self.0.clone().acquire_owned().await.ok())
    }

    pub fn has_room(&self) -> bool {
        self.0.available_permits() > 0
    }

    /// Leaves half of the room to reports.
    fn spare_room(&self) -> Option<Room> {
        let is_roomy = self.0.available_permits() > MOST_TASKS as usize / 2;
        is_roomy.then(|| Room(self.0.clone().try_acquire_owned().ok()))
    }

    pub async fn finished(&self) {
        let _ = self.0.acquire_many(MOST_TASKS).await;
    }
}

impl Gatekeeper {
    /// Repeats an idempotent operation until the store takes it, or its ticket would be late.
    pub(super) async fn persist<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        operation: impl Fn() -> F,
    ) -> Option<T> {
        let started = Instant::now();
        loop {
            match operation().await {
                Ok(done) => return Some(done),
                Err(_) if started.elapsed() < ticket::LIFETIME => sleep(RETRY_PAUSE).await,
                Err(_) => {
                    self.metrics.dropped_reports.inc();
                    return None;
                }
            }
        }
    }

    /// Awaits `reserving`. If that is cancelled, or fails in a way that may have reserved all the
    /// same, what `undo` returns is run in the background.
    pub(super) async fn or_undo<T, F: Future<Output = ()> + Send + 'static>(
        &self,
        reserving: impl Future<Output = Result<T, Fault>>,
        undo: impl FnOnce() -> F,
    ) -> Result<T, Fault> {
        let guard = self.undo_on_drop(undo);
        let reserved = reserving.await;
        if !reserved.as_ref().is_err_and(Fault::may_have_run) {
            scopeguard::ScopeGuard::into_inner(guard);
        }
        reserved
    }

    /// Without room the slot stays, which errs on the safe side.
    pub(super) fn undo_on_drop<F: Future<Output = ()> + Send + 'static>(
        &self,
        undo: impl FnOnce() -> F,
    ) -> scopeguard::ScopeGuard<(), impl FnOnce(())> {
        scopeguard::guard((), |()| match self.background.spare_room() {
            Some(room) => {
                let undoing = undo();
                room.spawn(async move {
                    sleep(UNDO_DELAY).await;
                    undoing.await;
                });
            }
            None => drop(self.metrics.dropped_reports.inc()),
        })
    }
}
