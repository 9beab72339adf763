//! Mail to owners, webhooks, and the monitoring files.

mod mail;
mod mailpit;
mod monitoring;
mod recipients;
mod webhooks;

use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::support::{Call, Received, Stack, address, eventually};

/// Two failures bring a lock that is marked for mail.
const QUICK_LOCK: &str = "[[login]]
    pad = '0s'
    account_limit = 2
    locks = [{ failures = 2, for = '48h', alert = true }]
";

fn stranger(call: Call) -> Call {
    static NEXT: AtomicUsize = AtomicUsize::new(1000);
    call.from(address(NEXT.fetch_add(1, Ordering::Relaxed)))
}

/// Guesses from ever new addresses until the account is locked for over an hour.
async fn attack(stack: &Stack, account: &str) {
    eventually("the account is locked", async || {
        let reply = stranger(stack.login(account, "guess")).send().await;
        reply.status == 429 && reply.retry_after() > 3600
    })
    .await;
}

async fn alerts(stack: &Stack, queue: &str, result: &str) -> f64 {
    stack
        .metric(
            "portcullis_alerts_total",
            &[("queue", queue), ("result", result)],
        )
        .await
}

async fn wait_for_alerts(stack: &Stack, queue: &str, result: &str, count: u32) {
    let what = format!("{count} alerts in {queue} are {result}");
    eventually(&what, async || {
        alerts(stack, queue, result).await >= count.into()
    })
    .await;
}

fn hmac(key: &[u8], content: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).unwrap();
    mac.chain_update(content).finalize().into_bytes().to_vec()
}

/// What a receiver is told to do.
fn is_signed(request: &Received, key: &[u8]) -> bool {
    let [id, time, signatures] = ["id", "timestamp", "signature"]
        .map(|name| request.header(&format!("webhook-{name}")).unwrap());
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let expected = BASE64_STANDARD.encode(hmac(key, &format!("{id}.{time}.{}", request.body)));
    now.abs_diff(time.parse().unwrap()) < 300
        && signatures
            .split(' ')
            .any(|signature| signature == format!("v1,{expected}"))
}

/// Every value in the outbox, as Redis holds it.
async fn outbox_bytes(stack: &Stack) -> String {
    let mut all = Vec::new();
    for key in stack.redis.keys("portcullis:{outbox}:*").await {
        assert!(
            stack.redis.query::<i64>(&["TTL", &key]).await > 0,
            "{key} never expires"
        );
        let parts: Vec<Vec<u8>> = match stack.redis.try_query(&["HGETALL", &key]).await {
            Ok(fields) => fields,
            Err(_) => stack.redis.query(&["ZRANGE", &key, "0", "-1"]).await,
        };
        all.extend(key.into_bytes().into_iter().chain(parts.concat()));
    }
    String::from_utf8_lossy(&all).into_owned()
}
