//! The time, which tests can set.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime},
};

#[derive(Clone, Debug, Default)]
pub enum Clock {
    /// The machine's clock here, and the store's own inside the store.
    #[default]
    System,
    /// Stands still until it is advanced, here and inside the store. Holds microseconds.
    Manual(Arc<AtomicU64>),
}

impl Clock {
    pub fn manual() -> Self {
        Self::Manual(Arc::new(AtomicU64::new(Self::System.millis() * 1000)))
    }

    /// Does nothing to the system's clock.
    pub fn advance(&self, by: Duration) {
        if let Self::Manual(micros) = self {
            micros.fetch_add(by.as_micros() as u64, Ordering::Relaxed);
        }
    }

    /// Since the Unix epoch.
    pub fn now(&self) -> Duration {
        match self {
            Self::System => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            Self::Manual(micros) => Duration::from_micros(micros.load(Ordering::Relaxed)),
        }
    }

    pub fn millis(&self) -> u64 {
        millis(self.now())
    }
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
