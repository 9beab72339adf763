//! `[[login]]`: one door for passwords.

use std::time::Duration;

use serde::Deserialize;

use super::ConfigError;
use super::budget::{Budget, BudgetKeys, MAX_ACCOUNT_LIMIT, MAX_RUNGS, RungTable};
use super::devices::{Devices, DevicesTable};
use super::values::{self, DAY, SECOND, Span, ensure};
use crate::attempt::{
    AccountSource, Conditions, Fold, Format, Reader, ReaderSettings, Route, ScopeSource,
};
use crate::outcome::{Rule, Rules};

/// Envoy's time-outs for Check and the guard must outlast any hold.
const MAX_PAD: Duration = Duration::from_secs(5);

#[derive(Debug, Clone)]
pub struct LoginGate {
    pub name: String,
    pub route: Route,
    pub reader: Reader,
    /// What the reader was made from, so that `doctor` can write what it reads.
    pub reading: ReaderSettings,
    pub rules: Rules,
    pub budget: Budget,
    /// Seconds to advertise at each level. Empty means the true time left.
    pub retry_after: Vec<u32>,
    pub pad: Duration,
    pub pad_max: Duration,
    /// Zero turns the signal off.
    pub captcha_after: u32,
    pub uniform_failures: bool,
    pub denial: Denial,
    pub cors_origins: Vec<String>,
    pub shadow: bool,
    pub devices: Option<Devices>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Denial {
    #[default]
    Json,
    Page,
    Redirect(String),
}

/// The keys of a gate once its preset has been filled in.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [[login]] table")]
pub(super) struct LoginTable {
    name: Option<String>,
    /// Already applied. Declared so that the error for an unknown key lists it.
    #[serde(rename = "preset")]
    _preset: Option<String>,
    path: Option<String>,
    methods: Option<Vec<String>>,
    hosts: Vec<String>,
    subpaths: bool,
    account: AccountSource,
    formats: Vec<Format>,
    scope: Option<ScopeSource>,
    case_sensitive: bool,
    fold: Fold,
    checked_if: Conditions,
    exempt_if: Conditions,
    success: Option<Rule>,
    pass: Rule,
    release: Rule,
    unknown: Rule,
    budget: Option<String>,
    window: Option<Span>,
    account_limit: Option<u32>,
    address_limit: Option<u32>,
    locks: Option<Vec<RungTable>>,
    retry_after: Vec<u32>,
    pad: Option<Span>,
    pad_max: Option<Span>,
    captcha_after: Option<u32>,
    uniform_failures: bool,
    denial: Denial,
    cors_origins: Vec<String>,
    shadow: bool,
    devices: DevicesTable,
}

impl LoginTable {
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("login")
    }

    /// The budget that this gate defines, unless it shares another's.
    pub fn own_budget(&mut self) -> Result<Option<Budget>, ConfigError> {
        let keys = BudgetKeys {
            window: self.window,
            account_limit: self.account_limit,
            address_limit: self.address_limit,
            locks: self.locks.take(),
        };
        let Some(owner) = self.budget.as_deref().filter(|owner| *owner != self.name()) else {
            return keys.validate(self.name()).map(Some);
        };
        match keys.first_given() {
            Some(key) => Err(ConfigError::new(
                key,
                format_args!("this gate shares the budget of {owner:?}: set it there"),
            )),
            None => Ok(None),
        }
    }

    pub fn validate(self, budgets: &[Budget]) -> Result<LoginGate, ConfigError> {
        let name = values::gate_name("name", self.name().to_owned())?;
        let owner = self.budget.as_ref().unwrap_or(&name);
        let budget = budgets.iter().find(|budget| budget.name == *owner).ok_or_else(|| {
            ConfigError::new("budget", format_args!("{owner:?} has no budget: name a [[login]] gate that does not itself share one"))
        })?;

        let methods = self.methods.unwrap_or_else(|| vec!["POST".into()]);
        let route = Route::new(
            self.path.as_deref().unwrap_or("/login"),
            &methods,
            &self.hosts,
            self.subpaths,
        )?;
        let reading = ReaderSettings {
            account: self.account,
            formats: self.formats,
            scope: self.scope,
            case_sensitive: self.case_sensitive,
            fold: self.fold,
            checked_if: self.checked_if,
            exempt_if: self.exempt_if,
        };
        let reader = Reader::new(reading.clone(), &route)?;
        ensure(
            self.success.is_some() || !reader.takes_forms(),
            "success",
            "a form often answers a wrong password with 200 or 302, so say what success looks like: choose your \
             framework's preset, or write a rule, or set success = [] to rely on the outcome header",
        )?;

        let pad = values::duration(
            "pad",
            self.pad,
            Duration::from_millis(500),
            Duration::ZERO..=MAX_PAD,
        )?;
        Ok(LoginGate {
            route,
            reader,
            reading,
            rules: Rules {
                success: self.success.unwrap_or_default(),
                pass: self.pass,
                release: self.release,
                unknown: self.unknown,
            },
            budget: budget.clone(),
            retry_after: retry_after(self.retry_after)?,
            pad,
            pad_max: values::duration("pad_max", self.pad_max, pad.max(3 * SECOND), pad..=MAX_PAD)?,
            captcha_after: values::number(
                "captcha_after",
                self.captcha_after.unwrap_or(3),
                0..=MAX_ACCOUNT_LIMIT,
            )?,
            uniform_failures: self.uniform_failures,
            denial: denial(self.denial)?,
            cors_origins: values::origins("cors_origins", &self.cors_origins)?,
            shadow: self.shadow,
            devices: self
                .devices
                .validate(&name)
                .map_err(|error| error.under("devices"))?,
            name,
        })
    }
}

fn retry_after(seconds: Vec<u32>) -> Result<Vec<u32>, ConfigError> {
    ensure(
        seconds.len() <= MAX_RUNGS,
        "retry_after",
        "list one number of seconds for each lock",
    )?;
    for &value in &seconds {
        values::number("retry_after", u64::from(value), 1..=365 * DAY.as_secs())?;
    }
    Ok(seconds)
}

fn denial(denial: Denial) -> Result<Denial, ConfigError> {
    if let Denial::Redirect(target) = &denial {
        let rooted = ["/", "https://", "http://"]
            .iter()
            .any(|start| target.starts_with(start));
        ensure(
            rooted && target.len() <= 2048 && target.bytes().all(|byte| byte.is_ascii_graphic()),
            "denial.redirect",
            "write a path such as \"/locked\" or a full URL, with spaces and non-ASCII letters percent-encoded",
        )?;
    }
    Ok(denial)
}
