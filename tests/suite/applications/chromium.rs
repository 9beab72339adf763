//! Trusted devices and the denial page, in a real browser on Django's form.

use super::{
    django,
    site::{LIMIT, Site},
};
use crate::support::{Browser, PASSWORD};

async fn log_in(browser: &Browser, site: &Site) {
    let port = site.stack.envoy.port;
    browser
        .open(&format!("http://127.0.0.1:{port}/accounts/login/"))
        .await;
    browser.fill("[name=username]", "alice").await;
    browser.fill("[name=password]", PASSWORD).await;
    browser.click("button").await;
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn the_owners_browser_passes_a_lock_that_stops_a_fresh_profile() {
    let django = django::start().await;
    let site = &django.site;
    let owner = Browser::start().await;
    log_in(&owner, site).await;
    owner.wait_for_text("Hello alice").await;
    let readable = owner.run("return document.cookie").await.to_string();
    assert!(
        readable.contains("csrftoken") && !readable.contains("portcullis"),
        "{readable}"
    );
    owner.run("await fetch('/accounts/logout/')").await;

    assert_eq!(site.guesses_left("alice").await, LIMIT);
    log_in(&owner, site).await;
    owner.wait_for_text("Hello alice").await;
    drop(owner);

    let stranger = Browser::start().await;
    log_in(&stranger, site).await;
    stranger.wait_for_text("minutes").await;
    let status =
        stranger.run("return performance.getEntriesByType('navigation')[0].responseStatus");
    assert_eq!(status.await, 429);
    stranger.screenshot("denial-page").await;
}
