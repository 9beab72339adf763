//! The windows themselves, and what they cost the store.

use std::task::{Context, Waker};

use super::world::*;
use crate::support::eventually;

on_both_stores!(
    the_window_slides_to_the_millisecond,
    a_large_address_limit_is_as_exact,
    a_denial_charges_nothing_and_a_known_block_asks_nobody,
    a_busy_budget_waits_for_a_report,
);

async fn the_window_slides_to_the_millisecond(backend: Backend) {
    let world = World::new(backend, "").await;
    for n in 0..20 {
        world.run(&login(&format!("user{n}")).from(1), 401, 1).await;
        world.pass(SECOND);
    }
    let next = login("next").from(1);
    assert_eq!(world.denial(&next).await, wait(880));
    world.pass(880 * SECOND - MILLISECOND);
    assert_eq!(world.denial(&next).await, wait(1));
    world.pass(MILLISECOND);
    world.run(&next, 401, 1).await;
    world.pass(SECOND - MILLISECOND);
    assert_eq!(world.denial(&next).await, wait(1));
    world.pass(MILLISECOND);
    world.run(&next, 401, 1).await;
}

async fn a_large_address_limit_is_as_exact(backend: Backend) {
    let world = World::new(backend, "address_limit = 300").await;
    for n in 0..300 {
        world.run(&login(&format!("user{n}")).from(1), 401, 1).await;
        world.pass(SECOND);
    }
    assert_eq!(world.denial(&login("next").from(1)).await, wait(600));
    world.pass(600 * SECOND);
    world.run(&login("next").from(1), 401, 1).await;
    assert_eq!(world.denial(&login("last").from(1)).await, wait(1));
}

async fn a_denial_charges_nothing_and_a_known_block_asks_nobody(backend: Backend) {
    let (world, alice) = (World::new(backend, "").await, login("alice").from(1));
    world.run(&login("alice"), 401, 5).await;
    world.pass(MINUTE);
    let before = world.store_calls();
    for _ in 0..50 {
        assert_eq!(world.denial(&alice).await, wait(840));
    }
    assert_eq!(world.store_calls() - before, world.replicas.len() as u64);
    let charged = world.address_status("login", 1).await.attempts;
    assert_eq!((charged.pending, charged.failed), (0, 0));
}

async fn a_busy_budget_waits_for_a_report(backend: Backend) {
    let (world, alice) = (
        World::new(backend, "account_limit = 1").await,
        login("alice"),
    );
    let first = world.check(&alice).await.unwrap();
    assert_eq!(world.denial(&alice).await, wait(1));
    let (second, ()) = tokio::join!(world.check(&alice), world.report(&first, 200));
    assert!(second.is_ok());
}

#[tokio::test]
async fn a_cancelled_check_frees_what_it_reserved() {
    let (world, alice) = (World::new(Backend::Redis, "").await, login("alice").from(1));
    let mut check = Box::pin(world.check(&alice));
    assert!(
        check
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    );
    eventually("a reservation", async || {
        world.status("alice").await.attempts.pending == 1
    })
    .await;
    drop(check);
    world.spread().await;
    assert_eq!(world.status("alice").await.attempts.pending, 0);
    assert_eq!(world.address_status("login", 1).await.attempts.pending, 0);
}

#[tokio::test]
async fn every_key_but_a_manual_lock_expires() {
    let locks = "locks = [{ failures = 2, for = '1m' }, { failures = 3, for = 'manual' }]";
    let world = World::new(
        Backend::Redis,
        &format!("{locks}\n[[api]]\nprefix = '/v1/'"),
    )
    .await;
    let device = login("dave").with("cookie", &world.earn_cookie(&login("dave")).await);
    for (attempt, status) in [(login("alice"), 401), (login("bob"), 500), (device, 401)] {
        world.run(&attempt, status, 2).await;
    }
    world.run(&login("erin"), 401, 1).await;
    world.check(&login("frank")).await.unwrap();
    world
        .replica()
        .revoke_devices("login", &account("grace"))
        .await
        .unwrap();
    for (key, status) in [("good", 200), ("bad", 401), ("bad", 401), ("unsure", 500)] {
        world.run(&super::api::call(key).from(1), status, 1).await;
    }
    let redis = world.redis.as_ref().unwrap();
    let lasting = async || {
        let mut lasting = Vec::new();
        for key in redis.keys("*").await {
            if redis.query::<i64>(&["PTTL", &key]).await < 0 {
                lasting.push(key);
            }
        }
        lasting.sort();
        lasting
    };
    assert_eq!(lasting().await, [""; 0]);

    world.pass(MINUTE);
    world.run(&login("alice"), 401, 1).await;
    let lock = format!("login:lockout:{{{}}}", world.status("alice").await.id);
    assert_eq!(lasting().await, [&lock, "portcullis:{meta}:locks"]);
    world.unlock("alice").await;
    assert_eq!(lasting().await, [""; 0]);
}

#[tokio::test]
async fn a_full_memory_store_denies_and_keeps_its_locks() {
    let world = World::with_store(
        Backend::Memory,
        "memory_entries = 1000",
        "locks = [{ failures = 1, for = '1h' }]",
    )
    .await;
    world.run(&login("alice"), 401, 1).await;
    let mut statuses = Vec::new();
    for n in 0..600 {
        statuses.extend(
            world
                .check(&login(&format!("user{n}")))
                .await
                .err()
                .map(|denied| denied.status),
        );
    }
    assert!(
        statuses.len() >= 100 && statuses.iter().all(|status| *status == 503),
        "{statuses:?}"
    );

    world.pass(16 * MINUTE);
    assert_eq!(world.denial(&login("alice")).await, wait(44 * 60));
    world.run(&login("bob"), 200, 1).await;
}
