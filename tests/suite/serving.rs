//! The server process: its sockets, its health, its log and how it stops.

use envoy_types::pb::envoy::service::auth::v3::{
    CheckRequest, authorization_client::AuthorizationClient,
};
use serde_json::Value;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::support::{
    Call, PASSWORD, QUICK_LOGIN, Sidecar, Signal, Stack, address, eventually, free_port, grpc,
    parallel, tally,
};

#[tokio::test]
async fn serves_on_a_unix_socket_also_after_a_crash() {
    let folder = tempfile::tempdir().unwrap();
    let socket = format!("unix:{}/gate.sock", folder.path().display());
    let builder = Stack::builder().config(QUICK_LOGIN).replicas(1);
    let mut stack = builder.env("PORTCULLIS_LISTEN", &socket).start().await;
    stack.fail("alice", 5).await;
    stack.sidecars[0].restart().await;
    eventually("the lock is served again", async || {
        stack.login("alice", PASSWORD).send().await.status == 429
    })
    .await;
}

#[tokio::test]
async fn the_memory_store_is_exact_and_when_full_denies_and_keeps_its_locks() {
    let builder = Stack::builder().config("store.memory_entries = 1000\n[[login]]\npad = '0s'");
    let stack = builder.store("memory").replicas(1).start().await;
    let guesses = (0..300).map(|n| stack.login("alice", "wrong").from(address(n)));
    assert_eq!(tally(&parallel(guesses).await), [(401, 5), (429, 295)]);

    let stuffing = (0..1000).map(|n| stack.login(&format!("user{n}"), "wrong").from(address(n)));
    let statuses: Vec<_> = tally(&parallel(stuffing).await)
        .iter()
        .map(|count| count.0)
        .collect();
    assert_eq!(statuses, [401, 503]);
    assert_eq!(stack.login("alice", PASSWORD).send().await.status, 429);
}

#[tokio::test]
async fn grpc_health_ignores_redis_and_turns_on_sigterm() {
    let dead_redis = format!("redis://127.0.0.1:{}", free_port());
    let sidecar =
        Sidecar::start("server.shutdown_delay = '25s'\n[[login]]", &dead_redis, &[]).await;
    let mut health = HealthClient::new(grpc::channel(&sidecar).await);
    let mut status = async || {
        health
            .check(HealthCheckRequest::default())
            .await
            .unwrap()
            .into_inner()
            .status()
    };
    assert_eq!(status().await, ServingStatus::Serving);
    sidecar.process.signal(Signal::TERM);
    eventually("it reports stopping", async || {
        status().await == ServingStatus::NotServing
    })
    .await;
    let probe = async |path| {
        Call::new(sidecar.metrics_port, "GET", path)
            .send()
            .await
            .status
    };
    assert_eq!(
        (probe("/healthz").await, probe("/readyz").await),
        (200, 503)
    );
}

#[tokio::test]
async fn sigterm_lets_held_replies_finish_and_settle() {
    let mut stack = Stack::builder()
        .config("[[login]]\npad = '3s'")
        .replicas(1)
        .start()
        .await;
    // Opens the log stream, which Envoy never closes and which must not hold up the exit.
    stack.settle(stack.login("bob", PASSWORD)).await;
    let guess = tokio::spawn(stack.login("alice", "wrong").send());
    eventually("the guard has the reply", async || {
        stack
            .envoy
            .stat("http.public.ext_proc.stream_msgs_sent")
            .await
            == 2
    })
    .await;
    tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    stack.sidecars[0].process.signal(Signal::TERM);

    assert_eq!(guess.await.unwrap().status, 401);
    assert!(stack.sidecars[0].process.exited().await.success());
    assert_eq!(stack.slots("account").await, "F");
}

#[tokio::test]
async fn every_log_line_can_be_json() {
    let builder = Stack::builder()
        .config(QUICK_LOGIN)
        .env("PORTCULLIS_LOG_FORMAT", "json");
    let mut stack = builder.env("PORTCULLIS_LOG", "debug").start().await;
    stack.fail("alice", 5).await;
    stack.redis.process.kill();
    stack.login("bob", PASSWORD).send().await;
    eventually("the outage is logged", async || {
        let log = stack.log();
        let lines: Vec<Value> = log
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        lines.iter().any(|line| line["level"] == "ERROR")
    })
    .await;
}

#[tokio::test]
async fn a_check_of_a_plain_tcp_connection_passes() {
    let sidecar = Sidecar::start("", "memory", &[]).await;
    let mut client = AuthorizationClient::new(grpc::channel(&sidecar).await);
    let reply = client.check(CheckRequest::default()).await.unwrap();
    assert_eq!(reply.into_inner().status.unwrap().code, 0);
}
