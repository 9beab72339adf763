//! The primary fails under Sentinel.

use std::time::{Duration, Instant};

use super::traffic::{Record, Traffic, turn};
use super::{RECOVERY, REPLICATION_LAG, stack_on};
use crate::topologies::logins_work;
use crate::topologies::rig::{Rig, Sentinels};

/// What docs/redis.md recommends.
const NEEDS_A_REPLICA: &str = "min-replicas-to-write 1\nmin-replicas-max-lag 1";

struct Failover {
    record: Record,
    failed: Instant,
    promoted: Instant,
}

/// The old primary comes back, where it can, while the mix still runs.
async fn fail_over(drill: &str, settings: &str, fault: impl FnOnce(&mut Sentinels)) -> Failover {
    let _turn = turn().await;
    let mut redis = Sentinels::start(&Rig::plain(), settings).await;
    let stack = stack_on(&redis.url).await;
    let traffic = Traffic::start(&stack).await;

    fault(&mut redis);
    let failed = Instant::now();
    let promoted = redis.promotion().await;
    logins_work(&stack).await;
    tokio::time::sleep(RECOVERY).await;
    redis.reconnect();
    if redis.primary.redis.process.is_running() {
        redis.primary.redis.process.thaw();
    }

    let record = traffic.finish(&stack).await;
    let recovery = record.recovery_after(promoted);
    let drill = format!("{drill} (promotion after {:.1?})", promoted - failed);
    record.report(&drill, recovery);
    assert!(recovery <= RECOVERY, "{recovery:?}");
    Failover {
        record,
        failed,
        promoted,
    }
}

impl Failover {
    fn admitted_nobody_and_lost_only_the_last_writes(&self) {
        assert_eq!(self.record.admitted_within(self.failed, self.promoted), 0);
        self.lost_only_writes_until(self.failed);
    }

    fn lost_only_writes_until(&self, moment: Instant) {
        let at_risk = self
            .record
            .guesses_during(self.failed - REPLICATION_LAG, moment);
        assert!(
            self.record.excess() <= at_risk,
            "only {at_risk} were at risk"
        );
    }
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn the_primary_is_killed() {
    let kill = |redis: &mut Sentinels| redis.primary.redis.process.kill();
    let failover = fail_over("kill the primary", NEEDS_A_REPLICA, kill).await;
    failover.admitted_nobody_and_lost_only_the_last_writes();
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn the_primary_freezes() {
    let freeze = |redis: &mut Sentinels| redis.primary.redis.process.freeze();
    let failover = fail_over("freeze the primary", NEEDS_A_REPLICA, freeze).await;
    failover.admitted_nobody_and_lost_only_the_last_writes();
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn the_primary_is_cut_off() {
    let cut = |redis: &mut Sentinels| redis.cut_off_from_everyone();
    let failover = fail_over("cut the primary off", NEEDS_A_REPLICA, cut).await;
    failover.admitted_nobody_and_lost_only_the_last_writes();
}

/// The worst case: Portcullis still reaches a primary whose writes are doomed.
#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn the_primary_loses_only_its_peers() {
    let split = |redis: &mut Sentinels| redis.cut_off_from_its_peers();
    let unbounded = fail_over("split brain", "", split).await;
    unbounded.lost_only_writes_until(unbounded.promoted + RECOVERY);
    // It also shows that the judge can see a loss.
    assert!(unbounded.record.excess() > 0);

    let bounded = fail_over("split brain, min-replicas-to-write", NEEDS_A_REPLICA, split).await;
    // Redis measures the lag in whole seconds, once a second.
    bounded.lost_only_writes_until(bounded.failed + Duration::from_secs(3));
}
