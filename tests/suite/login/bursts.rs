//! Exact limits for attackers, and none for honest users, however parallel.

use std::time::Duration;

use super::{both_ways, log_only};
use crate::support::{Answer, DENIAL_BODY, PASSWORD, QUICK_LOGIN, Stack, address, parallel, tally};

async fn assert_exact(stack: &Stack) {
    let at_one_account = (1..=1000).map(|n| stack.login("alice", "wrong").from(address(n)));
    let replies = parallel(at_one_account).await;
    assert_eq!(stack.app.count(), 5);
    assert_eq!(tally(&replies), [(401, 5), (429, 995)]);

    let from_one_address = (0..1000).map(|n| stack.login(&format!("user{n}"), "wrong"));
    let replies = parallel(from_one_address).await;
    assert_eq!(stack.app.count(), 5 + 20);
    assert_eq!(tally(&replies), [(401, 20), (429, 980)]);
}

#[tokio::test]
async fn exact_with_the_shipped_defaults() {
    assert_exact(&Stack::builder().start().await).await;
}

#[tokio::test]
async fn exact_on_several_threads_and_only_admissions_reach_the_guard() {
    let stack = Stack::start("server.threads = 4\n[[login]]").await;
    assert_exact(&stack).await;
    let guarded = stack.envoy.stat("http.public.ext_proc.streams_started");
    let logged = stack.envoy.stat("access_logs.grpc_access_log.logs_written");
    assert_eq!((guarded.await, logged.await), (25, 25));
}

#[tokio::test]
async fn exact_with_the_access_log_alone() {
    assert_exact(&log_only().start().await).await;
}

#[tokio::test]
async fn exact_with_envoys_default_flush() {
    assert_exact(
        &log_only()
            .edit_envoy("buffer_size_bytes: 1", "")
            .start()
            .await,
    )
    .await;
}

#[tokio::test]
async fn exact_with_the_log_lost() {
    let stack = log_only()
        .edit_envoy("key: ticket", "key: nothing")
        .start()
        .await;
    assert_exact(&stack).await;
    assert_eq!(stack.slots("account").await, "P".repeat(25));
}

#[tokio::test]
async fn parallel_correct_logins_all_succeed() {
    for builder in both_ways("[[login]]") {
        let stack = builder.start().await;
        stack
            .app
            .script(|request| Answer::usual(request).after(Duration::from_millis(10)));
        let one_account = (1..=40).map(|n| stack.login("alice", PASSWORD).from(address(n)));
        assert_eq!(tally(&parallel(one_account).await), [(200, 40)]);
        let one_address = (0..100).map(|n| stack.login(&format!("user{n}"), PASSWORD));
        assert_eq!(tally(&parallel(one_address).await), [(200, 100)]);
        stack.settled().await;
        assert_eq!(stack.slots("account").await + &stack.slots("ip").await, "");
    }
}

#[tokio::test]
async fn a_budget_full_of_attempts_in_flight_says_retry_in_a_second() {
    let stack = Stack::start(QUICK_LOGIN).await;
    stack.app.pause();
    let slow = tokio::spawn(parallel(vec![stack.login("alice", PASSWORD); 5]));
    stack.app.wait_for(5).await;

    let sixth = stack.login("alice", PASSWORD).send().await;
    assert_eq!((sixth.status, sixth.retry_after()), (429, 1));
    assert!(
        sixth.elapsed > Duration::from_millis(1900),
        "it waited for a slot first"
    );

    stack.app.resume();
    assert_eq!(tally(&slow.await.unwrap()), [(200, 5)]);
    assert_eq!(stack.login("alice", PASSWORD).send().await.status, 200);
}

#[tokio::test]
async fn a_denial_is_the_same_whichever_key_is_full() {
    let stack = Stack::start("[[login]]\npad = '0s'\naddress_limit = 5").await;
    stack.fail("alice", 5).await;
    let by_account = stack.login("alice", PASSWORD).from(address(1)).send().await;
    let by_address = stack.login("bob", PASSWORD).send().await;
    for denial in [&by_account, &by_address] {
        assert_eq!((denial.status, &*denial.body), (429, DENIAL_BODY));
        assert!((780..=900).contains(&denial.retry_after()), "{denial:?}");
    }
    assert!(by_account.headers.keys().eq(by_address.headers.keys()));
}

#[tokio::test]
async fn retry_after_is_true_or_fixed() {
    let short = "[[login]]\npad = '0s'\nwindow = '8s'\naccount_limit = 1\n\
                 locks = [{ failures = 1, for = '8s' }]";
    let stack = Stack::start(short).await;
    stack.fail("alice", 1).await;
    let denial = stack.login("alice", PASSWORD).send().await;
    tokio::time::sleep(Duration::from_secs(denial.retry_after())).await;
    assert_eq!(stack.login("alice", PASSWORD).send().await.status, 200);

    let stack = Stack::start("[[login]]\npad = '0s'\nretry_after = [30, 60, 300, 900]").await;
    stack.fail("alice", 5).await;
    assert_eq!(
        stack.login("alice", PASSWORD).send().await.retry_after(),
        30
    );
}

#[tokio::test]
async fn a_known_block_costs_no_redis_write_and_only_the_check() {
    let stack = Stack::start(QUICK_LOGIN).await;
    stack.fail("alice", 5).await;
    let flood = |from| (from..from + 200).map(|n| stack.login("alice", "wrong").from(address(n)));
    parallel(flood(1)).await;
    let keys = stack.redis.keys("*").await;
    let calls = async || {
        stack
            .envoy
            .stat("cluster.portcullis.upstream_rq_total")
            .await
    };
    let (calls_before, reads_before) = (calls().await, stack.redis.calls("hgetall").await);

    assert_eq!(tally(&parallel(flood(1000)).await), [(429, 200)]);
    assert_eq!(stack.redis.keys("*").await, keys);
    assert_eq!(
        calls().await - calls_before,
        200,
        "the guard was called for a denial"
    );
    let reads = stack.redis.calls("hgetall").await - reads_before;
    assert!(reads < 100, "{reads} reads of Redis for 200 known denials");
    assert_eq!(
        stack
            .envoy
            .stat("access_logs.grpc_access_log.logs_written")
            .await,
        5
    );
}
