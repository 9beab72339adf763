//! An HTTP/1.1 client that sends paths and headers as given, from any loopback address.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::{TcpSocket, TcpStream};

use super::process::PATIENCE;

/// The `n`th client address. Never 127.0.0.1, which Envoy treats specially.
pub fn address(n: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::new(127, 1, 0, 1).to_bits() + u32::try_from(n).unwrap())
}

/// One request on a connection of its own. It comes from `address(0)` unless told otherwise.
#[derive(Clone, Debug)]
pub struct Call {
    port: u16,
    source: Ipv4Addr,
    method: String,
    path: String,
    headers: HeaderMap,
    body: Bytes,
}

impl Call {
    pub fn new(port: u16, method: &str, path: &str) -> Self {
        Self {
            port,
            source: address(0),
            method: method.into(),
            path: path.into(),
            headers: HeaderMap::new(),
            body: Bytes::new(),
        }
    }

    pub fn from(mut self, source: Ipv4Addr) -> Self {
        self.source = source;
        self
    }

    /// Adds a header, beside any of the same name.
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let value = HeaderValue::from_bytes(value.as_ref()).unwrap();
        self.headers
            .append(HeaderName::try_from(name).unwrap(), value);
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", format!("Bearer {token}"))
    }

    pub fn body(mut self, content_type: &str, body: impl Into<Bytes>) -> Self {
        self.body = body.into();
        self.header("content-type", content_type)
    }

    pub fn json(self, body: &Value) -> Self {
        self.body("application/json", body.to_string())
    }

    pub fn credentials(self, email: &str, password: &str) -> Self {
        self.json(&json!({ "email": email, "password": password }))
    }

    pub fn form(self, fields: &[(&str, &str)]) -> Self {
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish();
        self.body("application/x-www-form-urlencoded", body)
    }

    pub async fn send(self) -> Reply {
        let line = format!("{} {}", self.method, self.path);
        self.try_send()
            .await
            .unwrap_or_else(|error| panic!("{line}: {error:#}"))
    }

    /// Dropping the future closes the connection, as a client that leaves does.
    pub async fn try_send(self) -> anyhow::Result<Reply> {
        tokio::time::timeout(PATIENCE, self.exchange()).await?
    }

    pub async fn connect(&self) -> std::io::Result<TcpStream> {
        let socket = TcpSocket::new_v4()?;
        socket.set_nodelay(true)?;
        socket.bind(SocketAddr::from((self.source, 0)))?;
        socket
            .connect(SocketAddr::from((Ipv4Addr::LOCALHOST, self.port)))
            .await
    }

    async fn exchange(mut self) -> anyhow::Result<Reply> {
        let stream = TokioIo::new(self.connect().await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        let host = HeaderValue::try_from(format!("127.0.0.1:{}", self.port))?;
        self.headers.entry("host").or_insert(host);
        let mut request = http::Request::builder()
            .method(self.method.as_str())
            .uri(self.path)
            .body(Full::new(self.body))?;
        *request.headers_mut() = self.headers;
        let started = Instant::now();
        let (head, body) = sender.send_request(request).await?.into_parts();
        let elapsed = started.elapsed();
        let body = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned();
        Ok(Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
            elapsed,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
    /// Until the headers arrived.
    pub elapsed: Duration,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn header_values(&self, name: &str) -> Vec<&str> {
        let values = self.headers.get_all(name).iter();
        values.map(|value| value.to_str().unwrap()).collect()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn retry_after(&self) -> u64 {
        self.header("retry-after")
            .expect("Retry-After")
            .parse()
            .unwrap()
    }

    /// The last cookie of that name that the reply sets. `.stripped()` is what a browser returns.
    pub fn cookie(&self, name: &str) -> Option<cookie::Cookie<'static>> {
        self.header_values("set-cookie")
            .into_iter()
            .map(|line| cookie::Cookie::parse(line.to_owned()).unwrap())
            .rfind(|cookie| cookie.name() == name)
    }
}

/// Sends all the calls at once. The replies are in the calls' order.
pub async fn parallel(calls: impl IntoIterator<Item = Call>) -> Vec<Reply> {
    futures_util::future::join_all(calls.into_iter().map(Call::send)).await
}

/// How many replies had each status, lowest status first.
pub fn tally(replies: &[Reply]) -> Vec<(u16, usize)> {
    let mut counts = BTreeMap::new();
    for reply in replies {
        *counts.entry(reply.status).or_default() += 1;
    }
    counts.into_iter().collect()
}
