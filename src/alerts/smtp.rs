//! Where mail goes, and how that connection is protected.

use std::net::IpAddr;
use std::path::Path;

use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, Tokio1Executor};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::config::values::ensure;
use crate::config::{ConfigError, Secret, read_text};

const MAX_CA_FILE: u64 = 1 << 20;

pub type Transport = AsyncSmtpTransport<Tokio1Executor>;

#[derive(Debug, Clone, PartialEq)]
pub struct SmtpServer {
    host: String,
    port: u16,
    security: Security,
    user: String,
    password: Option<Secret>,
    /// PEM. It replaces the system's roots.
    ca: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Security {
    Plain,
    StartTls,
    Implicit,
}

impl SmtpServer {
    pub fn parse(text: &str, ca: Option<&Path>) -> Result<Self, ConfigError> {
        let server = Self::from_url(text).ok_or_else(|| {
            let mend = "write smtps://USER@HOST, or smtp://USER@HOST:PORT for STARTTLS, or \
                        smtp://HOST:PORT?tls=none; percent-encode a password";
            ConfigError::new("smtp", mend)
        })?;
        ensure(
            server.security != Security::Plain
                || server.user.is_empty()
                || is_loopback(&server.host),
            "smtp",
            "the password would cross the network in the clear: remove tls=none",
        )?;
        let ca = ca.map(|path| read_text(path, MAX_CA_FILE)).transpose();
        let ca = ca.map_err(|mend| ConfigError::new("smtp_ca", format_args!("the file {mend}")))?;
        let server = Self { ca, ..server };
        ensure(
            server
                .ca
                .as_ref()
                .is_none_or(|pem| pem.contains("BEGIN CERTIFICATE") && server.tls().is_ok()),
            "smtp_ca",
            "name a file of PEM certificates",
        )?;
        Ok(server)
    }

    fn from_url(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let bare = matches!(url.path(), "" | "/") && url.fragment().is_none();
        let host = url.host_str().filter(|_| bare)?.trim_matches(['[', ']']);
        // A mail holds a link that unlocks the account, so TLS is the default off this machine.
        let (security, port) = match (url.scheme(), url.query()) {
            ("smtps", None) => (Security::Implicit, 465),
            ("smtp", Some("tls=none")) => (Security::Plain, 25),
            ("smtp", None) if is_loopback(host) => (Security::Plain, 25),
            ("smtp", None | Some("tls=required")) => (Security::StartTls, 587),
            _ => return None,
        };
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some(Self {
            host: host.into(),
            port: url.port().unwrap_or(port),
            security,
            user: decode(url.username()),
            password: url.password().map(decode).map(Secret::new),
            ca: None,
        })
    }

    pub fn lacks_password(&self, password: Option<&Secret>) -> bool {
        !self.user.is_empty() && password.or(self.password.as_ref()).is_none()
    }

    /// `password` beats one in the URL.
    pub fn transport(&self, password: Option<&Secret>) -> anyhow::Result<Transport> {
        let mut builder = Transport::builder_dangerous(&self.host)
            .port(self.port)
            .tls(match self.security {
                Security::Plain => Tls::None,
                Security::StartTls => Tls::Required(self.tls()?),
                Security::Implicit => Tls::Wrapper(self.tls()?),
            });
        if let Some(password) = password
            .or(self.password.as_ref())
            .filter(|_| !self.user.is_empty())
        {
            builder = builder.credentials(Credentials::new(
                self.user.clone(),
                password.expose_text().into(),
            ));
        }
        Ok(builder.build())
    }

    fn tls(&self) -> Result<TlsParameters, lettre::transport::smtp::Error> {
        let mut builder = TlsParameters::builder(self.host.clone());
        if let Some(pem) = &self.ca {
            let root = Certificate::from_pem(pem.as_bytes())?;
            builder = builder
                .certificate_store(CertificateStore::None)
                .add_root_certificate(root);
        }
        builder.build()
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_or_an_explicit_choice_goes_without_tls() {
        for (url, security, port) in [
            ("smtp://127.0.0.1:1025", Security::Plain, 1025),
            ("smtp://[::1]", Security::Plain, 25),
            ("smtp://localhost?tls=required", Security::StartTls, 587),
            ("smtp://mail.example.com", Security::StartTls, 587),
            ("smtp://127.0.0.1.example.com:25", Security::StartTls, 25),
            ("smtp://mail.example.com?tls=none", Security::Plain, 25),
            (
                "smtps://me%40example.com@mail.example.com",
                Security::Implicit,
                465,
            ),
        ] {
            let server = SmtpServer::parse(url, None).unwrap();
            assert_eq!((server.security, server.port), (security, port), "{url}");
        }
    }
}
