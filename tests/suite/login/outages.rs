//! Every fault of Redis denies, is logged once, and ends without a restart.

use std::time::{Duration, Instant};

use crate::support::{
    Call, DENIAL_BODY, PASSWORD, QUICK_LOGIN, Redis, Sidecar, Stack, eventually, free_port,
    parallel, tally,
};

async fn assert_denying(stack: &Stack) {
    let login = |n: usize| stack.login(&format!("user{n}"), PASSWORD);
    let before = stack.app.count();
    let replies = parallel((0..20).map(login)).await;
    assert_eq!(tally(&replies), [(503, 20)]);
    assert_eq!(replies[0].body, DENIAL_BODY);
    assert_eq!(stack.app.count(), before);
    assert_eq!(
        stack.envoy.stat("http.public.ext_authz.error").await,
        0,
        "Envoy gave up first"
    );
    for sidecar in &stack.sidecars {
        let ready = Call::new(sidecar.metrics_port, "GET", "/readyz")
            .send()
            .await;
        assert_eq!(ready.status, 200);
    }
}

/// Waits until logins in a row, which Envoy spreads over the replicas, all get `status`.
async fn wait_for_status(stack: &Stack, status: u16) {
    eventually(&format!("logins get {status}"), async || {
        for _ in 0..6 {
            let name = format!("user{}", rand::random::<u64>());
            let call = stack
                .login(&name, PASSWORD)
                .from(crate::support::address(rand::random_range(0..1000)));
            if call.send().await.status != status {
                return false;
            }
        }
        true
    })
    .await;
}

/// Runs a fault that a Redis command starts and another ends, and checks that a lock outlives it.
async fn survives(start: &[&str], end: &[&str]) {
    let stack = Stack::start(QUICK_LOGIN).await;
    stack.fail("locked", 5).await;
    stack.redis.query::<()>(start).await;
    wait_for_status(&stack, 503).await;
    assert_denying(&stack).await;
    stack.redis.query::<()>(end).await;
    wait_for_status(&stack, 200).await;
    assert_eq!(stack.login("locked", PASSWORD).send().await.status, 429);
}

#[tokio::test]
async fn full() {
    survives(
        &["CONFIG", "SET", "maxmemory", "1"],
        &["CONFIG", "SET", "maxmemory", "0"],
    )
    .await;
}

#[tokio::test]
async fn read_only() {
    let nobody = free_port().to_string();
    survives(
        &["REPLICAOF", "127.0.0.1", &nobody],
        &["REPLICAOF", "NO", "ONE"],
    )
    .await;
}

#[tokio::test]
async fn short_of_replicas() {
    let needing = |count| ["CONFIG", "SET", "min-replicas-to-write", count];
    survives(&needing("1"), &needing("0")).await;
}

#[tokio::test]
async fn evicting() {
    let policy = |name| {
        [
            "CONFIG",
            "SET",
            "maxmemory",
            "1gb",
            "maxmemory-policy",
            name,
        ]
    };
    survives(&policy("volatile-lru"), &policy("noeviction")).await;
}

#[tokio::test]
async fn evicting_with_config_blocked_as_managed_services_do() {
    let arguments = [
        "--maxmemory",
        "1gb",
        "--maxmemory-policy",
        "allkeys-lru",
        "--rename-command",
        "CONFIG",
        "",
    ];
    let redis = Redis::start_with("redis-server", &arguments).await;
    let stack = Stack::builder()
        .config(QUICK_LOGIN)
        .redis(redis)
        .start()
        .await;
    assert_denying(&stack).await;
    assert!(stack.log().contains("noeviction"), "the log names the mend");
}

#[tokio::test]
async fn under_another_secret() {
    let first = Stack::start(QUICK_LOGIN).await;
    first.fail("alice", 1).await;
    let second = Stack::builder()
        .config(QUICK_LOGIN)
        .store(&first.redis.url())
        .env("PORTCULLIS_SECRET", &"x".repeat(32))
        .start()
        .await;
    assert_denying(&second).await;
    assert!(second.log().contains("secret"));
    first.fail("alice", 1).await;
}

#[tokio::test]
async fn flushed_scripts_are_no_outage() {
    let stack = Stack::start(QUICK_LOGIN).await;
    stack.fail("alice", 2).await;
    stack.redis.query::<()>(&["SCRIPT", "FLUSH"]).await;
    stack.fail("alice", 3).await;
    assert_eq!(stack.login("alice", PASSWORD).send().await.status, 429);
}

#[tokio::test]
async fn dead_with_one_log_line_however_many_requests() {
    let mut stack = Stack::start(QUICK_LOGIN).await;
    wait_for_status(&stack, 200).await;
    stack.settled().await;
    let before: Vec<_> = stack.sidecars.iter().map(Sidecar::log).collect();
    stack.redis.process.kill();
    for _ in 0..5 {
        assert_denying(&stack).await;
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    for (sidecar, before) in stack.sidecars.iter().zip(before) {
        assert_eq!(sidecar.log()[before.len()..].lines().count(), 1);
    }
    stack.redis.restart().await;
    wait_for_status(&stack, 200).await;
}

#[tokio::test]
async fn down_before_the_sidecar_starts() {
    let mut redis = Redis::start().await;
    redis.process.kill();
    let mut stack = Stack::builder()
        .config(QUICK_LOGIN)
        .redis(redis)
        .start()
        .await;
    assert_denying(&stack).await;
    stack.redis.restart().await;
    wait_for_status(&stack, 200).await;
}

/// The best of several rounds must meet the promised times, so a busy machine does not fail it.
#[tokio::test]
async fn frozen_denies_within_250_ms_and_recovers_within_2_s() {
    let stack = Stack::start("store.timeout = '200ms'\n[[login]]\npad = '0s'").await;
    wait_for_status(&stack, 200).await;
    eventually("an outage meets both times", async || {
        stack.redis.process.freeze();
        let first = stack.login("alice", PASSWORD).send().await;
        assert_eq!(first.status, 503);
        assert_denying(&stack).await;
        stack.redis.process.thaw();
        let thawed = Instant::now();
        wait_for_status(&stack, 200).await;
        first.elapsed < Duration::from_millis(250) && thawed.elapsed() < Duration::from_secs(2)
    })
    .await;
}
