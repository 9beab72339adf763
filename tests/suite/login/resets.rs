//! What a success clears, and what only looks like a success.

use std::time::Duration;

use super::{both_ways, log_only};
use crate::support::{Answer, PASSWORD, QUICK_LOGIN, Stack, address, eventually, grpc};

#[tokio::test]
async fn success_resets_the_account_and_not_the_address() {
    for builder in both_ways(QUICK_LOGIN) {
        let stack = builder.start().await;
        for _ in 0..4 {
            stack.fail("alice", 4).await;
            assert_eq!(
                stack.settle(stack.login(" Alice", PASSWORD)).await.status,
                200
            );
        }
        stack.fail("alice", 4).await;
        assert_eq!(stack.login("bob", PASSWORD).send().await.status, 429);
        assert_eq!(
            stack
                .login("alice", PASSWORD)
                .from(address(1))
                .send()
                .await
                .status,
            200
        );
    }
}

#[tokio::test]
async fn a_false_success_resets_nothing() {
    for builder in both_ways("[[login]]\npad = '0s'\naccount_limit = 20\naddress_limit = 50") {
        let stack = builder.start().await;
        stack.fail("alice", 3).await;
        stack.app.script(|_| Answer::status(200));
        let as_alice = |method, path| stack.call(method, path).credentials("alice", PASSWORD);
        for call in [
            as_alice("GET", "/login"),
            as_alice("PUT", "/login"),
            as_alice("POST", "/login/"),
            as_alice("POST", "/LOGIN"),
            as_alice("POST", "/login.json"),
            as_alice("POST", "/login;x"),
            as_alice("POST", "/login/help"),
            as_alice("POST", "/login").header("host", "other-tenant.test"),
            stack.login("ålice", PASSWORD),
            stack.login("ａlice", PASSWORD),
            stack.login("al\u{200b}ice", PASSWORD),
        ] {
            assert_eq!(stack.settle(call.clone()).await.status, 200);
            assert!(stack.slots("account").await.starts_with("FFF"), "{call:?}");
        }
        assert_eq!(
            stack.slots("account").await,
            "FFFUUUUU",
            "near misses keep their slots"
        );
        stack.settle(as_alice("POST", "/login")).await;
        assert_eq!(stack.slots("account").await, "");
    }
}

#[tokio::test]
async fn a_200_made_by_envoy_resets_nothing() {
    let local_200 = "          - name: envoy.filters.http.fault
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
              abort: { http_status: 200, percentage: { numerator: 100 } }
              headers: [{ name: x-answer-locally, present_match: true }]
          - name: envoy.filters.http.router";
    for builder in both_ways(QUICK_LOGIN) {
        let router = "          - name: envoy.filters.http.router";
        let stack = builder.edit_envoy(router, local_200).start().await;
        stack.fail("alice", 3).await;
        let call = stack
            .login("alice", "wrong")
            .header("x-answer-locally", "1");
        let reply = stack.settle(call).await;
        assert_eq!((reply.status, stack.app.count()), (200, 3));
        assert_eq!(reply.header("set-cookie"), None);
        assert_eq!(stack.slots("account").await, "FFF");
    }
}

/// Reports `ticket` as a success, and waits until the sidecar has dealt with it.
async fn claim_success(stack: &Stack, ticket: &str) {
    let marker = grpc::admit(&stack.sidecars[0], "127.0.0.1", "marker").await;
    let pending = async || stack.slots("account").await.matches('P').count();
    let before = pending().await;
    grpc::report(&stack.sidecars[1], &[(ticket, 200), (&marker, 200)]).await;
    eventually("the marker is settled", async || pending().await < before).await;
}

#[tokio::test]
async fn a_forged_or_replayed_ticket_resets_nothing() {
    let stack = log_only().start().await;
    let used = grpc::admit(&stack.sidecars[0], "127.0.0.1", "alice").await;
    claim_success(&stack, &used).await;
    stack.fail("alice", 3).await;
    let live = grpc::admit(&stack.sidecars[0], "127.0.0.1", "alice").await;

    let mut altered = live.clone();
    altered.replace_range(40..41, if &live[40..41] == "A" { "B" } else { "A" });
    let other = log_only()
        .env("PORTCULLIS_SECRET", &"x".repeat(32))
        .start()
        .await;
    let foreign = grpc::admit(&other.sidecars[0], "127.0.0.1", "alice").await;
    for ticket in [
        &used,
        &altered,
        &foreign,
        &live[..live.len() - 4],
        "",
        "alice",
    ] {
        claim_success(&stack, ticket).await;
        assert_eq!(stack.slots("account").await, "FFFP", "{ticket}");
    }

    claim_success(&stack, &live).await;
    stack.settled().await;
    assert_eq!(
        stack.slots("account").await,
        "",
        "the same report with a true ticket resets"
    );
}

#[tokio::test]
async fn a_slow_success_leaves_later_failures() {
    let stack = log_only().start().await;
    let early = grpc::admit(&stack.sidecars[0], "127.0.0.1", "alice").await;
    for _ in 0..3 {
        stack.login("alice", "wrong").send().await;
    }
    eventually("the failures settle", async || {
        stack.slots("account").await == "FFFP"
    })
    .await;
    claim_success(&stack, &early).await;
    stack.settled().await;
    assert_eq!(stack.slots("account").await, "FFF");
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn an_expired_ticket_resets_nothing() {
    let stack = log_only().start().await;
    stack.fail("alice", 3).await;
    let ticket = grpc::admit(&stack.sidecars[0], "127.0.0.1", "alice").await;
    tokio::time::sleep(Duration::from_secs(122)).await;
    claim_success(&stack, &ticket).await;
    assert_eq!(stack.slots("account").await, "FFFP");
}
