//! Sends probes to one gate, and clears what they leave behind.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr, UdpSocket};

use anyhow::Context;
use futures_util::future::try_join_all;
use http::{HeaderName, HeaderValue, Method};
use url::Url;

use super::Options;
use super::form_page::FormPage;
use super::login_request::{self, Guess};
use crate::admin::client::{Client, http_client};
use crate::admin::wire::{BulkUnlock, Gate, Probe, Subject, Unlocked};
use crate::attempt::Format;
use crate::gate::{GUARD_HEADER, PROBE_HEADER};

pub struct Prober<'a> {
    pub admin: &'a Client,
    pub options: &'a Options,
    pub gate: &'a Gate,
    http: reqwest::Client,
    page: FormPage,
    /// Each probe has a name of its own, so that none fills a budget or sets off an alert.
    names: Vec<String>,
}

#[derive(Default)]
pub struct Variation {
    pub path: Option<String>,
    pub header: Option<(&'static str, String)>,
}

pub struct Answer {
    pub name: String,
    pub status: u16,
    /// `None` if no gate saw the request.
    pub seen: Option<Seen>,
    pub guarded: bool,
    pub sent_from: Option<IpAddr>,
}

pub struct Seen {
    pub gate: String,
    pub address: IpAddr,
    pub peer: IpAddr,
    pub ignored_forwarded: bool,
    pub admitted: bool,
}

impl<'a> Prober<'a> {
    pub fn new(admin: &'a Client, options: &'a Options, gate: &'a Gate) -> anyhow::Result<Self> {
        let http = http_client(&options.url)
            .user_agent("portcullis-doctor")
            .local_address(options.source)
            .build()?;
        Ok(Self {
            admin,
            options,
            gate,
            http,
            page: FormPage::default(),
            names: Vec::new(),
        })
    }

    pub fn method(&self) -> Method {
        let listed = self.gate.login.iter().flat_map(|login| &login.methods);
        match listed.min_by_key(|method| *method != "POST") {
            Some(method) if method != "*" => method.parse().unwrap_or(Method::POST),
            _ => Method::GET,
        }
    }

    pub fn path(&self) -> String {
        match self.options.url.path() {
            "/" if self.gate.login.is_none() => format!("{}portcullis-doctor", self.gate.path),
            "/" => self
                .gate
                .path
                .replace("**", "")
                .replace('*', self.options.scope.as_deref().unwrap_or("doctor")),
            given => given.to_owned(),
        }
    }

    pub fn scope(&self) -> Option<&str> {
        let source = self.gate.login.as_ref()?.scope.as_ref()?;
        if source.host {
            Some(self.options.host())
        } else {
            self.options.scope.as_deref()
        }
    }

    pub fn subject(&self, name: &str) -> Subject {
        Subject {
            gate: Some(self.gate.name.clone()),
            account: Some(name.to_owned()),
            scope: self.scope().map(str::to_owned),
            address: None,
        }
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.options.url.clone();
        url.set_path(path);
        url
    }

    fn unreachable(&self) -> String {
        format!(
            "no answer from {}",
            self.options.url.origin().ascii_serialization()
        )
    }

    /// A form is refused unchecked without the CSRF token from its page.
    pub async fn open_form(&mut self) -> anyhow::Result<()> {
        if self
            .gate
            .login
            .as_ref()
            .is_some_and(|login| login.format != Format::Json)
        {
            let reply = self
                .http
                .get(self.url(&self.path()))
                .headers(self.options.headers.clone())
                .send()
                .await;
            self.page = FormPage::read(reply.with_context(|| self.unreachable())?).await?;
        }
        Ok(())
    }

    pub async fn send(&mut self, variation: &Variation) -> anyhow::Result<Answer> {
        let (probe, name) = (self.mint().await?, self.new_name());
        self.exchange(variation, name, &probe).await
    }

