//! Following a Sentinel failover, and living on a Cluster.

use std::collections::BTreeSet;

use super::rig::{Cluster, Rig, Sentinels};
use super::{GATE, guesses_let_through, logins_work};
use crate::support::{PASSWORD, Stack, address, eventually, parallel, tally};

#[tokio::test]
async fn a_lock_outlasts_a_sentinel_failover() {
    let mut redis = Sentinels::start(&Rig::plain(), "").await;
    // The first Sentinel in the URL is of no use.
    redis.sentinels[0].redis.process.kill();
    let mut stack = Stack::builder()
        .config(GATE)
        .store(&redis.url)
        .start()
        .await;
    logins_work(&stack).await;
    assert_eq!(guesses_let_through(&stack, "alice", 100).await, 5);
    assert_eq!(guesses_let_through(&stack, "bob", 3).await, 3);

    redis.primary.wait_for_replicas(&redis.replicas).await;
    redis.primary.redis.process.kill();
    logins_work(&stack).await;
    assert_eq!(guesses_let_through(&stack, "bob", 20).await, 2);

    // Fresh replicas know of the lock only from the new primary.
    for sidecar in &mut stack.sidecars {
        sidecar.restart().await;
    }
    logins_work(&stack).await;
    assert_eq!(stack.login("alice", PASSWORD).send().await.status, 429);
}

#[tokio::test]
async fn on_cluster_the_counts_are_exact_and_the_keys_spread() {
    let cluster = Cluster::start(&Rig::plain()).await;
    let stack = Stack::builder()
        .config(GATE)
        .store(&cluster.url)
        .start()
        .await;
    logins_work(&stack).await;
    assert_eq!(guesses_let_through(&stack, "alice", 500).await, 5);

    // Denied by the account, these must leave their address's budget whole.
    let denied = (0..10).map(|_| stack.login("alice", "wrong"));
    assert_eq!(tally(&parallel(denied).await), [(429, 10)]);
    let before = stack.app.count();
    parallel((0..500).map(|n| stack.login(&format!("name-{n}"), "wrong"))).await;
    assert_eq!(stack.app.count() - before, 20);

    let spread = (1..=300).map(|n| stack.login(&format!("user-{n}"), "wrong").from(address(n)));
    assert_eq!(tally(&parallel(spread).await), [(401, 300)]);
    for shard in &cluster.shards {
        for pattern in ["login:account:*", "login:ip:*"] {
            let count = shard.redis.keys(pattern).await.len();
            assert!((60..160).contains(&count), "{count} of {pattern}");
        }
    }
}

#[tokio::test]
async fn a_full_shard_costs_an_address_nothing() {
    let cluster = Cluster::start(&Rig::plain()).await;
    let builder = Stack::builder().replicas(1).config(GATE);
    let stack = builder.store(&cluster.url).start().await;
    logins_work(&stack).await;
    let address_key = format!("login:ip:{{{}}}", address(0));
    let home = cluster.shard_of(&address_key).await;
    let () = cluster.shards[(home + 1) % 3]
        .redis
        .query(&["CONFIG", "SET", "maxmemory", "1"])
        .await;

    let mut replies = Vec::new();
    for n in 0..150 {
        replies.push(stack.login(&format!("user-{n}"), PASSWORD).send().await);
    }
    assert!(
        matches!(tally(&replies)[..], [(200, _), (503, 21..)]),
        "{:?}",
        tally(&replies)
    );
}

#[tokio::test]
async fn a_lost_shard_denies_only_the_logins_that_need_it() {
    // Each in turn, since one of them also holds the keys that no login owns.
    futures_util::future::join_all((0..3).map(lose_shard)).await;
}

async fn lose_shard(lost: usize) {
    let mut cluster = Cluster::start(&Rig::plain()).await;
    let builder = Stack::builder().replicas(1).config(GATE);
    let stack = builder.store(&cluster.url).start().await;
    logins_work(&stack).await;

    // A failure leaves its account's key behind, which shows the shard that the account is on.
    let accounts =
        async || BTreeSet::from_iter(cluster.shards[lost].redis.keys("login:account:*").await);
    let mut users = Vec::new();
    for n in 0..40 {
        let (name, before) = (format!("user-{n}"), accounts().await);
        let failure = stack.login(&name, "wrong").from(address(n)).send().await;
        assert_eq!(failure.status, 401);
        let address_key = format!("login:ip:{{{}}}", address(n));
        let needs_it =
            !accounts().await.is_subset(&before) || cluster.shard_of(&address_key).await == lost;
        users.push((name, if needs_it { 503 } else { 200 }));
    }

    cluster.shards[lost].redis.process.kill();
    let survivor = &cluster.shards[(lost + 1) % 3];
    eventually("the Cluster has given the shard up", async || {
        !survivor.says("CLUSTER INFO", "cluster_slots_fail:0").await
    })
    .await;
    let before = stack.app.count();
    for (n, (name, status)) in users.iter().enumerate() {
        let reply = stack.login(name, PASSWORD).from(address(n)).send().await;
        assert_eq!(reply.status, *status, "{name} with shard {lost} lost");
    }
    let served = users.iter().filter(|(_, status)| *status == 200).count();
    assert!((1..40).contains(&served));
    assert_eq!(stack.app.count() - before, served);
}
