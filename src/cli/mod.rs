//! The command line.

mod check_config;
mod connection;
mod doctor;
mod health;
mod locks;
mod logging;
mod serve;
mod settings;
mod subjects;
mod table;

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
    /// Show the locks and counts of an account or an address; exits with 3 if it is denied
    Status(subjects::Args),
    /// Lock an account or an address, trusted devices included
    Lock(subjects::LockArgs),
    /// Clear the locks and counts of an account or an address
    Unlock(subjects::UnlockArgs),
    /// List the locks in force
    Locks(locks::Args),
    /// Stop trusting the browsers that have logged in to an account
    #[command(mut_arg("address", |address| address.hide(true)))]
    RevokeDevices(subjects::Args),
    /// Test a deployment through Envoy; exits with 4 if it has a fault
    Doctor(doctor::Args),
    /// Print the admin token, for the console or for curl
    AdminToken(connection::Connection),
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
    Denied = 3,
    Faulty = 4,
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
        Command::Status(args) => block_on(subjects::status(args)),
        Command::Lock(args) => block_on(subjects::lock(args)),
        Command::Unlock(args) => block_on(subjects::unlock(args)),
        Command::Locks(args) => block_on(locks::run(args)),
        Command::RevokeDevices(args) => block_on(subjects::revoke_devices(args)),
        Command::Doctor(args) => block_on(doctor::run(args)),
        Command::AdminToken(connection) => {
            writeln!(io::stdout(), "{}", connection.token()?.expose_text())?;
            Ok(Exit::Done)
        }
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
