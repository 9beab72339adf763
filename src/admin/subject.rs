//! Turns a caller's subject into the gates and accounts that it stands for.

use std::collections::HashSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::failure::Failure;
use super::wire;
use crate::attempt::{Account, ClientPolicy};
use crate::config::{Config, LoginGate};
use crate::gate::Subject;

/// A subject as one gate counts it.
pub struct AtGate<'a> {
    pub gate: &'a str,
    pub shadow: bool,
    pub subject: Subject,
    budget: &'a str,
}

/// One for each budget, since gates that share one would only repeat each other.
pub fn resolve<'a>(config: &'a Config, asked: &wire::Subject) -> Result<Vec<AtGate<'a>>, Failure> {
    let at_login = |gate: &'a LoginGate, subject| AtGate {
        gate: &gate.name,
        shadow: gate.shadow,
        subject,
        budget: &gate.budget.name,
    };
    let mut found: Vec<_> = match (&asked.account, &asked.address, &asked.scope) {
        (Some(_), None, _) => (accounts(config, asked)?.into_iter())
            .map(|(gate, account)| at_login(gate, Subject::Account(account)))
            .collect(),
        (None, Some(address), None) => {
            check_gate_exists(config, asked)?;
            let address = parse_address(&config.client, address)?;
            let logins = config
                .logins
                .iter()
                .map(|gate| at_login(gate, Subject::Address(address)));
            let apis = config.apis.iter().map(|gate| AtGate {
                gate: &gate.name,
                shadow: gate.shadow,
                subject: Subject::Address(address),
                budget: &gate.name,
            });
            logins
                .chain(apis)
                .filter(|at| is_asked(asked, at.gate))
                .collect()
        }
        _ => {
            return Err(Failure::bad_input(
                "give either `account` or `address`, and `scope` only with an account",
            ));
        }
    };
    let mut budgets = HashSet::new();
    found.retain(|at| budgets.insert((at.budget, at.shadow)));
    Ok(found)
}

/// Never empty.
pub fn accounts<'a>(
    config: &'a Config,
    asked: &wire::Subject,
) -> Result<Vec<(&'a LoginGate, Account)>, Failure> {
    let (Some(name), None) = (&asked.account, &asked.address) else {
        return Err(Failure::bad_input("give an `account`, and no `address`"));
    };
    check_gate_exists(config, asked)?;
    let scope = asked.scope.as_deref().unwrap_or_default();
    let mut problem = "API gates count only addresses, not accounts".to_owned();
    let mut found = Vec::new();
    for gate in config
        .logins
        .iter()
        .filter(|gate| is_asked(asked, &gate.name))
    {
        match (gate.reader.scoped(), scope.is_empty()) {
            (true, true) => {
                problem = format!("the gate {} counts by tenant: give a scope", gate.name)
            }
            (false, false) => {
                problem = format!("the gate {} has no tenants: leave out the scope", gate.name)
            }
            _ => match gate.reader.account(name, scope) {
                Ok(account) => found.push((&**gate, account)),
                Err(refusal) => problem = refusal.to_string(),
            },
        }
    }
    if found.is_empty() {
        Err(Failure::bad_input(problem))
    } else {
        Ok(found)
    }
}

fn is_asked(asked: &wire::Subject, gate: &str) -> bool {
    asked.gate.as_deref().is_none_or(|name| name == gate)
}

fn check_gate_exists(config: &Config, asked: &wire::Subject) -> Result<(), Failure> {
    let names = || {
        (config.logins.iter().map(|gate| &*gate.name))
            .chain(config.apis.iter().map(|gate| &*gate.name))
    };
    if names().any(|name| is_asked(asked, name)) {
        return Ok(());
    }
    Err(Failure::bad_input(format_args!(
        "no such gate; there are: {}",
        Vec::from_iter(names()).join(", ")
    )))
}

/// Also takes an IPv6 prefix as the list of locks shows it.
fn parse_address(client: &ClientPolicy, text: &str) -> Result<IpAddr, Failure> {
    match (text.parse::<IpAddr>(), text.parse::<IpNet>()) {
        (Ok(address), _) => Ok(address),
        (_, Ok(network)) if client.network(network.addr()) == network.trunc() => Ok(network.addr()),
        (_, Ok(_)) => Err(Failure::bad_input(
            "give one address; to refuse a network, list it in client.deny",
        )),
        _ => Err(Failure::bad_input(
            "not an IP address: write one such as 192.0.2.1 or 2001:db8::1",
        )),
    }
}
