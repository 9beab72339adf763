//! Opens connections, and turns Redis's errors into faults.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, bail};
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, IntoConnectionInfo,
    RedisConnectionInfo, RedisError, RedisResult, TlsCertificates, aio::MultiplexedConnection,
    io::tcp::TcpSettings,
};

use crate::store::{
    Fault, StoreTls,
    url::{Account, Address},
};

#[derive(Clone)]
pub struct Connector {
    tls: Option<TlsCertificates>,
    /// For connecting, and for the checks that decide whether a connection is dead.
    pub patience: Duration,
}

impl Connector {
    pub fn new(tls: Option<&StoreTls>, patience: Duration) -> anyhow::Result<Self> {
        let connector = Self {
            tls: tls.map(read_certificates).transpose()?,
            patience,
        };
        let anywhere = Address {
            host: "localhost".into(),
            port: 1,
        };
        // Builds a client without connecting, so that a bad certificate stops the start.
        connector
            .client(&anywhere, &Account::default(), 0)
            .context("store.tls is not usable")?;
        Ok(connector)
    }

    pub async fn connect(
        &self,
        address: &Address,
        account: &Account,
        database: i64,
    ) -> Result<MultiplexedConnection, Fault> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(self.patience))
            .set_response_timeout(None);
        let client = self.client(address, account, database)?;
        Ok(client
            .get_multiplexed_async_connection_with_config(&config)
            .await?)
    }

    fn client(&self, address: &Address, account: &Account, database: i64) -> RedisResult<Client> {
        let mut settings = RedisConnectionInfo::default()
            .set_db(database)
            .set_skip_set_lib_name();
        if let Some(username) = &account.username {
            settings = settings.set_username(username);
        }
        if let Some(password) = &account.password {
            settings = settings.set_password(password);
        }
        let (host, port) = (address.host.clone(), address.port);
        let address = match self.tls {
            Some(_) => ConnectionAddr::TcpTls {
                host,
                port,
                insecure: false,
                tls_params: None,
            },
            None => ConnectionAddr::Tcp(host, port),
        };
        let info = address
            .into_connection_info()?
            .set_redis_settings(settings)
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        match &self.tls {
            Some(certificates) => Client::build_with_tls(info, certificates.clone()),
            None => Client::open(info),
        }
    }
}

fn read_certificates(tls: &StoreTls) -> anyhow::Result<TlsCertificates> {
    let read = |path: &PathBuf| {
        fs::read(path).with_context(|| format!("store.tls: cannot read {}", path.display()))
    };
    let client_tls = match (&tls.cert, &tls.key) {
        (Some(cert), Some(key)) => Some(ClientTlsConfig {
            client_cert: read(cert)?,
            client_key: read(key)?,
        }),
        (None, None) => None,
        _ => bail!("store.tls: give both cert and key, or neither"),
    };
    Ok(TlsCertificates {
        client_tls,
        root_cert: tls.ca.as_ref().map(read).transpose()?,
    })
}

impl From<RedisError> for Fault {
    fn from(error: RedisError) -> Self {
        let text = error.to_string().into();
        match error.code() {
            Some("OOM") => Self::Full,
            Some("READONLY" | "NOREPLICAS" | "MISCONF" | "MASTERDOWN") => Self::ReadOnly(text),
            Some("MOVED" | "ASK" | "TRYAGAIN") => Self::Moving,
            Some("LOADING" | "CLUSTERDOWN" | "BUSY") => Self::Unreachable(text),
            None if error.is_io_error() => Self::Interrupted(text),
            _ => Self::Failed(text),
        }
    }
}
