//! `portcullis doctor`.

use std::io::{self, Write};
use std::net::IpAddr;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use url::Url;

use super::connection::{Connection, endpoint};
use super::{Exit, table};
use crate::config::values::parse_duration;
use crate::doctor::{self, Finding, Options, Verdict};

#[derive(clap::Args)]
pub struct Args {
    /// Where users reach Envoy, such as https://app.example.com. With a path, only that login
    #[arg(value_parser = endpoint)]
    url: Url,
    /// Check only this gate
    #[arg(long, value_name = "NAME")]
    gate: Option<String>,
    /// A tenant to try, for a gate that has a scope
    #[arg(long)]
    scope: Option<String>,
    /// Add a field to each test login
    #[arg(long = "field", value_name = "NAME=VALUE", value_parser = field)]
    fields: Vec<(String, String)>,
    /// Add a header to each request, such as 'host: app.example.com'
    #[arg(long = "header", value_name = "NAME: VALUE", value_parser = header)]
    headers: Vec<(HeaderName, HeaderValue)>,
    /// Send from this address of this machine
    #[arg(long, value_name = "IP")]
    source: Option<IpAddr>,
    /// How long to wait for Envoy's report of an attempt
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    wait: Duration,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

fn field(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("write NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

fn header(text: &str) -> Result<(HeaderName, HeaderValue), &'static str> {
    let parsed = text
        .split_once(':')
        .and_then(|(name, value)| name.parse().ok().zip(value.trim().parse().ok()));
    parsed.ok_or("write 'NAME: VALUE'")
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let options = Options {
        url: args.url,
        gate: args.gate,
        scope: args.scope,
        fields: args.fields,
        headers: args.headers.into_iter().collect(),
        source: args.source,
        wait: args.wait,
    };
    let findings = doctor::examine(&args.connection.client()?, &options).await?;
    let count = |verdict| {
        findings
            .iter()
            .filter(|finding| finding.verdict == verdict)
            .count()
    };
    let (faults, warnings) = (count(Verdict::Fault), count(Verdict::Warning));
    if args.json {
        table::print_json(&findings)?;
    } else {
        table::print(
            &["RESULT", "GATE", "FINDING"],
            &findings.iter().map(row).collect::<Vec<_>>(),
        )?;
        writeln!(io::stdout(), "\nFaults: {faults}. Warnings: {warnings}.")?;
    }
    Ok(if faults == 0 {
        Exit::Done
    } else {
        Exit::Faulty
    })
}

fn row(finding: &Finding) -> Vec<String> {
    let verdict = match finding.verdict {
        Verdict::Ok => "ok",
        Verdict::Warning => "warning",
        Verdict::Fault => "FAULT",
    };
    vec![
        verdict.into(),
        finding.gate.as_deref().unwrap_or("-").into(),
        finding.message.clone(),
    ]
}
