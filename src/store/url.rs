//! The store's address, as the operator writes it.

use std::{fmt, path::PathBuf, str::FromStr};

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

const FORMS: &str = "write memory, redis://HOST:PORT, rediss://HOST:PORT, \
    redis+sentinel://HOST:PORT,HOST:PORT/SERVICE or redis+cluster://HOST:PORT,HOST:PORT";

#[derive(Clone, PartialEq, Eq)]
pub enum StoreUrl {
    Memory,
    Redis(RedisUrl),
}

#[derive(Clone, PartialEq, Eq)]
pub struct RedisUrl {
    pub(super) topology: Topology,
    pub(super) seeds: Vec<Address>,
    pub(super) tls: bool,
    pub(super) account: Account,
    pub(super) database: i64,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Topology {
    Standalone,
    Sentinel { service: String, account: Account },
    Cluster,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Account {
    pub username: Option<String>,
    pub password: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub host: String,
    pub port: u16,
}

/// PEM files for a `rediss` store. Without `ca`, the system's roots are trusted.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(deny_unknown_fields)]
pub struct StoreTls {
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl StoreUrl {
    pub fn is_memory(&self) -> bool {
        matches!(self, Self::Memory)
    }
}

impl FromStr for StoreUrl {
    /// Never quotes the URL, which may hold a password.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "memory" => Ok(Self::Memory),
            _ => RedisUrl::parse(text).map(Self::Redis),
        }
    }
}

impl RedisUrl {
    fn parse(text: &str) -> Result<Self, String> {
        let malformed =
            || format!("not a store URL: {FORMS}, and percent-encode any user and password");
        let (scheme, rest) = text.split_once("://").ok_or_else(malformed)?;
        let (transport, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (userinfo, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        // A URL has one host, so the list is taken out and each part is parsed alone.
        let url = Url::parse(&format!("redis://{userinfo}@host{tail}")).map_err(|_| malformed())?;
        if !matches!(transport, "redis" | "rediss") || tail.contains(['@', '#']) {
            return Err(malformed());
        }

        let mut segments = url.path().split('/').filter(|part| !part.is_empty());
        let mut topology = match kind {
            "" => Topology::Standalone,
            "cluster" => Topology::Cluster,
            "sentinel" => Topology::Sentinel {
                service: segments.next().and_then(decoded).ok_or(
                    "a Sentinel URL needs the service's name: redis+sentinel://HOST:PORT/SERVICE",
                )?,
                account: Account::default(),
            },
            _ => return Err(malformed()),
        };
        let database = match (segments.next().map(str::parse::<u16>), segments.next()) {
            (None, _) => 0,
            (Some(Ok(number)), None) if number == 0 || kind != "cluster" => number.into(),
            _ => return Err("the URL's path may only be a database number, 0 on Cluster".into()),
        };
        for (key, value) in url.query_pairs() {
            let field = match (&mut topology, &*key) {
                (Topology::Sentinel { account, .. }, "sentinel_username") => &mut account.username,
                (Topology::Sentinel { account, .. }, "sentinel_password") => &mut account.password,
                _ => {
                    return Err("the URL's only options are Sentinel's sentinel_username \
                        and sentinel_password"
                        .into());
                }
            };
            *field = Some(value.into_owned());
        }

        let default_port = if kind == "sentinel" { 26379 } else { 6379 };
        let seeds = hosts
            .split(',')
            .map(|host| Address::parse(host, default_port));
        let seeds = seeds.collect::<Option<Vec<_>>>().ok_or_else(malformed)?;
        if topology == Topology::Standalone && seeds.len() > 1 {
            return Err("several hosts need redis+sentinel:// or redis+cluster://".into());
        }
        Ok(Self {
            topology,
            seeds,
            tls: transport == "rediss",
            account: Account {
                username: decoded(url.username()),
                password: url.password().and_then(decoded),
            },
            database,
        })
    }
}

fn decoded(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| percent_decode_str(text).decode_utf8_lossy().into_owned())
}

impl Address {
    fn parse(text: &str, default_port: u16) -> Option<Self> {
        let url = Url::parse(&format!("redis://{text}")).ok()?;
        Some(Self {
            host: url.host_str()?.trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(default_port),
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

/// Leaves the credentials out.
impl fmt::Display for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Redis(url) = self else {
            return f.write_str("memory");
        };
        let transport = if url.tls { "rediss" } else { "redis" };
        let seeds: Vec<_> = url.seeds.iter().map(Address::to_string).collect();
        let seeds = seeds.join(",");
        match &url.topology {
            Topology::Standalone => write!(f, "{transport}://{seeds}"),
            Topology::Cluster => write!(f, "{transport}+cluster://{seeds}"),
            Topology::Sentinel { service, .. } => {
                write!(f, "{transport}+sentinel://{seeds}/{service}")
            }
        }?;
        match url.database {
            0 => Ok(()),
            database => write!(f, "/{database}"),
        }
    }
}

impl fmt::Debug for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_every_form_without_its_credentials() {
        for (written, printed) in [
            ("memory", "memory"),
            ("redis://cache", "redis://cache:6379"),
            ("rediss://me:hunter2@[::1]:1/3", "rediss://[::1]:1/3"),
            (
                "redis+cluster://:hunter2@a:1,b",
                "redis+cluster://a:1,b:6379",
            ),
            (
                "rediss+sentinel://a,b:2/main/1?sentinel_password=hunter2",
                "rediss+sentinel://a:26379,b:2/main/1",
            ),
        ] {
            assert_eq!(written.parse::<StoreUrl>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn decodes_the_password() {
        let url = RedisUrl::parse("redis://me:a%2Fb@c@host").unwrap();
        assert_eq!(url.account.password.as_deref(), Some("a/b@c"));
    }

    #[test]
    fn refuses_without_quoting_the_password() {
        for written in [
            "hunter2",
            "http://:hunter2@a",
            "redis://",
            "redis://me:123/hunter2@a",
            "redis://:hunter2@a,b",
            "redis://:hunter2@a/x",
            "redis://a?password=hunter2",
            "redis+cluster://:hunter2@a/1",
            "redis+sentinel://:hunter2@a",
        ] {
            let error = written.parse::<StoreUrl>().unwrap_err();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
