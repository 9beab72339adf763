//! Every topology with mutual TLS and the least ACL, on every server that we support.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;

use super::certificates::Certificates;
use super::rig::{Cluster, Node, REDIS_PASSWORD, Rig, SENTINEL_PASSWORD, Sentinels, acl, escaped};
use super::{guesses_let_through, logins_work};
use crate::support::{App, PASSWORD, Sidecar, Stack, api_key, eventually, repository, run};

/// Enough features to run every script.
const GATES: &str = r#"
[log]
level = "trace"
[[login]]
pad = "0s"
[[api]]
prefix = "/v1/"
address_limit = 2
when_spent = { ban = "1h" }
consumer = { header = "x-consumer-id", limit = 2, window = "1m" }
"#;

fn shows_no_credentials(text: &str) {
    for password in [REDIS_PASSWORD, SENTINEL_PASSWORD] {
        assert!(
            !text.contains(password) && !text.contains(&escaped(password)),
            "{text}"
        );
    }
}

async fn works_within_its_acl(rig: &Rig, url: &str, nodes: &[&Node]) {
    let receiver = App::start().await;
    let webhook = format!("[[webhook]]\nurl = 'http://127.0.0.1:{}/'", receiver.port);
    let config = format!("{}{GATES}{webhook}", rig.store_table());
    let stack = Stack::builder().config(&config).store(url).start().await;
    logins_work(&stack).await;

    assert_eq!(guesses_let_through(&stack, "alice", 100).await, 5);
    receiver.wait_for(1).await;
    let operator = async |words: &str| run(stack.sidecars[0].cli(&[]).args(words.split(' '))).await;
    operator("lock bob").await;
    eventually("both locks are listed", async || {
        let locks = operator("locks").await;
        locks.contains("alice") && locks.contains("bob")
    })
    .await;
    operator("unlock alice").await;
    eventually("alice is back", async || {
        stack.login("alice", PASSWORD).send().await.status == 200
    })
    .await;

    for key in [
        api_key('a', 0),
        "guess-1".into(),
        "guess-2".into(),
        "guess-3".into(),
    ] {
        eventually("the key is throttled", async || {
            stack.get("/v1/thing").bearer(&key).send().await.status == 429
        })
        .await;
    }

    for node in nodes {
        let refusals: Vec<redis::Value> = node.ask("ACL LOG").await;
        assert_eq!(refusals, []);
        assert!(node.says("CLIENT LIST", "user=portcullis").await);
    }
    shows_no_credentials(&stack.log());
    shows_no_credentials(&stack.sidecars[0].metrics().await);
}

async fn standalone(server: &'static str) {
    let rig = Rig::with_tls(server).await;
    let node = [rig.node("").await];
    let url = format!("{}/3", rig.url("", &node));
    works_within_its_acl(&rig, &url, &[&node[0]]).await;
    assert!(node[0].says("INFO keyspace", "db3:").await);
}

async fn sentinel(server: &'static str) {
    let rig = Rig::with_tls(server).await;
    let redis = Sentinels::start(&rig, "").await;
    works_within_its_acl(&rig, &redis.url, &[&redis.primary, &redis.sentinels[0]]).await;
}

async fn cluster(server: &'static str) {
    let rig = Rig::with_tls(server).await;
    let cluster = Cluster::start(&rig).await;
    works_within_its_acl(&rig, &cluster.url, &Vec::from_iter(&cluster.shards)).await;
}

#[tokio::test]
async fn a_standalone_redis_7() {
    standalone("redis-server").await;
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn redis_7_under_sentinel_and_cluster() {
    tokio::join!(sentinel("redis-server"), cluster("redis-server"));
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn redis_8_in_every_topology() {
    tokio::join!(
        standalone("redis-8"),
        sentinel("redis-8"),
        cluster("redis-8")
    );
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn valkey_in_every_topology() {
    let server = "valkey-server";
    tokio::join!(standalone(server), sentinel(server), cluster(server));
}

#[tokio::test]
async fn a_connection_that_cannot_be_trusted_denies_and_leaks_nothing() {
    let rig = Rig::with_tls("redis-server").await;
    let node = [rig.node("").await];
    let (url, ours) = (rig.url("", &node), rig.store_table());
    let other_authority = Certificates::new().await;
    let authority = Regex::new("ca = '[^']*'").unwrap();
    let distrusting = authority.replace(&ours, format!("ca = '{}'", other_authority.path("ca")));

    for (store, url) in [
        (&*distrusting, url.clone()),
        // The certificate names only the address.
        (&ours, url.replace("127.0.0.1", "localhost")),
        (&ours, url.replace("portcullis:", "portcullis:wrong")),
    ] {
        let config = format!("{store}{GATES}");
        let stack = Stack::builder()
            .replicas(1)
            .config(&config)
            .store(&url)
            .start()
            .await;
        assert_eq!(stack.login("alice", PASSWORD).send().await.status, 503);
        logs_an_outage(&stack.sidecars[0]).await;
    }
}

#[tokio::test]
async fn outages_of_sentinel_and_cluster_leak_no_credentials() {
    let rig = Rig::plain();
    // Neither a Sentinel nor a Cluster node, so it answers with errors.
    let node = [rig.node("").await];
    let password = escaped(SENTINEL_PASSWORD);
    let sentinel = format!(
        "{}/logins?sentinel_password={password}",
        rig.url("+sentinel", &node)
    );
    for url in [sentinel, rig.url("+cluster", &node)] {
        logs_an_outage(&Sidecar::start(GATES, &url, &[]).await).await;
    }
}

async fn logs_an_outage(sidecar: &Sidecar) {
    eventually("the outage is logged", async || {
        sidecar.log().contains("ERROR")
    })
    .await;
    shows_no_credentials(&sidecar.log());
}

/// A command too few fails only on the day that its branch runs; one too many is not the least.
#[test]
fn the_acl_grants_exactly_the_commands_in_use() {
    let call = Regex::new(r#"redis\.p?call\(['"](\w+)"#).unwrap();
    let sent_directly = ["evalsha", "script|load", "info", "select", "cluster|slots"];
    let mut used = BTreeSet::from(sent_directly.map(String::from));
    // Not for Portcullis, but for the health check in deploy/compose.yaml.
    used.insert("ping".into());
    for file in fs::read_dir(repository().join("lua")).unwrap() {
        let source = fs::read_to_string(file.unwrap().path()).unwrap();
        used.extend(
            call.captures_iter(&source)
                .map(|found| found[1].to_lowercase()),
        );
    }
    let rules = acl("portcullis.acl");
    let granted = rules.split(' ').filter_map(|rule| rule.strip_prefix('+'));
    assert_eq!(BTreeSet::from_iter(granted.map(String::from)), used);
}
