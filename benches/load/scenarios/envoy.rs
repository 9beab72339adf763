//! The time that the gate adds to a correct login, through the shipped Envoy configuration.
//!
//! Logins alternate with the same request to an ungated path of the same Envoy and application.
//! The added time is the difference between their percentiles.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::Result;
use http::StatusCode;

use super::{HONEST_RATE, UNSEEN};
use crate::Options;
use crate::load::{Latency, Load, Run, millis_since};
use crate::report::{self, whole};
use crate::rig::{ADDRESS_LIMIT, Rig};
use crate::site::{Script, Site, TRUST_GENERATOR, Visitors};
use crate::template::Attempt;

/// The honest logins start once the flood's held denials have piled up.
const LEAD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
enum Flood {
    ThroughEnvoy,
    /// As from other Envoys that share the sidecar.
    AtSidecar,
}

struct Attacked {
    site: Site,
    rig: Rig,
    bots: Visitors,
    blocked: u64,
}

impl Attacked {
    async fn start(options: &Options) -> Result<Self> {
        let blocked = options.keys / 1000;
        let rig = Rig::start(options, &format!("{TRUST_GENERATOR}[[login]]")).await?;
        rig.block(blocked, ADDRESS_LIMIT, Attempt::from_addresses)
            .await?;
        let site = Site::start("envoy.yaml", &rig.sidecar).await?;
        let bots = Visitors::connect(site.port, "/login").await?;
        Ok(Self {
            site,
            rig,
            bots,
            blocked,
        })
    }

    async fn flood(&self, flood: Flood, load: Load) -> Result<Run> {
        let denied = async |n| {
            let attempt = Attempt::from_addresses(n, self.blocked);
            match flood {
                Flood::AtSidecar => self.rig.gate.deny(attempt).await,
                Flood::ThroughEnvoy => {
                    self.bots
                        .expect(attempt, Script::Accept, StatusCode::TOO_MANY_REQUESTS)
                        .await
                }
            }
        };
        load.starting_at(UNSEEN).run(denied).await
    }
}

pub async fn run(options: &Options) -> Result<()> {
    let columns = [
        "Flood of denials",
        "Sustainable/s",
        "Sent/s",
        "Ungated p50",
        "Ungated p99",
        "Added p50",
        "Added p99",
    ];
    report::table("280 correct logins a second through Envoy, in ms", &columns);
    let time = Duration::from_secs(options.seconds);
    for (label, flood) in [
        ("None", None),
        ("Through this Envoy", Some(Flood::ThroughEnvoy)),
        ("Straight at the sidecar", Some(Flood::AtSidecar)),
    ] {
        let (mut sustainable, mut sent) = (0.0, 0.0);
        if let Some(flood) = flood {
            let attacked = Attacked::start(options).await?;
            sustainable = attacked
                .flood(flood, options.timed().past_the_holds())
                .await?
                .rate();
        }
        let attacked = Attacked::start(options).await?;
        let (port, load) = (attacked.site.port, options.timed());
        // On a thread of their own, so that they do not queue behind the flood in the generator.
        let honest =
            tokio::task::spawn_blocking(move || crate::runtime()?.block_on(logins(port, load)));
        if let Some(flood) = flood {
            let longer = time + LEAD + LEAD / 2;
            let load = Load::lasting(longer).per_second(sustainable / 2.0);
            sent = attacked.flood(flood, load).await?.calls() as f64 / longer.as_secs_f64();
        }
        let [ungated, gated] = honest
            .await??
            .map(|latency| [50, 99].map(|p| latency.percentile(p)));
        let times = [
            ungated[0],
            ungated[1],
            gated[0] - ungated[0],
            gated[1] - ungated[1],
        ];
        let times = times.map(|millis| format!("{millis:.2}"));
        report::row(
            label,
            &[&[whole(sustainable), whole(sent)][..], &times].concat(),
        );
    }
    Ok(())
}

async fn logins(port: u16, load: Load) -> Result<[Latency; 2]> {
    let paths = [
        Visitors::connect(port, "/ungated").await?,
        Visitors::connect(port, "/login").await?,
    ];
    let millis = [RefCell::new(Vec::new()), RefCell::new(Vec::new())];
    let login = async |n: u64| {
        let (path, sent) = (n as usize % 2, Instant::now());
        paths[path]
            .expect(
                Attempt::solitary(UNSEEN + n / 2),
                Script::Accept,
                StatusCode::OK,
            )
            .await?;
        millis[path].borrow_mut().push(millis_since(sent));
        Ok(())
    };
    Load::lasting(LEAD)
        .per_second(2.0 * HONEST_RATE)
        .run(&login)
        .await?;
    millis
        .iter()
        .for_each(|warm_up| warm_up.borrow_mut().clear());
    load.starting_at(10_000)
        .per_second(2.0 * HONEST_RATE)
        .run(&login)
        .await?;
    Ok(millis.map(|samples| Latency::new(samples.into_inner())))
}
