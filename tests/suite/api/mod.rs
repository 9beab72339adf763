//! The API-key gate, through real Envoy and Redis with two replicas.

mod consumers;
mod guesses;
mod known_keys;

use std::time::Duration;

use crate::support::{Call, Stack, eventually};

const GATE: &str = "[[api]]\nformat = '^sk_[a-z0-9]{32}$'\n";
/// Longer than any test, so that no slot lapses on a slow machine.
const LONG_WINDOW: &str = "window = '10m'\n";

async fn start(extra: &str) -> Stack {
    Stack::start(&format!("{GATE}{LONG_WINDOW}{extra}")).await
}

fn with_key(stack: &Stack, key: &str) -> Call {
    stack.get("/v1/thing").bearer(key)
}

fn guess(stack: &Stack, n: usize) -> Call {
    with_key(stack, &format!("sk_{n:032}"))
}

async fn spend_budget(stack: &Stack, limit: usize) {
    for n in 0..limit {
        assert_eq!(guess(stack, n).send().await.status, 401);
    }
    stack.settled().await;
}

async fn known_keys(stack: &Stack) -> usize {
    stack
        .redis
        .query(&["ZCARD", "portcullis:{meta}:keys"])
        .await
}

/// Makes the first call with a valid key, and allows the second in which every replica learns it.
async fn teach(stack: &Stack, call: Call) {
    let before = known_keys(stack).await;
    assert_eq!(call.send().await.status, 200);
    eventually("the key is remembered", async || {
        known_keys(stack).await > before
    })
    .await;
    tokio::time::sleep(Duration::from_secs(1)).await;
}
