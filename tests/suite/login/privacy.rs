//! Passwords, keys and account names stay out of Redis, the log and the metrics.

use crate::support::{PASSWORD, Redis, SECRET, Stack, api_key};

#[tokio::test]
async fn nothing_private_is_stored_or_logged_at_any_level() {
    // The append-only file holds every write in the clear, also of what was deleted since.
    let arguments = ["--appendonly", "yes", "--appendfsync", "always"];
    let stack = Stack::builder()
        .config("[[login]]\npad = '0s'\n[[api]]")
        .env("PORTCULLIS_LOG", "trace")
        .redis(Redis::start_with("redis-server", &arguments).await)
        .start()
        .await;
    let (name, guess, key) = ("zebediah", "hunter-guess", api_key('a', 1));
    let guessed_key = "sk_guessed-key";
    stack.settle(stack.login(name, PASSWORD)).await;
    for _ in 0..6 {
        stack.settle(stack.login(name, guess)).await;
    }
    for unreadable in [
        format!(r#"{{"email":"{name}","email":"{name}2","password":"{guess}"}}"#),
        format!(r#"{{"email":["{name}"],"password":"{guess}"}}"#),
        format!(r#"{{"email":"{name}","password":"{guess}"#),
    ] {
        let call = stack.post(&format!("/login?password={guess}"));
        assert_eq!(
            call.body("application/json", unreadable)
                .send()
                .await
                .status,
            400
        );
    }
    assert_eq!(
        stack
            .settle(stack.get("/v1/thing").bearer(&key))
            .await
            .status,
        200
    );
    assert_eq!(
        stack
            .settle(stack.get("/v1/thing").bearer(guessed_key))
            .await
            .status,
        401
    );

    let file = stack
        .redis
        .folder
        .path()
        .join("appendonlydir/appendonly.aof.1.incr.aof");
    let written = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
    assert!(written.contains("login:lockout:{"));
    let metrics = stack.sidecars[0].metrics().await + &stack.sidecars[1].metrics().await;
    for (place, text) in [
        ("Redis", written),
        ("the log", stack.log()),
        ("metrics", metrics),
    ] {
        for private in [name, guess, PASSWORD, &key, guessed_key, SECRET] {
            assert!(!text.contains(private), "{private} is in {place}");
        }
    }
    for key in stack.redis.keys("*").await {
        assert_ne!(
            stack.redis.query::<i64>(&["PTTL", &key]).await,
            -1,
            "{key} never expires"
        );
    }
}
