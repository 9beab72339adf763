//! A gate in shadow mode counts, and changes nothing.

use std::time::Duration;

use crate::support::{Answer, PASSWORD, QUICK_LOGIN, Stack, eventually};

const SHADOW: &str =
    "[[login]]\nshadow = true\npad = '3s'\n[[api]]\nshadow = true\naddress_limit = 2";

#[tokio::test]
async fn replies_are_untouched_and_no_lock_outlives_the_trial() {
    let mut stack = Stack::start(SHADOW).await;
    stack
        .app
        .script(|_| Answer::status(404).body("text/plain", "no such user"));
    let plain = stack.post("/signup").send().await;
    let mut quickest = Duration::MAX;
    for n in 0..8 {
        let key = stack.get("/v1/thing").bearer(&format!("guess{n}"));
        for call in [stack.login("alice", "wrong"), key] {
            let reply = stack.settle(call).await;
            assert_eq!((reply.status, &reply.body), (404, &plain.body));
            assert_eq!(reply.headers.len(), plain.headers.len(), "{reply:?}");
            assert_eq!(stack.app.last().header("x-captcha-required"), None);
        }
        quickest = quickest.min(stack.login("bob", "wrong").send().await.elapsed);
    }
    assert!(quickest < Duration::from_secs(3), "failures were held");
    assert_eq!(
        stack
            .post("/login")
            .body("application/json", "{")
            .send()
            .await
            .status,
        404
    );
    let would_deny = [("gate", "login"), ("decision", "would_deny")];
    assert_eq!(
        stack
            .metric("portcullis_decisions_total", &would_deny)
            .await,
        7.0
    );
    stack.app.script(Answer::usual);
    assert!(
        stack
            .login("carol", PASSWORD)
            .send()
            .await
            .cookie("portcullis_login")
            .is_none()
    );

    for sidecar in &mut stack.sidecars {
        sidecar.rewrite_config(QUICK_LOGIN);
        sidecar.restart().await;
    }
    eventually("Envoy reconnects", async || {
        stack.get("/login").send().await.status == 200
    })
    .await;
    stack.envoy.wait_for_sidecars(2).await;
    stack.fail("alice", 5).await;
    assert_eq!(stack.login("alice", PASSWORD).send().await.status, 429);
}

#[tokio::test]
async fn an_outage_denies_nothing() {
    let mut stack = Stack::start(SHADOW).await;
    stack.redis.process.kill();
    assert_eq!(stack.login("alice", PASSWORD).send().await.status, 200);
    assert_eq!(
        stack.get("/v1/thing").bearer("guess").send().await.status,
        401
    );
}
