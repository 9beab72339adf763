//! The command line.

mod check_config;
mod health;
mod logging;
mod serve;
mod settings;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::config::ConfigError;

/// Stops credential stuffing at logins and key guessing at APIs, as a sidecar for Envoy.
#[derive(Parser)]
#[command(name = "portcullis", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the sidecar
    Serve(serve::Args),
    /// Load a configuration file as `serve` would, and summarise it
    CheckConfig(check_config::Args),
    /// Exit with 0 if the sidecar is alive, for a container's health check
    Health(health::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Failed = 1,
    /// Also what clap exits with.
    BadInput = 2,
}

pub fn main() -> ExitCode {
    let exit = run(Cli::parse().command).unwrap_or_else(|error| {
        // The reader of a pipe has seen enough, as with `portcullis locks | head`.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return Exit::Done;
        }
        let _ = writeln!(io::stderr(), "error: {error:#}");
        if error.is::<ConfigError>() {
            Exit::BadInput
        } else {
            Exit::Failed
        }
    });
    ExitCode::from(exit as u8)
}

fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Serve(args) => serve::run(args),
        Command::CheckConfig(args) => check_config::run(args),
        Command::Health(args) => block_on(health::run(args)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "portcullis", &mut script);
            io::stdout().write_all(&script)?;
            Ok(Exit::Done)
        }
    }
}

fn block_on(command: impl Future<Output = anyhow::Result<Exit>>) -> anyhow::Result<Exit> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(command)
}
