//! The format check and the address's failure budget.

use std::time::Duration;

use super::{GATE, guess, spend_budget, start, teach, with_key};
use crate::support::{Answer, Stack, address, api_key, parallel, tally};

#[tokio::test]
async fn thirty_of_300_guesses_reach_the_application_and_customers_still_do() {
    let stack = start("").await;
    let known = api_key('a', 0);
    teach(&stack, with_key(&stack, &known)).await;

    let mut serial = Vec::new();
    for n in 0..300 {
        serial.push(guess(&stack, n).send().await);
    }
    assert_eq!(tally(&serial), [(401, 30), (429, 270)]);
    assert!((400..=600).contains(&serial[299].retry_after()));
    let at_once = parallel((300..600).map(|n| guess(&stack, n).from(address(1)))).await;
    assert_eq!(tally(&at_once), [(401, 30), (429, 270)]);
    assert_eq!(stack.app.count(), 1 + 30 + 30);

    let at_blocked_address = parallel(vec![with_key(&stack, &known); 6]).await;
    assert_eq!(tally(&at_blocked_address), [(200, 6)]);
    assert_eq!(
        guess(&stack, 600).send().await.status,
        429,
        "a success resets nothing"
    );
    let new_key = with_key(&stack, &api_key('b', 0));
    assert_eq!(new_key.clone().send().await.status, 429);
    assert_eq!(new_key.from(address(2)).send().await.status, 200);
}

#[tokio::test]
async fn the_access_log_alone_is_enough() {
    let stack = Stack::builder().log_only().config(GATE).start().await;
    let customer = with_key(&stack, &api_key('a', 0));
    teach(&stack, customer.clone()).await;
    let replies = parallel((0..300).map(|n| guess(&stack, n))).await;
    assert_eq!(tally(&replies), [(401, 30), (429, 270)]);
    assert_eq!(customer.send().await.status, 200);
}

#[tokio::test]
async fn malformed_keys_cost_no_application_call_and_no_store_call() {
    let mut stack = start("").await;
    // With the store dead, anything that needs it is a 503.
    stack.redis.process.kill();
    let replies = parallel((0..300).map(|n| with_key(&stack, &format!("nonsense{n}")))).await;
    assert_eq!(tally(&replies), [(401, 300)]);
    assert_eq!(stack.app.count(), 0);
    assert_eq!(guess(&stack, 0).send().await.status, 503);
}

#[tokio::test]
async fn a_repeated_credential_is_refused_and_none_passes_unless_required() {
    let stack = start("query = 'api_key'").await;
    let (key, other) = (api_key('a', 0), api_key('a', 1));
    for call in [
        with_key(&stack, &key).bearer(&other),
        stack
            .get(&format!("/v1/thing?api_key={other}"))
            .bearer(&key),
        stack.get(&format!("/v1/thing?api_key={key}&api_key={other}")),
    ] {
        assert_eq!(call.clone().send().await.status, 400, "{call:?}");
    }
    stack.settle(stack.get("/v1/thing")).await;
    assert_eq!((stack.app.count(), &*stack.slots("ip").await), (1, ""));
    stack
        .settle(stack.get(&format!("/v1/thing?api_key=sk_{:032}", 0)))
        .await;
    assert_eq!((stack.app.count(), &*stack.slots("ip").await), (2, "F"));

    let stack = start("required = true").await;
    assert_eq!(stack.get("/v1/thing").send().await.status, 401);
    assert_eq!(stack.app.count(), 0);
}

#[tokio::test]
async fn a_stale_key_costs_its_address_one_failure() {
    let stack = start("").await;
    let mut replies = Vec::new();
    for _ in 0..100 {
        replies.push(guess(&stack, 0).send().await);
    }
    stack.settled().await;
    assert_eq!(stack.slots("ip").await, "F");
    let throttled = replies.iter().filter(|reply| reply.status == 429).count();
    assert!(throttled > 50, "{:?}", tally(&replies));
    assert_eq!(with_key(&stack, &api_key('a', 0)).send().await.status, 200);
}

#[tokio::test]
async fn nothing_that_the_caller_writes_buys_a_fresh_budget() {
    let stack = start("address_limit = 3").await;
    spend_budget(&stack, 3).await;
    let key = format!("sk_{:032}", 9);
    for call in [
        with_key(&stack, &key).header("x-forwarded-for", "192.0.2.1"),
        with_key(&stack, &key).header("x-consumer-id", "someone"),
        with_key(&stack, &key).header("host", "other.test"),
        stack.get("/v1/thing").header("authorization", &key),
        stack.call("OPTIONS", "/v1/thing").bearer(&key),
    ] {
        assert_eq!(call.clone().send().await.status, 429, "{call:?}");
    }
    for path in [
        "/V1/thing",
        "//v1/thing",
        "/v1;x/thing",
        "/v1%2fthing",
        "/a/..;/v1/thing",
    ] {
        assert_eq!(
            stack.get(path).bearer(&key).send().await.status,
            429,
            "{path}"
        );
    }
}

#[tokio::test]
async fn failures_and_the_denials_status_are_configurable() {
    let stack = start("address_limit = 2\ndeny_status = 403\nfailure = { status = 404 }").await;
    stack.settle(guess(&stack, 9)).await;
    stack.app.script(|_| Answer::status(404));
    for (n, status) in [404, 404, 403].into_iter().enumerate() {
        assert_eq!(stack.settle(guess(&stack, n)).await.status, status);
    }
}

#[tokio::test]
async fn the_slow_lane_lets_a_new_valid_key_through() {
    let stack = start("address_limit = 3\nwhen_spent = { slow = '5s' }").await;
    spend_budget(&stack, 3).await;
    let replies = parallel((10..30).map(|n| guess(&stack, n))).await;
    assert_eq!(tally(&replies), [(401, 1), (429, 19)]);
    let wait = replies
        .iter()
        .filter(|reply| reply.status == 429)
        .map(|reply| reply.retry_after());
    let wait = wait.max().unwrap();
    assert!(wait <= 5);
    tokio::time::sleep(Duration::from_secs(wait)).await;
    assert_eq!(with_key(&stack, &api_key('a', 0)).send().await.status, 200);
}

#[tokio::test]
async fn a_ban_outlasts_the_window_and_spares_known_keys() {
    let stack = start("address_limit = 3\nwhen_spent = { ban = '1h' }").await;
    let customer = with_key(&stack, &api_key('a', 0));
    teach(&stack, customer.clone()).await;
    spend_budget(&stack, 3).await;
    let denial = guess(&stack, 9).send().await;
    assert_eq!(denial.status, 429);
    assert!((3400..=3600).contains(&denial.retry_after()));
    assert_eq!(tally(&parallel(vec![customer; 6]).await), [(200, 6)]);
}

#[tokio::test]
async fn bodies_are_not_buffered_and_the_guard_is_not_called() {
    let stack = start("").await;
    let upload = stack
        .post("/v1/thing")
        .bearer(&api_key('a', 0))
        .body("text/plain", vec![b'x'; 3_000_000]);
    assert_eq!(upload.send().await.status, 200);
    assert_eq!(stack.app.last().body.len(), 3_000_000);
    assert_eq!(
        stack
            .envoy
            .stat("http.public.ext_proc.streams_started")
            .await,
        0
    );
}
