//! The admin API's JSON, shared by the server, the CLI and `doctor`. `openapi.json` describes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::attempt::{AccountSource, Format, ScopeSource};
use crate::metrics::Totals;

/// An account or an address. Without `gate`, it stands for every gate that could count it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subject {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockOrder {
    #[serde(flatten)]
    pub subject: Subject,
    /// A duration, or `manual`, which is the default.
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    pub length: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BulkUnlock {
    pub subjects: Vec<Subject>,
    #[serde(default)]
    pub keep_operator_locks: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForgiveOrder {
    #[serde(flatten)]
    pub subject: Subject,
    /// The host at which the user logs in.
    pub host: String,
}

#[derive(Serialize, Deserialize)]
pub struct Changed {
    pub gates: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Unlocked {
    /// How many of the subjects had a lock or a count to clear.
    pub cleared: usize,
}

#[derive(Serialize)]
pub struct Forgiven {
    pub locked: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub gates: Vec<GateStatus>,
}

#[derive(Serialize, Deserialize)]
pub struct GateStatus {
    pub gate: String,
    /// What stands for the subject in keys and log lines.
    pub id: String,
    pub shadow: bool,
    /// Whether an attempt without a device cookie would be denied now.
    pub denied: bool,
    pub locks: Vec<Lock>,
    pub counts: Vec<Counts>,
    pub devices_revoked_at: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Lock {
    /// `stranger`, `device` or `operator`.
    pub holder: String,
    /// The rung of the ladder, or 0 for an operator's lock and a ban.
    pub level: u32,
    pub since: String,
    pub until: Option<String>,
    pub seconds_left: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Counts {
    /// `stranger`, `device` or `address`.
    pub lane: String,
    pub pending: u32,
    pub failed: u32,
    pub unknown: u32,
    /// Failures that count towards the next lock, in the window or before it.
    pub remembered: u32,
}

#[derive(Serialize, Deserialize)]
pub struct LockPage {
    pub locks: Vec<ListedLock>,
    pub total: u64,
    pub next: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ListedLock {
    #[serde(flatten)]
    pub subject: Subject,
    #[serde(flatten)]
    pub lock: Lock,
}

#[derive(Serialize, Deserialize)]
pub struct Overview {
    pub version: String,
    pub store: Store,
    pub totals: Totals,
    pub gates: Vec<Gate>,
    pub trusted_proxies: Vec<ipnet::IpNet>,
}

#[derive(Serialize, Deserialize)]
pub struct Store {
    /// Without credentials.
    pub url: String,
    pub problem: Option<String>,
    pub local_fallback: bool,
    pub eviction_policy: Option<String>,
    pub persistence: Option<Persistence>,
    pub used_bytes: Option<u64>,
    pub max_bytes: Option<u64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Persistence {
    Off,
    Snapshots,
    AppendOnly,
}

#[derive(Serialize, Deserialize)]
pub struct Gate {
    pub name: String,
    /// A login gate's path, or an API gate's prefix.
    pub path: String,
    pub hosts: Vec<String>,
    pub shadow: bool,
    pub scoped: bool,
    /// Absent for an API gate.
    pub login: Option<Login>,
}

/// Enough to build a request that the gate will read.
#[derive(Serialize, Deserialize)]
pub struct Login {
    pub methods: Vec<String>,
    pub subpaths: bool,
    pub account: AccountSource,
    pub format: Format,
    pub scope: Option<ScopeSource>,
    /// Further fields without which the attempt cannot succeed.
    pub fields: BTreeMap<String, String>,
    /// Its rules cannot be decided from the access log.
    pub needs_guard: bool,
    /// It holds replies, makes failures uniform or trusts devices.
    pub uses_guard: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Probe {
    pub probe: String,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub error: String,
    pub message: String,
}
