//! Drives the real sidecar, Redis and Envoy on loopback, checks every decision, and prints Markdown.
//!
//! Linux only: CPU time and memory are read from /proc.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "the tests' harness fails by panicking"
)]

mod gate;
mod http2;
mod load;
mod messages;
mod peer;
mod report;
mod rig;
mod scenarios;
mod site;
#[path = "../../tests/suite/support/mod.rs"]
mod support;
mod template;
mod traffic;

use std::net::SocketAddrV4;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::load::Load;
use crate::scenarios::Scenario;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench load --")]
pub struct Options {
    /// What to run [default: all but soak]
    scenarios: Vec<Scenario>,
    /// An Envoy rate-limit service on loopback, to compare with. In the domain `login` it must allow
    /// 5 calls per `account` and 20 per `address` in 15 minutes; both are entries of one descriptor
    #[arg(long, value_name = "ADDR", value_parser = loopback)]
    peer: Option<SocketAddrV4>,
    /// The peer's name in tables and in the chart
    #[arg(long, value_name = "NAME", default_value = "Peer")]
    peer_name: String,
    /// Write an SVG chart of `decisions` here
    #[arg(long, value_name = "FILE", requires = "peer")]
    chart: Option<PathBuf>,
    /// The length of each measurement, or of the whole soak
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=7200))]
    seconds: u64,
    /// The number of attacked accounts, from which every other size follows
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1_000..=4_000_000))]
    keys: u64,
    /// Another build of the sidecar to measure
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_portcullis"), hide_default_value = true, value_parser = |path: &str| std::fs::canonicalize(path))]
    binary: PathBuf,
    /// Passed by `cargo bench`, but not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    /// As many calls as are answered in the time of one measurement.
    fn timed(&self) -> Load {
        Load::lasting(Duration::from_secs(self.seconds))
    }
}

fn loopback(text: &str) -> Result<SocketAddrV4> {
    let address: SocketAddrV4 = text.parse()?;
    anyhow::ensure!(address.ip().is_loopback(), "load goes only to 127.0.0.0/8");
    Ok(address)
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

fn main() -> Result<()> {
    let options = Options::parse();
    let scenarios = match (&options.scenarios[..], options.bench) {
        ([], false) => {
            eprintln!("This is a benchmark: run `cargo bench --bench load`, or name a scenario.");
            return Ok(());
        }
        ([], true) => Scenario::value_variants()
            .split_last()
            .map_or(&[][..], |(_soak, rest)| rest),
        (named, _) => named,
    };
    let cores = std::thread::available_parallelism()?;
    let Options { seconds, keys, .. } = options;
    println!(
        "{cores} cores, {seconds} s a measurement, {} keys.",
        report::whole(keys as f64)
    );
    for scenario in scenarios {
        let running = runtime()?.block_on(scenario.run(&options));
        running.with_context(|| format!("in the scenario {scenario:?}"))?;
    }
    Ok(())
}
