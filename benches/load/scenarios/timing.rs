//! Whether the time of a failed login tells a real account from an invented one.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::Result;
use http::StatusCode;

use super::UNSEEN;
use crate::Options;
use crate::load::{Latency, Load, millis_since};
use crate::report;
use crate::rig::Rig;
use crate::site::{Script, Site, TRUST_GENERATOR, Visitors};
use crate::template::Attempt;

const INVENTED_MILLIS: u64 = 5;
const TRIES_A_SECOND: u64 = 100;
/// The hold cannot rise above `pad` until the gate has seen the application be slower.
const WARM_UP: Duration = Duration::from_secs(2);

pub async fn run(options: &Options) -> Result<()> {
    let tries = TRIES_A_SECOND * options.seconds;
    let title = format!("Failed logins through Envoy, {tries} of each kind, in ms");
    let columns = [
        "Application: invented, real",
        "Guard",
        "Invented, median",
        "Real, median",
        "Difference",
        "Best guess",
    ];
    report::table(&title, &columns);
    for real_millis in [150, 900] {
        for (guard, envoy_config) in [("off", "log-only.yaml"), ("on", "envoy.yaml")] {
            let rig = Rig::start(options, &format!("{TRUST_GENERATOR}[[login]]")).await?;
            let site = Site::start(envoy_config, &rig.sidecar).await?;
            let visitors = Visitors::connect(site.port, "/login").await?;
            let millis = [RefCell::new(Vec::new()), RefCell::new(Vec::new())];
            // Each pair of tries has one of each kind, in an order that no timer can fall in with.
            let flips: Vec<bool> = (0..tries).map(|_| rand::random()).collect();
            let guess = async |n: u64| {
                let kind = (n as usize % 2) ^ usize::from(flips[(n / 2 % tries) as usize]);
                let script = Script::RejectAfter {
                    millis: [INVENTED_MILLIS, real_millis][kind],
                };
                let sent = Instant::now();
                // Both of a pair come from the same kind of client.
                let attempt = Attempt::solitary(n / 2 + n % 2 * UNSEEN / 2);
                visitors
                    .expect(attempt, script, StatusCode::UNAUTHORIZED)
                    .await?;
                millis[kind].borrow_mut().push(millis_since(sent));
                Ok(())
            };
            let rate = TRIES_A_SECOND as f64;
            Load::lasting(WARM_UP)
                .starting_at(2 * UNSEEN)
                .per_second(rate)
                .run(&guess)
                .await?;
            millis
                .iter()
                .for_each(|warm_up| warm_up.borrow_mut().clear());
            Load::count(2 * tries).per_second(rate).run(&guess).await?;

            let [invented, real] = millis.map(|samples| Latency::new(samples.into_inner()));
            let medians = [&invented, &real].map(|latency| latency.percentile(50));
            let cells = [
                guard.into(),
                format!("{:.2}", medians[0]),
                format!("{:.2}", medians[1]),
                format!("{:.2}", medians[1] - medians[0]),
                format!("{:.1}%", 100.0 * invented.best_guess(&real)),
            ];
            report::row(&format!("{INVENTED_MILLIS}, {real_millis}"), &cells);
        }
    }
    Ok(())
}
