//! Locks, and for how long failures are remembered.

use super::world::*;

on_both_stores!(
    climbs_every_level_over_days,
    paced_guesses_still_climb,
    a_lone_failure_is_forgotten_with_the_window,
    failures_are_remembered_for_a_day_after_the_lock_ends,
    pending_attempts_never_pass_the_next_lock,
    the_last_timed_lock_repeats_without_growing,
    fixed_retry_times_follow_the_level,
    shadow_mode_counts_apart_and_denies_nobody,
);

async fn climbs_every_level_over_days(backend: Backend) {
    let (world, alice) = (World::new(backend, "").await, login("alice"));
    for lock in [15 * MINUTE, HOUR, DAY] {
        world.run(&alice, 401, 5).await;
        assert_eq!(world.denial(&alice).await, wait(lock.as_secs()));
        world.pass(lock - MILLISECOND);
        assert_eq!(world.denial(&alice).await, wait(1));
        world.pass(MILLISECOND);
    }
    world.run(&alice, 401, 5).await;
    for _ in 0..3 {
        assert_eq!(world.denial(&alice).await, wait(86_400));
        world.pass(400 * DAY);
    }
    let listed = world.replica().locks(None, 10).await.unwrap().locks;
    assert_eq!(
        (
            listed.len(),
            listed[0].account.as_deref(),
            listed[0].lock.level
        ),
        (1, Some("alice"), 4)
    );

    world.unlock("alice").await;
    assert_eq!(world.replica().locks(None, 10).await.unwrap().total, 0);
    world.run(&alice, 401, 5).await;
    assert_eq!(world.denial(&alice).await, wait(900));
}

async fn paced_guesses_still_climb(backend: Backend) {
    let (world, alice) = (World::new(backend, "").await, login("alice"));
    for _ in 0..10 {
        world.pass(14 * MINUTE);
        world.run(&alice, 401, 1).await;
    }
    assert_eq!(world.denial(&alice).await, wait(3600));
}

async fn a_lone_failure_is_forgotten_with_the_window(backend: Backend) {
    let (world, alice) = (World::new(backend, "").await, login("alice"));
    for _ in 0..25 {
        world.run(&alice, 401, 1).await;
        assert_eq!(world.status("alice").await.attempts.remembered, 1);
        world.pass(15 * MINUTE);
    }
}

async fn failures_are_remembered_for_a_day_after_the_lock_ends(backend: Backend) {
    let world = World::new(backend, "").await;
    world.run(&login("alice"), 401, 5).await;
    world.pass(15 * MINUTE + DAY - MILLISECOND);
    assert_eq!(world.status("alice").await.attempts.remembered, 5);
    world.pass(MILLISECOND);
    assert_eq!(world.status("alice").await.attempts.remembered, 0);
}

async fn pending_attempts_never_pass_the_next_lock(backend: Backend) {
    let (world, alice) = (World::new(backend, "").await, login("alice"));
    for _ in 0..2 {
        world.run(&alice, 401, 4).await;
        world.pass(15 * MINUTE);
    }
    let pending = [
        world.check(&alice).await.unwrap(),
        world.check(&alice).await.unwrap(),
    ];
    world.pass(MINUTE);
    assert_eq!(world.denial(&alice).await, wait(840));
    for ticket in pending {
        world.report(&ticket, 401).await;
    }
    assert_eq!(world.denial(&alice).await, wait(3600));
}

async fn the_last_timed_lock_repeats_without_growing(backend: Backend) {
    let locks = "locks = [{ failures = 5, for = '15m' }, { failures = 8, for = '1h' }]";
    let (world, alice) = (World::new(backend, locks).await, login("alice"));
    world.run(&alice, 401, 5).await;
    for _ in 0..12 {
        world.pass(HOUR);
        world.run(&alice, 401, 3).await;
        assert_eq!(world.denial(&alice).await, wait(3600));
    }
    assert!(world.status("alice").await.attempts.remembered <= 14);
}

async fn fixed_retry_times_follow_the_level(backend: Backend) {
    let (world, alice) = (
        World::new(backend, "retry_after = [30, 60, 300, 900]").await,
        login("alice"),
    );
    for (told, lock) in [(30, 15 * MINUTE), (60, HOUR), (300, DAY), (900, DAY)] {
        world.run(&alice, 401, 5).await;
        assert_eq!(world.denial(&alice).await, wait(told));
        world.pass(lock);
    }
}

async fn shadow_mode_counts_apart_and_denies_nobody(backend: Backend) {
    let (world, alice) = (World::new(backend, "shadow = true").await, login("alice"));
    world.run(&alice, 401, 5).await;
    assert!(world.status("alice").await.blocked);
    assert!(matches!(
        world.decide(&alice).await,
        portcullis::gate::Decision::Allow(_)
    ));

    for replica in &world.replicas {
        replica.reconfigure(portcullis::config::Config::parse("[[login]]\npad = '0s'").unwrap());
    }
    assert_eq!(world.replica().locks(None, 10).await.unwrap().total, 0);
    world.run(&alice, 401, 5).await;
}
