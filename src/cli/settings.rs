//! The flags and environment variables that beat the file.

use std::net::SocketAddr;

use crate::config::{
    ConfigError, Listen, LogFormat, LogLevel, Overrides, Secret, Secrets, socket_address,
};
use crate::store::StoreUrl;

#[derive(clap::Args)]
pub struct Settings {
    /// memory, redis://…, rediss://…, redis+sentinel://… or redis+cluster://… [env: PORTCULLIS_STORE]
    // Kept as text, because clap would quote a bad value with its password.
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// Where Envoy calls: IP:PORT or unix:PATH [default: 127.0.0.1:9001]
    #[arg(long, env = "PORTCULLIS_LISTEN", value_name = "ADDR")]
    listen: Option<Listen>,
    /// The admin API and console [default: 127.0.0.1:9002]
    #[arg(long, env = "PORTCULLIS_ADMIN_LISTEN", value_name = "ADDR", value_parser = socket_address)]
    admin_listen: Option<SocketAddr>,
    /// /metrics, /healthz and /readyz [default: 127.0.0.1:9003]
    #[arg(long, env = "PORTCULLIS_METRICS_LISTEN", value_name = "ADDR", value_parser = socket_address)]
    metrics_listen: Option<SocketAddr>,
    /// The form of log lines [default: text]
    #[arg(
        long,
        env = "PORTCULLIS_LOG_FORMAT",
        value_name = "FORMAT",
        ignore_case = true
    )]
    log_format: Option<LogFormat>,
    /// How much to log [default: info]
    #[arg(long, env = "PORTCULLIS_LOG", value_name = "LEVEL", ignore_case = true)]
    log_level: Option<LogLevel>,
}

impl Settings {
    pub fn resolve(self) -> Result<(Overrides, Secrets), ConfigError> {
        let secrets = Secrets::from_env()?;
        let overrides = Overrides {
            listen: self.listen,
            admin: self.admin_listen,
            metrics: self.metrics_listen,
            store: store(self.store)?,
            log_format: self.log_format,
            log_level: self.log_level,
            has_grpc_token: secrets.grpc_token.is_some(),
        };
        Ok((overrides, secrets))
    }
}

fn store(flag: Option<String>) -> Result<Option<StoreUrl>, ConfigError> {
    let (origin, url) = match flag {
        Some(url) => ("--store", Some(Secret::new(url))),
        None => ("PORTCULLIS_STORE", Secret::from_env("PORTCULLIS_STORE")?),
    };
    let url = url.map(|url| url.expose_text().parse()).transpose();
    url.map_err(|mend| ConfigError::new(origin, mend))
}
