//! Validates the gates one by one, then against each other.

use std::collections::HashSet;
use std::sync::Arc;

use super::ConfigError;
use super::api::{ApiGate, ApiTable};
use super::login::{LoginGate, LoginTable};
use super::values::ensure;

const MAX_GATES: usize = 1_000;

pub(super) type Gates = (Vec<Arc<LoginGate>>, Vec<Arc<ApiGate>>);

pub(super) fn validate(
    mut logins: Vec<LoginTable>,
    apis: Vec<ApiTable>,
) -> Result<Gates, ConfigError> {
    ensure(
        logins.len() + apis.len() <= MAX_GATES,
        "",
        format_args!(
            "more than {MAX_GATES} gates: let one gate serve many tenants through `hosts` and `scope`"
        ),
    )?;
    let budgets = each("login", &mut logins, LoginTable::own_budget)?;
    let budgets: Vec<_> = budgets.into_iter().flatten().collect();
    let logins = each("login", logins, |table| {
        table.validate(&budgets).map(Arc::new)
    })?;
    let apis = each("api", apis, |table| table.validate().map(Arc::new))?;

    let mut names = HashSet::new();
    let mut unique = |name: &String| {
        ensure(
            names.insert(name.clone()),
            "name",
            format_args!("another gate is called {name:?}: give each its own name"),
        )
    };
    each("login", &logins, |gate| unique(&gate.name))?;
    each("api", &apis, |gate| unique(&gate.name))?;

    each("login", logins.iter().enumerate(), |(index, gate)| {
        logins[..index]
            .iter()
            .try_for_each(|earlier| check_logins(earlier, gate))
    })?;
    each("api", apis.iter().enumerate(), |(index, gate)| {
        apis[..index]
            .iter()
            .try_for_each(|earlier| check_apis(earlier, gate))
    })?;
    Ok((logins, apis))
}

fn each<T, U>(
    table: &str,
    items: impl IntoIterator<Item = T>,
    mut check: impl FnMut(T) -> Result<U, ConfigError>,
) -> Result<Vec<U>, ConfigError> {
    (items.into_iter().enumerate())
        .map(|(index, item)| check(item).map_err(|error| error.under(&format!("{table}[{index}]"))))
        .collect()
}

fn check_logins(earlier: &LoginGate, gate: &LoginGate) -> Result<(), ConfigError> {
    let (first, second) = (&earlier.route, &gate.route);
    let same_route = first.path() == second.path()
        && share_any(first.methods(), second.methods())
        && takes_hosts(first.hosts(), second.hosts());
    ensure(!same_route, "path", taken_by(&earlier.name))?;

    let names_alike = earlier.reader.fold() == gate.reader.fold()
        && earlier.reader.scoped() == gate.reader.scoped();
    ensure(
        earlier.budget.name != gate.budget.name || names_alike,
        "budget",
        format_args!(
            "{:?} shares this budget but would name its accounts differently: give both the same `fold`, and a `scope` to both or neither",
            earlier.name
        ),
    )
}

fn check_apis(earlier: &ApiGate, gate: &ApiGate) -> Result<(), ConfigError> {
    let (first, second) = (&earlier.prefix, &gate.prefix);
    let hidden =
        second.path().starts_with(first.path()) && takes_hosts(first.hosts(), second.hosts());
    ensure(!hidden, "prefix", taken_by(&earlier.name))
}

/// A gate for every host may follow gates for some, but would hide any that came after it.
fn takes_hosts(earlier: &[String], later: &[String]) -> bool {
    earlier.is_empty() || share_any(earlier, later)
}

fn share_any(first: &[String], second: &[String]) -> bool {
    let is_any = |list: &[String]| list.iter().any(|item| item == "*");
    is_any(first) || first.iter().any(|item| second.contains(item))
}

fn taken_by(earlier: &str) -> String {
    format!(
        "the gate {earlier:?} already takes these requests: give the two different paths or hosts, and put the wider one last"
    )
}
