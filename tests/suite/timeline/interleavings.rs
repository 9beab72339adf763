//! Seeded random interleavings, with late, lost and repeated reports, checked against the model:
//! an attempt is admitted exactly when the promises allow, and told the true time when not.

use std::time::Duration;

use portcullis::{gate::Subject, store::Cause};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{
    model::{ADDRESS_LIMIT, Attempt, FOREVER, Model, Slot},
    world::*,
};

on_both_stores!(admits_exactly_what_the_promises_allow);

const SPELLINGS: [[&str; 2]; 2] = [["alice", "ålice"], ["bob", "bób"]];
const PAUSES_MS: [u64; 10] = [
    1, 1, 999, 9_999, 10_000, 60_000, 120_000, 450_000, 900_000, 3_600_000,
];

async fn admits_exactly_what_the_promises_allow(backend: Backend) {
    let keys = format!(
        "address_limit = {ADDRESS_LIMIT}\npass = {{ status = 202 }}\nrelease = {{ status = 419 }}"
    );
    let world = World::new(backend, &keys).await;
    let mut highest_level = 0;
    for seed in 0..4 {
        highest_level = highest_level.max(run(&world, seed).await);
        for [name, _] in SPELLINGS {
            world.unlock(name).await;
        }
        for address in 0..2 {
            world
                .replica()
                .unlock(
                    "login",
                    &Subject::Address(peer(address)),
                    portcullis::store::Reach::Every,
                )
                .await
                .unwrap();
        }
        world.spread().await;
    }
    assert_eq!(highest_level, 4, "the runs should climb the whole ladder");
}

async fn run(world: &World, seed: u64) -> usize {
    let (mut random, mut model, mut tickets) =
        (StdRng::seed_from_u64(seed), Model::default(), Vec::new());
    // Every other run has no successes or unlocks, which lets it climb.
    let statuses =
        &[200, 200, 202, 419, 500, 401, 401, 401, 401, 401, 401, 401][seed as usize % 2 * 2..];
    for step in 0..700 {
        model.now = world.clock.millis();
        let account = random.random_range(0..2);
        match random.random_range(0..200) {
            0..70 => {
                let (spelling, address) = (random.random_range(0..2), random.random_range(0..2));
                let (at, slot) = (model.now, Slot::Pending);
                let attempt = Attempt {
                    account,
                    spelling,
                    address,
                    at,
                    of_account: slot,
                    of_address: slot,
                };
                let context = format!("seed {seed}, step {step}: {attempt:?}");
                if let Some(ticket) = try_against_model(world, &mut model, &attempt, &context).await
                {
                    model.attempts.push(attempt);
                    tickets.push(ticket);
                }
            }
            70..170 if !tickets.is_empty() => {
                let back = *[1, 1, 1, 2, 2, 3, 6].choose(&mut random).unwrap();
                let (index, status) = (
                    tickets.len().saturating_sub(back),
                    *statuses.choose(&mut random).unwrap(),
                );
                world.report(&tickets[index], status).await;
                model.report(index, status);
            }
            170 if seed.is_multiple_of(2) => {
                world.unlock(SPELLINGS[account][1]).await;
                model.unlock(account);
            }
            171 if seed.is_multiple_of(2) => world.pass(DAY),
            172..184 if model.account_wait(account) < FOREVER => {
                let to_the_edge = model
                    .account_wait(account)
                    .saturating_sub(random.random_range(0..2));
                world.pass(Duration::from_millis(to_the_edge));
            }
            _ => world.pass(Duration::from_millis(
                *PAUSES_MS.choose(&mut random).unwrap(),
            )),
        }
    }
    model.highest_level
}

async fn try_against_model(
    world: &World,
    model: &mut Model,
    attempt: &Attempt,
    context: &str,
) -> Option<String> {
    let name = SPELLINGS[attempt.account][attempt.spelling];
    model.forget(attempt.account);
    let waits = [
        model.account_wait(attempt.account),
        model.address_wait(attempt.address),
    ];
    let statuses = [
        world.status(name).await,
        world.address_status("login", attempt.address).await,
    ];
    assert_eq!(
        statuses.each_ref().map(|status| status.blocked),
        waits.map(|wait| wait > 0),
        "{context}"
    );
    // A busy Check would wait on the real clock.
    if statuses.iter().any(|status| {
        status
            .attempts
            .refusal
            .is_some_and(|refusal| refusal.cause == Cause::Busy)
    }) {
        return None;
    }
    let checked = world.check(&login(name).from(attempt.address)).await;
    let seconds = waits.map(|wait| {
        if wait == FOREVER {
            86_400
        } else {
            wait.div_ceil(1000)
        }
    });
    match &checked {
        Ok(_) => assert_eq!(waits, [0, 0], "{context}"),
        // A replica that knows of one block does not ask about the other.
        Err(denied) => assert!(
            seconds
                .iter()
                .any(|told| *told > 0 && *denied == wait(*told)),
            "{context}: {denied:?}, {seconds:?}"
        ),
    }
    checked.ok()
}
