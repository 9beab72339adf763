//! A real Envoy in front of an application that does nothing but wait and answer.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::serve::ListenerExt;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::http2::Connection;
use crate::support::{Envoy, EnvoyConfig, Sidecar, free_port};
use crate::template::{self, Attempt, Template};
use crate::traffic::Shape;

/// Lets the generator give each attempt's address in X-Forwarded-For.
pub const TRUST_GENERATOR: &str = "[client]\ntrusted_proxies = ['127.0.0.0/8']\n";
/// Envoy spreads connections, not requests, over its threads, and limits the streams of each.
const CONNECTIONS: usize = 16;

/// What the application is to do with a request. It rides in a header that the gate ignores.
#[derive(Clone, Copy)]
pub enum Script {
    Accept,
    RejectAfter { millis: u64 },
}

pub struct Site {
    pub port: u16,
    _envoy: Envoy,
    _application: DropGuard,
}

impl Site {
    pub async fn start(envoy_config: &str, sidecar: &Sidecar) -> Result<Self> {
        let (port, application_port) = (free_port(), free_port());
        let stop = CancellationToken::new();
        let serving = serve(application_port, stop.clone());
        // On a thread of its own, so that a busy generator does not delay it.
        std::thread::spawn(|| crate::runtime()?.block_on(serving));
        let config = EnvoyConfig::shipped(envoy_config);
        let envoy = Envoy::start(config, port, application_port, &[&sidecar.listen]).await;
        envoy.wait_for_sidecars(1).await;
        Ok(Self {
            port,
            _envoy: envoy,
            _application: stop.drop_guard(),
        })
    }
}

async fn serve(port: u16, stop: CancellationToken) -> Result<()> {
    let answer = async |headers: HeaderMap, _: Bytes| {
        let delay = headers.get("x-reject-after");
        match delay.and_then(|millis| millis.to_str().ok()?.parse().ok()) {
            None => (StatusCode::OK, r#"{"ok":true}"#),
            Some(millis) => {
                tokio::time::sleep(Duration::from_millis(millis)).await;
                (StatusCode::UNAUTHORIZED, r#"{"error":"wrong"}"#)
            }
        }
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let serving = axum::serve(listener, axum::Router::new().fallback(answer));
    stop.run_until_cancelled(serving.into_future())
        .await
        .transpose()?;
    Ok(())
}

/// Sends JSON logins to one path through Envoy, over HTTP/2.
pub struct Visitors {
    connections: Vec<Connection>,
    heads: Vec<Request<()>>,
    bodies: Vec<Template>,
}

impl Visitors {
    pub async fn connect(port: u16, path: &str) -> Result<Self> {
        let (mut connections, mut heads, mut bodies) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..CONNECTIONS {
            connections
                .push(Connection::open(SocketAddr::from((Ipv4Addr::LOCALHOST, port))).await?);
        }
        for request in Shape::Json.requests() {
            let mut head = Request::post(format!("http://{}{path}", crate::traffic::HOST));
            for (name, value) in request.headers {
                head = head.header(name, value);
            }
            heads.push(head.body(())?);
            bodies.push(Template::new(request.body.into()));
        }
        Ok(Self {
            connections,
            heads,
            bodies,
        })
    }

    pub async fn expect(
        &self,
        attempt: Attempt,
        script: Script,
        expected: StatusCode,
    ) -> Result<()> {
        let mut head = attempt.client(&self.heads).clone();
        let address = HeaderValue::from_bytes(&template::address(attempt.address))?;
        head.headers_mut().insert("x-forwarded-for", address);
        if let Script::RejectAfter { millis } = script {
            head.headers_mut().insert("x-reject-after", millis.into());
        }
        let body = attempt.client(&self.bodies).fill(attempt);
        let connection = &self.connections[rand::random_range(..CONNECTIONS)];
        let (status, _) = connection.exchange(head, body).await?;
        ensure!(
            status == expected,
            "Envoy answered {status}, not {expected}"
        );
        Ok(())
    }
}
