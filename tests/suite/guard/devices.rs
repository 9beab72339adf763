//! A browser that has logged in before cannot be locked out by strangers.

use crate::support::{
    ADMIN_TOKEN, Call, PASSWORD, QUICK_LOGIN, Stack, address, binary, eventually, parallel, tally,
};

const COOKIE: &str = "portcullis_login";

async fn earn_cookie(stack: &Stack, name: &str) -> String {
    let reply = stack.settle(stack.login(name, PASSWORD)).await;
    reply
        .cookie(COOKIE)
        .expect("a device cookie")
        .stripped()
        .to_string()
}

fn from_device(stack: &Stack, cookie: &str, password: &str) -> Call {
    stack
        .login("alice", password)
        .header("cookie", format!("theme=dark; {cookie}"))
}

async fn operate(stack: &Stack, arguments: &[&str]) {
    let mut command = tokio::process::Command::from(binary());
    command
        .args(arguments)
        .env(
            "PORTCULLIS_ADMIN_LISTEN",
            format!("127.0.0.1:{}", stack.sidecars[0].admin_port),
        )
        .env("PORTCULLIS_ADMIN_TOKEN", ADMIN_TOKEN);
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn the_cookie_is_guarded_and_joins_the_applications() {
    let stack = Stack::start(QUICK_LOGIN).await;
    let reply = stack.login("alice", PASSWORD).send().await;
    assert_eq!(reply.cookie("session").unwrap().value(), "live");
    let cookie = reply.cookie(COOKIE).unwrap();
    assert_eq!(cookie.http_only(), Some(true));
    assert_eq!(cookie.same_site(), Some(cookie::SameSite::Lax));
    assert_eq!(cookie.max_age().unwrap().whole_days(), 90);
    assert_eq!(cookie.secure(), None);
    assert!(
        stack
            .login("alice", "wrong")
            .send()
            .await
            .cookie(COOKIE)
            .is_none()
    );
    let near_miss = stack
        .post("/login/")
        .credentials("alice", PASSWORD)
        .send()
        .await;
    assert!(near_miss.cookie(COOKIE).is_none());
}

#[tokio::test]
async fn the_cookie_is_configurable_and_secure_on_https() {
    let https = "merge_slashes: true\n          scheme_header_transformation: { scheme_to_overwrite: https }";
    let stack = Stack::builder()
        .config("[[login]]\ndevices = { cookie = 'seen', lifetime = '1d', same_site = 'strict', domain = 'shop.test' }")
        .edit_envoy("merge_slashes: true", https)
        .start()
        .await;
    let cookie = stack
        .login("alice", PASSWORD)
        .send()
        .await
        .cookie("seen")
        .unwrap();
    assert_eq!(
        (cookie.secure(), cookie.domain()),
        (Some(true), Some("shop.test"))
    );
    assert_eq!(cookie.same_site(), Some(cookie::SameSite::Strict));
    assert_eq!(cookie.max_age().unwrap().whole_days(), 1);
}

#[tokio::test]
async fn a_device_passes_the_strangers_lock_and_the_address_limit_and_lifts_neither() {
    let stack = Stack::start("[[login]]\npad = '0s'\naddress_limit = 5").await;
    let cookie = earn_cookie(&stack, "alice").await;
    stack.fail("alice", 5).await;
    for _ in 0..4 {
        assert_eq!(
            stack
                .login("alice", PASSWORD)
                .from(address(1))
                .send()
                .await
                .status,
            429
        );
        assert_eq!(stack.login("bob", PASSWORD).send().await.status, 429);
        assert_eq!(
            stack
                .settle(from_device(&stack, &cookie, PASSWORD))
                .await
                .status,
            200
        );
    }
}

#[tokio::test]
async fn an_accounts_devices_share_one_budget_of_five() {
    let stack = Stack::start(QUICK_LOGIN).await;
    let cookies = [
        earn_cookie(&stack, "alice").await,
        earn_cookie(&stack, "alice").await,
    ];
    let guesses = (0..200).map(|n| from_device(&stack, &cookies[n % 2], "wrong").from(address(n)));
    assert_eq!(tally(&parallel(guesses).await), [(401, 5), (429, 195)]);
    assert_eq!(
        stack.login("alice", PASSWORD).send().await.status,
        200,
        "strangers count apart"
    );
}

#[tokio::test]
async fn any_other_cookie_is_a_stranger() {
    let stack = Stack::start(QUICK_LOGIN).await;
    let own = earn_cookie(&stack, "alice").await;
    let at_other_host = stack
        .login("alice", PASSWORD)
        .header("host", "other.test")
        .send()
        .await;
    let others = [
        earn_cookie(&stack, "bob").await,
        earn_cookie(&stack, "ålice").await,
        at_other_host.cookie(COOKIE).unwrap().stripped().to_string(),
        own[..own.len() - 2].to_owned(),
        format!("{COOKIE}={}", "A".repeat(own.len() - COOKIE.len() - 1)),
        format!("{COOKIE}="),
    ];
    stack.fail("alice", 5).await;
    for cookie in others {
        assert_eq!(
            from_device(&stack, &cookie, PASSWORD).send().await.status,
            429,
            "{cookie}"
        );
    }
    assert_eq!(from_device(&stack, &own, PASSWORD).send().await.status, 200);
}

#[tokio::test]
async fn an_operators_lock_and_a_revocation_stop_a_device() {
    for command in ["lock", "revoke-devices"] {
        let stack = Stack::start(QUICK_LOGIN).await;
        let cookie = earn_cookie(&stack, "alice").await;
        stack.fail("alice", 5).await;
        operate(&stack, &[command, "alice"]).await;
        let replies = parallel(vec![from_device(&stack, &cookie, PASSWORD); 4]).await;
        assert_eq!(tally(&replies), [(429, 4)], "{command}");
    }
}

#[tokio::test]
async fn an_expired_cookie_is_a_stranger() {
    let stack = Stack::start("[[login]]\npad = '0s'\ndevices.lifetime = '2s'").await;
    let cookie = earn_cookie(&stack, "alice").await;
    stack.fail("alice", 5).await;
    eventually("the cookie expires", async || {
        stack
            .settle(from_device(&stack, &cookie, PASSWORD))
            .await
            .status
            == 429
    })
    .await;
}
