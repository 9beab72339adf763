//! Sets of real Redis processes. Tests manage each node over a plain port, as its default user.

mod cluster;
mod link;
mod sentinel;

use std::fs;
use std::process::Command;

use tempfile::TempDir;

pub use self::cluster::Cluster;
pub use self::sentinel::Sentinels;
use super::certificates::Certificates;
use crate::support::{Process, Redis, eventually, free_port, program, repository};

/// With characters that a URL must escape.
pub const REDIS_PASSWORD: &str = "pass@word/of-redis";
pub const SENTINEL_PASSWORD: &str = "pass&word-of-sentinel";

pub fn escaped(password: &str) -> String {
    form_urlencoded::byte_serialize(password.as_bytes()).collect()
}

/// The rules in a file under `deploy/redis`, on one line.
pub fn acl(file: &str) -> String {
    let rules = fs::read_to_string(repository().join("deploy/redis").join(file)).unwrap();
    Vec::from_iter(rules.split_whitespace()).join(" ")
}

/// Which server to run, and whether with mutual TLS. Portcullis always has the least ACL.
pub struct Rig {
    server: &'static str,
    certificates: Option<Certificates>,
}

pub struct Node {
    pub redis: Redis,
    /// Where Portcullis and the other nodes connect.
    pub port: u16,
}

impl Rig {
    pub fn plain() -> Self {
        Self {
            server: "redis-server",
            certificates: None,
        }
    }

    pub async fn with_tls(server: &'static str) -> Self {
        Self {
            server,
            certificates: Some(Certificates::new().await),
        }
    }

    /// The `[store]` table that goes with this rig.
    pub fn store_table(&self) -> String {
        self.certificates.as_ref().map_or_else(String::new, |tls| {
            let [ca, cert, key] = ["ca", "cert", "key"].map(|name| tls.path(name));
            format!("[store]\ntls = {{ ca = '{ca}', cert = '{cert}', key = '{key}' }}\n")
        })
    }

    /// `kind` is empty, `+sentinel` or `+cluster`.
    pub fn url(&self, kind: &str, nodes: &[Node]) -> String {
        let tls = if self.certificates.is_some() { "s" } else { "" };
        let hosts = nodes.iter().map(|node| format!("127.0.0.1:{}", node.port));
        let (hosts, password) = (Vec::from_iter(hosts).join(","), escaped(REDIS_PASSWORD));
        format!("redis{tls}{kind}://portcullis:{password}@{hosts}")
    }

    /// `settings` are lines of `redis.conf`.
    pub async fn node(&self, settings: &str) -> Node {
        let rules = acl("portcullis.acl");
        let settings = format!(
            "save ''\nrepl-diskless-sync-delay 0\nuser portcullis on >{REDIS_PASSWORD} {rules}\n\
             {settings}"
        );
        self.start(&settings, &[]).await
    }

    async fn start(&self, settings: &str, arguments: &[&str]) -> Node {
        let plain = free_port();
        let mut port = plain;
        let mut config = format!("bind 127.0.0.1\nport {plain}\n{settings}\n");
        if let Some(tls) = &self.certificates {
            port = free_port();
            let [ca, cert, key] = ["ca", "cert", "key"].map(|name| tls.path(name));
            config += &format!(
                "tls-port {port}\ntls-ca-cert-file {ca}\ntls-cert-file {cert}\ntls-key-file {key}\n\
                 tls-replication yes\ntls-cluster yes\n"
            );
        }
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("redis.conf"), config).unwrap();
        let mut command = Command::new(program(self.server));
        command
            .current_dir(&folder)
            .arg("redis.conf")
            .args(arguments);
        let mut process = Process::spawn(command);
        process.wait_for_port(plain).await;
        let redis = Redis {
            process,
            port: plain,
            folder,
        };
        Node { redis, port }
    }
}

impl Node {
    /// A command whose words hold no spaces.
    pub async fn ask<T: redis::FromRedisValue>(&self, command: &str) -> T {
        self.redis.query(&Vec::from_iter(command.split(' '))).await
    }

    pub async fn says(&self, command: &str, text: &str) -> bool {
        self.ask::<String>(command).await.contains(text)
    }

    pub async fn wait_until_it_says(&self, command: &str, text: &str) {
        let what = format!("{command} says {text}");
        eventually(&what, async || self.says(command, text).await).await;
    }

    /// Waits until this primary's replicas hold all that it holds now.
    pub async fn wait_for_replicas(&self, replicas: &[Node]) {
        let offset = async |node: &Node, field| {
            let info: redis::InfoDict = node.ask("INFO replication").await;
            info.get::<u64>(field).unwrap()
        };
        let written = offset(self, "master_repl_offset").await;
        for replica in replicas {
            replica
                .wait_until_it_says("INFO replication", "master_link_status:up")
                .await;
            eventually("the replica has caught up", async || {
                offset(replica, "slave_repl_offset").await >= written
            })
            .await;
        }
    }
}
