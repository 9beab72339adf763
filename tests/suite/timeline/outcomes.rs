//! What each way of ending does to the two budgets.

use portcullis::gate::{Ending, Subject};

use super::world::*;

on_both_stores!(
    each_ending_has_its_effect,
    a_success_clears_only_its_own_spelling_and_host,
    a_success_leaves_attempts_in_flight_and_later_failures,
    only_the_first_timely_report_counts,
    the_unlock_token_is_as_narrow_as_a_success,
    unreported_logins_are_counted,
);

async fn each_ending_has_its_effect(backend: Backend) {
    let world = World::new(
        backend,
        "pass = { status = 202 }\nrelease = { status = 419 }",
    )
    .await;
    // After one earlier failure: (failed, undecided) slots of the account, then of the address.
    let table = [
        (Ending::Replied(reply(200)), (0, 0), (1, 0)),
        (Ending::Replied(reply(401)), (2, 0), (2, 0)),
        (Ending::Replied(reply(302)), (2, 0), (2, 0)),
        (Ending::Abandoned(None), (2, 0), (2, 0)),
        (Ending::Abandoned(Some(reply(200))), (2, 0), (2, 0)),
        (Ending::Replied(reply(419)), (1, 0), (1, 0)),
        (Ending::NotSent, (1, 0), (1, 0)),
        (Ending::Replied(reply(202)), (1, 1), (1, 0)),
        (Ending::Replied(reply(500)), (1, 1), (1, 1)),
        (Ending::Broken, (1, 1), (1, 1)),
    ];
    for (row, (ending, of_account, of_address)) in (0..).zip(table) {
        let name = format!("user{row}");
        let attempt = login(&name).from(row);
        world.run(&attempt, 401, 1).await;
        world
            .end(&world.check(&attempt).await.unwrap(), ending)
            .await;
        let statuses = [
            world.status(&name).await,
            world.address_status("login", row).await,
        ];
        assert!(
            statuses.iter().all(|status| status.attempts.pending == 0),
            "row {row}"
        );
        let slots = statuses.map(|status| (status.attempts.failed, status.attempts.undecided));
        assert_eq!(slots, [of_account, of_address], "row {row}");
    }
}

async fn a_success_clears_only_its_own_spelling_and_host(backend: Backend) {
    let world = World::new(backend, "").await;
    world.run(&login("alice"), 401, 3).await;
    world.run(&login("ålice"), 200, 1).await;
    world
        .run(
            &Try {
                host: "other.example",
                ..login("alice")
            },
            200,
            1,
        )
        .await;
    world
        .run(
            &Try {
                path: "/login/".into(),
                ..login("alice")
            },
            200,
            1,
        )
        .await;
    assert_eq!(world.status("alice").await.attempts.failed, 3);
    world.run(&login(" ALICE "), 200, 1).await;
    let left = world.status("alice").await.attempts;
    assert_eq!((left.failed, left.undecided), (0, 0));
}

async fn a_success_leaves_attempts_in_flight_and_later_failures(backend: Backend) {
    let (world, alice) = (World::new(backend, "").await, login("alice"));
    world.check(&alice).await.unwrap();
    let success = world.check(&alice).await.unwrap();
    world.pass(MILLISECOND);
    world.run(&alice, 401, 1).await;
    world.report(&success, 200).await;
    let left = world.status("alice").await.attempts;
    assert_eq!((left.pending, left.failed), (1, 1));
}

async fn only_the_first_timely_report_counts(backend: Backend) {
    let (world, alice) = (World::new(backend, "").await, login("alice"));
    let (failed, late) = (
        world.check(&alice).await.unwrap(),
        world.check(&alice).await.unwrap(),
    );
    for status in [401, 401, 200, 200, 200] {
        world.report(&failed, status).await;
    }
    world.pass(2 * MINUTE);
    world.report(&late, 200).await;
    let left = world.status("alice").await.attempts;
    assert_eq!((left.pending, left.failed), (1, 1));
}

async fn the_unlock_token_is_as_narrow_as_a_success(backend: Backend) {
    let world = World::new(backend, "locks = [{ failures = 5, for = 'manual' }]").await;
    let forgive = async |name| {
        let open = world
            .replica()
            .forgive("login", &account(name), "APP.example:443")
            .await
            .unwrap();
        world.spread().await;
        open
    };
    world.run(&login("alice"), 401, 5).await;
    world.pass(3 * DAY);
    assert!(!forgive("ålice").await);
    assert_eq!(world.denial(&login("alice")).await, wait(86_400));
    assert!(forgive("alice").await);
    world.run(&login("alice"), 200, 1).await;

    world
        .replica()
        .lock("login", &Subject::Account(account("alice")), Some(HOUR))
        .await
        .unwrap();
    assert!(!forgive("alice").await);
    assert_eq!(world.denial(&login("alice")).await, wait(3600));
}

async fn unreported_logins_are_counted(backend: Backend) {
    let world = World::new(backend, "").await;
    world.run(&login("alice"), 401, 4).await;
    world.check(&login("bob")).await.unwrap();
    world.pass(MINUTE);
    let counted = async || {
        let mut counted = 0;
        for replica in &world.replicas {
            replica.count_unreported().await;
            counted += replica
                .metrics()
                .unreported
                .get_or_create(&[("gate", "login".into())])
                .get();
        }
        counted
    };
    crate::support::eventually("a count", async || counted().await > 0).await;
    assert_eq!(counted().await, 1);
}
