//! Speaks to a sidecar as Envoy would, to send what a real Envoy never does.

use envoy_types::pb::envoy::config::core::v3::{Address, Metadata, SocketAddress, address};
use envoy_types::pb::envoy::data::accesslog::v3::{
    AccessLogCommon, HttpAccessLogEntry, HttpResponseProperties,
};
use envoy_types::pb::envoy::service::accesslog::v3::StreamAccessLogsMessage;
use envoy_types::pb::envoy::service::accesslog::v3::access_log_service_client::AccessLogServiceClient;
use envoy_types::pb::envoy::service::accesslog::v3::stream_access_logs_message::{
    HttpAccessLogEntries, LogEntries,
};
use envoy_types::pb::envoy::service::auth::v3::attribute_context::{HttpRequest, Peer, Request};
use envoy_types::pb::envoy::service::auth::v3::authorization_client::AuthorizationClient;
use envoy_types::pb::envoy::service::auth::v3::{AttributeContext, CheckRequest};
use envoy_types::pb::google::protobuf::value::Kind;
use envoy_types::pb::google::protobuf::{Duration, Struct, UInt32Value, Value};
use serde_json::json;
use tonic::transport::Channel;

use super::sidecar::Sidecar;

pub async fn channel(sidecar: &Sidecar) -> Channel {
    let endpoint = Channel::from_shared(format!("http://{}", sidecar.listen)).unwrap();
    endpoint.connect().await.unwrap()
}

/// Checks a JSON login at `host`, which must be admitted, and returns its ticket.
pub async fn admit(sidecar: &Sidecar, host: &str, email: &str) -> String {
    let http = HttpRequest {
        method: "POST".into(),
        host: host.into(),
        path: "/login".into(),
        headers: [("content-type".into(), "application/json".into())].into(),
        body: json!({ "email": email }).to_string(),
        ..Default::default()
    };
    let peer = SocketAddress {
        address: "192.0.2.1".into(),
        ..Default::default()
    };
    let address = Address {
        address: Some(address::Address::SocketAddress(peer)),
    };
    let attributes = AttributeContext {
        source: Some(Peer {
            address: Some(address),
            ..Default::default()
        }),
        request: Some(Request {
            http: Some(http),
            ..Default::default()
        }),
        ..Default::default()
    };
    let mut client = AuthorizationClient::new(channel(sidecar).await);
    let reply = client
        .check(CheckRequest {
            attributes: Some(attributes),
        })
        .await
        .unwrap();
    let metadata = reply.into_inner().dynamic_metadata.expect("an admission");
    match &metadata.fields["ticket"].kind {
        Some(Kind::StringValue(ticket)) => ticket.clone(),
        other => panic!("the ticket is {other:?}"),
    }
}

/// Logs, in order and in one message, that the application gave each ticket its status.
pub async fn report(sidecar: &Sidecar, reports: &[(&str, u32)]) {
    let log_entry = reports
        .iter()
        .map(|(ticket, status)| entry(ticket, *status))
        .collect();
    let message = StreamAccessLogsMessage {
        identifier: None,
        log_entries: Some(LogEntries::HttpLogs(HttpAccessLogEntries { log_entry })),
    };
    let mut client = AccessLogServiceClient::new(channel(sidecar).await);
    client
        .stream_access_logs(tokio_stream::once(message))
        .await
        .unwrap();
}

fn entry(ticket: &str, status: u32) -> HttpAccessLogEntry {
    let ticket = Value {
        kind: Some(Kind::StringValue(ticket.into())),
    };
    let fields = Struct {
        fields: [("ticket".into(), ticket)].into(),
    };
    HttpAccessLogEntry {
        common_properties: Some(AccessLogCommon {
            metadata: Some(Metadata {
                filter_metadata: [("envoy.filters.http.ext_authz".into(), fields)].into(),
                ..Default::default()
            }),
            time_to_first_upstream_tx_byte: Some(Duration {
                seconds: 0,
                nanos: 1000,
            }),
            ..Default::default()
        }),
        response: Some(HttpResponseProperties {
            response_code: Some(UInt32Value { value: status }),
            response_code_details: "via_upstream".into(),
            ..Default::default()
        }),
        ..Default::default()
    }
}
