//! Whether the store can be relied on, and one log line whenever that changes.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::Serialize;
use tokio::{sync::watch, time::Instant};

/// Why a call has no answer. Never holds a credential or a stored value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the store is unreachable: {0}")]
    Unreachable(Arc<str>),
    /// Unlike `Unreachable`, after the call had left.
    #[error("a call to the store broke off: {0}")]
    Interrupted(Arc<str>),
    #[error("the store did not answer in time")]
    Slow,
    #[error("more calls are waiting than the store can answer in time")]
    Overloaded,
    #[error("the store is full: raise Redis's maxmemory, or store.memory_entries")]
    Full,
    #[error("Redis refuses writes: {0}")]
    ReadOnly(Arc<str>),
    #[error("a Cluster slot is moving")]
    Moving,
    #[error("Redis may evict locks under maxmemory-policy {0}: set it to noeviction")]
    Evicting(Arc<str>),
    #[error("this Redis was set up under another secret: use that one as PORTCULLIS_SECRET")]
    OtherSecret,
    #[error("this Redis holds format {0}, which this release does not know: upgrade Portcullis")]
    OtherFormat(Arc<str>),
    #[error("the store refused a call: {0}")]
    Failed(Arc<str>),
}

impl Fault {
    /// An outage passes by itself. The other faults are mistakes that an operator must mend.
    pub fn is_outage(&self) -> bool {
        !matches!(
            self,
            Self::Evicting(_) | Self::OtherSecret | Self::OtherFormat(_) | Self::Failed(_)
        )
    }

    /// Whether the call may have run although its answer is missing.
    pub fn may_have_run(&self) -> bool {
        matches!(self, Self::Slow | Self::Interrupted(_) | Self::Failed(_))
    }

    /// The fault as later calls meet it, which are refused without being sent.
    pub(super) fn standing(self) -> Self {
        match self {
            Self::Slow => Self::Unreachable("it did not answer in time".into()),
            Self::Interrupted(cause) => Self::Unreachable(cause),
            fault => fault,
        }
    }

    pub fn label(&self) -> &'static str {
        match self {
            Self::Unreachable(_) | Self::Interrupted(_) => "unreachable",
            Self::Slow => "slow",
            Self::Overloaded => "overloaded",
            Self::Full => "full",
            Self::ReadOnly(_) => "read_only",
            Self::Moving => "moving",
            Self::Evicting(_) => "evicting",
            Self::OtherSecret => "other_secret",
            Self::OtherFormat(_) => "other_format",
            Self::Failed(_) => "failed",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Health {
    /// Set while any part of the store fails, and for a second afterwards.
    pub fault: Option<Fault>,
    /// One for each Redis primary, or one for the `memory` store.
    pub nodes: Vec<NodeReport>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct NodeReport {
    pub address: String,
    pub up: bool,
    /// In bytes; the `memory` store counts entries.
    pub used_memory: u64,
    /// 0 if there is no limit.
    pub max_memory: u64,
    pub eviction_policy: String,
    pub append_only: bool,
    /// Whether it has written a snapshot since it started.
    pub has_saved: bool,
}

/// A store that flaps is one outage, not many.
const QUIET_BEFORE_RECOVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct HealthTracker {
    last_fault: Mutex<Option<(Instant, Fault)>>,
    pub published: watch::Sender<Health>,
}

impl HealthTracker {
    pub fn note(&self, fault: &Fault) {
        *self.last_fault.lock() = Some((Instant::now(), fault.clone()));
    }

    pub fn publish(&self, mut health: Health) {
        match &health.fault {
            Some(fault) => self.note(fault),
            None => {
                let last = self.last_fault.lock().clone();
                let recent = last.filter(|(at, _)| at.elapsed() < QUIET_BEFORE_RECOVERY);
                health.fault = recent.map(|(_, fault)| fault);
            }
        }
        let before = self.published.send_replace(health.clone()).fault;
        match (before, health.fault) {
            (Some(_), None) => tracing::info!("the store is back"),
            (before, Some(fault))
                if before
                    .as_ref()
                    .is_none_or(|before| before.is_outage() && !fault.is_outage()) =>
            {
                tracing::error!(cause = fault.label(), "store outage: {fault}");
            }
            _ => {}
        }
    }
}
