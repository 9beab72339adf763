//! How each way that an attempt can end is settled, by the guard and by the log alike.

use std::time::Duration;

use super::both_ways;
use crate::support::{Answer, PASSWORD, QUICK_LOGIN, Stack, eventually, free_port};

/// The account's slots and the address's.
async fn slots(stack: &Stack) -> [String; 2] {
    [stack.slots("account").await, stack.slots("ip").await]
}

#[tokio::test]
async fn replies_are_judged_by_the_gates_rules() {
    let config = "[[login]]
        pad = '0s'
        success = { status = 302, location = '^/home' }
        pass = { status = 302, location = '^/second-factor' }
        release = { status = 419 }";
    let redirect = |to| Answer::status(302).header("location", to);
    for builder in both_ways(config) {
        let stack = builder.start().await;
        for (answer, expected) in [
            (Answer::status(200), ["F", "F"]),
            (redirect("/login?error"), ["FF", "FF"]),
            (Answer::status(419), ["FF", "FF"]),
            (Answer::status(500), ["FFU", "FFU"]),
            (redirect("/second-factor"), ["FFUU", "FFU"]),
            (redirect("/home"), ["", "FFU"]),
        ] {
            let case = format!("{answer:?}");
            stack.app.script(move |_| answer.clone());
            stack.settle(stack.login("alice", "any")).await;
            assert_eq!(slots(&stack).await, expected, "{case}");
        }
    }
}

#[tokio::test]
async fn the_outcome_header_decides_and_no_client_sees_or_forges_it() {
    for builder in both_ways(QUICK_LOGIN) {
        let stack = builder.start().await;
        for (status, outcome, expected) in [
            (200, "failure", ["F", "F"]),
            (400, "release", ["F", "F"]),
            (200, "pass", ["FU", "F"]),
            (302, "success", ["", "F"]),
        ] {
            stack
                .app
                .script(move |_| Answer::status(status).header("x-portcullis-outcome", outcome));
            let reply = stack.settle(stack.login("alice", "any")).await;
            assert_eq!(reply.header("x-portcullis-outcome"), None);
            assert_eq!(slots(&stack).await, expected, "{outcome}");
        }
        assert_eq!(
            stack.get("/").send().await.header("x-portcullis-outcome"),
            None
        );

        stack
            .app
            .script(|request| match request.header("x-portcullis-outcome") {
                Some(echoed) => Answer::status(401).header("x-portcullis-outcome", echoed),
                None => Answer::status(401),
            });
        stack
            .settle(
                stack
                    .login("alice", "any")
                    .header("x-portcullis-outcome", "success"),
            )
            .await;
        assert_eq!(stack.slots("account").await, "F");
    }
}

#[tokio::test]
async fn an_application_that_is_down_costs_its_users_nothing() {
    for builder in both_ways(QUICK_LOGIN) {
        let stack = builder.upstream(free_port()).start().await;
        for _ in 0..7 {
            assert_eq!(
                stack.settle(stack.login("alice", PASSWORD)).await.status,
                503
            );
        }
        assert_eq!(slots(&stack).await, ["", ""]);
    }
}

#[tokio::test]
async fn a_time_out_keeps_its_slot() {
    for builder in both_ways(QUICK_LOGIN) {
        let cap = "max_stream_duration: { max_stream_duration: 30s }";
        let stack = builder.edit_envoy(cap, "timeout: 1s").start().await;
        stack.app.pause();
        assert_eq!(
            stack.settle(stack.login("alice", PASSWORD)).await.status,
            504
        );
        assert_eq!(slots(&stack).await, ["U", "U"]);
    }
}

#[tokio::test]
async fn a_client_that_leaves_has_failed() {
    for builder in both_ways(QUICK_LOGIN) {
        let stack = builder.start().await;
        stack.app.pause();
        let client = tokio::spawn(stack.login("alice", PASSWORD).send());
        stack.app.wait_for(1).await;
        client.abort();
        stack.settled().await;
        assert_eq!(slots(&stack).await, ["F", "F"]);
    }
}

#[tokio::test]
async fn a_check_that_envoy_cancels_frees_its_slots() {
    let stack = Stack::builder()
        .config("store.timeout = '4s'\n[[login]]")
        .edit_envoy("  timeout: 6s", "  timeout: 0.3s")
        .start()
        .await;
    eventually("a login passes", async || {
        stack.settle(stack.login("bob", PASSWORD)).await.status == 200
    })
    .await;
    let reserved = stack.redis.calls("zadd").await;
    stack.redis.process.freeze();
    assert_eq!(stack.login("alice", "wrong").send().await.status, 503);
    tokio::time::sleep(Duration::from_millis(100)).await;
    stack.redis.process.thaw();
    eventually("the slots are taken", async || {
        stack.redis.calls("zadd").await > reserved
    })
    .await;
    stack.settled().await;
    assert_eq!(slots(&stack).await, ["", ""]);
}

#[tokio::test]
async fn a_client_cannot_ask_envoy_for_retries() {
    // Behind another proxy, Envoy trusts a client's x-envoy-* headers, and only Check removes them.
    let internal = "use_remote_address: true
          internal_address_config: { cidr_ranges: [{ address_prefix: 127.0.0.0, prefix_len: 8 }] }";
    for edit in ["use_remote_address: true", internal] {
        let builder = Stack::builder().config(QUICK_LOGIN);
        let stack = builder
            .edit_envoy("use_remote_address: true", edit)
            .start()
            .await;
        let call = stack
            .login("alice", "wrong")
            .header("x-envoy-retry-on", "retriable-status-codes")
            .header("x-envoy-retriable-status-codes", "401")
            .header("x-envoy-max-retries", "3");
        assert_eq!(call.send().await.status, 401);
        assert_eq!(stack.app.count(), 1);
    }
}
