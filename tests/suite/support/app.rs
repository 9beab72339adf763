//! An application inside the test process. It records what reaches it, and a test can script it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use http::HeaderMap;
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::process::{eventually, free_port};

/// Every account's password, unless the application is scripted.
pub const PASSWORD: &str = "correct-horse-battery";

/// The `n`th valid key of consumer `consumer`, a single digit or letter.
pub fn api_key(consumer: char, n: usize) -> String {
    format!("sk_good{consumer}{n:027}")
}

#[derive(Clone, Debug)]
pub struct Received {
    pub method: String,
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Received {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).and_then(|value| value.to_str().ok())
    }

    /// A top-level field of a JSON or form body.
    pub fn field(&self, name: &str) -> Option<String> {
        match serde_json::from_str::<Value>(&self.body) {
            Ok(json) => json[name].as_str().map(str::to_owned),
            Err(_) => form_urlencoded::parse(self.body.as_bytes())
                .find(|(key, _)| key == name)
                .map(|(_, value)| value.into_owned()),
        }
    }

    pub fn has_right_password(&self) -> bool {
        self.field("password").as_deref() == Some(PASSWORD)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
    delay: Duration,
}

impl Answer {
    pub fn status(status: u16) -> Self {
        Self {
            status,
            ..Self::default()
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn body(mut self, content_type: &str, body: impl Into<String>) -> Self {
        self.body = body.into();
        self.header("content-type", content_type)
    }

    pub fn after(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// The unscripted answer: 200 for [`PASSWORD`], an [`api_key`] or a GET outside the API.
    pub fn usual(request: &Received) -> Self {
        let key = request.header("authorization");
        if let Some(key) = key.and_then(|key| key.strip_prefix("Bearer sk_good")) {
            Self::status(200).header("x-consumer-id", &key[..1])
        } else if request.has_right_password() {
            Self::status(200)
                .header("set-cookie", "session=live; Path=/")
                .body("application/json", r#"{"ok":true}"#)
        } else if request.method == "GET" && !request.path.starts_with("/v1/") {
            Self::status(200).body("text/plain", "a page")
        } else {
            Self::status(401).body("application/json", r#"{"error":"wrong"}"#)
        }
    }
}

type Script = Arc<dyn Fn(&Received) -> Answer + Send + Sync>;

struct Shared {
    script: Mutex<Script>,
    received: Mutex<Vec<Received>>,
    paused: watch::Sender<bool>,
}

/// Runs on the test's runtime, so a test must not block while it expects answers.
pub struct App {
    pub port: u16,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

impl App {
    pub async fn start() -> Self {
        let port = free_port();
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        let shared = Arc::new(Shared {
            script: Mutex::new(Arc::new(Answer::usual)),
            received: Mutex::default(),
            paused: watch::Sender::new(false),
        });
        let router = axum::Router::new()
            .fallback(serve)
            .with_state(shared.clone());
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self {
            port,
            shared,
            server,
        }
    }

    pub fn script(&self, script: impl Fn(&Received) -> Answer + Send + Sync + 'static) {
        *self.shared.script.lock().unwrap() = Arc::new(script);
    }

    /// Requests are still recorded, but their answers wait for [`App::resume`].
    pub fn pause(&self) {
        self.shared.paused.send_replace(true);
    }

    pub fn resume(&self) {
        self.shared.paused.send_replace(false);
    }

    pub fn received(&self) -> Vec<Received> {
        self.shared.received.lock().unwrap().clone()
    }

    pub fn last(&self) -> Received {
        self.shared.received.lock().unwrap().last().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.shared.received.lock().unwrap().len()
    }

    pub async fn wait_for(&self, count: usize) {
        let what = format!("{count} requests reach the application");
        eventually(&what, async || self.count() >= count).await;
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = body.collect().await.unwrap_or_default().to_bytes();
    let received = Received {
        method: head.method.to_string(),
        path: head.uri.to_string(),
        headers: head.headers,
        body: String::from_utf8_lossy(&body).into_owned(),
    };
    let script = shared.script.lock().unwrap().clone();
    let answer = script(&received);
    shared.received.lock().unwrap().push(received);
    shared
        .paused
        .subscribe()
        .wait_for(|paused| !paused)
        .await
        .unwrap();
    if !answer.delay.is_zero() {
        tokio::time::sleep(answer.delay).await;
    }
    let mut response = Response::builder().status(answer.status);
    for (name, value) in answer.headers {
        response = response.header(name, value);
    }
    response.body(Body::from(answer.body)).unwrap()
}
