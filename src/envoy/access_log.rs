//! The access log: told how each admitted request ended.

use std::{collections::VecDeque, sync::Arc};

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::{Status, Streaming};

use super::wire::{
    self,
    access_log::{
        Common, Entry, Response, StreamAccessLogsMessage, StreamAccessLogsResponse,
        access_log_service_server::AccessLogService,
    },
};
use crate::{
    gate::{Ending, Gatekeeper, OUTCOME_HEADER},
    outcome::{Reply, Seen},
};

/// `AccessLogType`'s NotSet and DownstreamEnd. Other entries describe a stream that goes on.
const FINAL_ENTRY_TYPES: [i32; 2] = [0, 6];

/// For each stream. A backlog of reports then waits in Envoy, not ahead of the Checks at the store.
const MOST_SETTLING: usize = 256;

pub struct AccessLog {
    pub keeper: Arc<Gatekeeper>,
    /// Envoy never ends these streams, so a shutdown must.
    pub closing: CancellationToken,
}

#[tonic::async_trait]
impl AccessLogService for AccessLog {
    async fn stream_access_logs(
        &self,
        call: tonic::Request<Streaming<StreamAccessLogsMessage>>,
    ) -> Result<tonic::Response<StreamAccessLogsResponse>, Status> {
        let mut messages = call.into_inner();
        let reading = async {
            let mut settling = VecDeque::new();
            while let Some(message) = messages.message().await? {
                for entry in message
                    .http_logs
                    .iter()
                    .flat_map(|entries| &entries.log_entry)
                {
                    settling.extend(self.take(entry).await);
                    if settling.len() > MOST_SETTLING
                        && let Some(oldest) = settling.pop_front()
                    {
                        self.keeper.wait_for_report(oldest).await;
                    }
                }
            }
            Ok(tonic::Response::new(StreamAccessLogsResponse {}))
        };
        let read = self.closing.run_until_cancelled(reading).await;
        read.unwrap_or_else(|| Err(Status::unavailable("shutting down")))
    }
}

impl AccessLog {
    async fn take(&self, entry: &Entry) -> Option<JoinHandle<()>> {
        let common = entry.common_properties.as_ref()?;
        if common.intermediate_log_entry || !FINAL_ENTRY_TYPES.contains(&common.access_log_type) {
            return None;
        }
        let ticket = self
            .keeper
            .open(wire::ticket(wire::namespaces(&common.metadata))?)?;
        let config = self.keeper.config();
        let ending = ending(
            common,
            entry.response.as_ref(),
            &config.server.logged_headers,
        );
        self.keeper.report(ticket, &ending).await
    }
}

fn ending<'a>(
    common: &'a Common,
    response: Option<&'a Response>,
    logged_headers: &'a [String],
) -> Ending<'a> {
    let reply = response.and_then(|response| {
        let headers = wire::headers(&response.response_headers);
        let declared = wire::declared_outcome(wire::namespaces(&common.metadata));
        let reply = Reply {
            status: response.response_code.as_ref()?.value.try_into().ok()?,
            declared: declared.or(headers.first(OUTCOME_HEADER)),
            headers,
            body: None,
            seen: Seen::Log { logged_headers },
        };
        (reply.status > 0).then_some((
            reply,
            response.response_code_details == wire::FROM_APPLICATION,
        ))
    });
    let sent_on = common.time_to_first_upstream_tx_byte.is_some();
    match reply {
        Some((reply, true)) => Ending::Replied(reply),
        // The times are those of the last try only.
        _ if !sent_on && common.upstream_request_attempt_count <= 1 => Ending::NotSent,
        None => Ending::Abandoned(None),
        Some((reply, _)) if common.time_to_first_upstream_rx_byte.is_some() => {
            Ending::Abandoned(Some(reply))
        }
        Some(_) => Ending::Broken,
    }
}
