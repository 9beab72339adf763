//! Makes numbered calls, as fast as they are answered or at a fixed arrival rate.

use std::cell::RefCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, future, stream};

const IN_FLIGHT: usize = 256;
const MOST_HELD: usize = 4096;
/// At a fixed rate nothing waits for an answer until this many are outstanding.
const MAX_BACKLOG: usize = 16_384;
const MAX_CALLS: u64 = 10_000_000;
/// For work that is bounded by its count.
const MAX_TIME: Duration = Duration::from_secs(300);
const GRACE: Duration = Duration::from_secs(60);

pub struct Load {
    numbers: Range<u64>,
    time: Duration,
    in_flight: usize,
    rate: Option<f64>,
}

impl Load {
    pub fn count(calls: u64) -> Self {
        Self {
            numbers: 0..calls,
            time: MAX_TIME,
            in_flight: IN_FLIGHT,
            rate: None,
        }
    }

    pub fn lasting(time: Duration) -> Self {
        Self {
            time,
            ..Self::count(MAX_CALLS)
        }
    }

    pub fn at_most(self, calls: u64) -> Self {
        let numbers = self.numbers.start..self.numbers.start + calls;
        Self { numbers, ..self }
    }

    pub fn starting_at(self, first: u64) -> Self {
        let numbers = first..first + self.numbers.end - self.numbers.start;
        Self { numbers, ..self }
    }

    /// Keeps the sidecar busy although it holds as many denials as it may.
    pub fn past_the_holds(self) -> Self {
        Self {
            in_flight: MOST_HELD + IN_FLIGHT,
            ..self
        }
    }

    pub fn one_at_a_time(self) -> Self {
        Self {
            in_flight: 1,
            ..self
        }
    }

    pub fn per_second(self, rate: f64) -> Self {
        Self {
            rate: Some(rate),
            in_flight: MAX_BACKLOG,
            ..self
        }
    }

    /// Stops at the first call that fails, which is how a wrong decision ends the benchmark.
    pub async fn run(self, call: impl AsyncFn(u64) -> Result<()>) -> Result<Run> {
        let start = Instant::now();
        let millis = RefCell::new(Vec::new());
        let calls = stream::iter(self.numbers.clone())
            .then(async |number| {
                if let Some(rate) = self.rate {
                    let offset = (number - self.numbers.start) as f64 / rate;
                    let due = start + Duration::from_secs_f64(offset);
                    if due > Instant::now() {
                        tokio::time::sleep_until(due.into()).await;
                    }
                }
                number
            })
            .take_while(|_| future::ready(start.elapsed() < self.time))
            .map(Ok)
            .try_for_each_concurrent(self.in_flight, async |number| {
                let sent = Instant::now();
                call(number).await?;
                millis.borrow_mut().push(millis_since(sent));
                anyhow::Ok(())
            });
        let finished = tokio::time::timeout(self.time + GRACE, calls).await;
        finished.context("calls were left unanswered")??;
        Ok(Run {
            elapsed: start.elapsed(),
            latency: Latency::new(millis.into_inner()),
        })
    }
}

pub fn millis_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

pub struct Run {
    pub elapsed: Duration,
    pub latency: Latency,
}

impl Run {
    pub fn calls(&self) -> u64 {
        self.latency.0.len() as u64
    }

    pub fn rate(&self) -> f64 {
        self.calls() as f64 / self.elapsed.as_secs_f64()
    }
}

/// Every sample, in milliseconds, sorted.
pub struct Latency(Vec<f64>);

impl Latency {
    pub fn new(mut millis: Vec<f64>) -> Self {
        millis.sort_unstable_by(f64::total_cmp);
        Self(millis)
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        let index = self.0.len().saturating_sub(1) * percent / 100;
        self.0.get(index).copied().unwrap_or(f64::NAN)
    }

    /// How often the best single threshold, chosen with hindsight, tells the two sets apart.
    pub fn best_guess(&self, other: &Self) -> f64 {
        let below = |set: &Self, threshold: f64| {
            set.0.partition_point(|&sample| sample <= threshold) as f64 / set.0.len() as f64
        };
        let gaps = (self.0.iter().chain(&other.0))
            .map(|&threshold| (below(self, threshold) - below(other, threshold)).abs());
        0.5 + gaps.fold(0.0, f64::max) / 2.0
    }
}
