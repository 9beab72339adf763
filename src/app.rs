//! Wires the parts together, and stops them in order.

use std::{net::SocketAddr, time::Duration};

use anyhow::Context;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    admin,
    alerts::Alerts,
    clock::Clock,
    config::{Config, Secret, Secrets},
    envoy::GrpcServer,
    gate::Gatekeeper,
    keyring::Keyring,
    probes,
    reload::{self, ConfigFile},
};

/// Longer than any wait or hold, and shorter than an orchestrator's usual patience.
const LONGEST_DRAIN: Duration = Duration::from_secs(8);

pub async fn run(config: Config, secrets: Secrets, file: Option<ConfigFile>) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    // Only the `memory` store runs without a secret, and nothing of it outlives the process.
    let own_secret: [u8; 32] = rand::random();
    let secret = secrets
        .secret
        .as_ref()
        .map_or(&own_secret[..], Secret::expose);
    let keyring = Keyring::new(
        secret,
        secrets.alternate_secret.as_ref().map(Secret::expose),
    );
    let (keeper, events) = Gatekeeper::start(config, keyring, Clock::System).await?;
    let alerts = Alerts::start(keeper.clone(), events, secrets.clone())?;
    let config = keeper.config();

    let (unready, stopping) = (CancellationToken::new(), CancellationToken::new());
    let grpc = GrpcServer::bind(&keeper, secrets.grpc_token.as_ref())?;
    let mut grpc = tokio::spawn(grpc.serve(unready.clone(), stopping.clone()));
    // Aborted on return.
    let mut helpers = JoinSet::new();
    helpers.spawn(reload::watch(file, keeper.clone())?);
    helpers.spawn(admin::serve(
        keeper.clone(),
        &secrets,
        bind("server.admin", config.server.admin).await?,
    )?);
    let probes = probes::router(keeper.clone(), unready.clone());
    let listener = bind("server.metrics", config.server.metrics).await?;
    helpers.spawn(async move { _ = axum::serve(listener, probes).await });
    let store = config.store.url.as_ref().map(ToString::to_string);
    tracing::info!(listen = %config.server.listen, store, version = env!("CARGO_PKG_VERSION"), "serving");

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        ended = &mut grpc => return ended?,
    }
    tracing::info!("draining");
    unready.cancel();
    sleep(config.server.shutdown_delay).await;
    stopping.cancel();
    let drained = timeout(LONGEST_DRAIN, async {
        let served = grpc.await;
        keeper.settled().await;
        alerts.stop().await;
        served
    });
    match drained.await {
        Ok(served) => served??,
        Err(_) => tracing::warn!("stopping with calls or reports unfinished"),
    }
    Ok(())
}

async fn bind(key: &str, address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    listener.with_context(|| format!("{key}: cannot listen on {address}"))
}
