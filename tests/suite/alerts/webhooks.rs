//! Signed webhooks, through two replicas.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{QUICK_LOCK, alerts, attack, hmac, is_signed, outbox_bytes, wait_for_alerts};
use crate::support::{Answer, App, SECRET, Stack, address, eventually, parallel};

const ALICE: &str = "alice@example.com";

async fn receiver() -> App {
    let app = App::start().await;
    app.script(|_| Answer::status(204));
    app
}

fn url(receiver: &App) -> String {
    format!("http://127.0.0.1:{}/hook?token=hunter2", receiver.port)
}

fn webhook(receiver: &App) -> String {
    format!("[[webhook]]\nurl = '{}'\n", url(receiver))
}

fn events(receiver: &App, kind: &str) -> Vec<Value> {
    let bodies = receiver.received().into_iter();
    let events = bodies.map(|request| serde_json::from_str::<Value>(&request.body).unwrap());
    events.filter(|event| event["type"] == kind).collect()
}

async fn wait_for(receiver: &App, kind: &str) -> Value {
    eventually(&format!("a {kind} arrives"), async || {
        !events(receiver, kind).is_empty()
    })
    .await;
    events(receiver, kind).remove(0)["data"].take()
}

#[tokio::test]
async fn a_lock_an_unlock_and_a_block_each_arrive_once_and_signed() {
    let (all, only_blocks) = (receiver().await, receiver().await);
    let hooks = webhook(&all) + &webhook(&only_blocks) + "events = ['address_block']\n";
    let stack = Stack::start(&format!("{hooks}{QUICK_LOCK}address_limit = 3")).await;

    attack(&stack, ALICE).await;
    let lock = wait_for(&all, "lock").await;
    assert_eq!(
        (&lock["account"], &lock["gate"], &lock["level"]),
        (&json!(ALICE), &json!("login"), &json!(1))
    );
    assert!(
        humantime::parse_rfc3339(lock["until"].as_str().unwrap()).unwrap()
            > std::time::SystemTime::now()
    );

    let unlock = stack.sidecars[1]
        .admin("POST", "/v1/unlock")
        .json(&json!({ "account": ALICE }));
    assert_eq!(unlock.send().await.status, 200);
    assert_eq!(wait_for(&all, "unlock").await["account"], ALICE);

    // Both replicas learn of this block.
    let guess = |n: usize| stack.login(&format!("user{n}"), "guess").from(address(7));
    parallel((0..3).map(guess)).await;
    eventually("the address is blocked", async || {
        guess(3).send().await.retry_after() > 1
    })
    .await;
    parallel((4..40).map(guess)).await;
    assert_eq!(
        wait_for(&only_blocks, "address_block").await["address"],
        address(7).to_string()
    );

    // Each replica queues in order, so every earlier repeat is dealt with by the time these are.
    for (n, sidecar) in stack.sidecars.iter().enumerate() {
        let lock = sidecar
            .admin("POST", "/v1/lock")
            .json(&json!({ "account": format!("last{n}") }));
        assert_eq!(lock.send().await.status, 200);
    }
    eventually("the last locks arrive", async || {
        events(&all, "lock").len() >= 3
    })
    .await;
    eventually("the outbox empties", async || {
        stack.redis.keys("*:due").await.is_empty()
    })
    .await;
    assert_eq!(
        (all.count(), only_blocks.count()),
        (5, 1),
        "{:#?}",
        all.received()
    );

    let key = |receiver| hmac(SECRET.as_bytes(), &url(receiver));
    assert!(
        all.received()
            .iter()
            .all(|request| is_signed(request, &key(&all)))
    );
    assert!(is_signed(&only_blocks.last(), &key(&only_blocks)));
    assert!(!is_signed(&only_blocks.last(), &key(&all)));
}

