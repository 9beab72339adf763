//! ext_authz: asked before the application sees a request.

use std::{collections::HashMap, sync::Arc};

use envoy_types::pb::{
    envoy::{
        service::auth::v3::{
            CheckResponse, DeniedHttpResponse, OkHttpResponse, check_response::HttpResponse,
        },
        r#type::v3::HttpStatus,
    },
    google::{
        protobuf::{Struct, Value, value::Kind},
        rpc,
    },
};
use tonic::{Code, Status};

use super::http_request;
use super::wire::{
    self,
    check::{Attributes, CheckRequest, authorization_server::Authorization},
};
use crate::gate::{Admission, CAPTCHA_HEADER, Check, Decision, Gatekeeper, Response};

pub struct CheckService(pub Arc<Gatekeeper>);

#[tonic::async_trait]
impl Authorization for CheckService {
    async fn check(
        &self,
        call: tonic::Request<CheckRequest>,
    ) -> Result<tonic::Response<CheckResponse>, Status> {
        let decision = self.decide(call.get_ref()).await?;
        drop(call);
        Ok(tonic::Response::new(match decision {
            Decision::Allow(admission) => allowed(admission),
            Decision::Respond(mut response) => {
                if let Some(delay) = response.delay.take() {
                    self.0.wait_out(delay).await;
                }
                answered(response)
            }
        }))
    }
}

impl CheckService {
    async fn decide(&self, message: &CheckRequest) -> Result<Decision, Status> {
        let attributes = message.attributes.as_ref();
        let http = attributes.and_then(|attributes| attributes.request.as_ref()?.http.as_ref());
        // Istio also asks about the gateway's plain TCP connections, which no gate covers.
        let Some((attributes, http)) = attributes.zip(http) else {
            return Ok(Decision::Allow(Admission::default()));
        };
        let metadata = |path: &[String]| {
            let value = wire::lookup(wire::namespaces(&attributes.metadata_context), path)?;
            let number = value
                .number_value
                .map(|number| number.to_string().into_bytes());
            value.string_value.as_deref().map(<[u8]>::to_vec).or(number)
        };
        let check = Check {
            request: http_request::read(http)
                .ok_or_else(|| Status::invalid_argument("malformed request"))?,
            peer: peer(attributes),
            metadata: &metadata,
        };
        Ok(self.0.check(&check).await)
    }
}

fn peer(attributes: &Attributes) -> Option<std::net::IpAddr> {
    let socket = attributes
        .source
        .as_ref()?
        .address
        .as_ref()?
        .socket_address
        .as_ref()?;
    // A link-local address ends in %ZONE.
    str::from_utf8(&socket.address)
        .ok()?
        .split('%')
        .next()?
        .parse()
        .ok()
}

fn allowed(admission: Admission) -> CheckResponse {
    let captcha = admission.captcha.then(|| (CAPTCHA_HEADER, "true".into()));
    let ok = OkHttpResponse {
        headers: captcha.into_iter().map(wire::check_header).collect(),
        headers_to_remove: admission.headers_to_remove().map(str::to_owned).collect(),
        response_headers_to_add: admission
            .reply_headers
            .into_iter()
            .map(wire::check_header)
            .collect(),
        ..Default::default()
    };
    CheckResponse {
        status: Some(rpc::Status::default()),
        dynamic_metadata: admission.ticket.map(|ticket| {
            let ticket = Value {
                kind: Some(Kind::StringValue(ticket)),
            };
            Struct {
                fields: HashMap::from([(wire::TICKET_KEY.to_owned(), ticket)]),
            }
        }),
        http_response: Some(HttpResponse::OkResponse(ok)),
    }
}

fn answered(response: Response) -> CheckResponse {
    CheckResponse {
        // Envoy goes by this code alone: at 0 it would let the request through.
        status: Some(rpc::Status {
            code: Code::PermissionDenied as i32,
            ..Default::default()
        }),
        dynamic_metadata: None,
        http_response: Some(HttpResponse::DeniedResponse(DeniedHttpResponse {
            status: Some(HttpStatus {
                code: response.status.into(),
            }),
            headers: response
                .headers
                .into_iter()
                .map(wire::check_header)
                .collect(),
            body: response.body.into_owned(),
        })),
    }
}
