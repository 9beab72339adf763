//! The limit that all of one consumer's keys share.

use super::{GATE, guess, start, teach, with_key};
use crate::support::{Reply, Stack, address, api_key, parallel, tally};

const THREE: &str = "consumer = { header = 'x-consumer-id', limit = 3, window = '10m' }";

#[tokio::test]
async fn three_of_ten_calls_pass_over_two_keys_and_several_addresses() {
    let stack = start(THREE).await;
    let call = |n| with_key(&stack, &api_key('a', n % 2)).from(address(n));
    teach(&stack, call(0)).await;
    teach(&stack, call(1)).await;
    let replies = parallel((2..10).map(call)).await;
    assert_eq!(tally(&replies), [(200, 1), (429, 7)]);
    assert_eq!(stack.app.count(), 3);

    let windows = stack.redis.keys("api:consumer:*").await;
    let used: usize = stack.redis.query(&["ZCARD", &windows[0]]).await;
    assert_eq!(
        (windows.len(), used),
        (1, 3),
        "throttled calls consume nothing"
    );
    assert_eq!(
        call(0).header("x-consumer-id", "b").send().await.status,
        429
    );
    assert_eq!(with_key(&stack, &api_key('b', 0)).send().await.status, 200);
}

fn fields(reply: &Reply) -> (&str, &str) {
    (
        reply.header("ratelimit-policy").unwrap(),
        reply.header("ratelimit").unwrap(),
    )
}

#[tokio::test]
async fn replies_carry_the_ratelimit_fields() {
    let stack = start(THREE).await;
    let reply = guess(&stack, 0).send().await;
    let (policy, state) = fields(&reply);
    assert!(
        policy.contains("\"failures\";q=30;w=600") && state.contains("\";r=29;t="),
        "{reply:?}"
    );

    let call = with_key(&stack, &api_key('a', 0));
    teach(&stack, call.clone()).await;
    for (status, left) in [(200, 1), (200, 0), (429, 0)] {
        let reply = call.clone().send().await;
        let (policy, state) = fields(&reply);
        assert_eq!(reply.status, status);
        assert!(policy.ends_with("\";q=3;w=600"), "{policy}");
        assert!(state.contains(&format!("\";r={left};t=")), "{state}");
        if status == 429 {
            assert!(state.ends_with(&format!(";t={}", reply.retry_after())));
        }
    }
}

#[tokio::test]
async fn the_consumer_can_come_from_an_earlier_filter() {
    // Stands in for jwt_authn: a filter that resolves the credential to a subject.
    let filters = "          http_filters:
          - name: envoy.filters.http.lua
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
              default_source_code:
                inline_string: |
                  function envoy_on_request(request)
                    local subject = request:headers():get('authorization'):sub(15, 15)
                    request:streamInfo():dynamicMetadata():set('identity', 'payload', { sub = subject })
                  end";
    let consumer =
        "consumer = { metadata = ['identity', 'payload', 'sub'], limit = 3, window = '10m' }";
    let on_error = "status_on_error:";
    let stack = Stack::builder()
        .config(&format!("{GATE}{consumer}"))
        .edit_envoy("          http_filters:", filters)
        .edit_envoy(
            on_error,
            &format!("metadata_context_namespaces: [identity]\n              {on_error}"),
        )
        .start()
        .await;
    let calls = (0..10).map(|n| with_key(&stack, &api_key('a', n)).from(address(n)));
    assert_eq!(tally(&parallel(calls).await), [(200, 3), (429, 7)]);
    assert_eq!(with_key(&stack, &api_key('b', 0)).send().await.status, 200);
}

#[tokio::test]
async fn a_consumer_limit_needs_the_store() {
    let mut stack =
        start("consumer = { header = 'x-consumer-id', limit = 1000, window = '1m' }").await;
    let call = with_key(&stack, &api_key('a', 0));
    teach(&stack, call.clone()).await;
    stack.redis.process.kill();
    assert_eq!(tally(&parallel(vec![call; 6]).await), [(503, 6)]);
}
