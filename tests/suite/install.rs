//! The ways that a user first gets a running gate.

use std::path::Path;
use std::process::Command;

use crate::support::{
    App, Call, Envoy, EnvoyConfig, Process, QUICK_LOGIN, Sidecar, Signal, address, eventually,
    free_port, parallel, repository, run, tally,
};

const BUILDS: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/install");

fn cargo(subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command
        .args([subcommand, "--locked", "--target-dir", BUILDS])
        .current_dir(repository());
    command
}

/// The dependencies' builds are kept, but Cargo would take an earlier one of this crate for fresh.
async fn install() -> Command {
    run(cargo("clean").args(["--package", "portcullis"])).await;
    cargo("install")
}

async fn assert_gates_a_burst(root: &Path) {
    let sidecar =
        Sidecar::start_program(&root.join("bin/portcullis"), QUICK_LOGIN, "memory", &[]).await;
    let app = App::start().await;
    let config = EnvoyConfig::shipped("envoy.yaml");
    let envoy = Envoy::start(config, free_port(), app.port, &[&sidecar.listen]).await;
    let guess = Call::new(envoy.port, "POST", "/login").credentials("alice", "wrong");
    let replies = parallel((0..50).map(|n| guess.clone().from(address(n)))).await;
    assert_eq!(tally(&replies), [(401, 5), (429, 45)]);
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn cargo_install_from_git_and_from_the_package_serves_on_its_own() {
    let from_git = tempfile::tempdir().unwrap();
    // A repository of its own, since the checkout may be shallow or have uncommitted changes.
    let origin = from_git.path().join("origin.git");
    run(Command::new("git").args(["init", "--bare"]).arg(&origin)).await;
    for words in [
        "add --all",
        "-c user.name=test -c user.email=test@example.com commit --message=Test",
    ] {
        let mut git = Command::new("git");
        git.current_dir(repository())
            .env("GIT_DIR", &origin)
            .env("GIT_WORK_TREE", repository());
        run(git.args(words.split(' '))).await;
    }
    let url = format!("file://{}", origin.display());
    run(install()
        .await
        .args(["--debug", "--git", &url, "--root"])
        .arg(from_git.path()))
    .await;
    assert_gates_a_burst(from_git.path()).await;

    let from_package = tempfile::tempdir().unwrap();
    let name = concat!("portcullis-", env!("CARGO_PKG_VERSION"));
    let unpacked = from_package.path().join(name);
    run(cargo("package").args(["--no-verify", "--allow-dirty"])).await;
    run(Command::new("tar")
        .args(["-xzf", &format!("{BUILDS}/package/{name}.crate"), "-C"])
        .arg(from_package.path()))
    .await;
    run(install()
        .await
        .arg("--debug")
        .arg("--path")
        .arg(&unpacked)
        .arg("--root")
        .arg(from_package.path()))
    .await;
    std::fs::remove_dir_all(unpacked).unwrap();
    assert_gates_a_burst(from_package.path()).await;
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn the_demo_shows_both_attacks_and_leaves_nothing_behind() {
    let script = repository().join("scripts/demo");
    // Built ahead, so that the wait below is not for the compiler.
    run(Command::new(env!("CARGO")).args([
        "build",
        "--locked",
        "--bin",
        "portcullis",
        "--example",
        "app",
    ]))
    .await;
    let scratch = tempfile::tempdir().unwrap();
    let mut command = Command::new(&script);
    command.env("TMPDIR", scratch.path());
    let mut demo = Process::spawn(command);
    eventually("the demo is up", async || demo.log().contains("Ctrl-C")).await;
    let output = demo.log();
    let second = Command::new(&script).output().unwrap();
    demo.signal(Signal::TERM);
    assert!(demo.exited().await.success());

    let tallies: Vec<_> = output
        .lines()
        .filter(|line| line.starts_with("    ") && line.contains(": "))
        .map(str::trim)
        .collect();
    assert_eq!(
        tallies[tallies.len() - 5..],
        [
            "401: 5, 429: 295",
            "200: 1",
            "200: 1",
            "401: 30, 429: 270",
            "200: 1"
        ]
    );
    assert!(String::from_utf8_lossy(&second.stderr).contains("port 10000 of 127.0.0.1 is taken"));
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
    for port in [10000, 8080, 9001] {
        assert!(
            std::net::TcpStream::connect(("127.0.0.1", port)).is_err(),
            "{port} is still open"
        );
    }
}
