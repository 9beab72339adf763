//! Replicas that share a store and a clock, and take calls in turn.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use portcullis::{
    attempt::{Account, Headers, Request},
    clock::Clock,
    config::Config,
    gate::{Check, Decision, Ending, Gatekeeper, Header, Source, Status, Subject},
    keyring::Keyring,
    outcome::{Reply, Seen},
    store::Reach,
};

use crate::support::{Redis, SECRET};

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone, Copy)]
pub enum Backend {
    Memory,
    Redis,
}

pub struct World {
    pub replicas: Vec<Arc<Gatekeeper>>,
    pub clock: Clock,
    pub redis: Option<Redis>,
    turn: AtomicUsize,
}

/// A request, by default from an address that nothing else uses.
#[derive(Clone)]
pub struct Try {
    pub path: String,
    pub host: &'static str,
    pub peer: Option<IpAddr>,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Denied {
    pub status: u16,
    pub retry_after: Option<u64>,
}

pub fn wait(seconds: u64) -> Denied {
    Denied {
        status: 429,
        retry_after: Some(seconds),
    }
}

pub fn peer(n: u32) -> IpAddr {
    Ipv4Addr::from_bits(0xC612_0000 + n).into()
}

pub fn account(name: &str) -> Account {
    Account::new(name, "").unwrap()
}

pub fn login(name: &str) -> Try {
    Try {
        path: "/login".into(),
        host: "app.example",
        peer: None,
        headers: vec![("content-type", "application/json".into())],
        body: serde_json::json!({ "email": name, "password": "guess" }).to_string(),
    }
}

impl Try {
    pub fn from(self, address: u32) -> Self {
        Self {
            peer: Some(peer(address)),
            ..self
        }
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

pub fn header<'a>(headers: &'a [Header], name: &str) -> Option<&'a str> {
    headers
        .iter()
        .find(|(key, _)| *key == name)
        .map(|(_, value)| &**value)
}

pub fn reply(status: u16) -> Reply<'static> {
    Reply {
        status,
        headers: Headers::default(),
        body: None,
        declared: None,
        seen: Seen::Guard,
    }
}

impl World {
    /// `keys` go into a `[[login]]` table that holds nothing back, and may open further tables.
    pub async fn new(backend: Backend, keys: &str) -> Self {
        Self::with_store(backend, "", keys).await
    }

    pub async fn with_store(backend: Backend, store_keys: &str, keys: &str) -> Self {
        let redis = match backend {
            Backend::Memory => None,
            Backend::Redis => Some(Redis::start().await),
        };
        Self::open(redis, Clock::manual(), store_keys, keys).await
    }

    pub async fn open(redis: Option<Redis>, clock: Clock, store_keys: &str, keys: &str) -> Self {
        let url = redis.as_ref().map_or("memory".into(), Redis::url);
        let text = format!(
            "[store]\nurl = '{url}'\ntimeout = '4s'\n{store_keys}\n[[login]]\npad = '0s'\n{keys}"
        );
        let mut replicas = Vec::new();
        for _ in 0..if redis.is_some() { 2 } else { 1 } {
            let (config, keyring) = (
                Config::parse(&text).unwrap(),
                Keyring::new(SECRET.as_bytes(), None),
            );
            replicas.push(
                Gatekeeper::start(config, keyring, clock.clone())
                    .await
                    .unwrap()
                    .0,
            );
        }
        Self {
            replicas,
            clock,
            redis,
            turn: AtomicUsize::new(0),
        }
    }

    pub fn replica(&self) -> &Arc<Gatekeeper> {
        // An uneven pattern, so that Checks and reports meet in every combination.
        let turn = self.turn.fetch_add(1, Ordering::Relaxed);
        &self.replicas[turn.count_ones() as usize % self.replicas.len()]
    }

    pub fn pass(&self, time: Duration) {
        self.clock.advance(time);
    }

    /// Lets every replica hear of changes, as it would within a heartbeat.
    pub async fn spread(&self) {
        for replica in &self.replicas {
            replica.settled().await;
        }
        for replica in &self.replicas {
            replica.catch_up().await;
        }
    }

    pub async fn decide(&self, attempt: &Try) -> Decision {
        let headers = attempt
            .headers
            .iter()
            .map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        let request = Request {
            method: b"POST",
            path: attempt.path.as_bytes(),
            host: attempt.host.as_bytes(),
            https: true,
            headers: Headers(headers.collect()),
            body: attempt.body.as_bytes(),
        };
        let unused = peer(1000 + self.turn.load(Ordering::Relaxed) as u32);
        let check = Check {
            request,
            peer: attempt.peer.or(Some(unused)),
            metadata: &|_| None,
        };
        self.replica().check(&check).await
    }

    /// The ticket, or the denial.
    pub async fn check(&self, attempt: &Try) -> Result<String, Denied> {
        match self.decide(attempt).await {
            Decision::Allow(admission) => Ok(admission.ticket.unwrap()),
            Decision::Respond(response) => Err(Denied {
                status: response.status,
                retry_after: header(&response.headers, "retry-after")
                    .map(|text| text.parse().unwrap()),
            }),
        }
    }

    pub async fn denial(&self, attempt: &Try) -> Denied {
        self.check(attempt)
            .await
            .expect_err("the attempt was admitted")
    }

    pub async fn end(&self, ticket: &str, ending: Ending<'_>) {
        let replica = self.replica();
        if let Some(ticket) = replica.open(ticket.as_bytes()) {
            replica.report(ticket, &ending).await;
        }
        self.spread().await;
    }

    pub async fn report(&self, ticket: &str, status: u16) {
        self.end(ticket, Ending::Replied(reply(status))).await;
    }

    /// Makes the attempt `count` times; each must be admitted, and ends with `status`.
    pub async fn run(&self, attempt: &Try, status: u16, count: usize) {
        for done in 0..count {
            let ticket = self.check(attempt).await;
            self.report(
                &ticket.unwrap_or_else(|denied| panic!("after {done}: {denied:?}")),
                status,
            )
            .await;
        }
    }

    /// Logs in through the guard, and returns the cookie that a browser would send back.
    pub async fn earn_cookie(&self, attempt: &Try) -> String {
        let (ticket, replica) = (self.check(attempt).await.unwrap(), self.replica());
        let ticket = replica.open(ticket.as_bytes()).unwrap();
        let shaping = replica.guard(ticket, reply(200), Source::Application).await;
        self.spread().await;
        let cookie = header(&shaping.added_headers, "set-cookie").unwrap();
        cookie.split(';').next().unwrap().into()
    }

    pub async fn status(&self, name: &str) -> Status {
        self.replica()
            .status("login", &Subject::Account(account(name)))
            .await
            .unwrap()
    }

    pub async fn address_status(&self, gate: &str, address: u32) -> Status {
        self.replica()
            .status(gate, &Subject::Address(peer(address)))
            .await
            .unwrap()
    }

    pub async fn unlock(&self, name: &str) {
        self.replica()
            .unlock("login", &Subject::Account(account(name)), Reach::Every)
            .await
            .unwrap();
        self.spread().await;
    }

    pub fn store_calls(&self) -> u64 {
        self.replicas
            .iter()
            .map(|replica| replica.metrics().store.calls.get())
            .sum()
    }
}
