//! Envoy, sidecars, Redis and the application, wired together.

use super::app::App;
use super::client::{Call, Reply};
use super::envoy::{Envoy, EnvoyConfig};
use super::process::{eventually, free_port};
use super::redis::Redis;
use super::sidecar::Sidecar;

pub struct Stack {
    pub envoy: Envoy,
    pub sidecars: Vec<Sidecar>,
    /// Idle if the builder was given another store.
    pub redis: Redis,
    /// Idle if the builder was given another upstream.
    pub app: App,
}

impl Stack {
    /// Two replicas with the default login gate, one Redis, and `envoy/envoy.yaml`.
    pub fn builder() -> StackBuilder {
        StackBuilder {
            config: "[[login]]".into(),
            envoy: EnvoyConfig::shipped("envoy.yaml"),
            replicas: 2,
            env: Vec::new(),
            redis: None,
            store: None,
            upstream: None,
        }
    }

    pub async fn start(config: &str) -> Self {
        Self::builder().config(config).start().await
    }

    pub fn call(&self, method: &str, path: &str) -> Call {
        Call::new(self.envoy.port, method, path)
    }

    pub fn get(&self, path: &str) -> Call {
        self.call("GET", path)
    }

    pub fn post(&self, path: &str) -> Call {
        self.call("POST", path)
    }

    /// A JSON login at `/login`.
    pub fn login(&self, email: &str, password: &str) -> Call {
        self.post("/login").credentials(email, password)
    }

    /// Sends the call and waits until its report has been settled.
    pub async fn settle(&self, call: Call) -> Reply {
        let reply = call.send().await;
        self.settled().await;
        reply
    }

    /// Fails `count` logins, each of which must reach the application.
    pub async fn fail(&self, email: &str, count: usize) {
        for _ in 0..count {
            assert_eq!(self.settle(self.login(email, "wrong")).await.status, 401);
        }
    }

    /// Waits until no slot in the stack's Redis awaits a report.
    pub async fn settled(&self) {
        eventually("every attempt is settled", async || {
            let mut slots = Vec::new();
            for kind in ["account", "device", "ip"] {
                slots.extend(self.slots(kind).await.chars());
            }
            !slots.contains(&'P')
        })
        .await;
    }

    /// The slots of every `account`, `device` or `ip`, sorted, one letter each: Failed, Pending
    /// or Unknown.
    pub async fn slots(&self, kind: &str) -> String {
        let mut states = Vec::new();
        for key in self.redis.keys(&format!("*:{kind}:*")).await {
            let members: Vec<Vec<u8>> = self.redis.query(&["ZRANGE", &key, "0", "-1"]).await;
            states.extend(members.iter().map(|member| char::from(member[0])));
        }
        states.sort_unstable();
        states.into_iter().collect()
    }

    /// [`Sidecar::metric`], summed over the replicas, which must all be running.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let mut sum = 0.0;
        for sidecar in &self.sidecars {
            sum += sidecar.metric(name, labels).await;
        }
        sum
    }

    /// Store operations made for requests and reports, not for the replicas' own upkeep.
    pub async fn store_calls(&self) -> f64 {
        self.metric("portcullis_store_calls_total", &[]).await
    }

    /// Every replica's log.
    pub fn log(&self) -> String {
        self.sidecars.iter().map(Sidecar::log).collect()
    }
}

pub struct StackBuilder {
    config: String,
    envoy: EnvoyConfig,
    replicas: usize,
    env: Vec<(String, String)>,
    redis: Option<Redis>,
    store: Option<String>,
    upstream: Option<u16>,
}

impl StackBuilder {
    /// The sidecars' TOML. `$ENVOY_PORT` and `$APP_PORT` in it become those ports.
    pub fn config(mut self, toml: &str) -> Self {
        self.config = toml.into();
        self
    }

    pub fn replicas(mut self, replicas: usize) -> Self {
        self.replicas = replicas;
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Replaces the Envoy config, earlier edits included.
    pub fn envoy(mut self, config: EnvoyConfig) -> Self {
        self.envoy = config;
        self
    }

    pub fn log_only(self) -> Self {
        self.envoy(EnvoyConfig::shipped("log-only.yaml"))
    }

    pub fn edit_envoy(mut self, from: &str, to: &str) -> Self {
        self.envoy = self.envoy.edit(from, to);
        self
    }

    /// Sends the paths that match `regex` down the login route, in place of `/login`.
    pub fn login_paths(self, regex: &str) -> Self {
        self.edit_envoy(r"(?i).*(/|%..)login\b.*", regex)
    }

    /// A Redis that the test started, say with its own arguments.
    pub fn redis(mut self, redis: Redis) -> Self {
        self.redis = Some(redis);
        self
    }

    /// A store URL in place of the stack's Redis.
    pub fn store(mut self, url: &str) -> Self {
        self.store = Some(url.into());
        self
    }

    /// A port of 127.0.0.1 in place of the stack's application.
    pub fn upstream(mut self, port: u16) -> Self {
        self.upstream = Some(port);
        self
    }

    pub async fn start(self) -> Stack {
        let app = App::start().await;
        let redis = match self.redis {
            Some(redis) => redis,
            None => Redis::start().await,
        };
        let (port, app_port) = (free_port(), self.upstream.unwrap_or(app.port));
        let config = self
            .config
            .replace("$ENVOY_PORT", &port.to_string())
            .replace("$APP_PORT", &app_port.to_string());
        let store = self.store.unwrap_or_else(|| redis.url());
        let env: Vec<_> = self
            .env
            .iter()
            .map(|(name, value)| (&**name, &**value))
            .collect();
        let mut sidecars = Vec::new();
        for _ in 0..self.replicas {
            sidecars.push(Sidecar::start(&config, &store, &env).await);
        }
        let listens: Vec<_> = sidecars.iter().map(|sidecar| &*sidecar.listen).collect();
        let envoy = Envoy::start(self.envoy, port, app_port, &listens).await;
        Stack {
            envoy,
            sidecars,
            redis,
            app,
        }
    }
}
