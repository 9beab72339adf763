//! `portcullis serve`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use tokio::runtime::{Builder, Runtime};

use super::settings::Settings;
use super::{Exit, logging};
use crate::app;
use crate::config::Config;
use crate::reload::ConfigFile;

#[derive(clap::Args)]
pub struct Args {
    /// Without a file, JSON logins at /login are gated with the default limits
    #[arg(long, env = "PORTCULLIS_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let (overrides, secrets) = args.settings.resolve()?;
    let (config, file) = match args.config {
        Some(path) => {
            let text = Config::read(&path)?;
            let config = Config::parse_file(&path, &text, &overrides)?;
            (
                config,
                Some(ConfigFile {
                    path,
                    text,
                    overrides,
                    secrets: secrets.clone(),
                }),
            )
        }
        None => (Config::load(None, &overrides)?, None),
    };
    config.check_ready(&secrets)?;
    logging::start(config.log);
    for caution in config.cautions() {
        tracing::warn!("{caution}");
    }
    runtime(config.server.threads)?.block_on(app::run(config, secrets, file))?;
    Ok(Exit::Done)
}

fn runtime(threads: Option<NonZeroUsize>) -> std::io::Result<Runtime> {
    // The count respects a container's CPU limit. One core is left to Envoy.
    let spare_cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get() - 1);
    match threads.map_or_else(spare_cores, NonZeroUsize::get) {
        0 | 1 => Builder::new_current_thread().enable_all().build(),
        threads => Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_all()
            .build(),
    }
}
