//! Keys that the application has accepted.

use std::time::Duration;

use super::{guess, known_keys, spend_budget, start, teach, with_key};
use crate::support::{Answer, Stack, address, api_key, eventually, parallel, tally};

#[tokio::test]
async fn two_hundred_parallel_first_calls_all_pass() {
    let stack = start("").await;
    stack
        .app
        .script(|request| Answer::usual(request).after(Duration::from_millis(50)));
    let replies = parallel(vec![with_key(&stack, &api_key('a', 0)); 200]).await;
    assert_eq!(tally(&replies), [(200, 200)]);
    stack.settled().await;
    assert_eq!(stack.slots("ip").await, "");
}

#[tokio::test]
async fn ten_thousand_serial_calls_all_pass_and_spare_redis() {
    let stack = start("").await;
    let call = with_key(&stack, &api_key('a', 0));
    teach(&stack, call.clone()).await;
    let before = stack.store_calls().await;
    for _ in 0..10_000 {
        assert_eq!(call.clone().send().await.status, 200);
    }
    assert_eq!(stack.store_calls().await, before);
}

#[tokio::test]
async fn a_known_key_outlives_the_store() {
    let mut stack = start("").await;
    let call = with_key(&stack, &api_key('a', 0));
    teach(&stack, call.clone()).await;
    stack.redis.process.kill();
    eventually("the outage is seen", async || {
        guess(&stack, 0).send().await.status == 503
    })
    .await;
    tokio::time::sleep(Duration::from_millis(1500)).await;
    assert_eq!(tally(&parallel(vec![call; 20]).await), [(200, 20)]);
}

#[tokio::test]
async fn a_revoked_key_is_forgotten_by_every_replica_within_a_second() {
    let stack = start("address_limit = 3").await;
    spend_budget(&stack, 3).await;
    let mut round = 0;
    // The best of several rounds must meet the time, so a busy machine does not fail it.
    eventually("a revocation spreads in time", async || {
        round += 1;
        let call = with_key(&stack, &api_key('a', round));
        stack.app.script(Answer::usual);
        teach(&stack, call.clone().from(address(round))).await;
        assert_eq!(tally(&parallel(vec![call.clone(); 20]).await), [(200, 20)]);

        stack.app.script(|_| Answer::status(401));
        assert_eq!(call.clone().send().await.status, 401);
        tokio::time::sleep(Duration::from_secs(1)).await;
        tally(&parallel(vec![call; 20]).await) == [(429, 20)]
    })
    .await;
}

#[tokio::test]
async fn a_route_that_accepts_anything_teaches_only_so_many_keys() {
    let stack = start("learn_limit = 5").await;
    stack.app.script(|_| Answer::status(200));
    for n in 0..20 {
        assert_eq!(stack.settle(guess(&stack, n)).await.status, 200);
    }
    eventually("five keys are remembered", async || {
        known_keys(&stack).await >= 5
    })
    .await;
    assert_eq!(known_keys(&stack).await, 5);
}

#[tokio::test]
async fn a_password_is_never_remembered() {
    let stack = Stack::start("[[api]]").await;
    stack.app.script(|_| Answer::status(200));
    let basic = stack
        .get("/v1/thing")
        .header("authorization", "Basic YWxpY2U6c2VjcmV0");
    assert_eq!(stack.settle(basic).await.status, 200);
    teach(&stack, guess(&stack, 0)).await;
    assert_eq!(known_keys(&stack).await, 1);
}
