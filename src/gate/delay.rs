//! Makes a denial take as long as a failed login.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep_until},
};

use super::{Gatekeeper, denial::Denial, rulebook::Login};

/// Past this many, a denial is answered at once, so that a flood cannot use up Envoy's streams.
const MOST_HELD: usize = 4096;

pub struct Places(Arc<Semaphore>);

impl Default for Places {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MOST_HELD)))
    }
}

/// For the caller to wait out once it has let go of the request, which can be large.
#[derive(Debug)]
pub struct Delay {
    started: Instant,
    ends: Instant,
    _place: OwnedSemaphorePermit,
}

impl Delay {
    pub(super) fn left(&self) -> Duration {
        self.ends.saturating_duration_since(Instant::now())
    }
}

impl Gatekeeper {
    pub(super) fn delay_for(
        &self,
        login: &Login,
        denial: &Denial,
        started: Instant,
    ) -> Option<Delay> {
        let length = login.hold.length(&login.gate, self.clock.now());
        Some(Delay {
            started,
            ends: started + length.filter(|_| denial.status() == 429)?,
            _place: self.held_denials.0.clone().try_acquire_owned().ok()?,
        })
    }

    pub async fn wait_out(&self, delay: Delay) {
        sleep_until(delay.ends).await;
        let held = delay.started.elapsed().as_secs_f64();
        self.metrics.hold_duration.observe(held);
    }
}
