//! The common decisions with holding off, each beside the peer's nearest one.

use anyhow::Result;
use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_response::Code;

use super::{UNSEEN, api};
use crate::Options;
use crate::load::{Load, Run};
use crate::peer::Peer;
use crate::report::{self, Comparison, whole};
use crate::rig::{ACCOUNT_LIMIT, ADDRESS_LIMIT, Cost, HOLDING_OFF, Rig};
use crate::template::Attempt;

type Blocked = fn(u64, u64) -> Attempt;

const DENIALS: [(&str, u64, Blocked); 2] = [
    (
        "Denial from a blocked address",
        ADDRESS_LIMIT,
        Attempt::from_addresses,
    ),
    (
        "Denial for a locked account",
        ACCOUNT_LIMIT,
        Attempt::at_accounts,
    ),
];

pub async fn throughput(options: &Options) -> Result<()> {
    let peer_column = format!("{} calls/s", options.peer_name);
    let columns = [&["Work"][..], &Cost::COLUMNS, &[&peer_column, "Ratio"]].concat();
    report::table("Decisions, 256 in flight on one connection", &columns);
    let mut comparisons = Vec::new();
    let mut row = |work, cost: Cost, peer: Option<f64>| {
        let ours = cost.run.rate();
        let mut cells = cost.cells();
        cells.push(peer.map(whole).unwrap_or_default());
        cells.push(
            peer.map(|peer| format!("{:.2}×", ours / peer))
                .unwrap_or_default(),
        );
        report::row(work, &cells);
        comparisons.extend(peer.map(|peer| Comparison { work, ours, peer }));
    };

    for (work, limit, attempt) in DENIALS {
        let keys = options.keys / 10 / limit;
        let load = || options.timed().starting_at(UNSEEN);
        let rig = Rig::start(options, HOLDING_OFF).await?;
        rig.block(keys, limit, attempt).await?;
        let cost = rig
            .measure(load(), async |n| rig.gate.deny(attempt(n, keys)).await)
            .await?;
        drop(rig);
        let peer = ask_peer(options, keys * limit, load(), |n| attempt(n, keys)).await?;
        row(work, cost, peer.as_ref().map(Run::rate));
    }

    let peer = ask_peer(options, 0, options.timed(), Attempt::stuffing).await?;
    let peer = peer.as_ref().map(Run::rate);
    let rig = Rig::start(options, HOLDING_OFF).await?;
    row(
        "Admission of a new account",
        admissions(&rig, options.timed()).await?,
        peer,
    );
    drop(rig);
    let rig = Rig::start(options, HOLDING_OFF).await?;
    row(
        "Admission and failure report",
        failures(&rig, options.timed()).await?,
        peer,
    );
    drop(rig);
    row("Known API key", api::known_keys(options).await?, peer);

    if let Some(file) = &options.chart {
        std::fs::write(file, report::chart(&comparisons, &options.peer_name)?)?;
    }
    Ok(())
}

pub async fn lone(options: &Options) -> Result<()> {
    let [p50, p99] = ["p50", "p99"].map(|column| format!("{} {column}", options.peer_name));
    report::table(
        "One Check at a time, in µs",
        &["Work", "p50", "p99", &p50, &p99],
    );
    let row = |work, ours: Run, peer: Option<Run>| {
        let micros = |run: &Run| [50, 99].map(|p| whole(run.latency.percentile(p) * 1e3));
        let peer = peer.as_ref().map(micros).unwrap_or_default();
        report::row(work, &[micros(&ours), peer].concat());
    };
    let load = || options.timed().starting_at(UNSEEN).one_at_a_time();
    let rig = Rig::start(options, HOLDING_OFF).await?;

    let ours = admissions(&rig, load()).await?.run;
    row(
        "Admission of a new account",
        ours,
        ask_peer(options, 0, load(), Attempt::stuffing).await?,
    );

    let [(work, limit, attempt), _] = DENIALS;
    let keys = 100;
    rig.block(keys, limit, attempt).await?;
    let ours = load()
        .run(async |n| rig.gate.deny(attempt(n, keys)).await)
        .await?;
    row(
        work,
        ours,
        ask_peer(options, keys * limit, load(), |n| attempt(n, keys)).await?,
    );
    Ok(())
}

pub async fn admissions(rig: &Rig, load: Load) -> Result<Cost> {
    let admitting = async |n| rig.gate.admit(Attempt::stuffing(n)).await.map(drop);
    rig.measure(load, admitting).await
}

pub async fn failures(rig: &Rig, load: Load) -> Result<Cost> {
    rig.measure(load, async |n| rig.gate.fail(Attempt::stuffing(n)).await)
        .await
}

/// If `spent` calls use up the budgets first, the measured calls must be denied.
async fn ask_peer(
    options: &Options,
    spent: u64,
    load: Load,
    attempt: impl Fn(u64) -> Attempt,
) -> Result<Option<Run>> {
    let Some(address) = options.peer else {
        return Ok(None);
    };
    let peer = Peer::connect(address.into()).await?;
    Load::count(spent)
        .run(async |n| peer.expect(attempt(n), Code::Ok).await)
        .await?;
    let expected = if spent == 0 {
        Code::Ok
    } else {
        Code::OverLimit
    };
    Ok(Some(
        load.run(async |n| peer.expect(attempt(n), expected).await)
            .await?,
    ))
}
