//! What the admin API refuses, and how it says so.

use serde_json::{Value, json};

use super::admin::{ALICE, UNLOCK_TOKEN};
use super::{order, wait_for_locks};
use crate::support::{ADMIN_TOKEN, Call, Redis, Sidecar, eventually};

#[tokio::test]
async fn every_route_needs_a_token_and_the_narrow_one_opens_only_forgive() {
    let sidecar = Sidecar::start("", "memory", &[("PORTCULLIS_UNLOCK_TOKEN", UNLOCK_TOKEN)]).await;
    let description = sidecar.admin("GET", "/v1/openapi.json").send().await.json();
    let routes = description["paths"].as_object().unwrap();
    assert_eq!(routes.len(), 10);
    for (path, methods) in routes {
        let method = methods
            .as_object()
            .unwrap()
            .keys()
            .next()
            .unwrap()
            .to_uppercase();
        let call = Call::new(sidecar.admin_port, &method, path).json(&match path.as_str() {
            "/v1/bulk-unlock" => json!({ "subjects": [{ "account": ALICE }] }),
            "/v1/forgive" => json!({ "account": ALICE, "host": "app.test" }),
            _ => json!({ "account": ALICE }),
        });
        let narrow = if path == "/v1/forgive" { 200 } else { 403 };
        for (call, status) in [
            (call.clone(), 401),
            (call.clone().bearer(""), 401),
            (
                call.clone().bearer(&ADMIN_TOKEN[..ADMIN_TOKEN.len() - 1]),
                401,
            ),
            (call.clone().bearer(&format!("{ADMIN_TOKEN}0")), 401),
            (
                call.clone()
                    .header("authorization", format!("Basic {ADMIN_TOKEN}")),
                401,
            ),
            (call.clone().bearer(UNLOCK_TOKEN), narrow),
            (call.bearer(ADMIN_TOKEN), 200),
        ] {
            assert_eq!(call.clone().send().await.status, status, "{call:?}");
        }
    }
}

#[tokio::test]
async fn bad_input_is_refused_with_a_reason_and_changes_nothing() {
    let sidecar = Sidecar::start("[[login]]\n[[api]]", "memory", &[]).await;
    order(&sidecar, "lock", json!({ "account": ALICE })).await;
    let alice = json!({ "account": ALICE });
    for (route, body, status, reason) in [
        ("status", json!({}), 400, "`account` or `address`"),
        (
            "unlock",
            json!({ "account": ALICE, "address": "192.0.2.1" }),
            400,
            "`account` or `address`",
        ),
        (
            "unlock",
            json!({ "account": ALICE, "gates": "x" }),
            400,
            "gates",
        ),
        ("lock", json!({ "account": ALICE, "fro": "1s" }), 400, "fro"),
        (
            "lock",
            json!({ "account": ALICE, "for": "0s" }),
            400,
            "use 1s to 365d",
        ),
        (
            "lock",
            json!({ "address": "192.0.2.0/24" }),
            400,
            "one address",
        ),
        (
            "lock",
            json!({ "account": "a".repeat(321) }),
            400,
            "320 bytes",
        ),
        (
            "unlock",
            json!({ "account": ALICE, "gate": "web" }),
            400,
            "login, api",
        ),
        (
            "unlock",
            json!({ "account": ALICE, "gate": "api" }),
            400,
            "addresses",
        ),
        (
            "unlock",
            json!({ "account": ALICE, "scope": "acme" }),
            400,
            "scope",
        ),
        (
            "revoke-devices",
            json!({ "address": "192.0.2.1" }),
            400,
            "account",
        ),
        (
            "bulk-unlock",
            json!({ "subjects": [alice, {}] }),
            400,
            "subjects[1]",
        ),
        (
            "bulk-unlock",
            json!({ "subjects": vec![&alice; 1001] }),
            400,
            "1000",
        ),
        (
            "unlock",
            json!({ "account": "a".repeat(1 << 20) }),
            413,
            "1 MiB",
        ),
        ("unlok", json!({}), 404, "openapi.json"),
    ] {
        let reply = sidecar
            .admin("POST", &format!("/v1/{route}"))
            .json(&body)
            .send()
            .await;
        let message = reply.json()["message"].to_string();
        assert!(
            reply.status == status && message.contains(reason),
            "{route}: {} {message}",
            reply.status
        );
    }
    for query in ["limit=0", "limit=1001", "cursor=nonsense"] {
        assert_eq!(
            sidecar
                .admin("GET", &format!("/v1/locks?{query}"))
                .send()
                .await
                .status,
            400,
            "{query}"
        );
    }
    assert_eq!(
        order(&sidecar, "status", alice).await["gates"][0]["locks"][0]["until"],
        Value::Null
    );
    wait_for_locks(&sidecar, 1).await;
}

#[tokio::test]
async fn an_outage_is_a_503_and_the_overview_says_why() {
    let mut redis = Redis::start_with("redis-server", &["--requirepass", "hunter2"]).await;
    let sidecar = Sidecar::start(
        "",
        &format!("redis://:hunter2@127.0.0.1:{}", redis.port),
        &[],
    )
    .await;
    redis.process.kill();
    let reply = sidecar
        .admin("POST", "/v1/unlock")
        .json(&json!({ "account": ALICE }))
        .send()
        .await;
    assert_eq!(reply.status, 503);
    eventually("the overview names the problem", async || {
        let overview = sidecar.admin("GET", "/v1/overview").send().await;
        assert!(!overview.body.contains("hunter2"));
        overview.json()["store"]["problem"].is_string()
    })
    .await;
}
