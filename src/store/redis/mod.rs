//! The Redis store: standalone, behind Sentinel, or a Cluster.
//!
//! All three are a set of primaries with one connection each. The client library's own Sentinel
//! and Cluster connections would miss failovers, resend commands and wait past our deadline.

mod connector;
mod monitor;
mod node;
mod topology;

use std::{
    ops::RangeInclusive,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use arc_swap::ArcSwap;
use tokio::task::JoinSet;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use self::{
    connector::Connector,
    node::Node,
    topology::{Explorer, Layout, slot_of},
};
use super::{
    Answer, Call, Fault, HEARTBEAT, Health,
    identity::{self, Identity},
    url::{RedisUrl, Topology},
};
use crate::{clock::Clock, config::StoreSettings, keyring::Keyring};

/// A slow call is denied at once, but a connection is given up only after this long.
const LEAST_PATIENCE: Duration = Duration::from_millis(600);
const SLOT_MOVE_PAUSE: Duration = Duration::from_millis(10);

pub struct Redis {
    shared: Arc<Shared>,
    routes: Arc<ArcSwap<Routes>>,
    _exploring: JoinSet<()>,
}

struct Shared {
    url: RedisUrl,
    connector: Connector,
    identity: Identity,
    clock: Clock,
    timeout: Duration,
    /// A primary has finished a check.
    checked: Notify,
    /// A call found that its slot has moved.
    moved: Notify,
}

/// Primaries by slot, in order; or why none is known yet.
type Routes = Result<Vec<(RangeInclusive<u16>, Arc<Node>)>, Fault>;

impl Shared {
    fn is_cluster(&self) -> bool {
        self.url.topology == Topology::Cluster
    }
}

impl Redis {
    /// Gives Redis a moment to answer, so that a replica's first logins are not denied.
    pub async fn open(
        url: &RedisUrl,
        settings: &StoreSettings,
        keyring: Arc<Keyring>,
        clock: Clock,
    ) -> anyhow::Result<Self> {
        let patience = settings.timeout.max(LEAST_PATIENCE);
        let shared = Arc::new(Shared {
            url: url.clone(),
            connector: Connector::new(url.tls.then_some(&settings.tls), patience)?,
            identity: Identity::new(keyring),
            clock,
            timeout: settings.timeout,
            checked: Notify::new(),
            moved: Notify::new(),
        });
        let unknown = Err(Fault::Unreachable("no primary is known yet".into()));
        let routes = Arc::new(ArcSwap::from_pointee(unknown));
        let exploring = JoinSet::from_iter([explore(shared.clone(), routes.clone())]);
        let redis = Self {
            shared,
            routes,
            _exploring: exploring,
        };

        let connected = async {
            loop {
                let checked = redis.shared.checked.notified();
                if !matches!(redis.health().fault, Some(Fault::Unreachable(_))) {
                    return;
                }
                checked.await;
            }
        };
        let _ = timeout(patience.min(Duration::from_secs(2)), connected).await;
        Ok(redis)
    }

    pub fn is_cluster(&self) -> bool {
        self.shared.is_cluster()
    }

    pub fn epoch(&self) -> u64 {
        self.shared.identity.epoch()
    }

    pub async fn run(&self, call: Call, started: Instant) -> Result<Answer, Fault> {
        let deadline = started + self.shared.timeout;
        if !self.is_cluster() {
            return self.node(0)?.run(call, 0, deadline).await;
        }
        let slot = call.keys().next().map_or(0, slot_of);
        loop {
            // A migrating slot refuses calls on several keys, so following ASK would not help.
            match self.node(slot)?.run(call.clone(), slot, deadline).await {
                Err(Fault::Moving) if Instant::now() + SLOT_MOVE_PAUSE < deadline => {
                    self.shared.moved.notify_one();
                    sleep(SLOT_MOVE_PAUSE).await;
                }
                answer => return answer,
            }
        }
    }

    fn node(&self, slot: u16) -> Result<Arc<Node>, Fault> {
        let routes = self.routes.load();
        let routes = routes.as_ref().as_ref().map_err(Fault::clone)?;
        let route = routes.get(routes.partition_point(|(slots, _)| *slots.end() < slot));
        match route.filter(|(slots, _)| slots.contains(&slot)) {
            Some((_, node)) => Ok(node.clone()),
            None => Err(Fault::Unreachable("a Cluster slot has no primary".into())),
        }
    }

    pub fn health(&self) -> Health {
        let routes = self.routes.load();
        let mut health = Health {
            fault: routes.as_ref().as_ref().err().cloned(),
            nodes: Vec::new(),
        };
        for node in primaries(&routes) {
            let (report, fault) = node.monitor.report();
            health.nodes.push(report);
            health.fault = health.fault.or(fault);
        }
        health
    }
}

fn primaries(routes: &Routes) -> Vec<Arc<Node>> {
    let mut nodes: Vec<Arc<Node>> = Vec::new();
    for (_, node) in routes.iter().flatten() {
        if !nodes.iter().any(|known| Arc::ptr_eq(known, node)) {
            nodes.push(node.clone());
        }
    }
    nodes
}

/// Follows failovers and resharding. While nobody can be asked, the last layout stays.
async fn explore(shared: Arc<Shared>, routes: Arc<ArcSwap<Routes>>) {
    let mut explorer = Explorer::new(shared.url.clone(), shared.connector.clone());
    loop {
        match explorer.layout().await {
            Ok(layout) => routes.store(Arc::new(route(layout, primaries(&routes.load()), &shared))),
            Err(fault) if routes.load().is_err() => routes.store(Arc::new(Err(fault.standing()))),
            Err(_) => {
                // Another Cluster node may know.
                sleep(SLOT_MOVE_PAUSE * 5).await;
                continue;
            }
        }
        let _ = timeout(HEARTBEAT, shared.moved.notified()).await;
    }
}

fn route(layout: Layout, mut nodes: Vec<Arc<Node>>, shared: &Arc<Shared>) -> Routes {
    let identity_slot = slot_of(identity::KEY.as_bytes());
    let holder = layout
        .iter()
        .find(|(slots, _)| slots.contains(&identity_slot));
    let holder = holder.map(|(_, address)| address.clone());
    let routes = layout.into_iter().map(|(slots, address)| {
        let holds_identity = holder.as_ref() == Some(&address);
        let node = nodes.iter().find(|node| node.address == address).cloned();
        let node = node.unwrap_or_else(|| {
            let node = Arc::new(Node::start(address, holds_identity, shared.clone()));
            nodes.push(node.clone());
            node
        });
        node.monitor
            .holds_identity
            .store(holds_identity, Ordering::Relaxed);
        (slots, node)
    });
    Ok(routes.collect())
}
