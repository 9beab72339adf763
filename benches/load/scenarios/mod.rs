//! Each scenario prints one or two tables.

mod api;
mod decisions;
mod envoy;
mod listing;
mod memory;
mod overload;
mod paths;
mod soak;
mod timing;

use anyhow::Result;

use crate::Options;

/// Above every number that a set-up uses, so its accounts and addresses are new.
const UNSEEN: u64 = 12_000_000;
/// Honest logins a second, at the design load.
const HONEST_RATE: f64 = 280.0;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Scenario {
    /// Denials, admissions and known API keys a second, beside the peer's
    Decisions,
    /// One Check at a time, beside the peer's
    Lone,
    /// The time added to a correct login through Envoy, alone and beside a flood
    Envoy,
    /// Twice the sustainable load, and the recovery from it
    Overload,
    /// Redis's memory for attacked accounts, and the sidecar's for blocks
    Memory,
    /// The cost of a decision with ten times the keys
    Scale,
    /// Other bodies and names, the response guard, Cluster, the memory store and 200 gates
    Paths,
    /// The API gate's consumer limit
    Api,
    /// Listing locks beside logins
    Listing,
    /// Whether a failed login's time tells real accounts from invented ones
    Timing,
    /// Memory over --seconds of mixed traffic
    Soak,
}

impl Scenario {
    pub async fn run(self, options: &Options) -> Result<()> {
        match self {
            Self::Decisions => decisions::throughput(options).await,
            Self::Lone => decisions::lone(options).await,
            Self::Envoy => envoy::run(options).await,
            Self::Overload => overload::run(options).await,
            Self::Memory => memory::run(options).await,
            Self::Scale => memory::scale(options).await,
            Self::Paths => paths::run(options).await,
            Self::Api => api::run(options).await,
            Self::Listing => listing::run(options).await,
            Self::Timing => timing::run(options).await,
            Self::Soak => soak::run(options).await,
        }
    }
}
