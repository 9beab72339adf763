//! Replies that the guard rewrites or reads, and what happens without it.

use crate::support::{Answer, DENIAL_BODY, PASSWORD, QUICK_LOGIN, Stack, eventually};

#[tokio::test]
async fn json_failures_become_one_401() {
    let stack = Stack::start(QUICK_LOGIN).await;
    let mut replies = Vec::new();
    for answer in [
        Answer::status(401).body("application/json", r#"{"error":"wrong password"}"#),
        Answer::status(403)
            .body("text/html", "disabled".repeat(50_000))
            .header("set-cookie", "a=b"),
        Answer::status(404)
            .header("x-user-exists", "no")
            .header("etag", "1"),
        Answer::status(401)
            .body("text/plain", "x")
            .header("content-encoding", "gzip"),
    ] {
        stack.app.script(move |_| answer.clone());
        let mut reply = stack
            .login(&format!("user{}", replies.len()), "wrong")
            .send()
            .await;
        assert_eq!((reply.status, &*reply.body), (401, DENIAL_BODY));
        reply.headers.remove("date");
        replies.push(reply);
    }
    for reply in &replies {
        assert_eq!(reply.headers, replies[0].headers);
        assert!(
            reply.headers.keys().eq(replies[0].headers.keys()),
            "the order differs: {reply:?}"
        );
    }
}

#[tokio::test]
async fn a_pass_and_other_statuses_are_left_alone() {
    let config =
        "[[login]]\npad = '0s'\npass = { status = 401, headers = { x-second-factor = '.' } }";
    let stack = Stack::start(config).await;
    for status in [401, 422, 500] {
        stack.app.script(move |_| {
            Answer::status(status)
                .header("x-second-factor", "totp")
                .body("text/plain", "own")
        });
        let reply = stack.login("alice", "any").send().await;
        assert_eq!((reply.status, &*reply.body), (status, "own"));
    }
}

#[tokio::test]
async fn a_forms_failure_keeps_its_page_and_cookies() {
    let stack = Stack::start("[[login]]\npad = '0s'\npreset = 'django'\npath = '/login'").await;
    stack.app.script(|_| {
        Answer::status(200)
            .header("set-cookie", "csrftoken=new")
            .body("text/html", "<p>No")
    });
    let reply = stack
        .settle(stack.post("/login").form(&[("username", "alice")]))
        .await;
    assert_eq!((reply.status, &*reply.body), (200, "<p>No"));
    assert_eq!(reply.header_values("set-cookie"), ["csrftoken=new"]);
    assert_eq!(stack.slots("account").await, "F");
}

const BY_BODY: &str = "[[login]]\npad = '0s'\nsuccess = { status = 200, json = { ok = true } }";
const BY_COOKIE: &str = "[[login]]\npad = '0s'\nsuccess = { cookie = 'session' }";

#[tokio::test]
async fn a_rule_can_read_a_small_body() {
    let stack = Stack::start(BY_BODY).await;
    let too_large = format!(r#"{{"ok":true,"filler":"{}"}}"#, "x".repeat(3_000_000));
    for (body, slots) in [
        (r#"{"ok":false}"#, "F"),
        (&*too_large, "FU"),
        (r#"{"ok":true}"#, ""),
    ] {
        let answer = Answer::status(200).body("application/json", body);
        stack.app.script(move |_| answer.clone());
        let reply = stack.settle(stack.login("alice", "any")).await;
        assert!(
            reply.status == 200 && reply.body == body,
            "{:?}",
            reply.headers
        );
        assert_eq!(stack.slots("account").await, slots);
        assert_eq!(reply.cookie("portcullis_login").is_some(), slots.is_empty());
    }
}

#[tokio::test]
async fn a_rule_can_want_a_new_live_cookie() {
    let stack = Stack::start(BY_COOKIE).await;
    for (cookie, clears) in [
        ("session=gone; Max-Age=0", false),
        ("session=old", false),
        ("session=new", true),
    ] {
        stack.app.script(move |_| {
            Answer::status(302)
                .header("set-cookie", "a=b")
                .header("set-cookie", cookie)
        });
        stack
            .settle(stack.login("alice", "any").header("cookie", "session=old"))
            .await;
        assert_eq!(stack.slots("account").await.is_empty(), clears, "{cookie}");
    }
}

#[tokio::test]
async fn a_rule_that_needs_the_guard_is_loud_without_it() {
    for config in [BY_BODY, BY_COOKIE] {
        let stack = Stack::builder().log_only().config(config).start().await;
        assert_eq!(
            stack.settle(stack.login("alice", PASSWORD)).await.status,
            200
        );
        assert_eq!(stack.slots("account").await, "U");
        eventually("the log names the guard", async || {
            stack.log().contains("response guard")
        })
        .await;
    }
}

#[tokio::test]
async fn a_reply_is_withheld_when_the_guard_is_gone() {
    let mut stack = Stack::builder().replicas(1).start().await;
    stack.app.pause();
    let login = tokio::spawn(stack.login("alice", PASSWORD).send());
    stack.app.wait_for(1).await;
    stack.sidecars[0].process.kill();
    stack.app.resume();
    let reply = login.await.unwrap();
    assert_eq!((reply.status, &*reply.body), (503, DENIAL_BODY));
    assert_eq!(reply.header("set-cookie"), None);
}
