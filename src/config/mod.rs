//! The configuration, parsed into types that hold only workable settings.
//!
//! Each table has a `…Table` struct that mirrors the file and a `validate` that turns it into the
//! public type. `serve`, `check-config` and a reload all come through [`Config::parse_file`].

mod api;
mod budget;
mod devices;
mod error;
mod gates;
mod log;
mod login;
mod presets;
mod secrets;
mod server;
mod source;
mod store;
#[cfg(test)]
mod tests;
pub mod values;

use std::fs::File;
use std::io::Read;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub use api::{ApiGate, Consumer, ConsumerSource, WhenSpent};
pub use budget::{Budget, MAX_LOCK, Rung};
pub use devices::Devices;
pub use error::ConfigError;
pub use log::{Log, LogFormat, LogLevel};
pub use login::{Denial, LoginGate};
pub use presets::PRESETS;
pub use secrets::{Secret, Secrets};
pub use server::{Listen, Server, ServerTls, socket_address};
pub use store::{OnFailure, StoreSettings};

use crate::alerts;
use crate::attempt::ClientPolicy;
use crate::store::StoreUrl;
use source::Source;

/// Also the most that a Kubernetes ConfigMap holds.
const MAX_FILE: u64 = 1024 * 1024;

#[derive(Debug, Clone)]
pub struct Config {
    pub server: Server,
    pub log: Log,
    pub store: StoreSettings,
    pub client: ClientPolicy,
    pub logins: Vec<Arc<LoginGate>>,
    pub apis: Vec<Arc<ApiGate>>,
    pub alerts: alerts::Settings,
}

/// What flags and the environment say. It beats the file, at start and at every reload.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub listen: Option<Listen>,
    pub admin: Option<SocketAddr>,
    pub metrics: Option<SocketAddr>,
    pub store: Option<StoreUrl>,
    pub log_format: Option<LogFormat>,
    pub log_level: Option<LogLevel>,
    pub has_grpc_token: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FileTable {
    server: server::ServerTable,
    log: Log,
    store: store::StoreTable,
    client: ClientPolicy,
    login: Vec<login::LoginTable>,
    api: Vec<api::ApiTable>,
    alerts: Option<alerts::AlertsTable>,
    webhook: Vec<alerts::WebhookTable>,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        Self::parse_with(text, &Overrides::default())
    }

    /// Without a file, every default applies.
    pub fn load(path: Option<&Path>, overrides: &Overrides) -> Result<Self, ConfigError> {
        match path {
            Some(path) => Self::parse_file(path, &Self::read(path)?, overrides),
            None => Self::parse_with("", overrides),
        }
    }

    pub fn read(path: &Path) -> Result<String, ConfigError> {
        read_text(path, MAX_FILE).map_err(|mend| ConfigError::new("", mend).in_file(path))
    }

    pub fn parse_file(path: &Path, text: &str, overrides: &Overrides) -> Result<Self, ConfigError> {
        Self::parse_with(text, overrides).map_err(|error| error.in_file(path))
    }

    fn parse_with(text: &str, overrides: &Overrides) -> Result<Self, ConfigError> {
        let (source, mut root) = Source::parse(text)?;
        add_default_gate(root.get_mut());
        presets::apply(root.get_mut()).map_err(|error| source.locate(error))?;
        let file = FileTable::deserialize(toml::de::Deserializer::from(root))
            .map_err(|error| source.explain(&error))?;
        file.validate(overrides)
            .map_err(|error| source.locate(error))
    }

    /// What `serve` needs beyond a valid file.
    pub fn check_ready(&self, secrets: &Secrets) -> Result<(), ConfigError> {
        let Some(url) = &self.store.url else {
            return Err(ConfigError::new(
                "store.url",
                "name the store here, with --store or in PORTCULLIS_STORE: redis://HOST:PORT, or `memory` for a trial",
            ));
        };
        let password = secrets.smtp_password.as_ref();
        values::ensure(
            !(self.alerts.mail.iter()).any(|mail| mail.smtp.lacks_password(password)),
            "alerts.smtp",
            "names a user: set PORTCULLIS_SMTP_PASSWORD",
        )?;
        values::ensure(
            url.is_memory() || secrets.secret.is_some(),
            "PORTCULLIS_SECRET",
            "Redis needs a secret, the same on every replica: set 32 bytes or more, such as the output of `openssl rand -hex 32`",
        )
    }

    /// Settings that are valid, but do nothing unless Envoy is set up to match.
    pub fn cautions(&self) -> Vec<String> {
        let logged = &self.server.logged_headers;
        let unlogged_consumers = self.apis.iter().filter_map(|gate| match &gate.consumer.as_ref()?.source {
            ConsumerSource::Header(header) if !logged.contains(header) => Some(format!(
                "gate {} takes its consumer from {header}: add that header to Envoy's access log and to server.logged_headers",
                gate.name
            )),
            _ => None,
        });
        let open_admin = (!self.server.admin.ip().is_loopback()).then(|| {
            format!(
                "the admin port {} is plain HTTP: keep it on a network that you trust",
                self.server.admin
            )
        });
        unlogged_consumers.chain(open_admin).collect()
    }
}

impl FileTable {
    fn validate(self, overrides: &Overrides) -> Result<Config, ConfigError> {
        let mut server = self
            .server
            .validate()
            .map_err(|error| error.under("server"))?;
        server.listen = overrides.listen.clone().unwrap_or(server.listen);
        server.admin = overrides.admin.unwrap_or(server.admin);
        server.metrics = overrides.metrics.unwrap_or(server.metrics);
        server.check_distinct_ports()?;
        server.check_guarded(overrides.has_grpc_token)?;

        let mut store = self
            .store
            .validate()
            .map_err(|error| error.under("store"))?;
        store.url = overrides.store.clone().or(store.url);
        let log = Log {
            format: overrides.log_format.unwrap_or(self.log.format),
            level: overrides.log_level.unwrap_or(self.log.level),
        };
        let (logins, apis) = gates::validate(self.login, self.api)?;
        Ok(Config {
            server,
            log,
            store,
            client: self.client,
            logins,
            apis,
            alerts: alerts::Settings::validate(self.alerts, self.webhook)?,
        })
    }
}

impl From<crate::attempt::Invalid> for ConfigError {
    fn from(invalid: crate::attempt::Invalid) -> Self {
        Self::new(invalid.key, invalid.problem)
    }
}

fn add_default_gate(root: &mut DeTable<'_>) {
    let lacks = |key: &str| {
        root.get(key).is_none_or(|gates| {
            gates
                .get_ref()
                .as_array()
                .is_some_and(|gates| gates.is_empty())
        })
    };
    if lacks("login") && lacks("api") {
        let gates = [Spanned::new(0..0, DeValue::Table(DeTable::new()))];
        root.insert(
            Spanned::new(0..0, "login".into()),
            Spanned::new(0..0, DeValue::Array(gates.into_iter().collect())),
        );
    }
}

/// The error completes a sentence about the file.
pub(crate) fn read_text(path: &Path, most_bytes: u64) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(most_bytes + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot be read: {error}"))?;
    if bytes.len() as u64 > most_bytes {
        return Err(format!(
            "is larger than {} KiB: is it the right file?",
            most_bytes / 1024
        ));
    }
    String::from_utf8(bytes).map_err(|_| "is not UTF-8 text: save it as UTF-8".into())
}
