//! A fresh sidecar and store for each measurement, and meters on both.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::Options;
use crate::gate::Gate;
use crate::load::{Load, Run};
use crate::report::whole;
use crate::support::{Redis, Sidecar, eventually};
use crate::template::Attempt;
use crate::traffic::Shape;

pub const HOLDING_OFF: &str = "[[login]]\npad = '0s'\n";
/// One failure locks the account and blocks the address, which makes many blocks quickly.
pub const ONE_STRIKE: &str = "[[login]]\npad = '0s'\naccount_limit = 1\naddress_limit = 1\n";
pub const ACCOUNT_LIMIT: u64 = 5;
pub const ADDRESS_LIMIT: u64 = 20;

/// Linux reports CPU time to programs in hundredths of a second.
const MICROS_PER_TICK: f64 = 10_000.0;
const CLUSTER_SLOTS: usize = 16_384;

#[derive(Clone, Copy)]
pub enum Store {
    Redis,
    Cluster,
    Memory,
}

pub struct Rig {
    pub gate: Gate,
    pub sidecar: Sidecar,
    pub redis: Vec<Redis>,
}

impl Rig {
    pub async fn start(options: &Options, config: &str) -> Result<Self> {
        Self::start_with(options, config, Store::Redis, Shape::Json).await
    }

    pub async fn start_with(
        options: &Options,
        config: &str,
        store: Store,
        shape: Shape,
    ) -> Result<Self> {
        let (url, redis) = match store {
            Store::Memory => ("memory".to_owned(), Vec::new()),
            Store::Redis => {
                let redis = Redis::start().await;
                (redis.url(), vec![redis])
            }
            Store::Cluster => {
                let shards = cluster(3).await;
                (
                    format!("redis+cluster://127.0.0.1:{}", shards[0].port),
                    shards,
                )
            }
        };
        let sidecar = Sidecar::start_program(&options.binary, config, &url, &[]).await;
        eventually("the sidecar reaches its store", async || {
            sidecar.metric("portcullis_store_up", &[]).await == 1.0
        })
        .await;
        let gate = Gate::connect(&sidecar.listen, shape).await?;
        Ok(Self {
            gate,
            sidecar,
            redis,
        })
    }

    /// Waits until every report so far has been settled.
    pub async fn settled(&self) {
        let reported = self.gate.reported.get() as f64;
        eventually("every report is settled", async || {
            self.sidecar.metric("portcullis_outcomes_total", &[]).await >= reported
        })
        .await;
    }

    /// Fails `count` attempts, and waits until they count.
    pub async fn fail(&self, count: u64, attempt: impl Fn(u64) -> Attempt) -> Result<()> {
        let failing = async |number| self.gate.fail(attempt(number)).await;
        let run = Load::count(count).run(failing).await?;
        ensure!(
            run.calls() == count,
            "setting up took too long: lower --keys"
        );
        self.settled().await;
        Ok(())
    }

    /// Spends the whole budget of `keys` addresses or accounts, then lets the sidecar learn of it.
    pub async fn block(
        &self,
        keys: u64,
        limit: u64,
        attempt: fn(u64, u64) -> Attempt,
    ) -> Result<()> {
        let spent = keys * limit;
        self.fail(spent, |number| attempt(number, keys)).await?;
        let denying = async |number| self.gate.deny(attempt(number, keys)).await;
        Load::count(keys).starting_at(spent).run(denying).await?;
        Ok(())
    }

    /// The clock stops when the last report is settled.
    pub async fn measure(&self, load: Load, call: impl AsyncFn(u64) -> Result<()>) -> Result<Cost> {
        let before = self.meters().await?;
        let mut run = load.run(call).await?;
        let waiting = std::time::Instant::now();
        self.settled().await;
        run.elapsed += waiting.elapsed();
        let after = self.meters().await?;
        let per_call = std::array::from_fn(|i| (after[i] - before[i]) / run.calls() as f64);
        Ok(Cost { run, per_call })
    }

    async fn meters(&self) -> Result<[f64; 4]> {
        let (mut redis_cpu, mut scripts) = (0.0, 0.0);
        for redis in &self.redis {
            redis_cpu += cpu_micros(redis.process.id())?;
            scripts += info(redis, "commandstats", "cmdstat_evalsha:calls=").await?;
        }
        let sidecar = cpu_micros(self.sidecar.process.id())?;
        Ok([sidecar, redis_cpu, cpu_micros(std::process::id())?, scripts])
    }

    pub async fn redis_bytes(&self) -> Result<f64> {
        info(&self.redis[0], "memory", "used_memory:").await
    }

    /// `field` is `VmRSS:` for the present resident size, or `VmHWM:` for its peak.
    pub fn sidecar_bytes(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.sidecar.process.id()))?;
        Ok(number_after(&status, field)? * 1024.0)
    }
}

pub struct Cost {
    pub run: Run,
    per_call: [f64; 4],
}

impl Cost {
    pub const COLUMNS: [&str; 5] = [
        "Calls/s",
        "Sidecar µs",
        "Redis µs",
        "Generator µs",
        "Redis calls per 1,000",
    ];

    pub fn cells(&self) -> Vec<String> {
        let [sidecar, redis, generator, scripts] = self.per_call;
        let each = [sidecar, redis, generator, scripts * 1000.0].map(|n| format!("{n:.1}"));
        [&[whole(self.run.rate())][..], &each].concat()
    }

    pub fn micros(&self) -> f64 {
        self.per_call[0] + self.per_call[1]
    }
}

async fn cluster(size: usize) -> Vec<Redis> {
    let mut shards: Vec<Redis> = Vec::new();
    for index in 0..size {
        let shard = Redis::start_with("redis-server", &["--cluster-enabled", "yes"]).await;
        let [first, last] = [
            index * CLUSTER_SLOTS / size,
            (index + 1) * CLUSTER_SLOTS / size - 1,
        ]
        .map(|slot| slot.to_string());
        let () = shard
            .query(&["CLUSTER", "ADDSLOTSRANGE", &first, &last])
            .await;
        for other in &shards {
            let port = other.port.to_string();
            let () = shard.query(&["CLUSTER", "MEET", "127.0.0.1", &port]).await;
        }
        shards.push(shard);
    }
    for shard in &shards {
        eventually("the cluster forms", async || {
            let state: String = shard.query(&["CLUSTER", "INFO"]).await;
            state.contains("cluster_state:ok")
        })
        .await;
    }
    shards
}

async fn info(redis: &Redis, section: &str, field: &str) -> Result<f64> {
    let text: String = redis.query(&["INFO", section]).await;
    // A command that has not run yet has no line.
    if section == "commandstats" && !text.contains(field) {
        return Ok(0.0);
    }
    number_after(&text, field)
}

fn number_after(text: &str, field: &str) -> Result<f64> {
    let (_, rest) = text
        .split_once(field)
        .with_context(|| format!("no {field}"))?;
    let mut words = rest
        .trim_start()
        .split(|letter: char| !letter.is_ascii_digit());
    Ok(words.next().unwrap_or_default().parse()?)
}

/// User and system time, over all the process's threads.
fn cpu_micros(process: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let (_, after_name) = stat.rsplit_once(')').context("reading /proc")?;
    let ticks = after_name.split_whitespace().skip(11).take(2);
    Ok(ticks.map(str::parse::<f64>).sum::<Result<f64, _>>()? * MICROS_PER_TICK)
}