#[tokio::test]
async fn a_failed_delivery_is_retried_under_its_id_after_a_crash_and_never_redirected() {
    let (hook, elsewhere) = (receiver().await, receiver().await);
    let location = url(&elsewhere);
    hook.script(move |_| Answer::status(307).header("location", &location));
    let key = [7; 32];
    let secret = format!("whsec_{}", BASE64_STANDARD.encode(key));
    let builder = Stack::builder().config(&(webhook(&hook) + QUICK_LOCK));
    let mut stack = builder
        .env("PORTCULLIS_WEBHOOK_SECRET", &secret)
        .start()
        .await;

    attack(&stack, ALICE).await;
    wait_for_alerts(&stack, "webhook[0]", "failed", 2).await;
    let kept = outbox_bytes(&stack).await + &stack.log();
    assert!(kept.contains(":jobs") && kept.contains("307"), "{kept}");
    assert!(
        !kept.contains("alice") && !kept.contains("hunter2"),
        "{kept}"
    );

    stack
        .sidecars
        .iter_mut()
        .for_each(|sidecar| sidecar.process.kill());
    hook.script(|_| Answer::status(200));
    for sidecar in &mut stack.sidecars {
        sidecar.restart().await;
    }
    wait_for_alerts(&stack, "webhook[0]", "sent", 1).await;
    let tries = hook.received();
    let distinct: HashSet<_> = tries
        .iter()
        .map(|each| (each.header("webhook-id"), &each.body))
        .collect();
    assert!(tries.len() >= 3 && distinct.len() == 1, "{tries:#?}");
    assert!(tries.iter().all(|request| is_signed(request, &key)));
    assert_eq!(elsewhere.count(), 0);
}

#[tokio::test]
async fn a_store_outage_and_its_end_are_told_without_the_store() {
    let hook = receiver().await;
    hook.script(|_| Answer::status(500));
    let mut stack = Stack::builder()
        .config(&webhook(&hook))
        .replicas(1)
        .start()
        .await;
    assert_eq!(stack.login(ALICE, "guess").send().await.status, 401);
    assert_eq!(hook.count(), 0);

    stack.redis.process.kill();
    assert_eq!(
        wait_for(&hook, "store_outage").await["cause"],
        "unreachable"
    );
    hook.script(|_| Answer::status(200));
    wait_for_alerts(&stack, "webhook[0]", "sent", 1).await;
    assert!(events(&hook, "store_outage").len() >= 2);

    stack.redis.restart().await;
    wait_for(&hook, "store_recovery").await;
}

#[tokio::test]
async fn a_full_queue_behind_a_stuck_receiver_holds_up_neither_logins_nor_other_queues() {
    let (stuck, sound, owners) = (receiver().await, receiver().await, App::start().await);
    stuck.pause();
    owners.script(|_| Answer::status(404));
    let mail = format!(
        "[alerts]
        smtp = 'smtp://127.0.0.1:{}'
        from = 'security@example.com'
        owner_lookup = 'http://127.0.0.1:{}/owner'
        public_url = 'http://127.0.0.1'
        ",
        crate::support::free_port(),
        owners.port
    );
    let stack = Stack::start(&(mail + &webhook(&stuck) + &webhook(&sound) + QUICK_LOCK)).await;
    attack(&stack, "first").await;
    stuck.wait_for(1).await;
    eventually("the other queues empty", async || {
        (
            sound.count(),
            owners.count(),
            stack.redis.keys("*:due").await.len(),
        ) == (1, 1, 1)
    })
    .await;
    let due = stack.redis.keys("*:due").await.remove(0);
    let fill = "for n = 2, 10000 do redis.call('ZADD', KEYS[1], 9e12, n) end";
    let () = stack.redis.query(&["EVAL", fill, "1", &due]).await;

    attack(&stack, "second").await;
    wait_for_alerts(&stack, "webhook[0]", "dropped", 1).await;
    wait_for_alerts(&stack, "mail", "no_owner", 2).await;
    sound.wait_for(2).await;
    assert_eq!(stack.redis.query::<u64>(&["ZCARD", &due]).await, 10_000);
    assert_eq!(alerts(&stack, "webhook[1]", "dropped").await, 0.0);
}

#[tokio::test]
async fn a_reload_adds_a_webhook_and_shadow_mode_tells_it_nothing() {
    let hook = receiver().await;
    let stack = Stack::builder()
        .config(QUICK_LOCK)
        .replicas(1)
        .start()
        .await;
    let shadowed =
        "[[login]]\nname = 'trial'\npath = '/trial/login'\nshadow = true\naccount_limit = 1\n";
    stack.sidecars[0].rewrite_config(&(webhook(&hook) + shadowed + QUICK_LOCK));
    eventually("the webhook is in use", async || {
        stack.sidecars[0].metrics().await.contains("webhook[0]")
    })
    .await;

    for _ in 0..3 {
        assert_eq!(
            stack
                .post("/trial/login")
                .credentials("bob", "guess")
                .send()
                .await
                .status,
            401
        );
    }
    attack(&stack, ALICE).await;
    wait_for_alerts(&stack, "webhook[0]", "sent", 1).await;
    assert_eq!(
        (
            wait_for(&hook, "lock").await["account"].as_str(),
            hook.count()
        ),
        (Some(ALICE), 1)
    );
}
