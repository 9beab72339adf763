//! The procedure in docs/operations.md, one replica at a time.

use serde_json::json;

use super::order;
use crate::support::{
    PASSWORD, QUICK_LOGIN, SECRET as OLD, Stack, address, eventually, parallel, tally,
};

const NEW: &str = "the-next-secret-for-tests-of-32-bytes";

#[tokio::test]
async fn changing_the_secret_keeps_locks_counts_and_names() {
    let mut stack = Stack::start(QUICK_LOGIN).await;
    let cookie = stack
        .settle(stack.login("alice", PASSWORD))
        .await
        .cookie("portcullis_login")
        .unwrap();
    let old_device = stack
        .login("alice", PASSWORD)
        .header("cookie", cookie.stripped().to_string());
    stack.fail("alice", 5).await;
    stack.fail("bob", 4).await;
    order(&stack.sidecars[0], "lock", json!({ "account": "carol" })).await;

    for (secret, alternate) in [(OLD, NEW), (NEW, OLD), (NEW, "")] {
        if alternate.is_empty() {
            assert_eq!(old_device.clone().send().await.status, 200);
        }
        for replica in 0..2 {
            let sidecar = &mut stack.sidecars[replica];
            sidecar
                .process
                .command()
                .env("PORTCULLIS_SECRET", secret)
                .env("PORTCULLIS_ALTERNATE_SECRET", alternate);
            sidecar.restart().await;
            eventually("honest logins pass on both replicas", async || {
                let logins = (0..8).map(|n| {
                    stack
                        .login(&format!("user{n}"), PASSWORD)
                        .from(address(n + 1))
                });
                tally(&parallel(logins).await) == [(200, 8)]
            })
            .await;
            stack.envoy.wait_for_sidecars(2).await;
            for sidecar in &stack.sidecars {
                for account in ["alice", "carol"] {
                    assert_eq!(
                        order(sidecar, "status", json!({ "account": account })).await["gates"][0]["denied"],
                        true
                    );
                }
            }
            assert_eq!(stack.login("alice", PASSWORD).send().await.status, 429);
        }
    }

    assert_eq!(old_device.send().await.status, 429);
    let listed = stack.sidecars[1]
        .admin("GET", "/v1/locks")
        .send()
        .await
        .json();
    assert_eq!(
        [
            &listed["locks"][0]["account"],
            &listed["locks"][1]["account"]
        ],
        ["alice", "carol"]
    );
    assert_eq!(stack.login("bob", "wrong").send().await.status, 401);
    assert_eq!(stack.login("bob", PASSWORD).send().await.status, 429);
}
