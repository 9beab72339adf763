//! The login gate, through real Envoy and Redis with two replicas.

mod addresses;
mod bursts;
mod outages;
mod outcomes;
mod privacy;
mod refusals;
mod reports;
mod resets;
mod shadow;
mod tenants;

use crate::support::{QUICK_LOGIN, Stack, StackBuilder};

/// A stack that settles through the guard, and one that settles through the access log.
fn both_ways(config: &str) -> [StackBuilder; 2] {
    [Stack::builder(), Stack::builder().log_only()].map(|builder| builder.config(config))
}

fn log_only() -> StackBuilder {
    Stack::builder().log_only().config(QUICK_LOGIN)
}
