//! Faults under load. `scripts/test --extended drills --nocapture` prints the figures in
//! docs/redis.md.

mod cluster;
mod failover;
mod rolling;
mod standalone;
mod traffic;

use std::time::Duration;

use super::GATE;
use crate::support::Stack;

/// The promise: logins are back this soon after a primary is.
const RECOVERY: Duration = Duration::from_secs(3);
/// How far a replica on the same machine could lag, generously.
const REPLICATION_LAG: Duration = Duration::from_millis(500);

/// With the real default timeout, where the harness would be patient.
async fn stack_on(url: &str) -> Stack {
    let config = format!("[store]\ntimeout = '200ms'\n{GATE}");
    Stack::builder().config(&config).store(url).start().await
}
