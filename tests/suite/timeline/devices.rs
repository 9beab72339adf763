//! The trusted devices' lane.

use portcullis::gate::Subject;

use super::world::*;

on_both_stores!(
    a_device_has_its_own_budget_and_never_lifts_a_strangers_lock,
    a_device_skips_the_address_limit_but_no_operators_lock,
    a_cookie_is_for_one_exact_account_until_it_expires_or_is_revoked,
    one_browser_is_trusted_for_several_accounts,
    the_owner_of_a_look_alike_cannot_lock_the_devices,
    nor_can_they_leave_the_last_failure_to_the_owner,
);

async fn trusted(world: &World, name: &str) -> Try {
    login(name).with("cookie", &world.earn_cookie(&login(name)).await)
}

async fn a_device_has_its_own_budget_and_never_lifts_a_strangers_lock(backend: Backend) {
    let world = World::new(backend, "").await;
    let device = trusted(&world, "alice").await;
    world.run(&login("alice"), 401, 5).await;
    world.run(&device, 200, 1).await;
    assert_eq!(world.status("alice").await.attempts.failed, 5);
    world.pass(5 * MINUTE);
    world.run(&device, 401, 5).await;
    assert_eq!(world.denial(&device).await, wait(900));
    assert_eq!(world.denial(&login("alice")).await, wait(600));

    // Whoever knows the password may clear the devices' failures, and their lock with them.
    world.pass(10 * MINUTE);
    for _ in 0..4 {
        assert_eq!(world.denial(&device).await, wait(300));
    }
    world.run(&login("alice"), 200, 1).await;
    world.run(&device, 401, 5).await;
}

async fn a_device_skips_the_address_limit_but_no_operators_lock(backend: Backend) {
    let world = World::new(backend, "address_limit = 2").await;
    let device = trusted(&world, "alice").await.from(1);
    world.run(&login("bob").from(1), 401, 2).await;
    assert_eq!(world.denial(&login("alice").from(1)).await, wait(900));
    world.run(&device, 200, 3).await;
    for subject in [
        Subject::Account(account("alice")),
        Subject::Address(peer(1)),
    ] {
        world
            .replica()
            .lock("login", &subject, Some(MINUTE))
            .await
            .unwrap();
        assert_eq!(world.denial(&device).await, wait(60));
        world.pass(MINUTE);
    }
}

async fn a_cookie_is_for_one_exact_account_until_it_expires_or_is_revoked(backend: Backend) {
    let world = World::new(backend, "locks = [{ failures = 5, for = 'manual' }]").await;
    let (alice, bob) = (trusted(&world, "alice").await, trusted(&world, "bob").await);
    let look_alike = world.earn_cookie(&login("ålice")).await;
    let other_host = world
        .earn_cookie(&Try {
            host: "other.example",
            ..login("alice")
        })
        .await;
    for name in ["alice", "bob"] {
        world.run(&login(name), 401, 5).await;
    }
    for cookie in [
        &look_alike,
        &other_host,
        &bob.headers[1].1,
        "portcullis_login=AAAA",
    ] {
        assert_eq!(
            world.denial(&login("alice").with("cookie", cookie)).await,
            wait(86_400)
        );
    }

    world
        .replica()
        .revoke_devices("login", &account("bob"))
        .await
        .unwrap();
    world.pass(90 * DAY - MILLISECOND);
    assert_eq!(world.denial(&bob).await, wait(86_400));
    world.run(&alice, 200, 1).await;
    world.pass(MILLISECOND);
    assert_eq!(world.denial(&alice).await, wait(86_400));
}

async fn one_browser_is_trusted_for_several_accounts(backend: Backend) {
    let world = World::new(backend, "").await;
    let mut cookie = String::new();
    for name in ["a", "b", "c", "d", "e", "e"] {
        cookie = world
            .earn_cookie(&login(name).with("cookie", &cookie))
            .await;
    }
    for (name, is_trusted) in [("a", false), ("b", true), ("e", true)] {
        world.run(&login(name), 401, 5).await;
        assert_eq!(
            world
                .check(&login(name).with("cookie", &cookie))
                .await
                .is_ok(),
            is_trusted,
            "{name}"
        );
    }
}

async fn the_owner_of_a_look_alike_cannot_lock_the_devices(backend: Backend) {
    let world = World::new(backend, "locks = [{ failures = 5, for = 'manual' }]").await;
    let (alice, rival) = (
        trusted(&world, "alice").await,
        trusted(&world, "ålice").await,
    );
    world.run(&login("alice"), 401, 5).await;
    world.run(&rival, 401, 5).await;
    for _ in 0..4 {
        assert_eq!(world.denial(&rival).await, wait(86_400));
    }
    world.run(&alice, 200, 4).await;

    // The spare budget is as small as any other, and an operator's lock covers it.
    world.run(&alice, 401, 5).await;
    assert_eq!(world.denial(&alice).await, wait(900));
    world.pass(15 * MINUTE);
    world.run(&alice, 200, 1).await;
    let subject = Subject::Account(account("alice"));
    world
        .replica()
        .lock("login", &subject, Some(MINUTE))
        .await
        .unwrap();
    world.spread().await;
    assert_eq!(world.denial(&alice).await.status, 429);
}

async fn nor_can_they_leave_the_last_failure_to_the_owner(backend: Backend) {
    let keys = "address_limit = 1\nlocks = [{ failures = 5, for = 'manual' }]";
    let world = World::new(backend, keys).await;
    let alice = trusted(&world, "alice").await.from(1);
    world.run(&trusted(&world, "ålice").await, 401, 4).await;
    world.run(&alice, 401, 1).await;
    world.pass(2 * DAY);
    world.run(&login("bob").from(1), 401, 1).await;
    world.run(&alice, 200, 1).await;

    // A lock that is one spelling's own doing earns it no spare budget, however old.
    let carol = trusted(&world, "carol").await;
    world.run(&carol, 401, 5).await;
    world.pass(2 * DAY);
    assert_eq!(world.denial(&carol).await, wait(86_400));
}
