//! The CAPTCHA signal, to the application and to the client.

use crate::support::{PASSWORD, QUICK_LOGIN, Stack};

const SIGNAL: &str = "x-captcha-required";

#[tokio::test]
async fn the_signal_starts_at_the_third_failure_and_a_clients_copy_never_survives() {
    for builder in [Stack::builder(), Stack::builder().log_only()] {
        let stack = builder.config(QUICK_LOGIN).start().await;
        for failures in 0..5 {
            let call = stack
                .login("alice", "wrong")
                .header(SIGNAL, "false")
                .header(SIGNAL, "no");
            let reply = stack.settle(call).await;
            let received = stack.app.last();
            let told: Vec<_> = received.headers.get_all(SIGNAL).iter().collect();
            assert_eq!(
                told,
                vec!["true"; usize::from(failures >= 3)],
                "after {failures}"
            );
            // Only the guard can announce it in the reply to the third failure itself.
            if failures != 2 {
                assert_eq!(
                    reply.header_values(SIGNAL),
                    vec!["true"; told.len()],
                    "after {failures}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_success_ends_the_signal() {
    let stack = Stack::start(QUICK_LOGIN).await;
    stack.fail("alice", 3).await;
    stack.settle(stack.login("alice", PASSWORD)).await;
    assert_eq!(stack.app.last().header(SIGNAL), Some("true"));
    let reply = stack.login("alice", "wrong").send().await;
    assert_eq!(
        (stack.app.last().header(SIGNAL), reply.header(SIGNAL)),
        (None, None)
    );
}
