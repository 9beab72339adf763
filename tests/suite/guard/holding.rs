//! Failures and denials are held. A busy machine only adds time, so lower bounds are asserted on
//! every reply, and upper bounds on the quickest of several.

use std::time::Duration;

use crate::support::{Answer, PASSWORD, Stack, address, eventually, parallel, tally};

const PAD: Duration = Duration::from_secs(1);
const PADDED: &str = "[[login]]\npad = '1s'";

#[tokio::test]
async fn failures_and_denials_are_held_and_successes_are_not() {
    let stack = Stack::start(PADDED).await;
    let mut replies = parallel(vec![stack.login("alice", "wrong"); 5]).await;
    replies.push(stack.login("alice", "wrong").send().await);
    assert_eq!(tally(&replies), [(401, 5), (429, 1)]);
    for reply in replies {
        assert!(reply.elapsed >= PAD, "{reply:?}");
        assert_eq!(reply.header("x-envoy-upstream-service-time"), None);
    }
    eventually("a success is quick", async || {
        let reply = stack.login("bob", PASSWORD).send().await;
        assert_eq!(
            (reply.status, reply.header("x-envoy-upstream-service-time")),
            (200, None)
        );
        reply.elapsed < PAD
    })
    .await;
}

#[tokio::test]
async fn the_hold_runs_from_the_check_and_not_from_the_reply() {
    let stack = Stack::start("[[login]]\npad = '2s'\npad_max = '2s'").await;
    stack
        .app
        .script(|request| Answer::usual(request).after(PAD));
    eventually("a slow failure takes the same two seconds", async || {
        let n = stack.app.count();
        let reply = stack
            .login(&format!("user{n}"), "wrong")
            .from(address(n))
            .send()
            .await;
        assert!(reply.elapsed >= 2 * PAD);
        reply.elapsed < 3 * PAD
    })
    .await;
}

#[tokio::test]
async fn a_failure_is_settled_only_when_its_hold_ends() {
    let stack = Stack::start("[[login]]\npad = '3s'").await;
    let started = std::time::Instant::now();
    let guess = tokio::spawn(stack.login("alice", "wrong").send());
    stack.app.wait_for(1).await;
    stack.settled().await;
    assert!(
        started.elapsed() >= 3 * PAD,
        "an early settling would show the application's time"
    );
    assert_eq!(guess.await.unwrap().status, 401);
}

#[tokio::test]
async fn the_hold_rises_for_everyone_when_the_application_is_slower() {
    let stack = Stack::start("[[login]]\npad = '100ms'").await;
    let slow = Duration::from_millis(900);
    stack.app.script(
        move |request| match request.field("email").unwrap().starts_with("real") {
            true => Answer::status(401).after(slow),
            false => Answer::status(404),
        },
    );
    let guesses = |kind: &'static str| {
        let stack = &stack;
        (0..40).map(move |n| stack.login(&format!("{kind}{n}"), "wrong").from(address(n)))
    };
    parallel(guesses("real")).await;
    for reply in parallel(guesses("invented")).await {
        assert!(reply.elapsed >= slow, "{reply:?}");
    }
}

#[tokio::test]
async fn more_held_denials_than_envoys_default_breaker_leave_logins_working() {
    let stack = Stack::builder()
        .config("[[login]]\npad = '3s'")
        .replicas(1)
        .start()
        .await;
    parallel(vec![stack.login("alice", "wrong"); 5]).await;
    let flood = (0..1500).map(|n| stack.login("alice", "wrong").from(address(n)));
    let replies = parallel(flood.chain([stack.login("bob", PASSWORD)])).await;
    assert_eq!(tally(&replies), [(200, 1), (429, 1500)]);
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn past_the_bound_denials_are_answered_at_once() {
    let config = "[[login]]\npad = '5s'\npad_max = '5s'";
    let builder = Stack::builder().config(config).replicas(1);
    let stack = builder
        .edit_envoy("  timeout: 6s", "  timeout: 30s")
        .start()
        .await;
    parallel(vec![stack.login("alice", "wrong"); 5]).await;
    eventually("a flood outruns the bound", async || {
        let flood = (0..5000).map(|n| stack.login("alice", "wrong").from(address(n)));
        let replies = parallel(flood).await;
        assert_eq!(tally(&replies), [(429, 5000)]);
        replies.iter().any(|reply| reply.elapsed < 5 * PAD)
    })
    .await;
}
