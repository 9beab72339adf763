//! A single Redis restarts, forgets its scripts, and runs out of memory.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::traffic::{Traffic, turn};
use super::{RECOVERY, stack_on};
use crate::support::{Redis, Stack};
use crate::topologies::GATE;

const OUTAGE: Duration = Duration::from_secs(2);

async fn interrupt(drill: &str, fail: impl AsyncFn(&mut Redis), mend: impl AsyncFn(&mut Redis)) {
    let _turn = turn().await;
    let mut redis = Redis::start_with("redis-server", &["--appendonly", "yes"]).await;
    let stack = stack_on(&redis.url()).await;
    let traffic = Traffic::start(&stack).await;

    fail(&mut redis).await;
    let failed = Instant::now();
    sleep(OUTAGE).await;
    let mending = Instant::now();
    mend(&mut redis).await;
    let mended = Instant::now();

    let record = traffic.finish(&stack).await;
    let recovery = record.recovery_after(mended);
    record.report(drill, recovery);
    assert_eq!(record.admitted_within(failed, mending), 0);
    assert_eq!(record.excess(), 0);
    assert!(recovery <= RECOVERY, "{recovery:?}");
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn redis_restarts_from_its_append_only_file() {
    let kill = async |redis: &mut Redis| redis.process.kill();
    interrupt("restart from the append-only file", kill, Redis::restart).await;
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn memory_fills_up() {
    let fill = async |redis: &mut Redis| {
        let () = redis.query(&["CONFIG", "SET", "maxmemory", "16mb"]).await;
        let _: usize = redis.query(&["SETRANGE", "ballast", "20000000", "x"]).await;
    };
    let free = async |redis: &mut Redis| redis.query(&["DEL", "ballast"]).await;
    interrupt("fill memory", fill, free).await;
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn scripts_are_flushed() {
    let _turn = turn().await;
    let stack = Stack::start(GATE).await;
    let traffic = Traffic::start(&stack).await;
    for _ in 0..10 {
        sleep(OUTAGE / 10).await;
        let () = stack.redis.query(&["SCRIPT", "FLUSH"]).await;
    }
    let flushed = Instant::now();

    let record = traffic.finish(&stack).await;
    record.report("flush scripts 10 times", record.recovery_after(flushed));
    assert_eq!((record.excess(), record.honest_failures()), (0, 0));
}
