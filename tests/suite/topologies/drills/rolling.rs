//! Sidecars and Envoy come and go.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::RECOVERY;
use super::traffic::{Traffic, turn};
use crate::support::{Answer, Envoy, EnvoyConfig, Signal, Stack, eventually, free_port};

/// Failures are held and the application takes its time, so there are always calls under way.
async fn busy_stack() -> Stack {
    let stack = Stack::start("[server]\nshutdown_delay = '3s'\n[[login]]").await;
    let slowly = |request: &_| Answer::usual(request).after(Duration::from_millis(100));
    stack.app.script(slowly);
    stack
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn a_sidecar_is_killed() {
    let _turn = turn().await;
    let mut stack = busy_stack().await;
    let traffic = Traffic::start(&stack).await;
    stack.sidecars[0].process.kill();
    let killed = Instant::now();

    let record = traffic.finish(&stack).await;
    let recovery = record.recovery_after(killed);
    record.report("kill one of two sidecars", recovery);
    assert_eq!(record.excess(), 0);
    assert!(recovery <= RECOVERY, "{recovery:?}");
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn sidecars_and_envoy_roll() {
    let _turn = turn().await;
    let mut stack = busy_stack().await;
    let traffic = Traffic::start(&stack).await;

    for sidecar in &mut stack.sidecars {
        sidecar.process.signal(Signal::TERM);
        assert!(sidecar.process.exited().await.success());
        sidecar.restart().await;
        stack.envoy.wait_for_sidecars(2).await;
    }

    // As behind a load balancer: the new Envoy takes the traffic, and the old finishes its calls.
    let listens: Vec<_> = stack
        .sidecars
        .iter()
        .map(|sidecar| &*sidecar.listen)
        .collect();
    let config = EnvoyConfig::shipped("envoy.yaml");
    let new = Envoy::start(config, free_port(), stack.app.port, &listens).await;
    traffic.port.store(new.port, Ordering::Relaxed);
    let mut old = std::mem::replace(&mut stack.envoy, new);
    eventually("the old Envoy is idle", async || {
        old.stat("http.public.downstream_cx_active").await == 0
    })
    .await;
    old.process.signal(Signal::TERM);
    old.process.exited().await;
    let rolled = Instant::now();

    let record = traffic.finish(&stack).await;
    record.report(
        "roll both sidecars and Envoy",
        record.recovery_after(rolled),
    );
    assert_eq!((record.excess(), record.honest_failures()), (0, 0));
}
