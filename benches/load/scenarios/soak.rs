//! Steady mixed traffic, with ever new accounts and addresses, and the memory that it takes.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::UNSEEN;
use crate::Options;
use crate::gate::{Decision, TOO_MANY_REQUESTS};
use crate::load::Load;
use crate::messages::Report;
use crate::report::{self, megabytes, whole};
use crate::rig::Rig;
use crate::template::Attempt;

/// A short window, so that keys and cached blocks expire many times over.
const CONFIG: &str = "[[login]]\nwindow = '1m'\nlocks = [{ failures = 5, for = '1m' }]";
const ROWS: u32 = 20;
/// Each bot makes this many attempts, so most are denied.
const ATTEMPTS_A_BOT: u64 = 100;

pub async fn run(options: &Options) -> Result<()> {
    let rate = options.keys / 100;
    let title = format!("Soak at {} attempts a second", whole(rate as f64));
    report::table(&title, &["Seconds", "Attempts", "Sidecar MB", "Redis MB"]);
    let rig = Rig::start(options, CONFIG).await?;
    let (success, failure) = (Report::new(200, &[]), Report::new(401, &[]));
    let bots_at_once = rate / 10;
    let attempt = async |n: u64| {
        if n.is_multiple_of(32) {
            let honest = Attempt {
                account: n,
                address: UNSEEN + n % UNSEEN,
            };
            return rig.gate.guarded(honest, &success).await;
        }
        let address = n / (ATTEMPTS_A_BOT * bots_at_once) * bots_at_once + n % bots_at_once;
        match rig
            .gate
            .check(Attempt {
                account: n,
                address,
            })
            .await?
        {
            // Some reports are lost, some come by the log alone, and the rest by the guard too.
            Decision::Admitted { .. } if n.is_multiple_of(101) => Ok(()),
            Decision::Admitted { ticket } if n.is_multiple_of(3) => {
                rig.gate.report_failure(&ticket)
            }
            Decision::Admitted { ticket } => rig.gate.guard(&failure, &ticket).await,
            Decision::Denied { status } => {
                ensure!(status == TOO_MANY_REQUESTS, "an attempt got {status}");
                Ok(())
            }
        }
    };
    let (started, mut attempts) = (Instant::now(), 0);
    let slice = Duration::from_secs(options.seconds) / ROWS;
    loop {
        let memory = [rig.sidecar_bytes("VmRSS:")?, rig.redis_bytes().await?].map(megabytes);
        let seconds = started.elapsed().as_secs();
        report::row(
            &seconds.to_string(),
            &[&[whole(attempts as f64)][..], &memory].concat(),
        );
        if seconds >= options.seconds {
            return Ok(());
        }
        let load = Load::lasting(slice)
            .starting_at(attempts)
            .per_second(rate as f64);
        attempts += load.run(&attempt).await?.calls();
    }
}
