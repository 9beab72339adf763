//! A Cluster loses a primary, and moves slots.

use std::process::Command;
use std::time::Instant;

use super::traffic::{Traffic, turn};
use super::{RECOVERY, REPLICATION_LAG, stack_on};
use crate::support::{Stack, program, run};
use crate::topologies::GATE;
use crate::topologies::rig::{Cluster, Rig};

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn a_shard_fails_over() {
    let _turn = turn().await;
    let rig = Rig::plain();
    let mut cluster = Cluster::start(&rig).await;
    let replica = cluster.add_replica(&rig, 0).await;
    let stack = stack_on(&cluster.url).await;
    let traffic = Traffic::start(&stack).await;

    cluster.shards[0].redis.process.kill();
    let failed = Instant::now();
    replica
        .wait_until_it_says("INFO replication", "role:master")
        .await;
    let promoted = Instant::now();

    let record = traffic.finish(&stack).await;
    let recovery = record.recovery_after(promoted);
    let served = record.admitted_within(failed, promoted);
    let outage = promoted - failed;
    let drill = format!("kill a shard (promotion after {outage:.1?}, {served} served meanwhile)");
    record.report(&drill, recovery);
    assert!(served > 0, "the other shards served nobody");
    assert!(recovery <= RECOVERY, "{recovery:?}");
    assert!(record.excess() <= record.guesses_during(failed - REPLICATION_LAG, failed));
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn slots_move() {
    let _turn = turn().await;
    let cluster = Cluster::start(&Rig::plain()).await;
    let stack = Stack::builder()
        .config(GATE)
        .store(&cluster.url)
        .start()
        .await;
    let traffic = Traffic::start(&stack).await;

    let (from, to) = (&cluster.shards[0], &cluster.shards[1]);
    let id = "CLUSTER MYID";
    let started = Instant::now();
    run(Command::new(program("redis-cli"))
        .args(["--cluster", "reshard", &format!("127.0.0.1:{}", from.port)])
        .args(["--cluster-from", &from.ask::<String>(id).await])
        .args(["--cluster-to", &to.ask::<String>(id).await])
        .args(["--cluster-slots", "5461", "--cluster-yes"]))
    .await;
    let moved = Instant::now();
    assert_eq!(from.ask::<usize>("DBSIZE").await, 0);

    let record = traffic.finish(&stack).await;
    let drill = format!("move every slot off a shard (in {:.1?})", moved - started);
    record.report(&drill, record.recovery_after(moved));
    assert_eq!((record.excess(), record.honest_failures()), (0, 0));
}
