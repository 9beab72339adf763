//! Portcullis on Sentinel, on Cluster, with TLS and ACL users, and while any of them fails.

mod certificates;
mod drills;
mod fallback;
mod following;
mod grpc_access;
mod rig;
mod secured;

use crate::support::{PASSWORD, Stack, address, eventually, parallel, tally};

/// Holding replies would only slow these tests down.
const GATE: &str = "[[login]]\npad = '0s'\n";

/// Waits until a run of logins succeeds that is long enough to meet every replica and shard.
async fn logins_work(stack: &Stack) {
    eventually("logins work", async || {
        let logins = (0..20).map(|n| {
            let id = rand::random_range(0..60_000);
            let login = stack.login(&format!("probe-{id}-{n}"), PASSWORD);
            login.from(address(200_000 + id))
        });
        tally(&parallel(logins).await) == [(200, 20)]
    })
    .await;
}

/// Sends parallel wrong passwords from many addresses, and says how many reached the application.
async fn guesses_let_through(stack: &Stack, account: &str, guesses: usize) -> usize {
    let before = stack.app.count();
    let first = rand::random_range(300_000..4_000_000);
    let guess = |n| stack.login(account, "wrong").from(address(first + n));
    parallel((0..guesses).map(guess)).await;
    stack.app.count() - before
}
