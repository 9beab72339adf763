//! What operators use: the admin API, the CLI, the console, reloading and `doctor`.

mod admin;
mod admin_refusals;
mod cli;
mod console;
mod doctor;
mod reload;
mod secret_change;
mod start;

use std::process::{Command, Stdio};

use serde_json::Value;
use tokio::io::AsyncWriteExt;

use crate::support::Sidecar;

#[derive(Debug)]
struct Ran {
    code: i32,
    out: String,
    err: String,
}

async fn run(command: Command) -> Ran {
    run_with_input(command, "").await
}

async fn run_with_input(command: Command, input: &str) -> Ran {
    let mut command = tokio::process::Command::from(command);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .await
        .unwrap();
    let output = child.wait_with_output().await.unwrap();
    Ran {
        code: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

/// A call to the admin API that must succeed.
async fn order(sidecar: &Sidecar, route: &str, body: Value) -> Value {
    let reply = sidecar
        .admin("POST", &format!("/v1/{route}"))
        .json(&body)
        .send()
        .await;
    assert_eq!(reply.status, 200, "{route}: {}", reply.body);
    reply.json()
}

/// The list follows a lock by a moment.
async fn wait_for_locks(sidecar: &Sidecar, total: usize) {
    crate::support::eventually(&format!("{total} locks are listed"), async || {
        sidecar.admin("GET", "/v1/locks").send().await.json()["total"] == total
    })
    .await;
}
