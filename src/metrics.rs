//! Prometheus metrics. No label holds an account or an address.

use std::{net::IpAddr, time::Duration};

use parking_lot::{Mutex, RwLock};
use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};
use serde::{Deserialize, Serialize};

use crate::store::Health;

type Labelled<const N: usize, M = Counter> = Family<[(&'static str, String); N], M>;

const QUICK_SECONDS: [f64; 12] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5,
];
const HOLD_SECONDS: [f64; 7] = [0.1, 0.25, 0.5, 1.0, 2.0, 3.0, 5.0];

pub struct Metrics {
    registry: RwLock<Registry>,
    pub decisions: Labelled<3>,
    pub outcomes: Labelled<2>,
    pub locks: Labelled<2>,
    pub unreadable: Labelled<2>,
    pub unreported: Labelled<1>,
    pub blind: Labelled<1>,
    pub invalid_tickets: Counter,
    pub dropped_reports: Counter,
    pub ignored_forwarded: Counter,
    pub check_duration: Histogram,
    pub hold_duration: Histogram,
    pub store: StoreMetrics,
    pub fallback_active: Gauge,
    pub fallback_calls: Counter,
    pub cached_blocks: Gauge,
    pub outbox_depth: Labelled<1, Gauge>,
    pub alerts: Labelled<2>,
    /// Counted over all gates, for the console.
    pub allowed: Counter,
    pub denied: Counter,
    pub failed: Counter,
    store_up: Gauge,
    store_used: Labelled<1, Gauge>,
    store_limit: Labelled<1, Gauge>,
    busiest_requests: Counter,
    busiest: Mutex<(Option<IpAddr>, u8)>,
}

/// Counts on this replica since it started.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Totals {
    pub allowed: u64,
    pub denied: u64,
    pub failed: u64,
}

#[derive(Clone)]
pub struct StoreMetrics {
    /// The operations run for requests and reports.
    pub calls: Counter,
    duration: Histogram,
}

impl Default for StoreMetrics {
    fn default() -> Self {
        Self {
            calls: Counter::default(),
            duration: Histogram::new(QUICK_SECONDS),
        }
    }
}

impl StoreMetrics {
    pub fn observe(&self, took: Duration) {
        self.calls.inc();
        self.duration.observe(took.as_secs_f64());
    }
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("portcullis");
        macro_rules! register {
            ($name:literal, $help:literal) => {
                register!($name, $help, Default::default())
            };
            ($name:literal, $help:literal, $metric:expr) => {
                registered(&mut registry, $name, $help, $metric)
            };
        }
        Self {
            decisions: register!("decisions", "Checks that a gate decided"),
            outcomes: register!("outcomes", "Attempts settled by their first report"),
            locks: register!("locks", "Locks set, by level"),
            unreadable: register!("unreadable_requests", "Requests refused as ambiguous"),
            unreported: register!("unreported_attempts", "Sampled logins that got no report"),
            blind: register!("blind_reports", "Replies that a rule could not judge"),
            invalid_tickets: register!("invalid_tickets", "Reports with a forged or late ticket"),
            dropped_reports: register!("dropped_reports", "Reports that never reached the store"),
            ignored_forwarded: register!(
                "ignored_forwarded",
                "Requests whose X-Forwarded-For came from an untrusted private peer"
            ),
            check_duration: register!(
                "check_duration_seconds",
                "Time to decide a Check, without any hold",
                Histogram::new(QUICK_SECONDS)
            ),
            hold_duration: register!(
                "hold_duration_seconds",
                "Time from a Check to the release of its held reply",
                Histogram::new(HOLD_SECONDS)
            ),
            store: StoreMetrics {
                calls: register!("store_calls", "Store operations for requests and reports"),
                duration: register!(
                    "store_call_duration_seconds",
                    "Time for the store to answer one of those",
                    Histogram::new(QUICK_SECONDS)
                ),
            },
            fallback_active: register!("fallback_active", "1 while the local fallback decides"),
            fallback_calls: register!("fallback_calls", "Operations run on the local fallback"),
            cached_blocks: register!("cached_blocks", "Blocks that this replica knows"),
            outbox_depth: register!("outbox_depth", "Alerts that wait in the store"),
            alerts: register!("alerts", "Tries at delivering mail and webhooks, by result"),
            store_up: register!("store_up", "1 while every part of the store is usable"),
            store_used: register!(
                "store_memory_used",
                "Bytes in Redis, or memory-store entries"
            ),
            store_limit: register!("store_memory_limit", "The limit on that, or 0 for none"),
            busiest_requests: register!(
                "busiest_address_requests",
                "Gated requests from the address that led recent traffic"
            ),
            allowed: Counter::default(),
            denied: Counter::default(),
            failed: Counter::default(),
            busiest: Mutex::default(),
            registry: RwLock::new(registry),
        }
    }
}

fn registered<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    /// For a part that keeps metrics of its own.
    pub fn register<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        registered(&mut self.registry.write(), name, help, metric)
    }

    /// A running majority vote: an address with most of the traffic leads nearly all the time.
    pub fn saw_address(&self, address: IpAddr) {
        let mut busiest = self.busiest.lock();
        *busiest = match *busiest {
            (leader, lead) if leader == Some(address) => {
                self.busiest_requests.inc();
                (leader, lead.saturating_add(1))
            }
            (_, 0) => (Some(address), 1),
            (leader, lead) => (leader, lead - 1),
        };
    }

    pub fn totals(&self) -> Totals {
        Totals {
            allowed: self.allowed.get(),
            denied: self.denied.get(),
            failed: self.failed.get(),
        }
    }

    /// The OpenMetrics text.
    pub fn render(&self, health: &Health) -> String {
        let registry = self.registry.write();
        self.store_up.set(health.fault.is_none().into());
        self.store_used.clear();
        self.store_limit.clear();
        for node in &health.nodes {
            let labels = [("node", node.address.clone())];
            self.store_used
                .get_or_create(&labels)
                .set(node.used_memory as i64);
            self.store_limit
                .get_or_create(&labels)
                .set(node.max_memory as i64);
        }
        let mut rendered = String::new();
        let _ = text::encode(&mut rendered, &registry);
        rendered
    }
}
