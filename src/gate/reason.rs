//! Why a Check ended as it did, and a gate's counters for that.

use std::sync::Arc;

use prometheus_client::metrics::counter::Counter;

use crate::{metrics::Metrics, outcome::Outcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Reserved,
    TrustedDevice,
    KnownKey,
    NoCredential,
    /// The rest are denials.
    AddressLimit,
    AccountLimit,
    Locked,
    OperatorLock,
    Busy,
    DenyList,
    Unreadable,
    StoreFault,
    BadKey,
    RepeatedKey,
    ConsumerLimit,
}

/// In the enum's order.
const LABELS: [&str; 15] = [
    "reserved",
    "trusted_device",
    "known_key",
    "no_credential",
    "address_limit",
    "account_limit",
    "locked",
    "operator_lock",
    "busy",
    "deny_list",
    "unreadable",
    "store_fault",
    "bad_key",
    "repeated_key",
    "consumer_limit",
];
const FIRST_DENIAL: usize = Reason::AddressLimit as usize;
const OUTCOMES: [Outcome; 5] = [
    Outcome::Success,
    Outcome::Failure,
    Outcome::Released,
    Outcome::Passed,
    Outcome::Unknown,
];

/// Made when the rules load, so that counting needs no look-up and every series starts at 0.
pub struct Tally {
    metrics: Arc<Metrics>,
    decisions: [Counter; LABELS.len()],
    outcomes: [(Outcome, Counter); OUTCOMES.len()],
    pub unreported: Counter,
    pub blind: Counter,
}

impl Tally {
    pub fn new(metrics: &Arc<Metrics>, gate: &str, shadow: bool) -> Self {
        let gate = || ("gate", gate.to_owned());
        let denied = if shadow { "would_deny" } else { "denied" };
        Self {
            decisions: std::array::from_fn(|at| {
                let decision = if at < FIRST_DENIAL { "allowed" } else { denied };
                let labels = [
                    gate(),
                    ("decision", decision.into()),
                    ("reason", LABELS[at].into()),
                ];
                metrics.decisions.get_or_create_owned(&labels)
            }),
            outcomes: OUTCOMES.map(|outcome| {
                let labels = [gate(), ("outcome", outcome.label().into())];
                (outcome, metrics.outcomes.get_or_create_owned(&labels))
            }),
            unreported: metrics.unreported.get_or_create_owned(&[gate()]),
            blind: metrics.blind.get_or_create_owned(&[gate()]),
            metrics: metrics.clone(),
        }
    }

    pub fn decided(&self, reason: Reason) {
        self.decisions[reason as usize].inc();
        let allowed = (reason as usize) < FIRST_DENIAL;
        if allowed {
            &self.metrics.allowed
        } else {
            &self.metrics.denied
        }
        .inc();
    }

    pub fn settled(&self, outcome: Outcome) {
        self.outcomes
            .iter()
            .find(|(counted, _)| *counted == outcome)
            .map(|(_, count)| count.inc());
        if outcome == Outcome::Failure {
            self.metrics.failed.inc();
        }
    }
}
