//! A primary, two replicas and three Sentinels.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::time::Instant;

use super::link::Link;
use super::{Node, Rig, SENTINEL_PASSWORD, acl, escaped};
use crate::support::eventually;

/// Replicas and Sentinels connect from here, so that the link can tell them from Portcullis.
const PEERS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

pub struct Sentinels {
    pub url: String,
    pub primary: Node,
    pub replicas: Vec<Node>,
    pub sentinels: Vec<Node>,
    /// Everyone reaches the first primary through this.
    link: Link,
}

impl Sentinels {
    /// `settings` go to the primary and its replicas.
    pub async fn start(rig: &Rig, settings: &str) -> Self {
        let primary = rig.node(settings).await;
        let link = Link::to(primary.port).await;
        let port = link.port;
        let mut replicas = Vec::new();
        for _ in 0..2 {
            let replica = format!(
                "{settings}\nreplicaof 127.0.0.1 {port}\nbind-source-addr {PEERS}\n\
                 replica-announce-ip 127.0.0.1\nprotected-mode no"
            );
            replicas.push(rig.node(&replica).await);
        }
        primary.wait_for_replicas(&replicas).await;

        let settings = format!(
            "bind-source-addr {PEERS}\nprotected-mode no\nsentinel announce-ip 127.0.0.1\n\
             user portcullis on >{SENTINEL_PASSWORD} {}\n\
             sentinel monitor logins 127.0.0.1 {port} 2\n\
             sentinel down-after-milliseconds logins 2000\n\
             sentinel failover-timeout logins 5000",
            acl("sentinel.acl")
        );
        let mut sentinels = Vec::new();
        for _ in 0..3 {
            sentinels.push(rig.start(&settings, &["--sentinel"]).await);
        }
        for sentinel in &sentinels {
            sentinel
                .wait_until_it_says("INFO sentinel", "slaves=2,sentinels=3")
                .await;
            eventually("Sentinel has heard from the replicas", async || {
                let known: Vec<HashMap<String, String>> =
                    sentinel.ask("SENTINEL replicas logins").await;
                known
                    .iter()
                    .all(|replica| replica["master-link-status"] == "ok")
            })
            .await;
        }
        let url = format!(
            "{}/logins?sentinel_username=portcullis&sentinel_password={}",
            rig.url("+sentinel", &sentinels),
            escaped(SENTINEL_PASSWORD)
        );
        Self {
            url,
            primary,
            replicas,
            sentinels,
            link,
        }
    }

    pub fn cut_off_from_its_peers(&self) {
        self.link.cut_off(PEERS);
    }

    pub fn cut_off_from_everyone(&self) {
        self.link.cut_off(PEERS);
        self.link.cut_off(Ipv4Addr::LOCALHOST);
    }

    pub fn reconnect(&self) {
        self.link.mend();
    }

    /// Waits for a new primary, and gives the last moment at which no replica was one.
    pub async fn promotion(&self) -> Instant {
        let mut none_yet = Instant::now();
        eventually("a replica is promoted", async || {
            let asked = Instant::now();
            for replica in &self.replicas {
                // Sentinel closes every connection of a replica that it reconfigures.
                let role = replica
                    .redis
                    .try_query::<String>(&["INFO", "replication"])
                    .await;
                match role {
                    Ok(info) if info.contains("role:master") => return true,
                    Ok(_) => {}
                    Err(_) => return false,
                }
            }
            none_yet = asked;
            false
        })
        .await;
        none_yet
    }
}
