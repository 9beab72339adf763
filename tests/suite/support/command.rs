//! Running a program to its end without blocking the test's runtime.

use std::process::{Command, Output};

pub async fn try_run(command: &mut Command) -> Output {
    let mut owned = std::mem::replace(command, Command::new(command.get_program()));
    let (owned, output) = tokio::task::spawn_blocking(move || {
        let output = owned.output();
        (owned, output)
    })
    .await
    .unwrap();
    *command = owned;
    output.unwrap_or_else(|error| panic!("{command:?}: {error}"))
}

/// Its standard output. Fails the test unless it succeeds.
pub async fn run(command: &mut Command) -> String {
    let output = try_run(command).await;
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}\n{printed}\n{errors}");
    printed
}
