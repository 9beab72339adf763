//! Denial pages for forms, and denials that a page on another origin can read.

use crate::support::{Answer, Call, PASSWORD, QUICK_LOGIN, Reply, Stack};

const FORM: &str = "[[login]]\npad = '0s'\npreset = 'django'\npath = '/login'\n";
const ORIGIN: &str = "https://spa.test";

async fn lock_by_form(stack: &Stack, name: &str) -> Call {
    let call = stack
        .post("/login")
        .form(&[("username", name), ("password", "wrong")]);
    for _ in 0..5 {
        stack.settle(call.clone()).await;
    }
    call
}

fn assert_readable(reply: &Reply, header: &str) {
    assert_eq!(
        reply.header_values("access-control-allow-origin"),
        [ORIGIN],
        "{reply:?}"
    );
    assert_eq!(
        reply.header_values("access-control-allow-credentials"),
        ["true"]
    );
    let exposed = reply
        .header_values("access-control-expose-headers")
        .join(",");
    assert!(
        exposed.to_lowercase().contains(header) && reply.header(header).is_some(),
        "{reply:?}"
    );
}

#[tokio::test]
async fn a_forms_denial_is_a_page_that_says_when_and_an_outage_blames_no_password() {
    let mut stack = Stack::start(FORM).await;
    let page = lock_by_form(&stack, "<script>alice").await.send().await;
    assert_eq!(page.status, 429);
    assert!(
        page.header("content-type")
            .unwrap()
            .starts_with("text/html")
    );
    assert!(
        page.body
            .contains(&format!("{} minutes", page.retry_after().div_ceil(60))),
        "{page:?}"
    );
    assert!(!page.body.contains("alice"));

    stack.redis.process.kill();
    let page = stack
        .post("/login")
        .form(&[("username", "bob")])
        .send()
        .await;
    assert_eq!(page.status, 503);
    assert!(
        page.header("content-type")
            .unwrap()
            .starts_with("text/html"),
        "Envoy rewrote it"
    );
    for blame in ["invalid", "wrong", "too many"] {
        assert!(!page.body.to_lowercase().contains(blame), "{page:?}");
    }
}

#[tokio::test]
async fn a_forms_denial_can_be_a_redirect() {
    let stack = Stack::start(&format!("{FORM}denial = {{ redirect = '/locked' }}")).await;
    let reply = lock_by_form(&stack, "alice").await.send().await;
    assert_eq!(
        (reply.status, reply.header("location")),
        (303, Some("/locked"))
    );
    assert_eq!(stack.app.count(), 5);
}

#[tokio::test]
async fn a_json_page_on_another_origin_reads_failures_the_signal_denials_and_outages() {
    let mut stack = Stack::start(QUICK_LOGIN).await;
    stack.app.script(|request| {
        Answer::usual(request)
            .header("access-control-allow-origin", ORIGIN)
            .header("access-control-allow-credentials", "true")
    });
    let guess = stack.login("alice", "wrong").header("origin", ORIGIN);
    stack.fail("alice", 4).await;
    assert_readable(&stack.settle(guess.clone()).await, "x-captcha-required");
    assert_readable(&guess.send().await, "retry-after");
    stack.redis.process.kill();
    assert_readable(
        &stack
            .login("bob", PASSWORD)
            .header("origin", ORIGIN)
            .send()
            .await,
        "retry-after",
    );
}

#[tokio::test]
async fn a_request_that_needed_no_preflight_is_readable_only_by_listed_origins() {
    let stack = Stack::start(&format!("{FORM}cors_origins = ['{ORIGIN}']")).await;
    let call = lock_by_form(&stack, "alice").await;
    assert_readable(
        &call.clone().header("origin", ORIGIN).send().await,
        "retry-after",
    );
    let reply = call.header("origin", "https://other.test").send().await;
    assert_eq!(
        (reply.status, reply.header("access-control-allow-origin")),
        (429, None)
    );
}
