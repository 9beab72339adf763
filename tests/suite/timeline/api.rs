//! The API gate's budgets over time.

use portcullis::{
    attempt::Headers,
    gate::{Decision, Ending},
    outcome::Reply,
};

use super::world::*;

on_both_stores!(
    a_spent_budget_blocks_until_the_window_slides,
    the_slow_lane_lets_a_new_key_through,
    a_ban_outlasts_the_window,
    a_stale_key_costs_one_failure_and_is_throttled_alone,
    a_route_that_accepts_anything_launders_nothing,
    known_keys_fade_unless_they_are_used,
    a_consumer_limit_slides_and_throttled_calls_consume_nothing,
    passwords_are_counted_and_never_remembered,
    any_reply_that_names_the_consumer_brings_its_limit,
    an_address_keeps_only_so_many_keys_alive,
);

pub fn call(key: &str) -> Try {
    let headers = vec![("authorization", format!("Bearer {key}"))];
    Try {
        path: "/v1/thing".into(),
        host: "api.example",
        peer: None,
        headers,
        body: String::new(),
    }
}

async fn api_world(backend: Backend, keys: &str) -> World {
    World::new(backend, &format!("[[api]]\nprefix = '/v1/'\n{keys}")).await
}

async fn guess(world: &World, keys: std::ops::Range<u32>) {
    for key in keys {
        world
            .run(&call(&format!("guess{key}")).from(1), 401, 1)
            .await;
    }
}

async fn a_spent_budget_blocks_until_the_window_slides(backend: Backend) {
    let world = api_world(backend, "").await;
    world.run(&call("customer").from(1), 200, 3).await;
    guess(&world, 0..1).await;
    world.pass(20 * SECOND);
    guess(&world, 1..30).await;
    assert_eq!(world.denial(&call("new").from(1)).await, wait(40));
    let before = world.store_calls();
    world.run(&call("customer").from(1), 200, 10).await;
    assert_eq!(world.store_calls(), before);

    world.pass(40 * SECOND);
    guess(&world, 30..31).await;
    assert_eq!(world.denial(&call("new").from(1)).await, wait(20));
}

async fn the_slow_lane_lets_a_new_key_through(backend: Backend) {
    let world = api_world(backend, "when_spent = { slow = '5s' }").await;
    guess(&world, 0..31).await;
    for round in 31..34 {
        assert_eq!(world.denial(&call("new").from(1)).await, wait(5));
        world.pass(5 * SECOND - MILLISECOND);
        assert_eq!(world.denial(&call("new").from(1)).await, wait(1));
        world.pass(MILLISECOND);
        guess(&world, round..round + 1).await;
    }
    world.pass(5 * SECOND);
    world.run(&call("new").from(1), 200, 10).await;
    assert_eq!(world.denial(&call("another").from(1)).await, wait(5));
}

async fn a_ban_outlasts_the_window(backend: Backend) {
    let world = api_world(
        backend,
        "window = '3m'\nwhen_spent = { ban = '1h' }\ndeny_status = 403",
    )
    .await;
    world.run(&call("customer").from(2), 200, 1).await;
    guess(&world, 0..29).await;
    world.pass(3 * MINUTE);
    guess(&world, 29..59).await;
    world.pass(30 * MINUTE);
    assert_eq!(
        world.denial(&call("new").from(1)).await,
        Denied {
            status: 403,
            retry_after: Some(1800)
        }
    );
    world.run(&call("customer").from(1), 200, 1).await;
    assert_eq!(
        world.replica().locks(None, 10).await.unwrap().locks[0].address,
        Some(peer(1).to_string())
    );
    world.pass(30 * MINUTE);
    world.run(&call("new").from(1), 200, 1).await;
}

async fn a_stale_key_costs_one_failure_and_is_throttled_alone(backend: Backend) {
    let (world, stale) = (api_world(backend, "").await, call("stale").from(1));
    world.run(&stale, 401, 2).await;
    for _ in 0..3 {
        assert_eq!(world.denial(&stale).await, wait(5));
        world.pass(5 * SECOND);
        world.run(&stale, 401, 1).await;
    }
    assert_eq!(world.address_status("api", 1).await.attempts.failed, 1);
    guess(&world, 0..29).await;
}

