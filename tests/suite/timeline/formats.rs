//! What a release stored must open whole in every later one.
//!
//! `tests/fixtures/format-N.rdb` are dumps from Redis 7.0, which never change. To add one, copy the
//! `target/tmp/format.rdb` that these tests leave.

use std::{fs, path::Path, sync::Arc, time::Duration};

use portcullis::{clock::Clock, gate::Subject, store::Queue};

use super::{api::call, world::*};
use crate::support::{Redis, program, repository};

const GATES: &str = "address_limit = 2\n[[api]]\naddress_limit = 1\nwhen_spent = { ban = '1h' }";

/// Every dump is made on the same timeline, so that it can be opened at the moment that it ends.
fn clock_at(time: Duration) -> Clock {
    let clock = Clock::Manual(Arc::default());
    clock.advance(Duration::from_secs(1_800_000_000) + time);
    clock
}

const LOCKS_BEFORE_MANUAL: [Duration; 3] = [Duration::from_secs(900), HOUR, DAY];

fn mail_queue() -> Queue {
    Queue {
        name: "mail".into(),
        capacity: 10,
        keep: DAY,
    }
}

async fn fill(world: &World) {
    for lock in LOCKS_BEFORE_MANUAL {
        world.run(&login("manual"), 401, 5).await;
        world.pass(lock);
    }
    world.run(&login("manual"), 401, 5).await;
    world.run(&login("timed"), 401, 5).await;
    world.run(&login("counted"), 401, 4).await;
    world.run(&login("other").from(1), 401, 2).await;
    let cookie = world.earn_cookie(&login("device")).await;
    world
        .run(&login("device").with("cookie", &cookie), 401, 5)
        .await;
    world.run(&call("customer").from(2), 200, 1).await;
    world.run(&call("guess").from(2), 401, 1).await;

    let (keeper, barred) = (world.replica(), Subject::Account(account("barred")));
    keeper.lock("login", &barred, None).await.unwrap();
    keeper
        .revoke_devices("login", &account("revoked"))
        .await
        .unwrap();
    keeper
        .store()
        .add_job(&mail_queue(), "id", b"job")
        .await
        .unwrap();
}

async fn verify(dump: &Path) {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(dump, folder.path().join("dump.rdb")).unwrap();
    let redis = Redis::start_in(folder, &program("redis-server"), &[]).await;
    let clock = clock_at(LOCKS_BEFORE_MANUAL.iter().sum());
    let world = World::open(Some(redis), clock, "", GATES).await;

    let listed = world.replica().locks(None, 10).await.unwrap().locks;
    let mut names: Vec<_> = listed
        .iter()
        .flat_map(|lock| lock.account.as_deref().or(lock.address.as_deref()))
        .collect();
    names.sort_unstable();
    assert_eq!(names, ["198.18.0.2", "barred", "device", "manual", "timed"]);
    for (attempt, seconds) in [
        (login("manual"), 86_400),
        (login("barred"), 86_400),
        (login("timed"), 900),
        (login("new").from(1), 900),
        (call("new").from(2), 3600),
    ] {
        assert_eq!(world.denial(&attempt).await, wait(seconds));
    }
    world.run(&call("customer").from(2), 200, 1).await;
    world.run(&login("counted").from(3), 401, 1).await;
    assert_eq!(world.denial(&login("counted").from(3)).await, wait(900));
    assert!(world.status("revoked").await.devices_revoked.is_some());
    let taken = world
        .replica()
        .store()
        .take_jobs(&mail_queue(), 1, SECOND)
        .await;
    assert_eq!(taken.unwrap().jobs, [("id".into(), b"job".into())]);

    // The spelling's hash still matches, so a success clears what was stored.
    world.pass(15 * MINUTE);
    world.run(&login("timed").from(4), 200, 1).await;
    assert_eq!(world.status("timed").await.attempts.remembered, 0);
}

#[tokio::test]
async fn every_released_format_opens_with_its_locks_in_force() {
    let dumps = fs::read_dir(repository().join("tests/fixtures")).unwrap();
    let dumps: Vec<_> = dumps.map(|file| file.unwrap().path()).collect();
    assert!(!dumps.is_empty());
    for dump in dumps {
        verify(&dump).await;
    }
}

#[tokio::test]
async fn todays_format_opens_from_a_dump() {
    let redis = Some(Redis::start().await);
    let world = World::open(redis, clock_at(Duration::ZERO), "", GATES).await;
    fill(&world).await;
    let redis = world.redis.as_ref().unwrap();
    // Redis expires keys by the real time, which would soon empty a kept dump.
    for key in redis.keys("*").await {
        let _: bool = redis.query(&["PERSIST", &key]).await;
    }
    let () = redis.query(&["SAVE"]).await;
    let dump = Path::new(env!("CARGO_TARGET_TMPDIR")).join("format.rdb");
    fs::copy(redis.folder.path().join("dump.rdb"), &dump).unwrap();
    verify(&dump).await;
}
