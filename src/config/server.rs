//! `[server]`: where Portcullis listens.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

use super::ConfigError;
use super::values::{self, MINUTE, Span};

const DEFAULT_LISTEN: SocketAddr = loopback(9001);
const DEFAULT_ADMIN: SocketAddr = loopback(9002);
const DEFAULT_METRICS: SocketAddr = loopback(9003);

const fn loopback(port: u16) -> SocketAddr {
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), port)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Server {
    pub listen: Listen,
    pub admin: SocketAddr,
    pub metrics: SocketAddr,
    pub threads: Option<NonZeroUsize>,
    pub shutdown_delay: Duration,
    pub tls: Option<ServerTls>,
    pub network_guarded: bool,
    /// In lower case.
    pub logged_headers: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Listen {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with cert and key")]
pub struct ServerTls {
    pub cert: PathBuf,
    pub key: PathBuf,
    pub client_ca: Option<PathBuf>,
}

impl FromStr for Listen {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_prefix("unix:") {
            Some("") => Err("name the socket, as in unix:/run/portcullis/grpc.sock".into()),
            Some(path) => Ok(Self::Unix(path.into())),
            None => socket_address(text)
                .map(Self::Tcp)
                .map_err(|mend| format!("{mend}, or unix:PATH")),
        }
    }
}

impl fmt::Display for Listen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

pub fn socket_address(text: &str) -> Result<SocketAddr, String> {
    text.parse()
        .map_err(|_| "write an IP address and a port, such as 127.0.0.1:9001 or [::1]:9001".into())
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [server] table")]
pub(super) struct ServerTable {
    listen: Option<String>,
    admin: Option<String>,
    metrics: Option<String>,
    threads: Option<usize>,
    shutdown_delay: Option<Span>,
    tls: Option<ServerTls>,
    network_guarded: bool,
    logged_headers: Option<Vec<String>>,
}

impl ServerTable {
    pub fn validate(self) -> Result<Server, ConfigError> {
        let address = |key, text: Option<String>, default| {
            text.map_or(Ok(default), |text| socket_address(&text))
                .map_err(|mend| ConfigError::new(key, mend))
        };
        let listen = self
            .listen
            .map_or(Ok(Listen::Tcp(DEFAULT_LISTEN)), |text| text.parse());
        let threads = self
            .threads
            .map(|threads| values::number("threads", threads, 1..=256));
        let logged_headers = self
            .logged_headers
            .unwrap_or_else(|| vec!["location".into(), "x-consumer-id".into()]);
        Ok(Server {
            listen: listen.map_err(|mend| ConfigError::new("listen", mend))?,
            admin: address("admin", self.admin, DEFAULT_ADMIN)?,
            metrics: address("metrics", self.metrics, DEFAULT_METRICS)?,
            threads: threads.transpose()?.and_then(NonZeroUsize::new),
            shutdown_delay: values::duration(
                "shutdown_delay",
                self.shutdown_delay,
                Duration::ZERO,
                Duration::ZERO..=5 * MINUTE,
            )?,
            tls: self.tls,
            network_guarded: self.network_guarded,
            logged_headers: logged_headers
                .iter()
                .map(|name| values::header_name("logged_headers", name))
                .collect::<Result<_, _>>()?,
        })
    }
}

impl Server {
    pub(super) fn check_distinct_ports(&self) -> Result<(), ConfigError> {
        let clash = |a: &SocketAddr, b: &SocketAddr| {
            let overlap = a.ip() == b.ip() || a.ip().is_unspecified() || b.ip().is_unspecified();
            overlap && a.port() == b.port() && a.port() != 0
        };
        let on_grpc = |address| matches!(&self.listen, Listen::Tcp(grpc) if clash(grpc, address));
        let mend = "gRPC, admin and metrics each need a port of their own";
        values::ensure(!on_grpc(&self.admin), "server.admin", mend)?;
        values::ensure(
            !on_grpc(&self.metrics) && !clash(&self.admin, &self.metrics),
            "server.metrics",
            mend,
        )
    }

    /// Whoever reaches the gRPC port can report a success, and so reset any account.
    pub(super) fn check_guarded(&self, has_token: bool) -> Result<(), ConfigError> {
        let local = match &self.listen {
            Listen::Tcp(address) => address.ip().to_canonical().is_loopback(),
            Listen::Unix(_) => true,
        };
        let mutual_tls = self.tls.as_ref().is_some_and(|tls| tls.client_ca.is_some());
        values::ensure(
            local || mutual_tls || has_token || self.network_guarded,
            "server.listen",
            format_args!(
                "anyone who reaches {} could reset accounts: set PORTCULLIS_GRPC_TOKEN, or server.tls with a \
                 client_ca, or server.network_guarded = true if a mesh or network policy admits only Envoy",
                self.listen
            ),
        )
    }
}
