//! Gates whose routes overlap: none may hide another.

use super::api::call;
use super::world::*;

on_both_stores!(
    a_basic_gate_leaves_other_credentials_to_the_api_gate,
    a_gate_on_a_whole_site_does_not_hide_a_login_path,
    a_shadow_gate_hides_no_enforcing_one,
    a_key_cannot_vouch_for_a_basic_name,
);

const BASIC: &str = "[[login]]\nname = 'basic'\npreset = 'basic'\npad = '0s'\npath = '/**'";

async fn a_basic_gate_leaves_other_credentials_to_the_api_gate(backend: Backend) {
    let world = World::new(backend, &format!("{BASIC}\n[[api]]\naddress_limit = 1")).await;
    world.run(&call("first").from(1), 401, 1).await;
    assert_eq!(world.denial(&call("second").from(1)).await, wait(60));
}

async fn a_gate_on_a_whole_site_does_not_hide_a_login_path(backend: Backend) {
    let world = World::new(backend, BASIC).await;
    world.run(&login("alice"), 401, 5).await;
    let near_miss = Try {
        path: "/login/".into(),
        ..login("alice")
    };
    assert_eq!(world.denial(&near_miss).await, wait(900));
    let decoy = near_miss.with("authorization", "Basic YTpi");
    assert_eq!(world.denial(&decoy).await, wait(900));
}

async fn a_shadow_gate_hides_no_enforcing_one(backend: Backend) {
    let world = World::new(backend, &format!("shadow = true\n{BASIC}")).await;
    let guess = login("decoy").with("authorization", "Basic YTpi");
    world.run(&guess, 401, 5).await;
    assert_eq!(world.denial(&guess).await, wait(900));

    let gates = format!("{BASIC}\nshadow = true\n[[api]]\nheader = 'x-api-key'\naddress_limit = 1");
    let world = World::new(backend, &gates).await;
    world.run(&with_both("first").from(1), 401, 1).await;
    assert_eq!(world.denial(&with_both("second").from(1)).await, wait(60));
}

fn with_both(key: &str) -> Try {
    let bare = Try {
        headers: Vec::new(),
        ..call("")
    };
    bare.with("authorization", "Basic YTpi")
        .with("x-api-key", key)
}

async fn a_key_cannot_vouch_for_a_basic_name(backend: Backend) {
    let world = World::new(backend, &format!("{BASIC}\n[[api]]\nheader = 'x-api-key'")).await;
    assert_eq!(world.denial(&with_both("valid")).await.status, 400);
}
