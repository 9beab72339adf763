//! What the admin API changes, and who hears of it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{order, wait_for_locks};
use crate::support::{
    ADMIN_TOKEN, Call, PASSWORD, QUICK_LOGIN, Redis, Sidecar, Stack, address, eventually, parallel,
};

pub const UNLOCK_TOKEN: &str = "an-unlock-token-for-tests-0123456789";
pub const ALICE: &str = "alice@example.com";

async fn forgive(sidecar: &Sidecar, account: &str, host: &str) -> Value {
    let call = Call::new(sidecar.admin_port, "POST", "/v1/forgive").bearer(UNLOCK_TOKEN);
    call.json(&json!({ "account": account, "host": host }))
        .send()
        .await
        .json()
}

/// Enough calls in a row that Envoy's round robin asks both replicas.
async fn everywhere(status: u16, call: Call) {
    let mut in_a_row = 0;
    eventually(&format!("every replica answers {status}"), async || {
        in_a_row = if call.clone().send().await.status == status {
            in_a_row + 1
        } else {
            0
        };
        in_a_row == 8
    })
    .await;
}

#[tokio::test]
async fn changes_on_one_replica_reach_the_other() {
    let stack = Stack::start(QUICK_LOGIN).await;
    let [first, second] = &stack.sidecars[..] else {
        panic!()
    };
    let login = stack.login(ALICE, PASSWORD);

    stack.fail(ALICE, 5).await;
    everywhere(429, login.clone()).await;
    let status =
        &order(second, "status", json!({ "account": "Alice@Example.com" })).await["gates"][0];
    assert_eq!(
        (
            &status["denied"],
            &status["locks"][0]["level"],
            &status["counts"][0]["failed"]
        ),
        (&json!(true), &json!(1), &json!(5))
    );
    assert_eq!(
        order(first, "unlock", json!({ "account": ALICE })).await["cleared"],
        1
    );
    everywhere(200, login.clone()).await;

    for subject in [
        json!({ "account": ALICE }),
        json!({ "address": address(0) }),
    ] {
        order(first, "lock", subject.clone()).await;
        everywhere(429, login.clone()).await;
        order(second, "unlock", subject).await;
        everywhere(200, login.clone()).await;
    }
}

#[tokio::test]
async fn a_revoked_device_is_a_stranger_again() {
    let stack = Stack::start(QUICK_LOGIN).await;
    let cookie = stack
        .settle(stack.login(ALICE, PASSWORD))
        .await
        .cookie("portcullis_login")
        .unwrap();
    let trusted = stack
        .login(ALICE, PASSWORD)
        .header("cookie", cookie.stripped().to_string());
    stack.fail(ALICE, 5).await;
    everywhere(200, trusted.clone()).await;

    order(
        &stack.sidecars[0],
        "revoke-devices",
        json!({ "account": ALICE }),
    )
    .await;
    everywhere(429, trusted).await;
}

#[tokio::test]
async fn the_unlock_token_lifts_only_what_the_user_proved() {
    let stack = Stack::builder()
        .config(QUICK_LOGIN)
        .env("PORTCULLIS_UNLOCK_TOKEN", UNLOCK_TOKEN)
        .start()
        .await;
    let sidecar = &stack.sidecars[0];
    stack.fail(ALICE, 5).await;

    assert_eq!(
        forgive(sidecar, "ålice@example.com", "127.0.0.1").await["locked"],
        true
    );
    assert_eq!(
        forgive(sidecar, ALICE, "another-tenant.test").await["locked"],
        true
    );
    assert_eq!(
        forgive(sidecar, ALICE, "127.0.0.1:8443").await["locked"],
        false
    );
    everywhere(200, stack.login(ALICE, PASSWORD)).await;

    order(sidecar, "lock", json!({ "account": ALICE, "for": "1h" })).await;
    assert_eq!(forgive(sidecar, ALICE, "127.0.0.1").await["locked"], true);
    everywhere(429, stack.login(ALICE, PASSWORD)).await;
}

