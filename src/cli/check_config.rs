//! `portcullis check-config`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::Exit;
use super::settings::Settings;
use crate::config::values::show_duration;
use crate::config::{ApiGate, Config, LoginGate, Rung};

#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let (overrides, secrets) = args.settings.resolve()?;
    let config = Config::load(Some(&args.file), &overrides)?;

    let mut out = io::stdout().lock();
    writeln!(out, "The configuration is valid.")?;
    let server = &config.server;
    writeln!(
        out,
        "listen: gRPC {}, admin {}, metrics {}",
        server.listen, server.admin, server.metrics
    )?;
    if let Some(url) = &config.store.url {
        writeln!(out, "store: {url}")?;
    }
    for gate in &config.logins {
        writeln!(out, "{}", login(gate, &server.logged_headers))?;
    }
    for gate in &config.apis {
        writeln!(out, "{}", api(gate))?;
    }
    for caution in config.cautions() {
        writeln!(out, "note: {caution}")?;
    }
    // Only a note: a file is often checked far from the environment that it will run in.
    if let Err(missing) = config.check_ready(&secrets) {
        writeln!(out, "note: to serve, {missing}")?;
    }
    Ok(Exit::Done)
}

fn login(gate: &LoginGate, logged_headers: &[String]) -> String {
    let (route, budget) = (&gate.route, &gate.budget);
    let mut lines = vec![heading(
        &gate.name,
        &format!("{} {}", route.methods().join(","), route.path()),
        route.hosts(),
        gate.shadow,
    )];
    if budget.name == gate.name {
        let window = show_duration(budget.window);
        lines.push(format!(
            "{} per account and {} per address in {window}",
            budget.account_limit, budget.address_limit
        ));
        lines.push(format!(
            "locks: {}",
            budget.locks.iter().map(rung).collect::<Vec<_>>().join(", ")
        ));
    } else {
        lines.push(format!("shares the budget of {}", budget.name));
    }
    if gate.rules.success.is_empty() {
        lines.push("only the application's x-portcullis-outcome header marks a success".into());
    }
    if gate.rules.needs_guard(logged_headers) {
        lines.push("its rules need Envoy's response guard".into());
    }
    lines.join("\n  ")
}

fn rung(rung: &Rung) -> String {
    let length = rung
        .duration
        .map_or_else(|| "until unlocked".into(), show_duration);
    format!("{length} at {}", rung.failures)
}

fn api(gate: &ApiGate) -> String {
    let heading = heading(
        &gate.name,
        &format!("API keys under {}", gate.prefix.path()),
        gate.prefix.hosts(),
        gate.shadow,
    );
    format!(
        "{heading}\n  {} failed keys per address in {}",
        gate.address_limit,
        show_duration(gate.window)
    )
}

fn heading(name: &str, route: &str, hosts: &[String], shadow: bool) -> String {
    let hosts = if hosts.is_empty() {
        "any host".into()
    } else {
        hosts.join(", ")
    };
    let shadow = if shadow {
        " (shadow mode: denies nothing)"
    } else {
        ""
    };
    format!("gate {name}: {route} on {hosts}{shadow}")
}
