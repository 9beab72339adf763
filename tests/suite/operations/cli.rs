use serde_json::{Value, json};

use super::{order, run, run_with_input, wait_for_locks};
use crate::support::{Call, QUICK_LOGIN, SECRET, Sidecar, Stack, binary, free_port};

#[tokio::test]
async fn exit_codes_follow_a_lock_and_an_unlock() {
    let sidecar = Sidecar::start("", "memory", &[]).await;
    for (arguments, code, says) in [
        ("locks", 0, "Nothing is locked"),
        ("status alice", 0, "open"),
        ("lock alice --for 2h", 0, "Locked at login for 2h"),
        ("status ALICE", 3, "locked (operator), ends in "),
        ("status alice --json", 3, "\"denied\":true"),
        ("unlock alice", 0, "Unlocked"),
        ("unlock alice", 0, "no lock"),
        ("revoke-devices alice", 0, "Revoked"),
        ("status alice", 0, "revoked at"),
        ("lock --address 192.0.2.1", 0, "until unlocked"),
        ("status --address 192.0.2.1", 3, "when unlocked"),
        ("status", 2, "required"),
        ("status alice --address 192.0.2.1", 2, "cannot be used with"),
        ("status --address 192.0.2", 2, "IP address"),
        ("lock alice --for soon", 2, "not a duration"),
        ("status alice --gate web", 2, "login"),
        ("completions bash", 0, "revoke-devices"),
    ] {
        let ran = run(sidecar.cli(&arguments.split(' ').collect::<Vec<_>>())).await;
        assert!(
            ran.code == code && (ran.out.contains(says) || ran.err.contains(says)),
            "{arguments}: {ran:?}"
        );
    }
}

#[tokio::test]
async fn a_wrong_token_port_or_a_stopped_sidecar_is_exit_1() {
    let sidecar = Sidecar::start("", "memory", &[]).await;
    for (variable, value, says) in [
        (
            "PORTCULLIS_ADMIN_TOKEN",
            "another-token-0123456789".to_owned(),
            "refused the token",
        ),
        (
            "PORTCULLIS_ADMIN_LISTEN",
            format!("127.0.0.1:{}", sidecar.metrics_port),
            "is that the admin port",
        ),
        (
            "PORTCULLIS_ADMIN_LISTEN",
            format!("127.0.0.1:{}", free_port()),
            "cannot reach",
        ),
    ] {
        let mut command = sidecar.cli(&["locks"]);
        command.env(variable, value);
        let ran = run(command).await;
        assert!(ran.code == 1 && ran.err.contains(says), "{ran:?}");
    }
    for (port, code) in [(sidecar.metrics_port, 0), (free_port(), 1)] {
        let ran =
            run(sidecar.cli(&["health", "--metrics-listen", &format!("0.0.0.0:{port}")])).await;
        assert_eq!(ran.code, code, "{ran:?}");
    }
}

#[tokio::test]
async fn names_cannot_drive_the_terminal_and_still_round_trip() {
    let sidecar = Sidecar::start("", "memory", &[]).await;
    let name = "eve\u{1b}[2J\u{9b}31m\u{202e}\r\nzoë😀";
    order(&sidecar, "lock", json!({ "account": name, "for": "1h" })).await;
    order(&sidecar, "lock", json!({ "address": "2001:db8::1" })).await;
    wait_for_locks(&sidecar, 2).await;

    let table = run(sidecar.cli(&["locks"])).await.out;
    assert!(
        table.contains(r"eve\u{1b}[2J\u{9b}31m\u{202e}\r\nzoë😀"),
        "{table}"
    );
    assert_eq!(table.lines().count(), 3);
    assert!(
        run(sidecar.cli(&["locks", "--limit", "1"]))
            .await
            .err
            .contains("1 of 2")
    );

    let lines = run(sidecar.cli(&["locks", "--all", "--json"])).await.out;
    assert!(lines.is_ascii());
    assert_eq!(
        serde_json::from_str::<Value>(lines.lines().next().unwrap()).unwrap()["account"],
        name
    );
    let broken = run_with_input(
        sidecar.cli(&["unlock", "--stdin"]),
        &format!("{lines}bob\n"),
    )
    .await;
    assert!(
        broken.code == 2 && broken.err.contains("line 3"),
        "{broken:?}"
    );
    let ran = run_with_input(sidecar.cli(&["unlock", "--stdin"]), &lines).await;
    assert_eq!(ran.out, "Unlocked 2 of 2.\n", "{ran:?}");
    wait_for_locks(&sidecar, 0).await;
}

#[tokio::test]
async fn a_bulk_unlock_lifts_only_the_locks_that_it_is_given() {
    let stack = Stack::builder()
        .config(QUICK_LOGIN)
        .replicas(1)
        .start()
        .await;
    let sidecar = &stack.sidecars[0];
    stack.fail("alice", 5).await;
    run(sidecar.cli(&["lock", "alice"])).await;
    wait_for_locks(sidecar, 2).await;

    let lines = run(sidecar.cli(&["locks", "--json"])).await.out;
    let earned = lines
        .lines()
        .find(|line| line.contains("stranger"))
        .unwrap();
    let orphan = earned.replace(r#""login""#, r#""gone""#);
    let ran = run_with_input(
        sidecar.cli(&["unlock", "--stdin"]),
        &format!("{orphan}\n{earned}"),
    )
    .await;
    assert!(
        ran.out == "Unlocked 1 of 2.\n" && ran.err.contains("Skipping 1"),
        "{ran:?}"
    );
    let left = run(sidecar.cli(&["locks", "--json"])).await.out;
    assert!(
        left.lines().count() == 1 && left.contains("operator") && left.contains("alice"),
        "{left}"
    );
}

#[tokio::test]
async fn without_an_admin_token_the_secret_gives_one() {
    let sidecar = Sidecar::start("", "memory", &[("PORTCULLIS_ADMIN_TOKEN", "")]).await;
    let mut command = binary();
    command.arg("admin-token").env("PORTCULLIS_SECRET", SECRET);
    let token = run(command).await.out;
    for (token, status) in [(token.trim(), 200), (SECRET, 401)] {
        assert_eq!(
            Call::new(sidecar.admin_port, "GET", "/v1/locks")
                .bearer(token)
                .send()
                .await
                .status,
            status
        );
    }
}

#[tokio::test]
async fn a_trial_without_secrets_leaves_its_token_for_the_same_user_only() {
    use std::os::unix::fs::PermissionsExt;

    let temp = tempfile::tempdir().unwrap();
    let folder = temp.path().to_str().unwrap();
    let env = [
        ("PORTCULLIS_ADMIN_TOKEN", ""),
        ("PORTCULLIS_SECRET", ""),
        ("TMPDIR", folder),
    ];
    let mut sidecar = Sidecar::start("", "memory", &env).await;
    let mut command = sidecar.cli(&["status", "alice"]);
    command
        .env_remove("PORTCULLIS_ADMIN_TOKEN")
        .env("TMPDIR", folder);
    assert_eq!(run(command).await.code, 0);

    let file = temp
        .path()
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(
        !sidecar
            .log()
            .contains(&std::fs::read_to_string(&file).unwrap())
    );
    sidecar.process.signal(crate::support::Signal::TERM);
    sidecar.process.exited().await;
    assert!(!file.exists());
}
