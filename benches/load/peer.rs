//! Any Envoy rate-limit service, asked the nearest thing to a Check.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use envoy_types::pb::envoy::extensions::common::ratelimit::v3::RateLimitDescriptor;
use envoy_types::pb::envoy::extensions::common::ratelimit::v3::rate_limit_descriptor::Entry;
use envoy_types::pb::envoy::service::ratelimit::v3::RateLimitRequest;
use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_response::Code;
use http::Uri;
use prost::Message;

use crate::http2::{Connection, grpc_frame};
use crate::template::{ACCOUNT, ADDRESS, Attempt, Template};

#[derive(Message)]
struct Reply {
    #[prost(int32, tag = "1")]
    overall_code: i32,
}

pub struct Peer {
    connection: Connection,
    method: Uri,
    request: Template,
}

impl Peer {
    pub async fn connect(server: SocketAddr) -> Result<Self> {
        // The peer's counters outlive a scenario, so each connection gets keys of its own.
        let salt: u32 = rand::random();
        let entry = |key: &str, value| Entry {
            key: key.into(),
            value,
        };
        let request = RateLimitRequest {
            domain: "login".into(),
            descriptors: vec![RateLimitDescriptor {
                entries: vec![
                    entry("account", format!("{salt:08x}{ACCOUNT}@example.com")),
                    entry("address", format!("{ADDRESS}%{salt:08x}")),
                ],
                ..Default::default()
            }],
            hits_addend: 1,
        };
        Ok(Self {
            connection: Connection::open(server).await?,
            method: Uri::from_static(
                "http://peer/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit",
            ),
            request: Template::new(grpc_frame(&request.encode_to_vec())),
        })
    }

    pub async fn expect(&self, attempt: Attempt, expected: Code) -> Result<()> {
        let request = self.request.fill(attempt);
        let reply = self.connection.call(&self.method, request).await?;
        let code = Code::try_from(Reply::decode(reply)?.overall_code)?;
        ensure!(code == expected, "the peer said {code:?}, not {expected:?}");
        Ok(())
    }
}
