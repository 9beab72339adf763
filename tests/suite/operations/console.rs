use std::time::Duration;

use serde_json::json;

use super::{order, wait_for_locks};
use crate::support::{
    ADMIN_TOKEN, Browser, Call, PASSWORD, QUICK_LOGIN, Redis, Sidecar, Stack, address, eventually,
    parallel,
};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

async fn sign_in(browser: &Browser, token: &str) {
    browser.fill("#token", token).await;
    browser.click("#sign-in button").await;
}

async fn until(browser: &Browser, condition: &str) {
    eventually(condition, async || {
        browser.run(&format!("return {condition}")).await == true
    })
    .await;
}

#[tokio::test]
async fn the_page_allows_no_inline_or_outside_code() {
    let sidecar = Sidecar::start("", "memory", &[]).await;
    let page = Call::new(sidecar.admin_port, "GET", "/").send().await;
    let policy = page.header("content-security-policy").unwrap();
    assert!(
        policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"),
        "{policy}"
    );
    assert!(page.status == 200 && !page.body.contains("//"));
}

/// Also takes the README's screenshot, `target/tmp/console.png`.
#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn an_operator_watches_an_attack_and_unlocks_an_account() {
    let redis = Redis::start_with(
        "redis-server",
        &["--appendonly", "yes", "--maxmemory", "256mb"],
    )
    .await;
    let config = format!("{QUICK_LOGIN}[[api]]\nshadow = true");
    let mut stack = Stack::builder()
        .config(&config)
        .redis(redis)
        .replicas(1)
        .start()
        .await;
    let sidecar = &stack.sidecars[0];
    let browser = Browser::start().await;
    browser
        .post("/window/rect", json!({ "width": 1240, "height": 920 }))
        .await;
    browser
        .open(&format!("http://127.0.0.1:{}/", sidecar.admin_port))
        .await;
    sign_in(&browser, "not-the-token").await;
    browser.wait_for_text("That is not the admin token").await;
    sign_in(&browser, ADMIN_TOKEN).await;
    browser.wait_for_text("Nothing is locked").await;

    let victims = [
        "alice@example.com",
        "admin@example.com",
        "bob@example.com",
        MARKUP,
    ];
    let (mut honest, mut guesses) = (0, 0);
    let attack = (0..60_usize).map(|tick| {
        if (14..50).contains(&tick) {
            24 - tick.abs_diff(30) + tick % 3
        } else {
            0
        }
    });
    let mut pace = tokio::time::interval(Duration::from_secs(1));
    for (tick, size) in attack.enumerate() {
        pace.tick().await;
        let users = (honest..honest + 3 + tick % 4 / 2)
            .map(|n| stack.login(&format!("user{n}"), PASSWORD).from(address(n)));
        let bots = (guesses..guesses + size)
            .map(|n| stack.login(victims[n % 4], "wrong").from(address(1000 + n)));
        (honest, guesses) = (honest + users.len(), guesses + size);
        parallel(users.chain(bots)).await;
    }
    order(
        sidecar,
        "lock",
        json!({ "address": "198.51.100.23", "gate": "login", "for": "6h" }),
    )
    .await;
    order(sidecar, "lock", json!({ "account": "mallory@example.com" })).await;
    wait_for_locks(sidecar, 6).await;

    let totals = json!([honest + 20, guesses - 20, 20].map(|total| total.to_string()));
    until(&browser, &format!("JSON.stringify([...document.querySelectorAll('#totals dd')].map(d => d.textContent)) == '{totals}'")).await;
    until(
        &browser,
        "new Set([...document.querySelector('polyline.denied').points].map(p => p.y)).size > 2",
    )
    .await;
    browser.wait_for_text("mallory@example.com").await;
    browser.wait_for_text(MARKUP).await;
    assert_eq!(
        browser
            .run("return document.querySelectorAll('main img').length")
            .await,
        0
    );
    let injection = "try { document.body.innerHTML = '<b>'; return 'taken' } catch (error) { return error.name }";
    assert_eq!(browser.run(injection).await, "TypeError");

    browser.fill("#subject", "alice@example.com").await;
    browser.click("#look-up button").await;
    browser.wait_for_text("5 failed").await;
    browser.screenshot("console").await;
    browser.click("#found button").await;
    browser.wait_for_text("Unlocked.").await;
    assert_eq!(
        stack
            .login("alice@example.com", PASSWORD)
            .send()
            .await
            .status,
        200
    );

    until(
        &browser,
        "document.querySelectorAll('#lock-rows tr').length == 5",
    )
    .await;
    browser.run("[...document.querySelectorAll('#lock-rows tr')].find(row => row.textContent.includes('<img')).querySelector('button').click()").await;
    wait_for_locks(sidecar, 4).await;
    assert_eq!(stack.login(MARKUP, PASSWORD).send().await.status, 200);

    stack.redis.process.kill();
    browser.wait_for_text("Denying").await;
}