#[tokio::test]
async fn every_change_leaves_an_audit_line_without_the_name() {
    let env = [
        ("PORTCULLIS_UNLOCK_TOKEN", UNLOCK_TOKEN),
        ("PORTCULLIS_LOG_FORMAT", "json"),
        ("PORTCULLIS_LOG", "error"),
    ];
    let sidecar = Sidecar::start("", "memory", &env).await;
    for route in ["status", "lock", "unlock", "revoke-devices"] {
        order(&sidecar, route, json!({ "account": ALICE })).await;
    }
    forgive(&sidecar, ALICE, "app.test").await;
    order(
        &sidecar,
        "bulk-unlock",
        json!({ "subjects": [{ "address": "192.0.2.1" }] }),
    )
    .await;

    let log = sidecar.log();
    let lines: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let audit: Vec<_> = lines
        .iter()
        .filter(|line| line["target"] == "portcullis::audit")
        .collect();
    let column = |name: &str| {
        audit
            .iter()
            .map(|line| line[name].as_str().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        column("action"),
        ["lock", "unlock", "revoke_devices", "forgive", "unlock"]
    );
    assert_eq!(
        column("token"),
        ["admin", "admin", "admin", "unlock", "admin"]
    );
    let subjects = column("subject");
    assert_eq!((subjects[0], subjects[4]), (subjects[3], "192.0.2.1"));
    assert_eq!(
        order(&sidecar, "status", json!({ "account": ALICE })).await["gates"][0]["id"],
        subjects[0]
    );
    assert!(
        !log.contains("alice") && !log.contains(ADMIN_TOKEN) && !log.contains(UNLOCK_TOKEN),
        "{log}"
    );
}

#[tokio::test]
async fn paging_lists_every_lock_once_and_bulk_unlock_clears_them() {
    let redis = Redis::start().await;
    let sidecar = Sidecar::start("", &redis.url(), &[]).await;
    let names: BTreeSet<_> = (0..1200).map(|n| format!("User{n}@example.com")).collect();
    for (batch, length) in Vec::from_iter(&names)
        .chunks(100)
        .zip(["1h", "manual"].iter().cycle())
    {
        let lock = |name| {
            sidecar
                .admin("POST", "/v1/lock")
                .json(&json!({ "account": name, "for": length }))
        };
        parallel(batch.iter().map(lock)).await;
    }
    wait_for_locks(&sidecar, names.len()).await;

    let (mut listed, mut query) = (Vec::new(), "limit=70".to_owned());
    loop {
        let page = sidecar
            .admin("GET", &format!("/v1/locks?{query}"))
            .send()
            .await
            .json();
        let locks = page["locks"].as_array().unwrap();
        assert!(locks.len() <= 70);
        listed.extend(
            locks
                .iter()
                .map(|lock| lock["account"].as_str().unwrap().to_owned()),
        );
        let Some(next) = page["next"].as_str() else {
            break;
        };
        query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("limit", "70"), ("cursor", next)])
            .finish();
    }
    listed.sort();
    assert!(listed.iter().eq(&names));

    let subjects: Vec<_> = listed[..1000]
        .iter()
        .map(|name| json!({ "account": name }))
        .collect();
    assert_eq!(
        order(&sidecar, "bulk-unlock", json!({ "subjects": subjects })).await["cleared"],
        1000
    );
    wait_for_locks(&sidecar, 200).await;
}

#[tokio::test]
async fn a_subject_without_a_gate_means_every_gate_that_could_count_it() {
    let config = "[[login]]\n\
        [[login]]\nname = 'mobile'\npath = '/m'\nbudget = 'login'\n\
        [[login]]\nname = 'staff'\npath = '/s'\n\
        [[login]]\nname = 'tenants'\npath = '/t'\nscope = { field = 'tenant' }\n\
        [[api]]";
    let sidecar = Sidecar::start(config, "memory", &[]).await;
    for (subject, gates) in [
        (json!({ "account": ALICE }), json!(["login", "staff"])),
        (
            json!({ "account": ALICE, "gate": "mobile" }),
            json!(["mobile"]),
        ),
        (
            json!({ "account": ALICE, "scope": "acme" }),
            json!(["tenants"]),
        ),
        (
            json!({ "address": "2001:db8::/56" }),
            json!(["login", "staff", "tenants", "api"]),
        ),
    ] {
        assert_eq!(order(&sidecar, "lock", subject).await["gates"], gates);
    }
    let status = order(
        &sidecar,
        "status",
        json!({ "address": "2001:db8:0:ff::1", "gate": "api" }),
    )
    .await;
    assert_eq!(status["gates"][0]["denied"], true);
}
