//! Envoy's messages to the sidecar, as the shipped configuration makes them.

use bytes::Bytes;
use envoy_types::pb::envoy::config::core::v3::{
    Address, HeaderMap, HeaderValue, Metadata, SocketAddress, address, socket_address,
};
use envoy_types::pb::envoy::data::accesslog::v3::{
    AccessLogCommon, HttpAccessLogEntry, HttpRequestProperties, HttpResponseProperties,
};
use envoy_types::pb::envoy::service::auth::v3::attribute_context::{self, Peer};
use envoy_types::pb::envoy::service::auth::v3::{AttributeContext, CheckRequest};
use envoy_types::pb::envoy::service::ext_proc::v3::processing_request::Request;
use envoy_types::pb::envoy::service::ext_proc::v3::{HttpHeaders, ProcessingRequest};
use envoy_types::pb::google::protobuf::value::Kind;
use envoy_types::pb::google::protobuf::{Duration, Struct, Timestamp, UInt32Value, Value};
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};

use crate::http2::grpc_frame;
use crate::template::{ADDRESS, SERIAL, Template};
use crate::traffic::{HOST, HttpRequest};

const STARTED: Timestamp = Timestamp {
    seconds: 1_790_000_000,
    nanos: 123_456_000,
};

fn socket(ip: &str, port: u32) -> Option<Address> {
    let socket = SocketAddress {
        address: ip.into(),
        port_specifier: Some(socket_address::PortSpecifier::PortValue(port)),
        ..Default::default()
    };
    Some(Address {
        address: Some(address::Address::SocketAddress(socket)),
    })
}

fn request_id() -> String {
    format!("5d1c7e0a-93b4-4f6e-8a21-{SERIAL}")
}

pub fn check(request: HttpRequest) -> Template {
    let added = [
        (":authority", HOST),
        (":method", request.method),
        (":path", request.path),
        (":scheme", "https"),
        ("x-forwarded-for", ADDRESS),
        ("x-forwarded-proto", "https"),
        ("x-envoy-external-address", ADDRESS),
        ("x-envoy-auth-partial-body", "false"),
        ("x-request-id", &request_id()),
    ]
    .map(|(name, value)| (name, value.to_owned()));
    let headers = request.headers.into_iter().chain(added);
    let http = attribute_context::HttpRequest {
        id: format!("1480931{SERIAL}"),
        method: request.method.into(),
        headers: headers.map(|(name, value)| (name.into(), value)).collect(),
        path: request.path.into(),
        host: HOST.into(),
        scheme: "https".into(),
        size: request.body.len() as i64,
        protocol: "HTTP/2".into(),
        raw_body: request.body.into(),
        ..Default::default()
    };
    let peer = |address| {
        Some(Peer {
            address,
            ..Default::default()
        })
    };
    let attributes = Some(AttributeContext {
        source: peer(socket(ADDRESS, 51_234)),
        destination: peer(socket("127.0.0.1", 443)),
        request: Some(attribute_context::Request {
            time: Some(STARTED),
            http: Some(http),
        }),
        metadata_context: Some(Metadata::default()),
        route_metadata_context: Some(Metadata::default()),
        ..Default::default()
    });
    Template::new(grpc_frame(&CheckRequest { attributes }.encode_to_vec()))
}

/// The application's reply, encoded ahead but for the ticket.
pub struct Report {
    log_common: Vec<u8>,
    log_rest: Vec<u8>,
    guard: Vec<u8>,
}

