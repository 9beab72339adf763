//! ext_proc: shown the application's reply before the client is.

use std::sync::Arc;

use envoy_types::pb::envoy::{
    extensions::filters::http::ext_proc::v3::{
        ProcessingMode,
        processing_mode::{BodySendMode, HeaderSendMode},
    },
    service::ext_proc::v3::{
        BodyMutation, BodyResponse, CommonResponse, HeaderMutation, HeadersResponse,
        ProcessingResponse, body_mutation::Mutation, common_response::ResponseStatus,
        processing_response::Response as Answer,
    },
};
use futures_util::{StreamExt, stream::BoxStream};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};

use super::wire::{
    self,
    guard::{
        HttpHeaders, ProcessingRequest, external_processor_server::ExternalProcessor,
        processing_request::Part,
    },
};
use crate::{
    attempt::Headers,
    gate::{CAPTCHA_HEADER, Gatekeeper, OUTCOME_HEADER, Shaping, Source},
    outcome::{MAX_REPLY_BODY, Reply, Seen},
};

const CODE_DETAILS: [&str; 2] = ["envoy.filters.http.ext_proc", "response.code_details"];

pub struct GuardService(pub Arc<Gatekeeper>);

struct Conversation {
    keeper: Arc<Gatekeeper>,
    messages: Streaming<ProcessingRequest>,
    /// Boxed, since a channel sets aside room for 32.
    answers: mpsc::Sender<Box<ProcessingResponse>>,
}

#[tonic::async_trait]
impl ExternalProcessor for GuardService {
    type ProcessStream = BoxStream<'static, Result<ProcessingResponse, Status>>;

    async fn process(
        &self,
        call: tonic::Request<Streaming<ProcessingRequest>>,
    ) -> Result<tonic::Response<Self::ProcessStream>, Status> {
        let (answers, stream) = mpsc::channel(2);
        let conversation = Conversation {
            keeper: self.0.clone(),
            messages: call.into_inner(),
            answers,
        };
        // A task of its own, so that the attempt is settled even if the client leaves meanwhile.
        tokio::spawn(conversation.run());
        let stream = ReceiverStream::new(stream).map(|answer| Ok(*answer));
        Ok(tonic::Response::new(stream.boxed()))
    }
}

impl Conversation {
    async fn run(mut self) -> Option<()> {
        loop {
            let message = self.messages.message().await.ok()??;
            // Only the reply's headers are asked for, but a mesh may send more.
            let answer = match message.part.as_ref()? {
                Part::ResponseHeaders(headers) => return self.guard(&message, headers).await,
                Part::RequestHeaders(_) => Answer::RequestHeaders(Default::default()),
                Part::RequestBody(_) => Answer::RequestBody(Default::default()),
                Part::RequestTrailers(_) => Answer::RequestTrailers(Default::default()),
                Part::ResponseBody(_) | Part::ResponseTrailers(_) => return None,
            };
            self.answer(answer, None).await?;
        }
    }

    async fn guard(&mut self, message: &ProcessingRequest, sent: &HttpHeaders) -> Option<()> {
        let headers = wire::headers(sent.headers.iter().flat_map(|map| &map.headers));
        let metadata = wire::namespaces(&message.metadata_context);
        let Some(ticket) = wire::ticket(metadata).and_then(|ticket| self.keeper.open(ticket))
        else {
            return self
                .answer_headers(changes(Shaping::default(), &headers), None)
                .await;
        };
        let source = match wire::text(&message.attributes, CODE_DETAILS) {
            Some(wire::FROM_APPLICATION) => Source::Application,
            Some(_) => Source::Envoy,
            None => Source::Untold,
        };
        let mut reply = Reply {
            status: str::from_utf8(headers.first(":status")?)
                .ok()?
                .parse()
                .ok()?,
            declared: wire::declared_outcome(metadata).or(headers.first(OUTCOME_HEADER)),
            headers: headers.clone(),
            body: sent.end_of_stream.then_some(b""),
            seen: Seen::Guard,
        };
        if sent.end_of_stream || !ticket.needs_body(&reply) {
            let mut changes = changes(self.keeper.guard(ticket, reply, source).await, &headers);
            if changes.body_mutation.is_some() {
                changes.set_status(ResponseStatus::ContinueAndReplace);
            }
            return self.answer_headers(changes, None).await;
        }

        // Envoy keeps the headers back while it buffers. A body too large for that comes in part.
        let buffering = ProcessingMode {
            request_header_mode: HeaderSendMode::Skip.into(),
            response_body_mode: BodySendMode::BufferedPartial.into(),
            ..Default::default()
        };
        self.answer_headers(CommonResponse::default(), Some(buffering))
            .await?;
        let Part::ResponseBody(body) = self.messages.message().await.ok()??.part? else {
            return None;
        };
        reply.body =
            Some(&*body.body).filter(|bytes| body.end_of_stream && bytes.len() <= MAX_REPLY_BODY);
        let mut shaping = self.keeper.guard(ticket, reply, source).await;
        shaping.replacement.take_if(|_| !body.end_of_stream);
        let response = Some(changes(shaping, &headers));
        self.answer(Answer::ResponseBody(BodyResponse { response }), None)
            .await
    }

    async fn answer_headers(
        &self,
        changes: CommonResponse,
        mode: Option<ProcessingMode>,
    ) -> Option<()> {
        self.answer(
            Answer::ResponseHeaders(HeadersResponse {
                response: Some(changes),
            }),
            mode,
        )
        .await
    }

    async fn answer(&self, answer: Answer, mode_override: Option<ProcessingMode>) -> Option<()> {
        let answer = ProcessingResponse {
            response: Some(answer),
            mode_override,
            ..Default::default()
        };
        self.answers.send(Box::new(answer)).await.ok()
    }
}

fn changes(shaping: Shaping, headers: &Headers) -> CommonResponse {
    let mut mutation = HeaderMutation {
        set_headers: Vec::new(),
        remove_headers: vec![OUTCOME_HEADER.into()],
    };
    let body_mutation = shaping.replacement.map(|replacement| {
        let names = headers
            .0
            .iter()
            .map(|(name, _)| String::from_utf8_lossy(name));
        let removable = names.filter(|name| !name.starts_with(':') && name != CAPTCHA_HEADER);
        mutation.remove_headers.extend(removable.map(String::from));
        let framing = [
            (":status", replacement.status.to_string().into()),
            ("content-length", replacement.body.len().to_string().into()),
        ];
        let replaced = framing.into_iter().chain(replacement.headers);
        mutation
            .set_headers
            .extend(replaced.map(|header| wire::guard_header(header, false)));
        BodyMutation {
            mutation: Some(Mutation::Body(replacement.body.into_owned().into())),
        }
    });
    let added = shaping.added_headers.into_iter();
    mutation
        .set_headers
        .extend(added.map(|header| wire::guard_header(header, true)));
    CommonResponse {
        header_mutation: Some(mutation),
        body_mutation,
        ..Default::default()
    }
}
