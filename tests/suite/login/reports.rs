//! Reports that are lost, spoiled or withheld.

use bytes::Bytes;
use http_body_util::Full;
use hyper_util::rt::{TokioExecutor, TokioIo};

use super::log_only;
use crate::support::{Answer, PASSWORD, QUICK_LOGIN, Stack, address, parallel, tally};

#[tokio::test]
async fn attempts_still_count_when_their_sidecars_die_before_the_report() {
    let no_retries = log_only().edit_envoy("num_retries: 100", "num_retries: 0");
    let mut stack = no_retries.start().await;
    stack.app.pause();
    let guesses = tokio::spawn(parallel(vec![stack.login("alice", "wrong"); 5]));
    stack.app.wait_for(5).await;
    for sidecar in &mut stack.sidecars {
        sidecar.process.kill();
    }
    stack.envoy.wait_for_sidecars(0).await;
    stack.app.resume();
    assert_eq!(tally(&guesses.await.unwrap()), [(401, 5)]);

    for sidecar in &mut stack.sidecars {
        sidecar.restart().await;
    }
    stack.envoy.wait_for_sidecars(2).await;
    assert_eq!(stack.login("alice", "wrong").send().await.status, 429);
    assert_eq!(stack.slots("account").await, "PPPPP");
}

#[tokio::test]
async fn another_replica_settles_for_one_that_died() {
    let mut stack = Stack::start(QUICK_LOGIN).await;
    stack.app.pause();
    let guesses = tokio::spawn(parallel(vec![stack.login("alice", "wrong"); 5]));
    stack.app.wait_for(5).await;
    stack.sidecars[0].process.kill();
    stack.envoy.wait_for_sidecars(1).await;
    stack.app.resume();
    assert_eq!(tally(&guesses.await.unwrap()), [(401, 5)]);
    stack.settled().await;
    assert_eq!(stack.slots("account").await, "FFFFF");
}

#[tokio::test]
async fn a_report_made_during_a_restart_arrives_after_it() {
    let mut stack = log_only().replicas(1).start().await;
    stack.fail("alice", 3).await;
    stack.app.pause();
    let login = tokio::spawn(stack.login("alice", PASSWORD).send());
    stack.app.wait_for(4).await;
    stack.sidecars[0].process.kill();
    stack.envoy.wait_for_sidecars(0).await;
    stack.app.resume();
    assert_eq!(login.await.unwrap().status, 200);

    stack.sidecars[0].restart().await;
    stack.settled().await;
    assert_eq!(stack.slots("account").await, "");
}

#[tokio::test]
async fn a_request_id_that_is_not_utf8_loses_no_entry() {
    // Envoy keeps the client's id behind another proxy, and by default batches a second of entries.
    let stack = log_only()
        .edit_envoy("buffer_size_bytes: 1", "")
        .edit_envoy(
            "merge_slashes: true",
            "merge_slashes: true\n          preserve_external_request_id: true",
        )
        .start()
        .await;
    let logins = (0..30).map(|n| {
        let call = stack.login(&format!("user{n}"), "wrong").from(address(n));
        match n % 3 {
            0 => call
                .header("x-request-id", b"\xff\xfe")
                .header("user-agent", b"\xff"),
            _ => call,
        }
    });
    assert_eq!(tally(&parallel(logins).await), [(401, 30)]);
    let spoiled = |id: &http::HeaderValue| id.as_bytes() == b"\xff\xfe";
    assert!(
        stack
            .app
            .received()
            .iter()
            .any(|request| spoiled(&request.headers["x-request-id"]))
    );
    stack.settled().await;
    assert_eq!(stack.slots("account").await, "F".repeat(30));
}

#[tokio::test]
async fn a_client_that_keeps_its_window_shut_cannot_withhold_its_report() {
    let stack = log_only().edit_envoy(": 30s", ": 3s").start().await;
    stack
        .app
        .script(|_| Answer::status(401).body("text/plain", "x".repeat(2000)));
    let stream = TokioIo::new(stack.get("/").connect().await.unwrap());
    let (mut sender, connection) = hyper::client::conn::http2::Builder::new(TokioExecutor::new())
        .initial_stream_window_size(1)
        .handshake(stream)
        .await
        .unwrap();
    tokio::spawn(connection);
    let request = http::Request::post("http://127.0.0.1/login")
        .header("content-type", "application/json")
        .body(Full::new(Bytes::from(r#"{"email":"alice"}"#)))
        .unwrap();
    let unread = sender.send_request(request).await.unwrap();
    assert_eq!(unread.status(), 401);

    stack.settled().await;
    assert_eq!(stack.slots("account").await, "F");
}