    /// All at once, since the gate holds each failure.
    pub async fn send_all(&mut self, variations: &[Variation]) -> anyhow::Result<Vec<Answer>> {
        let probe = self.mint().await?;
        let names: Vec<_> = variations.iter().map(|_| self.new_name()).collect();
        try_join_all(
            variations
                .iter()
                .zip(names)
                .map(|(variation, name)| self.exchange(variation, name, &probe)),
        )
        .await
    }

    async fn mint(&self) -> anyhow::Result<String> {
        Ok(self
            .admin
            .post::<Probe>("probe", &serde_json::json!({}))
            .await?
            .probe)
    }

    fn new_name(&mut self) -> String {
        let name = format!("doctor-{:016x}@portcullis.invalid", rand::random::<u64>());
        self.names.push(name.clone());
        name
    }

    async fn exchange(
        &self,
        variation: &Variation,
        name: String,
        probe: &str,
    ) -> anyhow::Result<Answer> {
        let url = self.url(&variation.path.clone().unwrap_or_else(|| self.path()));
        let mut request = self
            .http
            .request(self.method(), url)
            .header(PROBE_HEADER, probe);
        if let Some(login) = &self.gate.login {
            let guess = Guess {
                name: &name,
                password: &format!("Wrong-{:016x}", rand::random::<u64>()),
                scope: self.scope().unwrap_or_default(),
                extra_fields: [&self.page.hidden_fields[..], &self.options.fields].concat(),
            };
            let origin = format!("{}://{}", self.options.url.scheme(), self.options.host());
            request = login_request::fill(request, login, guess).header("origin", origin);
        }
        if !self.page.cookies.is_empty() {
            request = request.header("cookie", self.page.cookies.join("; "));
        }
        let mut headers = self.options.headers.clone();
        if let Some((name, value)) = &variation.header {
            headers.insert(HeaderName::from_static(name), HeaderValue::try_from(value)?);
        }
        let reply = request.headers(headers).send().await;
        let reply = reply
            .map_err(reqwest::Error::without_url)
            .with_context(|| self.unreachable())?;
        Ok(Answer {
            name,
            status: reply.status().as_u16(),
            seen: reply.headers().get(PROBE_HEADER).and_then(Seen::parse),
            guarded: reply.headers().contains_key(GUARD_HEADER),
            sent_from: self
                .options
                .source
                .or_else(|| own_address_towards(reply.remote_addr()?)),
        })
    }

    pub async fn clean_up(self) -> anyhow::Result<()> {
        if self.gate.login.is_some() && !self.names.is_empty() {
            let order = BulkUnlock {
                keep_operator_locks: false,
                subjects: self.names.iter().map(|name| self.subject(name)).collect(),
            };
            let cleared = self.admin.post::<Unlocked>("bulk-unlock", &order).await;
            cleared.context(
                "the throw-away names were not cleared; they expire with the gate's window",
            )?;
        }
        Ok(())
    }
}

impl Seen {
    fn parse(header: &HeaderValue) -> Option<Self> {
        let pairs: HashMap<_, _> = header
            .to_str()
            .ok()?
            .split(';')
            .filter_map(|pair| pair.trim().split_once('='))
            .collect();
        Some(Self {
            gate: (*pairs.get("gate")?).to_owned(),
            address: pairs.get("address")?.parse().ok()?,
            peer: pairs.get("peer")?.parse().ok()?,
            ignored_forwarded: pairs.get("ignored_forwarded") == Some(&"true"),
            admitted: pairs.get("admitted") == Some(&"true"),
        })
    }
}

/// Connecting a UDP socket sends nothing. It only asks the routing table.
fn own_address_towards(remote: SocketAddr) -> Option<IpAddr> {
    let socket = UdpSocket::bind(if remote.is_ipv4() {
        "0.0.0.0:0"
    } else {
        "[::]:0"
    })
    .ok()?;
    socket.connect(remote).ok()?;
    Some(socket.local_addr().ok()?.ip())
}
