//! Finds a running sidecar and its token, from the same environment that `serve` reads.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use url::{Host, Url};

use crate::admin::client::Client;
use crate::admin::token::{self, TrialFile};
use crate::config::{ConfigError, Secret, Secrets};

#[derive(clap::Args)]
pub struct Connection {
    /// The admin API: HOST:PORT or a URL. The token comes from PORTCULLIS_ADMIN_TOKEN or PORTCULLIS_SECRET
    #[arg(long, env = "PORTCULLIS_ADMIN_LISTEN", value_name = "ADDR", value_parser = endpoint, default_value = "127.0.0.1:9002")]
    admin: Url,
}

impl Connection {
    pub fn token(&self) -> Result<Secret, ConfigError> {
        let local = match self.admin.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let trial = || TrialFile::read(self.admin.port_or_known_default().filter(|_| local)?);
        let configured = token::configured(&Secrets::from_env()?).into_iter().next();
        configured.or_else(trial).ok_or_else(|| {
            ConfigError::new("", "no admin token: set PORTCULLIS_ADMIN_TOKEN or PORTCULLIS_SECRET as the sidecar has it, or start the sidecar")
        })
    }

    pub fn client(&self) -> anyhow::Result<Client> {
        Client::new(self.admin.clone(), self.token()?)
    }
}

/// Takes a listener's address too. One that listens everywhere is called on loopback.
pub fn endpoint(text: &str) -> Result<Url, String> {
    let url = match text.parse::<SocketAddr>() {
        Ok(SocketAddr::V4(any)) if any.ip().is_unspecified() => {
            format!("http://{}:{}", Ipv4Addr::LOCALHOST, any.port())
        }
        Ok(SocketAddr::V6(any)) if any.ip().is_unspecified() => {
            format!("http://[{}]:{}", Ipv6Addr::LOCALHOST, any.port())
        }
        _ if text.contains("://") => text.to_owned(),
        _ => format!("http://{text}"),
    };
    let url = Url::parse(&url)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "write HOST:PORT, or an http:// or https:// URL".into())
}
