//! Pages through every lock by the admin API, while honest users log in.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::{HONEST_RATE, UNSEEN};
use crate::Options;
use crate::load::{Latency, Load, millis_since};
use crate::messages::Report;
use crate::report::{self, whole};
use crate::rig::{ONE_STRIKE, Rig};
use crate::template::Attempt;

const PAGE: usize = 1000;

pub async fn run(options: &Options) -> Result<()> {
    let locks = options.keys / 10;
    let rig = Rig::start(options, ONE_STRIKE).await?;
    rig.fail(locks, Attempt::solitary).await?;
    let quiet = logins(&rig, options.timed().starting_at(UNSEEN)).await?;

    let redis = &rig.redis[0];
    let () = redis
        .query(&["CONFIG", "SET", "latency-monitor-threshold", "1"])
        .await;
    let (started, mut rounds) = (Instant::now(), 0);
    let listing = async {
        while started.elapsed().as_secs() < options.seconds {
            let listed = list(&rig).await?;
            ensure!(listed == locks, "{listed} of {locks} locks were listed");
            rounds += 1;
        }
        Ok(millis_since(started) / f64::from(rounds))
    };
    let beside = logins(&rig, options.timed().starting_at(2 * UNSEEN));
    let (millis, beside) = tokio::try_join!(listing, beside)?;
    let spikes: Vec<(String, u64, u64, u64)> = redis.query(&["LATENCY", "LATEST"]).await;
    let slowest = spikes.iter().map(|(.., longest)| *longest).max();

    let percentiles = |latency: Latency| {
        format!(
            "{:.2} / {:.2}",
            latency.percentile(50),
            latency.percentile(99)
        )
    };
    report::table(
        &format!("Listing {} locks, in ms", whole(locks as f64)),
        &["Measure", "Value"],
    );
    report::row("The whole list, 1,000 a page", &[whole(millis)]);
    report::row(
        "Redis's longest command",
        &[slowest.map_or("under 1".into(), |ms| ms.to_string())],
    );
    report::row(
        "Check of 280 logins a second, p50 / p99",
        &[percentiles(quiet)],
    );
    report::row("The same beside the listing", &[percentiles(beside)]);
    Ok(())
}

async fn logins(rig: &Rig, load: Load) -> Result<Latency> {
    let success = Report::new(200, &[]);
    let login = async |n| {
        rig.gate
            .report(&success, &rig.gate.admit(Attempt::solitary(n)).await?)
    };
    Ok(load.per_second(HONEST_RATE).run(login).await?.latency)
}

async fn list(rig: &Rig) -> Result<u64> {
    let (mut listed, mut query) = (0, format!("limit={PAGE}"));
    loop {
        let reply = rig
            .sidecar
            .admin("GET", &format!("/v1/locks?{query}"))
            .send()
            .await;
        // Parsed elsewhere, so that the logins' answers are not kept waiting.
        let page = tokio::task::spawn_blocking(move || reply.json()).await?;
        listed += page["locks"]
            .as_array()
            .context("a page has no locks")?
            .len() as u64;
        let Some(cursor) = page["next"].as_str() else {
            return Ok(listed);
        };
        let mut pairs = form_urlencoded::Serializer::new(format!("limit={PAGE}"));
        query = pairs.append_pair("cursor", cursor).finish();
    }
}
