//! The dearest work, admissions that fail, offered at twice the rate that can be sustained.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::UNSEEN;
use super::decisions::failures;
use crate::Options;
use crate::gate::Decision;
use crate::load::millis_since;
use crate::report::{self, megabytes, whole};
use crate::rig::{ACCOUNT_LIMIT, HOLDING_OFF, Rig};
use crate::template::Attempt;

/// The harness would otherwise allow the store more time than the default.
const DEFAULTS: &str = "[store]\ntimeout = '200ms'\n[[login]]";
/// Every tenth attempt goes to one of these accounts, whose admissions are counted.
const VICTIMS: u64 = 20;
/// The gate has recovered when a new login is admitted as quickly as this.
const PROMPT: Duration = Duration::from_millis(20);
const NEVER: Duration = Duration::from_secs(30);

pub async fn run(options: &Options) -> Result<()> {
    let rig = Rig::start(options, HOLDING_OFF).await?;
    let sustainable = failures(&rig, options.timed()).await?.run.rate();
    drop(rig);

    let rig = Rig::start(options, DEFAULTS).await?;
    let admitted = vec![Cell::new(0); VICTIMS as usize];
    let shed = Cell::new(0_u32);
    let offering = async |n: u64| {
        let victim = n.is_multiple_of(10).then_some(n / 10 % VICTIMS);
        let attempt = Attempt {
            account: victim.unwrap_or(VICTIMS + n),
            ..Attempt::stuffing(n)
        };
        match (rig.gate.check(attempt).await?, victim) {
            (Decision::Admitted { ticket }, _) => {
                victim.inspect(|&victim| admitted[victim as usize].update(|count| count + 1));
                rig.gate.report_failure(&ticket)?;
            }
            (Decision::Denied { status: 503 }, _) => shed.update(|count| count + 1),
            (Decision::Denied { status }, _) => {
                ensure!(
                    status == 429 && victim.is_some(),
                    "an attempt within its limits got {status}"
                );
            }
        }
        Ok(())
    };
    let started = Instant::now();
    let flood = options.timed().per_second(2.0 * sustainable).run(offering);
    let ends = started + Duration::from_secs(options.seconds);
    let (flood, recovery) = tokio::try_join!(flood, recovery(&rig, ends))?;

    let most = admitted.iter().map(Cell::get).max().unwrap_or_default();
    ensure!(
        most <= ACCOUNT_LIMIT,
        "{most} attempts at one account were admitted"
    );
    report::table("Twice the sustainable load", &["Measure", "Value"]);
    for (measure, value) in [
        ("Sustainable attempts/s", whole(sustainable)),
        (
            "Attempts/s sent, with at most 16,384 in flight",
            whole(flood.calls() as f64 / options.seconds as f64),
        ),
        (
            "Denied with 503",
            format!(
                "{:.0}%",
                100.0 * f64::from(shed.get()) / flood.calls() as f64
            ),
        ),
        (
            "p50 and p99 of all answers, held ones too, ms",
            [50, 99]
                .map(|p| whole(flood.latency.percentile(p)))
                .join(", "),
        ),
        ("Most admissions for one account", most.to_string()),
        (
            "Sidecar's peak memory, MB",
            megabytes(rig.sidecar_bytes("VmHWM:")?),
        ),
        (
            "From the flood's end until a login takes under 20 ms, ms",
            whole(recovery),
        ),
    ] {
        report::row(measure, &[value]);
    }
    Ok(())
}

async fn recovery(rig: &Rig, flood_ends: Instant) -> Result<f64> {
    tokio::time::sleep_until(flood_ends.into()).await;
    let mut number = UNSEEN;
    loop {
        let sent = Instant::now();
        let decision = rig.gate.check(Attempt::solitary(number)).await?;
        if matches!(decision, Decision::Admitted { .. }) && sent.elapsed() < PROMPT {
            return Ok(millis_since(flood_ends));
        }
        ensure!(flood_ends.elapsed() < NEVER, "the gate did not recover");
        tokio::time::sleep_until((sent + PROMPT).into()).await;
        number += 1;
    }
}
