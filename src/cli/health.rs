//! `portcullis health`, for images that hold no curl.

use std::time::Duration;

use anyhow::Context;
use url::Url;

use super::Exit;
use super::connection::endpoint;
use crate::admin::client::http_client;

#[derive(clap::Args)]
pub struct Args {
    /// The sidecar's metrics port
    #[arg(long, env = "PORTCULLIS_METRICS_LISTEN", value_name = "ADDR", value_parser = endpoint, default_value = "127.0.0.1:9003")]
    metrics_listen: Url,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let url = args.metrics_listen.join("healthz")?;
    let request = http_client(&url)
        .build()?
        .get(url)
        .timeout(Duration::from_secs(3));
    let reply = request
        .send()
        .await
        .and_then(|reply| reply.error_for_status());
    reply.context("the sidecar is not healthy")?;
    Ok(Exit::Done)
}
