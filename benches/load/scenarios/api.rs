//! The API gate, on keys that the application has accepted before.

use std::cell::Cell;

use anyhow::{Result, bail, ensure};

use crate::Options;
use crate::gate::{Decision, TOO_MANY_REQUESTS};
use crate::load::Load;
use crate::messages::Report;
use crate::report;
use crate::rig::{Cost, Rig, Store};
use crate::template::Attempt;
use crate::traffic::Shape;

const GATE: &str = "[[api]]\nformat = '^sk_[a-z0-9]{32}$'\n";

/// A gate that has seen each of `keys` accepted once. Each key is a consumer of its own.
async fn taught(options: &Options, config: &str, keys: u64) -> Result<Rig> {
    let rig = Rig::start_with(options, config, Store::Redis, Shape::ApiKey).await?;
    let teaching = async |key: u64| {
        let ticket = rig.gate.admit(Attempt::solitary(key)).await?;
        let accepted = Report::new(200, &[("x-consumer-id", &key.to_string())]);
        rig.gate.report(&accepted, &ticket)
    };
    Load::count(keys).run(teaching).await?;
    rig.settled().await;
    Ok(rig)
}

pub async fn known_keys(options: &Options) -> Result<Cost> {
    let keys = options.keys / 100;
    let rig = taught(options, GATE, keys).await?;
    let calling = async |n| {
        rig.gate
            .admit(Attempt::at_accounts(n, keys))
            .await
            .map(drop)
    };
    rig.measure(options.timed(), calling).await
}

pub async fn run(options: &Options) -> Result<()> {
    let columns = [&["Limit a minute"][..], &Cost::COLUMNS, &["Admitted"]].concat();
    report::table("Known API keys under a consumer limit", &columns);
    for (limit, consumers) in [(10, options.keys / 100), (100_000, 2)] {
        let consumer =
            format!("consumer = {{ header = 'x-consumer-id', limit = {limit}, window = '1m' }}");
        let started = std::time::Instant::now();
        let rig = taught(options, &format!("{GATE}{consumer}"), consumers).await?;
        // The call that taught the key counts too.
        let admitted = vec![Cell::new(1); consumers as usize];
        let calling = async |n| {
            let attempt = Attempt::at_accounts(n, consumers);
            match rig.gate.check(attempt).await? {
                Decision::Admitted { .. } => admitted[attempt.account as usize].update(|n| n + 1),
                Decision::Denied {
                    status: TOO_MANY_REQUESTS,
                } => {}
                Decision::Denied { status } => bail!("a known key got {status}"),
            }
            Ok(())
        };
        let cost = rig.measure(options.timed(), calling).await?;

        let least = limit.min(1 + cost.run.calls() / consumers);
        let most = limit * (1 + started.elapsed().as_secs() / 60);
        for count in admitted.iter().map(Cell::get) {
            ensure!(
                (least..=most).contains(&count),
                "{count} calls passed a limit of {limit}"
            );
        }
        let share =
            admitted.iter().map(|count| count.get() - 1).sum::<u64>() * 100 / cost.run.calls();
        let [limit, consumers] = [limit, consumers].map(|number| report::whole(number as f64));
        let label = format!("{limit}, for each of {consumers} consumers");
        report::row(&label, &[cost.cells(), vec![format!("{share}%")]].concat());
    }
    Ok(())
}
