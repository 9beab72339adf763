//! The routes that describe this replica, for the console and `doctor`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use super::wire;
use crate::attempt::Format;
use crate::config::{ApiGate, Config, LoginGate, OnFailure};
use crate::gate::Gatekeeper;
use crate::store::{Fault, Health, NodeReport};

pub async fn probe(State(keeper): State<Arc<Gatekeeper>>) -> Json<wire::Probe> {
    Json(wire::Probe {
        probe: keeper.mint_probe(),
    })
}

pub async fn overview(State(keeper): State<Arc<Gatekeeper>>) -> Json<wire::Overview> {
    let config = keeper.config();
    let logins = config
        .logins
        .iter()
        .map(|gate| login(gate, &config.server.logged_headers));
    Json(wire::Overview {
        version: env!("CARGO_PKG_VERSION").into(),
        store: store(&config, &keeper.store().health().borrow()),
        totals: keeper.metrics().totals(),
        gates: logins
            .chain(config.apis.iter().map(|gate| api(gate)))
            .collect(),
        trusted_proxies: config.client.trusted_proxies().to_vec(),
    })
}

/// A cluster is described by its worst shard in each respect.
fn store(config: &Config, health: &Health) -> wire::Store {
    let url = config.store.url.as_ref();
    let is_redis = url.is_some_and(|url| !url.is_memory());
    let nodes = || {
        health
            .nodes
            .iter()
            .filter(|node| is_redis && !node.eviction_policy.is_empty())
    };
    let share_used = |node: &&NodeReport| {
        (
            node.used_memory
                .saturating_mul(1000)
                .checked_div(node.max_memory),
            node.used_memory,
        )
    };
    let fullest = nodes().max_by_key(share_used);
    let persistence = |node: &NodeReport| match (node.append_only, node.has_saved) {
        (true, _) => wire::Persistence::AppendOnly,
        (false, true) => wire::Persistence::Snapshots,
        (false, false) => wire::Persistence::Off,
    };
    wire::Store {
        url: url.map(ToString::to_string).unwrap_or_default(),
        problem: health.fault.as_ref().map(ToString::to_string),
        local_fallback: config.store.on_failure == OnFailure::Local
            && health.fault.as_ref().is_some_and(Fault::is_outage),
        eviction_policy: nodes()
            .map(|node| &node.eviction_policy)
            .max_by_key(|policy| *policy != "noeviction")
            .cloned(),
        persistence: nodes().map(persistence).min(),
        used_bytes: fullest.map(|node| node.used_memory),
        max_bytes: fullest.map(|node| node.max_memory).filter(|&most| most > 0),
    }
}

fn login(gate: &LoginGate, logged_headers: &[String]) -> wire::Gate {
    let reading = &gate.reading;
    let fields = reading
        .checked_if
        .iter()
        .filter_map(|(name, values)| Some((name.clone(), values.0.first()?.clone())));
    wire::Gate {
        name: gate.name.clone(),
        path: gate.route.path().to_owned(),
        hosts: gate.route.hosts().to_vec(),
        shadow: gate.shadow,
        scoped: gate.reader.scoped(),
        login: Some(wire::Login {
            methods: gate.route.methods().to_vec(),
            subpaths: gate.route.subpaths(),
            account: reading.account.clone(),
            format: reading.formats.first().copied().unwrap_or(Format::Json),
            scope: reading.scope.clone(),
            fields: fields.collect(),
            needs_guard: gate.rules.needs_guard(logged_headers),
            uses_guard: !gate.pad.is_zero() || gate.uniform_failures || gate.devices.is_some(),
        }),
    }
}

fn api(gate: &ApiGate) -> wire::Gate {
    wire::Gate {
        name: gate.name.clone(),
        path: gate.prefix.path().to_owned(),
        hosts: gate.prefix.hosts().to_vec(),
        shadow: gate.shadow,
        scoped: false,
        login: None,
    }
}
