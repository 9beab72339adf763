//! One name at two tenants is two accounts; one account behind several doors has one budget.

use serde_json::json;

use crate::support::{Call, PASSWORD, Stack, address};

async fn assert_separate(config: &str, login: impl Fn(&Stack, &str, &str) -> Call) {
    let stack = Stack::start(&format!("[[login]]\npad = '0s'\n{config}")).await;
    for _ in 0..5 {
        assert_eq!(
            stack.settle(login(&stack, "acme", "wrong")).await.status,
            401
        );
    }
    assert_eq!(
        stack.settle(login(&stack, "globex", PASSWORD)).await.status,
        200
    );
    for spelling in ["acme", "ACME"] {
        assert_eq!(login(&stack, spelling, PASSWORD).send().await.status, 429);
    }
}

#[tokio::test]
async fn scope_from_the_host() {
    assert_separate(
        "scope = { host = true }\nhosts = ['*.test']",
        |stack, tenant, password| {
            stack
                .login("alice", password)
                .header("host", format!("{tenant}.test:443"))
        },
    )
    .await;
}

#[tokio::test]
async fn scope_from_the_path() {
    assert_separate(
        "path = '/*/login'\nscope = { segment = 1 }",
        |stack, tenant, password| {
            stack
                .post(&format!("/{tenant}/login"))
                .credentials("alice", password)
        },
    )
    .await;
}

#[tokio::test]
async fn scope_from_a_field() {
    assert_separate("scope = { field = 'tenant' }", |stack, tenant, password| {
        stack
            .post("/login")
            .json(&json!({ "tenant": tenant, "email": "alice", "password": password }))
    })
    .await;
}

#[tokio::test]
async fn a_gate_with_hosts_leaves_other_hosts_alone() {
    let stack = Stack::start("[[login]]\npad = '0s'\nhosts = ['shop.test']").await;
    let at = |host: &str| stack.login("alice", "wrong").header("host", host);
    for _ in 0..5 {
        stack.settle(at("shop.test")).await;
    }
    assert_eq!(at("SHOP.test.:8443").send().await.status, 429);
    assert_eq!(at("blog.test").send().await.status, 401);
}

#[tokio::test]
async fn doors_share_a_budget() {
    let stack = Stack::start(
        "[[login]]
        pad = '0s'
        [[login]]
        name = 'web'
        path = '/web/login'
        formats = ['form', 'multipart']
        success = { status = 200 }
        budget = 'login'
        pad = '0s'
        [[login]]
        name = 'basic'
        path = '/basic/login'
        preset = 'basic'
        budget = 'login'
        pad = '0s'",
    )
    .await;
    let multipart =
        "--b\r\nContent-Disposition: form-data; name=\"email\"\r\n\r\nalice\r\n--b--\r\n";
    let doors = [
        stack.login("alice", "wrong"),
        stack.post("/web/login").form(&[("email", "alice")]),
        stack
            .post("/web/login")
            .body("multipart/form-data; boundary=b", multipart),
        stack
            .post("/basic/login")
            .header("authorization", "Basic YWxpY2U6d3Jvbmc="),
    ];
    for (n, door) in doors.iter().cycle().take(9).enumerate() {
        let reply = stack.settle(door.clone().from(address(n))).await;
        assert_eq!(reply.status, if n < 5 { 401 } else { 429 }, "attempt {n}");
    }
}
