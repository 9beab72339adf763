//! Checks a live deployment from the outside.
//!
//! Wrong passwords for throw-away names go through Envoy, each marked as a probe so that the gate
//! says what it saw. The admin API then shows how they were counted.

mod address;
mod bypass;
mod counting;
mod finding;
mod form_page;
mod login_request;
mod prober;
mod store;

use std::net::IpAddr;

use http::HeaderMap;
use url::Url;

pub use finding::{Finding, Verdict};

use crate::admin::client::Client;
use crate::admin::wire::{Gate, Overview};
use crate::attempt::{Prefix, Request, Route, Target};
use crate::config::ConfigError;
use finding::Findings;
use prober::{Answer, Prober, Variation};

pub struct Options {
    /// Envoy's address, or one login's full URL.
    pub url: Url,
    pub gate: Option<String>,
    pub scope: Option<String>,
    pub fields: Vec<(String, String)>,
    pub headers: HeaderMap,
    pub source: Option<IpAddr>,
    /// How long a report may take.
    pub wait: std::time::Duration,
}

pub async fn examine(admin: &Client, options: &Options) -> anyhow::Result<Vec<Finding>> {
    let overview: Overview = admin.get("overview", &[]).await?;
    let gates = chosen_gates(&overview.gates, options)?;
    let mut all = Findings::default();
    store::check(&overview.store, &mut all);
    if overview.store.problem.is_some() {
        return Ok(all.into_list());
    }
    for gate in gates {
        all.turn_to(&gate.name);
        let mut prober = Prober::new(admin, options, gate)?;
        let checked = tokio::select! {
            checked = check_gate(&mut prober, &overview, &mut all) => Some(checked),
            _ = tokio::signal::ctrl_c() => None,
        };
        prober.clean_up().await?;
        checked.ok_or_else(|| anyhow::anyhow!("interrupted"))??;
    }
    Ok(all.into_list())
}

/// Gates for other hosts or paths are left out, unless that would leave none.
fn chosen_gates<'a>(gates: &'a [Gate], options: &Options) -> Result<Vec<&'a Gate>, ConfigError> {
    let mut chosen: Vec<_> = gates.iter().collect();
    if let Some(name) = &options.gate {
        chosen.retain(|gate| gate.name == *name);
    } else if options.url.path() != "/" {
        chosen.retain(|gate| takes(gate, &[], "", options.url.path()));
    }
    if chosen.is_empty() {
        let known: Vec<_> = gates
            .iter()
            .map(|gate| format!("{} at {}", gate.name, gate.path))
            .collect();
        return Err(ConfigError::new(
            "",
            format_args!(
                "no gate has that name or path; there are: {}",
                known.join(", ")
            ),
        ));
    }
    if chosen.iter().any(|gate| covers_host(gate, options.host())) {
        chosen.retain(|gate| covers_host(gate, options.host()));
    }
    Ok(chosen)
}

impl Options {
    fn host(&self) -> &str {
        let given = self.headers.get("host").and_then(|host| host.to_str().ok());
        given.unwrap_or(self.url.authority())
    }
}

fn covers_host(gate: &Gate, host: &str) -> bool {
    takes(gate, &gate.hosts, host, &gate.path)
}

/// Asks the gate's own matcher, so that `doctor` expects exactly what the gate would count.
fn takes(gate: &Gate, hosts: &[String], host: &str, path: &str) -> bool {
    let request = Request {
        method: b"POST",
        path: path.as_bytes(),
        host: host.as_bytes(),
        ..Request::default()
    };
    let target = Target::new(&request);
    let matched = match &gate.login {
        Some(login) => Route::new(&gate.path, &login.methods, hosts, login.subpaths)
            .map(|route| route.matches(&target)),
        None => Prefix::new(&gate.path, hosts).map(|prefix| prefix.matches(&target)),
    };
    matches!(matched, Ok(Some(_)))
}

async fn check_gate(
    prober: &mut Prober<'_>,
    overview: &Overview,
    all: &mut Findings,
) -> anyhow::Result<()> {
    let (gate, options) = (prober.gate, prober.options);
    if !covers_host(gate, options.host()) {
        let (host, hosts) = (options.host(), gate.hosts.join(", "));
        all.fault("host", format!(
            "The gate covers {hosts} but not {host}, so guesses sent there are not counted. Add the host to `hosts`, \
             or name the real one with --header 'host: NAME'."
        ));
        return Ok(());
    }
    if gate.scoped && prober.scope().is_none() {
        all.fault(
            "path",
            "The gate counts by tenant and was not checked. Name a tenant with --scope.",
        );
        return Ok(());
    }
    prober.open_form().await?;
    let first = prober.send(&Variation::default()).await?;
    if !check_in_path(prober, &first, all) {
        return Ok(());
    }
    if gate.shadow {
        all.warning(
            "shadow",
            "The gate is in shadow mode: it counts, but denies nothing.",
        );
    }
    address::check(prober, &first, &overview.trusted_proxies, all).await?;
    if let Some(login) = &gate.login {
        counting::check(prober, login, &first, all).await?;
    }
    bypass::check(prober, &first, all).await
}

fn check_in_path(prober: &Prober<'_>, first: &Answer, all: &mut Findings) -> bool {
    let (path, status) = (prober.path(), first.status);
    match &first.seen {
        Some(seen) if seen.gate == prober.gate.name => {
            all.ok("path", format!("Requests to {path} pass through the gate."));
            return true;
        }
        Some(seen) => all.fault("path", format!(
            "Requests to {path} are taken by the gate {}. Give the two gates different paths or hosts.", seen.gate
        )),
        None if status == 503 => all.fault("path", format!(
            "{path} answered 503 with no sign of the gate. Envoy probably cannot reach Portcullis: check its cluster's \
             address, TLS and token."
        )),
        None => all.fault("path", format!(
            "The gate is not in the path: {path} answered {status} with no sign of it. Check that the URL leads to Envoy, \
             that ext_authz is on for this route and sends the body, and that --admin names the same deployment."
        )),
    }
    false
}
