//! What a gate is asked, and what it answers.

use std::{borrow::Cow, net::IpAddr};

use super::Delay;
use crate::attempt::Request;

pub const CAPTCHA_HEADER: &str = "x-captcha-required";
pub const OUTCOME_HEADER: &str = "x-portcullis-outcome";
pub const PROBE_HEADER: &str = "x-portcullis-probe";

pub type Header = (&'static str, Cow<'static, str>);

/// Looks up a string in earlier Envoy filters' metadata, by namespace and keys.
pub type Metadata<'a> = &'a (dyn Fn(&[String]) -> Option<Vec<u8>> + Sync);

pub struct Check<'a> {
    pub request: Request<'a>,
    /// The TCP peer. None if Envoy listens on a Unix socket.
    pub peer: Option<IpAddr>,
    pub metadata: Metadata<'a>,
}

#[derive(Debug)]
pub enum Decision {
    Allow(Admission),
    /// Answered here; the application sees nothing.
    Respond(Response),
}

#[derive(Debug, Default)]
pub struct Admission {
    /// None if there is nothing to settle.
    pub ticket: Option<String>,
    pub captcha: bool,
    /// A rule reads the reply's body, which must then not be compressed.
    pub plain_reply: bool,
    pub reply_headers: Vec<Header>,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<Header>,
    pub body: Cow<'static, str>,
    pub delay: Option<Delay>,
}

impl Decision {
    pub(super) fn pass() -> Self {
        Self::Allow(Admission::default())
    }

    pub(super) fn reply_headers(&mut self) -> &mut Vec<Header> {
        match self {
            Self::Allow(admission) => &mut admission.reply_headers,
            Self::Respond(response) => &mut response.headers,
        }
    }
}

impl Admission {
    /// The client's headers that must not reach the application or Envoy's router.
    pub fn headers_to_remove(&self) -> impl Iterator<Item = &'static str> {
        // A retry would be a second guess under one reservation.
        const RETRIES: [&str; 3] = [
            "x-envoy-retry-on",
            "x-envoy-retry-grpc-on",
            "x-envoy-hedge-on-per-try-timeout",
        ];
        // Envoy removes after it sets, so our own signal must not be on the list.
        let captcha = (!self.captcha).then_some(CAPTCHA_HEADER);
        let retries = self.ticket.iter().flat_map(|_| RETRIES);
        let compression = self.plain_reply.then_some("accept-encoding");
        [OUTCOME_HEADER]
            .into_iter()
            .chain(captcha)
            .chain(retries)
            .chain(compression)
    }
}
