//! Requests that cannot be read one way only, or are past a limit, never reach the application.

use serde_json::json;

use crate::support::{DENIAL_BODY, PASSWORD, QUICK_LOGIN, Stack};

const JSON: &str = "application/json";

#[tokio::test]
async fn ambiguous_requests_are_refused() {
    let stack = Stack::start(QUICK_LOGIN).await;
    let raw = |body: &'static [u8]| stack.post("/login").body(JSON, body);
    let alice = || stack.login("alice", PASSWORD);
    for call in [
        raw(b""),
        raw(br#"{"password":"x"}"#),
        raw(br#"{"email":["alice"]}"#),
        raw(br#"{"email":"alice","email":"bob"}"#),
        raw(br#"{"email":"alice","EMAIL":"bob"}"#),
        raw(br#"{"email":"alice"}{"email":"bob"}"#),
        raw(br#"{"email":"alice""#),
        raw(b"{\"email\":\"al\xffice\"}"),
        stack
            .post("/login?email=bob")
            .credentials("alice", PASSWORD),
        stack.post("/login").form(&[("email", "alice")]),
        stack
            .post("/login")
            .body("application/json; charset=utf-16", r#"{"email":"alice"}"#),
        stack
            .post("/login")
            .body("application/grpc", r#"{"email":"alice"}"#)
            .header("te", "none"),
        alice().header("content-type", "application/x-www-form-urlencoded"),
        alice().header("content-encoding", "gzip"),
        // A lock would store it.
        alice().header("host", "h".repeat(256)),
        // These two take the route that sends Check no body.
        stack
            .post("/%256cogin?email=alice")
            .credentials("bob", PASSWORD),
        stack.post("/log%C4%B1n").credentials("alice", PASSWORD),
    ] {
        let reply = call.clone().send().await;
        // Envoy turns a denial into a gRPC status for a gRPC client.
        if reply.header("grpc-status").is_none() {
            assert_eq!((reply.status, &*reply.body), (400, DENIAL_BODY), "{call:?}");
        }
    }
    assert_eq!(stack.app.count(), 0);
    assert_eq!(stack.slots("ip").await, "");
}

#[tokio::test]
async fn each_limit_admits_its_last_value_and_refuses_the_next() {
    let stack = Stack::start(QUICK_LOGIN).await;
    let sized = |size: usize| {
        let body = json!({ "email": "alice", "password": PASSWORD }).to_string();
        stack
            .post("/login")
            .body(JSON, " ".repeat(size - body.len()) + &body)
    };
    let named = |length| stack.login(&"a".repeat(length), PASSWORD);
    let nested = |depth: usize| {
        let deep = (1..depth).fold(json!(1), |inner, _| json!([inner]));
        stack
            .post("/login")
            .json(&json!({ "email": "alice", "password": PASSWORD, "deep": deep }))
    };
    for (last, next, refusal) in [
        (sized(65_536), sized(65_537), 413),
        (named(320), named(321), 400),
        (nested(32), nested(33), 400),
    ] {
        assert_eq!(last.send().await.status, 200);
        assert_eq!(next.send().await.status, refusal);
    }
    assert_eq!(stack.app.count(), 3);
}

#[tokio::test]
async fn every_spelling_of_the_path_and_the_name_shares_one_budget() {
    let stack = Stack::start(QUICK_LOGIN).await;
    for name in ["alice", "ALICE", " alice ", "ålice", "ａlice"] {
        stack.fail(name, 1).await;
    }
    for path in PATHS.split_whitespace() {
        let reply = stack.post(path).credentials("alice", PASSWORD).send().await;
        assert_eq!(reply.status, 429, "{path}");
    }
    assert_eq!(stack.app.count(), 5);
}

const PATHS: &str = "/login /login/ /LOGIN /login;x /login.json //login /%6cogin /%4Cogin \
    /a/../login /a/..;/login /;x/login /%2flogin /login%2f /login%20 /login?a=b /./login \
    /a/%2e%2e/login /a%2f..%2flogin";

#[tokio::test]
async fn pages_and_other_routes_pass_uncounted() {
    let stack = Stack::start(QUICK_LOGIN).await;
    stack.fail("alice", 5).await;
    for (method, path) in [
        ("GET", "/login"),
        ("HEAD", "/login"),
        ("OPTIONS", "/login"),
        ("POST", "/login/help"),
        ("POST", "/signup"),
    ] {
        let reply = stack
            .call(method, path)
            .credentials("alice", PASSWORD)
            .send()
            .await;
        assert_eq!(reply.status, 200, "{method} {path}");
        assert!(reply.cookie("portcullis_login").is_none());
    }
    assert_eq!(stack.slots("ip").await, "FFFFF");
}

#[tokio::test]
async fn a_websocket_upgrade_hides_no_login() {
    let upgrades = "merge_slashes: true\n          upgrade_configs: [{ upgrade_type: websocket }]";
    let stack = Stack::builder()
        .edit_envoy("merge_slashes: true", upgrades)
        .start()
        .await;
    let call = stack
        .login("alice", "wrong")
        .header("connection", "upgrade")
        .header("upgrade", "websocket");
    assert_eq!(call.send().await.status, 400);
    assert_eq!(stack.app.count(), 0);
}

#[tokio::test]
async fn only_a_real_preflight_skips_the_gates() {
    for builder in [Stack::builder(), Stack::builder().log_only()] {
        let config = format!("{QUICK_LOGIN}[[api]]\nheader = 'x-api-key'\nformat = '^sk_'");
        let stack = builder.config(&config).start().await;
        let guess = stack
            .call("OPTIONS", "/v1/login")
            .header("x-api-key", "guess");
        assert_eq!(guess.send().await.status, 401);
        for name in [
            "x-http-method-override",
            "x-http-method",
            "x-method-override",
        ] {
            let disguised = stack.call("OPTIONS", "/login").header(name, "POST");
            assert_eq!(disguised.send().await.status, 400);
        }
        assert_eq!(stack.app.count(), 0);
    }
}