async fn a_route_that_accepts_anything_launders_nothing(backend: Backend) {
    let world = api_world(backend, "address_limit = 3\nlearn_limit = 2").await;
    for key in 0..10 {
        world
            .run(&call(&format!("taught{key}")).from(1), 200, 1)
            .await;
    }
    // Each guess goes to both routes at once, and only the open one's report arrives.
    for key in 0..3 {
        let guess = call(&format!("guess{key}")).from(1);
        world.check(&guess).await.unwrap();
        world.run(&guess, 200, 1).await;
    }
    world.pass(10 * SECOND);
    assert_eq!(world.denial(&call("guess3").from(1)).await, wait(50));
    assert_eq!(world.denial(&call("taught2").from(1)).await, wait(50));
    world.run(&call("taught1").from(1), 401, 1).await;
    assert_eq!(world.denial(&call("taught1").from(1)).await, wait(50));
}

async fn known_keys_fade_unless_they_are_used(backend: Backend) {
    let world = api_world(backend, "address_limit = 1\nwindow = '1d'\nremember = '1h'").await;
    for key in ["used", "idle"] {
        world.run(&call(key), 200, 1).await;
    }
    guess(&world, 0..1).await;
    for status in [200, 200, 200, 403] {
        world.pass(31 * MINUTE - SECOND);
        world.run(&call("used").from(1), status, 1).await;
    }
    world.run(&call("used").from(1), 200, 1).await;
    assert_eq!(world.denial(&call("idle").from(1)).await.status, 429);
}

async fn an_address_keeps_only_so_many_keys_alive(backend: Backend) {
    let world = api_world(backend, "address_limit = 1\nlearn_limit = 1").await;
    let keys = ["first", "second"].map(|key| call(key).from(1));
    for key in &keys {
        world.run(key, 200, 1).await;
        world.pass(MINUTE);
    }
    world.pass(40 * MINUTE);
    for key in &keys {
        world.run(key, 200, 1).await;
    }
    world.pass(20 * MINUTE);
    guess(&world, 0..1).await;
    world.run(&keys[0], 200, 1).await;
    assert_eq!(world.denial(&keys[1]).await, wait(60));
}

const THREE_A_MINUTE: &str = "consumer = { header = 'x-consumer-id', limit = 3, window = '1m' }";

async fn serve_acme(world: &World, call: &Try, status: u16) {
    let headers = Headers(vec![(b"x-consumer-id", b"acme")]);
    let reply = Reply {
        headers,
        ..reply(status)
    };
    let ticket = world.check(call).await.unwrap();
    world.end(&ticket, Ending::Replied(reply)).await;
}

async fn any_reply_that_names_the_consumer_brings_its_limit(backend: Backend) {
    let world = api_world(backend, THREE_A_MINUTE).await;
    let near_miss = Try {
        path: "/V1/thing".into(),
        ..call("first")
    };
    world.run(&call("nameless"), 200, 1).await;
    for (call, status) in [
        (near_miss, 200),
        (call("second"), 404),
        (call("nameless"), 302),
    ] {
        for _ in 0..3 {
            serve_acme(&world, &call, status).await;
        }
        assert_eq!(world.denial(&call).await, wait(60));
        world.pass(MINUTE);
    }
}

async fn a_consumer_limit_slides_and_throttled_calls_consume_nothing(backend: Backend) {
    let world = api_world(backend, THREE_A_MINUTE).await;
    let serve = async |key| {
        serve_acme(&world, &call(key), 200).await;
        world.pass(10 * SECOND);
    };
    for key in ["first", "second", "first"] {
        serve(key).await;
    }
    for key in ["first", "second"].repeat(5) {
        assert_eq!(world.denial(&call(key)).await, wait(30));
    }
    world.pass(30 * SECOND);
    let Decision::Allow(admission) = world.decide(&call("second")).await else {
        panic!("denied");
    };
    let fields = ["ratelimit", "ratelimit-policy"]
        .map(|name| header(&admission.reply_headers, name).unwrap());
    assert_eq!(
        fields,
        [
            r#""consumer";r=0;t=10"#,
            r#""failures";q=30;w=60, "consumer";q=3;w=60"#
        ]
    );
}

async fn passwords_are_counted_and_never_remembered(backend: Backend) {
    let world = api_world(backend, "address_limit = 3").await;
    let basic = Try {
        headers: Vec::new(),
        ..call("")
    }
    .with("authorization", "Basic YTpi")
    .from(1);
    world.run(&basic, 200, 1).await;
    world.run(&basic, 401, 3).await;
    assert_eq!(world.denial(&basic).await, wait(60));
}
