//! `portcullis health`, for images that hold no curl.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::Context;

use super::Exit;
use crate::config::{DEFAULT_METRICS, socket_address};

#[derive(clap::Args)]
pub struct Args {
    /// The sidecar's metrics port
    #[arg(long, env = "PORTCULLIS_METRICS_LISTEN", value_name = "ADDR", value_parser = socket_address, default_value_t = DEFAULT_METRICS)]
    metrics_listen: SocketAddr,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let address = reachable(args.metrics_listen);
    let request = plain_client()
        .build()?
        .get(format!("http://{address}/healthz"));
    let reply = request.timeout(Duration::from_secs(3)).send().await;
    reply
        .and_then(|reply| reply.error_for_status())
        .with_context(|| format!("no healthy sidecar at {address}"))?;
    Ok(Exit::Done)
}

/// Loads no root certificates, which a minimal image may lack.
pub fn plain_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

/// A listener on every address is called on loopback.
pub fn reachable(mut listener: SocketAddr) -> SocketAddr {
    match listener {
        _ if !listener.ip().is_unspecified() => {}
        SocketAddr::V4(_) => listener.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => listener.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    listener
}
