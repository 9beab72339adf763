//! A Redis Cluster of three shards.

use std::ops::Range;

use super::{Node, Rig};
use crate::support::free_port;

const SLOTS: [Range<u16>; 3] = [0..5461, 5461..10_922, 10_922..16_384];

pub struct Cluster {
    pub url: String,
    pub shards: Vec<Node>,
}

impl Cluster {
    pub async fn start(rig: &Rig) -> Self {
        let mut shards = Vec::new();
        for (epoch, slots) in (1..).zip(SLOTS) {
            let (shard, bus) = member(rig).await;
            let last = slots.end - 1;
            let () = shard
                .ask(&format!("CLUSTER ADDSLOTSRANGE {} {last}", slots.start))
                .await;
            let () = shard
                .ask(&format!("CLUSTER SET-CONFIG-EPOCH {epoch}"))
                .await;
            introduce(&shard, bus, &shards).await;
            shards.push(shard);
        }
        for shard in &shards {
            shard
                .wait_until_it_says("CLUSTER INFO", "cluster_slots_ok:16384")
                .await;
            shard
                .wait_until_it_says("CLUSTER INFO", "cluster_state:ok")
                .await;
        }
        let url = rig.url("+cluster", &shards);
        Self { url, shards }
    }

    pub async fn add_replica(&self, rig: &Rig, shard: usize) -> Node {
        let (replica, bus) = member(rig).await;
        introduce(&replica, bus, &self.shards).await;
        let primary: String = self.shards[shard].ask("CLUSTER MYID").await;
        replica.wait_until_it_says("CLUSTER NODES", &primary).await;
        let () = replica.ask(&format!("CLUSTER REPLICATE {primary}")).await;
        for shard in &self.shards {
            shard
                .wait_until_it_says("CLUSTER NODES", &format!("slave {primary}"))
                .await;
        }
        let replicas = std::slice::from_ref(&replica);
        self.shards[shard].wait_for_replicas(replicas).await;
        replica
    }

    /// Where the key started out.
    pub async fn shard_of(&self, key: &str) -> usize {
        let slot: u16 = self.shards[0].ask(&format!("CLUSTER KEYSLOT {key}")).await;
        SLOTS
            .iter()
            .position(|slots| slots.contains(&slot))
            .unwrap()
    }
}

async fn member(rig: &Rig) -> (Node, u16) {
    let bus = free_port();
    let settings = format!(
        "cluster-enabled yes\ncluster-port {bus}\ncluster-node-timeout 3000\n\
         cluster-require-full-coverage no\ncluster-allow-replica-migration no"
    );
    (rig.node(&settings).await, bus)
}

async fn introduce(newcomer: &Node, bus: u16, members: &[Node]) {
    for member in members {
        let () = member
            .ask(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", newcomer.port))
            .await;
    }
}
