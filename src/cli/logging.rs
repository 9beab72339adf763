//! Log lines go to standard error, as text or JSON.

use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::{Log, LogFormat};

pub fn start(log: Log) {
    let level = Level::from(log.level);
    let filter = Targets::new()
        // Below warn, h2 and hyper print the frames that hold passwords.
        .with_default(level.min(Level::WARN))
        .with_target("portcullis", level)
        // A quieter log must not lose the record of who changed what.
        .with_target("portcullis::audit", Level::INFO);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let lines = match log.format {
        LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry()
        .with(filter)
        .with(lines)
        .init();
}
