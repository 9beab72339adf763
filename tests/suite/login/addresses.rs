//! Whose address an attempt is charged to.

use crate::support::{PASSWORD, Stack, address};

const TWO_PER_ADDRESS: &str = "[[login]]\npad = '0s'\naddress_limit = 2\n";

async fn guess(stack: &Stack, forwarded_for: &str) -> u16 {
    let name = format!("user{}", stack.app.count());
    let call = stack
        .login(&name, "wrong")
        .header("x-forwarded-for", forwarded_for);
    stack
        .settle(call.header("x-envoy-external-address", "192.0.2.99"))
        .await
        .status
}

#[tokio::test]
async fn a_forged_forwarded_for_buys_nothing_and_a_hidden_balancer_is_reported() {
    let stack = Stack::start(TWO_PER_ADDRESS).await;
    for (forged, status) in [("192.0.2.1", 401), ("192.0.2.2", 401), ("192.0.2.3", 429)] {
        assert_eq!(guess(&stack, forged).await, status);
    }
    assert!(stack.log().contains("trusted_proxies"));
}

#[tokio::test]
async fn behind_a_trusted_proxy_the_last_untrusted_entry_counts() {
    let client = format!("client.trusted_proxies = ['{}/32']\n", address(0));
    let stack = Stack::start(&(client + TWO_PER_ADDRESS)).await;
    for (forwarded, status) in [
        ("192.0.2.1", 401),
        ("198.51.100.7, ::ffff:192.0.2.1", 401),
        ("198.51.100.8, 192.0.2.1", 429),
        ("2001:db8:0:1::1", 401),
        ("2001:db8:0:2::1", 401),
        ("2001:db8:0:ff::1", 429),
        ("2001:db8:0:100::1", 401),
    ] {
        assert_eq!(guess(&stack, forwarded).await, status, "{forwarded}");
    }
}

#[tokio::test]
async fn allow_lifts_only_the_address_limit_and_deny_stops_all() {
    let client = format!(
        "client = {{ allow = ['{}/32'], deny = ['{}/32'] }}\n",
        address(0),
        address(1)
    );
    let stack = Stack::start(&(client + TWO_PER_ADDRESS)).await;
    stack.fail("alice", 5).await;
    assert_eq!(stack.login("alice", PASSWORD).send().await.status, 429);
    assert_eq!(stack.login("bob", PASSWORD).send().await.status, 200);
    assert_eq!(
        stack
            .login("bob", PASSWORD)
            .from(address(1))
            .send()
            .await
            .status,
        403
    );
}
