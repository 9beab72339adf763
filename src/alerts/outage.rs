//! Tells a webhook of the store's outages. These alerts wait in memory, having no store to wait in.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::courier::{Courier, Job};
use super::webhook;

/// Longer than the store's health remembers one failed call, which should wake nobody.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(2);
const MOST_WAITING: usize = 16;

pub async fn watch(courier: Arc<Courier>) {
    let (sender, mut waiting) = mpsc::channel(MOST_WAITING);
    // One at a time, so that a recovery never overtakes its outage.
    let delivering = async {
        while let Some(job) = waiting.recv().await {
            while let Some(delay) = courier.attempt(&job).await {
                sleep(delay).await;
            }
        }
    };
    let both = async { tokio::join!(notice(&courier, sender), delivering) };
    courier.retired.run_until_cancelled(both).await;
}

async fn notice(courier: &Courier, waiting: mpsc::Sender<Job>) -> Option<()> {
    let tell = |kind, data: &Value| {
        let job = webhook::envelope(
            super::random_id(),
            kind,
            courier.keeper.clock().millis(),
            data,
        );
        if waiting.try_send(job).is_err() {
            courier.lose("too many outages are untold");
        }
    };
    let mut health = courier.keeper.store().health();
    loop {
        let fault = health
            .wait_for(|health| health.fault.is_some())
            .await
            .ok()?
            .fault
            .clone()?;
        let mut recovered = async || {
            health
                .wait_for(|health| health.fault.is_none())
                .await
                .map(drop)
        };
        if timeout(SHORTEST_OUTAGE, recovered()).await.is_err() {
            let data = json!({ "outage": super::random_id(), "cause": fault.label(), "detail": fault.to_string() });
            tell("store_outage", &data);
            recovered().await.ok()?;
            tell("store_recovery", &data);
        }
    }
}