impl Report {
    pub fn new(status: u32, headers: &[(&str, &str)]) -> Self {
        let after = |micros: i32| {
            Some(Duration {
                seconds: 0,
                nanos: micros * 1000,
            })
        };
        let common = AccessLogCommon {
            downstream_remote_address: socket("240.100.100.100", 51_234),
            downstream_direct_remote_address: socket("240.100.100.100", 51_234),
            downstream_local_address: socket("127.0.0.1", 443),
            upstream_remote_address: socket("127.0.0.1", 8080),
            upstream_local_address: socket("127.0.0.1", 40_112),
            upstream_cluster: "application".into(),
            start_time: Some(STARTED),
            time_to_last_rx_byte: after(60),
            time_to_first_upstream_tx_byte: after(500),
            time_to_last_upstream_tx_byte: after(520),
            time_to_first_upstream_rx_byte: after(5400),
            time_to_last_upstream_rx_byte: after(5450),
            time_to_first_downstream_tx_byte: after(5700),
            time_to_last_downstream_tx_byte: after(5750),
            duration: after(5800),
            route_name: "login".into(),
            stream_id: request_id(),
            upstream_request_attempt_count: 1,
            ..Default::default()
        };
        let rest = HttpAccessLogEntry {
            request: Some(HttpRequestProperties {
                scheme: "https".into(),
                authority: HOST.into(),
                path: "/login".into(),
                user_agent: "python-requests/2.32.5".into(),
                request_id: request_id(),
                request_headers_bytes: 420,
                request_body_bytes: 80,
                ..Default::default()
            }),
            response: Some(HttpResponseProperties {
                response_code: Some(UInt32Value { value: status }),
                response_code_details: "via_upstream".into(),
                response_headers: (headers.iter())
                    .map(|&(k, v)| (k.into(), v.into()))
                    .collect(),
                response_headers_bytes: 130,
                response_body_bytes: 17,
                ..Default::default()
            }),
            ..Default::default()
        };
        Self {
            log_common: common.encode_to_vec(),
            log_rest: rest.encode_to_vec(),
            guard: reply_headers(status, headers).encode_to_vec(),
        }
    }

    /// One entry a message, as with `buffer_size_bytes: 1`.
    pub fn for_access_log(&self, ticket: &[u8]) -> Bytes {
        let common = field(1, &[&self.log_common, &field(17, &[&metadata(ticket)])]);
        grpc_frame(&field(2, &[&field(1, &[&common, &self.log_rest])]))
    }

    pub fn for_guard(&self, ticket: &[u8]) -> Bytes {
        grpc_frame(&[&self.guard[..], &field(8, &[&metadata(ticket)])].concat())
    }
}

fn reply_headers(status: u32, own: &[(&str, &str)]) -> ProcessingRequest {
    let usual = [
        (":status", &*status.to_string()),
        ("content-type", "application/json"),
        ("content-length", "17"),
        ("date", "Mon, 21 Sep 2026 14:13:20 GMT"),
    ];
    let header = |&(name, value): &(&str, &str)| HeaderValue {
        key: name.into(),
        raw_value: value.into(),
        ..Default::default()
    };
    let headers = usual.iter().chain(own).map(header).collect();
    let details = Value {
        kind: Some(Kind::StringValue("via_upstream".into())),
    };
    let fields = [("response.code_details".into(), details)].into();
    ProcessingRequest {
        request: Some(Request::ResponseHeaders(HttpHeaders {
            headers: Some(HeaderMap { headers }),
            ..Default::default()
        })),
        attributes: [("envoy.filters.http.ext_proc".into(), Struct { fields })].into(),
        ..Default::default()
    }
}

/// A `Metadata` message around the encoded `Struct` that Check returned.
fn metadata(ticket: &[u8]) -> Vec<u8> {
    let namespace = field(1, &[b"envoy.filters.http.ext_authz"]);
    field(1, &[&namespace, &field(2, &[ticket])])
}

/// A protobuf field whose content is already encoded.
fn field(tag: u32, parts: &[&[u8]]) -> Vec<u8> {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    let mut encoded = Vec::with_capacity(length + 8);
    encode_key(tag, WireType::LengthDelimited, &mut encoded);
    encode_varint(length as u64, &mut encoded);
    parts
        .iter()
        .for_each(|part| encoded.extend_from_slice(part));
    encoded
}

/// Only as much of a `CheckResponse` as tells the decision.
#[derive(Message)]
pub struct CheckReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<Code>,
    #[prost(message, optional, tag = "2")]
    pub denial: Option<Denial>,
    #[prost(bytes = "bytes", tag = "4")]
    pub ticket: Bytes,
}

#[derive(Message)]
pub struct Denial {
    #[prost(message, optional, tag = "1")]
    pub status: Option<Code>,
}

#[derive(Message)]
pub struct Code {
    #[prost(int32, tag = "1")]
    pub code: i32,
}
