use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::order;
use crate::support::{QUICK_LOGIN, Sidecar, Signal, Stack, eventually};

async fn logged(sidecar: &Sidecar, text: &str, times: usize) {
    eventually(&format!("the log says {text:?}"), async || {
        sidecar.log().matches(text).count() >= times
    })
    .await;
}

async fn first_path(sidecar: &Sidecar) -> String {
    let overview = sidecar.admin("GET", "/v1/overview").send().await.json();
    overview["gates"][0]["path"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_changed_file_changes_the_limits_and_keeps_the_counts() {
    let stack = Stack::builder()
        .config(QUICK_LOGIN)
        .replicas(1)
        .start()
        .await;
    stack.fail("alice", 2).await;
    stack.sidecars[0].rewrite_config(&format!("{QUICK_LOGIN}account_limit = 3"));
    logged(&stack.sidecars[0], "configuration reloaded", 1).await;
    stack.fail("alice", 1).await;
    assert_eq!(stack.login("alice", "wrong").send().await.status, 429);
}

#[tokio::test]
async fn sighup_reloads_even_an_unchanged_file() {
    let sidecar = Sidecar::start("", "memory", &[]).await;
    sidecar.process.signal(Signal::HUP);
    logged(&sidecar, "configuration reloaded", 1).await;
    assert!(!sidecar.log().contains("need a restart"));
}

#[tokio::test]
async fn a_bad_empty_or_missing_file_keeps_the_old_rules_and_says_why() {
    let sidecar = Sidecar::start("[[login]]\npath = '/old'", "memory", &[]).await;
    fs::write(
        &sidecar.config_file,
        "[[login]]\npath = '/new'\nwindow = '0s'",
    )
    .unwrap();
    logged(&sidecar, "portcullis.toml:3: login[0].window", 1).await;
    fs::write(&sidecar.config_file, "").unwrap();
    logged(&sidecar, "is empty", 1).await;
    fs::remove_file(&sidecar.config_file).unwrap();
    logged(&sidecar, "cannot be read", 1).await;
    assert_eq!(first_path(&sidecar).await, "/old");

    sidecar.rewrite_config("[[login]]\npath = '/new'");
    eventually("the mended file is in force", async || {
        first_path(&sidecar).await == "/new"
    })
    .await;
    assert_eq!(sidecar.log().matches("the old rules stay").count(), 3);
}

#[tokio::test]
async fn a_config_map_swap_is_noticed() {
    let sidecar = Sidecar::start("", "memory", &[]).await;
    let folder = sidecar.config_file.parent().unwrap();
    let relink = |target: &str, name: &str| {
        symlink(target, folder.join("..new")).unwrap();
        fs::rename(folder.join("..new"), folder.join(name)).unwrap();
    };
    for version in ["one", "two"] {
        fs::create_dir(folder.join(version)).unwrap();
        fs::write(
            folder.join(version).join("portcullis.toml"),
            format!("[[login]]\npath = '/{version}'"),
        )
        .unwrap();
    }
    relink("one", "..data");
    relink("..data/portcullis.toml", "portcullis.toml");
    eventually("the first version is in force", async || {
        first_path(&sidecar).await == "/one"
    })
    .await;
    relink("two", "..data");
    eventually("the second version is in force", async || {
        first_path(&sidecar).await == "/two"
    })
    .await;
}

#[tokio::test]
async fn keys_that_need_a_restart_are_named_and_the_rest_applies() {
    let sidecar = Sidecar::start("", "memory", &[]).await;
    order(&sidecar, "lock", json!({ "account": "alice" })).await;
    sidecar
        .rewrite_config("server.threads = 3\nstore.on_failure = 'local'\n[[login]]\npath = '/new'");
    logged(&sidecar, "configuration reloaded", 1).await;
    assert!(
        sidecar
            .log()
            .contains("need a restart keys=\"server.threads, store.on_failure\""),
        "{}",
        sidecar.log()
    );
    assert_eq!(first_path(&sidecar).await, "/new");
    assert_eq!(
        order(&sidecar, "status", json!({ "account": "alice" })).await["gates"][0]["denied"],
        true
    );
}
