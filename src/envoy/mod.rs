//! The gRPC services that Envoy calls. The only user of protobuf types.

mod access_log;
mod check;
mod codec;
mod connection;
mod guard;
mod http_request;
mod listener;
mod wire;

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use futures_util::TryStreamExt;
use tokio_stream::wrappers::UnixListenerStream;
use tokio_util::sync::CancellationToken;
use tonic::{
    service::{Routes, interceptor::InterceptedService},
    transport::Server,
};
use tonic_health::{ServingStatus, server::HealthReporter};

use self::{
    access_log::AccessLog,
    check::CheckService,
    connection::Connection,
    guard::GuardService,
    listener::{Listener, RequireToken},
    wire::{
        access_log::access_log_service_server::AccessLogServiceServer,
        check::authorization_server::AuthorizationServer,
        guard::external_processor_server::ExternalProcessorServer,
    },
};
use crate::{config::Secret, gate::Gatekeeper};

/// Envoy's limits on a body and on headers, with room to spare.
const LARGEST_CHECK: usize = 1 << 20;
/// Bounds memory: above what can wait and be held, with room for as many again being decided.
const MOST_CALLS_PER_CONNECTION: u32 = 16_384;
const CONNECTION_WINDOW: u32 = 16 << 20;
/// How long access logs are still read once new calls are refused, for the last replies' sake.
const LOG_GRACE: Duration = Duration::from_secs(1);

pub struct GrpcServer {
    server: Server,
    listener: Listener,
    routes: Routes,
    health: HealthReporter,
    closing_logs: CancellationToken,
}

impl GrpcServer {
    pub fn bind(keeper: &Arc<Gatekeeper>, token: Option<&Secret>) -> anyhow::Result<Self> {
        let settings = &keeper.config().server;
        let mut server = Server::builder()
            .max_concurrent_streams(MOST_CALLS_PER_CONNECTION)
            .initial_connection_window_size(CONNECTION_WINDOW)
            // Envoy resets a stream whenever a client leaves, which must not cost the connection.
            .http2_max_pending_accept_reset_streams(Some(MOST_CALLS_PER_CONNECTION as usize))
            .http2_keepalive_interval(Some(Duration::from_secs(30)));
        if let Some(tls) = &settings.tls {
            server = server
                .tls_config(listener::tls_config(tls)?)
                .context("server.tls is not usable")?;
        }

        let closing_logs = CancellationToken::new();
        let check = AuthorizationServer::new(CheckService(keeper.clone()))
            .max_decoding_message_size(LARGEST_CHECK);
        let log = AccessLogServiceServer::new(AccessLog {
            keeper: keeper.clone(),
            closing: closing_logs.clone(),
        });
        let guard = ExternalProcessorServer::new(GuardService(keeper.clone()));
        // Envoy's and Kubernetes' health checks carry no token.
        let (health, health_service) = tonic_health::server::health_reporter();
        let routes = Routes::new(health_service);
        let routes = match token.map(|token| RequireToken(token.expose().to_vec().into())) {
            Some(token) => routes
                .add_service(InterceptedService::new(check, token.clone()))
                .add_service(InterceptedService::new(log, token.clone()))
                .add_service(InterceptedService::new(guard, token)),
            None => routes
                .add_service(check)
                .add_service(log)
                .add_service(guard),
        };
        Ok(Self {
            server,
            listener: Listener::bind(&settings.listen)?,
            routes,
            health,
            closing_logs,
        })
    }

    /// Fails health checks once `unready`, and once `stopping` finishes the calls that it has.
    pub async fn serve(
        self,
        unready: CancellationToken,
        stopping: CancellationToken,
    ) -> anyhow::Result<()> {
        let Self {
            mut server,
            listener,
            routes,
            health,
            closing_logs,
        } = self;
        let stopped = async move {
            unready.cancelled().await;
            health
                .set_service_status("", ServingStatus::NotServing)
                .await;
            stopping.cancelled().await;
            tokio::spawn(async move {
                tokio::time::sleep(LOG_GRACE).await;
                closing_logs.cancel();
            });
        };
        let router = server.add_routes(routes);
        match listener {
            Listener::Tcp(incoming) => {
                router
                    .serve_with_incoming_shutdown(incoming.map_ok(Connection::new), stopped)
                    .await
            }
            Listener::Unix(socket, _file) => {
                router
                    .serve_with_incoming_shutdown(
                        UnixListenerStream::new(socket).map_ok(Connection::new),
                        stopped,
                    )
                    .await
            }
        }
        .context("the gRPC server failed")
    }
}
