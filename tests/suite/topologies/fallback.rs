//! `on_failure = "local"`: each replica counts alone while Redis is away.

use super::{GATE, guesses_let_through};
use crate::support::{PASSWORD, Signal, Stack, address, eventually, parallel};

async fn one_replica(on_failure: &str) -> Stack {
    let config = format!("[store]\non_failure = '{on_failure}'\n{GATE}");
    Stack::builder().replicas(1).config(&config).start().await
}

async fn falls_back(stack: &Stack) -> bool {
    stack.metric("portcullis_fallback_active", &[]).await == 1.0
}

#[tokio::test]
async fn without_opting_in_an_outage_lets_nobody_through() {
    let mut stack = one_replica("deny").await;
    stack.redis.process.kill();
    assert_eq!(stack.login("alice", PASSWORD).send().await.status, 503);
    assert_eq!(stack.app.count(), 0);
    assert!(!falls_back(&stack).await);
}

#[tokio::test]
async fn the_local_limits_are_tighter_loud_and_end_with_the_outage() {
    let mut stack = one_replica("local").await;
    assert!(!falls_back(&stack).await);
    stack.redis.process.kill();

    assert_eq!(guesses_let_through(&stack, "alice", 100).await, 2);
    let before = stack.app.count();
    parallel((0..100).map(|n| stack.login(&format!("name-{n}"), "wrong"))).await;
    assert_eq!(stack.app.count() - before, 5);
    // More than either limit, so successes are settled locally too.
    for _ in 0..7 {
        let login = stack.login("bob", PASSWORD).from(address(1));
        assert_eq!(login.send().await.status, 200);
    }
    eventually("the metric shows it", async || falls_back(&stack).await).await;
    let log = stack.log();
    let warned = |line: &str| line.contains("local") && !line.contains("INFO");
    assert!(log.lines().any(warned), "{log}");

    stack.redis.restart().await;
    eventually("Redis counts again", async || !falls_back(&stack).await).await;
    assert_eq!(guesses_let_through(&stack, "carol", 100).await, 5);
}

#[tokio::test]
async fn blocks_that_the_replica_knows_stay_in_force() {
    let mut stack = one_replica("local").await;
    let spray = |n| stack.login(&format!("name-{n}"), "wrong").from(address(1));
    for n in 0..20 {
        assert_eq!(spray(n).send().await.status, 401);
    }
    assert_eq!(spray(20).send().await.status, 429);
    for status in [401, 401, 401, 401, 401, 429] {
        assert_eq!(stack.login("alice", "wrong").send().await.status, status);
    }

    stack.redis.process.kill();
    eventually("the fallback is in use", async || {
        let served = stack.login("bob", PASSWORD).send().await.status == 200;
        served && falls_back(&stack).await
    })
    .await;
    // Longer than a replica normally trusts its cache without word from Redis.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    assert_eq!(stack.login("alice", PASSWORD).send().await.status, 429);
    let blocked = stack.login("carol", PASSWORD).from(address(1));
    assert_eq!(blocked.send().await.status, 429);
}

/// A replica with the wrong secret is misconfigured, which is no outage to ride out.
#[tokio::test]
async fn the_fallback_does_not_hide_a_wrong_secret() {
    let first = one_replica("deny").await;
    assert_eq!(first.login("alice", "wrong").send().await.status, 401);
    let second = Stack::builder()
        .replicas(1)
        .config(&format!("[store]\non_failure = 'local'\n{GATE}"))
        .store(&first.redis.url())
        .env("PORTCULLIS_SECRET", "another-secret-that-is-32-bytes-long")
        .start()
        .await;
    assert_eq!(second.login("alice", PASSWORD).send().await.status, 503);
}

#[tokio::test]
async fn calls_that_never_left_need_no_undoing() {
    let mut stack = one_replica("local").await;
    stack.redis.process.kill();
    eventually("the outage is noticed", async || falls_back(&stack).await).await;
    assert_eq!(stack.login("alice", PASSWORD).send().await.status, 200);
    // Undoing would be retried for minutes, and a shutdown would wait for it.
    stack.sidecars[0].process.signal(Signal::TERM);
    stack.sidecars[0].process.exited().await;
    assert!(!stack.log().contains("unfinished"), "{}", stack.log());
}
